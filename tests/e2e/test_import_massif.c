/* vmclient on massif files: real ones, and small ones that differ from a good one in one way. */
#include "common/base/buffer.h"
#include "common/base/units.h"
#include "tests/support/process.h"
#include "tests/support/samples.h"

#define HEADER "desc: --time-unit=B\ncmd: /opt/app/server --port 1\ntime_unit: B\n"
#define SNAPSHOT(number, heap, kind)                                                         \
    "#-----------\nsnapshot=" #number "\n#-----------\ntime=" #number "0\nmem_heap_B=" #heap \
    "\nmem_heap_extra_B=8\nmem_stacks_B=2\nheap_tree=" kind "\n"
#define ROOT " (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n"

/* The root of its tree is on line 20. */
// clang-format off
static const char good[] = HEADER SNAPSHOT(0, 0, "empty") SNAPSHOT(1, 5000000900, "peak")
    "n4: 5000000900" ROOT
    " n2: 5000000000 0x4005D8: ns::make(int, void (*)(int)) const (pool (old).cc:12)\n"
    "  n0: 4000000000 0x400600: main (main.c:3)\n"
    "  n0: 1000000000 in 2 places, all below massif's threshold (01.00%)\n"
    " n0: 500 0x400700: twin(int) (in /opt/lib (x86)/libtwin.so)\n"
    " n0: 300 0x400710: twin(int) (in /opt/lib (x86)/libtwin.so)\n"
    " n0: 100 0x7F00: ???\n"
    SNAPSHOT(2, 5000001000, "empty");
// clang-format on

static const char *write_text(const char *text)
{
    vms_test_write_file("massif.out", text, strlen(text));
    return "./massif.out";
}

static char *replace(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    ck_assert_msg(at, "no %s", old);
    return FORMAT("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

static uint64_t marked(json_t *rows, const char *flag)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_is_true(vms_test_at(json_array_get(rows, i), flag)))
            return i;
    return VMS_UNKNOWN;
}

static uint64_t count_trees(json_t *rows)
{
    uint64_t trees = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *missing = vms_test_find(vms_test_at(json_array_get(rows, i), "missing"), "what", "stacks");
        trees += !missing || !strstr(vms_test_text(missing, "why"), "kept no tree");
    }
    return trees;
}

SAMPLE_TEST(every_file_has_the_expected_figures)
{
    for (struct vms_test_sample sample = {.table = "EXPECTED.tsv", .folder = "massif/"};
         vms_test_next_sample(&sample);) {
        if (strstr(sample.path, "missing-children")) {
            ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", sample.path), ".out:9: this node announces 25 children");
            continue;
        }
        json_t *rows = CLIENT_JSON("show", sample.path);
        uint64_t peak = marked(rows, "recorded_peak"), highest = marked(rows, "highest_total");
        ck_assert_uint_eq(json_array_size(rows), vms_test_expected(&sample, "snapshots"));
        ck_assert_uint_eq(count_trees(rows), vms_test_expected(&sample, "detailed_snapshots"));
        ck_assert_uint_eq(peak, vms_test_expected(&sample, "peak_index"));
        ck_assert_uint_eq(highest, vms_test_expected(&sample, "highest_total_index"));
        ck_assert_uint_eq(vms_test_number(json_array_get(rows, highest), "total"),
                          vms_test_expected(&sample, "highest_total_bytes"));
        if (peak == VMS_UNKNOWN)
            continue;
        json_t *stacks = CLIENT_JSON("top", sample.path);
        uint64_t bytes = 0;
        for (size_t i = 0; i < json_array_size(stacks); i++)
            bytes += vms_test_number(json_array_get(stacks, i), "bytes");
        ck_assert_uint_eq(bytes, vms_test_expected(&sample, "peak_heap_bytes"));
    }
}

START_TEST(the_recorded_peak_stands_for_the_file)
{
    json_t *rows = CLIENT_JSON("show", write_text(good));
    ck_assert_uint_eq(marked(rows, "recorded_peak"), 1);
    ck_assert_uint_eq(marked(rows, "highest_total"), 2);
    ck_assert_uint_eq(vms_test_number(rows, "1.total"), 5000000910);
    ck_assert_uint_eq(vms_test_number(rows, "1.heap.extra"), 8);
    ck_assert_uint_eq(vms_test_number(rows, "1.stacks"), 2);
    ck_assert_uint_eq(vms_test_number(rows, "1.elapsed"), 10);
    ck_assert_str_eq(vms_test_text(rows, "1.process.name"), "server");
    ck_assert(json_is_null(vms_test_at(rows, "1.heap.blocks")));
    const char *table = RUN_OK(VMCLIENT, "show", "./massif.out");
    ASSERT_CONTAINS(table, "20 B");
    ASSERT_CONTAINS(table, "./massif.out@1");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", "./massif.out@2"), "nearest snapshot with a tree is ./massif.out@1");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "diff", "./massif.out", "./massif.out@2"), "with one is ./massif.out@1");
}
END_TEST

START_TEST(nodes_become_stacks_leaf_first)
{
    json_t *rows = CLIENT_JSON("top", write_text(good));
    ck_assert_uint_eq(json_array_size(rows), 4);
    ASSERT_LACKS(RUN_OK(VMCLIENT, "top", "./massif.out"), "? blocks");
    ck_assert_uint_eq(vms_test_number(rows, "0.bytes"), 4000000000);
    ck_assert_str_eq(vms_test_text(rows, "0.frames.0.function"), "ns::make(int, void (*)(int)) const");
    ck_assert_str_eq(vms_test_text(rows, "0.frames.0.file"), "pool (old).cc");
    ck_assert_uint_eq(vms_test_number(rows, "0.frames.0.line"), 12);
    ck_assert_str_eq(vms_test_text(rows, "0.frames.1.function"), "main");
    ck_assert_str_eq(vms_test_text(rows, "1.frames.1.function"), "(below massif's threshold)");
    ck_assert_uint_eq(vms_test_number(rows, "2.bytes"), 800);
    ck_assert_str_eq(vms_test_text(rows, "2.frames.0.image"), "/opt/lib (x86)/libtwin.so");
    ck_assert_ptr_null(vms_test_text(rows, "3.frames.0.function"));
    ck_assert_str_eq(vms_test_text(rows, "3.frames.0.address"), "0x7f00");
    RUN_OK(VMCLIENT, "download", "./massif.out", "-o", "copy.vmsnap");
    ck_assert(json_equal(CLIENT_JSON("top", "./copy.vmsnap@peak"), rows));
}
END_TEST

START_TEST(line_ends_marks_and_blanks_change_nothing)
{
    static const struct {
        const char *start, *line_end;
        bool wide;
    } forms[] = {{"\xef\xbb\xbf", "\r\n", false},
                 {"\n\n", " \t\n\n", false},
                 {"", "\r", false},
                 {"  ", "\n  ", false},
                 {"\xff\xfe", "\r\n", true}};
    json_t *expected = CLIENT_JSON("top", write_text(good));
    for (size_t i = 0; i < VMS_COUNT(forms); i++) {
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
        vms_buffer_puts(&text, forms[i].start);
        for (const char *at = good; *at; at++)
            for (const char *piece = *at == '\n' ? forms[i].line_end : FORMAT("%c", *at); *piece; piece++)
                vms_buffer_append(&text, (char[]){*piece, 0}, 1 + forms[i].wide);
        vms_test_write_file("other.out", text.data, text.size);
        ck_assert(json_equal(CLIENT_JSON("top", "./other.out"), expected));
    }
}
END_TEST

static void append_utf16(struct vms_buffer *text, const char *ascii)
{
    for (; *ascii; ascii++)
        vms_buffer_append(text, (char[]){0, *ascii}, 2);
}

/* The two lengths of padding put a pair of surrogates across the end of a chunk. */
START_TEST(utf16_keeps_every_character_and_says_where_it_is_damaged)
{
    enum { PAIRS = 20000 };
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    for (int padding = 0; padding < 2; padding++) {
        text.size = 0;
        vms_buffer_puts(&text, "\xfe\xff");
        append_utf16(&text, FORMAT("desc: %*s", padding, ""));
        for (int i = 0; i < PAIRS; i++)
            vms_buffer_puts(&text, "\xd8\x3d\xde\x01");
        append_utf16(&text, "\ncmd: ./");
        vms_buffer_puts(&text, "\x20\xac\xd8\x3d\xde\x01");
        append_utf16(&text, "\ntime_unit: i\n" SNAPSHOT(0, 100, "empty"));
        vms_buffer_puts(&text, "\xd8");
        vms_test_write_file("wide.out", text.data, text.size);
        ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "./wide.out"), "0.process.name"), "€😁");
    }
    text.data[4] = (char)0xdc;
    vms_test_write_file("wide.out", text.data, text.size);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "./wide.out"), "UTF-16, but has no valid character at byte 4");
}
END_TEST

START_TEST(heaptrack_and_xtree_files_say_what_they_lack)
{
    const char *body = SNAPSHOT(0, 100, "detailed") "n1: 100" ROOT " n0: 40 0x10: grow (/lib/libgrow.so)\n";
    write_text(FORMAT("%sdesc: heaptrack\ncmd: ./app\ntime_unit: s\n", replace(body, "time=00", "time=0.25")));
    json_t *rows = CLIENT_JSON("show", "./massif.out");
    ck_assert_double_eq(json_real_value(vms_test_at(rows, "0.elapsed")), 0.25);
    ck_assert_str_eq(vms_test_text(rows, "0.process.name"), "app");
    ASSERT_CONTAINS(vms_test_text(rows, "0.missing.0.why"), "no stack for 60 B");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("top", "./massif.out"), "1.frames.0.image"), "/lib/libgrow.so");

    const char *bytes = SNAPSHOT(0, 5, "detailed") "n1: 5 curB : currently allocated Bytes\n n0: 5 0x10: main\n";
    const char *blocks = SNAPSHOT(1, 9, "detailed") "n1: 9 totBk : total allocated Blocks\n n0: 9 0x10: main\n";
    write_text(FORMAT("desc: xtree.produce_report\ncmd: ./app\ntime_unit: ms\n%s%s", bytes, blocks));
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("top", "./massif.out"), "0.bytes"), 5);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "./massif.out@1"), "total allocated Blocks");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "./massif.out"), "total allocated Blocks");
}
END_TEST

START_TEST(a_wrong_file_is_refused_with_line_and_cause)
{
    static const char *const cases[][3] = {
        {"n4:", "n5:", ":20: this node announces 5 children, but has 4"},
        {"n4:", "n3:", ":26: this node is one more"},
        {" n2:", " n3:", ":21: this node announces 3 children, but has 2"},
        {" n2:", " n1:", ":23: this node is indented as a child"},
        {"n0: 500", "n0: 501", ":26: the children of the node on line 20 hold more"},
        {"n4: 5000000900", "n4: 5000000901", ":20: the tree holds 5000000901 bytes"},
        {"n0: 300", "n0: -300", ":25: expected a whole number"},
        {"n0: 100 0x7F00: ???", "n0: 10", ":26: expected a node with a label"},
        {" n0: 300", "stray\n n0: 300", ":25: expected a node, but found \"stray\""},
        {"=5000001000", "=18446744073709551616", ":31: the number 18446744073709551616 overflows"},
        {"=5000001000", "=9223372036854775807", ":33: the sum of heap, extra and stacks overflows"},
        {"=5000001000", "=5,000", ":31: \"mem_heap_B=5,000\" is not a whole number"},
        {"time=10", "time=1x", ":15: \"time=1x\" is not a time"},
        {"mem_stacks_B=2\n", "", ":10: expected mem_stacks_B="},
        {"heap_tree=peak", "heap_tree=full", ":19: expected heap_tree="},
        {"heap_tree=empty", "heap_tree=detailed", ":13: expected the root"},
        {"snapshot=2", "snapshot=1", ":28: snapshot 1 follows snapshot 1"},
        {"time_unit: B", "time_unit: h", ":3: expected time_unit: i, ms, B or s"},
        {"time_unit: B\n", "", ":4: expected time_unit:"},
        {"time_unit: B\n", "time_unit: B\n" HEADER, ":4: the file has a second header"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_test_result result = RUN(VMCLIENT, "show", write_text(replace(good, cases[i][0], cases[i][1])));
        ck_assert_int_eq(result.status, 1);
        ck_assert_str_eq(result.out, "");
        ASSERT_CONTAINS(result.err, FORMAT("./massif.out%s", cases[i][2]));
    }
    const char *cut = FORMAT("%.*s", (int)(strstr(good, "mem_heap_B=5000001000") - good), good);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", write_text(cut)), ":30: the file ends where mem_heap_B=");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", write_text(HEADER)), "the file ends where snapshot=");
}
END_TEST

static const char *write_chain(int depth)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_puts(&text, HEADER SNAPSHOT(0, 1, "peak") "n1: 1" ROOT);
    for (int level = 1; level <= depth; level++)
        vms_buffer_printf(&text, "%*sn%d: 1 0x10: again\n", level, "", level < depth);
    return write_text(vms_buffer_text(&text));
}

START_TEST(limits_are_refused)
{
    ck_assert_uint_eq(json_array_size(vms_test_at(CLIENT_JSON("top", write_chain(4096)), "0.frames")), 4096);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", write_chain(4097)), ":4109: the tree is over the limit of 4,096");
    write_text(replace(good, "main (", FORMAT("%*s(", 1 << 20, "main")));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "./massif.out"), ":22: the line is longer than 1 MiB");

    FILE *file = fopen("massif.out", "w");
    ck_assert_ptr_nonnull(file);
    for (int i = 0; i <= 1000000; i++)
        fprintf(file, "snapshot=%d\ntime=0\nmem_heap_B=0\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=empty\n", i);
    ck_assert_int_eq(fclose(file), 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "./massif.out"),
                    ":6000001: the file is over the limit of 1 million");
}
END_TEST

VMS_SUITE(ON_BOTH(every_file_has_the_expected_figures), the_recorded_peak_stands_for_the_file,
          nodes_become_stacks_leaf_first, line_ends_marks_and_blanks_change_nothing,
          utf16_keeps_every_character_and_says_where_it_is_damaged, heaptrack_and_xtree_files_say_what_they_lack,
          a_wrong_file_is_refused_with_line_and_cause, limits_are_refused)
