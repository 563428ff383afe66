#include "common/snapshot/footprint.h"
#include "tests/support/suite.h"

static struct vms_footprint footprint;
static Vms__FootprintParts parts;

static void add_region(uint64_t start, uint64_t size, uint64_t dirty, Vms__Category category, const char *sharing)
{
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, start, start);
    VMS_SET(&region, size, size);
    VMS_SET_KNOWN(&region, dirty, dirty);
    VMS_SET(&region, category, category);
    region.sharing = vms_borrow(sharing);
    vms_footprint_add_region(&footprint, &region);
}

static void add_block(uint64_t address, uint64_t size, Vms__BlockKind kind)
{
    vms_footprint_add_block(&footprint, &(struct vms_block){.address = address, .size = size, .kind = kind});
}

static bool explain(uint64_t heap_bytes)
{
    bool explained = vms_footprint_explain(&footprint, &(Vms__Heap){.bytes = heap_bytes}, &parts);
    vms_footprint_deinit(&footprint);
    footprint = (struct vms_footprint){0};
    return explained;
}

START_TEST(each_dirty_byte_counts_once)
{
    add_region(9000, 1000, 700, VMS__CATEGORY__STACK, "private"); /* partly a raw mapping, and out of order */
    add_region(1000, 1000, 1000, VMS__CATEGORY__HEAP, "private");
    add_region(2000, 1000, 50, VMS__CATEGORY__HEAP, "private");   /* hardly touched */
    add_region(4000, 4000, 400, VMS__CATEGORY__OTHER, "private"); /* a block and a mapping, merged */
    add_region(10000, 100, 100, VMS__CATEGORY__MAPPED, "shared");
    add_region(11000, 100, 30, VMS__CATEGORY__MAPPED, "private");
    add_region(12000, 100, 20, VMS__CATEGORY__SHARED, "shared");
    add_block(1900, 600, VMS__BLOCK_KIND__MALLOC);
    add_block(3500, 7, VMS__BLOCK_KIND__MALLOC); /* in a region that was made after they were read */
    add_block(4000, 1000, VMS__BLOCK_KIND__MALLOC);
    add_block(5000, 3000, VMS__BLOCK_KIND__MAPPING);
    add_block(9000, 500, VMS__BLOCK_KIND__MAPPING);
    ck_assert(explain(1607));
    ck_assert_uint_eq(parts.heap, 100 + 50 + 100);
    ck_assert_uint_eq(parts.slack, 900);
    ck_assert_uint_eq(parts.mappings, 300 + 500);
    ck_assert_uint_eq(parts.stacks, 200);
    ck_assert_uint_eq(parts.files, 30);
    ck_assert_uint_eq(parts.shared, 20);
}
END_TEST

START_TEST(the_rest_of_an_anonymous_region_is_slack_only_if_it_is_known_to_be_the_allocators)
{
    enum { MIB = 1 << 20, PAGE = 4096 };
    static const struct {
        uint64_t block, slack;
        bool knows_mappings;
    } cases[] = {{64, 8 * MIB - 64, true}, {64, PAGE, false}, {MIB, PAGE, true}, {MIB, PAGE, false}};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        add_region(MIB, 8 * MIB, 8 * MIB, VMS__CATEGORY__OTHER, "private");
        add_block(MIB, cases[i].block, VMS__BLOCK_KIND__MALLOC);
        Vms__Heap heap = {.bytes = cases[i].block, .has_mapping_bytes = cases[i].knows_mappings};
        ck_assert(vms_footprint_explain(&footprint, &heap, &parts));
        ck_assert_uint_eq(parts.slack, cases[i].slack);
        vms_footprint_deinit(&footprint);
        footprint = (struct vms_footprint){0};
    }
}
END_TEST

START_TEST(the_rest_of_a_blocks_huge_pages_is_slack)
{
    enum { HUGE_PAGE = 2 << 20, BLOCK = 1 << 20 };
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, start, HUGE_PAGE);
    VMS_SET(&region, size, HUGE_PAGE);
    VMS_SET(&region, dirty, HUGE_PAGE);
    VMS_SET(&region, category, VMS__CATEGORY__OTHER);
    region.type = vms_borrow("huge pages");
    vms_footprint_add_region(&footprint, &region);
    add_block(HUGE_PAGE, BLOCK, VMS__BLOCK_KIND__MALLOC);
    ck_assert(explain(BLOCK));
    ck_assert_uint_eq(parts.slack, HUGE_PAGE - BLOCK);
}
END_TEST

START_TEST(nothing_is_explained_without_every_size_and_block)
{
    add_block(1000, 10, VMS__BLOCK_KIND__MALLOC);
    ck_assert(!explain(10));
    add_region(1000, 1000, VMS_UNKNOWN, VMS__CATEGORY__HEAP, "private");
    add_block(1000, 10, VMS__BLOCK_KIND__MALLOC);
    ck_assert(!explain(10));
    add_region(1000, 1000, 1000, VMS__CATEGORY__HEAP, "private");
    add_block(1000, 10, VMS__BLOCK_KIND__MALLOC);
    ck_assert(!explain(11));
}
END_TEST

START_TEST(a_files_cached_pages_count_only_as_far_as_the_footprint_has_them)
{
    static const uint64_t cases[][2] = {{150, 30}, {100, 30}, {VMS_UNKNOWN, 30}, {350, 230}, {5000, 530}};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        footprint.total = cases[i][0];
        add_region(1000, 1000, 100, VMS__CATEGORY__HEAP, "private");
        add_region(2000, 1000, 20, VMS__CATEGORY__OTHER, "private");
        Vms__Region file = VMS__REGION__INIT;
        VMS_SET(&file, start, 3000);
        VMS_SET(&file, size, 1000);
        VMS_SET(&file, category, VMS__CATEGORY__DATA);
        VMS_SET(&file, dirty, 530);
        VMS_SET(&file, dirty_in_cache, 500);
        vms_footprint_add_region(&footprint, &file);
        ck_assert(explain(0));
        ck_assert_uint_eq(parts.files, cases[i][1]);
    }
}
END_TEST

VMS_SUITE(each_dirty_byte_counts_once, a_files_cached_pages_count_only_as_far_as_the_footprint_has_them,
          the_rest_of_an_anonymous_region_is_slack_only_if_it_is_known_to_be_the_allocators,
          the_rest_of_a_blocks_huge_pages_is_slack, nothing_is_explained_without_every_size_and_block)
