/* Takes one process's snapshot, each part from the best source that the process allows. */
#pragma once

#include "agent/broker/attach.h"
#include "agent/capture/source.h"

/* What a caller that captures one process again and again keeps in between: its handles and symbols. Zeroed is empty.
 */
struct vms_capture_cache {
    struct vms_target *target;
    const struct vms_source *region_source, *heap_source;
    bool has_regions, has_heap; /* whether those have been chosen */
    uint64_t heap_cost_ns;      /* as in StoredSnapshot, of the latest capture */
};

void vms_capture_cache_deinit(struct vms_capture_cache *cache);

/* For the doctor: one source takes the place of one of the lists of agent/sources/sources.h. */
struct vms_source_trial {
    const struct vms_source *const *replaced;
    const struct vms_source *source;
    /* The outcome. The code of `why` is 0 if it gave no reason. */
    bool was_used;
    struct vms_error why;
};

struct vms_capture_options {
    bool with_contents;
    /* Regions and images only. */
    bool omit_heap;
    /* Says that this is why. */
    bool is_light_watch;
    /* Marks each block as reachable or lost, for which it pauses the process. If it cannot, "leaks" are missing. */
    bool find_leaks;
    /* What would bring much swapped memory back in is missing instead. */
    bool spares_swap;
    /* Optional. Takes CPU samples in place of the regions and the heap, and keeps them if the process exits. */
    const struct vms_sampling *sampling;
    /* Takes the regions from a source that does not pause the process, if there is one, though it be a poorer one. */
    bool avoid_pauses;
    /* Adds the proportional figures that a sum over several processes needs, unless `description` has them. */
    bool with_shares;
    /* Optional. At this time of vms_monotonic_ns the system's tools are stopped, and what they would give is missing.
     */
    uint64_t deadline_ns;
    /* Optional. The process as it is now, from a broker. */
    Vms__ProcessInfo *description;
    /* Optional. Of vmclient, for hints that name it after sudo. */
    const char *client_path;
    /* A root caller gives up its privileges, for good, once it holds its handles. */
    bool drop_privileges;
    /* Optional. A later capture fails if it gets other sources than the first, since the privileges may be gone. */
    struct vms_capture_cache *cache;
    struct vms_source_trial *trial; /* optional */
    /* Optional. A target that outlasts several captures, and keeps the symbols that they share. */
    struct vms_target *symbol_cache;
};

/* Writes the Process element and all that belongs to it; the caller writes the header and the end. What cannot be had
 * becomes a "missing" entry. It fails if the process exits, or if nothing at all can be read of it. */
bool vms_capture_process(const Vms__Process *process, const struct vms_capture_options *options,
                         struct vms_builder *builder, struct vms_error *err);

/* A process that we may not inspect counts as not recorded. */
enum vms_recording_kind vms_recording_kind_of(const Vms__Process *process);
