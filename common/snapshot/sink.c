#include "common/snapshot/sink.h"

static bool put_twice(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_tee *tee = (struct vms_tee *)sink;
    return tee->first->put(tee->first, element, err) && tee->second->put(tee->second, element, err);
}

struct vms_sink *vms_tee_init(struct vms_tee *tee, struct vms_sink *first, struct vms_sink *second)
{
    *tee = (struct vms_tee){{put_twice}, first, second};
    return &tee->sink;
}

bool vms_parts_include(uint32_t parts, unsigned part)
{
    return part == VMS_PART_CORE || (parts & VMS_PART_BIT(VMS_MIN(part, 31)));
}

enum vms_part vms_element_part(const Vms__Element *element)
{
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_BLOCKS:
        return VMS_PART_BLOCKS;
    case VMS__ELEMENT__KIND_CONTENTS:
        return VMS_PART_CONTENTS;
    case VMS__ELEMENT__KIND_PAGES:
        return VMS_PART_PAGES;
    case VMS__ELEMENT__KIND_ACCESSES:
        return VMS_PART_ACCESSES;
    default:
        return VMS_PART_CORE;
    }
}

const char *vms_category_name(Vms__Category category)
{
    static const char *const names[] = {"other", "code", "data", "heap", "stack", "mapped", "shared", "system"};
    return names[(size_t)category < VMS_COUNT(names) ? category : VMS__CATEGORY__OTHER];
}
