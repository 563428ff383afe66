/* Usage: fuzz --target=NAME [LIBFUZZER_OPTION]... [FILE|FOLDER]... */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/little_endian.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzz.h"

static const struct vms_fuzz_target *target;

void vms_fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

int vms_fuzz_write(const char *name, const void *data, size_t size)
{
    int fd = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    return fd;
}

void vms_fuzz_damage(void *memory, size_t memory_size, const uint8_t *data, size_t size)
{
    enum { CHANGE_SIZE = 11, HALF = 1, UPPER = 2, ADD = 4, SMALL = 8 };
    for (; size >= CHANGE_SIZE; data += CHANGE_SIZE, size -= CHANGE_SIZE) {
        uint8_t how = data[2], *place = (uint8_t *)memory + vms_load_le(data, 2) % (memory_size / 8) * 8;
        size_t width = how & HALF ? 4 : 8;
        place += how & UPPER ? 8 - width : 0;
        uint64_t value = how & SMALL ? (uint64_t)(int8_t)data[3] << data[4] % 16 : vms_load_le(data + 3, 8);
        vms_store_le(place, width, value + (how & ADD ? vms_load_le(place, width) : 0));
    }
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    const struct vms_fuzz_target *targets[] = {&vms_fuzz_frames, &vms_fuzz_vmsnap, &vms_fuzz_reports, &vms_fuzz_texts,
                                               &vms_fuzz_macho,  &vms_fuzz_table,  &vms_fuzz_heap,    &vms_fuzz_lackey};
    const char *word = *argc > 1 && vms_starts_with((*argv)[1], "--target=") ? strchr((*argv)[1], '=') + 1 : "";
    for (size_t i = 0; i < VMS_COUNT(targets); i++)
        if (!strcmp(word, targets[i]->name))
            target = targets[i];
    if (target)
        return 0;
    fputs("The first argument must be --target=NAME, with one of:", stderr);
    for (size_t i = 0; i < VMS_COUNT(targets); i++)
        fprintf(stderr, " %s", targets[i]->name);
    fputs("\n", stderr);
    exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run(data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    /* Now and then the framing itself is damaged. */
    size_t changed = target->mutate && seed % 16 ? target->mutate(data, size, limit, seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, limit);
}
