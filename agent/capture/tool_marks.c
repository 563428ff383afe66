#include "agent/capture/tool_marks.h"

#include "common/base/text.h"
#include "common/base/units.h"

static bool is_lost(Vms__LeakState state)
{
    return state == VMS__LEAK_STATE__LOST || state == VMS__LEAK_STATE__INDIRECTLY_LOST;
}

/* The rest is about the tool's own list of blocks. A zone that it cannot read is recorded, but was not searched. */
static void pass_on(struct vms_builder *snapshot, const Vms__Missing *missing)
{
    if (vms_text_equal(missing->what, "zones") || vms_text_equal(missing->what, "some leaks"))
        vms_builder_missing(snapshot, "some leaks", missing->why, missing->hint);
    else if (vms_text_equal(missing->what, "some pointers") || vms_text_equal(missing->what, "indirect leaks"))
        vms_builder_missing(snapshot, missing->what, missing->why, missing->hint);
}

static bool take_element(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)err;
    struct vms_tool_marks *marks = (struct vms_tool_marks *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_BLOCKS) {
        for (struct vms_block_cursor at = {.blocks = element->blocks}; vms_blocks_next(&at);)
            if (is_lost(at.row.leak))
                *vms_map_at(&marks->states, at.row.address) = at.row.leak;
    } else if (element->kind_case == VMS__ELEMENT__KIND_TOTALS) {
        for (struct vms_total_cursor at = {.totals = element->totals}; vms_totals_next(&at);)
            if (is_lost(at.row.leak))
                marks->lost_blocks = vms_add(marks->lost_blocks, at.row.count);
    } else if (element->kind_case == VMS__ELEMENT__KIND_MISSING) {
        pass_on(marks->snapshot, element->missing);
    } else if (element->kind_case == VMS__ELEMENT__KIND_HEAP && element->heap->has_paused_ns) {
        vms_builder_paused(marks->snapshot, element->heap->paused_ns);
    }
    return true;
}

struct vms_builder *vms_tool_marks_listen(struct vms_tool_marks *marks, struct vms_builder *snapshot,
                                          const Vms__Process *process)
{
    *marks = (struct vms_tool_marks){.sink.put = take_element, .snapshot = snapshot};
    struct vms_builder *builder = vms_builder_create(&marks->sink);
    vms_builder_header(builder, &(Vms__Header)VMS__HEADER__INIT);
    vms_builder_process(builder, process);
    return builder;
}

Vms__LeakState vms_tool_marks_give(struct vms_tool_marks *marks, uint64_t address)
{
    Vms__LeakState state = (Vms__LeakState)vms_map_get(&marks->states, address);
    marks->given += is_lost(state);
    return is_lost(state) ? state : VMS__LEAK_STATE__REACHABLE;
}

/* If all of the program's blocks were asked for, any other is the system's, from before the program started. */
void vms_tool_marks_report(const struct vms_tool_marks *marks, const char *why_partial)
{
    bool lists_all = marks->lost_blocks <= marks->states.count;
    if (lists_all && (!why_partial || marks->given >= marks->lost_blocks))
        return;
    VMS_AUTO_FREE char *why = vms_format("%s of the %s lost blocks that the system's tool found are marked, since %s",
                                         vms_count_label(marks->given).text, vms_count_label(marks->lost_blocks).text,
                                         lists_all ? why_partial : "it does not list them all");
    vms_builder_missing(marks->snapshot, "some leaks", why, "run `leaks PID` for its own report");
}

void vms_tool_marks_deinit(struct vms_tool_marks *marks)
{
    vms_map_deinit(&marks->states);
}
