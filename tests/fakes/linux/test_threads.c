/* Stopping threads, and what rests on it: sampling and the search for leaks. */
#include "tests/fakes/linux/harness.h"

#include <signal.h>

#include "agent/capture/unwind.h"
#include "common/base/spawn.h"

static struct vms_threads *attach(struct vms_target *target)
{
    struct vms_error err = {0};
    struct vms_threads *threads = NULL;
    ASSERT_OK(vms_threads_attach(target, &threads, &err));
    return threads;
}

START_TEST(the_task_is_suspended_only_while_a_thread_is_stopped)
{
    boot(0);
    struct vms_error err = {0};
    struct vms_registers registers;
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    struct vms_target *target = open_target(FAKE_NOTES);
    struct vms_threads *threads = attach(target);
    vms_threads_list(threads, &ids);
    ck_assert(ids.count == 2 && ids.items[1] == FAKE_WORKER_THREAD);
    ck_assert_str_eq(vms_threads_name(threads, FAKE_WORKER_THREAD), "worker");
    ck_assert_ptr_null(vms_threads_name(threads, FAKE_MAIN_THREAD));
    ck_assert(!vms_threads_stop(threads, 1) && !vms_threads_registers(threads, FAKE_MAIN_THREAD, &registers));
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 0);

    ck_assert(vms_threads_stop(threads, FAKE_MAIN_THREAD) && vms_threads_stop(threads, FAKE_WORKER_THREAD));
    vms_threads_list(threads, &ids);
    vms_threads_resume(threads, FAKE_MAIN_THREAD);
    ck_assert(vms_threads_registers(threads, FAKE_WORKER_THREAD, &registers));
    ck_assert_uint_eq(registers.pc, FAKE_PROGRAM + FAKE_SPIN + 0x20);
    ck_assert_uint_eq(registers.general[3], FAKE_BLOCK(FAKE_SHAPE));
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 1);
    vms_threads_resume(threads, FAKE_WORKER_THREAD);
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 0);

    ASSERT_OK(vms_threads_stop_all(threads, &err));
    vms_threads_wait_until(threads, 0);
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 1);
    vms_threads_resume(threads, FAKE_WORKER_THREAD);
    vms_threads_wait_until(threads, 0);
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 0);

    ASSERT_OK(vms_threads_stop_all(threads, &err));
    vms_threads_destroy(threads);
    vms_target_destroy(target);
    assert_clean();
}
END_TEST

START_TEST(a_thread_still_waits_until_it_has_run)
{
    boot(0);
    VMS_SCOPED(vms_target_release) struct vms_target *target = open_target(FAKE_NOTES);
    VMS_SCOPED(vms_threads_release) struct vms_threads *threads = attach(target);
    ck_assert(!vms_threads_still_waits(threads, FAKE_MAIN_THREAD));
    for (uint64_t id = FAKE_MAIN_THREAD; id <= FAKE_WORKER_THREAD; id++) {
        ck_assert(vms_threads_stop(threads, id));
        vms_threads_resume(threads, id);
    }
    ck_assert(vms_threads_still_waits(threads, FAKE_MAIN_THREAD));
    ck_assert(!vms_threads_still_waits(threads, FAKE_WORKER_THREAD));
    fake->main_thread_wakings++;
    ck_assert(!vms_threads_still_waits(threads, FAKE_MAIN_THREAD));
}
END_TEST

START_TEST(a_target_that_exits_while_stopped_leaks_nothing)
{
    boot(0);
    struct vms_error err = {0};
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    struct vms_target *target = open_target(FAKE_NOTES);
    struct vms_threads *threads = attach(target);
    ASSERT_OK(vms_threads_stop_all(threads, &err));
    fake->victim = FAKE_NOTES;
    fake->exit_at_call = 1;
    vms_threads_list(threads, &ids);
    ck_assert_uint_eq(ids.count, 0);
    ck_assert(!vms_threads_stop_all(threads, &err));
    ck_assert_int_eq(err.code, VMS_ERR_GONE);
    vms_threads_wait_until(threads, UINT64_MAX);
    vms_threads_destroy(threads);
    vms_target_destroy(target);
    assert_clean();
}
END_TEST

START_TEST(all_that_a_killed_agent_held_is_what_the_kernel_releases)
{
    boot(0);
    pid_t child = fork();
    if (child == 0) {
        vms_threads_stop(attach(open_target(FAKE_NOTES)), FAKE_MAIN_THREAD);
        raise(SIGKILL);
    }
    ck_assert_int_eq(vms_wait(child), 128 + SIGKILL);
    ck_assert_uint_eq(fake->suspensions_taken, 1);
    ck_assert_uint_eq(rights_held(FAKE_SUSPENSION), 0);
}
END_TEST

static void assert_stack(struct vms_unwinder *unwinder, const struct vms_registers *registers, bool whole,
                         const uint64_t *expected)
{
    VMS_AUTO_VEC vms_addresses stack = {0};
    ck_assert_int_eq(vms_unwinder_walk(unwinder, registers, &stack), whole);
    VMS_EACH(address, &stack)
        ck_assert_uint_eq(*address, *expected++);
    ck_assert_uint_eq(*expected, 0);
}

START_TEST(a_frameless_leaf_keeps_its_caller_and_a_stale_link_is_ignored)
{
    boot(0);
    struct vms_error err = {0};
    struct vms_registers waiting, running;
    VMS_SCOPED(vms_target_release) struct vms_target *target = open_target(FAKE_NOTES);
    VMS_SCOPED(vms_threads_release) struct vms_threads *threads = attach(target);
    VMS_SCOPED(vms_unwinder_release) struct vms_unwinder *unwinder = NULL;
    ASSERT_OK(vms_unwinder_create(target, &unwinder, &err) && vms_threads_stop_all(threads, &err));
    ck_assert(vms_threads_registers(threads, FAKE_MAIN_THREAD, &waiting));
    ck_assert(vms_threads_registers(threads, FAKE_WORKER_THREAD, &running));
    assert_stack(unwinder, &waiting, true,
                 (uint64_t[]){waiting.pc + 1, FAKE_PROGRAM + FAKE_WORK + 0x10, FAKE_PROGRAM + FAKE_MAIN + 0x10,
                              FAKE_DYLD + FAKE_START + 0x10, 0});
    const uint64_t pcs[] = {running.pc, FAKE_PROGRAM + FAKE_MAIN, FAKE_LIBSYSTEM + FAKE_REDACTED, FAKE_RAW};
    for (size_t i = 0; i < VMS_COUNT(pcs); i++) {
        running.pc = pcs[i];
        assert_stack(unwinder, &running, true,
                     (uint64_t[]){running.pc + 1, FAKE_PROGRAM + FAKE_WORK + 0x20,
                                  FAKE_LIBSYSTEM + FAKE_SWIFT_FUNCTION + 0x10, 0});
    }
    running.sp += 0x1000; /* so that the frame pointer is not one */
    assert_stack(unwinder, &running, false, (uint64_t[]){running.pc + 1, 0});
}
END_TEST

START_TEST(a_search_finds_the_lost_blocks_and_no_others)
{
    boot(0);
    struct vms_test_kept *kept = take_with(FAKE_NOTES, (struct vms_capture_options){.find_leaks = true});
    const Vms__LeakState lost[FAKE_TINY_BLOCKS] = {[FAKE_FORGOTTEN] = VMS__LEAK_STATE__LOST,
                                                   [FAKE_LOST] = VMS__LEAK_STATE__LOST,
                                                   [FAKE_LOST_CHILD] = VMS__LEAK_STATE__INDIRECTLY_LOST};
    for (int i = 0; i < FAKE_TINY_BLOCKS; i++)
        ck_assert_msg(block_at(kept, FAKE_BLOCK(i)).leak == (lost[i] ? lost[i] : VMS__LEAK_STATE__REACHABLE),
                      "block %d", i);
    ck_assert_int_eq(block_at(kept, FAKE_NANO).leak, VMS__LEAK_STATE__REACHABLE);
    ck_assert_int_eq(block_at(kept, FAKE_NANO + 16).leak, VMS__LEAK_STATE__REACHABLE);
    ck_assert_ptr_null(vms_test_kept_missing(kept, "some pointers"));
    ck_assert_uint_eq(fake->suspensions_taken, 1);
}
END_TEST

START_TEST(a_zone_that_cannot_be_walked_may_hold_pointers)
{
    boot(FAKE_FOREIGN_ZONE);
    struct vms_test_kept *kept = take_with(FAKE_NOTES, (struct vms_capture_options){.find_leaks = true});
    ck_assert_int_eq(block_at(kept, FAKE_BLOCK(FAKE_LOST)).leak, VMS__LEAK_STATE__REACHABLE);
    ck_assert_int_eq(block_at(kept, FAKE_BLOCK(FAKE_FORGOTTEN)).leak, VMS__LEAK_STATE__LOST);
    ASSERT_CONTAINS(missing(kept, "some leaks"), "allocators of their own");
}
END_TEST

START_TEST(what_we_cannot_search_is_left_to_leaks)
{
    boot(FAKE_WALK_CRASHES);
    install_tools();
    const int pids[] = {FAKE_SAFARI, FAKE_GAME, FAKE_NOTES};
    for (size_t i = 0; i < VMS_COUNT(pids); i++) {
        struct vms_test_kept *kept = take_with(pids[i], (struct vms_capture_options){.find_leaks = true});
        ck_assert_str_eq(heap_source(kept), "leaks");
        ck_assert_int_eq(block_at(kept, 0x600000001000).leak, VMS__LEAK_STATE__LOST);
        ASSERT_CONTAINS(tool_calls(),
                        FORMAT("leaks -noContent %s--forkCorpse %d\n", i ? "" : "--outputGraph=GRAPH ", pids[i]));
    }
    install_tool("leaks", "echo 'leaks cannot examine process 5'; exit 255");
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, (struct vms_capture_options){.find_leaks = true});
    ck_assert_str_eq(heap_source(kept), "heap");
    ASSERT_CONTAINS(missing(kept, "leaks"), "cannot examine");
}
END_TEST

static const char *functions_of(json_t *row)
{
    const char *names = "";
    for (size_t i = 0; i < json_array_size(vms_test_at(row, "frames")); i++)
        names = FORMAT("%s%s;", names, vms_test_text(row, FORMAT("frames.%zu.function", i)));
    return names;
}

START_TEST(an_open_process_is_sampled_with_named_frames)
{
    boot(0);
    json_t *rows = MAC_JSON("sample", "notes", "--duration", "50ms", "--every", "10ms");
    ck_assert_uint_eq(json_array_size(rows), 2);
    const char *both = FORMAT("%s %s", functions_of(json_array_get(rows, 0)), functions_of(json_array_get(rows, 1)));
    ASSERT_CONTAINS(both, "mach_msg2_trap;work;main;start;");
    ASSERT_CONTAINS(both, "spin;work;Notes.Page.load() -> ();");
    ck_assert_str_eq(fake->tool_calls, "");
}
END_TEST

START_TEST(sampling_leaks_nothing_whenever_the_process_exits)
{
    boot(0);
    struct vms_capture_options options = {.sampling = &(struct vms_sampling){1, 1}};
    take_with(FAKE_NOTES, options);
    fake->victim = FAKE_NOTES;
    unsigned calls = fake->calls, kept = 0;
    for (fake->exit_at_call = 1; fake->exit_at_call <= calls; fake->exit_at_call++) {
        struct vms_error err = {0};
        fake->calls = 0;
        kept += try_take(FAKE_NOTES, options, &err) != NULL;
    }
    ck_assert(kept > 0 && kept < calls); /* samples that were taken outlive it */
}
END_TEST

START_TEST(what_we_cannot_sample_is_left_to_sample)
{
    boot(0);
    struct vms_error err = {0};
    struct vms_capture_options options = {.sampling =
                                              &(struct vms_sampling){1500 * VMS_MILLISECOND, 10 * VMS_MILLISECOND}};
    ck_assert_ptr_null(try_take(FAKE_SAFARI, options, &err));
    ASSERT_CONTAINS(err.hint, "part of macOS");
    install_tools();
    const int pids[] = {FAKE_SAFARI, FAKE_GAME};
    for (size_t i = 0; i < VMS_COUNT(pids); i++) {
        ck_assert_int_eq(KEPT(take_with(pids[i], options), TOTALS, 0)->totals->kind, VMS__BLOCK_KIND__CPU_SAMPLE);
        ASSERT_CONTAINS(fake->tool_calls, FORMAT("sample %d 2 10 -mayDie", pids[i]));
    }
}
END_TEST

VMS_SUITE(the_task_is_suspended_only_while_a_thread_is_stopped, a_thread_still_waits_until_it_has_run,
          a_target_that_exits_while_stopped_leaks_nothing, all_that_a_killed_agent_held_is_what_the_kernel_releases,
          a_frameless_leaf_keeps_its_caller_and_a_stale_link_is_ignored, a_search_finds_the_lost_blocks_and_no_others,
          a_zone_that_cannot_be_walked_may_hold_pointers, what_we_cannot_search_is_left_to_leaks,
          an_open_process_is_sampled_with_named_frames, sampling_leaks_nothing_whenever_the_process_exits,
          what_we_cannot_sample_is_left_to_sample)
