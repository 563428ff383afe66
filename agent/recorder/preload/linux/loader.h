/* Loaded ELF images, as the dynamic loader knows them. */
#pragma once

#include <link.h>
#include <stddef.h>

#include "agent/recorder/table.h"

struct vms_loaded {
    const char *name; /* the loader's own copy, which it frees on unloading; empty for the executable */
    uintptr_t bias;
    const ElfW(Phdr) * segments;
    size_t segment_count;
};

/* False for an address in no image. It takes no lock from glibc 2.35 on. */
bool vms_loader_find(uintptr_t address, struct vms_loaded *out);
/* Its .eh_frame_hdr, or NULL. */
const uint8_t *vms_loader_frame_index(const struct vms_loaded *loaded);
/* Everything but the path. */
struct vms_table_image vms_loader_describe(const struct vms_loaded *loaded);
/* An absolute path if one can be had: the name, or one made in `buffer`. */
const char *vms_loader_path(const struct vms_loaded *loaded, char *buffer, size_t size);
