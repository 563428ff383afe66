/* What the symbols of tests/fixtures/symbols/shapes.cc must say, in any file format. */
#pragma once

#include "common/symbols/symbols.h"

/* Every stack that some address gives, a line each: "inner:LINE < outer:LINE". */
const char *vms_test_all_stacks(struct vms_symbols *symbols);
/* The offset at which a name starts, or 0. */
uint64_t vms_test_data_offset(struct vms_symbols *symbols, const char *name);

void vms_test_assert_shapes_names(struct vms_symbols *symbols);
void vms_test_assert_shapes_lines(struct vms_symbols *symbols);

/* Calls `open` on many cut and altered copies of the file, and looks up addresses in whatever it returns. The result is
 * how many of them opened. */
size_t vms_test_open_damaged(const char *path, struct vms_symbols *(*open)(const char *path));
