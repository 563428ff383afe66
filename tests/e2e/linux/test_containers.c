/* Recorded programs in an ordinary user's own namespaces, inspected by that user from outside. */
#include "common/base/text.h"
#include "tests/support/recording.h"

#define GUARDED TARGET("linux/guarded")
#define RESTLESS TARGET("restless")
#define UNSHARE "unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"
#define BUBBLEWRAP "bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc"
#define NEED(...) SKIP_UNLESS(RUN("env", __VA_ARGS__, "true").status == 0, "this user cannot make such a container")

/* Root could read a table without its keeper. Without capabilities it is like any container's owner. */
static const char *client(const char *const *arguments)
{
    VMS_AUTO_VEC VMS_VEC(const char *) argv = {0};
    vms_vec_push(&argv, "setpriv");
    if (geteuid() == 0)
        vms_vec_push(&argv, "--bounding-set=-all");
    vms_vec_push(&argv, VMCLIENT);
    do
        vms_vec_push(&argv, *arguments);
    while (*arguments++);
    return vms_test_expect(vms_test_finish(vms_test_start(argv.items), 0), 0, __FILE__, __LINE__).out;
}
#define CLIENT(...) vms_test_json_lines(client(ARGV("--json", __VA_ARGS__)))

/* Our pid for the youngest process of that name below it. */
static const char *await_pid(struct vms_test_process *container, const char *name)
{
    vms_test_forgo_system_debug_files();
    vms_test_await(container, "ready ");
    json_t *rows = CLIENT("info", FORMAT("%d", container->pid), "--tree");
    for (size_t i = json_array_size(rows); i--;)
        if (vms_text_equal(vms_test_text(json_array_get(rows, i), "name"), name))
            return FORMAT("%ju", (uintmax_t)vms_test_number(json_array_get(rows, i), "pid"));
    ck_abort_msg("%s is not in the container", name);
    return NULL;
}

static json_t *blocks_of(const char *function)
{
    return CLIENT("blocks", "./s.vmsnap", "--function", function, "--limit", "5");
}

static void assert_are_threads_of(json_t *rows, const char *pid)
{
    ck_assert_uint_eq(json_array_size(rows), 3);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        uintmax_t id = vms_test_number(json_array_get(rows, i), "thread_id");
        ck_assert_str_eq(vms_test_read_file(FORMAT("/proc/%s/task/%ju/comm", pid, id), NULL), "waiter\n");
    }
}

static void assert_is_seen_whole(struct vms_test_process *container)
{
    const char *pid = await_pid(container, "guarded");
    CLIENT("take", pid, "--find-leaks", "--no-store", "-o", "s.vmsnap");
    ck_assert_str_eq(vms_test_text(CLIENT("leaks", "./s.vmsnap", "--by", "function"), "0.key"), "lost_block");
    json_t *blocks = blocks_of("waiters_block");
    assert_are_threads_of(blocks, pid);
    ck_assert_uint_eq(vms_test_number(blocks_of("lost_block"), "0.thread_id"), strtoull(pid, NULL, 10));
    ck_assert_str_eq(vms_test_text(blocks_of("leavers_block"), "0.thread"), "leaver");
    ck_assert(json_is_null(vms_test_at(blocks_of("leavers_block"), "0.thread_id")));

    const char *id = FORMAT("%ju", (uintmax_t)vms_test_number(blocks, "0.thread_id"));
    ASSERT_CONTAINS(client(ARGV("info", pid, "--json")), FORMAT("\"id\":%s", id));
    ASSERT_CONTAINS(client(ARGV("regions", "./s.vmsnap", "--json", "--limit", "0")), FORMAT("thread %s (waiter)", id));
    ASSERT_CONTAINS(client(ARGV("sample", pid, "--duration", "50ms", "--json")), FORMAT("\"thread_id\":%s", id));
}

START_TEST(a_container_of_unshare_gives_stacks_and_our_thread_ids)
{
    NEED(UNSHARE, "--net");
    assert_is_seen_whole(START(UNSHARE, "--net", VMAGENT, "run", GUARDED, "threads"));
}
END_TEST

START_TEST(so_does_one_of_bubblewrap_with_nested_user_namespaces)
{
    NEED(BUBBLEWRAP, "--uid", "1234", "--dev", "/dev");
    assert_is_seen_whole(START(BUBBLEWRAP, "--uid", "1234", "--dev", "/dev", VMAGENT, "run", GUARDED, "threads"));
}
END_TEST

START_TEST(so_does_one_that_shares_our_network)
{
    NEED(UNSHARE);
    assert_is_seen_whole(START(UNSHARE, VMAGENT, "run", GUARDED, "threads"));
    assert_is_seen_whole(START(VMAGENT, "run", UNSHARE, GUARDED, "threads"));
}
END_TEST

START_TEST(inherited_blocks_have_our_ids_for_the_parents_threads)
{
    NEED(UNSHARE, "--net");
    const char *pid = await_pid(START(UNSHARE, "--net", VMAGENT, "run", GUARDED, "fork"), "guarded");
    CLIENT("take", pid, "--no-store", "-o", "s.vmsnap");
    assert_are_threads_of(blocks_of("waiters_block"),
                          FORMAT("%ju", (uintmax_t)vms_test_number(CLIENT("info", pid), "0.parent_pid")));
}
END_TEST

START_TEST(the_keeper_is_no_part_of_a_containers_tree)
{
    NEED(UNSHARE);
    const char *pid = await_pid(START(UNSHARE, VMAGENT, "run", GUARDED, "threads"), "guarded");
    ASSERT_LACKS(client(ARGV("take", pid, "--no-store")), "helper");
    ck_assert_uint_eq(json_array_size(CLIENT("info", pid, "--tree")), 1);

    struct vms_test_process *below_shell = START(UNSHARE, "sh", "-c", "\"$0\" run \"$1\" fork; :", VMAGENT, GUARDED);
    ck_assert_uint_eq(json_array_size(CLIENT("info", await_pid(below_shell, "sh"), "--tree")), 3);
}
END_TEST

#define AHEAD "unshare", "--map-root-user", "--time", "--monotonic=1000000", "--fork", "--kill-child"

static void assert_is_young(const char *function)
{
    ck_assert_uint_lt(vms_test_number(blocks_of(function), "0.age_ns"), 1000 * VMS_SECOND);
}

START_TEST(a_busy_program_with_another_clock_gives_snapshots_and_true_ages)
{
    NEED(AHEAD);
    CLIENT("take", await_pid(START(AHEAD, VMAGENT, "run", RESTLESS), "restless"), "--no-store", "-o", "s.vmsnap");
    assert_is_young("ballast_block");
}
END_TEST

START_TEST(so_does_one_whose_clock_cannot_be_read_from_inside)
{
    NEED(AHEAD, "--mount");
    const char *script = "mount -t tmpfs none /proc && exec \"$0\" threads";
    struct vms_test_process *container = START(VMAGENT, "run", AHEAD, "--mount", "sh", "-c", script, GUARDED);
    CLIENT("take", await_pid(container, "guarded"), "--no-store", "-o", "s.vmsnap");
    assert_is_young("waiters_block");
}
END_TEST

START_TEST(ages_are_true_for_an_ended_program_and_for_a_reader_with_another_clock)
{
    NEED(AHEAD);
    vms_test_forgo_system_debug_files();
    RUN_OK(VMAGENT, "run", "-o", "s.vmsnap", AHEAD, GUARDED, "threads");
    assert_is_young("waiters_block");

    const char *script = "mkfifo in out; \"$0\" run \"$1\" threads <in >out & exec 3>in 4<out; read -r _ pid <&4\n"
                         "unshare --time --monotonic=1000000 --fork \"$2\" take \"$pid\" --no-store -o s.vmsnap";
    RUN_OK("unshare", "--map-root-user", "sh", "-ec", script, VMAGENT, GUARDED, VMCLIENT);
    assert_is_young("waiters_block");
}
END_TEST

VMS_SUITE(a_container_of_unshare_gives_stacks_and_our_thread_ids, so_does_one_of_bubblewrap_with_nested_user_namespaces,
          so_does_one_that_shares_our_network, inherited_blocks_have_our_ids_for_the_parents_threads,
          the_keeper_is_no_part_of_a_containers_tree, a_busy_program_with_another_clock_gives_snapshots_and_true_ages,
          so_does_one_whose_clock_cannot_be_read_from_inside,
          ages_are_true_for_an_ended_program_and_for_a_reader_with_another_clock)
