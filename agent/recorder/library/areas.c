/* Where each area lies in a table. */
#include "agent/recorder/library/writer.h"

/* Each area's share of the table, in 256ths. */
static const unsigned shares[VMS_AREA_PLACES] = {
    [VMS_AREA_BLOCKS] = 208, [VMS_AREA_STACKS] = 32, [VMS_AREA_THREADS] = 4,
    [VMS_AREA_IMAGES] = 2,   [VMS_AREA_TEXT] = 2,    [VMS_AREA_JOURNAL] = 4,
};

uint64_t vms_area_size(uint64_t table_size, enum vms_table_area_kind kind)
{
    return vms_round_up(table_size / 256 * shares[kind], VMS_COMMIT_UNIT);
}

uint64_t vms_area_offset(uint64_t table_size, enum vms_table_area_kind kind)
{
    uint64_t offset = VMS_HEADER_SIZE;
    for (enum vms_table_area_kind earlier = 0; earlier < kind; earlier++)
        offset += vms_area_size(table_size, earlier);
    return offset;
}

void *vms_area_start(const struct vms_writer *writer, enum vms_table_area_kind kind)
{
    return (char *)writer->table + vms_area_offset(writer->table_size, kind);
}
