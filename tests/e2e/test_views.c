/* show, regions, top and blocks, on files whose every figure is known. */
#include "tests/support/made_snapshot.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define APP "./app.vmsnap"
enum { BIG_BLOCK = 3 << 20 };

static void add_regions(struct vms_builder *builder)
{
    vms_builder_region_source(builder, "smaps");
    for (uint64_t i = 1; i <= 3; i++) {
        Vms__Region region = VMS__REGION__INIT;
        VMS_SET(&region, start, i << 20);
        VMS_SET(&region, size, 65536);
        VMS_SET(&region, resident, i * 4096);
        VMS_SET(&region, category, i == 1 ? VMS__CATEGORY__CODE : VMS__CATEGORY__HEAP);
        region.protection = vms_borrow("rw-");
        vms_builder_region(builder, &region);
    }
}

/* 7,016 bytes in 13 blocks. */
static void add_server(struct vms_builder *builder, uint64_t pid, const char *name)
{
    vms_test_add_process(builder, pid, name, 1 << 20);
    add_regions(builder);
    uint32_t worker = vms_builder_thread(builder, 77, "worker"), entry = vms_builder_class(builder, "CacheEntry");
    uint32_t load = vms_test_add_stack(builder, "xmalloc;cache_add;load;main");
    uint32_t serve = vms_test_add_stack(builder, "cache_add;serve;main");
    vms_test_add_blocks(builder,
                        (struct vms_block){0x1000, 500, 5, .stack = load, .thread = worker, .block_class = entry}, 10);
    vms_test_add_blocks(builder, (struct vms_block){0x8000, 1000, 5, .stack = serve}, 2);
    vms_test_add_blocks(builder, (struct vms_block){0x9000, 16, 5, .stack = vms_test_add_stack(builder, "+1a;main")},
                        1);
    vms_test_add_heap(builder, 9000);
}

static void add_unrecorded(struct vms_builder *builder)
{
    vms_test_add_process(builder, 30, "helper", VMS_UNKNOWN);
    vms_builder_missing(builder, "heap", "it is not recorded", "record it first");
    vms_builder_missing(builder, "regions", "it is protected", "ask its owner");
}

static void make_app(bool server, bool others)
{
    struct vms_builder *builder = vms_test_file_begin(APP);
    vms_test_snapshot_begin(builder, false);
    if (server)
        add_server(builder, 10, "server");
    if (server && others)
        add_server(builder, 20, "replica");
    if (others)
        add_unrecorded(builder);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
}

static void make_series(void)
{
    static const uint64_t heaps[] = {100, 300, 300, 200};
    struct vms_builder *builder = vms_test_file_begin(APP);
    for (size_t i = 0; i < VMS_COUNT(heaps); i++) {
        vms_test_snapshot_begin(builder, false);
        vms_test_add_process(builder, 10, "server", 1000 + i);
        uint32_t stack = vms_test_add_stack(builder, FORMAT("step%zu;main", i));
        vms_builder_total(builder, &(struct vms_total){.bytes = heaps[i], .count = VMS_UNKNOWN, .stack = stack});
        vms_test_add_heap(builder, VMS_UNKNOWN);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
}

START_TEST(show_gives_exact_figures_and_null_for_the_unknown)
{
    make_app(true, false);
    json_t *rows = CLIENT_JSON("show", APP);
    ck_assert_uint_eq(json_array_size(rows), 1);
    ck_assert_uint_eq(vms_test_number(rows, "0.heap.bytes"), 7016);
    ck_assert_uint_eq(vms_test_number(rows, "0.heap.blocks"), 13);
    ck_assert_uint_eq(vms_test_number(rows, "0.regions.resident"), 6 * 4096);
    ck_assert_str_eq(vms_test_text(rows, "0.time"), "2023-11-14T22:13:20.000Z");
    ck_assert_str_eq(vms_test_text(rows, "0.ref"), APP);
    ck_assert(json_is_null(vms_test_at(rows, "0.regions.dirty")) && json_is_null(vms_test_at(rows, "0.id")));

    const char *text = RUN_OK(VMCLIENT, "show", APP);
    ASSERT_CONTAINS(text, "6.9 KiB in 13 blocks");
    ASSERT_CONTAINS(text, "heap      20.0 KiB      ?");
    ASSERT_CONTAINS(text, "cache_add");
    ASSERT_LACKS(text, "xmalloc");
}
END_TEST

START_TEST(regions_are_listed_by_address_or_by_weight)
{
    make_app(true, false);
    json_t *rows = CLIENT_JSON("regions", APP);
    ck_assert_uint_eq(json_array_size(rows), 3);
    ck_assert_str_eq(vms_test_text(rows, "0.start"), "0x100000");
    ck_assert_str_eq(vms_test_text(rows, "0.end"), "0x110000");
    ck_assert_str_eq(vms_test_text(rows, "0.category"), "code");
    ck_assert(json_is_null(vms_test_at(rows, "0.swapped")));
    const char *text = RUN_OK(VMCLIENT, "regions", APP, "--largest", "--limit", "1");
    ASSERT_CONTAINS(text, "0x300000");
    ASSERT_CONTAINS(text, "2 more with 128.0 KiB virtual, 12.0 KiB resident");
}
END_TEST

START_TEST(top_groups_in_every_way)
{
    static const struct {
        const char *by, *key;
        uint64_t bytes, blocks, rows;
    } cases[] = {
        {"function", "cache_add", 7000, 12, 2}, {"image", "/opt/app/server", 7016, 13, 1},
        {"thread", "worker", 5000, 10, 2},      {"class", "CacheEntry", 5000, 10, 2},
        {"process", "server", 7016, 13, 1},
    };
    make_app(true, false);
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        json_t *rows = CLIENT_JSON("top", APP, "--by", cases[i].by);
        ck_assert_uint_eq(json_array_size(rows), cases[i].rows);
        ck_assert_str_eq(vms_test_text(rows, "0.key"), cases[i].key);
        ck_assert_uint_eq(vms_test_number(rows, "0.bytes"), cases[i].bytes);
        ck_assert_uint_eq(vms_test_number(rows, "0.blocks"), cases[i].blocks);
    }
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("top", APP, "--by", "size"), "1.key"), 1000);
    RUN_FAILS(2, VMCLIENT, "top", APP, "--by", "colour");
}
END_TEST

START_TEST(wrappers_leave_tables_but_json_stacks_stay_whole)
{
    make_app(true, false);
    json_t *rows = CLIENT_JSON("top", APP);
    ck_assert_str_eq(vms_test_text(rows, "0.frames.0.function"), "xmalloc");
    ck_assert_str_eq(vms_test_text(rows, "0.frames.-1.build_id"), "beef");
    ck_assert_ptr_null(vms_test_text(rows, "2.frames.0.function"));
    ck_assert_str_eq(vms_test_text(rows, "2.frames.0.offset"), "0x1a");
    const char *text = RUN_OK(VMCLIENT, "top", APP);
    ASSERT_LACKS(text, "xmalloc");
    ASSERT_CONTAINS(text, "server+0x1a");
    rows = CLIENT_JSON("top", APP, "--by", "function", "--alloc-fn", "cache_add");
    ck_assert_str_eq(vms_test_text(rows, "0.key"), "load");
}
END_TEST

START_TEST(nameless_callers_make_room_for_named_ones)
{
    struct vms_builder *builder = vms_test_file_begin(APP);
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 10, "server", VMS_UNKNOWN);
    uint32_t stack = vms_test_add_stack(builder, "+1;+2;+3;+4;insert;insert;run;main");
    vms_test_add_blocks(builder, (struct vms_block){.size = 8, .stack = stack}, 1);
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();

    setenv("LC_ALL", "C", 1);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", APP), "server+0x1  <- ... <- insert <- run <- main\n");
    const char *text = RUN_OK(VMCLIENT, "top", APP, "--depth", "3");
    ASSERT_CONTAINS(text, "3 frames without names in server");
    ASSERT_CONTAINS(text, "... 3 more");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", APP), "server+0x3");
}
END_TEST

START_TEST(a_limit_says_what_it_left_out)
{
    make_app(true, false);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", APP, "--limit", "1"), "2 more stacks with 2.0 KiB");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "blocks", APP, "--limit", "12"), "1 more block with 16 B");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("top", APP, "--limit", "2")), 2);
}
END_TEST

START_TEST(blocks_are_chosen_by_every_filter)
{
    make_app(true, false);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", APP)), 13);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", APP, "--function", "erv")), 3);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", APP, "--class", "Entry")), 10);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", APP, "--class", "Entry", "--function", "serve")), 0);
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("blocks", APP, "--largest", "--limit", "1"), "0.address"), "0x8000");

    json_t *rows = CLIENT_JSON("blocks", APP, "--address", "0x11f3");
    ck_assert_uint_eq(json_array_size(rows), 1);
    ck_assert_str_eq(vms_test_text(rows, "0.address"), "0x1000");
    ck_assert_str_eq(vms_test_text(rows, "0.thread"), "worker");
    ck_assert_uint_eq(vms_test_number(rows, "0.age_ns"), 5);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "blocks", APP, "--address", "0x9010"), "No block matches");
    RUN_FAILS(2, VMCLIENT, "blocks", APP, "--address", "here");
}
END_TEST

START_TEST(contents_and_deep_stacks_come_back_whole)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer functions = {0};
    for (int i = 0; i < 5000; i++)
        vms_buffer_puts(&functions, "descend;");
    vms_buffer_puts(&functions, "main");
    unsigned char *bytes = vms_arena_alloc(&vms_test_arena, BIG_BLOCK, 1);
    bytes[0] = 0x1b, bytes[BIG_BLOCK - 1] = 0xfe;

    struct vms_builder *builder = vms_test_file_begin(APP);
    vms_test_snapshot_begin(builder, true);
    vms_test_add_process(builder, 10, "server", VMS_UNKNOWN);
    uint32_t stack = vms_test_add_stack(builder, vms_buffer_text(&functions));
    vms_test_add_blocks(builder, (struct vms_block){.address = 0x100, .size = 5}, 2);
    vms_test_add_blocks(builder, (struct vms_block){.address = 0x1000, .size = BIG_BLOCK, .stack = stack}, 1);
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_builder_contents(builder, 0x100, 0, "hi\033[m", 5);
    vms_builder_contents(builder, 0x1000, 0, bytes, BIG_BLOCK);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();

    json_t *rows = CLIENT_JSON("blocks", APP, "--contents");
    ck_assert_str_eq(vms_test_text(vms_test_find(rows, "address", "0x100"), "contents"), "68691b5b6d");
    ck_assert_ptr_null(vms_test_text(vms_test_find(rows, "address", "0x105"), "contents"));
    json_t *big = vms_test_find(rows, "address", "0x1000");
    const char *hex = vms_test_text(big, "contents");
    ck_assert_uint_eq(strlen(hex), 2 * BIG_BLOCK);
    ck_assert(!strncmp(hex, "1b00", 4) && !strcmp(hex + 2 * BIG_BLOCK - 4, "00fe"));
    ck_assert_uint_eq(json_array_size(vms_test_at(big, "frames")), 5001);

    const char *text = RUN_OK(VMCLIENT, "blocks", APP, "--contents", "--limit", "2");
    ASSERT_CONTAINS(text, "hi.[m");
    ASSERT_CONTAINS(text, "5 B of this block are not in the snapshot");
}
END_TEST

START_TEST(a_view_without_its_data_fails_with_the_snapshots_hint)
{
    make_app(false, true);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", APP), "it is not recorded\nhint: record it first");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "blocks", APP), "record it first");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "regions", APP), "ask its owner");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", APP), "Heap        unknown");
    ck_assert(json_is_null(vms_test_at(CLIENT_JSON("show", APP), "0.heap.bytes")));

    make_series();
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "blocks", APP), "only totals");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", APP, "--by", "size"), "only totals");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", APP, "--by", "class"), "lacks the classes");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "blocks", APP, "--contents"), "--with-contents");
}
END_TEST

/* A thousand blocks, and one more from a frame without a name. */
static void make_pair(const char *path, const char *stack, uint64_t nameless_bytes)
{
    struct vms_builder *builder = vms_test_file_begin(path);
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 1, "server", VMS_UNKNOWN);
    struct vms_block block = {.address = 16, .size = 48, .stack = stack ? vms_test_add_stack(builder, stack) : 0};
    vms_test_add_blocks(builder, block, 1000);
    block = (struct vms_block){
        .address = 1 << 20, .size = nameless_bytes, .stack = stack ? vms_test_add_stack(builder, "+1a;main") : 0};
    vms_test_add_blocks(builder, block, 1);
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_builder_missing(builder, "symbols",
                        "some frames have no names in libtiny.so (stripped), libsmall.so (stripped), server (stripped)",
                        "install them");
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
}

START_TEST(top_ranks_sizes_where_there_are_no_stacks)
{
    make_pair(APP, NULL, 8);
    struct vms_test_result result = RUN(VMCLIENT, "top", APP);
    ck_assert_str_eq(result.out, RUN_OK(VMCLIENT, "top", APP, "--by", "size"));
    ASSERT_CONTAINS(result.err, "ranking by size");
}
END_TEST

START_TEST(summaries_name_only_the_images_whose_symbols_matter)
{
    make_pair("few.vmsnap", "serve;main", 8);
    make_pair("many.vmsnap", "serve;main", 100000);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "./few.vmsnap"), "symbols: only of code that matters little");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "./many.vmsnap"), "symbols: mainly of server;");
    const char *change = RUN_OK(VMCLIENT, "diff", "./many.vmsnap", "./few.vmsnap");
    ASSERT_CONTAINS(change, "symbols: mainly of server;");
    ASSERT_CONTAINS(change, "install them");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "./few.vmsnap"), "libtiny.so");
}
END_TEST

START_TEST(several_processes_are_summed_unless_one_is_chosen)
{
    make_app(true, true);
    struct vms_test_result result = RUN(VMCLIENT, "top", APP, "--json");
    ck_assert_uint_eq(vms_test_number(vms_test_json_lines(result.out), "0.bytes"), 10000);
    ASSERT_CONTAINS(result.err, "leaves out 1 of 3 processes");
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("top", APP, "--process", "Replica"), "0.bytes"), 5000);
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", APP, "--process", "20"), "0.process.name"), "replica");
    ck_assert(json_is_null(vms_test_at(CLIENT_JSON("top", APP, "--by", "process"), "2.bytes")));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", APP, "--process", "db"), "server (10), replica (20), helper (30)");
}
END_TEST

START_TEST(a_series_is_shown_whole_and_picked_from)
{
    static const char *const picks[][2] = {{"", "step3"}, {"@0", "step0"}, {"@-2", "step2"}, {"@peak", "step1"}};
    make_series();
    json_t *rows = CLIENT_JSON("show", APP);
    ck_assert_uint_eq(json_array_size(rows), 4);
    ck_assert_uint_eq(vms_test_number(rows, "3.index"), 3);
    ck_assert_uint_eq(vms_test_number(rows, "3.total"), 200);
    ck_assert(json_is_true(vms_test_at(rows, "1.highest_total")) &&
              json_is_false(vms_test_at(rows, "2.highest_total")));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", APP), "a series of 4 snapshots");
    for (size_t i = 0; i < VMS_COUNT(picks); i++)
        ck_assert_str_eq(vms_test_text(CLIENT_JSON("top", FORMAT(APP "%s", picks[i][0])), "0.frames.0.function"),
                         picks[i][1]);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", FORMAT(APP "@4")), "@0 to @3");
    RUN_FAILS(1, VMCLIENT, "top", FORMAT(APP "@-5"));
    RUN_FAILS(2, VMCLIENT, "top", FORMAT(APP "@last"));

    RUN_OK(VMCLIENT, "download", FORMAT(APP "@peak"), "-o", "peak");
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("show", "./peak"), "0.footprint"), 1001);
}
END_TEST

START_TEST(budgets_set_the_exit_status)
{
    make_app(true, false);
    RUN_OK(VMCLIENT, "show", APP, "--fail-over", "7016");
    ASSERT_CONTAINS(RUN_FAILS(3, VMCLIENT, "show", APP, "--fail-over", "7015"), "cache_add (6.8 KiB)");
    RUN_FAILS(3, VMCLIENT, "show", APP, "--fail-over", "8K", "--metric", "peak");
    RUN_OK(VMCLIENT, "show", APP, "--fail-over", "1M", "--metric", "footprint");
    RUN_FAILS(2, VMCLIENT, "show", APP, "--metric", "heap");
    RUN_FAILS(2, VMCLIENT, "show", APP, "--fail-over", "1M", "--metric", "rss");

    make_app(true, true);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", APP, "--fail-over", "1G"), "cannot be checked");
    RUN_FAILS(3, VMCLIENT, "show", APP, "--fail-over", "1K");
    make_series();
    ASSERT_CONTAINS(RUN_FAILS(3, VMCLIENT, "show", APP, "--fail-over", "250"), APP "@1");
}
END_TEST

START_TEST(bad_files_get_one_clear_error_and_no_output)
{
    make_app(true, false);
    size_t size;
    char *bytes = vms_test_read_file(APP, &size);
    vms_test_write_file("cut", bytes, size / 2);
    bytes[size / 2] ^= 1;
    vms_test_write_file("flipped", bytes, size);
    vms_test_write_file("empty", "", 0);
    vms_test_write_file("text", "hello\n", 6);
    static const char *const cases[][2] = {{"./cut", "truncated"},       {"./flipped", "corrupted"},
                                           {"./empty", "is empty"},      {"./text", "is not a"},
                                           {"./absent", "No such file"}, {"./", "a folder"}};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_test_result result = RUN(VMCLIENT, "--json", "show", cases[i][0]);
        ck_assert_int_eq(result.status, 1);
        ck_assert_str_eq(result.out, "");
        json_t *report = vms_test_json_lines(result.err);
        ASSERT_CONTAINS(vms_test_text(report, "0.error.message"), cases[i][1]);
        ck_assert_ptr_nonnull(vms_test_text(report, "0.error.hint"));
        ck_assert_ptr_null(vms_test_text(report, "0.error.agent"));
    }
}
END_TEST

VMS_SUITE(top_ranks_sizes_where_there_are_no_stacks, summaries_name_only_the_images_whose_symbols_matter,
          show_gives_exact_figures_and_null_for_the_unknown, regions_are_listed_by_address_or_by_weight,
          top_groups_in_every_way, wrappers_leave_tables_but_json_stacks_stay_whole,
          nameless_callers_make_room_for_named_ones, a_limit_says_what_it_left_out, blocks_are_chosen_by_every_filter,
          contents_and_deep_stacks_come_back_whole, a_view_without_its_data_fails_with_the_snapshots_hint,
          several_processes_are_summed_unless_one_is_chosen, a_series_is_shown_whole_and_picked_from,
          budgets_set_the_exit_status, bad_files_get_one_clear_error_and_no_output)
