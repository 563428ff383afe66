/* Detached watches on disk: a file each in the state folder's watches/. */
#pragma once

#include "common/base/message.h"
#include "common/base/vec.h"
#include "watch.pb-c.h"

typedef VMS_VEC(Vms__WatchState *) vms_watch_states;

/* Fails with VMS_ERR_BUSY if another daemon has them. Closing *lock gives them up. */
bool vms_saved_watches_claim(const char *state_folder, int *lock, struct vms_error *err);
/* A file that cannot be read is logged and left alone. */
void vms_saved_watches_load(const char *state_folder, struct vms_arena *arena, vms_watch_states *states);
/* A watch's start time names its file. */
bool vms_saved_watch_write(const char *state_folder, const Vms__WatchState *state, struct vms_error *err);
void vms_saved_watch_remove(const char *state_folder, const Vms__WatchState *state);
/* Leaves a mark that tells the daemon to end the watch. It is a file of its own, so no write of the watch undoes it. */
bool vms_saved_watch_revoke(const char *state_folder, const Vms__WatchState *state, struct vms_error *err);
bool vms_saved_watch_is_revoked(const char *state_folder, const Vms__WatchState *state);
