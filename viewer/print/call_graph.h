/* The CPU samples of a snapshot. The threshold is the share of its thread's samples, in percent, below which a call is
 * left out. */
#pragma once

#include "viewer/model/model.h"

/* A tree for each thread, then the functions that were innermost most often. */
void vms_print_call_graph(const struct vms_model *model, double threshold);
/* A row for each stack of each thread, most samples first. */
void vms_print_call_graph_json(const struct vms_model *model, double threshold);
