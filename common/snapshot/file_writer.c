#include "common/snapshot/file_writer.h"

#include <string.h>

#include "common/base/file.h"
#include "common/base/little_endian.h"
#include "common/snapshot/checker.h"
#include "common/snapshot/file_layout.h"

enum { ROWS_PER_INDEX_PIECE = 65536 };

static bool write_bytes(struct vms_file_writer *writer, const void *data, size_t size, struct vms_error *err)
{
    writer->size += size;
    return vms_write_all(writer->fd, data, size, writer->name, err);
}

static bool write_record(struct vms_file_writer *writer, const struct vms_record *record, struct vms_error *err)
{
    uint8_t header[VMS_RECORD_HEADER_SIZE];
    vms_record_write_header(record, header);
    return write_bytes(writer, header, sizeof header, err) && write_bytes(writer, record->data, record->size, err);
}

static bool put(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    struct vms_file_writer *writer = (struct vms_file_writer *)sink;
    if (!writer->size) {
        uint8_t preamble[VMS_PREAMBLE_SIZE] = VMS_FILE_MAGIC;
        vms_store_le(preamble + VMS_MAGIC_SIZE, 4, VMS_FILE_VERSION);
        if (!write_bytes(writer, preamble, sizeof preamble, err))
            return false;
    }
    vms_vec_push(&writer->batches, (struct vms_record){record->kind, record->part, record->last, NULL, record->size});
    return write_record(writer, record, err);
}

struct vms_record_sink *vms_file_writer_init(struct vms_file_writer *writer, int fd, const char *name)
{
    *writer = (struct vms_file_writer){.sink = {put}, .fd = fd, .name = name};
    return &writer->sink;
}

void vms_file_writer_deinit(struct vms_file_writer *writer)
{
    vms_vec_deinit(&writer->batches);
}

static bool write_index_piece(struct vms_file_writer *writer, size_t first, struct vms_error *err)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    Vms__Index index = VMS__INDEX__INIT;
    for (size_t i = first; i < VMS_MIN(writer->batches.count, first + ROWS_PER_INDEX_PIECE); i++) {
        const struct vms_record *batch = &writer->batches.items[i];
        VMS_APPEND(&arena, &index, length, (uint32_t)batch->size);
        VMS_APPEND(&arena, &index, part, batch->part);
        VMS_APPEND(&arena, &index, last, batch->last);
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer packed = {0};
    vms_message_pack(&index, &packed);
    struct vms_record record = {.kind = VMS_RECORD_INDEX, .data = packed.data, .size = packed.size};
    return write_record(writer, &record, err);
}

bool vms_file_writer_finish(struct vms_file_writer *writer, struct vms_error *err)
{
    if (!writer->batches.count || !writer->batches.items[writer->batches.count - 1].last)
        return vms_fail_damaged(err, "it has no end mark");
    uint8_t index_offset[VMS_TRAILER_SIZE - VMS_MAGIC_SIZE];
    vms_store_le(index_offset, sizeof index_offset, writer->size);
    for (size_t first = 0; first < writer->batches.count; first += ROWS_PER_INDEX_PIECE)
        if (!write_index_piece(writer, first, err))
            return false;
    return write_bytes(writer, index_offset, sizeof index_offset, err) &&
           write_bytes(writer, VMS_TRAILER_MAGIC, VMS_MAGIC_SIZE, err);
}
