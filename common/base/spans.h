/* Sets of addresses, as lists of spans. A tidy list is ascending, and its spans are not empty and do not overlap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/vec.h"

struct vms_address_span {
    uint64_t start, end;
};
typedef VMS_VEC(struct vms_address_span) vms_spans;

/* Ignores an empty span, and joins one that starts where the last ends. */
void vms_spans_add(vms_spans *spans, uint64_t start, uint64_t end);
/* For qsort, by their starts. */
int vms_span_compare(const void *first, const void *second);
/* Sorts them, and joins those that touch or overlap. */
void vms_spans_tidy(vms_spans *spans);
/* Both must be tidy, except that `removed` may have empty spans. */
void vms_spans_remove(vms_spans *spans, const vms_spans *removed);
/* In an ascending list: the index of the first span that ends after the address, or the count. */
size_t vms_spans_seek(const vms_spans *spans, uint64_t address);
