/* The start of a process's recording, and of each child's after a fork. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/recorder/library/sample.h"
#include "agent/recorder/library/state.h"
#include "agent/recorder/library/waiter_calls.h"

#define DEFAULT_TABLE_SIZE (UINT64_C(16) << 30)

static uint64_t table_size, generation;
/* A child does not inherit the header of its parent's table. The shards are copied only when it will need them. */
static struct vms_table header_at_fork;

static uint64_t wanted_table_size(void)
{
    const char *mebibytes = getenv("VMSNAP_TABLE_MIB");
    uint64_t wanted = mebibytes ? strtoull(mebibytes, NULL, 10) << 20 : 0;
    if (!wanted || wanted > 4 * DEFAULT_TABLE_SIZE)
        return DEFAULT_TABLE_SIZE;
    return wanted < VMS_SMALLEST_TABLE ? VMS_SMALLEST_TABLE : wanted;
}

bool vms_record_prepare(void)
{
    table_size = wanted_table_size();
    vms_sample_configure();
    _Atomic uint32_t *state = vms_os_word_wiped_by_fork();
    if (state)
        atomic_store(&vms_writer_state, state);
    else
        vms_waiter_count_unreported();
    return state != NULL;
}

static struct vms_writer *create_writer(void)
{
    uint64_t largest = vms_os_largest_table() >> 20 << 20;
    table_size = table_size < largest ? table_size : largest;
    bool possible = table_size >= VMS_SMALLEST_TABLE && !(vms_lasting_flags & VMS_TABLE_STOPPED);
    return possible ? vms_memory_create(table_size) : NULL;
}

static void take_over(struct vms_writer *writer, struct vms_writer *parent, bool interrupted)
{
    struct vms_table *table = writer->table;
    vms_sample_forget();
    if (!parent || !vms_inherit(writer, parent)) {
        table->flags |= VMS_TABLE_FORKED;
        return;
    }
    table->flags |= header_at_fork.flags & VMS_TABLE_FORKED;
    table->dropped_blocks += header_at_fork.dropped_blocks;
    table->nested_calls += header_at_fork.nested_calls + interrupted;
    table->lost_mapping_calls += header_at_fork.lost_mapping_calls;
}

/* `interrupted` means that a signal handler has forked, and may return into a call of the recorder that works on the
 * parent's writer. */
static struct vms_writer *open_writer(bool interrupted)
{
    struct vms_writer *parent = atomic_exchange(&vms_the_writer, NULL), *writer = create_writer();
    if (writer)
        writer->table->clock_offset_ns = vms_os_measure_clock_offset();
    if (writer && generation)
        take_over(writer, parent, interrupted);
    generation++;
    if (parent) {
        vms_journal_release(parent);
        interrupted ? vms_memory_abandon(parent, &header_at_fork) : vms_memory_release(parent);
    }
    if (!writer) {
        vms_waiter_count_unreported();
        return NULL;
    }
    writer->blank_word = generation << VMS_WORD_GENERATION_SHIFT;
    writer->table->version = VMS_TABLE_VERSION;
    writer->table->sample_interval = vms_sample_interval;
    writer->table->flags |= vms_lasting_flags;
    atomic_store(&writer->table->magic, VMS_TABLE_MAGIC);
    atomic_store(&vms_the_writer, writer);
    return writer;
}

VMS_OWN_FRAME static void start_if_due(bool interrupted)
{
    if (atomic_load(vms_writer_state) != VMS_WRITER_NEW)
        return;
    uint64_t signals = vms_os_block_signals();
    uint32_t state = VMS_WRITER_NEW;
    if (atomic_compare_exchange_strong(vms_writer_state, &state, VMS_WRITER_STARTING)) {
        bool runs = open_writer(interrupted) && !(vms_lasting_flags & VMS_TABLE_STOPPED);
        atomic_store(vms_writer_state, runs ? VMS_WRITER_RUNNING : VMS_WRITER_STOPPED);
    }
    vms_os_restore_signals(signals);
}

struct vms_writer *vms_started_writer(void)
{
    start_if_due(false);
    return vms_running_writer();
}

struct vms_table *vms_record_start(void)
{
    int saved_errno = errno;
    struct vms_writer *writer = vms_started_writer();
    errno = saved_errno;
    return writer ? writer->table : NULL;
}

static bool is_inside_recorder(void)
{
    return vms_state_is_prepared() && vms_os_thread_word() & VMS_WORD_BUSY;
}

/* It takes no lock, since the caller may be a signal handler. */
void vms_record_before_fork(void)
{
    bool interrupted = is_inside_recorder();
    if (!interrupted)
        vms_record_start();
    struct vms_writer *writer = atomic_load(vms_writer_state) == VMS_WRITER_NEW ? NULL : atomic_load(&vms_the_writer);
    if (!writer)
        return;
    memcpy(&header_at_fork, writer->table, interrupted ? sizeof header_at_fork : offsetof(struct vms_table, shards));
    if (vms_running_writer())
        vms_journal_before_fork(writer);
}

void vms_record_after_fork_in_parent(void)
{
    struct vms_writer *writer = vms_running_writer();
    if (writer)
        vms_journal_after_fork(writer);
}

void vms_record_after_fork_in_child(void)
{
    int saved_errno = errno;
    bool interrupted = is_inside_recorder();
    start_if_due(interrupted);
    if (interrupted)
        vms_os_set_thread_word(0);
    errno = saved_errno;
}
