/* What the fake needs of Linux, and the calls that the linker diverts to it (see tests/make/darwin_on_linux.mk). */
#include "tests/fakes/mac.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/sources/recorder/source.h"
#include "common/base/file.h"
#include "common/base/spawn.h"
#include "common/base/text.h"
#include "common/base/units.h"

struct fake_ledger *fake;
static uid_t first_user;
static char swift_library;

__attribute__((constructor)) void fake_boot(void)
{
    const char *folder = getenv("VMS_FAKE_MAC");
    if (!folder)
        return;
    VMS_AUTO_FREE char *path = vms_format("%s/ledger", folder);
    VMS_AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, sizeof *fake) != 0 ||
        (fake = mmap(NULL, sizeof *fake, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) == MAP_FAILED)
        abort();
    first_user = geteuid();
}

int fake_real_pid(void)
{
    return getpid();
}

/* Whoever runs the tests is root there, until a worker really changes its user. */
unsigned fake_caller(void)
{
    return geteuid() != first_user ? geteuid() : fake->agent_user;
}

void *fake_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

void fake_unmap(void *memory, size_t size)
{
    munmap(memory, size);
}

void fake_crash(void)
{
    raise(SIGKILL);
}

void fake_hang(void)
{
    fake->hanging = getpid();
    for (;;)
        pause();
}

static bool lives(pid_t pid)
{
    return pid && (kill(pid, 0) == 0 || errno != ESRCH);
}

/* The kernel releases the rights of a process that has ended. */
bool fake_is_held(const struct fake_right *right)
{
    return lives(right->holder);
}

static char *demangle_swift(const char *name, size_t length, char *buffer, size_t *size, uint32_t flags)
{
    if (length != strlen(name) || buffer || size || flags)
        return NULL;
    if (vms_text_equal(name, "_TtC5Notes4Page"))
        return strdup("Notes.Page");
    return vms_text_equal(name, "$s5Notes4PageC4loadyyF") ? strdup("Notes.Page.load() -> ()") : NULL;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): Apple and the linker chose these names
int *__error(void)
{
    return &errno;
}

int issetugid(void)
{
    return geteuid() != first_user;
}

void *__real_dlopen(const char *path, int flags);
void *__wrap_dlopen(const char *path, int flags)
{
    if (vms_text_equal(path, "/usr/lib/swift/libswiftCore.dylib"))
        return &swift_library;
    return __real_dlopen(vms_text_equal(path, "/usr/lib/libc++abi.dylib") ? "libstdc++.so.6" : path, flags);
}

/* Every process waits for one event, whose data is the only pointer to a block. */
static int list_kevent_data(pid_t pid, uint64_t *data, uint32_t size)
{
    (void)pid;
    if (size >= sizeof *data)
        *data = FAKE_BLOCK(FAKE_SWIFT_GENERIC);
    return 1;
}

void *__real_dlsym(void *library, const char *name);
void *__wrap_dlsym(void *library, const char *name)
{
    if (library == &swift_library)
        return vms_text_equal(name, "swift_demangle") ? demangle_swift : NULL;
    if (vms_text_equal(name, "responsibility_get_pid_responsible_for_pid"))
        return fake->quirks & FAKE_NO_PRIVATE_CALLS ? NULL : fake_responsible_pid;
    if (vms_text_equal(name, "proc_list_uptrs"))
        return fake->quirks & FAKE_NO_PRIVATE_CALLS ? NULL : list_kevent_data;
    return __real_dlsym(library, name);
}

/* Everything is in some image, as an address that a task chose may be. */
int __wrap_dladdr(const void *address, Dl_info *info)
{
    *info = (Dl_info){.dli_fbase = (void *)(fake_is_libmalloc(address) ? FAKE_LIBSYSTEM : FAKE_PROGRAM)};
    return 1;
}

/* Apple's tools are scripts beside the ledger. */
bool __real_vms_spawn(const struct vms_spawn *spawn, pid_t *pid, struct vms_error *err);
bool __wrap_vms_spawn(const struct vms_spawn *spawn, pid_t *pid, struct vms_error *err)
{
    VMS_AUTO_FREE char *apples = vms_format("/usr/bin/%s", spawn->argv[0]);
    if (!vms_text_equal(spawn->path, apples))
        return __real_vms_spawn(spawn, pid, err);
    const char *call = fake->tool_calls + strlen(fake->tool_calls);
    for (const char *const *word = spawn->argv; *word; word++) {
        size_t used = strlen(fake->tool_calls);
        snprintf(fake->tool_calls + used, sizeof fake->tool_calls - used, "%s%c", *word, word[1] ? ' ' : '\n');
    }
    VMS_AUTO_FREE char *script = vms_format("%s/%s", getenv("VMS_FAKE_MAC"), spawn->argv[0]);
    struct vms_spawn diverted = *spawn;
    diverted.path = script;
    if (!__real_vms_spawn(&diverted, pid, err))
        return false;
    if (*fake->hanging_tool && vms_starts_with(call, fake->hanging_tool))
        fake->hanging = *pid;
    return true;
}

bool __wrap_vms_recorder_is_recording(const void *process)
{
    (void)process;
    return fake->quirks & FAKE_RECORDED;
}

int __real_vms_open_regular_file(int folder, const char *path);
int __wrap_vms_open_regular_file(int folder, const char *path)
{
    if (!fake || !(fake->quirks & FAKE_PRIVACY) || !vms_starts_with(path, "/Applications/"))
        return __real_vms_open_regular_file(folder, path);
    errno = EPERM;
    return -1;
}

/* A recorder's table is a file beside the ledger. */
extern const struct vms_source __real_vms_recorder_source;
static bool open_table(const struct vms_capture *capture, void **handles, struct vms_error *why)
{
    VMS_AUTO_FREE char *path = vms_format("%s/table", getenv("VMS_FAKE_MAC"));
    int table = open(path, O_RDWR | O_CLOEXEC);
    if (table < 0)
        return __real_vms_recorder_source.open(capture, handles, why);
    struct vms_recording *recording = *handles = vms_alloc(1, sizeof *recording);
    recording->table = table;
    return true;
}

struct vms_source __wrap_vms_recorder_source;
__attribute__((constructor)) static void divert_recorder(void)
{
    __wrap_vms_recorder_source = __real_vms_recorder_source;
    __wrap_vms_recorder_source.open = open_table;
}

uint64_t __real_vms_monotonic_ns(void);
uint64_t __wrap_vms_monotonic_ns(void)
{
    if (fake && lives(fake->hanging))
        fake->clock_skew += 45 * VMS_SECOND;
    return __real_vms_monotonic_ns() + (fake ? fake->clock_skew : 0);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
