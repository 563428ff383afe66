/* Recording a process that is already running. */
#include <sys/ptrace.h>

#include "tests/support/agent.h"
#include "tests/support/linux/attaching.h"
#include "tests/support/ordinary_user.h"

enum { BLOCKS = 1000 };

static int commands_given;

static struct vms_test_process *serve(const char *program)
{
    commands_given = 0;
    vms_test_forgo_system_debug_files();
    return vms_test_ready(START(program, "serve", PLUGIN));
}

static void tell(struct vms_test_process *program, const char *command)
{
    vms_test_send(program, FORMAT("%s\n", command));
    vms_test_await(program, FORMAT("done %d.", ++commands_given));
}

static bool maps_have(pid_t pid, const char *text)
{
    return strstr(RUN_OK("cat", FORMAT("/proc/%d/maps", pid)), text) != NULL;
}

static bool has_table(pid_t pid)
{
    return maps_have(pid, "memfd:vmsnap-recorder-");
}

static bool has_keeper(pid_t pid)
{
    return RUN("pgrep", "-f", FORMAT("^vmsnap-keeper attach-keeper .* %d$", pid)).status == 0;
}

static size_t count_earlier(const struct vms_test_heap *heap, uint64_t size)
{
    size_t count = 0;
    VMS_EACH(block, &heap->blocks)
        count += !block->stack && block->size == size && block->age_ns == VMS_UNKNOWN;
    return count;
}

static void assert_refused(struct vms_test_process *program, const char *reason)
{
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "attach", PID(program)), reason);
    ck_assert(!maps_have(program->pid, "vmsnap"));
}

START_TEST(new_blocks_get_stacks_and_earlier_ones_are_joined_in)
{
    NEED_TO_ATTACH();
    const char *const programs[] = {ATTACHABLE, TARGET("linux/attachable-hardened")};
    for (size_t i = 0; i < VMS_COUNT(programs); i++) {
        struct vms_test_process *program = serve(programs[i]);
        const char *protections =
            FORMAT("grep -F -e libc.so -e %s /proc/%d/maps | cut -d' ' -f1,2", programs[i], program->pid);
        const char *before = RUN_OK("sh", "-c", protections);
        ASSERT_CONTAINS(RUN_OK(VMCLIENT, "attach", PID(program)), "Attached to attachable");
        ck_assert_str_eq(RUN_OK("sh", "-c", protections), before);
        tell(program, "allocate");
        tell(program, "free-old");
        tell(program, "load");
        const struct vms_test_heap *heap = vms_test_capture(program->pid);
        ASSERT_HOLDS(heap, "after_attach", BLOCKS, BLOCKS * 48);
        ASSERT_HOLDS(heap, "with_new", 1, 333);
        ASSERT_HOLDS(heap, "first_block", 1, 70);
        ck_assert_uint_eq(vms_test_mapped(heap, "with_mmap").bytes, 1 << 20);
        size_t copies = 0;
        VMS_EACH(block, &heap->blocks)
            copies += block->stack && strstr(vms_test_stack(heap, block), ";with_strdup;");
        ck_assert_uint_eq(copies, 1);
        ck_assert_uint_eq(count_earlier(heap, 200), BLOCKS / 2);
        ck_assert_uint_eq(heap->totals.blocks, heap->blocks.count);
        ck_assert_uint_eq(heap->totals.peak_bytes, VMS_UNKNOWN);
        ASSERT_LACKS(heap->missing, "blocks:");
        ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
    }
}
END_TEST

START_TEST(a_block_that_is_freed_past_the_hooks_is_dropped)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    RUN_OK(VMCLIENT, "attach", PID(program));
    tell(program, "allocate");
    tell(program, "free-past-hooks");
    WAIT_UNTIL(vms_test_share(vms_test_capture(program->pid), "after_attach").blocks == 0);
    ASSERT_HOLDS(vms_test_capture(program->pid), "with_new", 1, 333);
}
END_TEST

START_TEST(a_search_follows_pointers_through_earlier_blocks)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    RUN_OK(VMCLIENT, "attach", PID(program));
    tell(program, "lose");
    RUN_OK(VMCLIENT, "take", PID(program), "--find-leaks", "--name", "searched");
    json_t *rows = CLIENT_JSON("leaks", "searched");
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_str_eq(vms_test_text(rows, "0.frames.0.function"), "lose_blocks");
    ck_assert_uint_eq(vms_test_number(rows, "0.blocks"), 100);
    ck_assert_uint_eq(vms_test_number(rows, "1.blocks"), 10);
    ck_assert(json_is_null(vms_test_at(rows, "1.frames")));
    RUN_OK(VMCLIENT, "show", "searched", "--fail-over", "10M");
    RUN_FAILS(1, VMCLIENT, "show", "searched", "--fail-over", "10M", "--metric", "peak");
}
END_TEST

START_TEST(detaching_gives_the_memory_back_and_attaching_again_starts_afresh)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "detach", PID(program)), "is not attached");
    RUN_OK(VMCLIENT, "attach", PID(program), "--sample", "1G");
    tell(program, "allocate");
    ck_assert_uint_eq(vms_test_capture(program->pid)->totals.sample_interval, 1 << 30);
    ASSERT_CONTAINS(vms_test_capture(program->pid)->missing, "from before the attach are left out");
    ck_assert(json_is_true(vms_test_at(CLIENT_JSON("info", PID(program)), "0.attached")));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "ps", PID(program)), "attached");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "attach", PID(program)), "already recorded");

    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "detach", PID(program)), "Detached");
    ck_assert(!has_table(program->pid));
    json_t *rows = CLIENT_JSON("ps", PID(program));
    ck_assert(json_is_false(vms_test_at(rows, "0.attached")) && json_is_false(vms_test_at(rows, "0.recorded")));
    tell(program, "allocate");
    const char *count_mappings = FORMAT("grep -c . /proc/%d/maps", program->pid),
               *mappings = RUN_OK("sh", "-c", count_mappings);
    RUN_OK(VMCLIENT, "attach", PID(program));
    RUN_OK(VMCLIENT, "detach", PID(program));
    ck_assert_str_eq(RUN_OK("sh", "-c", count_mappings), mappings);

    RUN_OK(VMCLIENT, "attach", PID(program));
    tell(program, "allocate");
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ASSERT_HOLDS(heap, "after_attach", BLOCKS, BLOCKS * 48);
    ck_assert_uint_ge(count_earlier(heap, 56), 2 * BLOCKS);
    RUN_OK(VMCLIENT, "detach", PID(program));
    WAIT_UNTIL(!has_keeper(program->pid));
}
END_TEST

START_TEST(a_later_child_is_recorded_until_its_parent_is_detached)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    RUN_OK(VMCLIENT, "attach", PID(program));
    tell(program, "allocate");
    tell(program, "fork");
    pid_t child = (pid_t)strtol(vms_test_await(program, "child "), NULL, 10);
    const struct vms_test_heap *heap = vms_test_capture(child);
    ASSERT_HOLDS(heap, "in_child", 1, 32);
    ASSERT_HOLDS(heap, "after_attach", BLOCKS, BLOCKS * 48);
    ck_assert_uint_eq(count_earlier(heap, 200), BLOCKS);
    RUN_OK(VMCLIENT, "detach", PID(program));
    WAIT_UNTIL(!has_table(child));
}
END_TEST

START_TEST(a_recording_ends_by_itself_after_its_time)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "attach", PID(program), "--for", "1s"), "call stacks, for 1");
    WAIT_UNTIL(!has_table(program->pid));
    tell(program, "allocate");
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ck_assert(!heap->recorded);
    ASSERT_CONTAINS(heap->missing, "stacks: the process is not recorded");
}
END_TEST

START_TEST(a_process_that_was_started_with_the_recorder_is_left_alone)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = RECORD(ATTACHABLE, "serve", PLUGIN);
    json_t *rows = CLIENT_JSON("attach", PID(program), "--for", "1ms");
    ck_assert(json_is_false(vms_test_at(rows, "0.changed")) && json_is_false(vms_test_at(rows, "0.attached")));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "detach", PID(program)), "was started with the recorder");
    ASSERT_HOLDS(vms_test_capture(program->pid), "before_attach", BLOCKS + 1, BLOCKS * 200 + 72);
}
END_TEST

START_TEST(what_is_unsafe_is_refused_before_anything_is_loaded)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    kill(program->pid, SIGSTOP);
    WAIT_UNTIL(strstr(RUN_OK("cat", FORMAT("/proc/%d/status", program->pid)), "T (stopped)"));
    assert_refused(program, "it is stopped");
    kill(program->pid, SIGCONT);
    tell(program, "filter");
    assert_refused(program, "seccomp");

    program = serve(ATTACHABLE);
    ck_assert_int_eq(ptrace(PTRACE_SEIZE, program->pid, 0, 0), 0);
    assert_refused(program, "being traced");
    vms_test_finish(program, SIGKILL);

    assert_refused(vms_test_ready(START(TARGET("linux/parts/static"))), "static");

    program = vms_test_ready(START(ATTACHABLE, "busy", "sort"));
    assert_refused(program, "no thread came to a point");
    vms_test_assert_unharmed(program);
    RUN_FAILS(2, VMCLIENT, "attach", PID(program), "--sample", "2G");
    RUN_FAILS(2, VMCLIENT, "attach", PID(program), "--for", "0s");
}
END_TEST

START_TEST(no_thread_is_sent_for_a_lock_that_a_constructor_holds)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = START(ATTACHABLE, "busy", "stalled", TARGET("linux/parts/stalling.so"));
    vms_test_await(program, "stalled");
    assert_refused(program, "no thread came to a point");
    vms_test_assert_unharmed(program);
}
END_TEST

START_TEST(a_process_that_cannot_be_borrowed_again_is_still_detached)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    RUN_OK(VMCLIENT, "attach", PID(program));
    tell(program, "filter");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "detach", PID(program)), "until it next allocates");
    tell(program, "allocate");
    ck_assert(!has_table(program->pid));
}
END_TEST

START_TEST(a_wait_goes_on_and_is_still_ended_by_a_signal)
{
    NEED_TO_ATTACH();
    static const char *const calls[] = {"nanosleep", "poll", "select", "epoll", "pause", "read", "recv"};
    for (size_t i = 0; i < VMS_COUNT(calls); i++) {
        struct vms_test_process *program = vms_test_ready(START(ATTACHABLE, "wait", calls[i], "600000"));
        for (int round = 0; round < 2; round++) {
            RUN_OK(VMCLIENT, "attach", PID(program));
            RUN_OK(VMCLIENT, "detach", PID(program));
            ck_assert(!has_table(program->pid));
        }
        vms_test_assert_unharmed(program);
    }
}
END_TEST

START_TEST(a_busy_program_keeps_its_results)
{
    NEED_TO_ATTACH();
    static const char *const kinds[] = {"allocate", "throw", "fork", "vectors", "threads"};
    for (size_t i = 0; i < VMS_COUNT(kinds); i++) {
        struct vms_test_process *program = vms_test_ready(START(ATTACHABLE, "busy", kinds[i], PLUGIN));
        for (int round = 0; round < 2; round++) {
            RUN_OK(VMCLIENT, "attach", PID(program));
            ck_assert(has_table(program->pid));
            RUN_OK(VMCLIENT, "detach", PID(program));
        }
        vms_test_assert_unharmed(program);
    }
}
END_TEST

START_TEST(an_ordinary_user_attaches_to_their_own_process)
{
    NEED_TO_ATTACH();
    RUN_OK("cp", ATTACHABLE, "attachable");
    vms_test_become_ordinary_user();
    NEED_TO_READ_OTHERS();
    struct vms_test_process *program = serve(vms_test_path("attachable"));
    RUN_OK(VMCLIENT, "attach", PID(program));
    tell(program, "allocate");
    RUN_OK(VMCLIENT, "take", PID(program), "--name", "mine");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "mine"), "after_attach");
    RUN_OK(VMCLIENT, "detach", PID(program));
    ck_assert(!has_table(program->pid));
}
END_TEST

START_TEST(a_process_in_a_container_gets_a_copy_of_the_library)
{
    NEED_TO_ATTACH();
    SKIP_UNLESS(geteuid() == 0 && RUN("unshare", "--mount", "--net", "true").status == 0,
                "it needs root and namespaces");
    vms_test_forgo_system_debug_files();
    struct vms_test_process *program =
        vms_test_ready(START("unshare", "--mount", "--net", ATTACHABLE, "serve", PLUGIN));
    const char *folder = FORMAT("/proc/%d/fd", program->pid), *descriptors = RUN_OK("ls", folder);
    for (int round = 0; round < 2; round++) {
        RUN_OK(VMCLIENT, "attach", PID(program));
        ck_assert(maps_have(program->pid, "memfd:/proc/0/libvmsnap-recorder.so"));
        ck_assert_str_eq(RUN_OK("ls", folder), descriptors);
        tell(program, "allocate");
        RUN_OK(VMCLIENT, "take", PID(program), "--name", "inside");
        ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "inside@-1"), "after_attach");
        RUN_OK(VMCLIENT, "detach", PID(program));
        ck_assert(!has_table(program->pid));
    }
}
END_TEST

START_TEST(over_the_network_it_needs_its_right_and_is_logged)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *key = strtok(RUN_OK(VMCLIENT, "key"), "\n");
    vms_test_agent_allow(&agent, key, "dev", "--contents");
    assert_refused(program, "--name dev --contents --attach");
    RUN_FAILS(1, VMCLIENT, "detach", PID(program));
    RUN_FAILS(2, VMAGENT, "--state", agent.state, "allow", key, "--read-only", "--attach");
    vms_test_agent_allow(&agent, key, "dev", "--attach");
    ASSERT_CONTAINS(RUN_OK(VMAGENT, "--state", agent.state, "allowed"), "  attach");
    RUN_OK(VMCLIENT, "attach", PID(program));
    vms_test_await(agent.process, FORMAT("attached to attachable[%d]", program->pid));
    RUN_OK(VMCLIENT, "detach", PID(program));
    vms_test_await(agent.process, FORMAT("detached from attachable[%d]", program->pid));

    static const char rules[] = "deny-process = attachable\n";
    vms_test_finish(agent.process, SIGTERM);
    vms_test_write_file(FORMAT("%s/vmagent.conf", agent.state), rules, strlen(rules));
    vms_test_agent_restart(&agent, NULL);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "attach", PID(program)), "configuration");
    ck_assert(!has_table(program->pid));
}
END_TEST

static struct vms_connection *attach_while_connected(const struct vms_test_agent *agent, pid_t pid)
{
    struct vms_connection *connection = vms_test_agent_connect(agent);
    struct vms_error err = {0};
    Vms__ProcessSelector selector = VMS__PROCESS_SELECTOR__INIT;
    selector.kind_case = VMS__PROCESS_SELECTOR__KIND_BY_PID;
    selector.by_pid = (uint64_t)pid;
    Vms__AttachProcess attach = VMS__ATTACH_PROCESS__INIT;
    attach.selector = &selector;
    VMS_SET(&attach, while_connected, true);
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_ATTACH;
    request.attach = &attach;
    ASSERT_OK(vms_connection_call(connection, &request, &(struct vms_reply_handler){0}, &err));
    return connection;
}

START_TEST(a_recording_can_end_with_its_connection_or_its_agent)
{
    NEED_TO_ATTACH();
    struct vms_test_process *program = serve(ATTACHABLE);
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    vms_test_agent_allow(&agent, strtok(RUN_OK(VMCLIENT, "key"), "\n"), "dev", "--attach");
    struct vms_connection *connection = attach_while_connected(&agent, program->pid);
    tell(program, "allocate");
    RUN_OK(VMCLIENT, "take", PID(program), "--name", "held");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "held"), "after_attach");
    vms_connection_destroy(connection);
    WAIT_UNTIL(!has_table(program->pid) && !has_keeper(program->pid));

    connection = attach_while_connected(&agent, program->pid);
    ck_assert(has_table(program->pid));
    vms_test_finish(agent.process, SIGKILL);
    WAIT_UNTIL(!has_table(program->pid));
    vms_connection_destroy(connection);
}
END_TEST

VMS_SUITE(no_thread_is_sent_for_a_lock_that_a_constructor_holds, new_blocks_get_stacks_and_earlier_ones_are_joined_in,
          a_block_that_is_freed_past_the_hooks_is_dropped, a_search_follows_pointers_through_earlier_blocks,
          detaching_gives_the_memory_back_and_attaching_again_starts_afresh,
          a_later_child_is_recorded_until_its_parent_is_detached, a_recording_ends_by_itself_after_its_time,
          a_process_that_was_started_with_the_recorder_is_left_alone,
          what_is_unsafe_is_refused_before_anything_is_loaded,
          a_process_that_cannot_be_borrowed_again_is_still_detached, a_wait_goes_on_and_is_still_ended_by_a_signal,
          a_busy_program_keeps_its_results, an_ordinary_user_attaches_to_their_own_process,
          a_process_in_a_container_gets_a_copy_of_the_library, over_the_network_it_needs_its_right_and_is_logged,
          a_recording_can_end_with_its_connection_or_its_agent)
