/* How often a protected process is paused, and what becomes of its memory graph. */
#include "tests/fakes/linux/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/units.h"

#define FROM_CORPSE "leaks -noContent --outputGraph=GRAPH --forkCorpse PID\n"
#define FROM_PROCESS "leaks -noContent --outputGraph=GRAPH PID\n"
#define REGIONS(subject) "vmmap -wide -interleaved -noCoalesce " subject "\n"
#define BLOCKS(subject) "heap --addresses=all --noContent " subject "\n"
#define WARN_OF_ZONE                                                                                            \
    "echo \"Can't examine target process's malloc zone PartitionAlloc_0x11c8a4000, so memory analysis will be " \
    "incomplete or incorrect.\nReason: for security\" >&2"

static const struct vms_capture_options with_leaks = {.find_leaks = true};

static void boot_with(const char *tool, const char *lines)
{
    boot(0);
    install_tools();
    install_tool_with(tool, lines);
}

static void hang(const char *command_line)
{
    snprintf(fake->hanging_tool, sizeof fake->hanging_tool, "%s", command_line);
}

static void assert_calls(const char *expected)
{
    ck_assert_str_eq(vms_test_replace(tool_calls(), FORMAT("%d", FAKE_SAFARI), "PID"), expected);
}

static void assert_whole(const struct vms_test_kept *kept)
{
    ck_assert_str_eq(region_source(kept), "vmmap");
    ck_assert_str_eq(class_at(kept, 0x600000000060), "CFString (Storage)");
}

START_TEST(regions_and_blocks_come_from_one_private_graph_of_a_corpse)
{
    boot_with("leaks", "[ $(stat -c %a \"${graph%/*}\") = 700 ] || exit 2");
    assert_whole(take(FAKE_SAFARI));
    assert_calls(FROM_CORPSE REGIONS("GRAPH") BLOCKS("GRAPH"));
}
END_TEST

START_TEST(the_leaks_of_that_graph_mark_all_of_its_blocks)
{
    boot_with("leaks", "");
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, with_leaks);
    assert_whole(kept);
    assert_calls(FROM_CORPSE REGIONS("GRAPH") "leaks -noContent GRAPH\n" BLOCKS("GRAPH"));
    ck_assert_str_eq(heap_source(kept), "leaks");
    ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->bytes, 2192);
    ck_assert_uint_eq(KEPT(kept, HEAP, 0)->heap->blocks, 6);
    ck_assert_int_eq(block_at(kept, 0x600000001000).leak, VMS__LEAK_STATE__LOST);
    ck_assert_uint_ne(block_at(kept, 0x600000001000).stack, 0);
    ck_assert_int_eq(block_at(kept, 0x600000000060).leak, VMS__LEAK_STATE__INDIRECTLY_LOST);
    ck_assert_int_eq(block_at(kept, 0x600000001400).leak, VMS__LEAK_STATE__REACHABLE);
    ck_assert_ptr_null(vms_test_kept_missing(kept, "reachable blocks"));
}
END_TEST

START_TEST(a_leak_is_kept_even_if_heap_does_not_list_it)
{
    boot_with("leaks", "");
    const char *const lists[] = {vms_test_replace(fixture("heap-addresses"), "0x600000001000", "0x600000009000"),
                                 fixture("heap"), "no report on 4242"};
    for (size_t i = 0; i < VMS_COUNT(lists); i++) {
        install_tool("heap", replay(lists[i], FAKE_SAFARI));
        struct vms_test_kept *kept = take_with(FAKE_SAFARI, with_leaks);
        ck_assert_int_eq(block_at(kept, 0x600000001000).leak, VMS__LEAK_STATE__LOST);
        ASSERT_CONTAINS(missing(kept, "reachable blocks"), "only their number");
    }
    ASSERT_LACKS(tool_calls(), "--noContent --forkCorpse");
}
END_TEST

START_TEST(one_report_alone_needs_no_graph)
{
    boot_with("leaks", "");
    take_with(FAKE_SAFARI, (struct vms_capture_options){.omit_heap = true});
    take_with(FAKE_SAFARI, (struct vms_capture_options){.avoid_pauses = true});
    assert_calls(REGIONS("PID") BLOCKS("--forkCorpse PID"));
}
END_TEST

START_TEST(without_a_corpse_the_graph_is_of_the_process)
{
    boot_with("leaks", "[ $from != corpse ] || fatal \"Failed to get DYLD info. Assuming it's a minimal corpse\"");
    assert_whole(take(FAKE_SAFARI));
    assert_calls(FROM_CORPSE FROM_PROCESS REGIONS("GRAPH") BLOCKS("GRAPH"));
}
END_TEST

START_TEST(without_a_graph_the_tools_read_the_process)
{
    boot_with("leaks", "echo MEMG >$graph; fatal 'No space left on device'");
    assert_whole(take(FAKE_SAFARI));
    assert_calls(FROM_CORPSE FROM_PROCESS REGIONS("PID") BLOCKS("--forkCorpse PID"));
}
END_TEST

START_TEST(a_graph_that_cannot_be_read_is_passed_over)
{
    boot_with("leaks", "echo MEMG >$graph; exit");
    assert_whole(take(FAKE_SAFARI));
    assert_calls(FROM_CORPSE REGIONS("GRAPH") REGIONS("PID") BLOCKS("GRAPH") BLOCKS("--forkCorpse PID"));
}
END_TEST

START_TEST(a_graph_that_grows_too_large_is_given_up)
{
    boot_with("leaks", "truncate -s 5G $graph.part; exec sleep 100");
    assert_whole(take(FAKE_SAFARI));
    assert_calls(FROM_CORPSE REGIONS("PID") BLOCKS("--forkCorpse PID"));
}
END_TEST

START_TEST(after_a_timeout_nothing_pauses_the_process_again)
{
    boot_with("leaks", "exec sleep 100");
    hang("leaks");
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, with_leaks);
    assert_calls(FROM_CORPSE);
    ck_assert_str_eq(region_source(kept), "libproc");
    ASSERT_CONTAINS(missing(kept, "heap"), "leaks was stopped after");
    ASSERT_CONTAINS(missing(kept, "leaks"), "leaks was stopped after");
}
END_TEST

START_TEST(a_slow_list_of_blocks_gives_way_to_totals_only_on_a_graph)
{
    boot_with("heap", "[ $1 != --addresses=all ] || exec sleep 100");
    hang("heap --addresses");
    ck_assert_str_eq(heap_source(take(FAKE_SAFARI)), "heap");
    ck_assert_str_eq(heap_source(take_with(FAKE_SAFARI, (struct vms_capture_options){.avoid_pauses = true})), "none");
    assert_calls(FROM_CORPSE REGIONS("GRAPH") BLOCKS("GRAPH") "heap GRAPH\n" BLOCKS("--forkCorpse PID"));
}
END_TEST

START_TEST(when_the_time_of_a_snapshot_is_up_its_processes_still_get_regions)
{
    boot_with("leaks", "exec sleep 100");
    hang("leaks");
    struct vms_capture_options options = {.deadline_ns = vms_monotonic_ns() + 100 * VMS_SECOND};
    ASSERT_CONTAINS(missing(take_with(FAKE_SAFARI, options), "heap"), "stopped after 1.");
    struct vms_test_kept *kept = take_with(FAKE_TAB, options);
    ck_assert_str_eq(region_source(kept), "libproc");
    ASSERT_CONTAINS(missing(kept, "heap"), "no time left");
    assert_calls(FROM_CORPSE);
}
END_TEST

START_TEST(a_heap_that_no_tool_can_read_is_asked_for_once)
{
    boot_with("leaks", WARN_OF_ZONE "; fatal 'unable to inspect heap ranges of target process'");
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, with_leaks);
    assert_calls(FROM_CORPSE REGIONS("PID"));
    ASSERT_CONTAINS(missing(kept, "heap"), "unable to inspect heap ranges");
    ASSERT_CONTAINS(missing(kept, "leaks"), "PartitionAlloc");
}
END_TEST

static void assert_no_budget_passes(void)
{
    RUN_OK(mac_client(), "take", "Safari", "--name", "web");
    ASSERT_CONTAINS(RUN_FAILS(1, mac_client(), "show", "web", "--fail-over", "1G"), "PartitionAlloc (for security)");
    RUN_OK(mac_client(), "take", "Safari", "--name", "web", "--find-leaks");
    ASSERT_CONTAINS(RUN_FAILS(1, mac_client(), "leaks", "web", "--fail-over", "1G"), "PartitionAlloc (for security)");
}

START_TEST(a_zone_that_is_left_out_passes_no_budget_whichever_run_says_so)
{
    boot_with("leaks", "");
    RUN_OK(mac_client(), "take", "Safari", "--name", "web", "--find-leaks");
    RUN_OK(mac_client(), "leaks", "web", "--fail-over", "1G");
    RUN_OK(mac_client(), "show", "web", "--fail-over", "1G");
    install_tool_with("leaks", "[ $from = graph ] || " WARN_OF_ZONE);
    assert_no_budget_passes();
    install_tool_with("leaks", "[ ! \"$graph\" ] || exit 0; " WARN_OF_ZONE);
    install_tool_with("heap", WARN_OF_ZONE);
    assert_no_budget_passes();
}
END_TEST

START_TEST(a_graph_that_only_root_could_make_stays_with_root)
{
    SKIP_UNLESS(geteuid() == 0, "only root can change its user");
    boot_with("leaks", "[ $(id -u) = 0 ] || fatal 'you do not have appropriate privileges'");
    struct vms_capture_cache cache = {0};
    struct vms_capture_options options = {.find_leaks = true, .drop_privileges = true, .cache = &cache};
    struct vms_test_kept *kept = take_with(FAKE_SAFARI, options);
    assert_whole(kept);
    ck_assert_int_eq(block_at(kept, 0x600000001400).leak, VMS__LEAK_STATE__REACHABLE);
    assert_calls(FROM_CORPSE FROM_CORPSE REGIONS("GRAPH") "leaks -noContent GRAPH\n" BLOCKS("GRAPH"));
    vms_capture_cache_deinit(&cache);
    assert_clean();
}
END_TEST

/* The tool's child holds the pipe open for as long as it lives. */
static pid_t take_in_child(const char *before)
{
    ck_assert_int_eq(mkfifo("alive", 0666), 0);
    install_tool_with("leaks",
                      FORMAT("%s\n(exec 3>'%s'; echo >&3; exec sleep 100) &\nwait", before, vms_test_path("alive")));
    pid_t taker = fork();
    if (taker == 0) {
        struct vms_error err = {0};
        setpgid(0, 0);
        _exit(!try_take(FAKE_SAFARI, (struct vms_capture_options){0}, &err));
    }
    return taker;
}

static int await_descendant(void)
{
    char byte;
    int alive = open("alive", O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(read(alive, &byte, 1), 1);
    return alive;
}

START_TEST(the_deadline_ends_what_a_tool_has_started)
{
    char byte;
    boot_with("leaks", "");
    pid_t taker = take_in_child("");
    VMS_AUTO_CLOSE int alive = await_descendant();
    fake->clock_skew += 1000 * VMS_SECOND;
    ck_assert_int_eq(read(alive, &byte, 1), 0);
    ck_assert_int_eq(vms_wait(taker), 0);
}
END_TEST

START_TEST(a_worker_that_is_killed_leaves_no_tool_and_no_graph)
{
    char byte;
    int guards[2]; /* they inherit it, and the tool does not */
    boot_with("leaks", "");
    ck_assert(vms_os_socket_pair(guards));
    pid_t taker = take_in_child("echo MEMG >$graph");
    close(guards[1]);
    VMS_AUTO_CLOSE int alive = await_descendant();
    kill(-taker, SIGKILL);
    vms_wait(taker);
    ck_assert_int_eq(read(alive, &byte, 1), 0);
    ck_assert_int_eq(read(guards[0], &byte, 1), 0);
    assert_calls(FROM_CORPSE);
}
END_TEST

static void save_graph(const char *name, const char *text)
{
    vms_test_write_file(name, text, strlen(text));
}

START_TEST(a_memgraph_file_becomes_a_snapshot_of_its_own_time_on_this_machine)
{
    boot_with("malloc_history", "fatal 'The target process has no stack logs'");
    save_graph("-any name", "MEMGRAPH 77\n");
    setenv("VMSNAP_AGENT", "lab", 1);
    json_t *taken = vms_test_at(MAC_JSON("take", "--core=-any name", "--name", "app", "--with-contents"), "0");
    unsetenv("VMSNAP_AGENT");
    ck_assert_str_eq(tool_calls(), REGIONS("GRAPH") "malloc_history GRAPH -allBySize\n" BLOCKS("GRAPH"));
    ck_assert_int_eq(access("-any name", F_OK), 0);
    json_t *const rows[] = {taken, vms_test_at(MAC_JSON("list"), "0"), vms_test_at(MAC_JSON("show", "app"), "0")};
    for (size_t i = 0; i < VMS_COUNT(rows); i++) {
        ck_assert_str_eq(vms_test_text(rows[i], "ref"), "local:1");
        ck_assert_str_eq(vms_test_text(rows[i], "time"), "2025-03-01T10:30:00.250Z");
        ck_assert_ptr_null(vms_test_text(rows[i], "host"));
        ck_assert_uint_eq(vms_test_number(rows[i], "process.pid"), 77);
        ck_assert_uint_eq(vms_test_number(rows[i], "footprint"), 1536 << 10);
        ck_assert_str_eq(vms_test_text(rows[i], "regions.source"), "vmmap");
        ck_assert_uint_eq(vms_test_number(rows[i], "heap.bytes"), 2192);
    }
    static const char *const gaps[] = {"stacks", "contents", "exact footprint"};
    for (size_t i = 0; i < VMS_COUNT(gaps); i++)
        ck_assert_ptr_nonnull(vms_test_find(vms_test_at(taken, "missing"), "what", gaps[i]));
}
END_TEST

START_TEST(a_memgraph_file_gives_its_stacks_or_its_leaks_and_no_process_is_touched)
{
    boot_with("leaks", "");
    save_graph("app.memgraph", FORMAT("MEMGRAPH %d\n", FAKE_SAFARI));
    ck_assert_str_eq(vms_test_text(MAC_JSON("take", "--core", "app.memgraph"), "0.heap.source"), "malloc_history");
    RUN_OK(mac_client(), "take", "--core", "app.memgraph", "--find-leaks", "--no-store", "-o", "app.vmsnap");
    RUN_FAILS(3, mac_client(), "leaks", "app.vmsnap", "--fail-over", "1K");
    ck_assert_uint_eq(json_array_size(MAC_JSON("blocks", "app.vmsnap")), 6);

    install_tool_with("leaks", "fatal 'it is too new'");
    RUN_OK(mac_client(), "take", "--core", "app.memgraph", "--find-leaks", "--name", "unsearched");
    RUN_FAILS(1, mac_client(), "leaks", "unsearched", "--fail-over", "1G");
    save_graph("cut.memgraph", "MEMGRAPH?");
    ASSERT_CONTAINS(RUN_FAILS(1, mac_client(), "take", "--core", "cut.memgraph"), "check that the file is whole");
    ASSERT_LACKS(tool_calls(), FORMAT("%d", FAKE_SAFARI));
}
END_TEST

VMS_SUITE(a_memgraph_file_becomes_a_snapshot_of_its_own_time_on_this_machine,
          a_memgraph_file_gives_its_stacks_or_its_leaks_and_no_process_is_touched,
          regions_and_blocks_come_from_one_private_graph_of_a_corpse, the_leaks_of_that_graph_mark_all_of_its_blocks,
          a_leak_is_kept_even_if_heap_does_not_list_it, one_report_alone_needs_no_graph,
          without_a_corpse_the_graph_is_of_the_process, without_a_graph_the_tools_read_the_process,
          a_graph_that_cannot_be_read_is_passed_over, a_graph_that_grows_too_large_is_given_up,
          after_a_timeout_nothing_pauses_the_process_again, a_slow_list_of_blocks_gives_way_to_totals_only_on_a_graph,
          when_the_time_of_a_snapshot_is_up_its_processes_still_get_regions,
          a_heap_that_no_tool_can_read_is_asked_for_once,
          a_zone_that_is_left_out_passes_no_budget_whichever_run_says_so,
          a_graph_that_only_root_could_make_stays_with_root, the_deadline_ends_what_a_tool_has_started,
          a_worker_that_is_killed_leaves_no_tool_and_no_graph)
