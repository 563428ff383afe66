/* What `report` writes, as far as that needs no browser. tests/report drives the page. */
#include <mbedtls/base64.h>
#include <zlib.h>

#include "tests/support/made_snapshot.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define DATA_START "<script type=\"application/x-vmsnap\" data-manifest=\""

struct tab {
    const uint8_t *bytes;
    size_t size;
    json_t *manifest;
};

static struct tab read_tab(const char *path, size_t index)
{
    char *at = vms_test_read_file(path, NULL);
    for (size_t i = 0; i <= index; i++) {
        ck_assert_ptr_nonnull(at = strstr(at, DATA_START));
        at += strlen(DATA_START);
    }
    size_t manifest_at = strtoul(at, &at, 10), length = strcspn(at += 2, "<"), deflated_size;
    uLongf size = manifest_at + (4 << 20);
    uint8_t *deflated = vms_arena_alloc(&vms_test_arena, length, 1), *bytes = vms_arena_alloc(&vms_test_arena, size, 1);
    ck_assert_int_eq(mbedtls_base64_decode(deflated, length, &deflated_size, (uint8_t *)at, length), 0);
    ck_assert_int_eq(uncompress(bytes, &size, deflated, deflated_size), Z_OK);
    return (struct tab){bytes, size, vms_test_at(vms_test_json_lines(FORMAT("%s\n", bytes + manifest_at)), "0")};
}

/* Of a column that is not stored as differences. */
static uint64_t column_sum(struct tab tab, const char *table, const char *column)
{
    const uint8_t *at = tab.bytes + vms_test_number(tab.manifest, FORMAT("%s.at.%s", table, column));
    uint64_t rows = vms_test_number(tab.manifest, FORMAT("%s.rows", table)), sum = 0;
    for (uint64_t row = 0, shift = 0; row < rows; at++) {
        sum += (uint64_t)(*at & 0x7f) << shift;
        shift = *at & 0x80 ? shift + 7 : 0;
        row += !shift;
    }
    return sum - rows;
}

static void make_series(const char *path, size_t points, const char *stack)
{
    struct vms_builder *builder = vms_test_file_begin(path);
    for (size_t point = 0; point < points; point++) {
        vms_test_snapshot_begin(builder, false);
        vms_test_add_process(builder, 7, "server", 1 << 20);
        struct vms_block block = {.address = 0x10000, .size = 64, .stack = vms_test_add_stack(builder, stack)};
        vms_test_add_blocks(builder, block, point == points / 2 + 1 ? 9 : 2);
        vms_test_add_heap(builder, VMS_UNKNOWN);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
}

START_TEST(each_snap_is_a_tab_and_names_never_reach_the_markup)
{
    make_series("a.vmsnap", 3, "draw</script><img src=x>\x1b\xff;main");
    json_t *result = CLIENT_JSON("report", "./a.vmsnap", "./a.vmsnap@1", "-o", "out.html");
    ck_assert_uint_eq(vms_test_number(result, "0.snapshots"), 4);
    ck_assert_uint_eq(json_array_size(vms_test_at(result, "0.notes")), 0);
    char *html = vms_test_read_file("out.html", NULL);
    ck_assert_uint_eq(vms_test_number(result, "0.size"), strlen(html));
    ASSERT_CONTAINS(html, "default-src 'none'");
    ASSERT_LACKS(html, "<img src=x>");

    struct tab series = read_tab("out.html", 0), one = read_tab("out.html", 1);
    ck_assert_str_eq(vms_test_text(series.manifest, "texts.-1"), "draw</script><img src=x>\\x1b\\xff");
    ck_assert_uint_eq(column_sum(series, "points", "heap"), 13 * 64);
    ck_assert_uint_eq(column_sum(series, "details.2.amounts.heap", "value"), 9 * 64);
    ck_assert_uint_eq(vms_test_number(series.manifest, "calls.heap.callers.rows"), 3);
    ck_assert_uint_eq(vms_test_number(one.manifest, "points.rows"), 1);
}
END_TEST

START_TEST(it_holds_no_contents_or_arguments)
{
    struct vms_builder *builder = vms_test_file_begin("a.vmsnap");
    vms_test_snapshot_begin(builder, true);
    Vms__Process process = VMS__PROCESS__INIT;
    process.argv = (char *[]){"server", "--password=hunter2"};
    process.n_argv = 2;
    vms_builder_process(builder, &process);
    vms_test_add_blocks(builder, (struct vms_block){.address = 0x10000, .size = 7}, 1);
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_builder_contents(builder, 0x10000, 0, "hunter2", 7);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
    RUN_OK(VMCLIENT, "report", "./a.vmsnap", "-o", "out.html");
    struct tab tab = read_tab("out.html", 0);
    ck_assert_uint_eq(column_sum(tab, "details.0.processes.0.blocks", "size"), 7);
    ck_assert_ptr_null(memmem(tab.bytes, tab.size, "hunter2", 7));
}
END_TEST

START_TEST(a_long_series_keeps_every_figure_and_the_detail_of_its_peak)
{
    make_series("a.vmsnap", 2000, "grow;main");
    ASSERT_CONTAINS(RUN(VMCLIENT, "report", "./a.vmsnap", "-o", "out.html").err, "all 2,000 snapshots");
    struct tab tab = read_tab("out.html", 0);
    ck_assert_uint_eq(column_sum(tab, "points", "heap"), (1999 * 2 + 9) * 64);
    ck_assert_uint_eq(vms_test_number(tab.manifest, "highest_total"), 1001);
    ck_assert_uint_eq(vms_test_number(tab.manifest, "details.501.point"), 1001);
    ck_assert_uint_eq(vms_test_number(tab.manifest, "details.-1.point"), 1999);
}
END_TEST

START_TEST(merging_to_fit_a_size_loses_no_bytes_and_is_said)
{
    enum { STACKS = 6000, BLOCKS = 30000 };
    struct vms_builder *builder = vms_test_file_begin("a.vmsnap");
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 7, "server", 1 << 20);
    for (unsigned i = 0; i < STACKS; i++)
        vms_test_add_stack(builder, FORMAT("leaf_%08x;branch_%u;main", i * 2654435761U, i % 50));
    uint64_t bytes = 0;
    for (uint64_t i = 0, random = 1; i < BLOCKS; i++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        struct vms_block block = {.address = 0x10000 + i * 256, .size = 1 + (random >> 56), .stack = 1 + i % STACKS};
        vms_test_add_blocks(builder, block, 1);
        bytes += block.size;
    }
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();

    uint64_t size = vms_test_number(CLIENT_JSON("report", "./a.vmsnap", "-o", "out.html"), "0.size");
    size -= strlen(strstr(vms_test_read_file("out.html", NULL), DATA_START)) * 11 / 20;
    json_t *result = CLIENT_JSON("report", "./a.vmsnap", "-o", "out.html", "--max-size", FORMAT("%zu", (size_t)size));
    ck_assert_uint_le(vms_test_number(result, "0.size"), size);
    ASSERT_CONTAINS(vms_test_text(result, "0.notes.0"), "neighbouring blocks are merged");
    ASSERT_CONTAINS(vms_test_text(result, "0.notes.1"), "largest nodes");
    struct tab tab = read_tab("out.html", 0);
    ck_assert_uint_eq(json_array_size(vms_test_at(tab.manifest, "notes")), 2);
    ck_assert_uint_eq(column_sum(tab, "details.0.amounts.heap", "value"), bytes);
    ck_assert_uint_eq(column_sum(tab, "details.0.processes.0.blocks", "count"), BLOCKS);
    ck_assert_uint_eq(column_sum(tab, "details.0.processes.0.blocks", "size") -
                          column_sum(tab, "details.0.processes.0.blocks", "unused"),
                      bytes);
    uint64_t nodes = vms_test_number(tab.manifest, "calls.heap.callers.rows");
    ck_assert_uint_lt(nodes, STACKS);
    ck_assert_uint_eq(column_sum(tab, "calls.heap.callers", "children"), nodes - 1);
}
END_TEST

START_TEST(pages_become_runs_whose_changes_age)
{
    enum { SAME = VMS_PAGE_RESIDENT, CHANGED = VMS_PAGE_RESIDENT | VMS_PAGE_CHANGED };
    struct vms_builder *builder = vms_test_file_begin("a.vmsnap");
    for (int point = 0; point < 2; point++) {
        vms_test_snapshot_begin(builder, false);
        vms_test_add_process(builder, 7, "server", 1 << 20);
        vms_builder_pages(builder, 0x10000, (const uint8_t[]){SAME, SAME, 0, point ? SAME : CHANGED}, 4);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
    RUN_OK(VMCLIENT, "report", "./a.vmsnap", "-o", "out.html");
    struct tab tab = read_tab("out.html", 0);
    ck_assert_uint_eq(vms_test_number(tab.manifest, "details.1.processes.0.pages.rows"), 2);
    ck_assert_uint_eq(column_sum(tab, "details.0.processes.0.pages", "state"), 2 * SAME + (1 << 2));
    ck_assert_uint_eq(column_sum(tab, "details.1.processes.0.pages", "state"), 2 * SAME + (2 << 2));
}
END_TEST

START_TEST(each_process_has_a_space_that_follows_its_pid)
{
    /* A helper ends, and then the program is restarted. */
    static const uint64_t pids[][3] = {{7, 8, 9}, {7, 9}, {20, 21}};
    struct vms_builder *builder = vms_test_file_begin("a.vmsnap");
    for (size_t point = 0; point < VMS_COUNT(pids); point++) {
        vms_test_snapshot_begin(builder, false);
        for (size_t i = 0; i < 3 && pids[point][i]; i++) {
            uint64_t pid = pids[point][i];
            uint8_t state = VMS_PAGE_RESIDENT | (pid == 8 ? VMS_PAGE_CHANGED : 0);
            vms_test_add_process(builder, pid, i ? "helper" : "server", 1 << 20);
            vms_test_add_blocks(builder, (struct vms_block){.address = 0x10000, .size = pid}, 1);
            vms_test_add_heap(builder, VMS_UNKNOWN);
            vms_builder_pages(builder, 0x10000, &state, 1);
        }
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
    RUN_OK(VMCLIENT, "report", "./a.vmsnap", "-o", "out.html");
    struct tab tab = read_tab("out.html", 0);
    ck_assert_uint_eq(json_array_size(vms_test_at(tab.manifest, "spaces")), 4);
    ck_assert_uint_eq(column_sum(tab, "details.0.processes.1.blocks", "size"), 8);
    ck_assert_uint_eq(column_sum(tab, "details.0.processes.1.pages", "state"), VMS_PAGE_RESIDENT + (1 << 2));
    ck_assert_uint_eq(vms_test_number(tab.manifest, "details.1.processes.1.space"), 2);
    ck_assert_uint_eq(column_sum(tab, "details.1.processes.1.blocks", "size"), 9);
    ck_assert_uint_eq(column_sum(tab, "details.1.processes.1.pages", "state"), VMS_PAGE_RESIDENT);
    ck_assert_uint_eq(vms_test_number(tab.manifest, "details.2.processes.0.space"), 0);
    ck_assert_uint_eq(vms_test_number(tab.manifest, "details.2.processes.1.space"), 3);
}
END_TEST

START_TEST(a_failure_leaves_the_files_as_they_were)
{
    make_series("a.vmsnap", 1, "main");
    vms_test_write_file("out.html", "old", 3);
    vms_test_write_file("junk", "junk\n", 5);
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "report", "./a.vmsnap"), "needs -o");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "report", "./a.vmsnap", "-o", "a.vmsnap"), "which it reads");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "report", "./a.vmsnap", "-o", "out.html", "--max-size", "1K"), "any data");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "report", "./a.vmsnap", "./junk", "-o", "out.html"), "junk");
    uint64_t size = vms_test_number(CLIENT_JSON("report", "./a.vmsnap", "-o", "good.html"), "0.size");
    const char *too_small = FORMAT("%zu", (size_t)size - 100);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "report", "./a.vmsnap", "-o", "out.html", "--max-size", too_small),
                    "even with the least detail");
    ck_assert_str_eq(vms_test_read_file("out.html", NULL), "old");
}
END_TEST

VMS_SUITE(each_snap_is_a_tab_and_names_never_reach_the_markup, it_holds_no_contents_or_arguments,
          a_long_series_keeps_every_figure_and_the_detail_of_its_peak, merging_to_fit_a_size_loses_no_bytes_and_is_said,
          pages_become_runs_whose_changes_age, each_process_has_a_space_that_follows_its_pid,
          a_failure_leaves_the_files_as_they_were)
