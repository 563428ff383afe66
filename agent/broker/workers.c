#include "agent/broker/workers.h"

/* Each takes memory, and a few of the broker's descriptors. */
enum { MOST_KEPT = 64 };

struct vms_kept_worker {
    uint64_t pid, start;
    struct vms_broker broker;
};

static uint64_t start_of(const Vms__Process *process)
{
    return process->has_start_id ? process->start_id : process->start_time_ns;
}

static bool serves(const struct vms_kept_worker *worker, const Vms__Process *process)
{
    return worker->pid == process->pid && worker->start == start_of(process);
}

struct vms_broker *vms_workers_get(struct vms_workers *workers, const Vms__Process *process, bool keep)
{
    vms_broker_stop(&workers->passing);
    VMS_EACH(worker, &workers->kept) {
        if (serves(*worker, process))
            return &(*worker)->broker;
    }
    if (!keep || workers->kept.count == MOST_KEPT)
        return &workers->passing;
    struct vms_kept_worker *added = vms_alloc(1, sizeof *added);
    *added = (struct vms_kept_worker){.pid = process->pid, .start = start_of(process)};
    vms_vec_push(&workers->kept, added);
    return &added->broker;
}

void vms_workers_retain(struct vms_workers *workers, const vms_processes *processes)
{
    vms_broker_stop(&workers->passing);
    size_t count = 0;
    VMS_EACH(worker, &workers->kept) {
        bool stays = false;
        VMS_EACH(process, processes)
            stays |= serves(*worker, *process);
        if (stays) {
            workers->kept.items[count++] = *worker;
        } else {
            vms_broker_stop(&(*worker)->broker);
            free(*worker);
        }
    }
    workers->kept.count = count;
}

void vms_workers_deinit(struct vms_workers *workers)
{
    vms_workers_retain(workers, &(vms_processes){0});
    vms_vec_deinit(&workers->kept);
}
