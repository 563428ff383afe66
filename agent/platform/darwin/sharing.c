/* The kernel charges an anonymous page to each task that has it mapped, and keeps no figure that divides it. Apple's
 * `footprint` finds what a group of processes have in common. */
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "agent/platform/darwin/hints.h"
#include "agent/platform/darwin/kernel.h"
#include "agent/platform/darwin/tool_process.h"
#include "agent/platform/platform.h"
#include "agent/platform/privileges.h"
#include "common/base/child.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/snapshot/shares.h"

#define TIME_LIMIT (30 * VMS_SECOND)

struct member {
    uint64_t pid, footprint;
    uint64_t weight; /* its claim to a part of what a plain sum counts more than once */
    uint64_t excess; /* that part */
};
typedef VMS_VEC(struct member) members;

static members measured;

static uint64_t number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) && json_integer_value(value) >= 0 ? (uint64_t)json_integer_value(value) : VMS_UNKNOWN;
}

/* A view is what one process is charged for the memory that it shares with a set of others. */
struct view {
    const json_t *pids;
    uint64_t pid, dirty;
};
typedef VMS_VEC(struct view) views;

static void read_views(const json_t *report, views *out)
{
    size_t i;
    const char *name;
    json_t *entry, *category;
    json_array_foreach(json_object_get(report, "shared"), i, entry)
    {
        struct view view = {json_object_get(entry, "pids"), number_at(entry, "specific_to_pid"), 0};
        json_object_foreach(json_object_get(entry, "categories"), name, category)
        {
            view.dirty = vms_add_known(view.dirty, number_at(category, "dirty"));
        }
        if (view.dirty && json_array_size(view.pids) > 1)
            vms_vec_push(out, view);
    }
}

/* Memory with one owner, such as an IOSurface, is dirty only in the owner's view, and stays the owner's. */
static uint64_t weigh(const views *all, uint64_t pid)
{
    uint64_t weight = 0;
    VMS_EACH(own, all) {
        uint64_t common = 0, sharers = 1;
        VMS_EACH(other, all) {
            if (own->pid == pid && other->pid != pid && json_equal(own->pids, other->pids)) {
                common = VMS_MAX(common, VMS_MIN(own->dirty, other->dirty));
                sharers++;
            }
        }
        weight = vms_add(weight, common - common / sharers);
    }
    return weight;
}

/* Only the total is exact. The views say whose footprints its difference from the plain sum comes out of. */
static bool read_members(const json_t *report, members *out)
{
    uint64_t total = number_at(report, "total footprint"), sum = 0, weights = 0;
    if (number_at(report, "bytes per unit") != 1 || total == VMS_UNKNOWN)
        return false;
    VMS_AUTO_VEC views all = {0};
    read_views(report, &all);
    size_t i;
    json_t *process;
    json_array_foreach(json_object_get(report, "processes"), i, process)
    {
        struct member member = {.pid = number_at(process, "pid"), .footprint = number_at(process, "footprint")};
        member.weight = weigh(&all, member.pid);
        sum = vms_add(sum, member.footprint);
        weights = vms_add(weights, member.weight);
        vms_vec_push(out, member);
    }
    if (sum == VMS_UNKNOWN || weights == VMS_UNKNOWN)
        return false;
    uint64_t excess = sum - VMS_MIN(sum, total), left = weights ? weights : sum;
    VMS_EACH(member, out) {
        uint64_t claim = weights ? member->weight : member->footprint;
        member->excess = vms_scale(excess, claim, left);
        excess -= member->excess;
        left -= claim;
    }
    return true;
}

static bool fail_with_status(const struct vms_tool_streams *streams, int status, struct vms_error *err)
{
    char said[256] = "";
    vms_read_at(fileno(streams->errors), said, sizeof said - 1, 0);
    return vms_fail(err, VMS_ERR_FAILED, VMS_RUN_AS_OWNER, "footprint ended with status %d%s%.*s", status,
                    *said ? ": " : "", (int)strcspn(said, "\n"), said);
}

/* *report is -1 if it wrote no JSON. */
static bool run_footprint(const vms_processes *group, int *report, struct vms_error *err)
{
    VMS_SCOPED(vms_private_folder_remove) struct vms_private_folder folder = {0};
    VMS_SCOPED(vms_tool_streams_close) struct vms_tool_streams streams = {0};
    if (!vms_private_folder_create(&folder, err) || !vms_tool_streams_open(&streams, err))
        return false;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    const char *path = vms_arena_format(&arena, "%s/footprint.json", folder.path);
    const char *const options[] = {"footprint", "--format", "bytes", "--json", path};
    const char **argv = vms_arena_alloc(&arena, VMS_COUNT(options) + 2 * group->count + 1, sizeof *argv), **next = argv;
    for (size_t i = 0; i < VMS_COUNT(options); i++)
        *next++ = options[i];
    VMS_EACH(process, group) {
        *next++ = "--pid";
        *next++ = vms_arena_format(&arena, "%" PRIu64, (*process)->pid);
    }
    *next = NULL;
    struct vms_tool_ending ending;
    vms_tool_process_run(argv, TIME_LIMIT, &folder, &streams, &ending);
    if (!vms_tool_process_conclude(argv[0], &streams, &ending, path, err))
        return false;
    if (ending.status)
        return fail_with_status(&streams, ending.status, err);
    *report = open(path, O_RDONLY | O_CLOEXEC);
    return true;
}

static bool read_report(const json_t *report, members *out, struct vms_error *err)
{
    const json_t *errors = json_object_get(report, "errors");
    const char *first = json_string_value(json_array_get(errors, 0));
    if (json_array_size(errors))
        return vms_fail(err, VMS_ERR_FAILED, VMS_RUN_AS_OWNER, "footprint could not examine every process%s%s",
                        first ? ": " : "", first ? first : "");
    return read_members(report, out) ||
           vms_fail(err, VMS_ERR_INVALID, VMS_RUN_DOCTOR, "footprint wrote no JSON with the figures that we know");
}

/* The members follow it. */
struct answer {
    uint64_t was_read, count;
    struct vms_error why;
};

/* The report quotes the processes, so a child without privileges parses it. */
static void parse_report(int socket, void *fd)
{
    struct answer answer = {0};
    members found = {0};
    answer.was_read = vms_drop_privileges((struct vms_owner){0}, &answer.why) &&
                      read_report(json_loadfd(*(int *)fd, 0, NULL), &found, &answer.why);
    answer.count = found.count;
    vms_socket_send(socket, &answer, sizeof answer, -1);
    vms_socket_send(socket, found.items, found.count * sizeof *found.items, -1);
}

bool vms_platform_measure_sharing(const vms_processes *group, struct vms_error *err)
{
    VMS_AUTO_CLOSE int report = -1;
    struct vms_child child;
    measured.count = 0;
    if (!run_footprint(group, &report, err) || !vms_child_start(&child, parse_report, &report, err))
        return false;
    struct answer answer;
    uint64_t deadline = vms_monotonic_ns() + TIME_LIMIT;
    bool answered = vms_socket_receive(child.socket, &answer, sizeof answer, NULL, deadline);
    for (struct member member; answered && answer.was_read && measured.count < VMS_MIN(answer.count, group->count);) {
        answered = vms_socket_receive(child.socket, &member, sizeof member, NULL, deadline);
        vms_vec_push(&measured, member);
    }
    vms_child_kill(&child);
    if (answered && answer.was_read)
        return true;
    measured.count = 0;
    if (!answered)
        return vms_fail(err, VMS_ERR_INVALID, VMS_RUN_DOCTOR, "the process that parses footprint's JSON has died");
    vms_error_sanitize(&answer.why);
    *err = answer.why;
    return false;
}

uint64_t vms_platform_proportional_footprint(pid_t pid)
{
    VMS_EACH(member, &measured) {
        if (member->pid != (uint64_t)pid)
            continue;
        uint64_t now, peak;
        vms_kernel_footprint(pid, &now, &peak);
        return now == VMS_UNKNOWN ? VMS_UNKNOWN : now - VMS_MIN(now, member->excess);
    }
    return VMS_UNKNOWN;
}
