/* `vmagent run -o FILE`: stays as the program's parent until it and its descendants have ended. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/commands/run.h"
#include "agent/commands/run_descendants.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/recorder/keeper/orphans.h"
#include "common/base/os.h"

#define LINGER_AFTER_SIGNAL VMS_SECOND
/* Where orphans cannot be adopted, this is how long one has to report itself. */
#define SETTLING_TIME (100 * VMS_MILLISECOND)

static const int handled_signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
static volatile sig_atomic_t program_pid; /* 0 once it is reaped */
static volatile sig_atomic_t asked_to_end;
static int wake_up[2];

struct waiting {
    struct vms_run *run;
    struct vms_new_file file;
    struct vms_descendants descendants;
    pid_t program;
    int status;
    bool adopts_orphans;
};

/* What the child tells us if it cannot become the program. */
struct failure {
    struct vms_error error;
    int shell_status;
};

static void waiting_deinit(struct waiting *waiting)
{
    vms_new_file_deinit(&waiting->file);
    vms_descendants_deinit(&waiting->descendants);
}

/* A terminal sends its keys' signals to the program as well, but a hangup only to the leader of the session. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    bool from_keys = (number == SIGINT || number == SIGQUIT) && !info->si_pid;
    asked_to_end |= number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
    (void)!write(wake_up[1], "", 1);
    if (number != SIGCHLD && program_pid && !from_keys && info->si_pid != program_pid)
        kill(program_pid, number);
    errno = saved_errno;
}

static void handle_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < VMS_COUNT(handled_signals); i++)
        sigaction(handled_signals[i], &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static sigset_t handled_set(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < VMS_COUNT(handled_signals); i++)
        sigaddset(&set, handled_signals[i]);
    return set;
}

/* It waits for the socket, which names the keeper. The connection closes on exec, unless there is a failure to tell. */
static _Noreturn void become_program(struct vms_launch *launch, int parent)
{
    struct vms_keeper_endpoint endpoint;
    struct failure failure = {0};
    if (read(parent, &endpoint, sizeof endpoint) == sizeof endpoint) {
        if (vms_keeper_publish_endpoint(&endpoint, &failure.error))
            vms_launch_exec(launch, &failure.error);
        failure.shell_status = launch->shell_status;
        vms_write_all(parent, &failure, sizeof failure, "the report", &(struct vms_error){0});
    }
    _exit(EXIT_FAILURE);
}

/* The program gets our signal state and limits as we found them. */
static bool fork_program(struct waiting *waiting, int *connection, struct vms_error *err)
{
    struct vms_launch *launch = waiting->run->launch;
    int pair[2];
    if (!vms_os_socket_pair(wake_up) || fcntl(wake_up[0], F_SETFL, O_NONBLOCK) != 0 ||
        fcntl(wake_up[1], F_SETFL, O_NONBLOCK) != 0 || !vms_os_socket_pair(pair))
        return vms_fail_errno(err, "start", launch->path);
    *connection = pair[0];
    VMS_AUTO_CLOSE int childs_end = pair[1];
    sigset_t handled = handled_set(), old_mask;
    struct sigaction old_action;
    sigprocmask(SIG_BLOCK, &handled, &old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &old_action);
    waiting->program = fork();
    if (waiting->program < 0)
        return vms_fail_errno(err, "start", launch->path);
    if (!waiting->program) {
        vms_close(connection);
        sigaction(SIGCHLD, &old_action, NULL);
        sigprocmask(SIG_SETMASK, &old_mask, NULL);
        become_program(launch, childs_end);
    }
    program_pid = waiting->program;
    handle_signals();
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    return true;
}

/* The keeper starts before we adopt orphans, since it must not be waited for. */
static bool start_program(struct waiting *waiting, struct vms_error *err)
{
    struct vms_run *run = waiting->run;
    VMS_AUTO_CLOSE int child = -1;
    if (!fork_program(waiting, &child, err) || !vms_run_start_keeper(run, waiting->program, err))
        return false;
    waiting->adopts_orphans = vms_orphans_adopt();
    vms_allow_many_descriptors();
    struct failure failure;
    if (write(child, &run->endpoint, sizeof run->endpoint) == sizeof run->endpoint &&
        read(child, &failure, sizeof failure) == sizeof failure) {
        *err = failure.error;
        run->launch->shell_status = failure.shell_status;
        return false;
    }
    if (run->launch->obstacle)
        vms_descendants_add_unrecorded(&waiting->descendants, waiting->program, run->launch->path,
                                       run->launch->obstacle);
    return true;
}

/* Whether any children remain. Signals wait, so that none is passed on to a new owner of the program's pid. */
static bool reap_children(struct waiting *waiting)
{
    sigset_t handled = handled_set();
    sigprocmask(SIG_BLOCK, &handled, NULL);
    char bytes[64];
    while (read(wake_up[0], bytes, sizeof bytes) > 0)
        continue;
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        if (child == program_pid && !WIFSTOPPED(status)) {
            waiting->status = status;
            program_pid = 0;
        }
    }
    /* If it was killed during the scan for leaks, that has reaped it. */
    if (program_pid && waitid(P_PID, (id_t)program_pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0) {
        waiting->status = SIGKILL;
        program_pid = 0;
    }
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    return child == 0;
}

static void await_program(struct waiting *waiting)
{
    for (reap_children(waiting); program_pid; reap_children(waiting))
        vms_descendants_attend(&waiting->descendants, wake_up[0], -1);
}

/* A daemon may never end, so the wait has a limit. */
static void await_descendants(struct waiting *waiting)
{
    struct vms_descendants *descendants = &waiting->descendants;
    uint64_t start = vms_monotonic_ns(), limit;
    for (;;) {
        limit = asked_to_end ? VMS_MIN(waiting->run->linger_ns, LINGER_AFTER_SIGNAL) : waiting->run->linger_ns;
        uint64_t waited = vms_monotonic_ns() - start;
        if (!descendants->running.count) /* it is our child too */
            vms_broker_stop(&descendants->file.broker);
        bool may_report = reap_children(waiting) || (!waiting->adopts_orphans && waited < SETTLING_TIME);
        /* The first round takes the last reports, and the second sees that their senders have ended. */
        vms_descendants_attend(descendants, wake_up[0], 0);
        vms_descendants_attend(descendants, wake_up[0], 0);
        if ((!may_report && !descendants->running.count) || waited >= limit)
            break;
        vms_descendants_attend(descendants, wake_up[0],
                               (int)(VMS_MIN(limit - waited, SETTLING_TIME) / VMS_MILLISECOND) + 1);
    }
    size_t running = vms_descendants_give_up(descendants, limit);
    if (!running)
        return;
    struct vms_error warning = {0};
    vms_fail(&warning, VMS_ERR_TIMED_OUT,
             "let the program wait for its children or end them, or give a longer --linger",
             "%zu %s still running %s after the program had ended, so no budget can pass on %s", running,
             running == 1 ? "process was" : "processes were", vms_duration_label(limit).text, waiting->run->output);
    vms_print_error("vmagent", &warning);
}

/* A file that cannot be written is refused before the program runs, and no partial one lies about meanwhile. */
static bool try_file(struct waiting *waiting, struct vms_error *err)
{
    if (!vms_run_check_output(waiting->run, err) || !vms_new_file_open(&waiting->file, waiting->run->output, err))
        return false;
    if (waiting->file.temporary_path)
        vms_new_file_deinit(&waiting->file);
    return true;
}

/* The program may have made a file of that name since. */
static bool write_file(struct waiting *waiting, struct vms_error *err)
{
    VMS_AUTO_VEC vms_run_parts parts = {0};
    return vms_descendants_list(&waiting->descendants, waiting->program, &parts, err) &&
           (waiting->file.fd >= 0 || (vms_run_check_output(waiting->run, err) &&
                                      vms_new_file_open(&waiting->file, waiting->run->output, err))) &&
           vms_run_write_parts(&parts, &waiting->file, err);
}

bool vms_run_to_file(struct vms_run *run, int *status, struct vms_error *err)
{
    VMS_SCOPED(waiting_deinit) struct waiting waiting = {.run = run, .file = VMS_NEW_FILE_INIT};
    if (!vms_descendants_init(&waiting.descendants, &run->endpoint, err) || !try_file(&waiting, err) ||
        !start_program(&waiting, err))
        return false;
    await_program(&waiting);
    await_descendants(&waiting);
    *status = waiting.status;
    return write_file(&waiting, err) || vms_context(err, "%s is not written", run->output);
}

void vms_run_exit_as(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    /* A shell ends its script only if its child dies of ^C. Other signals could add a core file to the program's. */
    if (number == SIGINT || number == SIGTERM || number == SIGHUP) {
        signal(number, SIG_DFL);
        raise(number);
    }
    exit(number ? 128 + number : WEXITSTATUS(status));
}
