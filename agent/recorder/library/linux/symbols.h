/* The dynamic symbols of loaded images, read where they lie. dlsym would do, but it takes the loader's lock and
 * allocates, and a hook may have been called from inside the program's allocator. */
#pragma once

#include <link.h>
#include <stddef.h>

struct vms_symbols {
    const struct link_map *image;
    ElfW(Sym) * items;
    const char *names;
    const uint32_t *gnu_hash, *hash;
    const ElfW(Half) * versions;
};

/* The image need only be mapped, and not yet relocated. */
struct vms_symbols vms_symbols_of(const struct link_map *image);
/* The image's definition, in its default version if it has one; or NULL. */
ElfW(Sym) * vms_symbols_find(const struct vms_symbols *symbols, const char *name);

/* The first definition in this image or one that was loaded after it, or NULL. `definer` may be NULL. */
void *vms_dynamic_symbols_search(const struct link_map *first, const char *name, const struct link_map **definer);
const struct link_map *vms_symbols_executable(void);
const struct link_map *vms_symbols_recorder(void);
/* Without its folder. */
const char *vms_symbols_file_name(const struct link_map *image);

/* Visits each word of a relocated image that holds a symbol's address, or will once it is first called through. */
typedef void vms_reference_visitor(const struct link_map *image, uintptr_t *word, const char *name);
void vms_symbols_each_reference(const struct link_map *image, vms_reference_visitor *visit);
