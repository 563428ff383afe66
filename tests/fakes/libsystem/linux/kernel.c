/* xnu's calls, with the quirks that its source shows. */
#define FAKE_OWN_SOURCE
#include "tests/fakes/libsystem/linux/libsystem.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>

/* A tag shows in the map as the name of the memory behind it. */
#define TAG_LABEL "mach-tag-"

static int fail(int reason)
{
    errno = reason;
    return -1;
}

static int list_descriptors(struct proc_fdinfo *files, int size)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name == '.' || fd == dirfd(folder) || (files && count == size / (int)sizeof *files))
            continue;
        if (files)
            files[count].proc_fd = fd;
        count++;
    }
    if (folder)
        closedir(folder);
    return count * (int)sizeof *files;
}

/* The region that holds the address, or else the next one. */
static int find_region(const char *process, uint64_t address, struct proc_regioninfo *region)
{
    char line[4096];
    snprintf(line, sizeof line, "%s/maps", process);
    FILE *maps = fopen(line, "re");
    int size = 0;
    while (maps && !size && fgets(line, sizeof line, maps)) {
        char *end, *label = strstr(line, TAG_LABEL);
        region->pri_address = strtoull(line, &end, 16);
        region->pri_user_tag = label ? (uint32_t)strtoul(label + strlen(TAG_LABEL), NULL, 10) : 0;
        size = strtoull(end + 1, NULL, 16) > address ? sizeof *region : 0;
    }
    if (maps)
        fclose(maps);
    return size;
}

int proc_pidinfo(pid_t pid, int flavor, uint64_t argument, void *buffer, int size)
{
    char process[32];
    struct stat status;
    snprintf(process, sizeof process, "/proc/%d", pid);
    if (stat(process, &status) != 0) {
        errno = ESRCH;
        return 0;
    }
    if (flavor == PROC_PIDLISTFDS)
        return list_descriptors(buffer, size);
    if (flavor == PROC_PIDREGIONINFO)
        return find_region(process, argument, buffer);
    *(struct proc_bsdshortinfo *)buffer = (struct proc_bsdshortinfo){status.st_uid};
    return sizeof(struct proc_bsdshortinfo);
}

int kqueue(void)
{
    return memfd_create("kqueue", MFD_CLOEXEC);
}

int kevent(int queue, const struct kevent *changes, int count, struct kevent *events, int room, const void *timeout)
{
    if (count != 1 || changes->filter != EVFILT_PROC || changes->fflags != NOTE_EXIT || events || room || timeout)
        return fail(EINVAL);
    int process = (int)syscall(SYS_pidfd_open, changes->ident, 0);
    if (process < 0)
        return -1;
    dup2(process, queue);
    return close(process);
}

int getpeereid(int connection, uid_t *user, gid_t *group)
{
    struct ucred peer = {0};
    int result = getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    *user = peer.uid;
    *group = peer.gid;
    return result;
}

int fake_getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
    if (level != SOL_LOCAL || name != LOCAL_PEERPID)
        return getsockopt(fd, level, name, value, size);
    /* The pid is read from the peer's socket, which must still be open. */
    struct ucred peer;
    if (poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, 0) > 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return fail(ENOTCONN);
    *(pid_t *)value = peer.pid;
    return 0;
}

/* An Intel Mac has no such entry. */
// NOLINTNEXTLINE(readability-non-const-parameter): Apple's signature
int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size)
{
    (void)name, (void)value, (void)size, (void)new_value, (void)new_size;
    return fail(ENOENT);
}

int fake_shm_open(const char *name, int flags, mode_t mode)
{
    (void)flags, (void)mode;
    return strlen(name) > 31 ? fail(ENAMETOOLONG) : memfd_create("shm", MFD_CLOEXEC);
}

int fake_shm_unlink(const char *name)
{
    (void)name;
    return 0;
}

/* Shared memory has only a size, permissions and an owner. */
int fake_fstat(int fd, struct stat *status)
{
    int result = fstat(fd, status);
    if (result == 0 && S_ISREG(status->st_mode) && !status->st_nlink)
        *status = (struct stat){.st_mode = 0600, .st_size = status->st_size, .st_uid = status->st_uid};
    return result;
}

void *fake_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!(flags & MAP_ANON) || fd == -1)
        return mmap(address, size, protection, flags, fd, offset);
    char label[32];
    snprintf(label, sizeof label, TAG_LABEL "%u", (unsigned)fd >> 24);
    int zeros = memfd_create(label, MFD_CLOEXEC);
    void *memory = ftruncate(zeros, (off_t)size) == 0
                       ? mmap(address, size, protection, (flags & ~MAP_ANON) | MAP_NORESERVE, zeros, 0)
                       : MAP_FAILED;
    close(zeros);
    return memory;
}

int minherit(void *address, size_t size, int inheritance)
{
    return inheritance == VM_INHERIT_NONE ? madvise(address, size, MADV_DONTFORK) : fail(EINVAL);
}

kern_return_t vm_allocate(vm_map_t task, vm_address_t *address, vm_size_t size, int flags)
{
    (void)task, (void)flags;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    *address = (vm_address_t)memory;
    return memory == MAP_FAILED;
}

kern_return_t vm_deallocate(vm_map_t task, vm_address_t address, vm_size_t size)
{
    (void)task;
    return munmap((void *)address, size) != 0;
}

__typeof__(vm_allocate) mach_vm_allocate;
__typeof__(vm_deallocate) mach_vm_deallocate;

kern_return_t mach_vm_allocate(vm_map_t task, mach_vm_address_t *address, mach_vm_size_t size, int flags)
{
    return vm_allocate(task, address, size, flags);
}

kern_return_t mach_vm_deallocate(vm_map_t task, mach_vm_address_t address, mach_vm_size_t size)
{
    return vm_deallocate(task, address, size);
}

kern_return_t thread_switch(unsigned thread, int option, unsigned milliseconds)
{
    (void)thread, (void)option, (void)milliseconds;
    return sched_yield();
}

uint64_t clock_gettime_nsec_np(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void fake_arc4random_buf(void *buffer, size_t size)
{
    if (getentropy(buffer, size) != 0)
        abort();
}

int pthread_threadid_np(const void *thread, uint64_t *id)
{
    *id = (uint64_t)syscall(SYS_gettid);
    return thread ? EINVAL : 0;
}

int fake_pthread_setname_np(const char *name)
{
    return pthread_setname_np(pthread_self(), name);
}

static char *stack_of(pthread_t thread, size_t *size)
{
    pthread_attr_t attributes;
    void *lowest;
    pthread_getattr_np(thread, &attributes);
    pthread_attr_getstack(&attributes, &lowest, size);
    pthread_attr_destroy(&attributes);
    return lowest;
}

void *pthread_get_stackaddr_np(pthread_t thread)
{
    size_t size;
    char *lowest = stack_of(thread, &size);
    return lowest + size;
}

size_t pthread_get_stacksize_np(pthread_t thread)
{
    size_t size;
    stack_of(thread, &size);
    return size;
}

/* Every Mach-O file is a program that cannot load an inserted library, which dyld ends, and that otherwise waits. */
static void run_in_place(const char **path, char *const **argv, char *const *environment)
{
    static char *const ended[] = {"sh", "-c",
                                  "echo terminating because inserted dylib could not be loaded >&2; exit 134", NULL};
    static char *const runs[] = {"sh", "-c", "echo ready 0; read line; exit 0", NULL};
    char magic[4] = "";
    int fd = open(*path, O_RDONLY | O_CLOEXEC);
    bool is_macho = read(fd, magic, sizeof magic) > 0 && memcmp(magic, "\xca\xfe\xba\xbe", sizeof magic) == 0;
    close(fd);
    if (!is_macho)
        return;
    while (*environment && !strstr(*environment, "DYLD_INSERT_LIBRARIES="))
        environment++;
    *path = "/bin/sh";
    *argv = *environment ? ended : runs;
}

int fake_execve(const char *path, char *const *argv, char *const *environment)
{
    run_in_place(&path, &argv, environment);
    return execve(path, argv, environment);
}

int fake_posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const *argv, char *const *environment)
{
    short flags = 0;
    run_in_place(&path, &argv, environment);
    if (attributes)
        posix_spawnattr_getflags(attributes, &flags);
    if (!(flags & POSIX_SPAWN_SETEXEC))
        return posix_spawn(child, path, actions, attributes, argv, environment);
    execve(path, argv, environment);
    return errno;
}

/* A worker on a Mac has no sandbox, and takes its own handles. */
struct vms_error;
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chose this name
bool __wrap_vms_sandbox_enter(struct vms_error *err)
{
    (void)err;
    return true;
}
