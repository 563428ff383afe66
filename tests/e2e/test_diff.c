/* `diff`, on files whose every figure is known. */
#include "tests/support/made_snapshot.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define BEFORE "./app.vmsnap@0"
#define AFTER "./app.vmsnap@1"

static void add(struct vms_builder *builder, const char *stack, uint64_t size, size_t count, Vms__BlockKind kind)
{
    struct vms_block block = {.size = size, .stack = vms_test_add_stack(builder, stack), .kind = kind};
    block.thread = vms_builder_thread(builder, 7, "worker");
    block.block_class = vms_builder_class(builder, size == 100 ? "Entry" : "Buffer");
    vms_test_add_blocks(builder, block, count);
}

/* The heap grows by 2,500 bytes, and raw mappings by 4,096. */
static void make_pair(uint64_t sample_interval)
{
    struct vms_builder *builder = vms_test_file_begin("app.vmsnap");
    for (int later = 0; later <= 1; later++) {
        vms_test_snapshot_begin(builder, false);
        vms_test_add_process(builder, 10, "server", later ? 90000 : 50000);
        add(builder, "xmalloc;cache_add;main", 100, later ? 40 : 10, VMS__BLOCK_KIND__MALLOC);
        add(builder, "load_config;main", 64, 3, VMS__BLOCK_KIND__MALLOC);
        add(builder, later ? "serve;main" : "warm_up;main", later ? 200 : 700, 1, VMS__BLOCK_KIND__MALLOC);
        add(builder, "map_scratch;main", 4096, later ? 2 : 1, VMS__BLOCK_KIND__MAPPING);
        if (sample_interval && later)
            vms_builder_total(builder, &(struct vms_total){.bytes = 9000,
                                                           .count = 9,
                                                           .variance = 10000,
                                                           .stack = vms_test_add_stack(builder, "parse;main")});
        Vms__Heap heap = VMS__HEAP__INIT;
        VMS_SET(&heap, sample_interval, sample_interval);
        vms_builder_heap(builder, &heap);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
}

static int64_t signed_at(json_t *rows, const char *path)
{
    return json_integer_value(vms_test_at(rows, path));
}

START_TEST(changes_are_signed_and_new_and_released_paths_stay)
{
    make_pair(0);
    json_t *rows = CLIENT_JSON("diff", BEFORE, AFTER);
    ck_assert_uint_eq(json_array_size(rows), 4);
    ck_assert_str_eq(vms_test_text(rows, "0.kind"), "mapping");
    ck_assert_int_eq(signed_at(rows, "1.delta_bytes"), 3000);
    ck_assert_int_eq(signed_at(rows, "1.delta_blocks"), 30);
    ck_assert_str_eq(vms_test_text(rows, "1.frames.0.function"), "xmalloc");
    ck_assert_uint_eq(vms_test_number(rows, "2.before_bytes"), 0);
    ck_assert_int_eq(signed_at(rows, "3.delta_bytes"), -700);
    ck_assert_str_eq(vms_test_text(rows, "3.frames.0.function"), "warm_up");
    ck_assert(json_is_false(vms_test_at(rows, "0.estimated")));

    const char *text = RUN_OK(VMCLIENT, "diff", BEFORE, AFTER, "--limit", "3");
    ASSERT_CONTAINS(text, "[mmap] map_scratch");
    ASSERT_CONTAINS(text, "released  warm_up");
    ASSERT_CONTAINS(text, "1 more row with +200 B (");
    ASSERT_CONTAINS(text, "(+2.4 KiB)");
    ASSERT_LACKS(text, "xmalloc");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "diff", AFTER, AFTER), "No stack changed");
    ck_assert_str_eq(RUN_OK(VMCLIENT, "diff", AFTER, AFTER, "--json"), "");
}
END_TEST

START_TEST(each_grouping_has_its_key)
{
    make_pair(0);
    static const struct {
        const char *by, *key;
        int64_t bytes;
    } cases[] = {{"function", "cache_add", 3000},
                 {"image", "/opt/app/server", 4096},
                 {"thread", "worker", 2500},
                 {"class", "Buffer", -500},
                 {"process", "server", 2500}};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        json_t *row = vms_test_find(CLIENT_JSON("diff", BEFORE, AFTER, "--by", cases[i].by), "key", cases[i].key);
        ck_assert_int_eq(signed_at(row, "delta_bytes"), cases[i].bytes);
        ASSERT_CONTAINS(RUN_OK(VMCLIENT, "diff", BEFORE, AFTER, "--by", cases[i].by), cases[i].key);
    }
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("diff", BEFORE, AFTER, "--by", "size"), "0.key"), 100);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "diff", BEFORE, AFTER, "--by", "region"), "lacks the regions");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "diff", BEFORE, AFTER, "--by", "colour"), "region or footprint");
}
END_TEST

START_TEST(a_budget_is_on_net_growth_and_names_the_offenders)
{
    make_pair(0);
    RUN_OK(VMCLIENT, "diff", BEFORE, AFTER, "--fail-over", "2500");
    RUN_OK(VMCLIENT, "diff", AFTER, BEFORE, "--fail-over", "0");
    ASSERT_CONTAINS(RUN_FAILS(3, VMCLIENT, "diff", BEFORE, AFTER, "--fail-over", "2499"),
                    "rises: cache_add (+2.9 KiB), serve (+200 B)");
    /* Blocks and mappings are only a sixth of the footprint's growth. */
    ASSERT_LACKS(RUN_FAILS(3, VMCLIENT, "diff", BEFORE, AFTER, "--fail-over", "30K", "--metric", "footprint"), "rises");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "diff", BEFORE, AFTER, "--fail-over", "1G", "--metric", "peak"), "unknown");
}
END_TEST

START_TEST(estimates_are_marked)
{
    make_pair(512);
    json_t *rows = CLIENT_JSON("diff", BEFORE, AFTER);
    ck_assert(json_is_true(vms_test_at(rows, "0.estimated")) && json_is_false(vms_test_at(rows, "1.estimated")));
    ck_assert_uint_eq(vms_test_number(rows, "0.margin"), 196);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "diff", BEFORE, AFTER), "~+8.8 KiB");
    ASSERT_CONTAINS(RUN_FAILS(3, VMCLIENT, "diff", BEFORE, AFTER, "--fail-over", "1K"), "an estimated");
}
END_TEST

START_TEST(a_massif_snapshot_without_a_tree_names_the_nearest_with_one)
{
    char *text = FORMAT("desc: (none)\ncmd: app\ntime_unit: ms\n");
    for (int i = 0; i < 6; i++) {
        int bytes = 100 * (i + 1);
        text = FORMAT("%s#-----------\nsnapshot=%d\n#-----------\ntime=%d\nmem_heap_B=%d\nmem_heap_extra_B=0\n"
                      "mem_stacks_B=0\nheap_tree=%s\n",
                      text, i, 500 * i, bytes,
                      i % 5 ? "empty"
                            : FORMAT("detailed\nn1: %d (heap allocation functions) malloc/new/new[], "
                                     "--alloc-fns, etc.\n n0: %d 0x1: load (app.c:3)",
                                     bytes, bytes));
    }
    vms_test_write_file("massif.out", text, strlen(text));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "diff", "./massif.out@0", "./massif.out@3"),
                    "./massif.out@3 has no call tree; the nearest with one is ./massif.out@5");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "diff", "./massif.out@2", "./massif.out@5"), "one is ./massif.out@0");
    json_t *rows = CLIENT_JSON("diff", "./massif.out@0", "./massif.out@5");
    ck_assert_int_eq(signed_at(rows, "0.delta_bytes"), 500);
    ck_assert(json_is_null(vms_test_at(rows, "0.delta_blocks")));
    rows = CLIENT_JSON("diff", "./massif.out@1", "./massif.out@3", "--by", "process");
    ck_assert_int_eq(signed_at(rows, "0.delta_bytes"), 200);
    rows = CLIENT_JSON("growth", "./massif.out");
    ck_assert_double_eq_tol(json_number_value(vms_test_at(rows, "0.bytes_per_second")), 200, 0.01);
}
END_TEST

/* A diff from the fixture to a copy in which `old` is replaced by text as long. */
static json_t *diff_edited(const char *fixture, const char *old, const char *replacement)
{
    const char *path = FORMAT("%s/tests/fixtures/apple/%s", VMS_SOURCE_DIR, fixture);
    char *text = vms_test_read_file(path, NULL);
    for (char *at = text; (at = strstr(at, old));)
        for (const char *from = replacement; *from;)
            *at++ = *from++;
    vms_test_write_file("edited.txt", text, strlen(text));
    return CLIENT_JSON("diff", path, "./edited.txt");
}

START_TEST(the_texts_of_vmmap_and_heap_are_compared_by_what_they_have)
{
    json_t *rows = diff_edited("vmmap.txt", "1.5M", "2.5M");
    ck_assert_str_eq(vms_test_text(rows, "0.key"), "MALLOC_NANO");
    ck_assert_int_eq(signed_at(rows, "0.delta_bytes"), 1 << 20);
    rows = diff_edited("heap.txt", "CFString", "CFNumber");
    ck_assert_str_eq(vms_test_text(rows, "0.by"), "class");
    ck_assert_int_eq(signed_at(rows, "0.delta_bytes"), 48);
    ck_assert_int_eq(signed_at(rows, "1.delta_bytes"), -48);
}
END_TEST

VMS_SUITE(a_massif_snapshot_without_a_tree_names_the_nearest_with_one,
          the_texts_of_vmmap_and_heap_are_compared_by_what_they_have,
          changes_are_signed_and_new_and_released_paths_stay, each_grouping_has_its_key,
          a_budget_is_on_net_growth_and_names_the_offenders, estimates_are_marked)
