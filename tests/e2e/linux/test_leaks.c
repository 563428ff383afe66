/* `take --find-leaks` and `leaks`, on programs that know what they have lost. */
#include <signal.h>
#include <sys/ptrace.h>

#include "common/base/text.h"
#include "tests/support/recording.h"

#define LEAKER TARGET("linux/leaker")

struct amount {
    uint64_t bytes, blocks;
};

/* The rows of `leaks --reachable`, by function. The snapshot is left in "now.vmsnap". */
static json_t *search(const char *pid)
{
    vms_test_forgo_system_debug_files();
    RUN_OK(VMCLIENT, "take", pid, "--find-leaks", "--no-store", "-o", "now.vmsnap");
    return CLIENT_JSON("leaks", "./now.vmsnap", "--reachable", "--by", "function");
}

static json_t *search_program(struct vms_test_process *program)
{
    return search(vms_test_await(program, "ready "));
}

/* Of the functions whose names start so, or of all if that is NULL. */
static struct amount sum(json_t *rows, const char *state, const char *prefix)
{
    struct amount amount = {0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *function = vms_test_text(row, "key");
        if (vms_text_equal(vms_test_text(row, "leak"), state) &&
            (!prefix || (function && vms_starts_with(function, prefix)))) {
            amount.bytes += vms_test_number(row, "bytes");
            amount.blocks += vms_test_number(row, "blocks");
        }
    }
    return amount;
}

enum { KNOWN_LOST = 13, KNOWN_INDIRECTLY_LOST = 11 };

/* The makers call malloc through an inlined function. */
static json_t *by_maker(void)
{
    return CLIENT_JSON("leaks", "./now.vmsnap", "--reachable", "--by", "function", "--alloc-fn", "cleared");
}

START_TEST(each_kind_of_root_keeps_its_block_and_nothing_else_does)
{
    search_program(START(VMAGENT, "run", LEAKER, "known"));
    json_t *rows = by_maker();
    ck_assert_msg(
        sum(rows, "reachable", "lose_").blocks == 0 && sum(rows, "lost", NULL).blocks == KNOWN_LOST, "%s",
        RUN_OK(VMCLIENT, "leaks", "./now.vmsnap", "--by", "function", "--alloc-fn", "cleared", "--reachable"));
    ck_assert_uint_eq(sum(rows, "lost", "lose_plain").bytes, 500);
    ck_assert_uint_eq(sum(rows, "lost", "lose_cycle").blocks, 1);
    ck_assert_uint_eq(sum(rows, "indirectly lost", "lose_cycle").blocks, 2);
    ck_assert_uint_eq(sum(rows, "indirectly lost", "lose_list_tail").blocks, 9);
    ck_assert_uint_eq(sum(rows, "reachable", "keep_").blocks, 11);

    json_t *lost = CLIENT_JSON("blocks", "./now.vmsnap", "--lost");
    ck_assert_uint_eq(json_array_size(lost), KNOWN_LOST + KNOWN_INDIRECTLY_LOST);
    ck_assert_ptr_nonnull(vms_test_find(lost, "leak", "indirectly lost"));
    json_t *shown = CLIENT_JSON("show", "./now.vmsnap");
    ck_assert_uint_gt(vms_test_number(shown, "0.paused_ns"), 0);
    ck_assert(json_is_false(vms_test_at(shown, "0.with_contents")));
    const char *table = RUN_OK(VMCLIENT, "leaks", "./now.vmsnap");
    ASSERT_CONTAINS(table, "lose_large");
    ASSERT_CONTAINS(table, "lost in 13 blocks, 264 B indirectly lost in 11 blocks");
    ASSERT_CONTAINS(table, "Paused");
    ASSERT_LACKS(table, "keep_");
}
END_TEST

START_TEST(a_process_that_is_not_recorded_is_searched_too)
{
    json_t *rows = search_program(START(LEAKER, "known"));
    ck_assert_uint_eq(sum(rows, "lost", NULL).blocks, KNOWN_LOST);
    ck_assert_uint_eq(sum(rows, "indirectly lost", NULL).blocks, KNOWN_INDIRECTLY_LOST);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "leaks", "./now.vmsnap"), "BLOCK SIZE");
}
END_TEST

START_TEST(a_root_agent_searches_and_samples_as_the_owner)
{
    SKIP_UNLESS(geteuid() == 0, "starting another user's process takes root");
    RUN_OK("cp", LEAKER, "leaker");
    RUN_OK("chmod", "755", ".", "leaker");
    const char *pid = vms_test_await(
        START("setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups", "./leaker", "known"), "ready ");
    ck_assert_uint_eq(sum(search(pid), "lost", NULL).blocks, KNOWN_LOST);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "sample", pid, "--duration", "10ms"), "wait_holding");
}
END_TEST

/* "LABEL 1,024 bytes in 3 blocks" */
static struct amount valgrind_amount(const char *report, const char *label)
{
    const char *at = strstr(report, label);
    ck_assert_msg(at, "valgrind said: %s", report);
    uint64_t figures[2] = {0};
    for (size_t figure = 0; *at && *at != '\n'; at++) {
        figure |= vms_starts_with(at, " in ");
        if (*at >= '0' && *at <= '9')
            figures[figure] = figures[figure] * 10 + (uint64_t)(*at - '0');
    }
    return (struct amount){figures[0], figures[1]};
}

static void compare_with_memcheck(const char *scene, const char *argument)
{
    json_t *rows = search_program(START(VMAGENT, "run", LEAKER, scene, argument));
    const char *report = RUN("valgrind", "--leak-check=summary", "--run-libc-freeres=no", "--undef-value-errors=no",
                             "--read-inline-info=no", "--vgdb=no", LEAKER, scene, argument)
                             .err;
    struct amount lost = valgrind_amount(report, "definitely lost:"), ours = sum(rows, "lost", NULL);
    ck_assert_uint_gt(lost.blocks, 0);
    ck_assert_uint_eq(ours.blocks, lost.blocks);
    ck_assert_uint_eq(ours.bytes, lost.bytes);
    lost = valgrind_amount(report, "indirectly lost:");
    ours = sum(rows, "indirectly lost", NULL);
    ck_assert_uint_eq(ours.blocks, lost.blocks);
    ck_assert_uint_eq(ours.bytes, lost.bytes);
    /* Bytes may differ here: the recorder's own thread-local variable lengthens each thread's table of them. */
    ck_assert_uint_eq(sum(rows, "reachable", NULL).blocks, valgrind_amount(report, "possibly lost:").blocks +
                                                               valgrind_amount(report, "still reachable:").blocks);
}

START_TEST(the_totals_agree_with_memcheck)
{
    SKIP_UNLESS(RUN("sh", "-c", "command -v valgrind").status == 0, "valgrind is not installed");
    compare_with_memcheck("known", "");
    compare_with_memcheck("graph", "3000");
}
END_TEST

START_TEST(a_register_and_a_protected_page_among_untouched_ones_are_roots)
{
    static const char *const scenes[] = {"register", "sparse"};
    for (size_t i = 0; i < VMS_COUNT(scenes); i++) {
        struct vms_test_process *program = START(VMAGENT, "run", LEAKER, scenes[i]);
        json_t *rows = search_program(program);
        ck_assert_uint_eq(sum(rows, "lost", NULL).blocks, 0);
        ck_assert_uint_eq(sum(by_maker(), "reachable", "keep_").blocks, 1);
        const char *tables = RUN_OK("grep", "VmPTE", FORMAT("/proc/%d/status", program->pid));
        ck_assert_int_lt(strtol(tables + strlen("VmPTE:"), NULL, 10), 1024);
        vms_test_finish(program, SIGKILL);
    }
}
END_TEST

START_TEST(threads_that_allocate_flat_out_lose_nothing)
{
    for (int recorded = 0; recorded < 2; recorded++) {
        struct vms_test_process *program = recorded ? START(VMAGENT, "run", LEAKER, "busy") : START(LEAKER, "busy");
        const char *pid = vms_test_await(program, "ready ");
        for (int settled = 0; settled < 2;) {
            json_t *rows = search(pid);
            if (strstr(RUN_OK(VMCLIENT, "leaks", "./now.vmsnap"), "would not leave the allocator"))
                continue;
            settled++;
            ck_assert_uint_le(sum(rows, "lost", NULL).blocks, 1);
            ck_assert_uint_eq(sum(rows, "indirectly lost", NULL).blocks, 0);
        }
        ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
    }
}
END_TEST

START_TEST(another_allocators_free_memory_is_no_root)
{
    search_program(
        START(VMAGENT, "run", "sh", "-c", "LD_PRELOAD=\"$LD_PRELOAD libjemalloc.so.2\" exec \"$0\" known", LEAKER));
    json_t *rows = by_maker();
    ck_assert_uint_eq(sum(rows, "reachable", "keep_").blocks, 11);
    ck_assert_uint_ge(sum(rows, "lost", "lose_plain").blocks, 4);
}
END_TEST

START_TEST(blocks_from_before_a_fork_still_hold_others)
{
    json_t *rows = search_program(START(VMAGENT, "run", LEAKER, "forked"));
    ck_assert_uint_eq(sum(rows, "lost", NULL).blocks, 0);
    ck_assert_uint_ge(sum(rows, "reachable", NULL).bytes, 1000);
}
END_TEST

START_TEST(a_sampled_heap_gives_estimates_and_no_false_leaks)
{
    search_program(START(VMAGENT, "run", "--sample", "2K", LEAKER, "known"));
    json_t *rows = by_maker();
    ck_assert_uint_eq(sum(rows, "lost", "keep_").blocks + sum(rows, "indirectly lost", "keep_").blocks, 0);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "leaks", "./now.vmsnap"), "only a sample of the blocks");
}
END_TEST

START_TEST(the_budget_is_for_all_that_is_lost)
{
    json_t *rows = search_program(START(VMAGENT, "run", LEAKER, "known"));
    uint64_t lost = sum(rows, "lost", NULL).bytes + sum(rows, "indirectly lost", NULL).bytes;
    RUN_OK(VMCLIENT, "leaks", "./now.vmsnap", "--fail-over", FORMAT("%ju", (uintmax_t)lost));
    ASSERT_CONTAINS(RUN_FAILS(3, VMCLIENT, "leaks", "./now.vmsnap", "--fail-over", FORMAT("%ju", (uintmax_t)lost - 1)),
                    "1 B over the budget");
    RUN_FAILS(2, VMCLIENT, "leaks", "./now.vmsnap", "--fail-over", "0", "--metric", "peak");
    RUN_FAILS(2, VMCLIENT, "leaks", "./now.vmsnap", "--by", "process");
}
END_TEST

START_TEST(what_was_not_searched_is_never_free_of_leaks)
{
    pid_t pid = vms_test_ready(START(LEAKER, "known"))->pid;
    RUN_OK(VMCLIENT, "take", FORMAT("%d", pid), "--name", "plain");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "leaks", "plain", "--fail-over", "1G"), "--find-leaks");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "blocks", "plain", "--lost"), "--find-leaks");

    ck_assert_int_eq(ptrace(PTRACE_SEIZE, pid, NULL, NULL), 0);
    json_t *taken = CLIENT_JSON("take", FORMAT("%d", pid), "--find-leaks", "--name", "traced");
    ck_assert_str_eq(vms_test_text(taken, "0.heap.source"), "glibc");
    ck_assert(json_is_null(vms_test_at(taken, "0.paused_ns")));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "leaks", "traced"), "already being traced");
}
END_TEST

START_TEST(the_saved_output_of_apples_leaks_is_shown)
{
    const char *path = VMS_SOURCE_DIR "/tests/fixtures/apple/leaks.txt";
    json_t *rows = CLIENT_JSON("leaks", path, "--by", "class");
    struct amount lost = sum(rows, "lost", NULL), indirect = sum(rows, "indirectly lost", NULL);
    ASSERT_CONTAINS(vms_test_read_file(path, NULL),
                    FORMAT(" %ju leaks for %ju total leaked bytes", (uintmax_t)(lost.blocks + indirect.blocks),
                           (uintmax_t)(lost.bytes + indirect.bytes)));
    RUN_FAILS(3, VMCLIENT, "leaks", path, "--fail-over", "0");
}
END_TEST

VMS_SUITE(each_kind_of_root_keeps_its_block_and_nothing_else_does, a_process_that_is_not_recorded_is_searched_too,
          a_root_agent_searches_and_samples_as_the_owner, the_totals_agree_with_memcheck,
          a_register_and_a_protected_page_among_untouched_ones_are_roots, threads_that_allocate_flat_out_lose_nothing,
          another_allocators_free_memory_is_no_root, blocks_from_before_a_fork_still_hold_others,
          a_sampled_heap_gives_estimates_and_no_false_leaks, the_budget_is_for_all_that_is_lost,
          what_was_not_searched_is_never_free_of_leaks, the_saved_output_of_apples_leaks_is_shown)
