/* Runs of records in memory, as the wire and files hold them. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/vec.h"
#include "common/snapshot/record.h"
#include "tests/support/dial.h" /* for the relay in tests/fixtures/compat, which is never edited */

typedef VMS_VEC(struct vms_record) vms_test_records;

/* Appends the whole records at the start of the bytes, which they borrow. Checksums are not looked at. */
void vms_test_split_records(const void *bytes, size_t size, vms_test_records *out);
void vms_test_append_record(struct vms_buffer *out, const struct vms_record *record);
