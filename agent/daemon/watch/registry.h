/* The watches that an agent is running, attached or not. Any thread may use it. */
#pragma once

#include "agent/daemon/watch/watch.h"

struct vms_roster;
struct vms_roster_entry;

enum vms_watch_order { VMS_WATCH_GO_ON, VMS_WATCH_STOP, VMS_WATCH_SUSPEND };

struct vms_roster *vms_roster_create(void);
/* Tells every watch to suspend itself, and admits no more. */
void vms_roster_close(struct vms_roster *roster);
/* Closes it, and waits for the watches. */
void vms_roster_destroy(struct vms_roster *roster);
VMS_DEFINE_RELEASE(vms_roster)

/* Fails if the owner has one of that name, or if it is new and there are too many. A new watch gets its start time,
 * which is unique. */
bool vms_roster_enter(struct vms_roster *roster, const Vms__WatchState *state, struct vms_roster_entry **out,
                      struct vms_error *err);
void vms_roster_update(struct vms_roster_entry *entry, const Vms__Watch *status);
enum vms_watch_order vms_roster_order(const struct vms_roster_entry *entry);
/* Leaves *entry NULL, and does nothing if it is. */
void vms_roster_leave(struct vms_roster_entry **entry);

typedef VMS_VEC(Vms__Watch *) vms_watch_list;
void vms_roster_list(struct vms_roster *roster, struct vms_arena *arena, vms_watch_list *out);
/* The client's own, or else one that its key started under an earlier name. Waits until it has ended. */
bool vms_roster_stop(struct vms_roster *roster, const struct vms_client *client, const char *name,
                     struct vms_error *err);
