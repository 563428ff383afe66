/* A budget passes only if its figure is known to be within it, and names only what is known to have broken it. */
#include "tests/support/made_snapshot.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define APP "./app.vmsnap"
#define BASE "./base.vmsnap"
#define MIB (UINT64_C(1) << 20)

struct program {
    const char *name;
    uint64_t heap, lost, peak, footprint; /* a heap of 0 is unknown; a peak of 0 is the heap */
    uint64_t sample_interval;
    const char *what, *why, *source;
};

static void add_program(struct vms_builder *builder, uint64_t pid, struct program program)
{
    vms_test_add_process(builder, pid, program.name, program.footprint ? program.footprint : program.heap + MIB);
    if (program.what)
        vms_builder_missing(builder, program.what, program.why, "its own hint");
    if (!program.heap)
        return;
    struct vms_total total = {.bytes = program.heap - program.lost,
                              .count = 1,
                              .variance = (double)program.sample_interval * (double)program.heap,
                              .stack = vms_test_add_stack(builder, FORMAT("%s_site;main", program.name)),
                              .leak = VMS__LEAK_STATE__REACHABLE};
    vms_builder_total(builder, &total);
    total = (struct vms_total){.bytes = program.lost, .count = 1, .stack = total.stack, .leak = VMS__LEAK_STATE__LOST};
    if (program.lost)
        vms_builder_total(builder, &total);
    Vms__Heap heap = VMS__HEAP__INIT;
    heap.source = vms_borrow(program.source ? program.source : "recorder");
    VMS_SET(&heap, peak_bytes, program.peak ? program.peak : program.heap);
    VMS_SET(&heap, sample_interval, program.sample_interval);
    vms_builder_heap(builder, &heap);
}

static void make(const char *path, bool at_each_end, const struct program *programs)
{
    struct vms_builder *builder = vms_test_file_begin(path);
    Vms__Header header = VMS__HEADER__INIT;
    VMS_SET(&header, at_each_end, at_each_end);
    vms_builder_header(builder, &header);
    for (size_t i = 0; programs[i].name; i++)
        add_program(builder, 10 + i, programs[i]);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
}

#define MAKE(path, ...) make(path, false, (const struct program[]){__VA_ARGS__, {0}})
#define MAKE_RUN(path, ...) make(path, true, (const struct program[]){__VA_ARGS__, {0}})
#define SHOW(limit, metric) VMCLIENT, "show", APP, "--fail-over", limit, "--metric", metric
#define DIFF(limit, metric) VMCLIENT, "diff", BASE, APP, "--fail-over", limit, "--metric", metric
#define LEAKS(limit) VMCLIENT, "leaks", APP, "--fail-over", limit

START_TEST(each_missing_entry_fails_the_budgets_that_it_puts_in_doubt)
{
    static const struct {
        const char *what, *why, *source;
        const char *statuses; /* for the heap, the peak, the footprint, the lost bytes and the heap's growth */
    } cases[] = {
        {"symbols", "", NULL, "00000"},
        {"helpers", "", NULL, "00000"},
        {"blocks", "a watch keeps only totals", NULL, "00000"},
        {"blocks", "the report lists the addresses of 0 of 9 blocks", "heap", "00000"},
        {"blocks", "9 allocations were not recorded", NULL, "11011"},
        {"inherited blocks", "", NULL, "11011"},
        {"zones", "", "malloc zones", "11011"},
        {"some leaks", "", NULL, "00010"},
        {"some pointers", "", NULL, "00000"},
        {"end", "it was still running", NULL, "11111"},
        {"process", "helper[7] is left out: permission denied", NULL, "11111"},
        {"process", "helper[7] is left out: process 7 has exited", NULL, "00000"},
        {"something from a later release", "", NULL, "11111"},
    };
    MAKE(BASE, {"app", .heap = MIB});
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        MAKE(APP, {"app", .heap = MIB, .what = cases[i].what, .why = cases[i].why, .source = cases[i].source});
        const char *statuses =
            FORMAT("%d%d%d%d%d", RUN(SHOW("1G", "heap")).status, RUN(SHOW("1G", "peak")).status,
                   RUN(SHOW("1G", "footprint")).status, RUN(LEAKS("1G")).status, RUN(DIFF("1G", "heap")).status);
        ck_assert_msg(!strcmp(statuses, cases[i].statuses), "%s (%s) gives %s", cases[i].what, cases[i].why, statuses);
    }
}
END_TEST

START_TEST(a_lower_bound_that_is_over_fails_as_over)
{
    MAKE(APP, {"app", .heap = 2 * MIB, .lost = MIB, .what = "inherited blocks", .why = "they are left out"});
    ASSERT_CONTAINS(RUN_FAILS(3, SHOW("1M", "heap")), "is at least 2.0 MiB");
    ASSERT_CONTAINS(RUN_FAILS(3, LEAKS("0")), "has lost at least 1.0 MiB");
    const char *text = RUN_FAILS(1, SHOW("2M", "heap"));
    ASSERT_CONTAINS(text, "may be larger than shown (missing inherited blocks: they are left out)");
    ASSERT_CONTAINS(text, "its own hint");

    MAKE(BASE, {"app", .heap = 1000});
    RUN_FAILS(3, DIFF("1M", "heap"));
    MAKE(BASE, {"app", .heap = 1000, .what = "inherited blocks"});
    ASSERT_CONTAINS(RUN_FAILS(1, DIFF("1M", "heap")), "base.vmsnap may be larger");
    MAKE(BASE, {"app", .heap = 2 * MIB, .what = "freed blocks"});
    MAKE(APP, {"app", .heap = 2 * MIB});
    ASSERT_CONTAINS(RUN_FAILS(1, DIFF("1M", "heap")), "base.vmsnap may be smaller");
}
END_TEST

START_TEST(an_estimate_passes_only_with_room_for_its_error)
{
    /* The standard error is 1 MiB. */
    MAKE(APP, {"app", .heap = 16 * MIB, .sample_interval = MIB / 16, .what = "exact figures"});
    MAKE(BASE, {"app", .heap = 16 * MIB});
    RUN_OK(SHOW("20M", "heap"));
    RUN_OK(SHOW("20M", "peak"));
    RUN_OK(DIFF("4M", "heap"));
    ASSERT_CONTAINS(RUN_FAILS(1, SHOW("18M", "heap")), "is an estimate, and may be as much as 19.0 MiB");
    RUN_FAILS(1, SHOW("18M", "peak"));
    RUN_FAILS(1, DIFF("2M", "heap"));
    RUN_FAILS(1, LEAKS("1G"));
    ASSERT_CONTAINS(RUN_FAILS(3, SHOW("10M", "heap")), "an estimated 16.0 MiB");

    MAKE(APP, {"app", .heap = MIB, .footprint = 100 * MIB, .what = "exact footprint"});
    ASSERT_CONTAINS(RUN_FAILS(1, SHOW("101M", "footprint")), "is rounded");
    RUN_OK(SHOW("106M", "footprint"));
}
END_TEST

START_TEST(a_process_that_was_left_out_may_have_the_name_but_not_the_pid)
{
    MAKE(APP, {"app", .heap = MIB}, {"helper", .heap = MIB, .what = "process", .why = "app[7] is left out: denied"});
    RUN_FAILS(1, SHOW("1G", "heap"), "--process", "app");
    RUN_OK(SHOW("1G", "heap"), "--process", "11");
}
END_TEST

START_TEST(a_snapshot_without_a_process_passes_nothing)
{
    make(APP, false, &(struct program){0});
    RUN_FAILS(1, SHOW("1G", "heap"));
}
END_TEST

START_TEST(the_budgets_of_a_run_hold_for_each_process)
{
    MAKE_RUN(APP, {"make", .heap = 6 * MIB, .lost = MIB}, {"tests", .heap = 8 * MIB, .lost = 2 * MIB});
    RUN_OK(SHOW("8M", "heap"));
    RUN_OK(SHOW("9M", "footprint"));
    RUN_OK(LEAKS("2M"));
    const char *text = RUN_FAILS(3, SHOW("5M", "peak"));
    ASSERT_CONTAINS(text, "the peak of tests (pid 11) in ./app.vmsnap is 8.0 MiB");
    ASSERT_CONTAINS(text, "call sites: tests_site (8.0 MiB)\n");
    ASSERT_CONTAINS(text, "top ./app.vmsnap --process 11");
    ASSERT_CONTAINS(RUN_FAILS(3, LEAKS("1M")), "tests (pid 11) in ./app.vmsnap has lost 2.0 MiB");

    MAKE(APP, {"server", .heap = 6 * MIB}, {"worker", .heap = 8 * MIB});
    ASSERT_CONTAINS(RUN_FAILS(3, SHOW("8M", "heap")), "is 14.0 MiB");
}
END_TEST

START_TEST(a_descendant_that_was_not_recorded_fails_them)
{
    MAKE_RUN(APP, {"make", .heap = 2 * MIB}, {"static", .what = "heap", .why = "it is linked statically"});
    MAKE_RUN(BASE, {"make", .heap = 2 * MIB});
    ASSERT_CONTAINS(RUN_FAILS(1, SHOW("1G", "peak")),
                    "static (pid 11) in ./app.vmsnap is unknown (missing heap: it is");
    ASSERT_CONTAINS(RUN_FAILS(1, LEAKS("1G")), "linked statically");
    ASSERT_CONTAINS(RUN_FAILS(1, DIFF("1G", "heap")), "static (pid 11)");
    RUN_FAILS(3, SHOW("1M", "peak"));
    RUN_OK(SHOW("1G", "peak"), "--process", "make");
}
END_TEST

START_TEST(two_runs_are_compared_program_by_program)
{
    MAKE_RUN(BASE, {"make", .heap = 9 * MIB}, {"cc", .heap = MIB}, {"cc", .heap = 5 * MIB}, {"old", .heap = 3 * MIB});
    MAKE_RUN(APP, {"make", .heap = 9 * MIB}, {"cc", .heap = 5 * MIB}, {"cc", .heap = MIB}, {"new", .heap = 3 * MIB});
    RUN_OK(DIFF("0", "heap"));
    MAKE_RUN(APP, {"make", .heap = MIB}, {"cc", .heap = 5 * MIB}, {"cc", .heap = 4 * MIB}, {"old", .heap = 3 * MIB});
    const char *text = RUN_FAILS(3, DIFF("2M", "peak"));
    ASSERT_CONTAINS(text, "the peak of cc (pid 12) grew by 3.0 MiB");
    ASSERT_CONTAINS(text, "rises: cc_site (+3.0 MiB)\n");
    MAKE(BASE, {"make", .heap = MIB});
    ASSERT_CONTAINS(RUN_FAILS(3, DIFF("2M", "heap")), "the heap of cc (pid 11) grew by 5.0 MiB");
}
END_TEST

START_TEST(what_is_live_after_a_peak_is_not_blamed_for_it)
{
    MAKE(BASE, {"app", .heap = MIB / 2});
    MAKE(APP, {"app", .heap = MIB, .peak = 300 * MIB, .footprint = 300 * MIB});
    const char *text = RUN_FAILS(3, SHOW("100M", "peak"));
    ASSERT_CONTAINS(text, "what held it is not known");
    ASSERT_LACKS(text, "app_site");
    ASSERT_LACKS(RUN_FAILS(3, DIFF("100M", "peak")), "app_site");
    ASSERT_LACKS(RUN_FAILS(3, SHOW("100M", "footprint")), "app_site");
    ASSERT_CONTAINS(RUN(VMCLIENT, "top", APP "@peak").err, "not the heap at its peak of 300.0 MiB");

    MAKE(APP, {"app", .heap = 299 * MIB, .peak = 300 * MIB});
    ASSERT_CONTAINS(RUN_FAILS(3, SHOW("100M", "peak")), "app_site");
    ASSERT_CONTAINS(RUN_FAILS(3, DIFF("100M", "peak")), "app_site");
    ASSERT_CONTAINS(RUN_FAILS(3, SHOW("100M", "footprint")), "app_site");
    ASSERT_CONTAINS(RUN_FAILS(3, DIFF("100M", "footprint")), "app_site");
    ck_assert_str_eq(RUN(VMCLIENT, "top", APP "@peak").err, "");
}
END_TEST

START_TEST(a_watch_without_blocks_has_a_known_heap)
{
    const char *pid = vms_test_await(START(VMAGENT, "run", "--", TARGET("holder")), "ready ");
    RUN_OK(VMCLIENT, "watch", pid, "--name", "night", "--every", "100ms", "--count", "2");
    RUN_OK(VMCLIENT, "show", "night", "--fail-over", "1G");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "growth", "night", "--by", "thread"), "add --blocks to the watch");
}
END_TEST

VMS_SUITE(each_missing_entry_fails_the_budgets_that_it_puts_in_doubt, a_lower_bound_that_is_over_fails_as_over,
          an_estimate_passes_only_with_room_for_its_error,
          a_process_that_was_left_out_may_have_the_name_but_not_the_pid, a_snapshot_without_a_process_passes_nothing,
          the_budgets_of_a_run_hold_for_each_process, a_descendant_that_was_not_recorded_fails_them,
          two_runs_are_compared_program_by_program, what_is_live_after_a_peak_is_not_blamed_for_it,
          a_watch_without_blocks_has_a_known_heap)
