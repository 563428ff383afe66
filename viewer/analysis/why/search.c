#include "viewer/analysis/why/search.h"

#include <stddef.h>
#include <string.h>

#include "common/base/text.h"

#define LONGEST_DELAY (3600 * VMS_SECOND)

struct vms_searched_bytes {
    uint64_t lost, reachable;
};

static bool is_about(const struct vms_finding *finding, const struct vms_model_process *process, enum vms_clue clue)
{
    return finding->cause == VMS_CAUSE_HEAP && finding->clue == clue && finding->process->pid == process->info->pid &&
           finding->process->start == vms_process_start(process->info);
}

static void count(struct vms_why_search *search, const struct vms_finding *finding, Vms__LeakState state,
                  uint64_t bytes)
{
    struct vms_searched_bytes *searched = &search->searched[finding - search->why->findings.items];
    uint64_t *sum = state == VMS__LEAK_STATE__REACHABLE ? &searched->reachable : &searched->lost;
    *sum = vms_add(*sum, state == VMS__LEAK_STATE__NOT_SCANNED ? 0 : bytes);
}

static bool count_block(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                        const struct vms_block *block, struct vms_error *err)
{
    (void)err;
    struct vms_why_search *search = (void *)((char *)visitor - offsetof(struct vms_why_search, sizes));
    VMS_EACH(finding, &search->why->findings) {
        if (finding->size == block->size && !block->block_class && is_about(finding, process, VMS_CLUE_SIZE))
            count(search, finding, block->leak, block->size);
    }
    return true;
}

/* Blocks are slow to read, and only sizes need them. */
static struct vms_block_visitor *begin_snapshot(struct vms_model_consumer *consumer)
{
    struct vms_why_search *search = (struct vms_why_search *)consumer;
    memset(search->searched, 0, search->why->findings.count * sizeof *search->searched);
    VMS_EACH(finding, &search->why->findings) {
        if (finding->cause == VMS_CAUSE_HEAP && finding->clue == VMS_CLUE_SIZE)
            return &search->sizes;
    }
    return NULL;
}

static void count_totals(struct vms_why_search *search, const struct vms_model_process *process)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer site = {0};
    VMS_EACH(total, &process->totals) {
        uint32_t leaf = process->leaf_of_stack.items[total->stack];
        if (total->kind != VMS__BLOCK_KIND__MALLOC)
            continue;
        site.size = 0;
        if (leaf)
            vms_name_call_site(search->why->tracks->wrappers, process, leaf, &site);
        VMS_EACH(finding, &search->why->findings) {
            if ((is_about(finding, process, VMS_CLUE_CALL_SITE) &&
                 vms_text_equal(finding->name, vms_buffer_text(&site))) ||
                (is_about(finding, process, VMS_CLUE_CLASS) &&
                 vms_text_equal(finding->name, process->classes.items[total->block_class])))
                count(search, finding, total->leak, total->bytes);
        }
    }
}

static void add_snapshot(struct vms_model_consumer *consumer, size_t index, const struct vms_model *model)
{
    (void)index;
    struct vms_why_search *search = (struct vms_why_search *)consumer;
    if (model->summary->header->time_ns - search->why->tracks->last->header->time_ns > LONGEST_DELAY)
        return;
    VMS_EACH(process, &model->processes)
        count_totals(search, *process);
    for (size_t i = 0; i < search->why->findings.count; i++) {
        struct vms_finding *finding = &search->why->findings.items[i];
        const struct vms_searched_bytes *searched = &search->searched[i];
        if (searched->lost > finding->gained / 2)
            finding->cause = VMS_CAUSE_LOST;
        else if (searched->reachable > finding->gained / 2)
            finding->cause = VMS_CAUSE_HELD;
    }
}

struct vms_model_consumer *vms_why_search_init(struct vms_why_search *search, struct vms_why *why)
{
    *search = (struct vms_why_search){{begin_snapshot, add_snapshot},
                                      {.block = count_block},
                                      why,
                                      vms_alloc(why->findings.count + 1, sizeof *search->searched)};
    return &search->consumer;
}

void vms_why_search_deinit(struct vms_why_search *search)
{
    free(search->searched);
}
