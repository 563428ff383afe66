#include "agent/daemon/watch/owners.h"

#include "agent/daemon/watch/saved.h"
#include "common/base/text.h"

static bool find_owner(const char *state_folder, const Vms__WatchState *state, struct vms_allowed_client *client,
                       struct vms_error *err)
{
    struct vms_fingerprint key;
    return vms_fingerprint_parse(state->owner_key, &key, err) && vms_clients_find(state_folder, &key, client, err);
}

bool vms_watch_check_owner(const char *state_folder, const Vms__WatchState *state, struct vms_error *err)
{
    struct vms_allowed_client client;
    bool is_listed = find_owner(state_folder, state, &client, err);
    if (is_listed && client.role >= VMS_ROLE_STANDARD)
        return true;
    if (!is_listed && err->code != VMS_ERR_DENIED)
        return false;
    vms_fail(err, VMS_ERR_DENIED, "", "its owner's key is %s allowed-clients", is_listed ? "read-only in" : "not in");
    return vms_hint(err,
                    "on the agent's machine, `vmagent allow %s --name %s` resumes it, and `vmagent revoke %s` ends it",
                    state->owner_key, state->watch->owner, state->owner_key);
}

static bool is_theirs(const char *state_folder, const Vms__WatchState *state, const char *who,
                      const vms_clients *removed)
{
    VMS_EACH(client, removed) {
        if (vms_text_equal(client->fingerprint.text, state->owner_key))
            return true;
    }
    /* A key that was renamed is another client by now, although its watches keep the old name. */
    struct vms_allowed_client renamed;
    struct vms_error absent = {0};
    return (vms_text_equal(who, state->owner_key) || vms_text_equal(who, state->watch->owner)) &&
           !find_owner(state_folder, state, &renamed, &absent);
}

bool vms_watches_revoke(const char *state_folder, const char *who, const vms_clients *removed, size_t *count,
                        struct vms_error *err)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_watch_states states = {0};
    vms_saved_watches_load(state_folder, &arena, &states);
    *count = 0;
    VMS_EACH(state, &states) {
        if (vms_saved_watch_is_revoked(state_folder, *state) || !is_theirs(state_folder, *state, who, removed))
            continue;
        if (!vms_saved_watch_revoke(state_folder, *state, err))
            return false;
        ++*count;
    }
    return true;
}
