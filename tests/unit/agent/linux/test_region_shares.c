/* The proportional sizes of regions, from lines of smaps that this machine's kernel may not print. */
#include <fcntl.h>

#include "agent/platform/linux/smaps.h"
#include "agent/sources/linux/regions.h"
#include "common/base/file.h"
#include "common/snapshot/shares.h"
#include "tests/support/kept.h"
#include "tests/support/suite.h"

static struct vms_region_use share_of(const char *sizes, bool with_shares)
{
    const char *text = FORMAT("100000-200000 rw-p 00000000 00:00 0\n%s", sizes);
    vms_test_write_file("smaps", text, strlen(text));
    VMS_AUTO_CLOSE int fd = open("smaps", O_RDONLY);
    VMS_SCOPED(vms_region_map_deinit) struct vms_region_map map = {.with_shares = with_shares};
    struct vms_error err = {0};
    ASSERT_OK(vms_memory_map_read(&map.memory, fd, "smaps", &err));
    struct vms_test_kept *kept = vms_test_keep();
    vms_builder_process(kept->builder, &(Vms__Process)VMS__PROCESS__INIT);
    vms_builder_region_source(kept->builder, "smaps");
    vms_region_map_write(&map, kept->builder);
    vms_test_kept_end(kept);
    return vms_region_proportional_use(vms_test_kept_region(kept, 0x100000));
}

START_TEST(shares_are_the_kernels_and_only_written_when_wanted)
{
    static const char sizes[] =
        "Rss: 400 kB\nPss: 100 kB\nPss_Dirty: 60 kB\nShared_Dirty: 120 kB\nSwap: 80 kB\nSwapPss: 20 kB\n";
    struct vms_region_use share = share_of(sizes, true);
    ck_assert_uint_eq(share.resident, 100 << 10);
    ck_assert_uint_eq(share.dirty, 60 << 10);
    ck_assert_uint_eq(share.swapped, 20 << 10);
    ck_assert_uint_eq(share_of(sizes, false).resident, 400 << 10);
}
END_TEST

START_TEST(without_pss_dirty_the_dirty_pages_are_as_shared_as_the_rest)
{
    ck_assert_uint_eq(share_of("Rss: 400 kB\nPss: 100 kB\nShared_Dirty: 120 kB\n", true).dirty, 30 << 10);
    ck_assert_uint_eq(share_of("Rss: 400 kB\nShared_Dirty: 120 kB\n", true).dirty, 120 << 10);
}
END_TEST

START_TEST(hugetlb_pages_count_although_pss_leaves_them_out)
{
    struct vms_region_use share =
        share_of("Rss: 0 kB\nPss: 0 kB\nPss_Dirty: 0 kB\nShared_Dirty: 0 kB\nPrivate_Hugetlb: 2048 kB\n", true);
    ck_assert_uint_eq(share.resident, 2 << 20);
    ck_assert_uint_eq(share.dirty, 2 << 20);
}
END_TEST

VMS_SUITE(shares_are_the_kernels_and_only_written_when_wanted,
          without_pss_dirty_the_dirty_pages_are_as_shared_as_the_rest, hugetlb_pages_count_although_pss_leaves_them_out)
