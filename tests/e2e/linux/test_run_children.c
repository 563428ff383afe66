/* A recorded program starts other programs, and waits for them, as it would without the recorder. */
#include <sys/stat.h>

#include "tests/support/recording.h"

#define LAUNCHER TARGET("linux/launcher")

static const char *const ways[] = {"execve",       "execv",  "execvp",   "execvpe", "execl",
                                   "execlp",       "execle", "execveat", "vfork",   "posix_spawn",
                                   "posix_spawnp", "system", "popen",    "fexecve", "posix_spawn-elsewhere"};

/* The program prints "ok", and what was preloaded. False if this machine cannot build or run it. */
static bool build(const char *name, const char *first_flag, const char *second_flag)
{
    static const char source[] = "#include <stdio.h>\n#include <stdlib.h>\n"
                                 "int main(void) { char *p = getenv(\"LD_PRELOAD\"); free(malloc(9));\n"
                                 "return printf(\"ok %s\", p ? p : \"\") < 0; }\n";
    vms_test_write_file("ok.c", source, strlen(source));
    return RUN("env", "cc", first_flag, second_flag, "-o", name, "ok.c").status == 0 &&
           RUN(FORMAT("./%s", name)).status == 0;
}

static void assert_undisturbed(struct vms_test_result result, const char *how)
{
    ck_assert_msg(!result.status && !strcmp(result.out, "ok ") && !*result.err, "%s: status %d, \"%s\", \"%s\"", how,
                  result.status, result.out, result.err);
}

START_TEST(a_sanitized_child_runs_however_it_is_started)
{
    SKIP_UNLESS(build("asan", "-fsanitize=address", "-O0"), "AddressSanitizer does not work here");
    setenv("PATH", FORMAT("/absent:%s", vms_test_path(".")), 1);
    for (size_t i = 0; i < VMS_COUNT(ways); i++)
        assert_undisturbed(RUN(VMAGENT, "run", LAUNCHER, "start", ways[i], "asan"), ways[i]);
    const char *through_loader = "PATH=/usr/bin:/bin; $(ldd ./asan | grep -o '/[^ ]*/ld-[^ ]*') --inhibit-cache "
                                 "--library-path /absent ./asan";
    assert_undisturbed(RUN(VMAGENT, "run", "/bin/sh", "-c", through_loader), "the loader");
}
END_TEST

static void assert_sanitized_program_runs(const char *sanitizer, const char *flag)
{
    SKIP_UNLESS(build("sanitized", sanitizer, flag), "the sanitizer does not work here");
    assert_undisturbed(RUN(VMAGENT, "run", "sh", "-c", "./sanitized"), sanitizer);
    struct vms_test_result result = RUN(VMAGENT, "run", "-o", "run.vmsnap", "./sanitized");
    ck_assert_int_eq(result.status, 0);
    ck_assert_str_eq(result.out, "ok ");
    ASSERT_CONTAINS(result.err, "running it without the recorder");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "run.vmsnap", "--fail-over", "1G"), "uses a sanitizer");
}

START_TEST(thread_sanitizer_runs_as_a_child_and_as_the_program)
{
    assert_sanitized_program_runs("-fsanitize=thread", "-O0");
}
END_TEST

START_TEST(leak_sanitizer_runs_as_a_child_and_as_the_program)
{
    assert_sanitized_program_runs("-fsanitize=leak", "-O0");
}
END_TEST

START_TEST(static_address_sanitizer_runs_as_a_child_and_as_the_program)
{
    assert_sanitized_program_runs("-fsanitize=address", "-static-libasan");
}
END_TEST

/* Its runtime is always linked in, and starts unlike the others. */
START_TEST(memory_sanitizer_is_recognised)
{
    NEED_COMPILER();
    ck_assert(build("plain", "-O0", "-O0"));
    SKIP_UNLESS(RUN("sh", "-c", "clang -fsanitize=memory -s -o msan ok.c && ./msan").status == 0,
                "MemorySanitizer does not work here");
    assert_undisturbed(RUN(VMAGENT, "run", "sh", "-c", "./msan"), "a child");
    ASSERT_CONTAINS(RUN(VMAGENT, "run", "./msan").err, "uses a sanitizer");
}
END_TEST

static const char *loader_of(const char *program)
{
    return RUN_OK("sh", "-c", "ldd \"$0\" | grep -o '/[^ ]*/ld-[^ ]*' | tr -d '\\n'", program);
}

START_TEST(run_examines_the_program_that_it_starts_through_the_loader)
{
    SKIP_UNLESS(build("asan", "-fsanitize=address", "-O0"), "AddressSanitizer does not work here");
    ck_assert(build("plain", "-O0", "-O0"));
    const char *loader = loader_of("./asan");
    const char *runtime = RUN_OK("sh", "-c", "ldd ./asan | awk '/libasan/ { printf \"%s\", $3 }'");
    struct vms_test_result results[] = {RUN(VMAGENT, "run", "--", loader, "--argv0", "name", "./asan"),
                                        RUN(VMAGENT, "run", "--", loader, "--preload", runtime, "./plain")};
    for (size_t i = 0; i < VMS_COUNT(results); i++) {
        ck_assert_int_eq(results[i].status, 0);
        ck_assert_str_eq(results[i].out, "ok ");
        ASSERT_CONTAINS(results[i].err, "uses a sanitizer");
    }
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "run", loader, TARGET("linux/parts/static")), "statically linked");
}
END_TEST

START_TEST(a_program_that_the_loader_ran_has_its_own_symbols_after_its_end)
{
    vms_test_forgo_system_debug_files();
    RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", loader_of(LAUNCHER), LAUNCHER, "lose", "exit");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "run.vmsnap"), "lose_blocks");
}
END_TEST

START_TEST(a_child_that_can_be_recorded_is_however_it_is_started)
{
    NEED_COMPILER();
    ck_assert(build("plain", "-O0", "-O0"));
    for (size_t i = 0; i < VMS_COUNT(ways); i++)
        ASSERT_CONTAINS(RUN_OK(VMAGENT, "run", LAUNCHER, "start", ways[i], "./plain"), "libvmsnap-recorder.so");
}
END_TEST

/* Programs did so before the C library had the function. */
START_TEST(a_program_or_its_library_may_implement_execveat_with_syscall)
{
    NEED_COMPILER();
    static const char own[] = "#include <sys/syscall.h>\nlong syscall(long, ...);\n"
                              "int execveat(int d, char *p, char **a, char **e, int f)\n"
                              "{ return syscall(SYS_execveat, d, p, a, e, f); }\n";
    static const char caller[] = "int execveat(int, char *, char **, char **, int);\n"
                                 "int main(int n, char **a, char **e) { return execveat(-100, a[1], a + 1, e, 0); }\n";
    vms_test_write_file("own.c", own, strlen(own));
    vms_test_write_file("caller.c", caller, strlen(caller));
    RUN_OK("sh", "-ec",
           "cc own.c caller.c -o inside; cc -shared -fPIC own.c -o own.so; cc caller.c ./own.so -o beside");
    vms_test_forgo_system_debug_files();
    static const char *const programs[] = {"./inside", "./beside"};
    for (size_t i = 0; i < VMS_COUNT(programs); i++) {
        ck_assert_str_eq(RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", programs[i], "/bin/echo", "ok"), "ok\n");
        RUN_OK(VMCLIENT, "show", "run.vmsnap", "--fail-over", "1G");
    }
}
END_TEST

START_TEST(the_loader_has_nothing_to_say_in_a_chroot)
{
    SKIP_UNLESS(geteuid() == 0, "chroot takes root");
    ck_assert(build("plain", "-O0", "-O0"));
    RUN_OK("sh", "-ec",
           "mkdir root; cp plain root; cp -L --parents /bin/sh $(ldd plain /bin/sh | grep -o '[[:space:]]/[^ ]*' | "
           "sort -u) root");
    for (size_t i = 0; i < VMS_COUNT(ways); i++)
        assert_undisturbed(RUN(VMAGENT, "run", LAUNCHER, "start", ways[i], "./plain", "root"), ways[i]);

    vms_test_forgo_system_debug_files();
    RUN_OK(VMAGENT, "run", "-o", "run.vmsnap", LAUNCHER, "start", "execv", "./plain", "root");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "run.vmsnap", "--fail-over", "1G"), "as in a chroot");
}
END_TEST

START_TEST(other_preloaded_libraries_stay_when_the_recorder_goes)
{
    SKIP_UNLESS(build("lsan", "-fsanitize=leak", "-O0"), "LeakSanitizer does not work here");
    const char *script = "LD_PRELOAD=\"libm.so.6 $LD_PRELOAD:libdl.so.2\" ./lsan";
    ck_assert_str_eq(RUN_OK(VMAGENT, "run", "sh", "-c", script), "ok libm.so.6:libdl.so.2");
}
END_TEST

START_TEST(the_first_process_of_a_namespace_reaps_only_its_own_children)
{
    SKIP_UNLESS(RUN("unshare", "-pf", "--mount-proc", "true").status == 0, "a pid namespace takes privileges");
    ck_assert_str_eq(RUN_OK("unshare", "-pf", "--kill-child", "--mount-proc", VMAGENT, "run", LAUNCHER, "reap"),
                     "reaped 3 as 1\n");
    vms_test_forgo_system_debug_files();
    struct vms_test_result result = RUN("unshare", "-pf", "--kill-child", "--mount-proc", VMAGENT, "run", "-o",
                                        "run.vmsnap", "--linger", "1h", LAUNCHER, "reap");
    ck_assert_int_eq(result.status, 0);
    ASSERT_CONTAINS(result.out, "reaped 3 ");
}
END_TEST

START_TEST(a_subreaper_reaps_only_its_own_children_and_has_a_keeper)
{
    ASSERT_CONTAINS(RUN_OK(LAUNCHER, "subreaper", VMAGENT, "run", LAUNCHER, "reap"), "reaped 3 ");
    vms_test_forgo_system_debug_files();
    ck_assert_str_eq(RUN_OK(LAUNCHER, "subreaper", VMAGENT, "run", TARGET("self_portrait"), "between", "kept"), "0 ");
}
END_TEST

START_TEST(a_program_that_cannot_start_gives_a_shells_status)
{
    static const struct {
        const char *name, *text;
        size_t size;
        mode_t mode;
    } files[] = {{"data", "true\n", 5, 0644},
                 {"orphan", "#!/absent/sh\n", 13, 0755},
                 {"noise", "\1\0\2\n", 4, 0755},
                 {"stump", "\177ELF\2\1\1", 7, 0755},
                 {"bare", "exit 5\n", 7, 0755}};
    static const struct {
        const char *program, *reason;
        int status;
    } cases[] = {{"no-such-program", "no program 'no-such-program'", 127},
                 {"./absent", "./absent", 127},
                 {"./orphan", "interpreter", 127},
                 {"./", "not an executable file", 126},
                 {"./data", "not an executable file", 126},
                 {"data", "not an executable file", 126},
                 {"./noise", "neither a program", 126},
                 {"./stump", "cut short", 126}};
    for (size_t i = 0; i < VMS_COUNT(files); i++) {
        vms_test_write_file(files[i].name, files[i].text, files[i].size);
        chmod(files[i].name, files[i].mode);
    }
    setenv("PATH", vms_test_path("."), 1);
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        ASSERT_CONTAINS(RUN_FAILS(cases[i].status, VMAGENT, "run", cases[i].program), cases[i].reason);
        ASSERT_CONTAINS(RUN_FAILS(cases[i].status, VMAGENT, "run", "-o", "run.vmsnap", cases[i].program),
                        cases[i].reason);
    }
    ck_assert_int_ne(access("run.vmsnap", F_OK), 0);
    ck_assert_int_eq(RUN(VMAGENT, "run", "./bare").status, 5);
}
END_TEST

VMS_SUITE(memory_sanitizer_is_recognised, a_program_or_its_library_may_implement_execveat_with_syscall,
          run_examines_the_program_that_it_starts_through_the_loader,
          a_program_that_the_loader_ran_has_its_own_symbols_after_its_end, a_sanitized_child_runs_however_it_is_started,
          thread_sanitizer_runs_as_a_child_and_as_the_program, leak_sanitizer_runs_as_a_child_and_as_the_program,
          static_address_sanitizer_runs_as_a_child_and_as_the_program,
          a_child_that_can_be_recorded_is_however_it_is_started, the_loader_has_nothing_to_say_in_a_chroot,
          other_preloaded_libraries_stay_when_the_recorder_goes,
          the_first_process_of_a_namespace_reaps_only_its_own_children,
          a_subreaper_reaps_only_its_own_children_and_has_a_keeper, a_program_that_cannot_start_gives_a_shells_status)
