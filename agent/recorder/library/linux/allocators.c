#include "agent/recorder/library/linux/allocators.h"

#include <string.h>

#include "agent/recorder/library/linux/symbols.h"

enum { MOST_ALLOCATORS = 16 };

/* Changed only before the program has threads, or under the loader's lock. */
static struct allocator {
    const struct link_map *image; /* NULL if the place is free */
    _Atomic uintptr_t start, size;
    bool is_c_library, is_dedicated;
} allocators[MOST_ALLOCATORS];
static _Atomic size_t places_used;

static const struct allocator *allocator_at(uintptr_t address)
{
    for (size_t i = 0, used = places_used; i < used; i++)
        if (address - allocators[i].start < allocators[i].size)
            return &allocators[i];
    return NULL;
}

bool vms_allocators_have(const void *address)
{
    const struct allocator *allocator = allocator_at((uintptr_t)address);
    return allocator && !allocator->is_c_library;
}

bool vms_allocators_own(const void *address)
{
    return vms_allocators_have(address) && allocator_at((uintptr_t)address)->is_dedicated;
}

bool vms_image_is_c_library(const struct link_map *image)
{
    return strncmp(vms_symbols_file_name(image), "libc.so", strlen("libc.so")) == 0;
}

static bool defines(const struct link_map *image, const char *name)
{
    struct vms_symbols symbols = vms_symbols_of(image);
    return vms_symbols_find(&symbols, name) != NULL;
}

bool vms_image_has_allocator_names(const struct link_map *image)
{
    static const char *const names[] = {"mi_malloc", "tc_malloc",  "je_malloc",
                                        "mallocx",   "je_mallocx", "scalable_malloc"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (defines(image, names[i]))
            return true;
    return false;
}

/* An allocator that is built into a larger library takes calls from inside it, which no hook could see. Its memory
 * shows as raw mappings. */
bool vms_image_is_allocator(const struct link_map *image)
{
    return vms_image_is_c_library(image) || (strstr(vms_symbols_file_name(image), "malloc") &&
                                             (defines(image, "malloc") || vms_image_has_allocator_names(image)));
}

bool vms_allocators_or_c_library_have(uintptr_t address)
{
    return allocator_at(address) != NULL;
}

bool vms_allocators_are_several(void)
{
    return places_used > 1;
}

bool vms_allocators_add(const struct link_map *image, uintptr_t code_start, uintptr_t code_end)
{
    size_t place = 0;
    while (place < places_used && allocators[place].image)
        place++;
    if (place == MOST_ALLOCATORS)
        return false;
    allocators[place].image = image;
    allocators[place].is_c_library = vms_image_is_c_library(image);
    allocators[place].is_dedicated = vms_image_is_allocator(image);
    allocators[place].start = code_start;
    allocators[place].size = code_end - code_start;
    places_used += place == places_used;
    return true;
}

bool vms_allocators_remove(const void *image)
{
    bool found = false;
    for (size_t i = 0; i < places_used; i++) {
        if (allocators[i].image == image) {
            allocators[i].size = 0;
            allocators[i].image = NULL;
            found = true;
        }
    }
    return found;
}
