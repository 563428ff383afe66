#include <pwd.h>
#include <signal.h>
#include <sys/stat.h>

#include "agent/broker/policy.h"
#include "agent/broker/tasks.h"
#include "agent/daemon/config/settings.h"
#include "agent/worker/tasks.h"
#include "common/base/user.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

static void write_settings(const char *text)
{
    vms_test_write_file("vmagent.conf", text, strlen(text));
}

static size_t count_in_log(const struct vms_test_agent *agent, const char *text)
{
    size_t count = 0;
    for (const char *at = vms_test_read_file(agent->process->err_path, NULL); (at = strstr(at, text)); at++)
        count++;
    return count;
}

static void reload(const struct vms_test_agent *agent, const char *text)
{
    size_t before = count_in_log(agent, " configuration");
    write_settings(text);
    kill(agent->process->pid, SIGHUP);
    WAIT_UNTIL(count_in_log(agent, " configuration") > before);
}

static struct vms_test_agent start_agent(const char *text)
{
    write_settings(text);
    return vms_test_agent_start("lab", "--config=vmagent.conf");
}

START_TEST(every_setting_is_read_whatever_the_layout)
{
    write_settings(
        "\xef\xbb\xbf# comment\r\n\r\n  listen=127.0.0.1:9 \r\nquota\t=\t1.5G\r\nlog-file = /a b\r\nmax-clients = 1\r\n"
        "max-captures = 2\r\nmax-watches = 3\r\nqueue-timeout = 4s\r\ncapture-timeout = 5m\r\n"
        "deny-process = Google Chrome*\r\ndeny-process = b");
    struct vms_error err = {0};
    VMS_SCOPED(vms_settings_deinit) struct vms_settings settings = {0};
    ASSERT_OK(vms_settings_load(&settings, "vmagent.conf", true, &err));
    ck_assert_uint_eq(settings.listen.port, 9);
    ck_assert_uint_eq(settings.quota, UINT64_C(3) << 29);
    ck_assert_str_eq(settings.log_file, "/a b");
    struct vms_limits expected = {1, 2, 3, 4 * VMS_SECOND, 300 * VMS_SECOND};
    ck_assert_mem_eq(&settings.limits, &expected, sizeof expected);
    ck_assert_uint_eq(settings.policy.denied_processes->n_globs, 2);
    ck_assert_str_eq(settings.policy.denied_processes->globs[0], "Google Chrome*");
}
END_TEST

START_TEST(an_error_names_the_file_and_the_line)
{
    static const char *const cases[][2] = {
        {"qouta = 1G", "no setting \"qouta\""},
        {"quota 1G", "no \"=\""},
        {"quota = lots", "lots"},
        {"max-watches = 4", "line 2 already"},
        {"max-clients = 0", "between 1"},
        {"listen = 7464", "names no host"},
        {"deny-user =", "missing"},
        {"deny-user = a, b", "comma"},
        {"deny-user = root # why", "comment"},
        {"log-file = here", "full path"},
        {"queue-timeout = 2d", "a day"},
        {"deny-process = \"x\"", "quotes"},
    };
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        write_settings(FORMAT("# first\nmax-watches = 3\n%s\n", cases[i][0]));
        const char *error = RUN_FAILS(1, VMAGENT, "--config", "vmagent.conf", "--listen", "127.0.0.1:0");
        ASSERT_CONTAINS(error, "vmagent.conf:3: ");
        ASSERT_CONTAINS(error, cases[i][1]);
    }
    ASSERT_CONTAINS(RUN_FAILS(1, VMAGENT, "--config", "absent.conf", "--listen", "127.0.0.1:0"), "absent.conf");
}
END_TEST

START_TEST(rules_hide_processes_and_a_reload_changes_them)
{
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    struct vms_test_agent agent = start_agent("deny-process = holder-WITH-*\n");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("ps", holder.pid)), 0);
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "take", holder.pid), "PERMISSION_DENIED");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "info", holder.name), "configuration");
    ASSERT_LACKS(RUN_FAILS(1, VMCLIENT, "info", FORMAT("x%s", holder.name + 1)), holder.name);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "take", FORMAT("%d", (int)getpid()), "--tree"), "keeps 1 more out");

    reload(&agent, "allow-process = */targets/holder\n");
    RUN_OK(VMCLIENT, "watch", holder.pid, "--name", "w", "--every", "100ms", "--detach");
    RUN_FAILS(1, VMCLIENT, "take", FORMAT("%d", (int)getpid()));
    reload(&agent, FORMAT("deny-user = %s\n", getpwuid(getuid())->pw_name));
    vms_test_await(agent.process, "missed a point: the agent's configuration");
    reload(&agent, "allow-user = nobody-at-all\n");
    RUN_FAILS(1, VMCLIENT, "take", holder.pid);

    reload(&agent, "\nallow-user\n");
    vms_test_await(agent.process, "keeping the old configuration: vmagent.conf:2");
    RUN_FAILS(1, VMCLIENT, "take", holder.pid);
}
END_TEST

START_TEST(a_reload_moves_the_listener_the_quota_and_the_log)
{
    write_settings("listen = 127.0.0.1:0\n");
    struct vms_test_agent agent = {.process = START(VMAGENT, "--config", "vmagent.conf")};
    const char *old = vms_test_await(agent.process, "listening on ");
    struct vms_test_agent other = vms_test_agent_start("other", NULL);
    reload(&agent, FORMAT("listen = %s\n", other.address));
    vms_test_await(agent.process, "keeping the old address");
    ck_assert_uint_eq(count_in_log(&agent, FORMAT("listening on %s\n", old)), 2);

    vms_test_finish(other.process, SIGTERM);
    write_settings(FORMAT("listen = %s\nquota = 1K\nlog-file = %s\n", other.address, vms_test_path("log")));
    kill(agent.process->pid, SIGHUP);
    WAIT_UNTIL(access("log", F_OK) == 0 && strstr(vms_test_read_file("log", NULL), "reloaded"));
    char *key = strtok(RUN_OK(VMAGENT, "key"), "\n");
    RUN_OK(VMCLIENT, "agents", "add", "other", other.address, "--fingerprint", key, "--replace");
    RUN_OK(VMAGENT, "allow", strtok(RUN_OK(VMCLIENT, "key"), "\n"), "--name", "dev");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "take", vms_test_holder_start(false, 0).pid), "quota of 1.0 KiB");
    ASSERT_CONTAINS(vms_test_read_file("log", NULL), "STORE_FULL");
    reload(&agent, FORMAT("listen = %s\n", other.address)); /* which awaits its line on stderr */
}
END_TEST

START_TEST(limits_give_busy)
{
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    struct vms_test_agent agent = start_agent("max-watches = 1\n");
    RUN_OK(VMCLIENT, "watch", holder.pid, "--name", "a", "--every", "1h", "--detach");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "watch", holder.pid, "--name", "b"), "BUSY");
    VMS_SCOPED(vms_connection_release) struct vms_connection *first = vms_test_agent_connect(&agent);
    reload(&agent, "max-clients = 1\n");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "list"), "BUSY");
}
END_TEST

START_TEST(revoking_a_key_ends_its_idle_and_its_busy_connections)
{
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    VMS_SCOPED(vms_connection_release) struct vms_connection *idle = vms_test_agent_connect(&agent);
    struct vms_test_process *watch = START(VMCLIENT, "watch", holder.pid, "--name", "w", "--every", "1h");
    vms_test_await(watch, "FOOTPRINT");
    RUN_OK(VMAGENT, "revoke", "dev", "--state", agent.state);
    struct vms_error err = {0};
    struct vms_record record;
    ck_assert(!vms_connection_receive(idle, VMS_NO_TIMEOUT, &record, &err));
    ck_assert_int_eq(vms_test_finish(watch, 0).status, 1);
    ck_assert_uint_eq(count_in_log(&agent, "whose key lost its rights"), 2);
}
END_TEST

START_TEST(the_journal_gets_no_second_time)
{
    struct stat status;
    vms_test_write_file("journal", "", 0);
    ck_assert_int_eq(stat("journal", &status), 0);
    setenv("JOURNAL_STREAM", FORMAT("%llu:%llu", (unsigned long long)status.st_dev, (unsigned long long)status.st_ino),
           1);
    START("sh", "-c", "exec \"$0\" --listen 127.0.0.1:0 2>>journal", VMAGENT);
    WAIT_UNTIL(strstr(vms_test_read_file("journal", NULL), "listening on"));
    ASSERT_CONTAINS(vms_test_read_file("journal", NULL), "\nlistening on");
    struct vms_test_agent elsewhere = vms_test_agent_start("lab", NULL);
    ck_assert_uint_eq(count_in_log(&elsewhere, "Z listening on"), 1);
}
END_TEST

START_TEST(rules_bind_the_snapshots_that_programs_ask_for)
{
    static const char *const rules[] = {"deny-process = self_p*", "deny-process = */targets/*", "allow-user = no-one"};
    struct vms_test_agent agent = start_agent("");
    const char *portrait = TARGET("self_portrait"), *log = FORMAT("%s/programs.log", agent.state);
    for (size_t i = 0; i < VMS_COUNT(rules); i++) {
        const char *name = FORMAT("n%zu", i);
        reload(&agent, rules[i]);
        ck_assert_str_eq(RUN_OK(VMAGENT, "run", "--state", agent.state, portrait, "between", "live"), "4 ");
        RUN_OK(VMAGENT, "run", "--state", agent.state, "--snapshot-at-exit", name, portrait, "end", "0");
        vms_test_await(agent.process, FORMAT("PERMISSION_DENIED for its snapshot %s", name));
        WAIT_UNTIL(access(log, F_OK) == 0 && strstr(vms_test_read_file(log, NULL), FORMAT("snapshot %s ", name)));
    }
    ASSERT_LACKS(vms_test_read_file(log, NULL), "trying this folder");
    reload(&agent, "deny-process = /opt/vault/*");
    RUN_OK(VMAGENT, "run", "--state", agent.state, "--snapshot-at-exit", "allowed", portrait, "end", "0");
    vms_test_await(agent.process, "(allowed) of itself");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 1);
}
END_TEST

START_TEST(rules_judge_a_process_as_it_is_at_the_capture)
{
    write_settings(FORMAT("deny-user = %s\n", vms_user_of(geteuid()).name));
    struct vms_error err = {0};
    VMS_SCOPED(vms_settings_deinit) struct vms_settings settings = {0};
    ASSERT_OK(vms_settings_load(&settings, "vmagent.conf", true, &err));
    Vms__Process earlier = VMS__PROCESS__INIT;
    earlier.user = "ann";
    VMS_SET(&earlier, pid, (uint64_t)getpid());
    ck_assert(vms_policy_allows(&settings.policy, &earlier));

    Vms__CaptureSelected job = VMS__CAPTURE_SELECTED__INIT;
    job.header = &(Vms__Header)VMS__HEADER__INIT;
    struct vms_task_setting setting = {vms_worker_run_task, &job, &settings.policy, .arena = &vms_test_arena};
    VMS_SCOPED(vms_broker_stop) struct vms_broker broker = {0};
    ck_assert(!vms_task_capture(&broker, &setting, vms_task_init(&setting, VMS__TASK__KIND__LIVE), &earlier, NULL, NULL,
                                &err));
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
}
END_TEST

VMS_SUITE(every_setting_is_read_whatever_the_layout, an_error_names_the_file_and_the_line,
          rules_hide_processes_and_a_reload_changes_them, a_reload_moves_the_listener_the_quota_and_the_log,
          limits_give_busy, revoking_a_key_ends_its_idle_and_its_busy_connections, the_journal_gets_no_second_time,
          rules_bind_the_snapshots_that_programs_ask_for, rules_judge_a_process_as_it_is_at_the_capture)
