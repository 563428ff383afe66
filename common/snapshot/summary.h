/* A sink that adds a snapshot up. It needs only the core part, and starts afresh at each Header.
 *
 * Within a process, one region of unknown size makes that sum unknown. Across processes, sums cover those where the
 * figure is known, and `missing` says what the others lack. If there are several processes and all have
 * proportional figures, those are added up, so that each page counts once. */
#pragma once

#include "common/snapshot/shares.h"
#include "common/snapshot/sink.h"

struct vms_summarizer {
    struct vms_sink sink;
    /* Complete after the End, and valid until the next Header. Its sub-messages are never NULL then. */
    Vms__Summary *summary;
    struct vms_arena arena;
    struct vms_region_sums {
        uint64_t count, size;
        struct vms_region_use whole, share;
    } listed, totalled; /* of the current process */
    bool has_regions;
    uint64_t largest_heap;
    /* What takes the place of the plain sums at the End, unless a process lacks its share. */
    struct vms_proportional_sums {
        uint64_t footprint, extra_bytes;
        struct vms_region_use regions;
        Vms__FootprintParts parts;
        bool incomplete;
    } proportional;
};

struct vms_sink *vms_summarizer_init(struct vms_summarizer *summarizer);
void vms_summarizer_deinit(struct vms_summarizer *summarizer);

/* Gives a summary that came from a peer an empty sub-message wherever it has none. */
void vms_summary_complete(Vms__Summary *summary, struct vms_arena *arena);
