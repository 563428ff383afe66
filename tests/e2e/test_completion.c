#include <signal.h>

#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/pty.h"
#include "tests/support/suite.h"

#define SCRIPTS VMS_SOURCE_DIR "/deploy/completions/"
#define NASTY " $(touch ran) `touch ran`;'\"*!x"
#define CLIENT(...) words_of(RUN_OK(VMCLIENT, "--complete", __VA_ARGS__))
#define AGENT(...) words_of(RUN_OK(VMAGENT, "--complete", __VA_ARGS__))

/* The candidates without their descriptions, each followed by a comma. */
static const char *words_of(char *output)
{
    const char *all = "";
    for (char *line = strtok(output, "\n"); line; line = strtok(NULL, "\n"))
        all = FORMAT("%s%.*s,", all, 1 + (int)strcspn(line + 1, "\t"), line);
    return all;
}

/* Returns the start of its name, which no other process has. */
static const char *start_process_named(const char *ending)
{
    const char *start = FORMAT("odd%dx", (int)getpid()), *link = vms_test_path(FORMAT("%s%s", start, ending));
    ck_assert_int_eq(symlink(TARGET("holder"), link), 0);
    vms_test_await(START(link), "ready ");
    return start;
}

static void store_a_snapshot(void)
{
    RUN_OK(VMCLIENT, "take", vms_test_holder_start(false, 0).pid, "--name", "before-fix");
}

static bool has(const char *program)
{
    return RUN("sh", "-c", "command -v \"$0\"", program).status == 0;
}

static const char *prepare_for_a_shell(void)
{
    setenv("PATH", FORMAT("%s/bin:%s", VMS_BUILD_DIR, getenv("PATH")), 1);
    setenv("HOME", vms_test_path(""), 1);
    setenv("ZDOTDIR", vms_test_path(""), 1);
    setenv("TERM", "xterm", 1);
    vms_test_write_file("saved file.vmsnap", "", 0);
    store_a_snapshot();
    return start_process_named(NASTY);
}

/* Presses Tab in a real line editor. When the line is run, a function shows the words that the program would get. */
static void type_into(const char *const *shell, const char *startup_file, const char *setup)
{
    const char *odd = prepare_for_a_shell();
    const char *startup = FORMAT("%s\nvmclient() { if [ \"$1\" = --complete ]; then command vmclient \"$@\"; "
                                 "else printf '<%%s>' \"$@\"; echo; fi; }\n",
                                 setup);
    vms_test_write_file(startup_file, startup, strlen(startup));
    const char *keys = FORMAT("vmclient tak\t%s\t--with-c\t; vmclient top local:bef\t--by=fun\t; vmclient show sav\t; "
                              "vmclient info %s\\ \\$\t; vmclient regions 'bef\t; exit\n",
                              odd, odd);
    const char *shown = vms_test_run_on_terminal(500, keys, shell).out;
    ASSERT_CONTAINS(shown, FORMAT("<take><%s%s><--with-contents>\n", odd, NASTY));
    ASSERT_CONTAINS(shown, "<top><local:before-fix><--by=function>\n");
    ASSERT_CONTAINS(shown, "<show><saved file.vmsnap>\n");
    ASSERT_CONTAINS(shown, FORMAT("<info><%s%s>\n", odd, NASTY));
    ASSERT_CONTAINS(shown, "<regions><before-fix>\n");
    ck_assert_int_ne(access("ran", F_OK), 0);
}

START_TEST(bash_completes_and_names_stay_text)
{
    type_into(ARGV("bash", "--rcfile", "bashrc", "-i"), "bashrc", ". '" SCRIPTS "vmsnap.bash'");
}
END_TEST

START_TEST(zsh_completes_and_names_stay_text)
{
    SKIP_UNLESS(has("zsh"), "zsh is not installed");
    ck_assert_int_eq(symlink(SCRIPTS "vmsnap.zsh", "_vmsnap"), 0);
    type_into(ARGV("zsh", "-d", "+m", "-i"), ".zshrc", "fpath=($PWD $fpath); autoload compinit; compinit -u -D");
}
END_TEST

START_TEST(fish_completes_and_names_stay_text)
{
    SKIP_UNLESS(has("fish"), "fish is not installed");
    const char *odd = prepare_for_a_shell();
    const char *shown =
        RUN_OK("fish", "--no-config", "-c", "source $argv[1]; for l in $argv[2..]; complete -C $l; end",
               (SCRIPTS "vmsnap.fish"), "vmclient tak", FORMAT("vmclient info %s\\ \\$", odd), "vmclient top local:bef",
               "vmclient top x --by=fun", "vmclient show sav", "vmclient show (touch ran)", "vmagent run vmcli");
    ck_assert_str_eq(words_of(FORMAT("%s", shown)),
                     FORMAT("take,%s%s,local:before-fix,--by=function,saved file.vmsnap,vmclient,", odd, NASTY));
    ck_assert_int_ne(access("ran", F_OK), 0);
}
END_TEST

START_TEST(the_usage_line_says_what_each_word_is)
{
    ck_assert_str_eq(CLIENT("--json", "help", "dow"), "download,");
    ck_assert_str_eq(CLIENT("nonsense", ""), "");
    ck_assert_str_eq(CLIENT("agents", "re"), "remove,");
    ck_assert_str_eq(CLIENT("agents", "add", ""), "");
    ck_assert_str_eq(CLIENT("show", "x", "--metric", ""), "heap,footprint,peak,");
    ck_assert_str_eq(CLIENT("export", "x", "--format", ""), "pprof,massif,folded,sqlite,contents,");
    ck_assert_str_eq(CLIENT("take", "x", "-o", ""), "\tfiles,");
    ck_assert_str_eq(CLIENT("top", "--limit", "3", "x", ""), "");
    ck_assert_str_eq(CLIENT("delete", "a", "b", "./"), "\tfiles,");
    ck_assert_str_eq(AGENT("--qu"), "--quota,");
    ck_assert_str_eq(AGENT("work"), "");
    ASSERT_CONTAINS(AGENT("run", "--", ""), "\tprograms,");
    ck_assert_str_eq(AGENT("run", "ls", "--sta"), "\tfiles,");
}
END_TEST

START_TEST(names_come_from_the_agent_that_the_line_names)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    store_a_snapshot();
    store_a_snapshot();
    ck_assert_str_eq(CLIENT("show", ""), "\tfiles,before-fix,");
    ck_assert_str_eq(CLIENT("--agent=local", "show", ""), "\tfiles,");
    ck_assert_str_eq(CLIENT("--agent", "local", "show", "lab:"), "\tfiles,lab:before-fix,");
    ck_assert_str_eq(CLIENT("ps", "--agent", ""), "local,lab,");
    ck_assert_str_eq(CLIENT("agents", "remove", "la"), "lab,");
    ck_assert_str_eq(AGENT("--state", agent.state, "revoke", ""), "dev,");
    const char *pid = FORMAT("%d", (int)getpid());
    ASSERT_CONTAINS(CLIENT("take", "--by-pid", pid), FORMAT("%s,", pid));

    vms_test_finish(agent.process, SIGTERM);
    ck_assert_str_eq(CLIENT("show", ""), "\tfiles,");
}
END_TEST

START_TEST(a_name_with_control_characters_is_not_offered)
{
    start_process_named("\033[2J");
    start_process_named("\nrm");
    const char *odd = start_process_named("fine");
    ck_assert_str_eq(CLIENT("take", odd), FORMAT("%sfine,", odd));
}
END_TEST

START_TEST(the_man_pages_are_valid_and_have_every_command_and_option)
{
    SKIP_UNLESS(has("mandoc"), "mandoc is not installed");
    const char *const programs[] = {VMAGENT, VMCLIENT};
    for (size_t i = 0; i < VMS_COUNT(programs); i++) {
        const char *source = RUN_OK(programs[i], "--manual");
        vms_test_write_file("page.1", source, strlen(source));
        ck_assert_str_eq(RUN("mandoc", "-T", "lint", "-W", "warning", "page.1").out, "");
        const char *page = RUN_OK("sh", "-c", "mandoc -T ascii -O width=300 page.1 | sed \"s/.$(printf '\\b')//g\"");
        char *rest, *commands = FORMAT("%s", words_of(RUN_OK(programs[i], "--complete", "")));
        for (char *name = strtok_r(commands, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
            ASSERT_CONTAINS(page, FORMAT("\n   %s %s", strrchr(programs[i], '/') + 1, name));
        ASSERT_CONTAINS(page, i ? "-o, --output FILE" : "--quota SIZE");
        ASSERT_LACKS(page, "vmagent worker");
    }
}
END_TEST

VMS_SUITE(bash_completes_and_names_stay_text, zsh_completes_and_names_stay_text, fish_completes_and_names_stay_text,
          the_usage_line_says_what_each_word_is, names_come_from_the_agent_that_the_line_names,
          a_name_with_control_characters_is_not_offered, the_man_pages_are_valid_and_have_every_command_and_option)
