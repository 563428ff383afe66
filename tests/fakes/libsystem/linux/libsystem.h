/* The part of macOS's libSystem that the recorder's Darwin sources use, over glibc. It is included before each of them,
 * so they run unchanged with real sockets, shared memory, threads and forks. The cross build checks them against
 * Apple's own headers. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* kernel.c */

typedef int kern_return_t;
typedef unsigned vm_map_t;
typedef uintptr_t vm_address_t, vm_size_t;
typedef uint64_t mach_vm_address_t, mach_vm_size_t;
enum { KERN_SUCCESS, MACH_PORT_NULL = 0, SWITCH_OPTION_DEPRESS = 1, VM_INHERIT_NONE = 2, VM_MEMORY_STACK = 30 };
enum { SOL_LOCAL = -2, LOCAL_PEERPID = 2, SO_NOSIGPIPE = SO_KEEPALIVE, MADV_FREE_REUSABLE = MADV_DONTNEED };
enum { PROC_PIDLISTFDS = 1, PROC_PIDREGIONINFO = 7, PROC_PIDT_SHORTBSDINFO = 13 };
enum { POSIX_SPAWN_SETEXEC = POSIX_SPAWN_USEVFORK };
enum { EVFILT_PROC = -5, EV_ADD = 1, NOTE_EXIT = 1 };

struct proc_fdinfo {
    int32_t proc_fd;
};

struct proc_regioninfo {
    uint64_t pri_address;
    uint32_t pri_user_tag;
};

struct proc_bsdshortinfo {
    uid_t pbsi_uid;
};

struct kevent {
    uintptr_t ident;
    int16_t filter;
    uint16_t flags;
    uint32_t fflags;
};

#define mach_task_self() 259U
#define getprogname() program_invocation_short_name
int proc_pidinfo(pid_t pid, int flavor, uint64_t argument, void *buffer, int size);
int kqueue(void);
int kevent(int queue, const struct kevent *changes, int count, struct kevent *events, int room, const void *timeout);
int getpeereid(int connection, uid_t *user, gid_t *group);
int sysctlbyname(const char *name, void *value, size_t *size, void *new_value, size_t new_size);
int minherit(void *address, size_t size, int inheritance);
kern_return_t vm_allocate(vm_map_t task, vm_address_t *address, vm_size_t size, int flags);
kern_return_t vm_deallocate(vm_map_t task, vm_address_t address, vm_size_t size);
kern_return_t thread_switch(unsigned thread, int option, unsigned milliseconds);
uint64_t clock_gettime_nsec_np(clockid_t clock);
int pthread_threadid_np(const void *thread, uint64_t *id);
void *pthread_get_stackaddr_np(pthread_t thread);
size_t pthread_get_stacksize_np(pthread_t thread);

/* Those that glibc has too, with other behaviour. */
int fake_getsockopt(int fd, int level, int name, void *value, socklen_t *size);
int fake_shm_open(const char *name, int flags, mode_t mode);
int fake_shm_unlink(const char *name);
int fake_fstat(int fd, struct stat *status);
void *fake_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
void fake_arc4random_buf(void *buffer, size_t size);
int fake_pthread_setname_np(const char *name);
int fake_dladdr(const void *address, Dl_info *info);
int fake_posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const *argv, char *const *environment);
int fake_execve(const char *path, char *const *argv, char *const *environment);
void *fake_realloc(void *old_block, size_t size);
#ifndef FAKE_OWN_SOURCE
#define execve fake_execve
#define realloc fake_realloc
#define posix_spawn fake_posix_spawn
#define getsockopt fake_getsockopt
#define shm_open fake_shm_open
#define shm_unlink fake_shm_unlink
#define fstat fake_fstat
#define mmap fake_mmap
#define arc4random_buf fake_arc4random_buf
#define pthread_setname_np fake_pthread_setname_np
#define dladdr fake_dladdr
/* ELF has no segment names. */
#define section(name) section("interpose")
#endif

/* runtime.c: dyld and libmalloc */

#define MH_MAGIC_64 0xfeedfacfU
enum { LC_SEGMENT_64 = 0x19, LC_UUID = 0x1b };

struct mach_header {
    uint32_t magic, cputype, cpusubtype, filetype, ncmds, sizeofcmds, flags;
};

struct mach_header_64 {
    struct mach_header start;
    uint32_t reserved;
};

struct load_command {
    uint32_t cmd, cmdsize;
};

struct segment_command_64 {
    uint32_t cmd, cmdsize;
    char segname[16];
    uint64_t vmaddr, vmsize;
};

struct uuid_command {
    uint32_t cmd, cmdsize;
    uint8_t uuid[16];
};

typedef void fake_image_callback(const struct mach_header *header, intptr_t slide);
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): dyld's
void _dyld_register_func_for_add_image(fake_image_callback *callback);
void _dyld_register_func_for_remove_image(fake_image_callback *callback);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
/* Unloads the program's image and loads it again at the same address, under another path. */
void fake_dyld_replace_program(const char *path);
/* The function that a program gets for this one. */
#define INTERPOSED(function) ((__typeof__(&(function)))fake_dyld_interposed((const void *)(function)))
const void *fake_dyld_interposed(const void *original);

typedef struct malloc_zone {
    size_t (*size)(struct malloc_zone *zone, const void *block);
} malloc_zone_t;
/* As the real one, it reports nothing. */
void malloc_destroy_zone(malloc_zone_t *zone);

/* The zone is ignored. */
void *malloc_zone_malloc(void *zone, size_t size);
void *malloc_zone_calloc(void *zone, size_t count, size_t size);
void *malloc_zone_realloc(void *zone, void *old_block, size_t size);
void *malloc_type_realloc(void *old_block, size_t size, uint64_t type);
void malloc_zone_free(void *zone, void *block);
/* Called between a realloc's release of its old block and its report. Meanwhile the block is the next to be given. */
extern void (*fake_malloc_during_realloc)(void);
/* From how far into it. */
extern size_t fake_malloc_reuse_offset;
/* How often the logger that was there before the recorder has been called. */
extern _Atomic unsigned fake_malloc_earlier_logger_calls;
