#include "agent/commands/run.h"

#include <limits.h>
#include <unistd.h>

#include "agent/commands/commands.h"
#include "agent/recorder/abi/table.h"
#include "agent/recorder/keeper/keeper.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define DEFAULT_LINGER (5 * VMS_SECOND)

/* The keeper works from "/". */
static char *absolute_state_folder(const struct vms_args *args)
{
    VMS_AUTO_FREE char *folder = vms_state_folder(args);
    char here[PATH_MAX];
    return *folder == '/' || !getcwd(here, sizeof here) ? vms_strdup(folder) : vms_format("%s/%s", here, folder);
}

static bool check_options(const struct vms_args *args, struct vms_error *err)
{
    const char *name = vms_args_value(args, "snapshot-at-exit");
    if (name && !vms_check_name("snapshot", name, err))
        return false;
    if (vms_args_has(args, "linger") && !vms_args_has(args, "output"))
        return vms_fail(err, VMS_ERR_USAGE, "add -o FILE", "--linger needs a file to write to");
    return !vms_args_has(args, "find-leaks") || vms_args_has(args, "output") ||
           vms_fail(err, VMS_ERR_USAGE, "add -o FILE, or use `vmclient take --find-leaks` while the program runs",
                    "--find-leaks needs a file to write to");
}

static bool set_sampling(const struct vms_args *args, struct vms_error *err)
{
    uint64_t interval = 0;
    if (!vms_args_size(args, "sample", &interval, err) || !vms_args_exclusive(args, "sample", "find-leaks", err))
        return false;
    if (!vms_args_has(args, "sample"))
        return unsetenv(VMS_SAMPLE_VARIABLE) == 0 || vms_fail_errno(err, "clear", VMS_SAMPLE_VARIABLE);
    if (!interval || interval > VMS_TABLE_LONGEST_INTERVAL)
        return vms_fail(err, VMS_ERR_USAGE, "512K suits most programs", "--sample takes a size from 1 byte to 1 GiB");
    VMS_AUTO_FREE char *text = vms_format("%llu", (unsigned long long)interval);
    return setenv(VMS_SAMPLE_VARIABLE, text, 1) == 0 || vms_fail_errno(err, "set", VMS_SAMPLE_VARIABLE);
}

static bool become_program(struct vms_run *run, struct vms_error *err)
{
    return vms_run_start_keeper(run, getpid(), err) && vms_keeper_publish_endpoint(&run->endpoint, err) &&
           vms_launch_exec(run->launch, err);
}

/* Leaves *status alone unless it has waited for the program. */
static bool run_program(const struct vms_args *args, struct vms_launch *launch, int *status, struct vms_error *err)
{
    VMS_AUTO_FREE char *state_folder = absolute_state_folder(args);
    const char *home = getenv("VMSNAP_HOME");
    struct vms_run run = {.launch = launch,
                          .stores = {state_folder, !vms_args_has(args, "state") && !(home && *home)},
                          .name_at_exit = vms_args_value(args, "snapshot-at-exit"),
                          .output = vms_args_value(args, "output"),
                          .linger_ns = DEFAULT_LINGER};
    if (!vms_launch_check_build(err) || !check_options(args, err) ||
        !vms_args_duration(args, "linger", &run.linger_ns, err) || !set_sampling(args, err) ||
        !vms_launch_init(launch, args->words.items, args->words.count, err) ||
        (run.name_at_exit && !vms_run_check_stores(&run.stores, err)) || !vms_keeper_new_endpoint(&run.endpoint, err))
        return false;
    if (launch->obstacle)
        vms_context(&launch->doubt, "running it without the recorder");
    if (*launch->doubt.message)
        vms_print_error("vmagent", &launch->doubt);
    if (!run.output)
        return become_program(&run, err);
    run.endpoint.waiter = vms_args_has(args, "find-leaks") ? VMS_WAITER_SEARCHES : VMS_WAITER_COLLECTS;
    return vms_run_to_file(&run, status, err);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_SCOPED(vms_launch_deinit) struct vms_launch launch = {.follow_exec = vms_args_has(args, "follow-exec")};
    int status = 0;
    bool done = run_program(args, &launch, &status, err);
    if (!status && !launch.shell_status)
        return done;
    if (!done)
        vms_print_error("vmagent", err);
    if (launch.shell_status)
        exit(launch.shell_status);
    vms_run_exit_as(status);
}

static const struct vms_option options[] = {
    {"sample", "SIZE", "record only about one block for each SIZE allocated, such as 512K", 0},
    {"output", "FILE", "wait for the program, and write each process's heap at exit to FILE", 'o'},
    {"find-leaks", NULL, "with -o: pause each process as it exits, and mark the blocks that nothing points to", 0},
    {"linger", "TIME", "with -o: wait this long for processes that outlive the program (default 5s)", 0},
    {"snapshot-at-exit", "NAME", "store the heap that the program has when it ends, even after a crash or SIGKILL", 0},
    {"follow-exec", NULL, "on macOS, also record the programs that it spawns", 0},
    {0},
};

const struct vms_command vms_command_run = {
    .name = "run",
    .arguments = "[--sample SIZE] [--snapshot-at-exit NAME] [-o FILE [--find-leaks]] [--] PROGRAM|APP [ARG...]",
    .summary = "Run a program with every heap block recorded, so that snapshots show its call stacks",
    .details = "Without -o, vmagent becomes the program, which keeps the pid. No daemon needs to\n"
               "be running. The processes that the program starts are recorded separately.",
    .examples = "vmagent run -- redis-server --port 7000\n"
                "PYTHONMALLOC=malloc vmagent run python3 service.py\n"
                "vmagent run -o tests.vmsnap --find-leaks ./unit-tests",
    .options = options,
    .min_words = 1,
    .max_words = VMS_ANY_WORDS,
    .runs_program = true,
    .run = run,
};
