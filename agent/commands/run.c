#include "agent/commands/run.h"

#include "agent/recorder/keeper.h"
#include "agent/recorder/launch.h"
#include "common/base/memory.h"
#include "common/base/text.h"

static bool be_keeper(const char *pid_text, struct vms_error *err)
{
    uint64_t pid;
    if (!vms_parse_u64(pid_text, &pid) || pid > INT32_MAX)
        return vms_fail(err, VMS_ERR_USAGE, "", "'%s' is not a process id", pid_text);
    return vms_keeper_serve((pid_t)pid, err);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    if (vms_args_has(args, "keeper"))
        return be_keeper(args->words.items[0], err);

    VMS_SCOPED(vms_launch_deinit) struct vms_launch launch = {.follow_exec = vms_args_has(args, "follow-exec")};
    if (!vms_launch_init(&launch, args->words.items, args->words.count, err))
        return false;
    if (*launch.doubt.message)
        vms_print_error("vmagent", &launch.doubt);
    return vms_keeper_start((const char *const[]){"run", "--keeper", NULL}, err) && vms_launch_exec(&launch, err);
}

static const struct vms_option options[] = {
    {"follow-exec", NULL, "on macOS, also record the programs that it executes", 0},
    {"keeper", NULL, "for run's own use: be the process that holds the recording", 0},
    {0},
};

const struct vms_command vms_command_run = {
    .name = "run",
    .arguments = "[--] PROGRAM|APP [ARG...]",
    .summary = "Run a program with every heap block recorded, so that snapshots show its call stacks",
    .details = "vmagent becomes the program, which keeps the pid. No daemon needs to be running.\n"
               "The processes that the program starts are recorded too, each by itself.",
    .examples = "vmagent run -- redis-server --port 7000\n"
                "PYTHONMALLOC=malloc vmagent run python3 service.py",
    .options = options,
    .min_words = 1,
    .max_words = VMS_ANY_WORDS,
    .runs_program = true,
    .run = run,
};
