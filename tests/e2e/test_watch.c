#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "common/snapshot/file_reader.h"
#include "tests/support/agent.h"
#include "tests/support/children.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"
#include "tests/targets/holder.h"

#define OFTEN "--every", "100ms"

static struct vms_test_process *start_grower(const char **pid)
{
    struct vms_test_process *grower = START(VMAGENT, "run", "--", TARGET("grower"));
    *pid = vms_test_await(grower, "ready ");
    return grower;
}

static uint64_t points_of_the_watch(void)
{
    return vms_test_number(CLIENT_JSON("watches"), "0.points");
}

START_TEST(a_watch_keeps_totals_and_blocks_only_on_request)
{
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    json_t *points = CLIENT_JSON("watch", holder.name, "--name", "light", OFTEN, "--count", "3");
    ck_assert_uint_eq(json_array_size(points), 3);
    ck_assert_str_eq(vms_test_text(points, "2.ref"), "local:3");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("show", "light")), 3);
    json_t *small = vms_test_find(CLIENT_JSON("top", "light", "--by", "function"), "key", "hold_small");
    ck_assert_uint_eq(vms_test_number(small, "bytes"), (uint64_t)HOLDER_SMALL_BLOCKS * HOLDER_SMALL_SIZE);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "blocks", "light"), "add --blocks");
    json_t *sizes = CLIENT_JSON("top", "light", "--by", "size");

    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "watch", holder.pid, "--name", "full", OFTEN, "--for", "100ms", "--blocks"),
                    "vmclient growth full");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", "full", "--function", "hold_small")), HOLDER_SMALL_BLOCKS);
    ck_assert(json_equal(sizes, CLIENT_JSON("top", "full", "--by", "size")));
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", "full", "--size", FORMAT("%d", HOLDER_SMALL_SIZE))),
                      HOLDER_SMALL_BLOCKS);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("blocks", "full", "--size", "0")), 0);
    ASSERT_LACKS(RUN_OK(VMCLIENT, "diff", "light@0", "light@2", "--by", "size"), "--blocks");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "growth", "light", "--by", "size"), "No size changed");
}
END_TEST

START_TEST(bad_settings_are_refused_before_anything_is_stored)
{
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "watch", holder.pid), "--name");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "watch", holder.pid, "--name", "w", "--every", "99ms"), "100ms");
    RUN_FAILS(2, VMCLIENT, "watch", holder.pid, "--name", "w", "--count", "0");
    RUN_FAILS(2, VMCLIENT, "watch", holder.pid, "--name", "w", "--count", "1", "--for", "1s");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "watch", FORMAT("%sx", holder.name), "--name", "w"), holder.name);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "watch", holder.pid, "--name", "w", "--detach"), "only a daemon");
    RUN_FAILS(1, VMCLIENT, "watches", "stop", "w");
    RUN_FAILS(2, VMCLIENT, "watches", "halt", "w");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 0);
}
END_TEST

START_TEST(growth_stores_a_full_snapshot_and_an_exit_ends_a_watch_by_pid)
{
    const char *pid;
    struct vms_test_process *grower = start_grower(&pid);
    struct vms_test_process *watch = START(VMCLIENT, "watch", pid, "--name", "w", OFTEN, "--when-grown", "7M");
    vms_test_await(watch, "FOOTPRINT");
    vms_test_send(grower, "g");
    vms_test_await(watch, "stored every block as w.grown");
    vms_test_finish(grower, 0);
    struct vms_test_result result = vms_test_finish(watch, 0);
    ck_assert_int_eq(result.status, 0);
    ASSERT_CONTAINS(result.err, "has exited");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("show", "w.grown")), 1);
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("top", "w.grown"), "0.bytes"), 8 << 20);
    RUN_OK(VMCLIENT, "blocks", "w.grown");
}
END_TEST

struct page_reader {
    struct vms_sink sink;
    uint64_t address;
    uint8_t states[4];
};

static bool note_pages(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)err;
    struct page_reader *reader = (struct page_reader *)sink;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; element->kind_case == VMS__ELEMENT__KIND_PAGES && i < sizeof reader->states; i++) {
        uint64_t index = (reader->address + i * page - element->pages->address) / page;
        if (index < element->pages->states.len)
            reader->states[i] = element->pages->states.data[index];
    }
    return true;
}

static void assert_pages(const char *snap, uint64_t address, const uint8_t expected[4])
{
    struct vms_error err = {0};
    RUN_OK(VMCLIENT, "download", snap, "-o", "point.vmsnap");
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    struct page_reader reader = {{note_pages}, address, {0}};
    ASSERT_OK(vms_file_open_fd(&file, open("point.vmsnap", O_RDONLY), snap, &err));
    ASSERT_OK(vms_file_read(&file, 0, VMS_ALL_PARTS, &reader.sink, &err));
    ck_assert_mem_eq(reader.states, expected, sizeof reader.states);
}

START_TEST(pages_show_what_is_resident_and_what_changed)
{
    NEED_TO_READ_OTHERS();
    const char *pid;
    struct vms_test_process *grower = start_grower(&pid);
    uint64_t address = strtoull(vms_test_await(grower, "pages "), NULL, 16);
    vms_test_send(grower, "t");
    vms_test_await(grower, "done 1");
    json_t *points = CLIENT_JSON("watch", pid, "--name", "w", "--every", "300ms", "--count", "2", "--pages");
    ck_assert_ptr_nonnull(vms_test_find(vms_test_at(points, "0.missing"), "what", "changed pages"));
    assert_pages("w@0", address, (uint8_t[]){VMS_PAGE_RESIDENT, VMS_PAGE_RESIDENT, 0, 0});
    assert_pages("w@1", address, (uint8_t[]){VMS_PAGE_RESIDENT, VMS_PAGE_RESIDENT | VMS_PAGE_CHANGED, 0, 0});
}
END_TEST

START_TEST(a_detached_watch_outlives_the_program_and_the_agent)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "watch", holder.name, "--name", "week", OFTEN, "--detach"), "watches stop week");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "watch", holder.name, "--name", "week"), "already have");

    vms_test_finish(holder.process, 0);
    vms_test_await(agent.process, "watch dev/week missed a point: no running process");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "watches"), "no running process");
    uint64_t before = points_of_the_watch();
    vms_test_finish(agent.process, SIGKILL);
    vms_test_agent_restart(&agent, NULL);
    ck_assert_uint_eq(points_of_the_watch(), before);
    holder = vms_test_holder_start(true, 0);
    WAIT_UNTIL(points_of_the_watch() >= before + 2);
    ck_assert_int_eq(vms_test_finish(agent.process, SIGTERM).status, 0);
    vms_test_agent_restart(&agent, NULL);
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("show", "week@-1"), "0.process.pid"), strtoull(holder.pid, NULL, 10));

    RUN_OK(VMCLIENT, "watches", "stop", "week");
    vms_test_finish(agent.process, SIGTERM);
    vms_test_agent_restart(&agent, NULL);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "watches"), "No watch runs");
}
END_TEST

START_TEST(only_its_owner_stops_a_watch_and_revoking_the_owner_ends_it)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "--agent=l*", "watch", holder.name, "--name", "left", "--every", "1h", "--detach"),
                    "growth AGENT:left` says what grew, and `vmclient --agent 'l*' watches stop left`");
    struct vms_test_process *attached = START(VMCLIENT, "watch", holder.name, "--name", "seen", "--every", "1h");
    vms_test_await(attached, "FOOTPRINT");
    ck_assert(json_is_false(vms_test_at(CLIENT_JSON("watches"), "1.detached")));
    RUN_OK(VMCLIENT, "watches", "stop", "seen");
    ck_assert_int_eq(vms_test_finish(attached, 0).status, 0);

    vms_test_agent_allow(&agent, vms_test_become_client(&agent, "other"), "ann", NULL);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "watches", "stop", "left"), "belongs to dev");
    RUN_OK(VMAGENT, "revoke", "dev", "--state", agent.state);
    vms_test_await(agent.process, "watch dev/left ended");
    WAIT_UNTIL(!json_array_size(CLIENT_JSON("watches")));
}
END_TEST

START_TEST(a_watch_of_a_tree_has_its_helpers)
{
    struct vms_test_holder holder = vms_test_holder_start(true, 2);
    json_t *points = CLIENT_JSON("watch", holder.pid, "--tree", "--name", "w", OFTEN, "--count", "2");
    ck_assert_uint_ge(vms_test_number(points, "1.heap.bytes"), UINT64_C(3) * HOLDER_LARGE_SIZE);
}
END_TEST

START_TEST(a_name_selects_the_one_tree_of_its_namesakes)
{
    struct vms_test_holder holder = vms_test_holder_start(false, 2);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "info", holder.name), "3 processes");
    json_t *tree = CLIENT_JSON("info", holder.name, "--tree");
    ck_assert_uint_eq(json_array_size(tree), 3);
    ck_assert_uint_eq(vms_test_number(tree, "0.pid"), strtoull(holder.pid, NULL, 10));
}
END_TEST

START_TEST(a_role_is_listed_and_stored)
{
    struct vms_test_process *helper = START("sh", "-c", "echo ready $$; read line", "--type=gpu-process");
    const char *pid = vms_test_await(helper, "ready ");
    ck_assert_pstr_eq(vms_test_text(CLIENT_JSON("ps", pid), "0.role"), "gpu");
    ck_assert_pstr_eq(vms_test_text(CLIENT_JSON("info", pid), "0.role"), "gpu");
    RUN_OK(VMCLIENT, "take", pid, "--name", "s");
    ck_assert_pstr_eq(vms_test_text(CLIENT_JSON("top", "s", "--by", "process"), "0.role"), "gpu");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "s", "--by", "process"), FORMAT("gpu, pid %s", pid));
}
END_TEST

START_TEST(a_light_watch_reads_a_large_heap_first_and_last)
{
    const char *pid;
    struct vms_test_process *grower = start_grower(&pid);
    vms_test_send(grower, "m");
    vms_test_await(grower, "done 1");
    json_t *points = CLIENT_JSON("watch", pid, "--name", "w", OFTEN, "--light", "--count", "4");
    ck_assert_uint_ge(vms_test_number(points, "0.heap.blocks"), 1000000);
    ck_assert(json_is_null(vms_test_at(points, "1.heap.blocks")));
    ck_assert_uint_gt(vms_test_number(points, "1.regions.count"), 0);
    ck_assert_uint_ge(vms_test_number(points, "3.heap.blocks"), 1000000);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "growth", "w"), "No stack changed");
    points = CLIENT_JSON("watch", pid, "--name", "timed", OFTEN, "--light", "--for", "1s");
    ck_assert_uint_ge(vms_test_number(points, "-1.heap.blocks"), 1000000);
    /* The first point alone outlasts this. */
    points = CLIENT_JSON("watch", pid, "--name", "overrun", OFTEN, "--light", "--for", "1ms");
    ck_assert_uint_ge(vms_test_number(points, "1.heap.blocks"), 1000000);
}
END_TEST

static bool newest_point_has(const char *process)
{
    return vms_test_find(CLIENT_JSON("top", "w", "--by", "process"), "key", process) != NULL;
}

START_TEST(a_tree_keeps_its_workers_and_follows_an_exec)
{
    NEED_TO_READ_OTHERS();
    struct vms_test_process *shell =
        START("sh", "-c", FORMAT("(echo ready $$; read line; exec %s); true", TARGET("grower")));
    struct vms_test_process *watch =
        START(VMCLIENT, "watch", vms_test_await(shell, "ready "), "--tree", "--name", "w", OFTEN, "--pages");
    vms_test_await(watch, "FOOTPRINT");
    WAIT_UNTIL(!vms_test_find(vms_test_at(CLIENT_JSON("show", "w"), "-1.missing"), "what", "changed pages"));
    vms_test_send(shell, "\n");
    WAIT_UNTIL(newest_point_has("grower"));
    ASSERT_LACKS(vms_test_finish(watch, SIGINT).err, "failed");
}
END_TEST

static void stop_worker(const struct vms_test_agent *agent)
{
    pid_t worker = vms_test_child_of(agent->process->pid);
    ck_assert_int_gt(worker, 0);
    kill(worker, SIGSTOP);
}

/* The agent reads its last id between selecting and capturing, so a pipe in that file's place holds it there. */
static struct vms_test_process *stall_first_point(const struct vms_test_agent *agent, const char *pid)
{
    const char *path = FORMAT("%s/store/last-id", agent->state);
    unlink(path);
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    struct vms_test_process *client = START(VMCLIENT, "watch", pid, "--name", "w", "--detach");
    int held = open(path, O_WRONLY | O_CLOEXEC);
    stop_worker(agent);
    unlink(path);
    close(held);
    return client;
}

START_TEST(a_watch_can_be_stopped_or_abandoned_during_its_first_point)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *pid = vms_test_holder_start(false, 0).pid;
    struct vms_test_process *client = stall_first_point(&agent, pid);
    RUN_OK(VMCLIENT, "watches", "stop", "w");
    ASSERT_CONTAINS(vms_test_finish(client, 0).err, "stopped before it had a point");

    vms_test_finish(stall_first_point(&agent, pid), SIGKILL);
    WAIT_UNTIL(!json_array_size(CLIENT_JSON("watches")));
    ck_assert_int_eq(vms_test_child_of(agent.process->pid), 0);
    ck_assert_str_eq(RUN_OK("find", agent.state, "-name", "*.watch", "-o", "-name", "spool-*"), "");
}
END_TEST

START_TEST(a_worker_that_its_user_has_stopped_does_not_hang_the_daemon)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "watch", vms_test_holder_start(false, 0).pid, "--name", "w", "--every", "1h", "--detach");
    stop_worker(&agent);
    ck_assert_int_eq(vms_test_finish(agent.process, SIGTERM).status, 0);
}
END_TEST

START_TEST(a_watch_can_still_be_stopped_after_a_rename_or_under_a_lower_limit)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    const char *pid = vms_test_holder_start(false, 0).pid;
    RUN_OK(VMCLIENT, "watch", pid, "--name", "a", "--every", "1h", "--detach");
    RUN_OK(VMCLIENT, "watch", pid, "--name", "b", "--every", "1h", "--detach");
    vms_test_finish(agent.process, SIGTERM);
    vms_test_write_file("conf", "max-watches = 1", strlen("max-watches = 1"));
    vms_test_agent_restart(&agent, "--config=conf");
    vms_test_agent_allow(&agent, strtok(RUN_OK(VMCLIENT, "key"), "\n"), "renamed", NULL);
    RUN_OK(VMCLIENT, "watches", "stop", "a");
    RUN_OK(VMCLIENT, "watches", "stop", "b");
    ck_assert_str_eq(RUN_OK("ls", FORMAT("%s/watches", agent.state)), "");
}
END_TEST

START_TEST(a_list_of_clients_that_cannot_be_read_ends_no_watch)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "watch", vms_test_holder_start(false, 0).pid, "--name", "w", "--every", "1h", "--detach");
    const char *list = FORMAT("%s/allowed-clients", agent.state);
    ck_assert(link(list, "kept") == 0 && symlink(list, "loop") == 0 && rename("loop", list) == 0);
    vms_test_await(agent.process, "allowed-clients");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "list"), "cannot read its list");
    ck_assert_int_eq(rename("kept", list), 0);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("watches")), 1);
}
END_TEST

START_TEST(a_failure_is_logged_once_although_its_words_change)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder first = vms_test_holder_start(false, 0);
    RUN_OK(VMCLIENT, "watch", first.name, "--name", "w", OFTEN, "--detach");
    vms_test_holder_start(false, 0);
    vms_test_holder_start(false, 0);
    vms_test_finish(first.process, 0);
    vms_test_await(agent.process, "missed a point: 2 processes");
    vms_test_holder_start(false, 0);
    WAIT_UNTIL(strstr(RUN_OK(VMCLIENT, "--json", "watches"), "3 processes"));
    ASSERT_LACKS(vms_test_finish(agent.process, SIGTERM).err, "3 processes");
}
END_TEST

VMS_SUITE(a_watch_keeps_totals_and_blocks_only_on_request, bad_settings_are_refused_before_anything_is_stored,
          growth_stores_a_full_snapshot_and_an_exit_ends_a_watch_by_pid, pages_show_what_is_resident_and_what_changed,
          a_detached_watch_outlives_the_program_and_the_agent,
          only_its_owner_stops_a_watch_and_revoking_the_owner_ends_it, a_watch_of_a_tree_has_its_helpers,
          a_name_selects_the_one_tree_of_its_namesakes, a_role_is_listed_and_stored,
          a_light_watch_reads_a_large_heap_first_and_last, a_tree_keeps_its_workers_and_follows_an_exec,
          a_watch_can_be_stopped_or_abandoned_during_its_first_point,
          a_worker_that_its_user_has_stopped_does_not_hang_the_daemon,
          a_watch_can_still_be_stopped_after_a_rename_or_under_a_lower_limit,
          a_list_of_clients_that_cannot_be_read_ends_no_watch, a_failure_is_logged_once_although_its_words_change)
