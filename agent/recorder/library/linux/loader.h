/* Loaded ELF images, as the dynamic loader knows them. */
#pragma once

#include <link.h>
#include <stddef.h>

#include "agent/recorder/abi/table.h"

struct vms_loaded {
    const char *name; /* the loader's own copy, which it frees on unloading; empty for the executable */
    uintptr_t bias;
    const ElfW(Phdr) * segments;
    size_t segment_count;       /* 0 if they cannot be found */
    uintptr_t start, end;       /* only then */
    const uint8_t *frame_index; /* its .eh_frame_hdr, or NULL */
};

/* False for an address in no image. It takes no lock from glibc 2.35 on. */
bool vms_loader_find(uintptr_t address, struct vms_loaded *out);
/* The same for an image that need only be mapped. False if its segments cannot be found. */
bool vms_loader_examine(const struct link_map *image, struct vms_loaded *out);
/* Everything but the path. */
void vms_loader_describe(const struct vms_loaded *loaded, struct vms_table_image *image);
/* An absolute path if one can be had: the name, or one made in `buffer`. */
const char *vms_loader_path(const struct vms_loaded *loaded, char *buffer, size_t size);

/* Pages of an image that are writable for a moment. Zeroed is none. */
struct vms_opening {
    uintptr_t start, size;
    long protection;
};

/* Makes the address writable, and with it the rest of its segment. */
bool vms_loader_open(const struct vms_loaded *loaded, const void *address, struct vms_opening *out);
void vms_loader_close(const struct vms_opening *opening);
