/* The start of a process's recording, and of each child's after a fork, and the end of one that was attached. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/sample.h"
#include "agent/recorder/library/state.h"
#include "agent/recorder/library/waiter_calls.h"

#define DEFAULT_TABLE_SIZE (UINT64_C(16) << 30)

static uint64_t table_size, generation;
/* A child does not inherit the header of its parent's table. The shards are copied only when it will need them. */
static struct vms_table header_at_fork;
/* From an attach until its end is noticed. Unlike the writer's state, a child of fork inherits it. */
static atomic_bool is_attached;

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
    /* The environment of a running program is not meant for us, and another thread may be changing it. */
    if (!vms_loaded_late) {
        table_size = wanted_table_size();
        vms_sample_configure();
    }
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
static struct vms_writer *open_writer(bool is_child, bool interrupted)
{
    struct vms_writer *parent = atomic_exchange(&vms_the_writer, NULL), *writer = create_writer();
    if (writer)
        writer->table->clock_offset_ns = vms_os_measure_clock_offset();
    if (writer && is_child)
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

static void release_writer(void)
{
    struct vms_writer *writer = atomic_exchange(&vms_the_writer, NULL);
    if (writer)
        vms_memory_release(writer);
    vms_sample_end();
    vms_is_detached = true;
}

/* A child that was forked as the recording ended has only its parent's writer to give back. */
static bool start_child(bool interrupted)
{
    if (!vms_loaded_late || is_attached)
        return open_writer(generation != 0, interrupted) && !(vms_lasting_flags & VMS_TABLE_STOPPED);
    struct vms_writer *parent = interrupted ? atomic_exchange(&vms_the_writer, NULL) : NULL;
    if (parent)
        vms_memory_abandon(parent, &header_at_fork);
    release_writer();
    return false;
}

VMS_OWN_FRAME static void start_if_due(bool interrupted)
{
    if (atomic_load(vms_writer_state) != VMS_WRITER_NEW)
        return;
    uint64_t signals = vms_os_block_signals();
    uint32_t state = VMS_WRITER_NEW;
    if (atomic_compare_exchange_strong(vms_writer_state, &state, VMS_WRITER_CHANGING))
        atomic_store(vms_writer_state, start_child(interrupted) ? VMS_WRITER_RUNNING : VMS_WRITER_STOPPED);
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

static bool change_state(uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(vms_writer_state, &from, to);
}

/* The pins count only once no other thread can change the state. */
VMS_OWN_FRAME static void release_if_unpinned(void)
{
    if (vms_state_is_pinned())
        return;
    int saved_errno = errno;
    uint64_t signals = vms_os_block_signals();
    while (!vms_state_is_pinned() && change_state(VMS_WRITER_ENDING, VMS_WRITER_CHANGING)) {
        bool is_free = !vms_state_is_pinned();
        if (is_free)
            release_writer();
        atomic_store(vms_writer_state, is_free ? VMS_WRITER_STOPPED : VMS_WRITER_ENDING);
    }
    vms_os_restore_signals(signals);
    errno = saved_errno;
}

/* The caller has the writer pinned. */
static void begin_to_end(void)
{
    is_attached = false;
    change_state(VMS_WRITER_RUNNING, VMS_WRITER_ENDING);
}

vms_pin *vms_writer_pin(uint32_t spread)
{
    vms_pin *pin = vms_state_pin(spread);
    const struct vms_writer *writer = vms_running_writer();
    if (writer && VMS_RARELY(atomic_load_explicit(&writer->table->flags, memory_order_relaxed) & VMS_TABLE_DETACHED))
        begin_to_end();
    return pin;
}

void vms_writer_unpin(vms_pin *pin)
{
    vms_state_unpin(pin);
    if (VMS_RARELY(atomic_load(vms_writer_state) == VMS_WRITER_ENDING))
        release_if_unpinned();
}

static enum vms_attach_result open_attached_writer(const struct vms_attach_request *request)
{
    if (atomic_load(&vms_the_writer) || atomic_load(vms_state_first_pin()))
        return VMS_ATTACH_BUSY;
    vms_own_keeper_set(&request->keeper);
    if (request->needs_keeper && !vms_keeper_is_there())
        return VMS_ATTACH_NO_KEEPER;
    table_size = DEFAULT_TABLE_SIZE;
    vms_sample_begin(request->sample_interval);
    if (!open_writer(false, false)) {
        vms_sample_end();
        return VMS_ATTACH_NO_TABLE;
    }
    is_attached = true;
    vms_is_detached = false;
    return VMS_ATTACH_DONE;
}

enum vms_attach_result vms_record_attach(const struct vms_attach_request *request)
{
    start_if_due(false);
    vms_writer_unpin(vms_writer_pin(0));
    if (!change_state(VMS_WRITER_STOPPED, VMS_WRITER_CHANGING))
        return vms_running_writer() ? VMS_ATTACH_RECORDING : VMS_ATTACH_BUSY;
    enum vms_attach_result result = open_attached_writer(request);
    atomic_store(vms_writer_state, result == VMS_ATTACH_DONE ? VMS_WRITER_RUNNING : VMS_WRITER_STOPPED);
    return result;
}

/* A later recording, which has another keeper, is not the caller's to end. */
enum vms_attach_result vms_record_detach(const struct vms_attach_request *request)
{
    if (vms_own_keeper()->name != request->keeper.name)
        return VMS_ATTACH_DONE;
    is_attached = false;
    start_if_due(false);
    vms_pin *pin = vms_state_pin(0);
    begin_to_end();
    vms_writer_unpin(pin);
    return atomic_load(&vms_the_writer) ? VMS_ATTACH_BUSY : VMS_ATTACH_DONE;
}

/* A child must not get half a writer. The thread that is changing it has its signals blocked, and needs no lock. */
static void pin_for_fork(void)
{
    for (unsigned attempt = 0;; attempt++) {
        vms_pin *pin = vms_writer_pin(0);
        if (atomic_load(vms_writer_state) != VMS_WRITER_CHANGING)
            return;
        vms_state_unpin(pin);
        vms_os_yield(attempt);
    }
}

static bool is_inside_recorder(void)
{
    return vms_state_is_prepared() && vms_os_thread_word() & VMS_WORD_BUSY;
}

/* It takes no lock, since the caller may be a signal handler. */
void vms_record_before_fork(void)
{
    bool interrupted = is_inside_recorder();
    if (vms_loaded_late)
        pin_for_fork();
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
    if (vms_loaded_late)
        vms_writer_unpin(vms_state_first_pin());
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
