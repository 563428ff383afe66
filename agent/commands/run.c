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

    VMS_AUTO_VEC VMS_VEC(const char *) argv = {0};
    VMS_EACH(word, &args->words)
        vms_vec_push(&argv, *word);
    vms_vec_push(&argv, NULL);
    VMS_AUTO_FREE char *path = NULL;
    return vms_launch_find(argv.items[0], &path, err) &&
           vms_keeper_start((const char *const[]){"run", "--keeper", NULL}, err) &&
           vms_launch_exec(path, argv.items, false, err);
}

static const struct vms_option options[] = {
    {"keeper", NULL, "for run's own use: be the process that holds the recording", 0},
    {0},
};

const struct vms_command vms_command_run = {
    .name = "run",
    .arguments = "[--] PROGRAM [ARG...]",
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
