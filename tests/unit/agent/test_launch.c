/* What `vmagent run` reads before it starts a Mac's program: its bundle, its architectures and its signature. */
#include <fcntl.h>

#include "agent/recorder/inject/plist.h"
#include "agent/recorder/inject/signature.h"
#include "common/base/file.h"
#include "tests/support/mac_programs.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

#define MACHO VMS_BUILD_DIR "/tests/macho/"
#define GRANT(name) "<key>com.apple.security." name "</key>\n\t<true/>"

static const struct vms_mac apple_silicon = {VMS_MACHO_ARM64, true}, intel = {VMS_MACHO_X86_64, true};

static const char *library(void)
{
    return vms_test_mac_program("library", (struct image){.team = "OURTEAM"}, &(struct image){.cpu = VMS_MACHO_X86_64});
}

/* "loads" or "refused", then any message and hint. */
static const char *verdict(const char *program, const char *library_path, struct vms_mac mac)
{
    struct vms_error err = {0};
    bool loads = vms_signature_check(program, library_path, mac, &err);
    return FORMAT("%s%s%s%s", loads ? "loads" : "refused", *err.message ? ": " : "", err.message, err.hint);
}

START_TEST(each_kind_of_signature_gets_its_verdict_and_hint)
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
        const char *text = verdict(vms_test_mac_program("program", cases[i].image, NULL), library(), apple_silicon);
        ck_assert_msg(!strncmp(text, cases[i].start, strlen(cases[i].start) + !cases[i].reason), "case %zu: %s", i,
                      text);
        ASSERT_CONTAINS(text, cases[i].reason ? cases[i].reason : "");
    }
}
END_TEST

START_TEST(only_the_architecture_that_will_run_is_judged)
{
    vms_test_mac_program("program", (struct image){0}, &(struct image){.cpu = VMS_MACHO_X86_64, .flags = HARDENED});
    ck_assert_str_eq(verdict("program", library(), apple_silicon), "loads");
    ASSERT_CONTAINS(verdict("program", library(), intel), "refused: program is signed with the hardened");
}
END_TEST

START_TEST(anyones_arm64e_may_run_although_there_is_an_arm64)
{
    struct image arm64e = {.subtype = 0x80000000 | ARM64E};
    vms_test_mac_program("program", (struct image){0}, &arm64e);
    ASSERT_CONTAINS(verdict("program", library(), apple_silicon), "refused: program runs as arm64e");
    ck_assert_str_eq(verdict("program", vms_test_mac_program("both", (struct image){0}, &arm64e), apple_silicon),
                     "loads");
}
END_TEST

static bool admits(const char *program)
{
    VMS_AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC);
    return vms_signature_admits(fd, library(), apple_silicon);
}

START_TEST(a_program_that_another_executes_must_load_it_as_any_architecture)
{
    struct image intels = {.cpu = VMS_MACHO_X86_64};
    ck_assert(admits(vms_test_mac_program("plain", (struct image){0}, &intels)));
    intels.flags = VALIDATING;
    ck_assert(!admits(vms_test_mac_program("mixed", (struct image){0}, &intels)));
    const char *const interpreters[] = {vms_test_path("plain"), vms_test_path("mixed"), vms_test_path("none"), "plain"};
    for (size_t i = 0; i < VMS_COUNT(interpreters); i++) {
        const char *script = FORMAT("#!%s\n", interpreters[i]);
        vms_test_write_file("script", script, strlen(script));
        ck_assert_int_eq(admits("script"), i == 0);
    }
}
END_TEST

START_TEST(without_integrity_protection_a_signature_only_draws_a_warning)
{
    struct vms_mac open_mac = {VMS_MACHO_ARM64, false};
    ASSERT_CONTAINS(
        verdict(vms_test_mac_program("program", (struct image){.flags = HARDENED}, NULL), library(), open_mac),
        "loads: trying anyway");
    vms_test_mac_program("program", (struct image){.subtype = ARM64E, .platform = 15},
                         &(struct image){.cpu = VMS_MACHO_X86_64});
    ASSERT_CONTAINS(verdict("program", library(), open_mac), "refused: program runs as arm64e");
}
END_TEST

START_TEST(a_script_is_judged_by_its_interpreter)
{
    const char *script = FORMAT("#! %s -e\n", vms_test_mac_program("shell", (struct image){.platform = 15}, NULL));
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
    char *bytes = vms_test_read_file(vms_test_mac_program("program", image, NULL), &size);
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

VMS_SUITE(each_kind_of_signature_gets_its_verdict_and_hint, only_the_architecture_that_will_run_is_judged,
          anyones_arm64e_may_run_although_there_is_an_arm64,
          a_program_that_another_executes_must_load_it_as_any_architecture,
          without_integrity_protection_a_signature_only_draws_a_warning, a_script_is_judged_by_its_interpreter,
          a_linkers_own_output_is_accepted, a_damaged_signature_gives_a_verdict_too,
          a_binary_property_list_is_read_and_a_damaged_one_survived, run_starts_the_program_that_a_bundle_names)
