#include "tests/support/shapes.h"

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/symbols/table.h"
#include "tests/support/suite.h"

enum { IMAGE_SIZE = 0x10000, DAMAGED_COPIES = 1000 };

const char *vms_test_all_stacks(struct vms_symbols *symbols)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer all = {0};
    VMS_AUTO_VEC vms_locations locations = {0};
    vms_buffer_puts(&all, "\n");
    for (uint64_t offset = 0; offset < IMAGE_SIZE; offset++) {
        vms_symbols_lookup(symbols, offset, &locations);
        const char *stack = "\n";
        for (size_t i = 0; i < locations.count; i++) {
            const struct vms_location *at = &locations.items[i];
            ck_assert(!at->line || (at->file && vms_ends_with(at->file, "tests/fixtures/symbols/shapes.cc")));
            stack = FORMAT("%s%s:%u%s", stack, at->function ? at->function : "?", at->line,
                           i + 1 < locations.count ? " < " : "\n");
        }
        if (!strstr(vms_buffer_text(&all), stack))
            vms_buffer_puts(&all, stack + 1);
    }
    return FORMAT("%s", vms_buffer_text(&all));
}

uint64_t vms_test_data_offset(struct vms_symbols *symbols, const char *name)
{
    for (uint64_t offset = 0, within; offset < IMAGE_SIZE; offset++) {
        if (vms_text_equal(vms_symbols_lookup_data(symbols, offset, &within), name))
            return offset - within;
    }
    return 0;
}

void vms_test_assert_shapes_names(struct vms_symbols *symbols)
{
    const char *stacks = vms_test_all_stacks(symbols);
    ASSERT_CONTAINS(stacks, "shapes::Circle::area(int):");
    ASSERT_CONTAINS(stacks, "\nshapes::hidden(int):");
    ASSERT_CONTAINS(stacks, "\nentry:");
    ASSERT_LACKS(stacks, "vtable");
    uint64_t within, table = vms_test_data_offset(symbols, "vtable for shapes::Circle");
    ck_assert_pstr_eq(vms_symbols_lookup_data(symbols, table + 16, &within), "vtable for shapes::Circle");
    ck_assert_uint_eq(within, 16);
}

static unsigned line_in(const char *function)
{
    const char *text = vms_test_read_file(VMS_SOURCE_DIR "/tests/fixtures/symbols/shapes.cc", NULL);
    const char *mark = strstr(text, FORMAT("// in %s\n", function));
    unsigned line = 1;
    for (; text < mark; text++)
        line += *text == '\n';
    return line;
}

void vms_test_assert_shapes_lines(struct vms_symbols *symbols)
{
    vms_test_assert_shapes_names(symbols);
    const char *stacks = vms_test_all_stacks(symbols);
    ASSERT_CONTAINS(stacks, FORMAT("\nshapes::note(int):%u < shapes::measure(int):%u < shapes::Circle::area(int):%u\n",
                                   line_in("note"), line_in("measure"), line_in("area")));
    ASSERT_CONTAINS(stacks, FORMAT("\nshapes::hidden(int):%u\n", line_in("hidden")));
    ASSERT_CONTAINS(stacks, FORMAT("\nentry:%u\n", line_in("entry")));
}

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

/* Aims at bytes that are not padding. */
static void alter(uint8_t *bytes, size_t size, uint32_t *random)
{
    for (int changes = 0; changes < 4;) {
        size_t at = next_random(random) % size;
        if (bytes[at] || (at && bytes[at - 1])) {
            bytes[at] = changes % 2 ? 0xff : (uint8_t)next_random(random);
            changes++;
        }
    }
}

static void look_up_all(struct vms_symbols *symbols)
{
    VMS_AUTO_VEC vms_locations locations = {0};
    uint64_t within;
    VMS_EACH(symbol, &symbols->code) {
        for (uint64_t step = 0; step < 16; step += 4)
            vms_symbols_lookup(symbols, symbol->start + step - symbols->link_address, &locations);
    }
    VMS_EACH(symbol, &symbols->data)
        vms_symbols_lookup_data(symbols, symbol->start - symbols->link_address, &within);
}

size_t vms_test_open_damaged(const char *path, struct vms_symbols *(*open)(const char *path))
{
    size_t size, opened = 0;
    const char *original = vms_test_read_file(path, &size);
    VMS_AUTO_FREE uint8_t *copy = vms_alloc(size, 1);
    uint32_t random = 1;
    for (int i = 0; i < DAMAGED_COPIES; i++) {
        memcpy(copy, original, size);
        bool cut = i % 8 == 0;
        if (!cut)
            alter(copy, size, &random);
        unlink("damaged"); /* some file systems flush a file that is written over */
        vms_test_write_file("damaged", copy, cut ? next_random(&random) % size : size);
        VMS_SCOPED(vms_symbols_release) struct vms_symbols *symbols = open("damaged");
        if (symbols)
            look_up_all(symbols);
        opened += symbols != NULL;
    }
    return opened;
}
