/* Whether the process is being recorded. Any part of the library may read this, or stop the recording. */
#pragma once

#include "agent/recorder/library/writer.h"

enum vms_writer_state {
    VMS_WRITER_NEW,
    VMS_WRITER_CHANGING, /* one thread is making the writer, or releasing it */
    VMS_WRITER_RUNNING,
    VMS_WRITER_STOPPED,
    VMS_WRITER_ENDING, /* it has been detached, and is released once no thread has it pinned */
};

/* A child of fork finds the state new, and its parent's writer here until it has started. */
extern _Atomic uint32_t *_Atomic vms_writer_state __attribute__((visibility("hidden")));
extern struct vms_writer *_Atomic vms_the_writer __attribute__((visibility("hidden")));

/* The flags that every table of this process and of its children gets. */
extern _Atomic uint32_t vms_lasting_flags __attribute__((visibility("hidden")));

/* Whether the library was loaded into a running program. That is known before any hook runs. */
extern bool vms_loaded_late __attribute__((visibility("hidden")));
/* While such a library has no writer. */
extern atomic_bool vms_is_detached __attribute__((visibility("hidden")));

/* Only such a library ever releases a writer that threads may be using, so only there do they pin it first. A pin is
 * one of several counters, which `spread` chooses. A child of fork has none pinned. */
vms_pin *vms_state_pin(uint32_t spread);
void vms_state_unpin(vms_pin *pin);
bool vms_state_is_pinned(void);
/* The one for a `spread` of 0, which is also held across a fork. */
vms_pin *vms_state_first_pin(void);

/* NULL unless the process is being recorded. */
static inline struct vms_writer *vms_running_writer(void)
{
    _Atomic uint32_t *state = atomic_load_explicit(&vms_writer_state, memory_order_acquire);
    if (VMS_RARELY(atomic_load_explicit(state, memory_order_acquire) != VMS_WRITER_RUNNING))
        return NULL;
    return atomic_load_explicit(&vms_the_writer, memory_order_acquire);
}

/* False until vms_record_prepare has succeeded. */
bool vms_state_is_prepared(void);
/* Tells readers of this process and of its children. VMS_TABLE_STOPPED also stops the recording. */
void vms_state_add_flag(enum vms_table_flag flag);
