#include "viewer/print/trends.h"

#include <math.h>
#include <string.h>

#include "viewer/analysis/growth/diff.h"
#include "viewer/output/labels.h"
#include "viewer/print/changes.h"
#include "viewer/print/overview.h"
#include "viewer/print/subjects.h"

static bool is_timed(const struct vms_growth_run *run)
{
    return !strcmp(run->unit, "s");
}

static bool is_counted(const struct vms_growth_row *row)
{
    return row->first.blocks != VMS_UNKNOWN && row->last.blocks != VMS_UNKNOWN;
}

static uint64_t to_whole(double value)
{
    return isnan(value) ? VMS_UNKNOWN : (uint64_t)fmin(fabs(value) + 0.5, 0x1p62);
}

static uint64_t mean_age_ns(const struct vms_growth_row *row)
{
    return row->last.blocks ? to_whole(row->last.age_ns / (double)row->last.blocks) : VMS_UNKNOWN;
}

/* One unit serves a table, so that its rates can be compared at a glance. */
static void add_rate(struct vms_table *table, const struct vms_growth_run *run, const struct vms_growth_row *row)
{
    enum { MINUTE = 60, HOUR = 3600 };
    if (!is_timed(run) || isnan(row->rate) || row->trend >= VMS_TREND_LEVELLED) {
        vms_table_blanks(table, 1);
        return;
    }
    int seconds = run->span >= HOUR ? HOUR : run->span >= MINUTE ? MINUTE : 1;
    int64_t bytes = (int64_t)to_whole(row->rate * seconds);
    VMS_AUTO_FREE char *text =
        vms_format("%s/%s", vms_signed_size_label(row->rate < 0 ? -bytes : bytes, row->variance > 0).text,
                   seconds == HOUR     ? "h"
                   : seconds == MINUTE ? "min"
                                       : "s");
    vms_table_text(table, VMS_PLAIN, text);
}

static void add_row(struct vms_table *table, const struct vms_growth_run *run, const struct vms_growth_row *row)
{
    enum vms_style style = row->trend == VMS_TREND_STEADY   ? VMS_RED
                           : row->trend <= VMS_TREND_RISING ? VMS_YELLOW
                                                            : VMS_DIM;
    vms_table_text(table, style, vms_trend_name(row->trend));
    add_rate(table, run, row);
    vms_table_text(table, VMS_BOLD, vms_change_label(row->bytes, row->variance).text);
    vms_table_text(table, VMS_PLAIN,
                   is_counted(row)
                       ? vms_marked_label(vms_signed_count_label(vms_difference(row->first.blocks, row->last.blocks)),
                                          row->variance > 0)
                             .text
                       : "");
    vms_table_figure(table, row->last.bytes, vms_size_label, row->variance > 0);
}

static void print_rows(const struct vms_growth_run *run, enum vms_group_by by, struct vms_wrappers *wrappers,
                       struct vms_group_limits limits)
{
    const struct vms_column columns[] = {
        {"TREND", VMS_LEFT, 0},
        {"RATE", VMS_RIGHT, 0},
        {"CHANGE", VMS_RIGHT, 0},
        {by == VMS_BY_REGION ? "REGIONS" : "BLOCKS", VMS_RIGHT, 1},
        {"AT END", VMS_RIGHT, 2},
        {vms_subject_title(by), VMS_TEXT, 0},
        {0},
    };
    size_t all = vms_run_count_rows(run, by, VMS_TREND_FELL), steady = vms_run_count_rows(run, by, VMS_TREND_STEADY),
           shown = 0;
    const char *noun = vms_subject_noun(by);
    if (!all) {
        vms_print_line(VMS_BOLD, "No %s changed.", noun);
        return;
    }
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    VMS_EACH(row, &run->rows) {
        if (row->subject.by != by || shown == limits.rows)
            continue;
        add_row(&table, run, row);
        vms_table_subject(&table, &row->subject, wrappers, limits.depth);
        shown++;
    }
    vms_table_finish(&table);
    if (shown < all)
        vms_print_line(VMS_DIM, "%s and %s (%s)", vms_glyph("…", "..."),
                       vms_quantity_label(all - shown, "more row").text, limits.hint);
    if (steady)
        vms_print_line(VMS_BOLD, "%s grew steadily.", vms_quantity_label(steady, noun).text);
    else if (!vms_run_is_too_short(run))
        vms_print_line(VMS_BOLD, "No %s grew steadily.", noun);
    if (!vms_run_is_too_short(run) && vms_run_count_rows(run, by, VMS_TREND_RISING) > steady)
        vms_print_line(VMS_DIM, "What is \"rising\" rose unevenly, or too few times: a longer watch will tell.");
}

/* NULL if it is long enough. The caller frees it. */
static char *describe_shortness(const struct vms_growth_run *run)
{
    size_t needed = vms_points_to_tell(run->noisy_rows);
    if (!run->groupings.count || !vms_run_is_too_short(run))
        return NULL;
    if (run->used_points >= needed)
        return vms_format("too short to tell whether %s rose evenly by chance: watch for longer",
                          vms_quantity_label(run->unproven_rows, "row").text);
    if (needed == VMS_TREND_LEAST_READINGS)
        return vms_format("too short to tell: it takes %zu snapshots to call growth steady", needed);
    return vms_format("too short to tell every leak from chance: where %s rise and fall, that takes %zu snapshots",
                      vms_quantity_label(run->noisy_rows, "row").text, needed);
}

/* NULL if the rows show most of the growth. The caller frees it. */
static char *describe_rest(const struct vms_growth_run *run, const char *series)
{
    if (!vms_run_grew_elsewhere(run))
        return NULL;
    VMS_AUTO_FREE char *next = series ? vms_format("`vmclient why --from %s`", series) : vms_strdup("--by region");
    return vms_format("grew by %s, of which these rows explain little: %s shows where",
                      vms_size_label(run->last->footprint - run->first->footprint).text, next);
}

static void print_heading(const struct vms_growth_run *run)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_summary_program(run->last, &text);
    if (run->last->process->pid != VMS_UNKNOWN)
        vms_buffer_printf(&text, " (%s)", vms_pid_label(run->last->process->pid, run->last->process->role).text);
    vms_buffer_printf(&text, ": %s", vms_quantity_label(run->points, "snapshot").text);
    if (run->span > 0 && is_timed(run))
        vms_buffer_printf(&text, " over %s", vms_duration_label(to_whole(run->span * (double)VMS_SECOND)).text);
    vms_print_line(VMS_BOLD, "%s, @%zu to @%zu", vms_buffer_text(&text), run->first_point, run->last_point);
}

void vms_print_run(const struct vms_growth_run *run, const char *series, struct vms_wrappers *wrappers,
                   struct vms_group_limits limits)
{
    print_heading(run);
    VMS_EACH(by, &run->groupings) {
        print_rows(run, *by, wrappers, limits);
    }
    if (!run->groupings.count)
        vms_print_line(VMS_PLAIN, "This run has no two snapshots to compare.");
    if (run->points > 1)
        vms_print_change_of("Footprint", (struct vms_diff_sum){run->first->footprint, run->last->footprint}, false);
    VMS_AUTO_FREE char *shortness = describe_shortness(run);
    VMS_AUTO_FREE char *rest = describe_rest(run, series);
    if (shortness)
        vms_print_line(VMS_YELLOW, "The series is %s.", shortness);
    if (rest)
        vms_print_line(VMS_YELLOW, "The footprint %s.", rest);
    VMS_EACH(row, &run->rows) {
        if (row->variance > 0) {
            vms_print_line(VMS_YELLOW, "~ marks estimates from a sampled heap, which can miss a small leak.");
            break;
        }
    }
}

static json_t *real_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

void vms_print_run_json(const struct vms_growth_run *run, const char *series, size_t number, uint64_t most_rows)
{
    VMS_SCOPED(vms_json_frames_deinit) struct vms_json_frames frames = {0};
    for (size_t i = 0; i < VMS_MIN(run->rows.count, most_rows); i++) {
        const struct vms_growth_row *row = &run->rows.items[i];
        json_t *json = json_object();
        json_object_set_new(json, "bytes_per_second", real_or_null(is_timed(run) ? row->rate : NAN));
        json_object_set_new(json, "delta_bytes", json_integer(row->bytes));
        json_object_set_new(json, "delta_blocks",
                            is_counted(row) ? json_integer(vms_difference(row->first.blocks, row->last.blocks))
                                            : json_null());
        vms_json_flag(json, "steady", row->trend == VMS_TREND_STEADY);
        vms_json_text(json, "trend", vms_trend_name(row->trend));
        vms_json_number(json, "before_bytes", row->first.bytes);
        vms_json_number(json, "after_bytes", row->last.bytes);
        vms_json_number(json, "mean_age_ns", mean_age_ns(row));
        vms_json_estimate(json, row->variance);
        json_t *about = vms_json_child(json, "run");
        vms_json_number(about, "index", number);
        vms_json_number(about, "pid", run->last->process->pid);
        vms_json_number(about, "first", run->first_point);
        vms_json_number(about, "last", run->last_point);
        vms_json_number(about, "snapshots", run->used_points);
        vms_json_number(about, "before_footprint", run->first->footprint);
        vms_json_number(about, "after_footprint", run->last->footprint);
        vms_json_flag(about, "too_short", vms_run_is_too_short(run));
        vms_json_print_subject(json, &row->subject, &frames);
    }
    VMS_AUTO_FREE char *shortness = describe_shortness(run);
    VMS_AUTO_FREE char *rest = describe_rest(run, series);
    if (shortness)
        vms_print_note("the series is %s", shortness);
    if (rest)
        vms_print_note("the footprint %s", rest);
}
