/* The process that the daemon starts for a request or a watch. It runs the jobs of proto/worker.proto. */
#pragma once

#include "agent/broker/broker.h"

/* Returns when the daemon closes the socket. `work` is what its workers run. */
void vms_serve_jobs(int socket, vms_work *work);
