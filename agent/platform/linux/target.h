/* A live process on Linux, as a target. */
#pragma once

#include "agent/platform/linux/procfs.h"
#include "agent/platform/platform.h"
#include "common/symbols/symbols.h"

/* An executable mapping of a file, or the vdso. */
struct vms_module {
    uint64_t start, end, file_offset, device, inode;
    uint64_t header_start, header_end; /* the mapping of the file's first bytes, if there is one */
    const char *path;
    bool deleted;
    int fd; /* the very file that is mapped, or -1 */

    bool examined;
    uint64_t load_address;
    uint64_t image_end; /* with its .bss; 0 if unknown */
    struct vms_build_id build_id;
};
typedef VMS_VEC(struct vms_module) vms_modules;

struct vms_cached_symbols {
    struct vms_code_image image;
    struct vms_symbols *symbols;
};

struct vms_live_process {
    struct vms_target target;
    struct vms_proc proc;
    int maps, smaps, pagemap, memory, root, executable; /* each -1 if it was refused */
    struct vms_error why_no_maps, why_no_pagemap, why_no_memory;
    int yama_scope; /* if that is why there is no memory, and otherwise 0 */
    vms_modules modules;
    bool modules_are_fresh; /* they have been scanned, but not yet listed */
    /* What the source of regions has read, for as long as that is open. The kernel is slow to print a map. */
    const struct vms_memory_map *known_map;
    uint64_t pages_in_known_map;
    VMS_VEC(struct vms_cached_symbols) symbols;
    struct vms_arena arena;
};

/* memory_map.c. The first reads smaps, scans the modules in it, and makes it the known map. */
bool vms_target_read_known_map(struct vms_target *target, struct vms_memory_map *map, struct vms_error *err);
bool vms_live_memory_map(struct vms_target *target, enum vms_map_request request, struct vms_memory_map *map,
                         struct vms_error *err);

/* pages.c */
bool vms_live_page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                          struct vms_error *why);

/* yama.c. Looks at a refusal of the memory. */
void vms_target_explain_yama(struct vms_target *target);

/* images.c. Scanning finds the modules and opens their files, but reads nothing in them; examining does. */
bool vms_target_scan_modules(struct vms_target *target, struct vms_error *err);
void vms_target_scan_modules_in(struct vms_target *target, const struct vms_memory_map *map);
void vms_target_examine_modules(struct vms_target *target);
void vms_target_close_modules(struct vms_target *target);
/* A new descriptor of the very file that is mapped, or -1. */
int vms_target_open_module(const struct vms_target *target, const struct vms_module *module);
bool vms_live_images(struct vms_target *target, vms_code_images *out, struct vms_error *err);
int vms_live_open_image(struct vms_target *target, const struct vms_code_image *image);
struct vms_symbols *vms_live_symbols(struct vms_target *target, const struct vms_code_image *image,
                                     struct vms_error *why);
