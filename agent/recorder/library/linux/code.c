#include "agent/recorder/library/linux/code.h"

#include <limits.h>
#include <sys/auxv.h>

#include "agent/recorder/library/linux/loader.h"

enum { FIRST_SLOTS = 1 << 10, MOST_IMAGES = 1 << 16, FORGOTTEN = 1 };

/* The images that have been seen in a stack and are still loaded. */
struct vms_code_images {
    char path[PATH_MAX]; /* these two are here, since the program's stack may be small */
    struct vms_table_image described;
    size_t count;
    struct loaded_image {
        const char *name;
        uint32_t index;
    } items[MOST_IMAGES];
};

static struct code_range {
    uintptr_t start, size;
} loader, recorder;

static struct code_range code_of(const struct vms_table_image *image)
{
    return (struct code_range){image->start, image->end - image->start};
}

static struct code_range code_around(uintptr_t address)
{
    struct vms_loaded loaded;
    struct vms_table_image image = {0};
    if (vms_loader_find(address, &loaded))
        vms_loader_describe(&loaded, &image);
    return code_of(&image);
}

static bool has_code_at(struct code_range code, uintptr_t address)
{
    return address - code.start < code.size;
}

void vms_code_prepare(void)
{
    uintptr_t base = getauxval(AT_BASE); /* 0 if the loader was run as the program */
    loader = code_around(base ? base : _r_debug.r_ldbase);
    recorder = code_around((uintptr_t)vms_code_prepare);
}

bool vms_code_is_loader(const void *address)
{
    return VMS_RARELY(has_code_at(loader, (uintptr_t)address));
}

bool vms_code_is_recorder(const void *address)
{
    return has_code_at(recorder, (uintptr_t)address);
}

/* The slot that holds the address, or NULL. */
static const struct vms_code_slot *find(const struct vms_code_cache *cache, uint64_t address)
{
    for (size_t i = vms_code_home(address, cache->mask);; i = (i + 1) & cache->mask) {
        uint64_t frame = atomic_load_explicit(&cache->slots[i].frame, memory_order_acquire);
        if (!frame)
            return NULL;
        if ((frame & VMS_TABLE_ADDRESS_MASK) == address)
            return &cache->slots[i];
    }
}

static void insert(struct vms_code_cache *cache, struct vms_code_site site)
{
    size_t i = vms_code_home(site.frame, cache->mask);
    while (atomic_load_explicit(&cache->slots[i].frame, memory_order_relaxed) > FORGOTTEN)
        i = (i + 1) & cache->mask;
    cache->used += !atomic_load_explicit(&cache->slots[i].frame, memory_order_relaxed);
    cache->slots[i].rule = site.rule;
    atomic_store_explicit(&cache->slots[i].frame, site.frame, memory_order_release);
}

/* The cache, with room for one more, or NULL. The caller holds image_lock. */
static struct vms_code_cache *cache_with_room(struct vms_writer *writer)
{
    struct vms_code_cache *old = atomic_load(&writer->code_cache);
    if (old && old->used < old->mask / 4)
        return old;
    size_t count = old ? 2 * (old->mask + 1) : FIRST_SLOTS, bytes = count * sizeof(struct vms_code_slot);
    struct vms_code_images *images = old ? old->images : vms_private_take(writer, sizeof *images, PATH_MAX);
    struct vms_code_slot *slots = images ? vms_private_take(writer, bytes, bytes) : NULL;
    struct vms_code_cache *cache = slots ? vms_private_take(writer, sizeof *cache, sizeof *cache) : NULL;
    if (!cache)
        return NULL;
    *cache = (struct vms_code_cache){.slots = slots, .mask = count - 1, .images = images};
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->slots[i].frame > FORGOTTEN)
            insert(cache, (struct vms_code_site){old->slots[i].frame, old->slots[i].rule});
    atomic_store(&writer->code_cache, cache);
    return cache;
}

VMS_SLOW_PATH static const struct vms_code_cache *first_cache(struct vms_writer *writer)
{
    vms_lock_take(&writer->image_lock);
    const struct vms_code_cache *cache = cache_with_room(writer);
    vms_lock_release(&writer->image_lock);
    return cache;
}

const struct vms_code_cache *vms_code_cache(struct vms_writer *writer)
{
    const struct vms_code_cache *cache = atomic_load_explicit(&writer->code_cache, memory_order_acquire);
    return VMS_RARELY(!cache) ? first_cache(writer) : cache;
}

static struct loaded_image *find_image(struct vms_code_images *images, const void *name)
{
    for (size_t i = 0; i < images->count; i++)
        if (images->items[i].name == name)
            return &images->items[i];
    return NULL;
}

/* The executable and the kernel's own image may share an empty name, so the address is checked too. */
VMS_OWN_FRAME static uint32_t index_of(struct vms_writer *writer, struct vms_code_images *images,
                                       const struct vms_loaded *loaded, uint64_t address)
{
    const struct vms_table_image *recorded = vms_area_start(writer, VMS_AREA_IMAGES);
    const struct loaded_image *known = find_image(images, loaded->name);
    if (known && has_code_at(code_of(&recorded[known->index]), address))
        return known->index;
    vms_loader_describe(loaded, &images->described);
    uint32_t index =
        vms_images_add(writer, &images->described, vms_loader_path(loaded, images->path, sizeof images->path));
    if (index && !known && images->count < MOST_IMAGES)
        images->items[images->count++] = (struct loaded_image){loaded->name, index};
    return index;
}

VMS_OWN_FRAME static struct vms_rule rule_at(const uint8_t *frame_index, uintptr_t call)
{
    return vms_cfi_rule(frame_index, call);
}

/* Code in no image is not cached, since nothing tells when it goes. */
VMS_SLOW_PATH static struct vms_code_site learn(struct vms_writer *writer, uint64_t return_address)
{
    struct vms_code_site site = {return_address, VMS_FRAME_POINTER_RULE};
    uintptr_t call = return_address - 1;
    struct vms_loaded loaded;
    if (!vms_loader_find(call, &loaded))
        return site;
    vms_lock_take(&writer->image_lock);
    if (VMS_CACHED_RULES)
        site.rule = rule_at(loaded.frame_index, call);
    site.rule.in_recorder = has_code_at(recorder, call);
    struct vms_code_cache *cache = cache_with_room(writer);
    uint64_t image = cache ? index_of(writer, cache->images, &loaded, call) : 0;
    site.frame |= image << VMS_TABLE_ADDRESS_BITS;
    if (image && !find(cache, return_address))
        insert(cache, site);
    vms_lock_release(&writer->image_lock);
    return site;
}

VMS_SLOW_PATH struct vms_code_site vms_code_search(struct vms_writer *writer, uint64_t return_address)
{
    const struct vms_code_slot *slot =
        find(atomic_load_explicit(&writer->code_cache, memory_order_acquire), return_address);
    return slot ? (struct vms_code_site){slot->frame, slot->rule} : learn(writer, return_address);
}

static void forget_image(struct vms_code_cache *cache, const void *name)
{
    struct loaded_image *image = find_image(cache->images, name);
    if (!image)
        return;
    for (size_t i = 0; i <= cache->mask; i++)
        if (cache->slots[i].frame >> VMS_TABLE_ADDRESS_BITS == image->index)
            cache->slots[i].frame = FORGOTTEN;
    *image = cache->images->items[--cache->images->count];
}

void vms_code_notice_free(struct vms_writer *writer, const void *block)
{
    vms_lock_take(&writer->image_lock);
    if (writer->code_cache)
        forget_image(writer->code_cache, block);
    vms_lock_release(&writer->image_lock);
}
