#include "agent/recorder/library/state.h"

static _Atomic uint32_t unprepared_state = VMS_WRITER_STOPPED;
_Atomic uint32_t *_Atomic vms_writer_state = &unprepared_state;
struct vms_writer *_Atomic vms_the_writer;
_Atomic uint32_t vms_lasting_flags;
bool vms_loaded_late;
atomic_bool vms_is_detached;

/* They follow the state in its page, each in a cache line of its own. */
enum { PIN_BITS = 5, PINS = 1 << PIN_BITS, WORDS_IN_LINE = 16 };

static vms_pin *pin_at(size_t index)
{
    return vms_writer_state + (1 + index) * WORDS_IN_LINE;
}

vms_pin *vms_state_first_pin(void)
{
    return pin_at(0);
}

vms_pin *vms_state_pin(uint32_t spread)
{
    vms_pin *pin = pin_at(spread * VMS_GOLDEN_RATIO >> (64 - PIN_BITS));
    atomic_fetch_add(pin, 1);
    return pin;
}

/* It is 0 if a signal handler has forked since. */
void vms_state_unpin(vms_pin *pin)
{
    if (atomic_load_explicit(pin, memory_order_relaxed))
        atomic_fetch_sub(pin, 1);
}

bool vms_state_is_pinned(void)
{
    for (size_t i = 0; i < PINS; i++)
        if (atomic_load(pin_at(i)))
            return true;
    return false;
}

bool vms_state_is_prepared(void)
{
    return vms_writer_state != &unprepared_state;
}

void vms_state_add_flag(enum vms_table_flag flag)
{
    vms_lasting_flags |= flag;
    vms_pin *pin = vms_loaded_late ? vms_state_pin(0) : NULL;
    struct vms_writer *writer = vms_running_writer();
    if (writer)
        writer->table->flags |= flag;
    if (writer && flag == VMS_TABLE_STOPPED)
        atomic_store(vms_writer_state, VMS_WRITER_STOPPED);
    if (pin)
        vms_state_unpin(pin);
}
