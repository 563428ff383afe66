/* vmclient exporter, read by the programs that it is for. */
#include <signal.h>
#include <sys/stat.h>

#include "common/snapshot/summary.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"
#include "viewer/monitor/metrics.h"
#include "viewer/remote/requests.h"

#define NEED(program) SKIP_UNLESS(RUN("sh", "-c", "command -v " program).status == 0, program " is not installed")
#define GET(address, path) get(address, path, "%{http_code}")
#define BASIC_AUTH "basic_auth: {username: vmsnap, password_file: exporter.password}"
#define SHIPPED(name) (VMS_SOURCE_DIR "/deploy/monitoring/" name)

static struct vms_test_holder holder;
static struct vms_test_agent lab;
static struct vms_test_process *exporter;
static const char *address;

static const char *password(void)
{
    return strtok(RUN_OK(VMCLIENT, "exporter", "--show-password"), "\n");
}

static const char *credentials(void)
{
    return FORMAT("vmsnap:%s", password());
}

/* The body, and then the status. */
static char *get(const char *from, const char *path, const char *ending)
{
    return RUN("curl", "-qsg", "--noproxy", "*", "-u", credentials(), "-w", ending, FORMAT("http://%s%s", from, path))
        .out;
}

static json_t *get_json(const char *from, const char *path)
{
    char *line = get(from, path, "");
    line[strcspn(line, "\n")] = '\0';
    return vms_test_at(vms_test_json_lines(FORMAT("{\"page\": %s}", line)), "0.page");
}

static void start_exporter(const char *every)
{
    holder = vms_test_holder_start(true, 0);
    lab = vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "watch", holder.name, "--name", "w", "--every", every, "--detach");
    RUN_OK(VMCLIENT, "take", holder.name, "--name", "private");
    vms_test_agent_allow(&lab, vms_test_become_client(&lab, "monitor"), "monitor", "--read-only");
    exporter = START(VMCLIENT, "exporter", "--listen", "127.0.0.1:0", "--timeout", "60s");
    address = vms_test_await(exporter, "listening on ");
}

static const char *sample(const char *metric, const char *value)
{
    return FORMAT("\nvmsnap_%s{agent=\"lab\",owner=\"dev\",watch=\"w\",process=\"%s\"} %s\n", metric,
                  vms_test_text(CLIENT_JSON("show", "lab:w@-1"), "0.process.name"), value);
}

static const char *heap_bytes(void)
{
    return FORMAT("%ju", (uintmax_t)vms_test_number(CLIENT_JSON("show", "lab:w@-1"), "0.heap.bytes"));
}

START_TEST(metrics_follow_processes_and_agents_as_they_come_and_go)
{
    start_exporter("200ms");
    const char *page = GET(address, "/metrics");
    ASSERT_CONTAINS(page, sample("heap_bytes", heap_bytes()));
    ASSERT_CONTAINS(page, sample("process_id", holder.pid));
    ASSERT_CONTAINS(page, sample("watch_interval_seconds", "0.200"));
    ASSERT_LACKS(page, "heap_sample_interval");

    vms_test_finish(vms_test_agent_start("late", NULL).process, SIGKILL);
    vms_test_finish(holder.process, SIGKILL);
    const char *down = sample("watch_up", "0");
    WAIT_UNTIL(strstr(page = GET(address, "/metrics"), down));
    ASSERT_CONTAINS(page, "\nvmsnap_agent_up{agent=\"lab\"} 1\nvmsnap_agent_up{agent=\"late\"} 0\n");
    ASSERT_CONTAINS(page, "{agent=\"late\",error=\"AGENT_UNREACHABLE\"} 1\n");
    ASSERT_CONTAINS(page, "\n200");
    ASSERT_LACKS(page, "_bytes");
    ck_assert_str_eq(GET(address, "/targets"), "[]\n200");
    ASSERT_CONTAINS(GET(address, "/debug/pprof/heap?agent=lab&watch=w"), "no current point");
    ASSERT_CONTAINS(GET(address, "/debug/pprof/heap?agent=late&watch=w"), "\n502");
    ck_assert_int_eq(vms_test_finish(exporter, SIGTERM).status, 0);
}
END_TEST

static void start_exporter_with(const char *option)
{
    address = vms_test_await(START(VMCLIENT, "exporter", "--listen", "127.0.0.1:0", option), "listening on ");
}

static const char *ask_as(const char *host)
{
    return RUN_OK("curl", "-qsg", "--noproxy", "*", "-u", credentials(), "-w", "%{http_code}", "-H",
                  FORMAT("Host: %s", host), FORMAT("http://%s/metrics", address));
}

START_TEST(only_addresses_localhost_and_allowed_names_are_answered)
{
    vms_test_agent_start("lab", NULL);
    start_exporter_with(NULL);
    static const char *const known[] = {"localhost", "LocalHost:7465", "127.0.0.1:80", "[::1]:7465"};
    for (size_t i = 0; i < VMS_COUNT(known); i++)
        ASSERT_CONTAINS(ask_as(known[i]), "\n200");
    static const char *const others[] = {"proxy.test", "localhost.proxy.test:7465", "127.0.0.1.proxy.test"};
    for (size_t i = 0; i < VMS_COUNT(others); i++)
        ASSERT_CONTAINS(ask_as(others[i]), "--allow-host NAME\n403");

    start_exporter_with("--allow-host=proxy.test");
    ASSERT_CONTAINS(ask_as("Proxy.test:443"), "vmsnap_agent_up");
    ASSERT_CONTAINS(ask_as("other.test"), "\n403");
    address = vms_test_await(START(VMCLIENT, "exporter", "--listen", "LOCALHOST:0"), "listening on ");
    ASSERT_CONTAINS(ask_as("other.test"), "\n403");
    RUN_FAILS(2, VMCLIENT, "exporter", "--listen", "127.0.0.1:0", "--allow-host", "proxy.test:443");
}
END_TEST

/* The headers, the body and the status, for a request with this option of curl's. */
static const char *ask_with(const char *path, const char *option, const char *value)
{
    return RUN_OK("curl", "-qsgi", "--noproxy", "*", "-w", "%{http_code}", option, value,
                  FORMAT("http://%s%s", address, path));
}

START_TEST(every_page_needs_the_password)
{
    start_exporter("1h");
    const char *right = password();
    static const char *const paths[] = {"/", "/metrics", "/targets", "/debug/pprof/heap?agent=lab&watch=w", "/absent"};
    for (size_t i = 0; i < VMS_COUNT(paths); i++) {
        const char *answer = ask_with(paths[i], "-H", "Accept: */*");
        ASSERT_CONTAINS(answer, "WWW-Authenticate: Basic ");
        ASSERT_CONTAINS(answer, "\r\n\r\nthis exporter needs a password\nhint: ");
        ASSERT_CONTAINS(answer, "\n401");
    }
    const char *const wrong[][2] = {{"-u", "vmsnap:"},
                                    {"-u", FORMAT("vmsnap:%.31s", right)},
                                    {"-u", FORMAT("vmsnap:%.31s-", right)},
                                    {"-u", FORMAT("vmsnap:%s0", right)},
                                    {"-u", FORMAT("%s:", right)},
                                    {"-H", "Authorization: Basic"},
                                    {"-H", "Authorization: Basic dm1zbmFw"},
                                    {"-H", "Authorization: Basic !?"},
                                    {"-H", FORMAT("Authorization: Bearer %s", right)}};
    for (size_t i = 0; i < VMS_COUNT(wrong); i++)
        ASSERT_CONTAINS(ask_with("/metrics", wrong[i][0], wrong[i][1]), "\n401");
    ASSERT_CONTAINS(ask_with("/metrics", "-u", FORMAT("anyone:%s", right)), "vmsnap_heap_bytes");
    ASSERT_LACKS(vms_test_finish(exporter, SIGTERM).err, right);
}
END_TEST

START_TEST(the_password_is_private_and_lasts_unless_another_is_given)
{
    lab = vms_test_agent_start("lab", NULL);
    umask(0);
    json_t *made = CLIENT_JSON("exporter", "--show-password");
    ck_assert_str_eq(vms_test_text(made, "0.password"), password());
    struct stat status;
    ck_assert_int_eq(stat(vms_test_text(made, "0.file"), &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0600);
    vms_test_become_client(&lab, "other");
    ck_assert_str_ne(vms_test_text(made, "0.password"), password());

    RUN_OK("sh", "-c", "printf ' a:b c\\r\\n' >mine; echo >empty; printf 'a\\nb' >two");
    ASSERT_CONTAINS(RUN(VMCLIENT, "exporter", "--show-password", "--password-file=mine").err, "chmod 600");
    start_exporter_with("--password-file=mine");
    ASSERT_CONTAINS(ask_with("/", "-u", "vmsnap:a:b c"), "\n200");
    ASSERT_CONTAINS(GET(address, "/"), "\n401");
    static const char *const unusable[] = {"empty", "two", "absent"};
    for (size_t i = 0; i < VMS_COUNT(unusable); i++)
        ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "exporter", "--listen=127.0.0.1:0", "--password-file", unusable[i]),
                        unusable[i]);
    RUN_FAILS(2, VMCLIENT, "exporter", "--no-password", "--password-file=mine");
    start_exporter_with("--no-password");
    ASSERT_CONTAINS(ask_with("/", "-H", "Accept: */*"), "\n200");
}
END_TEST

START_TEST(a_discovered_target_gives_a_heap_profile_and_nothing_else_is_served)
{
    start_exporter("1h");
    json_t *targets = get_json(address, "/targets");
    ck_assert_uint_eq(json_array_size(targets), 1);
    ck_assert_str_eq(vms_test_text(targets, "0.targets.0"), address);
    const char *path =
        FORMAT("/debug/pprof/heap?agent=%s&owner=%s&watch=%s", vms_test_text(targets, "0.labels.__param_agent"),
               vms_test_text(targets, "0.labels.__param_owner"), vms_test_text(targets, "0.labels.__param_watch"));
    static const char *const refusals[][2] = {
        {"/debug/pprof/heap?agent=lab&watch=private", "\n404"},
        {"/debug/pprof/heap?agent=local&watch=w", "\n404"},
        {"/debug/pprof/heap?agent=lab&watch=w%00", "\n404"},
        {"/debug/pprof/heap?agent=lab&watch=w&owner=x", "\n404"},
        {"/debug/pprof/heap?agent=lab&watch=w&process=x", "\n404"},
        {"/debug/pprof/heap?agent=lab&watch=", "\n400"},
        {"/debug/pprof/allocs?agent=%6cab&watch=a%1b+b%25", "lab runs no watch named a\\x1b b%\n"},
        {"/absent", "\n404"}};
    for (size_t i = 0; i < VMS_COUNT(refusals); i++)
        ASSERT_CONTAINS(GET(address, refusals[i][0]), refusals[i][1]);
    /* Older versions of nng pass on a broken escape, and newer ones close the connection. */
    const char *broken = GET(address, "/debug/pprof/heap?agent=lab&watch=b%");
    if (strcmp(broken, "000") != 0)
        ASSERT_CONTAINS(broken, "lab runs no watch named b%\n");
    ASSERT_CONTAINS(GET(address, "/"), "/metrics");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "exporter", "--listen", address), "cannot listen");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "exporter", "--listen", "127.0.0.1:0", "--agent", "absent"), "absent");
    RUN_FAILS(2, VMCLIENT, "exporter", "--listen", "127.0.0.1:0", "--agent", "local");

    NEED("go");
    setenv("PPROF_TMPDIR", vms_test_path("pprof"), 1);
    const char *url = FORMAT("http://%s@%s%s&process=%s", credentials(), address, path, holder.pid);
    const char *top = RUN_OK("go", "tool", "pprof", "-top", "-unit=B", url);
    ASSERT_CONTAINS(top, FORMAT("of %sB total", heap_bytes()));
    ASSERT_CONTAINS(top, " main");
    /* A scraper adds up the profiles that have one time. */
    const char *twice[2];
    for (size_t i = 0; i < VMS_COUNT(twice); i++)
        twice[i] = RUN_OK("sh", "-c", "go tool pprof -raw \"$0\" | grep ^Time:", url);
    ck_assert_str_ne(twice[0], twice[1]);
    ASSERT_CONTAINS(top, "taken at 2");
}
END_TEST

static void note_id(void *ids, const Vms__StoredSnapshot *snapshot)
{
    vms_buffer_printf(ids, "%ju ", (uintmax_t)snapshot->summary->header->id);
}

START_TEST(an_agent_lists_only_the_newest_if_asked)
{
    holder = vms_test_holder_start(false, 0);
    RUN_OK(VMCLIENT, "watch", holder.pid, "--name", "w", "--every", "100ms", "--count", "2");
    RUN_OK(VMCLIENT, "take", holder.pid);
    struct vms_error err = {0};
    struct vms_remote *remote;
    VMS_SCOPED(vms_remotes_deinit) struct vms_remotes remotes;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer ids = {0};
    setenv("PATH", FORMAT("%s/bin:%s", VMS_BUILD_DIR, getenv("PATH")), 1);
    vms_remotes_init(&remotes, NULL);
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.name = "w";
    VMS_SET(&query, only_newest, true);
    ASSERT_OK(vms_remotes_connect(&remotes, NULL, &remote, &err) &&
              vms_remote_list(remote, query, note_id, &ids, &err));
    ck_assert_str_eq(vms_buffer_text(&ids), "2 ");
}
END_TEST

START_TEST(labels_stay_text_and_unknown_figures_are_absent)
{
    Vms__Summary summary = VMS__SUMMARY__INIT;
    vms_summary_complete(&summary, &vms_test_arena);
    summary.process->name = "a\"} 1 evil{x=\"\\\xff";
    summary.footprint = 0;
    Vms__StartWatch settings = VMS__START_WATCH__INIT;
    settings.name = "w";
    Vms__Watch watch = VMS__WATCH__INIT;
    watch.settings = &settings;
    watch.points = 1;
    VMS_SCOPED(vms_watch_status_deinit) struct vms_watch_status watch_status = {0};
    vms_vec_push(&watch_status.watches, (struct vms_counted_watch){"lab", &watch, &summary});
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer page = {0};
    vms_metrics_write(&watch_status, &page);
    ASSERT_CONTAINS(vms_buffer_text(&page), "\nvmsnap_footprint_bytes{agent=\"lab\",owner=\"\",watch=\"w\","
                                            "process=\"a\\\"} 1 evil{x=\\\"\\\\\\\\xff\"} 0\n");
    ASSERT_LACKS(vms_buffer_text(&page), "heap");
    ASSERT_LACKS(vms_buffer_text(&page), "regions");
    NEED("promtool");
    vms_test_write_file("page", page.data, page.size);
    RUN_OK("sh", "-c", "promtool check metrics <page");
}
END_TEST

START_TEST(no_page_has_a_control_character)
{
    const char *name = "./a\033[31m\r\n\x7f\xc2\x9b";
    RUN_OK("cp", TARGET("grower"), name);
    const char *pid = vms_test_await(START(VMAGENT, "run", "--", name), "ready ");
    vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "watch", pid, "--name", "w", "--every", "1h", "--detach");
    start_exporter_with("--timeout=60s");
    static const char *const paths[] = {"/metrics", "/targets"};
    for (size_t i = 0; i < VMS_COUNT(paths); i++) {
        const char *page = GET(address, paths[i]);
        ASSERT_CONTAINS(page, "\"a\\\\x1b[31m\\\\x0d\\\\x0a\\\\x7f\\\\xc2\\\\x9b\"");
        ck_assert_ptr_null(strpbrk(page, "\033\r\x7f\x9b"));
    }
}
END_TEST

START_TEST(the_shipped_rules_tell_a_leak_from_other_shapes)
{
    NEED("promtool");
    RUN_OK("promtool", "check", "config", SHIPPED("prometheus.yml"));
    RUN_OK("promtool", "test", "rules", (VMS_SOURCE_DIR "/tests/e2e/monitoring_rules.yml"));
}
END_TEST

START_TEST(prometheus_scrapes_the_metrics_and_discovers_the_profiles)
{
    NEED("prometheus");
    NEED("promtool");
    start_exporter("1h");
    const char *page = get(address, "/metrics", "");
    vms_test_write_file("page", page, strlen(page));
    RUN_OK("sh", "-c", "promtool check metrics <page");

    const char *config = FORMAT("%s  - job_name: profiles\n    metrics_path: /debug/pprof/heap\n"
                                "    http_sd_configs: [{url: 'http://%s/targets', " BASIC_AUTH "}]\n",
                                RUN_OK("sed", "-e", FORMAT("s/127.0.0.1:7465/%s/", address), "-e", "s/ 30s/ 1s/", "-e",
                                       "s/ 25s/ 1s/", SHIPPED("prometheus.yml")),
                                address);
    vms_test_write_file("prometheus.yml", config, strlen(config));
    RUN_OK("cp", SHIPPED("vmsnap.rules.yml"), ".");
    RUN_OK("sh", "-c", "\"$0\" exporter --show-password >exporter.password", VMCLIENT);
    struct vms_test_process *server = START("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                                            "--web.listen-address=127.0.0.1:0");
    const char *prometheus = vms_test_await(server, "msg=\"Listening on\" address=");
    const char *query = "/api/v1/query?query=vmsnap_heap_bytes";
    while (!strstr(GET(prometheus, query), "\"value\"") || !strstr(GET(prometheus, "/api/v1/targets"), "lab:dev/w"))
        vms_sleep_ns(VMS_SECOND / 2); /* it takes in new targets only every 5 s */
    json_t *result = vms_test_at(get_json(prometheus, query), "data.result.0");
    ck_assert_str_eq(vms_test_text(result, "value.1"), heap_bytes());
    ck_assert_str_eq(vms_test_text(result, "metric.watch"), "w");
    json_t *targets = vms_test_at(get_json(prometheus, "/api/v1/targets"), "data.activeTargets");
    ck_assert_str_eq(vms_test_text(vms_test_find(targets, "scrapePool", "profiles"), "scrapeUrl"),
                     FORMAT("http://%s/debug/pprof/heap?agent=lab&owner=dev&watch=w", address));
}
END_TEST

START_TEST(a_snapshot_that_was_taken_under_a_watchs_name_is_not_served)
{
    start_exporter("1h");
    const char *watched = sample("process_id", holder.pid);
    vms_test_become_client(&lab, "home");
    RUN_OK(VMCLIENT, "take", FORMAT("%d", (int)getpid()), "--name", "w");
    vms_test_become_client(&lab, "monitor");
    ASSERT_CONTAINS(GET(address, "/metrics"), watched);
}
END_TEST

VMS_SUITE(no_page_has_a_control_character, every_page_needs_the_password,
          the_password_is_private_and_lasts_unless_another_is_given,
          only_addresses_localhost_and_allowed_names_are_answered,
          metrics_follow_processes_and_agents_as_they_come_and_go,
          a_discovered_target_gives_a_heap_profile_and_nothing_else_is_served, an_agent_lists_only_the_newest_if_asked,
          labels_stay_text_and_unknown_figures_are_absent, the_shipped_rules_tell_a_leak_from_other_shapes,
          prometheus_scrapes_the_metrics_and_discovers_the_profiles,
          a_snapshot_that_was_taken_under_a_watchs_name_is_not_served)
