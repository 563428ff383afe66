#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/symbols/elf.h"
#include "common/symbols/search.h"
#include "common/symbols/table.h"
#include "tests/support/process.h"
#include "tests/support/shapes.h"
#include "tests/support/suite.h"

#define ELF VMS_BUILD_DIR "/tests/elf/"
#define NEED_CLANG() SKIP_UNLESS(access(ELF "clang-5.so", R_OK) == 0, "clang is not installed")
#define AUTO_SYMBOLS VMS_SCOPED(vms_symbols_release) struct vms_symbols

static const char library[] = ELF "gcc-5.so", other_build[] = ELF "gcc-4.so";

static struct vms_build_id id_of(const char *path)
{
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY);
    struct vms_reader file = vms_reader_of_file(fd);
    VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
    ck_assert(vms_elf_parse(&file, &elf));
    return elf.build_id;
}

static struct vms_symbols *opened(const char *path)
{
    return vms_elf_symbols(open(path, O_RDONLY), &(struct vms_elf_origin){id_of(path), path, -1});
}

/* As on a system without libdw. */
static struct vms_symbols *opened_plainly(const char *path)
{
    int fd = open(path, O_RDONLY);
    struct vms_reader file = vms_reader_of_file(fd);
    VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
    if (!vms_elf_parse(&file, &elf)) {
        close(fd);
        return NULL;
    }
    struct vms_symbols *symbols = vms_elf_symbol_table(&elf);
    symbols->debug_info = vms_elf_plain_debug_info(fd);
    vms_vec_push(&symbols->files, fd);
    return symbols;
}

static bool has_lines(const char *path)
{
    AUTO_SYMBOLS *symbols = opened(path);
    return strstr(vms_test_all_stacks(symbols), " < ") != NULL;
}

static void assert_both_readers_give_lines(const char *path)
{
    AUTO_SYMBOLS *through_libdw = opened(path);
    AUTO_SYMBOLS *plain = opened_plainly(path);
    vms_test_assert_shapes_lines(through_libdw);
    vms_test_assert_shapes_lines(plain);
}

START_TEST(both_readers_give_lines_and_inlined_functions_for_gcc)
{
    assert_both_readers_give_lines(ELF "gcc-2.so");
    assert_both_readers_give_lines(ELF "gcc-4.so");
    assert_both_readers_give_lines(ELF "gcc-5.so");
}
END_TEST

START_TEST(both_readers_give_lines_and_inlined_functions_for_clang)
{
    NEED_CLANG();
    assert_both_readers_give_lines(ELF "clang-4.so");
    assert_both_readers_give_lines(ELF "clang-5.so");
}
END_TEST

START_TEST(both_readers_agree_on_a_whole_program)
{
    AUTO_SYMBOLS *through_libdw = opened(VMAGENT);
    AUTO_SYMBOLS *plain = opened_plainly(VMAGENT);
    SKIP_UNLESS(plain->debug_info, "vmagent was built without plain debug information");
    VMS_AUTO_VEC vms_locations ours = {0};
    VMS_AUTO_VEC vms_locations theirs = {0};
    size_t compared = 0, different = 0;
    VMS_EACH(function, &plain->code) {
        for (uint64_t address = function->start; address < function->end; address += 7) {
            vms_symbols_lookup(plain, address - plain->link_address, &ours);
            vms_symbols_lookup(through_libdw, address - plain->link_address, &theirs);
            different += ours.count != theirs.count;
            for (size_t i = 0; i < VMS_MIN(ours.count, theirs.count); i++, compared++) {
                const struct vms_location *a = &ours.items[i], *b = &theirs.items[i];
                different += !vms_text_equal(a->function, b->function) || a->line != b->line ||
                             (a->line && !vms_ends_with(a->file, b->file));
            }
        }
    }
    ck_assert_uint_gt(compared, 100);
    ck_assert_uint_eq(different, 0);
}
END_TEST

START_TEST(without_debug_information_the_symbol_table_names_functions)
{
    RUN_OK("strip", "--strip-debug", "-o", "named.so", library);
    AUTO_SYMBOLS *symbols = opened("named.so");
    vms_test_assert_shapes_names(symbols);
}
END_TEST

START_TEST(exported_names_never_reach_beyond_their_function)
{
    RUN_OK("strip", "-o", "bare.so", library);
    AUTO_SYMBOLS *whole = opened(library);
    AUTO_SYMBOLS *bare = opened("bare.so");
    ck_assert_str_eq(vms_test_all_stacks(bare), "\nshapes::Circle::area(int):0\nentry:0\n");
    VMS_AUTO_VEC vms_locations expected = {0};
    VMS_AUTO_VEC vms_locations given = {0};
    for (uint64_t offset = 0; offset < 0x10000; offset++) {
        vms_symbols_lookup(whole, offset, &expected);
        vms_symbols_lookup(bare, offset, &given);
        if (given.count)
            ck_assert_pstr_eq(given.items[0].function,
                              expected.count ? expected.items[expected.count - 1].function : NULL);
    }
}
END_TEST

START_TEST(a_debug_link_is_followed_only_to_the_same_build)
{
    static const char *const removed[] = {".comment", ".note.gnu.build-id"}; /* then only the checksum can tell */
    for (size_t i = 0; i < VMS_COUNT(removed); i++) {
        RUN_OK("objcopy", "--only-keep-debug", "--compress-debug-sections", library, "shapes.debug");
        RUN_OK("objcopy", "--strip-all", "-R", removed[i], "--add-gnu-debuglink=shapes.debug", library, "bare.so");
        ck_assert(has_lines("bare.so"));
        RUN_OK("objcopy", "--only-keep-debug", other_build, "shapes.debug");
        ck_assert(!has_lines("bare.so"));
        ck_assert(unlink("shapes.debug") == 0 && mkfifo("shapes.debug", 0600) == 0);
        ck_assert(!has_lines("bare.so"));
        ck_assert_int_eq(unlink("shapes.debug"), 0);
    }
}
END_TEST

START_TEST(a_debug_file_under_the_targets_root_is_enough)
{
    struct vms_error err = {0};
    VMS_AUTO_CLOSE int root = open(".", O_RDONLY);
    struct vms_elf_origin origin = {id_of(library), "/gone/shapes.so", root};
    ck_assert_ptr_null(vms_elf_symbols(-1, &origin));

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer rest = {0};
    vms_buffer_hex(&rest, origin.build_id.bytes + 1, origin.build_id.size - 1);
    const char *folder = FORMAT("usr/lib/debug/.build-id/%02x", origin.build_id.bytes[0]);
    ASSERT_OK(vms_make_folders(folder, &err));
    RUN_OK("objcopy", "--only-keep-debug", library, FORMAT("%s/%s.debug", folder, vms_buffer_text(&rest)));
    AUTO_SYMBOLS *symbols = vms_elf_symbols(-1, &origin);
    vms_test_assert_shapes_lines(symbols);
}
END_TEST

START_TEST(a_search_finds_the_debug_file_and_refuses_another_build)
{
    struct vms_error err = {0};
    struct vms_build_id id = id_of(library), none = {0};
    ASSERT_OK(vms_make_folders("symbols/deeper", &err));
    RUN_OK("strip", "-o", "symbols/bare.so", library);
    RUN_OK("objcopy", "--only-keep-debug", library, "symbols/deeper/any name");
    AUTO_SYMBOLS *symbols = NULL;
    ASSERT_OK(vms_symbols_search("symbols", &id, &symbols, &err));
    vms_test_assert_shapes_lines(symbols);

    struct vms_symbols *refused;
    ck_assert(!vms_symbols_search(other_build, &id, &refused, &err));
    ck_assert_int_eq(err.code, VMS_ERR_NO_MATCH);
    ASSERT_CONTAINS(err.message, FORMAT("not %02x%02x", id.bytes[0], id.bytes[1]));
    ck_assert(!vms_symbols_search(TARGET("linux/layout-no-id"), &none, &refused, &err));
}
END_TEST

START_TEST(names_are_demangled_and_lose_the_optimisers_suffixes)
{
    static const char *const names[][2] = {
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE.llvm.42", "core::ptr::drop_in_place"},
        {"_RNvCs1234_7mycrate3foo", "mycrate::foo"},
        {"_ZN1a1bEi.isra.0.cold", "a::b(int)"},
        {"grow.constprop.0", "grow"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"main.coldStart", "main.coldStart"},
        {"i", "i"},
    };
    for (size_t i = 0; i < VMS_COUNT(names); i++) {
        vms_test_write_file("names", names[i][0], strlen(names[i][0]) + 1);
        VMS_AUTO_CLOSE int fd = open("names", O_RDONLY);
        VMS_AUTO_VEC vms_locations locations = {0};
        AUTO_SYMBOLS *symbols = vms_symbols_create(0);
        symbols->names = vms_reader_of_file(fd);
        vms_symbols_add(&symbols->code, 16, 1, 0, 0);
        vms_symbols_lookup(symbols, 16, &locations);
        ck_assert_str_eq(locations.items[0].function, names[i][1]);
    }
}
END_TEST

START_TEST(cut_and_altered_files_are_read_or_refused_without_a_fault)
{
    ck_assert_uint_gt(vms_test_open_damaged(ELF "gcc-5.so", opened_plainly), 100);
    ck_assert_uint_gt(vms_test_open_damaged(ELF "gcc-2.so", opened_plainly), 100);
}
END_TEST

START_TEST(so_are_those_of_clang)
{
    NEED_CLANG();
    ck_assert_uint_gt(vms_test_open_damaged(ELF "clang-5.so", opened_plainly), 100);
}
END_TEST

VMS_SUITE(both_readers_give_lines_and_inlined_functions_for_gcc,
          both_readers_give_lines_and_inlined_functions_for_clang, both_readers_agree_on_a_whole_program,
          without_debug_information_the_symbol_table_names_functions, exported_names_never_reach_beyond_their_function,
          a_debug_link_is_followed_only_to_the_same_build, a_debug_file_under_the_targets_root_is_enough,
          a_search_finds_the_debug_file_and_refuses_another_build, names_are_demangled_and_lose_the_optimisers_suffixes,
          cut_and_altered_files_are_read_or_refused_without_a_fault, so_are_those_of_clang)
