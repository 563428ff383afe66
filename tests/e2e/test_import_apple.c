/* vmclient on the saved output of Apple's tools, from files and pipes. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/os.h"
#include "tests/support/apple_text.h"
#include "tests/support/process.h"
#include "tests/support/samples.h"

#define FIXTURE(name) (VMS_SOURCE_DIR "/tests/fixtures/apple/" name)

SAMPLE_TEST(every_vmmap_report_has_the_expected_regions)
{
    for (struct vms_test_sample sample = {.table = "EXPECTED.tsv", .folder = "vmmap/"};
         vms_test_next_sample(&sample);) {
        uint64_t placed = 0, bytes = 0, unplaced = 0;
        size_t i;
        json_t *row, *rows = CLIENT_JSON("regions", sample.path);
        ck_assert_uint_gt(json_array_size(rows), 0);
        json_array_foreach(rows, i, row)
        {
            const char *start = vms_test_text(row, "start");
            placed += start != NULL;
            bytes += start ? strtoull(vms_test_text(row, "end"), NULL, 16) - strtoull(start, NULL, 16) : 0;
            unplaced += !start && vms_test_text(row, "protection");
        }
        ck_assert_uint_eq(placed, vms_test_expected(&sample, "region_lines"));
        ck_assert_uint_eq(bytes, vms_test_expected(&sample, "region_bytes"));
        ck_assert_uint_eq(unplaced, vms_test_expected(&sample, "addressless_lines"));
    }
}

SAMPLE_TEST(every_report_can_be_shown)
{
    static const char *const folders[] = {"vmmap/", "heap/", "malloc_history/", "leaks/", "sample/"};
    for (size_t i = 0; i < VMS_COUNT(folders); i++)
        for (struct vms_test_sample sample = {.table = "INDEX.tsv", .folder = folders[i]};
             vms_test_next_sample(&sample);)
            ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", sample.path), "Footprint");
}

START_TEST(several_reports_in_one_file_are_a_series)
{
    char *both =
        FORMAT("%s\n%s", vms_test_read_file(FIXTURE("vmmap.txt"), NULL), vms_test_read_file(FIXTURE("heap.txt"), NULL));
    vms_test_write_file("both.txt", both, strlen(both));
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("show", "./both.txt")), 2);
    ck_assert(json_equal(CLIENT_JSON("regions", "./both.txt@0"), CLIENT_JSON("regions", FIXTURE("vmmap.txt"))));
    RUN_OK(VMCLIENT, "download", "./both.txt", "-o", "both.vmsnap");
    ck_assert(json_equal(CLIENT_JSON("top", "./both.vmsnap", "--by", "class"),
                         CLIENT_JSON("top", FIXTURE("heap.txt"), "--by", "class")));
}
END_TEST

START_TEST(top_ranks_what_a_report_has)
{
    struct vms_test_result result = RUN(VMCLIENT, "top", FIXTURE("heap.txt"));
    ck_assert_str_eq(result.out, RUN_OK(VMCLIENT, "top", FIXTURE("heap.txt"), "--by", "class"));
    ASSERT_CONTAINS(result.err, "ranking by class");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "top", FIXTURE("heap.txt")), "try --by class");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", FIXTURE("heap.txt"), "--by", "function"), "try --by class");
    result = RUN(VMCLIENT, "top", FIXTURE("vmmap.txt"));
    ASSERT_CONTAINS(result.out, "The heap holds");
    ASSERT_CONTAINS(result.err, "regions --largest");
}
END_TEST

START_TEST(a_pipe_reads_as_the_file_does)
{
    const char *expected = RUN_OK(VMCLIENT, "regions", FIXTURE("vmmap.txt"));
    static const char *const scripts[] = {
        "cat \"$1\" | \"$0\" regions /dev/stdin",
        "\"$0\" regions /dev/stdin <\"$1\"",
        "\"$0\" regions <(cat \"$1\")",
        "mkfifo named; cat \"$1\" >named & \"$0\" regions ./named",
        "\"$0\" download \"$1\" -o /dev/stdout | \"$0\" regions /dev/stdin",
    };
    for (size_t i = 0; i < VMS_COUNT(scripts); i++)
        ck_assert_str_eq(RUN_OK("bash", "-c", scripts[i], VMCLIENT, FIXTURE("vmmap.txt")), expected);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "/dev/stdin"), "/dev/stdin is empty");
}
END_TEST

START_TEST(an_unknown_file_is_told_what_can_be_read)
{
    vms_test_write_file("notes.txt", "milk\neggs\n", 10);
    const char *message = RUN_FAILS(1, VMCLIENT, "show", "./notes.txt");
    ASSERT_CONTAINS(message, "./notes.txt is not a .vmsnap file");
    ASSERT_CONTAINS(message, "vmmap, heap, malloc_history, leaks or sample");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "/dev/zero"), "neither a regular file nor a pipe");
    ck_assert_int_eq(truncate("notes.txt", (INT64_C(2) << 30) + 1), 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "./notes.txt"), "over the limit of 2 GiB");
}
END_TEST

#define ZONE_WARNING                                                                                         \
    "Can't examine target process's malloc zone Pool_0x11c8a4000, so memory analysis will be incomplete or " \
    "incorrect.\nReason: for security, cannot load non-system library /opt/pool.dylib\n\n"

static const char *saved(const char *name, const char *text)
{
    vms_test_write_file(name, text, strlen(text));
    return FORMAT("./%s", name);
}

START_TEST(a_zone_that_was_not_examined_passes_no_budget_wherever_the_warning_is)
{
    static const char *const reports[] = {FIXTURE("heap-addresses.txt"), FIXTURE("leaks.txt"), FIXTURE("vmmap.txt"),
                                          FIXTURE("malloc_history.txt")};
    for (size_t i = 0; i < VMS_COUNT(reports); i++) {
        const char *text = vms_test_read_file(reports[i], NULL);
        RUN_OK(VMCLIENT, "show", reports[i], "--fail-over", "1G");
        const char *places[] = {FORMAT("%s%s", ZONE_WARNING, text), FORMAT("no newline%s%s", ZONE_WARNING, text),
                                FORMAT("%s%s", text, ZONE_WARNING)};
        for (size_t place = 0; place < VMS_COUNT(places); place++) {
            const char *message = RUN_FAILS(1, VMCLIENT, "show", saved("zone.txt", places[place]), "--fail-over", "1G");
            ASSERT_CONTAINS(message, "missing zones");
            ASSERT_CONTAINS(message, "Pool (for security");
        }
    }
    const char *leaks = vms_test_read_file(FIXTURE("leaks.txt"), NULL);
    RUN_OK(VMCLIENT, "leaks", FIXTURE("leaks.txt"), "--fail-over", "1G");
    RUN_FAILS(1, VMCLIENT, "leaks", saved("zone.txt", FORMAT("%s%s", ZONE_WARNING, leaks)), "--fail-over", "1G");
}
END_TEST

START_TEST(a_warning_between_reports_holds_for_the_next_and_for_the_same_process)
{
    const char *text = vms_test_read_file(FIXTURE("heap-addresses.txt"), NULL);
    saved("same.txt", FORMAT("%s%s%s", text, ZONE_WARNING, text));
    saved("other.txt", FORMAT("%s%s%s", vms_test_replace(text, "4242", "77"), ZONE_WARNING, text));
    RUN_FAILS(1, VMCLIENT, "show", "./same.txt@0", "--fail-over", "1G");
    RUN_FAILS(1, VMCLIENT, "show", "./same.txt@1", "--fail-over", "1G");
    RUN_OK(VMCLIENT, "show", "./other.txt@0", "--fail-over", "1G");
    RUN_FAILS(1, VMCLIENT, "show", "./other.txt@1", "--fail-over", "1G");
}
END_TEST

START_TEST(a_fatal_message_is_the_error)
{
    const char *header = vms_test_before(vms_test_read_file(FIXTURE("leaks.txt"), NULL), "Process 4242: 10");
    saved("fatal.txt", FORMAT("%s%sleaks[9]: [fatal] unable to inspect heap ranges of it\n", ZONE_WARNING, header));
    const char *message = RUN_FAILS(1, VMCLIENT, "show", "./fatal.txt");
    ASSERT_CONTAINS(message, "unable to inspect heap ranges of it; it could not examine the malloc zone Pool");
    ASSERT_LACKS(message, "save the tool's");
    saved("log.txt", "server[9]: [fatal] out of disk\n");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "./log.txt"), "is not a .vmsnap file");
}
END_TEST

START_TEST(classes_have_the_same_names_in_each_launch)
{
    saved("names.txt", "All zones: 4 nodes (64 bytes)\nCOUNT BYTES AVG CLASS_NAME TYPE BINARY\n"
                       "1 16 16.0 UI.(Box in $22ef92010)<UI.(Tag in $22ef93000)>  Swift  UI\n"
                       "1 16 16.0 UI.(unknown context at $1a2b3c4d5).Row  Swift  UI\n"
                       "1 16 16.0 non-object in zone Layers_0x103264000\n"
                       "1 16 16.0 Wrapper<run()::$_0, Port_0x3f8>  C++  app\n");
    json_t *rows = CLIENT_JSON("top", "./names.txt", "--by", "class");
    static const char *const names[] = {"UI.(Box)<UI.(Tag)>", "UI.(unknown context).Row", "non-object in zone Layers",
                                        "Wrapper<run()::$_0, Port_0x3f8>"};
    for (size_t i = 0; i < VMS_COUNT(names); i++)
        ck_assert_msg(vms_test_find(rows, "key", names[i]), "no class is named %s", names[i]);
    saved("leak.txt", "Process 1: 1 leak for 32 total leaked bytes.\n"
                      "1 (32 bytes) ROOT LEAK: <UI.(Box in $1a935e9b0)<Int> 0x15a6d7720> [32]\n");
    ck_assert_ptr_nonnull(vms_test_find(CLIENT_JSON("top", "./leak.txt", "--by", "class"), "key", "UI.(Box)<Int>"));
}
END_TEST

START_TEST(typed_allocators_are_no_call_sites_and_the_kernel_gives_no_heap)
{
    saved(
        "typed.txt",
        "1 call for 64 bytes: 0x10 (x) in_swift | 0x20 (libswiftCore.dylib) swift_allocObject | "
        "0x30 (libswiftCore.dylib) swift::swift_slowAllocTyped(unsigned long) | 0x40 (libsystem_malloc.dylib) malloc\n"
        "1 call for 32 bytes: 0x50 (x) $_0::operator()() const | "
        "0x60 (libc++abi.dylib) $_0::operator()() const::'lambda0'(unsigned long)::__invoke(unsigned long) | "
        "0x70 (libc++abi.dylib) operator_new_impl[abi:ne1](unsigned long) | 0x40 (libsystem_malloc.dylib) malloc\n"
        "1 call for 4096 bytes: 0x80 (x) copy | 0x90 (libsystem_kernel.dylib) a_later_call\n"
        "1 call for 8192 bytes: thread_1 | copy | mach_vm_remap_new\n");
    json_t *rows = CLIENT_JSON("top", "./typed.txt", "--by", "function");
    ck_assert_uint_eq(vms_test_number(vms_test_find(rows, "key", "in_swift"), "bytes"), 64);
    ck_assert_uint_eq(vms_test_number(vms_test_find(rows, "key", "$_0::operator()() const"), "bytes"), 32);
    json_t *shown = CLIENT_JSON("show", "./typed.txt");
    ck_assert_uint_eq(vms_test_number(shown, "0.heap.bytes"), 96);
    ck_assert_uint_eq(vms_test_number(shown, "0.mappings"), 4096 + 8192);
}
END_TEST

START_TEST(what_was_allocated_before_stack_logging_counts_or_is_missing)
{
    static const char late[] = "Stack logging was dynamically enabled in target process after it was launched\n";
    saved("tree.txt", FORMAT("%sMalloc blocks with no stack:    5   total size: 2K\n"
                             "   VM regions with no stack:     1   total size: 16K\n\nCall graph:\n"
                             "    1 (16 bytes) << TOTAL >>\n      1 (16 bytes) main  (in x) + 8  [0x10]\n"
                             "Total number in stack\n",
                             late));
    json_t *shown = CLIENT_JSON("show", "./tree.txt", "--fail-over", "1M");
    ck_assert_uint_eq(vms_test_number(shown, "0.heap.bytes"), 2048 + 16);
    ck_assert_uint_eq(vms_test_number(shown, "0.mappings"), 16384);
    saved("list.txt", FORMAT("%s1 call for 16 bytes: 0x10 (x) main\n", late));
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "./list.txt", "--fail-over", "1M"), "before stack logging began");
}
END_TEST

START_TEST(published_warnings_and_names_are_understood)
{
    NEED_SAMPLES();
    ASSERT_CONTAINS(
        RUN_FAILS(1, VMCLIENT, "leaks", SAMPLE("excerpts/constructed/leaks-foreign-zone.txt"), "--fail-over", "0"),
        "PartitionAlloc");
    ASSERT_CONTAINS(
        RUN_FAILS(1, VMCLIENT, "show", SAMPLE("excerpts/constructed/heap-foreign-zone.txt"), "--fail-over", "1G"),
        "PartitionAlloc");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", SAMPLE("excerpts/leaks-26.0.1-foreign-zone-fatal.txt")),
                    "malloc replacement library");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", SAMPLE("excerpts/leaks-26.6-refused.txt")), "as root");
    json_t *rows = CLIENT_JSON("top", SAMPLE("excerpts/heap-26.6-webkit-rows.txt"), "--by", "class");
    ck_assert_ptr_nonnull(
        vms_test_find(rows, "key", "SwiftUI.(LayoutEngineBox)<SwiftUI.LayoutComputer.DefaultEngine>"));
    rows = CLIENT_JSON("top", SAMPLE("excerpts/constructed/malloc_history-typed-allocators.txt"), "--by", "function");
    ck_assert(vms_test_find(rows, "key", "mkswift") && vms_test_find(rows, "key", "mkcxx"));
    json_t *shown = CLIENT_JSON("show", SAMPLE("excerpts/malloc_history-xcode26.2-callTree-head.txt"));
    ck_assert_uint_eq(vms_test_number(shown, "0.heap.blocks"), 52174 + 541);
}
END_TEST

START_TEST(a_memory_graph_is_told_from_other_files_and_says_what_reads_it)
{
    const char *const graphs[] = {saved("new", "MEMGRAPH and so on"), saved("old.memgraph", "bplist00 and so on")};
    bool is_mac = !strcmp(vms_os_name, "macOS");
    for (size_t i = 0; i < VMS_COUNT(graphs); i++) {
        const char *message = RUN_FAILS(1, VMCLIENT, "show", graphs[i]);
        ASSERT_CONTAINS(message, "is a memory graph");
        ASSERT_CONTAINS(message, "take --core");
        message = RUN_FAILS(1, VMCLIENT, "take", "--core", graphs[i], "-o", "out.vmsnap");
        ASSERT_CONTAINS(message, is_mac ? "cannot read" : "a Mac is needed");
        ASSERT_CONTAINS(message, is_mac ? "the file is whole" : "`vmmap -wide FILE`");
        ck_assert_int_ne(access("out.vmsnap", F_OK), 0);
    }
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 0);
    ck_assert_int_eq(mkfifo("pipe.memgraph", 0600), 0);
    const char *const others[] = {saved("Info.plist", "bplist00 and so on"), saved("empty.memgraph", ""), ".",
                                  "pipe.memgraph"};
    for (size_t i = 0; i < VMS_COUNT(others); i++)
        ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "take", "--core", others[i]), "is not a memory graph");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "take", "--core", "absent"), "cannot open absent");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "take", "--core", "new", "redis"), "either a process or --core");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "--agent", "lab", "take", "--core", "new"), "never through another agent");
}
END_TEST

VMS_SUITE(a_memory_graph_is_told_from_other_files_and_says_what_reads_it,
          a_zone_that_was_not_examined_passes_no_budget_wherever_the_warning_is,
          a_warning_between_reports_holds_for_the_next_and_for_the_same_process, a_fatal_message_is_the_error,
          classes_have_the_same_names_in_each_launch, typed_allocators_are_no_call_sites_and_the_kernel_gives_no_heap,
          what_was_allocated_before_stack_logging_counts_or_is_missing, published_warnings_and_names_are_understood,
          top_ranks_what_a_report_has, ON_BOTH(every_vmmap_report_has_the_expected_regions),
          ON_BOTH(every_report_can_be_shown), several_reports_in_one_file_are_a_series, a_pipe_reads_as_the_file_does,
          an_unknown_file_is_told_what_can_be_read)
