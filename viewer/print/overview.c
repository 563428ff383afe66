#include "viewer/print/overview.h"

#include <inttypes.h>
#include <string.h>

#include "viewer/analysis/heap/grouping_choice.h"
#include "viewer/model/figures.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"
#include "viewer/print/footprint.h"
#include "viewer/print/groups.h"
#include "viewer/print/leaks.h"
#include "viewer/print/missing.h"
#include "viewer/print/sharing.h"

enum { OVERVIEW_ROWS = 5, COMPACT_ROWS = 3, ROOMY_HEIGHT = 34 };

static bool is_compact(void)
{
    return vms_terminal()->height < ROOMY_HEIGHT;
}

void vms_summary_program(const Vms__Summary *summary, struct vms_buffer *out)
{
    vms_buffer_puts(out, vms_or(summary->process->name, "?"));
    if (summary->process_count > 1)
        vms_buffer_printf(out, " +%" PRIu64, summary->process_count - 1);
}

static void print_title(const Vms__Summary *summary, struct vms_whereabouts where)
{
    const Vms__Header *header = summary->header;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_puts(&text, vms_or(summary->process->name, "A process"));
    if (summary->process->pid != VMS_UNKNOWN)
        vms_buffer_printf(&text, " (%s)", vms_pid_label(summary->process->pid, summary->process->role).text);
    if (summary->process_count > 1)
        vms_buffer_printf(&text, " and %" PRIu64 " more", summary->process_count - 1);
    if (header->host)
        vms_buffer_printf(&text, " on %s", header->host);
    if (header->time_ns != VMS_UNKNOWN)
        vms_buffer_printf(&text, ", %s", vms_local_time_label(header->time_ns, true).text);
    vms_print_line(VMS_BOLD, "%s", vms_buffer_text(&text));

    text.size = 0;
    vms_buffer_puts(&text, vms_or(where.ref, "not stored"));
    if (header->name)
        vms_buffer_printf(&text, ", named %s", header->name);
    if (header->description && strcmp(header->description, "(none)") != 0)
        vms_buffer_printf(&text, " (%s)", header->description);
    if (header->with_contents)
        vms_buffer_puts(&text, ", with contents");
    if (header->at_each_end && summary->process_count > 1)
        vms_buffer_puts(&text, ", each process as at its own end");
    vms_print_field(VMS_DIM, "Snapshot", "%s", vms_buffer_text(&text));
}

static void append_size(struct vms_buffer *text, const char *label, uint64_t bytes)
{
    if (bytes && bytes != VMS_UNKNOWN)
        vms_buffer_printf(text, ", %s %s", label, vms_size_label(bytes).text);
}

static void print_footprint(const Vms__Summary *summary)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_puts(&text, summary->footprint == VMS_UNKNOWN ? "unknown" : vms_footprint_label(summary).text);
    if (summary->footprint != VMS_UNKNOWN)
        vms_buffer_puts(&text, vms_sum_remark(summary));
    if (summary->process_count == 1 && summary->process->peak_footprint != VMS_UNKNOWN)
        vms_buffer_printf(&text, ", %s", vms_peak_label(summary->process).text);
    struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS];
    size_t count = is_compact() ? vms_footprint_parts(summary, parts) : 0;
    for (size_t i = 0; i < count; i++)
        vms_buffer_printf(&text, "%s %s %s", i ? "," : ":", parts[i].title,
                          vms_estimate_label(parts[i].size, parts[i].variance).text);
    vms_print_field(VMS_DIM, "Footprint", "%s", vms_buffer_text(&text));
}

static int largest_first(const void *left, const void *right)
{
    const Vms__OutsideMemory *a = left, *b = right;
    return a->bytes != b->bytes ? VMS_COMPARE(b->bytes, a->bytes) : strcmp(a->name, b->name);
}

static void print_outside(const struct vms_model *model)
{
    VMS_AUTO_VEC VMS_VEC(Vms__OutsideMemory) sums = {0};
    VMS_SCOPED(vms_interner_deinit) struct vms_interner names = {0};
    VMS_EACH(process, &model->processes) {
        for (size_t i = 0; i < (*process)->info->n_outside; i++) {
            const Vms__OutsideMemory *entry = (*process)->info->outside[i];
            const char *name = vms_or(entry->name, "?");
            uint32_t number = vms_intern(&names, name, strlen(name), NULL);
            if (!sums.count || number > sums.count)
                vms_vec_push(&sums, (Vms__OutsideMemory){.name = vms_borrow(name)});
            sums.items[number - 1].bytes = vms_add(sums.items[number - 1].bytes, entry->bytes);
            sums.items[number - 1].count = vms_add(sums.items[number - 1].count, entry->count);
        }
    }
    if (!sums.count)
        return;
    vms_vec_sort(&sums, largest_first);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    for (size_t i = 0; i < VMS_MIN(sums.count, COMPACT_ROWS); i++) {
        vms_buffer_printf(&text, "%s %s %s", i ? "," : "", sums.items[i].name,
                          vms_size_label(sums.items[i].bytes).text);
        if (sums.items[i].count > 1)
            vms_buffer_printf(&text, " in %s", vms_quantity_label(sums.items[i].count, "file").text);
    }
    if (sums.count > COMPACT_ROWS)
        vms_buffer_printf(&text, " and %zu more", sums.count - COMPACT_ROWS);
    vms_print_field(VMS_DIM, "Outside", "%s that is not in the footprint:%s",
                    vms_size_label(model->summary->outside_bytes).text, vms_buffer_text(&text));
}

static void print_heap(const struct vms_model *model)
{
    const Vms__Heap *heap = model->summary->heap;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_puts(&text,
                    heap->bytes == VMS_UNKNOWN ? "unknown" : vms_estimate_label(heap->bytes, heap->variance).text);
    if (heap->blocks != VMS_UNKNOWN)
        vms_buffer_printf(&text, " in %s%s", heap->sample_interval ? "~" : "",
                          vms_quantity_label(heap->blocks, "block").text);
    bool is_highest = model->summary->header->at_each_end && model->processes.count > 1;
    VMS_AUTO_FREE char *peak =
        vms_format("%speak%s", is_highest ? "highest " : "", heap->sample_interval ? " about" : "");
    append_size(&text, peak, heap->peak_bytes);
    append_size(&text, "allocator overhead", heap->extra_bytes);
    append_size(&text, "stacks", heap->stack_bytes);
    if (heap->source)
        vms_buffer_printf(&text, " (%s)", heap->source);
    size_t known = vms_model_count_heaps(model);
    if (known && known < model->processes.count)
        vms_buffer_printf(&text, ", known for %zu of %zu processes", known, model->processes.count);
    vms_print_field(VMS_DIM, "Heap", "%s", vms_buffer_text(&text));
    if (heap->mapping_bytes && heap->mapping_bytes != VMS_UNKNOWN)
        vms_print_field(VMS_DIM, "Mapped", "%s in raw mappings", vms_size_label(heap->mapping_bytes).text);
}

static void print_categories(const struct vms_model *model)
{
    static const struct vms_column columns[] = {
        {"CATEGORY", VMS_LEFT, 0}, {"RESIDENT", VMS_RIGHT, 0}, {"DIRTY", VMS_RIGHT, 0}, {"SWAPPED", VMS_RIGHT, 1},
        {"VIRTUAL", VMS_RIGHT, 2}, {"REGIONS", VMS_RIGHT, 3},  {"", VMS_LEFT, 4},       {0},
    };
    struct vms_model_region sums[VMS_CATEGORY_COUNT], all = {0};
    size_t count = vms_model_categories(model, sums);
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        vms_region_accumulate(&all, &sums[i]);
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    for (const struct vms_model_region *sum = sums; sum < sums + count; sum++) {
        enum vms_style style = vms_category_style(sum->category);
        vms_table_text(&table, style, vms_category_name(sum->category));
        vms_table_size(&table, sum->resident);
        vms_table_size(&table, sum->dirty);
        vms_table_size(&table, sum->swapped);
        vms_table_size(&table, sum->size);
        vms_table_count(&table, sum->count);
        vms_table_bar(&table, style, vms_add_known(sum->resident, sum->swapped), vms_region_weight(&all));
    }
    putchar('\n');
    vms_table_finish(&table);
}

static void print_largest(const struct vms_grouping *grouping)
{
    if (!vms_grouping_knows_any(grouping))
        return;
    VMS_AUTO_FREE char *hint = vms_format("see `top --by %s`", vms_group_by_name(grouping->by));
    putchar('\n');
    vms_print_groups(grouping,
                     (struct vms_group_limits){.rows = is_compact() ? COMPACT_ROWS : OVERVIEW_ROWS, .hint = hint});
}

void vms_print_overview(const struct vms_model *model, struct vms_whereabouts where, struct vms_wrappers *wrappers)
{
    const Vms__Summary *summary = model->summary;
    print_title(summary, where);
    print_footprint(summary);
    print_outside(model);
    print_heap(model);
    vms_print_sharing(model);
    vms_print_leak_fields(model);
    if (!is_compact())
        vms_print_footprint_parts(model);
    print_categories(model);
    VMS_SCOPED(vms_grouping_deinit) struct vms_grouping processes, holders;
    vms_grouping_init(&processes, VMS_BY_PROCESS, wrappers);
    vms_grouping_finish(&processes, model);
    vms_grouping_for_overview(&holders, model, wrappers);
    if (summary->process_count > 1)
        print_largest(&processes);
    print_largest(&holders);
    if (summary->n_missing)
        putchar('\n');
    VMS_SCOPED(vms_caveats_deinit) struct vms_caveats caveats = vms_caveats_of_model(model, wrappers);
    vms_print_caveats(&caveats);
}

static void add_regions(json_t *object, const Vms__Summary *summary)
{
    const Vms__Region *sum = summary->regions->sum;
    vms_json_number(object, "count", summary->regions->count);
    vms_json_number(object, "virtual", sum->size);
    vms_json_number(object, "resident", sum->resident);
    vms_json_number(object, "dirty", sum->dirty);
    vms_json_number(object, "swapped", sum->swapped);
    vms_json_text(object, "source", summary->region_source);
}

static void add_heap(json_t *object, const Vms__Summary *summary)
{
    const Vms__Heap *heap = summary->heap;
    vms_json_number(object, "blocks", heap->blocks);
    vms_json_number(object, "bytes", heap->bytes);
    vms_json_number(object, "peak", heap->peak_bytes);
    vms_json_number(object, "extra", heap->extra_bytes);
    vms_json_number(object, "overlap", summary->heap_overlap);
    vms_json_text(object, "source", heap->source);
    vms_json_estimate(object, heap->variance);
    vms_json_number(object, "sample_interval", heap->sample_interval ? heap->sample_interval : VMS_UNKNOWN);
}

static const char *origin_name(Vms__Origin origin)
{
    static const char *const names[] = {"person", "watch", "program"};
    return (size_t)origin < VMS_COUNT(names) ? names[origin] : NULL;
}

json_t *vms_overview_json(const Vms__Summary *summary, struct vms_whereabouts where)
{
    const Vms__Header *header = summary->header;
    json_t *row = json_object();
    vms_json_number(row, "id", header->id);
    vms_json_text(row, "ref", where.ref);
    vms_json_text(row, "name", header->name);
    vms_json_text(row, "owner", header->owner);
    vms_json_text(row, "origin", origin_name(header->origin));
    vms_json_text(row, "agent", where.agent);
    vms_json_text(row, "host", header->host);
    vms_json_time(row, "time", header->time_ns);
    json_t *process = vms_json_child(row, "process");
    vms_json_number(process, "pid", summary->process->pid);
    vms_json_text(process, "name", summary->process->name);
    vms_json_text(process, "role", summary->process->role);
    vms_json_number(row, "process_count", summary->process_count);
    vms_json_number(row, "footprint", summary->footprint);
    vms_json_number(row, "outside", summary->outside_bytes);
    vms_json_flag(row, "plain_sum", vms_summary_is_plain_sum(summary));
    vms_json_peak_footprint(row, summary->process_count == 1 ? summary->process : NULL);
    add_regions(vms_json_child(row, "regions"), summary);
    add_heap(vms_json_child(row, "heap"), summary);
    vms_json_number(row, "mappings", summary->heap->mapping_bytes);
    vms_json_footprint_parts(row, summary);
    vms_json_number(row, "stacks", summary->heap->stack_bytes);
    vms_json_number(row, "paused_ns", summary->heap->paused_ns);
    vms_json_flag(row, "with_contents", header->with_contents);
    vms_json_flag(row, "at_each_end", header->at_each_end);
    vms_json_missing(row, summary->missing, summary->n_missing);
    return row;
}
