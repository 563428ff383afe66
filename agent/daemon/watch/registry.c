#include "agent/daemon/watch/registry.h"

#include <pthread.h>
#include <stdatomic.h>

#include "agent/daemon/config/settings.h"
#include "common/base/text.h"

struct vms_roster_entry {
    struct vms_roster *roster;
    Vms__Watch *status;
    char *owner_key;
    struct vms_arena arena;
    _Atomic enum vms_watch_order order;
    struct vms_roster_entry *next;
};

struct vms_roster {
    pthread_mutex_t lock;
    pthread_cond_t one_left;
    struct vms_roster_entry *first;
    size_t count;
    uint64_t latest_start;
    bool closed;
};

struct vms_roster *vms_roster_create(void)
{
    struct vms_roster *roster = vms_alloc(1, sizeof *roster);
    pthread_mutex_init(&roster->lock, NULL);
    pthread_cond_init(&roster->one_left, NULL);
    return roster;
}

void vms_roster_close(struct vms_roster *roster)
{
    pthread_mutex_lock(&roster->lock);
    roster->closed = true;
    for (struct vms_roster_entry *entry = roster->first; entry; entry = entry->next)
        if (entry->order == VMS_WATCH_GO_ON)
            entry->order = VMS_WATCH_SUSPEND;
    pthread_mutex_unlock(&roster->lock);
}

void vms_roster_destroy(struct vms_roster *roster)
{
    if (!roster)
        return;
    vms_roster_close(roster);
    pthread_mutex_lock(&roster->lock);
    while (roster->first)
        pthread_cond_wait(&roster->one_left, &roster->lock);
    pthread_mutex_unlock(&roster->lock);
    pthread_cond_destroy(&roster->one_left);
    pthread_mutex_destroy(&roster->lock);
    free(roster);
}

/* Any owner's for NULL. */
static struct vms_roster_entry *find(const struct vms_roster *roster, const char *owner, const char *name)
{
    struct vms_roster_entry *entry = roster->first;
    while (entry && !(vms_text_equal(entry->status->settings->name, name) &&
                      (!owner || vms_text_equal(entry->status->owner, owner))))
        entry = entry->next;
    return entry;
}

static struct vms_roster_entry *find_theirs(const struct vms_roster *roster, const struct vms_client *client,
                                            const char *name)
{
    struct vms_roster_entry *own = find(roster, client->name, name);
    for (struct vms_roster_entry *entry = roster->first; entry && !own; entry = entry->next)
        if (vms_text_equal(entry->status->settings->name, name) &&
            vms_text_equal(entry->owner_key, client->fingerprint.text))
            own = entry;
    return own;
}

static bool check_open(const struct vms_roster *roster, struct vms_error *err)
{
    return !roster->closed || vms_fail(err, VMS_ERR_BUSY, "try again when it is back", "the agent is stopping");
}

static bool check_room(const struct vms_roster *roster, const Vms__Watch *status, struct vms_error *err)
{
    const char *name = status->settings->name;
    if (!check_open(roster, err))
        return false;
    if (find(roster, status->owner, name)) {
        vms_fail(err, VMS_ERR_BUSY, "", "you already have a watch named %s", name);
        return vms_hint(err, "choose another name, or run `vmclient watches stop %s`", name);
    }
    /* One that resumes must be listed whatever the limit is now, or nobody could stop it. */
    return status->has_start_time_ns || roster->count < vms_limits_in_force().watches ||
           vms_fail(err, VMS_ERR_BUSY, "stop one of those that `vmclient watches` lists",
                    "the agent already runs %zu watches", roster->count);
}

bool vms_roster_enter(struct vms_roster *roster, const Vms__WatchState *state, struct vms_roster_entry **out,
                      struct vms_error *err)
{
    Vms__Watch *status = state->watch;
    pthread_mutex_lock(&roster->lock);
    bool has_room = check_room(roster, status, err);
    if (has_room) {
        if (!status->has_start_time_ns) {
            uint64_t now = vms_wall_clock_ns();
            roster->latest_start = now == roster->latest_start ? now + 1 : now;
            VMS_SET(status, start_time_ns, roster->latest_start);
        }
        struct vms_roster_entry **link = &roster->first;
        while (*link)
            link = &(*link)->next;
        *out = *link = vms_alloc(1, sizeof **link);
        (*link)->roster = roster;
        (*link)->status = vms_message_copy(&(*link)->arena, status);
        (*link)->owner_key = vms_strdup(state->owner_key);
        roster->count++;
    }
    pthread_mutex_unlock(&roster->lock);
    return has_room;
}

void vms_roster_update(struct vms_roster_entry *entry, const Vms__Watch *status)
{
    pthread_mutex_lock(&entry->roster->lock);
    vms_arena_reset(&entry->arena);
    entry->status = vms_message_copy(&entry->arena, status);
    pthread_mutex_unlock(&entry->roster->lock);
}

enum vms_watch_order vms_roster_order(const struct vms_roster_entry *entry)
{
    return entry->order;
}

void vms_roster_leave(struct vms_roster_entry **entry)
{
    if (!*entry)
        return;
    struct vms_roster *roster = (*entry)->roster;
    pthread_mutex_lock(&roster->lock);
    struct vms_roster_entry **link = &roster->first;
    while (*link != *entry)
        link = &(*link)->next;
    *link = (*entry)->next;
    roster->count--;
    vms_arena_deinit(&(*entry)->arena);
    free((*entry)->owner_key);
    free(*entry);
    *entry = NULL;
    pthread_cond_broadcast(&roster->one_left);
    pthread_mutex_unlock(&roster->lock);
}

void vms_roster_list(struct vms_roster *roster, struct vms_arena *arena, vms_watch_list *out)
{
    pthread_mutex_lock(&roster->lock);
    for (const struct vms_roster_entry *entry = roster->first; entry; entry = entry->next)
        vms_vec_push(out, vms_message_copy(arena, entry->status));
    pthread_mutex_unlock(&roster->lock);
}

static bool fail_not_theirs(const struct vms_roster *roster, const char *owner, const char *name, struct vms_error *err)
{
    const struct vms_roster_entry *other = find(roster, NULL, name);
    if (other)
        return vms_fail(err, VMS_ERR_DENIED, "ask its owner, or revoke the owner's key on that machine",
                        "the watch %s belongs to %s, and %s may stop only its own", name, other->status->owner, owner);
    return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient watches` lists those that run", "no watch is named %s", name);
}

bool vms_roster_stop(struct vms_roster *roster, const struct vms_client *client, const char *name,
                     struct vms_error *err)
{
    pthread_mutex_lock(&roster->lock);
    struct vms_roster_entry *entry = find_theirs(roster, client, name);
    /* One that is being suspended may have decided to keep its file already. */
    bool found = check_open(roster, err) && (entry || fail_not_theirs(roster, client->name, name, err));
    if (found)
        entry->order = VMS_WATCH_STOP;
    /* An attached one may be stuck in sending to its client, and ends when that does. */
    while ((entry = find_theirs(roster, client, name)) && entry->order == VMS_WATCH_STOP &&
           entry->status->settings->detach)
        pthread_cond_wait(&roster->one_left, &roster->lock);
    pthread_mutex_unlock(&roster->lock);
    return found;
}
