/* The encoding of pprof's Profile message: gzipped protobuf, written a field at a time so that a profile of millions
 * of blocks is never in memory. The first failure sticks. */
#pragma once

#include <zlib.h>

#include "common/base/map.h"
#include "viewer/export/output.h"

struct vms_pprof_stream {
    struct vms_export_output *out;
    z_stream zlib;
    struct vms_buffer plain;
    struct vms_interner texts;
    VMS_VEC(uint64_t) index_of_text;
    uint64_t text_count;
    struct vms_error failure;
};

void vms_pprof_stream_init(struct vms_pprof_stream *stream, struct vms_export_output *out);
void vms_pprof_stream_deinit(struct vms_pprof_stream *stream);

void vms_pb_varint(struct vms_buffer *message, uint64_t value);
/* Leaves out 0 and VMS_UNKNOWN. */
void vms_pb_number(struct vms_buffer *message, unsigned field, uint64_t value);
/* Adds `inner` as a field, and empties it. */
void vms_pb_nest(struct vms_buffer *message, unsigned field, struct vms_buffer *inner);

/* The index of a text in the string table; 0 for NULL. The second is for one that will not come again. */
uint64_t vms_pprof_text(struct vms_pprof_stream *stream, const char *text);
uint64_t vms_pprof_unique_text(struct vms_pprof_stream *stream, const char *text);
/* Adds a message to the profile, and empties it. */
void vms_pprof_put(struct vms_pprof_stream *stream, unsigned field, struct vms_buffer *message);
bool vms_pprof_stream_check(const struct vms_pprof_stream *stream, struct vms_error *err);
bool vms_pprof_stream_finish(struct vms_pprof_stream *stream, struct vms_error *err);
