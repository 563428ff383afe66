/* The life of a process's recording: its start, its forks, and its end if it cannot go on. */
#pragma once

#include "agent/recorder/library/writer.h"

enum vms_writer_state { VMS_WRITER_NEW, VMS_WRITER_STARTING, VMS_WRITER_RUNNING, VMS_WRITER_STOPPED };

/* A child of fork finds the state new, and its parent's writer here until it has started. */
extern _Atomic uint32_t *_Atomic vms_writer_state __attribute__((visibility("hidden")));
extern struct vms_writer *_Atomic vms_the_writer __attribute__((visibility("hidden")));

/* NULL unless the process is being recorded. */
static inline struct vms_writer *vms_running_writer(void)
{
    _Atomic uint32_t *state = atomic_load_explicit(&vms_writer_state, memory_order_acquire);
    if (VMS_RARELY(atomic_load_explicit(state, memory_order_acquire) != VMS_WRITER_RUNNING))
        return NULL;
    return atomic_load_explicit(&vms_the_writer, memory_order_acquire);
}

/* The same, after starting if that is due. It may change errno. */
struct vms_writer *vms_started_writer(void);
