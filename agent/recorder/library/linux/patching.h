/* The calls to allocators that the library's exported names would miss: by an allocator's own
 * names, from a plugin that was opened with RTLD_DEEPBIND, and through dlsym.
 *
 * Exporting more names would show a program allocators that it does not have. So each allocator's own symbols are
 * pointed at hooks instead, and every later lookup finds those. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

/* For the images that the program started with. `main_allocator` has the malloc that the hooks call. */
void vms_patching_prepare(const struct link_map *main_allocator);
/* The same in a running program, where nothing is bound to the library's exported names, so those are patched in too.
 * The caller holds the loader's lock. */
void vms_patching_prepare_late(const struct link_map *main_allocator);

/* The loader's own use of the heap shows when an image has been mapped but not yet relocated, and when it has gone.
 * `record` is the block if it has the shape of the loader's record of a new image, and else NULL. */
void vms_patching_notice_allocation(const struct link_map *record);
void vms_patching_notice_free(const void *block);
