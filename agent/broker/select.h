/* Which processes a selector means. */
#pragma once

#include "agent/platform/platform.h"

/* The processes are borrowed from the list that they were selected from. */
struct vms_selection {
    vms_processes chosen; /* the matches, then their helpers if the selector asks for them */
    size_t match_count;
    vms_processes helpers; /* those that it did not ask for */
    size_t withheld;       /* those that it asked for, but that the policy forbids */
};

/* An exact name wins over one that differs in case. No match suggests near names, and several are listed. For a tree,
 * a match that descends from another counts as its helper. */
bool vms_select(const vms_processes *running, const Vms__ProcessSelector *selector, struct vms_selection *selection,
                struct vms_error *err);
void vms_selection_deinit(struct vms_selection *selection);

/* For `ps`: its pid, or part of any of its names, or a glob over one. Case is ignored, and NULL matches all. */
bool vms_process_matches(const Vms__Process *process, const char *pattern);
