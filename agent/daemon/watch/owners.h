/* What the list of clients means for detached watches. The list can be empty or half-written for a moment, so an owner
 * who is absent from it only pauses them. `vmagent revoke` ends them, by leaving a mark beside each one's file. */
#pragma once

#include "agent/daemon/config/clients.h"
#include "watch.pb-c.h"

/* Fails with the reason if the list does not let the owner's key watch just now. */
bool vms_watch_check_owner(const char *state_folder, const Vms__WatchState *state, struct vms_error *err);
/* Marks the watches that the `removed` keys started, and those of `who`, a name or fingerprint, whose key had left the
 * list before. It counts them, and needs no daemon to be running. */
bool vms_watches_revoke(const char *state_folder, const char *who, const vms_clients *removed, size_t *count,
                        struct vms_error *err);
