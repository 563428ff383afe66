#include "agent/sources/recorder/view.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/recorder/keeper/host.h"

/* The writer gives memory to all that it uses, except the start of each area. */
enum { UNTOUCHED_ALLOWANCE = 4 << 20 };

bool vms_table_set_corrupt(struct vms_error *err, const char *what)
{
    return vms_fail(err, VMS_ERR_SNAPSHOT_FAILED,
                    "the program has written to memory that is not its own; start it again to record it",
                    "the recorder's table is corrupted: %s", what);
}

bool vms_table_view_init(struct vms_table_view *view, int fd, struct vms_error *err)
{
    struct stat status;
    *view = (struct vms_table_view){.fd = fd};
    if (fstat(fd, &status) != 0)
        return vms_fail_errno(err, "examine", "the recorder's table");
    if (status.st_size < (off_t)sizeof *view->table)
        return vms_table_corrupt(err, "it is too small");
    void *memory = mmap(NULL, sizeof *view->table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return vms_fail_errno(err, "map", "the recorder's table");
    view->table = memory;
    view->size = (size_t)status.st_size;

    uint64_t magic = atomic_load(&view->table->magic);
    uint32_t version = view->table->version;
    if (!magic)
        return vms_fail(err, VMS_ERR_BUSY, "take the snapshot again", "its recorder is still starting");
    if (magic != VMS_TABLE_MAGIC)
        return vms_table_corrupt(err, "its header is overwritten");
    return (version >= VMS_TABLE_OLDEST_VERSION && version <= VMS_TABLE_VERSION) ||
           vms_fail(err, VMS_ERR_UNSUPPORTED, "start the program again with this agent's `vmagent run`",
                    "its recorder writes table version %u, and this agent reads version %d", version,
                    VMS_TABLE_VERSION);
}

static void unmap_area(struct vms_table_view *view, enum vms_table_area_kind kind)
{
    if (view->areas[kind].items)
        munmap((void *)view->areas[kind].items, (size_t)view->areas[kind].count * vms_table_item_size(kind));
    view->areas[kind].items = NULL;
    view->areas[kind].count = 0;
}

void vms_table_view_deinit(struct vms_table_view *view)
{
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_KINDS; kind++)
        unmap_area(view, kind);
    if (view->table)
        munmap(view->table, sizeof *view->table);
    view->table = NULL;
}

/* Only what is in use is mapped, since a reader may have the program's limit on address space. */
bool vms_table_view_measure(struct vms_table_view *view, struct vms_error *err)
{
    uint64_t total = 0;
    for (enum vms_table_area_kind kind = 0; kind < VMS_AREA_KINDS; kind++) {
        const volatile struct vms_table_area *area = &view->table->areas[kind];
        uint64_t offset = area->offset;
        uint32_t count = atomic_load(&area->used);
        uint64_t bytes = (uint64_t)count * vms_table_item_size(kind);
        if (offset % (uint64_t)getpagesize() || offset < sizeof *view->table || offset > view->size ||
            bytes > view->size - offset)
            return vms_table_corrupt(err, "an area lies outside it");
        unmap_area(view, kind);
        void *items = count ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, view->fd, (off_t)offset) : NULL;
        if (items == MAP_FAILED)
            return vms_fail_errno(err, "map", "the recorder's table");
        view->areas[kind].items = items;
        view->areas[kind].count = count;
        total += bytes;
    }
    /* Reading what was never written would commit it, and make the program's memory grow. */
    uint64_t memory = vms_recorder_table_memory(view->fd);
    view->resident_bytes = memory == VMS_UNKNOWN ? sizeof *view->table + total : memory;
    return total <= view->resident_bytes + UNTOUCHED_ALLOWANCE ||
           vms_table_corrupt(err, "it claims more records than it holds");
}
