/* Whole reports of Apple's tools, in each of their known layouts. */

#include "common/apple/scan.h"
#include "common/base/text.h"
#include "tests/support/apple_text.h"
#include "tests/support/samples.h"

static struct vms_test_reading *read_sample(const char *name)
{
    struct vms_test_reading *reading = vms_test_read_apple_file(SAMPLE(name));
    ASSERT_LACKS(reading->lines, "missing lines");
    ck_assert_msg(vms_starts_with(name, reading->summary->header->producer), "%s is taken for another tool's", name);
    return reading;
}

/* The next row of the table whose first column starts with `folder`; *row is left at its second column. */
static char *next_sample(char **table, const char *folder, char **row)
{
    while ((*row = strsep(table, "\n")))
        if (vms_starts_with(*row, folder))
            return strsep(row, "\t");
    return NULL;
}

/* The figures of the first line in the sample that fits the pattern. */
static bool stated(const char *name, const char *pattern, uint64_t *figures)
{
    return vms_scan_first(vms_test_read_file(SAMPLE(name), NULL), pattern, figures);
}

#define EACH_SAMPLE(name, folder)                                             \
    char *name, *row, *table = vms_test_read_file(SAMPLE("INDEX.tsv"), NULL); \
    ASSERT_CONTAINS(table, folder);                                           \
    while (((name) = next_sample(&table, folder, &row)))

SAMPLE_TEST(vmmap_rows_match_the_expected_counts)
{
    char *table = vms_test_read_file(SAMPLE("EXPECTED.tsv"), NULL), *row;
    ASSERT_CONTAINS(table, "vmmap/");
    for (char *name; (name = next_sample(&table, "vmmap/", &row));) {
        uint64_t expected[3];
        ck_assert(vms_scan(row, "vmmap %u %u %u", expected));
        struct vms_test_reading *reading = read_sample(name);
        ck_assert_uint_eq(reading->placed.count, expected[0]);
        ck_assert_uint_eq(reading->placed.bytes, expected[1]);
        ck_assert_uint_eq(reading->unplaced.count, expected[2]);
    }
}

static void assert_near(uint64_t value, uint64_t rounded)
{
    ck_assert_uint_ge(value, rounded - rounded / 25);
    ck_assert_uint_le(value, rounded + rounded / 25);
}

SAMPLE_TEST(whole_vmmap_reports_add_up_to_their_total)
{
    const char *const names[] = {OWN_OR_REAL("vmmap/32-bit-full.txt", "vmmap/10.12.6-i386-full.txt"),
                                 OWN_OR_REAL("vmmap/large-footprint-summary.txt", "vmmap/10.14.1-x86_64-summary.txt"),
                                 OWN_OR_REAL("vmmap/arm64-full.txt", "vmmap/14.0-arm64-full.txt"),
                                 OWN_OR_REAL("vmmap/arm64-summary.txt", "vmmap/26.6-arm64-summary.txt")};
    for (size_t i = 0; i < VMS_COUNT(names); i++) {
        uint64_t total[8];
        ck_assert(stated(names[i], "TOTAL %z %z %z %z %z %z %z %u", total));
        struct vms_test_reading *reading = read_sample(names[i]);
        const Vms__RegionTotal *regions = reading->summary->regions;
        assert_near(regions->sum->size, total[0]);
        assert_near(regions->sum->resident, total[1]);
        assert_near(regions->sum->dirty, total[2]);
        assert_near(regions->sum->swapped, total[3]);
        ck_assert_uint_eq(regions->count, total[7]);
        ASSERT_LACKS(reading->lines, "missing regions");
    }
}

SAMPLE_TEST(heap_reports_reach_their_stated_total)
{
    EACH_SAMPLE(name, "heap/")
    {
        uint64_t total[2];
        ck_assert(stated(name, ": %u nodes (%z)", total) || stated(name, ": %u nodes malloced : %z", total));
        struct vms_test_reading *reading = read_sample(name);
        ck_assert_uint_eq(reading->totals[0][0].count, total[0]);
        ck_assert_uint_eq(reading->totals[0][0].bytes, total[1]);
        ck_assert_uint_eq(reading->summary->heap->bytes, total[1]);
    }
    const char *whole = OWN_OR_REAL("heap/per-zone-table.txt", "heap/2018-x86_64-per-zone-table.txt");
    ASSERT_LACKS(read_sample(whole)->lines, "missing rows");
    ASSERT_CONTAINS(read_sample(OWN_OR_REAL("heap/first-rows.txt", "heap/26.6-arm64-head.txt"))->lines,
                    OWN_OR_REAL("total 150 7200 class=Account\n", "total 1242 40496 class=NSArray\n"));
}

SAMPLE_TEST(histories_reach_their_stated_total)
{
    EACH_SAMPLE(name, "malloc_history/")
    {
        uint64_t total[2];
        ck_assert(stated(name, "\n %u (%z) << TOTAL", total) || stated(name, "\n%u calls for %u bytes", total));
        struct vms_test_reading *reading = read_sample(name);
        ck_assert_uint_eq(reading->summary->heap->blocks, total[0]);
        ck_assert_uint_eq(reading->summary->heap->bytes, total[1]);
        ASSERT_CONTAINS(reading->lines, " stack=start");
    }
}

SAMPLE_TEST(leaks_match_their_total_line)
{
    EACH_SAMPLE(name, "leaks/")
    {
        uint64_t leaked[2], heap[2];
        ck_assert(stated(name, ": %u leak%w for %u total", leaked) && stated(name, ": %u nodes malloced for %z", heap));
        struct vms_test_reading *reading = read_sample(name);
        const struct vms_test_sum *lost = &reading->totals[0][VMS__LEAK_STATE__LOST];
        const struct vms_test_sum *indirect = &reading->totals[0][VMS__LEAK_STATE__INDIRECTLY_LOST];
        ck_assert_uint_eq(lost->count + indirect->count, leaked[0]);
        ck_assert_uint_eq(lost->bytes + indirect->bytes, leaked[1]);
        ck_assert_uint_eq(reading->summary->heap->blocks, heap[0]);
        ck_assert_uint_eq(reading->summary->heap->bytes, heap[1]);
        bool is_excerpt = strstr(name, "elided") || strstr(name, "head");
        ck_assert_msg(!strstr(reading->lines, "missing rows") == !is_excerpt, "%s", name);
    }
}

SAMPLE_TEST(samples_add_up_to_those_of_their_threads)
{
    EACH_SAMPLE(name, "sample/")
    {
        uint64_t samples = 0, of_thread, images = 0;
        char *text = vms_test_read_file(SAMPLE(name), NULL);
        for (char *line; (line = strsep(&text, "\n"));) {
            samples += vms_scan(line, " %u Thread_", &of_thread) ? of_thread : 0;
            images += vms_scan(line, " 0x%x - 0x%x", NULL) != NULL;
        }
        struct vms_test_reading *reading = read_sample(name);
        ck_assert_uint_eq(reading->totals[VMS__BLOCK_KIND__CPU_SAMPLE][0].count, samples);
        ck_assert_uint_ge(reading->images.count, images);
        ASSERT_LACKS(reading->lines, "missing end");
    }
}

VMS_SUITE(ON_BOTH(vmmap_rows_match_the_expected_counts), ON_BOTH(whole_vmmap_reports_add_up_to_their_total),
          ON_BOTH(heap_reports_reach_their_stated_total), ON_BOTH(histories_reach_their_stated_total),
          ON_BOTH(leaks_match_their_total_line), ON_BOTH(samples_add_up_to_those_of_their_threads))
