/* A region of shared memory has no name that libproc shows, so a reader finds a table by asking each keeper. */
#include "agent/recorder/keeper/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libproc.h>
#include <string.h>
#include <sys/event.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/recorder/abi/darwin/layout.h"
#include "agent/recorder/abi/socket.h"
#include "agent/recorder/keeper/obstacle_text.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { ANSWER_MS = 2000, SETTLED_SECONDS = 60 };

uint64_t vms_recorder_ptracer_start(pid_t pid)
{
    (void)pid;
    return 0;
}

void vms_recorder_close_from(int first)
{
    /* The limit on descriptors may be in the millions. */
    int size = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, NULL, 0);
    VMS_AUTO_FREE struct proc_fdinfo *open_files = vms_alloc((size_t)VMS_MAX(size, 1), 1);
    size = size > 0 ? proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, open_files, size) : 0;
    for (int i = 0; i < size / (int)sizeof *open_files; i++)
        if (open_files[i].proc_fd >= first)
            close(open_files[i].proc_fd);
}

int vms_recorder_watch_exit(pid_t pid)
{
    struct kevent change = {.ident = (uintptr_t)pid, .filter = EVFILT_PROC, .flags = EV_ADD, .fflags = NOTE_EXIT};
    int queue = kqueue();
    if (queue >= 0 && kevent(queue, &change, 1, NULL, 0, NULL) != 0)
        vms_close(&queue);
    return queue;
}

/* After exec the keeper still has the old table, but the library's memory is gone. */
static bool has_mark(pid_t pid, uint64_t mark)
{
    struct proc_regioninfo region;
    return proc_pidinfo(pid, PROC_PIDREGIONINFO, mark, &region, sizeof region) == sizeof region &&
           region.pri_address <= mark && region.pri_user_tag == VMS_RECORDER_TAG;
}

static bool keeps(uint64_t socket_name, const struct stat *file, pid_t pid, bool in_use, struct vms_table_mapping *out)
{
    VMS_AUTO_CLOSE int keeper = vms_recorder_socket_connect_to(socket_name, file->st_uid);
    if (keeper < 0) {
        /* Its keeper was killed. A new file may only be waiting for listen. */
        if (errno == ECONNREFUSED && time(NULL) - file->st_mtime > SETTLED_SECONDS)
            vms_recorder_socket_remove(socket_name);
        return false;
    }
    struct vms_recorder_message request = {.verb = VMS_VERB_FETCH, .pid = (uint32_t)pid}, reply;
    if (!vms_recorder_socket_ask(keeper, request, ANSWER_MS, &reply, NULL) || reply.verb != VMS_VERB_TABLE ||
        has_mark(pid, reply.mark) != in_use)
        return false;
    *out = (struct vms_table_mapping){.socket_name = socket_name, .address = reply.mark};
    return true;
}

static bool find_table(pid_t pid, bool in_use, struct vms_table_mapping *out)
{
    struct proc_bsdshortinfo process;
    if (proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0, &process, sizeof process) != sizeof process)
        return false;
    DIR *folder = opendir(VMS_SOCKET_FOLDER);
    bool found = false;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        if (!vms_starts_with(entry->d_name, VMS_TABLE_LABEL))
            continue;
        uint64_t name = strtoull(entry->d_name + strlen(VMS_TABLE_LABEL), NULL, 16);
        struct stat file;
        /* Another user's keeper could claim any process. */
        found = !(name & VMS_SOCKET_NO_KEEPER) &&
                fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(file.st_mode) &&
                (file.st_uid == 0 || file.st_uid == process.pbsi_uid) && keeps(name, &file, pid, in_use, out);
    }
    if (folder)
        closedir(folder);
    errno = ENOENT;
    return found;
}

bool vms_recorder_find_table_mapping(pid_t pid, struct vms_table_mapping *out)
{
    return find_table(pid, true, out);
}

/* A task port gives a mapping, but no descriptor. */
int vms_recorder_open_table(pid_t pid, const struct vms_table_mapping *table_mapping)
{
    (void)pid;
    (void)table_mapping;
    return -1;
}

/* Only shared memory has a size and no file type, and its size can be set only once. */
bool vms_recorder_is_table(int fd, const struct vms_table_mapping *table_mapping)
{
    (void)table_mapping;
    struct stat status;
    return fstat(fd, &status) == 0 && !(status.st_mode & S_IFMT) && status.st_size > 0;
}

uint64_t vms_recorder_table_memory(int fd)
{
    (void)fd;
    return VMS_UNKNOWN;
}

/* A keeper still has the table of the program that the process was before. */
bool vms_recorder_has_failed(pid_t pid, struct vms_error *why)
{
    return find_table(pid, false, &(struct vms_table_mapping){0}) &&
           !vms_obstacle_explain(VMS_OBSTACLE_CANNOT_LOAD, "its present program", why);
}

/* A sandbox that hides the keeper's socket cannot be told from outside. */
void vms_recorder_explain_isolation(pid_t pid, struct vms_error *why)
{
    (void)pid;
    (void)why;
}
