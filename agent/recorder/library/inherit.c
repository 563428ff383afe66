/* Fills a child's new table with what its parent's held at the fork. Every index keeps its meaning. */
#include <string.h>

#include "agent/recorder/library/writer.h"

static bool copy_area(struct vms_writer *writer, const struct vms_writer *parent, enum vms_table_area_kind kind)
{
    uint32_t count = parent->used[kind];
    if (count && !vms_area_take(writer, kind, count - 1))
        return false;
    memcpy(vms_area_start(writer, kind), vms_area_start(parent, kind), (size_t)count * vms_table_item_size(kind));
    return true;
}

static bool copy_table(struct vms_writer *writer, struct vms_writer *parent)
{
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_KINDS; kind++)
        if (!copy_area(writer, parent, kind))
            return false;
    return vms_journal_undo(parent, writer->blocks, writer->used[VMS_AREA_BLOCKS]);
}

/* A record that another thread was changing at the fork may be neither as it was nor as it became. */
static void adopt_record(struct vms_thread *thread, uint32_t record)
{
    struct vms_writer *writer = thread->writer;
    struct vms_table_block *block = &writer->blocks[record];
    uint32_t life = atomic_load_explicit(&block->life, memory_order_relaxed);
    bool is_live = life & VMS_LIFE_LIVE && block->stack < writer->used[VMS_AREA_STACKS] + !block->stack &&
                   block->thread < writer->used[VMS_AREA_THREADS] + !block->thread;
    block->thread = is_live ? vms_threads_inherit(writer, block->thread) : 0;
    bool kept = is_live && (life & VMS_LIFE_MAPPING ? vms_mappings_inherit : vms_blocks_inherit)(thread, record);
    if (!kept)
        vms_pool_put(thread, record);
}

bool vms_inherit(struct vms_writer *writer, struct vms_writer *parent)
{
    struct vms_thread *thread = vms_journal_expects_child(parent) ? vms_threads_take(writer) : NULL;
    if (!thread)
        return false;
    bool copied = copy_table(writer, parent);
    if (copied) {
        vms_stacks_inherit(writer, parent);
        vms_threads_begin_inheriting(writer);
        vms_blocks_reserve(writer, writer->used[VMS_AREA_BLOCKS]);
        for (uint32_t record = 1; record < writer->used[VMS_AREA_BLOCKS]; record++)
            adopt_record(thread, record);
        vms_mappings_inherit_reserved(thread, parent);
        vms_threads_end_inheriting(writer);
    } else {
        vms_memory_empty_areas(writer);
    }
    vms_threads_give_back(thread);
    return copied;
}
