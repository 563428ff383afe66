/* The CPU samples of a process. A threshold is a share of a thread's samples, in percent. */
#pragma once

#include "viewer/model/model.h"

typedef VMS_VEC(const struct vms_total *) vms_sampled_stacks;

bool vms_is_below_threshold(uint64_t samples, uint64_t thread_samples, double threshold);
/* Appends the stacks of each thread that reach the threshold, most samples first. Stacks that differ only in their
 * lines reach it together. Returns the samples that it left out. */
uint64_t vms_rank_cpu_samples(const struct vms_model_process *process, double threshold, vms_sampled_stacks *out);
