#include <signal.h>

#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

static struct vms_error err;

START_TEST(a_stranger_is_told_the_line_that_admits_it)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *key = vms_test_become_client(&agent, "stranger");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "list"), FORMAT("vmagent allow %s", key));

    ASSERT_CONTAINS(RUN_OK(VMAGENT, "allow", key, "--name", "guest", "--state", agent.state), agent.state);
    RUN_OK(VMCLIENT, "list");
    ASSERT_CONTAINS(RUN_OK(VMAGENT, "allowed", "--state", agent.state), key);

    VMS_SCOPED(vms_connection_release) struct vms_connection *open = vms_test_agent_connect(&agent);
    RUN_OK(VMAGENT, "revoke", "guest", "--state", agent.state);
    RUN_FAILS(1, VMCLIENT, "list");
    Vms__Hello *hello;
    ck_assert(!vms_connection_greet(open, &vms_test_arena, &hello, &err));
    /* The agent refuses the request, unless it has closed the connection already. */
    ck_assert(err.code == VMS_ERR_DENIED || err.code == VMS_ERR_UNREACHABLE);
    RUN_FAILS(1, VMAGENT, "revoke", "guest", "--state", agent.state);
}
END_TEST

START_TEST(a_client_without_a_certificate_is_refused)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_address address;
    struct vms_stream *tcp, *tls;
    struct vms_fingerprint peer;
    Vms__Hello *hello;
    ASSERT_OK(vms_address_parse(agent.address, &address, &err) && vms_tcp_dial(&address, VMS_PEER_TIMEOUT, &tcp, &err));
    ASSERT_OK(vms_tls_handshake(tcp, VMS_TLS_CLIENT, NULL, vms_deadline_after(VMS_PEER_TIMEOUT), &tls, &peer, &err));
    VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_connection_over_stream(tls, tcp);
    ck_assert(!vms_connection_greet(connection, &vms_test_arena, &hello, &err));
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
    ASSERT_CONTAINS(err.message, "no certificate");
}
END_TEST

START_TEST(a_changed_agent_key_is_refused_loudly)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    vms_test_finish(agent.process, SIGTERM);
    ck_assert_int_eq(unlink(FORMAT("%s/agent.key", agent.state)), 0);
    vms_test_agent_restart(&agent, NULL);
    const char *error = RUN_FAILS(1, VMCLIENT, "--json", "list");
    ASSERT_CONTAINS(error, "AGENT_KEY_MISMATCH");
    ASSERT_CONTAINS(error, agent.fingerprint);
}
END_TEST

START_TEST(contents_and_environments_need_the_right)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    vms_test_agent_allow(&agent, vms_test_become_client(&agent, "trusted"), "trusted", "--contents");
    RUN_OK(VMCLIENT, "take", holder.pid, "--with-contents", "--name", "secret");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "info", holder.pid, "--env"), "VMSNAP_HOME=");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "take", FORMAT("%d", agent.process->pid), "--with-contents"), "private key");

    vms_test_become_client(&agent, "home");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "take", holder.pid, "--with-contents"), "--contents");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "info", holder.pid, "--env"), "--contents");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "blocks", "secret", "--contents"), "--contents");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "download", "secret", "-o", "stolen"), "--contents");
    ck_assert_int_ne(access("stolen", F_OK), 0);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "secret"), "hold_large");
}
END_TEST

START_TEST(clients_delete_only_their_own_and_the_log_says_who)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    RUN_OK(VMCLIENT, "take", holder.pid, "--name", "mine");

    const char *key = vms_test_become_client(&agent, "other");
    vms_test_agent_allow(&agent, key, "other", NULL);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "delete", "1"), "dev");
    vms_test_agent_allow(&agent, key, "other", "--read-only");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "take", holder.pid), "read-only");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "ps"), "read-only");
    RUN_OK(VMCLIENT, "download", "mine", "-o", "copy.vmsnap");

    vms_test_become_client(&agent, "home");
    RUN_OK(VMCLIENT, "delete", "mine");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 0);
    const char *log = vms_test_finish(agent.process, SIGTERM).err;
    ASSERT_CONTAINS(log, FORMAT("dev (127.0.0.1) took snapshot 1 (mine) of %s[%s]", holder.name, holder.pid));
    ASSERT_CONTAINS(log, "other (127.0.0.1) downloaded snapshot 1 (mine)");
    ASSERT_CONTAINS(log, "dev (127.0.0.1) deleted snapshot 1 (mine)");
}
END_TEST

START_TEST(an_edited_list_of_clients_keeps_its_comments_and_names_a_bad_line)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *key = vms_test_become_client(&agent, "home"), *path = FORMAT("%s/allowed-clients", agent.state);
    const char *edited = FORMAT("\xef\xbb\xbf# the team\r\n\r\n  %s\tdev  # laptop\r\nSHA256:short intern\r\n", key);
    vms_test_write_file(path, edited, strlen(edited));
    RUN_OK(VMCLIENT, "list");
    const char *complaint = strstr(vms_test_read_file(agent.process->err_path, NULL), "allowed-clients:4");
    ck_assert_ptr_nonnull(complaint);
    ASSERT_LACKS(complaint + 1, "allowed-clients:4");
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "allowed", "--state", agent.state), "allowed-clients:4");
    ASSERT_CONTAINS(RUN_OK(VMAGENT, "allow", key, "--contents", "--state", agent.state), "dev (contents)");
    ASSERT_CONTAINS(vms_test_read_file(path, NULL), "# the team\n\nSHA256:short intern\n");
    RUN_FAILS(2, VMAGENT, "allow", "SHA256:short");
    RUN_FAILS(2, VMAGENT, "allow", key, "--contents", "--read-only");
}
END_TEST

START_TEST(allow_says_what_a_name_shares_and_gives_none_of_a_programs)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *key = vms_test_become_client(&agent, "other"), *state = FORMAT("--state=%s", agent.state);
    ASSERT_CONTAINS(RUN_FAILS(2, VMAGENT, "allow", key, "--name", "program-ann", state), "programs ask for");
    ASSERT_CONTAINS(RUN(VMAGENT, "allow", key, "--name", "dev", state).err, "another key is called dev");
    ASSERT_CONTAINS(RUN(VMAGENT, "allow", key, "--name", "ann", state).err, "was called dev");
    ASSERT_LACKS(RUN(VMAGENT, "allow", key, "--contents", state).err, "note");

    const char *line = FORMAT("%s program-ann\n", key);
    vms_test_write_file(FORMAT("%s/allowed-clients", agent.state), line, strlen(line));
    RUN_FAILS(1, VMCLIENT, "list");
}
END_TEST

VMS_SUITE(a_stranger_is_told_the_line_that_admits_it, a_client_without_a_certificate_is_refused,
          a_changed_agent_key_is_refused_loudly, contents_and_environments_need_the_right,
          clients_delete_only_their_own_and_the_log_says_who,
          an_edited_list_of_clients_keeps_its_comments_and_names_a_bad_line,
          allow_says_what_a_name_shares_and_gives_none_of_a_programs)
