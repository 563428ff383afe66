#include "viewer/analysis/growth/tally.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/model/figures.h"

/* Identity 0 is all that lacks the property. */
struct key {
    uint64_t identity;
    const char *name;
    uint64_t number;
    const char *role;
};

static const struct key no_key = {.number = VMS_UNKNOWN};

static void add(struct vms_tally *tally, struct key key, const struct vms_model_process *process,
                const struct vms_total *total)
{
    bool mapping = total->kind == VMS__BLOCK_KIND__MAPPING;
    uint64_t *place = vms_map_at(&tally->entry_of_key, key.identity << 1 | mapping);
    if (!*place) {
        vms_vec_push(&tally->entries, (struct vms_tally_entry){0});
        *place = tally->entries.count;
    }
    struct vms_tally_entry *entry = &tally->entries.items[*place - 1];
    if (!entry->present || total->bytes > entry->heaviest) {
        entry->subject = (struct vms_subject){.by = tally->by,
                                              .known = key.identity != 0,
                                              .mapping = mapping,
                                              .name = key.name,
                                              .role = key.role,
                                              .number = key.number,
                                              .process = process,
                                              .leaf = process->leaf_of_stack.items[total->stack]};
        entry->heaviest = total->bytes;
    }
    entry->present = true;
    struct vms_usage *usage = &entry->usage;
    usage->bytes = vms_add(usage->bytes, total->bytes);
    usage->blocks = vms_add(usage->blocks, total->count);
    usage->variance += total->variance;
    usage->age_ns +=
        total->mean_age_ns && total->count != VMS_UNKNOWN ? (double)total->mean_age_ns * (double)total->count : NAN;
}

/* It is known by the `length` bytes at `part` of its name. */
static struct key key_by_part(struct vms_tally *tally, const char *name, const char *part, size_t length)
{
    return (struct key){.identity = vms_intern(&tally->names, part, length, NULL),
                        .name = vms_intern_text(&tally->names, name),
                        .number = VMS_UNKNOWN};
}

static struct key name_key(struct vms_tally *tally, const char *name)
{
    return name ? key_by_part(tally, name, name, strlen(name)) : no_key;
}

/* A thread or process keeps its name across a restart, but not its id. */
static struct key task_key(struct vms_tally *tally, const char *name, uint64_t id)
{
    if (id == VMS_UNKNOWN || (name && tally->matching.across_builds))
        return name_key(tally, name);
    struct key key = key_by_part(tally, name, (const char *)&id, sizeof id);
    key.number = id;
    return key;
}

static struct key process_key(struct vms_tally *tally, const struct vms_model_process *process)
{
    const Vms__Process *info = process->info;
    const char *name = info->name ? info->name : "?";
    struct key key = task_key(tally, name, info->pid);
    if (info->role && key.number == VMS_UNKNOWN) { /* without pids, the roles tell namesakes apart */
        VMS_AUTO_FREE char *both = vms_format("%s\n%s", name, info->role);
        key = key_by_part(tally, name, both, strlen(both));
    }
    key.role = vms_intern_text(&tally->names, info->role);
    return key;
}

static struct key site_key(struct vms_tally *tally, const struct vms_model_process *process, uint32_t leaf)
{
    if (!leaf)
        return no_key;
    const struct vms_model_frame *frame = vms_node_frame(process, vms_call_site(tally->wrappers, process, leaf));
    if (tally->by == VMS_BY_IMAGE) {
        const char *path = frame->image ? frame->image->path : NULL;
        return path ? key_by_part(tally, path, vms_basename(path), strlen(vms_basename(path))) : no_key;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer buffer = {0};
    vms_frame_name(frame, &buffer);
    const char *name = vms_buffer_text(&buffer);
    return key_by_part(tally, name, name, vms_stable_name_length(name));
}

static struct key key_of_total(struct vms_tally *tally, const struct vms_model_process *process, const uint32_t *paths,
                               const struct vms_total *total)
{
    uint32_t leaf = process->leaf_of_stack.items[total->stack];
    if (paths)
        return (struct key){.identity = paths[leaf], .number = VMS_UNKNOWN};
    if (tally->by == VMS_BY_PROCESS)
        return process_key(tally, process);
    if (tally->by == VMS_BY_CLASS)
        return name_key(tally, process->classes.items[total->block_class]);
    return site_key(tally, process, leaf);
}

static void add_totals(struct vms_tally *tally, const struct vms_model_process *process)
{
    VMS_AUTO_FREE uint32_t *paths = tally->by == VMS_BY_STACK ? vms_matching_paths(&tally->matching, process) : NULL;
    struct vms_total seen = {0};
    VMS_EACH(total, &process->totals) {
        bool is_heap = total->kind == VMS__BLOCK_KIND__MALLOC;
        if (is_heap || (total->kind == VMS__BLOCK_KIND__MAPPING && vms_group_by_uses_stacks(tally->by)))
            add(tally, key_of_total(tally, process, paths, total), process, total);
        if (is_heap) {
            seen.bytes = vms_add(seen.bytes, total->bytes);
            seen.count = vms_add(seen.count, total->count);
        }
    }
    /* The entries add up to the heap, even where its source itemised only a part. */
    if (!vms_process_has_heap(process) || process->heap->bytes <= seen.bytes)
        return;
    uint64_t blocks = process->heap->blocks;
    struct vms_total rest = {.bytes = process->heap->bytes - seen.bytes,
                             .count = blocks != VMS_UNKNOWN && blocks > seen.count ? blocks - seen.count : VMS_UNKNOWN};
    add(tally, key_of_total(tally, process, paths, &rest), process, &rest);
}

static void add_regions(struct vms_tally *tally, const struct vms_model_process *process)
{
    VMS_EACH(region, &process->regions) {
        struct vms_model_region share = vms_region_share(process, region);
        uint64_t bytes =
            tally->without_file_cache ? vms_region_weight_without_file_cache(&share) : vms_region_weight(&share);
        add(tally, name_key(tally, region->type ? region->type : vms_category_name(region->category)), process,
            &(struct vms_total){.bytes = bytes, .count = region->count});
    }
}

static void add_footprint(struct vms_tally *tally, const struct vms_model_process *process)
{
    uint64_t bytes = vms_process_footprint_share(process);
    if (bytes != VMS_UNKNOWN)
        add(tally, process_key(tally, process), process, &(struct vms_total){.bytes = bytes, .count = VMS_UNKNOWN});
}

static void add_groups(struct vms_tally *tally, const struct vms_grouping *blocks)
{
    VMS_EACH(group, &blocks->groups) {
        struct key key = no_key;
        if (group->known && tally->by == VMS_BY_SIZE)
            key = (struct key){.identity = group->number + 1, .number = group->number};
        else if (group->known)
            key = task_key(tally, group->name, group->number);
        add(tally, key, group->process,
            &(struct vms_total){.bytes = group->bytes, .count = group->blocks, .variance = group->variance});
    }
}

void vms_tally_update(struct vms_tally *tally, const struct vms_model *model, const struct vms_grouping *blocks)
{
    VMS_EACH(entry, &tally->entries) {
        entry->usage = (struct vms_usage){0};
        entry->present = false;
    }
    if (blocks) {
        add_groups(tally, blocks);
        return;
    }
    VMS_EACH(process, &model->processes) {
        if (tally->by == VMS_BY_REGION)
            add_regions(tally, *process);
        else if (tally->by == VMS_BY_FOOTPRINT)
            add_footprint(tally, *process);
        else
            add_totals(tally, *process);
    }
}

void vms_tally_deinit(struct vms_tally *tally)
{
    vms_matching_deinit(&tally->matching);
    vms_vec_deinit(&tally->entries);
    vms_map_deinit(&tally->entry_of_key);
    vms_interner_deinit(&tally->names);
}

static bool process_suits(enum vms_group_by by, const struct vms_model_process *process)
{
    if (by == VMS_BY_REGION)
        return process->regions.count != 0;
    if (by == VMS_BY_FOOTPRINT)
        return vms_process_footprint_share(process) != VMS_UNKNOWN;
    if (by == VMS_BY_PROCESS)
        return vms_process_has_heap(process);
    VMS_EACH(total, &process->totals) {
        if (total->kind != VMS__BLOCK_KIND__CPU_SAMPLE && (by == VMS_BY_CLASS ? total->block_class : total->stack))
            return true;
    }
    return false;
}

bool vms_tally_sums_heap(enum vms_group_by by)
{
    return by < VMS_BY_REGION;
}

/* A process whose heap is unknown would have no row, where its footprint can give it one. */
static bool needs_footprints(const struct vms_model *model)
{
    VMS_EACH(process, &model->processes) {
        if (!vms_process_has_heap(*process) && process_suits(VMS_BY_FOOTPRINT, *process))
            return true;
    }
    return false;
}

bool vms_tally_suits(enum vms_group_by by, const struct vms_model *model, const struct vms_grouping *blocks)
{
    if (by == VMS_BY_PROCESS && needs_footprints(model))
        return false;
    if (vms_tally_sums_heap(by) && !model->summary->heap->bytes)
        return true;
    if (blocks)
        return vms_grouping_knows_any(blocks);
    VMS_EACH(process, &model->processes) {
        if (process_suits(by, *process))
            return true;
    }
    return false;
}
