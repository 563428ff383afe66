#include "viewer/monitor/watch_status.h"

#include <string.h>

#include "viewer/remote/requests.h"
#include "viewer/remote/watches.h"

/* Far more than an agent allows, so that one which talks nonsense cannot fill our memory. */
enum { MOST_WATCHES = 10000 };

void vms_watch_status_deinit(struct vms_watch_status *watch_status)
{
    vms_vec_deinit(&watch_status->agents);
    vms_vec_deinit(&watch_status->watches);
    vms_arena_deinit(&watch_status->arena);
}

bool vms_watch_is_up(const struct vms_counted_watch *counted)
{
    /* Until a watch has a point of its own, the newest is from an earlier watch of that name. */
    return counted->newest && counted->watch->points && !counted->watch->last_error;
}

const char *vms_watch_process_name(const struct vms_counted_watch *counted)
{
    const Vms__ProcessSelector *selector = counted->watch->settings->selector;
    if (counted->newest && counted->newest->process->name)
        return counted->newest->process->name;
    return selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_NAME ? selector->by_name : NULL;
}

struct last_listed {
    struct vms_arena arena;
    const Vms__Summary *summary;
    bool saw_other;
};

static void keep_last(void *context, const Vms__StoredSnapshot *snapshot)
{
    struct last_listed *last = context;
    if (snapshot->summary->header->origin != VMS__ORIGIN__WATCH) {
        last->saw_other = true;
        return;
    }
    vms_arena_reset(&last->arena);
    last->summary = vms_message_copy(&last->arena, snapshot->summary);
}

bool vms_remote_newest(struct vms_remote *remote, const char *owner, const char *name, struct vms_arena *arena,
                       const Vms__Summary **newest, struct vms_error *err)
{
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.owner = vms_borrow(owner);
    query.name = vms_borrow(name);
    VMS_SET(&query, only_newest, true);
    struct last_listed last = {0};
    bool listed = vms_remote_list(remote, query, keep_last, &last, err);
    /* A snapshot that was taken under the watch's name is no point of it, and may be of any process. */
    query.only_newest = false;
    if (listed && last.saw_other && !last.summary)
        listed = vms_remote_list(remote, query, keep_last, &last, err);
    *newest = vms_message_copy(arena, last.summary);
    vms_arena_deinit(&last.arena);
    return listed;
}

struct watch_copies {
    struct vms_arena *arena;
    vms_watches *watches;
};

static bool copy_watch(void *context, const Vms__Watch *watch, struct vms_error *err)
{
    struct watch_copies *copies = context;
    if (copies->watches->count == MOST_WATCHES)
        return vms_fail(err, VMS_ERR_PROTOCOL, "check that both sides run the same version of vmsnap",
                        "the agent sent more than %d watches", MOST_WATCHES);
    vms_vec_push(copies->watches, vms_message_copy(copies->arena, watch));
    return true;
}

bool vms_remote_copy_watches(struct vms_remote *remote, struct vms_arena *arena, vms_watches *watches,
                             struct vms_error *err)
{
    struct watch_copies copies = {arena, watches};
    return vms_remote_list_watches(remote, (struct vms_watch_listener){.status = copy_watch, .context = &copies}, err);
}

/* Answers with each watch and then its point, and last with the agent's greeting. */
static bool ask(const void *question, struct vms_remote *remote, struct vms_answers *answers, struct vms_error *err)
{
    (void)question;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_watches watches = {0};
    if (!vms_remote_copy_watches(remote, &arena, &watches, err))
        return false;
    VMS_EACH(watch, &watches) {
        const Vms__Summary *newest;
        if (!vms_remote_newest(remote, (*watch)->owner, (*watch)->settings->name, &arena, &newest, err))
            return false;
        vms_answer(answers, *watch);
        if (newest)
            vms_answer(answers, newest);
    }
    vms_answer(answers, remote->hello);
    return true;
}

static void count(void *view, const char *agent, const void *message)
{
    struct vms_watch_status *watch_status = view;
    const ProtobufCMessage *copy = vms_message_copy(&watch_status->arena, message);
    agent = vms_arena_strdup(&watch_status->arena, agent);
    if (copy->descriptor == &vms__watch__descriptor)
        vms_vec_push(&watch_status->watches, (struct vms_counted_watch){agent, (const Vms__Watch *)copy, NULL});
    else if (copy->descriptor == &vms__summary__descriptor)
        watch_status->watches.items[watch_status->watches.count - 1].newest = (const Vms__Summary *)copy;
    else
        vms_vec_push(&watch_status->agents, (struct vms_counted_agent){agent, (const Vms__Hello *)copy, NULL});
}

static void count_failure(struct vms_watch_status *watch_status, const char *agent, const struct vms_error *failure)
{
    vms_vec_push(&watch_status->agents, (struct vms_counted_agent){vms_arena_strdup(&watch_status->arena, agent), NULL,
                                                                   vms_code_name(failure->code)});
    size_t kept = 0;
    VMS_EACH(counted, &watch_status->watches) {
        if (strcmp(counted->agent, agent) != 0)
            watch_status->watches.items[kept++] = *counted;
    }
    watch_status->watches.count = kept;
}

void vms_watch_status_read(struct vms_watch_status *watch_status, struct vms_fleet *fleet)
{
    struct vms_error failure = {0};
    if (!vms_fleet_run(fleet, &(struct vms_fleet_task){.ask = ask, .show = count, .view = watch_status}, &failure))
        count_failure(watch_status, fleet->names.items[0], &failure);
    VMS_EACH(each, &fleet->failures)
        count_failure(watch_status, each->agent, each);
}
