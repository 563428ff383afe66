/* 64-bit little-endian Mach-O images, in files or in memory, read on any system. */
#pragma once

#include "common/symbols/reader.h"
#include "common/symbols/symbols.h"

enum { VMS_MACHO_X86_64 = 0x01000007, VMS_MACHO_ARM64 = 0x0100000c };

/* Addresses are the linker's: subtract `link_address` for an offset from the load address. */
struct vms_macho_segment {
    char name[17];
    uint64_t address, size, file_offset, file_size;
    bool executable, writable; /* as it is first mapped */
};

struct vms_macho_section {
    char name[17], segment[17];
    uint64_t address, size, file_offset;
    bool is_code;
};

/* A table in __LINKEDIT, by its offset in the file. */
struct vms_macho_table {
    uint64_t offset, size;
};

/* Zeroed is empty. */
struct vms_macho {
    struct vms_reader reader;
    bool loaded;
    uint64_t slide; /* if loaded: from the linker's addresses to the reader's */
    uint32_t cpu_type, cpu_subtype, file_type, flags;
    struct vms_build_id uuid;
    uint64_t link_address, text_size; /* of __TEXT, which starts with the header */
    VMS_VEC(struct vms_macho_segment) segments;
    VMS_VEC(struct vms_macho_section) sections;
    struct vms_macho_table symbols, names, function_starts, code_signature;
};

typedef VMS_VEC(struct vms_reader) vms_macho_slices;

/* Appends each architecture's part of a fat file, or the whole of any other file. */
void vms_macho_list_slices(const struct vms_reader *file, vms_macho_slices *out);
/* These are false if it is no such image, or if its load commands are damaged. */
bool vms_macho_parse(const struct vms_reader *slice, struct vms_macho *macho);
/* The offsets of `memory` are addresses: a task's, or the shared cache's own. Its size may be UINT64_MAX. */
bool vms_macho_parse_loaded(const struct vms_reader *memory, uint64_t header_address, struct vms_macho *macho);
void vms_macho_deinit(struct vms_macho *macho);

/* NULL if it has none of that name. */
const struct vms_macho_segment *vms_macho_segment(const struct vms_macho *macho, const char *name);
/* The bytes of a section, or of one of the image's tables. Empty if it has none. */
struct vms_reader vms_macho_section_bytes(const struct vms_macho *macho, const char *segment, const char *name);
struct vms_reader vms_macho_table_bytes(const struct vms_macho *macho, struct vms_macho_table table);

/* From its symbol table, and from its DWARF if it is a dSYM's file. Names are read one at a time as they are needed, so
 * the reader's context must outlive the result; `macho` need not. */
struct vms_symbols *vms_macho_symbols(const struct vms_macho *macho);
/* The best symbols for the image that was loaded from `path`: those of a dSYM beside it or beside a bundle that holds
 * it, else the file's own. Only what has that UUID is used. NULL if nothing has; the image in memory may still do. */
struct vms_symbols *vms_macho_find_symbols(const char *path, const struct vms_build_id *uuid);
