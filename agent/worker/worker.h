/* The worker process: it runs the jobs of proto/worker.proto for the agent that started it. */
#pragma once

/* Returns when the agent closes the socket. */
void vms_worker_serve(int socket);
/* Ends this process at the current job's deadline, in case the agent is no longer there to. */
void vms_worker_limit_lifetime(void);
