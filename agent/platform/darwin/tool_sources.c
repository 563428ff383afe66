/* The sources that read the reports of Apple's tools. */
#include "agent/platform/darwin/sources.h"

#include <inttypes.h>

#include "agent/capture/state.h"
#include "agent/platform/darwin/arguments.h"
#include "agent/platform/darwin/tools.h"
#include "agent/platform/darwin/vm_map.h"
#include "common/base/text.h"

#define SAMPLE_NAMING_TIME (60 * VMS_SECOND)
#define VMMAP_TIME_LIMIT (60 * VMS_SECOND)
#define HEAP_TIME_LIMIT (120 * VMS_SECOND)

static enum vms_outcome write_report(struct vms_capture *capture, const struct vms_tool_report *report,
                                     struct vms_error *why)
{
    return vms_apple_write_part(report->text, capture->builder, why) ? VMS_CAPTURED : VMS_FAILED;
}

static enum vms_outcome capture_vmmap(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_label pid = vms_pid_label(capture->target);
    const char *argv[] = {"vmmap", "-wide", "-interleaved", "-noCoalesce", pid.text, NULL};
    struct vms_tool_call call = {argv, {.tool = VMS_APPLE_VMMAP, .uncut = true}, VMMAP_TIME_LIMIT};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (vms_tool_run(capture->target, &call, &report, why))
        return write_report(capture, &report, why);
    capture->target->why_no_vmmap = *why;
    return VMS_UNAVAILABLE;
}

const struct vms_source vms_vmmap_source = {.name = "vmmap", .capture = capture_vmmap, .pauses_target = true};

struct block_noter {
    struct vms_sink sink;
    struct vms_capture_state *state;
};

static bool note_blocks(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)err;
    struct vms_capture_state *state = ((struct block_noter *)sink)->state;
    if (element->kind_case == VMS__ELEMENT__KIND_BLOCKS)
        for (struct vms_block_cursor at = {.blocks = element->blocks}; vms_blocks_next(&at);)
            vms_vec_push(&state->blocks, (struct vms_extent){at.row.address, at.row.size});
    return true;
}

/* The parser writes straight to a builder, so the capture learns which blocks to read from a second pass. */
static bool prepare_contents(struct vms_capture *capture, const struct vms_tool_report *report, struct vms_error *why)
{
    struct vms_error unreadable = {0};
    if (!capture->state->with_contents || !vms_target_can_read(capture->target, &unreadable))
        return true;
    if (!vms_apple_text_facts(report->text)->lists_blocks) {
        vms_builder_missing(capture->builder, "contents", "the addresses of the heap's blocks are unknown",
                            "start the program with `vmagent run -- PROGRAM`");
        return true;
    }
    struct block_noter noter = {{note_blocks}, capture->state};
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&noter.sink);
    return vms_apple_write_snapshots(report->text, builder, why);
}

static enum vms_outcome capture_heap(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_label pid = vms_pid_label(capture->target);
    const char *with_blocks[] = {"heap", "--addresses=all", "--noContent", pid.text, NULL};
    const char *only_totals[] = {"heap", pid.text, NULL};
    struct vms_tool_call call = {with_blocks, {.tool = VMS_APPLE_HEAP, .uncut = true}, HEAP_TIME_LIMIT};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(capture->target, &call, &report, why)) {
        /* The list of blocks is what this macOS may lack, print differently, or take too long over. */
        call.argv = only_totals;
        bool may_help = why->code == VMS_ERR_INVALID || why->code == VMS_ERR_TIMED_OUT;
        if (!may_help || !vms_tool_run(capture->target, &call, &report, why))
            return VMS_UNAVAILABLE;
    }
    return prepare_contents(capture, &report, why) ? write_report(capture, &report, why) : VMS_FAILED;
}

const struct vms_source vms_heap_tool_source = {.name = "heap", .capture = capture_heap, .pauses_target = true};

static bool has_analysis_tool_region(const struct vms_target *target)
{
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    struct vms_error ignored = {0};
    vms_vm_map_of_pid(target->facts.pid, target->facts.page_size, &map, &ignored);
    VMS_EACH(entry, &map.entries) {
        if (entry->tag == VMS_TAG_ANALYSIS_TOOL)
            return true;
    }
    return false;
}

/* Spares the rest a pause that would give nothing. */
static bool may_log_stacks(const struct vms_target *target)
{
    VMS_SCOPED(vms_arguments_deinit) struct vms_arguments arguments = {0};
    if (!vms_arguments_read(target->facts.pid, &arguments))
        return false;
    if (arguments.environment_withheld)
        return has_analysis_tool_region(target);
    VMS_EACH(variable, &arguments.environment) {
        if (vms_starts_with(*variable, "MallocStackLogging") && !vms_ends_with(*variable, "=0"))
            return true;
    }
    return false;
}

static enum vms_outcome capture_history(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_error unreadable = {0};
    if (!may_log_stacks(capture->target)) {
        vms_fail(why, VMS_ERR_UNSUPPORTED, "", "it was not started with MallocStackLogging=1");
        return VMS_UNAVAILABLE;
    }
    if (capture->state->with_contents && vms_target_can_read(capture->target, &unreadable)) {
        vms_fail(why, VMS_ERR_UNSUPPORTED, "take it without --with-contents",
                 "malloc_history has its stacks, but not the addresses that contents need");
        return VMS_UNAVAILABLE;
    }
    struct vms_label pid = vms_pid_label(capture->target);
    const char *argv[] = {"malloc_history", pid.text, "-allBySize", NULL};
    struct vms_tool_call call = {argv, {.tool = VMS_APPLE_MALLOC_HISTORY, .uncut = true}, HEAP_TIME_LIMIT};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    return vms_tool_run(capture->target, &call, &report, why) ? write_report(capture, &report, why) : VMS_UNAVAILABLE;
}

const struct vms_source vms_malloc_history_source = {
    .name = "malloc_history", .capture = capture_history, .has_stacks = true, .pauses_target = true};

static enum vms_outcome capture_leaks(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_label pid = vms_pid_label(capture->target);
    const char *argv[] = {"leaks", "-noContent", pid.text, NULL};
    struct vms_tool_call call = {argv, {.tool = VMS_APPLE_LEAKS, .uncut = true}, HEAP_TIME_LIMIT};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(capture->target, &call, &report, why))
        return VMS_UNAVAILABLE;
    return prepare_contents(capture, &report, why) ? write_report(capture, &report, why) : VMS_FAILED;
}

const struct vms_source vms_leaks_tool_source = {.name = "leaks", .capture = capture_leaks, .pauses_target = true};

/* It takes whole seconds, and whole milliseconds between samples. */
static enum vms_outcome capture_samples(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    uint64_t seconds = (capture->sampling->duration_ns + VMS_SECOND - 1) / VMS_SECOND;
    VMS_AUTO_FREE char *duration = vms_format("%" PRIu64, seconds);
    VMS_AUTO_FREE char *every = vms_format("%" PRIu64, VMS_MAX(capture->sampling->every_ns / VMS_MILLISECOND, 1));
    struct vms_label pid = vms_pid_label(capture->target);
    const char *argv[] = {"sample", pid.text, duration, every, "-mayDie", "-fullPaths", "-file", "/dev/stdout", NULL};
    struct vms_tool_call call = {
        argv, {.tool = VMS_APPLE_SAMPLE, .uncut = true}, seconds * VMS_SECOND + SAMPLE_NAMING_TIME};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    return vms_tool_run(capture->target, &call, &report, why) ? write_report(capture, &report, why) : VMS_UNAVAILABLE;
}

const struct vms_source vms_sample_tool_source = {.name = "sample", .capture = capture_samples, .pauses_target = true};
