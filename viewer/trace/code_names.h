/* The function at an address in a traced program's code. Zeroed is empty. */
#pragma once

#include "common/symbols/elf.h"
#include "viewer/analysis/space/access_state.h"

struct vms_traced_image {
    const char *path;
    uint64_t address, size, file_offset;
    struct vms_build_id build_id;
    bool is_opened;
    uint64_t load_address;
    struct vms_symbols *symbols; /* or NULL */
};

struct vms_code_names {
    VMS_VEC(struct vms_traced_image) images; /* the newest last */
    struct vms_arena arena;
    vms_locations locations;
};

void vms_code_names_deinit(struct vms_code_names *names);
/* Returns whether it is new, which may change what an address means. */
bool vms_code_names_add(struct vms_code_names *names, const Vms__Image *image);
/* Without an image if none holds the address. The texts last as long as `names`. */
struct vms_access_function vms_code_names_find(struct vms_code_names *names, uint64_t address);
