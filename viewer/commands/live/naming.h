/* Tells whoever stores a second program under a name, at the time, that the name is no longer one series. */
#pragma once

#include "viewer/remote/remote.h"

struct vms_naming {
    const char *agent, *name;
    char *program; /* of the newest snapshot with that name, or NULL */
};

/* Asks the agent what this client last stored under the name. A NULL name asks nothing, and an agent that cannot
 * say is no failure. */
bool vms_naming_init(struct vms_naming *naming, struct vms_remote *remote, const char *name, struct vms_error *err);
void vms_naming_deinit(struct vms_naming *naming);
/* For each snapshot that is stored afterwards. */
void vms_naming_check(struct vms_naming *naming, const Vms__Summary *stored);
