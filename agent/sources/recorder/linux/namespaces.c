#include "agent/sources/recorder/namespaces.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/recorder/abi/linux/clock.h"
#include "agent/recorder/abi/socket.h"
#include "agent/recorder/keeper/linux/thread.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/text.h"

enum { LONGEST_STATUS = 4 << 20, MOST_ANCESTORS = 64, ENTRY_MS = 5000 };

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

/* Runs in a child, since there is no way back. The user who made a user namespace has every capability in it. */
static void connect_inside(int network, uint64_t socket_name, int parent)
{
    prctl(PR_SET_DUMPABLE, 0); /* so that the container's root cannot take our descriptors */
    if (setns(network, CLONE_NEWNET) != 0 &&
        (setns(ioctl(network, NS_GET_USERNS), CLONE_NEWUSER) != 0 || setns(network, CLONE_NEWNET) != 0))
        return;
    vms_recorder_socket_send(parent, (struct vms_recorder_message){0}, vms_recorder_socket_connect(socket_name));
}

int vms_namespaces_connect(pid_t pid, uint64_t socket_name)
{
    pid_t thread = vms_recorder_live_thread(pid);
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/ns/net", thread);
    VMS_AUTO_CLOSE int network = is_ours(thread, "net") ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    int pair[2], connection = -1;
    if (network < 0 || !vms_os_socket_pair(pair))
        return -1;
    VMS_AUTO_CLOSE int ours = pair[0];
    pid_t child = fork();
    if (child == 0) {
        connect_inside(network, socket_name, pair[1]);
        _exit(EXIT_SUCCESS);
    }
    close(pair[1]);
    if (child < 0)
        return -1;
    if (vms_recorder_socket_await(ours, ENTRY_MS))
        vms_recorder_socket_receive(ours, &(struct vms_recorder_message){0}, &connection);
    else
        kill(child, SIGKILL);
    vms_wait(child);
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
