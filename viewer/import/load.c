#include "viewer/import/load.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/model/figures.h"
#include "viewer/model/gaps.h"
#include "viewer/output/labels.h"

bool vms_read_model(struct vms_series *series, size_t index, struct vms_block_visitor *visitor, struct vms_model *model,
                    struct vms_error *err)
{
    uint32_t parts = VMS_CORE_ONLY;
    if (visitor && visitor->block)
        parts |= VMS_PART_BIT(VMS_PART_BLOCKS);
    if (visitor && visitor->contents)
        parts |= VMS_PART_BIT(VMS_PART_CONTENTS);
    return vms_series_read(series, index, parts, vms_model_init(model, visitor), err);
}

bool vms_read_each_model(struct vms_series *series, struct vms_model_consumer *consumer, struct vms_error *err)
{
    size_t lost = 0;
    for (size_t i = series->first; i < series->end; i++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        if (vms_read_model(series, i, consumer->begin ? consumer->begin(consumer) : NULL, &model, err))
            consumer->add(consumer, i, &model);
        else if (!vms_series_skip_lost(series, &lost, err))
            return false;
    }
    vms_series_note_lost(series, lost);
    return true;
}

/* The entry that says why no block is listed. Others with the same `what` are about blocks that the heap leaves out. */
static const Vms__Missing *why_blocks_are_unlisted(const struct vms_model *model)
{
    VMS_EACH(process, &model->processes) {
        const char *source = (*process)->heap ? (*process)->heap->source : NULL;
        VMS_EACH(missing, &(*process)->missing) {
            if (vms_text_equal((*missing)->what, "blocks") &&
                vms_gap_effect(*missing, source, VMS_METRIC_HEAP) != VMS_GAP_TOO_LOW)
                return *missing;
        }
    }
    return NULL;
}

static const Vms__Missing *find_reason(const struct vms_model *model, const char *what)
{
    /* The recorder knows threads, but keeps them with the blocks. */
    bool needs_blocks = !strcmp(what, "blocks") || (!strcmp(what, "threads") && model->summary->process->recorded);
    const Vms__Missing *missing = needs_blocks ? why_blocks_are_unlisted(model) : NULL;
    return missing ? missing : vms_model_find_missing(model, what);
}

bool vms_fail_missing(const struct vms_series *series, const struct vms_model *model, const char *what,
                      const char *fallback_hint, struct vms_error *err)
{
    const Vms__Missing *missing = find_reason(model, what);
    const char *why = missing ? vms_or(missing->why, "") : "";
    const char *hint = vms_or(missing ? missing->hint : NULL, vms_or(fallback_hint, vms_model_record_hint(model)));
    vms_fail(err, VMS_ERR_NOT_FOUND, hint, "snapshot %s lacks the %s%s%s", series->word, what, *why ? ": " : "", why);
    return series->remote && vms_blame_agent(series->remote->name, err);
}

bool vms_require_heap(const struct vms_series *series, const struct vms_model *model, struct vms_error *err)
{
    size_t without = model->processes.count - vms_model_count_heaps(model);
    if (without == model->processes.count)
        return vms_fail_missing(series, model, "heap", NULL, err);
    if (without)
        vms_print_note("this leaves out %zu of %zu processes, whose heap is unknown; `show` says why", without,
                       model->processes.count);
    return true;
}

bool vms_require_heap_or_mappings(const struct vms_series *series, const struct vms_model *model, struct vms_error *err)
{
    if (!vms_model_has_only_mappings(model))
        return vms_require_heap(series, model, err);
    vms_print_note("the heap is unknown, so this has only raw mappings; `show` says why");
    return true;
}
