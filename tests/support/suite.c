#include "tests/support/suite.h"

#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/spawn.h"
#include "common/base/text.h"
#include "tests/support/process.h"

enum { TIMEOUT_SECONDS = 120 };

struct vms_arena vms_test_arena;
/* Not under $TMPDIR: macOS's is too long for socket paths, and closed to the other users that some tests become. */
static char suite_folder[] = "/tmp/vmsnap-test-XXXXXX";

static void enter_scratch_folder(void)
{
    char *folder = FORMAT("%s/XXXXXX", suite_folder);
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chmod(folder, 0755), 0);
    ck_assert_int_eq(chdir(folder), 0);
    setenv("VMSNAP_HOME", vms_test_path("home"), 1);
    unsetenv("VMSNAP_AGENT");
    unsetenv("NO_COLOR");
    unsetenv("COLUMNS");
}

static void remove_suite_folder(void)
{
    struct vms_spawn remove = {"rm", ARGV("rm", "-rf", suite_folder), .fds = {VMS_SPAWN_NULL, 1, 2, VMS_SPAWN_NULL}};
    struct vms_error err = {0};
    pid_t pid;
    if (vms_spawn(&remove, &pid, &err))
        vms_wait(pid);
}

int vms_test_main(const char *name, const TTest *const *tests, size_t count)
{
    if (!mkdtemp(suite_folder) || chmod(suite_folder, 0755) != 0) {
        perror(suite_folder);
        return EXIT_FAILURE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    Suite *suite = suite_create(vms_basename(name));
    for (size_t i = 0; i < count; i++) {
        /* A case for each test, so that CK_RUN_CASE=name runs just that one. */
        TCase *test_case = tcase_create(tests[i]->name);
        tcase_set_timeout(test_case, TIMEOUT_SECONDS);
        tcase_add_checked_fixture(test_case, enter_scratch_folder, vms_test_stop_all);
        tcase_add_test(test_case, tests[i]);
        suite_add_tcase(suite, test_case);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    remove_suite_folder();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

void vms_test_assert_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    ck_assert_msg(text && (strstr(text, part) != NULL) == wanted, "%s:%d: \"%.300s\" is %s:\n%.2500s", file, line, part,
                  wanted ? "not in" : "in", text ? text : "(null)");
}

char *vms_test_read_file(const char *path, size_t *size)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer contents = {0};
    struct vms_error err = {0};
    ASSERT_OK(vms_read_file(path, SIZE_MAX / 2, &contents, &err));
    if (size)
        *size = contents.size;
    return vms_arena_copy(&vms_test_arena, contents.data, contents.size);
}

void vms_test_write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(data, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

char *vms_test_path(const char *name)
{
    VMS_AUTO_FREE char *folder = getcwd(NULL, 0);
    return FORMAT("%s/%s", folder, name);
}
