/* The functions that the hooks stand in front of: the definitions that the program would have used without this
 * library. Each is NULL if there is none, and until vms_hooks_prepare. */
#pragma once

#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define VMS_SPAWN_PARAMETERS \
    pid_t *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *, char *const *, char *const *

/* X(name, result, parameters...) */
#define VMS_EACH_FUNCTION(X)                                               \
    X(malloc, void *, size_t)                                              \
    X(calloc, void *, size_t, size_t)                                      \
    X(realloc, void *, void *, size_t)                                     \
    X(free, void, void *)                                                  \
    X(aligned_alloc, void *, size_t, size_t)                               \
    X(memalign, void *, size_t, size_t)                                    \
    X(posix_memalign, int, void **, size_t, size_t)                        \
    X(valloc, void *, size_t)                                              \
    X(pvalloc, void *, size_t)                                             \
    X(free_sized, void, void *, size_t)                                    \
    X(free_aligned_sized, void, void *, size_t, size_t)                    \
    X(mmap, void *, void *, size_t, int, int, int, off_t)                  \
    X(munmap, int, void *, size_t)                                         \
    X(mprotect, int, void *, size_t, int)                                  \
    X(mremap, void *, void *, size_t, size_t, int, ...)                    \
    X(syscall, long, long, ...)                                            \
    X(prctl, int, int, ...)                                                \
    X(pthread_setname_np, int, pthread_t, const char *)                    \
    X(clone, int, int (*)(void *), void *, int, void *, ...)               \
    X(_Fork, pid_t, void)                                                  \
    X(execve, int, const char *, char *const *, char *const *)             \
    X(execvpe, int, const char *, char *const *, char *const *)            \
    X(fexecve, int, int, char *const *, char *const *)                     \
    X(execveat, int, int, const char *, char *const *, char *const *, int) \
    X(posix_spawn, int, VMS_SPAWN_PARAMETERS)                              \
    X(posix_spawnp, int, VMS_SPAWN_PARAMETERS)                             \
    X(system, int, const char *)                                           \
    X(popen, FILE *, const char *, const char *)                           \
    X(_exit, void, int)

/* X(mangled name, parameters, arguments, alignment, whether it throws) */
#define VMS_NEW_FORMS(X, new)                                                                                       \
    X(new##m, (size_t size), (size), 0, true)                                                                       \
    X(new##mRKSt9nothrow_t, (size_t size, const void *tag), (size, tag), 0, false)                                  \
    X(new##mSt11align_val_t, (size_t size, size_t align), (size, align), align, true)                               \
    X(new##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, const void *tag), (size, align, tag), align, \
      false)

/* X(mangled name, parameters, arguments) */
#define VMS_DELETE_FORMS(X, delete)                                                               \
    X(delete##Pv, (void *block), (block))                                                         \
    X(delete##Pvm, (void *block, size_t size), (block, size))                                     \
    X(delete##PvRKSt9nothrow_t, (void *block, const void *tag), (block, tag))                     \
    X(delete##PvSt11align_val_t, (void *block, size_t align), (block, align))                     \
    X(delete##PvmSt11align_val_t, (void *block, size_t size, size_t align), (block, size, align)) \
    X(delete##PvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, const void *tag), (block, align, tag))

#define VMS_EACH_NEW(X) VMS_NEW_FORMS(X, _Znw) VMS_NEW_FORMS(X, _Zna)
#define VMS_EACH_DELETE(X) VMS_DELETE_FORMS(X, _Zdl) VMS_DELETE_FORMS(X, _Zda)

struct vms_next_operator {
    void *function;
    bool in_allocator;
};

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the symbols' names
#define VMS_FUNCTION_MEMBER(name, result, ...) result (*name)(__VA_ARGS__);
#define VMS_OPERATOR_MEMBER(name, ...) struct vms_next_operator name;

struct vms_next {
    VMS_EACH_FUNCTION(VMS_FUNCTION_MEMBER)
    VMS_EACH_NEW(VMS_OPERATOR_MEMBER)
    VMS_EACH_DELETE(VMS_OPERATOR_MEMBER)
};
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

extern struct vms_next vms_next __attribute__((visibility("hidden")));

/* One of them, from the symbols as they are now. `definer` may be NULL. */
void *vms_next_find(const char *name, const struct link_map **definer);
/* Fills vms_next, and returns the image that has its malloc. */
const struct link_map *vms_next_find_all(void);
