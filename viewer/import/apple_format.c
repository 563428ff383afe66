/* The saved output of Apple's tools. A report can only be read from the file's start, so all are read at once and kept
 * as compressed batches, which take a small part of the text's size. */
#include "common/apple/apple.h"
#include "common/snapshot/decoder.h"
#include "common/snapshot/encoder.h"
#include "viewer/import/formats.h"

struct reports {
    struct vms_record_sink sink;
    struct vms_series *series;
    VMS_VEC(struct vms_record) batches;
    VMS_VEC(size_t) ends; /* for each report, the batch after its last */
};

static bool keep_batch(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    (void)err;
    struct reports *reports = (struct reports *)sink;
    struct vms_record kept = *record;
    kept.data = vms_arena_copy(&reports->series->arena, record->data, record->size);
    vms_vec_push(&reports->batches, kept);
    if (record->last) {
        vms_vec_push(&reports->ends, reports->batches.count);
        vms_vec_push(&reports->series->points, (struct vms_point){.id = VMS_UNKNOWN, .size = VMS_UNKNOWN});
    }
    return true;
}

static bool copy_point(struct vms_series *series, size_t index, struct vms_record_sink *out, struct vms_error *err)
{
    const struct reports *reports = series->state;
    for (size_t i = index ? reports->ends.items[index - 1] : 0; i < reports->ends.items[index]; i++)
        if (!out->put(out, &reports->batches.items[i], err))
            return false;
    return true;
}

static bool read_point(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out,
                       struct vms_error *err)
{
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    return copy_point(series, index, vms_decoder_init(&decoder, parts, out), err) && vms_decoder_finish(&decoder, err);
}

static void close_reports(struct vms_series *series)
{
    struct reports *reports = series->state;
    vms_vec_deinit(&reports->batches);
    vms_vec_deinit(&reports->ends);
}

static bool open_reports(struct vms_series *series, int fd, struct vms_error *err)
{
    static const struct vms_series_source source = {.read = read_point, .copy = copy_point, .close = close_reports};
    struct reports *reports = vms_arena_alloc(&series->arena, 1, sizeof *reports);
    *reports = (struct reports){.sink = {keep_batch}, .series = series};
    series->source = &source;
    series->state = reports;

    VMS_SCOPED(vms_apple_text_release) struct vms_apple_text *text = NULL;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder = vms_builder_create(vms_encoder_init(&encoder, &reports->sink));
    return vms_apple_text_open(fd, series->word, (struct vms_apple_needs){0}, &text, err) &&
           vms_apple_write_snapshots(text, builder, err);
}

const struct vms_format vms_apple_format = {"the output of Apple's vmmap, heap, malloc_history, leaks or sample", true,
                                            vms_apple_recognise, open_reports};
