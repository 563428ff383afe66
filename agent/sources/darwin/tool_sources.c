/* The sources that read the reports of Apple's tools. */
#include "agent/sources/darwin/sources.h"

#include <unistd.h>

#include "agent/broker/darwin/root_helper.h"
#include "agent/capture/darwin/recorder_memory.h"
#include "agent/capture/darwin/zones_child.h"
#include "agent/capture/state.h"
#include "agent/platform/darwin/arguments.h"
#include "agent/platform/darwin/target.h"
#include "agent/platform/darwin/vm_map.h"
#include "agent/sources/darwin/tool_sources.h"
#include "common/base/text.h"

static void destroy_state(void *attachment)
{
    struct vms_tool_state *state = attachment;
    vms_root_helper_destroy(state->root_helper);
    free(state);
}

struct vms_tool_state *vms_tool_state_of(struct vms_target *target)
{
    struct vms_tool_state *state = vms_target_attachment(target, destroy_state);
    if (!state) {
        state = vms_alloc(1, sizeof *state);
        vms_target_add_attachment(target, state, destroy_state);
    }
    return state;
}

static bool open_tool(const struct vms_capture *capture, void **handles, struct vms_error *why)
{
    (void)why;
    struct vms_target *target = capture->target;
    struct vms_tool_state *state = *handles = vms_tool_state_of(target);
    if (!state->root_helper && geteuid() == 0)
        state->root_helper = vms_root_helper_start(target);
    state->tools =
        (struct vms_tools){.pid = target->pid, .root_helper = state->root_helper, .deadline_ns = capture->deadline_ns};
    return true;
}

static bool open_heap_tool(const struct vms_capture *capture, void **handles, struct vms_error *why)
{
    vms_tool_state_of(capture->target)->may_give_heap = true;
    return open_tool(capture, handles, why);
}

static void close_tool(void *handles)
{
    struct vms_tool_state *state = handles;
    vms_tools_deinit(&state->tools);
    state->may_give_heap = false;
}

static enum vms_outcome write_report(struct vms_capture *capture, const struct vms_tool_report *report,
                                     struct vms_error *why)
{
    return vms_tool_report_write(report, capture->builder, why) ? VMS_CAPTURED : VMS_FAILED;
}

static void find_recorder_memory(struct vms_capture *capture)
{
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    struct vms_error ignored = {0};
    vms_vm_map_of_pid(capture->target->pid, capture->target->page_size, &map, &ignored);
    vms_mark_recorder_memory(capture, &map);
}

static enum vms_outcome capture_vmmap(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    struct vms_tool_state *state = handles;
    /* A graph takes longer than any one report, so it is made only if the heap will come from the tools too. */
    if (state->may_give_heap && !vms_zones_child_of(capture->target) && !capture->process->recorded)
        vms_tools_make_graph(&state->tools);
    struct vms_tool_command command = {.job = VMS_TOOL_REGIONS};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(&state->tools, command, &report, why)) {
        state->why_no_vmmap = *why;
        return VMS_UNAVAILABLE;
    }
    if (capture->process->recorded)
        find_recorder_memory(capture);
    return write_report(capture, &report, why);
}

const struct vms_source vms_vmmap_source = {
    .name = "vmmap", .open = open_tool, .close = close_tool, .capture = capture_vmmap, .pauses_target = true};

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
            vms_vec_push(&state->blocks,
                         (struct vms_address_span){at.row.address, vms_add(at.row.address, at.row.size)});
    return true;
}

/* The parser writes straight to a builder, so the capture learns which blocks to read from a second pass. */
static bool prepare_contents(struct vms_capture *capture, const struct vms_tool_report *report, struct vms_error *why)
{
    struct vms_error unreadable = {0};
    if (!capture->state->with_contents || !vms_target_can_read(capture->target, &unreadable))
        return true;
    if (report->all_blocks)
        report = report->all_blocks;
    if (!vms_apple_text_facts(report->text)->lists_blocks) {
        vms_builder_missing(capture->builder, "contents", "the addresses of the heap's blocks are unknown",
                            VMS_RECORD_HINT);
        return true;
    }
    struct block_noter noter = {{note_blocks}, capture->state};
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&noter.sink);
    return vms_apple_write_snapshots(report->text, builder, why);
}

static enum vms_outcome capture_heap(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    struct vms_tool_state *state = handles;
    struct vms_tool_command command = {.job = VMS_TOOL_BLOCKS};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(&state->tools, command, &report, why))
        return VMS_UNAVAILABLE;
    return prepare_contents(capture, &report, why) ? write_report(capture, &report, why) : VMS_FAILED;
}

const struct vms_source vms_heap_tool_source = {
    .name = "heap", .open = open_heap_tool, .close = close_tool, .capture = capture_heap, .pauses_target = true};

static bool has_analysis_tool_region(const struct vms_target *target)
{
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    struct vms_error ignored = {0};
    vms_vm_map_of_pid(target->pid, target->page_size, &map, &ignored);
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
    if (!vms_arguments_read(target->pid, &arguments))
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
    struct vms_tool_state *state = handles;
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
    return vms_tool_run(&state->tools, command, &report, why) ? write_report(capture, &report, why) : VMS_UNAVAILABLE;
}

const struct vms_source vms_malloc_history_source = {.name = "malloc_history",
                                                     .open = open_heap_tool,
                                                     .close = close_tool,
                                                     .capture = capture_history,
                                                     .has_stacks = true,
                                                     .pauses_target = true};

static enum vms_outcome capture_leaks(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    struct vms_tool_state *state = handles;
    struct vms_tool_command command = {.job = VMS_TOOL_LEAKS};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    if (!vms_tool_run(&state->tools, command, &report, why))
        return VMS_UNAVAILABLE;
    return prepare_contents(capture, &report, why) ? write_report(capture, &report, why) : VMS_FAILED;
}

const struct vms_source vms_leaks_tool_source = {
    .name = "leaks", .open = open_heap_tool, .close = close_tool, .capture = capture_leaks, .pauses_target = true};

/* It takes whole seconds, and whole milliseconds between samples. */
static enum vms_outcome capture_samples(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    struct vms_tool_state *state = handles;
    uint64_t seconds = (capture->sampling->duration_ns + VMS_SECOND - 1) / VMS_SECOND;
    uint64_t every_ms = VMS_MAX(capture->sampling->every_ns / VMS_MILLISECOND, 1);
    struct vms_tool_command command = {
        .job = VMS_TOOL_SAMPLES, .seconds = (uint32_t)seconds, .every_ms = (uint32_t)every_ms};
    VMS_SCOPED(vms_tool_report_deinit) struct vms_tool_report report = {0};
    return vms_tool_run(&state->tools, command, &report, why) ? write_report(capture, &report, why) : VMS_UNAVAILABLE;
}

const struct vms_source vms_sample_tool_source = {
    .name = "sample", .open = open_tool, .close = close_tool, .capture = capture_samples, .pauses_target = true};
