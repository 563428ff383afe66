#include "viewer/analysis/space/footprint.h"

#include "common/base/units.h"

enum { NOTABLE_BYTES = 1 << 20, NOTABLE_SHARE = 4 };

static const struct {
    const char *name, *title;
    Vms__Category category;
} kinds[VMS_FOOTPRINT_PARTS] = {
    [VMS_FOOTPRINT_HEAP] = {"heap", "live heap", VMS__CATEGORY__HEAP},
    [VMS_FOOTPRINT_SLACK] = {"slack", "allocator slack", VMS__CATEGORY__HEAP},
    [VMS_FOOTPRINT_MAPPINGS] = {"mappings", "raw mappings", VMS__CATEGORY__MAPPED},
    [VMS_FOOTPRINT_STACKS] = {"stacks", "thread stacks", VMS__CATEGORY__STACK},
    [VMS_FOOTPRINT_FILES] = {"files", "files and globals", VMS__CATEGORY__DATA},
    [VMS_FOOTPRINT_SHARED] = {"shared", "shared memory", VMS__CATEGORY__SHARED},
    [VMS_FOOTPRINT_RECORDER] = {"recorder", "the recorder", VMS__CATEGORY__SYSTEM},
    [VMS_FOOTPRINT_UNEXPLAINED] = {"unexplained", "unexplained", VMS__CATEGORY__OTHER},
};

struct vms_footprint_sizes vms_footprint_of(const Vms__Summary *summary)
{
    const Vms__FootprintParts *parts = summary->heap->footprint_parts;
    if (!parts || summary->footprint == VMS_UNKNOWN)
        return (struct vms_footprint_sizes){0};
    struct vms_footprint_sizes footprint = {.size = {parts->heap, parts->slack, parts->mappings, parts->stacks,
                                                     parts->files, parts->shared, parts->recorder}};
    uint64_t sum = 0;
    for (size_t i = 0; i < VMS_FOOTPRINT_UNEXPLAINED; i++)
        sum = vms_add(sum, footprint.size[i]);
    footprint.whole = VMS_MAX(sum, summary->footprint);
    footprint.size[VMS_FOOTPRINT_UNEXPLAINED] = footprint.whole - sum;
    if (summary->heap->mapping_bytes == VMS_UNKNOWN)
        footprint.size[VMS_FOOTPRINT_MAPPINGS] = VMS_UNKNOWN;
    if (!parts->has_recorder)
        footprint.size[VMS_FOOTPRINT_RECORDER] = VMS_UNKNOWN;
    return footprint;
}

const char *vms_footprint_kind_name(enum vms_footprint_kind kind)
{
    return kinds[kind].name;
}

bool vms_footprint_is_poorly_explained(const struct vms_footprint_sizes *footprint)
{
    return footprint->size[VMS_FOOTPRINT_UNEXPLAINED] > VMS_MAX(footprint->whole / NOTABLE_SHARE, NOTABLE_BYTES);
}

size_t vms_count_unexplained_processes(const struct vms_model *model)
{
    size_t count = 0;
    VMS_EACH(process, &model->processes)
        count += !(*process)->heap || !(*process)->heap->footprint_parts;
    return count;
}

size_t vms_footprint_parts(const Vms__Summary *summary, struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS])
{
    struct vms_footprint_sizes footprint = vms_footprint_of(summary);
    size_t count = 0;
    for (size_t i = 0; footprint.whole && i < VMS_FOOTPRINT_PARTS; i++) {
        uint64_t size = footprint.size[i];
        if (i == VMS_FOOTPRINT_UNEXPLAINED || (size && size != VMS_UNKNOWN))
            parts[count++] = (struct vms_footprint_part){kinds[i].title, kinds[i].category, size, footprint.whole,
                                                         i <= VMS_FOOTPRINT_SLACK ? summary->heap->variance : 0};
    }
    return count;
}
