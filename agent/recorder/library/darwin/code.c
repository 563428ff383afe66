/* dyld calls on_add and on_remove one at a time, while hooks on any thread read the list without a lock. An image
 * enters the table only when a stack first has a frame in it. */
#include "agent/recorder/library/darwin/code.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#include <malloc/malloc.h>
#include <string.h>

enum { MOST_IMAGES = 8192, CACHE_BITS = 15 };

struct text {
    _Atomic uint64_t start, end; /* `end` is stored last, and is 0 while the place is free */
};

struct image {
    const struct mach_header *header;
    const char *path; /* dyld's, for as long as the image is loaded */
    uint8_t uuid[16];
    bool has_uuid;
    uint32_t index; /* in the table, under image_lock */
};

static struct text texts[MOST_IMAGES];
static struct image images[MOST_IMAGES];
static _Atomic uint32_t places_used;
static uint64_t allocator_start, allocator_size;

/* Frames, by a hash of their address. */
static _Atomic uint64_t cache[1 << CACHE_BITS];
static atomic_bool cache_is_used;

static void clear_cache(void)
{
    if (!atomic_exchange(&cache_is_used, false))
        return;
    for (size_t i = 0; i < sizeof cache / sizeof *cache; i++)
        atomic_store_explicit(&cache[i], 0, memory_order_relaxed);
}

/* Returns the __TEXT segment, or NULL. dyld has checked the commands. */
static const struct segment_command_64 *read_commands(const struct mach_header *header, struct image *image)
{
    const struct segment_command_64 *text = NULL;
    const char *at = (const char *)header + sizeof(struct mach_header_64);
    for (uint32_t i = 0; i < header->ncmds; i++) {
        const struct load_command *command = (const void *)at;
        const struct segment_command_64 *segment = (const void *)at;
        if (command->cmd == LC_SEGMENT_64 && strncmp(segment->segname, "__TEXT", sizeof segment->segname) == 0)
            text = segment;
        if (command->cmd == LC_UUID) {
            memcpy(image->uuid, ((const struct uuid_command *)command)->uuid, sizeof image->uuid);
            image->has_uuid = true;
        }
        at += command->cmdsize;
    }
    return text;
}

static void on_add(const struct mach_header *header, intptr_t slide)
{
    struct image image = {.header = header};
    const struct segment_command_64 *text = read_commands(header, &image);
    uint32_t used = atomic_load(&places_used), place = 0;
    while (place < used && atomic_load(&texts[place].end))
        place++;
    if (!text || place == MOST_IMAGES)
        return;
    uint64_t start = text->vmaddr + (uint64_t)slide;
    Dl_info info;
    image.path = dladdr((const void *)(uintptr_t)start, &info) && info.dli_fname ? info.dli_fname : "";
    images[place] = image;
    atomic_store(&texts[place].start, start);
    atomic_store(&texts[place].end, start + text->vmsize);
    atomic_store(&places_used, used + (place == used));
    if (!allocator_size && ((uintptr_t)malloc_zone_malloc & VMS_CODE_ADDRESS_MASK) - start < text->vmsize) {
        allocator_start = start;
        allocator_size = text->vmsize;
    }
    clear_cache();
}

static void on_remove(const struct mach_header *header, intptr_t slide)
{
    (void)slide;
    for (uint32_t place = 0; place < atomic_load(&places_used); place++)
        if (images[place].header == header)
            atomic_store(&texts[place].end, 0);
    clear_cache();
}

/* Every main thread's stack ends in dyld, which does not announce itself. */
static void add_dyld(const void *in_dyld)
{
    Dl_info info;
    if (!dladdr(in_dyld, &info) || !info.dli_fbase)
        return;
    const struct mach_header *header = info.dli_fbase;
    const struct segment_command_64 *text =
        header->magic == MH_MAGIC_64 ? read_commands(header, &(struct image){0}) : NULL;
    if (text)
        on_add(header, (intptr_t)((uintptr_t)header - text->vmaddr));
}

void vms_code_prepare(const void *in_dyld)
{
    add_dyld(in_dyld);
    _dyld_register_func_for_add_image(on_add);
    _dyld_register_func_for_remove_image(on_remove);
}

void vms_code_forget_indices(void)
{
    for (uint32_t place = 0; place < atomic_load(&places_used); place++)
        images[place].index = 0;
    atomic_store(&cache_is_used, true);
    clear_cache();
}

bool vms_code_is_allocator(uint64_t address)
{
    return address - allocator_start < allocator_size;
}

static uint32_t index_of(struct vms_writer *writer, struct image *image, uint64_t start, uint64_t end)
{
    struct vms_table_image entry = {
        .load_address = start, .start = start, .end = end, .build_id_size = image->has_uuid ? sizeof image->uuid : 0};
    memcpy(entry.build_id, image->uuid, sizeof image->uuid);
    vms_lock_take(&writer->image_lock);
    if (!image->index)
        image->index = vms_images_add(writer, &entry, image->path);
    uint32_t index = image->index;
    vms_lock_release(&writer->image_lock);
    return index;
}

VMS_SLOW_PATH static uint64_t find_frame(struct vms_writer *writer, uint64_t address)
{
    for (uint32_t place = 0, used = atomic_load(&places_used); place < used; place++) {
        uint64_t end = atomic_load_explicit(&texts[place].end, memory_order_acquire);
        uint64_t start = atomic_load_explicit(&texts[place].start, memory_order_acquire);
        /* The second look at `end` shows that both bounds are one image's. */
        if (start < address && address <= end && atomic_load(&texts[place].end) == end)
            return address | (uint64_t)index_of(writer, &images[place], start, end) << VMS_TABLE_ADDRESS_BITS;
    }
    return address;
}

uint64_t vms_code_frame(struct vms_writer *writer, uint64_t address)
{
    _Atomic uint64_t *slot = &cache[address * VMS_GOLDEN_RATIO >> (64 - CACHE_BITS)];
    uint64_t frame = atomic_load_explicit(slot, memory_order_relaxed);
    if (VMS_RARELY((frame & VMS_TABLE_ADDRESS_MASK) != address)) {
        frame = find_frame(writer, address);
        atomic_store_explicit(slot, frame, memory_order_relaxed);
        atomic_store(&cache_is_used, true);
    }
    return frame;
}
