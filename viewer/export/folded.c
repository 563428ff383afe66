/* Folded stacks, as flame graph tools read them: "main;load;grow 4096". */
#include <inttypes.h>

#include "common/base/text.h"
#include "viewer/export/amounts.h"
#include "viewer/export/exporter.h"
#include "viewer/model/call_site.h"
#include <string.h>

enum measure { HEAP, BLOCKS, MAPPINGS, SAMPLES };

/* Stacks that differ only in their lines read the same, and are one row. */
struct folding {
    struct vms_interner stacks;
    VMS_VEC(uint64_t) sums;
    VMS_VEC(uint32_t) nodes;
    struct vms_buffer stack, name;
};

static void folding_deinit(struct folding *folding)
{
    vms_interner_deinit(&folding->stacks);
    vms_vec_deinit(&folding->sums);
    vms_vec_deinit(&folding->nodes);
    vms_buffer_deinit(&folding->stack);
    vms_buffer_deinit(&folding->name);
}

static uint64_t measure_of(const struct vms_total *amount, enum measure measure)
{
    if (amount->kind == VMS__BLOCK_KIND__MAPPING)
        return measure == MAPPINGS ? amount->bytes : 0;
    if (amount->kind == VMS__BLOCK_KIND__CPU_SAMPLE)
        return measure == SAMPLES && amount->count != VMS_UNKNOWN ? amount->count : 0;
    return measure == HEAP ? amount->bytes : measure == BLOCKS ? amount->count : 0;
}

/* The format has no way to quote its separator, which Rust's array types hold. */
static void push_name(struct folding *folding)
{
    for (size_t i = 0; i < folding->name.size; i++)
        if (folding->name.data[i] == ';')
            folding->name.data[i] = ':';
    if (folding->stack.size)
        vms_buffer_puts(&folding->stack, ";");
    vms_buffer_escaped(&folding->stack, vms_buffer_text(&folding->name));
    folding->name.size = 0;
}

static void push_stack(struct folding *folding, const struct vms_model_process *process, const struct vms_total *amount)
{
    if (amount->kind == VMS__BLOCK_KIND__CPU_SAMPLE && amount->thread) {
        const struct vms_model_thread *thread = &process->threads.items[amount->thread];
        vms_name_with_id(thread->name, thread->id, &folding->name);
        push_name(folding);
    }
    for (uint32_t node = process->leaf_of_stack.items[amount->stack]; node; node = vms_node_caller(process, node))
        vms_vec_push(&folding->nodes, node);
    if (!folding->nodes.count) {
        vms_stackless_name(process, amount->block_class, &folding->name);
        push_name(folding);
    }
    while (folding->nodes.count) {
        vms_frame_name(vms_node_frame(process, folding->nodes.items[--folding->nodes.count]), &folding->name);
        push_name(folding);
    }
}

static void fold_process(struct folding *folding, const struct vms_model_process *process, enum measure measure,
                         bool is_one_of_several)
{
    VMS_AUTO_VEC vms_amounts amounts = {0};
    vms_amounts_of(process, &amounts);
    VMS_EACH(amount, &amounts) {
        uint64_t figure = measure_of(amount, measure);
        if (!figure)
            continue;
        folding->stack.size = 0;
        if (is_one_of_several) {
            vms_name_with_id(process->info->name, process->info->pid, &folding->name);
            push_name(folding);
        }
        push_stack(folding, process, amount);
        uint32_t id = vms_intern(&folding->stacks, folding->stack.data, folding->stack.size, NULL);
        if (id > folding->sums.count)
            vms_vec_push(&folding->sums, figure);
        else
            folding->sums.items[id - 1] += figure;
    }
}

/* The measure must be known for every amount. */
static bool write_stacks(const struct vms_model *model, enum measure measure, struct vms_export_output *out,
                         struct vms_error *err)
{
    VMS_SCOPED(folding_deinit) struct folding folding = {0};
    VMS_EACH(process, &model->processes)
        fold_process(&folding, *process, measure, model->processes.count > 1);
    for (size_t i = 0; i < folding.sums.count; i++) {
        vms_buffer_printf(out->pending, "%s %" PRIu64 "\n", (const char *)folding.stacks.entries.items[i].data,
                          folding.sums.items[i]);
        if (!vms_export_drain(out, err))
            return false;
    }
    return vms_export_flush(out, err);
}

static bool parse_measure(const struct vms_args *args, enum measure *measure, struct vms_error *err)
{
    static const char *const names[] = {"heap", "blocks", "mappings", "samples"};
    const char *name = vms_args_has(args, "measure") ? vms_args_value(args, "measure") : names[0];
    for (*measure = 0; *measure < VMS_COUNT(names); ++*measure)
        if (!strcmp(name, names[*measure]))
            return true;
    return vms_fail(err, VMS_ERR_USAGE, "choose heap, blocks, mappings or samples", "\"%s\" is not a measure", name);
}

static bool check_measure(struct vms_export_job *job, const struct vms_model *model, enum measure measure,
                          struct vms_amount_sums sums, struct vms_error *err)
{
    if (measure == SAMPLES)
        return sums.cpu_samples ||
               vms_fail_missing(&job->series, model, "CPU samples", "choose another --measure", err);
    if (measure == MAPPINGS)
        return sums.mapping_bytes || model->summary->heap->mapping_bytes == 0 ||
               vms_fail_missing(&job->series, model, "mappings", NULL, err);
    if (!vms_require_heap(&job->series, model, err))
        return false;
    vms_export_note_mappings(sums.mapping_bytes, "--measure mappings exports it");
    return measure != BLOCKS || sums.heap_blocks != VMS_UNKNOWN ||
           vms_fail_missing(&job->series, model, "block counts", "its source gives only bytes; use --measure heap",
                            err);
}

static bool export_folded(struct vms_export_job *job, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    enum measure measure;
    if (!parse_measure(job->args, &measure, err) || !vms_export_read_chosen(job, &model, err))
        return false;
    struct vms_amount_sums sums = vms_amount_sums(&model);
    if (!vms_args_has(job->args, "measure") && !sums.has_heap && sums.cpu_samples)
        measure = SAMPLES;
    if (!check_measure(job, &model, measure, sums, err))
        return false;
    vms_export_note_caveats(&model);
    return write_stacks(&model, measure, &job->out, err);
}

static bool check_options(const struct vms_args *args, struct vms_error *err)
{
    enum measure measure;
    return parse_measure(args, &measure, err);
}

const struct vms_exporter vms_folded_exporter = {
    .name = "folded",
    .help = "writes the stacks of one snapshot for flame graph tools",
    .options = (const struct vms_option[]){{"measure", "WHAT", "heap, blocks, mappings or samples", 0}, {0}},
    .check_options = check_options,
    .write = export_folded,
};
