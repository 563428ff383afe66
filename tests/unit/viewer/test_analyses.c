/* The analyses behind the commands, called on models that are built in memory. */
#include "tests/support/made_snapshot.h"
#include "tests/support/suite.h"
#include "viewer/analysis/budget/contributors.h"
#include "viewer/analysis/calls/cpu_samples.h"
#include "viewer/analysis/caveats.h"
#include "viewer/analysis/heap/block_filter.h"
#include "viewer/analysis/heap/grouping_choice.h"
#include "viewer/analysis/space/footprint.h"
#include "viewer/analysis/space/region_list.h"
#include "viewer/analysis/space/sharing.h"
#include "viewer/model/peaks.h"

#define MIB ((uint64_t)1 << 20)
#define MODEL(name) VMS_SCOPED(vms_model_deinit) struct vms_model name = {0}

static struct vms_wrappers wrappers;
static struct vms_builder *builder;

static void begin_process(struct vms_model *model, struct vms_block_visitor *visitor, uint64_t pid, uint64_t footprint)
{
    vms_model_deinit(model);
    builder = vms_builder_create(vms_model_init(model, visitor));
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, pid, "server", footprint);
}

static void begin(struct vms_model *model)
{
    begin_process(model, NULL, 1, 100 * MIB);
}

static void end_without_heap(void)
{
    vms_test_snapshot_end(builder);
    vms_builder_destroy(builder);
}

static void end(void)
{
    vms_test_add_heap(builder, VMS_UNKNOWN);
    end_without_heap();
}

static void add_block(struct vms_block block)
{
    block.age_ns = VMS_UNKNOWN;
    vms_builder_block(builder, &block);
}

static void allocate(const char *stack, uint64_t size)
{
    add_block((struct vms_block){.size = size, .stack = stack ? vms_test_add_stack(builder, stack) : 0});
}

/* Follows the fallbacks from a grouping by stack, for a heap of 1,000 bytes that has none. */
static enum vms_group_by fall_back(uint64_t classed, bool lists_blocks)
{
    for (enum vms_group_by by = VMS_BY_STACK;;) {
        MODEL(model);
        VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
        begin_process(&model, vms_grouping_init(&grouping, by, &wrappers), 1, MIB);
        if (!lists_blocks)
            vms_builder_omit_blocks(builder, "only totals were kept", NULL);
        if (classed)
            add_block((struct vms_block){.size = classed, .block_class = vms_builder_class(builder, "Node")});
        allocate(NULL, 1000 - classed);
        end();
        vms_grouping_finish(&grouping, &model);
        if (by == VMS_BY_STACK)
            ck_assert(vms_grouping_is_blank(&grouping, &model) && vms_grouping_has_fallback(&grouping, &model));
        by = vms_grouping_fallback(&grouping, &model);
        if (by == grouping.by)
            return by;
    }
}

START_TEST(a_heap_without_stacks_falls_back_to_what_says_most)
{
    ck_assert_int_eq(fall_back(251, true), VMS_BY_CLASS);
    ck_assert_int_eq(fall_back(250, true), VMS_BY_SIZE);
    ck_assert_int_eq(fall_back(250, false), VMS_BY_CLASS);
    ck_assert_int_eq(fall_back(0, false), VMS_BY_PROCESS);
}
END_TEST

START_TEST(each_state_of_leak_is_grouped_by_what_is_known_of_it)
{
    MODEL(model);
    begin(&model);
    add_block((struct vms_block){
        .size = 8, .leak = VMS__LEAK_STATE__REACHABLE, .stack = vms_test_add_stack(builder, "main")});
    add_block((struct vms_block){
        .size = 8, .leak = VMS__LEAK_STATE__LOST, .block_class = vms_builder_class(builder, "Node")});
    add_block((struct vms_block){.size = 8, .leak = VMS__LEAK_STATE__INDIRECTLY_LOST});
    end();
    ck_assert_int_eq(vms_grouping_for_leaks(&model, VMS__LEAK_STATE__REACHABLE), VMS_BY_STACK);
    ck_assert_int_eq(vms_grouping_for_leaks(&model, VMS__LEAK_STATE__LOST), VMS_BY_CLASS);
    ck_assert_int_eq(vms_grouping_for_leaks(&model, VMS__LEAK_STATE__INDIRECTLY_LOST), VMS_BY_SIZE);
}
END_TEST

START_TEST(a_snapshot_of_classes_has_an_overview_by_class_and_answers_only_that_filter)
{
    MODEL(model);
    begin(&model);
    add_block((struct vms_block){.size = 8, .block_class = vms_builder_class(builder, "Node")});
    end();
    VMS_SCOPED(vms_grouping_deinit) struct vms_grouping grouping;
    vms_grouping_for_overview(&grouping, &model, &wrappers);
    ck_assert_int_eq(grouping.by, VMS_BY_CLASS);
    ck_assert_str_eq(grouping.groups.items[0].name, "Node");
    ck_assert_int_eq(vms_block_filter_lack(&(struct vms_block_filter){.block_class = "x"}, &model), VMS_LACKS_NOTHING);
    ck_assert_int_eq(vms_block_filter_lack(&(struct vms_block_filter){.function = "x"}, &model), VMS_LACKS_STACKS);
    ck_assert_int_eq(vms_block_filter_lack(&(struct vms_block_filter){.only_lost = true}, &model),
                     VMS_LACKS_LEAK_SEARCH);
}
END_TEST

/* At each point there is one more block of 1 KiB without a stack. */
static void follow(struct vms_growth *growth, enum vms_group_by by, size_t points, bool restarts,
                   uint64_t footprint_step)
{
    struct vms_model_consumer *consumer = vms_growth_init(growth, &by, &wrappers);
    for (size_t point = 0; point < points; point++) {
        MODEL(model);
        begin_process(&model, consumer->begin(consumer), restarts ? point + 1 : 1, 10 * MIB + point * footprint_step);
        vms_builder_region_source(builder, "smaps");
        vms_test_add_blocks(builder, (struct vms_block){.size = 1024, .age_ns = VMS_UNKNOWN}, point + 1);
        end();
        consumer->add(consumer, point, &model);
    }
    vms_growth_finish(growth);
}

START_TEST(growth_groups_the_blocks_of_each_point_and_notices_a_rise_outside_them)
{
    VMS_SCOPED(vms_growth_deinit) struct vms_growth explained, unexplained;
    follow(&explained, VMS_BY_SIZE, 6, false, 1024);
    follow(&unexplained, VMS_BY_SIZE, 6, false, MIB);
    ck_assert_int_eq(vms_growth_obstacle(&explained), VMS_GROWTH_RANKED);
    const struct vms_growth_run *run = explained.runs.items;
    ck_assert_uint_eq(vms_run_count_rows(run, VMS_BY_SIZE, VMS_TREND_FELL), 1);
    ck_assert_uint_eq(run->rows.items[0].subject.number, 1024);
    ck_assert_int_eq(run->rows.items[0].bytes, 5120);
    ck_assert(!vms_run_grew_elsewhere(run));
    ck_assert(vms_run_grew_elsewhere(unexplained.runs.items));
}
END_TEST

START_TEST(growth_says_why_it_has_no_ranking)
{
    VMS_SCOPED(vms_growth_deinit) struct vms_growth stackless, restarted, single;
    follow(&stackless, VMS_BY_STACK, 3, false, 0);
    follow(&restarted, VMS_BY_SIZE, 3, true, 0);
    follow(&single, VMS_BY_SIZE, 1, false, 0);
    ck_assert_int_eq(vms_growth_obstacle(&stackless), VMS_GROWTH_UNSUITED);
    ck_assert_uint_eq(stackless.unsuited_point, 2);
    ck_assert_int_eq(vms_growth_obstacle(&restarted), VMS_GROWTH_RESTARTED);
    ck_assert_int_eq(vms_growth_obstacle(&single), VMS_GROWTH_ONE_POINT);
}
END_TEST

/* From the first to the second, the changes are +900, +30, -20 and -500. */
static void make_pair(struct vms_model *before, struct vms_model *after, struct vms_diff *diff)
{
    begin(before);
    vms_builder_missing(builder, "symbols", "the image is stripped", NULL);
    allocate("load;main", 100);
    allocate("log;main", 20);
    allocate("parse;main", 500);
    end();
    begin(after);
    vms_builder_missing(builder, "contents", "they were not asked for", NULL);
    vms_builder_missing(builder, "regions", "access was denied", NULL);
    allocate("load;main", 1000);
    allocate("+1a;main", 30);
    end();
    vms_diff_init(diff, &(struct vms_diff_request){VMS_BY_STACK, {before, NULL}, {after, NULL}, &wrappers, false});
}

START_TEST(a_diff_keeps_its_largest_changes_and_the_caveats_that_matter)
{
    MODEL(before);
    MODEL(after);
    VMS_SCOPED(vms_diff_deinit) struct vms_diff diff;
    make_pair(&before, &after, &diff);
    struct vms_minor_changes minor = vms_diff_minor_changes(&diff, 2);
    ck_assert(minor.first == 1 && minor.end == 3);
    ck_assert(minor.rise == 30 && minor.fall == 20);

    VMS_SCOPED(vms_caveats_deinit)
    struct vms_caveats caveats = vms_caveats_of_diff(&diff, before.summary, after.summary);
    ck_assert_uint_eq(caveats.missing.count, 2);
    ck_assert_str_eq(caveats.missing.items[0]->what, "contents");
    ck_assert_str_eq(caveats.missing.items[1]->what, "symbols");
    ck_assert_uint_eq(caveats.nameless_count, 0);
}
END_TEST

START_TEST(an_image_without_symbols_is_named_where_it_holds_much)
{
    MODEL(model);
    begin(&model);
    vms_builder_missing(builder, "symbols", "the image is stripped", NULL);
    allocate("+1a;+2b;main", 11);
    allocate("load;main", 89);
    end();
    VMS_SCOPED(vms_caveats_deinit) struct vms_caveats caveats = vms_caveats_of_model(&model, &wrappers);
    ck_assert_uint_eq(caveats.nameless_count, 1);
    ck_assert_str_eq(caveats.nameless_images[0], "/opt/app/server");
}
END_TEST

START_TEST(a_diff_turns_to_footprints_where_a_heap_is_unknown)
{
    MODEL(recorded);
    MODEL(heapless);
    begin(&recorded);
    allocate("main", 8);
    end();
    begin(&heapless);
    end_without_heap();
    enum vms_group_by process = VMS_BY_PROCESS;
    ck_assert_int_eq(vms_diff_choose_grouping(NULL, &recorded, &recorded), VMS_BY_STACK);
    ck_assert_int_eq(vms_diff_choose_grouping(&process, &recorded, &recorded), VMS_BY_PROCESS);
    ck_assert_int_eq(vms_diff_choose_grouping(&process, &recorded, &heapless), VMS_BY_FOOTPRINT);
    ck_assert_int_eq(vms_diff_choose_grouping(NULL, &heapless, &recorded), VMS_BY_FOOTPRINT);
}
END_TEST

static struct vms_budget heap_budget(uint64_t limit)
{
    return (struct vms_budget){limit, VMS_METRIC_HEAP};
}

START_TEST(a_figure_passes_only_if_it_is_known_to_be_within_the_budget)
{
    MODEL(exact);
    MODEL(sampled);
    MODEL(heapless);
    begin(&exact);
    allocate("main", 1000);
    end();
    begin(&sampled);
    add_block((struct vms_block){.size = 10, .weight = 1000});
    Vms__Heap heap = VMS__HEAP__INIT;
    VMS_SET(&heap, sample_interval, 1000);
    vms_builder_heap(builder, &heap);
    end_without_heap();
    begin(&heapless);
    end_without_heap();
    ck_assert_int_eq(vms_judge_figure(heap_budget(1000), &exact).outcome, VMS_WITHIN_BUDGET);
    struct vms_verdict over = vms_judge_figure(heap_budget(999), &exact);
    ck_assert(over.outcome == VMS_OVER_BUDGET && over.bytes == 1000);
    struct vms_verdict unknown = vms_judge_figure(heap_budget(999), &heapless);
    ck_assert(unknown.outcome == VMS_FIGURE_IN_DOUBT && unknown.doubt.is_unknown);
    struct vms_verdict estimate = vms_judge_figure(heap_budget(1000), &sampled);
    ck_assert(estimate.outcome == VMS_MARGIN_TOO_WIDE && estimate.most > 1000);
    ck_assert(vms_verdict_is_worse(&over, &unknown) && !vms_verdict_is_worse(&estimate, &unknown));

    struct vms_verdict growth = vms_judge_growth(heap_budget(0), &heapless, &exact);
    ck_assert(growth.outcome == VMS_FIGURE_IN_DOUBT && growth.is_about_baseline);
}
END_TEST

START_TEST(a_failed_budget_names_only_call_sites_that_caused_it)
{
    MODEL(before);
    MODEL(after);
    VMS_SCOPED(vms_diff_deinit) struct vms_diff diff;
    make_pair(&before, &after, &diff);
    ck_assert_int_eq(vms_judge_growth(heap_budget(410), &before, &after).outcome, VMS_WITHIN_BUDGET);
    struct vms_verdict growth = vms_judge_growth(heap_budget(409), &before, &after);
    struct vms_verdict heap = vms_judge_figure(heap_budget(0), &before);
    struct vms_verdict footprint = vms_judge_figure((struct vms_budget){0, VMS_METRIC_FOOTPRINT}, &before);
    ck_assert(growth.outcome == VMS_OVER_BUDGET && growth.bytes == 410);
    ck_assert_int_eq(footprint.outcome, VMS_OVER_BUDGET);

    VMS_SCOPED(vms_contributors_deinit) struct vms_contributors rises, largest, elsewhere;
    vms_contributors_init(&rises, &growth, &diff, &wrappers);
    vms_contributors_init(&largest, &heap, NULL, &wrappers);
    vms_contributors_init(&elsewhere, &footprint, NULL, &wrappers);
    ck_assert(rises.count == 2 && rises.items[0].bytes == 900 && rises.items[1].bytes == 30);
    ck_assert_uint_eq(largest.count, 3);
    ck_assert_str_eq(largest.items[0].subject.name, "parse");
    ck_assert_uint_eq(elsewhere.count, 0);
}
END_TEST

static void add_region(uint64_t start, uint64_t resident)
{
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, start, start);
    VMS_SET(&region, size, MIB);
    VMS_SET(&region, resident, resident);
    VMS_SET(&region, swapped, 0);
    vms_builder_region(builder, &region);
}

START_TEST(regions_are_ranked_and_summed_over_the_processes_that_have_them)
{
    MODEL(model);
    begin(&model);
    vms_builder_region_source(builder, "smaps");
    add_region(MIB, 4096);
    add_region(2 * MIB, 8192);
    add_region(3 * MIB, 4096);
    vms_test_add_process(builder, 2, "helper", MIB);
    end_without_heap();
    VMS_SCOPED(vms_region_list_deinit) struct vms_region_list list = vms_list_regions(&model, true);
    ck_assert_uint_eq(list.unknown_processes, 1);
    ck_assert(list.rows.items[0].place == 1 && list.rows.items[1].place == 0 && list.rows.items[2].place == 2);
    ck_assert_uint_eq(vms_region_list_sum(&list, 0).resident, 16384);
    ck_assert_uint_eq(vms_region_list_sum(&list, 1).size, 2 * MIB);
    ck_assert_uint_eq(vms_count_unexplained_processes(&model), 2);
}
END_TEST

START_TEST(the_parts_of_a_footprint_add_up_to_it)
{
    Vms__FootprintParts parts = VMS__FOOTPRINT_PARTS__INIT;
    Vms__Heap heap = VMS__HEAP__INIT;
    Vms__Summary summary = VMS__SUMMARY__INIT;
    summary.heap = &heap;
    summary.footprint = 10 * MIB;
    ck_assert_uint_eq(vms_footprint_of(&summary).whole, 0);

    heap.footprint_parts = &parts;
    parts.heap = 5 * MIB;
    parts.stacks = MIB;
    struct vms_footprint_sizes footprint = vms_footprint_of(&summary);
    ck_assert_uint_eq(footprint.size[VMS_FOOTPRINT_UNEXPLAINED], 4 * MIB);
    ck_assert_uint_eq(footprint.size[VMS_FOOTPRINT_MAPPINGS], VMS_UNKNOWN);
    ck_assert(vms_footprint_is_poorly_explained(&footprint));

    parts.heap = 10 * MIB;
    footprint = vms_footprint_of(&summary);
    ck_assert(footprint.whole == 11 * MIB && !footprint.size[VMS_FOOTPRINT_UNEXPLAINED]);
    ck_assert(!vms_footprint_is_poorly_explained(&footprint));
}
END_TEST

START_TEST(a_process_that_is_larger_than_the_sum_shares_pages_outside_it)
{
    MODEL(model);
    begin(&model);
    end();
    Vms__Summary summary = *model.summary;
    struct vms_model shared = {.summary = &summary, .processes = {model.processes.items, 1, 0}};
    summary.proportional = true;
    summary.footprint = 99 * MIB;
    ck_assert_uint_eq(vms_footprint_shared_outside(&shared), 0);
    summary.footprint = 50 * MIB;
    ck_assert_uint_eq(vms_footprint_shared_outside(&shared), 100 * MIB);
}
END_TEST

START_TEST(a_series_is_measured_by_its_heap_once_any_point_has_one)
{
    MODEL(model);
    struct vms_series_peaks peaks = VMS_PEAKS_INIT;
    begin(&model);
    end_without_heap();
    vms_peaks_add(&peaks, 0, model.summary);
    ck_assert_uint_eq(vms_peaks_highest(&peaks), 0);
    ck_assert_uint_eq(vms_peaks_figure(&peaks, model.summary), 100 * MIB);
    begin(&model);
    allocate(NULL, 64);
    end();
    vms_peaks_add(&peaks, 1, model.summary);
    vms_peaks_add(&peaks, 2, model.summary);
    ck_assert_uint_eq(vms_peaks_highest(&peaks), 1);
    ck_assert_uint_eq(vms_peaks_figure(&peaks, model.summary), 64);
}
END_TEST

static void add_samples(uint64_t thread, const char *stack, uint64_t count)
{
    vms_builder_total(builder, &(struct vms_total){.count = count,
                                                   .stack = vms_test_add_stack(builder, stack),
                                                   .thread = vms_builder_thread(builder, thread, NULL),
                                                   .kind = VMS__BLOCK_KIND__CPU_SAMPLE});
}

START_TEST(the_threshold_of_cpu_samples_is_a_share_of_each_thread)
{
    MODEL(model);
    begin(&model);
    add_samples(1, "log;main", 5);
    add_samples(2, "wait;start", 2);
    add_samples(1, "work;main", 95);
    end_without_heap();
    VMS_AUTO_VEC vms_sampled_stacks stacks = {0};
    ck_assert_uint_eq(vms_rank_cpu_samples(model.processes.items[0], 10, &stacks), 5);
    ck_assert(stacks.count == 2 && stacks.items[0]->count == 95 && stacks.items[1]->count == 2);
}
END_TEST

VMS_SUITE(a_heap_without_stacks_falls_back_to_what_says_most, each_state_of_leak_is_grouped_by_what_is_known_of_it,
          a_snapshot_of_classes_has_an_overview_by_class_and_answers_only_that_filter,
          growth_groups_the_blocks_of_each_point_and_notices_a_rise_outside_them, growth_says_why_it_has_no_ranking,
          a_diff_keeps_its_largest_changes_and_the_caveats_that_matter,
          an_image_without_symbols_is_named_where_it_holds_much, a_diff_turns_to_footprints_where_a_heap_is_unknown,
          a_figure_passes_only_if_it_is_known_to_be_within_the_budget,
          a_failed_budget_names_only_call_sites_that_caused_it,
          regions_are_ranked_and_summed_over_the_processes_that_have_them, the_parts_of_a_footprint_add_up_to_it,
          a_process_that_is_larger_than_the_sum_shares_pages_outside_it,
          a_series_is_measured_by_its_heap_once_any_point_has_one,
          the_threshold_of_cpu_samples_is_a_share_of_each_thread)
