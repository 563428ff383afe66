/* Memory that a process keeps alive outside its footprint. */
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define MIB (UINT64_C(1) << 20)

static const char *start_holder(struct vms_test_process *holder)
{
    vms_test_await(holder, "opened ");
    return vms_test_await(holder, "ready ");
}

START_TEST(held_files_count_once_and_without_their_mapped_pages)
{
    const char *pid = start_holder(START(TARGET("linux/file_holder")));
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("take", pid, "--name", "one"), "0.outside"), 5 * MIB);
    const char *text = RUN_OK(VMCLIENT, "show", "one");
    ASSERT_CONTAINS(text, "memfd:frame 3.0 MiB in 3 files");
    ASSERT_CONTAINS(text, "/dev/shm/file-holder-* 2.0 MiB");
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("take", pid, "--tree"), "0.outside"), 5 * MIB - MIB / 2);
}
END_TEST

START_TEST(a_watch_seldom_examines_very_many_descriptors)
{
    struct vms_test_process *holder = START(TARGET("linux/file_holder"), "15000");
    SKIP_UNLESS(strtol(vms_test_await(holder, "opened "), NULL, 10) == 15000, "the limit on descriptors is low");
    json_t *points = CLIENT_JSON("watch", start_holder(holder), "--name", "w", "--every", "100ms", "--count", "3");
    ck_assert_uint_eq(vms_test_number(points, "0.outside"), 5 * MIB);
    ck_assert(json_is_null(vms_test_at(points, "1.outside")));
    ck_assert_ptr_nonnull(vms_test_find(vms_test_at(points, "1.missing"), "what", "outside"));
    ck_assert_uint_eq(vms_test_number(points, "2.outside"), 5 * MIB);
}
END_TEST

VMS_SUITE(held_files_count_once_and_without_their_mapped_pages, a_watch_seldom_examines_very_many_descriptors)
