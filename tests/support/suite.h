/* What every suite uses. Each test runs in its own process, inside a fresh scratch folder that is also its
 * $VMSNAP_HOME's parent. Processes that it started are ended with it. */
#pragma once

#include <check.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/arena.h"
#include "common/base/units.h"

/* Ends a test file: VMS_SUITE(first_test, second_test, ...) */
#define VMS_SUITE(...)                                           \
    int main(void)                                               \
    {                                                            \
        const TTest *tests[] = {__VA_ARGS__};                    \
        return vms_test_main(__FILE__, tests, VMS_COUNT(tests)); \
    }

int vms_test_main(const char *name, const TTest *const *tests, size_t count);

/* Leaves a test that this machine cannot run. Cases that may skip separately are separate tests, not turns of a loop.
 */
#define SKIP_UNLESS(condition, reason)                           \
    do {                                                         \
        if (!(condition)) {                                      \
            printf("skipped: %s: %s\n", tcase_name(), (reason)); \
            return;                                              \
        }                                                        \
    } while (0)

/* Check's own timeout ends a test whose condition never holds. */
#define WAIT_UNTIL(condition) \
    while (!(condition))      \
    vms_sleep_ns(20 * VMS_MILLISECOND)

/* Asserts that a call which takes `&err` succeeds, and shows the error if not. */
#define ASSERT_OK(call) ck_assert_msg((call), "%s: %s", #call, err.message)

#define ASSERT_CONTAINS(text, part) vms_test_assert_contains(text, part, true, __FILE__, __LINE__)
#define ASSERT_LACKS(text, part) vms_test_assert_contains(text, part, false, __FILE__, __LINE__)
void vms_test_assert_contains(const char *text, const char *part, bool wanted, const char *file, int line);

/* Memory that lasts as long as the test. */
extern struct vms_arena vms_test_arena;
#define FORMAT(...) vms_arena_format(&vms_test_arena, __VA_ARGS__)

/* `size` may be NULL. The text ends with a NUL. */
char *vms_test_read_file(const char *path, size_t *size);
void vms_test_write_file(const char *path, const void *data, size_t size);
/* The absolute path of `name` in the scratch folder. */
char *vms_test_path(const char *name);
