/* `vmagent run --sample`. Estimates are held to six standard errors, which chance exceeds once in 500 million. */
#include <math.h>

#include "tests/support/holder.h"
#include "tests/support/recording.h"
#include "tests/targets/sampled.h"

static void take_sampled(const char *interval)
{
    vms_test_forgo_system_debug_files();
    pid_t pid = vms_test_ready(START(VMAGENT, "run", "--sample", interval, TARGET("sampled")))->pid;
    RUN_OK(VMCLIENT, "take", FORMAT("%d", pid), "--no-store", "-o", FORMAT("%s.vmsnap", interval));
}

static void assert_unbiased(json_t *rows, const char *function, double count, double size)
{
    json_t *row = vms_test_find(rows, "key", function);
    ck_assert_msg(row, "%s was never sampled", function);
    double chance = -expm1(-(size + 1) / SAMPLED_INTERVAL), error = sqrt(count * (1 - chance) / chance);
    ck_assert_double_eq_tol((double)vms_test_number(row, "blocks"), count, 6 * error + sqrt(count));
    ck_assert_double_eq_tol((double)vms_test_number(row, "bytes"), count * size, 6 * error * size + 1);
    ck_assert_double_eq_tol((double)vms_test_number(row, "margin"), 1.96 * error * size, error * size / 2 + 1);
}

START_TEST(estimates_are_unbiased_and_their_margins_true)
{
    take_sampled("1K");
    json_t *rows = CLIENT_JSON("top", "1K.vmsnap", "--by", "function");
    assert_unbiased(rows, "tiny", SAMPLED_MANY, SAMPLED_TINY);
    assert_unbiased(rows, "empty", SAMPLED_MANY, 0);
    assert_unbiased(rows, "near", SAMPLED_SOME, SAMPLED_INTERVAL);
    assert_unbiased(rows, "zeroed", SAMPLED_SOME, SAMPLED_MIDDLING);
    assert_unbiased(rows, "aligned", SAMPLED_SOME, SAMPLED_MIDDLING);
    assert_unbiased(rows, "grown", SAMPLED_SOME, SAMPLED_MIDDLING);
    assert_unbiased(rows, "in_a_brief_thread", SAMPLED_SOME, SAMPLED_BRIEF);
    assert_unbiased(rows, "vast", 1, SAMPLED_VAST);
    ck_assert_ptr_null(vms_test_find(rows, "key", "freed"));

    json_t *heap = vms_test_at(CLIENT_JSON("show", "1K.vmsnap"), "0.heap");
    double bytes = (double)vms_test_number(heap, "bytes");
    ck_assert_double_eq_tol((double)vms_test_number(heap, "peak"), bytes + SAMPLED_VAST, bytes / 100);
    ck_assert_uint_eq(vms_test_number(heap, "sample_interval"), SAMPLED_INTERVAL);

    json_t *by_size = CLIENT_JSON("top", "1K.vmsnap", "--by", "size", "--limit", "1");
    ck_assert_uint_eq(vms_test_number(by_size, "0.key"), SAMPLED_TINY);
    ck_assert_uint_eq(vms_test_number(by_size, "0.bytes"), vms_test_number(rows, "0.bytes"));
    ck_assert_uint_eq(vms_test_number(by_size, "0.blocks"), vms_test_number(rows, "0.blocks"));
    ck_assert_uint_eq(vms_test_number(by_size, "0.margin"), vms_test_number(rows, "0.margin"));
}
END_TEST

static void assert_estimated(json_t *row)
{
    ck_assert(json_is_true(vms_test_at(row, "estimated")));
    ck_assert_uint_gt(vms_test_number(row, "margin"), 0);
}

START_TEST(every_view_marks_its_estimates)
{
    setenv("LC_ALL", "C", 1);
    take_sampled("16K");
    take_sampled("1024M");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "16K.vmsnap"), "sampled once in 16.0 KiB");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "show", "16K.vmsnap"), "MiB +-");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "top", "16K.vmsnap"), "The heap holds ~");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "blocks", "16K.vmsnap"), "They are samples, and stand for ~");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "diff", "1024M.vmsnap", "16K.vmsnap"), "MiB +-");
    assert_estimated(vms_test_at(CLIENT_JSON("top", "16K.vmsnap"), "0"));
    assert_estimated(vms_test_at(CLIENT_JSON("top", "16K.vmsnap", "--by", "process"), "0"));
    assert_estimated(vms_test_at(CLIENT_JSON("diff", "1024M.vmsnap", "16K.vmsnap"), "0"));
    /* Even a heap of which nothing was sampled. */
    assert_estimated(vms_test_at(CLIENT_JSON("show", "1024M.vmsnap"), "0.heap"));
    ck_assert_uint_gt(vms_test_number(CLIENT_JSON("blocks", "16K.vmsnap", "--function", "tiny"), "0.stands_for"),
                      15000);
}
END_TEST

START_TEST(so_do_the_views_of_a_series)
{
    setenv("LC_ALL", "C", 1);
    const char *pid = FORMAT("%d", vms_test_ready(START(VMAGENT, "run", "--sample", "1M", TARGET("holder")))->pid);
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "watch", pid, "--name", "w", "--every", "100ms", "--count", "2"), " ~+0 B");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "list"), " +-");
    const char *series = RUN_OK(VMCLIENT, "show", "w");
    ck_assert(strstr(series, " +-") && strstr(series, " +-") < strstr(series, "@1"));
}
END_TEST

START_TEST(only_the_option_turns_sampling_on)
{
    ASSERT_CONTAINS(RUN_FAILS(2, VMAGENT, "run", "--sample", "0", "true"), "512K");
    ASSERT_CONTAINS(RUN_FAILS(2, VMAGENT, "run", "--sample", "2G", "true"), "512K");
    RUN_FAILS(2, VMAGENT, "run", "--sample", "often", "true");
    setenv("VMSNAP_SAMPLE", "4096", 1);
    const struct vms_test_heap *heap = vms_test_capture(vms_test_holder_start(true, 0).process->pid);
    ASSERT_HOLDS(heap, "hold_small", HOLDER_SMALL_BLOCKS, HOLDER_SMALL_BLOCKS * HOLDER_SMALL_SIZE);
}
END_TEST

VMS_SUITE(estimates_are_unbiased_and_their_margins_true, every_view_marks_its_estimates, so_do_the_views_of_a_series,
          only_the_option_turns_sampling_on)
