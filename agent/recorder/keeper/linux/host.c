#include "agent/recorder/keeper/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/recorder/abi/attach.h"
#include "agent/recorder/abi/linux/start_ticks.h"
#include "agent/recorder/abi/socket.h"
#include "agent/recorder/keeper/linux/thread.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/text.h"

enum { LONGEST_STAT = 4096 };

uint64_t vms_recorder_ptracer_start(pid_t pid)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/stat", pid);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    bool was_read = vms_read_file(path, LONGEST_STAT, &text, &(struct vms_error){0});
    return was_read ? vms_parse_start_ticks(vms_buffer_text(&text)) : 0;
}

void vms_recorder_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    for (long fd = sysconf(_SC_OPEN_MAX); fd-- > first;)
        close((int)fd);
}

int vms_recorder_watch_exit(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE NAME" */
static bool parse_mapping(char *line, struct vms_table_mapping *out, uint64_t *offset)
{
    static const char label[] = "/memfd:" VMS_TABLE_LABEL;
    char *name = strchr(line, '/');
    if (!name || !vms_starts_with(name, label))
        return false;
    out->socket_name = strtoull(name + strlen(label), &name, 16);
    out->is_attached = vms_starts_with(name, VMS_ATTACHED_LABEL);
    out->address = strtoull(line, &line, 16);
    out->end = strtoull(line + 1, &line, 16);
    line = strchr(line + 1, ' ');
    *offset = line ? strtoull(line, &line, 16) : 0;
    line = line ? strchr(line + 1, ' ') : NULL;
    out->inode = line ? strtoull(line, NULL, 10) : 0;
    return true;
}

/* 0 if the thread has ended, or we may not know. */
static uint64_t start_of_stack(pid_t pid)
{
    enum { FIELDS_TO_STACK = 26 };
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/stat", pid);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    struct vms_error ignored = {0};
    const char *at = vms_read_file(path, LONGEST_STAT, &text, &ignored) ? strrchr(vms_buffer_text(&text), ')') : NULL;
    for (int i = 0; at && i < FIELDS_TO_STACK; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

pid_t vms_recorder_live_thread(pid_t pid)
{
    if (start_of_stack(pid))
        return pid;
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/task", pid);
    DIR *folder = opendir(path);
    pid_t found = 0;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        found = thread && thread != pid && start_of_stack(thread) ? thread : 0;
    }
    if (folder)
        closedir(folder);
    return found ? found : pid;
}

/* The library keeps its table an eighth of the way below the libraries, which lie below the stack. So most mappings
 * need not be read. */
static uint64_t ceiling_of_tables(pid_t thread)
{
    uint64_t stack = start_of_stack(thread);
    return stack ? stack - stack / 8 : UINT64_MAX;
}

/* A child of fork has its parent's table too, for a moment, but never that one's header. */
bool vms_recorder_find_table_mapping(pid_t pid, struct vms_table_mapping *out)
{
    pid_t thread = vms_recorder_live_thread(pid);
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/maps", thread);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    VMS_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    bool seen = false;
    uint64_t ceiling = ceiling_of_tables(thread), offset = UINT64_MAX;
    while (offset && getline(&line, &capacity, maps) > 0 && strtoull(line, NULL, 16) <= ceiling)
        seen |= parse_mapping(line, out, &offset);
    fclose(maps);
    errno = seen ? EINPROGRESS : ENOENT;
    return !offset;
}

int vms_recorder_open_table(pid_t pid, const struct vms_table_mapping *table_mapping)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, vms_recorder_live_thread(pid),
                                          table_mapping->address, table_mapping->end);
    /* The process may have mapped something else there since, so it is looked at before it is opened. */
    int found = open(path, O_PATH | O_CLOEXEC);
    if (found < 0)
        return -1;
    struct stat status;
    bool nameless_file = fstat(found, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0;
    VMS_AUTO_FREE char *own_path = vms_format("/proc/self/fd/%d", found);
    int fd = nameless_file ? open(own_path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
    close(found);
    return fd;
}

bool vms_recorder_is_table(int fd, const struct vms_table_mapping *table_mapping)
{
    struct stat status;
    int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && seals & F_SEAL_SHRINK && fstat(fd, &status) == 0 &&
           (!table_mapping || status.st_ino == table_mapping->inode);
}

uint64_t vms_recorder_table_memory(int fd)
{
    enum { STAT_BLOCK = 512 };
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_blocks * STAT_BLOCK : VMS_UNKNOWN;
}
