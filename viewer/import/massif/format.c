/* A massif file as a series. */
#include <fcntl.h>
#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/snapshot/encoder.h"
#include "viewer/import/formats.h"
#include "viewer/import/massif/label.h"
#include "viewer/import/massif/profile.h"
#include "viewer/import/massif/xtree.h"

struct massif {
    int fd;
    struct vms_massif_profile profile;
    struct vms_series_peaks peaks;
    struct neighbourhood {
        uint64_t highest_heap; /* up to this snapshot */
        size_t nearest_tree;   /* or SIZE_MAX */
    } * neighbourhoods;
};

struct stack_maker {
    struct vms_massif_visitor visitor;
    struct vms_builder *builder;
    vms_keys path;  /* a frame for each level below the root, or 0 */
    vms_keys stack; /* the same without the zeros: leaf first, as the root's children are the allocation sites */
};

static void enter_node(struct vms_massif_visitor *visitor, size_t depth, char *label)
{
    (void)depth;
    struct stack_maker *maker = (struct stack_maker *)visitor;
    uint32_t frame = vms_massif_frame(maker->builder, label);
    vms_vec_push(&maker->path, frame);
    if (frame)
        vms_vec_push(&maker->stack, frame);
}

static void leave_node(struct vms_massif_visitor *visitor, size_t depth, uint64_t own_bytes)
{
    struct stack_maker *maker = (struct stack_maker *)visitor;
    struct vms_total total = {.bytes = own_bytes, .count = VMS_UNKNOWN};
    if (own_bytes && maker->stack.count)
        total.stack = vms_builder_stack(maker->builder, maker->stack.items, maker->stack.count, 0);
    if (own_bytes)
        vms_builder_total(maker->builder, &total);
    if (depth && maker->path.items[--maker->path.count])
        maker->stack.count--;
}

static bool write_tree(struct massif *massif, size_t index, struct vms_builder *builder, struct vms_error *err)
{
    struct stack_maker maker = {.visitor = {enter_node, leave_node}, .builder = builder};
    bool done = vms_massif_walk(&massif->profile, index, &maker.visitor, err);
    vms_vec_deinit(&maker.path);
    vms_vec_deinit(&maker.stack);
    return done;
}

static bool tree_explains_any(const struct vms_massif_snapshot *snapshot)
{
    return snapshot->has_tree && (snapshot->explained || !snapshot->heap);
}

static void write_missing(const struct vms_series *series, size_t index, struct vms_builder *builder)
{
    const struct massif *massif = series->state;
    const struct vms_massif_snapshot *snapshot = &massif->profile.snapshots.items[index];
    size_t nearest = massif->neighbourhoods[index].nearest_tree;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena texts = {0};
    const char *hint = "no snapshot in the file has a tree; `valgrind --tool=massif --detailed-freq=1` keeps them all";
    if (nearest != SIZE_MAX)
        hint = vms_arena_format(&texts, "the nearest snapshot with a tree is %s@%zu", series->word, nearest);
    else if (vms_text_equal(massif->profile.description, "heaptrack"))
        hint = "heaptrack exported no stacks for any snapshot; `heaptrack_print` shows them from its own file";
    if (!snapshot->has_tree)
        vms_builder_missing(builder, "stacks", vms_arena_format(&texts, "massif kept no tree for @%zu", index), hint);
    else if (snapshot->explained < snapshot->heap)
        vms_builder_missing(builder, "stacks",
                            vms_arena_format(&texts, "the tree of @%zu gives no stack for %s", index,
                                             vms_size_label(snapshot->heap - snapshot->explained).text),
                            snapshot->explained ? "the profiler left them out of its export" : hint);
    if (snapshot->metric && !vms_starts_with(snapshot->metric, "curB "))
        vms_builder_missing(builder, "live bytes",
                            vms_arena_format(&texts,
                                             "each snapshot of an xtree report is another metric, and the "
                                             "figures of this one are \"%s\"",
                                             snapshot->metric),
                            vms_arena_format(&texts, "%s@0 has the live bytes", series->word));
}

static void write_process(const char *command, struct vms_builder *builder)
{
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    for (char *rest = vms_arena_strdup(&arena, command), *word; (word = strsep(&rest, " "));)
        if (*word)
            VMS_APPEND(&arena, &process, argv, word);
    if (process.n_argv) {
        process.path = process.argv[0];
        process.name = vms_borrow(vms_basename(process.path));
    }
    vms_builder_process(builder, &process);
}

static bool write_snapshot(struct vms_series *series, size_t index, bool with_tree, struct vms_sink *out,
                           struct vms_error *err)
{
    struct massif *massif = series->state;
    const struct vms_massif_snapshot *snapshot = &massif->profile.snapshots.items[index];
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(out);
    Vms__Header header = VMS__HEADER__INIT;
    VMS_SET(&header, elapsed, snapshot->time);
    VMS_SET(&header, recorded_peak, snapshot->is_peak);
    header.elapsed_unit = vms_borrow(massif->profile.time_unit);
    header.description = vms_borrow(snapshot->metric ? snapshot->metric : massif->profile.description);
    vms_builder_header(builder, &header);
    write_process(massif->profile.command, builder);
    write_missing(series, index, builder);
    if (with_tree && snapshot->has_tree && !write_tree(massif, index, builder, err))
        return false;

    Vms__Heap heap = VMS__HEAP__INIT;
    heap.source = vms_borrow(snapshot->counts_pages ? "massif, all mapped pages" : "massif");
    VMS_SET(&heap, bytes, snapshot->heap);
    VMS_SET(&heap, extra_bytes, snapshot->extra);
    VMS_SET(&heap, stack_bytes, snapshot->stacks);
    if (!snapshot->metric)
        VMS_SET(&heap, peak_bytes, massif->neighbourhoods[index].highest_heap);
    if (!snapshot->has_tree && snapshot->heap)
        vms_builder_total(builder, &(struct vms_total){.bytes = snapshot->heap, .count = VMS_UNKNOWN});
    vms_builder_heap(builder, &heap);
    return vms_builder_end(builder, err);
}

static bool read_point(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out,
                       struct vms_error *err)
{
    (void)parts;
    return write_snapshot(series, index, true, out, err);
}

static bool outline_point(struct vms_series *series, size_t index, struct vms_sink *out, struct vms_error *err)
{
    return write_snapshot(series, index, false, out, err);
}

static bool copy_point(struct vms_series *series, size_t index, struct vms_record_sink *out, struct vms_error *err)
{
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    return write_snapshot(series, index, true, vms_encoder_init(&encoder, out), err);
}

static void close_massif(struct vms_series *series)
{
    struct massif *massif = series->state;
    vms_massif_deinit(&massif->profile);
    vms_close(&massif->fd);
}

/* Of two trees equally near, the earlier. */
static void find_neighbourhoods(struct massif *massif)
{
    struct vms_massif_snapshot *snapshots = massif->profile.snapshots.items;
    size_t count = massif->profile.snapshots.count, tree = SIZE_MAX;
    uint64_t highest = 0;
    bool counts_pages = false;
    for (size_t i = 0; i < count; i++) {
        highest = VMS_MAX(highest, snapshots[i].heap);
        tree = tree_explains_any(&snapshots[i]) ? i : tree;
        counts_pages |= snapshots[i].counts_pages;
        massif->neighbourhoods[i] = (struct neighbourhood){highest, tree};
    }
    tree = SIZE_MAX;
    for (size_t i = count; i--;) {
        size_t *nearest = &massif->neighbourhoods[i].nearest_tree;
        snapshots[i].counts_pages = counts_pages;
        tree = tree_explains_any(&snapshots[i]) ? i : tree;
        if (tree != SIZE_MAX && (*nearest == SIZE_MAX || tree - i < i - *nearest))
            *nearest = tree;
    }
}

static uint64_t total_of(const struct vms_massif_snapshot *snapshot)
{
    return snapshot->heap + snapshot->extra + snapshot->stacks;
}

static struct vms_series_peaks find_peaks(const struct vms_massif_snapshot *snapshots, size_t count)
{
    struct vms_series_peaks peaks = {.recorded = SIZE_MAX, .highest_total = 0, .highest_footprint = SIZE_MAX};
    for (size_t i = 0; i < count; i++) {
        if (snapshots[i].is_peak && peaks.recorded == SIZE_MAX)
            peaks.recorded = i;
        if (total_of(&snapshots[i]) > total_of(&snapshots[peaks.highest_total]))
            peaks.highest_total = i;
    }
    return peaks;
}

static const struct vms_series_source source = {.read = read_point, .copy = copy_point, .close = close_massif};

static bool open_massif(struct vms_series *series, int fd, struct vms_error *err)
{
    struct massif *massif = vms_arena_alloc(&series->arena, 1, sizeof *massif);
    series->source = &source;
    series->outline = outline_point;
    series->state = massif;
    massif->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (massif->fd < 0)
        return vms_fail_errno(err, "open", series->word);
    if (!vms_massif_open(&massif->profile, massif->fd, series->word, err))
        return false;
    size_t count = massif->profile.snapshots.count;
    massif->neighbourhoods = vms_arena_alloc(&series->arena, count, sizeof *massif->neighbourhoods);
    find_neighbourhoods(massif);
    for (size_t i = 0; i < count; i++)
        vms_vec_push(&series->points, (struct vms_point){.id = VMS_UNKNOWN, .size = VMS_UNKNOWN});
    massif->peaks = find_peaks(massif->profile.snapshots.items, count);
    series->known_peaks = &massif->peaks;
    size_t peak = massif->peaks.recorded != SIZE_MAX ? massif->peaks.recorded : massif->peaks.highest_total;
    series->chosen_from_end = count - 1 - (vms_massif_is_xtree(&massif->profile) ? 0 : peak);
    return true;
}

const char *vms_xtree_metric(const struct vms_series *series)
{
    const struct massif *massif = series->state;
    return series->source == &source ? massif->profile.snapshots.items[vms_series_chosen(series)].metric : NULL;
}

bool vms_xtree_keep_one_metric(struct vms_series *series, struct vms_error *err)
{
    const char *metric = vms_xtree_metric(series);
    if (!metric)
        return true;
    series->first = vms_series_chosen(series);
    series->end = series->first + 1;
    if (!vms_ends_with(metric, " Blocks"))
        return true;
    vms_fail(err, VMS_ERR_UNSUPPORTED, "", "%s@%zu is the xtree metric \"%s\", and only bytes can be drawn",
             series->word, series->first, metric);
    /* Valgrind writes each metric in bytes, and then in blocks. */
    return vms_hint(err, "%s@%zu has the same in bytes", series->word, series->first & ~(size_t)1);
}

const struct vms_format vms_massif_format = {"a massif file", true, vms_massif_recognise, open_massif};
