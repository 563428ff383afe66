/* A two-way stream of bytes. Deadlines are on the monotonic clock; UINT64_MAX is never. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

/* The first member of each kind of stream. */
struct vms_stream {
    /* Both move at least one byte, or fail with VMS_ERR_TIMED_OUT or VMS_ERR_UNREACHABLE. */
    bool (*read)(struct vms_stream *stream, void *data, size_t size, uint64_t deadline, size_t *moved,
                 struct vms_error *err);
    bool (*write)(struct vms_stream *stream, const void *data, size_t size, uint64_t deadline, size_t *moved,
                  struct vms_error *err);
    void (*destroy)(struct vms_stream *stream);
};

/* Owns the socket from now on. */
struct vms_stream *vms_socket_stream_create(int fd);

uint64_t vms_deadline_after(uint64_t timeout_ns);
/* For poll and nng: rounded up, and -1 for never. */
int vms_milliseconds_until(uint64_t deadline);
bool vms_fail_timed_out(struct vms_error *err);
bool vms_fail_lost(struct vms_error *err, const char *reason);
