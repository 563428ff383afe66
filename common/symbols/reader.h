/* Bounded access to untrusted bytes, wherever they are: in a file, or in the memory of a process. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"

struct vms_reader {
    /* Returns how many bytes it read before the first that it could not. */
    size_t (*read)(void *context, uint64_t position, void *data, size_t size);
    void *context;
    uint64_t start, size; /* the window that offsets count in */
};

/* Opens a regular file to read, or returns -1 with errno. It never waits for a FIFO. `folder` is as for openat. */
int vms_open_regular_file(int folder, const char *path);
/* Borrows the descriptor. */
struct vms_reader vms_reader_of_file(int fd);
/* A part of the window, cut to fit in it. */
struct vms_reader vms_reader_slice(const struct vms_reader *reader, uint64_t offset, uint64_t size);

/* All or nothing. */
bool vms_reader_read(const struct vms_reader *reader, uint64_t offset, void *data, size_t size);
/* Replaces `out`, which grows only as bytes arrive: a false size costs no memory. */
bool vms_reader_load(const struct vms_reader *reader, uint64_t offset, uint64_t size, struct vms_buffer *out);
/* The text that ends at the next NUL, kept in `storage`. NULL if it is unreadable or absurdly long. */
char *vms_reader_text(const struct vms_reader *reader, uint64_t offset, struct vms_buffer *storage);
