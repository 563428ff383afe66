/* Raw mappings, and what the footprint is made of. */
#include <sys/prctl.h>

#include "common/base/text.h"
#include "tests/support/linux/recording.h"

#define MAPPER TARGET("linux/mapper")
#define MIB (UINT64_C(1) << 20)

static void assert_maps(const struct vms_test_heap *heap, const char *function, uint64_t count, uint64_t pages)
{
    struct vms_test_share share = vms_test_mapped(heap, function);
    ck_assert_msg(share.blocks == count && share.bytes == pages * (uint64_t)getpagesize(),
                  "%s has %ju mappings of %ju bytes", function, (uintmax_t)share.blocks, (uintmax_t)share.bytes);
}

static void assert_each_kind_counts_once(const char *allocator)
{
    const struct vms_test_heap *heap = vms_test_capture(vms_test_record_with(allocator, MAPPER, "kinds")->pid);
    assert_maps(heap, "whole", 1, 3);
    assert_maps(heap, "holed", 2, 7);
    assert_maps(heap, "covered", 1, 4);
    assert_maps(heap, "remapped", 1, 300);
    assert_maps(heap, "shared", 1, 6);
    assert_maps(heap, "one_byte", 1, 1);
    assert_maps(heap, "committed", 1, 15);
    ck_assert_uint_eq(heap->mappings.count, 8);
    ck_assert_uint_eq(heap->totals.mapping_bytes, 336 * (uint64_t)getpagesize());
    ASSERT_CONTAINS(vms_test_stack(heap, vms_test_mapped(heap, "holed").first), "holed;kinds;");
    ASSERT_HOLDS(heap, "large_block", 1, 32 * MIB);
    ck_assert_uint_eq(heap->totals.peak_bytes >> 20, 32);
}

START_TEST(what_is_anonymous_and_accessible_counts_and_glibcs_own_does_not)
{
    assert_each_kind_counts_once("");
}
END_TEST

START_TEST(other_allocators_own_mappings_do_not_count)
{
    SKIP_UNLESS(vms_test_has_library(JEMALLOC) && vms_test_has_library(MIMALLOC), "jemalloc or mimalloc is missing");
    assert_each_kind_counts_once(JEMALLOC);
    assert_each_kind_counts_once(MIMALLOC);
}
END_TEST

START_TEST(memory_that_holds_a_block_is_never_a_mapping_too)
{
    struct vms_test_process *program = RECORD(MAPPER, "reused");
    SKIP_UNLESS(*vms_test_await(program, "reused ") == '1', "the kernel did not reuse the address");
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    ASSERT_HOLDS(heap, "large_block", 1, 32 * MIB);
    ck_assert_uint_eq(heap->mappings.count, 0);
}
END_TEST

START_TEST(every_page_has_the_right_owner_after_random_changes)
{
    struct vms_test_process *program = RECORD(MAPPER, "at-random");
    uint64_t window = strtoull(vms_test_await(program, "window "), NULL, 16), page = (uint64_t)getpagesize();
    const char *expected = vms_test_await(program, "owners ");
    char *owners = memset(FORMAT("%s", expected), '.', strlen(expected));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    VMS_EACH(mapping, &heap->mappings) {
        for (uint64_t at = mapping->address - window; at < mapping->address - window + mapping->size; at += page) {
            ck_assert(at / page < strlen(expected) && owners[at / page] == '.');
            owners[at / page] = *vms_test_frame(heap, mapping, 0)->function;
        }
    }
    ck_assert_str_eq(owners, expected);
}
END_TEST

START_TEST(each_change_of_mappings_is_one_step)
{
    pid_t pid = RECORD(MAPPER, "restless")->pid;
    for (int i = 0; i < 3; i++) {
        const struct vms_test_heap *heap = vms_test_capture(pid);
        ck_assert_uint_eq(vms_test_mapped(heap, "covered").bytes, 64 * (uint64_t)getpagesize());
        ck_assert_uint_eq(vms_test_mapped(heap, "remapped").blocks, 1);
        ck_assert_uint_le(vms_test_mapped(heap, "unmapped").blocks, 1);
    }
}
END_TEST

START_TEST(mapping_goes_on_while_a_thread_is_suspended_inside_the_recorder)
{
    struct vms_test_process *program = START(VMAGENT, "run", MAPPER, "later");
    vms_test_await(program, "waiting");
    _Atomic uint32_t *lock = &vms_test_view(program->pid).table->shards[VMS_TABLE_MAPPING_SHARD].sequence;
    ++*lock;
    vms_test_send(program, "g");
    vms_test_ready(program);
    ++*lock;
    ASSERT_CONTAINS(vms_test_capture(program->pid)->missing, "2 changes of mappings were not recorded");
}
END_TEST

static void take(const char *scene)
{
    RUN_OK(VMCLIENT, "take", FORMAT("%d", RECORD(MAPPER, scene)->pid), "--no-store", "-o", "s.vmsnap");
}

START_TEST(views_show_mappings_beside_blocks)
{
    take("kinds");
    json_t *rows = CLIENT_JSON("top", "s.vmsnap", "--by", "function");
    ck_assert_str_eq(vms_test_text(rows, "0.kind"), "malloc");
    ck_assert_str_eq(vms_test_text(rows, "1.kind"), "mapping");
    ck_assert_str_eq(vms_test_text(rows, "1.key"), "remapped");
    ck_assert_uint_eq(vms_test_number(rows, "1.bytes"), 300 * (uint64_t)getpagesize());
    const char *table = RUN_OK(VMCLIENT, "top", "s.vmsnap");
    ASSERT_CONTAINS(table, "[mmap]  remapped");
    ASSERT_CONTAINS(table, "The heap holds 32.0 MiB");
    ASSERT_CONTAINS(table, "in 8 mappings");

    rows = CLIENT_JSON("blocks", "s.vmsnap", "--function", "holed");
    ck_assert_uint_eq(json_array_size(rows), 2);
    ck_assert_str_eq(vms_test_text(rows, "1.kind"), "mapping");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "blocks", "s.vmsnap", "--function", "holed"), "[mmap]  holed");
}
END_TEST

static void assert_part(json_t *parts, const char *name, uint64_t mebibytes)
{
    uint64_t bytes = vms_test_number(parts, name);
    ck_assert_msg((bytes + MIB / 2) / MIB == mebibytes, "%s has %ju bytes", name, (uintmax_t)bytes);
}

START_TEST(show_accounts_for_the_footprint)
{
    /* Huge pages would round the parts up. */
    ck_assert_int_eq(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
    take("footprint");
    json_t *parts = vms_test_at(CLIENT_JSON("show", "s.vmsnap"), "0.footprint_parts");
    assert_part(parts, "heap", 32);
    assert_part(parts, "slack", 8);
    assert_part(parts, "mappings", 16);
    assert_part(parts, "stacks", 2);
    assert_part(parts, "unexplained", 4);
    ck_assert_uint_gt(vms_test_number(parts, "files"), 0);
    ck_assert_uint_gt(vms_test_number(parts, "recorder"), 8 * MIB / 1000 * sizeof(struct vms_table_block));
    const char *text = RUN_OK(VMCLIENT, "show", "s.vmsnap");
    ASSERT_CONTAINS(text, "100.0 MiB in raw mappings");
    ASSERT_CONTAINS(text, "allocator slack");
}
END_TEST

START_TEST(a_file_that_awaits_writing_is_no_part_of_the_footprint)
{
    take("new-file");
    json_t *parts = vms_test_at(CLIENT_JSON("show", "s.vmsnap"), "0.footprint_parts");
    assert_part(parts, "files", strcmp(RUN_OK("stat", "-fc", "%T", "."), "tmpfs\n") != 0 ? 2 : 8);
    assert_part(parts, "unexplained", 0);
}
END_TEST

START_TEST(the_recorders_regions_are_small_and_labelled)
{
    pid_t bare = vms_test_ready(START(MAPPER, "kinds"))->pid;
    json_t *before = CLIENT_JSON("take", FORMAT("%d", bare), "--no-store"), *region;
    take("kinds");
    uint64_t added = vms_test_number(CLIENT_JSON("show", "s.vmsnap"), "0.regions.virtual") -
                     vms_test_number(before, "0.regions.virtual");
    uint64_t labelled = 0;
    size_t i;
    json_t *regions = CLIENT_JSON("regions", "s.vmsnap");
    json_array_foreach(regions, i, region) labelled +=
        vms_text_equal(vms_test_text(region, "type"), "recorder") ? vms_test_number(region, "virtual") : 0;
    ck_assert_uint_lt(added, 4 * MIB);
    ck_assert_uint_lt(added - labelled, MIB); /* the library's own image */
}
END_TEST

VMS_SUITE(what_is_anonymous_and_accessible_counts_and_glibcs_own_does_not, other_allocators_own_mappings_do_not_count,
          memory_that_holds_a_block_is_never_a_mapping_too, every_page_has_the_right_owner_after_random_changes,
          each_change_of_mappings_is_one_step, mapping_goes_on_while_a_thread_is_suspended_inside_the_recorder,
          views_show_mappings_beside_blocks, show_accounts_for_the_footprint,
          a_file_that_awaits_writing_is_no_part_of_the_footprint, the_recorders_regions_are_small_and_labelled)
