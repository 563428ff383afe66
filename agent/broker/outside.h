/* The memory that the processes of a selection keep alive outside their footprints. */
#pragma once

#include "agent/broker/tasks.h"
#include "agent/broker/workers.h"

/* Sets `outside` in each process, from the setting's arena. A file counts for the first process that holds it, without
 * the pages that the footprint of any of them counts. `keep` is for their workers. */
void vms_find_outside_memory(struct vms_workers *workers, bool keep, const struct vms_task_setting *setting,
                             const vms_processes *processes);
