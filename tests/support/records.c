#include "tests/support/records.h"

void vms_test_split_records(const void *bytes, size_t size, vms_test_records *out)
{
    const uint8_t *at = bytes, *end = at + size;
    struct vms_record record;
    while (end - at >= VMS_RECORD_HEADER_SIZE && vms_record_read_header(at, &record) &&
           VMS_RECORD_HEADER_SIZE + record.size <= (size_t)(end - at)) {
        record.data = at + VMS_RECORD_HEADER_SIZE;
        vms_vec_push(out, record);
        at += VMS_RECORD_HEADER_SIZE + record.size;
    }
}

void vms_test_append_record(struct vms_buffer *out, const struct vms_record *record)
{
    vms_record_write_header(record, vms_buffer_extend(out, VMS_RECORD_HEADER_SIZE));
    vms_buffer_append(out, record->data, record->size);
}
