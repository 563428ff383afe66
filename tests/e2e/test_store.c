#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

static const char *listed_ids(void)
{
    json_t *rows = CLIENT_JSON("list");
    const char *ids = "";
    for (size_t i = 0; i < json_array_size(rows); i++)
        ids = FORMAT("%s%d ", ids, (int)vms_test_number(json_array_get(rows, i), "id"));
    return ids;
}

static void assert_no_spool(const struct vms_test_agent *agent)
{
    ck_assert_str_eq(RUN_OK("ls", "-A", FORMAT("%s/store/spool", agent->state)), "");
}

/* With contents, each snapshot of a holder is a little over 3 MiB. */
static struct vms_test_agent start_with_contents(const char *option)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", option);
    vms_test_agent_allow(&agent, vms_test_become_client(&agent, "home"), "dev", "--contents");
    return agent;
}

START_TEST(unnamed_snapshots_expire_and_named_ones_never_do)
{
    NEED_TO_READ_OTHERS();
    struct vms_test_agent agent = start_with_contents("--quota=7M");
    const char *pid = vms_test_holder_start(true, 0).pid;
    RUN_OK(VMCLIENT, "take", pid, "--with-contents");
    RUN_OK(VMCLIENT, "take", pid, "--with-contents");
    RUN_OK(VMCLIENT, "take", pid, "--with-contents", "--name", "first");
    ck_assert_str_eq(listed_ids(), "2 3 ");
    RUN_OK(VMCLIENT, "take", pid, "--with-contents", "--name", "second");
    RUN_OK(VMCLIENT, "take", pid);
    ck_assert_str_eq(listed_ids(), "3 4 5 ");

    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "take", pid, "--with-contents", "-o", "refused"), "STORE_FULL");
    ck_assert_int_ne(access("refused", F_OK), 0);
    json_t *unstored = CLIENT_JSON("take", pid, "--with-contents", "--no-store", "-o", "elsewhere");
    ck_assert(json_is_null(vms_test_at(unstored, "0.id")));
    ck_assert_str_eq(listed_ids(), "3 4 5 ");
    vms_test_finish(agent.process, SIGTERM);
    assert_no_spool(&agent);
}
END_TEST

START_TEST(a_disk_that_fills_lists_nothing)
{
    NEED_TO_READ_OTHERS();
    struct rlimit usual, small;
    getrlimit(RLIMIT_FSIZE, &usual);
    small = (struct rlimit){1 << 20, usual.rlim_max};
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &small), 0);
    struct vms_test_agent agent = start_with_contents(NULL);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);

    const char *pid = vms_test_holder_start(true, 0).pid;
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "take", pid, "--with-contents"), "DISK_FULL");
    ck_assert_str_eq(listed_ids(), "");
    assert_no_spool(&agent);
    RUN_OK(VMCLIENT, "take", pid);
}
END_TEST

START_TEST(a_lost_or_damaged_index_is_rebuilt_and_ids_are_not_reused)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    RUN_OK(VMCLIENT, "take", holder.pid, "--name", "kept");
    RUN_OK(VMCLIENT, "take", holder.pid);
    RUN_OK(VMCLIENT, "delete", "2");
    const char *listed = RUN_OK(VMCLIENT, "--json", "list"), *index = FORMAT("%s/store/index.sqlite", agent.state);

    ck_assert_int_eq(unlink(index), 0);
    ck_assert_str_eq(RUN_OK(VMCLIENT, "--json", "list", holder.name), listed);
    vms_test_write_file(index, listed, strlen(listed));
    ck_assert_str_eq(RUN_OK(VMCLIENT, "--json", "list"), listed);
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("take", holder.pid), "0.id"), 3);
}
END_TEST

START_TEST(a_restart_clears_abandoned_spools_and_a_damaged_file_spoils_only_itself)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *pid = vms_test_holder_start(false, 0).pid;
    RUN_OK(VMCLIENT, "take", pid);
    RUN_OK(VMCLIENT, "take", pid);
    vms_test_finish(agent.process, SIGKILL);
    vms_test_write_file(FORMAT("%s/store/spool/spool-left", agent.state), "half", 4);
    size_t size;
    char *path = FORMAT("%s/store/snapshots/1.vmsnap", agent.state), *bytes = vms_test_read_file(path, &size);
    bytes[size / 2] ^= 1;
    vms_test_write_file(path, bytes, size);

    vms_test_agent_restart(&agent, NULL);
    assert_no_spool(&agent);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "download", "1", "-o", "damaged"), "stored snapshot 1 is corrupted");
    ck_assert_int_ne(access("damaged", F_OK), 0);
    RUN_OK(VMCLIENT, "download", "2", "-o", "sound");
    RUN_OK(VMCLIENT, "delete", "1");
}
END_TEST

START_TEST(nothing_in_the_state_folder_is_open_to_others)
{
    umask(0);
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "take", vms_test_holder_start(false, 0).pid);
    ASSERT_CONTAINS(RUN_OK("find", agent.state, "-perm", "600"), "1.vmsnap");
    ck_assert_str_eq(RUN_OK("find", agent.state, "!", "-perm", "600", "!", "-perm", "700"), "");
}
END_TEST

START_TEST(embedded_agents_share_a_store_with_a_daemon)
{
    enum { TAKERS = 6 };
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *pid = vms_test_holder_start(false, 0).pid;
    struct vms_test_process *takers[TAKERS];
    for (int i = 0; i < TAKERS; i++)
        takers[i] = i % 2 ? START(VMCLIENT, "take", pid)
                          : START("env", FORMAT("VMSNAP_HOME=%s", agent.state), VMCLIENT, "take", pid);
    for (int i = 0; i < TAKERS; i++)
        vms_test_expect(vms_test_finish(takers[i], 0), 0, __FILE__, __LINE__);
    ck_assert_str_eq(listed_ids(), "1 2 3 4 5 6 ");
}
END_TEST

VMS_SUITE(unnamed_snapshots_expire_and_named_ones_never_do, a_disk_that_fills_lists_nothing,
          a_lost_or_damaged_index_is_rebuilt_and_ids_are_not_reused,
          a_restart_clears_abandoned_spools_and_a_damaged_file_spoils_only_itself,
          nothing_in_the_state_folder_is_open_to_others, embedded_agents_share_a_store_with_a_daemon)
