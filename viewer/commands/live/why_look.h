/* The live part of `why`: it watches a process on each agent, and searches those that grow. */
#pragma once

#include "viewer/analysis/why/why.h"
#include "viewer/remote/fleet.h"

/* Follows the series' name in that of its search for leaks. */
#define VMS_SEARCH_SUFFIX ".search"

struct vms_look {
    Vms__ProcessSelector *selector;
    const char *name; /* or NULL for a new one after the process */
    uint64_t duration_ns;
};

/* What one agent has stored. */
struct vms_looked {
    const char *agent;
    char *name;
    bool has_ended; /* the process has */
};
typedef VMS_VEC(struct vms_looked) vms_looks;

/* Ctrl-C ends it early, which is no failure. A second Ctrl-C ends the program. */
bool vms_look_run(struct vms_fleet *fleet, const struct vms_look *look, vms_looks *out, struct vms_error *err);
bool vms_look_was_interrupted(void);
void vms_looks_deinit(vms_looks *looks);

/* Stores a search for leaks of the processes whose findings need one. One that fails leaves a note on stderr. */
void vms_look_search(struct vms_remote *remote, const struct vms_why *why, const char *name);
