#include "common/base/map.h"

#include <string.h>

struct vms_map_slot {
    uint64_t key, value;
};

static uint64_t mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static struct vms_map_slot *find_slot(const struct vms_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = mix(key) & mask;
    while (map->slots[index].key && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

static void grow(struct vms_map *map)
{
    struct vms_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = vms_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *find_slot(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint64_t *vms_map_at(struct vms_map *map, uint64_t key)
{
    if (!key)
        return &map->value_of_zero;
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    struct vms_map_slot *slot = find_slot(map, key);
    map->count += !slot->key;
    slot->key = key;
    return &slot->value;
}

uint64_t vms_map_get(const struct vms_map *map, uint64_t key)
{
    if (!key)
        return map->value_of_zero;
    return map->capacity ? find_slot(map, key)->value : 0;
}

void vms_map_deinit(struct vms_map *map)
{
    free(map->slots);
    *map = (struct vms_map){0};
}

static uint64_t hash_bytes(const char *data, size_t size)
{
    uint64_t hash = mix(size + 1);
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, data + at, VMS_MIN(sizeof word, size - at));
        hash = mix(hash ^ word);
    }
    return hash;
}

uint32_t vms_intern(struct vms_interner *interner, const void *data, size_t size, bool *added)
{
    uint64_t *newest = vms_map_at(&interner->by_hash, hash_bytes(data, size));
    if (added)
        *added = false;
    for (uint32_t id = (uint32_t)*newest; id; id = interner->entries.items[id - 1].same_hash) {
        const struct vms_interned *entry = &interner->entries.items[id - 1];
        if (entry->size == size && (!size || !memcmp(entry->data, data, size)))
            return id;
    }
    struct vms_interned entry = {vms_arena_copy(&interner->arena, data, size), size, (uint32_t)*newest};
    vms_vec_push(&interner->entries, entry);
    *newest = interner->entries.count;
    if (added)
        *added = true;
    return (uint32_t)*newest;
}

const char *vms_intern_text(struct vms_interner *interner, const char *text)
{
    if (!text)
        return NULL;
    uint32_t id = vms_intern(interner, text, strlen(text), NULL);
    return interner->entries.items[id - 1].data;
}

void vms_interner_deinit(struct vms_interner *interner)
{
    vms_vec_deinit(&interner->entries);
    vms_map_deinit(&interner->by_hash);
    vms_arena_deinit(&interner->arena);
}
