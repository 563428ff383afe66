#include "common/snapshot/record.h"

#include <zlib.h>

#include "common/base/little_endian.h"

enum { AT_SIZE = 0, AT_KIND = 4, AT_PART = 5, AT_FLAGS = 6, AT_RESERVED = 7, AT_CHECKSUM = 8, FLAG_LAST = 1 };

static uint64_t checksum(const uint8_t *header, const struct vms_record *record)
{
    uLong sum = crc32(0, header, AT_CHECKSUM);
    return record->size ? crc32(sum, record->data, (uInt)record->size) : sum;
}

void vms_record_write_header(const struct vms_record *record, uint8_t *header)
{
    vms_store_le(header + AT_SIZE, 4, record->size);
    header[AT_KIND] = record->kind;
    header[AT_PART] = record->part;
    header[AT_FLAGS] = record->last ? FLAG_LAST : 0;
    header[AT_RESERVED] = 0;
    vms_store_le(header + AT_CHECKSUM, 4, checksum(header, record));
}

bool vms_record_read_header(const uint8_t *header, struct vms_record *record)
{
    *record = (struct vms_record){
        .kind = header[AT_KIND],
        .part = header[AT_PART],
        .last = header[AT_FLAGS] & FLAG_LAST,
        .size = (size_t)vms_load_le(header + AT_SIZE, 4),
    };
    return record->size <= VMS_RECORD_LIMIT;
}

bool vms_record_checksum_matches(const uint8_t *header, const struct vms_record *record)
{
    return vms_load_le(header + AT_CHECKSUM, 4) == checksum(header, record);
}
