/* What a footprint is made of, with the rest that nothing explains. */
#pragma once

#include "viewer/model/model.h"

enum vms_footprint_kind {
    VMS_FOOTPRINT_HEAP,
    VMS_FOOTPRINT_SLACK,
    VMS_FOOTPRINT_MAPPINGS,
    VMS_FOOTPRINT_STACKS,
    VMS_FOOTPRINT_FILES,
    VMS_FOOTPRINT_SHARED,
    VMS_FOOTPRINT_RECORDER,
    VMS_FOOTPRINT_UNEXPLAINED,
    VMS_FOOTPRINT_PARTS,
};

struct vms_footprint_sizes {
    uint64_t size[VMS_FOOTPRINT_PARTS]; /* those of the mappings and the recorder may be unknown */
    /* Their sum, or 0 if the parts are unknown. The footprint and the regions are read a moment apart, so in a growing
     * process it may exceed the footprint. */
    uint64_t whole;
};

struct vms_footprint_sizes vms_footprint_of(const Vms__Summary *summary);
/* As JSON spells it. */
const char *vms_footprint_kind_name(enum vms_footprint_kind kind);
/* Whether enough is unexplained to deserve a remark. */
bool vms_footprint_is_poorly_explained(const struct vms_footprint_sizes *footprint);
/* How many processes have no parts of their own, and so are unexplained as a whole. */
size_t vms_count_unexplained_processes(const struct vms_model *model);

struct vms_footprint_part {
    const char *title;
    Vms__Category category;
    uint64_t size, whole;
    double variance;
};

/* Fills `parts` with those worth a row, and returns how many there are. */
size_t vms_footprint_parts(const Vms__Summary *summary, struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS]);
