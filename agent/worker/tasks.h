/* What a worker does: the tasks of proto/worker.proto. */
#pragma once

#include "agent/broker/broker.h"

/* It uses no context, since a worker is a process of its own. */
vms_work vms_worker_run_task;
