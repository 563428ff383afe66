#include "viewer/analysis/caveats.h"

#include "common/base/text.h"
#include "viewer/model/figures.h"
#include <string.h>

enum {
    FRAMES_SEEN = 5,    /* from the call site outwards */
    NOTABLE_SHARE = 10, /* an image matters under one byte in this many */
};

struct image {
    const char *path;
    uint64_t bytes, last_row;
};

/* How many bytes of the rows pass through each image that has frames without names. */
struct nameless {
    struct vms_wrappers *wrappers;
    VMS_VEC(struct image) images;
    uint64_t bytes, rows;
};

static struct image *find_image(struct nameless *nameless, const char *path)
{
    VMS_EACH(image, &nameless->images) {
        if (vms_text_equal(image->path, path))
            return image;
    }
    vms_vec_push(&nameless->images, (struct image){.path = path});
    return &nameless->images.items[nameless->images.count - 1];
}

/* The row holds, or changed by, that many bytes. */
static void add_row(struct nameless *nameless, const struct vms_model_process *process, uint32_t leaf, uint64_t bytes)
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
        struct image *image = find_image(nameless, frame->image->path);
        if (image->last_row != nameless->rows)
            image->bytes = vms_add(image->bytes, bytes);
        image->last_row = nameless->rows;
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct image *a = left, *b = right;
    return a->bytes != b->bytes ? VMS_COMPARE(b->bytes, a->bytes) : strcmp(a->path, b->path);
}

/* Releases `nameless`. */
static struct vms_caveats keep_notable(struct nameless *nameless)
{
    struct vms_caveats caveats = {0};
    vms_vec_sort(&nameless->images, largest_first);
    VMS_EACH(image, &nameless->images) {
        if (caveats.nameless_count < VMS_MOST_NAMELESS_IMAGES && image->bytes > nameless->bytes / NOTABLE_SHARE)
            caveats.nameless_images[caveats.nameless_count++] = image->path;
    }
    vms_vec_deinit(&nameless->images);
    return caveats;
}

struct vms_caveats vms_caveats_of_model(const struct vms_model *model, struct vms_wrappers *wrappers)
{
    struct nameless nameless = {.wrappers = wrappers};
    if (vms_model_find_missing(model, "symbols")) {
        VMS_EACH(process, &model->processes) {
            VMS_EACH(total, &(*process)->totals)
                add_row(&nameless, *process, (*process)->leaf_of_stack.items[total->stack], total->bytes);
        }
    }
    struct vms_caveats caveats = keep_notable(&nameless);
    for (size_t i = 0; i < model->summary->n_missing; i++)
        vms_vec_push(&caveats.missing, model->summary->missing[i]);
    return caveats;
}

static bool matters(const Vms__Summary *summary, const Vms__Missing *missing, enum vms_group_by by, bool all_known)
{
    if (vms_text_equal(missing->what, "blocks"))
        return by == VMS_BY_THREAD ||
               (by == VMS_BY_SIZE && !(all_known && vms_text_equal(missing->why, "a watch keeps only totals")));
    if (vms_text_equal(missing->why, "a light watch reads it only now and then"))
        return false; /* such a snapshot is left out of any grouping of the heap */
    if (vms_text_equal(missing->what, "outside"))
        return false;
    if (vms_text_equal(missing->what, "regions"))
        return by == VMS_BY_REGION;
    if (vms_text_equal(missing->what, "symbols"))
        return by == VMS_BY_STACK || by == VMS_BY_FUNCTION;
    /* A massif snapshot without a tree was empty, or was left out. */
    if (vms_text_equal(missing->what, "stacks") && summary->header->elapsed_unit)
        return !vms_group_by_uses_stacks(by);
    return true;
}

static struct vms_caveats of_change(const Vms__Summary *first, const Vms__Summary *last, enum vms_group_by by,
                                    bool all_known, struct nameless *nameless)
{
    struct vms_caveats caveats = keep_notable(nameless);
    for (size_t i = 0; i < last->n_missing; i++)
        if (matters(last, last->missing[i], by, all_known))
            vms_vec_push(&caveats.missing, last->missing[i]);
    for (size_t i = 0; i < first->n_missing; i++)
        if (!vms_summary_lacks(last, first->missing[i]->what) && matters(first, first->missing[i], by, all_known))
            vms_vec_push(&caveats.missing, first->missing[i]);
    return caveats;
}

struct vms_caveats vms_caveats_of_diff(const struct vms_diff *diff, const Vms__Summary *before,
                                       const Vms__Summary *after)
{
    struct nameless nameless = {.wrappers = diff->tally.wrappers};
    bool all_known = true;
    VMS_EACH(change, &diff->changes) {
        add_row(&nameless, change->subject.process, change->subject.leaf, (uint64_t)llabs(change->bytes));
        all_known &= change->subject.known;
    }
    return of_change(before, after, diff->tally.by, all_known, &nameless);
}

struct vms_caveats vms_caveats_of_run(const struct vms_growth_run *run, struct vms_wrappers *wrappers)
{
    struct nameless nameless = {.wrappers = wrappers};
    bool all_known = true;
    VMS_EACH(row, &run->rows) {
        add_row(&nameless, row->subject.process, row->subject.leaf, (uint64_t)VMS_MAX(row->bytes, 0));
        all_known &= row->subject.known;
    }
    return of_change(run->first, run->last, run->groupings.items[0], all_known, &nameless);
}

void vms_caveats_deinit(struct vms_caveats *caveats)
{
    vms_vec_deinit(&caveats->missing);
}
