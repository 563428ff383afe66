/* The exported symbols of an image, read from the process's memory. Its file may have been replaced. */
#pragma once

#include <elf.h>

#include "agent/target/target.h"

struct vms_loaded_elf {
    struct vms_target *target;
    uint64_t bias, code_end;
    bool code_has_own_pages;                 /* no other segment starts in its last page */
    uint64_t symbols, names, gnu_hash, hash; /* each 0 if it has none */
};

/* False if no 64-bit image is there. */
bool vms_loaded_elf_read(struct vms_target *target, uint64_t load_address, struct vms_loaded_elf *elf);
/* Any of the image's definitions of that name. */
bool vms_loaded_elf_find(const struct vms_loaded_elf *elf, const char *name, Elf64_Sym *symbol);
