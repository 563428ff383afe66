/* The agents that this user has paired with, kept in the state folder. */
#pragma once

#include "common/base/arena.h"
#include "common/base/vec.h"
#include "common/net/address.h"
#include "common/net/identity.h"

/* The name of the embedded agent, which is never in the list. */
#define VMS_LOCAL_AGENT "local"

struct vms_known_agent {
    const char *name;
    struct vms_address address;
    struct vms_fingerprint fingerprint;
    const char *via; /* the SSH host from which the address is reached, or NULL */
};

struct vms_known_agents {
    VMS_VEC(struct vms_known_agent) list;
    const char *default_name; /* or NULL */
    const char *path;
    int lock;
    struct vms_arena arena;
};
#define VMS_KNOWN_AGENTS_INIT ((struct vms_known_agents){.lock = -1})

/* A missing file is an empty list. */
bool vms_known_agents_load(struct vms_known_agents *agents, const char *folder, struct vms_error *err);
/* The same, and keeps other editors out until it is released. */
bool vms_known_agents_edit(struct vms_known_agents *agents, const char *folder, struct vms_error *err);
bool vms_known_agents_save(const struct vms_known_agents *agents, struct vms_error *err);
void vms_known_agents_deinit(struct vms_known_agents *agents);

/* NULL if there is none, and then `err`, unless it is NULL, says which there are. */
struct vms_known_agent *vms_known_agents_find(const struct vms_known_agents *agents, const char *name,
                                              struct vms_error *err);

/* Whether an --agent value is "all", a pattern or a list. */
bool vms_means_many_agents(const char *choice);
