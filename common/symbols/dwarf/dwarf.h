/* Lines and inlined functions from DWARF 2 to 5, for the files that libdw cannot read and the systems that lack it. */
#pragma once

#include "common/symbols/table.h"

/* The file's section of that name, such as "debug_info" with the format's own prefix; empty if it has none. */
typedef struct vms_reader vms_dwarf_section_finder(const void *file, const char *name);

/* Copies the sections that it needs into memory. NULL if they describe no code. */
struct vms_debug_info *vms_dwarf_open(vms_dwarf_section_finder *find, const void *file);
