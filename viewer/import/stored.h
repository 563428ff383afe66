/* Snapshots in an agent's store, as a series. */
#pragma once

#include "viewer/import/series.h"

/* [AGENT:]ID or [AGENT:][OWNER/]NAME[=PROGRAM]. What is absent is NULL. */
struct vms_stored_name {
    const char *agent, *owner, *name, *program;
    uint64_t id;      /* if there is no name */
    bool any_program; /* the name may cover several */
};

/* False if the word cannot mean anything stored. */
bool vms_stored_name_parse(const char *word, struct vms_arena *arena, struct vms_stored_name *out);
/* Sets the series' remote, source and points. */
bool vms_stored_open(struct vms_series *series, struct vms_remotes *remotes, const struct vms_stored_name *name,
                     struct vms_error *err);
/* A series of the one snapshot, without asking the agent whether it is there. */
void vms_stored_open_known(struct vms_series *series, struct vms_remote *remote, uint64_t id);
