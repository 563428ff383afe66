/* The roots and the graph, over a target that is no process. test_glibc_walk.c does the same for the heap. */
#include "agent/capture/roots.h"
#include "agent/inspect/graph/scan.h"
#include "tests/support/buffer_target.h"
#include "tests/support/suite.h"

#define DATA UINT64_C(0x555500001000)
#define HEAP UINT64_C(0x7f0000100000)
#define STACK UINT64_C(0x7ffc00000000)
#define BLOCK(number) (HEAP + UINT64_C(64) * (number))

enum { OF_GLOBAL, OF_BLOCK, OF_FRAME, OF_REGISTER, OF_DEAD_FRAME, OF_LOST_BLOCK, OF_FREE_MEMORY, BLOCKS };

static void roots_deinit(struct vms_roots *roots)
{
    vms_vec_deinit(&roots->roots);
    vms_vec_deinit(&roots->written);
    vms_buffer_deinit(&roots->values);
}

START_TEST(blocks_are_marked_without_a_process)
{
    struct vms_test_buffer_target *buffer = vms_test_buffer_target_create();
    VMS_SCOPED(vms_target_release) struct vms_target *target = &buffer->target;
    vms_test_add_segment(buffer, DATA, VMS_TEST_PAGE, VMS_TEST_READ_WRITE, "/bin/program");
    vms_test_add_segment(buffer, HEAP, VMS_TEST_PAGE, VMS_TEST_READ_WRITE, "");
    vms_test_add_segment(buffer, STACK, VMS_TEST_PAGE, VMS_TEST_READ_WRITE, "[stack]");
    struct vms_stopped_thread thread = {1, {.sp = STACK + 2048}, .has_no_frames_below = true};
    *vms_test_word_at(buffer, DATA) = BLOCK(OF_GLOBAL);
    *vms_test_word_at(buffer, BLOCK(OF_GLOBAL)) = BLOCK(OF_BLOCK);
    *vms_test_word_at(buffer, thread.registers.sp) = BLOCK(OF_FRAME);
    *vms_test_word_at(buffer, STACK) = BLOCK(OF_DEAD_FRAME);
    *vms_test_word_at(buffer, BLOCK(OF_DEAD_FRAME)) = BLOCK(OF_LOST_BLOCK);
    *vms_test_word_at(buffer, BLOCK(BLOCKS)) = BLOCK(OF_FREE_MEMORY);

    struct vms_error err = {0};
    VMS_SCOPED(vms_leak_scan_deinit) struct vms_leak_scan scan = {0};
    VMS_SCOPED(roots_deinit) struct vms_roots found = {0};
    for (unsigned i = 0; i < BLOCKS; i++)
        vms_leak_scan_add_block(&scan, BLOCK(i), 32);
    vms_leak_scan_sort(&scan);
    struct vms_root_clues clues = {.threads = &thread, .thread_count = 1, .blocks = &scan.blocks};
    ASSERT_OK(vms_target_roots(target, &clues, &found, &err));
    vms_buffer_append(&found.values, &(uint64_t){BLOCK(OF_REGISTER)}, sizeof(uint64_t));
    struct vms_scan_memory memory = {target, &found.written, UINT64_MAX};
    ck_assert(vms_leak_scan_read(&scan, &memory, &found.roots, &found.values) && vms_leak_scan_mark(&scan));

    size_t hint = 0;
    for (unsigned i = 0; i < BLOCKS; i++)
        ck_assert_int_eq(vms_leak_scan_state(&scan, BLOCK(i), &hint), i <= OF_REGISTER ? VMS__LEAK_STATE__REACHABLE
                                                                      : i == OF_LOST_BLOCK
                                                                          ? VMS__LEAK_STATE__INDIRECTLY_LOST
                                                                          : VMS__LEAK_STATE__LOST);
}
END_TEST

static void count_destruction(void *count)
{
    ++*(int *)count;
}

START_TEST(an_attachment_is_found_by_its_destructor_and_ends_with_the_target)
{
    int destructions = 0;
    struct vms_target *target = &vms_test_buffer_target_create()->target;
    vms_target_add_attachment(target, &destructions, count_destruction);
    ck_assert_ptr_eq(vms_target_attachment(target, count_destruction), &destructions);
    ck_assert_ptr_null(vms_target_attachment(target, free));
    vms_target_destroy(target);
    ck_assert_int_eq(destructions, 1);
}
END_TEST

START_TEST(images_stay_known_until_they_are_listed_again)
{
    struct vms_error err = {0};
    struct vms_test_buffer_target *buffer = vms_test_buffer_target_create();
    VMS_SCOPED(vms_target_release) struct vms_target *target = &buffer->target;
    VMS_AUTO_VEC vms_code_images listed = {0};
    vms_vec_push(&buffer->images, (struct vms_code_image){.path = "/bin/program"});
    ck_assert_uint_eq(vms_target_known_images(target)->count, 1);
    vms_vec_push(&buffer->images, (struct vms_code_image){.path = "/lib/plugin.so"});
    ck_assert_uint_eq(vms_target_known_images(target)->count, 1);
    ASSERT_OK(vms_target_images(target, &listed, &err));
    ck_assert_uint_eq(vms_target_known_images(target)->count, 2);

    ck_assert_int_eq(vms_target_open_image(target, listed.items), -1);
    ck_assert_ptr_null(vms_target_symbols(target, listed.items, &err));
    ck_assert_int_eq(err.code, VMS_ERR_NOT_FOUND);
}
END_TEST

VMS_SUITE(blocks_are_marked_without_a_process, an_attachment_is_found_by_its_destructor_and_ends_with_the_target,
          images_stay_known_until_they_are_listed_again)
