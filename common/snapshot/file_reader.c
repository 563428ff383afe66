#include "common/snapshot/file_reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/little_endian.h"
#include "common/snapshot/decoder.h"
#include "common/snapshot/file_layout.h"

static bool fail_corrupted(const struct vms_file *file, const char *what, uint64_t offset, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_INVALID, "download or copy it again", "%s is corrupted: %s at byte %" PRIu64,
                    file->name, what, offset);
}

static bool fail_truncated(const struct vms_file *file, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_INVALID, "download or copy it again, and wait until the copy has finished",
                    "%s is truncated or corrupted: it does not end as a .vmsnap file does", file->name);
}

static bool read_exactly(struct vms_file *file, void *data, size_t size, uint64_t offset, struct vms_error *err)
{
    ssize_t got = vms_read_at(file->fd, data, size, offset);
    if (got < 0)
        return vms_fail_errno(err, "read", file->name);
    return (size_t)got == size || fail_truncated(file, err);
}

static bool read_record(struct vms_file *file, uint64_t offset, struct vms_record *record, struct vms_error *err)
{
    uint8_t header[VMS_RECORD_HEADER_SIZE];
    if (!read_exactly(file, header, sizeof header, offset, err))
        return false;
    if (!vms_record_read_header(header, record) || offset + sizeof header + record->size > file->size)
        return fail_corrupted(file, "impossible length", offset, err);
    file->record.size = 0;
    record->data = vms_buffer_extend(&file->record, record->size);
    if (!read_exactly(file, file->record.data, record->size, offset + sizeof header, err))
        return false;
    return vms_record_checksum_matches(header, record) || fail_corrupted(file, "wrong checksum", offset, err);
}

static bool read_batch(struct vms_file *file, const struct vms_file_batch *batch, struct vms_record *record,
                       struct vms_error *err)
{
    if (!read_record(file, batch->offset, record, err))
        return false;
    return (record->kind == VMS_RECORD_BATCH && record->size == batch->size && record->part == batch->part &&
            record->last == batch->last) ||
           fail_corrupted(file, "a batch differs from the index", batch->offset, err);
}

bool vms_file_has_magic(const void *start, size_t size)
{
    return size && !memcmp(start, VMS_FILE_MAGIC, VMS_MIN(size, VMS_MAGIC_SIZE));
}

static bool check_preamble(struct vms_file *file, struct vms_error *err)
{
    uint8_t preamble[VMS_PREAMBLE_SIZE] = {0};
    size_t size = (size_t)VMS_MIN(file->size, sizeof preamble);
    if (!read_exactly(file, preamble, size, 0, err))
        return false;
    if (!vms_file_has_magic(preamble, size))
        return vms_fail(err, VMS_ERR_INVALID, "`vmclient download` and `vmclient take -o` write such files", "%s is %s",
                        file->name, size ? "not a .vmsnap file" : "empty");
    if (file->size < VMS_PREAMBLE_SIZE + VMS_TRAILER_SIZE)
        return fail_truncated(file, err);
    uint64_t version = vms_load_le(preamble + VMS_MAGIC_SIZE, 4);
    return version == VMS_FILE_VERSION ||
           vms_fail(err, VMS_ERR_UNSUPPORTED, "open it with a newer vmsnap; if there is none, the file is corrupted",
                    "%s has format version %" PRIu64 ", and this vmsnap reads version %d", file->name, version,
                    VMS_FILE_VERSION);
}

/* *batches_end follows the rows, and may not pass `limit`. */
static bool add_index_piece(struct vms_file *file, const struct vms_record *record, uint64_t *batches_end,
                            uint64_t limit)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    const Vms__Index *index = vms_message_unpack(&arena, &vms__index__descriptor, record->data, record->size);
    if (!index || index->n_part != index->n_length || index->n_last != index->n_length)
        return false;
    for (size_t i = 0; i < index->n_length && *batches_end <= limit; i++) {
        if (!file->batches.count || file->batches.items[file->batches.count - 1].last)
            vms_vec_push(&file->snapshots, file->batches.count);
        vms_vec_push(&file->batches,
                     (struct vms_file_batch){*batches_end, index->length[i], (uint8_t)index->part[i], index->last[i]});
        *batches_end += (uint64_t)VMS_RECORD_HEADER_SIZE + index->length[i];
    }
    return *batches_end <= limit;
}

static bool read_index(struct vms_file *file, struct vms_error *err)
{
    uint8_t trailer[VMS_TRAILER_SIZE];
    uint64_t index_end = file->size - sizeof trailer;
    if (!read_exactly(file, trailer, sizeof trailer, index_end, err))
        return false;
    if (memcmp(trailer + sizeof trailer - VMS_MAGIC_SIZE, VMS_TRAILER_MAGIC, VMS_MAGIC_SIZE) != 0)
        return fail_truncated(file, err);

    uint64_t index_start = vms_load_le(trailer, sizeof trailer - VMS_MAGIC_SIZE);
    uint64_t offset = index_start, batches_end = VMS_PREAMBLE_SIZE;
    while (offset < index_end) {
        struct vms_record record;
        if (!read_record(file, offset, &record, err))
            return false;
        if (record.kind == VMS_RECORD_INDEX && !add_index_piece(file, &record, &batches_end, index_start))
            return fail_corrupted(file, "unreadable index", offset, err);
        offset += VMS_RECORD_HEADER_SIZE + record.size;
    }
    bool closed = file->batches.count && file->batches.items[file->batches.count - 1].last;
    return (closed && offset == index_end && batches_end == index_start) ||
           fail_corrupted(file, "the index does not cover the file", index_end, err);
}

bool vms_file_open_fd(struct vms_file *file, int borrowed_fd, const char *name, struct vms_error *err)
{
    *file = (struct vms_file){.fd = fcntl(borrowed_fd, F_DUPFD_CLOEXEC, 0), .name = vms_strdup(name)};
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return vms_fail_errno(err, "open", name);
    file->size = (uint64_t)status.st_size;
    return check_preamble(file, err) && read_index(file, err);
}

void vms_file_deinit(struct vms_file *file)
{
    vms_close(&file->fd);
    free(file->name);
    vms_vec_deinit(&file->batches);
    vms_vec_deinit(&file->snapshots);
    vms_buffer_deinit(&file->record);
    *file = VMS_FILE_INIT;
}

bool vms_file_verify(struct vms_file *file, struct vms_error *err)
{
    struct vms_record record;
    VMS_EACH(batch, &file->batches) {
        if (!read_batch(file, batch, &record, err))
            return false;
    }
    return true;
}

/* The chosen batch after `previous`, or the first if that is NULL. Uses up the choice's `skip`. */
static const struct vms_file_batch *next_chosen(const struct vms_file *file, struct vms_batch_choice *choice,
                                                const struct vms_file_batch *previous)
{
    while (!previous || !previous->last) {
        previous = previous ? previous + 1 : &file->batches.items[file->snapshots.items[choice->snapshot]];
        if (!vms_parts_include(choice->parts, previous->part))
            continue;
        if (!choice->skip)
            return previous;
        choice->skip--;
    }
    return NULL;
}

uint64_t vms_file_measure(const struct vms_file *file, struct vms_batch_choice choice)
{
    uint64_t size = 0;
    for (const struct vms_file_batch *batch = NULL; (batch = next_chosen(file, &choice, batch));)
        size += (uint64_t)VMS_RECORD_HEADER_SIZE + batch->size;
    return size;
}

bool vms_file_copy(struct vms_file *file, struct vms_batch_choice choice, struct vms_record_sink *out,
                   struct vms_error *err)
{
    struct vms_record record;
    for (const struct vms_file_batch *batch = NULL; (batch = next_chosen(file, &choice, batch));)
        if (!read_batch(file, batch, &record, err) || !out->put(out, &record, err))
            return false;
    return true;
}

bool vms_file_read(struct vms_file *file, size_t snapshot, uint32_t parts, struct vms_sink *out, struct vms_error *err)
{
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_record_sink *batches = vms_decoder_init(&decoder, parts, out);
    if (vms_file_copy(file, (struct vms_batch_choice){snapshot, parts, 0}, batches, err) &&
        vms_decoder_finish(&decoder, err))
        return true;
    return strstr(err->message, file->name) ? false : vms_context(err, "%s", file->name);
}
