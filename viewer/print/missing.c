#include "viewer/print/missing.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/output/terminal.h"

enum {
    FRAMES_SEEN = 5,    /* from the call site outwards */
    NOTABLE_SHARE = 10, /* an image matters under one byte in this many */
    IMAGES_NAMED = 3,
    BRIEF_ALREADY = 68, /* characters of a note, which may give the reason too */
};

struct vms_nameless_image {
    const char *path;
    uint64_t bytes, last_row;
};

static struct vms_nameless_image *find_image(struct vms_nameless *nameless, const char *path)
{
    VMS_EACH(image, &nameless->images) {
        if (vms_text_equal(image->path, path))
            return image;
    }
    vms_vec_push(&nameless->images, (struct vms_nameless_image){.path = path});
    return &nameless->images.items[nameless->images.count - 1];
}

void vms_nameless_add(struct vms_nameless *nameless, const struct vms_model_process *process, uint32_t leaf,
                      uint64_t bytes)
{
    if (!leaf)
        return;
    nameless->bytes = vms_add(nameless->bytes, bytes);
    nameless->rows++;
    uint32_t node = vms_call_site(nameless->wrappers, process, leaf);
    for (int seen = 0; node && seen < FRAMES_SEEN; seen++, node = vms_node_caller(process, node)) {
        const struct vms_model_frame *frame = vms_node_frame(process, node);
        if (frame->function || !frame->image || !frame->image->path)
            continue;
        struct vms_nameless_image *image = find_image(nameless, frame->image->path);
        if (image->last_row != nameless->rows)
            image->bytes = vms_add(image->bytes, bytes);
        image->last_row = nameless->rows;
    }
}

void vms_nameless_deinit(struct vms_nameless *nameless)
{
    vms_vec_deinit(&nameless->images);
}

static int largest_first(const void *left, const void *right)
{
    const struct vms_nameless_image *a = left, *b = right;
    return a->bytes != b->bytes ? VMS_COMPARE(b->bytes, a->bytes) : strcmp(a->path, b->path);
}

void vms_print_missing(Vms__Missing *const *missing, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        vms_print_field(VMS_YELLOW, "Missing", "%s: %s", vms_or(missing[i]->what, "?"),
                        vms_or(missing[i]->why, "no reason given"));
        if (vms_or(missing[i]->hint, NULL))
            vms_print_field(VMS_DIM, "  hint", "%s", missing[i]->hint);
    }
}

void vms_print_missing_briefly(Vms__Missing *missing, struct vms_nameless *nameless)
{
    if (!vms_text_equal(missing->what, "symbols")) {
        vms_print_missing(&missing, 1);
        return;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer names = {0};
    vms_vec_sort(&nameless->images, largest_first);
    for (size_t i = 0; i < VMS_MIN(nameless->images.count, IMAGES_NAMED); i++)
        if (nameless->images.items[i].bytes > nameless->bytes / NOTABLE_SHARE)
            vms_buffer_printf(&names, "%s%s", i ? ", " : "", vms_basename(nameless->images.items[i].path));
    if (names.size && strlen(vms_or(missing->why, "")) <= BRIEF_ALREADY) {
        vms_print_missing(&missing, 1);
        return;
    }
    if (nameless->was_summarised)
        return;
    nameless->was_summarised = true;
    if (!names.size) {
        vms_print_field(VMS_DIM, "Missing", "symbols: only of code that matters little here; `top` lists it");
        return;
    }
    VMS_AUTO_FREE char *why = vms_format("mainly of %s; `top` says why", vms_buffer_text(&names));
    Vms__Missing brief = *missing;
    brief.why = why;
    vms_print_missing((Vms__Missing *[]){&brief}, 1);
}
