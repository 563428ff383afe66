#include "agent/platform/darwin/tool_command.h"

#include <signal.h>

#include "agent/platform/darwin/deadline.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/units.h"

#define LONGEST_OUTPUT (UINT64_C(4) << 30)

enum { CHUNK_SIZE = 64 << 10, MOST_WORDS = 9 };

/* These words stand for numbers. */
static const char pid_word[] = "PID", seconds_word[] = "SECONDS", every_word[] = "MILLISECONDS";

static const struct {
    unsigned time_limit_seconds; /* beyond the time of the samples */
    const char *words[MOST_WORDS];
} jobs[VMS_TOOL_JOBS] = {
    [VMS_TOOL_REGIONS] = {60, {"vmmap", "-wide", "-interleaved", "-noCoalesce", pid_word}},
    [VMS_TOOL_BLOCKS] = {120, {"heap", "--addresses=all", "--noContent", pid_word}},
    [VMS_TOOL_CLASS_TOTALS] = {120, {"heap", pid_word}},
    [VMS_TOOL_HISTORY] = {120, {"malloc_history", pid_word, "-allBySize"}},
    [VMS_TOOL_LEAKS] = {120, {"leaks", "-noContent", pid_word}},
    [VMS_TOOL_SAMPLES] = {60,
                          {"sample", pid_word, seconds_word, every_word, "-mayDie", "-fullPaths", "-file",
                           "/dev/stdout"}},
};

const char *vms_tool_name(struct vms_tool_command command)
{
    return jobs[command.job].words[0];
}

static bool start(const char *const *argv, int *output, pid_t *child, struct vms_error *why)
{
    static const char *const environment[] = {"PATH=/usr/bin:/bin", "LC_ALL=C", NULL};
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(why, "start", argv[0]);
    *output = ends[0];
    VMS_AUTO_CLOSE int theirs = ends[1];
    VMS_AUTO_FREE char *path = vms_format("/usr/bin/%s", argv[0]);
    /* It stays in our process group, and so ends with a worker that is killed. */
    struct vms_spawn spawn = {path, argv, environment, {VMS_SPAWN_NULL, theirs, theirs, VMS_SPAWN_NULL}, false};
    return vms_spawn(&spawn, child, why) ||
           vms_hint(why, "install Apple's Command Line Tools there: xcode-select --install");
}

static bool spool_output(const char *name, uint64_t time_limit_ns, int output, int spool, struct vms_error *why)
{
    uint64_t deadline = vms_monotonic_ns() + time_limit_ns;
    VMS_AUTO_FREE char *chunk = vms_alloc(1, CHUNK_SIZE);
    for (uint64_t total = 0; total <= LONGEST_OUTPUT;) {
        ssize_t got = vms_read_before(output, chunk, CHUNK_SIZE, deadline);
        if (got == 0)
            return true;
        if (got < 0)
            return vms_fail(why, VMS_ERR_TIMED_OUT, "take the snapshot again when that machine is less busy",
                            "%s was stopped after %s", name, vms_duration_label(time_limit_ns).text);
        if (!vms_write_all(spool, chunk, (size_t)got, "a temporary file", why))
            return false;
        total += (uint64_t)got;
    }
    return vms_fail(why, VMS_ERR_FAILED, "run it by hand, into a file", "%s was stopped after printing %s", name,
                    vms_size_label(LONGEST_OUTPUT).text);
}

bool vms_tool_execute(struct vms_tool_command command, pid_t pid, int spool, int *status, struct vms_error *why)
{
    VMS_AUTO_FREE char *process = vms_format("%d", pid); /* a tool would take a name as a pattern */
    VMS_AUTO_FREE char *seconds = vms_format("%u", command.seconds);
    VMS_AUTO_FREE char *every = vms_format("%u", command.every_ms);
    const char *argv[MOST_WORDS];
    for (size_t i = 0; i < MOST_WORDS; i++) {
        const char *word = jobs[command.job].words[i];
        argv[i] = word == pid_word ? process : word == seconds_word ? seconds : word == every_word ? every : word;
    }

    VMS_AUTO_CLOSE int output = -1;
    pid_t child;
    if (!start(argv, &output, &child, why))
        return false;
    uint64_t time_limit_ns = ((uint64_t)jobs[command.job].time_limit_seconds + command.seconds) * VMS_SECOND;
    bool ended = spool_output(argv[0], time_limit_ns, output, spool, why);
    if (!ended)
        kill(child, SIGKILL);
    *status = vms_wait(child);
    return ended;
}
