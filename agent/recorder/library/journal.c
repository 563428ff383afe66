/* A child of fork copies its parent's records while the parent runs on. Until every such child has finished, the parent
 * saves each record in a journal before changing it. The child knows from its copy of private memory how long the
 * journal was at the fork, and undoes all that came later. So neither waits for the other. */
#include "agent/recorder/library/writer.h"

/* A child may be killed before it has finished, so its claim ends with the period after that of its fork. */
enum { PERIOD_TICKS = 1500, CLOCK_LAG_TICKS = 10 };

struct vms_journal {
    _Atomic uint64_t children[2];  /* of the last two periods: the period, and below it their number */
    _Atomic uint64_t length;       /* entries ever written */
    _Atomic uint64_t restart;      /* what the length was rounded up to when there last was no child */
    struct vms_table_block ring[]; /* a record as it was, with its index in `next` */
};

static struct vms_journal *journal_of(const struct vms_writer *writer)
{
    return vms_area_start(writer, VMS_AREA_JOURNAL);
}

static uint64_t capacity_of(const struct vms_writer *writer)
{
    return (vms_area_size(writer->table_size, VMS_AREA_JOURNAL) - sizeof(struct vms_journal)) /
           sizeof(struct vms_table_block);
}

static bool commit_entries(struct vms_writer *writer, uint64_t count)
{
    return vms_area_commit(writer, VMS_AREA_JOURNAL,
                           sizeof(struct vms_journal) + count * sizeof(struct vms_table_block));
}

static bool claim_holds(uint64_t period, uint32_t tick)
{
    return tick / PERIOD_TICKS - period <= 1;
}

static bool has_copying_children(struct vms_journal *journal)
{
    for (size_t i = 0; i < 2; i++) {
        uint64_t children = atomic_load(&journal->children[i]);
        if ((uint32_t)children && claim_holds(children >> 32, vms_os_tick()))
            return true;
    }
    return false;
}

void vms_journal_before_fork(struct vms_writer *writer)
{
    uint64_t period = writer->fork_period = vms_os_tick() / PERIOD_TICKS;
    _Atomic uint64_t *word = &journal_of(writer)->children[period % 2];
    uint64_t children = atomic_load(word);
    while (!atomic_compare_exchange_weak(word, &children, (children >> 32 == period ? children : period << 32) + 1))
        continue;
    atomic_fetch_add(&writer->forks_begun, 1);
}

void vms_journal_after_fork(struct vms_writer *writer)
{
    if (atomic_load(&writer->forks_ended) != atomic_load(&writer->forks_begun))
        atomic_fetch_add(&writer->forks_ended, 1);
}

/* The next fork starts at the ring's beginning, so that most of the ring is never touched. */
static void settle(struct vms_writer *writer, struct vms_journal *journal, uint32_t forks)
{
    uint64_t capacity = capacity_of(writer);
    vms_lock_take(&writer->journal_lock);
    if (!has_copying_children(journal)) {
        writer->journal_length = (writer->journal_length + capacity - 1) / capacity * capacity;
        atomic_store(&journal->restart, writer->journal_length);
        atomic_store(&journal->length, writer->journal_length);
        atomic_store(&writer->forks_settled, forks);
    }
    vms_lock_release(&writer->journal_lock);
}

/* Without memory it pretends that the ring has been overrun. */
static void append(struct vms_writer *writer, struct vms_journal *journal, uint32_t record)
{
    uint64_t capacity = capacity_of(writer);
    vms_lock_take(&writer->journal_lock);
    uint64_t at = writer->journal_length % capacity;
    bool fits = commit_entries(writer, at + 1);
    if (fits) {
        journal->ring[at] = writer->blocks[record];
        journal->ring[at].next = record;
    }
    writer->journal_length += fits ? 1 : capacity;
    atomic_store(&journal->length, writer->journal_length);
    vms_lock_release(&writer->journal_lock);
}

/* Only a record's first change after a fork matters, and a busy thread reuses the same few. */
VMS_SLOW_PATH void vms_journal_save(struct vms_writer *writer, uint32_t record)
{
    struct vms_journal *journal = journal_of(writer);
    uint32_t ended = atomic_load(&writer->forks_ended), begun = atomic_load(&writer->forks_begun);
    _Atomic uint64_t *saved = &writer->recently_saved[record % VMS_RECENTLY_SAVED];
    uint64_t mark = (uint64_t)ended << 32 | record;
    if (!has_copying_children(journal)) {
        settle(writer, journal, begun);
    } else if (ended != begun || atomic_load_explicit(saved, memory_order_relaxed) != mark) {
        append(writer, journal, record);
        atomic_store_explicit(saved, mark, memory_order_relaxed);
    }
}

bool vms_journal_expects_child(const struct vms_writer *parent)
{
    return atomic_load(&parent->forks_begun) != atomic_load(&parent->forks_ended);
}

bool vms_journal_undo(struct vms_writer *parent, struct vms_table_block *records, uint32_t count)
{
    struct vms_journal *journal = journal_of(parent);
    atomic_thread_fence(memory_order_seq_cst);
    uint64_t capacity = capacity_of(parent), end = atomic_load(&journal->length);
    uint64_t restart = atomic_load(&journal->restart);
    uint64_t start = restart > parent->journal_length ? restart : parent->journal_length;
    end = end > start ? end : start;
    uint64_t reach = start % capacity + (end - start);
    if (end - start >= capacity || (end > start && !commit_entries(parent, reach < capacity ? reach : capacity)))
        return false;
    for (uint64_t at = end; at-- > start;) {
        struct vms_table_block saved = journal->ring[at % capacity];
        if (saved.next < count)
            records[saved.next] = saved;
    }
    atomic_thread_fence(memory_order_seq_cst);
    return atomic_load(&journal->length) < start + capacity &&
           claim_holds(parent->fork_period, vms_os_tick() + CLOCK_LAG_TICKS);
}

void vms_journal_release(struct vms_writer *parent)
{
    if (!vms_journal_expects_child(parent))
        return;
    _Atomic uint64_t *word = &journal_of(parent)->children[parent->fork_period % 2];
    uint64_t children = atomic_load(word);
    while (children >> 32 == parent->fork_period && (uint32_t)children &&
           !atomic_compare_exchange_weak(word, &children, children - 1))
        continue;
}
