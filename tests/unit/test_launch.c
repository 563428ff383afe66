/* What `vmagent run` reads before it starts a Mac's program: its bundle, its architectures and its signature. */
#include "agent/recorder/launch_plist.h"
#include "agent/recorder/launch_signature.h"
#include "common/snapshot/record.h"
#include "common/symbols/macho.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define MACHO VMS_BUILD_DIR "/tests/macho/"
#define GRANT(name) "<key>com.apple.security." name "</key>\n\t<true/>"

enum { RESTRICTED = 0x800, VALIDATING = 0x2000, HARDENED = 0x10000, ARM64E = 2 };

static const struct vms_mac apple_silicon = {VMS_MACHO_ARM64, true}, intel = {VMS_MACHO_X86_64, true};

struct image {
    uint32_t cpu, subtype, flags;
    uint8_t platform;
    const char *team, *entitlements, *segment;
};

static void put_little(struct vms_buffer *file, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vms_store_le(vms_buffer_extend(file, 4), 4, words[i]);
}

static void put_big(struct vms_buffer *file, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vms_store_le(vms_buffer_extend(file, 4), 4, __builtin_bswap32(words[i]));
}

#define PUT(order, file, ...) order(file, (const uint32_t[]){__VA_ARGS__}, VMS_COUNT(((uint32_t[]){__VA_ARGS__})))

static void put_padded(struct vms_buffer *file, const char *text, size_t size)
{
    memcpy(memset(vms_buffer_extend(file, size), 0, size), text, strlen(text) + 1);
}

static void put_image(struct vms_buffer *file, struct image image)
{
    enum { SEGMENT = 72, COMMANDS = 2 * SEGMENT + 16, INDEX = 28, TEAM_AT = 52, DIRECTORY = TEAM_AT + 16 };
    const char *plist = FORMAT("<plist><dict>%s</dict></plist>", image.entitlements ? image.entitlements : "");
    uint32_t entitlements = 8 + (uint32_t)strlen(plist), signature = INDEX + DIRECTORY + entitlements;
    PUT(put_little, file, 0xfeedfacf, image.cpu ? image.cpu : VMS_MACHO_ARM64, image.subtype, 2, 3, COMMANDS, 0, 0);
    for (int i = 0; i < 2; i++) {
        PUT(put_little, file, 0x19, SEGMENT);
        put_padded(file, i == 0 ? "__TEXT" : image.segment ? image.segment : "__DATA", SEGMENT - 8);
    }
    PUT(put_little, file, 0x1d, 16, 32 + COMMANDS, signature);
    PUT(put_big, file, 0xfade0cc0, signature, 2, 0, INDEX, 5, INDEX + DIRECTORY);
    PUT(put_big, file, 0xfade0c02, DIRECTORY, 0x20200, image.flags, 0, 0, 0, 0, 0, 0x2002000c | image.platform << 8, 0,
        0, image.team ? TEAM_AT : 0);
    put_padded(file, image.team ? image.team : "", DIRECTORY - TEAM_AT);
    PUT(put_big, file, 0xfade7171, entitlements);
    vms_buffer_puts(file, plist);
}

/* A fat file of one or two images. */
static const char *make(const char *name, struct image first, const struct image *second)
{
    enum { ROOM = 1024 };
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer file = {0};
    PUT(put_big, &file, 0xcafebabe, second ? 2 : 1, 0, 0, ROOM, ROOM, 0, 0, 0, 2 * ROOM, ROOM, 0);
    for (int i = 0; i <= !!second; i++) {
        put_padded(&file, "", ROOM - file.size % ROOM);
        put_image(&file, i ? *second : first);
    }
    vms_test_write_file(name, file.data, file.size);
    return name;
}

static const char *library(void)
{
    return make("library", (struct image){.team = "OURTEAM"}, &(struct image){.cpu = VMS_MACHO_X86_64});
}

/* "loads" or "refused", then any message and hint. */
static const char *verdict(const char *program, const char *library_path, struct vms_mac mac)
{
    struct vms_error err = {0};
    bool loads = vms_signature_check(program, library_path, mac, &err);
    return FORMAT("%s%s%s%s", loads ? "loads" : "refused", *err.message ? ": " : "", err.message, err.hint);
}

START_TEST(each_kind_of_signature_gets_its_verdict_and_cure)
{
    static const struct {
        struct image image;
        const char *start, *reason;
    } cases[] = {
        {{0}, "loads", NULL},
        {{.platform = 15}, "refused", "part of macOS"},
        {{.flags = HARDENED}, "refused", "codesign --force --sign -"},
        {{.flags = HARDENED, .entitlements = "<!-- " GRANT("get-task-allow") " -->"}, "refused", "hardened runtime"},
        {{.flags = HARDENED, .entitlements = "<key>com.apple.security.get-task-allow</key><false/>"},
         "refused",
         "hardened runtime"},
        {{.flags = HARDENED, .entitlements = GRANT("get-task-allow")}, "refused", "library validation"},
        {{.flags = HARDENED, .team = "THEIRS", .entitlements = GRANT("get-task-allow")}, "refused", "own team's"},
        {{.flags = HARDENED, .team = "OURTEAM", .entitlements = GRANT("get-task-allow")}, "loads", NULL},
        {{.flags = HARDENED,
          .entitlements = GRANT("cs.allow-dyld-environment-variables") GRANT("cs.disable-library-validation")},
         "loads",
         NULL},
        {{.flags = VALIDATING}, "refused", "library validation"},
        {{.flags = RESTRICTED}, "refused", "restricted"},
        {{.segment = "__RESTRICT"}, "refused", "__RESTRICT segment"},
        {{.entitlements = GRANT("app-sandbox")}, "loads: ", "App Sandbox"},
        {{.subtype = 0x80000000 | ARM64E}, "refused", "runs as arm64e"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        const char *text = verdict(make("program", cases[i].image, NULL), library(), apple_silicon);
        ck_assert_msg(!strncmp(text, cases[i].start, strlen(cases[i].start) + !cases[i].reason), "case %zu: %s", i,
                      text);
        ASSERT_CONTAINS(text, cases[i].reason ? cases[i].reason : "");
    }
}
END_TEST

START_TEST(only_the_architecture_that_will_run_is_judged)
{
    make("program", (struct image){0}, &(struct image){.cpu = VMS_MACHO_X86_64, .flags = HARDENED});
    ck_assert_str_eq(verdict("program", library(), apple_silicon), "loads");
    ASSERT_CONTAINS(verdict("program", library(), intel), "refused: program is signed with the hardened");
}
END_TEST

START_TEST(without_integrity_protection_a_signature_only_draws_a_warning)
{
    struct vms_mac open_mac = {VMS_MACHO_ARM64, false};
    ASSERT_CONTAINS(verdict(make("program", (struct image){.flags = HARDENED}, NULL), library(), open_mac),
                    "loads: trying anyway");
    make("program", (struct image){.subtype = ARM64E, .platform = 15}, &(struct image){.cpu = VMS_MACHO_X86_64});
    ASSERT_CONTAINS(verdict("program", library(), open_mac), "refused: program runs as arm64e");
}
END_TEST

START_TEST(a_script_is_judged_by_its_interpreter)
{
    const char *script = FORMAT("#! %s -e\n", make("shell", (struct image){.platform = 15}, NULL));
    vms_test_write_file("script", script, strlen(script));
    ASSERT_CONTAINS(verdict("script", library(), apple_silicon), "refused: shell is part of macOS");
    vms_test_write_file("loop", "#!loop\n", 7);
    ck_assert_str_eq(verdict("loop", library(), apple_silicon), "loads");
}
END_TEST

START_TEST(a_linkers_own_output_is_accepted)
{
    SKIP_UNLESS(access(MACHO "fat", R_OK) == 0, "clang, lld or llvm is not installed");
    static const char arm_library[] = MACHO "arm64-4.stripped";
    ck_assert_str_eq(verdict(MACHO "fat", arm_library, apple_silicon), "loads");
    ASSERT_CONTAINS(verdict(MACHO "x86_64-3.program", arm_library, apple_silicon), "runs as x86_64");

    /* The flags of its real code directory, as `codesign --options runtime` would set them. */
    size_t size;
    char *bytes = vms_test_read_file(MACHO "arm64-4.program", &size);
    char *directory = memmem(bytes, size, "\xfa\xde\x0c\x02", 4);
    ck_assert_ptr_nonnull(directory);
    directory[13] |= HARDENED >> 16;
    vms_test_write_file("hardened", bytes, size);
    ASSERT_CONTAINS(verdict("hardened", arm_library, apple_silicon), "hardened runtime");
}
END_TEST

START_TEST(a_damaged_signature_gives_a_verdict_too)
{
    size_t size, refusals = 0;
    struct image image = {.flags = HARDENED, .team = "THEIRS", .entitlements = GRANT("get-task-allow")};
    char *bytes = vms_test_read_file(make("program", image, NULL), &size);
    const char *library_path = library();
    for (size_t i = 1024; i < size; i++) {
        bytes[i] = (char)~bytes[i];
        vms_test_write_file("program", bytes, size);
        refusals += *verdict("program", library_path, apple_silicon) == 'r';
        bytes[i] = (char)~bytes[i];
    }
    ck_assert(refusals > 0 && refusals < size - 1024);
}
END_TEST

/* From Python's plistlib. The key also stands in a nested dictionary, with the value "Wrong". */
static const char binary_plist[] =
    "bplist00\xd3\1\2\3\4\7\10_\20\25CFBundleDocumentTypes_\20\22CFBundleExecutable_\20\17CFBundleVersion"
    "\xa1\5\xd1\2\6UWrongo\20\23\0\311\0d\0i\0t\0e\0u\0r\0 \0d\0e\0 \0t\0e\0x\0t\0e\0 \xd8=\xde\x80\20\3"
    "\10\17'<NPSY\x82\0\0\0\0\0\0\1\1\0\0\0\0\0\0\0\t\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x84";

static const char *executable_in(const char *plist, size_t size)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    vms_buffer_append(&bytes, plist, size);
    VMS_AUTO_FREE char *name = vms_plist_text(&bytes, "CFBundleExecutable");
    return FORMAT("%s", name ? name : "none");
}

START_TEST(a_binary_property_list_is_read_and_a_damaged_one_survived)
{
    size_t size = sizeof binary_plist - 1, intact = 0;
    ck_assert_str_eq(executable_in(binary_plist, size), "Éditeur de texte 🚀");
    for (size_t i = 0; i < size; i++) {
        ck_assert_str_eq(executable_in(binary_plist, i), "none");
        char damaged[sizeof binary_plist];
        memcpy(damaged, binary_plist, size);
        damaged[i] = (char)0xff;
        intact += !strcmp(executable_in(damaged, size), "Éditeur de texte 🚀");
    }
    ck_assert(intact > 0 && intact < size);
}
END_TEST

START_TEST(run_starts_the_program_that_a_bundle_names)
{
    static const char plist[] = "<?xml version=\"1.0\"?>\n<plist version=\"1.0\">\n<dict>\n"
                                "<key>Nested</key><dict><key>CFBundleExecutable</key><string>Wrong</string></dict>\n"
                                "<key>CFBundleExecutable</key>\n<!-- <string>Old</string> -->\n"
                                "<string>R&amp;D tool</string>\n</dict>\n</plist>\n";
    RUN_OK("mkdir", "-p", "My Lab.app/Contents/MacOS");
    ASSERT_CONTAINS(RUN_FAILS(127, VMAGENT, "run", "My Lab.app"), "My Lab.app/Contents/MacOS/My Lab");
    vms_test_write_file("My Lab.app/Contents/Info.plist", plist, strlen(plist));
    RUN_OK("cp", TARGET("self_portrait"), "My Lab.app/Contents/MacOS/R&D tool");
    ck_assert_int_eq(RUN(VMAGENT, "run", "-o", "app.vmsnap", "My Lab.app/", "end", "5").status, 5);
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "app.vmsnap"), "0.process.name"), "R&D tool");
}
END_TEST

VMS_SUITE(each_kind_of_signature_gets_its_verdict_and_cure, only_the_architecture_that_will_run_is_judged,
          without_integrity_protection_a_signature_only_draws_a_warning, a_script_is_judged_by_its_interpreter,
          a_linkers_own_output_is_accepted, a_damaged_signature_gives_a_verdict_too,
          a_binary_property_list_is_read_and_a_damaged_one_survived, run_starts_the_program_that_a_bundle_names)
