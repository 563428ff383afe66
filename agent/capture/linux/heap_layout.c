#include "agent/capture/linux/heap_layout.h"

#include <string.h>
#include <unistd.h>

#include "agent/platform/linux/target.h"
#include "common/base/text.h"

static size_t read_target(void *view, uint64_t address, void *data, size_t size)
{
    return vms_target_read(((struct vms_allocator_view *)view)->target, address, data, size);
}

uint8_t vms_allocator_view_page_state(struct vms_allocator_view *view, uint64_t address, uint64_t end)
{
    uint64_t page = view->glibc.page_size;
    if (address < view->states_start || address >= view->states_end) {
        struct vms_error ignored = {0};
        size_t count = (size_t)VMS_MIN((end - address - 1) / page + 1, VMS_PAGES_AT_A_TIME);
        if (!vms_target_page_states_with_guards(view->target, address, count, view->states, &ignored))
            memset(view->states, VMS_PAGE_RESIDENT, count);
        view->states_start = address;
        view->states_end = address + count * page;
    }
    return view->states[(address - view->states_start) / page];
}

bool vms_allocator_view_is_touched(struct vms_allocator_view *view, uint64_t address, uint64_t end)
{
    return vms_allocator_view_page_state(view, address, end) & (VMS_PAGE_RESIDENT | VMS_PAGE_SWAPPED);
}

static uint64_t next_touched(void *context, uint64_t address, uint64_t end)
{
    struct vms_allocator_view *view = context;
    while (address < end && !vms_allocator_view_is_touched(view, address, end))
        address += view->glibc.page_size;
    return VMS_MIN(address, end);
}

bool vms_is_c_library(const char *name)
{
    return vms_starts_with(name, "libc.so.6") || vms_starts_with(name, "libc-2.");
}

static bool is_other_allocator(const char *name)
{
    static const char *const known[] = {"libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc", "libsnmalloc",
                                        "libhoard",    "libasan",     "libtsan",     "ld-musl"};
    for (size_t i = 0; i < VMS_COUNT(known); i++)
        if (vms_starts_with(name, known[i]))
            return true;
    return false;
}

static void sort_mapping(struct vms_allocator_view *view, const struct vms_mapping *mapping, vms_spans *other_data)
{
    struct vms_glibc_process *glibc = &view->glibc;
    const char *name = vms_basename(mapping->name);
    if (mapping->inode && is_other_allocator(name))
        view->other_allocator = name;
    if (!(mapping->flags & VMS_MAP_WRITE) || (mapping->flags & VMS_MAP_SHARED) ||
        vms_starts_with(mapping->name, "[stack"))
        return;
    if (vms_mapping_is_private_anonymous(mapping))
        vms_spans_add(&glibc->anonymous, mapping->start, mapping->end);
    else if (vms_is_c_library(name))
        vms_spans_add(&glibc->data, mapping->start, mapping->end);
    else if (view->target->live->modules.count && mapping->inode == view->target->live->modules.items[0].inode)
        vms_spans_add(other_data, mapping->start, mapping->end);
    if (vms_text_equal(mapping->name, "[heap]")) /* a fork can leave it in several pieces */
        glibc->brk_heap =
            (struct vms_address_span){glibc->brk_heap.end ? glibc->brk_heap.start : mapping->start, mapping->end};
}

static void vms_allocator_view_init(struct vms_allocator_view *view, struct vms_target *target,
                                    const struct vms_memory_map *map)
{
    view->target = target;
    view->glibc = (struct vms_glibc_process){read_target, next_touched, view, .page_size = (uint64_t)getpagesize()};
    VMS_AUTO_VEC vms_spans program_data = {0};
    VMS_EACH(mapping, &map->mappings)
        sort_mapping(view, mapping, &program_data);
    if (!view->glibc.data.count) { /* it may be linked statically */
        VMS_EACH(span, &program_data)
            vms_vec_push(&view->glibc.data, *span);
    }
}

bool vms_allocator_view_read(struct vms_allocator_view *view, struct vms_target *target, enum vms_map_request request,
                             struct vms_error *err)
{
    if (!vms_target_memory_map(target, request, &view->map, err))
        return false;
    vms_allocator_view_init(view, target, &view->map);
    return true;
}

void vms_allocator_view_deinit(struct vms_allocator_view *view)
{
    vms_vec_deinit(&view->glibc.data);
    vms_vec_deinit(&view->glibc.anonymous);
    vms_memory_map_deinit(&view->map);
}
