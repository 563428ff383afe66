/* The program's anonymous mappings, as pieces that never overlap. Any range of them can be unmapped or protected, so
 * they are kept in order, in a treap. A piece has a record only while it can be accessed. */
#include "agent/recorder/library/writer.h"

struct vms_piece {
    uint64_t start, end;
    uint64_t serial; /* of the change that mapped it */
    struct vms_piece *lower, *higher;
    uint32_t record;
    bool accessible;
};

_Atomic uint64_t vms_mapping_serial;

/* One change, which readers see whole or not at all. */
struct step {
    struct vms_thread *thread;
    struct vms_writer *writer;
    uint64_t lease;
    uint32_t stack;
};

static uint64_t priority_of(const struct vms_piece *piece)
{
    uint64_t hash = (uintptr_t)piece * VMS_GOLDEN_RATIO;
    return (hash ^ hash >> 32) * VMS_GOLDEN_RATIO;
}

static struct vms_piece **toward(struct vms_piece *from, const struct vms_piece *piece)
{
    return piece->start < from->start ? &from->lower : &from->higher;
}

static void insert(struct vms_writer *writer, struct vms_piece *piece)
{
    struct vms_piece **link = &writer->pieces, **lower = &piece->lower, **higher = &piece->higher;
    while (*link && priority_of(*link) > priority_of(piece))
        link = toward(*link, piece);
    for (struct vms_piece *rest = *link; rest; rest = *toward(rest, piece)) {
        if (rest->start < piece->start) {
            *lower = rest;
            lower = &rest->higher;
        } else {
            *higher = rest;
            higher = &rest->lower;
        }
    }
    *lower = *higher = NULL;
    *link = piece;
}

static void erase(struct vms_writer *writer, struct vms_piece *piece)
{
    struct vms_piece **link = &writer->pieces, *lower = piece->lower, *higher = piece->higher;
    while (*link && *link != piece)
        link = toward(*link, piece);
    while (lower && higher) {
        if (priority_of(lower) > priority_of(higher)) {
            *link = lower;
            link = &lower->higher;
            lower = *link;
        } else {
            *link = higher;
            link = &higher->lower;
            higher = *link;
        }
    }
    *link = lower ? lower : higher;
}

/* The lowest piece that overlaps the range, or NULL. */
static struct vms_piece *first_in(const struct vms_writer *writer, uint64_t start, uint64_t end)
{
    struct vms_piece *first = NULL;
    for (struct vms_piece *at = writer->pieces; at; at = at->end > start ? at->lower : at->higher)
        if (at->end > start)
            first = at;
    return first && first->start < end && start < end ? first : NULL;
}

static void count_loss(const struct step *step)
{
    atomic_fetch_add_explicit(&step->writer->table->dropped_blocks, 1, memory_order_relaxed);
}

/* Gives the piece a record for its present state, with the stack, thread and age of `origin` unless that is 0. */
static void renew_record(const struct step *step, struct vms_piece *piece, uint32_t origin)
{
    uint32_t old = piece->record;
    const struct vms_table_block *like = origin ? &step->writer->blocks[origin] : NULL;
    piece->record = piece->accessible ? vms_records_prepare(step->thread, piece->start, piece->end - piece->start,
                                                            like ? like->stack : step->stack, like)
                                      : 0;
    if (piece->record)
        vms_records_publish(step->thread, piece->record, VMS_LIFE_MAPPING, step->lease);
    else if (piece->accessible)
        count_loss(step);
    if (old)
        vms_records_end(step->thread, old, step->lease);
}

/* It has no record yet. NULL if there is no memory. */
static struct vms_piece *add_piece(const struct step *step, uint64_t start, uint64_t end, uint64_t serial,
                                   bool accessible)
{
    struct vms_piece *piece = step->writer->free_pieces;
    if (piece)
        step->writer->free_pieces = piece->lower;
    else
        piece = vms_private_take(step->writer, sizeof *piece, VMS_PRIVATE_UNIT);
    if (!piece) {
        count_loss(step);
        return NULL;
    }
    *piece = (struct vms_piece){.start = start, .end = end, .serial = serial, .accessible = accessible};
    insert(step->writer, piece);
    return piece;
}

static void remove_piece(const struct step *step, struct vms_piece *piece)
{
    if (piece->record)
        vms_records_end(step->thread, piece->record, step->lease);
    erase(step->writer, piece);
    piece->lower = step->writer->free_pieces;
    step->writer->free_pieces = piece;
}

static void add_remainder(const struct step *step, const struct vms_piece *whole, uint64_t start, uint64_t end)
{
    struct vms_piece *rest = start < end ? add_piece(step, start, end, whole->serial, whole->accessible) : NULL;
    if (rest && whole->record)
        renew_record(step, rest, whole->record);
}

/* Shrinks a piece to what lies in the range; the rest becomes new pieces. The caller renews or ends its record. */
static void narrow(const struct step *step, struct vms_piece *piece, struct vms_address_range range)
{
    struct vms_piece whole = *piece;
    piece->start = range.start > whole.start ? range.start : whole.start;
    piece->end = range.end < whole.end ? range.end : whole.end;
    add_remainder(step, &whole, whole.start, piece->start);
    add_remainder(step, &whole, piece->end, whole.end);
}

static void unmap(const struct step *step, struct vms_address_range range, uint64_t last_serial)
{
    uint64_t at = range.start;
    for (struct vms_piece *piece; (piece = first_in(step->writer, at, range.end));) {
        at = piece->end;
        if (piece->serial <= last_serial) {
            narrow(step, piece, range);
            remove_piece(step, piece);
        }
    }
}

static void protect(const struct step *step, struct vms_address_range range, bool accessible)
{
    uint64_t at = range.start;
    for (struct vms_piece *piece; (piece = first_in(step->writer, at, range.end));) {
        at = piece->end;
        if (piece->accessible != accessible) {
            narrow(step, piece, range);
            piece->accessible = accessible;
            renew_record(step, piece, 0);
        }
    }
}

static void map(const struct step *step, struct vms_address_range range, enum vms_mapping_use use)
{
    unmap(step, range, UINT64_MAX);
    if (use == VMS_MAPPING_OTHER || range.start >= range.end)
        return;
    uint64_t serial = atomic_fetch_add(&vms_mapping_serial, 1) + 1;
    struct vms_piece *piece = add_piece(step, range.start, range.end, serial, use == VMS_MAPPING_ACCESSIBLE);
    if (piece)
        renew_record(step, piece, 0);
}

static vms_lock *lock_of(struct vms_writer *writer)
{
    return &writer->table->shards[VMS_TABLE_MAPPING_SHARD].sequence;
}

VMS_OWN_FRAME bool vms_mappings_would_wait_for_ever(struct vms_writer *writer)
{
    vms_lock *locks[VMS_MAPPING_LOCKS] = {lock_of(writer),     &writer->memory_lock, &writer->pool_lock,
                                          &writer->stack_lock, &writer->image_lock,  &writer->journal_lock};
    for (size_t i = 0; i < VMS_MAPPING_LOCKS; i++)
        if (vms_lock_is_stuck(locks[i], &writer->stuck_at[i]))
            return true;
    return false;
}

void vms_mappings_change(struct vms_thread *thread, const struct vms_mapping_change *change, uint32_t stack)
{
    vms_lock_take(lock_of(thread->writer));
    struct step step = {thread, thread->writer, vms_records_lease(thread), stack};
    unmap(&step, change->unmapped, change->mark);
    map(&step, change->mapped, change->use);
    protect(&step, change->protected, change->use == VMS_MAPPING_ACCESSIBLE);
    vms_lock_release(lock_of(thread->writer));
}

enum vms_mapping_use vms_mappings_use(struct vms_writer *writer, uint64_t address)
{
    enum vms_mapping_use use = VMS_MAPPING_OTHER;
    vms_lock_take(lock_of(writer));
    const struct vms_piece *piece = first_in(writer, address, address + 1);
    if (piece)
        use = piece->accessible ? VMS_MAPPING_ACCESSIBLE : VMS_MAPPING_RESERVED;
    vms_lock_release(lock_of(writer));
    return use;
}

/* The program may have asked that a child should not inherit the memory. */
static struct vms_piece *inherit_piece(struct vms_thread *thread, uint64_t start, uint64_t end, bool accessible)
{
    if (first_in(thread->writer, start, end) || !vms_os_is_mapped(start, end - start))
        return NULL;
    return add_piece(&(struct step){.thread = thread, .writer = thread->writer}, start, end, 0, accessible);
}

bool vms_mappings_inherit(struct vms_thread *thread, uint32_t record)
{
    const struct vms_table_block *block = &thread->writer->blocks[record];
    uint64_t start = vms_table_block_address(block), size = vms_table_block_size(block->place, block->size_low);
    struct vms_piece *piece = inherit_piece(thread, start, start + size, true);
    if (!piece)
        return false;
    piece->record = record;
    vms_records_publish(thread, record, VMS_LIFE_MAPPING, 0);
    return true;
}

void vms_mappings_inherit_reserved(struct vms_thread *thread, const struct vms_writer *parent)
{
    uint64_t at = 0;
    for (const struct vms_piece *piece; (piece = first_in(parent, at, UINT64_MAX)); at = piece->end)
        if (!piece->accessible)
            inherit_piece(thread, piece->start, piece->end, false);
}
