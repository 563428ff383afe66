/* Little-endian ELF programs and libraries, of 32 or 64 bits, read on any system. */
#pragma once

#include "common/symbols/reader.h"
#include "common/symbols/symbols.h"

struct vms_elf_segment {
    uint64_t address, size, file_offset, file_size;
    bool executable;
};

struct vms_elf_section {
    uint32_t name, type, link;
    uint64_t offset, size;
    bool compressed;
};

/* Zeroed is empty. */
struct vms_elf {
    struct vms_reader reader;
    bool wide;
    uint64_t link_address, size; /* of the whole image in memory */
    struct vms_build_id build_id;
    VMS_VEC(struct vms_elf_segment) segments;
    VMS_VEC(struct vms_elf_section) sections; /* none if they are out of reach, as in a loaded image */
    struct vms_reader section_names;
};

/* False if it is not such a file. */
bool vms_elf_parse(const struct vms_reader *reader, struct vms_elf *elf);
/* The same for an open file, or for -1. */
bool vms_elf_parse_file(int fd, struct vms_elf *elf);
void vms_elf_deinit(struct vms_elf *elf);
/* False if the file has no such section, or only its header. */
bool vms_elf_section(const struct vms_elf *elf, const char *name, struct vms_reader *out);
/* From its full symbol table, else from its exported symbols. They use the reader for as long as they live. */
struct vms_symbols *vms_elf_symbol_table(const struct vms_elf *elf);
bool vms_elf_has_full_symbol_table(const struct vms_elf *elf);

/* Where an image's files may be. */
struct vms_elf_origin {
    struct vms_build_id build_id;
    const char *path;
    int root; /* a folder to try as "/" before our own, or -1 */
};

/* Opens the file at an absolute path under either root, if it has the origin's build id. Otherwise -1. */
int vms_elf_open_matching(const struct vms_elf_origin *origin, const char *path);
/* The best symbols from the file, which the caller knows to be the image's, and from its separate debug file. Takes
 * the descriptor, which is -1 if only a debug file can help. NULL if there is neither. */
struct vms_symbols *vms_elf_symbols(int fd, const struct vms_elf_origin *origin);

/* Through the reader in dwarf/, which needs no library. NULL if the file has none, or has it compressed. */
struct vms_debug_info *vms_elf_plain_debug_info(int fd);
/* linux/ and darwin/ implement this. Borrows the descriptor; NULL if the file has none or the system cannot read it. */
struct vms_debug_info *vms_elf_debug_info(int fd, const struct vms_elf_origin *origin);
/* Opens the file with that build id in the system's folder of debug files, or returns -1. */
int vms_elf_open_by_build_id(const struct vms_elf_origin *origin);
/* Opens the debug file that the image's .gnu_debuglink names, or returns -1. */
int vms_elf_open_by_debug_link(const struct vms_elf *elf, const struct vms_elf_origin *origin);
