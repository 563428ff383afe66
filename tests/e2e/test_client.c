/* The commands that talk to an agent, mostly the embedded one. */
#include <glob.h>
#include <signal.h>

#include "common/base/units.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/ordinary_user.h"
#include "tests/support/pty.h"
#include "tests/support/suite.h"

#define SOME_KEY "SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU"
#define OTHER_KEY "SHA256:LXEWQrcmsEQBYnyp+6wy9chTD7GQPMTbAiWHF5IaSIE"

/* Returns its pid. */
static const char *start_shell(void)
{
    struct vms_test_process *shell = START("sh", "-c", "echo ready; read line");
    vms_test_await(shell, "ready");
    return FORMAT("%d", (int)shell->pid);
}

static size_t count_files(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static size_t count_stored(void)
{
    return json_array_size(CLIENT_JSON("list"));
}

START_TEST(ps_and_info_describe_a_process)
{
    setenv("MARK", "x\033y", 1);
    const char *pid = start_shell();
    json_t *rows = CLIENT_JSON("ps", pid);
    ck_assert_uint_eq(vms_test_number(rows, "0.pid"), strtoull(pid, NULL, 10));
    ck_assert_str_eq(vms_test_text(rows, "0.agent"), "local");
    ck_assert(json_is_false(vms_test_at(rows, "0.recorded")));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "ps", "no-such-program"), "No process");

    rows = CLIENT_JSON("info", "--by-pid", pid);
    ck_assert_str_eq(vms_test_text(rows, "0.argv.1"), "-c");
    ck_assert_uint_eq(json_array_size(vms_test_at(rows, "0.threads")), 1);
    ck_assert(json_is_null(vms_test_at(rows, "0.environment")));
    pid = vms_test_holder_start(false, 0).pid; /* macOS withholds the environment of its own programs */
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "info", pid, "--env"), "MARK=x\\x1by\n");
}
END_TEST

START_TEST(whether_a_hidden_process_is_recorded_is_unknown)
{
    vms_test_become_ordinary_user();
    SKIP_UNLESS(!vms_test_text(CLIENT_JSON("info", "1"), "0.path"), "process 1 is not hidden");
    ck_assert(json_is_null(vms_test_at(CLIENT_JSON("info", "1"), "0.recorded")));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "info", "1"), "Recorded    ?");
}
END_TEST

START_TEST(a_state_folder_that_cannot_be_made_names_the_way_to_choose_another)
{
    RUN_OK("ln", "-s", "absent", "link");
    ASSERT_CONTAINS(RUN_FAILS(1, "env", "VMSNAP_HOME=link/home", VMCLIENT, "list"), "set VMSNAP_HOME");
}
END_TEST

START_TEST(a_process_is_given_exactly_once)
{
    RUN_FAILS(2, VMCLIENT, "take");
    RUN_FAILS(2, VMCLIENT, "take", "a", "--by-pid", "1");
    RUN_FAILS(2, VMCLIENT, "take", "--by-pid", "one");
    RUN_FAILS(2, VMCLIENT, "take", "a", "--name", "42");
    json_t *report = vms_test_json_lines(RUN(VMCLIENT, "--json", "take", "no-such-program").err);
    ck_assert_str_eq(vms_test_text(report, "0.error.code"), "PROCESS_SELECTOR_NO_MATCH");
    ck_assert_str_eq(vms_test_text(report, "0.error.agent"), "local");
}
END_TEST

START_TEST(a_download_equals_the_file_that_take_wrote)
{
    const char *pid = start_shell();
    const char *ref = vms_test_text(CLIENT_JSON("take", pid, "-o", "taken"), "0.ref");
    RUN_OK(VMCLIENT, "download", ref, "-o", "fetched");
    RUN_OK("cmp", "taken", "fetched");

    json_t *rows = CLIENT_JSON("take", pid, "--no-store", "-o", "unstored");
    ck_assert(json_is_null(vms_test_at(rows, "0.id")));
    ck_assert_str_eq(vms_test_text(rows, "0.ref"), "unstored");
    ck_assert_uint_eq(count_stored(), 1);
}
END_TEST

START_TEST(a_name_is_a_series_of_one_program)
{
    const char *pid = start_shell();
    uint64_t first = vms_test_number(CLIENT_JSON("take", pid, "--name", "run"), "0.id");
    uint64_t second = vms_test_number(CLIENT_JSON("take", pid, "--name", "run"), "0.id");
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("show", "run@0"), "0.id"), first);
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("show", "local:run@-1"), "0.id"), second);
    RUN_OK(VMCLIENT, "download", "run", "-o", "both");
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("show", "both"), "1.id"), second);

    const char *cat = FORMAT("%d", (int)START("cat")->pid);
    ASSERT_CONTAINS(RUN(VMCLIENT, "take", cat, "--name", "run").err, "write 'run=cat'");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "run"), "different programs: cat (local:3)");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list", pid)), 2);

    ck_assert_str_eq(RUN(VMCLIENT, "watch", cat, "--name", "run", "--count", "1").err, "");
    ASSERT_CONTAINS(RUN(VMCLIENT, "watch", pid, "--name", "run", "--count", "1").err, "also covers cat");
    ASSERT_CONTAINS(RUN(VMCLIENT, "--agent=local,", "take", cat, "--name", "run").err, "write 'run=cat'");
    ck_assert_uint_eq(vms_test_number(CLIENT_JSON("show", "local:run=cat@1"), "0.id"), 4);
    RUN_OK(VMCLIENT, "growth", "run=cat");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "growth", "run=dog"), "of dog is named");
    RUN_FAILS(1, VMCLIENT, "delete", "run");
    RUN_FAILS(1, VMCLIENT, "delete", "run@0", "--series");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("delete", "run", "--series")), 6);
}
END_TEST

START_TEST(a_word_that_is_a_file_and_a_name_must_be_spelled_out)
{
    RUN_OK(VMCLIENT, "take", start_shell(), "--name", "twin", "-o", "twin");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "show", "twin"), "./twin for the file, or local:twin");
    ck_assert_ptr_null(vms_test_text(CLIENT_JSON("show", "./twin"), "0.agent"));
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "local:twin"), "0.agent"), "local");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "twni"), "no file has that name");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "99"), "id 99");
}
END_TEST

START_TEST(ones_own_snapshots_come_first)
{
    const char *pid = start_shell();
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "take", pid, "--name", "run");
    vms_test_agent_allow(&agent, vms_test_become_client(&agent, vms_test_path("ann")), "ann", NULL);
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "run"), "0.owner"), "dev");
    RUN_OK(VMCLIENT, "take", pid, "--name", "run");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "run"), "0.owner"), "ann");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "lab:dev/run"), "0.owner"), "dev");

    vms_test_agent_allow(&agent, vms_test_become_client(&agent, vms_test_path("bob")), "bob", NULL);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "show", "run"), "OWNER/NAME");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("prune", "--older-than", "0s")), 0);
}
END_TEST

START_TEST(a_mistake_deletes_nothing)
{
    const char *pid = start_shell();
    for (int i = 0; i < 3; i++)
        RUN_OK(VMCLIENT, "take", pid, "--name", "run", "-o", "copy");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "delete", "run"), "--series");
    RUN_FAILS(1, VMCLIENT, "delete", "1", "99");
    RUN_FAILS(2, VMCLIENT, "delete", "1", "copy");
    ck_assert_uint_eq(count_stored(), 3);
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("delete", "run@0", "1")), 1);
    RUN_OK(VMCLIENT, "delete", "run", "--series");
    ck_assert_uint_eq(count_stored(), 0);
}
END_TEST

START_TEST(prune_deletes_only_what_is_old_and_never_on_a_dry_run)
{
    RUN_OK(VMCLIENT, "take", start_shell());
    RUN_FAILS(2, VMCLIENT, "prune");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "prune", "--older-than", "1h"), "None of your snapshots");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "prune", "--older-than", "1ns", "--dry-run"), "Would delete local:1");
    ck_assert_uint_eq(count_stored(), 1);
    json_t *rows = CLIENT_JSON("prune", "--older-than", "1ns");
    ck_assert(json_is_true(vms_test_at(rows, "0.deleted")));
    ck_assert_uint_eq(count_stored(), 0);
}
END_TEST

START_TEST(a_failed_output_leaves_nothing_and_harms_nothing)
{
    const char *pid = start_shell();
    RUN_FAILS(1, VMCLIENT, "take", pid, "-o", "absent/file");
    RUN_FAILS(1, VMCLIENT, "take", pid, "-o", ".");
    RUN_FAILS(1, VMCLIENT, "take", pid, "-o", FORMAT("%0300d", 1));
    ck_assert_uint_eq(count_stored(), 0);

    vms_test_write_file("kept", "old", 3);
    RUN_FAILS(1, VMCLIENT, "take", "no-such-program", "-o", "kept");
    RUN_FAILS(1, VMCLIENT, "download", "99", "-o", "kept");
    ck_assert_str_eq(vms_test_read_file("kept", NULL), "old");
    ck_assert_uint_eq(count_files(".vmsnap-partial-*"), 0);

    SKIP_UNLESS(access("/dev/full", W_OK) == 0, "no /dev/full");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "take", pid, "-o", "/dev/full"), "vmclient download local:1");
}
END_TEST

START_TEST(an_interrupted_output_leaves_nothing)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    kill(agent.process->pid, SIGSTOP);
    struct vms_test_process *client = START(VMCLIENT, "download", "1", "-o", "file");
    while (!count_files(".vmsnap-partial-*"))
        vms_sleep_ns(VMS_MILLISECOND);
    ck_assert_int_eq(vms_test_finish(client, SIGINT).status, 128 + SIGINT);
    kill(agent.process->pid, SIGCONT);
    ck_assert_uint_eq(count_files(".vmsnap-partial-*") + count_files("file"), 0);
}
END_TEST

START_TEST(the_agent_is_the_option_the_variable_the_default_or_local)
{
    const char *pid = start_shell();
    vms_test_agent_start("lab", NULL);
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("ps", pid), "0.agent"), "lab");
    setenv("VMSNAP_AGENT", "local", 1);
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("ps", pid), "0.agent"), "local");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("ps", pid, "--agent", "lab"), "0.agent"), "lab");
    unsetenv("VMSNAP_AGENT");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "ps", "--agent", "lba"), "local, lab");
    RUN_OK(VMCLIENT, "agents", "remove", "lab");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("ps", pid), "0.agent"), "local");
}
END_TEST

START_TEST(known_agents_are_kept_and_their_keys_never_replaced_by_accident)
{
    RUN_OK(VMCLIENT, "agents", "add", "lab", "::1", "--fingerprint", SOME_KEY);
    RUN_OK(VMCLIENT, "agents", "default", "lab");
    RUN_FAILS(1, VMCLIENT, "agents", "add", "lab", "::1", "--fingerprint", OTHER_KEY);
    json_t *lab = vms_test_find(CLIENT_JSON("agents", "--offline"), "name", "lab");
    ck_assert_str_eq(vms_test_text(lab, "address"), "[::1]:7464");
    ck_assert_str_eq(vms_test_text(lab, "fingerprint"), SOME_KEY);
    ck_assert(json_is_true(vms_test_at(lab, "default")));
    RUN_OK(VMCLIENT, "agents", "add", "lab", "::1", "--fingerprint", OTHER_KEY, "--replace");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("agents", "--offline"), "0.fingerprint"), OTHER_KEY);

    RUN_FAILS(2, VMCLIENT, "agents", "add", "local", "::1", "--fingerprint", SOME_KEY);
    RUN_FAILS(2, VMCLIENT, "agents", "add", "x", "::1", "--fingerprint", "SHA256:short");
    RUN_FAILS(1, VMCLIENT, "agents", "default", "absent");
    vms_test_write_file(FORMAT("%s/known_agents.json", getenv("VMSNAP_HOME")), "{", 1);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "agents", "add", "x", "::1", "--fingerprint", SOME_KEY), "is damaged");
}
END_TEST

START_TEST(an_unknown_key_needs_a_yes_on_a_terminal)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "agents", "add", "new", agent.address), "--fingerprint");
    struct vms_test_result result = RUN_ON_TERMINAL(80, "\n", VMCLIENT, "agents", "add", "new", agent.address);
    ck_assert_int_eq(result.status, 1);
    ASSERT_CONTAINS(result.out, agent.fingerprint);
    ck_assert_ptr_null(vms_test_find(CLIENT_JSON("agents", "--offline"), "name", "new"));
    ck_assert_int_eq(RUN_ON_TERMINAL(80, "y\n", VMCLIENT, "agents", "add", "new", agent.address).status, 0);
    RUN_OK(VMCLIENT, "--agent", "new", "list");

    RUN_OK(VMCLIENT, "agents", "add", "wrong", agent.address, "--fingerprint", SOME_KEY);
    const char *warning = RUN_FAILS(1, VMCLIENT, "--agent", "wrong", "list");
    ASSERT_CONTAINS(warning, "KEY HAS CHANGED");
    ASSERT_CONTAINS(warning, "--replace");
}
END_TEST

static void check_width(const char *help)
{
    for (char *rest = FORMAT("%s", help), *line; (line = strsep(&rest, "\n"));)
        ck_assert_msg(strlen(line) <= 80, "too wide: %s", line);
}

START_TEST(all_help_fits_80_columns)
{
    const char *programs[] = {VMCLIENT, VMAGENT};
    for (size_t i = 0; i < VMS_COUNT(programs); i++) {
        char *help = RUN_OK(programs[i], "--help"), *rest = strstr(help, "Commands:\n");
        check_width(help);
        ck_assert_ptr_nonnull(strsep(&rest, "\n"));
        for (char *line; *(line = strsep(&rest, "\n"));)
            if (line[2] != ' ')
                check_width(RUN_OK(programs[i], FORMAT("%.*s", (int)strcspn(line + 2, " "), line + 2), "--help"));
    }
}
END_TEST

VMS_SUITE(whether_a_hidden_process_is_recorded_is_unknown,
          a_state_folder_that_cannot_be_made_names_the_way_to_choose_another, all_help_fits_80_columns,
          ps_and_info_describe_a_process, a_process_is_given_exactly_once, a_download_equals_the_file_that_take_wrote,
          a_name_is_a_series_of_one_program, a_word_that_is_a_file_and_a_name_must_be_spelled_out,
          ones_own_snapshots_come_first, a_mistake_deletes_nothing,
          prune_deletes_only_what_is_old_and_never_on_a_dry_run, a_failed_output_leaves_nothing_and_harms_nothing,
          an_interrupted_output_leaves_nothing, the_agent_is_the_option_the_variable_the_default_or_local,
          known_agents_are_kept_and_their_keys_never_replaced_by_accident, an_unknown_key_needs_a_yes_on_a_terminal)
