/* Snapshots that a program starts: by a call, or by ending. */
#include <signal.h>
#include <sys/stat.h>

#include "agent/daemon/jobs/program_snapshot.h"
#include "agent/daemon/server/local_socket.h"
#include "common/base/file.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/recording.h"

#define PORTRAIT TARGET("self_portrait")

static uint64_t bytes_of(const char *snap, const char *function)
{
    json_t *row = vms_test_find(CLIENT_JSON("top", snap), "frames.0.function", function);
    return row ? vms_test_number(row, "bytes") : 0;
}

static json_t *only_row(json_t *rows)
{
    ck_assert_uint_eq(json_array_size(rows), 1);
    return json_array_get(rows, 0);
}

static json_t *await_stored(const char *name)
{
    for (;; vms_sleep_ns(10 * VMS_MILLISECOND)) {
        json_t *row = vms_test_find(CLIENT_JSON("list"), "name", name);
        if (row)
            return row;
    }
}

static void assert_from_program(json_t *row, const char *name)
{
    ck_assert_str_eq(vms_test_text(row, "name"), name);
    ck_assert_str_eq(vms_test_text(row, "origin"), "program");
    ASSERT_CONTAINS(vms_test_text(row, "owner"), "program-");
    ck_assert_str_eq(vms_test_text(row, "process.name"), "self_portrait");
}

static size_t count_of(const char *text, enum vmsnap_result result)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '0' + (int)result;
    return count;
}

START_TEST(the_call_does_nothing_without_the_recorder)
{
    ck_assert_str_eq(RUN_OK(PORTRAIT, "between", "after-load"), "1 ");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 0);
}
END_TEST

START_TEST(the_header_is_strict_c_and_cpp_and_needs_no_library)
{
    static const char source[] = "#include <vmsnap.h>\n"
                                 "int main(void) { return vmsnap_take_named_snapshot(\"plain\"); }\n";
    static const char *const builds[][3] = {{"cc", "-std=c99", "a.c"}, {"c++", "-std=c++11", "a.cc"}};
    for (size_t i = 0; i < VMS_COUNT(builds); i++) {
        vms_test_write_file(builds[i][2], source, strlen(source));
        RUN_OK(builds[i][0], builds[i][1], "-pedantic", "-Wall", "-Wextra", "-Werror",
               FORMAT("-I%s/agent/recorder/abi", VMS_SOURCE_DIR), builds[i][2]);
        ck_assert_int_eq(RUN("./a.out").status, VMSNAP_NOT_RECORDED);
        RUN_OK(VMAGENT, "run", "./a.out");
    }
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 2);
}
END_TEST

START_TEST(the_call_stores_the_heap_of_its_moment_locally)
{
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", PORTRAIT, "between", "after-load"), "0 ");
    json_t *row = only_row(CLIENT_JSON("list"));
    assert_from_program(row, "after-load");
    ck_assert_uint_gt(vms_test_number(row, "regions.count"), 0);
    ck_assert_uint_eq(bytes_of("after-load", "first_block"), 1000);
    ck_assert_uint_eq(bytes_of("after-load", "second_block"), 0);
}
END_TEST

START_TEST(a_running_daemon_stores_it_and_a_child_gets_its_own)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *out = RUN_OK(VMAGENT, "run", "--state", agent.state, PORTRAIT, "child", "in-child");
    json_t *row = only_row(CLIENT_JSON("list"));
    assert_from_program(row, "in-child");
    ck_assert_str_eq(out, FORMAT("0 %ju", (uintmax_t)vms_test_number(row, "process.pid")));
    ck_assert_uint_eq(bytes_of("in-child", "childs_block"), 400);
    vms_test_await(agent.process, "(in-child) of itself");

    RUN(VMAGENT, "run", "--state", agent.state, "--snapshot-at-exit", "killed", PORTRAIT, "end", "kill");
    vms_test_await(agent.process, "(killed) of itself");
    assert_from_program(await_stored("killed"), "killed");
    ck_assert_uint_eq(bytes_of("killed", "first_block"), 1000);
    ck_assert_int_eq(vms_test_finish(agent.process, SIGTERM).status, 0);
    ck_assert_int_eq(vms_recorder_socket_connect(vms_local_socket_name(agent.state)), -1);
}
END_TEST

START_TEST(a_root_daemon_files_it_under_the_callers_user)
{
    SKIP_UNLESS(geteuid() == 0, "changing user takes root");
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "--state", agent.state, PORTRAIT, "nobody", "humble"), "0 ");
    json_t *row = only_row(CLIENT_JSON("list"));
    ASSERT_LACKS(vms_test_text(row, "owner"), "root");
    ck_assert_uint_ge(vms_test_number(row, "heap.bytes"), 1000);
}
END_TEST

static struct vms_recorder_message ask_daemon(const struct vms_test_agent *agent, struct vms_recorder_message request)
{
    VMS_AUTO_CLOSE int daemon = vms_recorder_socket_connect(vms_local_socket_name(agent->state));
    struct vms_recorder_message reply;
    ck_assert(vms_recorder_socket_ask(daemon, request, 60000, &reply, NULL));
    return reply;
}

START_TEST(the_daemon_takes_only_its_caller_and_outlasts_bad_requests)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    pid_t other = RECORD(PORTRAIT, "end", "wait")->pid;
    for (int i = 0; i < 20; i++)
        ck_assert_int_ge(vms_recorder_socket_connect(vms_local_socket_name(agent.state)), 0); /* and say nothing */
    ck_assert_uint_eq(ask_daemon(&agent, (struct vms_recorder_message){99, .text = "odd"}).value, VMSNAP_FAILED);
    struct vms_recorder_message request = {VMS_VERB_LAST_HEAP, .pid = (uint32_t)other, .text = "other"};
    ck_assert_uint_eq(ask_daemon(&agent, request).value, VMSNAP_FAILED);
    request.verb = VMS_VERB_SNAPSHOT;
    ck_assert_uint_eq(ask_daemon(&agent, request).value, VMSNAP_STORED);
    ck_assert_uint_eq(vms_test_number(only_row(CLIENT_JSON("list")), "process.pid"), getpid());
}
END_TEST

START_TEST(bad_names_are_refused)
{
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", PORTRAIT, "bad-names"), "2 2 2 2 2 2 ");
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "--state", agent.state, PORTRAIT, "bad-names"), "2 2 2 2 2 2 ");
    ASSERT_CONTAINS(RUN_FAILS(2, VMAGENT, "run", "--snapshot-at-exit", "a/b", PORTRAIT), "a/b");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 0);
}
END_TEST

START_TEST(ten_requests_pass_in_a_row_and_then_one_a_second)
{
    struct vms_rate_limit rate_limit = {0};
    for (int i = 0; i < 10; i++)
        ck_assert_int_eq(vms_program_request_check("a", &rate_limit, VMS_SECOND), VMSNAP_STORED);
    ck_assert_int_eq(vms_program_request_check("a", &rate_limit, 2 * VMS_SECOND - 1), VMSNAP_TOO_OFTEN);
    ck_assert_int_eq(vms_program_request_check("a", &rate_limit, 2 * VMS_SECOND), VMSNAP_STORED);
    ck_assert_int_eq(vms_program_request_check("a", &rate_limit, 2 * VMS_SECOND), VMSNAP_TOO_OFTEN);

    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    uint64_t start = vms_monotonic_ns();
    const char *out = RUN_OK(VMAGENT, "run", "--state", agent.state, PORTRAIT, "crowd");
    size_t stored = count_of(out, VMSNAP_STORED);
    ck_assert_uint_ge(stored, 10);
    ck_assert_uint_le(stored, 10 + (vms_monotonic_ns() - start) / VMS_SECOND);
    ck_assert_uint_eq(count_of(out, VMSNAP_TOO_OFTEN), 40 - stored);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), stored);
}
END_TEST

START_TEST(a_store_without_room_fails_the_call_and_logs_why)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", "--quota=4K");
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "--state", agent.state, PORTRAIT, "between", "large"), "4 ");
    vms_test_await(agent.process, "STORE_FULL");
    vms_test_finish(agent.process, SIGTERM);
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "--state", agent.state, PORTRAIT, "between", "large"), "4 ");
    ASSERT_CONTAINS(vms_test_read_file(FORMAT("%s/programs.log", agent.state), NULL), "snapshot large of process");

    vms_test_write_file("file", "", 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "--state=file/x", "--snapshot-at-exit=a", PORTRAIT), "file/x");
}
END_TEST

START_TEST(the_last_heap_is_stored_however_the_program_ends)
{
    static const struct {
        const char *way;
        int status;
        uint64_t freed_at_exit;
    } endings[] = {{"3", 3, 0}, {"abort", 128 + SIGABRT, 5555}, {"kill", 128 + SIGKILL, 5555}};
    for (size_t i = 0; i < VMS_COUNT(endings); i++) {
        const char *name = FORMAT("by-%s", endings[i].way);
        struct vms_test_process *program =
            START(VMAGENT, "run", "--snapshot-at-exit", name, PORTRAIT, "end", endings[i].way);
        ck_assert_int_eq(vms_test_finish(program, 0).status, endings[i].status);
        json_t *row = await_stored(name);
        assert_from_program(row, name);
        ck_assert_uint_eq(vms_test_number(row, "process.pid"), program->pid);
        ck_assert(json_is_null(vms_test_at(row, "footprint")));
        ck_assert_uint_eq(bytes_of(name, "first_block"), 1000);
        ck_assert_uint_eq(bytes_of(name, "block_freed_at_exit"), endings[i].freed_at_exit);
    }
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list", "self_portrait")), VMS_COUNT(endings));
}
END_TEST

START_TEST(a_file_has_the_last_heap_and_its_peak_and_the_status_is_the_programs)
{
    struct vms_test_result result = RUN(VMAGENT, "run", "-o", "last.vmsnap", PORTRAIT, "end", "7");
    ck_assert_int_eq(result.status, 7);
    ck_assert_str_eq(result.err, "");
    ck_assert_uint_eq(bytes_of("last.vmsnap", "first_block"), 1000);
    ck_assert_uint_eq(bytes_of("last.vmsnap", "block_freed_at_exit"), 0);
    RUN_OK(VMCLIENT, "show", "last.vmsnap", "--fail-over", "2M", "--metric", "heap");
    ck_assert_int_eq(RUN(VMCLIENT, "show", "last.vmsnap", "--fail-over", "2M", "--metric", "peak").status, 3);

    ck_assert_int_eq(RUN(VMAGENT, "run", "-o", "last.vmsnap", PORTRAIT, "end", "kill").status, 128 + SIGKILL);
    ck_assert_uint_eq(bytes_of("last.vmsnap", "block_freed_at_exit"), 5555);

    RUN_OK(VMAGENT, "run", "-o", "parent.vmsnap", "--snapshot-at-exit", "both", PORTRAIT, "child", "in-child");
    ck_assert_uint_ge(bytes_of("parent.vmsnap", "first_block"), 1000);
    ck_assert_uint_eq(bytes_of("parent.vmsnap", "childs_block"), 400);
    await_stored("both");
    ASSERT_LACKS(RUN_OK("ls", "-a"), "partial");
}
END_TEST

START_TEST(signals_are_passed_on_and_the_file_is_still_written)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGUSR1};
    for (size_t i = 0; i < VMS_COUNT(signals); i++) {
        const char *file = FORMAT("%zu.vmsnap", i);
        struct vms_test_process *waiter = vms_test_ready(START(VMAGENT, "run", "-o", file, PORTRAIT, "end", "wait"));
        ck_assert_int_eq(vms_test_finish(waiter, signals[i]).status, 128 + signals[i]);
        ck_assert_uint_eq(bytes_of(file, "first_block"), 1000);
    }
}
END_TEST

START_TEST(leaks_are_found_in_a_program_held_at_its_exit)
{
    NEED_TO_READ_OTHERS();
    ck_assert_int_eq(RUN(VMAGENT, "run", "-o", "held.vmsnap", "--find-leaks", PORTRAIT, "end", "7").status, 7);
    json_t *leaks = CLIENT_JSON("leaks", "held.vmsnap");
    ck_assert_uint_eq(vms_test_number(vms_test_find(leaks, "frames.0.function", "lost_block"), "bytes"), 777);
    ck_assert_ptr_null(vms_test_find(leaks, "frames.0.function", "first_block"));
    ck_assert_uint_eq(bytes_of("held.vmsnap", "block_freed_at_exit"), 0);

    /* A budget must not pass just because nothing was scanned. */
    RUN(VMAGENT, "run", "-o", "gone.vmsnap", "--find-leaks", PORTRAIT, "end", "kill");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "leaks", "gone.vmsnap", "--fail-over", "1G"), "did not end through exit");
    ck_assert_uint_eq(bytes_of("gone.vmsnap", "lost_block"), 777);
}
END_TEST

START_TEST(what_would_give_no_file_is_refused_before_the_program_runs)
{
    struct vms_test_result result = RUN(VMAGENT, "run", "-o", "absent/a.vmsnap", PORTRAIT, "between", "x");
    ck_assert_int_eq(result.status, 1);
    ck_assert_str_eq(result.out, "");
    ASSERT_CONTAINS(result.err, "absent/a.vmsnap");
    ASSERT_CONTAINS(RUN_FAILS(2, VMAGENT, "run", "--find-leaks", PORTRAIT), "-o FILE");

    RUN_OK(VMAGENT, "run", "-o", "old.vmsnap", PORTRAIT, "end", "0");
    RUN_OK("cp", "old.vmsnap", "copy");
    vms_test_write_file("script", "#!/absent/sh\n", 13);
    chmod("script", 0755);
    ASSERT_CONTAINS(RUN_FAILS(127, VMAGENT, "run", "-o", "old.vmsnap", "./script"), "interpreter");
    RUN_OK("cmp", "old.vmsnap", "copy");
}
END_TEST

START_TEST(a_program_cannot_spool_more_than_its_share)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", "--quota=4K");
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "--state", agent.state, PORTRAIT, "between", "large"), "4 ");
    ASSERT_CONTAINS(vms_test_await(agent.process, "STORE_FULL"), "the snapshot is over the 512 B");
}
END_TEST

VMS_SUITE(the_call_does_nothing_without_the_recorder, the_header_is_strict_c_and_cpp_and_needs_no_library,
          the_call_stores_the_heap_of_its_moment_locally, a_running_daemon_stores_it_and_a_child_gets_its_own,
          a_root_daemon_files_it_under_the_callers_user, the_daemon_takes_only_its_caller_and_outlasts_bad_requests,
          bad_names_are_refused, ten_requests_pass_in_a_row_and_then_one_a_second,
          a_store_without_room_fails_the_call_and_logs_why, the_last_heap_is_stored_however_the_program_ends,
          a_file_has_the_last_heap_and_its_peak_and_the_status_is_the_programs,
          signals_are_passed_on_and_the_file_is_still_written, leaks_are_found_in_a_program_held_at_its_exit,
          what_would_give_no_file_is_refused_before_the_program_runs, a_program_cannot_spool_more_than_its_share)
