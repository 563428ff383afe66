#include "agent/broker/darwin/root_helper.h"

#include <unistd.h>

#include "agent/platform/darwin/target.h"
#include "common/base/child.h"
#include "common/base/file.h"

enum { REMOVE_GRAPH = VMS_TOOL_JOBS };

struct vms_root_helper {
    struct vms_child child;
    struct vms_target *target;
    struct vms_tool_streams streams; /* of its latest run */
};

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
        vms_fail_gone(target->pid, &ending->why);
    else
        vms_tool_execute(command, target->pid, graph_folder, streams, ending);
}

static void serve(int socket, void *context)
{
    struct vms_root_helper *helper = context;
    VMS_SCOPED(vms_private_folder_remove) struct vms_private_folder graph_folder = {0};
    struct vms_tool_command command;
    while (vms_socket_receive(socket, &command, sizeof command, NULL, VMS_NO_DEADLINE) && command.job <= REMOVE_GRAPH) {
        struct vms_tool_ending ending = {0};
        obey(helper->target, command, &graph_folder, &helper->streams, &ending);
        if (!vms_socket_send(socket, &ending, sizeof ending, -1))
            break;
    }
}

struct vms_root_helper *vms_root_helper_start(struct vms_target *target)
{
    struct vms_error ignored = {0};
    struct vms_root_helper *helper = vms_alloc(1, sizeof *helper);
    helper->target = target;
    if (vms_tool_streams_open(&helper->streams, &ignored) && vms_child_start(&helper->child, serve, helper, &ignored))
        return helper;
    vms_root_helper_destroy(helper);
    return NULL;
}

void vms_root_helper_destroy(struct vms_root_helper *helper)
{
    if (!helper)
        return;
    vms_child_finish(&helper->child);
    vms_tool_streams_close(&helper->streams);
    free(helper);
}

static bool ask(const struct vms_root_helper *helper, struct vms_tool_command command, struct vms_tool_ending *ending)
{
    return vms_socket_send(helper->child.socket, &command, sizeof command, -1) &&
           vms_socket_receive(helper->child.socket, ending, sizeof *ending, NULL, VMS_NO_DEADLINE);
}

void vms_root_helper_execute(struct vms_root_helper *helper, struct vms_tool_command command,
                             const struct vms_tool_streams *streams, struct vms_tool_ending *ending)
{
    if (!ask(helper, command, ending)) {
        *ending = (struct vms_tool_ending){0};
        vms_fail(&ending->why, VMS_ERR_FAILED, "take the snapshot again", "the process that runs %s as root has ended",
                 vms_tool_name(command));
    } else if (vms_copy_file(fileno(helper->streams.errors), fileno(streams->errors), "a temporary file",
                             &ending->why)) {
        vms_copy_file(fileno(helper->streams.output), fileno(streams->output), "a temporary file", &ending->why);
    }
}

void vms_root_helper_remove_graph(struct vms_root_helper *helper)
{
    struct vms_tool_ending ending;
    ask(helper, (struct vms_tool_command){.job = REMOVE_GRAPH}, &ending);
}
