/* The watches that an agent is running, attached or not. Any thread may use it. */
#pragma once

#include "agent/daemon/config/clients.h"
#include "agent/daemon/watch/watch.h"

struct vms_registry;
struct vms_registry_entry;

enum vms_watch_order { VMS_WATCH_GO_ON, VMS_WATCH_STOP, VMS_WATCH_SUSPEND };

struct vms_registry *vms_registry_create(void);
/* Tells every watch to suspend itself, and accepts no more. */
void vms_registry_close(struct vms_registry *registry);
/* Closes it, and waits for the watches. */
void vms_registry_destroy(struct vms_registry *registry);
VMS_DEFINE_RELEASE(vms_registry)

/* Fails if the owner has one of that name, or if it is new and there are too many. A new watch gets its start time,
 * which is unique. */
bool vms_registry_enter(struct vms_registry *registry, const Vms__WatchState *state, struct vms_registry_entry **out,
                        struct vms_error *err);
void vms_registry_update(struct vms_registry_entry *entry, const Vms__Watch *status);
enum vms_watch_order vms_registry_order(const struct vms_registry_entry *entry);
/* Leaves *entry NULL, and does nothing if it is. */
void vms_registry_leave(struct vms_registry_entry **entry);

typedef VMS_VEC(Vms__Watch *) vms_watch_list;
void vms_registry_list(struct vms_registry *registry, struct vms_arena *arena, vms_watch_list *out);
/* The client's own, or else one that its key started under an earlier name. Waits until it has ended. */
bool vms_registry_stop(struct vms_registry *registry, const struct vms_allowed_client *client, const char *name,
                       struct vms_error *err);
