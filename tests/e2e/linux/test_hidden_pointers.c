/* A search finds what a program has lost, and none of what it keeps through pointers that are hard to see. */
#include <signal.h>

#include "tests/support/recording.h"
#include "tests/targets/linux/hider.h"

#define HIDER TARGET("linux/hider")

/* Returns the output of `leaks`. */
static const char *assert_loses(struct vms_test_process *program, size_t count)
{
    vms_test_forgo_system_debug_files();
    RUN_OK(VMCLIENT, "take", vms_test_await(program, "ready "), "--find-leaks", "--no-store", "-o", "now.vmsnap");
    const char *table = RUN_OK(VMCLIENT, "leaks", "./now.vmsnap");
    ck_assert_msg(json_array_size(CLIENT_JSON("blocks", "./now.vmsnap", "--lost")) == count, "%s", table);
    return table;
}

/* Recorded and not. No doubt may keep a budget from passing. */
static void check_scene(const char *program, const char *scene, const char *argument, size_t further_losses)
{
    for (int recorded = 0; recorded < 2; recorded++) {
        struct vms_test_process *process =
            recorded ? START(VMAGENT, "run", program, scene, argument) : START(program, scene, argument);
        const char *table = assert_loses(process, HIDER_LOST_BLOCKS + further_losses);
        ASSERT_LACKS(table, "some pointers");
        ASSERT_LACKS(table, "some leaks");
        vms_test_finish(process, SIGKILL);
    }
}

START_TEST(tagged_and_packed_pointers_count_at_high_and_low_addresses)
{
    check_scene(HIDER, "tags", NULL, 0);
    check_scene(TARGET("linux/hider-no-pie"), "tags", NULL, 0);
}
END_TEST

START_TEST(a_pointer_just_past_a_block_keeps_it)
{
    check_scene(HIDER, "ends", "1024", 0);
    const char *script = "LD_PRELOAD=\"$LD_PRELOAD libjemalloc.so.2\" exec \"$0\" ends 16";
    assert_loses(START(VMAGENT, "run", "sh", "-c", script, HIDER), HIDER_LOST_BLOCKS);
}
END_TEST

START_TEST(a_private_copy_of_a_file_is_a_root_though_it_has_been_made_read_only)
{
    check_scene(HIDER, "sealed", NULL, 0);
}
END_TEST

START_TEST(epoll_data_is_a_root)
{
    check_scene(HIDER, "epoll", NULL, 0);
}
END_TEST

START_TEST(epoll_data_is_read_where_the_owner_may_not)
{
    SKIP_UNLESS(geteuid() == 0, "starting another user's process takes root");
    RUN_OK("cp", HIDER, "hider");
    RUN_OK("chmod", "755", ".", "hider");
    assert_loses(START("setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups", "./hider", "undumpable"),
                 HIDER_LOST_BLOCKS);
}
END_TEST

START_TEST(timers_and_queued_signals_are_roots_and_stay_as_they_are)
{
    struct vms_test_process *program = START(VMAGENT, "run", HIDER, "queues");
    assert_loses(program, HIDER_LOST_BLOCKS);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

START_TEST(data_in_a_pipe_to_itself_is_said_to_be_unseen)
{
    ASSERT_CONTAINS(assert_loses(START(HIDER, "pipe"), HIDER_LOST_BLOCKS + 1), "data waits in a pipe");
}
END_TEST

START_TEST(io_urings_queues_are_roots_and_the_rest_is_said_to_be_unseen)
{
    struct vms_test_process *program = vms_test_ready(START(VMAGENT, "run", HIDER, "io_uring"));
    SKIP_UNLESS(RUN("grep", "-q", "io_uring", FORMAT("/proc/%d/maps", program->pid)).status == 0, "io_uring is off");
    ASSERT_CONTAINS(assert_loses(program, HIDER_LOST_BLOCKS), "asynchronous I/O");
}
END_TEST

START_TEST(what_the_program_took_with_sbrk_is_a_root)
{
    check_scene(HIDER, "sbrk", NULL, 0);
}
END_TEST

START_TEST(frames_below_a_stack_within_a_frame_are_roots)
{
    check_scene(HIDER, "coroutine", NULL, 0);
    check_scene(HIDER, "threads_coroutine", NULL, 0);
    check_scene(HIDER, "signal_stack", NULL, 0);
}
END_TEST

START_TEST(unused_stack_is_no_root_below_a_handler_or_between_guard_pages)
{
    check_scene(HIDER, "handler", NULL, 1);
    assert_loses(START(HIDER, "merged_stacks"), HIDER_LOST_BLOCKS + HIDER_THREADS);
}
END_TEST

START_TEST(what_is_left_in_the_red_zone_of_a_waiting_thread_is_no_root)
{
    struct vms_test_process *program = vms_test_ready(START(HIDER, "red_zone"));
    WAIT_UNTIL(strstr(vms_test_read_file(FORMAT("/proc/%d/stat", program->pid), NULL), ") S "));
    assert_loses(program, HIDER_LOST_BLOCKS + 1);
}
END_TEST

START_TEST(a_running_threads_vector_registers_are_roots)
{
    assert_loses(START(VMAGENT, "run", HIDER, "vector_register"), HIDER_LOST_BLOCKS);
}
END_TEST

VMS_SUITE(tagged_and_packed_pointers_count_at_high_and_low_addresses, a_pointer_just_past_a_block_keeps_it,
          a_private_copy_of_a_file_is_a_root_though_it_has_been_made_read_only, epoll_data_is_a_root,
          data_in_a_pipe_to_itself_is_said_to_be_unseen, epoll_data_is_read_where_the_owner_may_not,
          timers_and_queued_signals_are_roots_and_stay_as_they_are,
          io_urings_queues_are_roots_and_the_rest_is_said_to_be_unseen, what_the_program_took_with_sbrk_is_a_root,
          frames_below_a_stack_within_a_frame_are_roots, unused_stack_is_no_root_below_a_handler_or_between_guard_pages,
          what_is_left_in_the_red_zone_of_a_waiting_thread_is_no_root, a_running_threads_vector_registers_are_roots)
