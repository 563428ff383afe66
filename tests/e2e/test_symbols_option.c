/* --symbols on snapshots whose frames have only an image and an offset, as a stripped build leaves them. */
#include "common/base/file.h"
#include "common/symbols/macho.h"
#include "common/symbols/search.h"
#include "tests/support/made_snapshot.h"
#include "tests/support/recording.h"

#include <fcntl.h>

#define MACHO(name) (VMS_BUILD_DIR "/tests/macho/" name)

static const char program[] = "#include <stdio.h>\n#include <stdlib.h>\n"
                              "void *volatile kept;\n"
                              "__attribute__((always_inline)) static inline void fill(void) { kept = malloc(SIZE); }\n"
                              "__attribute__((noinline)) static void grow(void) { fill(); kept = kept; }\n"
                              "int main(void) { grow(); puts(\"ready\"); fflush(stdout); return getchar() < -1; }\n";

/* Leaves NAME.debug, and NAME.vmsnap of the stripped NAME. */
static struct vms_test_process *record_stripped(const char *name, int size)
{
    vms_test_write_file("app.c", program, strlen(program));
    RUN_OK("cc", "-g", "-O1", "-Wl,--build-id", FORMAT("-DSIZE=%d", size), "-o", name, "app.c");
    RUN_OK("objcopy", "--only-keep-debug", name, FORMAT("%s.debug", name));
    RUN_OK("strip", name);
    struct vms_test_process *process = RECORD(FORMAT("./%s", name));
    RUN_OK(VMCLIENT, "take", FORMAT("%d", process->pid), "--no-store", "-o", FORMAT("%s.vmsnap", name));
    return process;
}

#define NEED_ELF_TOOLS() SKIP_UNLESS(RUN("sh", "-c", "objcopy --version | grep GNU").status == 0, "no GNU objcopy")

START_TEST(a_debug_file_names_a_stripped_program)
{
    NEED_ELF_TOOLS();
    const char *pid = FORMAT("%d", record_stripped("app", 900000)->pid);
    ck_assert_ptr_null(vms_test_text(CLIENT_JSON("top", "./app.vmsnap"), "0.frames.0.function"));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "./app.vmsnap"), "app (");

    json_t *rows = CLIENT_JSON("--symbols", "app.debug", "top", "./app.vmsnap");
    ck_assert_uint_eq(vms_test_number(rows, "0.bytes"), 900000);
    ck_assert_str_eq(vms_test_text(rows, "0.frames.0.function"), "fill");
    ck_assert(json_is_true(vms_test_at(rows, "0.frames.0.inlined")));
    ck_assert_uint_eq(vms_test_number(rows, "0.frames.0.line"), 4);
    ck_assert_str_eq(vms_test_text(rows, "0.frames.1.function"), "grow");
    ck_assert_str_eq(vms_test_text(rows, "0.frames.2.function"), "main");
    ck_assert(json_equal(rows, CLIENT_JSON("top", "./app.vmsnap", "--symbols", "app", "--symbols", ".")));

    ASSERT_LACKS(RUN_OK(VMCLIENT, "show", "./app.vmsnap", "--symbols", "app.debug"), "app (stripped)");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "--json", "show", "./app.vmsnap", "--symbols", "app.debug"), "app (stripped)");
    rows = CLIENT_JSON("blocks", "./app.vmsnap", "--function", "grow", "--symbols", "app.debug");
    ck_assert_uint_eq(vms_test_number(rows, "0.size"), 900000);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "take", pid, "--symbols", "app.debug"), "grow");
    const char *graph = RUN_OK(VMCLIENT, "sample", pid, "--duration", "50ms", "--symbols", "app.debug");
    ASSERT_CONTAINS(graph, "app.c:6");
    RUN_FAILS(1, VMCLIENT, "sample", pid, "--duration", "50ms", "--symbols", "app.c");
}
END_TEST

START_TEST(symbols_of_another_build_are_refused)
{
    NEED_ELF_TOOLS();
    const char *pid = FORMAT("%d", record_stripped("old", 1000)->pid);
    record_stripped("new", 2000);
    struct vms_test_result result = RUN(VMCLIENT, "top", "./old.vmsnap", "--symbols", "new.debug");
    ck_assert_int_eq(result.status, 1);
    ck_assert_str_eq(result.out, "");
    ASSERT_CONTAINS(result.err, "does not match the snapshot: new.debug has build id");
    RUN_FAILS(1, VMCLIENT, "--json", "show", "./old.vmsnap", "--symbols", "old.debug", "--symbols", "new.debug");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", "./old.vmsnap", "--symbols", "absent"), "cannot open absent");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", "./old.vmsnap", "--symbols", "app.c"), "no readable ELF or Mach-O");
    const char *change =
        RUN_OK(VMCLIENT, "diff", "./old.vmsnap", "./new.vmsnap", "--symbols", "old.debug", "--symbols", "new.debug");
    ASSERT_CONTAINS(change, "grow");
    RUN_FAILS(1, VMCLIENT, "diff", "./old.vmsnap", "./new.vmsnap", "--symbols", "old.debug");

    RUN_FAILS(1, VMCLIENT, "take", pid, "--no-store", "-o", "kept.vmsnap", "--symbols", "new.debug");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "./kept.vmsnap", "--symbols", "old.debug"), "grow");
}
END_TEST

static struct vms_build_id uuid_of(const char *path)
{
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct vms_reader file = vms_reader_of_file(fd);
    VMS_SCOPED(vms_macho_deinit) struct vms_macho macho = {0};
    ck_assert(vms_macho_parse(&file, &macho));
    return macho.uuid;
}

static uint64_t find_inlined_code(const char *dsym, const struct vms_build_id *uuid)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_symbols_release) struct vms_symbols *symbols = NULL;
    VMS_AUTO_VEC vms_locations found = {0};
    ASSERT_OK(vms_symbols_search(dsym, uuid, &symbols, &err));
    uint64_t offset = 0;
    while (found.count != 3 && ++offset < 1 << 16)
        vms_symbols_lookup(symbols, offset, &found);
    return offset;
}

static void add_mac_snapshot(struct vms_builder *builder, const char *path)
{
    struct vms_build_id uuid = uuid_of(path);
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, 7, "Shapes", 4096);
    Vms__Image image = VMS__IMAGE__INIT;
    image.path = vms_borrow("/Applications/Shapes.app/Contents/MacOS/Shapes");
    VMS_SET(&image, build_id, ((ProtobufCBinaryData){uuid.size, uuid.bytes}));
    Vms__Frame frame = VMS__FRAME__INIT;
    VMS_SET(&frame, image, vms_builder_image(builder, &image));
    VMS_SET(&frame, offset, find_inlined_code(FORMAT("%s.dSYM", path), &uuid) + 1);
    uint32_t key = vms_builder_frame(builder, &frame);
    uint32_t stack = vms_builder_stack(builder, &key, 1, vms_test_add_stack(builder, "main"));
    vms_builder_total(builder, &(struct vms_total){.bytes = 64, .count = 1, .stack = stack});
    vms_builder_missing(builder, "symbols", "Shapes is stripped", "keep its dSYM");
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
}

START_TEST(a_dsym_names_its_own_build_in_a_series)
{
    SKIP_UNLESS(access(MACHO("fat"), R_OK) == 0, "there are no tools to make Mach-O files");
    struct vms_builder *builder = vms_test_file_begin("mac.vmsnap");
    add_mac_snapshot(builder, MACHO("x86_64-4.program"));
    add_mac_snapshot(builder, MACHO("arm64-4.program"));
    vms_test_file_finish();
    const char *arm = MACHO("arm64-4.program.dSYM"), *intel = MACHO("x86_64-4.program.dSYM");
    json_t *rows = CLIENT_JSON("top", "./mac.vmsnap", "--symbols", arm);
    ASSERT_CONTAINS(vms_test_text(rows, "0.frames.0.function"), "note");
    ASSERT_CONTAINS(vms_test_text(rows, "0.frames.2.function"), "Circle::area");
    ck_assert_str_eq(vms_test_text(rows, "0.frames.3.function"), "main");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "show", "./mac.vmsnap", "--symbols", arm), "Missing");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", "./mac.vmsnap@0", "--symbols", arm), "which is that of Shapes");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "top", "./mac.vmsnap", "--symbols", intel), "does not match");
    struct vms_test_result both = RUN(VMCLIENT, "top", "./mac.vmsnap", "--symbols", arm, "--symbols", intel);
    ck_assert_int_eq(both.status, 0);
    ASSERT_CONTAINS(both.err, "x86_64-4.program.dSYM was not used");
}
END_TEST

VMS_SUITE(a_debug_file_names_a_stripped_program, symbols_of_another_build_are_refused,
          a_dsym_names_its_own_build_in_a_series)
