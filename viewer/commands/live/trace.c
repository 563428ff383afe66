#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/base/spawn.h"
#include "common/base/text.h"
#include "common/snapshot/encoder.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/snapshot_file.h"
#include "viewer/output/terminal.h"
#include "viewer/trace/live.h"
#include "viewer/tui/loop.h"

static volatile sig_atomic_t was_interrupted;

static void note_interruption(int number)
{
    (void)number;
    was_interrupted = true;
}

static void catch_interruptions(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < VMS_COUNT(numbers); i++) {
        struct sigaction before, action = {.sa_handler = note_interruption, .sa_flags = SA_RESTART};
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

static void record(struct vms_trace *trace)
{
    while (!was_interrupted && !vms_trace_status(trace).has_ended)
        vms_sleep_ns(20 * VMS_MILLISECOND);
}

static bool save(const struct vms_trace *trace, struct vms_snapshot_file *file, struct vms_error *err)
{
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    return vms_trace_write(trace, vms_encoder_init(&encoder, &file->sink), err) && vms_snapshot_file_commit(file, err);
}

static void relay_messages(struct vms_trace *trace)
{
    for (const char *line = vms_trace_messages(trace); *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        vms_print_note("Valgrind: %.*s", (int)length, line);
        line += length;
    }
}

/* `path` is NULL if nothing was saved. Standard output is the program's, unless there is --json. */
static void report(struct vms_trace *trace, const char *path, uint64_t file_size, bool json)
{
    struct vms_trace_status status = vms_trace_status(trace);
    const struct vms_trace_subject *subject = vms_trace_subject(trace);
    const struct vms_access_state *state = vms_trace_lock(trace);
    uint64_t accesses = state->clock, touched = vms_access_state_touched_bytes(state);
    vms_trace_unlock(trace);
    size_t steps = vms_trace_steps(trace)->steps.count;
    if (json) {
        json_t *row = json_object(), *process = vms_json_child(row, "process");
        vms_json_number(process, "pid", status.pid);
        vms_json_text(process, "name", status.program);
        vms_json_number(row, "exit_status", (uint64_t)status.exit_status);
        vms_json_flag(row, "stopped", status.was_stopped);
        vms_json_number(row, "accesses", accesses);
        vms_json_number(row, "touched_bytes", touched);
        vms_json_text(row, "file", path);
        vms_json_number(row, "steps", steps);
        vms_json_missing(row, (Vms__Missing *const *)subject->missing, subject->missing_count);
        vms_json_print(row);
        return;
    }
    VMS_AUTO_FREE char *fate =
        status.was_stopped ? vms_strdup("was stopped") : vms_format("ended with status %d", status.exit_status);
    vms_print_note("%s %s, after %s accesses to %s of memory", status.program, fate, vms_count_label(accesses).text,
                   vms_size_label(touched).text);
    for (size_t i = 0; i < subject->missing_count; i++)
        vms_print_note("%s are missing: %s (%s)", subject->missing[i]->what, subject->missing[i]->why,
                       subject->missing[i]->hint);
    if (path)
        vms_print_note("wrote %s (%s, %zu steps), which `vmclient tui` and `vmclient report` play", path,
                       vms_size_label(file_size).text, steps);
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* What the program wrote to the terminal while the map was on it. */
static void replay_output(FILE *held)
{
    char chunk[BUFSIZ];
    rewind(held);
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, held)) > 0;)
        fwrite(chunk, 1, size, stdout);
    fflush(stdout);
}

/* `path` is NULL if it is not to be saved. */
static bool conclude(struct vms_trace *trace, struct vms_snapshot_file *file, const char *path, bool json,
                     struct vms_error *err)
{
    vms_trace_stop(trace);
    vms_trace_wait(trace);
    relay_messages(trace);
    if (path && !save(trace, file, err))
        return false;
    report(trace, path, file->writer.size, json);
    return true;
}

static bool animate(struct vms_trace *trace, FILE *held_output, struct vms_snapshot_file *file, const char *path,
                    struct vms_error *err)
{
    struct vms_app *app = vms_app_create(&(struct vms_tui_settings){0}, err);
    if (!app)
        return false;
    vms_app_follow_trace(app, trace);
    bool shown = vms_tui_show(app, err);
    vms_trace_stop(trace);
    vms_trace_wait(trace);
    replay_output(held_output);
    return vms_tui_end(app, shown && conclude(trace, file, path, false, err), err);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    const char *path = vms_args_value(args, "output"), *agent = vms_args_value(args, "agent");
    bool json = vms_args_has(args, "json");
    if (agent && !vms_text_equal(agent, VMS_LOCAL_AGENT))
        return vms_fail(err, VMS_ERR_USAGE, "run `vmclient trace -o FILE` on that machine, and copy the file",
                        "trace runs its program on this machine, not on an agent");
    bool can_show = !json && isatty(STDOUT_FILENO) && !vms_text_equal(getenv("TERM"), "dumb");
    if (!path && !can_show)
        return vms_fail(err, VMS_ERR_USAGE, "add -o FILE to record it", "there is no terminal to show the trace on");
    VMS_SCOPED(vms_snapshot_file_deinit) struct vms_snapshot_file file = VMS_SNAPSHOT_FILE_INIT;
    if (path && !vms_snapshot_file_open(&file, path, NULL, err))
        return false;
    bool writes_to_stdout = vms_output_file_is_stdout(&file.file);

    VMS_AUTO_FREE const char **argv = vms_alloc(args->words.count + 1, sizeof *argv);
    memcpy(argv, args->words.items, args->words.count * sizeof *argv);
    struct vms_trace_settings settings = {.argv = argv,
                                          .fds = {isatty(STDIN_FILENO) ? VMS_SPAWN_NULL : STDIN_FILENO,
                                                  json || writes_to_stdout ? STDERR_FILENO : STDOUT_FILENO,
                                                  STDERR_FILENO},
                                          .keeps_steps = true};
    VMS_SCOPED(close_file) FILE *held_output = NULL;
    if (can_show && !writes_to_stdout) {
        if (!(held_output = tmpfile()))
            return vms_fail_errno(err, "create", "a temporary file for the program's output");
        fcntl(fileno(held_output), F_SETFD, FD_CLOEXEC);
        settings.fds[STDOUT_FILENO] = fileno(held_output);
        settings.fds[STDERR_FILENO] = isatty(STDERR_FILENO) ? fileno(held_output) : STDERR_FILENO;
    }
    VMS_SCOPED(vms_trace_release) struct vms_trace *trace = vms_trace_start(&settings, err);
    if (!trace && held_output)
        replay_output(held_output);
    if (!trace)
        return false;
    if (held_output)
        return animate(trace, held_output, &file, path, err);
    catch_interruptions();
    record(trace);
    return conclude(trace, &file, path, json && !writes_to_stdout, err);
}

const struct vms_command vms_client_trace = {
    .name = "trace",
    .arguments = "[-o FILE] -- PROGRAM [ARG...]",
    .summary = "Run a program under Valgrind, and show every memory access on a map",
    .details = "On a terminal it animates the accesses as they happen. Without a terminal it\n"
               "only saves them. The program runs on this machine, thousands of times slower\n"
               "than usual. This command is frozen: it is kept working, with no new features.",
    .examples = "vmclient trace -- sort words.txt\n"
                "vmclient trace -o sort.vmsnap -- sort words.txt",
    .options = (const struct vms_option[]){{"output", "FILE", "save the trace as a .vmsnap file", 'o'}, {0}},
    .min_words = 1,
    .max_words = VMS_ANY_WORDS,
    .runs_program = true,
    .run = run,
};
