/* `growth`, on files whose every figure is known, and on a stored series that loses a point. */
#include "tests/support/made_snapshot.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"
#include "viewer/commands/client.h"

#define APP "./app.vmsnap"
enum { POINTS = 10 };

struct program {
    bool has_stacks;
    size_t runs;
    uint64_t sample_interval;
};

static void add_total(struct vms_builder *builder, struct program program, const char *name, struct vms_total total)
{
    if (program.has_stacks)
        total.stack = vms_test_add_stack(builder, FORMAT("xmalloc;%s;main", name));
    else
        total.block_class = vms_builder_class(builder, name);
    total.variance = (double)(program.sample_interval * total.bytes);
    vms_builder_total(builder, &total);
}

/* Every two seconds it leaks 1,000 bytes and a page, and its cache is full after three points. */
static void add_point(struct vms_builder *builder, struct program program, uint64_t run, uint64_t step)
{
    Vms__Header header = VMS__HEADER__INIT;
    VMS_SET(&header, time_ns, (run * POINTS + step) * 2 * VMS_SECOND);
    vms_builder_header(builder, &header);
    vms_test_add_process(builder, 10 + run, "server", VMS_UNKNOWN);
    vms_builder_missing(builder, "blocks", "4 KiB could not be walked", "pause it");
    vms_builder_missing(builder, "blocks", "a watch keeps only totals", "add --blocks to the watch");
    vms_builder_region_source(builder, "smaps");
    Vms__Region region = VMS__REGION__INIT;
    region.type = vms_borrow("IOSurface");
    VMS_SET(&region, resident, step * 8192);
    vms_builder_region(builder, &region);
    add_total(builder, program, "cache", (struct vms_total){.bytes = VMS_MIN(step, 3) << 20, .count = 9});
    add_total(builder, program, "session", (struct vms_total){.bytes = (step + 1) * 1000, .count = step + 1});
    add_total(builder, program, "config", (struct vms_total){.bytes = 64, .count = 1});
    if (step)
        add_total(builder, program, "scratch",
                  (struct vms_total){.bytes = step * 4096, .count = step, .kind = VMS__BLOCK_KIND__MAPPING});
    Vms__Heap heap = VMS__HEAP__INIT;
    VMS_SET(&heap, sample_interval, program.sample_interval);
    vms_builder_heap(builder, &heap);
    vms_test_snapshot_end(builder);
}

static void make_series(struct program program)
{
    struct vms_builder *builder = vms_test_file_begin(APP);
    for (size_t i = 0; i < program.runs * POINTS; i++)
        add_point(builder, program, i / POINTS, i % POINTS);
    vms_test_file_finish();
}

START_TEST(leaks_and_raw_mappings_rank_above_a_larger_cache)
{
    make_series((struct program){.has_stacks = true, .runs = 1});
    json_t *rows = CLIENT_JSON("growth", APP);
    ck_assert_uint_eq(json_array_size(rows), 3);
    ck_assert_str_eq(vms_test_text(rows, "0.kind"), "mapping");
    ck_assert_str_eq(vms_test_text(rows, "1.frames.1.function"), "session");
    ck_assert_str_eq(vms_test_text(rows, "1.frames.1.build_id"), "beef");
    ck_assert_double_eq_tol(json_number_value(vms_test_at(rows, "1.bytes_per_second")), 500, 0.01);
    ck_assert_uint_eq(vms_test_number(rows, "1.delta_bytes"), 9000);
    ck_assert(json_is_true(vms_test_at(rows, "1.steady")) && json_is_false(vms_test_at(rows, "2.steady")));
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("growth", APP, "--by", "function"), "2.key"), "cache");

    const char *text = RUN_OK(VMCLIENT, "growth", APP, "--limit", "2");
    ASSERT_CONTAINS(text, "+500 B/s");
    ASSERT_CONTAINS(text, "[mmap] scratch");
    ASSERT_CONTAINS(text, "1 more row");
    ASSERT_CONTAINS(text, "2 stacks grew steadily");
    ASSERT_LACKS(text, "xmalloc");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "growth", APP "@0"), "needs a series");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "growth", APP, "--by", "size"), "lacks the blocks: a watch keeps");
}
END_TEST

START_TEST(each_run_is_ranked_alone_and_the_newest_first)
{
    make_series((struct program){.has_stacks = true, .runs = 4});
    json_t *rows = CLIENT_JSON("growth", APP);
    ck_assert_uint_eq(json_array_size(rows), 4 * 3);
    for (size_t i = 0; i < 4; i++) {
        json_t *row = json_array_get(rows, 3 * i + 1);
        ck_assert_uint_eq(vms_test_number(row, "run.pid"), 13 - i);
        ck_assert_uint_eq(vms_test_number(row, "delta_bytes"), 9000);
        ck_assert(json_is_true(vms_test_at(row, "steady")));
    }
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "growth", APP), "1 older run");
}
END_TEST

START_TEST(without_stacks_classes_and_region_types_are_ranked)
{
    make_series((struct program){.runs = 1});
    json_t *rows = CLIENT_JSON("growth", APP);
    ck_assert_str_eq(vms_test_text(rows, "0.key"), "IOSurface");
    ck_assert_str_eq(vms_test_text(rows, "0.by"), "region");
    ck_assert_str_eq(vms_test_text(rows, "1.key"), "session");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "growth", APP), "1 class grew steadily");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "growth", APP, "--by", "stack"), "lacks the stacks");
}
END_TEST

START_TEST(estimates_are_marked)
{
    make_series((struct program){.has_stacks = true, .runs = 1, .sample_interval = 64});
    ck_assert(json_is_true(vms_test_at(CLIENT_JSON("growth", APP), "1.estimated")));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "growth", APP), "~+500 B/s");
}
END_TEST

/* One buffer grows at each point, and a hundred others rise and fall. The footprint grows by more than all of them. */
static void make_noisy_series(uint64_t points)
{
    struct vms_builder *builder = vms_test_file_begin(APP);
    for (uint64_t step = 0; step < points; step++) {
        vms_test_snapshot_begin(builder, false);
        vms_test_add_process(builder, 10, "server", (step + 1) << 20);
        vms_builder_region_source(builder, "smaps");
        for (uint64_t i = 0; i <= 100; i++)
            add_total(
                builder, (struct program){.has_stacks = true}, FORMAT("buffer%ju", (uintmax_t)i),
                (struct vms_total){.bytes = i ? 1000 + (i + step) % 2 * i : 1000 * (step + 1) + step % 2, .count = 1});
        vms_test_add_heap(builder, VMS_UNKNOWN);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
}

START_TEST(a_series_says_when_it_is_too_short_for_its_rows)
{
    make_noisy_series(7);
    const char *text = RUN_OK(VMCLIENT, "growth", APP);
    ASSERT_CONTAINS(text, "too short to tell every leak from chance: where 100 rows rise and fall, that takes 8");
    ASSERT_LACKS(text, "grew steadily");
    json_t *rows = CLIENT_JSON("growth", APP);
    ck_assert_str_eq(vms_test_text(rows, "0.trend"), "rising");
    ck_assert(json_is_true(vms_test_at(rows, "0.run.too_short")));

    make_noisy_series(8);
    text = RUN_OK(VMCLIENT, "growth", APP);
    ASSERT_CONTAINS(text, "1 stack grew steadily");
    ASSERT_CONTAINS(text, "The footprint grew by 7.0 MiB, of which these rows explain little");
    ASSERT_CONTAINS(text, FORMAT("`vmclient why --from %s`", APP));
    ASSERT_CONTAINS(text, "(+7.0 MiB)");
    ck_assert(json_is_false(vms_test_at(CLIENT_JSON("growth", APP), "0.run.too_short")));
}
END_TEST

START_TEST(a_point_that_goes_after_the_listing_is_skipped_but_not_the_only_one)
{
    struct vms_test_process *holder = START(TARGET("holder"));
    const char *pid = vms_test_await(holder, "ready ");
    for (int i = 0; i < 3; i++)
        RUN_OK(VMCLIENT, "take", pid, "--name", "night");
    setenv("PATH", FORMAT("%s/bin:%s", VMS_BUILD_DIR, getenv("PATH")), 1);
    struct vms_error err = {0};
    struct vms_args args = {0};
    VMS_CLIENT(client, &args);
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    ASSERT_OK(vms_series_open(&series, &client.remotes, "night", &err));
    RUN_OK(VMCLIENT, "delete", "night@1");

    size_t lost = 0;
    for (size_t i = 0; i < 3; i++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        ASSERT_OK(vms_read_model(&series, i, NULL, &model, &err) || vms_series_skip_lost(&series, &lost, &err));
    }
    ck_assert_uint_eq(lost, 1);

    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    series.first = 1;
    series.end = 2;
    lost = 0;
    ck_assert(!vms_read_model(&series, 1, NULL, &model, &err) && !vms_series_skip_lost(&series, &lost, &err));
}
END_TEST

VMS_SUITE(a_series_says_when_it_is_too_short_for_its_rows, leaks_and_raw_mappings_rank_above_a_larger_cache,
          each_run_is_ranked_alone_and_the_newest_first, without_stacks_classes_and_region_types_are_ranked,
          estimates_are_marked, a_point_that_goes_after_the_listing_is_skipped_but_not_the_only_one)
