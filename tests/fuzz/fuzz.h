/* The fuzz targets. They share one program, and docs/testing.md says what each covers. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"

struct vms_fuzz_target {
    const char *name;
    void (*run)(const uint8_t *data, size_t size);
    /* Optional. Changes the input in place, and returns its new size, or 0 to leave that to libFuzzer. */
    size_t (*mutate)(uint8_t *data, size_t size, size_t limit, uint64_t seed);
};

extern const struct vms_fuzz_target vms_fuzz_frames, vms_fuzz_vmsnap, vms_fuzz_reports, vms_fuzz_texts, vms_fuzz_macho,
    vms_fuzz_table, vms_fuzz_heap, vms_fuzz_lackey;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);

/* A broken promise is a finding, as a crash is. */
#define REQUIRE(condition) ((condition) ? (void)0 : vms_fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void vms_fuzz_fail(const char *condition, const char *file, int line);

/* Replaces a file in the current folder, which is the target's own. The caller closes the result, which is at offset 0.
 */
int vms_fuzz_write(const char *name, const void *data, size_t size);
/* Reads the input as a list of changes to sound memory, each to one 8-byte word or to half of one. */
void vms_fuzz_damage(void *memory, size_t memory_size, const uint8_t *data, size_t size);

/* mutate.c. Both change what is inside one record, and then make its compression and checksum right again. */
size_t vms_fuzz_mutate_exchange(uint8_t *data, size_t size, size_t limit, uint64_t seed);
size_t vms_fuzz_mutate_file(uint8_t *data, size_t size, size_t limit, uint64_t seed);
