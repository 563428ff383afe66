#include <math.h>

#include "viewer/output/labels.h"
#include "viewer/tui/app/actions.h"
#include "viewer/tui/screen/window.h"
#include "viewer/tui/views/model_widgets.h"

enum { AXIS_WIDTH = 13, LEAST_LABEL = 8 };
static const double pan_step = 0.25;

struct regions {
    uint64_t pid; /* that the history and the rows are of */
    struct vms_region_history history;
    struct vms_address_scale scale;
    uint32_t hidden, scale_hidden; /* a bit for each category */
    struct vms_window time, space;
    struct vms_rect picture;
    enum vms_region_order order;
    struct vms_list list;
    VMS_VEC(const struct vms_model_region *) rows;
    uint64_t snapshot_version; /* that the rows point into */
    bool rows_are_fresh, follows_cursor;
    uint64_t chosen_address;
};

extern const struct vms_view vms_regions_view;

static void release(void *data)
{
    struct regions *state = data;
    vms_region_history_deinit(&state->history);
    vms_address_scale_deinit(&state->scale);
    vms_vec_deinit(&state->rows);
}

static void advance(const struct vms_context *context)
{
    struct regions *state = context->state;
    struct vms_tab *tab = context->tab;
    if (state->pid != tab->pid) {
        vms_job_cancel(tab->series_loader);
        vms_region_history_deinit(&state->history);
        vms_address_scale_deinit(&state->scale);
        state->pid = tab->pid;
        state->rows_are_fresh = false;
    }
    vms_tab_load_regions(context->app, tab, &state->history);
}

static const struct vms_model_region *chosen_region(const struct regions *state)
{
    return state->list.row < state->rows.count ? state->rows.items[state->list.row] : NULL;
}

/* Returns the state, with its scale and rows up to date. */
static struct regions *refresh(const struct vms_context *context)
{
    const struct vms_tab *tab = context->tab;
    struct regions *state = context->state;
    if (state->scale.places.count != state->history.bands.count || state->scale_hidden != state->hidden)
        vms_address_scale_build(&state->scale, &state->history, state->scale_hidden = state->hidden);
    if (state->rows_are_fresh && state->snapshot_version == tab->snapshot_version)
        return state;
    const struct vms_model_process *process = vms_model_pick_process(&tab->snapshot->model, tab->pid);
    state->rows.count = 0;
    for (size_t i = 0; process && i < process->regions.count; i++)
        if (!(state->hidden >> process->regions.items[i].category & 1))
            vms_vec_push(&state->rows, &process->regions.items[i]);
    vms_regions_sort(state->rows.items, state->rows.count, state->order);
    for (size_t i = 0; state->chosen_address != VMS_UNKNOWN && i < state->rows.count; i++)
        if (vms_region_is_placed(state->rows.items[i]) &&
            state->chosen_address - state->rows.items[i]->start < state->rows.items[i]->size)
            state->list.row = i;
    state->list.row = VMS_MIN(state->list.row, state->rows.count ? state->rows.count - 1 : 0);
    state->rows_are_fresh = true;
    state->snapshot_version = tab->snapshot_version;
    return state;
}

static double middle_of(const struct regions *state, const struct vms_model_region *region)
{
    if (!region || !vms_region_is_placed(region))
        return (state->space.from + state->space.to) / 2;
    return (vms_address_scale_position(&state->scale, region->start) +
            vms_address_scale_position(&state->scale, region->start + region->size)) /
           2;
}

static struct vms_band_window window_of(const struct vms_tab *tab, const struct regions *state)
{
    double count = (double)tab->points.count;
    return (struct vms_band_window){
        state->time.from * count, state->time.to * count,       state->space.from,
        state->space.to,          (size_t)state->picture.width, (size_t)state->picture.height * 2};
}

/* Fuller regions are brighter, and neighbours differ a little so that their edges show. */
static struct vms_pixel pixel_of(const struct vms_band *band, uint32_t number, bool chosen)
{
    const struct vms_model_region *region = &band->region;
    struct vms_pixel pixel = vms_category_pixel(region->category);
    uint64_t used = vms_add_known(region->resident, region->swapped);
    double fade = used == VMS_UNKNOWN ? 0.2 : 0.5 * (1 - sqrt(VMS_MIN(1, vms_share(used, region->size))));
    if (chosen)
        return (struct vms_pixel){vms_blend(pixel.colour, 0xffffff, 0.5), '#'};
    pixel.colour = vms_blend(pixel.colour, VMS_PAPER, fade + 0.09 * (number % 3));
    return pixel;
}

/* Names each band that fills a whole row of cells for long enough, once. */
static void label_bands(const struct regions *state, struct vms_canvas *canvas, const uint32_t *bands,
                        const struct vms_pixel *pixels)
{
    struct vms_rect area = state->picture;
    VMS_SCOPED(vms_map_deinit) struct vms_map labelled = {0};
    for (int row = 0; row < area.height; row++, bands += 2 * area.width, pixels += 2 * area.width) {
        for (int x = 0, end = 1; x < area.width; x = end++) {
            while (end < area.width && bands[end] == bands[x])
                end++;
            if (!bands[x] || bands[area.width + x] != bands[x] || end - x < LEAST_LABEL ||
                (*vms_map_at(&labelled, bands[x]))++)
                continue;
            const struct vms_model_region *region = &state->history.bands.items[bands[x] - 1].region;
            struct vms_pen pen = vms_pen_at(canvas, (struct vms_rect){area.x + x + 1, area.y + row, end - x - 2, 1}, 0);
            uint32_t ink = canvas->blocks ? vms_blend(vms_ink_on(pixels[x].colour), pixels[x].colour, 0.2) : VMS_BRIGHT;
            vms_pen_write(&pen, ink, "%s ", vms_region_name(region));
            if (pen.x + vms_cells_of(vms_size_label(region->size).text) <= pen.end)
                vms_pen_write(&pen, ink, "%s ", vms_size_label(region->size).text);
        }
    }
}

static void draw_axes(const struct vms_tab *tab, const struct regions *state, struct vms_canvas *canvas,
                      struct vms_band_window window)
{
    struct vms_rect area = state->picture, axis = {area.x - AXIS_WIDTH - 1, area.y, AXIS_WIDTH + 1, area.height};
    for (int row = 0; state->scale.edges.count && row < area.height; row += 3) {
        struct vms_pen pen = vms_pen_at(canvas, axis, row);
        uint64_t address =
            vms_address_scale_address(&state->scale, window.top + (window.bottom - window.top) * row / area.height);
        vms_pen_column(&pen, AXIS_WIDTH - 1, VMS_FAINT, vms_address_label(address & ~UINT64_C(0xfff)).text + 2);
    }
    double down = (middle_of(state, chosen_region(state)) - window.top) / (window.bottom - window.top);
    if (chosen_region(state) && down >= 0 && down < 1)
        vms_canvas_put(canvas, area.x - 1, area.y + (int)(down * area.height),
                       (struct vms_cell){L'▶', VMS_BRIGHT, VMS_CLEAR});
    if (tab->points.count < 2)
        return;
    vms_draw_time_axis(canvas, (struct vms_rect){area.x, area.y + area.height, area.width, 1}, &tab->timeline,
                       window.from, window.to, true);
    double across = ((double)tab->point + 0.5 - window.from) / (window.to - window.from);
    for (int row = 0; across >= 0 && across < 1 && row < area.height; row++) {
        struct vms_cell *cell = &canvas->cells[(area.y + row) * canvas->width + area.x + (int)(across * area.width)];
        vms_canvas_put(canvas, area.x + (int)(across * area.width), area.y + row,
                       (struct vms_cell){L'│', VMS_BRIGHT, cell->paper});
    }
}

static void draw_picture(const struct vms_tab *tab, struct regions *state, struct vms_canvas *canvas,
                         struct vms_rect area, const struct vms_band *chosen)
{
    vms_rect_cut_left(&area, AXIS_WIDTH + 1);
    vms_rect_cut_bottom(&area, tab->points.count > 1);
    state->picture = area;
    if (state->follows_cursor) {
        vms_window_reveal(&state->space, middle_of(state, chosen_region(state)));
        vms_window_reveal(&state->time, ((double)tab->point + 0.5) / (double)tab->points.count);
    }
    state->follows_cursor = false;
    struct vms_band_window window = window_of(tab, state);
    VMS_AUTO_FREE uint32_t *bands = vms_alloc(window.width * window.height, sizeof *bands);
    VMS_AUTO_FREE struct vms_pixel *pixels = vms_alloc(window.width * window.height, sizeof *pixels);
    vms_bands_paint(&state->history, &state->scale, &window, bands);
    for (size_t i = 0; i < window.width * window.height; i++) {
        const struct vms_band *band = bands[i] ? &state->history.bands.items[bands[i] - 1] : NULL;
        if (band)
            pixels[i] = i && bands[i - 1] == bands[i] ? pixels[i - 1] : pixel_of(band, bands[i], band == chosen);
    }
    vms_canvas_picture(canvas, area, pixels);
    label_bands(state, canvas, bands, pixels);
    draw_axes(tab, state, canvas, window);
}

static const struct {
    const char *title;
    int width;
} columns[VMS_REGION_ORDERS] = {{"START", 12}, {"SIZE", 10},    {"RESIDENT", 10},
                                {"DIRTY", 10}, {"SWAPPED", 10}, {"TYPE", -14}};

/* The column that it is sorted by always shows, and the others as there is room. */
static uint32_t choose_columns(enum vms_region_order order, int width)
{
    const enum vms_region_order preferred[] = {VMS_REGIONS_BY_TYPE,     order,
                                               VMS_REGIONS_BY_RESIDENT, VMS_REGIONS_BY_SIZE,
                                               VMS_REGIONS_BY_ADDRESS,  VMS_REGIONS_BY_DIRTY,
                                               VMS_REGIONS_BY_SWAPPED};
    uint32_t shown = 0;
    for (size_t i = 0; i < VMS_COUNT(preferred); i++)
        if (!(shown >> preferred[i] & 1) && ((width -= abs(columns[preferred[i]].width) + 1) >= 0 || i < 2))
            shown |= 1U << preferred[i];
    return shown;
}

static void draw_table(struct regions *state, struct vms_canvas *canvas, struct vms_rect area)
{
    uint32_t shown = choose_columns(state->order, area.width);
    struct vms_pen pen = vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0);
    for (enum vms_region_order column = 0; column < VMS_REGION_ORDERS; column++) {
        if (!(shown >> column & 1))
            continue;
        int from = pen.x;
        VMS_AUTO_FREE char *title = vms_format("%s%s", column == state->order ? "▾" : "", columns[column].title);
        vms_pen_column(&pen, columns[column].width, column == state->order ? VMS_ACCENT | VMS_STRONG : VMS_FAINT,
                       title);
        vms_pen_button(&pen, from, VMS_KEY_PICK_ITEM, column);
    }
    for (int i = 0, count = vms_list_draw(&state->list, canvas, area, state->rows.count); i < count; i++) {
        const struct vms_model_region *region = state->rows.items[state->list.top + (size_t)i];
        const uint64_t sizes[] = {0, region->size, region->resident, region->dirty, region->swapped};
        pen = vms_pen_at(canvas, area, i);
        if (shown & 1)
            vms_pen_column(&pen, columns[0].width, VMS_FAINT,
                           region->start == VMS_UNKNOWN ? "?" : vms_address_label(region->start).text + 2);
        for (enum vms_region_order column = VMS_REGIONS_BY_SIZE; column < VMS_REGIONS_BY_TYPE; column++)
            if (shown >> column & 1)
                vms_pen_column(&pen, columns[column].width, column == state->order ? VMS_BRIGHT : VMS_INK,
                               vms_size_label(sizes[column]).text);
        vms_draw_swatch(&pen, vms_category_pixel(region->category), VMS_INK,
                        state->order == VMS_REGIONS_BY_TYPE ? vms_or(region->type, "?") : vms_region_name(region));
    }
}

static void draw_legend(const struct regions *state, struct vms_pen pen)
{
    for (unsigned i = 1; i <= VMS_CATEGORY_COUNT; i++) {
        Vms__Category category = i % VMS_CATEGORY_COUNT;
        bool hidden = state->hidden >> category & 1;
        int from = pen.x;
        vms_draw_swatch(&pen, hidden ? (struct vms_pixel){VMS_RULE, '-'} : vms_category_pixel(category),
                        hidden ? VMS_RULE : VMS_INK, vms_category_name(category));
        vms_pen_button(&pen, from, VMS_KEY_PICK_OPTION, category);
        pen.x += 2;
    }
    vms_pen_write_last(&pen, VMS_FAINT, "%s", vms_quantity_label(state->rows.count, "region").text);
}

static void draw_details(const struct vms_tab *tab, const struct regions *state, struct vms_canvas *canvas,
                         struct vms_rect area, const struct vms_band *band)
{
    const struct vms_model_region *region = chosen_region(state);
    if (!region)
        return;
    struct vms_pen pen = vms_pen_at(canvas, area, 0);
    vms_draw_region(&pen, region);
    pen = vms_pen_at(canvas, area, 1);
    vms_pen_write(&pen, VMS_INK, "%s, %s resident, %s dirty, %s swapped", vms_size_label(region->size).text,
                  vms_size_label(region->resident).text, vms_size_label(region->dirty).text,
                  vms_size_label(region->swapped).text);
    if (band && tab->points.count > 1)
        vms_pen_write(&pen, VMS_ACCENT, "  from @%zu to @%zu", band->first, band->last);
    vms_pen_write(&pen, VMS_FAINT, "  %s", vms_or(region->sharing, ""));
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_tab *tab = context->tab;
    struct regions *state = refresh(context);
    if (!state->rows.count && !state->hidden && !state->history.bands.count) {
        vms_draw_lack(canvas, area, &tab->snapshot->model, "regions",
                      "`vmclient take` and the output of vmmap have them");
        return;
    }
    const struct vms_model_region *region = chosen_region(state);
    const struct vms_band *band =
        region ? vms_region_history_find(&state->history, region, tab->snapshot->point) : NULL;
    draw_legend(state, vms_pen_at(canvas, vms_rect_cut_top(&area, area.height >= 26 ? 2 : 1), 0));
    draw_details(tab, state, canvas, vms_rect_cut_bottom(&area, 2), band);
    vms_rect_cut_bottom(&area, area.height >= 24);
    /* A source that gives only totals has nothing to place. */
    bool only_table = state->history.unplaced && !state->history.bands.count;
    draw_table(state, canvas,
               vms_rect_cut_right(&area, only_table ? area.width : vms_clamp(area.width * 3 / 8, 26, 72)));
    vms_rect_cut_right(&area, 1);
    draw_picture(tab, state, canvas, area, band);
}

static void hide(struct regions *state, size_t category)
{
    state->hidden ^= 1U << category;
    state->rows_are_fresh = false;
}

static void toggle_category(struct vms_app *app, const char *answer)
{
    if (app->tab && *answer >= '1' && *answer < '1' + VMS_CATEGORY_COUNT)
        hide(vms_view_context(app, app->tab, &vms_regions_view).state, (size_t)(*answer - '0') % VMS_CATEGORY_COUNT);
}

static void ask_category(const struct vms_context *context)
{
    const char *label = "Toggle 1 code 2 data 3 heap 4 stack 5 mapped 6 shared 7 system 8 other";
    vms_prompt_open(context->app, (struct vms_prompt){label, toggle_category, .takes_one_key = true}, "");
}

static void pick_category(const struct vms_context *context)
{
    hide(context->state, context->event.value);
}

static void use_mouse(const struct vms_context *context)
{
    struct regions *state = refresh(context);
    const struct vms_event *event = &context->event;
    struct vms_rect area = state->picture;
    if (!vms_rect_holds(area, event->x, event->y))
        return;
    double time = vms_window_at(&state->time, event->x - area.x, area.width);
    double space = vms_window_at(&state->space, event->y - area.y, area.height);
    if (event->key == VMS_KEY_CLICK) {
        vms_tab_go_to(context->tab, (size_t)(time * (double)context->tab->points.count));
        state->chosen_address = vms_address_scale_address(&state->scale, space);
        state->rows_are_fresh = false;
    } else if (event->key == VMS_KEY_DRAG) {
        vms_window_pan(&state->time, (double)-event->moved_x / area.width);
        vms_window_pan(&state->space, (double)-event->moved_y / area.height);
    } else {
        vms_window_zoom(&state->space, event->key == VMS_KEY_WHEEL_UP ? 1.5 : 1 / 1.5, space);
    }
}

/* Over the picture, the wheel zooms instead. */
static void choose_region(const struct vms_context *context)
{
    struct regions *state = refresh(context);
    const struct vms_event *event = &context->event;
    if ((event->key == VMS_KEY_WHEEL_UP || event->key == VMS_KEY_WHEEL_DOWN) &&
        vms_rect_holds(state->picture, event->x, event->y)) {
        use_mouse(context);
        return;
    }
    vms_list_handle(&state->list, event, state->rows.count);
    state->chosen_address = chosen_region(state) ? chosen_region(state)->start : VMS_UNKNOWN;
    state->follows_cursor = true;
}

static void step_in_time(const struct vms_context *context)
{
    struct regions *state = context->state;
    vms_step_in_time(context);
    state->follows_cursor = true;
}

static void zoom_addresses(const struct vms_context *context)
{
    struct regions *state = refresh(context);
    vms_window_zoom(&state->space, context->choice ? 0.5 : 2, middle_of(state, chosen_region(state)));
}

static void zoom_time(const struct vms_context *context)
{
    struct regions *state = context->state;
    const struct vms_tab *tab = context->tab;
    vms_window_zoom(&state->time, context->choice ? 0.5 : 2, ((double)tab->point + 0.5) / (double)tab->points.count);
}

static void show_all(const struct vms_context *context)
{
    struct regions *state = context->state;
    state->time = state->space = (struct vms_window){0, 1};
}

static void pan(const struct vms_context *context)
{
    struct regions *state = context->state;
    struct vms_direction direction = vms_direction_of(context);
    vms_window_pan(direction.across ? &state->time : &state->space, (direction.across + direction.down) * pan_step);
}

static void sort_by(struct regions *state, size_t order)
{
    state->order = (enum vms_region_order)(order % VMS_REGION_ORDERS);
    state->rows_are_fresh = false;
    state->chosen_address = VMS_UNKNOWN;
    state->list.row = 0;
}

static void sort_by_next(const struct vms_context *context)
{
    struct regions *state = context->state;
    sort_by(state, state->order + 1);
}

static void pick_column(const struct vms_context *context)
{
    sort_by(context->state, context->event.value);
}

static const struct vms_binding keys[] = {
    {{VMS_KEY_UP, VMS_KEY_DOWN}, "choose a region", choose_region, .hint = "region", .hint_key = VMS_KEY_DOWN},
    VMS_LIST_BINDINGS(choose_region),
    {{VMS_KEY_LEFT, VMS_KEY_RIGHT}, "the snapshot before, or after", .handle = step_in_time},
    {{'+', '-'}, "zoom the addresses", zoom_addresses, .hint = "zoom"},
    {{'0'}, "; %s shows all", .handle = show_all},
    {{'z', 'Z'}, "zoom the time", .handle = zoom_time},
    {{'H', 'J', 'K', 'L'}, "pan", .handle = pan},
    {{'S'}, "sort by the next column", sort_by_next, .hint = "sort"},
    {{'c'}, "show or hide a category", ask_category, .hint = "categories"},
    {{VMS_KEY_CLICK, VMS_KEY_DRAG}, .handle = use_mouse},
    {{VMS_KEY_PICK_ITEM}, .handle = pick_column},
    {{VMS_KEY_PICK_OPTION}, .handle = pick_category},
    {.keys = {0}},
};

static const struct regions initial = {
    .pid = VMS_UNKNOWN,
    .time = {0, 1},
    .space = {0, 1},
    .order = VMS_REGIONS_BY_RESIDENT,
    .chosen_address = VMS_UNKNOWN,
};

const struct vms_view vms_regions_view = {
    .name = "Regions",
    .state = {sizeof initial, &initial, release},
    .keys = keys,
    .draw = draw,
    .advance = advance,
    .shows_one_process = true,
};
