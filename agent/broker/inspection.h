/* Under Yama a recorded process can be traced only below its keeper. So a broker has a child of the
 * keeper do the search for leaks, or the sampling, and gets only the snapshot back.
 *
 * Any process of the user can ask. The child is therefore the keeper's own code, takes from the request nothing but the
 * choice of those two, and gives out no descriptor and no contents. */
#pragma once

#include "agent/broker/broker.h"
#include "worker.pb-c.h"

enum vms_inspection_outcome {
    VMS_INSPECTED,
    VMS_NOT_INSPECTED, /* there is no keeper that would, and nothing was written */
    VMS_INSPECTION_FAILED,
};

/* The asker's side. `out` gets the batches of a whole snapshot. */
enum vms_inspection_outcome vms_inspection_ask(pid_t pid, const Vms__Inspection *request, struct vms_record_sink *out,
                                               struct vms_error *err);
/* The side of the keeper's child, which is a broker too. It ends this process if `caller` is closed first. Owns
 * `socket`. */
void vms_inspection_serve(pid_t pid, int caller, int socket, vms_work *work);
