#include "agent/capture/darwin/zones_child.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/capture/state.h"
#include "agent/platform/darwin/deadline.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

enum { TIME_LIMIT_SECONDS = 60, BLOCKS_PER_READ = 1 << 16 };

struct vms_zones_child {
    pid_t child; /* 0 once it is reaped */
    int socket;
    bool busy;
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
    struct vms_error ignored = {0};
    alarm(TIME_LIMIT_SECONDS + 1); /* in case the parent is no longer there to end us */
    answer.walked = task && vms_zones_walk(task, &walk, &answer.why);
    alarm(0);
    answer.block_count = answer.walked ? walk.blocks.count : 0;
    memcpy(answer.foreign_zones, walk.foreign_zones, sizeof answer.foreign_zones);
    return vms_write_all(socket, &answer, sizeof answer, "the answer", &ignored) &&
           vms_write_all(socket, walk.blocks.items, answer.block_count * sizeof *walk.blocks.items, "the answer",
                         &ignored);
}

static void serve(struct vms_target *target, int socket)
{
    struct vms_error why = {0};
    VMS_SCOPED(vms_port_release) vms_port task = vms_task_open(target->facts.pid);
    if (!task)
        vms_fail(&why, VMS_ERR_DENIED, VMS_RUN_DOCTOR, "macOS refused the agent a second task port");
    bool is_target = vms_target_is_alive(target) || vms_fail_gone(target->facts.pid, &why);
    if (!is_target || !vms_become_owner_of(target, &why))
        vms_port_release(&task);
    signal(SIGALRM, SIG_DFL);
    for (char request; read(socket, &request, 1) == 1 && answer_once(task, &why, socket);) {
    }
}

bool vms_zones_child_start(struct vms_target *target, struct vms_zones_child **out, struct vms_error *why)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(why, "start", "the walk of its heap");
    VMS_AUTO_CLOSE int ours = ends[0];
    VMS_AUTO_CLOSE int theirs = ends[1];
    pid_t child = fork();
    if (child < 0)
        return vms_fail_errno(why, "start", "the walk of its heap");
    if (child == 0) {
        vms_close(&ours);
        serve(target, theirs);
        _exit(EXIT_SUCCESS);
    }
    *out = vms_alloc(1, sizeof **out);
    **out = (struct vms_zones_child){.child = child, .socket = ours};
    ours = -1;
    return true;
}

/* Returns the child's status. */
static int end_child(struct vms_zones_child *zones_child)
{
    shutdown(zones_child->socket, SHUT_RDWR); /* closing would not do, if a later child has inherited our end */
    vms_close(&zones_child->socket);
    if (zones_child->busy)
        kill(zones_child->child, SIGKILL);
    int status = vms_wait(zones_child->child);
    zones_child->child = 0;
    return status;
}

void vms_zones_child_destroy(struct vms_zones_child *zones_child)
{
    if (zones_child && zones_child->child)
        end_child(zones_child);
    free(zones_child);
}

static bool receive(int socket, void *data, size_t size, uint64_t deadline)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = vms_read_before(socket, (char *)data + done, size - done, deadline);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool ask(int socket, uint64_t deadline, struct answer *answer, struct vms_zone_walk *walk)
{
    if (send(socket, "w", 1, MSG_NOSIGNAL) != 1 || !receive(socket, answer, sizeof *answer, deadline))
        return false;
    while (walk->blocks.count < answer->block_count) {
        size_t count = (size_t)VMS_MIN(answer->block_count - walk->blocks.count, BLOCKS_PER_READ);
        vms_vec_reserve(&walk->blocks, walk->blocks.count + count);
        if (!receive(socket, walk->blocks.items + walk->blocks.count, count * sizeof *walk->blocks.items, deadline))
            return false;
        walk->blocks.count += count;
    }
    return true;
}

static void give_up(struct vms_zones_child *zones_child, bool timed_out)
{
    static const char hint[] = "take the snapshot again; if that fails too, the program's heap may be corrupt";
    int status = end_child(zones_child);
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
    if (zones_child->child) {
        zones_child->busy = !ask(zones_child->socket, deadline, &answer, walk);
        if (zones_child->busy)
            give_up(zones_child, vms_monotonic_ns() >= deadline);
    }
    if (!zones_child->child) {
        *why = zones_child->why_dead;
        return false;
    }
    if (!answer.walked) {
        answer.why.message[sizeof answer.why.message - 1] = answer.why.hint[sizeof answer.why.hint - 1] = '\0';
        return vms_fail(why, VMS_ERR_FAILED, answer.why.hint, "%s", answer.why.message);
    }
    memcpy(walk->foreign_zones, answer.foreign_zones, sizeof walk->foreign_zones - 1);
    return true;
}
