#include "common/snapshot/summary.h"

#include <string.h>

#include "common/base/text.h"

/* A summary has to fit in one reply, however many processes it covers. */
enum { MOST_MISSING = 64 };

#define ADD_KNOWN(message, field, value) VMS_SET_KNOWN(message, field, vms_add_known((message)->field, value))

void vms_summary_complete(Vms__Summary *summary, struct vms_arena *arena)
{
    if (!summary->header)
        summary->header = vms_message_new(arena, &vms__header__descriptor);
    if (!summary->process)
        summary->process = vms_message_new(arena, &vms__process__descriptor);
    if (!summary->heap)
        summary->heap = vms_message_new(arena, &vms__heap__descriptor);
    if (!summary->regions)
        summary->regions = vms_message_new(arena, &vms__region_total__descriptor);
    if (!summary->regions->sum)
        summary->regions->sum = vms_message_new(arena, &vms__region__descriptor);
}

/* Several processes may have different sources: "recorder+heap". */
static void add_source(struct vms_arena *arena, char **sources, const char *source)
{
    if (source && !*sources)
        *sources = vms_arena_strdup(arena, source);
    else if (source && !strstr(*sources, source) && strlen(*sources) < 256)
        *sources = vms_arena_format(arena, "%s+%s", *sources, source);
}

static void add_use(struct vms_region_use *sum, struct vms_region_use use, uint64_t (*add)(uint64_t, uint64_t))
{
    *sum = (struct vms_region_use){add(sum->resident, use.resident), add(sum->dirty, use.dirty),
                                   add(sum->swapped, use.swapped)};
}

static void add_region(struct vms_region_sums *sums, const Vms__Region *region, uint64_t count)
{
    sums->count = vms_add(sums->count, count);
    sums->size = vms_add(sums->size, region->size);
    add_use(&sums->whole, (struct vms_region_use){region->resident, region->dirty, region->swapped}, vms_add);
    add_use(&sums->share, vms_region_proportional_use(region), vms_add);
}

static void close_process(struct vms_summarizer *summarizer)
{
    const struct vms_region_sums *sums = summarizer->listed.count ? &summarizer->listed : &summarizer->totalled;
    Vms__RegionTotal *regions = summarizer->summary->regions;
    if (summarizer->has_regions) {
        ADD_KNOWN(regions, count, sums->count);
        ADD_KNOWN(regions->sum, size, sums->size);
        ADD_KNOWN(regions->sum, resident, sums->whole.resident);
        ADD_KNOWN(regions->sum, dirty, sums->whole.dirty);
        ADD_KNOWN(regions->sum, swapped, sums->whole.swapped);
        add_use(&summarizer->proportional.regions, sums->share, vms_add_known);
    }
    summarizer->listed = summarizer->totalled = (struct vms_region_sums){0};
    summarizer->has_regions = false;
}

static void add_process(struct vms_summarizer *summarizer, const Vms__Process *process)
{
    Vms__Summary *summary = summarizer->summary;
    if (!summary->process_count) {
        Vms__Process brief = *process;
        brief.n_argv = brief.n_outside = 0;
        summary->process = vms_message_copy(&summarizer->arena, &brief);
    }
    VMS_SET(summary, process_count, summary->process_count + 1);
    ADD_KNOWN(summary, footprint, process->footprint);
    for (size_t i = 0; i < process->n_outside; i++)
        ADD_KNOWN(summary, outside_bytes, process->outside[i]->bytes);
    struct vms_proportional_sums *proportional = &summarizer->proportional;
    proportional->footprint = vms_add_known(proportional->footprint, process->proportional_footprint);
    proportional->incomplete |= process->proportional_footprint == VMS_UNKNOWN;
}

static void add_footprint_parts(Vms__FootprintParts *sum, const Vms__FootprintParts *parts)
{
    ADD_KNOWN(sum, heap, parts->heap);
    ADD_KNOWN(sum, slack, parts->slack);
    ADD_KNOWN(sum, mappings, parts->mappings);
    ADD_KNOWN(sum, stacks, parts->stacks);
    ADD_KNOWN(sum, files, parts->files);
    ADD_KNOWN(sum, shared, parts->shared);
    ADD_KNOWN(sum, recorder, parts->recorder);
}

static void add_share_of_heap(struct vms_summarizer *summarizer, const Vms__Heap *heap)
{
    struct vms_proportional_sums *sums = &summarizer->proportional;
    const Vms__FootprintParts *whole = heap->footprint_parts, *share = heap->proportional_parts;
    uint64_t extra_bytes = heap->extra_bytes, overlap = heap->inherited_bytes;
    if (whole && share) {
        add_footprint_parts(&sums->parts, share);
        overlap = whole->heap - VMS_MIN(whole->heap, share->heap);
        if (extra_bytes != VMS_UNKNOWN)
            extra_bytes = VMS_MIN(extra_bytes, share->slack);
    } else if (summarizer->summary->process_count == 1) {
        overlap = VMS_UNKNOWN; /* the process that it inherited from is not here */
    }
    sums->extra_bytes = vms_add_known(sums->extra_bytes, extra_bytes);
    ADD_KNOWN(summarizer->summary, heap_overlap, overlap);
    summarizer->largest_heap = VMS_MAX(summarizer->largest_heap, vms_add_known(0, heap->bytes));
}

/* The others that map a heap's pages may be outside the snapshot, or have no blocks on them. However the heaps overlap,
 * they hold no less than the largest. */
static void limit_overlap(struct vms_summarizer *summarizer)
{
    Vms__Summary *summary = summarizer->summary;
    if (summary->process_count < 2 || summary->heap->bytes == VMS_UNKNOWN)
        VMS_SET_KNOWN(summary, heap_overlap, VMS_UNKNOWN);
    else if (summary->has_heap_overlap)
        summary->heap_overlap = VMS_MIN(summary->heap_overlap, summary->heap->bytes - summarizer->largest_heap);
}

static void add_heap(struct vms_summarizer *summarizer, const Vms__Heap *heap)
{
    Vms__Heap *sum = summarizer->summary->heap;
    add_source(&summarizer->arena, &sum->source, heap->source);
    ADD_KNOWN(sum, blocks, heap->blocks);
    ADD_KNOWN(sum, bytes, heap->bytes);
    if (!summarizer->summary->header->at_each_end)
        ADD_KNOWN(sum, peak_bytes, heap->peak_bytes);
    else if (heap->peak_bytes + 1 > sum->peak_bytes + 1) /* unknown wraps to the smallest */
        VMS_SET(sum, peak_bytes, heap->peak_bytes);
    ADD_KNOWN(sum, extra_bytes, heap->extra_bytes);
    ADD_KNOWN(sum, stack_bytes, heap->stack_bytes);
    ADD_KNOWN(sum, mapping_bytes, heap->mapping_bytes);
    ADD_KNOWN(sum, recorder_bytes, heap->recorder_bytes);
    ADD_KNOWN(sum, paused_ns, heap->paused_ns);
    if (heap->classes_sought)
        VMS_SET(sum, classes_sought, true);
    if (heap->sample_interval > sum->sample_interval)
        VMS_SET(sum, sample_interval, heap->sample_interval);
    if (heap->variance > 0)
        VMS_SET(sum, variance, sum->variance + heap->variance);
    if (heap->footprint_parts && !sum->footprint_parts)
        sum->footprint_parts = vms_message_new(&summarizer->arena, &vms__footprint_parts__descriptor);
    if (heap->footprint_parts)
        add_footprint_parts(sum->footprint_parts, heap->footprint_parts);
    add_share_of_heap(summarizer, heap);
}

/* One process alone counts its shared pages in full, as the system does. */
static void count_each_page_once(struct vms_summarizer *summarizer)
{
    Vms__Summary *summary = summarizer->summary;
    const struct vms_proportional_sums *sums = &summarizer->proportional;
    if (summary->process_count < 2 || sums->incomplete)
        return;
    VMS_SET(summary, proportional, true);
    VMS_SET_KNOWN(summary, footprint, sums->footprint);
    VMS_SET_KNOWN(summary->regions->sum, resident, sums->regions.resident);
    VMS_SET_KNOWN(summary->regions->sum, dirty, sums->regions.dirty);
    VMS_SET_KNOWN(summary->regions->sum, swapped, sums->regions.swapped);
    VMS_SET_KNOWN(summary->heap, extra_bytes, sums->extra_bytes);
    if (summary->heap->footprint_parts)
        *summary->heap->footprint_parts = sums->parts;
}

static void add_missing(struct vms_summarizer *summarizer, const Vms__Missing *missing)
{
    Vms__Summary *summary = summarizer->summary;
    for (size_t i = 0; i < summary->n_missing; i++)
        if (vms_text_equal(summary->missing[i]->what, missing->what) &&
            vms_text_equal(summary->missing[i]->why, missing->why))
            return;
    if (summary->n_missing > MOST_MISSING)
        return;
    Vms__Missing more = VMS__MISSING__INIT;
    more.what = vms_borrow("more");
    more.why = vms_borrow("the summary has no room for all that is missing");
    more.hint = vms_borrow("look at one process at a time, with --process");
    Vms__Missing *copy = vms_message_copy(&summarizer->arena, summary->n_missing < MOST_MISSING ? missing : &more);
    VMS_APPEND(&summarizer->arena, summary, missing, copy);
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)err;
    struct vms_summarizer *summarizer = (struct vms_summarizer *)sink;
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_HEADER:
        vms_arena_reset(&summarizer->arena);
        summarizer->summary = vms_message_new(&summarizer->arena, &vms__summary__descriptor);
        summarizer->summary->header = vms_message_copy(&summarizer->arena, element->header);
        vms_summary_complete(summarizer->summary, &summarizer->arena);
        summarizer->largest_heap = 0;
        summarizer->proportional = (struct vms_proportional_sums){.footprint = VMS_UNKNOWN,
                                                                  .extra_bytes = VMS_UNKNOWN,
                                                                  .regions = {VMS_UNKNOWN, VMS_UNKNOWN, VMS_UNKNOWN},
                                                                  .parts = VMS__FOOTPRINT_PARTS__INIT};
        break;
    case VMS__ELEMENT__KIND_PROCESS:
        close_process(summarizer);
        add_process(summarizer, element->process);
        break;
    case VMS__ELEMENT__KIND_END:
        close_process(summarizer);
        count_each_page_once(summarizer);
        limit_overlap(summarizer);
        break;
    case VMS__ELEMENT__KIND_REGION_SOURCE:
        summarizer->has_regions = true;
        add_source(&summarizer->arena, &summarizer->summary->region_source, element->region_source->source);
        break;
    case VMS__ELEMENT__KIND_REGION:
        add_region(&summarizer->listed, element->region, 1);
        break;
    case VMS__ELEMENT__KIND_REGION_TOTAL:
        add_region(&summarizer->totalled, element->region_total->sum, element->region_total->count);
        break;
    case VMS__ELEMENT__KIND_HEAP:
        add_heap(summarizer, element->heap);
        break;
    case VMS__ELEMENT__KIND_MISSING:
        add_missing(summarizer, element->missing);
        break;
    default:
        break;
    }
    return true;
}

struct vms_sink *vms_summarizer_init(struct vms_summarizer *summarizer)
{
    *summarizer = (struct vms_summarizer){.sink = {put}};
    return &summarizer->sink;
}

void vms_summarizer_deinit(struct vms_summarizer *summarizer)
{
    vms_arena_deinit(&summarizer->arena);
}
