/* The scripts that judge the tests and the benchmarks must be able to fail. */
#include <sys/stat.h>

#include "tests/support/process.h"
#include "tests/support/suite.h"

static struct vms_test_result benchmark(const char *commands)
{
    return RUN("bash", "-c", FORMAT(". '%s/tests/bench/common.sh'; %s; echo finished", VMS_SOURCE_DIR, commands));
}

START_TEST(a_benchmark_that_meets_its_targets_succeeds)
{
    struct vms_test_result result = benchmark("row a \"$(calc '(7 - 1) / (2 * 2^1)')\" '<=' 1.5 why; row b 1e2 '>=' 95;"
                                              "row c \"$(calc '(-1 < 0.01 ? 0.01 : -1) ^ (1 / 2)')\" '<=' 0.25");
    ck_assert_int_eq(result.status, 0);
    ASSERT_CONTAINS(result.out, " 1.50  <= 1.5     ok     why\n");
    ASSERT_CONTAINS(result.out, " 100.00  >= 95      ok");
    ASSERT_CONTAINS(result.out, " 0.10  <= 0.25    ok");
}
END_TEST

START_TEST(a_miss_fails_the_benchmark_after_the_other_rows)
{
    static const char *const misses[] = {"row a 10.001 '<=' 10", "row a 9 '>=' 10", "(row a 11 '<=' 10) | cat"};
    for (size_t i = 0; i < VMS_COUNT(misses); i++) {
        struct vms_test_result result = benchmark(misses[i]);
        ck_assert_msg(result.status == 1, "%s", misses[i]);
        ASSERT_CONTAINS(result.out, "MISSED \nfinished");
    }
    ck_assert_int_eq(benchmark("exit 3").status, 3);
}
END_TEST

START_TEST(a_row_without_a_figure_is_an_error)
{
    static const char *const values[] = {"",
                                         "null",
                                         "-nan",
                                         "inf",
                                         "1 2",
                                         "3 ms",
                                         "$(calc ' - 3')",
                                         "$(calc 'null / 3')",
                                         "$(calc '1 +  - 3')",
                                         "$(calc '1 / 0')",
                                         "$(calc '0 / 0')",
                                         "$(calc '( - 1) / 2')"};
    for (size_t i = 0; i < VMS_COUNT(values); i++) {
        struct vms_test_result result = benchmark(FORMAT("row stall \"%s\" '<=' 10", values[i]));
        ck_assert_msg(result.status == 1, "\"%s\" passes", values[i]);
        ASSERT_CONTAINS(result.out, " ?  <= 10      ERROR");
        ASSERT_CONTAINS(result.err, "stall: cannot compare");
    }
}
END_TEST

/* Runs a suite of that name, in which one of two tests skips. */
static struct vms_test_result run_skipping(const char *strict, const char *suite, const char *reason)
{
    const char *script =
        FORMAT("#!/bin/sh\ncat <<'END'\nskipped: second: %s\n100%%: Checks: 2, Failures: 0, Errors: 0\nEND\n", reason);
    vms_test_write_file(suite, script, strlen(script));
    ck_assert_int_eq(chmod(suite, 0755), 0);
    setenv("VMSNAP_STRICT", strict, 1);
    struct vms_test_result result = RUN(VMS_SOURCE_DIR "/tests/run.sh", "1", vms_test_path(suite));
    ASSERT_CONTAINS(result.out, "1 passed, 0 failed, 1 skipped");
    return result;
}

START_TEST(a_strict_run_allows_only_the_listed_skips)
{
    const char *listed = "it changes the machine: run `make test-yama`";
    ck_assert_int_eq(run_skipping("0", "test_any", "zsh is not installed").status, 0);
    ck_assert_int_eq(run_skipping("1", "test_machine_settings", listed).status, 0);
    ck_assert_int_eq(run_skipping("1", "test_any", "VMSNAP_SAMPLES names no folder of real output").status, 0);
    ck_assert_int_eq(run_skipping("1", "test_any", listed).status, 1);
    struct vms_test_result result = run_skipping("1", "test_machine_settings", "zsh is not installed");
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out, "may not skip:\n    test_machine_settings: second: zsh is not installed\n");
}
END_TEST

VMS_SUITE(a_benchmark_that_meets_its_targets_succeeds, a_miss_fails_the_benchmark_after_the_other_rows,
          a_row_without_a_figure_is_an_error, a_strict_run_allows_only_the_listed_skips)
