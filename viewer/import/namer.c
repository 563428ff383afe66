#include "viewer/import/namer.h"

#include <string.h>

#include "common/base/text.h"
#include "common/symbols/search.h"

enum { IMAGES_NAMED = 6 };

struct vms_namer_image {
    const char *name;
    struct vms_build_id id;
    bool was_sought;
    uint32_t build; /* in the symbol files, or 0 */
    size_t nameless_frames;
};

static uint32_t find_build(struct vms_namer *namer, struct vms_namer_image *image)
{
    if (!image->was_sought && image->id.size && !namer->failure.code)
        vms_symbol_files_find(namer->files, &image->id, &image->build, &namer->failure);
    image->was_sought = true;
    return image->build;
}

static void note_image(struct vms_namer *namer, const Vms__Image *image)
{
    const char *name = vms_arena_strdup(&namer->arena, image->path ? vms_basename(image->path) : "?");
    vms_vec_push(&namer->images, (struct vms_namer_image){
                                     .name = name, .id = vms_build_id_of(image->build_id.data, image->build_id.len)});
}

/* NULL if the frame stays as it is. One that came from debug information has been expanded already. */
static const vms_locations *find_better(struct vms_namer *namer, struct vms_namer_image *image, const Vms__Frame *frame)
{
    if (frame->inlined)
        *vms_map_at(&namer->inlined_addresses, frame->address) = true;
    if (!image || frame->file || frame->offset == VMS_UNKNOWN ||
        vms_map_get(&namer->inlined_addresses, frame->address) || !find_build(namer, image))
        return NULL;
    const vms_locations *found = vms_symbol_files_lookup(namer->files, image->build, frame->offset);
    return found->count && (!frame->function || found->items[0].file) ? found : NULL;
}

static bool put_frame(struct vms_namer *namer, const Vms__Element *element, struct vms_error *err)
{
    const Vms__Frame *old = element->frame;
    struct vms_namer_image *image = old->image ? &namer->images.items[namer->first_image + old->image - 1] : NULL;
    const vms_locations *better = find_better(namer, image, old);
    Vms__Frame frame = *old;
    Vms__Element changed = *element;
    changed.frame = &frame;
    frame.key = namer->last_key_of_frame.items[old->key - 1];
    for (size_t i = 0; i < (better ? better->count : 1); i++) {
        frame.key++;
        if (better) {
            const struct vms_location *location = &better->items[i];
            VMS_SET(&frame, inlined, i + 1 < better->count);
            VMS_SET(&frame, line, location->line);
            frame.function = location->function || frame.inlined ? vms_borrow(location->function) : old->function;
            frame.file = vms_borrow(location->file);
        }
        if (!namer->out->put(namer->out, &changed, err))
            return false;
    }
    vms_vec_push(&namer->last_key_of_frame, frame.key);
    namer->has_frames = true;
    namer->lacked_names |= image && !old->function;
    namer->named_any |= frame.function && !old->function;
    if (image && !frame.function)
        image->nameless_frames++;
    return true;
}

static bool put_stacks(struct vms_namer *namer, const Vms__Element *element, struct vms_error *err)
{
    VMS_AUTO_VEC vms_keys counts = {0}, frames = {0};
    const uint32_t *old_key = element->stacks->frames, *last_key = namer->last_key_of_frame.items;
    for (size_t row = 0; row < element->stacks->n_frame_count; row++) {
        size_t before = frames.count;
        for (uint32_t i = 0; i < element->stacks->frame_count[row]; i++, old_key++)
            for (uint32_t key = last_key[*old_key - 1] + 1; key <= last_key[*old_key]; key++)
                vms_vec_push(&frames, key);
        vms_vec_push(&counts, (uint32_t)(frames.count - before));
    }
    Vms__Stacks stacks = *element->stacks;
    stacks.frame_count = counts.items;
    stacks.frames = frames.items;
    stacks.n_frames = frames.count;
    Vms__Element changed = *element;
    changed.stacks = &stacks;
    return namer->out->put(namer->out, &changed, err);
}

/* An access has one frame: the innermost. */
static bool put_accesses(struct vms_namer *namer, const Vms__Element *element, struct vms_error *err)
{
    Vms__Accesses accesses = *element->accesses;
    VMS_AUTO_FREE uint32_t *frames = vms_alloc(accesses.n_frame + 1, sizeof *frames);
    for (size_t i = 0; i < accesses.n_frame; i++)
        frames[i] = accesses.frame[i] ? namer->last_key_of_frame.items[accesses.frame[i] - 1] + 1 : 0;
    accesses.frame = frames;
    Vms__Element changed = *element;
    changed.accesses = &accesses;
    return namer->out->put(namer->out, &changed, err);
}

static size_t list_nameless(const struct vms_namer *namer, struct vms_buffer *out)
{
    size_t count = 0;
    for (size_t i = namer->first_image; i < namer->images.count; i++)
        if (namer->images.items[i].nameless_frames && count++ < IMAGES_NAMED)
            vms_buffer_printf(out, "%s%s", count > 1 ? ", " : "some frames have no names in ",
                              namer->images.items[i].name);
    if (count > IMAGES_NAMED)
        vms_buffer_printf(out, " and %zu more", count - IMAGES_NAMED);
    return count;
}

/* The snapshot's word on missing symbols is held back until it is known how much of it is still true. */
static bool put_missing_symbols(struct vms_namer *namer, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer why = {0};
    if (!namer->missing_symbols || (namer->named_any && !list_nameless(namer, &why)))
        return true;
    Vms__Missing missing = *namer->missing_symbols;
    if (namer->named_any) {
        missing.why = vms_buffer_text(&why);
        missing.hint = vms_borrow("add --symbols with their debug files or dSYMs");
    }
    Vms__Element element = VMS__ELEMENT__INIT;
    element.kind_case = VMS__ELEMENT__KIND_MISSING;
    element.missing = &missing;
    return namer->out->put(namer->out, &element, err);
}

static void start_process(struct vms_namer *namer)
{
    namer->first_image = namer->images.count;
    namer->last_key_of_frame.count = 0;
    vms_vec_push(&namer->last_key_of_frame, 0);
    vms_map_deinit(&namer->inlined_addresses);
    namer->missing_symbols = NULL;
    namer->named_any = false;
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_namer *namer = (struct vms_namer *)sink;
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_FRAME:
        return put_frame(namer, element, err);
    case VMS__ELEMENT__KIND_STACKS:
        return put_stacks(namer, element, err);
    case VMS__ELEMENT__KIND_ACCESSES:
        return put_accesses(namer, element, err);
    case VMS__ELEMENT__KIND_IMAGE:
        note_image(namer, element->image);
        break;
    case VMS__ELEMENT__KIND_MISSING:
        if (namer->missing_symbols || !vms_text_equal(element->missing->what, "symbols"))
            break;
        namer->missing_symbols = vms_message_copy(&namer->arena, element->missing);
        return true;
    case VMS__ELEMENT__KIND_PROCESS:
    case VMS__ELEMENT__KIND_END:
        if (!put_missing_symbols(namer, err))
            return false;
        start_process(namer);
        break;
    default:
        break;
    }
    return namer->out->put(namer->out, element, err);
}

struct vms_sink *vms_namer_init(struct vms_namer *namer, struct vms_symbol_files *files, struct vms_sink *out)
{
    *namer = (struct vms_namer){.sink = {put}, .out = out, .files = files};
    return namer->files ? &namer->sink : out;
}

/* The image that the path is named after, else the one most in need of names. NULL if none has a build id. */
static const struct vms_namer_image *guess_intended(const struct vms_namer *namer, const char *path)
{
    const struct vms_namer_image *neediest = NULL;
    VMS_EACH(image, &namer->images) {
        if (image->id.size && strstr(vms_basename(path), image->name))
            return image;
        if (image->id.size && (!neediest || image->nameless_frames > neediest->nameless_frames))
            neediest = image;
    }
    return neediest;
}

static bool fail_mismatch(const struct vms_namer *namer, const char *path, struct vms_error *err)
{
    const struct vms_namer_image *image = guess_intended(namer, path);
    if (!image)
        return vms_fail(err, VMS_ERR_NO_MATCH, "link the program with --build-id, and take a snapshot with vmagent",
                        "--symbols %s cannot be matched, as the snapshot has no build ids", path);
    VMS_SCOPED(vms_symbols_release) struct vms_symbols *none = NULL;
    struct vms_error why = {0};
    vms_symbols_search(path, &image->id, &none, &why);
    return vms_fail(err, VMS_ERR_NO_MATCH, why.hint, "--symbols does not match the snapshot: %s, which is that of %s",
                    why.message, image->name);
}

/* Images whose frames needed nothing have not been looked for yet. */
static const char *find_stray_path(struct vms_namer *namer)
{
    struct vms_symbol_files *files = namer->files;
    VMS_EACH(image, &namer->images) {
        if (files->for_several ? find_build(namer, image) : !vms_symbol_files_unmatched(files))
            return NULL;
        find_build(namer, image);
    }
    if (files->for_several)
        return namer->lacked_names ? files->paths.items[0].path : NULL;
    return vms_symbol_files_unmatched(files);
}

bool vms_namer_finish(struct vms_namer *namer, struct vms_error *err)
{
    if (!namer->files || !namer->has_frames)
        return true;
    const char *stray = find_stray_path(namer);
    namer->files->was_accepted = !namer->failure.code && !stray;
    if (namer->failure.code)
        return vms_fail(err, namer->failure.code, namer->failure.hint, "%s", namer->failure.message);
    return !stray || fail_mismatch(namer, stray, err);
}

void vms_namer_deinit(struct vms_namer *namer)
{
    vms_vec_deinit(&namer->images);
    vms_vec_deinit(&namer->last_key_of_frame);
    vms_map_deinit(&namer->inlined_addresses);
    vms_arena_deinit(&namer->arena);
}
