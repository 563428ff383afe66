#include "viewer/analysis/space/region_list.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"
#include "viewer/print/sharing.h"

static void print_json(const struct vms_listed_region *source)
{
    const struct vms_model_region *region = source->region;
    json_t *row = json_object();
    vms_json_address(row, "start", region->start);
    vms_json_address(row, "end", vms_add(region->start, region->size));
    vms_json_text(row, "type", region->type);
    vms_json_text(row, "category", vms_category_name(region->category));
    vms_json_number(row, "virtual", region->size);
    vms_json_number(row, "resident", region->resident);
    vms_json_number(row, "dirty", region->dirty);
    vms_json_number(row, "swapped", region->swapped);
    vms_json_text(row, "protection", region->protection);
    vms_json_text(row, "max_protection", region->max_protection);
    vms_json_text(row, "sharing", region->sharing);
    vms_json_text(row, "detail", region->detail);
    vms_json_number(row, "count", region->count);
    vms_json_number(row, "pid", source->process->info->pid);
    vms_json_print(row);
}

static void add_row(struct vms_table *table, const struct vms_listed_region *row, bool with_pid)
{
    const struct vms_model_region *region = row->region;
    enum vms_style style = vms_category_style(region->category);
    VMS_AUTO_FREE char *protection = vms_format("%s%s%s", vms_or(region->protection, ""),
                                                region->max_protection ? "/" : "", vms_or(region->max_protection, ""));
    vms_table_text(table, VMS_PLAIN, with_pid ? vms_id_label(row->process->info->pid).text : "");
    vms_table_text(table, VMS_PLAIN,
                   region->count == 1 ? vms_address_label(region->start).text
                                      : vms_quantity_label(region->count, "region").text);
    vms_table_text(table, style, vms_category_name(region->category));
    vms_table_text(table, style, region->type);
    vms_table_size(table, region->size);
    vms_table_size(table, region->resident);
    vms_table_size(table, region->dirty);
    vms_table_size(table, region->swapped);
    vms_table_text(table, VMS_PLAIN, protection);
    vms_table_text(table, VMS_PLAIN, vms_or(region->sharing, ""));
    vms_table_text(table, VMS_PLAIN, vms_or(region->detail, ""));
}

static void print_table(const struct vms_region_list *list, size_t shown, const Vms__Summary *summary)
{
    static const struct vms_column columns[] = {
        {"PID", VMS_RIGHT, 0},     {"START", VMS_RIGHT, 0},    {"CATEGORY", VMS_LEFT, 5}, {"TYPE", VMS_TEXT, 0},
        {"VIRTUAL", VMS_RIGHT, 1}, {"RESIDENT", VMS_RIGHT, 0}, {"DIRTY", VMS_RIGHT, 2},   {"SWAPPED", VMS_RIGHT, 4},
        {"ACCESS", VMS_LEFT, 3},   {"SHARING", VMS_TEXT, 6},   {"DETAIL", VMS_PATH, 0},   {0},
    };
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    for (size_t i = 0; i < shown; i++)
        add_row(&table, &list->rows.items[i], summary->process_count > 1);
    vms_table_finish(&table);
    size_t count = list->rows.count;
    struct vms_model_region all = vms_region_list_sum(list, 0), left_out = vms_region_list_sum(list, shown);
    if (shown < count)
        vms_print_line(VMS_DIM, "%s and %s more with %s virtual, %s resident (--limit 0 shows all)",
                       vms_glyph("…", "..."), vms_count_label(count - shown).text, vms_size_label(left_out.size).text,
                       vms_size_label(left_out.resident).text);
    vms_print_line(VMS_BOLD, "%s: %s virtual, %s resident, %s dirty, %s swapped%s",
                   vms_quantity_label(all.count, "region").text, vms_size_label(all.size).text,
                   vms_size_label(all.resident).text, vms_size_label(all.dirty).text, vms_size_label(all.swapped).text,
                   vms_sum_remark(summary));
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    uint64_t limit;
    if (!vms_client_row_limit(&client, VMS_NO_LIMIT, &limit, err) || !vms_client_open_snap(&client, &series, err) ||
        !vms_read_model(&series, vms_series_chosen(&series), NULL, &model, err))
        return false;

    VMS_SCOPED(vms_region_list_deinit)
    struct vms_region_list list = vms_list_regions(&model, vms_args_has(args, "largest"));
    size_t without = list.unknown_processes;
    if (without == model.processes.count)
        return vms_fail_missing(&series, &model, "regions",
                                model.summary->header->elapsed_unit
                                    ? "a massif file has none; `vmclient top` ranks its heap"
                                    : "take it with an agent that may inspect the process",
                                err);
    if (without)
        vms_print_note("this leaves out %zu of %zu processes, whose regions are unknown; `show` says why", without,
                       model.processes.count);
    size_t shown = (size_t)VMS_MIN(list.rows.count, limit);
    for (size_t i = 0; client.json && i < shown; i++)
        print_json(&list.rows.items[i]);
    if (!client.json)
        print_table(&list, shown, model.summary);
    return true;
}

static const struct vms_option options[] = {
    {"largest", NULL, "order by resident and swapped bytes, not by address", 0},
    VMS_LIMIT_OPTION,
    VMS_PROCESS_OPTION,
    {0},
};

const struct vms_command vms_client_regions = {
    .name = "regions",
    .arguments = "SNAP [--largest] [--limit N]",
    .summary = "List the memory regions of a snapshot",
    .examples = "vmclient regions before\n"
                "vmclient regions app.vmsnap --largest --limit 10",
    .options = options,
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
