/* Figures that several views derive from a snapshot. */
#pragma once

#include "viewer/model/model.h"

enum { VMS_CATEGORY_COUNT = VMS__CATEGORY__SYSTEM + 1 };

/* Adds the region's count and sizes to `sum`, in which each becomes unknown if the region's is. */
void vms_region_accumulate(struct vms_model_region *sum, const struct vms_model_region *region);
/* The memory that it takes up, resident or swapped; its virtual size if neither is known, else 0. For ranking. */
uint64_t vms_region_weight(const struct vms_model_region *region);
/* That, without the pages that a file can give back: its clean ones, and those that are dirty only in the page cache.
 */
uint64_t vms_region_weight_without_file_cache(const struct vms_model_region *region);
/* The region as it counts in a sum over the snapshot's processes. */
struct vms_model_region vms_region_share(const struct vms_model_process *process,
                                         const struct vms_model_region *region);
/* Fills `sums` with the categories that occur, heaviest first, and returns how many do. */
size_t vms_model_categories(const struct vms_model *model, struct vms_model_region sums[VMS_CATEGORY_COUNT]);

/* The process's part of the summary's footprint. */
uint64_t vms_process_footprint_share(const struct vms_model_process *process);
/* Whether its sums count a shared page once for each process, which makes them upper bounds. */
bool vms_summary_is_plain_sum(const Vms__Summary *summary);

bool vms_process_has_heap(const struct vms_model_process *process);
/* Whether no process has a heap but some have raw mappings, as in a program with a built-in malloc. */
bool vms_model_has_only_mappings(const struct vms_model *model);
/* The snapshot's own word on why it lacks `what`, or NULL. */
const Vms__Missing *vms_model_find_missing(const struct vms_model *model, const char *what);
/* How to get what only the recorder knows. The agent says so where `vmagent run` would not accept the program. */
const char *vms_process_record_hint(const struct vms_model_process *process);
const char *vms_model_record_hint(const struct vms_model *model);

/* The heap, with the allocator's overhead and the stacks where the source counts them. Unknown if the heap is. */
uint64_t vms_summary_total(const Vms__Summary *summary);
/* Whether its heap counts more blocks than the `listed` ones, as when `leaks` names only those that are lost. */
bool vms_process_omits_blocks(const struct vms_model_process *process, size_t listed);
/* Whether the summary has an entry for `what` among the things that are missing. */
bool vms_summary_lacks(const Vms__Summary *summary, const char *what);
/* How many of its processes have a known heap. */
size_t vms_model_count_heaps(const struct vms_model *model);
/* The bytes of the heap that the blocks which a visitor has seen stand for. */
uint64_t vms_model_listed_bytes(const struct vms_model *model);
