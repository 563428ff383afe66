#include "agent/broker/grant.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "agent/broker/linux/binaries.h"
#include "agent/broker/linux/proc_files.h"
#include "agent/broker/table.h"
#include "agent/platform/linux/descriptors.h"
#include "agent/platform/linux/stops/control.h"
#include "common/base/text.h"
#include "common/base/user.h"

struct vms_grant {
    struct vms_granted_process granted;
    bool all_maps, has_binaries;
    struct vms_binary_opener binaries;
    struct vms_thread_control *threads; /* while they are traced */
    struct vms_borrowing *borrowing;    /* or NULL */
};

bool vms_grant_create(struct vms_scope scope, struct vms_grant **out, struct vms_error *err)
{
    struct vms_grant *grant = vms_alloc(1, sizeof *grant);
    *grant = (struct vms_grant){VMS_GRANTED_PROCESS_INIT, scope.all_maps, .has_binaries = scope.process || scope.user};
    if (scope.process && !vms_granted_process_open(&grant->granted, scope.process, err)) {
        vms_grant_destroy(grant);
        return false;
    }
    grant->borrowing = scope.borrowing;
    grant->binaries.user = scope.user ? *scope.user : grant->granted.proc.user;
    grant->binaries.group = scope.user ? vms_user_of(*scope.user).group : grant->granted.proc.group;
    *out = grant;
    return true;
}

void vms_grant_release_threads(struct vms_grant *grant)
{
    if (grant)
        vms_thread_control_release(&grant->threads);
}

void vms_grant_destroy(struct vms_grant *grant)
{
    if (!grant)
        return;
    vms_grant_release_threads(grant);
    vms_child_kill(&grant->binaries.child);
    vms_granted_process_deinit(&grant->granted);
    free(grant);
}

/* What follows "/proc/" in the path, or NULL. Only this text is used, so nothing is gained by forging it. */
static const char *name_in_proc(int folder, const char *path, struct vms_buffer *storage)
{
    VMS_AUTO_FREE char *link = vms_format("/proc/self/fd/%d", folder);
    if (*path != '/' && vms_proc_read_link(AT_FDCWD, link, storage))
        vms_buffer_puts(storage, "/");
    vms_buffer_puts(storage, path);
    return vms_starts_with(vms_buffer_text(storage), "/proc/") ? storage->data + strlen("/proc/") : NULL;
}

static int open_file(struct vms_grant *grant, int folder, const char *path, int flags)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    const char *name = name_in_proc(folder, path, &storage);
    errno = EACCES;
    if ((flags & O_ACCMODE) != O_RDONLY || (!name && !grant->has_binaries))
        return -1;
    return name ? vms_proc_file_open(&grant->granted, grant->all_maps, name, flags)
                : vms_binary_open_as_user(&grant->binaries, folder < 0 ? AT_FDCWD : folder, path, flags);
}

/* The worker says which table it wants, so the map must have the very line that this file would give there. */
static bool is_mapped(const struct vms_granted_process *granted, uint64_t address, int table)
{
    struct stat status;
    int fd = openat(granted->proc.memory_folder, "maps", O_RDONLY | O_CLOEXEC);
    FILE *maps = fd >= 0 && fstat(table, &status) == 0 ? fdopen(fd, "r") : NULL;
    if (!maps) {
        vms_close(&fd);
        return false;
    }
    VMS_AUTO_FREE char *start = vms_format("%08" PRIx64 "-", address);
    VMS_AUTO_FREE char *file = vms_format(" rw-s 00000000 %02x:%02x %" PRIu64 " ", major(status.st_dev),
                                          minor(status.st_dev), (uint64_t)status.st_ino);
    VMS_AUTO_FREE char *line = NULL;
    bool found = false;
    for (size_t capacity = 0; !found && getline(&line, &capacity, maps) > 0;)
        found = vms_starts_with(line, start) && vms_starts_with(line + strcspn(line, " "), file);
    fclose(maps);
    return found && vms_granted_process_is_same(granted);
}

static void give_table(const struct vms_granted_process *granted, const struct vms_table_mapping *mapping,
                       struct vms_grant_answer *answer)
{
    struct vms_error why = {0};
    if (vms_table_open(granted->proc.pid, mapping, &answer->fd, &why) &&
        !is_mapped(granted, mapping->address, answer->fd)) {
        vms_close(&answer->fd);
        vms_fail(&why, VMS_ERR_BUSY, "take the snapshot again", "its recorder's table changed while it was opened");
    }
    vms_buffer_append(&answer->bytes, &why, sizeof why);
}

static enum vms_descriptors_state find_event_queues(const struct vms_granted_process *granted,
                                                    struct vms_buffer *queues)
{
    enum vms_descriptors_state state = vms_proc_find_event_queues(&granted->proc, queues);
    if (vms_granted_process_is_same(granted))
        return state;
    queues->size = 0;
    return VMS_DESCRIPTORS_UNREADABLE;
}

/* The check follows the attaching, since an exec ends the tracing from then on. */
static void control_threads(struct vms_grant *grant, const struct vms_threads_request *request,
                            struct vms_grant_answer *answer)
{
    const struct vms_proc *proc = &grant->granted.proc;
    answer->result = vms_thread_control(&grant->threads, proc, request, &answer->bytes);
    if (request->verb != VMS_THREADS_ATTACH || !answer->result || vms_granted_process_is_same(&grant->granted))
        return;
    struct vms_error why = {0};
    vms_grant_release_threads(grant);
    answer->result = vms_proc_fail_gone(proc, &why);
    vms_buffer_append(&answer->bytes, &why, sizeof why);
}

bool vms_grant_answer(struct vms_grant *grant, const struct vms_broker_call *call, const char *bytes, int fd,
                      struct vms_grant_answer *answer)
{
    bool has_process = grant->granted.proc.folder >= 0;
    if (call->verb == VMS_BROKER_OPEN) {
        answer->fd = open_file(grant, fd, bytes, (int)call->values[0]);
        answer->result = answer->fd < 0 ? -errno : 0;
    } else if (call->verb == VMS_BROKER_EVENT_QUEUES && has_process) {
        answer->result = find_event_queues(&grant->granted, &answer->bytes);
    } else if (call->verb == VMS_BROKER_THREADS && has_process && call->size == sizeof(struct vms_threads_request)) {
        control_threads(grant, (const void *)bytes, answer);
    } else if (call->verb == VMS_BROKER_TABLE && has_process && call->size == sizeof(struct vms_table_mapping)) {
        give_table(&grant->granted, (const void *)bytes, answer);
    } else if (call->verb == VMS_BROKER_BORROW && grant->threads && grant->borrowing && !grant->borrowing->has_begun &&
               call->size == sizeof(struct vms_borrow_request)) {
        answer->result = vms_thread_control_borrow(grant->threads, (const void *)bytes, grant->borrowing);
    } else {
        return false;
    }
    return true;
}
