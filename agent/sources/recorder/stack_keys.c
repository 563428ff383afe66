#include "agent/sources/recorder/stack_keys.h"

#include <string.h>

#include "common/base/map.h"

enum { LONGEST_PATH = 4096, NEEDED = 1 };

struct translation {
    struct vms_capture *capture;
    const struct vms_table_view *view;
    vms_code_images loaded;
    struct vms_map image_keys;
    vms_keys frames;
    struct vms_arena paths;
};

static void translation_deinit(struct translation *translation)
{
    vms_vec_deinit(&translation->loaded);
    vms_map_deinit(&translation->image_keys);
    vms_vec_deinit(&translation->frames);
    vms_arena_deinit(&translation->paths);
}

static bool read_image(struct translation *translation, uint32_t index, struct vms_code_image *out,
                       struct vms_error *err)
{
    const struct vms_table_view *view = translation->view;
    if (index >= view->areas[VMS_AREA_IMAGES].count)
        return vms_table_corrupt(err, "a frame has an unknown image");
    struct vms_table_image image = ((const volatile struct vms_table_image *)view->areas[VMS_AREA_IMAGES].items)[index];
    if (image.build_id_size > sizeof out->build_id || image.path_size > LONGEST_PATH || image.end < image.start ||
        (uint64_t)image.path + image.path_size > view->areas[VMS_AREA_TEXT].count)
        return vms_table_corrupt(err, "an image makes no sense");
    const char *text = view->areas[VMS_AREA_TEXT].items;
    *out = (struct vms_code_image){.load_address = image.load_address,
                                   .start = image.start,
                                   .end = image.end,
                                   .file_offset = image.file_offset,
                                   .path = vms_arena_copy(&translation->paths, text + image.path, image.path_size),
                                   .build_id_size = image.build_id_size};
    memcpy(out->build_id, image.build_id, image.build_id_size);
    return true;
}

/* The loader knows an image by the path that it was asked for. While it is loaded, the system knows it better. */
static const struct vms_code_image *as_loaded_now(const struct translation *translation,
                                                  const struct vms_code_image *image)
{
    VMS_EACH(now, &translation->loaded)
        if (now->load_address == image->load_address && image->build_id_size &&
            now->build_id_size == image->build_id_size &&
            memcmp(now->build_id, image->build_id, image->build_id_size) == 0)
            return now;
    return image;
}

static bool add_frames(struct translation *translation, uint64_t frame, struct vms_error *err)
{
    struct vms_capture *capture = translation->capture;
    if (frame == VMS_FRAME_CUT) {
        Vms__Frame mark = VMS__FRAME__INIT;
        mark.function = "[deeper frames cut]";
        uint32_t key = vms_builder_frame(capture->builder, &mark);
        vms_vec_push(&translation->frames, key);
        return true;
    }
    uint32_t index = (uint32_t)(frame >> VMS_TABLE_ADDRESS_BITS);
    uint64_t *key = vms_map_at(&translation->image_keys, index);
    if (index && !*key) {
        struct vms_code_image image;
        if (!read_image(translation, index, &image, err))
            return false;
        *key = vms_capture_image(capture, as_loaded_now(translation, &image));
    }
    vms_capture_frames(capture, (uint32_t)*key, frame & VMS_TABLE_ADDRESS_MASK, &translation->frames);
    return true;
}

/* Callers have lower indices, so one pass downwards finds all that are needed. */
static bool mark_needed(uint32_t *keys, const struct vms_table_view *view, const struct vms_table_copy *table_copy,
                        struct vms_error *err)
{
    const volatile struct vms_table_stack *stacks = view->areas[VMS_AREA_STACKS].items;
    VMS_EACH(block, &table_copy->blocks)
        keys[block->stack] = NEEDED;
    VMS_EACH(mapping, &table_copy->mappings)
        keys[mapping->stack] = NEEDED;
    for (uint32_t i = view->areas[VMS_AREA_STACKS].count; i-- > 1;) {
        if (!keys[i])
            continue;
        uint32_t caller = stacks[i].caller;
        if (caller >= i)
            return vms_table_corrupt(err, "a stack is its own caller");
        keys[caller] = NEEDED;
    }
    keys[0] = 0;
    return true;
}

bool vms_stack_keys_init(struct vms_stack_keys *stacks, struct vms_capture *capture, const struct vms_table_view *view,
                         const struct vms_table_copy *table_copy, struct vms_error *err)
{
    const volatile struct vms_table_stack *recorded = view->areas[VMS_AREA_STACKS].items;
    uint32_t count = view->areas[VMS_AREA_STACKS].count;
    stacks->keys = vms_alloc((size_t)count + 1, sizeof *stacks->keys);
    if (!mark_needed(stacks->keys, view, table_copy, err))
        return false;

    VMS_SCOPED(translation_deinit) struct translation translation = {.capture = capture, .view = view};
    struct vms_error ignored = {0};
    vms_target_images(capture->target, &translation.loaded, &ignored);
    for (uint32_t i = 1; i < count; i++) {
        if (!stacks->keys[i])
            continue;
        uint64_t frame = recorded[i].frame;
        uint32_t caller = recorded[i].caller;
        if (caller >= i)
            return vms_table_corrupt(err, "a stack is its own caller");
        translation.frames.count = 0;
        if (!add_frames(&translation, frame, err))
            return false;
        stacks->any_cut |= frame == VMS_FRAME_CUT;
        stacks->keys[i] = vms_builder_stack(capture->builder, translation.frames.items, translation.frames.count,
                                            stacks->keys[caller]);
    }
    return true;
}

void vms_stack_keys_deinit(struct vms_stack_keys *stacks)
{
    free(stacks->keys);
    stacks->keys = NULL;
}
