#include "common/symbols/elf.h"

/* macOS has no libdw. */
struct vms_debug_info *vms_elf_debug_info(int fd, const struct vms_elf_origin *origin)
{
    (void)origin;
    return vms_elf_plain_debug_info(fd);
}
