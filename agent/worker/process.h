/* Takes one process's snapshot, each part from the best source that the process allows. */
#pragma once

#include "agent/capture/source.h"

/* What a caller that captures one process again and again keeps in between: its handles and symbols. Zeroed is empty.
 */
struct vms_capture_cache {
    struct vms_target *target;
    const struct vms_source *region_source, *heap_source;
    uint64_t count;
};

void vms_capture_cache_deinit(struct vms_capture_cache *cache);

struct vms_capture_options {
    bool with_contents;
    /* Regions and images only. */
    bool omit_heap;
    /* Marks each block as reachable or lost, for which it pauses the process. If it cannot, "leaks" are missing. */
    bool find_leaks;
    /* What would bring much swapped memory back in is missing instead. */
    bool spares_swap;
    /* Optional. Takes CPU samples in place of the regions and the heap, and keeps them if the process exits. */
    const struct vms_sampling *sampling;
    /* Takes the regions from a source that does not pause the process, if there is one, though it be a poorer one. */
    bool avoid_pauses;
    /* Adds the proportional figures that a sum over several processes needs. */
    bool with_shares;
    /* Optional. At this time of vms_monotonic_ns the system's tools are stopped, and what they would give is missing.
     */
    uint64_t deadline_ns;
    /* A root caller becomes the target's user, for good, once it holds its handles. */
    bool drop_privileges;
    /* Optional. A later capture fails if it gets other sources than the first, since the privileges may be gone. */
    struct vms_capture_cache *cache;
    /* Optional. A target that outlasts several captures, and keeps the symbols that they share. */
    struct vms_target *symbol_cache;
};

/* Writes the Process element and all that belongs to it; the caller writes the header and the end. What cannot be had
 * becomes a "missing" entry. It fails if the process exits, or if nothing at all can be read of it. */
bool vms_capture_process(const Vms__Process *process, const struct vms_capture_options *options,
                         struct vms_builder *builder, struct vms_error *err);
/* Whether a source with one of the names in this text pauses its target. */
bool vms_capture_source_pauses(const char *names);
/* Whether one walks the heap of a target that keeps running. */
bool vms_capture_source_walks(const char *names);
