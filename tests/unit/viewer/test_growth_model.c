/* The verdicts of `growth`: on seeded random programs, and on shapes that each rule exists for. */
#include <math.h>

#include "tests/support/growth_mix.h"
#include "tests/support/growth_noise.h"
#include "tests/support/suite.h"
#include "viewer/analysis/growth/history.h"

enum { SEEDS = 60 };

START_TEST(random_leaks_are_steady_and_rank_first)
{
    for (int with_ages = 0; with_ages <= 1; with_ages++) {
        struct vms_test_tally tally = {0};
        for (uint64_t seed = 0; seed < SEEDS; seed++)
            vms_test_judge_mix((struct vms_test_mix){true, with_ages, 30, 100}, seed, &tally);
        ck_assert_uint_gt(tally.stacks[SHAPE_LEAK], 0);
        ck_assert_uint_eq(tally.steady[SHAPE_LEAK], tally.stacks[SHAPE_LEAK]);
        ck_assert_uint_eq(tally.steady[SHAPE_DRIP], tally.stacks[SHAPE_DRIP]);
        ck_assert_uint_ge(tally.leaks_first, SEEDS * 9 / 10);
    }
}
END_TEST

START_TEST(nothing_is_steady_in_random_programs_without_a_leak)
{
    struct vms_test_tally tally = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        vms_test_judge_mix((struct vms_test_mix){false, true, 30, 100}, seed, &tally);
    ck_assert_uint_eq(tally.series, SEEDS);
    ck_assert_uint_eq(tally.alarms, 0);
}
END_TEST

START_TEST(many_rows_of_noise_are_seldom_steady_at_any_length)
{
    static const size_t lengths[] = {5, 6, 8, 10, 15, 40};
    size_t series = 0, alarms = 0;
    for (enum vms_test_noise noise = 0; noise < NOISE_COUNT; noise++)
        for (size_t i = 0; i < VMS_COUNT(lengths); i++)
            for (int repeat = 0; repeat < 5; repeat++)
                alarms += vms_test_judge_noise((struct vms_test_noisy_series){noise, 500, lengths[i], false}, series++)
                              .false_alarm;
    ck_assert_uint_le(alarms, series / 100);
}
END_TEST

START_TEST(a_leak_is_found_among_many_rows_of_noise)
{
    for (enum vms_test_noise noise = 0; noise < NOISE_COUNT; noise++) {
        struct vms_test_noisy_series series = {noise, 500, noise == NOISE_FLUSHED ? 60 : 12, true};
        ck_assert_msg(vms_test_judge_noise(series, 1).found_leak, "not among %s", vms_test_noise_names[noise]);
    }
    /* Buffers that are resized never gain blocks. */
    ck_assert(vms_test_judge_noise((struct vms_test_noisy_series){NOISE_RESIZED, 500, 6, true}, 1).found_leak);
}
END_TEST

static struct vms_history history;

static struct vms_usage held(double blocks, double mean_age)
{
    return (struct vms_usage){(uint64_t)blocks * 100, (uint64_t)blocks, floor(blocks) * mean_age * 1e9, 0};
}

static void add(double time, struct vms_usage first, struct vms_usage second)
{
    struct vms_tally_entry entries[] = {{.usage = first}, {.usage = second}};
    vms_history_add(&history, &(struct vms_tally){.entries = {entries, 2, 2}}, time);
}

#define ASSERT_TREND(entry, name) ck_assert_str_eq(vms_trend_name(vms_history_trend(&history, entry)), name)

START_TEST(ages_tell_a_leak_from_a_working_set_that_grows_alike)
{
    for (int time = 0; time < 50; time++)
        add(time, held(100 * time, time / 2.0), held(100 * time, 1));
    ASSERT_TREND(0, "steady");
    ASSERT_TREND(1, "recycled");
}
END_TEST

START_TEST(a_buffer_that_is_reallocated_ever_larger_is_steady_though_young)
{
    for (uint64_t time = 0; time < 50; time++)
        add((double)time, (struct vms_usage){1000 * time + 1, 1, 1e6, 0}, held(0, 0));
    ASSERT_TREND(0, "steady");
}
END_TEST

START_TEST(a_leak_stays_steady_while_its_program_has_no_work)
{
    for (int time = 0; time < 100; time++) {
        int work = time < 20 ? 0 : time < 50 ? time - 20 : 30;
        add(time, held(10 * work, NAN), held(fmin(100 * work, 1000) + work % 2, NAN));
    }
    ASSERT_TREND(0, "steady");
    ASSERT_TREND(1, "levelled");
}
END_TEST

START_TEST(a_table_that_is_filled_once_is_not_a_leak_without_work)
{
    for (int time = 0; time < 100; time++)
        add(time, held(fmin(10 * time, 500), NAN), held(7, NAN));
    ASSERT_TREND(0, "levelled");
}
END_TEST

START_TEST(a_quick_sawtooth_that_ends_high_only_varies)
{
    for (int time = 0; time < 1000; time++)
        add(time, held(time % 10, NAN), held(time % 10 + time / 10.0, NAN));
    ASSERT_TREND(0, "varying");
    ASSERT_TREND(1, "steady");
}
END_TEST

START_TEST(snapshots_taken_by_hand_need_no_even_pace)
{
    static const double times[] = {0, 1, 2, 300, 301, 302};
    for (size_t i = 0; i < VMS_COUNT(times); i++) {
        add(times[i], held(100 * (double)i, NAN), held(i ? 50 : 0, NAN));
        if (i)
            ck_assert_int_eq(vms_history_trend(&history, 0) == VMS_TREND_STEADY, i + 1 >= VMS_TREND_LEAST_READINGS);
    }
    ASSERT_TREND(1, "levelled");
}
END_TEST

START_TEST(rare_blocks_are_steady_wherever_the_quarters_fall)
{
    /* The load dips, so that no block comes in the third quarter. */
    for (int time = 0; time <= 20; time++)
        add(time, held((time >= 2) + (time >= 6) + (time >= 9) + (time >= 16) + (time >= 19), NAN),
            held((time >= 16) + (time >= 17) + (time >= 19) + (time >= 20), NAN));
    ASSERT_TREND(0, "steady");
    ASSERT_TREND(1, "rising");
}
END_TEST

START_TEST(a_cache_that_fills_two_points_before_the_end_has_levelled)
{
    for (int time = 0; time < 15; time++)
        add(time, held(10 * time, NAN), held(fmin(1000 * time, 11900), NAN));
    ASSERT_TREND(0, "steady");
    ASSERT_TREND(1, "levelled");
}
END_TEST

START_TEST(a_rise_within_the_sampling_error_is_not_steady)
{
    for (int time = 0; time < 20; time++) {
        struct vms_usage exact = held(1000 + time, NAN), sampled = exact;
        sampled.variance = 4096.0 * (double)exact.bytes;
        add(time, exact, sampled);
    }
    ASSERT_TREND(0, "steady");
    ASSERT_TREND(1, "varying");
}
END_TEST

START_TEST(a_long_thinned_series_gives_the_true_rate_in_bounded_memory)
{
    /* The second was filled in the old, sparse part, where a fit that weighed all points alike would not see it. */
    for (int point = 0, time = 0; point < 10000; time += point++ < 100 ? 1000 : 1)
        add(time, held(3 * time, time / 2.0), held(fmin(time, 50000), NAN));
    ck_assert_uint_le(history.stretches.count, VMS_TREND_MOST_READINGS);
    ck_assert_double_eq_tol(vms_history_rate(&history, 0), 300, 0.01);
    ck_assert_double_gt(vms_history_rate(&history, 1), 40);
    ASSERT_TREND(0, "steady");
    ASSERT_TREND(1, "levelled");
}
END_TEST

VMS_SUITE(many_rows_of_noise_are_seldom_steady_at_any_length, a_leak_is_found_among_many_rows_of_noise,
          rare_blocks_are_steady_wherever_the_quarters_fall, a_cache_that_fills_two_points_before_the_end_has_levelled,
          a_quick_sawtooth_that_ends_high_only_varies, random_leaks_are_steady_and_rank_first,
          nothing_is_steady_in_random_programs_without_a_leak, ages_tell_a_leak_from_a_working_set_that_grows_alike,
          a_buffer_that_is_reallocated_ever_larger_is_steady_though_young,
          a_leak_stays_steady_while_its_program_has_no_work, a_table_that_is_filled_once_is_not_a_leak_without_work,
          snapshots_taken_by_hand_need_no_even_pace, a_rise_within_the_sampling_error_is_not_steady,
          a_long_thinned_series_gives_the_true_rate_in_bounded_memory)
