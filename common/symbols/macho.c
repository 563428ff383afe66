#include "common/symbols/macho.h"

#include <string.h>

#include "common/symbols/cursor.h"

#define THIN_MAGIC UINT32_C(0xfeedfacf)
#define FAT_MAGIC UINT32_C(0xcafebabe)
#define WIDE_FAT_MAGIC UINT32_C(0xcafebabf)
#define INSTRUCTION_ATTRIBUTES UINT32_C(0x80000400)

enum { HEADER_SIZE = 32, LONGEST_COMMANDS = 16 << 20, SYMBOL_SIZE = 16, NAME_SIZE = 16 };
enum { MOST_SLICES = 32 }; /* a Java class starts like a fat file, with its version, 45 or more, as the count */
enum { PROTECTION_WRITE = 2, PROTECTION_EXECUTE = 4 };
enum {
    COMMAND_SYMBOLS = 0x2,
    COMMAND_SEGMENT = 0x19,
    COMMAND_UUID = 0x1b,
    COMMAND_CODE_SIGNATURE = 0x1d,
    COMMAND_FUNCTION_STARTS = 0x26,
};

static uint64_t big_endian_at(const struct vms_reader *file, uint64_t offset, size_t size)
{
    uint8_t bytes[8];
    uint64_t value = 0;
    if (vms_reader_read(file, offset, bytes, size)) {
        for (size_t i = 0; i < size; i++)
            value = value << 8 | bytes[i];
    }
    return value;
}

void vms_macho_list_slices(const struct vms_reader *file, vms_macho_slices *out)
{
    uint64_t magic = big_endian_at(file, 0, 4), count = big_endian_at(file, 4, 4);
    if ((magic != FAT_MAGIC && magic != WIDE_FAT_MAGIC) || count > MOST_SLICES) {
        vms_vec_push(out, *file);
        return;
    }
    size_t width = magic == FAT_MAGIC ? 4 : 8, entry_size = magic == FAT_MAGIC ? 20 : 32;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t place = 8 + i * entry_size + 8; /* after the CPU's type and subtype */
        vms_vec_push(
            out, vms_reader_slice(file, big_endian_at(file, place, width), big_endian_at(file, place + width, width)));
    }
}

static void take_name(struct vms_cursor *cursor, char *name)
{
    struct vms_cursor bytes = vms_cursor_take(cursor, NAME_SIZE);
    if (!bytes.failed)
        memcpy(name, bytes.at, NAME_SIZE);
}

static void parse_section(struct vms_macho *macho, struct vms_cursor *command)
{
    struct vms_macho_section section = {0};
    take_name(command, section.name);
    take_name(command, section.segment);
    section.address = vms_cursor_number(command, 8);
    section.size = vms_cursor_number(command, 8);
    section.file_offset = vms_cursor_number(command, 4);
    vms_cursor_take(command, 12); /* alignment and relocations */
    section.is_code = vms_cursor_number(command, 4) & INSTRUCTION_ATTRIBUTES;
    vms_cursor_take(command, 12); /* reserved */
    vms_vec_push(&macho->sections, section);
}

static void parse_segment(struct vms_macho *macho, struct vms_cursor *command)
{
    struct vms_macho_segment segment = {0};
    take_name(command, segment.name);
    segment.address = vms_cursor_number(command, 8);
    segment.size = vms_cursor_number(command, 8);
    segment.file_offset = vms_cursor_number(command, 8);
    segment.file_size = vms_cursor_number(command, 8);
    vms_cursor_take(command, 4); /* maximum protection */
    uint64_t protection = vms_cursor_number(command, 4), sections = vms_cursor_number(command, 4);
    vms_cursor_take(command, 4); /* flags */
    segment.executable = protection & PROTECTION_EXECUTE;
    segment.writable = protection & PROTECTION_WRITE;
    vms_vec_push(&macho->segments, segment);
    while (sections-- && !command->failed)
        parse_section(macho, command);
}

static struct vms_macho_table take_table(struct vms_cursor *command, uint64_t entry_size)
{
    uint64_t offset = vms_cursor_number(command, 4);
    return (struct vms_macho_table){offset, vms_cursor_number(command, 4) * entry_size};
}

static bool parse_command(struct vms_macho *macho, struct vms_cursor *commands)
{
    uint64_t type = vms_cursor_number(commands, 4);
    struct vms_cursor command = vms_cursor_take(commands, vms_cursor_number(commands, 4) - 8);
    if (type == COMMAND_SEGMENT) {
        parse_segment(macho, &command);
    } else if (type == COMMAND_UUID) {
        struct vms_cursor uuid = vms_cursor_take(&command, 16);
        macho->uuid = vms_build_id_of(uuid.at, vms_cursor_left(&uuid));
    } else if (type == COMMAND_SYMBOLS) {
        macho->symbols = take_table(&command, SYMBOL_SIZE);
        macho->names = take_table(&command, 1);
    } else if (type == COMMAND_FUNCTION_STARTS) {
        macho->function_starts = take_table(&command, 1);
    } else if (type == COMMAND_CODE_SIGNATURE) {
        macho->code_signature = take_table(&command, 1);
    }
    return !command.failed;
}

static bool parse_at(const struct vms_reader *reader, uint64_t offset, struct vms_macho *macho)
{
    uint8_t bytes[HEADER_SIZE];
    struct vms_cursor header = {bytes, bytes + sizeof bytes, false};
    *macho = (struct vms_macho){.reader = *reader};
    if (!vms_reader_read(reader, offset, bytes, sizeof bytes) || vms_cursor_number(&header, 4) != THIN_MAGIC)
        return false;
    macho->cpu_type = (uint32_t)vms_cursor_number(&header, 4);
    macho->cpu_subtype = (uint32_t)vms_cursor_number(&header, 4);
    macho->file_type = (uint32_t)vms_cursor_number(&header, 4);
    uint64_t count = vms_cursor_number(&header, 4), size = vms_cursor_number(&header, 4);
    macho->flags = (uint32_t)vms_cursor_number(&header, 4);

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer loaded = {0};
    bool whole = size <= LONGEST_COMMANDS && vms_reader_load(reader, offset + HEADER_SIZE, size, &loaded);
    for (struct vms_cursor commands = vms_cursor_in(&loaded, 0); whole && count; count--)
        whole = parse_command(macho, &commands);
    const struct vms_macho_segment *text = whole ? vms_macho_segment(macho, "__TEXT") : NULL;
    if (!text) {
        vms_macho_deinit(macho);
        return false;
    }
    macho->link_address = text->address;
    macho->text_size = text->size;
    return true;
}

bool vms_macho_parse(const struct vms_reader *slice, struct vms_macho *macho)
{
    return parse_at(slice, 0, macho);
}

bool vms_macho_parse_loaded(const struct vms_reader *memory, uint64_t header_address, struct vms_macho *macho)
{
    if (!parse_at(memory, header_address, macho))
        return false;
    macho->loaded = true;
    macho->slide = header_address - macho->link_address;
    return true;
}

void vms_macho_deinit(struct vms_macho *macho)
{
    vms_vec_deinit(&macho->segments);
    vms_vec_deinit(&macho->sections);
}

const struct vms_macho_segment *vms_macho_segment(const struct vms_macho *macho, const char *name)
{
    VMS_EACH(segment, &macho->segments) {
        if (strcmp(segment->name, name) == 0)
            return segment;
    }
    return NULL;
}

struct vms_reader vms_macho_section_bytes(const struct vms_macho *macho, const char *segment, const char *name)
{
    VMS_EACH(section, &macho->sections) {
        /* A section at offset 0 has no bytes in the file: it is filled with zeros, or a dSYM left it out. */
        if (strcmp(section->segment, segment) == 0 && strncmp(section->name, name, NAME_SIZE) == 0 &&
            (macho->loaded || section->file_offset))
            return vms_reader_slice(
                &macho->reader, macho->loaded ? section->address + macho->slide : section->file_offset, section->size);
    }
    return vms_reader_slice(&macho->reader, 0, 0);
}

struct vms_reader vms_macho_table_bytes(const struct vms_macho *macho, struct vms_macho_table table)
{
    if (!macho->loaded)
        return vms_reader_slice(&macho->reader, table.offset, table.size);
    const struct vms_macho_segment *segment = vms_macho_segment(macho, "__LINKEDIT");
    if (!segment)
        return vms_reader_slice(&macho->reader, 0, 0);
    struct vms_reader whole = vms_reader_slice(&macho->reader, segment->address + macho->slide, segment->size);
    return vms_reader_slice(&whole, table.offset - segment->file_offset, table.size);
}
