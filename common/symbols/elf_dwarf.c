/* Hands the sections of an ELF file to the reader in dwarf/. */
#include "common/base/memory.h"
#include "common/symbols/dwarf/dwarf.h"
#include "common/symbols/elf.h"

static struct vms_reader dwarf_section(const void *elf, const char *name)
{
    VMS_AUTO_FREE char *full_name = vms_format(".%s", name);
    struct vms_reader section = {0};
    vms_elf_section(elf, full_name, &section);
    return section;
}

struct vms_debug_info *vms_elf_plain_debug_info(int fd)
{
    VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
    if (!vms_elf_parse_file(fd, &elf))
        return NULL;
    VMS_EACH(section, &elf.sections) {
        if (section->compressed)
            return NULL;
    }
    return vms_dwarf_open(dwarf_section, &elf);
}
