#include "agent/capture/linux/kernel_pointers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/platform/linux/target.h"
#include "common/base/file.h"
#include "common/base/map.h"
#include "common/base/text.h"

#define EPOLL_LINK "anon_inode:[eventpoll]"
#define IO_URING_LINK "anon_inode:[io_uring]"
#define PIPE_LINK "pipe:["

/* The text before a value in /proc, and the value's base. */
static const struct {
    const char *label;
    int base;
} labels[] = {
    {" data:", 16},     /* epoll */
    {"user_data:", 10}, /* io_uring's queued requests and completions */
    {"user_data=", 10}, /* completions that did not fit */
    {": 0x", 16},       /* its registered buffers */
    {"/", 16},          /* a timer's "signal: NUMBER/VALUE" */
};

static void add_value(struct vms_roots *out, uint64_t value)
{
    vms_buffer_append(&out->values, &value, sizeof value);
}

static bool add_values_in_file(int fd, struct vms_roots *out)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "r");
    if (!file) {
        vms_close(&copy);
        return false;
    }
    VMS_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        for (size_t i = 0; i < VMS_COUNT(labels); i++) {
            const char *label = strstr(line, labels[i].label);
            if (label)
                add_value(out, strtoull(label + strlen(labels[i].label), NULL, labels[i].base));
        }
    }
    bool was_read = !ferror(file) || errno == ENOENT; /* it has been closed since */
    fclose(file);
    return was_read;
}

/* Empty if the descriptor has been closed, and NULL if we may not know. */
static const char *link_of(const struct vms_proc *proc, int descriptor, struct vms_buffer *storage)
{
    VMS_AUTO_FREE char *path = vms_format("fd/%d", descriptor);
    if (vms_proc_read_link(proc->memory_folder, path, storage))
        return vms_buffer_text(storage);
    return errno == ENOENT || errno == ENAMETOOLONG ? "" : NULL;
}

static bool is_event_queue(const char *link)
{
    return vms_text_equal(link, EPOLL_LINK) || vms_text_equal(link, IO_URING_LINK);
}

static int open_description(const struct vms_proc *proc, int descriptor)
{
    VMS_AUTO_FREE char *path = vms_format("fdinfo/%d", descriptor);
    return openat(proc->memory_folder, path, O_RDONLY | O_CLOEXEC);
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
    return other_end && vms_proc_pipe_has_data(proc, reads ? descriptor : (int)other_end - 1);
}

/* False if the descriptors may not be looked at. */
static bool add_descriptors(const struct vms_proc *proc, struct vms_roots *out)
{
    VMS_AUTO_VEC vms_pids descriptors = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    VMS_SCOPED(vms_map_deinit) struct vms_map pipe_ends = {0};
    if (!vms_proc_list(proc->memory_folder, "fd", &descriptors))
        return false;
    VMS_EACH(descriptor, &descriptors) {
        const char *link = link_of(proc, *descriptor, &storage);
        if (!link)
            return false;
        if (is_event_queue(link)) {
            VMS_AUTO_CLOSE int fd = open_description(proc, *descriptor);
            if (!add_values_in_file(fd, out))
                return false;
        } else if (vms_starts_with(link, PIPE_LINK) && may_queue_pointers(proc, *descriptor, link, &pipe_ends)) {
            out->why_some_are_hidden = "data waits in a pipe from the process to itself";
        }
    }
    return true;
}

void vms_read_kernel_pointers(struct vms_target *target, struct vms_roots *out)
{
    if (!add_descriptors(&target->live->proc, out))
        out->why_some_are_hidden = "its epoll data could not be read";
    VMS_AUTO_CLOSE int timers = openat(target->live->proc.folder, "timers", O_RDONLY | O_CLOEXEC);
    add_values_in_file(timers, out); /* not every kernel has that file */
}
