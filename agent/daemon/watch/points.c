#include "agent/daemon/watch/points.h"

/* Bounds what a broker's caches can gather in a week. */
enum { MOST_BROKER_USES = 3600 };

void vms_points_deinit(struct vms_points *points)
{
    vms_broker_process_stop(&points->broker);
    points->selected = NULL;
    vms_arena_deinit(&points->arena);
    points->broker_uses = 0;
}

static bool select_processes(struct vms_points *points, struct vms_spooling *spooling, struct vms_error *err)
{
    spooling->entry.processes.count = 0;
    bool is_used = points->broker_uses++;
    if (!is_used && !vms_broker_process_start_resident(&points->broker, points->heartbeat, points->context, err))
        return false;
    /* Helpers and namesakes come and go, so they are selected afresh. */
    if (points->selector->all || points->selector->tree)
        return vms_spooling_select(spooling, &points->broker, points->selector, err);
    if (is_used) {
        vms_vec_push(&spooling->entry.processes, vms_message_copy(&spooling->arena, points->selected));
        return true;
    }
    if (!vms_spooling_select(spooling, &points->broker, points->selector, err))
        return false;
    points->selected = vms_message_copy(&points->arena, spooling->entry.processes.items[0]);
    return true;
}

static bool capture(struct vms_points *points, struct vms_spooling *spooling, Vms__CaptureSelected job,
                    struct vms_error *err)
{
    if (select_processes(points, spooling, err) && vms_spooling_capture(spooling, &points->broker, job, true, err))
        return true;
    vms_spool_deinit(&spooling->spool);
    vms_points_deinit(points);
    return false;
}

bool vms_points_take(struct vms_points *points, struct vms_spooling *spooling, Vms__CaptureSelected job,
                     struct vms_error *err)
{
    uint64_t sequence;
    if (!vms_store_open(points->state_folder, &spooling->store, err) ||
        !vms_store_last_sequence(spooling->store, points->owner, spooling->header.name, &sequence, err))
        return false;
    VMS_SET(&spooling->header, sequence, sequence + 1);

    if (points->broker_uses >= MOST_BROKER_USES)
        vms_points_deinit(points);
    /* A used broker may have lost its process, or its worker the privileges that a source now needs. */
    bool is_used = points->broker_uses;
    bool captured = capture(points, spooling, job, err);
    if (!captured && is_used && (err->code == VMS_ERR_SNAPSHOT_FAILED || err->code == VMS_ERR_DENIED))
        captured = capture(points, spooling, job, err);
    return captured && vms_spooling_commit(spooling, err);
}
