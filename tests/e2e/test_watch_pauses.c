/* Detached watches while the list of clients is being rewritten, and when a key is revoked. */
#include <signal.h>

#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

static struct vms_test_agent agent;
static const char *list, *owner_key, *onlooker_key;

/* Leaves "dev" with a watch, and "ann" as the current client. */
static void start_watch(const char *every, const char *limit)
{
    agent = vms_test_agent_start("lab", NULL);
    list = FORMAT("%s/allowed-clients", agent.state);
    owner_key = strtok(RUN_OK(VMCLIENT, "key"), "\n");
    RUN_OK(VMCLIENT, "watch", vms_test_holder_start(false, 0).pid, "--name", "w", "--every", every, "--detach", limit);
    onlooker_key = vms_test_become_client(&agent, "other");
    vms_test_agent_allow(&agent, onlooker_key, "ann", NULL);
}

static void write_list(const char *owner_line)
{
    const char *text = FORMAT("%s ann\n%s", onlooker_key, owner_line);
    unlink(list);
    vms_test_write_file(list, text, strlen(text));
}

static json_t *the_watch(void)
{
    return vms_test_at(CLIENT_JSON("watches"), "0");
}

static void await_state(const char *state)
{
    WAIT_UNTIL(strstr(RUN_OK(VMCLIENT, "watches"), state));
}

static void assert_it_goes_on(void)
{
    write_list(FORMAT("%s dev\n", owner_key));
    await_state("detached");
    json_t *watch = the_watch();
    ck_assert(json_is_false(vms_test_at(watch, "paused")));
    ck_assert_ptr_null(vms_test_text(watch, "last_error"));
    WAIT_UNTIL(vms_test_number(the_watch(), "points") > vms_test_number(watch, "points"));
}

static void assert_it_is_gone(void)
{
    WAIT_UNTIL(!json_array_size(CLIENT_JSON("watches")));
    ck_assert_str_eq(RUN_OK("ls", "-A", FORMAT("%s/watches", agent.state)), "");
}

START_TEST(a_watch_takes_no_points_while_its_owner_may_not_watch)
{
    start_watch("100ms", NULL);
    write_list(FORMAT("%.30s", owner_key));
    await_state("paused");
    json_t *paused = the_watch();
    ck_assert(json_is_true(vms_test_at(paused, "paused")));
    ck_assert_str_eq(vms_test_text(paused, "last_error"), "its owner's key is not in allowed-clients");

    uint64_t points = vms_test_number(paused, "points") + 1; /* one may have been under way */
    write_list(FORMAT("%s dev read-only\n", owner_key));
    await_state("read-only");
    ck_assert_uint_le(vms_test_number(the_watch(), "points"), points);
    assert_it_goes_on();
}
END_TEST

START_TEST(a_list_that_is_empty_absent_or_unreadable_at_the_start_loses_no_watch)
{
    start_watch("100ms", NULL);
    static const char *const damages[] = {": >\"$0\"", "rm \"$0\"", "ln -s \"$0\" \"$0\""};
    for (size_t i = 0; i < VMS_COUNT(damages); i++) {
        vms_test_finish(agent.process, SIGTERM);
        RUN_OK("sh", "-c", damages[i], list);
        vms_test_agent_restart(&agent, NULL);
        vms_test_await(agent.process, "watch dev/w is paused: ");
    }
    assert_it_goes_on();
}
END_TEST

START_TEST(revoke_ends_a_watch_whose_key_has_left_the_list)
{
    start_watch("1h", NULL);
    write_list("");
    ASSERT_CONTAINS(RUN_OK(VMAGENT, "revoke", "dev", "--state", agent.state), "Ended 1 detached watch of dev");
    RUN_FAILS(1, VMAGENT, "revoke", "dev", "--state", agent.state);
    vms_test_await(agent.process, "watch dev/w ended: its owner's key was revoked");
    assert_it_is_gone();
}
END_TEST

START_TEST(a_revocation_follows_the_key_and_outlasts_a_stopped_daemon_and_a_new_allow)
{
    start_watch("1h", NULL);
    vms_test_finish(agent.process, SIGTERM);
    vms_test_agent_allow(&agent, owner_key, "renamed", NULL);
    RUN_FAILS(1, VMAGENT, "revoke", "dev", "--state", agent.state);
    ASSERT_CONTAINS(RUN_OK(VMAGENT, "revoke", "renamed", "--state", agent.state), "Ended 1 detached watch");
    vms_test_agent_allow(&agent, owner_key, "dev", NULL);
    vms_test_agent_restart(&agent, NULL);
    assert_it_is_gone();
}
END_TEST

START_TEST(a_paused_watch_ends_when_its_time_is_up)
{
    start_watch("100ms", "--for=1500ms");
    write_list("");
    assert_it_is_gone();
}
END_TEST

VMS_SUITE(a_watch_takes_no_points_while_its_owner_may_not_watch,
          a_list_that_is_empty_absent_or_unreadable_at_the_start_loses_no_watch,
          revoke_ends_a_watch_whose_key_has_left_the_list,
          a_revocation_follows_the_key_and_outlasts_a_stopped_daemon_and_a_new_allow,
          a_paused_watch_ends_when_its_time_is_up)
