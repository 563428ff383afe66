#include "agent/broker/darwin/tool_command.h"

#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/base/units.h"

enum { MOST_WORDS = 9, FOUND_LEAKS_STATUS = 1 };

/* These words stand for others. */
static const char subject_word[] = "PID", seconds_word[] = "SECONDS", every_word[] = "MILLISECONDS",
                  graph_word[] = "--outputGraph";

static const struct {
    unsigned time_limit_seconds; /* beyond the time of the samples */
    bool takes_corpse;
    const char *words[MOST_WORDS];
} jobs[VMS_TOOL_JOBS] = {
    [VMS_TOOL_REGIONS] = {60, false, {"vmmap", "-wide", "-interleaved", "-noCoalesce", subject_word}},
    [VMS_TOOL_BLOCKS] = {120, true, {"heap", "--addresses=all", "--noContent", subject_word}},
    [VMS_TOOL_CLASS_TOTALS] = {120, true, {"heap", subject_word}},
    [VMS_TOOL_HISTORY] = {120, false, {"malloc_history", subject_word, "-allBySize"}},
    [VMS_TOOL_LEAKS] = {120, true, {"leaks", "-noContent", subject_word}},
    [VMS_TOOL_SAMPLES] = {60,
                          false,
                          {"sample", subject_word, seconds_word, every_word, "-mayDie", "-fullPaths", "-file",
                           "/dev/stdout"}},
    [VMS_TOOL_GRAPH] = {120, true, {"leaks", "-noContent", graph_word, subject_word}},
};

const char *vms_tool_name(struct vms_tool_command command)
{
    return jobs[command.job].words[0];
}

bool vms_tool_takes_corpse(struct vms_tool_command command)
{
    return jobs[command.job].takes_corpse;
}

/* `leaks` would add this suffix, and the tools may take a path without it for the name of a process. */
char *vms_graph_path(const struct vms_private_folder *folder)
{
    return vms_format("%s/graph.memgraph", folder->path);
}

/* A tool that does not keep the process waiting may take twice as long. */
static uint64_t time_limit_ns(struct vms_tool_command command)
{
    uint64_t seconds = (uint64_t)jobs[command.job].time_limit_seconds * (command.route == VMS_FROM_PROCESS ? 1 : 2);
    uint64_t limit = (seconds + command.seconds) * VMS_SECOND;
    return command.time_left_ns ? VMS_MIN(limit, command.time_left_ns) : limit;
}

static void run(struct vms_tool_command command, pid_t pid, const struct vms_private_folder *graph_folder,
                const struct vms_tool_streams *streams, struct vms_tool_ending *ending)
{
    VMS_AUTO_FREE char *graph = vms_graph_path(graph_folder);
    VMS_AUTO_FREE char *graph_option = vms_format("%s=%s", graph_word, graph);
    VMS_AUTO_FREE char *process = vms_format("%d", pid); /* a tool would take a name as a pattern */
    VMS_AUTO_FREE char *seconds = vms_format("%u", command.seconds);
    VMS_AUTO_FREE char *every = vms_format("%u", command.every_ms);
    const char *subject = command.route == VMS_FROM_GRAPH ? graph : process;
    const char *argv[MOST_WORDS + 1] = {0}, **next = argv;
    for (const char *const *word = jobs[command.job].words; *word; word++) {
        if (*word == subject_word && command.route == VMS_FROM_CORPSE)
            *next++ = "--forkCorpse";
        *next++ = *word == subject_word   ? subject
                  : *word == graph_word   ? graph_option
                  : *word == seconds_word ? seconds
                  : *word == every_word   ? every
                                          : *word;
    }
    const struct vms_private_folder none = {0};
    vms_tool_process_run(argv, time_limit_ns(command), command.job == VMS_TOOL_GRAPH ? graph_folder : &none, streams,
                         ending);
}

static bool holds_graph(const struct vms_private_folder *folder)
{
    VMS_AUTO_FREE char *path = vms_graph_path(folder);
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

void vms_tool_execute(struct vms_tool_command command, pid_t pid, struct vms_private_folder *graph_folder,
                      const struct vms_tool_streams *streams, struct vms_tool_ending *ending)
{
    *ending = (struct vms_tool_ending){0};
    if (command.route == VMS_FROM_GRAPH && !*graph_folder->path) {
        vms_fail(&ending->why, VMS_ERR_FAILED, "take the snapshot again", "there is no memory graph to read");
        return;
    }
    if (command.job == VMS_TOOL_GRAPH && !vms_private_folder_create(graph_folder, &ending->why))
        return;
    run(command, pid, graph_folder, streams, ending);
    if (command.job != VMS_TOOL_GRAPH)
        return;
    ending->wrote_graph = !ending->why.code && ending->status <= FOUND_LEAKS_STATUS && holds_graph(graph_folder);
    if (!ending->wrote_graph)
        vms_private_folder_remove(graph_folder);
}
