#include "agent/daemon/watch/registry.h"

#include <pthread.h>
#include <stdatomic.h>

#include "agent/daemon/config/settings.h"
#include "common/base/text.h"

struct vms_registry_entry {
    struct vms_registry *registry;
    Vms__Watch *status;
    char *owner_key;
    struct vms_arena arena;
    _Atomic enum vms_watch_order order;
    struct vms_registry_entry *next;
};

struct vms_registry {
    pthread_mutex_t lock;
    pthread_cond_t one_left;
    struct vms_registry_entry *first;
    size_t count;
    uint64_t latest_start;
    bool closed;
};

struct vms_registry *vms_registry_create(void)
{
    struct vms_registry *registry = vms_alloc(1, sizeof *registry);
    pthread_mutex_init(&registry->lock, NULL);
    pthread_cond_init(&registry->one_left, NULL);
    return registry;
}

void vms_registry_close(struct vms_registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    registry->closed = true;
    for (struct vms_registry_entry *entry = registry->first; entry; entry = entry->next)
        if (entry->order == VMS_WATCH_GO_ON)
            entry->order = VMS_WATCH_SUSPEND;
    pthread_mutex_unlock(&registry->lock);
}

void vms_registry_destroy(struct vms_registry *registry)
{
    if (!registry)
        return;
    vms_registry_close(registry);
    pthread_mutex_lock(&registry->lock);
    while (registry->first)
        pthread_cond_wait(&registry->one_left, &registry->lock);
    pthread_mutex_unlock(&registry->lock);
    pthread_cond_destroy(&registry->one_left);
    pthread_mutex_destroy(&registry->lock);
    free(registry);
}

/* Any owner's for NULL. */
static struct vms_registry_entry *find(const struct vms_registry *registry, const char *owner, const char *name)
{
    struct vms_registry_entry *entry = registry->first;
    while (entry && !(vms_text_equal(entry->status->settings->name, name) &&
                      (!owner || vms_text_equal(entry->status->owner, owner))))
        entry = entry->next;
    return entry;
}

static struct vms_registry_entry *find_theirs(const struct vms_registry *registry,
                                              const struct vms_allowed_client *client, const char *name)
{
    struct vms_registry_entry *own = find(registry, client->name, name);
    for (struct vms_registry_entry *entry = registry->first; entry && !own; entry = entry->next)
        if (vms_text_equal(entry->status->settings->name, name) &&
            vms_text_equal(entry->owner_key, client->fingerprint.text))
            own = entry;
    return own;
}

static bool check_open(const struct vms_registry *registry, struct vms_error *err)
{
    return !registry->closed || vms_fail(err, VMS_ERR_BUSY, "try again when it is back", "the agent is stopping");
}

static bool check_room(const struct vms_registry *registry, const Vms__Watch *status, struct vms_error *err)
{
    const char *name = status->settings->name;
    if (!check_open(registry, err))
        return false;
    if (find(registry, status->owner, name)) {
        vms_fail(err, VMS_ERR_BUSY, "", "you already have a watch named %s", name);
        return vms_hint(err, "choose another name, or run `vmclient watches stop %s`", name);
    }
    /* One that resumes must be listed whatever the limit is now, or nobody could stop it. */
    return status->has_start_time_ns || registry->count < vms_limits_in_force().watches ||
           vms_fail(err, VMS_ERR_BUSY, "stop one of those that `vmclient watches` lists",
                    "the agent already runs %zu watches", registry->count);
}

bool vms_registry_enter(struct vms_registry *registry, const Vms__WatchState *state, struct vms_registry_entry **out,
                        struct vms_error *err)
{
    Vms__Watch *status = state->watch;
    pthread_mutex_lock(&registry->lock);
    bool has_room = check_room(registry, status, err);
    if (has_room) {
        if (!status->has_start_time_ns) {
            uint64_t now = vms_wall_clock_ns();
            registry->latest_start = now == registry->latest_start ? now + 1 : now;
            VMS_SET(status, start_time_ns, registry->latest_start);
        }
        struct vms_registry_entry **link = &registry->first;
        while (*link)
            link = &(*link)->next;
        *out = *link = vms_alloc(1, sizeof **link);
        (*link)->registry = registry;
        (*link)->status = vms_message_copy(&(*link)->arena, status);
        (*link)->owner_key = vms_strdup(state->owner_key);
        registry->count++;
    }
    pthread_mutex_unlock(&registry->lock);
    return has_room;
}

void vms_registry_update(struct vms_registry_entry *entry, const Vms__Watch *status)
{
    pthread_mutex_lock(&entry->registry->lock);
    vms_arena_reset(&entry->arena);
    entry->status = vms_message_copy(&entry->arena, status);
    pthread_mutex_unlock(&entry->registry->lock);
}

enum vms_watch_order vms_registry_order(const struct vms_registry_entry *entry)
{
    return entry->order;
}

void vms_registry_leave(struct vms_registry_entry **entry)
{
    if (!*entry)
        return;
    struct vms_registry *registry = (*entry)->registry;
    pthread_mutex_lock(&registry->lock);
    struct vms_registry_entry **link = &registry->first;
    while (*link != *entry)
        link = &(*link)->next;
    *link = (*entry)->next;
    registry->count--;
    vms_arena_deinit(&(*entry)->arena);
    free((*entry)->owner_key);
    free(*entry);
    *entry = NULL;
    pthread_cond_broadcast(&registry->one_left);
    pthread_mutex_unlock(&registry->lock);
}

void vms_registry_list(struct vms_registry *registry, struct vms_arena *arena, vms_watch_list *out)
{
    pthread_mutex_lock(&registry->lock);
    for (const struct vms_registry_entry *entry = registry->first; entry; entry = entry->next)
        vms_vec_push(out, vms_message_copy(arena, entry->status));
    pthread_mutex_unlock(&registry->lock);
}

static bool fail_not_theirs(const struct vms_registry *registry, const char *owner, const char *name,
                            struct vms_error *err)
{
    const struct vms_registry_entry *other = find(registry, NULL, name);
    if (other)
        return vms_fail(err, VMS_ERR_DENIED, "ask its owner, or revoke the owner's key on that machine",
                        "the watch %s belongs to %s, and %s may stop only its own", name, other->status->owner, owner);
    return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient watches` lists those that run", "no watch is named %s", name);
}

bool vms_registry_stop(struct vms_registry *registry, const struct vms_allowed_client *client, const char *name,
                       struct vms_error *err)
{
    pthread_mutex_lock(&registry->lock);
    struct vms_registry_entry *entry = find_theirs(registry, client, name);
    /* One that is being suspended may have decided to keep its file already. */
    bool found = check_open(registry, err) && (entry || fail_not_theirs(registry, client->name, name, err));
    if (found)
        entry->order = VMS_WATCH_STOP;
    /* An attached one may be stuck in sending to its client, and ends when that does. */
    while ((entry = find_theirs(registry, client, name)) && entry->order == VMS_WATCH_STOP &&
           entry->status->settings->detach)
        pthread_cond_wait(&registry->one_left, &registry->lock);
    pthread_mutex_unlock(&registry->lock);
    return found;
}
