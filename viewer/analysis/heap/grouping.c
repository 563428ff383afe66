#include "viewer/analysis/heap/grouping.h"

#include <string.h>

#include "viewer/model/figures.h"
#include "viewer/model/leaks.h"

/* What a group is known by. Identity 0 is the group of all that lacks the property. */
struct group_key {
    uint64_t identity;
    const char *name;
    uint64_t number;
};

static const struct group_key no_key = {0, NULL, VMS_UNKNOWN};

static void add(struct vms_grouping *grouping, struct group_key key, const struct vms_model_process *process,
                const struct vms_total *member)
{
    bool mapping = member->kind == VMS__BLOCK_KIND__MAPPING;
    uint64_t *row = vms_map_at(&grouping->row_of_identity, key.identity << 1 | mapping);
    if (!*row) {
        struct vms_group empty = {.known = key.identity != 0,
                                  .mapping = mapping,
                                  .name = key.name,
                                  .number = key.number,
                                  .arrival = grouping->groups.count};
        vms_vec_push(&grouping->groups, empty);
        *row = grouping->groups.count;
    }
    struct vms_group *group = &grouping->groups.items[*row - 1];
    group->bytes = vms_add(group->bytes, member->bytes);
    group->blocks = vms_add(group->blocks, member->count);
    group->variance += member->variance;
    if (!group->process || member->bytes > group->heaviest) {
        group->process = process;
        group->leaf = process->leaf_of_stack.items[member->stack];
        group->heaviest = member->bytes;
    }
}

static struct group_key name_key(struct vms_grouping *grouping, const char *name)
{
    if (!name)
        return no_key;
    uint32_t id = vms_intern(&grouping->names, name, strlen(name), NULL);
    return (struct group_key){id, grouping->names.entries.items[id - 1].data, VMS_UNKNOWN};
}

static struct group_key thread_key(const struct vms_model_process *process, uint32_t key)
{
    const struct vms_model_thread *thread = &process->threads.items[key];
    return key ? (struct group_key){(uint64_t)process->index << 32 | key, thread->name, thread->id} : no_key;
}

/* An unknown size wraps round to identity 0. */
static struct group_key size_key(uint64_t size)
{
    return (struct group_key){size + 1, NULL, size};
}

static struct group_key site_key(struct vms_grouping *grouping, const struct vms_model_process *process, uint32_t leaf)
{
    if (!leaf)
        return no_key;
    const struct vms_model_frame *frame = vms_node_frame(process, vms_call_site(grouping->wrappers, process, leaf));
    if (grouping->by == VMS_BY_IMAGE)
        return name_key(grouping, frame->image ? frame->image->path : NULL);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    vms_frame_name(frame, &name);
    return name_key(grouping, vms_buffer_text(&name));
}

static struct group_key key_of_total(struct vms_grouping *grouping, const struct vms_model_process *process,
                                     const struct vms_total *total)
{
    switch (grouping->by) {
    case VMS_BY_FUNCTION:
    case VMS_BY_IMAGE:
        return site_key(grouping, process, process->leaf_of_stack.items[total->stack]);
    case VMS_BY_THREAD:
        return thread_key(process, total->thread);
    case VMS_BY_CLASS:
        return name_key(grouping, process->classes.items[total->block_class]);
    default:
        return no_key;
    }
}

static bool add_block(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                      const struct vms_block *block, struct vms_error *err)
{
    (void)err;
    struct vms_grouping *grouping = (struct vms_grouping *)visitor;
    if (grouping->leak && block->leak != grouping->leak)
        return true;
    struct group_key key = grouping->by == VMS_BY_SIZE ? size_key(block->size) : thread_key(process, block->thread);
    struct vms_total member = vms_block_total(block);
    member.stack = block->stack;
    grouping->listed.bytes += member.bytes;
    grouping->listed.count += member.count;
    add(grouping, key, process, &member);
    return true;
}

/* Returns the sum of the heap's. */
static struct vms_total add_totals(struct vms_grouping *grouping, const struct vms_model_process *process)
{
    VMS_AUTO_FREE uint32_t *paths = grouping->by == VMS_BY_STACK ? vms_paths_of_nodes(&grouping->paths, process) : NULL;
    bool by_stacks = vms_group_by_uses_stacks(grouping->by);
    struct vms_total sum = {0};
    VMS_EACH(total, &process->totals) {
        if (grouping->leak && total->leak != grouping->leak)
            continue;
        bool is_heap = total->kind == VMS__BLOCK_KIND__MALLOC;
        if (!is_heap && !(total->kind == VMS__BLOCK_KIND__MAPPING && by_stacks))
            continue;
        struct group_key key = key_of_total(grouping, process, total);
        if (paths)
            key.identity = paths[process->leaf_of_stack.items[total->stack]];
        add(grouping, key, process, total);
        sum.bytes = vms_add(sum.bytes, is_heap ? total->bytes : 0);
        sum.count = vms_add(sum.count, is_heap ? total->count : 0);
    }
    return sum;
}

static struct vms_total add_size_totals(struct vms_grouping *grouping, const struct vms_model_process *process)
{
    struct vms_total sum = {0};
    VMS_EACH(row, &process->size_totals) {
        add(grouping, size_key(row->size), process,
            &(struct vms_total){.bytes = row->bytes, .count = row->count, .variance = row->variance});
        sum.bytes = vms_add(sum.bytes, row->bytes);
        sum.count = vms_add(sum.count, row->count);
    }
    return sum;
}

/* The groups add up to the heap, even where its source itemised only a part. */
static void add_heap(struct vms_grouping *grouping, const struct vms_model_process *process)
{
    struct vms_total seen = {.bytes = process->listed_bytes, .count = process->listed_blocks};
    if (grouping->by == VMS_BY_SIZE && !process->listed_blocks && process->size_totals.count)
        seen = add_size_totals(grouping, process);
    else if (!grouping->visitor.block || !process->listed_blocks)
        seen = add_totals(grouping, process);
    if (!vms_process_has_heap(process) || process->heap->bytes <= seen.bytes)
        return;
    uint64_t blocks = process->heap->blocks;
    struct vms_total rest = {.bytes = process->heap->bytes - seen.bytes,
                             .count = blocks != VMS_UNKNOWN && blocks > seen.count ? blocks - seen.count : VMS_UNKNOWN};
    add(grouping, no_key, process, &rest);
}

/* A source may count more blocks in a state than it lists. */
static void add_state(struct vms_grouping *grouping, const struct vms_model *model)
{
    if (!grouping->listed.count) {
        VMS_EACH(process, &model->processes)
            add_totals(grouping, *process);
        return;
    }
    struct vms_leak_figures figures = vms_model_leaks(model);
    uint64_t bytes = figures.of[grouping->leak].bytes, blocks = figures.of[grouping->leak].blocks;
    struct vms_total rest = {.bytes = bytes - grouping->listed.bytes,
                             .count = blocks != VMS_UNKNOWN && blocks > grouping->listed.count
                                          ? blocks - grouping->listed.count
                                          : VMS_UNKNOWN};
    if (bytes > grouping->listed.bytes)
        add(grouping, no_key, model->processes.items[0], &rest);
}

static void add_process(struct vms_grouping *grouping, const struct vms_model_process *process)
{
    struct vms_total heap = {.bytes = process->heap ? process->heap->bytes : VMS_UNKNOWN,
                             .count = process->heap ? process->heap->blocks : VMS_UNKNOWN,
                             .variance = process->heap ? process->heap->variance : 0};
    add(grouping, (struct group_key){process->index + 1, process->info->name, process->info->pid}, process, &heap);
}

/* Adding 1 wraps an unknown figure round to the smallest. */
static int largest_first(const void *left, const void *right)
{
    const struct vms_group *a = left, *b = right;
    int order = VMS_COMPARE(b->bytes + 1, a->bytes + 1);
    if (!order)
        order = VMS_COMPARE(vms_process_footprint_share(b->process) + 1, vms_process_footprint_share(a->process) + 1);
    return order ? order : VMS_COMPARE(a->arrival, b->arrival);
}

struct vms_block_visitor *vms_grouping_init(struct vms_grouping *grouping, enum vms_group_by by,
                                            struct vms_wrappers *wrappers)
{
    *grouping = (struct vms_grouping){.by = by, .wrappers = wrappers};
    if (by != VMS_BY_SIZE && by != VMS_BY_THREAD)
        return NULL;
    grouping->visitor.block = add_block;
    return &grouping->visitor;
}

void vms_grouping_finish(struct vms_grouping *grouping, const struct vms_model *model)
{
    VMS_EACH(process, &model->processes) {
        if (grouping->by == VMS_BY_PROCESS)
            add_process(grouping, *process);
        else if (!grouping->leak)
            add_heap(grouping, *process);
    }
    if (grouping->leak)
        add_state(grouping, model);
    vms_vec_sort(&grouping->groups, largest_first);
    VMS_EACH(group, &grouping->groups) {
        if (group->bytes == VMS_UNKNOWN)
            continue;
        uint64_t *bytes = group->mapping ? &grouping->mapped_bytes : &grouping->bytes;
        uint64_t *count = group->mapping ? &grouping->mappings : &grouping->blocks;
        *bytes = vms_add(*bytes, group->bytes);
        *count = vms_add(*count, group->blocks);
    }
}

void vms_grouping_deinit(struct vms_grouping *grouping)
{
    vms_vec_deinit(&grouping->groups);
    vms_map_deinit(&grouping->row_of_identity);
    vms_interner_deinit(&grouping->names);
    vms_paths_deinit(&grouping->paths);
}

bool vms_grouping_knows_any(const struct vms_grouping *grouping)
{
    VMS_EACH(group, &grouping->groups) {
        if (group->known)
            return true;
    }
    return false;
}
