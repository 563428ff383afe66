#include "viewer/print/groups.h"

#include "common/base/text.h"
#include "viewer/model/figures.h"
#include "viewer/model/leaks.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/print/stacks.h"

static const struct {
    const char *name, *title, *detail_title;
} kinds[] = {
    [VMS_BY_STACK] = {"stack", "CALL STACK", ""},
    [VMS_BY_FUNCTION] = {"function", "CALL SITE, AND THE CALLERS OF ITS LARGEST STACK", ""},
    [VMS_BY_IMAGE] = {"image", "IMAGE", ""},
    [VMS_BY_THREAD] = {"thread", "THREAD", "ID"},
    [VMS_BY_SIZE] = {"size", "", "BLOCK SIZE"},
    [VMS_BY_CLASS] = {"class", "CLASS", ""},
    [VMS_BY_PROCESS] = {"process", "PROCESS", "FOOTPRINT"},
};

const char *vms_group_by_name(enum vms_group_by by)
{
    return (size_t)by < VMS_COUNT(kinds) ? kinds[by].name : NULL;
}

static void add_detail(struct vms_table *table, enum vms_group_by by, const struct vms_group *group)
{
    if (by == VMS_BY_THREAD)
        vms_table_id(table, group->number);
    else if (by == VMS_BY_SIZE)
        vms_table_count(table, group->number);
    else if (by == VMS_BY_PROCESS)
        vms_table_size(table, vms_process_footprint_share(group->process));
    else
        vms_table_blanks(table, 1);
}

static void add_name(struct vms_table *table, const struct vms_grouping *grouping, const struct vms_group *group,
                     uint64_t depth)
{
    const struct vms_model_process *process = group->process;
    if (!group->known) {
        VMS_AUTO_FREE char *text = vms_format("(%s unknown)", kinds[grouping->by].name);
        vms_table_text(table, VMS_DIM, text);
    } else if (grouping->by == VMS_BY_STACK) {
        uint32_t site = vms_call_site(grouping->wrappers, process, group->leaf);
        vms_table_frame(table, VMS_CYAN, "", vms_node_frame(process, site));
        vms_table_callers(table, process, site, depth - 1);
    } else if (grouping->by == VMS_BY_FUNCTION) {
        vms_table_call_chain(table, process, vms_call_site(grouping->wrappers, process, group->leaf));
    } else if (grouping->by == VMS_BY_IMAGE) {
        vms_table_text_aside(table, VMS_CYAN, vms_basename(group->name), group->name);
    } else if (grouping->by == VMS_BY_PROCESS) {
        vms_table_text_aside(table, VMS_CYAN, group->name, vms_pid_label(group->number, process->info->role).text);
    } else {
        vms_table_text(table, VMS_CYAN, grouping->by == VMS_BY_SIZE ? "" : group->name);
    }
}

void vms_print_groups(const struct vms_grouping *grouping, struct vms_group_limits limits)
{
    const struct vms_column columns[] = {
        {grouping->mappings ? "SIZE" : "HEAP", VMS_RIGHT, 0},
        {"SHARE", VMS_RIGHT, 2},
        {"BLOCKS", VMS_RIGHT, 1},
        {kinds[grouping->by].detail_title, VMS_RIGHT, 0},
        {"", VMS_LEFT, 0},
        {kinds[grouping->by].title, VMS_TEXT, 0},
        {0},
    };
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    size_t shown = (size_t)VMS_MIN(grouping->groups.count, limits.rows);
    for (size_t i = 0; i < shown; i++) {
        const struct vms_group *group = &grouping->groups.items[i];
        vms_table_text(&table, VMS_BOLD, vms_estimate_label(group->bytes, group->variance).text);
        vms_table_share(&table, group->bytes, vms_add(grouping->bytes, grouping->mapped_bytes));
        VMS_AUTO_FREE char *blocks =
            vms_format("%s%s", group->variance > 0 ? "~" : "", vms_count_label(group->blocks).text);
        vms_table_text(&table, VMS_PLAIN, blocks);
        add_detail(&table, grouping->by, group);
        vms_table_text(&table, VMS_YELLOW, group->mapping ? VMS_MAPPING_TAG : "");
        add_name(&table, grouping, group, limits.depth);
    }
    vms_table_finish(&table);
    uint64_t bytes_left_out = 0;
    for (size_t i = shown; i < grouping->groups.count; i++)
        bytes_left_out = vms_add(bytes_left_out, grouping->groups.items[i].bytes);
    vms_print_left_out(grouping->groups.count - shown, kinds[grouping->by].name, bytes_left_out, limits.hint);
}

static void add_key(json_t *row, enum vms_group_by by, const struct vms_group *group)
{
    if (by == VMS_BY_SIZE)
        vms_json_number(row, "key", group->number);
    else if (by == VMS_BY_THREAD && !group->name && group->number != VMS_UNKNOWN)
        vms_json_text(row, "key", vms_id_label(group->number).text);
    else if (by != VMS_BY_STACK)
        vms_json_text(row, "key", group->name);
    if (by == VMS_BY_THREAD)
        vms_json_number(row, "thread_id", group->number);
    if (by == VMS_BY_PROCESS) {
        vms_json_number(row, "pid", group->number);
        vms_json_text(row, "role", group->process->info->role);
        vms_json_number(row, "footprint", vms_process_footprint_share(group->process));
        vms_json_number(row, "footprint_alone", group->process->info->footprint);
    }
}

void vms_print_groups_json(const struct vms_grouping *grouping, uint64_t most_rows)
{
    VMS_SCOPED(vms_json_frames_deinit) struct vms_json_frames frames = {0};
    for (size_t i = 0; i < VMS_MIN(grouping->groups.count, most_rows); i++) {
        const struct vms_group *group = &grouping->groups.items[i];
        json_t *row = json_object();
        vms_json_number(row, "bytes", group->bytes);
        vms_json_number(row, "blocks", group->blocks);
        vms_json_text(row, "kind", group->mapping ? "mapping" : "malloc");
        vms_json_estimate(row, group->variance);
        add_key(row, grouping->by, group);
        if (grouping->leak)
            vms_json_text(row, "leak", vms_leak_state_name(grouping->leak));
        vms_json_begin_row(row);
        if (grouping->by == VMS_BY_STACK)
            vms_json_print_frames(&frames, group->process, group->leaf);
        vms_json_end_row();
    }
}
