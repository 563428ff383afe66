#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "collector.pb-c.h"
#include "common/base/file.h"
#include "common/base/message.h"
#include "common/snapshot/file_layout.h"
#include "common/snapshot/file_writer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/garble.h"
#include "tests/support/records.h"
#include "tests/support/seeded.h"

enum { LARGEST_PAYLOAD = 1 << 16 };

/* Bytes alone seldom change a field's length without breaking the messages around it. */
static size_t mutate_message(const ProtobufCMessageDescriptor *type, uint8_t *data, size_t size, uint64_t *seed)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer packed = {0};
    ProtobufCMessage *message = vms_test_below(seed, 2) ? vms_message_unpack(&arena, type, data, size) : NULL;
    if (message) {
        vms_test_garble(message, (1 + vms_test_below(seed, 16)) / (double)(size + 1), seed);
        vms_message_pack(message, &packed);
    }
    if (!packed.size || packed.size > LARGEST_PAYLOAD)
        return LLVMFuzzerMutate(data, size, LARGEST_PAYLOAD);
    memcpy(data, packed.data, packed.size);
    return packed.size;
}

/* The new payload lasts until the next call. */
static void mutate_payload(struct vms_record *record, uint64_t *seed)
{
    static uint8_t plain[LARGEST_PAYLOAD], squeezed[2 * LARGEST_PAYLOAD];
    if (record->kind == VMS_RECORD_BATCH) {
        size_t size = ZSTD_decompress(plain, sizeof plain, record->data, record->size);
        size = mutate_message(&vms__batch__descriptor, plain, ZSTD_isError(size) ? 0 : size, seed);
        record->size = ZSTD_compress(squeezed, sizeof squeezed, plain, size, 1);
        record->data = squeezed;
        return;
    }
    const ProtobufCMessageDescriptor *either =
        vms_test_below(seed, 2) ? &vms__request__descriptor : &vms__reply__descriptor;
    size_t size = VMS_MIN(record->size, sizeof plain);
    memcpy(plain, record->data, size);
    record->size =
        mutate_message(record->kind == VMS_RECORD_INDEX ? &vms__index__descriptor : either, plain, size, seed);
    record->data = plain;
}

/* Returns the kind of record that it changed. */
static uint8_t mutate_one(vms_test_records *records, uint64_t *seed)
{
    struct vms_record *record = &records->items[vms_test_below(seed, (uint32_t)records->count)];
    uint8_t kind = record->kind;
    switch (vms_test_below(seed, 24)) {
    case 0:
        *record = records->items[vms_test_below(seed, (uint32_t)records->count)];
        break;
    case 1:
        record->part = (uint8_t)vms_test_below(seed, 8);
        record->last = vms_test_below(seed, 2);
        break;
    default:
        mutate_payload(record, seed);
    }
    return kind;
}

static size_t replace(uint8_t *data, size_t limit, const struct vms_buffer *bytes)
{
    if (!bytes->data || bytes->size > limit)
        return 0;
    memcpy(data, bytes->data, bytes->size);
    return bytes->size;
}

size_t vms_fuzz_mutate_exchange(uint8_t *data, size_t size, size_t limit, uint64_t seed)
{
    VMS_AUTO_VEC vms_test_records records = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    vms_test_split_records(data, size, &records);
    if (!records.count)
        return 0;
    mutate_one(&records, &seed);
    VMS_EACH(record, &records)
        vms_test_append_record(&bytes, record);
    return replace(data, limit, &bytes);
}

static bool write_with_new_index(const vms_test_records *records, struct vms_buffer *out)
{
    struct vms_error err = {0};
    VMS_AUTO_CLOSE int fd = vms_fuzz_write("mutated", "", 0);
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    struct vms_record_sink *sink = vms_file_writer_init(&writer, fd, "mutated");
    VMS_EACH(record, records) {
        if (record->kind == VMS_RECORD_BATCH && !sink->put(sink, record, &err))
            return false;
    }
    return vms_file_writer_finish(&writer, &err) && vms_read_file("mutated", SIZE_MAX / 2, out, &err);
}

size_t vms_fuzz_mutate_file(uint8_t *data, size_t size, size_t limit, uint64_t seed)
{
    VMS_AUTO_VEC vms_test_records records = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    if (size > VMS_PREAMBLE_SIZE + VMS_TRAILER_SIZE)
        vms_test_split_records(data + VMS_PREAMBLE_SIZE, size - VMS_PREAMBLE_SIZE - VMS_TRAILER_SIZE, &records);
    if (!records.count)
        return 0;
    if (mutate_one(&records, &seed) != VMS_RECORD_INDEX)
        return write_with_new_index(&records, &bytes) ? replace(data, limit, &bytes) : 0;
    vms_buffer_append(&bytes, data, VMS_PREAMBLE_SIZE);
    VMS_EACH(record, &records)
        vms_test_append_record(&bytes, record);
    vms_buffer_append(&bytes, data + size - VMS_TRAILER_SIZE, VMS_TRAILER_SIZE);
    return replace(data, limit, &bytes);
}
