#include "agent/platform/darwin/tool_process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/platform/tool_log.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/units.h"

#define LONGEST_OUTPUT (UINT64_C(4) << 30)

enum { CHUNK_SIZE = 64 << 10, CHECK_MS = 100, STREAMS = 2 };

struct run {
    const char *name;
    pid_t child; /* and its process group */
    struct pollfd sockets[STREAMS];
    int files[STREAMS];
    uint64_t printed;
};

bool vms_tool_streams_open(struct vms_tool_streams *streams, struct vms_error *err)
{
    vms_tool_streams_close(streams);
    return ((streams->output = tmpfile()) && (streams->errors = tmpfile())) ||
           vms_fail_errno(err, "create", "a temporary file");
}

void vms_tool_streams_close(struct vms_tool_streams *streams)
{
    if (streams->output)
        fclose(streams->output);
    if (streams->errors)
        fclose(streams->errors);
    *streams = (struct vms_tool_streams){0};
}

static bool connect_stream(struct pollfd *ours, int *theirs)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return false;
    *ours = (struct pollfd){.fd = ends[0], .events = POLLIN};
    *theirs = ends[1];
    return true;
}

static bool start(struct run *run, const char *const *argv, struct vms_error *why)
{
    /* Without the last, a tool hands over to its copy in Xcode, whose folder an ordinary user may own. */
    const char *const environment[] = {"PATH=/usr/bin:/bin", "LC_ALL=C", geteuid() == 0 ? "DT_NO_RESPAWN=1" : NULL,
                                       NULL};
    VMS_AUTO_CLOSE int output = -1;
    VMS_AUTO_CLOSE int errors = -1;
    if (!connect_stream(&run->sockets[0], &output) || !connect_stream(&run->sockets[1], &errors))
        return vms_fail_errno(why, "start", run->name);
    VMS_AUTO_FREE char *path = vms_format("/usr/bin/%s", run->name);
    struct vms_spawn spawn = {path, argv, environment, {VMS_SPAWN_NULL, output, errors, VMS_SPAWN_NULL}, true};
    return vms_spawn(&spawn, &run->child, why) ||
           vms_hint(why, "it is part of macOS: check that it is there, and that the agent may start programs");
}

static void kill_group(const void *leader)
{
    kill(-*(const pid_t *)leader, SIGKILL);
}

static bool spool_ready_streams(struct run *run, char *chunk, struct vms_error *why)
{
    for (size_t i = 0; i < STREAMS; i++) {
        if (!run->sockets[i].revents)
            continue;
        ssize_t got = read(run->sockets[i].fd, chunk, CHUNK_SIZE);
        if (got == 0 || (got < 0 && errno != EINTR))
            vms_close(&run->sockets[i].fd);
        if (got > 0 && !vms_write_all(run->files[i], chunk, (size_t)got, "a temporary file", why))
            return false;
        run->printed += (uint64_t)VMS_MAX(got, 0);
    }
    return true;
}

/* It is left unreaped, so that its group's number stays its own. */
static bool has_exited(pid_t child)
{
    siginfo_t event = {0};
    return waitid(P_PID, (id_t)child, &event, WEXITED | WNOHANG | WNOWAIT) == 0 ? event.si_pid != 0 : errno != EINTR;
}

static bool follow(struct run *run, uint64_t time_limit_ns, const struct vms_private_folder *folder,
                   struct vms_error *why)
{
    uint64_t deadline = vms_monotonic_ns() + time_limit_ns;
    VMS_AUTO_FREE char *chunk = vms_alloc(1, CHUNK_SIZE);
    for (;;) {
        bool is_silent = run->sockets[0].fd < 0 && run->sockets[1].fd < 0;
        bool has_ended = is_silent && has_exited(run->child);
        if (vms_add(run->printed, *folder->path ? vms_private_folder_size(folder) : 0) > LONGEST_OUTPUT)
            return vms_fail(why, VMS_ERR_DISK_FULL, "run it by hand, into a file", "%s was stopped after writing %s",
                            run->name, vms_size_label(LONGEST_OUTPUT).text);
        if (has_ended)
            return true;
        if (vms_monotonic_ns() >= deadline)
            return vms_fail(why, VMS_ERR_TIMED_OUT, "take the snapshot again when that machine is less busy",
                            "%s was stopped after %s", run->name, vms_duration_label(time_limit_ns).text);
        if (is_silent)
            vms_sleep_ns(VMS_MILLISECOND);
        else if (poll(run->sockets, STREAMS, CHECK_MS) > 0 && !spool_ready_streams(run, chunk, why))
            return false;
    }
}

static void note_command_line(const char *const *argv, struct vms_tool_ending *ending)
{
    for (const char *const *word = argv; *word; word++) {
        size_t used = strlen(ending->command_line);
        snprintf(ending->command_line + used, sizeof ending->command_line - used, "%s%s", used ? " " : "", *word);
    }
}

void vms_tool_process_run(const char *const *argv, uint64_t time_limit_ns, const struct vms_private_folder *folder,
                          const struct vms_tool_streams *streams, struct vms_tool_ending *ending)
{
    *ending = (struct vms_tool_ending){0};
    note_command_line(argv, ending);
    struct run run = {.name = argv[0],
                      .sockets = {{.fd = -1}, {.fd = -1}},
                      .files = {fileno(streams->output), fileno(streams->errors)}};
    if (start(&run, argv, &ending->why)) {
        struct vms_child guard = {0};
        if (vms_guard_start(&guard, kill_group, &run.child, &ending->why))
            follow(&run, time_limit_ns, folder, &ending->why);
        kill_group(&run.child);
        vms_child_kill(&guard);
        ending->status = vms_wait(run.child);
    }
    for (size_t i = 0; i < STREAMS; i++)
        vms_close(&run.sockets[i].fd);
}

bool vms_tool_process_conclude(const char *tool, const struct vms_tool_streams *streams,
                               const struct vms_tool_ending *ending, const char *json_path, struct vms_error *why)
{
    VMS_AUTO_FREE char *status = ending->why.code ? vms_strdup(ending->why.message) : vms_format("%d", ending->status);
    struct vms_logged_run run = {
        tool, ending->command_line, status, fileno(streams->output), fileno(streams->errors), json_path};
    if (!vms_tool_log_add(&run, why))
        return false;
    if (ending->why.code)
        *why = ending->why;
    return !ending->why.code;
}
