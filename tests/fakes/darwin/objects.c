/* The objects in the heap, their classes, and what points to them. */
#include "tests/fakes/darwin/world.h"

#include <string.h>

#define PACKED(class) ((class) | UINT64_C(0x011d800000000001)) /* an isa with a retain count */
#define IS_RW_POINTER (UINT64_C(1) << 63)

enum { REALIZED = 1, EXTENDED = 2, SWIFT = 4, META = 8 };
enum { RW = 0x80, EXTENSION = 0x90, RO = 0xa0, NAME = 0xc0, METACLASS = 0x100, DESCRIPTOR = 64 };

/* Its data goes at `room`. */
static void put_class(struct process *process, uint64_t address, uint64_t room, const char *name, unsigned traits)
{
    uint64_t bits = traits & REALIZED ? (room + RW) | IS_RW_POINTER : room + RO;
    const uint64_t class[] = {(room + METACLASS) | SIGNATURE, 0, 0, 0, bits | (traits & SWIFT ? 2 : 0)};
    const uint64_t rw[] = {UINT32_C(1) << 31, traits & EXTENDED ? (room + EXTENSION) | 1 : room + RO};
    const uint64_t ro[] = {traits & META ? 1 : 0, 24, 0, name ? room + NAME : 0};
    fake_put(process, address, class, sizeof class);
    fake_put(process, room + RW, rw, sizeof rw);
    fake_put_word(process, room + EXTENSION, (room + RO) | SIGNATURE);
    fake_put(process, room + RO, ro, sizeof ro);
    if (name)
        fake_put(process, room + NAME, name, strlen(name) + 1);
}

static uint64_t define_class(struct process *process, uint64_t address, uint64_t room, const char *name,
                             unsigned traits)
{
    put_class(process, address, room, name, traits);
    put_class(process, room + METACLASS, room + METACLASS, name, META);
    return address;
}

/* The class Box, in an anonymous scope, in the module Notes. */
static void describe_generic(struct process *process, uint64_t class)
{
    struct {
        int32_t class[3], scope[3], module[3];
        char class_name[4], module_name[6];
    } contexts = {{0x80 | 16, 8, 28}, {2, 8, 0}, {0, 0, 8}, "Box", "Notes"};
    fake_put(process, FAKE_PROGRAM + 0x9000, &contexts, sizeof contexts);
    fake_put_word(process, class + DESCRIPTOR, (FAKE_PROGRAM + 0x9000) | SIGNATURE);
}

/* Its type information, as arm64 has it, and that of the runtime's class for such information. */
static uint64_t define_stripped_class(struct process *process)
{
    uint64_t at = SHAPE_VTABLE + 0x1000, function = FAKE_PROGRAM + FAKE_WORK;
    const struct {
        uint64_t vtable[3], type[2], runtime_vtable[3], runtime_type[2];
        char name[16], runtime_name[40];
    } tables = {{0, at + 24, function},
                {at + 56, (at + 80) | UINT64_C(1) << 63},
                {0, at + 64, function},
                {0, at + 96},
                "6Circle",
                "N10__cxxabiv117__class_type_infoE"};
    fake_put(process, at, &tables, sizeof tables);
    return at + 16;
}

static void hold_objects(struct process *process)
{
    const uint64_t globals[] = {FAKE_BLOCK(FAKE_CIRCLE), FAKE_BLOCK(FAKE_NOTE), FAKE_BLOCK(FAKE_SWIFT_PAGE),
                                FAKE_BLOCK(FAKE_TOO_SMALL) | IS_RW_POINTER, FAKE_BLOCK(FAKE_CLASS_BLOCK)};
    fake_put(process, FAKE_PROGRAM_DATA + 0x3000, globals, sizeof globals);
    fake_put_word(process, FAKE_CACHE_DATA + 0x120, FAKE_NANO);
    fake_put_word(process, FAKE_LARGE + 0x100, FAKE_NANO + 16);
    fake_put_word(process, FAKE_RAW, FAKE_LARGE);
    fake_put_word(process, FAKE_SHARED, FAKE_BLOCK(FAKE_TEXT));
    fake_put_word(process, fake_threads[0].sp - 64, FAKE_BLOCK(FAKE_OBSERVED_NOTE)); /* in the red zone */

    /* None of these keeps it. */
    fake_put_word(process, fake_threads[0].sp - 0x1000, FAKE_BLOCK(FAKE_LOST));
    fake_put_word(process, FAKE_TINY + 0x1000, FAKE_BLOCK(FAKE_LOST));
    if (fake->quirks & FAKE_RECORDED)
        fake_put_word(process, FAKE_TABLE, FAKE_BLOCK(FAKE_LOST));
}

void fake_make_objects(struct process *process)
{
    uint64_t data = FAKE_PROGRAM_DATA;
    uint64_t note = define_class(process, data, data, "Note", REALIZED);
    uint64_t observed = define_class(process, FAKE_BLOCK(FAKE_CLASS_BLOCK), data + 0x400, "NSKVONotifying_Note", 0);
    uint64_t page = define_class(process, data + 0x800, data + 0x800, "_TtC5Notes4Page", REALIZED | EXTENDED | SWIFT);
    uint64_t pool = fake->quirks & FAKE_SWIFT_POOL_FULL ? FAKE_SWIFT_SLAB + 0x400 : FAKE_SWIFT_METADATA;
    uint64_t box = define_class(process, pool, pool, NULL, REALIZED | SWIFT);
    describe_generic(process, box);

    fake_put_word(process, FAKE_BLOCK(FAKE_NOTE), PACKED(note));
    fake_put_word(process, FAKE_BLOCK(FAKE_OBSERVED_NOTE), PACKED(observed));
    fake_put_word(process, FAKE_BLOCK(FAKE_SWIFT_PAGE), page | SIGNATURE);
    fake_put_word(process, FAKE_BLOCK(FAKE_SWIFT_GENERIC), box);
    fake_put_word(process, FAKE_BLOCK(FAKE_SHAPE), SHAPE_VTABLE + 16);
    fake_put_word(process, FAKE_BLOCK(FAKE_CIRCLE), define_stripped_class(process));
    fake_put(process, FAKE_BLOCK(FAKE_TEXT), "a shopping list", sizeof "a shopping list");
    fake_put_word(process, FAKE_BLOCK(FAKE_TOO_SMALL), PACKED(note));
    fake_put_word(process, FAKE_BLOCK(FAKE_LOST), FAKE_BLOCK(FAKE_LOST_CHILD));
    fake_put_word(process, FAKE_BLOCK(FAKE_LOST_CHILD), data + 0x3000); /* data that is no class */
    hold_objects(process);
}
