#include <fcntl.h>

#include "agent/platform/linux/smaps.h"
#include "agent/sources/linux/regions.h"
#include "common/base/file.h"
#include "tests/support/kept.h"
#include "tests/support/samples.h"

static bool read_map(struct vms_region_map *map, const char *path, struct vms_error *err)
{
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY);
    return vms_memory_map_read(&map->memory, fd, path, err);
}

static struct vms_test_kept *regions_with(struct vms_region_map *map, const char *path)
{
    struct vms_error err = {0};
    struct vms_test_kept *kept = vms_test_keep();
    ASSERT_OK(read_map(map, path, &err));
    vms_builder_process(kept->builder, &(Vms__Process)VMS__PROCESS__INIT);
    vms_builder_region_source(kept->builder, "smaps");
    vms_region_map_write(map, kept->builder);
    vms_region_map_deinit(map);
    vms_test_kept_end(kept);
    return kept;
}

static const char *saved(const char *text)
{
    vms_test_write_file("smaps", text, strlen(text));
    return "smaps";
}

static struct vms_test_kept *regions_of(const char *text)
{
    return regions_with(&(struct vms_region_map){0}, saved(text));
}

START_TEST(sizes_and_protections_are_read_whatever_else_is_there)
{
    struct vms_test_kept *kept = regions_of("1000-9000 r--s 00002000 fe:01 77      /data/a b (1).db (deleted)\n"
                                            "Swap:   12 kB\nSwapPss: 99 kB\nAnonymous: 4 kB\nNovelty:\n\n"
                                            "Rss:\t20 kB\nShared_Dirty: 4 kB\nPrivate_Dirty: 8 kB\nPss_Dirty: 99 kB\n"
                                            "THPeligible:\t\t0\nVmFlags: rd sh mr me ms \n"
                                            "200000-400000 rw-p 00000000 00:10 9 /anon_hugepage (deleted)\n"
                                            "Rss: 0 kB\nPrivate_Hugetlb: 2048 kB\nVmFlags:");
    const Vms__Region *region = vms_test_kept_region(kept, 0x1000);
    ck_assert_uint_eq(region->size, 0x8000);
    ck_assert_uint_eq(region->resident, 20 << 10);
    ck_assert_uint_eq(region->dirty, 12 << 10);
    ck_assert_uint_eq(region->swapped, 12 << 10);
    ck_assert_str_eq(region->protection, "r--");
    ck_assert_str_eq(region->max_protection, "r-x");
    ck_assert_str_eq(region->sharing, "shared");
    ck_assert_str_eq(region->detail, "/data/a b (1).db (deleted)");
    ck_assert_uint_eq(vms_test_kept_region(kept, 0x200000)->resident, 2 << 20);
}
END_TEST

START_TEST(a_private_files_dirty_pages_are_the_caches_unless_they_are_copies)
{
    struct vms_test_kept *kept =
        regions_of("1000-9000 rw-p 00000000 fe:01 7 /new\nPrivate_Dirty: 28 kB\nAnonymous: 8 kB\n"
                   "9000-a000 rw-p 00000000 fe:01 8 /old\nPrivate_Dirty: 0 kB\nAnonymous: 4 kB\n"
                   "a000-b000 rw-p 00000000 fe:01 9 /untold\nPrivate_Dirty: 4 kB\n");
    ck_assert_uint_eq(vms_test_kept_region(kept, 0x1000)->dirty, 28 << 10);
    ck_assert_uint_eq(vms_test_kept_region(kept, 0x1000)->dirty_in_cache, 20 << 10);
    ck_assert(!vms_test_kept_region(kept, 0x9000)->has_dirty_in_cache);
    ck_assert(!vms_test_kept_region(kept, 0xa000)->has_dirty_in_cache);
}
END_TEST

START_TEST(what_the_kernel_leaves_out_is_unknown)
{
    const Vms__Region *region = KEPT(regions_of("1000-2000 rw-p 00000000 00:00 0\nRss:\n"), REGION, 0)->region;
    ck_assert(!region->has_resident && !region->has_dirty && !region->has_swapped);
    ck_assert_ptr_null(region->max_protection);
    ck_assert_ptr_null(region->detail);
}
END_TEST

START_TEST(mappings_are_known_by_their_names_and_neighbours)
{
    static const struct {
        const char *line, *type, *category;
    } rows[] = {
        {"10000-11000 r--p 0 8:1 5 /bin/a", "read-only data", "data"},
        {"11000-12000 r-xp 1000 8:1 5 /bin/a", "code", "code"},
        {"12000-13000 ---p 2000 8:1 5 /bin/a", "reserved", "other"},
        {"13000-14000 rw-p 2000 8:1 5 /bin/a", "data", "data"},
        {"14000-18000 rw-p 0 0:0 0", "bss", "data"},
        {"18000-19000 rw-p 0 0:0 0 [heap]", "heap", "heap"},
        {"20000-21000 rw-p 0 8:1 6 /var/b", "mapped file", "mapped"},
        {"21000-22000 rw-p 0 0:0 0 [anon: a name]", "anonymous", "other"},
        {"22000-23000 rwxp 0 0:0 0", "generated code", "code"},
        {"23000-24000 rw-s 0 0:1 7 /dev/zero (deleted)", "shared memory", "shared"},
        {"24000-25000 rw-s 0 0:1 0 /SYSV00000000 (deleted)", "shared memory", "shared"},
        {"25000-26000 rw-s 0 0:1 8 /memfd:vmsnap-table (deleted)", "recorder", "system"},
        {"26000-27000 rw-s 0 0:5 9 /dev/dri/card0\nVmFlags: rd wr io", "device", "system"},
        {"4000000-4021000 rw-p 0 0:0 0\nVmFlags: rd wr nr", "malloc arena", "heap"},
        {"4021000-8000000 ---p 0 0:0 0", "malloc arena reserve", "heap"},
        {"8000000-8001000 ---p 0 0:0 0", "stack guard", "stack"},
        {"8001000-8801000 rw-p 0 0:0 0", "thread stack", "stack"},
        {"9000000-9001000 ---p 0 0:0 0", "guard", "other"},
        {"9001000-9100000 rw-p 0 0:0 0", "anonymous", "other"},
        {"10000000-10021000 rw-p 0 0:0 0\nVmFlags: rd wr ac", "malloc arena", "heap"}, /* since glibc 2.37 */
        {"10021000-14000000 ---p 0 0:0 0", "malloc arena reserve", "heap"},
        {"c000000000-c000400000 rw-p 0 0:0 0\nVmFlags: rd wr", "anonymous", "other"}, /* Go's heap */
        {"c000400000-c004000000 ---p 0 0:0 0", "reserved", "other"},
        {"7ffc00000000-7ffc00021000 rw-p 0 0:0 0 [stack]", "main stack", "stack"},
        {"7ffd00000000-7ffd00002000 r-xp 0 0:0 0 [vdso]", "vdso", "system"},
        {"ffffffffff600000-ffffffffff601000 --xp 0 0:0 0 [vsyscall]", "kernel", "system"},
    };
    const char *text = "";
    for (size_t i = 0; i < VMS_COUNT(rows); i++)
        text = FORMAT("%s%s\n", text, rows[i].line);
    struct vms_test_kept *kept = regions_of(text);
    for (size_t i = 0; i < VMS_COUNT(rows); i++) {
        const Vms__Region *region = KEPT(kept, REGION, i)->region;
        ck_assert_msg(strcmp(region->type, rows[i].type) == 0, "%s: %s", rows[i].line, region->type);
        ck_assert_str_eq(vms_category_name(region->category), rows[i].category);
    }
}
END_TEST

START_TEST(a_large_block_after_a_library_is_not_its_bss)
{
    struct vms_region_map map = {0};
    *vms_map_at(&map.image_ends, 0x1000) = 0x3800;
    struct vms_test_kept *kept = regions_with(&map, saved("1000-2000 r-xp 0 8:1 5 /lib/a.so\n"
                                                          "2000-3000 rw-p 1000 8:1 5 /lib/a.so\n"
                                                          "3000-1003000 rw-p 0 0:0 0\n"));
    ck_assert_str_eq(vms_test_kept_region(kept, 0x3000)->type, "anonymous");
}
END_TEST

START_TEST(a_mapping_that_grew_between_reads_counts_once)
{
    struct vms_test_kept *kept = regions_of("1000-2000 rw-p 0 0:0 0\n1000-5000 rw-p 0 0:0 0\n");
    ck_assert_uint_eq(KEPT(kept, REGION, 0)->region->size, 0x4000);
    ck_assert_ptr_null(KEPT(kept, REGION, 1));
}
END_TEST

START_TEST(a_damaged_heading_is_reported_with_its_line)
{
    static const char *const headings[] = {"2000-", "2000-1000 rw-p 0 0:0 0", "2000-3000 rw", "2000-3000 rw-p 0 0:0",
                                           "2000-10000000000000000 rw-p 0 0:0 0"};
    for (size_t i = 0; i < VMS_COUNT(headings); i++) {
        VMS_SCOPED(vms_region_map_deinit) struct vms_region_map map = {0};
        struct vms_error err = {0};
        ck_assert(!read_map(&map, saved(FORMAT("1000-2000 rw-p 0 0:0 0\n%s\n", headings[i])), &err));
        ASSERT_CONTAINS(err.message, "smaps:2");
    }
}
END_TEST

static uint64_t count_or_sum(const char *text, const char *key, bool sum)
{
    uint64_t total = 0;
    for (; (text = strstr(text, key)); text++)
        total += sum ? strtoull(text + strlen(key), NULL, 10) << 10 : 1;
    return total;
}

SAMPLE_TEST(samples_from_other_kernels_add_up)
{
    for (struct vms_test_sample sample = {.table = "INDEX.tsv", .folder = "smaps/"}; vms_test_next_sample(&sample);) {
        const char *path = sample.path, *text = vms_test_read_file(path, NULL);
        struct vms_test_kept *kept = regions_with(&(struct vms_region_map){0}, path);
        uint64_t count = 0, resident = 0, dirty = 0;
        for (const Vms__Element *element; (element = KEPT(kept, REGION, count)); count++) {
            resident += element->region->has_resident ? element->region->resident : 0;
            dirty += element->region->has_dirty ? element->region->dirty : 0;
        }
        ck_assert_uint_eq(count, count_or_sum(text, strstr(text, "\nRss:") ? "\nRss:" : "\n", false));
        ck_assert_uint_eq(resident, count_or_sum(text, "\nRss:", true));
        ck_assert_uint_eq(dirty,
                          count_or_sum(text, "\nShared_Dirty:", true) + count_or_sum(text, "\nPrivate_Dirty:", true));
    }
}

VMS_SUITE(a_private_files_dirty_pages_are_the_caches_unless_they_are_copies,
          sizes_and_protections_are_read_whatever_else_is_there, what_the_kernel_leaves_out_is_unknown,
          mappings_are_known_by_their_names_and_neighbours, a_large_block_after_a_library_is_not_its_bss,
          a_mapping_that_grew_between_reads_counts_once, a_damaged_heading_is_reported_with_its_line,
          ON_BOTH(samples_from_other_kernels_add_up))
