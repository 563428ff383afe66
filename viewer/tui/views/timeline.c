#include <math.h>

#include "viewer/output/labels.h"
#include "viewer/tui/app/actions.h"
#include "viewer/tui/screen/window.h"
#include "viewer/tui/views/model_widgets.h"

enum { AXIS_WIDTH = 11, EIGHTHS = 8, DOTS_ACROSS = 2, DOTS_DOWN = 4, BRAILLE = 0x2800, STRIDE = 10 };

static const struct vms_pixel looks[VMS_CURVES] = {
    [VMS_CURVE_HEAP] = {VMS_WARM, '#'},  [VMS_CURVE_EXTRA] = {0xfacc15, '+'},     [VMS_CURVE_STACKS] = {0xef4444, '='},
    [VMS_CURVE_TOTAL] = {0xffe8d1, '-'}, [VMS_CURVE_FOOTPRINT] = {0x38bdf8, '*'},
};

struct timeline {
    struct vms_window window;
    uint32_t hidden; /* a bit for each curve */
    struct vms_rect chart;
    size_t followed_point;
};

extern const struct vms_view vms_timeline_view;

struct chart {
    struct vms_canvas *canvas;
    const struct vms_timeline *timeline;
    struct vms_rect area;
    double from, to;
    uint64_t top, step;
    struct vms_curve_span *spans[VMS_CURVES]; /* two for each column; NULL for a curve that does not show */
};

static double position_at(const struct vms_timeline *timeline, double share)
{
    double first = vms_timeline_position(timeline, 0),
           last = vms_timeline_position(timeline, timeline->points.count - 1);
    return share >= 1 ? last : first + (last - first) * share;
}

static double share_of_point(const struct vms_timeline *timeline, size_t point)
{
    double first = position_at(timeline, 0), last = position_at(timeline, 1);
    return last > first && point < timeline->points.count
               ? (vms_timeline_position(timeline, point) - first) / (last - first)
               : 1;
}

/* -1 if the point does not show. */
static int column_of(const struct chart *chart, size_t point)
{
    if (point >= chart->timeline->points.count)
        return -1;
    double position = vms_timeline_position(chart->timeline, point);
    if (position < chart->from || position > chart->to)
        return -1;
    return (int)vms_timeline_column(position, chart->from, chart->to, (size_t)chart->area.width);
}

/* 0 where the curve is not. */
static uint64_t height_at(const struct chart *chart, enum vms_curve curve, int x)
{
    uint64_t height = 0;
    for (int i = 0; chart->spans[curve] && i < DOTS_ACROSS; i++)
        if (chart->spans[curve][x * DOTS_ACROSS + i].high != VMS_UNKNOWN)
            height = VMS_MAX(height, chart->spans[curve][x * DOTS_ACROSS + i].high);
    return height;
}

/* In parts of a row, from the bottom. */
static int level_of(const struct chart *chart, uint64_t value, int parts)
{
    return (int)(VMS_MIN(vms_share(value, chart->top), 1) * chart->area.height * parts + 0.5);
}

static void trace_curves(struct chart *chart, uint32_t hidden)
{
    uint64_t highest = 1;
    for (enum vms_curve curve = 0; curve < VMS_CURVES; curve++) {
        if (hidden >> curve & 1 || chart->timeline->highest[curve] == SIZE_MAX)
            continue;
        size_t count = (size_t)chart->area.width * DOTS_ACROSS;
        chart->spans[curve] = vms_alloc(count, sizeof **chart->spans);
        vms_timeline_trace(chart->timeline, curve, chart->from, chart->to, chart->spans[curve], count);
        for (int x = 0; x < chart->area.width; x++)
            highest = VMS_MAX(highest, height_at(chart, curve, x));
    }
    chart->top = vms_add(highest, highest / 16) - 1;
    chart->top = VMS_MAX(chart->top, 1);
    chart->step = vms_size_step(chart->top, (unsigned)VMS_MAX(2, chart->area.height / 3));
}

static void draw_axes(const struct chart *chart)
{
    struct vms_rect area = chart->area;
    for (uint64_t value = 0; value <= chart->top; value = vms_add(value, chart->step)) {
        int row = area.height - 1 - VMS_MIN(area.height - 1, level_of(chart, value, EIGHTHS) / EIGHTHS);
        struct vms_pen pen =
            vms_pen_at(chart->canvas, (struct vms_rect){area.x - AXIS_WIDTH, area.y + row, AXIS_WIDTH, 1}, 0);
        vms_pen_column(&pen, AXIS_WIDTH - 1, VMS_FAINT, vms_size_label(value).text);
        for (int x = 0; chart->canvas->blocks && x < area.width; x++)
            vms_canvas_put(chart->canvas, area.x + x, area.y + row, (struct vms_cell){L'─', 0x1c222b, VMS_CLEAR});
    }
    vms_draw_time_axis(chart->canvas, (struct vms_rect){area.x, area.y + area.height, area.width, 1}, chart->timeline,
                       chart->from, chart->to, false);
}

/* Heap, extra and stacks lie on each other. A cell can show the edge between two of them. */
static void draw_layers(const struct chart *chart, int x)
{
    int tops[VMS_CURVE_TOTAL];
    uint64_t sum = 0;
    for (enum vms_curve layer = 0; layer < VMS_CURVE_TOTAL; layer++)
        tops[layer] = level_of(chart, sum = vms_add(sum, height_at(chart, layer, x)), EIGHTHS);
    if (sum && !tops[VMS_CURVE_STACKS])
        tops[0] = tops[1] = tops[2] = 1;
    for (int row = 0, floor = 0; floor < tops[VMS_CURVE_STACKS]; row++, floor += EIGHTHS) {
        int low = 0, high = 0;
        while (tops[low] <= floor)
            low++;
        while (high < VMS_CURVE_TOTAL && tops[high] < floor + EIGHTHS)
            high++;
        double fade = chart->canvas->smooth ? 0.7 * pow(1 - (double)row / chart->area.height, 1.3) : 0.15;
        uint32_t below = vms_blend(looks[low].colour, VMS_PAPER, fade);
        struct vms_cell cell = {' ', VMS_INK, below};
        if (!chart->canvas->blocks)
            cell = (struct vms_cell){(uint32_t)looks[low].letter, looks[low].colour, VMS_PAPER};
        else if (high == VMS_CURVE_TOTAL)
            cell = (struct vms_cell){(uint32_t)((int)L'▁' + tops[VMS_CURVE_STACKS] - floor - 1), below, VMS_PAPER};
        else if (high != low)
            cell = (struct vms_cell){(uint32_t)((int)L'▁' + tops[low] - floor - 1), below,
                                     vms_blend(looks[high].colour, VMS_PAPER, fade)};
        vms_canvas_put(chart->canvas, chart->area.x + x, chart->area.y + chart->area.height - 1 - row, cell);
    }
}

static struct vms_cell *cell_at(const struct chart *chart, int x, int row)
{
    return &chart->canvas->cells[(chart->area.y + row) * chart->canvas->width + chart->area.x + x];
}

static void draw_line(const struct chart *chart, enum vms_curve curve)
{
    static const uint8_t dots[DOTS_ACROSS][DOTS_DOWN] = {{0x40, 0x04, 0x02, 0x01}, {0x80, 0x20, 0x10, 0x08}};
    int most = chart->area.height * DOTS_DOWN - 1;
    for (int x = 0; chart->spans[curve] && x < chart->area.width * DOTS_ACROSS; x++) {
        struct vms_curve_span span = chart->spans[curve][x];
        for (int y = VMS_MIN(most, level_of(chart, span.low, DOTS_DOWN));
             span.high != VMS_UNKNOWN && y <= VMS_MIN(most, level_of(chart, span.high, DOTS_DOWN)); y++) {
            struct vms_cell *cell = cell_at(chart, x / DOTS_ACROSS, chart->area.height - 1 - y / DOTS_DOWN);
            if (cell->glyph >= L'▄' && cell->glyph <= L'█')
                cell->paper = cell->ink;
            uint32_t pattern = cell->glyph >> 8 == BRAILLE >> 8 ? cell->glyph : BRAILLE;
            cell->glyph =
                chart->canvas->blocks ? pattern | dots[x % DOTS_ACROSS][y % DOTS_DOWN] : (uint32_t)looks[curve].letter;
            cell->ink = looks[curve].colour | VMS_STRONG;
        }
    }
}

static void draw_rule(const struct chart *chart, size_t point, uint32_t glyph, uint32_t ink)
{
    for (int x = column_of(chart, point), row = 0; x >= 0 && row < chart->area.height; row++) {
        struct vms_cell *cell = cell_at(chart, x, row);
        *cell = (struct vms_cell){glyph, ink, cell->glyph >= L'▄' && cell->glyph <= L'█' ? cell->ink : cell->paper};
    }
}

/* In a row above the chart; the label goes to the side that has room. */
static void draw_marker(const struct chart *chart, int row, size_t point, uint32_t ink, const char *mark,
                        const char *label)
{
    int x = column_of(chart, point), width = vms_cells_of(label) + 1;
    if (x < 0)
        return;
    struct vms_pen pen = vms_pen_at(chart->canvas, chart->area, 0);
    bool leftwards = x + width >= chart->area.width;
    pen.y += row;
    pen.x += leftwards ? x - width : x;
    vms_pen_write(&pen, ink, "%s %s", leftwards ? label : mark, leftwards ? mark : label);
}

static void draw_chart(const struct vms_tab *tab, struct timeline *state, struct vms_canvas *canvas,
                       struct vms_rect area)
{
    const struct vms_timeline *timeline = &tab->timeline;
    vms_rect_cut_top(&area, timeline->peaks.recorded == SIZE_MAX ? 1 : 2);
    vms_rect_cut_bottom(&area, 1);
    vms_rect_cut_left(&area, AXIS_WIDTH);
    state->chart = area;
    if (area.height < 1)
        return;
    if (state->followed_point != tab->point)
        vms_window_reveal(&state->window, share_of_point(timeline, state->followed_point = tab->point));
    struct chart chart = {canvas, timeline, area, .from = position_at(timeline, state->window.from),
                          .to = position_at(timeline, state->window.to)};
    trace_curves(&chart, state->hidden);
    draw_axes(&chart);
    for (int x = 0; x < area.width; x++)
        draw_layers(&chart, x);
    /* Otherwise the total is the top of the layers. */
    if (state->hidden & ((1 << VMS_CURVE_TOTAL) - 1))
        draw_line(&chart, VMS_CURVE_TOTAL);
    draw_line(&chart, VMS_CURVE_FOOTPRINT);
    draw_rule(&chart, tab->base_point, L'┊', VMS_WARNING);
    draw_rule(&chart, tab->point, L'│', VMS_BRIGHT);
    draw_marker(&chart, -2, timeline->peaks.recorded, 0xf778ba, "▼", "recorded peak");
    draw_marker(&chart, -1, timeline->highest[VMS_CURVE_TOTAL], VMS_GOOD, "◆", "highest total");
    for (int curve = 0; curve < VMS_CURVES; curve++)
        free(chart.spans[curve]);
}

static void draw_values(const struct vms_tab *tab, const struct timeline *state, struct vms_canvas *canvas,
                        struct vms_rect area)
{
    const struct vms_timeline *timeline = &tab->timeline;
    VMS_SCOPED(vms_timeline_deinit) struct vms_timeline pair = {0};
    vms_timeline_add(&pair, tab->snapshot->model.summary);
    vms_timeline_add(&pair, (tab->base ? tab->base : tab->snapshot)->model.summary);
    bool is_known = tab->point < timeline->points.count;
    const struct vms_timeline_point *now = is_known ? &timeline->points.items[tab->point] : &pair.points.items[0];
    VMS_AUTO_FREE char *title =
        vms_format("@%zu%s%s%s%s%s%s", is_known ? tab->point : tab->snapshot->point,
                   is_known && timeline->clock != VMS_CLOCK_INDEX ? " at " : "",
                   is_known && timeline->clock != VMS_CLOCK_INDEX
                       ? vms_timeline_position_label(timeline, vms_timeline_position(timeline, tab->point)).text
                       : "",
                   now->time_ns == VMS_UNKNOWN ? "" : ", ",
                   now->time_ns == VMS_UNKNOWN ? "" : vms_local_time_label(now->time_ns, false).text,
                   tab->point == timeline->peaks.recorded ? ", recorded peak" : "",
                   tab->point == timeline->highest[VMS_CURVE_TOTAL] ? ", highest" : "");
    vms_draw_heading(vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0), title);
    for (enum vms_curve curve = 0; curve < VMS_CURVES; curve++) {
        struct vms_pen pen = vms_pen_at(canvas, area, (int)curve);
        uint64_t value = now->value[curve], before = pair.points.items[1].value[curve];
        bool hidden = state->hidden >> curve & 1;
        vms_draw_swatch(&pen, hidden ? (struct vms_pixel){VMS_RULE, ' '} : looks[curve], hidden ? VMS_FAINT : VMS_INK,
                        vms_curve_name(curve));
        vms_pen_button(&pen, area.x, VMS_KEY_PICK_OPTION, curve);
        pen.x = area.x + 12;
        if (value == VMS_UNKNOWN) {
            vms_pen_column(&pen, 10, VMS_FAINT, "unknown");
            continue;
        }
        bool estimated = now->estimated && curve != VMS_CURVE_FOOTPRINT;
        VMS_AUTO_FREE char *exact =
            estimated && tab->snapshot->point == tab->point
                ? vms_format("±%s", vms_size_label(vms_margin(tab->snapshot->model.summary->heap->variance)).text)
                : vms_format("%s B", vms_count_label(value).text);
        vms_pen_write(&pen, VMS_BRIGHT, "%*s%s ", 10 - vms_cells_of(vms_size_label(value).text), estimated ? "~" : "",
                      vms_size_label(value).text);
        vms_pen_column(&pen, 18, VMS_FAINT, exact);
        if (tab->base)
            vms_pen_column(&pen, 11, vms_change_ink(before, value),
                           vms_signed_label(before, value, vms_size_label).text);
    }
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_tab *tab = context->tab;
    struct vms_rect values = vms_rect_cut_bottom(&area, VMS_CURVES + 1 + (area.height >= 36 ? 3 : 0));
    vms_rect_cut_bottom(&area, area.height >= 20);
    if (values.width >= 116 && vms_grouping_knows_any(&tab->snapshot->largest)) {
        vms_draw_largest(tab->snapshot, canvas, vms_rect_cut_right(&values, values.width - 58));
        vms_rect_cut_right(&values, 3);
    }
    if (!tab->timeline.points.count)
        return;
    draw_values(tab, context->state, canvas, values);
    if (tab->points.count > 1)
        draw_chart(tab, context->state, canvas, area);
    else if (tab->watch.wanted)
        vms_draw_notice(canvas, area, "Waiting for the second snapshot…", NULL);
    else
        vms_draw_notice(canvas, area, "One snapshot makes no timeline.",
                        tab->source->agent ? "w watches the process, and t adds a snapshot"
                                           : "`vmclient watch` records a series");
}

static void go_to_share(struct vms_tab *tab, double share)
{
    if (tab->timeline.points.count)
        vms_tab_go_to(tab, vms_timeline_nearest(&tab->timeline, position_at(&tab->timeline, share)));
}

static double share_of_cursor(const struct vms_tab *tab)
{
    return tab->timeline.points.count ? share_of_point(&tab->timeline, tab->point) : 1;
}

static double share_of_mouse(const struct vms_context *context)
{
    const struct timeline *state = context->state;
    return vms_window_at(&state->window, context->event.x - state->chart.x, state->chart.width);
}

static void stride(const struct vms_context *context)
{
    const struct timeline *state = context->state;
    double distance = (state->window.to - state->window.from) / (context->choice ? STRIDE : -STRIDE);
    go_to_share(context->tab, share_of_cursor(context->tab) + distance);
}

static void go_to_end(const struct vms_context *context)
{
    vms_tab_go_to(context->tab, context->choice ? context->tab->points.count - 1 : 0);
}

static void go_to_mouse(const struct vms_context *context)
{
    const struct timeline *state = context->state;
    if (vms_rect_holds(state->chart, context->event.x, context->event.y))
        go_to_share(context->tab, share_of_mouse(context));
}

static void zoom(const struct vms_context *context)
{
    struct timeline *state = context->state;
    vms_window_zoom(&state->window, context->choice ? 0.5 : 2, share_of_cursor(context->tab));
}

static void zoom_at_mouse(const struct vms_context *context)
{
    struct timeline *state = context->state;
    vms_window_zoom(&state->window, context->choice ? 1 / 1.5 : 1.5, share_of_mouse(context));
}

static void show_all(const struct vms_context *context)
{
    struct timeline *state = context->state;
    state->window = (struct vms_window){0, 1};
}

static void toggle_curve(struct vms_app *app, const char *answer)
{
    if (!app->tab || *answer < '1' || *answer >= '1' + VMS_CURVES)
        return;
    struct timeline *state = vms_view_context(app, app->tab, &vms_timeline_view).state;
    state->hidden ^= 1U << (*answer - '1');
}

static void ask_curve(const struct vms_context *context)
{
    const char *label = "Show or hide: 1 heap 2 extra 3 stacks 4 total 5 footprint";
    vms_prompt_open(context->app, (struct vms_prompt){label, toggle_curve, .takes_one_key = true}, "");
}

static void pick_curve(const struct vms_context *context)
{
    struct timeline *state = context->state;
    state->hidden ^= 1U << context->event.value;
}

static const struct vms_binding keys[] = {
    {{VMS_KEY_LEFT, VMS_KEY_RIGHT},
     "the snapshot before, or after",
     vms_step_in_time,
     .hint = "snapshot",
     .hint_key = VMS_KEY_RIGHT},
    {{VMS_KEY_PAGE_UP, VMS_KEY_PAGE_DOWN}, "a tenth of the chart back, or on", .handle = stride},
    {{VMS_KEY_HOME, VMS_KEY_END}, "the first snapshot, or the last", .handle = go_to_end},
    {{'+', '-'}, "zoom in or out", zoom, .hint = "zoom"},
    {{'0'}, "; %s shows all", .handle = show_all},
    {{'c'}, "show or hide a curve", ask_curve, .hint = "curves"},
    {{VMS_KEY_CLICK, VMS_KEY_DRAG}, .handle = go_to_mouse},
    {{VMS_KEY_WHEEL_UP, VMS_KEY_WHEEL_DOWN}, .handle = zoom_at_mouse},
    {{VMS_KEY_PICK_OPTION}, .handle = pick_curve},
    {.keys = {0}},
};

const struct vms_view vms_timeline_view = {
    .name = "Timeline",
    .state = {sizeof(struct timeline), .initial = &(const struct timeline){.window = {0, 1}}},
    .keys = keys,
    .draw = draw,
};
