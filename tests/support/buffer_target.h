/* A target that is no process: its memory is in buffers. */
#pragma once

#include "agent/target/target.h"
#include "common/base/spans.h"

enum { VMS_TEST_PAGE = 4096, VMS_TEST_READ_WRITE = VMS_MAP_READ | VMS_MAP_WRITE };

struct vms_test_segment {
    struct vms_mapping mapping;
    uint8_t *bytes;
    uint8_t *states; /* of its pages; resident at first */
};

struct vms_test_buffer_target {
    struct vms_target target;
    VMS_VEC(struct vms_test_segment) segments;
    vms_code_images images;
    vms_spans reads; /* all that were asked for, in order */
};

/* Release it with vms_target_destroy. */
struct vms_test_buffer_target *vms_test_buffer_target_create(void);
/* Adds zeroed memory above all the earlier. A name that starts with a slash is a file's. It must outlast the target. */
struct vms_test_segment vms_test_add_segment(struct vms_test_buffer_target *buffer, uint64_t start, uint64_t size,
                                             unsigned flags, const char *name);
/* The word that holds this address, or NULL. */
uint64_t *vms_test_word_at(const struct vms_test_buffer_target *buffer, uint64_t address);
/* Returns how many bytes have been asked for, and starts again. */
uint64_t vms_test_take_bytes_read(struct vms_test_buffer_target *buffer);
