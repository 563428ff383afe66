/* The worker process: it runs the jobs of proto/worker.proto for the agent that started it. */
#pragma once

#include "common/base/units.h"

#define VMS_WORKER_DEADLINE (600 * VMS_SECOND)

/* Returns when the agent closes the socket. */
void vms_worker_serve(int socket);
/* Ends this process at the deadline, in case the agent is no longer there to. */
void vms_worker_limit_lifetime(void);
