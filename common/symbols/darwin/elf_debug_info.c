#include "common/symbols/elf.h"

/* macOS has no libdw, so an ELF file gives the names in its symbol table, without lines. */
struct vms_debug_info *vms_elf_debug_info(int fd, const struct vms_elf_origin *origin)
{
    (void)fd;
    (void)origin;
    return NULL;
}
