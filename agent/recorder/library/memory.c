/* Both the table and private memory have their addresses from the start, and are committed as they fill. So they never
 * move, and a program that locks all its memory locks only what is in use. */
#include <string.h>

#include "agent/recorder/library/writer.h"

enum { LARGEST_STEP = 1 << 20 };

static uint64_t private_size(uint64_t table_size)
{
    return table_size / 2;
}

/* Steps grow with the area: a small program stays small, and a large one takes its pages in bulk. */
static bool commit(char *start, struct vms_extent *extent, uint64_t needed, uint64_t limit, bool may_populate)
{
    uint64_t committed = extent->committed;
    if (needed <= committed || needed > limit)
        return needed <= committed;
    uint64_t step = committed / 8 < LARGEST_STEP ? committed / 8 : LARGEST_STEP;
    uint64_t end = extent->requested = vms_round_up(needed + step < limit ? needed + step : limit, VMS_COMMIT_UNIT);
    atomic_signal_fence(memory_order_seq_cst);
    bool done = vms_os_commit(start + committed, end - committed, may_populate && end > VMS_COMMIT_UNIT);
    extent->committed = extent->requested = done ? end : committed;
    return done;
}

bool vms_area_commit(struct vms_writer *writer, enum vms_table_area_kind kind, uint64_t size)
{
    return commit(vms_area_start(writer, kind), &writer->extents[kind], size, vms_area_size(writer->table_size, kind),
                  true);
}

static bool open_table(struct vms_writer *writer)
{
    struct vms_table *table = writer->table = vms_os_reserve_table(writer->table_size);
    if (!table || !vms_os_commit(table, VMS_HEADER_SIZE, false))
        return false;
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_KINDS; kind++) {
        table->areas[kind].offset = vms_area_offset(writer->table_size, kind);
        table->areas[kind].capacity = (uint32_t)(vms_area_size(writer->table_size, kind) / vms_table_item_size(kind));
    }
    writer->blocks = vms_area_start(writer, VMS_AREA_BLOCKS);
    writer->stacks = vms_area_start(writer, VMS_AREA_STACKS);
    writer->threads = vms_area_start(writer, VMS_AREA_THREADS);
    return vms_area_commit(writer, VMS_AREA_JOURNAL, 1);
}

struct vms_writer *vms_memory_create(uint64_t table_size)
{
    struct vms_writer *writer = vms_os_reserve_private(private_size(table_size));
    if (!writer || !vms_os_commit(writer, VMS_COMMIT_UNIT, false))
        return NULL;
    writer->table_size = table_size;
    writer->private_used = vms_round_up(sizeof *writer, VMS_PRIVATE_UNIT);
    writer->private_extent = (struct vms_extent){VMS_COMMIT_UNIT, VMS_COMMIT_UNIT};
    if (open_table(writer))
        return writer;
    vms_memory_release(writer);
    return NULL;
}

static uint64_t mapped_size(struct vms_extent extent)
{
    return extent.requested ? extent.requested : VMS_COMMIT_UNIT;
}

void vms_memory_release(struct vms_writer *parent)
{
    for (enum vms_table_area_kind kind = 0; parent->table && kind < VMS_AREA_PLACES; kind++)
        vms_os_release(vms_area_start(parent, kind), mapped_size(parent->extents[kind]), 0);
    if (parent->table)
        vms_os_release(parent->table, VMS_HEADER_SIZE, parent->table_size);
    vms_os_release(parent, mapped_size(parent->private_extent), private_size(parent->table_size));
}

/* The interrupted call finds chains that end at once and areas that cannot grow, and so ends without harm. */
void vms_memory_abandon(struct vms_writer *parent, const struct vms_table *header)
{
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_PLACES; kind++)
        vms_os_replace_with_zeros(vms_area_start(parent, kind), mapped_size(parent->extents[kind]));
    if (vms_os_replace_with_zeros(parent->table, VMS_HEADER_SIZE))
        memcpy(parent->table, header, sizeof *header);
}

void vms_memory_empty_areas(struct vms_writer *writer)
{
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_KINDS; kind++) {
        memset(vms_area_start(writer, kind), 0, (size_t)writer->used[kind] * vms_table_item_size(kind));
        writer->table->areas[kind].used = writer->used[kind] = 0;
    }
}

uint32_t vms_area_take(struct vms_writer *writer, enum vms_table_area_kind kind, uint32_t count)
{
    vms_lock_take(&writer->memory_lock);
    uint32_t first = writer->used[kind] + !writer->used[kind];
    bool fits = vms_area_commit(writer, kind, ((uint64_t)first + count) * vms_table_item_size(kind));
    if (fits) {
        writer->used[kind] = first + count;
        atomic_store_explicit(&writer->table->areas[kind].used, first + count, memory_order_release);
    }
    vms_lock_release(&writer->memory_lock);
    return fits ? first : 0;
}

void *vms_private_take(struct vms_writer *writer, size_t size, size_t touched)
{
    enum { COMMON_PAGE = 4096 };
    vms_lock_take(&writer->memory_lock);
    /* What fills whole pages starts on one, so that all of it can be discarded. */
    uint64_t start = vms_round_up(writer->private_used, size % COMMON_PAGE ? VMS_PRIVATE_UNIT : COMMON_PAGE);
    bool fits = commit((char *)writer, &writer->private_extent, start + size, private_size(writer->table_size), false);
    if (fits) {
        writer->private_used = start + size;
        atomic_fetch_add_explicit(&writer->table->private_bytes, touched, memory_order_relaxed);
    }
    vms_lock_release(&writer->memory_lock);
    return fits ? (char *)writer + start : NULL;
}

void vms_private_discard(struct vms_writer *writer, void *memory, size_t size)
{
    atomic_fetch_sub_explicit(&writer->table->private_bytes, vms_os_discard(memory, size), memory_order_relaxed);
}
