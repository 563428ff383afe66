#include "agent/capture/linux/kernel_pointers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/platform/linux/descriptors.h"
#include "agent/platform/linux/target.h"
#include "common/base/file.h"
#include "common/base/text.h"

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

/* False if the descriptors may not be looked at. */
static bool add_descriptors(const struct vms_proc *proc, struct vms_roots *out)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer queues = {0};
    enum vms_descriptors_state state = vms_proc_find_event_queues(proc, &queues);
    if (state == VMS_DESCRIPTORS_QUEUE_DATA)
        out->why_some_are_hidden = "data waits in a pipe from the process to itself";
    int descriptor;
    for (size_t at = 0; at < queues.size; at += sizeof descriptor) {
        memcpy(&descriptor, queues.data + at, sizeof descriptor);
        VMS_AUTO_FREE char *path = vms_format("fdinfo/%d", descriptor);
        VMS_AUTO_CLOSE int fd = openat(proc->memory_folder, path, O_RDONLY | O_CLOEXEC);
        if (!add_values_in_file(fd, out))
            return false;
    }
    return state != VMS_DESCRIPTORS_UNREADABLE;
}

void vms_read_kernel_pointers(struct vms_target *target, struct vms_roots *out)
{
    if (!add_descriptors(&target->live->proc, out))
        out->why_some_are_hidden = "its epoll data could not be read";
    VMS_AUTO_CLOSE int timers = openat(target->live->proc.folder, "timers", O_RDONLY | O_CLOEXEC);
    add_values_in_file(timers, out); /* not every kernel has that file */
}
