/* The layouts and flags are those of xnu's cs_blobs.h. The policy is in the closed AMFI, so the rules here are those
 * that Apple documents for the hardened runtime and for System Integrity Protection. */
#include "agent/recorder/inject/darwin/signature.h"

#include <fcntl.h>
#include <string.h>

#include "agent/recorder/inject/darwin/core_foundation.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/symbols/macho.h"

#define SIGNATURE_MAGIC UINT32_C(0xfade0cc0)
#define DIRECTORY_MAGIC UINT32_C(0xfade0c02)
#define ENTITLEMENTS_MAGIC UINT32_C(0xfade7171)
#define WITHOUT_RECORDER "`vmclient take` works without the recorder"

enum { FLAG_RESTRICT = 0x800, FLAG_LIBRARY_VALIDATION = 0x2000, FLAG_HARDENED = 0x10000 };
enum { DIRECTORY_VERSION = 8, DIRECTORY_FLAGS = 12, DIRECTORY_PLATFORM = 38, DIRECTORY_TEAM = 48 };
enum { FIRST_VERSION_WITH_TEAM = 0x20200, MOST_BLOBS = 64, LONGEST_ENTITLEMENTS = 1 << 20 };
enum { SUBTYPE_MASK = 0xffffff, SUBTYPE_ARM64E = 2, MOST_INTERPRETERS = 4, LONGEST_LINE = 512 };

enum cpu { X86_64, ARM64, ARM64E, CPUS };
static const char *const cpu_names[CPUS] = {"x86_64", "arm64", "arm64e"};

/* What matters of one architecture's part of a file. */
struct slice {
    bool present, is_apples, has_restrict_segment;
    bool allows_variables, allows_libraries, is_sandboxed;
    uint32_t flags;
    char team[32];
};

/* Big-endian; 0 beyond the end. */
static uint32_t word_at(const struct vms_reader *blob, uint64_t offset)
{
    uint8_t bytes[4];
    if (!vms_reader_read(blob, offset, bytes, sizeof bytes))
        return 0;
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static void read_directory(const struct vms_reader *blob, struct slice *slice)
{
    slice->flags |= word_at(blob, DIRECTORY_FLAGS);
    slice->is_apples |= word_at(blob, DIRECTORY_PLATFORM) >> 24 != 0;
    uint32_t team_at = word_at(blob, DIRECTORY_VERSION) >= FIRST_VERSION_WITH_TEAM ? word_at(blob, DIRECTORY_TEAM) : 0;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    const char *team = team_at ? vms_reader_text(blob, team_at, &storage) : NULL;
    if (team)
        snprintf(slice->team, sizeof slice->team, "%s", team);
}

static void read_entitlements(const struct vms_reader *blob, struct slice *slice)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer plist = {0};
    if (blob->size < 8 || blob->size > LONGEST_ENTITLEMENTS || !vms_reader_load(blob, 8, blob->size - 8, &plist))
        return;
    slice->allows_variables =
        vms_entitlement_is_granted(&plist, "com.apple.security.get-task-allow") ||
        vms_entitlement_is_granted(&plist, "com.apple.security.cs.allow-dyld-environment-variables");
    slice->allows_libraries = vms_entitlement_is_granted(&plist, "com.apple.security.cs.disable-library-validation");
    slice->is_sandboxed = vms_entitlement_is_granted(&plist, "com.apple.security.app-sandbox");
}

static void read_signature(const struct vms_macho *macho, struct slice *slice)
{
    struct vms_reader signature = vms_macho_table_bytes(macho, macho->code_signature);
    uint32_t count = word_at(&signature, 0) == SIGNATURE_MAGIC ? word_at(&signature, 8) : 0;
    for (uint64_t i = 0; i < VMS_MIN(count, MOST_BLOBS); i++) {
        uint64_t offset = word_at(&signature, 16 + 8 * i);
        struct vms_reader blob = vms_reader_slice(&signature, offset, word_at(&signature, offset + 4));
        if (word_at(&blob, 0) == DIRECTORY_MAGIC)
            read_directory(&blob, slice);
        else if (word_at(&blob, 0) == ENTITLEMENTS_MAGIC)
            read_entitlements(&blob, slice);
    }
}

/* False if the file has none. */
static bool read_open_slices(int fd, struct slice *slices)
{
    struct vms_reader file = vms_reader_of_file(fd);
    VMS_AUTO_VEC vms_macho_slices parts = {0};
    vms_macho_list_slices(&file, &parts);
    bool any = false;
    VMS_EACH(part, &parts) {
        VMS_SCOPED(vms_macho_deinit) struct vms_macho macho = {0};
        if (!vms_macho_parse(part, &macho) || (macho.cpu_type != VMS_MACHO_ARM64 && macho.cpu_type != VMS_MACHO_X86_64))
            continue;
        enum cpu arm = (macho.cpu_subtype & SUBTYPE_MASK) == SUBTYPE_ARM64E ? ARM64E : ARM64;
        struct slice *slice = &slices[macho.cpu_type == VMS_MACHO_X86_64 ? X86_64 : arm];
        *slice = (struct slice){.present = true, .has_restrict_segment = vms_macho_segment(&macho, "__RESTRICT")};
        read_signature(&macho, slice);
        any = true;
    }
    return any;
}

static bool read_slices(const char *path, struct slice *slices)
{
    VMS_AUTO_CLOSE int fd = vms_open_regular_file(AT_FDCWD, path);
    return fd >= 0 && read_open_slices(fd, slices);
}

/* xnu grades arm64e above arm64, whoever signed it. Published releases refuse it to others than Apple, so a part that
 * is not published may pass it over: either of the two may run. */
static bool may_run(const struct slice *slices, enum cpu cpu, struct vms_mac mac)
{
    if (mac.cpu_type != VMS_MACHO_ARM64)
        return cpu == X86_64;
    return cpu != X86_64 || (!slices[ARM64].present && !slices[ARM64E].present);
}

static bool fail_apples(const char *path, struct vms_error *err)
{
    return vms_fail(
        err, VMS_ERR_UNSUPPORTED,
        "name your own program or interpreter directly, not through /bin/sh or /usr/bin/env; " WITHOUT_RECORDER,
        "%s is part of macOS, so the system will not load the recorder into it", path);
}

static bool fail_signed(const char *path, const char *problem, struct vms_error *err)
{
    return vms_fail(
        err, VMS_ERR_UNSUPPORTED,
        "sign a lab copy without it: `codesign --force --sign - COPY`; or keep it, and add the entitlements "
        "com.apple.security.get-task-allow and com.apple.security.cs.disable-library-validation",
        "%s %s", path, problem);
}

static bool check_policy(const char *path, const struct slice *program, const struct slice *library,
                         struct vms_error *err)
{
    if (program->is_apples)
        return fail_apples(path, err);
    if (program->has_restrict_segment)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "link a lab build without `-sectcreate __RESTRICT __restrict`",
                        "%s has a __RESTRICT segment, so dyld will ignore the recorder", path);
    if (program->flags & FLAG_RESTRICT)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "sign a lab copy again: `codesign --force --sign - COPY`",
                        "%s is signed as restricted, so dyld will ignore the recorder", path);
    if (program->flags & FLAG_HARDENED && !program->allows_variables)
        return fail_signed(path, "is signed with the hardened runtime, so dyld will ignore the recorder", err);
    bool same_team = *program->team && vms_text_equal(program->team, library->team);
    if (program->flags & (FLAG_HARDENED | FLAG_LIBRARY_VALIDATION) && !program->allows_libraries && !same_team)
        return fail_signed(path, "is signed with library validation, so it will load only its own team's libraries",
                           err);
    return true;
}

static bool check_slice(const char *path, const struct slice *slices, enum cpu cpu, const char *library_path,
                        struct vms_mac mac, struct vms_error *err)
{
    struct slice library[CPUS] = {{0}};
    if (!slices[cpu].present || !read_slices(library_path, library))
        return true;
    if (!check_policy(path, &slices[cpu], &library[cpu], err)) {
        if (mac.is_protected)
            return false;
        vms_context(err, "trying anyway, since System Integrity Protection is off");
    } else if (slices[cpu].is_sandboxed) {
        vms_error_set(err, VMS_ERR_UNSUPPORTED,
                      "if snapshots show no stacks, sign a lab copy without com.apple.security.app-sandbox",
                      "%s runs in the App Sandbox, which may keep the recorder from sharing its table", path);
    }
    /* dyld ends a program whose inserted library does not fit. */
    return library[cpu].present ||
           vms_fail(err, VMS_ERR_UNSUPPORTED, "build vmsnap on a Mac, where the recorder gets every architecture",
                    "%s runs as %s, and %s is not built for that", path, cpu_names[cpu], library_path);
}

/* NULL if the file is no script. The caller frees it. */
static char *interpreter_of(int fd)
{
    char line[LONGEST_LINE] = "";
    if (fd < 0 || vms_read_at(fd, line, sizeof line - 1, 0) < 0 || !vms_starts_with(line, "#!"))
        return NULL;
    const char *word = line + 2 + strspn(line + 2, " \t");
    return vms_format("%.*s", (int)strcspn(word, " \t\n"), word);
}

/* Replaces the path of a script with that of its interpreter. */
static bool find_interpreter(char **path)
{
    VMS_AUTO_CLOSE int fd = vms_open_regular_file(AT_FDCWD, *path);
    char *interpreter = interpreter_of(fd);
    if (!interpreter)
        return false;
    free(*path);
    *path = interpreter;
    return true;
}

bool vms_signature_check(const char *program, const char *library, struct vms_mac mac, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_strdup(program);
    for (int level = 0; level < MOST_INTERPRETERS && find_interpreter(&path); level++)
        continue;
    struct slice slices[CPUS] = {{0}};
    read_slices(path, slices);
    for (enum cpu cpu = 0; cpu < CPUS; cpu++)
        if (may_run(slices, cpu, mac) && !check_slice(path, slices, cpu, library, mac, err))
            return false;
    return true;
}

/* macOS runs no script whose interpreter is one. */
bool vms_signature_allows(int program, const char *library, struct vms_mac mac)
{
    VMS_AUTO_FREE char *interpreter = interpreter_of(program);
    VMS_AUTO_CLOSE int other = interpreter && *interpreter == '/' ? vms_open_regular_file(AT_FDCWD, interpreter) : -1;
    if (interpreter && other < 0)
        return false;
    struct slice slices[CPUS] = {{0}};
    read_open_slices(interpreter ? other : program, slices);
    for (enum cpu cpu = 0; cpu < CPUS; cpu++)
        if ((cpu == X86_64 || mac.cpu_type == VMS_MACHO_ARM64) &&
            !check_slice("it", slices, cpu, library, mac, &(struct vms_error){0}))
            return false;
    return true;
}
