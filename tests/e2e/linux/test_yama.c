/* Searches and samples through a recorded program's keeper. Most need Yama's scope 1, which `make test-yama` has. */
#include <signal.h>

#include "agent/broker/inspection.h"
#include "common/base/text.h"
#include "common/snapshot/decoder.h"
#include "common/snapshot/summary.h"
#include "tests/support/agent.h"
#include "tests/support/ordinary_user.h"
#include "tests/support/recording.h"

#define GUARDED TARGET("linux/guarded")
#define NEED_YAMA()                                                               \
    do {                                                                          \
        SKIP_UNLESS(has_yama(), "it takes Yama's scope 1: run `make test-yama`"); \
        vms_test_become_ordinary_user();                                          \
        SKIP_UNLESS(access(GUARDED, X_OK) == 0, "others cannot read the build");  \
    } while (0)

static bool has_yama(void)
{
    vms_test_forgo_system_debug_files();
    return vms_text_equal(RUN("cat", "/proc/sys/kernel/yama/ptrace_scope").out, "1\n");
}

static const char *ready(struct vms_test_process *program)
{
    return vms_test_await(program, "ready ");
}

static bool a_stranger_may_trace(const char *pid)
{
    return RUN("head", "-c", "0", FORMAT("/proc/%s/mem", pid)).status == 0;
}

/* Of a shell that reads its commands from us. */
static bool may_trace(struct vms_test_process *shell, const char *pid)
{
    vms_test_send(shell, FORMAT("head -c 0 /proc/%s/mem; echo \"status for %s: $?\"\n", pid, pid));
    return vms_text_equal(vms_test_await(shell, FORMAT("status for %s: ", pid)), "0");
}

static uint64_t tracer_of(const char *pid)
{
    const char *status = vms_test_read_file(FORMAT("/proc/%s/status", pid), NULL);
    return strtoull(strstr(status, "TracerPid:") + strlen("TracerPid:"), NULL, 10);
}

static void assert_is_searched_and_sampled(const char *pid)
{
    ck_assert(!a_stranger_may_trace(pid));
    RUN_OK(VMCLIENT, "take", pid, "--find-leaks", "--no-store", "-o", "s.vmsnap");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("leaks", "./s.vmsnap", "--by", "function"), "0.key"), "lost_block");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "sample", pid, "--duration", "200ms"), "pause_at");
    ck_assert_uint_eq(tracer_of(pid), 0);
}

START_TEST(a_recorded_program_is_searched_and_sampled_and_stays_closed_to_others)
{
    NEED_YAMA();
    const char *pid = ready(START(VMAGENT, "run", GUARDED, "threads"));
    assert_is_searched_and_sampled(pid);
    vms_test_agent_start("lab", NULL);
    assert_is_searched_and_sampled(pid);
}
END_TEST

START_TEST(so_are_its_descendants)
{
    NEED_YAMA();
    assert_is_searched_and_sampled(ready(START(VMAGENT, "run", GUARDED, "fork")));
    assert_is_searched_and_sampled(ready(START(VMAGENT, "run", GUARDED, "exec", GUARDED, "threads")));
    assert_is_searched_and_sampled(ready(START(VMAGENT, "run", GUARDED, "spawn", GUARDED, "threads")));
    assert_is_searched_and_sampled(
        ready(START(VMAGENT, "run", "-o", "run.vmsnap", "sh", "-c", "\"$0\" threads; :", GUARDED)));
}
END_TEST

START_TEST(a_tree_is_searched_and_its_helpers_are_mentioned)
{
    NEED_YAMA();
    struct vms_test_process *program = START(VMAGENT, "run", GUARDED, "fork");
    ready(program);
    const char *pid = FORMAT("%d", program->pid);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "take", pid, "--find-leaks"), "1 helper process");
    json_t *taken = CLIENT_JSON("take", pid, "--find-leaks", "--tree", "--name", "tree");
    ck_assert(json_is_false(vms_test_at(taken, "0.plain_sum")));
    ck_assert_uint_ge(vms_test_number(CLIENT_JSON("leaks", "tree", "--by", "function"), "0.blocks"), 9);
    RUN_FAILS(3, VMCLIENT, "leaks", "tree", "--fail-over", "0");
}
END_TEST

START_TEST(a_tracer_that_the_program_names_stays_also_across_an_exec)
{
    NEED_YAMA();
    struct vms_test_process *handler = START("sh");
    const char *name = FORMAT("%d", handler->pid), *pid = ready(START(VMAGENT, "run", GUARDED, "name", name));
    const char *refusal = RUN_FAILS(1, VMCLIENT, "sample", pid);
    ASSERT_CONTAINS(refusal, FORMAT("`sudo %s sample %s`", VMCLIENT, pid));
    ASSERT_LACKS(refusal, "vmagent run");
    ck_assert(may_trace(handler, pid));
    ck_assert(
        may_trace(handler, ready(START(VMAGENT, "run", GUARDED, "name", name, GUARDED, "exec", GUARDED, "threads"))));

    /* The kernel does not hand the choice on to a child. */
    pid = ready(START(VMAGENT, "run", GUARDED, "name", name, GUARDED, "fork"));
    ck_assert(!may_trace(handler, pid));
    assert_is_searched_and_sampled(pid);
}
END_TEST

START_TEST(a_process_that_only_has_the_keepers_pid_is_not_named)
{
    NEED_YAMA();
    struct vms_test_process *other = START("sh");
    vms_test_send(other, "sleep 0.1; echo awake\n"); /* so that the keeper starts at a later tick */
    vms_test_await(other, "awake");
    const char *script = "VMSNAP_KEEPER=${VMSNAP_KEEPER%:*:*}:$1:${VMSNAP_KEEPER##*:} \"$0\" threads; :";
    ck_assert(!may_trace(other, ready(START(VMAGENT, "run", "sh", "-c", script, GUARDED, FORMAT("%x", other->pid)))));
}
END_TEST

START_TEST(the_hint_for_another_process_names_yama_and_the_commands)
{
    NEED_YAMA();
    const char *pid = ready(START(GUARDED, "threads"));
    const char *text = RUN_FAILS(1, VMCLIENT, "sample", pid);
    ASSERT_CONTAINS(text, FORMAT("Yama lets root trace it: run `sudo %s sample %s`", VMCLIENT, pid));
    ASSERT_CONTAINS(text, "vmagent run");
    json_t *missing = vms_test_at(CLIENT_JSON("take", pid), "0.missing");
    text = vms_test_text(vms_test_find(missing, "what", "heap"), "hint");
    ASSERT_CONTAINS(text, FORMAT("Yama lets root trace it: run `sudo %s take %s`", VMCLIENT, pid));
    ASSERT_CONTAINS(text, "vmagent run");

    pid = ready(START(VMAGENT, "run", GUARDED, "threads"));
    missing = vms_test_at(CLIENT_JSON("take", pid, "--with-contents"), "0.missing");
    text = vms_test_text(vms_test_find(missing, "what", "contents"), "hint");
    ASSERT_CONTAINS(text, FORMAT("take %s --with-contents`", pid));
    ASSERT_LACKS(text, "vmagent run");
}
END_TEST

START_TEST(a_refusal_is_tried_once)
{
    NEED_YAMA();
    RUN("strace", "-Zfo", "calls", "-e", "trace=openat,ptrace", VMCLIENT, "take", ready(START(GUARDED, "threads")),
        "--find-leaks");
    /* -Z keeps the calls that failed. The worker's own end in its sandbox, and never reach Yama. */
    const char *refused = RUN_OK("grep", "-E", "\"mem\"|/syscall\"|ptrace\\(", "calls");
    ck_assert_msg(strchr(refused, '\n')[1] == '\0', "refused more than once: %s", refused);
}
END_TEST

START_TEST(the_tracing_ends_with_the_client)
{
    NEED_YAMA();
    const char *pid = ready(START(VMAGENT, "run", GUARDED, "threads"));
    struct vms_test_process *client = START(VMCLIENT, "sample", pid, "--duration", "1m");
    WAIT_UNTIL(tracer_of(pid));
    ck_assert(!a_stranger_may_trace(FORMAT("%ju", (uintmax_t)tracer_of(pid))));
    vms_test_finish(client, SIGKILL);
    for (int i = 0; i < 1000 && tracer_of(pid); i++)
        vms_sleep_ns(20 * VMS_MILLISECOND);
    ck_assert_uint_eq(tracer_of(pid), 0);
}
END_TEST

static enum vms_inspection_outcome ask(const char *pid, bool with_contents, uint64_t *heap_blocks)
{
    VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    Vms__Header header = VMS__HEADER__INIT;
    Vms__Inspection request = VMS__INSPECTION__INIT;
    request.header = &header;
    VMS_SET(&header, with_contents, with_contents);
    VMS_SET(&request, timeout_ns, 100 * VMS_SECOND);
    enum vms_inspection_outcome outcome = vms_inspection_ask(
        (pid_t)strtol(pid, NULL, 10), &request,
        vms_decoder_init(&decoder, VMS_ALL_PARTS, vms_summarizer_init(&summarizer)), &(struct vms_error){0});
    *heap_blocks = outcome == VMS_INSPECTED ? summarizer.summary->heap->blocks : 0;
    return outcome;
}

START_TEST(a_keeper_gives_a_snapshot_but_no_contents)
{
    const char *pid = ready(START(VMAGENT, "run", GUARDED, "threads"));
    uint64_t blocks;
    ck_assert_int_eq(ask(pid, false, &blocks), VMS_INSPECTED);
    ck_assert_uint_eq(blocks, vms_test_number(CLIENT_JSON("take", pid), "0.heap.blocks"));
    ck_assert_int_eq(ask(pid, true, &blocks), VMS_INSPECTION_FAILED);
    ck_assert_int_eq(ask(ready(START(GUARDED, "threads")), false, &blocks), VMS_NOT_INSPECTED);
}
END_TEST

START_TEST(a_keeper_lends_no_rights_over_a_process_that_has_changed_its_user)
{
    SKIP_UNLESS(geteuid() == 0 && RUN("setpriv", "--reuid=65534", "test", "-x", GUARDED).status == 0,
                "it takes root, and a build that others can read");
    uint64_t blocks;
    const char *pid = ready(START(VMAGENT, "run", "setpriv", "--reuid=65534", GUARDED, "threads"));
    ck_assert_int_eq(ask(pid, false, &blocks), VMS_NOT_INSPECTED);
}
END_TEST

VMS_SUITE(a_recorded_program_is_searched_and_sampled_and_stays_closed_to_others, so_are_its_descendants,
          a_tree_is_searched_and_its_helpers_are_mentioned, a_tracer_that_the_program_names_stays_also_across_an_exec,
          a_process_that_only_has_the_keepers_pid_is_not_named,
          the_hint_for_another_process_names_yama_and_the_commands, a_refusal_is_tried_once,
          the_tracing_ends_with_the_client, a_keeper_gives_a_snapshot_but_no_contents,
          a_keeper_lends_no_rights_over_a_process_that_has_changed_its_user)
