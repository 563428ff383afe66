/* --via and deploy/add-hosts.sh, against an sshd of the test's own on loopback. */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

#define SSHD "/usr/sbin/sshd"
#define ADD_HOSTS (VMS_SOURCE_DIR "/deploy/add-hosts.sh")

static int free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(fd, (struct sockaddr *)&address, size) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    close(fd);
    return ntohs(address.sin_port);
}

static void write_text(const char *path, const char *text, mode_t mode)
{
    vms_test_write_file(path, text, strlen(text));
    chmod(path, mode);
}

/* Afterwards `ssh jump` logs in to it, and `ssh closed` is refused. */
static struct vms_test_process *start_sshd(void)
{
    const char *here = vms_test_path("");
    int port = free_port();
    RUN_OK("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key");
    if (geteuid() == 0)
        mkdir("/run/sshd", 0755);
    write_text(
        "sshd.conf",
        FORMAT(
            "ListenAddress 127.0.0.1:%d\nHostKey %s/key\nAuthorizedKeysFile %s/key.pub\nStrictModes no\nPidFile none\n"
            "PasswordAuthentication no\nSetEnv HOME=%s TMPDIR=%s/tmp DESTDIR=%s/host SERVICE_MANAGER=%s/bin/manager\n",
            port, here, here, here, here, here, here),
        0600);
    write_text(
        "ssh.conf",
        FORMAT(
            "Host closed\nIdentityFile %s/absent\nHost jump\nIdentityFile %s/key\nHost *\nHostName 127.0.0.1\nPort %d\n"
            "IdentitiesOnly yes\nBatchMode yes\nUserKnownHostsFile /dev/null\nStrictHostKeyChecking no\nLogLevel "
            "error\n"
            "KexAlgorithms curve25519-sha256\n",
            here, here, port),
        0600);
    ck_assert(mkdir("bin", 0755) == 0 && mkdir("host", 0755) == 0 && mkdir("tmp", 0755) == 0);
    write_text("bin/ssh", FORMAT("#!/bin/sh\nexec /usr/bin/ssh -F '%s/ssh.conf' \"$@\"\n", here), 0755);
    write_text("bin/manager", FORMAT("#!/bin/sh\necho \"$*\" >>'%s/managed'\n", here), 0755);
    setenv("PATH", FORMAT("%s/bin:%s", here, getenv("PATH")), 1);
    struct vms_test_process *sshd = START(SSHD, "-D", "-e", "-f", vms_test_path("sshd.conf"));
    vms_test_await(sshd, "Server listening");
    return sshd;
}

/* A service account is locked or has no shell. Root always tries, so that CI cannot skip by accident. */
static bool can_log_in(void)
{
    return geteuid() == 0 || RUN("ssh", "jump", "true").status == 0;
}

START_TEST(via_reaches_an_agent_through_a_jump_host)
{
    SKIP_UNLESS(access(SSHD, X_OK) == 0, "sshd is not installed");
    struct vms_test_process *sshd = start_sshd();
    SKIP_UNLESS(can_log_in(), "this account cannot log in");
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "agents", "add", "far", agent.address, "--fingerprint", agent.fingerprint, "--via", "jump");
    RUN_OK(VMCLIENT, "--agent", "far", "take", holder.name, "-o", "x");
    vms_test_await(sshd, "Accepted publickey");
    RUN_OK(VMCLIENT, "top", "./x");

    RUN_OK(VMCLIENT, "agents", "add", "shut", agent.address, "--fingerprint", agent.fingerprint, "--via", "closed");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--agent", "shut", "list"), "Permission denied");
    RUN_OK(VMCLIENT, "agents", "add", "posed", agent.address, "--fingerprint", strtok(RUN_OK(VMCLIENT, "key"), "\n"),
           "--via", "jump");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--agent", "posed", "list"), "KEY HAS CHANGED");
    RUN_FAILS(2, VMCLIENT, "agents", "add", "x", agent.address, "--fingerprint", agent.fingerprint,
              "--via=-oProxyCommand=true");
}
END_TEST

START_TEST(the_script_installs_and_pairs_each_host_that_it_can)
{
    SKIP_UNLESS(access(SSHD, X_OK) == 0, "sshd is not installed");
    start_sshd();
    SKIP_UNLESS(can_log_in(), "this account cannot log in");
    const char *port = FORMAT("%d", free_port());
    struct vms_test_process *script =
        START(ADD_HOSTS, "--from", VMS_BUILD_DIR, "--name", "ann", "--port", port, "--tunnel", "closed", "mini=jump");
    /* The test is the host's service manager. */
    WAIT_UNTIL(access("managed", F_OK) == 0 && strstr(vms_test_read_file("managed", NULL), "enable --now"));
    const char *listen = FORMAT("--listen=127.0.0.1:%s", port);
    ASSERT_CONTAINS(vms_test_read_file("host/etc/systemd/system/vmagent.service", NULL), listen);
    START("host/opt/vmsnap/bin/vmagent", listen, "--state", "host/var/lib/vmsnap");

    struct vms_test_result result = vms_test_finish(script, 0);
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out, "mini: installed and paired");
    ASSERT_CONTAINS(result.err, "not added: closed\n");
    ck_assert_str_eq(
        vms_test_text(CLIENT_JSON("--agent", "all", "take", vms_test_holder_start(false, 0).pid), "0.owner"), "ann");
    ck_assert_int_eq(rmdir("tmp"), 0);
}
END_TEST

VMS_SUITE(via_reaches_an_agent_through_a_jump_host, the_script_installs_and_pairs_each_host_that_it_can)
