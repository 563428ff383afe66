#include <signal.h>

#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

static struct vms_test_holder holder;
static struct vms_test_agent first, second, other;

static void start_fleet(void)
{
    holder = vms_test_holder_start(true, 0);
    first = vms_test_agent_start("mac-1", NULL);
    second = vms_test_agent_start("mac-2", NULL);
    other = vms_test_agent_start("linux", NULL);
}

START_TEST(lists_and_patterns_reach_each_agent_once)
{
    start_fleet();
    json_t *taken = CLIENT_JSON("--agent", "mac-*,mac-1", "take", holder.name, "--name", "before");
    ck_assert_uint_eq(json_array_size(taken), 2);
    ck_assert_ptr_nonnull(vms_test_find(taken, "ref", "mac-2:1"));
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("diff", "mac-1:before", "mac-2:before")), 0);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("--agent", "all,local", "ps", holder.pid)), 4);
    const char *table = RUN_OK(VMCLIENT, "--agent", "all", "list");
    ASSERT_CONTAINS(table, "HOST ");
    ASSERT_CONTAINS(strstr(table, "\nmac-1 "), "\nmac-2 ");
    ASSERT_CONTAINS(table, "2 snapshots on 3 agents");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "--agent", "mac-1", "list"), "HOST");

    ASSERT_CONTAINS(
        RUN_OK(VMCLIENT, "--agent", "all", "watch", holder.name, "--name", "w", "--every", "1h", "--detach"),
        "on 3 agents");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("--agent", "all", "watches")), 3);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "--agent", "all", "watches", "stop", "w"), "Stopped w on linux");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("--agent", "mac-?", "prune", "--older-than", "0s")), 4);
    json_t *left = CLIENT_JSON("--agent", "all", "list");
    ck_assert_uint_eq(json_array_size(left), 1);
    ck_assert_str_eq(vms_test_text(left, "0.agent"), "linux");

    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--agent", "mac-1,win-*", "take", holder.name), "win-*");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "--agent", "all", "take", holder.name, "-o", "x"), "one agent");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "--agent", "all", "watch", holder.name, "--name", "w"), "--detach");
    RUN_FAILS(2, VMCLIENT, "--agent", "all", "info", holder.name);
    RUN_FAILS(2, VMCLIENT, "--agent", "all", "list", "--timeout", "1s");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("--agent", "all", "list")), 1);
}
END_TEST

START_TEST(a_dead_or_silent_agent_costs_only_its_own_line)
{
    start_fleet();
    vms_test_finish(first.process, SIGKILL);
    kill(second.process->pid, SIGSTOP);
    struct vms_test_process *listing = START(VMCLIENT, "--json", "--timeout", "2s", "agents");
    struct vms_test_result result = RUN(VMCLIENT, "--json", "--agent", "all", "--timeout", "2s", "take", holder.name);
    json_t *agents = vms_test_json_lines(vms_test_finish(listing, 0).out);
    kill(second.process->pid, SIGCONT);
    ck_assert_int_eq(result.status, 1);
    ck_assert_str_eq(vms_test_text(vms_test_json_lines(result.out), "0.ref"), "linux:1");
    json_t *errors = vms_test_json_lines(result.err);
    ck_assert_uint_eq(json_array_size(errors), 2);
    ck_assert_str_eq(vms_test_text(errors, "0.error.agent"), "mac-1");
    ck_assert_str_eq(vms_test_text(errors, "1.error.agent"), "mac-2");
    ck_assert_str_eq(vms_test_text(errors, "1.error.code"), "AGENT_UNREACHABLE");

    ck_assert(json_is_false(vms_test_at(agents, "1.reachable")));
    ck_assert(json_is_null(vms_test_at(agents, "1.store.bytes")));
    ck_assert(json_is_true(vms_test_at(agents, "2.reachable")));
    ck_assert_uint_eq(vms_test_number(agents, "2.store.quota"), UINT64_C(10) << 30);
    RUN_OK(VMAGENT, "revoke", "dev", "--state", second.state);
    const char *table = RUN_OK(VMCLIENT, "agents");
    ASSERT_CONTAINS(table, "unreachable");
    ASSERT_CONTAINS(table, "refused");
    ASSERT_CONTAINS(table, vms_test_text(agents, "2.version"));
}
END_TEST

VMS_SUITE(lists_and_patterns_reach_each_agent_once, a_dead_or_silent_agent_costs_only_its_own_line)
