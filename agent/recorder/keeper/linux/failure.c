/* A library that cannot make its table or hand it over has no way to say why, so the reason is found from outside. */
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/recorder/abi/attach.h"
#include "agent/recorder/abi/linux/calls.h"
#include "agent/recorder/abi/socket.h"
#include "agent/recorder/abi/table.h"
#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/linux/thread.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define NO_TABLE "its recorder could not make a table"

/* One for the table, and one to reach the keeper. */
enum { DESCRIPTORS_NEEDED = 2 };

static const char *read_text(pid_t thread, const char *name, struct vms_buffer *text)
{
    enum { LONGEST_FILE = 256 << 20 };
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/%s", thread, name);
    return vms_read_file(path, LONGEST_FILE, text, &(struct vms_error){0}) ? vms_buffer_text(text) : "";
}

/* "NAME  SOFT  HARD  UNIT", where a limit may be "unlimited". */
static uint64_t hard_limit(const char *limits, const char *name)
{
    const char *at = strstr(limits, name);
    if (!at)
        return UINT64_MAX;
    at += strlen(name);
    at += strspn(at, " ");
    at += strcspn(at, " ");
    char *end;
    uint64_t limit = strtoull(at, &end, 10);
    return end == at ? UINT64_MAX : limit;
}

static uint64_t free_descriptors(pid_t thread, uint64_t limit)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/fd", thread);
    DIR *folder = opendir(path);
    uint64_t count = limit;
    for (const struct dirent *entry; folder && count && (entry = readdir(folder));)
        count -= *entry->d_name != '.' && strtoull(entry->d_name, NULL, 10) < limit;
    if (folder)
        closedir(folder);
    return count;
}

bool vms_recorder_has_failed(pid_t pid, struct vms_error *why)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer maps_text = {0}, limits_text = {0}, status_text = {0};
    pid_t thread = vms_recorder_live_thread(pid);
    const char *maps = read_text(thread, "maps", &maps_text);
    if (!strstr(maps, "/libvmsnap-recorder.so") || strstr(maps, "/memfd:" VMS_LOADED_LATE_LABEL))
        return false;
    const char *limits = read_text(thread, "limits", &limits_text);
    uint64_t file_size = hard_limit(limits, "Max file size"), descriptors = hard_limit(limits, "Max open files");
    if (file_size < VMS_SMALLEST_TABLE)
        vms_error_set(why, VMS_ERR_UNSUPPORTED, "raise that limit to 16 MiB or more, or lower only the soft one",
                      NO_TABLE " under the process's hard limit of %s on file size", vms_size_label(file_size).text);
    else if (free_descriptors(thread, descriptors) < DESCRIPTORS_NEEDED)
        vms_error_set(why, VMS_ERR_UNSUPPORTED, "leave it two free descriptors when it starts or is forked",
                      NO_TABLE " under the process's hard limit of %s on open descriptors",
                      vms_count_label(descriptors).text);
    else if (vms_filters_in_status(read_text(thread, "status", &status_text), 0))
        vms_error_set(why, VMS_ERR_UNSUPPORTED, VMS_FILTER_HINT,
                      NO_TABLE ", since a seccomp filter may forbid the system calls for that");
    else if (strstr(maps, "/memfd:" VMS_TABLE_LABEL))
        vms_error_set(why, VMS_ERR_BUSY, "take the snapshot again once it has allocated",
                      "its recorder has not started again since the process was forked");
    else
        vms_error_set(why, VMS_ERR_UNSUPPORTED,
                      "start it again with `vmagent run -- PROGRAM`, and leave it memory and two descriptors to spare",
                      NO_TABLE " when the process started");
    return true;
}

/* The keeper's socket has an abstract name, and each network namespace has its own of those. */
void vms_recorder_explain_isolation(pid_t pid, struct vms_error *why)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/ns/net", vms_recorder_live_thread(pid));
    struct stat its, ours;
    if (stat(path, &its) != 0 || stat("/proc/self/ns/net", &ours) != 0 || its.st_ino == ours.st_ino)
        return;
    vms_error_set(why, VMS_ERR_UNREACHABLE,
                  "put `vmagent run` inside its container or sandbox, or take the snapshot as root",
                  "it is recorded, but in another network namespace, where its recorder's keeper is out of reach");
}
