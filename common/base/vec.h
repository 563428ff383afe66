/* A typed growable array; zeroed is empty. Growing moves the items. The macros evaluate `vec` more than once. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define VMS_VEC(type)                                         \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity;                               \
    }

#define vms_vec_reserve(vec, wanted)                                                                           \
    ((wanted) > (vec)->capacity                                                                                \
         ? (void)((vec)->items = vms_vec_grow((vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items)) \
         : (void)0)

/* Variadic, so that the value can be a compound literal. The value must not depend on the vector's count. */
#define vms_vec_push(vec, ...) \
    (vms_vec_reserve(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (void)(vec)->count++)

#define vms_vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define vms_vec_deinit(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* Declares `item` as a pointer to each item in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define VMS_EACH(item, vec) \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* For a local vector: `VMS_AUTO_VEC VMS_VEC(int) numbers = {0};` */
#define VMS_AUTO_VEC __attribute__((cleanup(vms_vec_release)))

/* The new room is not cleared. */
void *vms_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) __attribute__((returns_nonnull));
void vms_vec_release(void *vec);

/* For comparison functions: -1, 0 or 1. */
#define VMS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
