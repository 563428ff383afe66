/* The sources that read the reports of Apple's tools. */
#include "agent/platform/darwin/sources.h"

#include "agent/capture/state.h"
#include "agent/platform/darwin/arguments.h"
#include "agent/platform/darwin/recorder_memory.h"
#include "agent/platform/darwin/tools.h"
#include "agent/platform/darwin/vm_map.h"
#include "common/base/text.h"

static bool open_tool(const struct vms_capture *capture, void **handles, struct vms_error *why)
{
    (void)handles, (void)why;
    vms_tools_prepare(capture->target);
    return true;
}

static enum vms_outcome write_report(struct vms_capture *capture, const struct vms_tool_report *report,
                                     struct vms_error *why)
{
    return vms_apple_write_part(report->text, capture->builder, why) ? VMS_CAPTURED : VMS_FAILED;
}

static void find_recorder_memory(struct vms_capture *capture)
{
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    struct vms_error ignored = {0};
    vms_vm_map_of_pid(capture->target->facts.pid, capture->target->facts.page_size, &map, &ignored);
    vms_mark_recorder_memory(capture, &map);
}

static enum vms_outcome capture_vmmap(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_tool_command command = {.job = VMS_TOOL_REGIONS};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(capture->target, command, &report, why)) {
        capture->target->why_no_vmmap = *why;
        return VMS_UNAVAILABLE;
    }
    if (capture->process->recorded)
        find_recorder_memory(capture);
    return write_report(capture, &report, why);
}

const struct vms_source vms_vmmap_source = {
    .name = "vmmap", .open = open_tool, .capture = capture_vmmap, .pauses_target = true};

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
    struct vms_tool_command command = {.job = VMS_TOOL_BLOCKS};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(capture->target, command, &report, why)) {
        /* The list of blocks is what this macOS may lack, print differently, or take too long over. */
        command.job = VMS_TOOL_CLASS_TOTALS;
        bool may_help = why->code == VMS_ERR_INVALID || why->code == VMS_ERR_TIMED_OUT;
        if (!may_help || !vms_tool_run(capture->target, command, &report, why))
            return VMS_UNAVAILABLE;
    }
    return prepare_contents(capture, &report, why) ? write_report(capture, &report, why) : VMS_FAILED;
}

const struct vms_source vms_heap_tool_source = {
    .name = "heap", .open = open_tool, .capture = capture_heap, .pauses_target = true};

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
    struct vms_tool_command command = {.job = VMS_TOOL_HISTORY};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    return vms_tool_run(capture->target, command, &report, why) ? write_report(capture, &report, why) : VMS_UNAVAILABLE;
}

const struct vms_source vms_malloc_history_source = {
    .name = "malloc_history", .open = open_tool, .capture = capture_history, .has_stacks = true, .pauses_target = true};

static enum vms_outcome capture_leaks(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    struct vms_tool_command command = {.job = VMS_TOOL_LEAKS};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(capture->target, command, &report, why))
        return VMS_UNAVAILABLE;
    return prepare_contents(capture, &report, why) ? write_report(capture, &report, why) : VMS_FAILED;
}

const struct vms_source vms_leaks_tool_source = {
    .name = "leaks", .open = open_tool, .capture = capture_leaks, .pauses_target = true};

/* It takes whole seconds, and whole milliseconds between samples. */
static enum vms_outcome capture_samples(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    (void)handles;
    uint64_t seconds = (capture->sampling->duration_ns + VMS_SECOND - 1) / VMS_SECOND;
    uint64_t every_ms = VMS_MAX(capture->sampling->every_ns / VMS_MILLISECOND, 1);
    struct vms_tool_command command = {VMS_TOOL_SAMPLES, (uint32_t)seconds, (uint32_t)every_ms};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    return vms_tool_run(capture->target, command, &report, why) ? write_report(capture, &report, why) : VMS_UNAVAILABLE;
}

const struct vms_source vms_sample_tool_source = {
    .name = "sample", .open = open_tool, .capture = capture_samples, .pauses_target = true};
