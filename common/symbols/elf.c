#include "common/symbols/elf.h"

#include <string.h>

#include "common/base/little_endian.h"
#include "common/base/text.h"
#include "common/symbols/table.h"

enum { SEGMENT_LOAD = 1, SEGMENT_NOTE = 4, SEGMENT_EXECUTABLE = 1, NOTE_BUILD_ID = 3, LONGEST_NOTES = 64 << 10 };
enum { SECTION_SYMBOLS = 2, SECTION_NOTE = 7, SECTION_NO_BITS = 8, SECTION_EXPORTS = 11, SECTION_RESERVED = 0xff00 };
enum { SECTION_COMPRESSED = 0x800 };
enum { SYMBOL_OBJECT = 1, SYMBOL_FUNCTION = 2, SYMBOL_INDIRECT_FUNCTION = 10, BINDING_LOCAL = 0, BINDING_WEAK = 2 };

/* Each field is given by its offsets in the 32-bit and the 64-bit layout. */
static uint64_t field(const struct vms_elf *elf, const void *record, size_t narrow, size_t wide, size_t size)
{
    return vms_load_le((const uint8_t *)record + (elf->wide ? wide : narrow), size);
}

static uint64_t word(const struct vms_elf *elf, const void *record, size_t narrow, size_t wide)
{
    return field(elf, record, narrow, wide, elf->wide ? 8 : 4);
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

static void find_build_id(struct vms_elf *elf, uint64_t offset, uint64_t size, uint64_t alignment)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer notes = {0};
    if (elf->build_id.size || !vms_reader_load(&elf->reader, offset, VMS_MIN(size, LONGEST_NOTES), &notes))
        return;
    alignment = alignment == 8 ? 8 : 4;
    for (uint64_t at = 0; at + 16 <= notes.size;) {
        const uint8_t *note = (const uint8_t *)notes.data + at;
        uint64_t name_size = vms_load_le(note, 4), value_size = vms_load_le(note + 4, 4);
        uint64_t value = round_up(at + 12 + name_size, alignment);
        if (value + value_size > notes.size)
            return;
        if (vms_load_le(note + 8, 4) == NOTE_BUILD_ID && name_size == 4 && memcmp(note + 12, "GNU", 4) == 0)
            elf->build_id = vms_build_id_of(notes.data + value, value_size);
        at = round_up(value + value_size, alignment);
    }
}

static bool parse_segments(struct vms_elf *elf, const uint8_t *header)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer table = {0};
    size_t entry_size = elf->wide ? 56 : 32;
    if (!vms_reader_load(&elf->reader, word(elf, header, 28, 32), field(elf, header, 44, 56, 2) * entry_size, &table))
        return false;
    for (size_t at = 0; at < table.size; at += entry_size) {
        const char *entry = table.data + at;
        struct vms_elf_segment segment = {.address = word(elf, entry, 8, 16),
                                          .size = word(elf, entry, 20, 40),
                                          .file_offset = word(elf, entry, 4, 8),
                                          .file_size = word(elf, entry, 16, 32),
                                          .executable = field(elf, entry, 24, 4, 4) & SEGMENT_EXECUTABLE};
        uint64_t type = field(elf, entry, 0, 0, 4);
        if (type == SEGMENT_NOTE)
            find_build_id(elf, segment.file_offset, segment.file_size, word(elf, entry, 28, 48));
        if (type != SEGMENT_LOAD)
            continue;
        if (!elf->segments.count)
            elf->link_address = segment.address - segment.file_offset;
        elf->size = segment.address + segment.size - elf->link_address;
        vms_vec_push(&elf->segments, segment);
    }
    return true;
}

static struct vms_reader section_at(const struct vms_elf *elf, uint64_t index)
{
    if (index >= elf->sections.count || elf->sections.items[index].type == SECTION_NO_BITS)
        return vms_reader_slice(&elf->reader, 0, 0);
    return vms_reader_slice(&elf->reader, elf->sections.items[index].offset, elf->sections.items[index].size);
}

static void parse_sections(struct vms_elf *elf, const uint8_t *header)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer table = {0};
    size_t entry_size = elf->wide ? 64 : 40;
    vms_reader_load(&elf->reader, word(elf, header, 32, 40), field(elf, header, 48, 60, 2) * entry_size, &table);
    for (size_t at = 0; at < table.size; at += entry_size) {
        const char *entry = table.data + at;
        struct vms_elf_section section = {.name = (uint32_t)field(elf, entry, 0, 0, 4),
                                          .type = (uint32_t)field(elf, entry, 4, 4, 4),
                                          .link = (uint32_t)field(elf, entry, 24, 40, 4),
                                          .offset = word(elf, entry, 16, 24),
                                          .size = word(elf, entry, 20, 32),
                                          .compressed = word(elf, entry, 8, 8) & SECTION_COMPRESSED};
        if (section.type == SECTION_NOTE) /* a debug file's segments may no longer lead to its notes */
            find_build_id(elf, section.offset, section.size, word(elf, entry, 32, 48));
        vms_vec_push(&elf->sections, section);
    }
    elf->section_names = section_at(elf, field(elf, header, 50, 62, 2));
}

bool vms_elf_parse(const struct vms_reader *reader, struct vms_elf *elf)
{
    enum { CLASS = 4, BYTE_ORDER_FIELD = 5 };
    uint8_t header[64];
    *elf = (struct vms_elf){.reader = *reader};
    if (!vms_reader_read(reader, 0, header, sizeof header) || memcmp(header, "\177ELF", 4) != 0 ||
        header[BYTE_ORDER_FIELD] != 1)
        return false;
    elf->wide = header[CLASS] == 2;
    if (!parse_segments(elf, header))
        return false;
    parse_sections(elf, header);
    return true;
}

bool vms_elf_parse_file(int fd, struct vms_elf *elf)
{
    if (fd < 0)
        return false;
    struct vms_reader reader = vms_reader_of_file(fd);
    return vms_elf_parse(&reader, elf);
}

void vms_elf_deinit(struct vms_elf *elf)
{
    vms_vec_deinit(&elf->segments);
    vms_vec_deinit(&elf->sections);
}

bool vms_elf_section(const struct vms_elf *elf, const char *name, struct vms_reader *out)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    for (size_t i = 0; i < elf->sections.count; i++) {
        if (vms_text_equal(vms_reader_text(&elf->section_names, elf->sections.items[i].name, &storage), name)) {
            *out = section_at(elf, i);
            return out->size > 0;
        }
    }
    return false;
}

static const struct vms_elf_section *section_of_type(const struct vms_elf *elf, uint32_t type)
{
    VMS_EACH(section, &elf->sections) {
        if (section->type == type)
            return section;
    }
    return NULL;
}

bool vms_elf_has_full_symbol_table(const struct vms_elf *elf)
{
    return section_of_type(elf, SECTION_SYMBOLS) != NULL;
}

static void add_symbol(struct vms_symbols *symbols, const struct vms_elf *elf, const char *entry)
{
    uint64_t info = field(elf, entry, 12, 4, 1), type = info & 0xf, binding = info >> 4;
    uint64_t section = field(elf, entry, 14, 6, 2);
    bool is_code = type == SYMBOL_FUNCTION || type == SYMBOL_INDIRECT_FUNCTION;
    if (!section || section >= SECTION_RESERVED || (!is_code && type != SYMBOL_OBJECT))
        return;
    /* A C library gives its public names, such as strdup, as weak aliases of its internal ones. */
    uint32_t rank = binding == BINDING_WEAK ? 2 : binding != BINDING_LOCAL;
    vms_symbols_add(is_code ? &symbols->code : &symbols->data, word(elf, entry, 4, 8), word(elf, entry, 8, 16),
                    (uint32_t)field(elf, entry, 0, 0, 4), rank);
}

struct vms_symbols *vms_elf_symbol_table(const struct vms_elf *elf)
{
    struct vms_symbols *symbols = vms_symbols_create(elf->link_address);
    const struct vms_elf_section *section =
        section_of_type(elf, vms_elf_has_full_symbol_table(elf) ? SECTION_SYMBOLS : SECTION_EXPORTS);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer table = {0};
    if (!section || !vms_reader_load(&elf->reader, section->offset, section->size, &table))
        return symbols;
    size_t entry_size = elf->wide ? 24 : 16;
    for (size_t at = 0; at + entry_size <= table.size; at += entry_size)
        add_symbol(symbols, elf, table.data + at);
    symbols->names = section_at(elf, section->link);
    vms_ranges_sort(&symbols->code);
    vms_ranges_sort(&symbols->data);
    return symbols;
}
