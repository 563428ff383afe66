/* How views add up and compare several processes, on files with and without proportional figures. */
#include "tests/support/made_snapshot.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define MIB (UINT64_C(1) << 20)

/* Sizes are in MiB. A share of 0 stands for a source that has none. */
static void add_worker(struct vms_builder *builder, uint64_t pid, uint64_t footprint, uint64_t share)
{
    Vms__Process process = VMS__PROCESS__INIT;
    process.name = process.path = vms_borrow("worker");
    VMS_SET(&process, pid, pid);
    VMS_SET(&process, parent_pid, pid - 1);
    VMS_SET(&process, footprint, footprint * MIB);
    VMS_SET_KNOWN(&process, proportional_footprint, share ? share * MIB : VMS_UNKNOWN);
    vms_builder_process(builder, &process);
}

static void make_pair(const char *path, uint64_t first_share, uint64_t second_share, bool with_heaps)
{
    struct vms_builder *builder = vms_test_file_begin(path);
    vms_test_snapshot_begin(builder, false);
    for (uint64_t i = 0; i < 2; i++) {
        add_worker(builder, 10 + i, 100, i ? second_share : first_share);
        if (with_heaps) {
            vms_test_add_blocks(builder, (struct vms_block){.address = MIB, .size = MIB, .age_ns = VMS_UNKNOWN}, 90);
            vms_test_add_heap(builder, VMS_UNKNOWN);
        }
    }
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
}

START_TEST(a_sum_without_every_share_is_marked)
{
    for (uint64_t first_share = 0; first_share <= 50; first_share += 50) {
        make_pair("s.vmsnap", first_share, 0, true);
        json_t *shown = CLIENT_JSON("show", "s.vmsnap");
        ck_assert_uint_eq(vms_test_number(shown, "0.footprint"), 200 * MIB);
        ck_assert(json_is_true(vms_test_at(shown, "0.plain_sum")));
        const char *text = RUN_OK(VMCLIENT, "show", "s.vmsnap");
        ASSERT_CONTAINS(text, "200.0 MiB, counting a shared page once for each process");
        ASSERT_CONTAINS(text, "The heaps may overlap");
    }
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "diff", "s.vmsnap", "s.vmsnap"), "growth by copy-on-write does not show");
    make_pair("once.vmsnap", 50, 50, true);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "diff", "s.vmsnap", "once.vmsnap"), "do not compare");
}
END_TEST

START_TEST(pages_shared_with_outsiders_are_mentioned)
{
    make_pair("s.vmsnap", 20, 20, false);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "s.vmsnap"), "one process alone has 100.0 MiB");
}
END_TEST

START_TEST(heaps_overlap_only_among_the_processes_of_the_snapshot)
{
    struct vms_builder *builder = vms_test_file_begin("s.vmsnap");
    vms_test_snapshot_begin(builder, false);
    for (uint64_t pid = 10; pid < 12; pid++) {
        add_worker(builder, pid, 100, 20);
        Vms__Region region = VMS__REGION__INIT;
        VMS_SET(&region, start, MIB);
        VMS_SET(&region, size, 100 * MIB);
        VMS_SET(&region, dirty, 100 * MIB);
        VMS_SET(&region, proportional_dirty, 20 * MIB);
        vms_builder_region_source(builder, "smaps");
        vms_builder_region(builder, &region);
        vms_test_add_blocks(builder, (struct vms_block){.address = MIB, .size = 100 * MIB, .age_ns = VMS_UNKNOWN}, 1);
        vms_test_add_heap(builder, VMS_UNKNOWN);
    }
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
    json_t *shown = CLIENT_JSON("show", "s.vmsnap");
    ck_assert_uint_eq(vms_test_number(shown, "0.footprint_parts.heap"), 40 * MIB);
    ck_assert_uint_eq(vms_test_number(shown, "0.heap.overlap"), 100 * MIB);
}
END_TEST

START_TEST(a_share_of_the_footprint_alone_comes_off_its_shared_part)
{
    struct vms_builder *builder = vms_test_file_begin("s.vmsnap");
    vms_test_snapshot_begin(builder, false);
    for (uint64_t pid = 10; pid < 12; pid++) {
        add_worker(builder, pid, 100, 50);
        Vms__Region region = VMS__REGION__INIT;
        VMS_SET(&region, start, MIB);
        VMS_SET(&region, size, 100 * MIB);
        VMS_SET(&region, dirty, 100 * MIB);
        VMS_SET(&region, category, VMS__CATEGORY__SHARED);
        vms_builder_region_source(builder, "vmmap");
        vms_builder_region(builder, &region);
        vms_test_add_heap(builder, VMS_UNKNOWN);
    }
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
    json_t *shown = CLIENT_JSON("show", "s.vmsnap");
    ck_assert_uint_eq(vms_test_number(shown, "0.footprint"), 100 * MIB);
    ck_assert_uint_eq(vms_test_number(shown, "0.footprint_parts.shared"), 100 * MIB);
}
END_TEST

START_TEST(diff_compares_footprints_where_there_is_no_heap)
{
    make_pair("a.vmsnap", 50, 50, true);
    make_pair("b.vmsnap", 50, 80, false);
    json_t *rows = CLIENT_JSON("diff", "a.vmsnap", "b.vmsnap", "--by", "process");
    ck_assert_uint_eq(json_array_size(rows), 1);
    ck_assert_uint_eq(vms_test_number(rows, "0.pid"), 11);
    ck_assert_uint_eq(vms_test_number(rows, "0.delta_bytes"), 30 * MIB);
    ck_assert_str_eq(vms_test_text(rows, "0.by"), "process");
    ck_assert_str_eq(vms_test_text(rows, "0.kind"), "footprint");
    const char *text = RUN_OK(VMCLIENT, "diff", "a.vmsnap", "b.vmsnap");
    ASSERT_CONTAINS(text, "pid 11");
    ASSERT_LACKS(text, "Heap:");
}
END_TEST

START_TEST(processes_at_their_own_ends_have_the_highest_peak_and_overlap_by_what_was_inherited)
{
    struct vms_builder *builder = vms_test_file_begin("s.vmsnap");
    Vms__Header header = VMS__HEADER__INIT;
    VMS_SET(&header, at_each_end, true);
    vms_builder_header(builder, &header);
    for (uint64_t i = 0; i < 3; i++) {
        add_worker(builder, 10 + i, 100, 0);
        Vms__Heap heap = VMS__HEAP__INIT;
        VMS_SET(&heap, bytes, 5 * MIB);
        VMS_SET(&heap, peak_bytes, (i == 1 ? 9 : 6) * MIB);
        VMS_SET(&heap, inherited_bytes, 2 * MIB);
        vms_builder_heap(builder, &heap);
    }
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
    const char *text = RUN_OK(VMCLIENT, "show", "s.vmsnap");
    ASSERT_CONTAINS(text, "each process as at its own end");
    ASSERT_CONTAINS(text, "highest peak 9.0 MiB");
    ASSERT_CONTAINS(text, "The heaps overlap by 4.0 MiB");
    ck_assert(json_is_true(vms_test_at(CLIENT_JSON("show", "s.vmsnap"), "0.at_each_end")));
}
END_TEST

static void add_file_region(struct vms_builder *builder, const char *type, uint64_t resident, uint64_t dirty,
                            uint64_t dirty_in_cache)
{
    Vms__Region region = VMS__REGION__INIT;
    region.type = vms_borrow(type);
    VMS_SET(&region, category, VMS__CATEGORY__MAPPED);
    VMS_SET(&region, resident, resident);
    VMS_SET(&region, dirty, dirty);
    VMS_SET(&region, dirty_in_cache, dirty_in_cache);
    vms_builder_region(builder, &region);
}

START_TEST(growth_ranks_footprints_without_a_heap_and_leaves_out_the_file_cache)
{
    struct vms_builder *builder = vms_test_file_begin("s.vmsnap");
    for (uint64_t i = 0; i < 12; i++) {
        vms_test_snapshot_begin(builder, false);
        add_worker(builder, 10, 100, 50);
        add_worker(builder, 11, 100, 50 + i);
        vms_builder_region_source(builder, "smaps");
        add_file_region(builder, "read", 9 * i * MIB, 0, 0);
        add_file_region(builder, "just built", 5 * i * MIB, 5 * i * MIB, 5 * i * MIB);
        add_file_region(builder, "written", 3 * i * MIB, i * MIB, 0);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
    json_t *rows = CLIENT_JSON("growth", "s.vmsnap", "--by", "process");
    ck_assert_uint_eq(json_array_size(rows), 1);
    ck_assert_uint_eq(vms_test_number(rows, "0.pid"), 11);
    ck_assert_uint_eq(vms_test_number(rows, "0.delta_bytes"), 11 * MIB);
    ck_assert_str_eq(vms_test_text(rows, "0.trend"), "steady");

    rows = CLIENT_JSON("growth", "s.vmsnap", "--by", "region");
    ck_assert_uint_eq(json_array_size(rows), 1);
    ck_assert_str_eq(vms_test_text(rows, "0.key"), "written");
    ck_assert_uint_eq(vms_test_number(rows, "0.delta_bytes"), 11 * MIB);
}
END_TEST

VMS_SUITE(a_share_of_the_footprint_alone_comes_off_its_shared_part, a_sum_without_every_share_is_marked,
          pages_shared_with_outsiders_are_mentioned, heaps_overlap_only_among_the_processes_of_the_snapshot,
          diff_compares_footprints_where_there_is_no_heap,
          processes_at_their_own_ends_have_the_highest_peak_and_overlap_by_what_was_inherited,
          growth_ranks_footprints_without_a_heap_and_leaves_out_the_file_cache)
