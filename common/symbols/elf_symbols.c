/* Puts together the symbols of an ELF image and those of its separate debug file. */
#include "common/base/file.h"
#include "common/symbols/elf.h"
#include "common/symbols/table.h"

struct vms_symbols *vms_elf_symbols(int fd, const struct vms_elf_origin *origin)
{
    VMS_SCOPED(vms_elf_deinit) struct vms_elf image = {0};
    VMS_SCOPED(vms_elf_deinit) struct vms_elf debug = {0};
    struct vms_reader dwarf;
    if (!vms_elf_parse_file(fd, &image))
        vms_close(&fd);

    int debug_fd = -1;
    if (!vms_elf_section(&image, ".debug_info", &dwarf)) {
        debug_fd = vms_elf_open_by_build_id(origin);
        if (debug_fd < 0)
            debug_fd = vms_elf_open_by_debug_link(&image, origin);
        if (!vms_elf_parse_file(debug_fd, &debug))
            vms_close(&debug_fd);
    }
    if (fd < 0 && debug_fd < 0)
        return NULL;

    struct vms_symbols *symbols =
        vms_elf_symbol_table(fd < 0 || vms_elf_has_full_symbol_table(&debug) ? &debug : &image);
    if (fd >= 0)
        symbols->link_address = image.link_address;
    symbols->debug_info = vms_elf_debug_info(debug_fd >= 0 ? debug_fd : fd, origin);
    vms_vec_push(&symbols->files, fd);
    vms_vec_push(&symbols->files, debug_fd);
    return symbols;
}
