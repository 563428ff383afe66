#include "agent/recorder/keeper/namespaces.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/recorder/abi/linux/clock.h"
#include "agent/recorder/abi/socket.h"
#include "agent/recorder/keeper/linux/thread.h"
#include "common/base/child.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { LONGEST_STATUS = 4 << 20, MOST_ANCESTORS = 64 };
#define LONGEST_ENTRY (5 * VMS_SECOND)

/* 0 if it cannot be told. */
static ino_t namespace_of(pid_t thread, const char *kind)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/ns/%s", thread, kind);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool is_ours(pid_t thread, const char *kind)
{
    return namespace_of(thread, kind) == namespace_of(getpid(), kind);
}

struct entry {
    int network;
    uint64_t socket_name;
};

/* Runs in a child, since there is no way back. The user who made a user namespace has every capability in it. */
static void connect_inside(int parent, void *context)
{
    const struct entry *entry = context;
    prctl(PR_SET_DUMPABLE, 0); /* so that the container's root cannot take our descriptors */
    if (setns(entry->network, CLONE_NEWNET) == 0 ||
        (setns(ioctl(entry->network, NS_GET_USERNS), CLONE_NEWUSER) == 0 && setns(entry->network, CLONE_NEWNET) == 0))
        vms_socket_send(parent, "", 1, vms_recorder_socket_connect(entry->socket_name));
}

int vms_namespaces_connect(pid_t pid, uint64_t socket_name)
{
    pid_t thread = vms_recorder_live_thread(pid);
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/ns/net", thread);
    VMS_AUTO_CLOSE int network = is_ours(thread, "net") ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    struct vms_child child;
    int connection = -1;
    if (network < 0 ||
        !vms_child_start(&child, connect_inside, &(struct entry){network, socket_name}, &(struct vms_error){0}))
        return -1;
    vms_socket_receive(child.socket, &(char){0}, 1, &connection, vms_monotonic_ns() + LONGEST_ENTRY);
    vms_child_kill(&child);
    return connection;
}

/* The file describes the namespace that the process's children get, which need not be its own. */
static bool read_clock_offset(pid_t thread, int64_t *ns)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/timens_offsets", thread);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    ino_t own = namespace_of(thread, "time");
    if (!own || own != namespace_of(thread, "time_for_children") ||
        !vms_read_file(path, VMS_CLOCK_OFFSETS_SIZE, &text, &(struct vms_error){0}))
        return false;
    *ns = vms_parse_clock_offset(vms_buffer_text(&text));
    return true;
}

bool vms_namespaces_clock_offset(pid_t pid, int64_t *ns)
{
    pid_t thread = vms_recorder_live_thread(pid);
    return read_clock_offset(is_ours(thread, "time") ? getpid() : thread, ns);
}

struct ids {
    pid_t parent;
    uint64_t innermost;
    int depth; /* of its pid namespace below ours; 0 too if it has ended */
};

/* "NSpid:" is followed by its id in each namespace, outermost first. */
static struct ids read_ids(pid_t thread)
{
    static const char parent_key[] = "\nPPid:", ids_key[] = "\nNSpid:";
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/status", thread);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_read_file(path, LONGEST_STATUS, &text, &(struct vms_error){0}))
        return (struct ids){0};
    char *parent = strstr(vms_buffer_text(&text), parent_key), *at = strstr(text.data, ids_key);
    if (!parent || !at)
        return (struct ids){0};
    struct ids ids = {.parent = (pid_t)strtol(parent + strlen(parent_key), NULL, 10)};
    ids.innermost = strtoull(at + strlen(ids_key), &at, 10);
    for (; *at == '\t'; ids.depth++)
        ids.innermost = strtoull(at + 1, &at, 10);
    return ids;
}

static void add_threads(pid_t pid, struct vms_map *ours)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/task", pid);
    DIR *folder = opendir(path);
    uint64_t thread;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct ids ids = vms_parse_u64(entry->d_name, &thread) ? read_ids((pid_t)thread) : (struct ids){0};
        if (ids.depth)
            *vms_map_at(ours, ids.innermost) = thread;
    }
    if (folder)
        closedir(folder);
}

bool vms_namespaces_thread_ids(pid_t pid, bool with_ancestors, struct vms_map *ours)
{
    struct ids ids = read_ids(pid);
    int depth = ids.depth;
    if (!depth)
        return false;
    add_threads(pid, ours);
    for (int i = 0; with_ancestors && i < MOST_ANCESTORS; i++) {
        pid = ids.parent;
        ids = read_ids(pid);
        if (ids.depth != depth)
            break;
        add_threads(pid, ours);
    }
    return true;
}
