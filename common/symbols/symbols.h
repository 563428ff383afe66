/* Names for the addresses in one image, ELF or Mach-O. elf.h and macho.h open them, and search.h finds them in a path.
 * Offsets count from the image's load address. One thread at a time; texts last as long as the symbols. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/memory.h"
#include "common/base/vec.h"

struct vms_symbols;

struct vms_location {
    const char *function; /* demangled, or NULL */
    const char *file;     /* or NULL */
    uint32_t line;        /* or 0 */
};
typedef VMS_VEC(struct vms_location) vms_locations;

/* A GNU build id or a Mach-O UUID. */
struct vms_build_id {
    uint8_t bytes[32];
    size_t size; /* 0 if there is none */
};

/* What is too long to be one gives none. */
struct vms_build_id vms_build_id_of(const void *bytes, size_t size);
bool vms_build_id_equal(const struct vms_build_id *a, const struct vms_build_id *b);

void vms_symbols_destroy(struct vms_symbols *symbols);
VMS_DEFINE_RELEASE(vms_symbols)

/* Replaces `out` with the functions at an instruction, each inlined into the next; none if nothing is known. For a
 * return address, ask for the byte before it. */
void vms_symbols_lookup(struct vms_symbols *symbols, uint64_t offset, vms_locations *out);
/* The demangled name of the variable or table that holds `offset`, such as "vtable for Shape", or NULL. `within` gets
 * the distance from its start. */
const char *vms_symbols_lookup_data(struct vms_symbols *symbols, uint64_t offset, uint64_t *within);
