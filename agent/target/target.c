#include "agent/target/target.h"

void vms_target_destroy(struct vms_target *target)
{
    if (!target)
        return;
    VMS_EACH(attachment, &target->attachments)
        attachment->destroy(attachment->data);
    vms_vec_deinit(&target->attachments);
    vms_vec_deinit(&target->known_images);
    target->ops->destroy(target);
}

bool vms_target_can_read(struct vms_target *target, struct vms_error *why)
{
    return target->ops->can_read(target, why);
}

size_t vms_target_read(struct vms_target *target, uint64_t address, void *data, size_t size)
{
    return target->ops->read(target, address, data, size);
}

static size_t read_for_parser(void *target, uint64_t address, void *data, size_t size)
{
    return vms_target_read(target, address, data, size);
}

struct vms_reader vms_target_reader(struct vms_target *target, uint64_t address, uint64_t size)
{
    return (struct vms_reader){read_for_parser, target, address, size};
}

bool vms_target_page_states_with_guards(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                                        struct vms_error *why)
{
    return target->ops->page_states_with_guards(target, address, count, states, why);
}

bool vms_target_page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                            struct vms_error *why)
{
    if (!vms_target_page_states_with_guards(target, address, count, states, why))
        return false;
    for (size_t i = 0; i < count; i++)
        states[i] &= (uint8_t)~VMS_PAGE_GUARD;
    return true;
}

bool vms_target_memory_map(struct vms_target *target, enum vms_map_request request, struct vms_memory_map *map,
                           struct vms_error *err)
{
    return target->ops->memory_map(target, request, map, err);
}

static bool list_images(struct vms_target *target, struct vms_error *err)
{
    target->known_images.count = 0;
    target->has_listed_images = true;
    return target->ops->images(target, &target->known_images, err);
}

bool vms_target_images(struct vms_target *target, vms_code_images *out, struct vms_error *err)
{
    bool are_all = list_images(target, err);
    VMS_EACH(image, &target->known_images)
        vms_vec_push(out, *image);
    return are_all;
}

const vms_code_images *vms_target_known_images(struct vms_target *target)
{
    struct vms_error ignored = {0};
    if (!target->has_listed_images)
        list_images(target, &ignored);
    return &target->known_images;
}

int vms_target_open_image(struct vms_target *target, const struct vms_code_image *image)
{
    return target->ops->open_image ? target->ops->open_image(target, image) : -1;
}

struct vms_symbols *vms_target_symbols(struct vms_target *target, const struct vms_code_image *image,
                                       struct vms_error *why)
{
    if (target->ops->symbols)
        return target->ops->symbols(target, image, why);
    vms_fail(why, VMS_ERR_NOT_FOUND, "give that build with --symbols", "its file is out of reach");
    return NULL;
}

void vms_target_add_attachment(struct vms_target *target, void *data, vms_attachment_destructor *destroy)
{
    vms_vec_push(&target->attachments, (struct vms_attachment){data, destroy});
}

void *vms_target_attachment(const struct vms_target *target, vms_attachment_destructor *destroy)
{
    VMS_EACH(attachment, &target->attachments) {
        if (attachment->destroy == destroy)
            return attachment->data;
    }
    return NULL;
}
