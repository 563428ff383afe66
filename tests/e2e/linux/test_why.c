/* `vmclient why` on live processes. tests/unit/viewer/test_why.c has the verdicts, which depend on time. */
#include <signal.h>

#include "common/base/text.h"
#include "tests/support/agent.h"
#include "tests/support/ordinary_user.h"
#include "tests/support/recording.h"
#include "tests/support/suite.h"

#define PLANTED TARGET("linux/planted")
#define LOOK "2s"
/* The program's pace, at which it lasts far longer than any look. */
#define PACE "15"

static const char *plant(const char *cause, bool recorded)
{
    vms_test_forgo_system_debug_files();
    return vms_test_await(recorded ? START(VMAGENT, "run", PLANTED, cause, PACE) : START(PLANTED, cause, PACE),
                          "ready ");
}

static int64_t delta_of(json_t *row)
{
    return json_integer_value(vms_test_at(row, "delta_bytes"));
}

/* Returns the first cause. */
static json_t *assert_adds_up(json_t *rows)
{
    ck_assert_str_eq(vms_test_text(rows, "0.cause"), "total");
    int64_t sum = 0;
    for (size_t i = 1; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        sum += vms_text_equal(vms_test_text(row, "cause"), "outside") ? 0 : delta_of(row);
        ck_assert(i == 1 || delta_of(row) <= delta_of(json_array_get(rows, i - 1)));
    }
    ck_assert_int_eq(sum, delta_of(json_array_get(rows, 0)));
    return vms_test_at(rows, "1");
}

static json_t *first_cause(const char *planted, bool recorded, const char *cause)
{
    const char *pid = plant(planted, recorded);
    json_t *rows = CLIENT_JSON("why", pid, "--for", LOOK), *first = assert_adds_up(rows);
    ck_assert_msg(vms_text_equal(vms_test_text(first, "cause"), cause), "%s: %s", planted, json_dumps(rows, 0));
    kill((pid_t)strtol(pid, NULL, 10), SIGKILL);
    return first;
}

START_TEST(held_and_lost_blocks_have_their_line_or_else_their_size)
{
    ck_assert_str_eq(vms_test_text(first_cause("held", true, "held"), "frames.0.function"), "keep_record");
    ck_assert_str_eq(vms_test_text(first_cause("lost", true, "lost"), "frames.0.function"), "lose_record");
    json_t *walked = first_cause("lost", false, "lost");
    ck_assert_uint_eq(vms_test_number(walked, "size"), 1000);
    ASSERT_CONTAINS(vms_test_text(walked, "hint"), "vmagent run");
}
END_TEST

START_TEST(new_mappings_are_told_from_pages_touched_in_old_ones)
{
    json_t *touched = first_cause("pool", true, "mapping");
    ASSERT_CONTAINS(vms_test_text(touched, "summary"), "newly touched");
    ck_assert_ptr_nonnull(vms_test_find(vms_test_at(touched, "frames"), "function", "fill_pool"));
    ASSERT_LACKS(vms_test_text(first_cause("mappings", false, "mapping"), "summary"), "touched");
}
END_TEST

START_TEST(memory_beside_the_heap_has_its_causes)
{
    first_cause("holes", false, "fragmentation");
    first_cause("shared", true, "shared");
    first_cause("globals", false, "files");
    ASSERT_CONTAINS(vms_test_text(first_cause("threads", false, "threads"), "summary"), "more thread stacks");
    ck_assert_str_eq(vms_test_text(first_cause("memfds", false, "outside"), "region"), "memfd:frame");
}
END_TEST

START_TEST(helpers_count_unless_they_are_left_out)
{
    first_cause("copies", false, "copy_on_write");
    first_cause("helpers", false, "processes");
    const char *pid = plant("helper", false);
    ck_assert_uint_ne(vms_test_number(assert_adds_up(CLIENT_JSON("why", pid, "--for", LOOK)), "pid"),
                      strtoul(pid, NULL, 10));
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "why", pid, "--for", "1s", "--no-tree"), "did not grow");
}
END_TEST

START_TEST(a_stored_series_gives_the_same_answer_and_an_earlier_one_is_kept)
{
    RUN_OK("cp", PLANTED, FORMAT("leak%d", getpid()));
    vms_test_become_ordinary_user();
    const char *name = FORMAT("leak%d", getpid());
    vms_test_await(START(FORMAT("./%s", name), "lost", PACE), "ready ");
    const char *live = RUN_OK(VMCLIENT, "why", name, "--for", LOOK);
    ASSERT_CONTAINS(live, "lost blocks of 1000 B");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "why", name, "--for", "1s"), FORMAT("tui why-%s-2\n", name));
    ck_assert_str_eq(RUN_OK(VMCLIENT, "why", "--from", FORMAT("why-%s", name)), live);
}
END_TEST

START_TEST(only_a_growing_heap_is_searched_and_never_with_passive)
{
    vms_test_write_file("also-a-file", "", 0);
    json_t *rows = CLIENT_JSON("why", plant("held", false), "--for", LOOK, "--passive", "--name", "also-a-file");
    ck_assert_str_eq(vms_test_text(rows, "1.cause"), "heap");
    const char *text = RUN_OK(VMCLIENT, "why", plant("full-cache", false), "--for", "1s");
    ASSERT_CONTAINS(text, "did not grow");
    ASSERT_CONTAINS(text, "live heap");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "list"), ".search");
}
END_TEST

/* On a slow machine, a light watch leaves the heap out of more snapshots. */
static bool has_read_the_heap_again(const char *name)
{
    json_t *points = CLIENT_JSON("show", name);
    for (size_t i = 2; i < json_array_size(points); i++)
        if (!json_is_null(vms_test_at(json_array_get(points, i), "heap.blocks")))
            return true;
    return false;
}

static struct vms_test_process *start_looking(const char *pid, const char *name)
{
    struct vms_test_process *client = START(VMCLIENT, "why", pid, "--for", "20s", "--name", name);
    WAIT_UNTIL(RUN(VMCLIENT, "show", FORMAT("%s@2", name)).status == 0);
    WAIT_UNTIL(has_read_the_heap_again(name));
    return client;
}

START_TEST(ctrl_c_and_the_end_of_the_process_give_the_answer_so_far)
{
    const char *pid = plant("held", false);
    struct vms_test_result result = vms_test_finish(start_looking(pid, "interrupted"), SIGINT);
    ck_assert_msg(result.status == 0, "%s", result.err);
    ASSERT_CONTAINS(result.out, "more live blocks of 1000 B");

    struct vms_test_process *client = start_looking(pid, "killed");
    kill((pid_t)strtol(pid, NULL, 10), SIGKILL);
    result = vms_test_finish(client, 0);
    ck_assert_msg(result.status == 0, "%s", result.err);
    ASSERT_CONTAINS(result.err, "the process has ended");
    ASSERT_CONTAINS(result.out, "more live blocks of 1000 B");
}
END_TEST

START_TEST(each_agent_answers_and_a_budget_counts_for_all)
{
    const char *pid = plant("pool", false);
    const char *states[] = {vms_test_agent_start("one", NULL).name, vms_test_agent_start("two", NULL).name};
    struct vms_test_result result = RUN(VMCLIENT, "--agent", "all", "why", pid, "--for", LOOK, "--fail-over", "100K");
    ck_assert_int_eq(result.status, 3);
    for (size_t i = 0; i < VMS_COUNT(states); i++)
        ASSERT_CONTAINS(result.out, FORMAT("vmclient tui %s:why-planted-%s\n", states[i], pid));
    RUN_OK(VMCLIENT, "why", "--from", FORMAT("one:why-planted-%s", pid), "--fail-over", "1G");
}
END_TEST

START_TEST(mistakes_get_hints)
{
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "why"), "no process");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "why", "1", "--for", "1ms"), "too short");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "why", "1", "--from", "x"), "--from");
    RUN_OK(VMCLIENT, "take", plant("idle", false), "--name", "once");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "why", "--from", "once"), "needs a series");
}
END_TEST

VMS_SUITE(held_and_lost_blocks_have_their_line_or_else_their_size, new_mappings_are_told_from_pages_touched_in_old_ones,
          memory_beside_the_heap_has_its_causes, helpers_count_unless_they_are_left_out,
          a_stored_series_gives_the_same_answer_and_an_earlier_one_is_kept,
          only_a_growing_heap_is_searched_and_never_with_passive,
          ctrl_c_and_the_end_of_the_process_give_the_answer_so_far, each_agent_answers_and_a_budget_counts_for_all,
          mistakes_get_hints)
