#include "agent/capture/darwin/zones_child.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "agent/platform/privileges.h"
#include "common/base/child.h"

enum { TIME_LIMIT_SECONDS = 60, BLOCKS_PER_READ = 1 << 16 };

struct vms_zones_child {
    struct vms_child child; /* none once it has died */
    struct vms_error why_dead;
};

/* The answer to each byte that the child gets. The blocks follow it. */
struct answer {
    uint64_t walked, block_count;
    struct vms_error why;
    char foreign_zones[sizeof(struct vms_zone_walk){0}.foreign_zones];
};

static bool answer_once(vms_port task, const struct vms_error *why_no_task, int socket)
{
    VMS_SCOPED(vms_zone_walk_deinit) struct vms_zone_walk walk = {0};
    struct answer answer = {.why = *why_no_task};
    alarm(TIME_LIMIT_SECONDS + 1); /* in case the parent is no longer there to end us */
    answer.walked = task && vms_zones_walk(task, &walk, &answer.why);
    alarm(0);
    answer.block_count = answer.walked ? walk.blocks.count : 0;
    memcpy(answer.foreign_zones, walk.foreign_zones, sizeof answer.foreign_zones);
    return vms_socket_send(socket, &answer, sizeof answer, -1) &&
           vms_socket_send(socket, walk.blocks.items, answer.block_count * sizeof *walk.blocks.items, -1);
}

static void serve(int socket, void *context)
{
    struct vms_target *target = context;
    struct vms_error why = {0};
    VMS_SCOPED(vms_port_release) vms_port task = vms_task_open(target->pid);
    if (!task)
        vms_fail(&why, VMS_ERR_DENIED, VMS_RUN_DOCTOR, "macOS refused the agent a second task port");
    bool is_target = vms_target_is_alive(target) || vms_fail_gone(target->pid, &why);
    if (!is_target || !vms_drop_privileges(vms_target_owner(target), &why))
        vms_port_release(&task);
    signal(SIGALRM, SIG_DFL);
    for (char request; read(socket, &request, 1) == 1 && answer_once(task, &why, socket);) {
    }
}

static void destroy(void *attachment)
{
    struct vms_zones_child *zones_child = attachment;
    vms_child_finish(&zones_child->child);
    free(zones_child);
}

struct vms_zones_child *vms_zones_child_of(const struct vms_target *target)
{
    return vms_target_attachment(target, destroy);
}

bool vms_zones_child_start(struct vms_target *target, struct vms_error *why)
{
    if (vms_zones_child_of(target))
        return true;
    struct vms_child child;
    if (!vms_child_start(&child, serve, target, why))
        return false;
    struct vms_zones_child *zones_child = vms_alloc(1, sizeof *zones_child);
    zones_child->child = child;
    vms_target_add_attachment(target, zones_child, destroy);
    return true;
}

static bool ask(int socket, uint64_t deadline, struct answer *answer, struct vms_zone_walk *walk)
{
    if (!vms_socket_send(socket, "w", 1, -1) || !vms_socket_receive(socket, answer, sizeof *answer, NULL, deadline))
        return false;
    while (walk->blocks.count < answer->block_count) {
        size_t count = (size_t)VMS_MIN(answer->block_count - walk->blocks.count, BLOCKS_PER_READ);
        vms_vec_reserve(&walk->blocks, walk->blocks.count + count);
        if (!vms_socket_receive(socket, walk->blocks.items + walk->blocks.count, count * sizeof *walk->blocks.items,
                                NULL, deadline))
            return false;
        walk->blocks.count += count;
    }
    return true;
}

static void give_up(struct vms_zones_child *zones_child, bool timed_out)
{
    static const char hint[] = "take the snapshot again; if that fails too, the program's heap may be corrupt";
    int status = vms_child_kill(&zones_child->child);
    if (timed_out)
        vms_fail(&zones_child->why_dead, VMS_ERR_TIMED_OUT, hint, "the walk of its malloc zones was stopped after %d s",
                 TIME_LIMIT_SECONDS);
    else
        vms_fail(&zones_child->why_dead, VMS_ERR_FAILED, hint, "the walk of its malloc zones died with status %d",
                 status);
}

bool vms_zones_child_walk(struct vms_zones_child *zones_child, struct vms_zone_walk *walk, struct vms_error *why)
{
    struct answer answer = {0};
    uint64_t deadline = vms_monotonic_ns() + TIME_LIMIT_SECONDS * VMS_SECOND;
    if (zones_child->child.pid && !ask(zones_child->child.socket, deadline, &answer, walk))
        give_up(zones_child, vms_monotonic_ns() >= deadline);
    if (!zones_child->child.pid) {
        *why = zones_child->why_dead;
        return false;
    }
    if (!answer.walked) {
        vms_error_sanitize(&answer.why);
        return vms_fail(why, VMS_ERR_FAILED, answer.why.hint, "%s", answer.why.message);
    }
    memcpy(walk->foreign_zones, answer.foreign_zones, sizeof walk->foreign_zones - 1);
    return true;
}
