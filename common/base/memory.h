/* Allocation that cannot fail (running out ends the program with a message), and release at the end of a scope. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "common/base/error.h"

#define VMS_COUNT(array) (sizeof(array) / sizeof *(array))
#define VMS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define VMS_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Initialise such a variable where it is declared, and never `goto` past one. */
#define VMS_SCOPED(release) __attribute__((cleanup(release), unused))
/* For a pointer from any function below. */
#define VMS_AUTO_FREE VMS_SCOPED(vms_free_pointee)
/* Defines TYPE_release over TYPE_destroy, for `VMS_SCOPED(TYPE_release) struct TYPE *x`. */
#define VMS_DEFINE_RELEASE(type)                             \
    static inline void type##_release(struct type **pointer) \
    {                                                        \
        type##_destroy(*pointer);                            \
    }

/* Zeroed. */
void *vms_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *vms_realloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* NULL stays NULL. */
char *vms_strdup(const char *text);
char *vms_format(const char *format, ...) VMS_PRINTF(1) __attribute__((returns_nonnull));
void vms_free_pointee(void *pointer);
