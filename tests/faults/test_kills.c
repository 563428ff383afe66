/* SIGKILL at seeded moments loses nothing that was reported, and leaves nothing half done. */
#include <inttypes.h>
#include <signal.h>

#include "tests/support/agent.h"
#include "tests/support/children.h"
#include "tests/support/holder.h"
#include "tests/support/recording.h"
#include "tests/support/seeded.h"
#include "tests/support/suite.h"
#include "tests/targets/holder.h"

enum { MOST_IDS = 4096 };
enum operation { TAKE, WATCH, DOWNLOAD, DELETE, OPERATIONS };
enum victim { AGENT, CLIENT, WORKER };
enum fate { UNREPORTED, STORED, PERHAPS_DELETED, DELETED };

static struct vms_test_agent agent;
static struct vms_test_holder holder;
static enum fate fates[MOST_IDS];

static uint64_t newest_stored(void)
{
    uint64_t id = MOST_IDS - 1;
    while (id && fates[id] != STORED)
        id--;
    return id;
}

static struct vms_test_process *start_operation(enum operation operation, uint64_t id)
{
    if (operation == TAKE)
        return START(VMCLIENT, "--json", "take", holder.pid, "--name", "taken", "--with-contents");
    if (operation == WATCH)
        return START(VMCLIENT, "--json", "watch", holder.pid, "--name", FORMAT("w%" PRIu64, vms_monotonic_ns()),
                     "--every", "100ms", "--count", "2");
    if (operation == DOWNLOAD)
        return START(VMCLIENT, "download", "1", "-o", "out/file");
    fates[id] = PERHAPS_DELETED;
    return START(VMCLIENT, "--json", "delete", FORMAT("%" PRIu64, id));
}

static void note_reports(enum operation operation, char *output)
{
    char *end = strrchr(output, '\n');
    if (operation == DOWNLOAD || !end)
        return;
    end[1] = '\0';
    json_t *rows = vms_test_json_lines(output);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        uint64_t id = vms_test_number(json_array_get(rows, i), "id");
        ck_assert_uint_lt(id, MOST_IDS);
        ck_assert_int_eq(fates[id], operation == DELETE ? PERHAPS_DELETED : UNREPORTED);
        fates[id] = operation == DELETE ? DELETED : STORED;
    }
}

static uint64_t time_undisturbed(enum operation operation)
{
    uint64_t began = vms_monotonic_ns();
    struct vms_test_result result = vms_test_finish(start_operation(operation, newest_stored()), 0);
    ck_assert_msg(result.status == 0, "%s", result.err);
    note_reports(operation, result.out);
    return vms_monotonic_ns() - began;
}

static void assert_no_temporary_file(const char *folder)
{
    ck_assert_str_eq(RUN_OK("find", folder, "-name", "spool-*", "-o", "-name", "*partial*"), "");
}

/* False if the victim was gone, or the operation over, before the moment came. */
static bool kill_during(enum operation operation, enum victim victim, uint64_t delay)
{
    struct vms_test_process *client = start_operation(operation, newest_stored());
    vms_sleep_ns(delay);
    pid_t worker = victim == WORKER ? vms_test_child_of(agent.process->pid) : 0;
    if (worker)
        kill(worker, SIGKILL);
    if (victim == AGENT)
        vms_test_finish(agent.process, SIGKILL);
    /* A client would wait for its agent to come back. */
    struct vms_test_result result = vms_test_finish(client, victim == WORKER ? 0 : SIGKILL);
    note_reports(operation, result.out);
    if (victim == WORKER && result.status)
        ASSERT_CONTAINS(result.err, "worker died");
    if (victim == AGENT) {
        vms_test_agent_restart(&agent, NULL);
        assert_no_temporary_file(agent.state);
    }
    if (operation == DOWNLOAD && access("out/file", F_OK) == 0) {
        RUN_OK("cmp", "out/file", FORMAT("%s/store/snapshots/1.vmsnap", agent.state));
        unlink("out/file");
    }
    return victim == WORKER ? worker != 0 : result.status != 0;
}

static void assert_store_is_whole(void)
{
    json_t *listed = CLIENT_JSON("list");
    bool is_listed[MOST_IDS] = {false};
    for (size_t i = 0; i < json_array_size(listed); i++) {
        uint64_t id = vms_test_number(json_array_get(listed, i), "id");
        is_listed[id] = true;
        RUN_OK(VMCLIENT, "download", FORMAT("%" PRIu64, id), "-o", "out/file");
    }
    for (uint64_t id = 1; id < MOST_IDS; id++) {
        bool has_file = access(FORMAT("%s/store/snapshots/%" PRIu64 ".vmsnap", agent.state, id), F_OK) == 0;
        ck_assert_msg(is_listed[id] == has_file, "%" PRIu64 " is half listed", id);
        ck_assert_msg(fates[id] != (is_listed[id] ? DELETED : STORED), "%" PRIu64 " is not as was reported", id);
    }
}

START_TEST(kills_at_any_moment_lose_nothing)
{
    vms_test_forgo_system_debug_files();
    holder = vms_test_holder_start(true, 0);
    agent = vms_test_agent_start("lab", NULL);
    vms_test_agent_allow(&agent, strtok(RUN_OK(VMCLIENT, "key"), "\n"), "dev", "--contents");
    RUN_OK("mkdir", "out");
    uint64_t durations[OPERATIONS], seed = 7;
    for (int operation = 0; operation < OPERATIONS; operation++)
        durations[operation] = time_undisturbed(operation);

    for (unsigned long kills = 0; kills < vms_test_rounds("VMSNAP_KILLS", 200);) {
        enum operation operation = vms_test_below(&seed, OPERATIONS);
        enum victim victim = vms_test_below(&seed, operation <= WATCH ? 3 : 2);
        if (operation == DELETE && newest_stored() == 1)
            time_undisturbed(TAKE);
        uint64_t delay = (uint64_t)(vms_test_random(&seed) * (double)durations[operation]);
        if (kill_during(operation, victim, delay))
            kills++;
        else if (victim != WORKER) /* it was over by then, so the machine is less busy than when it was timed */
            durations[operation] = (durations[operation] + delay) / 2;
    }

    vms_test_finish(agent.process, SIGTERM);
    vms_test_agent_restart(&agent, NULL);
    assert_store_is_whole();
    assert_no_temporary_file(".");
    RUN_OK(VMCLIENT, "take", holder.pid, "--name", "last");
    json_t *small = vms_test_find(CLIENT_JSON("top", "last", "--by", "function"), "key", "hold_small");
    ck_assert_uint_eq(vms_test_number(small, "blocks"), HOLDER_SMALL_BLOCKS);
    ck_assert_int_eq(vms_test_finish(holder.process, 0).status, 0);
}
END_TEST

VMS_SUITE(kills_at_any_moment_lose_nothing)
