/* Snapshot files made without a process, for testing views. Any failure fails the test. */
#pragma once

#include "common/snapshot/builder.h"

/* Starts the file. One is made at a time. */
struct vms_builder *vms_test_file_begin(const char *path);
void vms_test_file_finish(void);

/* Each snapshot of a file is a begin, its processes, and an end. */
void vms_test_snapshot_begin(struct vms_builder *builder, bool with_contents);
void vms_test_snapshot_end(struct vms_builder *builder);
void vms_test_add_process(struct vms_builder *builder, uint64_t pid, const char *name, uint64_t footprint);
/* Closes a process's blocks and totals. */
void vms_test_add_heap(struct vms_builder *builder, uint64_t peak);

/* Functions of /opt/app/server, leaf first and separated by ";". "+1a" is a frame without a name at that offset. */
uint32_t vms_test_add_stack(struct vms_builder *builder, const char *functions);
/* `count` blocks like `first`, one after another. */
void vms_test_add_blocks(struct vms_builder *builder, struct vms_block first, size_t count);
