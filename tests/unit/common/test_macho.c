#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/symbols/macho.h"
#include "common/symbols/search.h"
#include "tests/support/shapes.h"
#include "tests/support/suite.h"

#define MACHO VMS_BUILD_DIR "/tests/macho/"
#define PROGRAM MACHO "arm64-4.program"
#define DSYM_FILE PROGRAM ".dSYM/Contents/Resources/DWARF/arm64-4.program"
#define NEEDS_FILES() SKIP_UNLESS(access(MACHO "fat", R_OK) == 0, "clang, lld or llvm is not installed")
#define AUTO_SYMBOLS VMS_SCOPED(vms_symbols_release) struct vms_symbols

/* The file stays open for the rest of the test. */
static struct vms_macho parsed(const char *path)
{
    struct vms_reader file = vms_reader_of_file(vms_open_regular_file(AT_FDCWD, path));
    struct vms_macho macho;
    ck_assert_msg(vms_macho_parse(&file, &macho), "%s", path);
    return macho;
}

static struct vms_build_id uuid_of(const char *path)
{
    VMS_SCOPED(vms_macho_deinit) struct vms_macho macho = parsed(path);
    return macho.uuid;
}

static struct vms_symbols *found(const char *path, const char *build)
{
    struct vms_error err = {0};
    struct vms_build_id uuid = uuid_of(build);
    struct vms_symbols *symbols;
    ASSERT_OK(vms_symbols_search(path, &uuid, &symbols, &err));
    return symbols;
}

START_TEST(a_program_gives_its_uuid_segments_and_names)
{
    NEEDS_FILES();
    VMS_SCOPED(vms_macho_deinit) struct vms_macho macho = parsed(PROGRAM);
    ck_assert_uint_eq(macho.cpu_type, VMS_MACHO_ARM64);
    ck_assert_uint_eq(macho.uuid.size, 16);
    ck_assert_uint_eq(macho.link_address, UINT64_C(1) << 32);
    ck_assert(vms_macho_segment(&macho, "__TEXT")->executable && vms_macho_segment(&macho, "__DATA")->writable);
    ck_assert_uint_gt(vms_macho_section_bytes(&macho, "__TEXT", "__text").size, 0);
    ck_assert_uint_gt(vms_macho_table_bytes(&macho, macho.code_signature).size, 0);
    AUTO_SYMBOLS *symbols = vms_macho_symbols(&macho);
    vms_test_assert_shapes_names(symbols);
    ASSERT_LACKS(vms_test_all_stacks(symbols), "mh_execute_header");
}
END_TEST

static size_t bytes_named(struct vms_symbols *symbols, const char *function)
{
    VMS_AUTO_VEC vms_locations locations = {0};
    size_t count = 0;
    for (uint64_t offset = 0; offset < 0x10000; offset++) {
        vms_symbols_lookup(symbols, offset, &locations);
        count += locations.count && strcmp(locations.items[0].function, function) == 0;
    }
    return count;
}

START_TEST(a_stripped_function_does_not_take_its_neighbours_name)
{
    NEEDS_FILES();
    AUTO_SYMBOLS *whole = found(PROGRAM, PROGRAM);
    AUTO_SYMBOLS *stripped = found(MACHO "arm64-4.stripped", MACHO "arm64-4.stripped");
    ASSERT_LACKS(vms_test_all_stacks(stripped), "hidden");
    ck_assert_uint_gt(bytes_named(stripped, "entry"), 0);
    ck_assert_uint_eq(bytes_named(stripped, "entry"), bytes_named(whole, "entry"));
    ck_assert_uint_eq(bytes_named(stripped, "shapes::Circle::area(int)"),
                      bytes_named(whole, "shapes::Circle::area(int)"));
}
END_TEST

START_TEST(a_fat_file_gives_the_slice_with_the_uuid)
{
    NEEDS_FILES();
    static const char *const builds[] = {PROGRAM, MACHO "x86_64-4.program"};
    for (size_t i = 0; i < VMS_COUNT(builds); i++) {
        AUTO_SYMBOLS *thin = found(builds[i], builds[i]);
        AUTO_SYMBOLS *fat = found(MACHO "fat", builds[i]);
        vms_test_assert_shapes_names(fat);
        ck_assert_uint_eq(bytes_named(fat, "entry"), bytes_named(thin, "entry"));
    }
}
END_TEST

START_TEST(a_dsym_gives_lines_and_inlined_functions_in_each_dwarf_version)
{
    NEEDS_FILES();
    static const char *const builds[] = {"arm64-2", "x86_64-3", "arm64-4", "x86_64-4"};
    for (size_t i = 0; i < VMS_COUNT(builds); i++) {
        const char *path = FORMAT(MACHO "%s.program", builds[i]);
        struct vms_build_id uuid = uuid_of(path);
        AUTO_SYMBOLS *symbols = vms_macho_find_symbols(path, &uuid);
        vms_test_assert_shapes_lines(symbols);
    }
}
END_TEST

START_TEST(only_a_dsym_and_a_file_with_the_uuid_are_used)
{
    NEEDS_FILES();
    struct vms_error err = {0};
    struct vms_build_id uuid = uuid_of(PROGRAM), other = uuid_of(MACHO "x86_64-3.program");
    ASSERT_OK(vms_make_folders("Tool.app/Contents/MacOS", &err));
    const char *path = vms_test_path("Tool.app/Contents/MacOS/Tool");
    ck_assert_int_eq(symlink(PROGRAM, path), 0);
    ck_assert_int_eq(symlink(MACHO "x86_64-4.program.dSYM", FORMAT("%s.dSYM", path)), 0);
    AUTO_SYMBOLS *without_lines = vms_macho_find_symbols(path, &uuid);
    ASSERT_LACKS(vms_test_all_stacks(without_lines), " < ");
    ck_assert_ptr_null(vms_macho_find_symbols(path, &other));

    ck_assert_int_eq(symlink(PROGRAM ".dSYM", "Tool.app.dSYM"), 0);
    AUTO_SYMBOLS *with_lines = vms_macho_find_symbols(path, &uuid);
    vms_test_assert_shapes_lines(with_lines);
}
END_TEST

enum { SLIDE = 0x7654000 };

/* The file's segments where a loader would put them. */
static size_t read_loaded(void *context, uint64_t address, void *data, size_t size)
{
    const struct vms_macho *file = context;
    VMS_EACH(segment, &file->segments) {
        uint64_t offset = address - SLIDE - segment->address;
        if (offset < segment->file_size) {
            size = VMS_MIN(size, segment->file_size - offset);
            return vms_reader_read(&file->reader, segment->file_offset + offset, data, size) ? size : 0;
        }
    }
    return 0;
}

START_TEST(an_image_in_memory_gives_the_same_names)
{
    NEEDS_FILES();
    VMS_SCOPED(vms_macho_deinit) struct vms_macho file = parsed(PROGRAM);
    VMS_SCOPED(vms_macho_deinit) struct vms_macho loaded = {0};
    struct vms_reader memory = {read_loaded, &file, 0, UINT64_MAX};
    ck_assert(!vms_macho_parse_loaded(&memory, file.link_address, &loaded));
    ck_assert(vms_macho_parse_loaded(&memory, file.link_address + SLIDE, &loaded));
    ck_assert(vms_build_id_equal(&loaded.uuid, &file.uuid));
    AUTO_SYMBOLS *symbols = vms_macho_symbols(&loaded);
    vms_test_assert_shapes_names(symbols);
}
END_TEST

START_TEST(a_search_prefers_the_dsym_and_tells_a_mismatch_from_other_failures)
{
    NEEDS_FILES();
    AUTO_SYMBOLS *in_folder = found(MACHO, PROGRAM);
    AUTO_SYMBOLS *in_bundle = found(PROGRAM ".dSYM", PROGRAM);
    vms_test_assert_shapes_lines(in_folder);
    vms_test_assert_shapes_lines(in_bundle);

    ck_assert(mkdir("empty", 0700) == 0 && mkfifo("empty/fifo", 0600) == 0 && symlink(".", "empty/loop") == 0);
    static const struct {
        const char *path;
        enum vms_code code;
    } failures[] = {{MACHO "x86_64-4.program.dSYM", VMS_ERR_NO_MATCH},
                    {"absent", VMS_ERR_NOT_FOUND},
                    {"empty", VMS_ERR_INVALID},
                    {"empty/fifo", VMS_ERR_INVALID},
                    {VMS_SOURCE_DIR "/Makefile", VMS_ERR_INVALID}};
    struct vms_build_id uuid = uuid_of(PROGRAM);
    for (size_t i = 0; i < VMS_COUNT(failures); i++) {
        struct vms_error err = {0};
        struct vms_symbols *symbols;
        ck_assert(!vms_symbols_search(failures[i].path, &uuid, &symbols, &err));
        ck_assert_int_eq(err.code, failures[i].code);
        ASSERT_CONTAINS(err.message, failures[i].path);
        ck_assert_str_ne(err.hint, "");
    }
}
END_TEST

static struct vms_build_id undamaged;

static struct vms_symbols *open_copy(const char *path)
{
    return vms_macho_find_symbols(path, &undamaged);
}

START_TEST(cut_and_altered_files_are_read_or_refused_without_a_fault)
{
    NEEDS_FILES();
    static const char *const files[] = {PROGRAM, DSYM_FILE, MACHO "fat"};
    undamaged = uuid_of(PROGRAM);
    for (size_t i = 0; i < VMS_COUNT(files); i++)
        ck_assert_uint_gt(vms_test_open_damaged(files[i], open_copy), 100);
}
END_TEST

VMS_SUITE(a_program_gives_its_uuid_segments_and_names, a_stripped_function_does_not_take_its_neighbours_name,
          a_fat_file_gives_the_slice_with_the_uuid, a_dsym_gives_lines_and_inlined_functions_in_each_dwarf_version,
          only_a_dsym_and_a_file_with_the_uuid_are_used, an_image_in_memory_gives_the_same_names,
          a_search_prefers_the_dsym_and_tells_a_mismatch_from_other_failures,
          cut_and_altered_files_are_read_or_refused_without_a_fault)
