/* What a worker can and cannot do, were a process to take it over. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/broker/broker.h"
#include "agent/broker/table.h"
#include "agent/platform/linux/descriptors.h"
#include "agent/platform/threads.h"
#include "common/base/text.h"
#include "tests/support/children.h"
#include "tests/support/holder.h"
#include "tests/support/linux/layout.h"
#include "tests/support/ordinary_user.h"
#include "tests/support/recording.h"
#include "tests/support/suite.h"

/* Gives 0, or an errno. */
typedef int attempt(const char *argument);

struct order {
    attempt *run;
    char argument[256];
};

static bool obey(void *context, const struct vms_task *task, struct vms_record_sink *batches, struct vms_buffer *answer,
                 struct vms_error *err)
{
    (void)context, (void)batches, (void)err;
    const struct order *order = task->bytes;
    vms_buffer_append(answer, &(int){order->run(order->argument)}, sizeof(int));
    return true;
}

static struct vms_broker broker = {.work = obey};

static void allow(pid_t pid)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_broker_allow(&broker, (struct vms_scope){.process = vms_test_listed(pid)}, &err));
}

static int in_worker(attempt *run, const char *argument)
{
    struct vms_error err = {0};
    struct order order = {.run = run};
    snprintf(order.argument, sizeof order.argument, "%s", argument);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer answer = {0};
    ASSERT_OK(vms_broker_run(&broker, (struct vms_task){&order, sizeof order, .fd = -1}, NULL, &answer, &err));
    return *(int *)answer.data;
}

static int outcome(long result)
{
    return result < 0 ? errno : 0;
}

static pid_t pid_in(const char *text)
{
    return (pid_t)strtol(text, NULL, 10);
}

static int read_file(const char *path)
{
    return outcome(open(path, O_RDONLY));
}

static int write_file(const char *path)
{
    return outcome(open(path, O_RDWR | O_CREAT, 0600));
}

static int remove_file(const char *path)
{
    return outcome(unlink(path));
}

static int make_socket(const char *family)
{
    return outcome(socket(vms_text_equal(family, "unix") ? AF_UNIX : AF_INET, SOCK_STREAM, 0));
}

static int execute(const char *path)
{
    return outcome(execl(path, path, (char *)NULL));
}

static int send_signal(const char *pid)
{
    return outcome(kill(pid_in(pid), 0));
}

static int trace(const char *pid)
{
    return outcome(ptrace(PTRACE_SEIZE, pid_in(pid), NULL, NULL));
}

static int count_descriptors(const char *unused)
{
    (void)unused;
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void assert_worker_is_confined(void)
{
    struct vms_test_process *granted = START_LAYOUT("./program"), *other = START_LAYOUT("./program");
    const char *pid = FORMAT("%d", granted->pid);
    const char *home = getenv("VMSNAP_HOME");
    RUN_OK(VMCLIENT, "take", pid, "--name", "stored");
    const char *stored = FORMAT("%s/store/snapshots/1.vmsnap", home);
    ck_assert_int_eq(read_file(stored), 0);
    allow(granted->pid);

    ck_assert_int_eq(in_worker(count_descriptors, ""), 2);
    ck_assert_int_eq(in_worker(read_file, FORMAT("/proc/%s/smaps", pid)), 0);
    ck_assert_int_eq(in_worker(read_file, vms_test_path("program")), 0);

    const char *const closed[] = {stored,
                                  FORMAT("%s/store", home),
                                  FORMAT("/proc/%s/root%s", pid, stored),
                                  FORMAT("/proc/%s/fd/1", pid),
                                  FORMAT("/proc/%s/task/%s/../../../%d/maps", pid, pid, other->pid),
                                  FORMAT("/proc/%d/mem", other->pid),
                                  FORMAT("/proc/%d/environ", other->pid),
                                  FORMAT("/dev/../proc/%d/maps", other->pid),
                                  "/proc/self/mem",
                                  "/etc/passwd",
                                  "/dev/zero"};
    for (size_t i = 0; i < VMS_COUNT(closed); i++)
        ck_assert_msg(in_worker(read_file, closed[i]) == EACCES, "it can open %s", closed[i]);
    ck_assert_int_eq(in_worker(write_file, FORMAT("/proc/%s/mem", pid)), EACCES);
    ck_assert_int_eq(in_worker(write_file, FORMAT("%s/store/snapshots/2.vmsnap", home)), EACCES);
    ck_assert_int_eq(in_worker(remove_file, stored), EPERM);
    ck_assert_int_eq(in_worker(make_socket, "inet"), EPERM);
    ck_assert_int_eq(in_worker(make_socket, "unix"), EPERM);
    ck_assert_int_eq(in_worker(execute, "/bin/true"), EPERM);
    ck_assert_int_eq(in_worker(send_signal, pid), EPERM);
    ck_assert_int_eq(in_worker(trace, pid), EPERM);
    vms_broker_stop(&broker);
}

START_TEST(a_worker_has_no_network_no_store_and_no_other_process)
{
    RUN_OK("cp", LAYOUT, "program");
    assert_worker_is_confined();
}
END_TEST

START_TEST(nor_has_that_of_an_ordinary_user_who_owns_the_store)
{
    RUN_OK("cp", LAYOUT, "program");
    vms_test_become_ordinary_user();
    assert_worker_is_confined();
}
END_TEST

START_TEST(a_worker_gets_only_the_binaries_that_the_processes_user_can_read)
{
    SKIP_UNLESS(geteuid() == 0, "only root can change its user");
    RUN_OK("cp", LAYOUT, "program");
    RUN_OK("install", "-m", "600", LAYOUT, "private");
    struct vms_test_process *layout = vms_test_layout_start_as_ordinary_user("./program");
    ck_assert_int_eq(chmod("program", 0700), 0);
    allow(layout->pid);
    ck_assert_int_eq(in_worker(read_file, "/bin/true"), 0);
    ck_assert_int_eq(in_worker(read_file, vms_test_path("private")), EACCES);
    ck_assert_int_eq(in_worker(read_file, FORMAT("/proc/%d/exe", layout->pid)), 0);
    vms_broker_stop(&broker);
}
END_TEST

START_TEST(root_still_reads_what_the_processes_own_user_may_not)
{
    SKIP_UNLESS(geteuid() == 0, "only root can change its user");
    RUN_OK("cp", LAYOUT, "program");
    struct vms_test_process *layout = vms_test_layout_start_as_ordinary_user("./program");
    vms_test_layout_order(layout, "hide");
    ck_assert_int_eq(unlink("program"), 0);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "sample", FORMAT("%d", layout->pid), "--duration", "100ms"), "layout.c:");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "take", FORMAT("%d", layout->pid), "--find-leaks"), "Missing leaks");
}
END_TEST

START_TEST(a_grant_ends_when_the_process_executes_another_program)
{
    struct vms_test_process *shell = START("sh", "-c", "echo ready; read line; exec cat");
    vms_test_await(shell, "ready");
    allow(shell->pid);
    const char *map = FORMAT("/proc/%d/smaps", shell->pid);
    ck_assert_int_eq(in_worker(read_file, map), 0);
    vms_test_send(shell, "go\n");
    WAIT_UNTIL(vms_text_equal(vms_test_listed(shell->pid)->name, "cat"));
    ck_assert_int_eq(in_worker(read_file, map), ESRCH);
    vms_broker_stop(&broker);
}
END_TEST

static struct vms_table_mapping mappings[2];

static int open_table(const char *index)
{
    int fd;
    return vms_table_open(0, &mappings[*index - '0'], &fd, &(struct vms_error){0}) ? 0 : EACCES;
}

START_TEST(a_worker_gets_no_other_processes_table)
{
    pid_t pids[2];
    for (size_t i = 0; i < VMS_COUNT(pids); i++) {
        pids[i] = pid_in(vms_test_holder_start(true, 0).pid);
        ck_assert(vms_recorder_await_table_mapping(pids[i], &mappings[i]));
    }
    allow(pids[0]);
    ck_assert_int_eq(in_worker(open_table, "0"), 0);
    ck_assert_int_eq(in_worker(open_table, "1"), EACCES);
    vms_broker_stop(&broker);
}
END_TEST

static const char *status_of(pid_t pid, const char *key)
{
    const char *line = strstr(RUN_OK("cat", FORMAT("/proc/%d/status", pid)), FORMAT("\n%s:\t", key));
    ck_assert_ptr_nonnull(line);
    line += strlen(key) + 3;
    return FORMAT("%.*s", (int)strcspn(line, "\t\n"), line);
}

static int stop_and_crash(const char *pid)
{
    struct vms_error err = {0};
    struct vms_target *target;
    struct vms_threads *threads;
    if (vms_target_open(&(Vms__Process){.pid = (uint64_t)pid_in(pid)}, &target, &err) &&
        vms_threads_attach(target, &threads, &err) && vms_threads_stop_all(threads, &err))
        _exit(42);
    return EIO;
}

START_TEST(threads_run_on_when_the_worker_dies_while_they_are_stopped)
{
    struct vms_test_process *layout = START_LAYOUT(LAYOUT);
    allow(layout->pid);
    struct vms_error err = {0};
    struct order order = {.run = stop_and_crash};
    snprintf(order.argument, sizeof order.argument, "%d", layout->pid);
    ck_assert(!vms_broker_run(&broker, (struct vms_task){&order, sizeof order, .fd = -1}, NULL, NULL, &err));
    ASSERT_CONTAINS(err.message, "worker died (status 42)");
    ck_assert_str_eq(status_of(layout->pid, "TracerPid"), "0");
    vms_test_layout_order(layout, "title");
    vms_broker_stop(&broker);
}
END_TEST

static void assert_has_no_privileges(pid_t worker)
{
    ck_assert_str_eq(status_of(worker, "Seccomp"), "2");
    ck_assert_str_eq(status_of(worker, "CapPrm"), "0000000000000000");
    ck_assert_str_ne(status_of(worker, "Uid"), "0");
}

START_TEST(the_broker_traces_and_a_worker_parses_even_if_the_process_is_roots)
{
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    struct vms_test_process *client = START(VMCLIENT, "sample", holder.pid, "--duration", "60s");
    WAIT_UNTIL(pid_in(status_of(pid_in(holder.pid), "TracerPid")));
    pid_t tracing = pid_in(status_of(pid_in(status_of(pid_in(holder.pid), "TracerPid")), "Tgid"));
    ck_assert_int_eq(tracing, vms_test_child_of(vms_test_child_of(client->pid)));
    assert_has_no_privileges(vms_test_child_of(tracing));
    vms_test_finish(client, SIGTERM);
}
END_TEST

START_TEST(so_does_a_worker_under_vmagent_run)
{
    struct vms_test_process *run =
        START(VMAGENT, "run", "-o", "out.vmsnap", "--", "sh", "-c", "/bin/true; echo \"ready $$\"; read line");
    pid_t program = pid_in(vms_test_await(run, "ready ")), worker = 0;
    while (!worker) {
        char *children = RUN_OK("cat", FORMAT("/proc/%d/task/%d/children", run->pid, run->pid));
        for (const char *child = strtok(children, " "); child; child = strtok(NULL, " "))
            if (pid_in(child) != program && vms_text_equal(status_of(pid_in(child), "Seccomp"), "2"))
                worker = pid_in(child);
    }
    assert_has_no_privileges(worker);
    vms_test_send(run, "go\n");
    ck_assert_int_eq(vms_test_finish(run, 0).status, 0);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("top", "out.vmsnap", "--by", "process")), 2);
}
END_TEST

/* Most tests of the capture run it outside the sandbox. This walk needs the process's CPU clock. */
START_TEST(a_worker_can_tell_that_a_busy_program_leaves_its_heap_alone)
{
    pid_t pid = vms_test_ready(START(TARGET("linux/batches"), "computing", "10000"))->pid;
    const char *text = RUN_OK(VMCLIENT, "take", FORMAT("%d", pid));
    ASSERT_CONTAINS(text, "(glibc)");
    ASSERT_LACKS(text, "kept changing");
}
END_TEST

static int count_event_queues(const char *unused)
{
    (void)unused;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer queues = {0};
    return vms_proc_find_event_queues(&VMS_PROC_INIT, &queues) == VMS_DESCRIPTORS_LISTED
               ? (int)(queues.size / sizeof(int))
               : -1;
}

START_TEST(a_worker_learns_of_all_event_queues_in_one_call)
{
    ck_assert_int_ge(epoll_create1(0), 0);
    ck_assert_int_ge(epoll_create1(0), 0);
    allow(getpid());
    ck_assert_int_eq(in_worker(count_event_queues, ""), 2);
    vms_broker_stop(&broker);
}
END_TEST

START_TEST(only_a_take_mentions_helpers_since_a_sample_has_no_tree)
{
    struct vms_test_process *shell = START("sh", "-c", "cat | { echo ready; cat; }");
    vms_test_await(shell, "ready");
    const char *pid = FORMAT("%d", shell->pid);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "take", pid), "add --tree");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "sample", pid, "--duration", "50ms"), "--tree");
}
END_TEST

VMS_SUITE(a_worker_has_no_network_no_store_and_no_other_process, nor_has_that_of_an_ordinary_user_who_owns_the_store,
          a_worker_gets_only_the_binaries_that_the_processes_user_can_read,
          root_still_reads_what_the_processes_own_user_may_not, a_grant_ends_when_the_process_executes_another_program,
          a_worker_gets_no_other_processes_table, threads_run_on_when_the_worker_dies_while_they_are_stopped,
          the_broker_traces_and_a_worker_parses_even_if_the_process_is_roots, so_does_a_worker_under_vmagent_run,
          a_worker_can_tell_that_a_busy_program_leaves_its_heap_alone, a_worker_learns_of_all_event_queues_in_one_call,
          only_a_take_mentions_helpers_since_a_sample_has_no_tree)
