/* What `vmagent run` reads before it starts a Mac's program: its architectures and its signature. */
#include <fcntl.h>

#include "agent/recorder/inject/darwin/signature.h"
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
    return vms_signature_allows(fd, library(), apple_silicon);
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

VMS_SUITE(each_kind_of_signature_gets_its_verdict_and_hint, only_the_architecture_that_will_run_is_judged,
          anyones_arm64e_may_run_although_there_is_an_arm64,
          a_program_that_another_executes_must_load_it_as_any_architecture,
          without_integrity_protection_a_signature_only_draws_a_warning, a_script_is_judged_by_its_interpreter,
          a_linkers_own_output_is_accepted, a_damaged_signature_gives_a_verdict_too)
