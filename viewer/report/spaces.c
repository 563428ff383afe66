#include "viewer/report/spaces.h"

#include "viewer/model/figures.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"

enum { FEWEST_GROUPS = 16 };

static bool add_block(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                      const struct vms_block *block, struct vms_error *err)
{
    struct vms_block_index *index = &((struct vms_report_block_indexes *)visitor)->of_process.items[process->index];
    return index->visitor.block(&index->visitor, process, block, err);
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_report_reading *reading = (struct vms_report_reading *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS) {
        struct vms_block_index index;
        struct vms_page_states pages;
        vms_block_index_init(&index, reading->pages.count);
        vms_page_states_init(&pages, 0); /* its own process is the first that it is given */
        vms_vec_push(&reading->blocks.of_process, index);
        vms_vec_push(&reading->pages, pages);
    }
    size_t count = reading->pages.count;
    for (size_t i = count && element->kind_case != VMS__ELEMENT__KIND_END ? count - 1 : 0; i < count; i++)
        if (!reading->pages.items[i].sink.put(&reading->pages.items[i].sink, element, err))
            return false;
    return reading->model.sink.put(&reading->model.sink, element, err);
}

struct vms_sink *vms_report_reading_init(struct vms_report_reading *reading)
{
    *reading =
        (struct vms_report_reading){.sink = {put}, .blocks.visitor = {.block = add_block, .with_mappings = true}};
    vms_model_init(&reading->model, &reading->blocks.visitor);
    return &reading->sink;
}

void vms_report_reading_deinit(struct vms_report_reading *reading)
{
    VMS_EACH(index, &reading->blocks.of_process)
        vms_block_index_deinit(index);
    VMS_EACH(pages, &reading->pages)
        vms_page_states_deinit(pages);
    vms_vec_deinit(&reading->blocks.of_process);
    vms_vec_deinit(&reading->pages);
    vms_model_deinit(&reading->model);
}

static bool has_pid(const struct vms_model *model, uint64_t pid)
{
    VMS_EACH(process, &model->processes) {
        if ((*process)->info->pid == pid)
            return true;
    }
    return false;
}

/* A space follows a pid, and the first one also follows its program through a restart. */
static size_t find_space(struct vms_report_spaces *spaces, size_t point, const struct vms_model *model,
                         const struct vms_model_process *process)
{
    for (size_t i = 0; i < spaces->processes.count; i++)
        if (spaces->processes.items[i].pid == process->info->pid && spaces->processes.items[i].last_point != point)
            return i;
    if (!process->index && spaces->processes.count && !has_pid(model, spaces->processes.items[0].pid))
        return 0;
    vms_vec_push(&spaces->processes, (struct vms_report_process){0});
    return spaces->processes.count - 1;
}

static void add_pages(struct vms_report_process *kept, size_t point, struct vms_page_states *pages, bool is_same_run,
                      struct vms_pack *pack, json_t *row)
{
    if (is_same_run)
        vms_page_states_inherit(pages, &kept->pages, (unsigned)(point - kept->last_point));
    vms_report_pack_pages(pages, pack, row);
    struct vms_page_states earlier = kept->pages;
    kept->pages = *pages;
    *pages = earlier;
}

void vms_report_spaces_add(struct vms_report_spaces *spaces, size_t point, struct vms_report_reading *reading,
                           const struct vms_report_stacks *stacks, size_t most_blocks, struct vms_pack *pack,
                           json_t *detail)
{
    size_t blocks = 0;
    VMS_EACH(index, &reading->blocks.of_process) {
        vms_block_index_finish(index);
        blocks += index->blocks.count;
    }
    spaces->points_with_blocks += blocks != 0;
    for (size_t i = 0; i < reading->model.processes.count; i++) {
        const struct vms_model_process *process = reading->model.processes.items[i];
        json_t *row = json_array_get(json_object_get(detail, "processes"), i);
        size_t space = find_space(spaces, point, &reading->model, process);
        struct vms_report_process *kept = &spaces->processes.items[space];
        vms_json_number(row, "space", space);
        vms_report_space_add_regions(&kept->space, point, process, pack, row);
        add_pages(kept, point, &reading->pages.items[i], kept->pid == process->info->pid, pack, row);
        const struct vms_block_index *index = &reading->blocks.of_process.items[i];
        vms_json_flag(row, "omits_blocks", vms_process_omits_blocks(process, index->blocks.count));
        size_t share = blocks ? most_blocks * index->blocks.count / blocks : 0;
        spaces->merged_blocks |= vms_report_space_add_blocks(&kept->space, index, &stacks[VMS__BLOCK_KIND__MALLOC],
                                                             VMS_MAX(share, FEWEST_GROUPS), pack, row);
        vms_report_pack_mappings(index, &stacks[VMS__BLOCK_KIND__MAPPING], pack, row);
        free(kept->name);
        kept->name = vms_strdup(vms_or(process->info->name, "?"));
        kept->pid = process->info->pid;
        kept->last_point = point;
    }
    VMS_EACH(kept, &spaces->processes) {
        if (kept->last_point != point)
            vms_region_history_add(&kept->space.history, point, NULL);
    }
}

void vms_report_spaces_pack(const struct vms_report_spaces *spaces, struct vms_pack *pack, json_t *manifest)
{
    json_t *categories = json_array(), *rows = json_array();
    for (int i = 0; i < VMS_CATEGORY_COUNT; i++)
        json_array_append_new(categories, json_pack("{sssi}", "name", vms_category_name((Vms__Category)i), "colour",
                                                    (int)vms_category_colour((Vms__Category)i)));
    json_object_set_new(manifest, "categories", categories);
    VMS_EACH(kept, &spaces->processes) {
        json_t *row = json_object();
        vms_json_text(row, "name", kept->name);
        vms_json_number(row, "pid", kept->pid);
        vms_report_space_pack(&kept->space, pack, row);
        json_array_append_new(rows, row);
    }
    json_object_set_new(manifest, "spaces", rows);
}

void vms_report_spaces_deinit(struct vms_report_spaces *spaces)
{
    VMS_EACH(kept, &spaces->processes) {
        free(kept->name);
        vms_report_space_deinit(&kept->space);
        vms_page_states_deinit(&kept->pages);
    }
    vms_vec_deinit(&spaces->processes);
}
