/* vmclient export, with each format read by the program that it is for. */
#include <signal.h>
#include <sys/stat.h>

#include "tests/support/holder.h"
#include "tests/support/made_snapshot.h"
#include "tests/support/samples.h"

#define FIXTURE(name) (VMS_SOURCE_DIR "/tests/fixtures/apple/" name)
#define NEED(program) SKIP_UNLESS(RUN("sh", "-c", "command -v " program).status == 0, program " is not installed")
#define EXPORT(snap, format, path, ...) RUN_OK(VMCLIENT, "export", snap, "--format", format, "-o", path, ##__VA_ARGS__)
#define PPROF(...) RUN_OK("go", "tool", "pprof", __VA_ARGS__)

static char *query(const char *sql)
{
    return RUN_OK("sqlite3", "-bail", "out.db", sql);
}

/* Its heap is 3,000 bytes of listed blocks, `more` as a total, and 24 with no stack. */
static void add_server(struct vms_builder *builder, uint64_t pid, uint64_t more, uint64_t sample_interval)
{
    vms_test_add_process(builder, pid, "server", 1 << 20);
    uint32_t thread = vms_builder_thread(builder, 9, "it's a worker");
    uint32_t grow = vms_test_add_stack(builder, "grow;load;main");
    struct vms_block block = {.address = 0x1000, .size = 1000, .age_ns = VMS_SECOND, .stack = grow, .thread = thread};
    vms_test_add_blocks(builder, block, 3);
    block.address = UINT64_C(0xffff800000000000);
    block.size = 65536;
    block.kind = VMS__BLOCK_KIND__MAPPING;
    block.stack = vms_test_add_stack(builder, "map_arena;main");
    vms_builder_block(builder, &block);
    vms_builder_total(
        builder, &(struct vms_total){.bytes = more, .count = 2, .stack = vms_test_add_stack(builder, "grow;load")});
    vms_builder_total(builder, &(struct vms_total){.bytes = 24, .count = 1});
    Vms__Frame awkward = VMS__FRAME__INIT;
    awkward.function = vms_borrow("spin<[u8; 4]>\n");
    uint32_t frame = vms_builder_frame(builder, &awkward);
    uint32_t spin = vms_builder_stack(builder, &frame, 1, vms_test_add_stack(builder, "+1a"));
    vms_builder_total(
        builder, &(struct vms_total){.count = 7, .kind = VMS__BLOCK_KIND__CPU_SAMPLE, .thread = thread, .stack = spin});
    Vms__Heap heap = VMS__HEAP__INIT;
    VMS_SET(&heap, sample_interval, sample_interval);
    vms_builder_heap(builder, &heap);
}

/* A series whose second snapshot is the largest, and whose last has two processes if asked. */
static const char *make_series(bool two_processes, uint64_t sample_interval)
{
    struct vms_builder *builder = vms_test_file_begin("app.vmsnap");
    static const uint64_t more[] = {100, 5000000000, 500};
    for (size_t i = 0; i < VMS_COUNT(more); i++) {
        vms_test_snapshot_begin(builder, false);
        add_server(builder, 41, more[i], sample_interval);
        if (two_processes && i == 2)
            add_server(builder, 42, 600, sample_interval);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
    return "./app.vmsnap";
}

START_TEST(pprof_keeps_heap_mappings_and_samples_apart)
{
    NEED("go");
    const char *snap = make_series(false, 0);
    for (int with_tags = 0; with_tags < 2; with_tags++) {
        EXPORT(snap, "pprof", "out.pb.gz", with_tags ? "--with-tags" : NULL);
        ASSERT_CONTAINS(PPROF("-top", "-unit=B", "out.pb.gz"), "of 3524B total");
        ASSERT_CONTAINS(PPROF("-top", "-inuse_objects", "out.pb.gz"), "of 6 total");
        ASSERT_CONTAINS(PPROF("-top", "-unit=B", "-sample_index=mapped", "out.pb.gz"), "of 65536B total");
        ASSERT_CONTAINS(PPROF("-top", "-sample_index=samples", "out.pb.gz"), "of 7 total");
    }
    const char *raw = PPROF("-raw", "out.pb.gz");
    ASSERT_CONTAINS(raw, "inuse_objects/count inuse_space/bytes");
    ASSERT_CONTAINS(raw, "address:[0x13e8] thread:[it's a worker[9]]");
    ASSERT_CONTAINS(raw, "bytes:[1000 bytes] timestamp:[1699999999000000000 nanoseconds]");
    ASSERT_CONTAINS(raw, "/opt/app/server beef");
    ASSERT_CONTAINS(raw, "grow src/app.c:7");
    ASSERT_CONTAINS(raw, "server+0x1a");

    EXPORT(make_series(true, 4096), "pprof", "out.pb.gz");
    const char *top = PPROF("-top", "-unit=B", "-tagfocus=process=server.42", "out.pb.gz");
    ASSERT_CONTAINS(top, "accounting for 3624B");
    ASSERT_CONTAINS(top, "estimates, from a sample every 4");
}
END_TEST

/* Exact with mappings, sampled without, and from massif, which knows neither mappings nor counts. */
START_TEST(any_two_heaps_can_be_compared_by_pprof)
{
    NEED("go");
    struct vms_builder *builder = vms_test_file_begin("app.vmsnap");
    for (uint64_t is_sampled = 0; is_sampled < 2; is_sampled++) {
        vms_test_snapshot_begin(builder, false);
        vms_test_add_process(builder, 41, "server", 1 << 20);
        struct vms_total total = {
            .bytes = 1000 << is_sampled, .count = 1, .stack = vms_test_add_stack(builder, "grow")};
        vms_builder_total(builder, &total);
        total.kind = VMS__BLOCK_KIND__MAPPING;
        if (!is_sampled)
            vms_builder_total(builder, &total);
        Vms__Heap heap = VMS__HEAP__INIT;
        VMS_SET(&heap, sample_interval, is_sampled * 512);
        vms_builder_heap(builder, &heap);
        vms_test_snapshot_end(builder);
    }
    vms_test_file_finish();
    const char *massif = "desc: (none)\ncmd: server\ntime_unit: i\n#-----------\nsnapshot=0\n#-----------\n"
                         "time=0\nmem_heap_B=4000\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=peak\n"
                         "n1: 4000 (heap allocation functions)\n n0: 4000 0x1: grow (app.c:1)\n";
    vms_test_write_file("massif.out", massif, strlen(massif));
    EXPORT("./app.vmsnap@0", "pprof", "exact.pb.gz");
    EXPORT("./app.vmsnap@1", "pprof", "sampled.pb.gz");
    EXPORT("./massif.out", "pprof", "massif.pb.gz");
    const char *top = PPROF("-top", "-unit=B", "-inuse_space", "-diff_base=exact.pb.gz", "sampled.pb.gz");
    ASSERT_CONTAINS(top, "accounting for 1000B");
    top = PPROF("-top", "-unit=B", "-diff_base=exact.pb.gz", "massif.pb.gz");
    ASSERT_CONTAINS(top, "accounting for 3000B");
    ASSERT_CONTAINS(top, "inuse_objects is unknown, not 0");
    ASSERT_CONTAINS(top, "mapped is unknown, not 0");
    const char *raw = PPROF("-raw", "exact.pb.gz");
    ASSERT_CONTAINS(raw, "PeriodType: space bytes");
    ASSERT_LACKS(raw, "unknown");
}
END_TEST

START_TEST(ms_print_reads_a_series)
{
    NEED("ms_print");
    struct vms_test_result result = RUN(VMCLIENT, "export", make_series(false, 0), "--format", "massif", "-o", "out");
    ASSERT_CONTAINS(result.err, "64.0 KiB of raw mappings is not counted as heap");
    const char *report = RUN_OK("ms_print", "out");
    ASSERT_CONTAINS(report, "Detailed snapshots: [0, 1 (peak), 2]");
    ASSERT_CONTAINS(report, "extra-heap is unknown");
    ASSERT_CONTAINS(report, "(5,000,003,000B) 0x0: grow (src/app.c:7)");
    ASSERT_CONTAINS(report, "(3,000B) 0x0: main (src/app.c:7)");
}
END_TEST

static const char *sorted_stacks(const char *snap)
{
    EXPORT(snap, "folded", "stacks.txt");
    return RUN_OK("env", "LC_ALL=C", "sort", "stacks.txt");
}

START_TEST(massif_comes_back_as_it_went)
{
    EXPORT(make_series(false, 0), "massif", "out");
    ck_assert_str_eq(sorted_stacks("./out"), sorted_stacks("./app.vmsnap@peak"));
    ck_assert_str_eq(sorted_stacks("./out@2"), sorted_stacks("./app.vmsnap"));
}
END_TEST

SAMPLE_TEST(a_massif_file_is_exported_unchanged)
{
    const char *file = SAMPLE(OWN_OR_REAL("massif/above-4-GiB.out", "massif/msparser-time-B-87.out"));
    EXPORT(file, "massif", "out");
    ck_assert_str_eq(sorted_stacks("./out"), sorted_stacks(file));
    json_t *before = CLIENT_JSON("show", file), *after = CLIENT_JSON("show", "./out");
    static const char *const fields[] = {"elapsed", "elapsed_unit", "heap", "total", "recorded_peak"};
    for (size_t i = 0; i < json_array_size(before); i++)
        for (size_t j = 0; j < VMS_COUNT(fields); j++)
            ck_assert(json_equal(vms_test_at(json_array_get(before, i), fields[j]),
                                 vms_test_at(json_array_get(after, i), fields[j])));
}

START_TEST(folded_stacks_hold_one_measure)
{
    const char *snap = make_series(true, 0);
    const char *piped =
        RUN_OK("sh", "-c", "\"$0\" export $1 --format folded -o /dev/stdout --process 41 | cat", VMCLIENT, snap);
    ck_assert_str_eq(piped, "load;grow 500\n(no stack) 24\nmain;load;grow 3000\n");
    EXPORT(snap, "folded", "out", "--measure", "mappings");
    ck_assert_str_eq(vms_test_read_file("out", NULL),
                     "server[41];main;map_arena 65536\nserver[42];main;map_arena 65536\n");
    EXPORT(snap, "folded", "out", "--measure", "samples", "--process", "42");
    ck_assert_str_eq(vms_test_read_file("out", NULL), "it's a worker[9];server+0x1a;spin<[u8: 4]>\\x0a 7\n");
    EXPORT(snap, "folded", "out", "--measure", "blocks");
    ASSERT_CONTAINS(vms_test_read_file("out", NULL), "server[42];main;load;grow 3\n");

    EXPORT(FIXTURE("sample.txt"), "folded", "out");
    ASSERT_CONTAINS(vms_test_read_file("out", NULL), ";main;");
    EXPORT(FIXTURE("heap.txt"), "folded", "out");
    ASSERT_CONTAINS(vms_test_read_file("out", NULL), "[Note] 96\n");
    ASSERT_CONTAINS(RUN(VMCLIENT, "export", make_series(false, 4096), "--format", "folded", "-o", "out").err,
                    "estimates");
}
END_TEST

START_TEST(sqlite3_answers_questions)
{
    NEED("sqlite3");
    vms_test_write_file("out.db", "older", 5);
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("export", make_series(true, 0), "--format", "sqlite", "-o", "out.db"),
                                      "0.snapshots"),
                      3);
    ck_assert_str_eq(query("PRAGMA integrity_check; PRAGMA foreign_key_check"), "ok\n");
    ck_assert_str_eq(
        query("SELECT snapshot, pid, heap_bytes, sum(bytes), quote(heap_extra) FROM totals JOIN processes "
              "ON id = process WHERE kind = 'malloc' GROUP BY id"),
        "0|41|3124|3124|NULL\n1|41|5000003024|5000003024|NULL\n2|41|3524|3524|NULL\n2|42|3624|3624|NULL\n");
    ck_assert_str_eq(query("SELECT printf('%x', address), size, threads.name, function FROM blocks JOIN stack_frames "
                           "USING (stack) JOIN threads ON threads.id = thread WHERE blocks.process = 4 AND "
                           "kind = 'mapping' ORDER BY depth"),
                     "ffff800000000000|65536|it's a worker|map_arena\nffff800000000000|65536|it's a worker|main\n");
    ck_assert_str_eq(query("SELECT quote(bytes), count FROM totals WHERE kind = 'cpu' AND process = 1"), "NULL|7\n");

    const char *docs = strstr(vms_test_read_file(VMS_SOURCE_DIR "/docs/formats.md", NULL), "### SQLite");
    char *columns = query("SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c");
    for (char *table; (table = strsep(&columns, "|")) && columns;) {
        const char *row = strstr(docs, FORMAT("\n| `%s` |", table)), *column = strsep(&columns, "\n");
        ck_assert_msg(row, "%s is not documented", table);
        ASSERT_CONTAINS(FORMAT("%.*s", (int)strcspn(row + 1, "\n"), row), FORMAT("`%s`", column));
    }

    EXPORT(FIXTURE("vmmap.txt"), "sqlite", "out.db");
    ck_assert_str_eq(
        query("SELECT sum(size) FROM regions"),
        FORMAT("%ju\n", (uintmax_t)vms_test_number(CLIENT_JSON("show", FIXTURE("vmmap.txt")), "0.regions.virtual")));
}
END_TEST

START_TEST(a_sampled_block_counts_as_what_it_stands_for)
{
    struct vms_builder *builder = vms_test_file_begin("sampled.vmsnap");
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 41, "server", 1 << 20);
    struct vms_block block = {
        .address = 0x1000, .size = 64, .weight = 6400, .stack = vms_test_add_stack(builder, "grow")};
    vms_test_add_blocks(builder, block, 2);
    Vms__Heap heap = VMS__HEAP__INIT;
    VMS_SET(&heap, sample_interval, 6400);
    vms_builder_heap(builder, &heap);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
    ck_assert_str_eq(sorted_stacks("./sampled.vmsnap"), "grow 12800\n");

    NEED("sqlite3");
    EXPORT("./sampled.vmsnap", "sqlite", "out.db");
    ck_assert_str_eq(
        query("SELECT sum(size), sum(stands_for) FROM blocks; SELECT bytes, count, variance > 0 FROM totals; "
              "SELECT sample_interval FROM processes"),
        "128|12800\n12800|200|1\n6400\n");
    NEED("go");
    EXPORT("./sampled.vmsnap", "pprof", "out.pb.gz", "--with-tags");
    ASSERT_CONTAINS(PPROF("-top", "-inuse_objects", "-tagfocus=bytes=64B", "out.pb.gz"),
                    "accounting for 200, 100% of 200 total");
}
END_TEST

START_TEST(a_live_process_gives_its_contents_and_its_profile)
{
    NEED_TO_READ_OTHERS();
    RUN_OK(VMCLIENT, "take", vms_test_holder_start(true, 0).pid, "--name", "live", "--with-contents");
    json_t *largest = CLIENT_JSON("blocks", "live", "--largest", "--limit", "1");
    EXPORT("live", "contents", "blocks/");
    size_t size;
    const char *bytes = vms_test_read_file(FORMAT("blocks/%s", vms_test_text(largest, "0.address")), &size);
    ck_assert_uint_eq(size, HOLDER_LARGE_SIZE);
    size_t same = 0;
    while (same < size && (unsigned char)bytes[same] == holder_byte(same))
        same++;
    ck_assert_uint_eq(same, size);
    struct stat status;
    ck_assert(stat("blocks", &status) == 0 && (status.st_mode & 077) == 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "export", "live", "--format", "contents", "-o", "blocks"),
                    "not an empty folder");
    RUN_FAILS(1, "sh", "-c", "ulimit -f 1000; exec \"$0\" export live --format contents -o cut", VMCLIENT);
    ASSERT_LACKS(RUN_OK("ls", "-A"), "cut");

    NEED("go");
    EXPORT("live", "pprof", "out.pb.gz", "--with-tags");
    uintmax_t heap = vms_test_number(CLIENT_JSON("show", "live"), "0.heap.bytes");
    ASSERT_CONTAINS(PPROF("-top", "-unit=B", "out.pb.gz"), FORMAT("of %juB total", heap));
}
END_TEST

START_TEST(a_signal_leaves_no_part_of_a_folder)
{
    enum { BLOCKS = 200000 }; /* far more than are written before the signal */
    struct vms_builder *builder = vms_test_file_begin("many.vmsnap");
    vms_test_snapshot_begin(builder, true);
    vms_test_add_process(builder, 1, "server", VMS_UNKNOWN);
    vms_test_add_blocks(builder, (struct vms_block){.address = 16, .size = 16}, BLOCKS);
    for (uint64_t i = 1; i <= BLOCKS; i++)
        vms_builder_contents(builder, 16 * i, 0, "sixteen letters.", 16);
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();

    struct vms_test_process *client = START(VMCLIENT, "export", "./many.vmsnap", "--format", "contents", "-o", "cut");
    RUN_OK("sh", "-c", "until test -e cut*/0x10; do :; done");
    ck_assert_int_eq(vms_test_finish(client, SIGTERM).status, 128 + SIGTERM);
    ASSERT_LACKS(RUN_OK("ls", "-A"), "cut");
}
END_TEST

START_TEST(what_cannot_be_exported_leaves_nothing_behind)
{
    const char *snap = make_series(false, 0);
    EXPORT(snap, "massif", "massif.out");
    static const struct {
        int status;
        const char *snap, *format, *option, *message;
    } cases[] = {
        {2, "./app.vmsnap", "svg", NULL, "\"svg\" is not a format"},
        {2, "./app.vmsnap", "folded", "--with-tags", "goes only with --format pprof"},
        {2, "./app.vmsnap", "folded", "--measure=time", "not a measure"},
        {1, "./app.vmsnap", "contents", NULL, "--with-contents"},
        {1, "./massif.out", "pprof", "--with-tags", "lacks the blocks"},
        {1, "./massif.out", "folded", "--measure=blocks", "lacks the block counts"},
        {1, "./massif.out", "folded", "--measure=mappings", "lacks the mappings"},
        {1, "./massif.out", "folded", "--measure=samples", "lacks the CPU samples"},
        {1, FIXTURE("sample.txt"), "massif", NULL, "lacks the heap"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++)
        ASSERT_CONTAINS(RUN_FAILS(cases[i].status, VMCLIENT, "export", cases[i].snap, "-o", "result", "--format",
                                  cases[i].format, cases[i].option),
                        cases[i].message);
    const char *left = RUN_OK("ls", "-A");
    ASSERT_LACKS(left, "result");
    ASSERT_LACKS(left, "partial");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "export", snap, "--format", "pprof", "-o", snap), "would replace");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "export", snap, "--format", "sqlite", "-o", "/dev/null"),
                    "cannot be written");
    RUN_FAILS(1, "sh", "-c", "ulimit -f 8; exec \"$0\" export ./app.vmsnap --format sqlite -o result", VMCLIENT);
    ck_assert_int_ne(access("result", F_OK), 0);
}
END_TEST

VMS_SUITE(a_signal_leaves_no_part_of_a_folder, pprof_keeps_heap_mappings_and_samples_apart,
          any_two_heaps_can_be_compared_by_pprof, ms_print_reads_a_series, massif_comes_back_as_it_went,
          ON_BOTH(a_massif_file_is_exported_unchanged), folded_stacks_hold_one_measure, sqlite3_answers_questions,
          a_sampled_block_counts_as_what_it_stands_for, a_live_process_gives_its_contents_and_its_profile,
          what_cannot_be_exported_leaves_nothing_behind)
