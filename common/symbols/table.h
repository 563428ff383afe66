/* The inside of vms_symbols, which the reader of each file format fills in. Addresses here are the linker's. */
#pragma once

#include "common/base/map.h"
#include "common/symbols/ranges.h"
#include "common/symbols/reader.h"
#include "common/symbols/symbols.h"

/* Lines and inlined functions. Make it the first member of the reader's own struct. */
struct vms_debug_info {
    /* Appends as vms_symbols_lookup does, but leaves names mangled. */
    void (*lookup)(struct vms_debug_info *info, uint64_t address, vms_locations *out);
    void (*destroy)(struct vms_debug_info *info);
};

struct vms_symbols {
    uint64_t link_address; /* of the image's first byte */
    vms_ranges code, data; /* see vms_symbols_add */
    struct vms_reader names;
    bool names_have_underscore;        /* as Mach-O puts before each */
    struct vms_debug_info *debug_info; /* owned; may be NULL */
    VMS_VEC(int) files;                /* descriptors to close at the end */

    struct vms_interner raw_names;
    VMS_VEC(char *) readable_names; /* of each raw name */
    struct vms_buffer scratch;
};

struct vms_symbols *vms_symbols_create(uint64_t link_address);
/* `name` is an offset in `names`, read when first needed. Of several names for one range the highest rank wins. Sort
 * both lists afterwards. */
void vms_symbols_add(vms_ranges *list, uint64_t address, uint64_t size, uint32_t name, uint32_t rank);
/* Whether a C++, Rust or Swift compiler made the name. */
bool vms_is_mangled(const char *name);
