/* Which programs dyld will load the library into, and how it is told to. */
#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "agent/recorder/abi/darwin/layout.h"
#include "agent/recorder/inject/darwin/core_foundation.h"
#include "agent/recorder/inject/darwin/signature.h"
#include "agent/recorder/inject/launch.h"
#include "agent/recorder/inject/preload.h"
#include "common/base/file.h"
#include "common/symbols/macho.h"

static uint32_t native_cpu(void)
{
    int is_arm = 0;
    size_t size = sizeof is_arm;
    return sysctlbyname("hw.optional.arm64", &is_arm, &size, NULL, 0) == 0 && is_arm ? VMS_MACHO_ARM64
                                                                                     : VMS_MACHO_X86_64;
}

/* csr_check is private, and returns 0 for what System Integrity Protection has been told to allow. */
static bool is_protected(void)
{
    enum { ALLOW_UNRESTRICTED_FS = 1 << 1, ALLOW_TASK_FOR_PID = 1 << 2 };
    int (*check)(uint32_t) = (int (*)(uint32_t))dlsym(RTLD_DEFAULT, "csr_check");
    return !check || (check(ALLOW_UNRESTRICTED_FS) != 0 && check(ALLOW_TASK_FOR_PID) != 0);
}

static bool changes_user(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
                                        (status.st_mode & S_ISGID && status.st_gid != getgid()));
}

/* CoreFoundation takes any folder for a bundle, and would prefer ./make/make to the make in PATH. */
bool vms_launch_look_in_bundle(const char *path, char **executable, struct vms_error *err)
{
    VMS_AUTO_FREE char *contents = vms_format("%s/Contents/", path);
    bool is_bundle = access(contents, F_OK) == 0;
    *executable = is_bundle ? vms_bundle_executable(path) : NULL;
    return !is_bundle || *executable ||
           vms_fail(err, VMS_ERR_NOT_FOUND, "build the app again, or name a program in its Contents/MacOS",
                    "the bundle %s lacks the program that its Info.plist names", path);
}

bool vms_launch_check_program(struct vms_launch *launch)
{
    const char *path = launch->path;
    struct vms_error *err = &launch->doubt;
    VMS_AUTO_FREE char *library = NULL;
    if (!vms_preload_find_library(VMS_RECORDER_LIBRARY, &library, err))
        return false;
    if (changes_user(path))
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "record a plain copy of it, as the user that it needs to be",
                        "%s is setuid or setgid, so the system will not load the recorder into it", path);
    return vms_signature_check(path, library, (struct vms_mac){native_cpu(), is_protected()}, err);
}

/* Without System Integrity Protection a signature may or may not count. */
enum vms_load_verdict vms_recorder_judge(int program)
{
    VMS_AUTO_FREE char *library = NULL;
    if (!vms_preload_find_library(VMS_RECORDER_LIBRARY, &library, &(struct vms_error){0}))
        return VMS_VERDICT_UNKNOWN;
    if (vms_signature_allows(program, library, (struct vms_mac){native_cpu(), true}))
        return VMS_VERDICT_LOADS;
    bool may_load = !is_protected() && vms_signature_allows(program, library, (struct vms_mac){native_cpu(), false});
    return may_load ? VMS_VERDICT_UNKNOWN : VMS_VERDICT_CANNOT_LOAD;
}

bool vms_recorder_preload(bool follow_exec, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = NULL;
    if (!vms_preload_find_library(VMS_RECORDER_LIBRARY, &path, err))
        return false;
    if (strchr(path, ':'))
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "install vmsnap under a path without ':'",
                        "dyld cannot be given the path %s", path);
    if (follow_exec ? setenv(VMS_FOLLOW_VARIABLE, "1", 1) : unsetenv(VMS_FOLLOW_VARIABLE))
        return vms_fail_errno(err, "set", VMS_FOLLOW_VARIABLE);
    return vms_preload_prepend(VMS_INSERT_VARIABLE, path, err);
}
