#include "viewer/remote/watches.h"

#include "common/snapshot/summary.h"

static bool receive(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    const struct vms_watch_listener *listener = context;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    if (reply->kind_case == VMS__REPLY__KIND_PROGRESS)
        return !listener->idle || listener->idle(listener->context, err);
    if (reply->kind_case == VMS__REPLY__KIND_SNAPSHOT && reply->snapshot->summary && listener->point) {
        vms_summary_complete(reply->snapshot->summary, &arena);
        return listener->point(listener->context, reply->snapshot, err);
    }
    if (reply->kind_case == VMS__REPLY__KIND_WATCH && listener->status) {
        const Vms__StartWatch *settings = reply->watch->settings;
        if (!settings || !settings->selector || !settings->name)
            return vms_fail(err, VMS_ERR_PROTOCOL, "check that both sides run the same version of vmsnap",
                            "the agent sent a watch without its settings");
        return listener->status(listener->context, reply->watch, err);
    }
    return true;
}

static bool call(struct vms_remote *remote, const Vms__Request *request, struct vms_watch_listener *listener,
                 struct vms_error *err)
{
    return vms_remote_call(remote, request, &(struct vms_reply_handler){receive, listener, NULL}, err);
}

bool vms_remote_watch(struct vms_remote *remote, Vms__StartWatch settings, struct vms_watch_listener listener,
                      struct vms_error *err)
{
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_START_WATCH;
    request.start_watch = &settings;
    return call(remote, &request, &listener, err);
}

bool vms_remote_list_watches(struct vms_remote *remote, struct vms_watch_listener listener, struct vms_error *err)
{
    Vms__ListWatches list = VMS__LIST_WATCHES__INIT;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_LIST_WATCHES;
    request.list_watches = &list;
    return call(remote, &request, &listener, err);
}

bool vms_remote_stop_watch(struct vms_remote *remote, const char *name, struct vms_error *err)
{
    Vms__StopWatch stop = VMS__STOP_WATCH__INIT;
    stop.name = vms_borrow(name);
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_STOP_WATCH;
    request.stop_watch = &stop;
    return vms_remote_call(remote, &request, &(struct vms_reply_handler){0}, err);
}
