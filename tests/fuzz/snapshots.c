/* Every file that a SNAP can be, through the commands of vmclient. The input's length picks the command. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "tests/fuzz/fuzz.h"
#include "viewer/analysis/calls/tree_layout.h"
#include "viewer/commands/commands.h"
#include "viewer/import/formats.h"
#include "viewer/trace/saved.h"

#define INPUT "./input"

static const char *const lines[][8] = {
    {"show", INPUT},
    {"show", INPUT, "--json"},
    {"show", "./input@peak"},
    {"top", INPUT},
    {"top", INPUT, "--json", "--by=function"},
    {"top", INPUT, "--by=size"},
    {"top", INPUT, "--by=class"},
    {"regions", INPUT, "--largest"},
    {"blocks", INPUT, "--contents", "--limit=4"},
    {"blocks", INPUT, "--json", "--largest"},
    {"leaks", INPUT, "--reachable"},
    {"diff", "./input@0", "./input@-1"},
    {"diff", "./input@0", "./input@-1", "--by=region", "--json"},
    {"growth", INPUT},
    {"why", "--from", INPUT},
    {"why", "--from", INPUT, "--json"},
    {"report", INPUT, "-o/dev/null"},
    {"export", INPUT, "--format=pprof", "-o/dev/null"},
    {"export", INPUT, "--format=pprof", "--with-tags", "-o/dev/null"},
    {"export", INPUT, "--format=massif", "-o/dev/null"},
    {"export", INPUT, "--format=folded", "-o/dev/null"},
};

static void run_command(const char *const *line)
{
    static struct vms_command export_command;
    if (!export_command.name)
        export_command = vms_client_export_command();
    static const struct vms_command *const commands[] = {&vms_client_show,
                                                         &vms_client_top,
                                                         &vms_client_regions,
                                                         &vms_client_blocks,
                                                         &vms_client_leaks,
                                                         &vms_client_diff,
                                                         &vms_client_growth,
                                                         &export_command,
                                                         &vms_client_why,
                                                         &vms_client_report,
                                                         NULL};
    static const struct vms_option options[] = {{"json", NULL, "", 0}, {0}};
    static const struct vms_program program = {.name = "vmclient", .options = options, .commands = commands};
    char *argv[VMS_COUNT(*lines) + 1] = {"vmclient"};
    memcpy(argv + 1, line, sizeof *lines);

    VMS_AUTO_CLOSE int output = vms_fuzz_write("output", "", 0);
    REQUIRE(dup2(output, STDOUT_FILENO) == STDOUT_FILENO);
    vms_program_main(&program, argv);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer printed = {0};
    struct vms_error err = {0};
    REQUIRE(vms_read_file("output", SIZE_MAX / 2, &printed, &err));
    REQUIRE(!memchr(vms_buffer_text(&printed), '\033', printed.size));
}

static void play_trace(struct vms_series *series)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_access_state_deinit) struct vms_access_state state = {0};
    VMS_SCOPED(vms_access_steps_deinit) struct vms_access_steps steps = {0};
    VMS_SCOPED(vms_address_map_deinit) struct vms_address_map map = {0};
    size_t played = 0;
    series->end = series->points.count;
    if (!vms_series_is_trace(series) || !vms_trace_load(series, &steps, &state, &err))
        return;
    vms_access_steps_play(&steps, &state, &played, steps.steps.count);
    vms_access_state_map(&state, &map);
}

/* What the interactive viewers draw from. */
static void lay_out(bool callees_first)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {.word = INPUT};
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_formats_open(&series, &err) ||
        !vms_series_read(&series, series.points.count - 1, VMS_ALL_PARTS, vms_model_init(&model, NULL), &err))
        return;
    play_trace(&series);
    VMS_SCOPED(vms_merged_tree_deinit) struct vms_merged_tree tree = {0};
    VMS_AUTO_VEC vms_icicle icicle = {0};
    struct vms_tree_options options = {.kind = vms_model_main_kind(&model), .callees_first = callees_first};
    vms_merged_tree_build(&tree, &model, NULL, &options);
    vms_icicle_lay_out(&tree, 0, 80, 24, &icicle);
    VMS_EACH(box, &icicle)
        REQUIRE(box->left < box->right && box->right <= 80);
}

static void run(const uint8_t *data, size_t size)
{
    close(vms_fuzz_write(INPUT, data, size));
    size_t choice = size % (VMS_COUNT(lines) + 4);
    if (choice < VMS_COUNT(lines))
        run_command(lines[choice]);
    else
        lay_out(choice % 2);
}

const struct vms_fuzz_target vms_fuzz_vmsnap = {"vmsnap", run, vms_fuzz_mutate_file};
const struct vms_fuzz_target vms_fuzz_reports = {"reports", run, NULL};
