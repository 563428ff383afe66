/* The file of `vmagent run -o`: what it may replace, and which processes it covers. */
#include <signal.h>
#include <sys/stat.h>

#include "tests/support/holder.h"
#include "tests/support/recording.h"

#define LAUNCHER TARGET("linux/launcher")
#define STATIC TARGET("linux/parts/static")
#define FILE_NAME "run.vmsnap"
#define RUN_TO_FILE(...) (vms_test_forgo_system_debug_files(), RUN(VMAGENT, "run", "-o", FILE_NAME, __VA_ARGS__))

enum { UNKNOWN = 1, OVER = 3 };

static int peak_budget(const char *size)
{
    return RUN(VMCLIENT, "show", FILE_NAME, "--fail-over", size, "--metric", "peak").status;
}

static int leak_budget(const char *size)
{
    return RUN(VMCLIENT, "leaks", FILE_NAME, "--fail-over", size).status;
}

static const char *why_unknown(void)
{
    return RUN_FAILS(UNKNOWN, VMCLIENT, "show", FILE_NAME, "--fail-over", "1G");
}

static size_t count_processes(void)
{
    return json_array_size(CLIENT_JSON("top", FILE_NAME, "--by", "process", "--limit", "0"));
}

static void write_script(const char *name, const char *text)
{
    vms_test_write_file(name, text, strlen(text));
    chmod(name, 0755);
}

START_TEST(only_an_earlier_snapshot_is_replaced)
{
    RUN_OK("sh", "-ec", "cp \"$0\" prog; ln prog hard; ln -s prog soft; echo true >script; echo text >notes; : >empty",
           LAUNCHER);
    setenv("PATH", FORMAT("%s:%s", vms_test_path("."), getenv("PATH")), 1);
    static const char *const same[][2] = {
        {"prog", "./prog"}, {"hard", "./prog"}, {"soft", "./prog"}, {"prog", "./soft"}, {"./prog", "prog"}};
    for (size_t i = 0; i < VMS_COUNT(same); i++)
        ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "-o", same[i][0], same[i][1], "reap"), "the program itself");
    RUN_OK("cmp", "prog", LAUNCHER);
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "-o", "script", "sh", "script"), "that the program is given");
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "-o", "notes", "true"), "not a snapshot");
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "-o", "made", "cp", "notes", "made"), "made is not written");
    ck_assert_str_eq(RUN_OK("cat", "script", "notes", "made"), "true\ntext\ntext\n");

    vms_test_forgo_system_debug_files();
    RUN_OK(VMAGENT, "run", "-o", "empty", "true");
    RUN_OK(VMAGENT, "run", "-o", "empty", "true");
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", "-o", "empty", "true", "--input=empty"), "that the program is given");
}
END_TEST

START_TEST(budgets_see_through_wrappers)
{
    NEED_TO_READ_OTHERS();
    write_script("script", FORMAT("#!/bin/sh\n%s lose exit\ntrue\n", LAUNCHER));
    write_script("Makefile", "test:\n\t@./script\n");
    unsetenv("MAKEFLAGS");
    static const char *const wrappers[][3] = {{"timeout", "60", "./script"}, {"make", "-s", "test"}};
    for (size_t i = 0; i < VMS_COUNT(wrappers); i++) {
        ck_assert_int_eq(RUN_TO_FILE("--find-leaks", wrappers[i][0], wrappers[i][1], wrappers[i][2]).status, 0);
        ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", FILE_NAME), "0.process.name"), wrappers[i][0]);
        ck_assert_uint_eq(count_processes(), 3);
        ck_assert_int_eq(peak_budget("10M"), OVER);
        ck_assert_int_eq(leak_budget("10M"), OVER);
        ck_assert_int_eq(peak_budget("30M"), 0);
        ck_assert_int_eq(leak_budget("30M"), 0);
    }
}
END_TEST

START_TEST(a_descendant_counts_however_it_ends)
{
    NEED_TO_READ_OTHERS();
    write_script("unrunnable", "#!/absent/sh\n");
    static const struct {
        const char *ending;
        int leaks;
    } cases[] = {{"_exit", OVER}, {"exec", OVER}, {"late", OVER}, {"signal", UNKNOWN}, {"failed-exec", UNKNOWN}};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        RUN_TO_FILE("--find-leaks", "--linger", "1h", "sh", "-c", "\"$0\" lose $1; true", LAUNCHER, cases[i].ending);
        ck_assert_msg(peak_budget("10M") == OVER && peak_budget("30M") == 0 && leak_budget("10M") == cases[i].leaks,
                      "a budget is wrong after %s", cases[i].ending);
    }
}
END_TEST

START_TEST(a_descendant_that_is_not_recorded_fails_budgets_with_the_reason)
{
    write_script("script", FORMAT("#!%s\n", STATIC));
    static const char *const ways[] = {"execv", "vfork", "posix_spawn", "system"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        RUN_TO_FILE(LAUNCHER, "start", ways[i], i % 2 ? "./script" : STATIC);
        ASSERT_CONTAINS(why_unknown(), "is statically linked");
    }
    RUN_TO_FILE("env", "-i", LAUNCHER, "lose", "exit");
    ASSERT_CONTAINS(why_unknown(), "had been cleared");
    RUN_TO_FILE("env", "-u", "VMSNAP_KEEPER", LAUNCHER, "lose", "exit");
    ASSERT_CONTAINS(why_unknown(), "had been cleared");

    write_script("unrunnable", "#!/absent/sh\n");
    ck_assert_int_eq(RUN_TO_FILE("env", "-i", "./unrunnable").status, 127);
    ck_assert_int_eq(peak_budget("10M"), 0);
}
END_TEST

START_TEST(a_descendant_that_never_reports_fails_budgets)
{
    NEED_COMPILER();
    RUN_OK("sh", "-ec",
           "echo 'int main(void) { return 0; }' >a.c; cc -shared -o libgone.so a.c;"
           "cc -o broken a.c -Wl,--no-as-needed ./libgone.so; rm libgone.so");
    static const char *const ways[] = {"execv", "vfork", "posix_spawn", "system"};
    for (size_t i = 0; i < VMS_COUNT(ways); i++) {
        RUN_TO_FILE(LAUNCHER, "start", ways[i], "./broken");
        ASSERT_CONTAINS(why_unknown(), "./broken did not start the recorder");
    }
    RUN_TO_FILE("sh", "-c", "ulimit -f 0; \"$0\" lose exit", LAUNCHER);
    ck_assert_int_ne(peak_budget("10M"), 0);

    struct vms_test_result listed = RUN_TO_FILE("env", "LD_TRACE_LOADED_OBJECTS=1", LAUNCHER);
    ASSERT_CONTAINS(listed.out, "libc.so");
    ASSERT_LACKS(listed.out, "libvmsnap-recorder");
    ck_assert_int_eq(peak_budget("10M"), 0);
}
END_TEST

START_TEST(no_hint_about_a_static_program_leads_to_the_refusal_of_run)
{
    NEED_COMPILER();
    NEED_TO_READ_OTHERS();
    RUN_OK("sh", "-ec",
           "echo 'int puts(const char *), fflush(void *), pause(void);"
           "int main(void) { puts(\"ready\"); fflush(0); return pause(); }' >a.c; cc -static -o waits a.c");
    pid_t pid = vms_test_ready(START("./waits"))->pid;
    const char *texts[] = {RUN_OK(VMCLIENT, "take", FORMAT("%d", pid), "-o", FILE_NAME),
                           RUN_FAILS(UNKNOWN, VMCLIENT, "show", FILE_NAME, "--fail-over", "1G", "--metric", "peak"),
                           RUN_FAILS(UNKNOWN, VMCLIENT, "top", FILE_NAME, "--by", "thread")};
    for (size_t i = 0; i < VMS_COUNT(texts); i++) {
        ASSERT_CONTAINS(texts[i], "link it dynamically");
        ASSERT_LACKS(texts[i], "vmagent run");
    }
}
END_TEST

START_TEST(a_descendant_in_another_namespace_is_listed_or_fails_budgets)
{
    SKIP_UNLESS(RUN("unshare", "-npf", "true").status == 0, "namespaces take privileges");
    RUN_TO_FILE("unshare", "-pf", LAUNCHER, "lose", "exit");
    ck_assert_int_eq(peak_budget("10M"), OVER);
    RUN_TO_FILE("unshare", "-n", LAUNCHER, "lose", "exit");
    ASSERT_CONTAINS(why_unknown(), "network namespace");
}
END_TEST

START_TEST(a_descendant_that_does_not_end_is_shown_as_it_is_and_fails_budgets)
{
    struct vms_test_result result = RUN_TO_FILE(
        "--linger", "10ms", "sh", "-c", "mkfifo started never; sh -c 'echo $$ >started; : <never' & cat started");
    ck_assert_int_eq(kill((pid_t)strtol(result.out, NULL, 10), SIGKILL), 0);
    ck_assert_int_eq(result.status, 0);
    ASSERT_CONTAINS(result.err, "1 process was still running");
    ASSERT_CONTAINS(why_unknown(), "still running");
}
END_TEST

START_TEST(none_of_many_short_processes_is_lost_while_vmagent_is_behind)
{
    const char *script = "kill -STOP $PPID; sh -c 'sleep 0.5; kill -CONT $0' $PPID & i=0\n"
                         "while [ $i -lt 200 ]; do /bin/true; i=$((i + 1)); done; wait";
    ck_assert_int_eq(RUN_TO_FILE("sh", "-c", script).status, 0);
    ck_assert_uint_eq(count_processes(), 200 + 3);
    ck_assert_int_eq(peak_budget("1M"), 0);
}
END_TEST

VMS_SUITE(only_an_earlier_snapshot_is_replaced, budgets_see_through_wrappers, a_descendant_counts_however_it_ends,
          a_descendant_that_is_not_recorded_fails_budgets_with_the_reason,
          a_descendant_that_never_reports_fails_budgets, no_hint_about_a_static_program_leads_to_the_refusal_of_run,
          a_descendant_in_another_namespace_is_listed_or_fails_budgets,
          a_descendant_that_does_not_end_is_shown_as_it_is_and_fails_budgets,
          none_of_many_short_processes_is_lost_while_vmagent_is_behind)
