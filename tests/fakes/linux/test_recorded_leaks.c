/* A recorded process: its classes, and the search for its leaks with a task port and without. */
#include "tests/fakes/linux/harness.h"

#include "agent/recorder/abi/table.h"

#define NANO(offset) (FAKE_NANO + (offset))

enum { MOST_BLOCKS = 16, AREA = 64 << 10, RECORDED_SIZE = 30 };

static const struct vms_capture_options searching = {.find_leaks = true};

/* Blocks at these addresses, which end with 0, each with a stack of one frame. */
static void record(uint64_t dropped_blocks, const uint64_t *addresses)
{
    static struct {
        _Alignas(AREA) struct vms_table header;
        _Alignas(AREA) struct vms_table_block blocks[MOST_BLOCKS];
        _Alignas(AREA) struct vms_table_stack stacks[2];
    } file;
    uint32_t count = 1;
    for (; *addresses; addresses++)
        file.blocks[count++] =
            (struct vms_table_block){.place = *addresses + VMS_TABLE_DISGUISE,
                                     .size_low = *addresses == FAKE_SWIFT_SLAB ? 16 << 10 : RECORDED_SIZE,
                                     .stack = 1,
                                     .life = VMS_LIFE_LIVE};
    file.stacks[1].frame = FAKE_PROGRAM + FAKE_WORK;
    file.header = (struct vms_table){.magic = VMS_TABLE_MAGIC,
                                     .version = VMS_TABLE_VERSION,
                                     .flags = VMS_TABLE_DISGUISED,
                                     .dropped_blocks = dropped_blocks};
    for (size_t kind = 0; kind < VMS_AREA_KINDS; kind++)
        file.header.areas[kind].offset = kind == VMS_AREA_STACKS ? 2 * AREA : AREA;
    file.header.areas[VMS_AREA_BLOCKS].used = count;
    file.header.areas[VMS_AREA_STACKS].used = VMS_COUNT(file.stacks);
    vms_test_write_file("table", &file, sizeof file);
}

#define RECORD(dropped_blocks, ...) record(dropped_blocks, (const uint64_t[]){__VA_ARGS__, 0})

static void assert_marked(const struct vms_test_kept *kept, uint64_t address, Vms__LeakState state)
{
    struct vms_block block = block_at(kept, address);
    ck_assert_int_eq(block.leak, state);
    ck_assert_uint_eq(block.size, RECORDED_SIZE);
    ck_assert_uint_ne(block.stack, 0);
}

START_TEST(the_marks_of_apples_leaks_go_to_the_recorders_blocks)
{
    boot(FAKE_RECORDED);
    install_tools();
    RECORD(0, NANO(0x60), NANO(0x1000), NANO(0x2000));
    for (int under_rosetta = 0; under_rosetta <= 1; under_rosetta++) {
        fake->agent_user = under_rosetta ? 0 : FAKE_USER;
        struct vms_test_kept *kept = take_with(under_rosetta ? FAKE_GAME : FAKE_NOTES, searching);
        ck_assert_str_eq(heap_source(kept), "recorder");
        ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->blocks, 3);
        assert_marked(kept, NANO(0x1000), VMS__LEAK_STATE__LOST);
        assert_marked(kept, NANO(0x60), VMS__LEAK_STATE__INDIRECTLY_LOST);
        assert_marked(kept, NANO(0x2000), VMS__LEAK_STATE__REACHABLE);
        static const char *const whats[] = {"stacks", "leaks", "some leaks", "reachable blocks"};
        for (size_t i = 0; i < VMS_COUNT(whats); i++)
            ck_assert_ptr_null(vms_test_kept_missing(kept, whats[i]));
    }
}
END_TEST

START_TEST(leaks_that_cannot_be_given_to_a_block_are_reported)
{
    boot(FAKE_RECORDED);
    fake->agent_user = FAKE_USER;
    install_tools();
    RECORD(1, NANO(0x1000));
    ASSERT_CONTAINS(missing(take_with(FAKE_NOTES, searching), "some leaks"), "1 of the 5 lost blocks");

    RECORD(0, NANO(0x1000));
    const char *longer = vms_test_replace(fixture("leaks"), "5 leaks for 1168", "6 leaks for 1200");
    install_tool("leaks", vms_test_replace(vms_test_read_file("leaks", NULL), fixture("leaks"), longer));
    ASSERT_CONTAINS(missing(take_with(FAKE_NOTES, searching), "some leaks"), "does not list them all");

    install_tool_with("leaks", "echo \"Can't examine target process's malloc zone Pool_0x11c8a4000, so memory analysis "
                               "will be incomplete or incorrect.\" >&2");
    struct vms_test_kept *kept = take_with(FAKE_NOTES, searching);
    ASSERT_CONTAINS(missing(kept, "some leaks"), "Pool");
    ck_assert_ptr_null(vms_test_kept_missing(kept, "zones")); /* its blocks are recorded all the same */
}
END_TEST

START_TEST(without_apples_leaks_the_recorded_heap_is_unmarked)
{
    boot(FAKE_RECORDED);
    fake->agent_user = FAKE_USER;
    RECORD(0, NANO(0x1000));
    struct vms_test_kept *kept = take_with(FAKE_NOTES, searching);
    assert_marked(kept, NANO(0x1000), 0);
    ASSERT_CONTAINS(missing(kept, "leaks"), "cannot start");
}
END_TEST

/* Only the large block points to that nano one. */
START_TEST(a_block_from_before_the_recorder_keeps_what_it_points_to)
{
    boot(FAKE_RECORDED);
    RECORD(0, FAKE_BLOCK(FAKE_LOST), FAKE_BLOCK(FAKE_LOST_CHILD), NANO(16));
    struct vms_test_kept *kept = take_with(FAKE_NOTES, searching);
    assert_marked(kept, NANO(16), VMS__LEAK_STATE__REACHABLE);
    assert_marked(kept, FAKE_BLOCK(FAKE_LOST), VMS__LEAK_STATE__LOST);
    assert_marked(kept, FAKE_BLOCK(FAKE_LOST_CHILD), VMS__LEAK_STATE__INDIRECTLY_LOST);
    ck_assert_ptr_null(vms_test_kept_missing(kept, "some pointers"));

    fake->quirks |= FAKE_WALK_CRASHES;
    ASSERT_CONTAINS(missing(take_with(FAKE_NOTES, searching), "some pointers"), "before the recorder started");
}
END_TEST

START_TEST(a_pointer_beyond_the_size_that_was_asked_for_counts)
{
    boot(FAKE_RECORDED);
    RECORD(0, FAKE_LARGE, NANO(16));
    assert_marked(take_with(FAKE_NOTES, searching), NANO(16), VMS__LEAK_STATE__REACHABLE);
}
END_TEST

START_TEST(a_recorded_object_of_a_generic_swift_class_has_its_name)
{
    boot(FAKE_RECORDED | FAKE_SWIFT_POOL_FULL);
    RECORD(0, FAKE_BLOCK(FAKE_SWIFT_GENERIC), FAKE_SWIFT_SLAB);
    ck_assert_str_eq(class_at(take(FAKE_NOTES), FAKE_BLOCK(FAKE_SWIFT_GENERIC)), "Notes.Box");
}
END_TEST

VMS_SUITE(a_recorded_object_of_a_generic_swift_class_has_its_name, a_pointer_beyond_the_size_that_was_asked_for_counts,
          the_marks_of_apples_leaks_go_to_the_recorders_blocks, leaks_that_cannot_be_given_to_a_block_are_reported,
          without_apples_leaks_the_recorded_heap_is_unmarked, a_block_from_before_the_recorder_keeps_what_it_points_to)
