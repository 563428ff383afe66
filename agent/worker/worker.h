/* The worker process: it runs the jobs of proto/worker.proto for the agent that started it. */
#pragma once

#include <stdint.h>

/* Returns when the agent closes the socket. */
void vms_worker_serve(int socket);
/* Ends this process at the current job's deadline, in case the agent is no longer there to. */
void vms_worker_limit_lifetime(void);
/* When slow tools must stop, so that the job still has time for the quick sources of all its processes. 0 for never. */
uint64_t vms_worker_tools_deadline_ns(void);
uint64_t vms_worker_timeout_ns(void);
