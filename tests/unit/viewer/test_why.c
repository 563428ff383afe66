/* The answers of `vmclient why --from`, on series that are made with a clock of their own. */
#include <math.h>

#include "common/base/text.h"
#include "tests/support/apple_text.h"
#include "tests/support/made_snapshot.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define SERIES "./made.vmsnap"
#define KIB INT64_C(1024)
#define MIB (1024 * KIB)

enum { POINTS = 21, LAST = POINTS - 1, SERVER = 100, BLOCK = 1024 };

static struct vms_builder *builder;

/* The snapshots are a second apart. */
static void make(int points, void (*add_processes)(int time))
{
    builder = vms_test_file_begin(SERIES);
    for (int time = 0; time < points; time++) {
        Vms__Header header = VMS__HEADER__INIT;
        VMS_SET(&header, time_ns, (uint64_t)(1700000000 + time) * VMS_SECOND);
        vms_builder_header(builder, &header);
        add_processes(time);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
}

static void add_region(uint64_t number, Vms__Category category, const char *detail, int64_t size, int64_t dirty)
{
    Vms__Region region = VMS__REGION__INIT;
    region.type = vms_borrow(category == VMS__CATEGORY__HEAP ? "heap" : "anonymous");
    region.detail = vms_borrow(detail);
    VMS_SET(&region, category, category);
    VMS_SET(&region, start, number << 40);
    VMS_SET(&region, size, (uint64_t)size);
    VMS_SET(&region, resident, (uint64_t)dirty);
    VMS_SET(&region, dirty, (uint64_t)dirty);
    vms_builder_region(builder, &region);
}

static void add_process(uint64_t pid, const char *name, int64_t heap, int64_t mapped)
{
    vms_test_add_process(builder, pid, name, (uint64_t)(heap + mapped));
    vms_builder_region_source(builder, "smaps");
    add_region(1, VMS__CATEGORY__HEAP, NULL, heap + BLOCK, heap);
    add_region(2, VMS__CATEGORY__OTHER, NULL, 1024 * MIB, mapped);
}

static void add_site(const char *functions, int64_t bytes)
{
    vms_builder_total(builder, &(struct vms_total){.bytes = (uint64_t)bytes,
                                                   .count = (uint64_t)bytes / BLOCK,
                                                   .stack = vms_test_add_stack(builder, functions)});
}

static int64_t integer_at(json_t *value, const char *path)
{
    return json_integer_value(vms_test_at(value, path));
}

/* Asserts that the causes add up. */
static json_t *rows_of(const char *series)
{
    json_t *rows = CLIENT_JSON("why", "--from", series);
    int64_t sum = 0;
    for (size_t i = 1; i < json_array_size(rows); i++)
        sum += integer_at(json_array_get(rows, i), "delta_bytes");
    ck_assert_int_eq(sum, integer_at(rows, "0.delta_bytes"));
    return rows;
}

/* Asserts that it fits a terminal of 80 by 24, with the command and the next prompt, and returns it as one line. */
static const char *text_of(const char *series)
{
    char *text = RUN_OK(VMCLIENT, "why", "--from", series);
    size_t lines = 0, columns = 0;
    for (const char *at = text; *at; at++) {
        ck_assert_msg(*at == '\n' || (unsigned char)*at >= ' ', "a control character in %s", text);
        columns = *at == '\n' ? 0 : columns + ((*at & 0xc0) != 0x80);
        lines += *at == '\n';
        ck_assert_msg(columns <= 80 && lines <= 22, "it does not fit:\n%s", text);
    }
    char *end = text;
    for (const char *at = text; *at; at++)
        if (!strchr(" \n", *at) || (end > text && end[-1] != ' '))
            *end++ = (char)(*at == '\n' ? ' ' : *at);
    *end = '\0';
    return text;
}

static int64_t rises(int time)
{
    return time * MIB;
}

static int64_t rises_ever_less(int time)
{
    return (int64_t)(40 * (1 - exp(-time / 8.0)) * (double)MIB);
}

static int64_t rises_and_stops(int time)
{
    return VMS_MIN(time, 5) * MIB;
}

static int64_t rises_and_falls(int time)
{
    return time % 6 * (8 * MIB);
}

static int64_t stays(int time)
{
    return time % 2 * (4 * KIB);
}

static int64_t falls(int time)
{
    return -time * MIB;
}

static int64_t (*shape)(int time);

static void add_shape(int time)
{
    add_process(SERVER, "server", MIB, 99 * MIB + shape(time));
}

START_TEST(each_shape_has_its_verdict)
{
    static const struct {
        int64_t (*shape)(int time);
        int points;
        bool needs_longer_look;
        const char *trend, *words;
    } cases[] = {
        {rises, POINTS, false, "steady", "uses 120.0 MiB and grew by 20.0 MiB in 20s, steadily (1.0 MiB/s)."},
        {rises, 3, true, "unsure", "grew by 2.0 MiB in 2s. That is too short a time to tell"},
        {rises_ever_less, POINTS, true, "slowing", "but less and less"},
        {rises_and_stops, POINTS, false, "stopped", "grew by 5.0 MiB in 20s, but has stopped growing."},
        {rises_and_falls, POINTS, true, "varying", "rose and fell, up to 140.0 MiB, and ended 16.0 MiB higher"},
        {stays, POINTS, false, "flat", "did not grow in 20s. It is made of: raw mappings 99.0 MiB 99%"},
        {falls, POINTS, false, "shrank", "it shrank by 20.0 MiB in 20s."},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        shape = cases[i].shape;
        make(cases[i].points, add_shape);
        json_t *rows = rows_of(SERIES);
        ck_assert_str_eq(vms_test_text(rows, "0.trend"), cases[i].trend);
        ck_assert_int_eq(integer_at(rows, "0.delta_bytes"), shape(cases[i].points - 1));
        ck_assert_int_eq(vms_test_text(rows, "0.hint") != NULL, cases[i].needs_longer_look);
        ASSERT_CONTAINS(text_of(SERIES), cases[i].words);
    }
}
END_TEST

static void add_untouched_mapping(int time)
{
    add_process(SERVER, "server", MIB, rises(time));
}

START_TEST(a_mapping_that_was_untouched_at_first_is_not_new)
{
    make(POINTS, add_untouched_mapping);
    ASSERT_CONTAINS(text_of(SERIES), "1. 100%, 1.0 MiB/s: pages newly touched in mappings that it already had.");
}
END_TEST

static void add_leak_beside_shape(int time)
{
    int64_t leak = (time + 1) * (16 * KIB), other = MIB + 20 * shape(time);
    add_process(SERVER, "server", leak + other, 0);
    add_site("drip;main", leak);
    add_site("buffer;main", other);
    vms_test_add_heap(builder, VMS_UNKNOWN);
}

START_TEST(a_steady_leak_shows_under_noise)
{
    shape = rises_and_falls;
    make(POINTS, add_leak_beside_shape);
    ck_assert_str_eq(vms_test_text(rows_of(SERIES), "0.trend"), "varying");
    const char *text = text_of(SERIES);
    ASSERT_CONTAINS(text, "But this grows steadily: 1. 16.0 KiB/s: 320 more live blocks. Allocated at drip");
    ASSERT_LACKS(text, "buffer");
}
END_TEST

START_TEST(a_steady_leak_comes_before_a_far_larger_cache_that_has_filled)
{
    shape = rises_and_stops;
    make(POINTS, add_leak_beside_shape);
    json_t *rows = rows_of(SERIES);
    ck_assert_str_eq(vms_test_text(rows, "1.trend"), "levelled");
    ck_assert_str_eq(vms_test_text(rows, "2.frames.0.function"), "drip");
    const char *text = text_of(SERIES);
    ASSERT_CONTAINS(text, "but a part grows steadily (16.0 KiB/s). 1. under 1%, 16.0 KiB/s: 320 more live blocks.");
    ASSERT_CONTAINS(text, "2. 100%, 100.0 MiB: 102,400 more live blocks; this has stopped growing.");
}
END_TEST

/* The estimate for a cache that does not change is 2 MiB too high at first, and 2 MiB too low at the end. */
static void add_sampled_heap(int time)
{
    int64_t error = time == 0 ? 2 * MIB : time == LAST ? -2 * MIB : 0;
    add_process(SERVER, "server", 60 * MIB + rises(time), 0);
    add_site("remember;main", MIB + rises(time));
    vms_builder_total(builder, &(struct vms_total){.bytes = (uint64_t)(50 * MIB + error),
                                                   .count = 1000,
                                                   .stack = vms_test_add_stack(builder, "cache;main"),
                                                   .variance = 4.0 * (double)(MIB * MIB)});
    Vms__Heap heap = VMS__HEAP__INIT;
    VMS_SET(&heap, sample_interval, 512 * KIB);
    vms_builder_heap(builder, &heap);
}

START_TEST(the_error_of_a_sampled_heap_is_no_fragmentation)
{
    make(POINTS, add_sampled_heap);
    json_t *rows = rows_of(SERIES);
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_str_eq(vms_test_text(rows, "1.frames.0.function"), "remember");
}
END_TEST

static void add_recorder_table(int time)
{
    int64_t table = time < 7 ? 0 : time < 12 ? 30 * MIB : 40 * MIB;
    vms_test_add_process(builder, SERVER, "server", (uint64_t)(rises(time) + table));
    vms_builder_region_source(builder, "smaps");
    vms_builder_recorder_memory(builder, UINT64_C(2) << 40, UINT64_C(3) << 40);
    add_region(1, VMS__CATEGORY__HEAP, NULL, 64 * MIB, rises(time));
    add_region(2, VMS__CATEGORY__OTHER, NULL, 64 * MIB, table);
    if (time % LAST == 0) {
        add_site("remember;main", rises(time));
        vms_test_add_heap(builder, VMS_UNKNOWN);
    }
}

START_TEST(the_steps_of_the_recorders_table_do_not_bend_the_trend)
{
    make(POINTS, add_recorder_table);
    json_t *rows = rows_of(SERIES);
    ck_assert_str_eq(vms_test_text(rows, "0.trend"), "steady");
    ck_assert_str_eq(vms_test_text(rows, "1.cause"), "recorder");
}
END_TEST

static void add_cache_with_changing_slack(int time)
{
    int64_t slack = time < 5 ? time % 2 * (32 * KIB) : 0;
    add_process(SERVER, "server", MIB + rises_and_stops(time) + slack, 0);
    add_site("cache;main", MIB + rises_and_stops(time));
    vms_test_add_heap(builder, VMS_UNKNOWN);
}

START_TEST(a_full_cache_is_no_pause_in_the_load)
{
    make(POINTS, add_cache_with_changing_slack);
    ck_assert_str_eq(vms_test_text(rows_of(SERIES), "0.trend"), "stopped");
}
END_TEST

static int heap_interval;

static void add_light_point(int time)
{
    add_process(SERVER, "server", MIB + rises(time), 0);
    if (time % heap_interval == 0) {
        add_site("remember;main", MIB + rises(time));
        vms_test_add_heap(builder, VMS_UNKNOWN);
    }
}

START_TEST(few_heaps_give_the_stack_and_all_the_snapshots_give_the_trend)
{
    heap_interval = LAST;
    make(POINTS, add_light_point);
    json_t *rows = rows_of(SERIES);
    ck_assert_str_eq(vms_test_text(rows, "0.trend"), "steady");
    ck_assert_str_eq(vms_test_text(rows, "1.trend"), "steady");
    ck_assert_str_eq(vms_test_text(rows, "1.frames.0.function"), "remember");
    ck_assert_int_eq(integer_at(rows, "1.delta_bytes"), 20 * MIB);
    ASSERT_CONTAINS(vms_test_text(rows, "1.hint"), "vmclient growth " SERIES " --depth 0");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "growth", SERIES, "--depth", "0"), "remember");

    heap_interval = POINTS;
    make(POINTS, add_light_point);
    ASSERT_CONTAINS(text_of(SERIES), "100%, 1.0 MiB/s: the heap's regions of type heap, whose blocks are unknown.");
}
END_TEST

START_TEST(a_budget_counts_what_grew_after_the_last_heap)
{
    heap_interval = 15;
    make(POINTS, add_light_point);
    ASSERT_CONTAINS(RUN_FAILS(3, VMCLIENT, "why", "--from", SERIES, "--fail-over", "19M"), "grew by 20.0 MiB");
    RUN_OK(VMCLIENT, "why", "--from", SERIES, "--fail-over", "20M");
}
END_TEST

static void add_passing_helpers(int time)
{
    add_process(SERVER, "server", MIB, rises(time));
    add_process(SERVER + 1 + (uint64_t)time / 2, "job", MIB, 3 * MIB);
}

static void add_lingering_helpers(int time)
{
    for (int helper = 0; helper <= time; helper++)
        add_process(SERVER + (uint64_t)helper, "server", MIB, MIB);
}

START_TEST(helpers_that_come_and_go_are_a_cause_only_if_their_number_rises)
{
    make(POINTS, add_passing_helpers);
    json_t *rows = rows_of(SERIES);
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_str_eq(vms_test_text(rows, "1.cause"), "mapping");
    ck_assert_int_eq(integer_at(rows, "1.pid"), SERVER);

    make(POINTS, add_lingering_helpers);
    ASSERT_CONTAINS(text_of(SERIES), "1. 100%, 2.0 MiB/s: 20 more helper processes.");
}
END_TEST

START_TEST(a_budget_fails_if_the_footprint_is_only_a_sum)
{
    make(POINTS, add_passing_helpers);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "why", "--from", SERIES, "--fail-over", "1G"), "cannot be checked");
    RUN_OK(VMCLIENT, "why", "--from", SERIES, "--fail-over", "1G", "--process", "server");
}
END_TEST

static void add_tab_and_browser(int time)
{
    add_process(SERVER, "browser", 0, (time < 19 ? 120 : 110) * MIB);
    add_process(SERVER + 1, "tab", 0, time < 12 ? rises(time) / 8 : rises(time) + 40 * MIB);
}

START_TEST(a_fall_in_one_process_does_not_end_the_rise_of_another)
{
    make(POINTS, add_tab_and_browser);
    json_t *rows = rows_of(SERIES);
    ck_assert_str_eq(vms_test_text(rows, "0.trend"), "unsure");
    ck_assert_str_eq(vms_test_text(rows, "1.process"), "tab");
}
END_TEST

static void add_workers_with_one_line(int time)
{
    for (uint64_t worker = 0; worker < 2; worker++) {
        add_process(SERVER + worker, "worker", 3 * rises(time + 1), 0);
        add_site("open_session;on_get;main", rises(time + 1));
        add_site("open_session;on_put;main", rises(time + 1));
        add_site("xmalloc;open_session;on_get;main", rises(time + 1));
        vms_test_add_heap(builder, VMS_UNKNOWN);
    }
}

START_TEST(one_source_line_is_one_finding)
{
    make(POINTS, add_workers_with_one_line);
    json_t *rows = rows_of(SERIES);
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_int_eq(integer_at(rows, "1.delta_count"), 120 * MIB / BLOCK);
    ASSERT_CONTAINS(text_of(SERIES), "and 1 more Allocated at open_session app.c:7");
}
END_TEST

static void add_long_names(int time)
{
    const char *name = FORMAT("\033[2J\n%0300d", 0);
    add_process(SERVER + 1, "helper", 0, 60 * MIB + 30 * shape(time));
    vms_test_add_process(builder, SERVER, name, (uint64_t)(12 * rises(time + 1)));
    vms_builder_region_source(builder, "smaps");
    add_region(1, VMS__CATEGORY__HEAP, NULL, 1024 * MIB, 10 * rises(time + 1));
    add_region(2, VMS__CATEGORY__SHARED, name, 1024 * MIB, 2 * rises(time + 1));
    for (int site = 0; site < 10; site++)
        add_site(FORMAT("%d%s;%s;main", site, name, name), rises(time + 1));
    vms_test_add_heap(builder, VMS_UNKNOWN);
}

START_TEST(long_names_and_many_findings_fit_and_control_characters_are_escaped)
{
    int64_t (*const shapes[])(int) = {stays, rises_ever_less, rises_and_falls};
    for (size_t i = 0; i < VMS_COUNT(shapes); i++) {
        shape = shapes[i];
        make(POINTS, add_long_names);
        ASSERT_CONTAINS(text_of(SERIES), "\\x1b[2J\\x0a000");
    }
}
END_TEST

static void add_vast_figures(int time)
{
    vms_test_add_process(builder, SERVER, NULL, (uint64_t)time << 62);
    vms_builder_region_source(builder, "smaps");
    for (uint64_t region = 1; region < 10000; region++)
        add_region(region, VMS__CATEGORY__OTHER, FORMAT("%d", (int)region), MIB, (int64_t)time << 50);
}

START_TEST(forged_figures_do_not_overflow)
{
    make(2, add_vast_figures);
    json_t *rows = CLIENT_JSON("why", "--from", SERIES);
    ck_assert_str_eq(vms_test_text(rows, "1.cause"), "mapping");
    ck_assert_int_gt(integer_at(rows, "1.delta_bytes"), 0);
    RUN_FAILS(3, VMCLIENT, "why", "--from", SERIES, "--fail-over", "2000000G");
}
END_TEST

/* Every third snapshot has a tree, and the last has none. */
static void write_massif(int64_t bytes_at_end)
{
    const char *text = "desc: (none)\ncmd: ./server\ntime_unit: ms\n";
    for (int time = 0; time < POINTS; time++) {
        long long bytes = time == LAST ? bytes_at_end : rises(time);
        const char *tree =
            FORMAT("detailed\nn1: %lld (heap allocation functions)\n n0: %lld 0x4005: keep (a.c:3)\n", bytes, bytes);
        text = FORMAT("%s#-----------\nsnapshot=%d\n#-----------\ntime=%d\nmem_heap_B=%lld\nmem_heap_extra_B=0\n"
                      "mem_stacks_B=0\nheap_tree=%s",
                      text, time, 1000 * time, bytes, time && time % 3 == 0 ? tree : "empty\n");
    }
    vms_test_write_file("massif.out", text, strlen(text));
}

START_TEST(a_massif_file_has_its_stacks_but_no_footprint_for_a_budget)
{
    write_massif(rises(LAST));
    json_t *rows = rows_of("./massif.out");
    ck_assert_str_eq(vms_test_text(rows, "0.trend"), "steady");
    ck_assert_str_eq(vms_test_text(rows, "1.frames.0.function"), "keep");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "why", "--from", "./massif.out", "--fail-over", "1G"), "no footprint");
}
END_TEST

START_TEST(a_profile_that_frees_its_memory_at_the_end_points_to_its_peak)
{
    write_massif(MIB);
    const char *text = text_of("./massif.out");
    ASSERT_CONTAINS(text, "server holds 1.0 MiB. In 20s it rose and fell, up to 19.0 MiB");
    ASSERT_CONTAINS(text, "live heap 1.0 MiB 100% For its peak: vmclient top ./massif.out@peak");
}
END_TEST

START_TEST(vmmap_listings_name_the_type_of_region)
{
    const char *listings = "";
    for (int time = 0; time < 10; time++) {
        const char *text = vms_test_read_file(APPLE_FIXTURE("vmmap.txt"), NULL);
        text = vms_test_replace(text, "12:00:00.250", FORMAT("12:00:%02d.250", time));
        text = vms_test_replace(text, "footprint:         1.5M", FORMAT("footprint:         %dK", 1536 + 64 * time));
        text = vms_test_replace(text, "512K   256K    16K] rw-/rwx SM=S/A PURGE=V",
                                FORMAT("900K   %dK    16K] rw-/rwx SM=PRV", 256 + 64 * time));
        listings = FORMAT("%s%s", listings, text);
    }
    vms_test_write_file("vmmap.txt", listings, strlen(listings));
    json_t *rows = rows_of("./vmmap.txt");
    ck_assert_str_eq(vms_test_text(rows, "0.trend"), "steady");
    ck_assert_str_eq(vms_test_text(rows, "1.region"), "Memory Tag 240");
    ck_assert_int_eq(integer_at(rows, "1.delta_bytes"), 576 * KIB);
}
END_TEST

VMS_SUITE(a_full_cache_is_no_pause_in_the_load, the_steps_of_the_recorders_table_do_not_bend_the_trend,
          the_error_of_a_sampled_heap_is_no_fragmentation, each_shape_has_its_verdict,
          a_mapping_that_was_untouched_at_first_is_not_new, a_steady_leak_shows_under_noise,
          a_steady_leak_comes_before_a_far_larger_cache_that_has_filled,
          few_heaps_give_the_stack_and_all_the_snapshots_give_the_trend, a_budget_counts_what_grew_after_the_last_heap,
          helpers_that_come_and_go_are_a_cause_only_if_their_number_rises,
          a_budget_fails_if_the_footprint_is_only_a_sum, a_fall_in_one_process_does_not_end_the_rise_of_another,
          one_source_line_is_one_finding, long_names_and_many_findings_fit_and_control_characters_are_escaped,
          forged_figures_do_not_overflow, a_massif_file_has_its_stacks_but_no_footprint_for_a_budget,
          a_profile_that_frees_its_memory_at_the_end_points_to_its_peak, vmmap_listings_name_the_type_of_region)
