#pragma once

#include <sys/types.h>

/* A thread whose folder in /proc shows the process's memory. The first one's is empty once that thread has ended. */
pid_t vms_recorder_live_thread(pid_t pid);
