#include <signal.h>

#include "common/base/text.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"
#include "viewer/trace/lackey.h"
#include "viewer/trace/saved.h"

#define PART UINT64_C(16384)
#define NEEDS_VALGRIND SKIP_UNLESS(RUN("sh", "-c", "command -v valgrind").status == 0, "there is no valgrind")

static struct vms_access_state state;
static struct vms_access_steps steps;

static void play(const char *path)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_remotes_deinit) struct vms_remotes remotes;
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {0};
    vms_remotes_init(&remotes, NULL);
    ASSERT_OK(vms_series_open(&series, &remotes, path, &err));
    ck_assert(vms_series_is_trace(&series));
    ASSERT_OK(vms_trace_load(&series, &steps, &state, &err));
    size_t played = 0;
    vms_access_steps_play(&steps, &state, &played, SIZE_MAX);
}

static const char *describe(uint64_t address, uint64_t size)
{
    struct vms_access_spot spot = vms_access_state_at(&state, address, size);
    const char *function = vms_access_function_of(&state, spot.function).name;
    return FORMAT("%s%s%s %s", spot.mapped ? "mapped " : "", spot.released ? "released " : "",
                  vms_access_name(spot.operation), function ? function : "-");
}

static bool is_running(long pid)
{
    const char *flags = RUN("ps", "-o", "stat=", "-p", FORMAT("%ld", pid)).out;
    return *flags && !strchr(flags, 'Z');
}

START_TEST(known_accesses_are_saved_with_their_functions_and_regions)
{
    NEEDS_VALGRIND;
    struct vms_test_result result = RUN(VMCLIENT, "trace", "-o", "t.vmsnap", "--", TARGET("toucher"));
    ck_assert_msg(result.status == 0, "%s", result.err);
    ck_assert(vms_starts_with(result.out, "parts "));
    char *rest;
    uint64_t parts = strtoull(result.out + strlen("parts "), &rest, 16),
             code = strtoull(rest + strlen(" code "), NULL, 16);
    ck_assert(vms_ends_with(result.out, " sum 4096\n"));
    ASSERT_CONTAINS(result.err, " L 00001000,4\n");
    ASSERT_CONTAINS(result.err, "toucher ended with status 7");
    ASSERT_LACKS(result.err, "missing");

    play("t.vmsnap");
    for (uint64_t at = parts; at < parts + PART; at += 1020) {
        ck_assert_str_eq(describe(at, 4), "mapped write fill");
        ck_assert_str_eq(describe(at + PART, 4), "mapped read add_up");
        ck_assert_str_eq(describe(at + 3 * PART, 4), "released write fill");
    }
    ck_assert_str_eq(describe(parts + 2 * PART, PART), "mapped untouched -");
    ck_assert_str_eq(describe(code, 1), "mapped fetch add_up");
    ck_assert_str_eq(describe(0x1000, 4), "untouched -");
    ck_assert_uint_gt(vms_access_state_at(&state, parts, PART).age, vms_access_state_at(&state, parts + PART, 4).age);

    json_t *regions = CLIENT_JSON("regions", "t.vmsnap");
    ck_assert(vms_test_find(regions, "type", "heap") && vms_test_find(regions, "type", "main stack"));
    uint64_t mapped = 0;
    VMS_EACH(region, &state.regions)
        mapped += (*region)->size;
    ck_assert_uint_lt(mapped, 8 << 20); /* Valgrind's own come to several times that */
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "t.vmsnap@-1"), "keeps only the last one");
    const char *shown = RUN_OK(VMCLIENT, "show", "t.vmsnap");
    ASSERT_CONTAINS(shown, "t.vmsnap is a trace of the memory accesses of toucher");
    ASSERT_CONTAINS(shown, "vmclient tui t.vmsnap");
    ASSERT_CONTAINS(shown, "vmclient report t.vmsnap");
    ASSERT_LACKS(shown, "?");
}
END_TEST

static struct vms_test_process *start_waiting(long pids[2])
{
    struct vms_test_process *client = START(VMCLIENT, "--json", "trace", "-o", "t.vmsnap", TARGET("toucher"), "wait");
    char *rest = vms_test_await(client, "waiting ");
    pids[0] = strtol(rest, &rest, 10);
    pids[1] = strtol(rest, NULL, 10);
    ck_assert(is_running(pids[0]) && is_running(pids[1]));
    return client;
}

START_TEST(an_interrupted_trace_ends_its_program_and_is_saved)
{
    NEEDS_VALGRIND;
    long pids[2];
    json_t *rows = vms_test_json_lines(vms_test_finish(start_waiting(pids), SIGTERM).out);
    ck_assert(json_is_true(vms_test_at(rows, "0.stopped")));
    WAIT_UNTIL(!is_running(pids[0]) && !is_running(pids[1]));
    play("t.vmsnap");
    ck_assert_uint_eq(state.clock, vms_test_number(rows, "0.accesses"));
    ck_assert_uint_gt(vms_access_state_touched_bytes(&state), 3 * PART);
}
END_TEST

START_TEST(a_killed_client_leaves_no_program_behind)
{
    NEEDS_VALGRIND;
    long pids[2];
    vms_test_finish(start_waiting(pids), SIGKILL);
    WAIT_UNTIL(!is_running(pids[0]) && !is_running(pids[1]));
    ck_assert_int_ne(access("t.vmsnap", F_OK), 0);
}
END_TEST

START_TEST(what_cannot_be_traced_is_explained)
{
    ASSERT_CONTAINS(RUN_FAILS(1, "env", "PATH=/absent", VMCLIENT, "trace", "-o", "t.vmsnap", "true"), "--pages");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "trace", "true"), "-o FILE");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "--agent", "lab", "trace", "-o", "t.vmsnap", "true"), "this machine");
    NEEDS_VALGRIND;
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "trace", "-o", "t.vmsnap", "./absent"), "could not start ./absent");
    ck_assert_int_ne(access("t.vmsnap", F_OK), 0);
    json_t *rows = CLIENT_JSON("trace", "-o", "t.vmsnap", "/bin/sh", "-c", "exec /bin/sh -c 'exit 3'");
    ck_assert_uint_eq(vms_test_number(rows, "0.exit_status"), 3);
    ck_assert_str_eq(vms_test_text(rows, "0.missing.0.what"), "later accesses");
}
END_TEST

static struct vms_lackey_line parse(const char *text)
{
    const char *line = FORMAT("%s\n", text);
    return vms_lackey_parse(line, line + strlen(text));
}

START_TEST(only_whole_lines_of_the_log_count)
{
    struct vms_lackey_line line = parse(" M ffffffffff600abc,16");
    ck_assert(line.kind == VMS_LACKEY_ACCESS && line.address == 0xffffffffff600abc && line.size == 16);
    ck_assert_str_eq(vms_access_name(line.operation), "modify");
    line = parse("SYSCALL[1,1](12) sys_brk ( 0x0 ) --> [pre-success] Success(0x4035000) ");
    ck_assert(line.kind == VMS_LACKEY_BREAK && line.address == 0x4035000);
    ck_assert_str_eq(parse("==12== Process terminating").message, "Process terminating\n");
    const char *others[] = {"",
                            "I",
                            "I  ,3",
                            "I  10,",
                            "I  10,0",
                            " L 10,4097",
                            " L 10,4294967300",
                            " L 10,4 ",
                            " X 10,4",
                            " S 10000000000000000,4",
                            "==12== ",
                            "SYSCALL[",
                            "SYSCALL[1,1](2) sys_open ( 0x1(/map/exec) )"};
    for (size_t i = 0; i < VMS_COUNT(others); i++)
        ck_assert_msg(parse(others[i]).kind == VMS_LACKEY_OTHER, "%s", others[i]);
}
END_TEST

VMS_SUITE(known_accesses_are_saved_with_their_functions_and_regions, an_interrupted_trace_ends_its_program_and_is_saved,
          a_killed_client_leaves_no_program_behind, what_cannot_be_traced_is_explained,
          only_whole_lines_of_the_log_count)
