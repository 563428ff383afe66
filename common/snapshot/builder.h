/* How a source writes a snapshot. The builder assigns keys, packs rows into columns, splits what is long, sums blocks
 * into totals and counts for the end mark.
 *
 * Order: header; for each process, process and then the rest, with heap after its blocks and totals; end. Another
 * snapshot may follow. The first failure sticks and makes later calls do nothing, so a source checks only
 * vms_builder_check in long loops and vms_builder_end. Arguments are copied or used before the call returns. */
#pragma once

#include "common/base/map.h"
#include "common/base/vec.h"
#include "common/snapshot/columns.h"

struct vms_builder;
typedef VMS_VEC(uint32_t) vms_keys;

struct vms_builder *vms_builder_create(struct vms_sink *out);
void vms_builder_destroy(struct vms_builder *builder);
VMS_DEFINE_RELEASE(vms_builder)

/* False, with the reason, once the sink has failed. */
bool vms_builder_check(const struct vms_builder *builder, struct vms_error *err);

void vms_builder_header(struct vms_builder *builder, const Vms__Header *header);
void vms_builder_process(struct vms_builder *builder, const Vms__Process *process);
bool vms_builder_end(struct vms_builder *builder, struct vms_error *err);

/* `what` is a short noun, such as "heap", "stacks", "symbols" or "contents". */
void vms_builder_missing(struct vms_builder *builder, const char *what, const char *why, const char *hint);

void vms_builder_region_source(struct vms_builder *builder, const char *source);
/* Regions that start in this range, and are still to come, get the type "recorder". */
void vms_builder_recorder_memory(struct vms_builder *builder, uint64_t start, uint64_t end);
void vms_builder_region(struct vms_builder *builder, const Vms__Region *region);
void vms_builder_region_total(struct vms_builder *builder, const Vms__RegionTotal *total);

/* These return the definition's key. An equal definition within the process returns the same key again. */
uint32_t vms_builder_image(struct vms_builder *builder, const Vms__Image *image);
uint32_t vms_builder_frame(struct vms_builder *builder, const Vms__Frame *frame);
uint32_t vms_builder_thread(struct vms_builder *builder, uint64_t id, const char *name);
uint32_t vms_builder_class(struct vms_builder *builder, const char *name);
/* Always a new key. `frames` is leaf first, of any length; `caller` is the stack that continues it outwards, or 0. */
uint32_t vms_builder_stack(struct vms_builder *builder, const uint32_t *frames, size_t count, uint32_t caller);

/* Blocks compress best in order of address. Each also counts towards the totals. */
void vms_builder_block(struct vms_builder *builder, const struct vms_block *block);
/* From now on blocks only count towards the totals, and a process that has any gets a "missing" entry with these
 * texts, which must outlive the builder. */
void vms_builder_omit_blocks(struct vms_builder *builder, const char *why, const char *hint);
/* From now on each heap also gets totals by size. `kept` starts empty and lasts from one snapshot of a process to the
 * next, so that a size that grows stays among them. */
void vms_builder_keep_sizes(struct vms_builder *builder, struct vms_map *kept);
/* Counts towards those alone, for a source that knows the sizes of blocks that it does not list. */
void vms_builder_size(struct vms_builder *builder, uint64_t size, uint64_t count);
/* For memory whose blocks are not listed. The bytes are this stack's own, without those of stacks that it calls. */
void vms_builder_total(struct vms_builder *builder, const struct vms_total *total);
/* Adds to the time for which the process was stopped, which its heap then states. */
void vms_builder_paused(struct vms_builder *builder, uint64_t ns);
/* If its `bytes` is unset, that and an unset `blocks` become the sums of the blocks and totals given. If
 * regions and every block were given, it gets the parts of the footprint. */
void vms_builder_heap(struct vms_builder *builder, const Vms__Heap *heap);
/* The next piece, of any size, of the block at `address`. A block's pieces come together, from offset 0. */
void vms_builder_contents(struct vms_builder *builder, uint64_t address, uint64_t offset, const void *data,
                          size_t size);
/* The VMS_PAGE_ bits of consecutive pages, of at most 256 Ki at a time. */
void vms_builder_pages(struct vms_builder *builder, uint64_t address, const uint8_t *states, size_t count);
