/* Totals by size, from the builder to the model. */
#include "common/base/file.h"
#include "common/snapshot/checker.h"
#include "tests/support/apple_text.h"
#include "tests/support/made_snapshot.h"
#include "tests/support/suite.h"
#include "viewer/model/model.h"

enum { SIZES = 3 * VMS_LARGEST_SIZES, GROWING = 7 };

static struct vms_model model;
static struct vms_map kept;

/* One block of each size from `smallest` up, and some of the growing size. */
static const struct vms_model_process *take_point(uint64_t smallest, size_t growing_blocks)
{
    vms_model_deinit(&model);
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(vms_model_init(&model, NULL));
    vms_builder_keep_sizes(builder, &kept);
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 1, "server", VMS_UNKNOWN);
    for (uint64_t size = smallest; size < smallest + SIZES; size++)
        vms_test_add_blocks(builder, (struct vms_block){.size = size}, 1);
    vms_test_add_blocks(builder, (struct vms_block){.size = GROWING}, growing_blocks);
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
    return model.processes.items[0];
}

START_TEST(the_rows_are_bounded_and_add_up_to_the_heap)
{
    const struct vms_model_process *process = take_point(100, 1);
    ck_assert_uint_eq(process->size_totals.count, VMS_LARGEST_SIZES + 1);
    ck_assert_uint_eq(process->size_totals.items[0].size, 100 + SIZES - VMS_LARGEST_SIZES);
    ck_assert_uint_eq(process->size_totals.items[VMS_LARGEST_SIZES].size, VMS_UNKNOWN);
    uint64_t bytes = 0, count = 0;
    VMS_EACH(row, &process->size_totals) {
        bytes += row->bytes;
        count += row->count;
    }
    ck_assert_uint_eq(bytes, process->heap->bytes);
    ck_assert_uint_eq(count, SIZES + 1);
}
END_TEST

START_TEST(a_size_that_grows_stays_although_others_overtake_it)
{
    ck_assert_uint_eq(take_point(100, 1000)->size_totals.items[0].count, 1000);
    ck_assert_uint_eq(take_point(100000, 1001)->size_totals.items[0].count, 1001);
    ck_assert_uint_ne(take_point(100000, 900)->size_totals.items[0].size, GROWING);
}
END_TEST

static const struct vms_model_process *read_report(const char *report)
{
    struct vms_error err = {0};
    vms_model_deinit(&model);
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(vms_model_init(&model, NULL));
    vms_builder_keep_sizes(builder, &kept);
    VMS_AUTO_CLOSE int fd = vms_test_apple_file(report);
    VMS_SCOPED(vms_apple_text_release) struct vms_apple_text *text = NULL;
    ASSERT_OK(vms_apple_text_open(fd, "report", (struct vms_apple_needs){0}, &text, &err));
    ASSERT_OK(vms_apple_write_snapshots(text, builder, &err));
    return model.processes.items[0];
}

START_TEST(the_histogram_of_apples_heap_counts_only_if_it_adds_up)
{
    const char *report = vms_test_read_file(APPLE_FIXTURE("heap.txt"), NULL);
    const struct vms_model_process *process = read_report(report);
    ck_assert_uint_eq(process->size_totals.count, 3);
    ck_assert_uint_eq(process->size_totals.items[2].size, 1024);
    ck_assert_uint_eq(process->size_totals.items[2].count, 2);
    ck_assert_uint_eq(read_report(vms_test_replace(report, "1KB[2]", "1.5KB[2]"))->size_totals.count, 0);
}
END_TEST

static bool is_accepted(uint64_t second_size, size_t counts)
{
    uint64_t column[] = {16, second_size};
    Vms__SizeTotals totals = VMS__SIZE_TOTALS__INIT;
    totals.size = totals.bytes = totals.count = column;
    totals.n_size = totals.n_bytes = 2;
    totals.n_count = counts;
    Vms__Element element = {.kind_case = VMS__ELEMENT__KIND_SIZE_TOTALS, .size_totals = &totals};
    struct vms_checker checker = {.in_snapshot = true, .counts.processes = 1};
    return vms_checker_check(&checker, &element, &(struct vms_error){0});
}

START_TEST(the_checker_refuses_short_columns_and_repeated_sizes)
{
    ck_assert(is_accepted(VMS_UNKNOWN, 2));
    ck_assert(!is_accepted(32, 1));
    ck_assert(!is_accepted(16, 2));
}
END_TEST

VMS_SUITE(the_rows_are_bounded_and_add_up_to_the_heap, a_size_that_grows_stays_although_others_overtake_it,
          the_histogram_of_apples_heap_counts_only_if_it_adds_up, the_checker_refuses_short_columns_and_repeated_sizes)
