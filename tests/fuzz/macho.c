/* Mach-O as a file and as a loaded image: load commands, symbols, DWARF, and the code signature. */
#include <protobuf-c/protobuf-c.h>
#include <string.h>

#include "agent/recorder/inject/darwin/signature.h"
#include "common/base/file.h"
#include "common/symbols/macho.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_SLICES = 4, MOST_SECTIONS = 8, LOOKUPS = 24, STEP = 7 };

static size_t read_input(void *context, uint64_t position, void *data, size_t size)
{
    const ProtobufCBinaryData *input = context;
    if (position >= input->len)
        return 0;
    size = VMS_MIN(size, input->len - position);
    memcpy(data, input->data + position, size);
    return size;
}

static void look_up(const struct vms_macho *macho)
{
    VMS_SCOPED(vms_symbols_release) struct vms_symbols *symbols = vms_macho_symbols(macho);
    VMS_AUTO_VEC vms_locations locations = {0};
    for (size_t i = 0; i < VMS_MIN(macho->sections.count, MOST_SECTIONS); i++) {
        const struct vms_macho_section *section = &macho->sections.items[i];
        for (uint64_t at = 0, within; at < VMS_MIN(section->size, LOOKUPS * STEP); at += STEP) {
            uint64_t offset = section->address - macho->link_address + at;
            if (section->is_code)
                vms_symbols_lookup(symbols, offset, &locations);
            else
                vms_symbols_lookup_data(symbols, offset, &within);
        }
    }
}

static void run(const uint8_t *data, size_t size)
{
    ProtobufCBinaryData input = {size, (uint8_t *)data};
    VMS_AUTO_VEC vms_macho_slices slices = {0};
    vms_macho_list_slices(&(struct vms_reader){read_input, &input, 0, size}, &slices);
    for (size_t i = 0; i < VMS_MIN(slices.count, MOST_SLICES); i++) {
        VMS_SCOPED(vms_macho_deinit) struct vms_macho macho = {0};
        if (vms_macho_parse(&slices.items[i], &macho))
            look_up(&macho);
    }
    VMS_SCOPED(vms_macho_deinit) struct vms_macho loaded = {0};
    if (vms_macho_parse_loaded(&(struct vms_reader){read_input, &input, 0, UINT64_MAX}, 0, &loaded))
        look_up(&loaded);

    /* A script would lead to a file of the input's choosing. */
    if (size && *data == '#')
        return;
    struct vms_error err = {0};
    VMS_AUTO_CLOSE int fd = vms_fuzz_write("input", data, size);
    REQUIRE(vms_signature_check("input", "input", (struct vms_mac){VMS_MACHO_ARM64, true}, &err) || *err.hint);
}

const struct vms_fuzz_target vms_fuzz_macho = {"macho", run, NULL};
