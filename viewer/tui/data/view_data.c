#include "viewer/tui/data/view_data.h"

#include "viewer/analysis/calls/tree_layout.h"
#include "viewer/analysis/growth/builds.h"
#include "viewer/analysis/heap/grouping_choice.h"
#include "viewer/model/figures.h"
#include "viewer/model/matching.h"

enum { MOST_BLOCKS = 100000, LONGEST_DUMP = 16 << 20 };

struct vms_loaded_snapshot *vms_loaded_snapshot_create(struct vms_series_handle *source, struct vms_place place,
                                                       size_t point)
{
    struct vms_loaded_snapshot *snapshot = vms_alloc(1, sizeof *snapshot);
    *snapshot = (struct vms_loaded_snapshot){.references = 1,
                                             .source = vms_series_handle_hold(source),
                                             .place = place,
                                             .point = point,
                                             .wrappers = vms_links_wrappers(source->links)};
    return snapshot;
}

static bool has_stacks(const struct vms_model *model)
{
    VMS_EACH(process, &model->processes) {
        VMS_EACH(total, &(*process)->totals) {
            if (total->stack)
                return true;
        }
    }
    return false;
}

bool vms_loaded_snapshot_load(struct vms_loaded_snapshot *snapshot, struct vms_job *job, struct vms_error *err)
{
    if (!vms_series_handle_read(snapshot->source, job, snapshot->place, VMS_CORE_ONLY,
                                vms_model_init(&snapshot->model, NULL), err))
        return false;
    vms_grouping_for_overview(&snapshot->largest, &snapshot->model, &snapshot->wrappers);
    return true;
}

struct vms_loaded_snapshot *vms_loaded_snapshot_hold(struct vms_loaded_snapshot *snapshot)
{
    if (snapshot)
        snapshot->references++;
    return snapshot;
}

void vms_loaded_snapshot_drop(struct vms_loaded_snapshot *snapshot)
{
    if (!snapshot || --snapshot->references)
        return;
    vms_grouping_deinit(&snapshot->largest);
    vms_wrappers_deinit(&snapshot->wrappers);
    vms_model_deinit(&snapshot->model);
    vms_series_handle_drop(snapshot->source);
    free(snapshot);
}

const struct vms_model_process *vms_model_pick_process(const struct vms_model *model, uint64_t pid)
{
    VMS_EACH(process, &model->processes) {
        if ((*process)->info->pid == pid)
            return *process;
    }
    return pid == VMS_UNKNOWN && model->processes.count ? model->processes.items[0] : NULL;
}

bool vms_summary_has_stacks(const Vms__Summary *summary)
{
    return !vms_summary_lacks(summary, "stacks") && summary->heap->bytes && summary->heap->bytes != VMS_UNKNOWN;
}

struct vms_view_tree *vms_view_tree_create(struct vms_loaded_snapshot *now, struct vms_loaded_snapshot *base,
                                           struct vms_tree_options asked)
{
    struct vms_view_tree *tree = vms_alloc(1, sizeof *tree);
    *tree = (struct vms_view_tree){1, vms_loaded_snapshot_hold(now), vms_loaded_snapshot_hold(base), .asked = asked};
    return tree;
}

/* Otherwise every path would pass for new or released. */
static bool are_comparable(const struct vms_model *now, const struct vms_model *base, Vms__BlockKind kind)
{
    if (kind == VMS__BLOCK_KIND__CPU_SAMPLE)
        return vms_model_has_kind(base, kind);
    uint64_t now_bytes = now->summary->heap->bytes, base_bytes = base->summary->heap->bytes;
    return now_bytes != VMS_UNKNOWN && base_bytes != VMS_UNKNOWN &&
           (!now_bytes || !base_bytes || has_stacks(now) == has_stacks(base));
}

/* Two files that name no images may be of any two builds. */
static bool have_the_same_lines(const struct vms_loaded_snapshot *now, const struct vms_loaded_snapshot *base)
{
    VMS_SCOPED(vms_builds_deinit) struct vms_builds builds = {0};
    vms_builds_add(&builds, &base->model);
    vms_builds_add(&builds, &now->model);
    return !builds.changes && (builds.names.entries.count || now->source == base->source);
}

static bool load_tree(void *data, struct vms_job *job, struct vms_error *err)
{
    (void)job;
    (void)err;
    struct vms_view_tree *tree = data;
    VMS_SCOPED(vms_wrappers_deinit) struct vms_wrappers wrappers = vms_links_wrappers(tree->now->source->links);
    const struct vms_model *now = &tree->now->model, *base = tree->base ? &tree->base->model : NULL;
    struct vms_tree_options options = tree->asked;
    options.wrappers = &wrappers;
    if (!vms_model_has_kind(now, options.kind))
        options.kind = vms_model_main_kind(now);
    if (base && !are_comparable(now, base, options.kind))
        base = NULL;
    options.by_line = options.by_line && (!base || have_the_same_lines(tree->now, tree->base));
    vms_merged_tree_build(&tree->merged, now, base, &options);
    vms_vec_reserve(&tree->growth, VMS_TOP_GROWTH);
    if (tree->merged.compares)
        tree->growth.count = vms_tree_top_growth(&tree->merged, tree->growth.items, VMS_TOP_GROWTH);
    return true;
}

static void drop_tree(void *data)
{
    struct vms_view_tree *tree = data;
    if (!tree || --tree->references)
        return;
    vms_merged_tree_deinit(&tree->merged);
    vms_vec_deinit(&tree->growth);
    vms_loaded_snapshot_drop(tree->now);
    vms_loaded_snapshot_drop(tree->base);
    free(tree);
}

const struct vms_data_kind vms_view_tree_kind = {"Merging the stacks of", load_tree, drop_tree};

struct vms_view_map *vms_view_map_create(struct vms_loaded_snapshot *now, struct vms_loaded_snapshot *base,
                                         uint64_t pid)
{
    struct vms_view_map *map = vms_alloc(1, sizeof *map);
    *map = (struct vms_view_map){vms_loaded_snapshot_hold(now), vms_loaded_snapshot_hold(base), pid,
                                 .process = vms_model_pick_process(&now->model, pid)};
    if (base && map->process && vms_same_run(base->model.summary, now->model.summary))
        map->base_process = vms_model_pick_process(&base->model, map->process->info->pid);
    return map;
}

/* `pages` may be NULL. */
static bool read_blocks(const struct vms_loaded_snapshot *snapshot, struct vms_job *job,
                        struct vms_block_visitor *visitor, struct vms_sink *pages, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model;
    struct vms_sink *sink = vms_model_init(&model, visitor);
    struct vms_tee tee;
    uint32_t parts = VMS_CORE_ONLY | VMS_PART_BIT(visitor->block ? VMS_PART_BLOCKS : VMS_PART_CONTENTS) |
                     (pages ? VMS_PART_BIT(VMS_PART_PAGES) : 0);
    return vms_series_handle_read(snapshot->source, job, snapshot->place, parts,
                                  pages ? vms_tee_init(&tee, sink, pages) : sink, err);
}

/* A point that has been thinned away only leaves its changes out. */
static bool age_pages(struct vms_view_map *map, struct vms_job *job, struct vms_error *err)
{
    size_t count = map->between.count;
    if (map->earlier.runs.count)
        vms_page_states_inherit(&map->pages, &map->earlier, (unsigned)count + 1);
    vms_page_states_deinit(&map->earlier);
    for (size_t i = 0; i < count; i++) {
        VMS_SCOPED(vms_page_states_deinit) struct vms_page_states pages;
        if (vms_series_handle_read(map->now->source, job, map->between.items[i],
                                   VMS_CORE_ONLY | VMS_PART_BIT(VMS_PART_PAGES),
                                   vms_page_states_init_for_pid(&pages, map->process->info->pid), err))
            vms_page_states_inherit(&map->pages, &pages, (unsigned)(count - i));
        else if (err->code != VMS_ERR_SNAPSHOT_NOT_FOUND)
            return false;
    }
    return true;
}

static bool lists_blocks(const struct vms_block_index *index, const struct vms_model_process *process)
{
    return index->blocks.count || (process->heap && !process->heap->bytes);
}

static bool compare_blocks(struct vms_view_map *map, struct vms_job *job, struct vms_error *err)
{
    VMS_SCOPED(vms_block_index_deinit) struct vms_block_index before;
    if (!read_blocks(map->base, job, vms_block_index_init(&before, map->base_process->index), NULL, err))
        return false;
    vms_block_index_finish(&before);
    map->compares_blocks = lists_blocks(&before, map->base_process);
    if (map->compares_blocks) {
        vms_block_index_subtract(&before, &map->blocks, &map->freed);
        vms_block_index_subtract(&map->blocks, &before, &map->fresh);
    }
    return true;
}

/* The line is that of the whole run, so that the picture keeps still while it plays. */
static bool load_trace(struct vms_view_map *map, struct vms_job *job, struct vms_error *err)
{
    struct vms_shown_trace *trace = map->trace = vms_alloc(1, sizeof *trace);
    VMS_SCOPED(vms_access_reader_deinit) struct vms_access_reader reader;
    struct vms_sink *sink = vms_access_reader_init(&reader, &trace->steps, &trace->state);
    VMS_EACH(place, &map->between) {
        if (!vms_series_handle_read(map->now->source, job, *place, VMS_CORE_ONLY | VMS_PART_BIT(VMS_PART_ACCESSES),
                                    sink, err))
            return false;
    }
    vms_access_steps_play(&trace->steps, &trace->state, &trace->played, trace->steps.steps.count);
    vms_access_state_map(map->accesses = &trace->state, &map->line);
    return true;
}

bool vms_loaded_snapshot_is_trace(const struct vms_loaded_snapshot *snapshot)
{
    return vms_header_is_trace(snapshot->model.summary->header);
}

static bool load_map(void *data, struct vms_job *job, struct vms_error *err)
{
    struct vms_view_map *map = data;
    if (vms_loaded_snapshot_is_trace(map->now))
        return load_trace(map, job, err);
    if (!map->process)
        return true;
    if (!read_blocks(map->now, job, vms_block_index_init(&map->blocks, map->process->index),
                     vms_page_states_init(&map->pages, map->process->index), err))
        return false;
    vms_block_index_finish(&map->blocks);
    if ((map->pages.runs.count && !age_pages(map, job, err)) ||
        (map->base_process && lists_blocks(&map->blocks, map->process) && !compare_blocks(map, job, err)))
        return false;
    vms_address_map_add_regions(&map->line, map->process, false);
    vms_address_map_add_blocks(&map->line, &map->blocks, false);
    if (map->base_process)
        vms_address_map_add_regions(&map->line, map->base_process, true);
    vms_address_map_add_blocks(&map->line, &map->freed, true);
    vms_address_map_finish(&map->line);
    return true;
}

static void destroy_map(void *data)
{
    struct vms_view_map *map = data;
    if (!map)
        return;
    if (map->trace) {
        vms_access_steps_deinit(&map->trace->steps);
        vms_access_state_deinit(&map->trace->state);
        free(map->trace);
    }
    vms_address_map_deinit(&map->line);
    vms_block_index_deinit(&map->blocks);
    vms_block_index_deinit(&map->fresh);
    vms_block_index_deinit(&map->freed);
    vms_page_states_deinit(&map->pages);
    vms_page_states_deinit(&map->earlier);
    vms_vec_deinit(&map->between);
    vms_loaded_snapshot_drop(map->now);
    vms_loaded_snapshot_drop(map->base);
    free(map);
}

const struct vms_data_kind vms_view_map_kind = {"Mapping", load_map, destroy_map};

static bool visit_block(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                        const struct vms_block *block, struct vms_error *err)
{
    struct vms_node_blocks *blocks = (struct vms_node_blocks *)visitor;
    const struct vms_model *kept = &blocks->tree->now->model;
    if (block->kind != blocks->tree->merged.options.kind || process->index >= kept->processes.count ||
        !blocks->is_within[vms_tree_node_of_block(&blocks->tree->merged, process->index, block)])
        return true;
    return blocks->selection.visitor.block(&blocks->selection.visitor, kept->processes.items[process->index], block,
                                           err);
}

struct vms_node_blocks *vms_node_blocks_create(struct vms_view_tree *tree, uint32_t node)
{
    struct vms_node_blocks *blocks = vms_alloc(1, sizeof *blocks);
    *blocks =
        (struct vms_node_blocks){.visitor = {.block = visit_block, .with_mappings = true},
                                 .tree = tree,
                                 .node = node,
                                 .selection = {.filter.address = VMS_UNKNOWN, .most = MOST_BLOCKS, .largest = true}};
    tree->references++;
    return blocks;
}

static bool load_blocks(void *data, struct vms_job *job, struct vms_error *err)
{
    struct vms_node_blocks *blocks = data;
    const struct vms_merged_tree *tree = &blocks->tree->merged;
    blocks->is_within = vms_alloc(tree->nodes.count, sizeof *blocks->is_within);
    for (size_t i = blocks->node; i < tree->nodes.count; i++)
        blocks->is_within[i] = i == blocks->node || blocks->is_within[tree->nodes.items[i].parent];
    vms_block_selection_start(&blocks->selection);
    if (!read_blocks(blocks->tree->now, job, &blocks->visitor, NULL, err))
        return false;
    vms_block_selection_finish(&blocks->selection);
    return true;
}

static void destroy_blocks(void *data)
{
    struct vms_node_blocks *blocks = data;
    if (!blocks)
        return;
    vms_block_selection_deinit(&blocks->selection);
    drop_tree(blocks->tree);
    free(blocks->is_within);
    free(blocks);
}

const struct vms_data_kind vms_node_blocks_kind = {"Reading the blocks of", load_blocks, destroy_blocks};

static bool visit_contents(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                           const Vms__Contents *contents, struct vms_error *err)
{
    (void)err;
    struct vms_dump *dump = (struct vms_dump *)visitor;
    if (process->index == dump->chosen.process->index && contents->address == dump->chosen.block.address &&
        contents->offset == dump->bytes.size)
        vms_buffer_append(&dump->bytes, contents->data.data,
                          VMS_MIN(contents->data.len, LONGEST_DUMP - dump->bytes.size));
    return true;
}

struct vms_dump *vms_dump_create(struct vms_loaded_snapshot *snapshot, struct vms_chosen_block chosen)
{
    struct vms_dump *dump = vms_alloc(1, sizeof *dump);
    *dump = (struct vms_dump){
        .visitor = {.contents = visit_contents}, .snapshot = vms_loaded_snapshot_hold(snapshot), .chosen = chosen};
    return dump;
}

static bool load_dump(void *data, struct vms_job *job, struct vms_error *err)
{
    struct vms_dump *dump = data;
    return !dump->snapshot->model.summary->header->with_contents ||
           read_blocks(dump->snapshot, job, &dump->visitor, NULL, err);
}

static void destroy_dump(void *data)
{
    struct vms_dump *dump = data;
    if (!dump)
        return;
    vms_buffer_deinit(&dump->bytes);
    vms_loaded_snapshot_drop(dump->snapshot);
    free(dump);
}

const struct vms_data_kind vms_dump_kind = {"Reading the contents of", load_dump, destroy_dump};
