/* Both the table and private memory have their addresses from the start, and are committed as they fill. So they never
 * move, and a program that locks all its memory locks only what is in use. */
#include "agent/recorder/preload/writer.h"

enum { LARGEST_STEP = 1 << 20 };

/* Each area's share of the table, in 256ths. */
static const unsigned shares[VMS_AREA_KINDS] = {
    [VMS_AREA_BLOCKS] = 208, [VMS_AREA_STACKS] = 32, [VMS_AREA_THREADS] = 4, [VMS_AREA_IMAGES] = 2, [VMS_AREA_TEXT] = 2,
};

static uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

uint64_t vms_area_offset(uint64_t table_size, enum vms_table_area_kind kind)
{
    uint64_t offset = round_up(sizeof(struct vms_table), VMS_COMMIT_UNIT);
    for (enum vms_table_area_kind earlier = 0; earlier < kind; earlier++)
        offset += round_up(table_size / 256 * shares[earlier], VMS_COMMIT_UNIT);
    return offset;
}

static void lay_out(struct vms_table *table, uint64_t size)
{
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_KINDS; kind++) {
        uint64_t offset = vms_area_offset(size, kind), bytes = vms_area_offset(size, kind + 1) - offset;
        table->areas[kind].offset = offset;
        table->areas[kind].capacity = (uint32_t)(bytes / vms_table_item_size(kind));
    }
}

bool vms_memory_init(struct vms_writer *writer, uint64_t table_size, uint64_t private_size)
{
    struct vms_table *table = vms_os_reserve_table(table_size);
    if (!table || !vms_os_commit(table, round_up(sizeof *table, VMS_COMMIT_UNIT), false))
        return false;
    lay_out(table, table_size);
    writer->table = table;
    writer->blocks = vms_area_start(writer, VMS_AREA_BLOCKS);
    writer->stacks = vms_area_start(writer, VMS_AREA_STACKS);
    writer->threads = vms_area_start(writer, VMS_AREA_THREADS);
    writer->private_size = private_size;
    writer->private_used = round_up(sizeof *writer, VMS_PRIVATE_UNIT);
    writer->private_committed = VMS_COMMIT_UNIT;
    return true;
}

void *vms_area_start(const struct vms_writer *writer, enum vms_table_area_kind kind)
{
    return (char *)writer->table + writer->table->areas[kind].offset;
}

/* Steps grow with the area: a small program stays small, and a large one takes its pages in bulk. */
static bool commit(char *start, uint64_t *committed, uint64_t needed, uint64_t limit, bool may_populate)
{
    if (needed <= *committed)
        return true;
    uint64_t step = *committed / 8 < LARGEST_STEP ? *committed / 8 : LARGEST_STEP;
    uint64_t end = round_up(needed + step < limit ? needed + step : limit, VMS_COMMIT_UNIT);
    if (needed > limit || !vms_os_commit(start + *committed, end - *committed, may_populate && *committed))
        return false;
    *committed = end;
    return true;
}

uint32_t vms_area_take(struct vms_writer *writer, enum vms_table_area_kind kind, uint32_t count)
{
    struct vms_table_area *area = &writer->table->areas[kind];
    uint64_t item_size = vms_table_item_size(kind);
    vms_lock_take(&writer->memory_lock);
    uint32_t first = atomic_load_explicit(&area->used, memory_order_relaxed);
    first += !first;
    bool fits = commit(vms_area_start(writer, kind), &writer->committed[kind], ((uint64_t)first + count) * item_size,
                       area->capacity * item_size, true);
    if (fits)
        atomic_store_explicit(&area->used, first + count, memory_order_release);
    vms_lock_release(&writer->memory_lock);
    return fits ? first : 0;
}

void *vms_private_take(struct vms_writer *writer, size_t size, size_t touched)
{
    enum { COMMON_PAGE = 4096 };
    vms_lock_take(&writer->memory_lock);
    /* What fills whole pages starts on one, so that all of it can be discarded. */
    uint64_t start = round_up(writer->private_used, size % COMMON_PAGE ? VMS_PRIVATE_UNIT : COMMON_PAGE);
    bool fits = commit((char *)writer, &writer->private_committed, start + size, writer->private_size, false);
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
