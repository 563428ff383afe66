#include "agent/platform/linux/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/platform/broker_calls.h"
#include "agent/platform/privileges.h"
#include "common/base/file.h"
#include "common/base/map.h"
#include "common/base/text.h"

/* The kernel makes these up. A link to a file, whose name the process chooses, starts with a slash. */
#define EPOLL_LINK "anon_inode:[eventpoll]"
#define IO_URING_LINK "anon_inode:[io_uring]"
#define PIPE_LINK "pipe:["

/* Empty if the descriptor has been closed, and NULL if we may not know. */
static const char *link_of(const struct vms_proc *proc, int descriptor, struct vms_buffer *storage)
{
    VMS_AUTO_FREE char *path = vms_format("fd/%d", descriptor);
    if (vms_proc_read_link(proc->memory_folder, path, storage))
        return vms_buffer_text(storage);
    return errno == ENOENT || errno == ENAMETOOLONG ? "" : NULL;
}

/* A duplicate of the descriptor adds no reader. Unlike poll, tee and FIONREAD would wait for the pipe's lock, which a
 * splice can hold until a stopped thread runs again. */
static bool pipe_has_data(const struct vms_proc *proc, int descriptor)
{
    VMS_AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, proc->pid, 0);
    VMS_AUTO_CLOSE int copy = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, descriptor, 0);
    struct pollfd state = {copy, POLLIN, 0};
    return poll(&state, 1, 0) == 1 && (state.revents & POLLIN);
}

/* A pointer means something only to the process that wrote it, so only pipes of which it has both ends matter.
 * `ends` has the descriptors so far, plus 1. */
static bool may_queue_pointers(const struct vms_proc *proc, int descriptor, const char *link, struct vms_map *ends)
{
    VMS_AUTO_FREE char *path = vms_format("fd/%d", descriptor);
    struct stat status;
    if (fstatat(proc->memory_folder, path, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    bool reads = status.st_mode & S_IRUSR;
    uint64_t pipe = strtoull(link + strlen(PIPE_LINK), NULL, 10);
    uint64_t other_end = vms_map_get(ends, 2 * pipe + !reads);
    *vms_map_at(ends, 2 * pipe + reads) = (uint64_t)descriptor + 1;
    return other_end && pipe_has_data(proc, reads ? descriptor : (int)other_end - 1);
}

static enum vms_descriptors_state ask_broker(struct vms_buffer *queues)
{
    struct vms_broker_reply reply =
        vms_broker_ask((struct vms_broker_call){.verb = VMS_BROKER_EVENT_QUEUES}, NULL, -1, NULL);
    vms_broker_read(vms_buffer_extend(queues, reply.size), reply.size);
    return (enum vms_descriptors_state)reply.result;
}

enum vms_descriptors_state vms_proc_find_event_queues(const struct vms_proc *proc, struct vms_buffer *queues)
{
    if (vms_is_sandboxed())
        return ask_broker(queues);
    VMS_AUTO_VEC vms_pids descriptors = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    VMS_SCOPED(vms_map_deinit) struct vms_map pipe_ends = {0};
    if (!vms_proc_list(proc->memory_folder, "fd", &descriptors))
        return VMS_DESCRIPTORS_UNREADABLE;
    enum vms_descriptors_state state = VMS_DESCRIPTORS_LISTED;
    VMS_EACH(descriptor, &descriptors) {
        const char *link = link_of(proc, *descriptor, &storage);
        if (!link)
            return VMS_DESCRIPTORS_UNREADABLE;
        if (vms_text_equal(link, EPOLL_LINK) || vms_text_equal(link, IO_URING_LINK))
            vms_buffer_append(queues, &(int){*descriptor}, sizeof(int));
        else if (vms_starts_with(link, PIPE_LINK) && may_queue_pointers(proc, *descriptor, link, &pipe_ends))
            state = VMS_DESCRIPTORS_QUEUE_DATA;
    }
    return state;
}
