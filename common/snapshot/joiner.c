#include "common/snapshot/joiner.h"

static bool join(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_joiner *joiner = (struct vms_joiner *)sink;
    Vms__End *end = &joiner->end;
    if (element->kind_case == VMS__ELEMENT__KIND_HEADER && end->processes)
        return true;
    if (element->kind_case != VMS__ELEMENT__KIND_END)
        return joiner->out->put(joiner->out, element, err);
    VMS_SET(end, processes, end->processes + element->end->processes);
    VMS_SET(end, regions, end->regions + element->end->regions);
    VMS_SET(end, stacks, end->stacks + element->end->stacks);
    VMS_SET(end, blocks, end->blocks + element->end->blocks);
    VMS_SET(end, content_bytes, end->content_bytes + element->end->content_bytes);
    return true;
}

struct vms_sink *vms_joiner_init(struct vms_joiner *joiner, struct vms_sink *out)
{
    *joiner = (struct vms_joiner){{join}, out, VMS__END__INIT};
    return &joiner->sink;
}

bool vms_joiner_finish(struct vms_joiner *joiner, struct vms_error *err)
{
    Vms__Element end = VMS__ELEMENT__INIT;
    end.kind_case = VMS__ELEMENT__KIND_END;
    end.end = &joiner->end;
    return joiner->out->put(joiner->out, &end, err);
}
