/* The clients that may connect: a text file in the state folder, with a line "FINGERPRINT NAME ROLE [attach]" for
 * each. */
#pragma once

#include "common/base/vec.h"
#include "common/net/identity.h"

/* Each includes the one before. */
enum vms_role {
    VMS_ROLE_READ_ONLY, /* list and download */
    VMS_ROLE_STANDARD,  /* look at processes, take, and delete its own */
    VMS_ROLE_CONTENTS,  /* block contents and environments */
    VMS_ROLE_LOCAL,     /* the user of an embedded agent, whose files the store is: delete anyone's */
};

struct vms_allowed_client {
    struct vms_fingerprint fingerprint;
    char name[132];
    enum vms_role role;
    bool may_attach; /* never with VMS_ROLE_READ_ONLY */
};

typedef VMS_VEC(struct vms_allowed_client) vms_clients;

/* Of the owners of the snapshots that programs ask for. No client has such a name. */
#define VMS_PROGRAM_OWNER_PREFIX "program-"

bool vms_check_client_name(const char *name, struct vms_error *err);
const char *vms_role_name(enum vms_role role);
/* The caller frees it. */
char *vms_clients_path(const char *state_folder);

/* An absent file is an empty list. A line that cannot be read is an error that names it. */
bool vms_clients_load(const char *state_folder, vms_clients *clients, struct vms_error *err);
/* Reads the file afresh. VMS_ERR_DENIED, with the line that would admit it, if the key is not there. A line that cannot
 * be read is logged and admits nobody. A file that cannot be read gives another code. */
bool vms_clients_find(const char *state_folder, const struct vms_fingerprint *key, struct vms_allowed_client *client,
                      struct vms_error *err);
/* Replaces any line with the same key. Comments and other lines are kept. */
bool vms_clients_allow(const char *state_folder, const struct vms_allowed_client *client, struct vms_error *err);
/* Removes every line with this name or fingerprint, and adds their clients to `removed`. */
bool vms_clients_revoke(const char *state_folder, const char *who, vms_clients *removed, struct vms_error *err);
