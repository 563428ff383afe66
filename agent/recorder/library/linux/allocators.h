/* The loaded allocators, and where their code lies. */
#pragma once

#include <link.h>
#include <stdbool.h>

bool vms_image_is_c_library(const struct link_map *image);
/* Whether it is the C library, or a library that is nothing but an allocator. */
bool vms_image_is_allocator(const struct link_map *image);
/* Whether it defines a name such as mi_malloc or mallocx. */
bool vms_image_has_allocator_names(const struct link_map *image);

/* False if there is no room. */
bool vms_allocators_add(const struct link_map *image, uintptr_t code_start, uintptr_t code_end);
/* False if that was no allocator's link_map. */
bool vms_allocators_remove(const void *image);
/* Whether more than one has been loaded at a time. The C library counts. */
bool vms_allocators_are_several(void);

bool vms_allocators_or_c_library_have(uintptr_t address);
/* Whether it is code of an allocator other than the C library, whose functions never call each other through a hook. */
bool vms_allocators_have(const void *address);
/* The same, if its library is nothing but an allocator. */
bool vms_allocators_own(const void *address);
