#include "agent/recorder/library/state.h"

static _Atomic uint32_t unprepared_state = VMS_WRITER_STOPPED;
_Atomic uint32_t *_Atomic vms_writer_state = &unprepared_state;
struct vms_writer *_Atomic vms_the_writer;
_Atomic uint32_t vms_lasting_flags;

bool vms_state_is_prepared(void)
{
    return vms_writer_state != &unprepared_state;
}

void vms_state_add_flag(enum vms_table_flag flag)
{
    vms_lasting_flags |= flag;
    struct vms_writer *writer = vms_running_writer();
    if (writer)
        writer->table->flags |= flag;
    if (writer && flag == VMS_TABLE_STOPPED)
        atomic_store(vms_writer_state, VMS_WRITER_STOPPED);
}
