/* The inside of a Linux target, for the sources in this folder. */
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

struct vms_cached_symbols {
    struct vms_code_image image;
    struct vms_symbols *symbols;
};

struct vms_target {
    struct vms_proc proc;
    int maps, smaps, pagemap, memory, root, executable; /* each -1 if it was refused */
    struct vms_error why_no_maps, why_no_pagemap, why_no_memory;
    VMS_VEC(struct vms_module) modules;
    bool modules_listed; /* so the next listing must look again */
    VMS_VEC(struct vms_cached_symbols) symbols;
    struct vms_arena arena;
};

/* images.c. Scanning finds the modules and opens their files, but reads nothing in them; examining does. */
bool vms_target_scan_modules(struct vms_target *target, struct vms_error *err);
void vms_target_examine_modules(struct vms_target *target);
void vms_target_close_modules(struct vms_target *target);
/* A new descriptor of the very file that is mapped, or -1. */
int vms_target_open_module(const struct vms_target *target, const struct vms_module *module);
