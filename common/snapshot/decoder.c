#include "common/snapshot/decoder.h"

#include <zstd.h>

static const Vms__Batch *unpack(struct vms_decoder *decoder, const struct vms_record *record)
{
    if (!decoder->batch)
        decoder->batch = vms_realloc(NULL, 1, VMS_RECORD_LIMIT);
    if (!decoder->decompressor)
        decoder->decompressor = ZSTD_createDCtx();
    if (!decoder->decompressor)
        return NULL;
    size_t size =
        ZSTD_decompressDCtx(decoder->decompressor, decoder->batch, VMS_RECORD_LIMIT, record->data, record->size);
    vms_arena_reset(&decoder->arena);
    return ZSTD_isError(size) ? NULL
                              : vms_message_unpack(&decoder->arena, &vms__batch__descriptor, decoder->batch, size);
}

static bool put(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    struct vms_decoder *decoder = (struct vms_decoder *)sink;
    if (!vms_parts_include(decoder->checker.parts, record->part))
        return true;
    const Vms__Batch *batch = unpack(decoder, record);
    if (!batch)
        return vms_fail_damaged(err, "a batch cannot be decoded");

    bool ended = false;
    for (size_t i = 0; i < batch->n_elements; i++) {
        const Vms__Element *element = batch->elements[i];
        if (element->kind_case == VMS__ELEMENT__KIND__NOT_SET)
            continue;
        if (ended || vms_element_part(element) != record->part)
            return vms_fail_damaged(err, "an element is in the wrong batch");
        if (!vms_checker_check(&decoder->checker, element, err) || !decoder->out->put(decoder->out, element, err))
            return false;
        ended = element->kind_case == VMS__ELEMENT__KIND_END;
    }
    decoder->snapshots += ended;
    return ended == record->last || vms_fail_damaged(err, "its end mark is out of place");
}

struct vms_record_sink *vms_decoder_init(struct vms_decoder *decoder, uint32_t parts, struct vms_sink *out)
{
    *decoder = (struct vms_decoder){.sink = {put}, .out = out, .checker = {.parts = parts}};
    return &decoder->sink;
}

void vms_decoder_deinit(struct vms_decoder *decoder)
{
    ZSTD_freeDCtx(decoder->decompressor);
    vms_arena_deinit(&decoder->arena);
    free(decoder->batch);
}

bool vms_decoder_finish(const struct vms_decoder *decoder, struct vms_error *err)
{
    return (decoder->snapshots && !decoder->checker.in_snapshot) || vms_fail_damaged(err, "it has no end mark");
}
