/* Snapshots as a massif file. */
#include <inttypes.h>

#include "common/base/text.h"
#include "viewer/export/amounts.h"
#include "viewer/export/exporter.h"
#include "viewer/import/massif/label.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"

#define ROOT_LABEL "(heap allocation functions) malloc/new/new[], --alloc-fns, etc."

struct writer {
    struct vms_export_output *out;
    uint64_t snapshots, first_ns, last_time;
    enum { BY_COUNT, BY_WALL, BY_PROFILE } clock;
};

/* Massif's tree is the model's turned round: the root's children are the allocation sites. */
struct node {
    uint64_t bytes;
    uint32_t label, parent, depth, children, first_child, next_sibling;
};

struct tree {
    VMS_VEC(struct node) nodes; /* the root first */
    struct vms_map child_by_label;
    struct vms_interner labels;
    struct vms_buffer text, escaped;
};

static void tree_deinit(struct tree *tree)
{
    vms_vec_deinit(&tree->nodes);
    vms_map_deinit(&tree->child_by_label);
    vms_interner_deinit(&tree->labels);
    vms_buffer_deinit(&tree->text);
    vms_buffer_deinit(&tree->escaped);
}

static uint32_t take_label(struct tree *tree)
{
    tree->escaped.size = 0;
    vms_buffer_escaped(&tree->escaped, vms_buffer_text(&tree->text));
    tree->text.size = 0;
    return vms_intern(&tree->labels, tree->escaped.data, tree->escaped.size, NULL);
}

static uint32_t label_of(struct tree *tree, const struct vms_model_frame *frame)
{
    vms_buffer_printf(&tree->text, "0x%" PRIX64 ": %s", frame->address == VMS_UNKNOWN ? 0 : frame->address,
                      vms_or(frame->function, "???"));
    if (frame->file)
        vms_buffer_printf(&tree->text, " (%s:%" PRIu32 ")", frame->file, frame->line);
    else if (frame->image && frame->image->path)
        vms_buffer_printf(&tree->text, " (in %s)", frame->image->path);
    return take_label(tree);
}

static uint32_t descend(struct tree *tree, uint32_t parent, uint32_t label, uint64_t bytes)
{
    uint64_t *child = vms_map_at(&tree->child_by_label, (uint64_t)parent << 32 | label);
    if (!*child) {
        struct node added = {.label = label, .parent = parent, .depth = tree->nodes.items[parent].depth + 1};
        *child = tree->nodes.count;
        tree->nodes.items[parent].children++;
        vms_vec_push(&tree->nodes, added);
    }
    tree->nodes.items[*child].bytes += bytes;
    return (uint32_t)*child;
}

static void add_process(struct tree *tree, const struct vms_model_process *process)
{
    VMS_AUTO_VEC vms_amounts amounts = {0};
    VMS_AUTO_FREE uint32_t *label_of_frame = vms_alloc(process->frames.count, sizeof *label_of_frame);
    vms_amounts_of(process, &amounts);
    VMS_EACH(amount, &amounts) {
        if (amount->kind != VMS__BLOCK_KIND__MALLOC || !amount->bytes)
            continue;
        uint32_t at = 0, leaf = process->leaf_of_stack.items[amount->stack];
        tree->nodes.items[0].bytes += amount->bytes;
        for (uint32_t node = leaf; node; node = vms_node_caller(process, node)) {
            uint32_t *label = &label_of_frame[process->nodes.items[node].frame];
            if (!*label)
                *label = label_of(tree, vms_node_frame(process, node));
            at = descend(tree, at, *label, amount->bytes);
        }
        if (!leaf && amount->block_class) {
            vms_buffer_puts(&tree->text, "0x0: ");
            vms_stackless_name(process, amount->block_class, &tree->text);
            descend(tree, 0, take_label(tree), amount->bytes);
        }
    }
}

/* Readers expect children to add up to their parent. */
static void fill_up_parents(struct tree *tree)
{
    size_t count = tree->nodes.count;
    VMS_AUTO_FREE uint64_t *in_children = vms_alloc(count, sizeof *in_children);
    for (size_t i = 1; i < count; i++)
        in_children[tree->nodes.items[i].parent] += tree->nodes.items[i].bytes;
    vms_buffer_puts(&tree->text, VMS_MASSIF_NO_FRAME);
    uint32_t filler = take_label(tree);
    for (uint32_t i = 0; i < count; i++)
        if ((!i || in_children[i]) && in_children[i] < tree->nodes.items[i].bytes)
            descend(tree, i, filler, tree->nodes.items[i].bytes - in_children[i]);
}

struct ranked {
    uint64_t bytes;
    uint32_t node;
};

static int smallest_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->bytes != b->bytes ? VMS_COMPARE(a->bytes, b->bytes) : VMS_COMPARE(b->node, a->node);
}

/* ms_print stops at the first child below its threshold, so the largest must come first. */
static void link_children(struct tree *tree)
{
    VMS_AUTO_VEC VMS_VEC(struct ranked) order = {0};
    for (uint32_t i = 1; i < tree->nodes.count; i++)
        vms_vec_push(&order, (struct ranked){tree->nodes.items[i].bytes, i});
    vms_vec_sort(&order, smallest_first);
    VMS_EACH(item, &order) {
        struct node *node = &tree->nodes.items[item->node], *parent = &tree->nodes.items[node->parent];
        node->next_sibling = parent->first_child;
        parent->first_child = item->node;
    }
}

static uint32_t next_in_order(const struct tree *tree, uint32_t at)
{
    const struct node *nodes = tree->nodes.items;
    if (nodes[at].first_child)
        return nodes[at].first_child;
    while (at && !nodes[at].next_sibling)
        at = nodes[at].parent;
    return nodes[at].next_sibling;
}

static bool write_tree(const struct vms_model *model, struct vms_export_output *out, struct vms_error *err)
{
    VMS_SCOPED(tree_deinit) struct tree tree = {0};
    vms_buffer_puts(&tree.text, ROOT_LABEL);
    vms_vec_push(&tree.nodes, (struct node){.label = take_label(&tree)});
    VMS_EACH(process, &model->processes)
        add_process(&tree, *process);
    fill_up_parents(&tree);
    link_children(&tree);
    uint32_t at = 0;
    do {
        const struct node *node = &tree.nodes.items[at];
        vms_buffer_printf(out->pending, "%*sn%" PRIu32 ": %" PRIu64 " %s\n", (int)node->depth, "", node->children,
                          node->bytes, (const char *)tree.labels.entries.items[node->label - 1].data);
        if (!vms_export_drain(out, err))
            return false;
    } while ((at = next_in_order(&tree, at)));
    return true;
}

static bool counts_in_seconds(const Vms__Header *header)
{
    return vms_text_equal(header->elapsed_unit, "s");
}

static const char *choose_clock(struct writer *writer, const Vms__Header *header)
{
    static const char *const units[] = {"i", "ms", "B"};
    writer->clock = BY_PROFILE;
    for (size_t i = 0; i < VMS_COUNT(units); i++)
        if (vms_text_equal(counts_in_seconds(header) ? "ms" : header->elapsed_unit, units[i]))
            return units[i];
    writer->first_ns = header->time_ns;
    writer->clock = header->time_ns == VMS_UNKNOWN ? BY_COUNT : BY_WALL;
    return writer->clock == BY_WALL ? "ms" : "i";
}

/* It never runs backwards, which a wall clock may. */
static uint64_t time_of(struct writer *writer, const Vms__Header *header)
{
    uint64_t time = writer->clock == BY_COUNT ? writer->snapshots : 0;
    double elapsed = counts_in_seconds(header) ? header->elapsed * 1000 + 0.5 : header->elapsed;
    if (writer->clock == BY_PROFILE && elapsed > 0 && elapsed < 0x1p63)
        time = (uint64_t)elapsed;
    if (writer->clock == BY_WALL && header->time_ns != VMS_UNKNOWN && header->time_ns > writer->first_ns)
        time = (header->time_ns - writer->first_ns) / VMS_MILLISECOND;
    return writer->last_time = VMS_MAX(time, writer->last_time);
}

static void write_header(struct writer *writer, const struct vms_model *model)
{
    struct vms_buffer *out = writer->out->pending;
    const Vms__Heap *heap = model->summary->heap;
    const Vms__Process *info = model->processes.items[0]->info;
    const char *unit = choose_clock(writer, model->summary->header);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer sampling = {0};
    vms_buffer_puts(out, "desc: exported by vmsnap");
    if (heap->extra_bytes == VMS_UNKNOWN)
        vms_buffer_puts(out, "; extra-heap is unknown");
    if (heap->stack_bytes == VMS_UNKNOWN)
        vms_buffer_puts(out, "; stacks are unknown");
    if (writer->clock == BY_COUNT)
        vms_buffer_puts(out, "; time only counts the snapshots");
    if (vms_describe_sampling(model, &sampling))
        vms_buffer_printf(out, "; %s", vms_buffer_text(&sampling));
    vms_buffer_puts(out, "\ncmd:");
    for (size_t i = 0; i < VMS_MAX(info->n_argv, 1); i++) {
        vms_buffer_puts(out, " ");
        vms_buffer_escaped(out, info->n_argv ? info->argv[i] : vms_or(info->name, "?"));
    }
    vms_buffer_printf(out, "\ntime_unit: %s\n", unit);
}

static uint64_t or_zero(uint64_t figure)
{
    return figure == VMS_UNKNOWN ? 0 : figure;
}

/* The snapshot's heap must be known. The first also gives the file's header. */
static bool write_snapshot(struct writer *writer, const struct vms_model *model, bool is_peak, struct vms_error *err)
{
    const Vms__Heap *heap = model->summary->heap;
    struct vms_amount_sums sums = vms_amount_sums(model);
    bool has_tree =
        is_peak || sums.has_stacks_or_classes || (!sums.heap_bytes && !vms_model_find_missing(model, "stacks"));
    if (!writer->snapshots)
        write_header(writer, model);
    vms_buffer_printf(writer->out->pending,
                      "#-----------\nsnapshot=%" PRIu64 "\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRIu64
                      "\nmem_heap_extra_B=%" PRIu64 "\nmem_stacks_B=%" PRIu64 "\nheap_tree=%s\n",
                      writer->snapshots, time_of(writer, model->summary->header), sums.heap_bytes,
                      or_zero(heap->extra_bytes), or_zero(heap->stack_bytes),
                      is_peak    ? "peak"
                      : has_tree ? "detailed"
                                 : "empty");
    writer->snapshots++;
    return (!has_tree || write_tree(model, writer->out, err)) && vms_export_flush(writer->out, err);
}

/* A profile keeps the peak that it recorded, or its lack of one. */
static bool find_peak(struct vms_series *series, size_t *peak, struct vms_error *err)
{
    struct vms_series_peaks peaks;
    *peak = series->first;
    if (series->end - series->first == 1)
        return true;
    const Vms__Summary *first = vms_series_summary(series, series->first, err);
    if (!first || !vms_series_find_peaks(series, &peaks, err))
        return false;
    *peak = peaks.recorded != SIZE_MAX || first->header->has_elapsed ? peaks.recorded : peaks.highest_total;
    return true;
}

static bool export_massif(struct vms_export_job *job, struct vms_error *err)
{
    struct vms_series *series = &job->series;
    struct writer writer = {.out = &job->out};
    size_t peak;
    uint64_t most_mapped = 0;
    if (!find_peak(series, &peak, err))
        return false;
    for (size_t i = series->first; i < series->end; i++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        if (!vms_read_model(series, i, NULL, &model, err))
            return false;
        struct vms_amount_sums sums = vms_amount_sums(&model);
        bool is_last_chance = i + 1 == series->end && !writer.snapshots;
        if ((is_last_chance || (sums.has_heap && i == peak)) && !vms_require_heap(series, &model, err))
            return false;
        if (sums.has_heap && !write_snapshot(&writer, &model, i == peak, err))
            return false;
        if (i == peak)
            vms_export_note_caveats(&model);
        most_mapped = VMS_MAX(most_mapped, sums.mapping_bytes);
    }
    job->snapshots = writer.snapshots;
    if (writer.snapshots < series->end - series->first)
        vms_print_note("this leaves out %s without a known heap",
                       vms_quantity_label(series->end - series->first - writer.snapshots, "snapshot").text);
    vms_export_note_mappings(most_mapped, "a massif file has no place for it, but pprof, folded and sqlite have");
    return true;
}

const struct vms_exporter vms_massif_exporter = {
    .name = "massif",
    .help = "writes a whole series for ms_print and massif-visualizer",
    .example = "vmclient export nightly --format massif -o massif.out",
    .write = export_massif,
};
