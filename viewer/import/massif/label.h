#pragma once

#include "common/snapshot/builder.h"

/* One name for them all, since the count of places in massif's own label differs from tree to tree. */
#define VMS_MASSIF_BELOW_THRESHOLD "(below massif's threshold)"
/* The label of a node that only fills up its parent, where a stack goes no further. */
#define VMS_MASSIF_NO_FRAME "0x0: ???"

/* Defines the frame that a node's label names, and returns its key; 0 if it names none. Takes the label apart. */
uint32_t vms_massif_frame(struct vms_builder *builder, char *label);
