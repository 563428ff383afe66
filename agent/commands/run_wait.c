/* `vmagent run -o FILE`: stays as the program's parent, and writes its last heap. It captures in this process and not
 * in a worker, since under Yama only an ancestor may read the program's memory. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/capture/capture.h"
#include "agent/capture/ended.h"
#include "agent/commands/run.h"
#include "agent/service/spooling.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/snapshot/encoder.h"

enum { REQUEST_MS = 10000 };

static const int handled_signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
static volatile sig_atomic_t program_pid; /* 0 once it is reaped */
static int wake_up[2];

struct waiting {
    const struct vms_run *run;
    const char *path;
    struct vms_new_file file;
    pid_t program;
    int exit_door; /* -1 unless the program is to be held at its exit */
    bool written;
    struct vms_error held_failure;
};

static void waiting_deinit(struct waiting *waiting)
{
    vms_new_file_deinit(&waiting->file);
    if (waiting->exit_door >= 0)
        vms_door_remove(waiting->run->door.name | VMS_DOOR_NO_KEEPER);
    vms_close(&waiting->exit_door);
}

/* A terminal sends its keys' signals to the program as well, but a hangup only to the leader of the session. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    bool from_keys = (number == SIGINT || number == SIGQUIT) && !info->si_pid;
    if (number == SIGCHLD)
        (void)!write(wake_up[1], "", 1);
    else if (program_pid && !from_keys && info->si_pid != program_pid)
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

/* The program gets our signal state as we found it. Its report closes on exec, unless it has a failure to tell. */
static bool start_program(struct waiting *waiting, struct vms_run *run, struct vms_error *err)
{
    int report[2];
    if (!vms_os_socket_pair(wake_up) || fcntl(wake_up[0], F_SETFL, O_NONBLOCK) != 0 ||
        fcntl(wake_up[1], F_SETFL, O_NONBLOCK) != 0 || !vms_os_socket_pair(report))
        return vms_fail_errno(err, "start", run->launch->path);
    VMS_AUTO_CLOSE int reading = report[0];
    VMS_AUTO_CLOSE int writing = report[1];
    sigset_t handled = handled_set(), old_mask;
    struct sigaction old_action;
    sigprocmask(SIG_BLOCK, &handled, &old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &old_action);
    run->waiter = getpid();
    waiting->program = fork();
    if (waiting->program < 0)
        return vms_fail_errno(err, "start", run->launch->path);
    if (!waiting->program) {
        sigaction(SIGCHLD, &old_action, NULL);
        sigprocmask(SIG_SETMASK, &old_mask, NULL);
        run->door.held = waiting->exit_door >= 0 ? getpid() : 0;
        vms_run_become_program(run, err);
        vms_write_all(writing, err, sizeof *err, "the report", &(struct vms_error){0});
        _exit(EXIT_FAILURE);
    }
    program_pid = waiting->program;
    handle_signals();
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
    vms_close(&writing);
    struct vms_error failure;
    if (read(reading, &failure, sizeof failure) != sizeof failure)
        return true;
    *err = failure;
    return false;
}

static bool capture_held(const struct waiting *waiting, struct vms_builder *builder, struct vms_arena *arena,
                         struct vms_error *err)
{
    Vms__ProcessInfo *info;
    return vms_platform_describe(waiting->program, false, arena, &info, err) &&
           vms_capture_process(info->process, &(struct vms_capture_options){.find_leaks = true}, builder, err);
}

static bool capture_ended(const struct waiting *waiting, struct vms_builder *builder, struct vms_arena *arena,
                          struct vms_error *err)
{
    struct vms_ended ended = {.keeper = waiting->run->door.name, .pid = waiting->program, .asker = geteuid()};
    if (!vms_capture_ended(&ended, builder, arena, vms_message_new(arena, &vms__process__descriptor), err))
        return false;
    if (*waiting->held_failure.message)
        vms_builder_missing(builder, "leaks", waiting->held_failure.message, waiting->held_failure.hint);
    else if (waiting->exit_door >= 0)
        vms_builder_missing(builder, "leaks", "the program did not end through exit(), so its memory was gone too soon",
                            "let it return from main or call exit, rather than die of a signal or call _exit");
    return true;
}

static bool write_file(struct waiting *waiting, bool held, struct vms_error *err)
{
    VMS_SCOPED(vms_new_file_deinit) struct vms_new_file file = waiting->file;
    waiting->file = VMS_NEW_FILE_INIT;
    if (file.fd < 0 && !vms_new_file_open(&file, waiting->path, err))
        return false;
    VMS_SCOPED(vms_spooling_deinit) struct vms_spooling start = vms_spooling_init(NULL, NULL, VMS__ORIGIN__PROGRAM);
    VMS_SET(&start.header, time_ns, vms_wall_clock_ns());
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder =
        vms_builder_create(vms_encoder_init(&encoder, vms_file_writer_init(&writer, file.fd, waiting->path)));
    vms_builder_header(builder, &start.header);
    return (held ? capture_held : capture_ended)(waiting, builder, &start.arena, err) &&
           vms_builder_end(builder, err) && vms_file_writer_finish(&writer, err) && vms_new_file_commit(&file, err);
}

/* The program goes on when the connection closes. Signals wait, so that none disturbs the threads' stop. */
static void serve_exit(struct waiting *waiting)
{
    VMS_AUTO_CLOSE int caller = vms_door_accept(waiting->exit_door);
    struct vms_door_message request;
    pid_t pid;
    uid_t user;
    if (caller < 0 || !vms_door_peer(caller, &pid, &user) || pid != waiting->program)
        return;
    sigset_t handled = handled_set();
    sigprocmask(SIG_BLOCK, &handled, NULL);
    if (poll(&(struct pollfd){.fd = caller, .events = POLLIN}, 1, REQUEST_MS) > 0 &&
        vms_door_receive(caller, &request, NULL) && request.verb == VMS_DOOR_EXITING)
        waiting->written = write_file(waiting, true, &waiting->held_failure);
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
}

static int await_end(struct waiting *waiting)
{
    for (;;) {
        /* It is looked at before it is reaped, so that no signal is passed on to a new owner of its pid. */
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)waiting->program, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            (info.si_pid && info.si_code != CLD_STOPPED && info.si_code != CLD_TRAPPED))
            break;
        struct pollfd polls[] = {{.fd = wake_up[0], .events = POLLIN}, {.fd = waiting->exit_door, .events = POLLIN}};
        char bytes[64];
        if (poll(polls, VMS_COUNT(polls), -1) > 0 && polls[1].revents)
            serve_exit(waiting);
        (void)!read(wake_up[0], bytes, sizeof bytes);
    }
    program_pid = 0;
    /* If it was killed during the scan for leaks, that has reaped it. */
    int status = SIGKILL;
    waitpid(waiting->program, &status, 0);
    return status;
}

/* A file that cannot be written is refused before the program runs, and no partial one lies about meanwhile. */
static bool try_file(struct waiting *waiting, struct vms_error *err)
{
    if (!vms_new_file_open(&waiting->file, waiting->path, err))
        return false;
    if (waiting->file.temporary_path)
        vms_new_file_deinit(&waiting->file);
    return true;
}

bool vms_run_to_file(struct vms_run *run, const char *path, bool find_leaks, int *status, struct vms_error *err)
{
    VMS_SCOPED(waiting_deinit)
    struct waiting waiting = {.run = run, .path = path, .file = VMS_NEW_FILE_INIT, .exit_door = -1};
    if (!try_file(&waiting, err))
        return false;
    waiting.exit_door = find_leaks ? vms_door_listen(run->door.name | VMS_DOOR_NO_KEEPER) : -1;
    if (find_leaks && waiting.exit_door < 0)
        return vms_fail_errno(err, "open", "a socket for the program's exit");
    if (!start_program(&waiting, run, err))
        return false;
    *status = await_end(&waiting);
    return waiting.written || write_file(&waiting, false, err) || vms_context(err, "%s is not written", path);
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
