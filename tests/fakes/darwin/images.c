/* A program, and dyld and libSystem in a shared cache, with dyld's list of them. */
#include "tests/fakes/darwin/world.h"

#include <mach-o/compact_unwind_encoding.h>
#include <mach-o/loader.h>
#include <mach-o/nlist.h>
#include <string.h>

enum { SLIDE = 0x8000, TEXT_SIZE = 0x10000, CODE = 0x4000, UNWIND_INFO = 0x8000, LINKEDIT_OFFSET = 0x50000 };
enum { NAMES = 0x200, MOST_FUNCTIONS = 4 };

#ifdef __arm64__
enum { WITH_FRAME = UNWIND_ARM64_MODE_FRAME, CPU = CPU_TYPE_ARM64 };
#else
enum { WITH_FRAME = UNWIND_X86_64_MODE_RBP_FRAME, CPU = CPU_TYPE_X86_64 };
#endif

struct image {
    uint64_t address;
    uint64_t constants, data, data_size; /* only a program has the first */
    uint64_t linkedit, linkedit_size;
    uint32_t tables; /* their place in __LINKEDIT, which the images in the cache share */
    const char *functions[MOST_FUNCTIONS];
};

struct writer {
    struct process *process;
    uint64_t at;
    uint32_t commands;
};

static void add(struct writer *writer, const void *data, size_t size)
{
    fake_put(writer->process, writer->at, data, size);
    writer->at += size;
}

static void add_segment(struct writer *writer, const char *name, uint64_t address, uint64_t size, uint32_t sections)
{
    struct segment_command_64 segment = {LC_SEGMENT_64, sizeof segment + sections * sizeof(struct section_64),
                                         .vmaddr = address ? address - SLIDE : 0, .vmsize = size, .nsects = sections};
    memcpy(segment.segname, name, strlen(name));
    segment.fileoff = strcmp(name, SEG_LINKEDIT) == 0 ? LINKEDIT_OFFSET : 0;
    add(writer, &segment, sizeof segment);
    writer->commands++;
}

static void add_symbols(struct writer *writer, const struct image *image)
{
    struct writer symbols = {writer->process, image->linkedit + image->tables};
    struct writer names = {writer->process, symbols.at + NAMES + 1};
    uint32_t count = 0;
    for (; count <= MOST_FUNCTIONS; count++) {
        bool is_function = count < MOST_FUNCTIONS && image->functions[count];
        const char *name = is_function ? image->functions[count] : "__ZTV5Shape";
        struct nlist_64 symbol = {{(uint32_t)(names.at - image->linkedit - image->tables - NAMES)},
                                  N_SECT,
                                  is_function ? 1 : 3,
                                  0,
                                  (is_function ? image->address + CODE + 0x100 * count : image->constants) - SLIDE};
        add(&symbols, &symbol, sizeof symbol);
        add(&names, name, strlen(name) + 1);
        if (!is_function)
            break;
    }
    uint32_t offset = LINKEDIT_OFFSET + image->tables;
    struct symtab_command table = {LC_SYMTAB, sizeof table, offset, count + !!image->constants, offset + NAMES, NAMES};
    add(writer, &table, sizeof table);
    writer->commands++;
}

/* The program's page is compressed. In the cache the pages are regular, and a system call is not described. */
static void add_unwind_info(struct process *process, const struct image *image)
{
    struct {
        struct unwind_info_section_header header;
        uint32_t encodings[1];
        struct unwind_info_section_header_index_entry index[2];
    } start = {{UNWIND_SECTION_VERSION, sizeof start.header, 1, 0, 0, sizeof start.header + sizeof start.encodings, 2},
               {WITH_FRAME},
               {{CODE, sizeof start, 0}, {UNWIND_INFO, 0, 0}}};
    struct writer writer = {process, image->address + UNWIND_INFO};
    add(&writer, &start, sizeof start);
    if (image->constants) {
        const uint32_t rows[] = {0, 0x100, 1 << 24 | 0x200}, own[] = {WITH_FRAME | UNWIND_HAS_LSDA};
        struct unwind_info_compressed_second_level_page_header page = {UNWIND_SECOND_LEVEL_COMPRESSED, sizeof page,
                                                                       VMS_COUNT(rows), sizeof page + sizeof rows, 1};
        add(&writer, &page, sizeof page);
        add(&writer, rows, sizeof rows);
        add(&writer, own, sizeof own);
    } else {
        const struct unwind_info_regular_second_level_entry rows[] = {
            {FAKE_START, WITH_FRAME}, {FAKE_TRAP, 0}, {FAKE_REDACTED, WITH_FRAME}};
        struct unwind_info_regular_second_level_page_header page = {UNWIND_SECOND_LEVEL_REGULAR, sizeof page,
                                                                    VMS_COUNT(rows)};
        add(&writer, &page, sizeof page);
        add(&writer, rows, sizeof rows);
    }
}

static void load(struct process *process, const struct image *image, uint8_t build)
{
    struct mach_header_64 header = {MH_MAGIC_64, CPU, 0, image->constants ? MH_EXECUTE : MH_DYLIB,
                                    .flags = image->constants ? 0 : MH_DYLIB_IN_CACHE};
    struct writer writer = {process, image->address + sizeof header};
    if (image->constants)
        add_segment(&writer, SEG_PAGEZERO, 0, FAKE_PROGRAM - SLIDE, 0);
    add_segment(&writer, SEG_TEXT, image->address, TEXT_SIZE, 2);
    const struct section_64 text[] = {
        {SECT_TEXT, SEG_TEXT, image->address + CODE - SLIDE, 0x400, .flags = S_ATTR_PURE_INSTRUCTIONS},
        {"__unwind_info", SEG_TEXT, image->address + UNWIND_INFO - SLIDE, 0x100}};
    add(&writer, text, sizeof text);
    if (image->constants) {
        add_segment(&writer, "__DATA_CONST", image->constants, image->data - image->constants, 1);
        struct section_64 constants = {"__const", "__DATA_CONST", image->constants - SLIDE, 0x100};
        add(&writer, &constants, sizeof constants);
    }
    add_segment(&writer, SEG_DATA, image->data, image->data_size, 0);
    add_segment(&writer, SEG_LINKEDIT, image->linkedit, image->linkedit_size, 0);
    add_symbols(&writer, image);
    struct uuid_command uuid = {LC_UUID, sizeof uuid, {0xab, (uint8_t)(image->address >> 16), build}};
    add(&writer, &uuid, sizeof uuid);
    header.ncmds = writer.commands + 1;
    header.sizeofcmds = (uint32_t)(writer.at - image->address - sizeof header);
    fake_put(process, image->address, &header, sizeof header);
    add_unwind_info(process, image);
}

static uint64_t add_text(struct writer *writer, const char *text)
{
    uint64_t address = writer->at;
    add(writer, text, strlen(text) + 1);
    return address;
}

/* By the offsets of dyld_all_image_infos, whose header zig lacks. */
static void list_images(struct process *process, uint8_t cache_build)
{
    uint64_t array = DYLD_INFOS + 0x200;
    struct writer paths = {process, DYLD_INFOS + 0x400};
    uint64_t program = add_text(&paths, process->path);
    uint64_t libsystem = add_text(&paths, fake->quirks & FAKE_SWIFT_POOL_FULL ? "/usr/lib/swift/libswiftCore.dylib"
                                                                              : "/usr/lib/libSystem.B.dylib");
    const uint64_t rows[][3] = {{FAKE_PROGRAM, program}, {FAKE_LIBSYSTEM, libsystem}, {0x7000000, program}};
    fake_put(process, array, rows, sizeof rows); /* the last has just been unloaded */
    fake_put_word(process, DYLD_INFOS, VMS_COUNT(rows) << 32 | 17);
    fake_put_word(process, DYLD_INFOS + 8, array);
    fake_put_word(process, DYLD_INFOS + 32, FAKE_DYLD);
    fake_put_word(process, DYLD_INFOS + 160, cache_build);
    fake_put_word(process, DYLD_INFOS + 176,
                  FAKE_CACHE + (process->pid != FAKE_LAUNCHD && fake->quirks & FAKE_RESLID ? SLIDE : 0));
    fake_put_word(process, DYLD_INFOS + 192, add_text(&paths, "/usr/lib/dyld"));
}

/* By the offsets of dyld_cache_header. */
static void describe_cache(struct process *process)
{
    enum { MAPPINGS = 0x200, IMAGES = 0x300 };
    const struct {
        uint8_t uuid[16];
        uint64_t address, size_and_path;
    } images[] = {{{0xab, (uint8_t)(FAKE_DYLD >> 16), 1}, FAKE_DYLD - SLIDE, TEXT_SIZE},
                  {{0xab, (uint8_t)(FAKE_LIBSYSTEM >> 16), 1}, FAKE_LIBSYSTEM - SLIDE, TEXT_SIZE}};
    fake_put_word(process, FAKE_CACHE + 16, UINT64_C(1) << 32 | MAPPINGS);
    fake_put_word(process, FAKE_CACHE + 136, IMAGES);
    fake_put_word(process, FAKE_CACHE + 144, VMS_COUNT(images));
    fake_put_word(process, FAKE_CACHE + MAPPINGS, FAKE_CACHE - SLIDE);
    fake_put(process, FAKE_CACHE + IMAGES, images, sizeof images);
}

void fake_load_images(struct process *process)
{
    static const struct image program = {FAKE_PROGRAM,
                                         SHAPE_VTABLE,
                                         FAKE_PROGRAM_DATA,
                                         0x4000,
                                         FAKE_PROGRAM + 0x18000,
                                         0x4000,
                                         0,
                                         {"_main", "_work", "_spin"}};
    static const struct image dyld = {FAKE_DYLD, 0, DYLD_INFOS, 0x1000, FAKE_CACHE_LINKEDIT, 0x10000, 0, {"_start"}};
    static const struct image libsystem = {FAKE_LIBSYSTEM,
                                           0,
                                           ZONE_LIST,
                                           57,
                                           FAKE_CACHE_LINKEDIT,
                                           0x10000,
                                           0x1000,
                                           {"_malloc", "_mach_msg2_trap", "<redacted>", "_$s5Notes4PageC4loadyyF"}};
    bool is_ours = process->pid == FAKE_LAUNCHD; /* it stands in for the agent's own memory */
    uint8_t cache_build = process->translated || (!is_ours && (fake->quirks & FAKE_OTHER_CACHE)) ? 2 : 1;
    load(process, &program, (uint8_t)process->pid);
    load(process, &dyld, cache_build);
    load(process, &libsystem, cache_build);
    list_images(process, cache_build);
    if (is_ours)
        describe_cache(process);
}
