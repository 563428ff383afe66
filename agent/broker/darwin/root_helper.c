#include "agent/broker/darwin/root_helper.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/platform/darwin/target.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

enum { REMOVE_GRAPH = VMS_TOOL_JOBS };

struct vms_root_helper {
    pid_t child;
    int socket;
    struct vms_tool_streams streams; /* of its latest run */
};

static bool receive(int socket, void *data, size_t size)
{
    ssize_t got;
    while ((got = recv(socket, data, size, MSG_WAITALL)) < 0 && errno == EINTR) {
    }
    return got == (ssize_t)size;
}

static bool empty(FILE *file)
{
    return ftruncate(fileno(file), 0) == 0 && lseek(fileno(file), 0, SEEK_SET) == 0;
}

static void obey(struct vms_target *target, struct vms_tool_command command, struct vms_private_folder *graph_folder,
                 const struct vms_tool_streams *streams, struct vms_tool_ending *ending)
{
    if (!empty(streams->output) || !empty(streams->errors))
        vms_fail_errno(&ending->why, "empty", "a temporary file");
    else if (command.job == REMOVE_GRAPH)
        vms_private_folder_remove(graph_folder);
    else if (!vms_target_is_alive(target)) /* so its pid may be another user's by now */
        vms_fail_gone(target->facts.pid, &ending->why);
    else
        vms_tool_execute(command, target->facts.pid, graph_folder, streams, ending);
}

static void serve(struct vms_target *target, int socket, const struct vms_tool_streams *streams)
{
    VMS_SCOPED(vms_private_folder_remove) struct vms_private_folder graph_folder = {0};
    struct vms_tool_command command;
    while (receive(socket, &command, sizeof command) && command.job <= REMOVE_GRAPH) {
        struct vms_tool_ending ending = {0};
        obey(target, command, &graph_folder, streams, &ending);
        if (send(socket, &ending, sizeof ending, MSG_NOSIGNAL) != (ssize_t)sizeof ending)
            break;
    }
}

struct vms_root_helper *vms_root_helper_start(struct vms_target *target)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return NULL;
    VMS_AUTO_CLOSE int ours = ends[0];
    VMS_AUTO_CLOSE int theirs = ends[1];
    struct vms_error ignored = {0};
    struct vms_tool_streams streams = {0};
    pid_t child = vms_tool_streams_open(&streams, &ignored) ? fork() : -1;
    if (child == 0) {
        vms_close(&ours);
        serve(target, theirs, &streams);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0) {
        vms_tool_streams_close(&streams);
        return NULL;
    }
    struct vms_root_helper *root_helper = vms_alloc(1, sizeof *root_helper);
    *root_helper = (struct vms_root_helper){child, ours, streams};
    ours = -1;
    return root_helper;
}

void vms_root_helper_destroy(struct vms_root_helper *root_helper)
{
    if (!root_helper)
        return;
    shutdown(root_helper->socket, SHUT_RDWR); /* closing would not do, if a later child has inherited our end */
    vms_close(&root_helper->socket);
    vms_wait(root_helper->child);
    vms_tool_streams_close(&root_helper->streams);
    free(root_helper);
}

static bool ask(const struct vms_root_helper *root_helper, struct vms_tool_command command,
                struct vms_tool_ending *ending)
{
    return send(root_helper->socket, &command, sizeof command, MSG_NOSIGNAL) == (ssize_t)sizeof command &&
           receive(root_helper->socket, ending, sizeof *ending);
}

void vms_root_helper_execute(struct vms_root_helper *root_helper, struct vms_tool_command command,
                             const struct vms_tool_streams *streams, struct vms_tool_ending *ending)
{
    if (!ask(root_helper, command, ending)) {
        *ending = (struct vms_tool_ending){0};
        vms_fail(&ending->why, VMS_ERR_FAILED, "take the snapshot again", "the process that runs %s as root has ended",
                 vms_tool_name(command));
    } else if (vms_copy_file(fileno(root_helper->streams.errors), fileno(streams->errors), "a temporary file",
                             &ending->why)) {
        vms_copy_file(fileno(root_helper->streams.output), fileno(streams->output), "a temporary file", &ending->why);
    }
}

void vms_root_helper_remove_graph(struct vms_root_helper *root_helper)
{
    struct vms_tool_ending ending;
    ask(root_helper, (struct vms_tool_command){.job = REMOVE_GRAPH}, &ending);
}
