/* Many allocations with one lifetime; zeroed is empty. Pointers stay valid until the arena is reset or released. */
#pragma once

#include <stddef.h>

#include "common/base/memory.h"

struct vms_arena {
    struct vms_arena_chunk *chunk;
    size_t used; /* bytes handed out */
};

/* Zeroed, and aligned for 64-bit values. */
void *vms_arena_alloc(struct vms_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
/* Adds a NUL after the bytes. */
void *vms_arena_copy(struct vms_arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
/* NULL stays NULL. */
char *vms_arena_strdup(struct vms_arena *arena, const char *text);
char *vms_arena_format(struct vms_arena *arena, const char *format, ...) VMS_PRINTF(2) __attribute__((returns_nonnull));
/* Empties the arena but keeps its newest chunk for reuse. */
void vms_arena_reset(struct vms_arena *arena);
void vms_arena_deinit(struct vms_arena *arena);
