/* Images, and the frames at return addresses in them. */
#include "agent/capture/state.h"

#include <string.h>

#include "common/base/text.h"

enum { IMAGES_NAMED = 6 };

/* Two sources may spell an image's path, or round its bounds, differently. */
static bool is_same_image(const struct vms_code_image *a, const struct vms_code_image *b)
{
    if (a->load_address != b->load_address || a->build_id_size != b->build_id_size)
        return false;
    return a->build_id_size ? memcmp(a->build_id, b->build_id, a->build_id_size) == 0
                            : vms_text_equal(a->path, b->path);
}

uint32_t vms_capture_image(struct vms_capture *capture, const struct vms_code_image *image)
{
    struct vms_capture_state *state = capture->state;
    struct vms_captured_image added = {.code = *image};
    if (image->build_id_size > sizeof image->build_id)
        added.code.build_id_size = 0;
    VMS_EACH(known, &state->images) {
        if (is_same_image(&known->code, &added.code))
            return known->key;
    }
    Vms__Image element = VMS__IMAGE__INIT;
    VMS_SET(&element, address, image->start);
    VMS_SET(&element, size, image->end - image->start);
    VMS_SET(&element, file_offset, image->file_offset);
    if (added.code.build_id_size)
        VMS_SET(&element, build_id, ((ProtobufCBinaryData){added.code.build_id_size, added.code.build_id}));
    added.code.path = element.path = vms_arena_strdup(&state->arena, image->path);
    added.key = vms_builder_image(capture->builder, &element);
    vms_vec_push(&state->images, added);
    *vms_map_at(&state->image_numbers, added.key) = state->images.count;
    return added.key;
}

size_t vms_capture_loaded_images(struct vms_capture *capture)
{
    struct vms_capture_state *state = capture->state;
    VMS_AUTO_VEC vms_code_images images = {0};
    struct vms_error why = {0};
    size_t before = state->images.count;
    if (!vms_target_images(capture->target, &images, &why) && !before)
        vms_builder_missing(capture->builder, "images", why.message, why.hint);
    VMS_EACH(image, &images)
        vms_capture_image(capture, image);
    for (size_t i = before; i < state->images.count; i++) {
        const struct vms_code_image *image = &state->images.items[i].code;
        const char *name = vms_basename(image->path ? image->path : "");
        state->has_cpp_runtime |=
            image->data_end && (vms_starts_with(name, "libstdc++.") || vms_starts_with(name, "libc++."));
        vms_ranges_add(&state->loaded, image->data_end ? image->load_address : image->start,
                       VMS_MAX(image->end, image->data_end), i);
    }
    vms_ranges_sort(&state->loaded);
    return state->images.count - before;
}

const struct vms_captured_image *vms_loaded_image(const struct vms_capture_state *state, uint64_t address)
{
    const struct vms_range *range = vms_ranges_find(&state->loaded, address);
    return range ? &state->images.items[range->value] : NULL;
}

uint32_t vms_capture_image_at(const struct vms_capture *capture, uint64_t address)
{
    const struct vms_captured_image *image = vms_loaded_image(capture->state, address);
    return image && address >= image->code.start && address < image->code.end ? image->key : 0;
}

static struct vms_symbols *symbols_of(struct vms_capture *capture, struct vms_captured_image *image)
{
    if (image->key && !image->symbols_sought) {
        struct vms_error why = {0};
        image->symbols_sought = true;
        uint64_t began = vms_cpu_time_ns();
        if (capture->state->symbol_cache && image->code.build_id_size)
            image->symbols = vms_target_symbols(capture->state->symbol_cache, &image->code, &why);
        if (!image->symbols) {
            why = (struct vms_error){0};
            image->symbols = vms_target_symbols(capture->target, &image->code, &why);
        }
        capture->state->loading_ns += vms_cpu_time_ns() - began;
        if (image->symbols && why.code && !capture->state->lacks_lines) {
            capture->state->lacks_lines = true;
            vms_context(&why, "%s has only the names in its memory",
                        vms_basename(image->code.path ? image->code.path : "?"));
            vms_builder_missing(capture->builder, "source lines", why.message, why.hint);
        }
        if (!image->symbols) {
            image->why_no_symbols = vms_arena_strdup(&capture->state->arena, why.message);
            image->hint = vms_arena_strdup(&capture->state->arena, why.hint);
        }
    }
    return image->symbols;
}

/* Returns the place of the frames in `frame_keys`. */
static uint64_t define_frames(struct vms_capture *capture, struct vms_captured_image *image, uint64_t return_address)
{
    struct vms_capture_state *state = capture->state;
    vms_locations *locations = &state->locations;
    struct vms_symbols *symbols = symbols_of(capture, image);
    uint64_t offset = return_address - image->code.load_address, first = state->frame_keys.count;
    locations->count = 0;
    if (symbols)
        vms_symbols_lookup(symbols, offset - 1, locations);
    if (!locations->count)
        vms_vec_push(locations, (struct vms_location){0});
    image->unnamed_frames += !locations->items[locations->count - 1].function;

    for (size_t i = 0; i < locations->count; i++) {
        Vms__Frame frame = VMS__FRAME__INIT;
        VMS_SET(&frame, address, return_address);
        if (image->key) {
            VMS_SET(&frame, image, image->key);
            VMS_SET(&frame, offset, offset);
        }
        frame.function = vms_borrow(locations->items[i].function);
        frame.file = vms_borrow(locations->items[i].file);
        frame.line = locations->items[i].line;
        frame.has_line = frame.line != 0;
        frame.has_inlined = frame.inlined = i + 1 < locations->count;
        vms_vec_push(&state->frame_keys, vms_builder_frame(capture->builder, &frame));
    }
    return first << 32 | locations->count;
}

void vms_capture_frames(struct vms_capture *capture, uint32_t image, uint64_t return_address, vms_keys *frames)
{
    struct vms_capture_state *state = capture->state;
    uint64_t number = vms_map_get(&state->image_numbers, image);
    struct vms_captured_image *known = number ? &state->images.items[number - 1] : &state->no_image;
    uint64_t *place = vms_map_at(&known->frames, return_address);
    if (!*place)
        *place = define_frames(capture, known, return_address);
    for (uint32_t i = 0; i < (uint32_t)*place; i++)
        vms_vec_push(frames, state->frame_keys.items[(*place >> 32) + i]);
    state->saw_stacks = true;
}

static int most_unnamed_first(const void *first, const void *second)
{
    const struct vms_captured_image *a = first, *b = second;
    return a->unnamed_frames != b->unnamed_frames ? VMS_COMPARE(b->unnamed_frames, a->unnamed_frames)
                                                  : VMS_COMPARE(a->key, b->key);
}

void vms_capture_report_symbols(struct vms_capture *capture)
{
    VMS_AUTO_VEC VMS_VEC(struct vms_captured_image) lacking = {0};
    VMS_EACH(image, &capture->state->images) {
        if (image->unnamed_frames)
            vms_vec_push(&lacking, *image);
    }
    if (!lacking.count)
        return;
    vms_vec_sort(&lacking, most_unnamed_first);

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer why = {0};
    vms_buffer_puts(&why, "some frames have no names in ");
    for (size_t i = 0; i < VMS_MIN(lacking.count, IMAGES_NAMED); i++) {
        const struct vms_captured_image *image = &lacking.items[i];
        vms_buffer_printf(&why, "%s%s (%s)", i ? ", " : "", image->code.path ? vms_basename(image->code.path) : "?",
                          image->symbols ? "stripped" : image->why_no_symbols);
    }
    if (lacking.count > IMAGES_NAMED)
        vms_buffer_printf(&why, " and %zu more", lacking.count - IMAGES_NAMED);
    const char *hint = lacking.items[0].hint;
    if (!hint || !*hint)
        hint = "install their debug symbols on that machine (a -dbgsym package, or a dSYM), or build them with -g and "
               "leave them unstripped";
    vms_builder_missing(capture->builder, "symbols", vms_buffer_text(&why), hint);
}
