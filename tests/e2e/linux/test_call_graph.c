/* `vmclient sample` */
#include <signal.h>
#include <sys/ptrace.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "tests/support/agent.h"
#include "tests/support/recording.h"

#define THREADED TARGET("linux/threaded")
#define BRIEFLY "--duration", "100ms", "--every", "2ms"

static const char *pid_of(struct vms_test_process *program)
{
    return vms_test_await(program, "ready ");
}

/* Leaf first, each followed by ';'. A frame without a name gives its image's. */
static const char *functions_of(json_t *row)
{
    const char *text = "";
    json_t *frames = vms_test_at(row, "frames");
    for (size_t i = 0; i < VMS_MIN(json_array_size(frames), 20); i++) {
        const char *name = vms_test_text(json_array_get(frames, i), "function");
        const char *image = vms_test_text(json_array_get(frames, i), "image");
        text = FORMAT("%s%s;", text, name ? name : (image ? image : "?"));
    }
    return text;
}

/* Those of a thread whose stacks have this text. */
static uint64_t samples_in(json_t *rows, const char *thread, const char *functions)
{
    uint64_t samples = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (vms_text_equal(vms_test_text(row, "thread"), thread) && strstr(functions_of(row), functions))
            samples += vms_test_number(row, "samples");
    }
    return samples;
}

static void await_tracer(pid_t pid, bool wanted)
{
    while (!strstr(vms_test_read_file(FORMAT("/proc/%d/status", pid), NULL), "TracerPid:\t0") != wanted)
        vms_sleep_ns(VMS_MILLISECOND);
}

START_TEST(every_thread_is_sampled_in_each_round_and_a_file_shows_the_same)
{
    vms_test_agent_start("lab", NULL);
    struct vms_test_process *program = START(THREADED, "mixed");
    const char *live = RUN_OK(VMCLIENT, "--json", "sample", pid_of(program), BRIEFLY, "-o", "busy.vmsnap");
    json_t *rows = vms_test_json_lines(live);
    uint64_t rounds = samples_in(rows, "threaded", "");
    ck_assert(rounds >= 1 && rounds <= 50);
    ck_assert_uint_eq(samples_in(rows, "poller", ""), rounds);
    ck_assert_uint_eq(samples_in(rows, "spinner", ""), rounds);
    ck_assert_uint_gt(samples_in(rows, "threaded", "main;"), 0);
    ck_assert_uint_gt(samples_in(rows, "poller", "wait;poller;"), 0); /* epoll_pwait on arm64 */
    ck_assert_uint_gt(samples_in(rows, "spinner", "spin_inside;spin_outside;"), 0);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);

    ck_assert_str_eq(RUN_OK(VMCLIENT, "--json", "sample", "busy.vmsnap"), live);
    const char *graph = RUN_OK(VMCLIENT, "sample", "./busy.vmsnap");
    ASSERT_CONTAINS(graph, "sampled every 2ms for 100ms");
    ASSERT_CONTAINS(strstr(graph, "spin_outside"), "spin_inside");
    ASSERT_LACKS(graph, "callers:");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", "./busy.vmsnap"), "CPU samples");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 0);
}
END_TEST

START_TEST(stacks_lead_through_signal_handlers_and_the_vdso_and_deep_ones_are_cut)
{
    json_t *rows = CLIENT_JSON("sample", pid_of(START(THREADED, "odd")), BRIEFLY, "-o", "odd.vmsnap");
    ck_assert_uint_eq(samples_in(rows, "handler", "be_interrupted;"), samples_in(rows, "handler", "spin_in_handler;"));
    ck_assert_uint_gt(samples_in(rows, "handler", "spin_in_handler;"), 0);
    ck_assert_uint_eq(samples_in(rows, "clock", "read_clock;"), samples_in(rows, "clock", ""));
    ck_assert_uint_gt(samples_in(rows, "deep", "descend;descend;"), 0);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "sample", "odd.vmsnap"), "lack their outer frames");
}
END_TEST

START_TEST(a_library_that_is_loaded_meanwhile_is_named)
{
    struct vms_test_process *program = START(THREADED, "loading");
    const char *pid = pid_of(program);
    while (!samples_in(CLIENT_JSON("sample", pid, BRIEFLY), "loader", "gamma")) {
        vms_test_finish(program, 0);
        pid = pid_of(program = START(THREADED, "loading"));
    }
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

START_TEST(a_process_that_ends_keeps_its_samples)
{
    struct vms_test_process *program = START(THREADED, "mixed");
    const char *pid = pid_of(program);
    const char *switches = FORMAT("grep ^voluntary $(grep -l ^Name:.spinner /proc/%s/task/*/status)", pid);
    while (!strstr(vms_test_read_file(FORMAT("/proc/%s/status", pid), NULL), "State:\tS"))
        vms_sleep_ns(VMS_MILLISECOND);
    const char *before = RUN_OK("sh", "-c", switches);
    struct vms_test_process *client = START(VMCLIENT, "sample", pid, "--duration", "5m");
    while (vms_text_equal(RUN_OK("sh", "-c", switches), before)) /* until it has been stopped once */
        vms_sleep_ns(VMS_MILLISECOND);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
    struct vms_test_result result = vms_test_finish(client, 0);
    ck_assert_int_eq(result.status, 0);
    ASSERT_CONTAINS(result.out, "pause_at");
    ASSERT_CONTAINS(result.out, "the process exited");
}
END_TEST

START_TEST(a_lively_process_outlives_a_client_that_is_killed)
{
    struct vms_test_process *program = START(THREADED, "lively");
    ck_assert_uint_gt(samples_in(CLIENT_JSON("sample", pid_of(program), BRIEFLY), "breeder", "breed;"), 0);
    struct vms_test_process *client = START(VMCLIENT, "sample", pid_of(program), "--duration", "5m");
    await_tracer(program->pid, true);
    vms_test_finish(client, SIGKILL);
    await_tracer(program->pid, false);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

START_TEST(refusals_say_why)
{
    struct vms_test_process *program = START(THREADED, "idle");
    const char *pid = pid_of(program);
    RUN_FAILS(2, VMCLIENT, "sample", pid, "--duration", "1h");
    RUN_FAILS(2, VMCLIENT, "sample", pid, "--duration", "1s", "--every", "2s");
    RUN_FAILS(2, VMCLIENT, "sample", pid, "--threshold", "101");
    RUN_FAILS(2, VMCLIENT, "sample", pid, "--threshold", "nan");
    RUN_FAILS(2, VMCLIENT, "sample", "./saved", "--duration", "1s");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "sample", VMS_SOURCE_DIR "/tests/fixtures/apple/heap.txt"), "CPU samples");
    ck_assert_int_eq(ptrace(PTRACE_SEIZE, program->pid, NULL, NULL), 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "sample", pid, BRIEFLY), "already being traced");

    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    vms_test_agent_allow(&agent, vms_test_become_client(&agent, "guest"), "guest", "--read-only");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "sample", pid, BRIEFLY), "may not sample");
}
END_TEST

START_TEST(the_threshold_cuts_the_graph_of_apples_sample)
{
    const char *path = VMS_SOURCE_DIR "/tests/fixtures/apple/sample.txt";
    const char *whole = RUN_OK(VMCLIENT, "sample", path, "--threshold", "0");
    const char *cut = RUN_OK(VMCLIENT, "sample", path, "--threshold", "50%");
    ASSERT_LACKS(whole, "more call");
    ASSERT_CONTAINS(cut, "under 50% of their thread");
    ck_assert_uint_lt(strlen(cut), strlen(whole));
    ck_assert_uint_lt(json_array_size(CLIENT_JSON("sample", path, "--threshold", "50")),
                      json_array_size(CLIENT_JSON("sample", path)));
}
END_TEST

VMS_SUITE(every_thread_is_sampled_in_each_round_and_a_file_shows_the_same,
          stacks_lead_through_signal_handlers_and_the_vdso_and_deep_ones_are_cut,
          a_library_that_is_loaded_meanwhile_is_named, a_process_that_ends_keeps_its_samples,
          a_lively_process_outlives_a_client_that_is_killed, refusals_say_why,
          the_threshold_cuts_the_graph_of_apples_sample)
