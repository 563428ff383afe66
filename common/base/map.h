/* Hash tables; zeroed is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/vec.h"

/* From any 64-bit key to a 64-bit value. */
struct vms_map {
    struct vms_map_slot *slots;
    size_t count, capacity;
    uint64_t value_of_zero; /* key 0 marks an empty slot, so its value lives here */
};

/* The key's value, which starts as 0. The pointer lasts until the next call. */
uint64_t *vms_map_at(struct vms_map *map, uint64_t key);
/* 0 if absent. */
uint64_t vms_map_get(const struct vms_map *map, uint64_t key);
void vms_map_deinit(struct vms_map *map);

struct vms_interned {
    const void *data; /* followed by a NUL, and stable */
    size_t size;
    uint32_t same_hash; /* the id of an earlier entry, or 0 */
};

/* Numbers distinct byte strings 1, 2, 3... in order of first appearance. */
struct vms_interner {
    VMS_VEC(struct vms_interned) entries; /* entry `id` is items[id - 1] */
    struct vms_map by_hash;
    struct vms_arena arena;
};

/* `added` may be NULL. */
uint32_t vms_intern(struct vms_interner *interner, const void *data, size_t size, bool *added);
/* The one stored copy of `text`; NULL stays NULL. */
const char *vms_intern_text(struct vms_interner *interner, const char *text);
void vms_interner_deinit(struct vms_interner *interner);
