/* The keeper of a process that was attached to, as a command. */
#include <signal.h>
#include <unistd.h>

#include "agent/broker/attach.h"
#include "agent/commands/commands.h"
#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/worker/tasks.h"
#include "common/base/text.h"

#define LONGEST_DETACH (30 * VMS_SECOND)

static void detach(uint64_t socket_name, pid_t pid)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    struct vms_task_setting setting = {vms_worker_run_task, .timeout_ns = LONGEST_DETACH, .arena = &arena};
    struct vms_error ignored = {0};
    Vms__ProcessInfo *info;
    Vms__Attachment outcome = VMS__ATTACHMENT__INIT;
    if (vms_platform_describe(pid, false, &arena, &info, &ignored))
        vms_detach(&setting, info->process, socket_name, &outcome, &ignored);
}

static pid_t on_detach(uint64_t socket_name, const pid_t *pids, size_t count)
{
    pid_t child = fork();
    if (child)
        return VMS_MAX(child, 0);
    vms_recorder_close_from(STDERR_FILENO + 1);
    for (size_t i = 0; i < count; i++)
        detach(socket_name, pids[i]);
    _exit(EXIT_SUCCESS);
}

/* The words are the attacher's pid, the deadline and the program's pid. */
static bool run(const struct vms_args *args, struct vms_error *err)
{
    struct vms_keeper_attachment attachment = {.ends_with_attacher = vms_args_has(args, "ends-with-attacher"),
                                               .on_detach = on_detach};
    struct vms_keeper_plan plan = {.attachment = &attachment};
    uint64_t attacher, program;
    if (!vms_keeper_endpoint_from_environment(&plan.endpoint) || !vms_parse_u64(args->words.items[0], &attacher) ||
        !vms_parse_u64(args->words.items[1], &attachment.deadline_ns) || !vms_parse_u64(args->words.items[2], &program))
        return vms_fail(err, VMS_ERR_USAGE, "`vmagent --help` lists the commands for people",
                        "only `vmclient attach` starts such a keeper");
    attachment.attacher = (pid_t)attacher;
    plan.program = (pid_t)program;
    signal(SIGPIPE, SIG_IGN);
    vms_keeper_serve(&plan);
    return true;
}

const struct vms_command vms_command_attach_keeper = {
    .name = "attach-keeper",
    .options = (const struct vms_option[]){{"ends-with-attacher", NULL, "", 0}, {0}},
    .min_words = 3,
    .max_words = 3,
    .run = run,
};
