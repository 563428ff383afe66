/* Zones whose books are a plain list, and enumerators with the habits of the real ones. */
#include "tests/fakes/darwin/world.h"

#include <string.h>

#include "agent/doctor/expected.h"

#define MEMORY_TAG (UINT64_C(5) << 56)

enum { NANO_REGION_SIZE = 512 << 20, NANO_BOOKS = 0x2000, BATCH = 4 };

struct zone {
    malloc_zone_t basic;
    uint64_t books, count;
    char name[32];
};

static kern_return_t enumerate(task_t task, void *context, unsigned types, vm_address_t address, memory_reader_t reader,
                               vm_range_recorder_t recorder)
{
    fake->walker_user = fake_caller();
    if (!fake_task_is_still(task))
        fake_misuse("a running task's zone was walked");
    if (fake->quirks & FAKE_WALK_CRASHES)
        fake_crash();
    if (fake->quirks & FAKE_WALK_HANGS)
        fake_hang();
    struct zone *zone;
    char *books;
    kern_return_t result = reader(task, address, sizeof *zone, (void **)&zone);
    bool is_nano = !result && zone->books == FAKE_NANO + NANO_BOOKS;
    if (!result)
        result = is_nano ? reader(task, FAKE_NANO, NANO_REGION_SIZE, (void **)&books)
                         : reader(task, zone->books, zone->count * sizeof(vm_range_t), (void **)&books);
    if (result)
        return result;
    /* This uses the first piece after asking for the second. */
    vm_range_t *ranges = (vm_range_t *)(books + (is_nano ? NANO_BOOKS : 0));
    for (unsigned i = 0; i < zone->count && (types & MALLOC_PTR_IN_USE_RANGE_TYPE); i += BATCH)
        recorder(task, context, MALLOC_PTR_IN_USE_RANGE_TYPE, ranges + i, VMS_MIN(BATCH, (unsigned)zone->count - i));
    return KERN_SUCCESS;
}

static const malloc_introspection_t introspection = {.enumerator = enumerate};
static malloc_zone_t virtual_zone;

malloc_zone_t *malloc_default_zone(void)
{
    return &virtual_zone;
}

bool fake_is_libmalloc(const void *address)
{
    return address == &introspection || address == enumerate || address == malloc_get_all_zones;
}

bool fake_read_libmalloc(uint64_t address, void *data, size_t size)
{
    return address == (uintptr_t)&introspection && size <= sizeof introspection && memcpy(data, &introspection, size);
}

/* Like the real one, it looks where its own globals are. */
kern_return_t malloc_get_all_zones(task_t task, memory_reader_t reader, vm_address_t **addresses, unsigned *count)
{
    uint64_t *globals, *cache;
    kern_return_t result = reader(task, ZONE_LIST, 2 * sizeof *globals, (void **)&globals);
    if (result || (result = reader(task, DYLD_INFOS + 160, sizeof *cache, (void **)&cache)))
        return result;
    if (*cache != 1)
        fake_misuse("zones were sought in a task with another shared cache");
    *count = (unsigned)globals[1];
    return reader(task, globals[0], *count * sizeof **addresses, (void **)addresses);
}

static uint64_t put_zone(struct process *process, int number, const char *name, uint64_t books, uint64_t count,
                         bool foreign)
{
    uint64_t address = FAKE_MALLOC_BOOKS + 0x200 * (uint64_t)number;
    uint64_t table = foreign ? FAKE_PROGRAM_DATA : (uintptr_t)&introspection;
    struct zone zone = {.books = books, .count = count};
    zone.basic.zone_name = (const char *)(address + offsetof(struct zone, name));
    zone.basic.introspect = (malloc_introspection_t *)(table | SIGNATURE);
    memcpy(zone.name, name, strlen(name));
    fake_put(process, address, &zone, sizeof zone);
    return address;
}

static void make_test_process_zone(struct process *process)
{
    uint64_t list = FAKE_MALLOC_BOOKS + 0x2000;
    for (size_t i = 0; i < VMS_EXPECTED_BLOCKS; i++)
        fake_put(process, FAKE_LARGE + i * sizeof(vm_range_t), &(vm_range_t){FAKE_BLOCK(i), 48}, sizeof(vm_range_t));
    fake_put_word(process, list, put_zone(process, 0, "DefaultMallocZone", FAKE_LARGE, VMS_EXPECTED_BLOCKS, false));
    fake_put_word(process, ZONE_LIST, list);
    fake_put_word(process, ZONE_LIST + 8, 1);
}

void fake_make_zones(struct process *process)
{
    if (fake->quirks & FAKE_TEST_PROCESS) {
        make_test_process_zone(process);
        return;
    }
    const vm_range_t nano[] = {{FAKE_NANO, 16}, {(FAKE_NANO + 16) | MEMORY_TAG, 16}};
    vm_range_t rest[FAKE_TINY_BLOCKS + 2] = {{FAKE_LARGE, 1 << 20},
                                             [FAKE_TINY_BLOCKS + 1] = {FAKE_SWIFT_SLAB, 16 << 10}};
    for (int i = 0; i < FAKE_TINY_BLOCKS; i++)
        rest[i + 1] = (vm_range_t){FAKE_BLOCK(i), i == FAKE_TOO_SMALL ? 16 : 48};
    uint64_t books = FAKE_MALLOC_BOOKS + 0x1000, list = FAKE_MALLOC_BOOKS + 0x2000;
    fake_put(process, FAKE_NANO + NANO_BOOKS, nano, sizeof nano);
    fake_put(process, books, rest, sizeof rest);

    const uint64_t zones[] = {
        put_zone(process, 0, "DefaultMallocZone", FAKE_NANO + NANO_BOOKS, VMS_COUNT(nano),
                 fake->quirks & FAKE_FOREIGN_DEFAULT_ZONE),
        put_zone(process, 1, "MallocHelperZone", books, VMS_COUNT(rest) - !(fake->quirks & FAKE_SWIFT_POOL_FULL),
                 false),
        put_zone(process, 2, "ProbGuardMallocZone", books, 3, false), /* wraps the one before */
        (uintptr_t)&virtual_zone,
        put_zone(process, 3, "WebKit Malloc", books, 0, true),
    };
    fake_put(process, list, zones, sizeof zones);
    fake_put_word(process, ZONE_LIST, list);
    fake_put_word(process, ZONE_LIST + 8, VMS_COUNT(zones) - !(fake->quirks & FAKE_FOREIGN_ZONE));
}
