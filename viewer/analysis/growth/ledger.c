#include "viewer/analysis/growth/ledger.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/model/figures.h"

/* Identity 0 is all that lacks the property. */
struct key {
    uint64_t identity;
    const char *name;
    uint64_t number;
};

static const struct key no_key = {0, NULL, VMS_UNKNOWN};

static bool is_about_stacks(enum vms_group_by by)
{
    return by == VMS_BY_STACK || by == VMS_BY_FUNCTION || by == VMS_BY_IMAGE;
}

static void add(struct vms_ledger *ledger, struct key key, const struct vms_model_process *process,
                const struct vms_total *total)
{
    bool mapping = total->kind == VMS__BLOCK_KIND__MAPPING;
    uint64_t *place = vms_map_at(&ledger->account_of_key, key.identity << 1 | mapping);
    if (!*place) {
        vms_vec_push(&ledger->accounts, (struct vms_account){0});
        *place = ledger->accounts.count;
    }
    struct vms_account *account = &ledger->accounts.items[*place - 1];
    if (!account->present || total->bytes > account->heaviest) {
        account->subject = (struct vms_subject){.by = ledger->by,
                                                .known = key.identity != 0,
                                                .mapping = mapping,
                                                .name = key.name,
                                                .number = key.number,
                                                .process = process,
                                                .leaf = process->leaf_of_stack.items[total->stack]};
        account->heaviest = total->bytes;
    }
    account->present = true;
    struct vms_balance *balance = &account->balance;
    balance->bytes = vms_add(balance->bytes, total->bytes);
    balance->blocks = vms_add(balance->blocks, total->count);
    balance->variance += total->variance;
    balance->age_ns +=
        total->mean_age_ns && total->count != VMS_UNKNOWN ? (double)total->mean_age_ns * (double)total->count : NAN;
}

/* It is known by the `length` bytes at `part` of its name. */
static struct key key_by_part(struct vms_ledger *ledger, const char *name, const char *part, size_t length)
{
    return (struct key){vms_intern(&ledger->names, part, length, NULL), vms_intern_text(&ledger->names, name),
                        VMS_UNKNOWN};
}

static struct key name_key(struct vms_ledger *ledger, const char *name)
{
    return name ? key_by_part(ledger, name, name, strlen(name)) : no_key;
}

/* A thread or process keeps its name across a restart, but not its id. */
static struct key task_key(struct vms_ledger *ledger, const char *name, uint64_t id)
{
    if (id == VMS_UNKNOWN || (name && ledger->matching.across_builds))
        return name_key(ledger, name);
    struct key key = key_by_part(ledger, name, (const char *)&id, sizeof id);
    key.number = id;
    return key;
}

static struct key process_key(struct vms_ledger *ledger, const struct vms_model_process *process)
{
    return task_key(ledger, process->info->name ? process->info->name : "?", process->info->pid);
}

static struct key site_key(struct vms_ledger *ledger, const struct vms_model_process *process, uint32_t leaf)
{
    if (!leaf)
        return no_key;
    const struct vms_model_frame *frame = vms_node_frame(process, vms_call_site(ledger->wrappers, process, leaf));
    if (ledger->by == VMS_BY_IMAGE) {
        const char *path = frame->image ? frame->image->path : NULL;
        return path ? key_by_part(ledger, path, vms_basename(path), strlen(vms_basename(path))) : no_key;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer buffer = {0};
    vms_frame_name(frame, &buffer);
    const char *name = vms_buffer_text(&buffer);
    return key_by_part(ledger, name, name, vms_stable_name_length(name));
}

static struct key key_of_total(struct vms_ledger *ledger, const struct vms_model_process *process,
                               const uint32_t *paths, const struct vms_total *total)
{
    uint32_t leaf = process->leaf_of_stack.items[total->stack];
    if (paths)
        return (struct key){paths[leaf], NULL, VMS_UNKNOWN};
    if (ledger->by == VMS_BY_PROCESS)
        return process_key(ledger, process);
    if (ledger->by == VMS_BY_CLASS)
        return name_key(ledger, process->classes.items[total->block_class]);
    return site_key(ledger, process, leaf);
}

static void post_totals(struct vms_ledger *ledger, const struct vms_model_process *process)
{
    VMS_AUTO_FREE uint32_t *paths = ledger->by == VMS_BY_STACK ? vms_matching_paths(&ledger->matching, process) : NULL;
    struct vms_total seen = {0};
    VMS_EACH(total, &process->totals) {
        bool is_heap = total->kind == VMS__BLOCK_KIND__MALLOC;
        if (is_heap || (total->kind == VMS__BLOCK_KIND__MAPPING && is_about_stacks(ledger->by)))
            add(ledger, key_of_total(ledger, process, paths, total), process, total);
        if (is_heap) {
            seen.bytes = vms_add(seen.bytes, total->bytes);
            seen.count = vms_add(seen.count, total->count);
        }
    }
    /* The accounts add up to the heap, even where its source itemised only a part. */
    if (!vms_process_has_heap(process) || process->heap->bytes <= seen.bytes)
        return;
    uint64_t blocks = process->heap->blocks;
    struct vms_total rest = {.bytes = process->heap->bytes - seen.bytes,
                             .count = blocks != VMS_UNKNOWN && blocks > seen.count ? blocks - seen.count : VMS_UNKNOWN};
    add(ledger, key_of_total(ledger, process, paths, &rest), process, &rest);
}

static void post_regions(struct vms_ledger *ledger, const struct vms_model_process *process)
{
    VMS_EACH(region, &process->regions) {
        struct vms_model_region share = vms_region_share(process, region);
        uint64_t bytes =
            ledger->without_file_cache ? vms_region_weight_without_file_cache(&share) : vms_region_weight(&share);
        add(ledger, name_key(ledger, region->type ? region->type : vms_category_name(region->category)), process,
            &(struct vms_total){.bytes = bytes, .count = region->count});
    }
}

static void post_footprint(struct vms_ledger *ledger, const struct vms_model_process *process)
{
    uint64_t bytes = vms_process_footprint_share(process);
    if (bytes != VMS_UNKNOWN)
        add(ledger, process_key(ledger, process), process, &(struct vms_total){.bytes = bytes, .count = VMS_UNKNOWN});
}

static void post_groups(struct vms_ledger *ledger, const struct vms_grouping *blocks)
{
    VMS_EACH(group, &blocks->groups) {
        struct key key = no_key;
        if (group->known && ledger->by == VMS_BY_SIZE)
            key = (struct key){group->number + 1, NULL, group->number};
        else if (group->known)
            key = task_key(ledger, group->name, group->number);
        add(ledger, key, group->process,
            &(struct vms_total){.bytes = group->bytes, .count = group->blocks, .variance = group->variance});
    }
}

void vms_ledger_post(struct vms_ledger *ledger, const struct vms_model *model, const struct vms_grouping *blocks)
{
    VMS_EACH(account, &ledger->accounts) {
        account->balance = (struct vms_balance){0};
        account->present = false;
    }
    if (blocks) {
        post_groups(ledger, blocks);
        return;
    }
    VMS_EACH(process, &model->processes) {
        if (ledger->by == VMS_BY_REGION)
            post_regions(ledger, *process);
        else if (ledger->by == VMS_BY_FOOTPRINT)
            post_footprint(ledger, *process);
        else
            post_totals(ledger, *process);
    }
}

void vms_ledger_deinit(struct vms_ledger *ledger)
{
    vms_matching_deinit(&ledger->matching);
    vms_vec_deinit(&ledger->accounts);
    vms_map_deinit(&ledger->account_of_key);
    vms_interner_deinit(&ledger->names);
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

bool vms_ledger_sums_heap(enum vms_group_by by)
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

bool vms_ledger_suits(enum vms_group_by by, const struct vms_model *model, const struct vms_grouping *blocks)
{
    if (by == VMS_BY_PROCESS && needs_footprints(model))
        return false;
    if (vms_ledger_sums_heap(by) && !model->summary->heap->bytes)
        return true;
    if (blocks)
        return vms_grouping_knows_any(blocks);
    VMS_EACH(process, &model->processes) {
        if (process_suits(by, *process))
            return true;
    }
    return false;
}
