/* Faults that take namespaces of the test's own: a network that is cut, and a file system that is full. */
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

#define IN(host, ...) "nsenter", "--net", "--target", (host), __VA_ARGS__
#define SHELL_IN(host, script) RUN_OK(IN(host, "sh", "-ec", script))

/* A network namespace that lasts as long as the test. Small buffers keep a transfer from running ahead of its reader.
 */
static const char *make_host(void)
{
    static const char script[] = "for way in r w; do echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_${way}mem; done;"
                                 "echo ready $$; exec cat";
    return vms_test_await(START("unshare", "--net", "sh", "-ec", script), "ready ");
}

static const char *lab, *desk;
static struct vms_test_process *agent;

static void connect_hosts(void)
{
    lab = make_host();
    desk = make_host();
    SHELL_IN(lab, FORMAT("ip link add wire type veth peer name wire netns %s; ip address add 10.0.0.1/24 dev wire; ip "
                         "link set wire up",
                         desk));
    SHELL_IN(desk, "ip address add 10.0.0.2/24 dev wire; ip link set wire up; ip link set lo up");
    /* With its default address, which here is only that wire. */
    agent = START(IN(lab, VMAGENT, "--state", "state"));
    vms_test_await(agent, "listening on");
    RUN_OK(VMAGENT, "allow", strtok(RUN_OK(VMCLIENT, "key"), "\n"), "--name", "dev", "--contents", "--state", "state");
    RUN_OK(VMCLIENT, "agents", "add", "lab", "10.0.0.1", "--default", "--fingerprint",
           strtok(RUN_OK(VMAGENT, "key", "--state", "state"), "\n"));
}

static int waiting_bytes(int fd)
{
    int count = 0;
    ioctl(fd, FIONREAD, &count);
    return count;
}

/* The client writes to the pipe "out", so it is halfway for as long as nobody reads. */
static void cut_halfway(const char *const *client_argv)
{
    unlink("out");
    ck_assert_int_eq(mkfifo("out", 0600), 0);
    int held = open("out", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct vms_test_process *client = vms_test_start(client_argv);
    WAIT_UNTIL(waiting_bytes(held) > 32768);
    SHELL_IN(lab, "ip link set wire down");
    struct vms_test_process *reader = START("sh", "-c", "exec cat out >received");
    WAIT_UNTIL(strstr(SHELL_IN(desk, "ss -tn"), "SYN-SENT"));
    SHELL_IN(lab, "ip link set wire up");
    struct vms_test_result result = vms_test_finish(client, 0);
    ck_assert_msg(result.status == 0, "%s", result.err);
    vms_test_finish(reader, 0);
    close(held);
    RUN_OK("cmp", "received", "state/store/snapshots/1.vmsnap");
}

START_TEST(a_partition_resumes_the_transfer_and_never_repeats_the_take)
{
    SKIP_UNLESS(RUN("sh", "-c", "command -v ip ss nsenter && unshare --net true").status == 0,
                "no network namespace can be made");
    connect_hosts();
    const char *pid = vms_test_holder_start(true, 0).pid;
    cut_halfway(ARGV(IN(desk, VMCLIENT, "--timeout", "3s", "take", pid, "--with-contents", "-o", "out")));
    cut_halfway(ARGV(IN(desk, VMCLIENT, "--timeout", "3s", "download", "1", "-o", "out")));
    ck_assert_str_eq(RUN_OK("ls", "state/store/snapshots"), "1.vmsnap\n");
    ASSERT_LACKS(strstr(vms_test_read_file(agent->err_path, NULL), " took ") + 1, " took ");
}
END_TEST

START_TEST(a_full_disk_refuses_takes_and_still_serves_and_deletes)
{
    SKIP_UNLESS(RUN("unshare", "--mount", "true").status == 0, "no mount namespace can be made");
    struct vms_test_agent lab = vms_test_agent_start("lab", NULL);
    vms_test_agent_allow(&lab, strtok(RUN_OK(VMCLIENT, "key"), "\n"), "dev", "--contents");
    vms_test_finish(lab.process, SIGTERM);
    lab.process = START("unshare", "--mount", "sh", "-ec",
                        "mount -t tmpfs -o size=5m small \"$1/store\"; exec \"$0\" --state \"$1\" --listen 127.0.0.1:0",
                        VMAGENT, lab.state);
    RUN_OK(VMCLIENT, "agents", "add", "lab", vms_test_await(lab.process, "listening on "), "--fingerprint",
           lab.fingerprint);
    const char *pid = vms_test_holder_start(true, 0).pid;
    const char *store = FORMAT("/proc/%d/root%s/store", lab.process->pid, lab.state);

    RUN_OK(VMCLIENT, "take", pid, "--with-contents", "--name", "kept");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "take", pid, "--with-contents", "--name", "more"), "DISK_FULL");
    ck_assert_str_eq(RUN_OK("ls", FORMAT("%s/spool", store)), "");
    ck_assert_int_ne(RUN("cp", "/dev/zero", FORMAT("%s/filler", store)).status, 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "take", pid), "DISK_FULL");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 1);
    RUN_OK(VMCLIENT, "download", "kept", "-o", "kept.vmsnap");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "download", "kept", "-o", FORMAT("%s/copy", store)), "DISK_FULL");
    RUN_OK(VMCLIENT, "delete", "kept");
    RUN_OK(VMCLIENT, "take", pid);
}
END_TEST

VMS_SUITE(a_partition_resumes_the_transfer_and_never_repeats_the_take,
          a_full_disk_refuses_takes_and_still_serves_and_deletes)
