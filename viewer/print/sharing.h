/* Says how a sum over several processes counts the memory that they share. */
#pragma once

#include "viewer/analysis/heap/grouping.h"

/* The size, marked if it is only an upper bound. */
struct vms_label vms_footprint_label(const Vms__Summary *summary);
/* What follows such a sum in a sentence, from its comma on. Empty for one process. */
const char *vms_sum_remark(const Vms__Summary *summary);
/* Sentences on where heaps overlap and on pages that are shared with outsiders, or NULL. The caller frees them. */
char *vms_sharing_note(const struct vms_model *model);
void vms_print_sharing(const struct vms_model *model);
/* What a reader of the change between two snapshots must know of it. */
void vms_print_sharing_of_change(const Vms__Summary *first, const Vms__Summary *last, enum vms_group_by by);
