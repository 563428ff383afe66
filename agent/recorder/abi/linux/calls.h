/* Every system call that the library makes beyond those of the dynamic loader, with the arguments that a seccomp filter
 * is likely to look at. Made with just these arguments, each fails or does nothing. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* How many of the process's seccomp filters are known to tolerate these calls, in VMS_FILTERS_DIGITS decimal digits. */
#define VMS_FILTERS_VARIABLE "VMSNAP_FILTERS"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

enum { VMS_FILTERS_DIGITS = 4, VMS_CALL_ARGUMENTS = 6 };

/* The number of filters that this part of a status file in /proc gives, or `otherwise`. Before Linux 5.9 it tells only
 * whether there are any, as it does in strict mode. */
static inline unsigned long vms_filters_in_status(const char *text, unsigned long otherwise)
{
    static const char mode_key[] = "\nSeccomp:\t", count_key[] = "\nSeccomp_filters:\t";
    const char *mode = strstr(text, mode_key), *count = strstr(text, count_key);
    unsigned long number = count ? strtoul(count + strlen(count_key), NULL, 10) : 0;
    return number ? number : mode ? mode[strlen(mode_key)] != '0' : otherwise;
}

struct vms_call {
    long number;
    long arguments[VMS_CALL_ARGUMENTS];
};

static const struct vms_call vms_keeper_calls[] = {
    {SYS_getpid, {0}},
    {SYS_socket, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK}},
    {SYS_connect, {-1}},
    {SYS_getsockopt, {-1, SOL_SOCKET, SO_PEERCRED}},
    {SYS_sendmsg, {-1, 0, MSG_NOSIGNAL}},
    {SYS_recvmsg, {-1, 0, MSG_CMSG_CLOEXEC}},
#ifdef SYS_poll
    {SYS_poll, {0}},
#else
    {SYS_ppoll, {0, 1}},
#endif
    {SYS_clock_nanosleep, {0}},
    {SYS_close, {-1}},
};

static const struct vms_call vms_other_calls[] = {
    /* The table */
    {SYS_memfd_create, {0, MFD_CLOEXEC | MFD_ALLOW_SEALING}},
    {SYS_ftruncate, {-1}},
    {SYS_fcntl, {-1, F_ADD_SEALS}},
    {SYS_prlimit64, {0, RLIMIT_FSIZE}},
    {SYS_mmap, {0, 0, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, -1}},
    {SYS_mremap, {0}},
    {SYS_msync, {0, 0, MS_ASYNC}},
    {SYS_madvise, {0, 0, MADV_DONTDUMP}},
    {SYS_madvise, {0, 0, MADV_DONTFORK}},
    {SYS_madvise, {0, 0, MADV_DONTNEED}},
    {SYS_madvise, {0, 0, MADV_NOHUGEPAGE}},
    {SYS_madvise, {0, 0, MADV_POPULATE_WRITE}},
    {SYS_madvise, {0, 0, MADV_RANDOM}},
    {SYS_madvise, {0, 0, MADV_WIPEONFORK}},
    /* Yama */
    {SYS_prctl, {PR_SET_PTRACER, INT_MAX}},
    /* Threads and stacks */
    {SYS_rt_sigprocmask, {-1}},
    {SYS_rt_sigprocmask, {SIG_SETMASK}},
    {SYS_gettid, {0}},
    {SYS_prctl, {PR_GET_NAME}},
    {SYS_readlinkat, {AT_FDCWD}},
    {SYS_getcwd, {0}},
    {SYS_sched_yield, {0}},
    /* The hooks on exec, and the count of descendants */
    {SYS_openat, {AT_FDCWD, 0, O_RDONLY | O_CLOEXEC}},
    {SYS_pread64, {-1}},
    {SYS_fstat, {-1}},
    {SYS_newfstatat, {-1}},
    {SYS_fstatfs, {-1}},
    {SYS_fgetxattr, {-1}},
    {SYS_faccessat, {AT_FDCWD}},
    {SYS_getuid, {0}},
    {SYS_geteuid, {0}},
    {SYS_getgid, {0}},
    {SYS_getegid, {0}},
    {SYS_getppid, {0}},
    {SYS_prctl, {PR_GET_NO_NEW_PRIVS}},
    {SYS_nanosleep, {0}},
    {SYS_shmat, {-1}},
    {SYS_shmdt, {0}},
};
