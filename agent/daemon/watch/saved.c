#include "agent/daemon/watch/saved.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/daemon/watch/watch.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define SUFFIX ".watch"
#define MARK_SUFFIX ".revoked"
enum { LARGEST_FILE = 1 << 20 };

static char *folder_of(const char *state_folder)
{
    return vms_format("%s/watches", state_folder);
}

static char *path_of(const char *state_folder, const Vms__WatchState *state, const char *suffix)
{
    return vms_format("%s/watches/%" PRIu64 "%s", state_folder, state->watch->start_time_ns, suffix);
}

bool vms_saved_watches_claim(const char *state_folder, int *lock, struct vms_error *err)
{
    VMS_AUTO_FREE char *folder = folder_of(state_folder);
    if (!vms_make_folders(folder, err))
        return false;
    *lock = open(folder, O_RDONLY | O_CLOEXEC);
    if (*lock < 0)
        return vms_fail_errno(err, "open", folder);
    if (flock(*lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    vms_close(lock);
    return vms_fail(err, VMS_ERR_BUSY, "ask that one, or give each its own --state",
                    "another vmagent runs the detached watches of %s", state_folder);
}

static Vms__WatchState *read_state(const char *path, struct vms_arena *arena, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    if (!vms_read_file(path, LARGEST_FILE, &bytes, err))
        return NULL;
    Vms__WatchState *state = vms_message_unpack(arena, &vms__watch_state__descriptor, bytes.data, bytes.size);
    if (!state || !state->owner_key || !state->watch || !state->watch->owner || !state->watch->settings) {
        vms_error_set(err, VMS_ERR_INVALID, "", "it is damaged");
        return NULL;
    }
    return vms_watch_check_settings(state->watch->settings, err) ? state : NULL;
}

void vms_saved_watches_load(const char *state_folder, struct vms_arena *arena, vms_watch_states *states)
{
    VMS_AUTO_FREE char *folder = folder_of(state_folder);
    vms_remove_abandoned_files(folder);
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        VMS_AUTO_FREE char *path = vms_format("%s/%s", folder, entry->d_name);
        if (!vms_ends_with(path, SUFFIX))
            continue;
        struct vms_error err = {0};
        Vms__WatchState *state = read_state(path, arena, &err);
        if (state)
            vms_vec_push(states, state);
        else
            vms_log("cannot resume the watch in %s: %s", path, err.message);
    }
    closedir(entries);
}

bool vms_saved_watch_write(const char *state_folder, const Vms__WatchState *state, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = path_of(state_folder, state, SUFFIX);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    vms_message_pack(state, &bytes);
    return vms_replace_file(path, bytes.data, bytes.size, err);
}

void vms_saved_watch_remove(const char *state_folder, const Vms__WatchState *state)
{
    VMS_AUTO_FREE char *path = path_of(state_folder, state, SUFFIX);
    VMS_AUTO_FREE char *mark = path_of(state_folder, state, MARK_SUFFIX);
    if (unlink(path) != 0)
        return;
    vms_sync_parent(path);
    unlink(mark);
}

bool vms_saved_watch_revoke(const char *state_folder, const Vms__WatchState *state, struct vms_error *err)
{
    VMS_AUTO_FREE char *mark = path_of(state_folder, state, MARK_SUFFIX);
    return vms_replace_file(mark, "", 0, err);
}

bool vms_saved_watch_is_revoked(const char *state_folder, const Vms__WatchState *state)
{
    VMS_AUTO_FREE char *mark = path_of(state_folder, state, MARK_SUFFIX);
    return access(mark, F_OK) == 0;
}
