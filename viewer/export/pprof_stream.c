#include "viewer/export/pprof_stream.h"

#include <string.h>

#include "common/base/text.h"
#include "common/base/units.h"

enum { CHUNK = 65536, GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8, STRING_TABLE = 6, LENGTH_DELIMITED = 2 };

void vms_pb_varint(struct vms_buffer *message, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    vms_buffer_append(message, bytes, size);
}

void vms_pb_number(struct vms_buffer *message, unsigned field, uint64_t value)
{
    if (!value || value == VMS_UNKNOWN)
        return;
    vms_pb_varint(message, field << 3);
    vms_pb_varint(message, value);
}

void vms_pb_nest(struct vms_buffer *message, unsigned field, struct vms_buffer *inner)
{
    vms_pb_varint(message, field << 3 | LENGTH_DELIMITED);
    vms_pb_varint(message, inner->size);
    vms_buffer_append(message, vms_buffer_text(inner), inner->size);
    inner->size = 0;
}

static void compress_plain(struct vms_pprof_stream *stream, int flush)
{
    z_stream *zlib = &stream->zlib;
    zlib->next_in = (Bytef *)stream->plain.data;
    zlib->avail_in = (uInt)stream->plain.size;
    stream->plain.size = 0;
    for (bool more = true; more && !stream->failure.code;) {
        zlib->next_out = vms_buffer_extend(stream->out->pending, CHUNK);
        zlib->avail_out = CHUNK;
        if (deflate(zlib, flush) == Z_STREAM_ERROR)
            vms_error_set(&stream->failure, VMS_ERR_FAILED, "free some memory", "cannot compress the profile");
        stream->out->pending->size -= zlib->avail_out;
        more = vms_export_drain(stream->out, &stream->failure) && !zlib->avail_out;
    }
}

void vms_pprof_put(struct vms_pprof_stream *stream, unsigned field, struct vms_buffer *message)
{
    vms_pb_nest(&stream->plain, field, message);
    if (stream->plain.size >= CHUNK)
        compress_plain(stream, Z_NO_FLUSH);
}

uint64_t vms_pprof_unique_text(struct vms_pprof_stream *stream, const char *text)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer printable = {0};
    vms_buffer_escaped(&printable, text);
    vms_pprof_put(stream, STRING_TABLE, &printable);
    return stream->text_count++;
}

uint64_t vms_pprof_text(struct vms_pprof_stream *stream, const char *text)
{
    if (!text || !*text)
        return 0;
    bool added;
    uint32_t id = vms_intern(&stream->texts, text, strlen(text), &added);
    if (added)
        vms_vec_push(&stream->index_of_text, vms_pprof_unique_text(stream, text));
    return stream->index_of_text.items[id - 1];
}

void vms_pprof_stream_init(struct vms_pprof_stream *stream, struct vms_export_output *out)
{
    *stream = (struct vms_pprof_stream){.out = out};
    /* If this fails, so does the first deflate. */
    deflateInit2(&stream->zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    vms_pprof_unique_text(stream, "");
}

bool vms_pprof_stream_check(const struct vms_pprof_stream *stream, struct vms_error *err)
{
    if (stream->failure.code)
        *err = stream->failure;
    return !stream->failure.code;
}

bool vms_pprof_stream_finish(struct vms_pprof_stream *stream, struct vms_error *err)
{
    compress_plain(stream, Z_FINISH);
    return vms_pprof_stream_check(stream, err) && vms_export_flush(stream->out, err);
}

void vms_pprof_stream_deinit(struct vms_pprof_stream *stream)
{
    deflateEnd(&stream->zlib);
    vms_buffer_deinit(&stream->plain);
    vms_interner_deinit(&stream->texts);
    vms_vec_deinit(&stream->index_of_text);
}
