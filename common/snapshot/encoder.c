#include "common/snapshot/encoder.h"

#include <zstd.h>

/* The counts bound what a batch of tiny elements takes to decode. A region takes the most by far. */
enum { ELEMENTS_PER_BATCH = 16384, REGIONS_PER_BATCH = 1024, COMPRESSION_LEVEL = 1 };

static bool flush(struct vms_encoder *encoder, bool last, struct vms_error *err)
{
    if (!encoder->element_count)
        return true;
    size_t room = ZSTD_compressBound(encoder->batch.size);
    encoder->compressed.size = 0;
    void *compressed = vms_buffer_extend(&encoder->compressed, room);
    if (!encoder->compressor)
        encoder->compressor = ZSTD_createCCtx();
    if (!encoder->compressor)
        return vms_fail(err, VMS_ERR_FAILED, "free some memory and try again", "cannot start the compressor");
    size_t size = ZSTD_compressCCtx(encoder->compressor, compressed, room, encoder->batch.data, encoder->batch.size,
                                    COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return vms_fail(err, VMS_ERR_FAILED, "free some memory and try again", "cannot compress a batch: %s",
                        ZSTD_getErrorName(size));
    encoder->batch.size = encoder->element_count = 0;
    struct vms_record record = {VMS_RECORD_BATCH, (uint8_t)encoder->part, last, compressed, size};
    return encoder->out->put(encoder->out, &record, err);
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_encoder *encoder = (struct vms_encoder *)sink;
    /* Encodings of one-element batches, joined, are the encoding of one batch. */
    Vms__Batch single = VMS__BATCH__INIT;
    single.n_elements = 1;
    single.elements = (Vms__Element **)&element;
    size_t size = vms__batch__get_packed_size(&single);
    if (size > VMS_BATCH_LIMIT)
        return vms_fail(err, VMS_ERR_INVALID, "a name or path in it is absurdly long",
                        "an element of the snapshot takes %s, which is more than a batch holds",
                        vms_size_label(size).text);

    enum vms_part part = vms_element_part(element);
    size_t most = element->kind_case == VMS__ELEMENT__KIND_REGION ? REGIONS_PER_BATCH : ELEMENTS_PER_BATCH;
    bool fits = encoder->batch.size + size <= encoder->batch_target && encoder->element_count < most;
    if ((part != encoder->part || !fits) && !flush(encoder, false, err))
        return false;
    encoder->part = part;
    encoder->element_count++;
    vms__batch__pack(&single, vms_buffer_extend(&encoder->batch, size));
    return element->kind_case != VMS__ELEMENT__KIND_END || flush(encoder, true, err);
}

struct vms_sink *vms_encoder_init(struct vms_encoder *encoder, struct vms_record_sink *out)
{
    *encoder = (struct vms_encoder){.sink = {put}, .batch_target = VMS_BATCH_LIMIT, .out = out};
    return &encoder->sink;
}

void vms_encoder_deinit(struct vms_encoder *encoder)
{
    ZSTD_freeCCtx(encoder->compressor);
    vms_buffer_deinit(&encoder->batch);
    vms_buffer_deinit(&encoder->compressed);
}
