/* The table and its keeper, when things go wrong. */
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/sources/recorder/lease.h"
#include "agent/sources/recorder/table_copy.h"
#include "common/base/file.h"
#include "common/base/spawn.h"
#include "tests/support/linux/recording.h"
#include "tests/targets/restless.h"

#define ODD_LIVES TARGET("linux/odd_lives")

enum { NOBODY = 65534, PATIENCE_MS = 60000 };

/* A socket's peer is whoever listened first, so the keeper is found by its command line. */
static pid_t keeper_of(pid_t pid)
{
    vms_test_view(pid);
    const char *pattern = FORMAT("^vmsnap-keeper.keeper.*[^0-9]%d.$", pid);
    const char *path = RUN("sh", "-c", "grep -alsP \"$0\" /proc/[0-9]*/cmdline", pattern).out;
    ASSERT_CONTAINS(path, "/proc/");
    return (pid_t)strtol(path + strlen("/proc/"), NULL, 10);
}

static void await_end(int watch)
{
    ck_assert_int_eq(poll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, PATIENCE_MS), 1);
}

START_TEST(the_keeper_holds_nothing_of_the_programs_and_leaves_after_a_crash)
{
    struct vms_test_process *program = RECORD(ODD_LIVES, "alone");
    pid_t keeper = keeper_of(program->pid);
    uint64_t endpoint = vms_test_endpoint(program->pid);
    ck_assert_int_ne(getsid(keeper), getsid(program->pid));
    ck_assert_str_eq(RUN_OK("readlink", FORMAT("/proc/%d/cwd", keeper)), "/\n");
    ck_assert_str_eq(RUN_OK("sh", "-c", "cd /proc/$0/fd && readlink 0 1 2", FORMAT("%d", keeper)),
                     "/dev/null\n/dev/null\n/dev/null\n");

    int watch = vms_recorder_watch_exit(keeper);
    SKIP_UNLESS(watch >= 0, "this kernel cannot watch another's child");
    vms_test_finish(program, SIGKILL);
    await_end(watch);
    ck_assert_int_eq(vms_recorder_socket_connect(endpoint), -1);
}
END_TEST

START_TEST(the_keeper_refuses_another_user)
{
    SKIP_UNLESS(geteuid() == 0, "becoming another user takes root");
    pid_t pid = RECORD(ODD_LIVES, "alone")->pid;
    uint64_t endpoint = vms_test_endpoint(pid);
    struct vms_error err = {0};
    int fd;
    ck_assert_int_eq(seteuid(NOBODY), 0);
    bool fetched = vms_keeper_fetch(endpoint, pid, &fd, &err);
    ck_assert_int_eq(seteuid(0), 0);
    ck_assert(!fetched && fd < 0);
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
}
END_TEST

START_TEST(the_program_outlives_its_keeper)
{
    struct vms_test_process *program = RECORD(ODD_LIVES, "many", "5");
    pid_t keeper = keeper_of(program->pid);
    int watch = vms_recorder_watch_exit(keeper);
    SKIP_UNLESS(watch >= 0, "this kernel cannot watch another's child");
    ck_assert_int_eq(kill(keeper, SIGKILL), 0);
    await_end(watch);

    struct vms_table_mapping table_mapping;
    ck_assert(vms_recorder_find_table_mapping(program->pid, &table_mapping));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    if (vms_recorder_open_table(program->pid, &table_mapping) >= 0)
        ASSERT_HOLDS(heap, "one_of_many", 5, 40);
    else
        ASSERT_CONTAINS(heap->missing, "keeper has ended");
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

START_TEST(a_killed_reader_holds_up_neither_the_program_nor_the_next_reader)
{
    struct vms_test_process *program = RECORD(TARGET("restless"));
    struct vms_table_view view = vms_test_view(program->pid);
    pid_t reader = fork();
    if (reader == 0) {
        struct vms_lease lease = {0};
        vms_lease_take(&lease, view.table, 0, &(struct vms_error){0});
        raise(SIGKILL);
    }
    ck_assert_int_eq(vms_wait(reader), 128 + SIGKILL);
    ck_assert_uint_eq(vms_lease_epoch(view.table->lease), 1);
    vms_test_send(program, "g");
    vms_test_await(program, "still running");
    ck_assert_uint_eq(vms_test_share(vms_test_capture(program->pid), "resized_block").blocks, RESTLESS_RING);
}
END_TEST

static pid_t child_of(pid_t parent)
{
    return (pid_t)strtol(RUN("sh", "-c", "cat /proc/$0/task/*/children", FORMAT("%d", parent)).out, NULL, 10);
}

/* Holds the lease until the client's worker has mapped the table, so that the take is halfway. Returns the worker. */
static pid_t await_worker(const struct vms_test_process *client, struct vms_lease *lease)
{
    for (;; vms_sleep_ns(10 * VMS_MILLISECOND)) {
        vms_lease_renew(lease);
        pid_t agent = child_of(client->pid), broker = agent ? child_of(agent) : 0;
        pid_t worker = broker ? child_of(broker) : 0;
        if (worker && RUN("grep", "-q", "memfd:vmsnap", FORMAT("/proc/%d/maps", worker)).status == 0)
            return worker;
    }
}

static const char *error_of_take_after_killing(const struct vms_test_process *program, bool the_program)
{
    struct vms_lease lease = {0};
    struct vms_error err = {0};
    ASSERT_OK(vms_lease_take(&lease, vms_test_view(program->pid).table, 0, &err));
    struct vms_test_process *client = START(VMCLIENT, "take", FORMAT("%d", program->pid));
    pid_t worker = await_worker(client, &lease);
    ck_assert_int_eq(kill(the_program ? program->pid : worker, SIGKILL), 0);
    if (the_program)
        ck_assert_int_eq(waitid(P_PID, (id_t)program->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    vms_lease_release(&lease);
    return vms_test_stderr(vms_test_expect(vms_test_finish(client, 0), 1, __FILE__, __LINE__));
}

START_TEST(the_death_of_the_worker_or_of_the_program_halfway_is_an_ordinary_error)
{
    SKIP_UNLESS(access(FORMAT("/proc/self/task/%d/children", getpid()), R_OK) == 0, "this kernel lists no children");
    struct vms_test_process *program = RECORD(ODD_LIVES, "many", "5");
    ASSERT_CONTAINS(error_of_take_after_killing(program, false), "worker");
    ASSERT_HOLDS(vms_test_capture(program->pid), "one_of_many", 5, 40);
    ASSERT_CONTAINS(error_of_take_after_killing(program, true), "exited");
}
END_TEST

START_TEST(the_program_ends_a_lapsed_lease_and_its_reader_finds_out)
{
    struct vms_table_view view = vms_test_view(RECORD(TARGET("restless"))->pid);
    struct vms_lease lease = {0};
    struct vms_error err = {0};
    ASSERT_OK(vms_lease_take(&lease, view.table, 0, &err));
    lease.word -= 2 * VMS_LEASE_TICKS;
    view.table->lease = lease.word;
    while (vms_lease_is_held(view.table->lease))
        vms_sleep_ns(VMS_MILLISECOND);
    ck_assert(!vms_lease_release(&lease));
}
END_TEST

START_TEST(a_full_table_is_counted_and_never_fatal)
{
    enum { BLOCKS = 500000 };
    setenv("VMSNAP_TABLE_MIB", "16", 1);
    struct vms_test_process *program = RECORD(ODD_LIVES, "many", FORMAT("%d", BLOCKS));
    const struct vms_test_heap *heap = vms_test_capture(program->pid);
    uint64_t lost = BLOCKS - vms_test_share(heap, "one_of_many").blocks;
    ASSERT_CONTAINS(heap->missing, FORMAT("blocks: %s allocations were not recorded", vms_count_label(lost).text));
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

START_TEST(records_are_reused_when_passing_threads_do_the_freeing)
{
    struct vms_table_view view = vms_test_view(RECORD(ODD_LIVES, "come-and-go", "100")->pid);
    ck_assert_uint_lt(view.areas[VMS_AREA_BLOCKS].count, 3000);
    ck_assert_uint_lt(view.areas[VMS_AREA_THREADS].count, 5);
}
END_TEST

/* Overwrites a field, expects the capture to fail, and puts the field back. */
static void assert_noticed(pid_t pid, const volatile void *field, uint32_t value)
{
    volatile uint32_t *word = (volatile uint32_t *)field;
    uint32_t original = *word;
    struct vms_error err = {0};
    *word = value;
    ck_assert_ptr_null(vms_test_try_capture(pid, &err));
    ASSERT_CONTAINS(err.message, "table is corrupted");
    *word = original;
}

START_TEST(a_corrupted_table_is_an_error)
{
    pid_t pid = RECORD(ODD_LIVES, "many", "5")->pid;
    struct vms_table_view view = vms_test_view(pid);
    const struct vms_table_block *block = (const struct vms_table_block *)view.areas[VMS_AREA_BLOCKS].items + 1;
    const struct vms_table_stack *stack = (const struct vms_table_stack *)view.areas[VMS_AREA_STACKS].items + 1;
    const struct vms_table_image *image =
        (const struct vms_table_image *)view.areas[VMS_AREA_IMAGES].items + (stack->frame >> VMS_TABLE_ADDRESS_BITS);
    assert_noticed(pid, &view.table->magic, 1);
    assert_noticed(pid, &view.table->areas[VMS_AREA_BLOCKS].offset, 3);
    assert_noticed(pid, &view.table->areas[VMS_AREA_STACKS].used, UINT32_MAX);
    assert_noticed(pid, &view.table->areas[VMS_AREA_BLOCKS].used, 10000000);
    assert_noticed(pid, &block->stack, 1000000);
    assert_noticed(pid, &block->thread, 1000000);
    assert_noticed(pid, &stack->caller, 1);
    assert_noticed(pid, (const uint32_t *)&stack->frame + 1, UINT32_MAX);
    assert_noticed(pid, &image->path, UINT32_MAX);
    assert_noticed(pid, &image->build_id_size, 1000);
    ASSERT_HOLDS(vms_test_capture(pid), "one_of_many", 5, 40);

    view.table->version++;
    ASSERT_CONTAINS(vms_test_capture(pid)->missing, "table version");
}
END_TEST

VMS_SUITE(the_keeper_holds_nothing_of_the_programs_and_leaves_after_a_crash, the_keeper_refuses_another_user,
          the_program_outlives_its_keeper, a_killed_reader_holds_up_neither_the_program_nor_the_next_reader,
          the_death_of_the_worker_or_of_the_program_halfway_is_an_ordinary_error,
          the_program_ends_a_lapsed_lease_and_its_reader_finds_out, a_full_table_is_counted_and_never_fatal,
          records_are_reused_when_passing_threads_do_the_freeing, a_corrupted_table_is_an_error)
