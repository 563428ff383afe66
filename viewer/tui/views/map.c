#include "viewer/tui/views/map.h"

#include <errno.h>
#include <math.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/tui/app/app.h"
#include "viewer/tui/views/model_widgets.h"

#define REPLAY_SLICE (30 * VMS_MILLISECOND)
enum { PANEL_WIDTH = 29, PANEL_BESIDE = 100, LEAST_LABELLED = 60, STRIDE = 8 };

static const char *const layout_names[VMS_MAP_LAYOUTS] = {"Hilbert curve", "rows", "blocks"};

struct vms_map_state *vms_map_state_of(struct vms_tab *tab)
{
    return vms_view_states_get(&tab->states, &vms_address_view.state);
}

static void release(void *state)
{
    vms_view_map_kind.destroy(((struct vms_map_state *)state)->map);
}

static void start(const struct vms_context *context)
{
    if (!vms_loaded_snapshot_is_trace(context->tab->snapshot))
        return;
    context->tab->view = &vms_address_view;
    vms_map_state_of(context->tab)->colouring = VMS_MAP_BY_ACCESS;
}

static bool is_ready(const struct vms_context *context)
{
    return vms_map_state_of(context->tab)->map != NULL;
}

static struct vms_view_map *plan_map(const struct vms_tab *tab, const struct vms_view_map *old)
{
    struct vms_view_map *map = vms_view_map_create(tab->snapshot, tab->base, tab->pid);
    size_t point = tab->snapshot->point, from = point - VMS_MIN(point, VMS_FADING_POINTS);
    if (vms_loaded_snapshot_is_trace(tab->snapshot)) {
        from = 0;
        point = tab->points.count;
    } else if (old && old->pid == tab->pid && old->now->point >= from && old->now->point < point) {
        from = old->now->point + 1;
        map->earlier.page_size = old->pages.page_size;
        VMS_EACH(run, &old->pages.runs)
            vms_vec_push(&map->earlier.runs, *run);
        VMS_EACH(page, &old->pages.pages)
            vms_vec_push(&map->earlier.pages, *page);
    }
    for (; from < point; from++)
        vms_vec_push(&map->between, tab->points.items[from].place);
    return map;
}

static void adopt_map(struct vms_tab *tab, void *map)
{
    struct vms_map_state *space = vms_map_state_of(tab);
    vms_view_map_kind.destroy(space->map);
    space->map = map;
}

static void load(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    const struct vms_view_map *map = vms_map_state_of(tab)->map;
    if (!map || (!map->trace && (map->now != tab->snapshot || map->base != tab->base || map->pid != tab->pid)))
        vms_tab_load_data(context->app, tab, &vms_view_map_kind, plan_map(tab, map), adopt_map);
}

/* Going back means playing from the start, which is done a little at a time. */
static void replay(const struct vms_context *context)
{
    const struct vms_view_map *map = vms_map_state_of(context->tab)->map;
    if (!map || !map->trace)
        return;
    struct vms_shown_trace *trace = map->trace;
    size_t wanted = VMS_MIN(context->tab->point + 1, trace->steps.steps.count);
    uint64_t limit = vms_monotonic_ns() + REPLAY_SLICE;
    while (trace->played != wanted && vms_monotonic_ns() < limit)
        vms_access_steps_play(&trace->steps, &trace->state, &trace->played,
                              trace->played > wanted ? 1 : trace->played + 1);
    if (trace->played != wanted)
        context->app->wake_at_ns = 0;
}

static int64_t in_view(const struct vms_map_state *space, int pixel)
{
    return (int64_t)((pixel + 0.5) * space->scale);
}

static struct vms_map_pixel pixel_at(const struct vms_map_state *space, int x, int y)
{
    uint64_t offset = vms_map_view_offset(&space->view, in_view(space, x), in_view(space, y));
    return offset == VMS_UNKNOWN ? (struct vms_map_pixel){0}
                                 : vms_address_map_pixel(&space->map->line, offset, UINT64_C(1) << space->view.shift);
}

static void put_cursor_on(struct vms_map_state *space, uint64_t offset)
{
    int64_t x, y;
    vms_map_view_place(&space->view, offset, &x, &y);
    space->x = vms_clamp((int)(((double)x + 0.5) / space->scale), 0, space->picture.width - 1);
    space->y = vms_clamp((int)(((double)y + 0.5) / space->scale), 0, space->picture.height * 2 - 1);
}

/* At first, the middle of the region that holds most. */
static uint64_t first_address(const struct vms_address_map *line)
{
    const struct vms_map_span *best = line->spans.items;
    VMS_EACH(span, &line->spans) {
        if (span->region && span->region->category != VMS__CATEGORY__SYSTEM &&
            (!best->region || vms_region_weight(span->region) > vms_region_weight(best->region)))
            best = span;
    }
    return best->address + best->size / 2;
}

/* Takes the scale at which the line covers most of the screen, but leaves pixels whole unless much is gained. */
static void fit(struct vms_map_state *space, uint64_t length)
{
    enum { LEAST_PERCENT = 70, MOST_PERCENT = 145 };
    double best = -1;
    for (int percent = LEAST_PERCENT; percent <= MOST_PERCENT; percent++) {
        double scale = percent / 100.0;
        struct vms_map_view view =
            vms_map_view_fit(space->view.layout, length, (unsigned)(space->picture.width * scale),
                             (unsigned)(space->picture.height * 2 * scale));
        double covered = (double)(length >> view.shift) / scale / scale * (percent == 100 ? 1.3 : 1);
        if (covered > best) {
            best = covered;
            space->view = view;
            space->scale = scale;
        }
    }
}

/* Fits the line again if it or the area has changed, and keeps the zoom and the cursor's address. */
static void settle(struct vms_map_state *space, struct vms_rect area)
{
    const struct vms_address_map *line = &space->map->line;
    bool is_first = !space->picture.width;
    bool refits = space->fitted_length != line->length || area.width != space->picture.width ||
                  area.height != space->picture.height;
    if (is_first)
        space->address = first_address(line);
    else if (refits && !space->goes_to_address)
        space->address = space->cursor_address;
    space->picture = area;
    if (!refits && !space->goes_to_address)
        return;
    uint64_t offset = vms_address_map_offset(line, space->address);
    unsigned zoom = space->view.zoom;
    fit(space, line->length);
    space->fitted_length = line->length;
    space->goes_to_address = false;
    if (!zoom)
        put_cursor_on(space, offset);
    space->x = vms_clamp(space->x, 0, area.width - 1);
    space->y = vms_clamp(space->y, 0, area.height * 2 - 1);
    while (space->view.zoom < zoom && vms_map_view_zoom(&space->view, true, 0, 0))
        continue;
    if (zoom)
        vms_map_view_anchor(&space->view, offset, in_view(space, space->x), in_view(space, space->y));
}

struct patch {
    const struct vms_map_span *span;
    int64_t pixels, x, y; /* the last two are sums */
};

/* Names the large regions at their middles, where the name fits within them. */
static void label_regions(const struct vms_map_state *space, struct vms_canvas *canvas,
                          const struct vms_map_span **spans, const struct vms_pixel *pixels)
{
    struct vms_rect area = space->picture;
    VMS_SCOPED(vms_map_deinit) struct vms_map patch_of_span = {0};
    VMS_AUTO_VEC VMS_VEC(struct patch) patches = {0};
    for (int i = 0; i < area.width * area.height * 2; i++) {
        if (!spans[i] || !spans[i]->region)
            continue;
        uint64_t *number = vms_map_at(&patch_of_span, (uintptr_t)spans[i]);
        if (!*number || !patches.count) {
            vms_vec_push(&patches, (struct patch){.span = spans[i]});
            *number = patches.count;
        }
        struct patch *patch = &patches.items[*number - 1];
        *patch = (struct patch){spans[i], patch->pixels + 1, patch->x + i % area.width, patch->y + i / area.width};
    }
    VMS_EACH(patch, &patches) {
        const char *name = vms_region_name(patch->span->region);
        int width = vms_cells_of(name), row = (int)(patch->y / patch->pixels) / 2,
            left = (int)(patch->x / patch->pixels) - width / 2;
        if (row == space->y / 2 && space->x >= left - 1 && space->x <= left + width)
            row--;
        bool fits = patch->pixels >= LEAST_LABELLED && row >= 0 && left >= 0 && left + width <= area.width;
        for (int x = left; fits && x < left + width; x++)
            fits =
                spans[2 * row * area.width + x] == patch->span && spans[(2 * row + 1) * area.width + x] == patch->span;
        struct vms_pen pen = vms_pen_at(canvas, (struct vms_rect){area.x + left, area.y + row, width, 1}, 0);
        if (fits)
            vms_pen_write(&pen, vms_ink_on(pixels[2 * row * area.width + left].colour), "%s", name);
    }
}

static void draw_picture(const struct vms_map_state *space, struct vms_canvas *canvas)
{
    struct vms_rect area = space->picture;
    size_t count = (size_t)area.width * (size_t)area.height * 2;
    VMS_AUTO_FREE struct vms_pixel *pixels = vms_alloc(count, sizeof *pixels);
    VMS_AUTO_FREE const struct vms_map_span **spans = vms_alloc(count, sizeof *spans);
    for (int i = 0; i < (int)count; i++) {
        struct vms_map_pixel pixel = pixel_at(space, i % area.width, i / area.width);
        pixels[i] = vms_map_colour(space->map, space->colouring, pixel);
        spans[i] = pixel.span;
    }
    pixels[space->y * area.width + space->x] = (struct vms_pixel){0xffffff, '+'};
    vms_canvas_picture(canvas, area, pixels);
    if (canvas->blocks && space->colouring == VMS_MAP_BY_CATEGORY)
        label_regions(space, canvas, spans, pixels);
    int x = area.x + space->x, y = area.y + space->y / 2;
    if (!canvas->blocks)
        vms_canvas_put(canvas, x, y, (struct vms_cell){'+', VMS_BRIGHT, VMS_CHOSEN});
    vms_canvas_put(canvas, x - 1, y, (struct vms_cell){'[', VMS_BRIGHT, VMS_PAPER});
    vms_canvas_put(canvas, x + 1, y, (struct vms_cell){']', VMS_BRIGHT, VMS_PAPER});
}

/* In a row, or else in two columns. Returns the number of rows. */
static int draw_legend(const struct vms_map_state *space, struct vms_canvas *canvas, struct vms_rect area, bool in_row)
{
    struct vms_legend_entry entries[VMS_MOST_LEGEND_ENTRIES];
    int count = (int)vms_map_legend(space->map, space->colouring, entries);
    struct vms_pen pen = vms_pen_at(canvas, area, 0);
    for (int i = 0; i < count; i++, pen.x++) {
        if (!in_row)
            pen = vms_pen_at(
                canvas, (struct vms_rect){area.x + i % 2 * 15, area.y, area.width - i % 2 * 15, area.height}, i / 2);
        vms_draw_swatch(&pen, entries[i].pixel, VMS_INK, entries[i].name);
    }
    return (count + 1) / 2;
}

static void draw_address(const struct vms_map_state *space, struct vms_pen pen, struct vms_map_pixel pixel)
{
    if (!pixel.span) {
        vms_pen_write(&pen, VMS_FAINT, "Nothing is mapped here.");
        return;
    }
    vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_address_label(pixel.address).text);
    struct vms_page_counts counts = vms_page_states_count(&space->map->pages, pixel.address, pixel.size);
    if (space->map->pages.runs.count && space->colouring == VMS_MAP_BY_PAGE)
        vms_pen_write(&pen, VMS_ACCENT, " %s/%s resident%s", vms_count_label(counts.resident).text,
                      vms_count_label(counts.pages).text, counts.age < VMS_FADING_POINTS ? ", changed" : "");
    vms_pen_write(&pen, VMS_WARNING, "%s ", pixel.span->released && !space->map->accesses ? " released" : "");
    if (pixel.span->region) {
        vms_pen_write(&pen, VMS_FAINT, "in ");
        vms_draw_region(&pen, pixel.span->region);
    }
}

/* In `stack` if it has room, else along the row. */
static void draw_allocation(const struct vms_view_map *map, struct vms_pen pen, struct vms_rect stack,
                            struct vms_map_pixel pixel)
{
    static const struct {
        const char *name, *heading;
    } words[] = {[VMS_IN_BLOCK] = {"block", "Block's stack"},
                 [VMS_IN_MAPPING] = {"raw mapping", "Mapping's stack"},
                 [VMS_NEAR_BLOCK] = {"nearest block", "Nearest block's stack"}};
    struct vms_allocation found = vms_block_index_explain(&map->blocks, pixel.address, pixel.span->region);
    if (found.relation == VMS_NO_ALLOCATION)
        return;
    vms_pen_write(&pen, VMS_FAINT, "%s ", words[found.relation].name);
    vms_pen_write(&pen, VMS_INK, "%s, %s ", vms_address_label(found.address).text, vms_size_label(found.size).text);
    const struct vms_model_process *process = map->process;
    if (found.stack >= process->leaf_of_stack.count)
        return;
    if (stack.height > 1 && found.stack) {
        vms_draw_heading(vms_pen_at(pen.canvas, vms_rect_cut_top(&stack, 1), 0), words[found.relation].heading);
        vms_draw_stack(pen.canvas, stack, process, found.stack);
        return;
    }
    uint32_t site = vms_call_site(&map->now->wrappers, process, process->leaf_of_stack.items[found.stack]);
    for (uint32_t node = site; node && pen.x < pen.end; node = vms_node_caller(process, node)) {
        vms_pen_write(&pen, VMS_FAINT, node == site ? " " : " ← ");
        vms_draw_frame(&pen, node == site ? VMS_BRIGHT : VMS_INK, vms_node_frame(process, node));
    }
}

static void draw_access(const struct vms_access_state *state, struct vms_pen pen, struct vms_map_pixel pixel)
{
    struct vms_access_spot spot = vms_access_state_at(state, pixel.address, pixel.size);
    struct vms_access_function function = vms_access_function_of(state, spot.function);
    vms_pen_write(&pen, VMS_BRIGHT, "%s",
                  spot.operation || spot.mapped || spot.released ? vms_access_name(spot.operation) : "not mapped yet");
    if (spot.operation) {
        vms_pen_write(&pen, VMS_FAINT, " by ");
        vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_or(function.name, "an unnamed function"));
        vms_pen_write(&pen, VMS_FAINT, " %s", vms_basename(vms_or(function.image, "")));
        vms_pen_write(&pen, VMS_INK, ", %s ago", vms_quantity_label(spot.age, "access").text);
    }
    if (spot.released)
        vms_pen_write(&pen, VMS_WARNING, ", released");
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_map_state *space = vms_map_state_of(context->tab);
    if (!space->map->line.length) {
        vms_draw_lack(canvas, area, &space->map->now->model, "addresses",
                      "`vmclient take` and the output of vmmap have them");
        return;
    }
    struct vms_rect top = vms_rect_cut_top(&area, 1), bottom = vms_rect_cut_bottom(&area, 2), panel = {0};
    if (area.width >= PANEL_BESIDE) {
        panel = vms_rect_cut_right(&area, VMS_MAX(PANEL_WIDTH, area.width / 5));
        vms_rect_cut_right(&area, 1);
        vms_draw_heading(vms_pen_at(canvas, vms_rect_cut_top(&panel, 1), 0), "Legend");
        vms_rect_cut_top(&panel, draw_legend(space, canvas, panel, false) + 1);
    } else {
        draw_legend(space, canvas, vms_rect_cut_top(&area, 1), true);
    }
    if (area.height < 1)
        return;
    settle(space, area);
    draw_picture(space, canvas);

    struct vms_pen pen = vms_pen_at(canvas, top, 0);
    vms_pen_write(&pen, VMS_FAINT, "By ");
    vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_map_colouring_name(space->colouring));
    vms_pen_write(&pen, VMS_FAINT, ", %s, %s a pixel", layout_names[space->view.layout],
                  vms_size_label(UINT64_C(1) << space->view.shift).text);
    if (space->view.zoom)
        vms_pen_write(&pen, VMS_ACCENT, ", zoom ×%s", vms_count_label(UINT64_C(1) << space->view.zoom).text);
    if (space->map->accesses)
        vms_pen_write(&pen, VMS_INK, ", after %s", vms_quantity_label(space->map->accesses->clock, "access").text);
    struct vms_map_pixel pixel = pixel_at(space, space->x, space->y);
    space->cursor_address = pixel.span ? pixel.address : space->cursor_address;
    draw_address(space, vms_pen_at(canvas, bottom, 0), pixel);
    const char *caveat = vms_map_caveat(space->map, space->colouring);
    if (caveat && pen.end - pen.x < vms_cells_of(caveat) + 2)
        pen = vms_pen_at(canvas, vms_rect_cut_bottom(&bottom, 1), 0);
    if (caveat)
        vms_pen_write_last(&pen, VMS_WARNING, "%s", caveat);
    if (pixel.span && space->map->accesses)
        draw_access(space->map->accesses, vms_pen_at(canvas, bottom, 1), pixel);
    else if (pixel.span)
        draw_allocation(space->map, vms_pen_at(canvas, bottom, 1), panel, pixel);
}

/* Never so far that the picture leaves the middle of the window. */
static void pan(struct vms_map_state *space, int across, int down)
{
    struct vms_map_view *view = &space->view;
    int64_t middle_x = in_view(space, space->picture.width / 2), middle_y = in_view(space, space->picture.height);
    view->left = VMS_MAX(-middle_x, VMS_MIN(view->left + llround(across * space->scale),
                                            (int64_t)(view->squares << view->order) - middle_x));
    view->top =
        VMS_MAX(-middle_y, VMS_MIN(view->top + llround(down * space->scale), (INT64_C(1) << view->order) - middle_y));
}

static void move(struct vms_map_state *space, int across, int down)
{
    int x = vms_clamp(space->x + across, 0, space->picture.width - 1),
        y = vms_clamp(space->y + down, 0, space->picture.height * 2 - 1);
    if (space->view.zoom)
        pan(space, space->x + across - x, space->y + down - y);
    space->x = x;
    space->y = y;
}

static void refit(struct vms_map_state *space)
{
    space->fitted_length = 0;
}

static void zoom(struct vms_map_state *space, bool in)
{
    vms_map_view_zoom(&space->view, in, in_view(space, space->x), in_view(space, space->y));
    if (!space->view.zoom)
        refit(space);
}

static void go_to_address(struct vms_app *app, const char *text)
{
    char *end;
    errno = 0;
    uint64_t address = strtoull(text, &end, 16);
    if (errno || *end || end == text) {
        vms_app_say(app, VMS_GROWN, "\"%s\" is not an address (give it in hex, as in 0x7f00c0de0000)", text);
    } else if (app->tab) {
        vms_map_state_of(app->tab)->address = address;
        vms_map_state_of(app->tab)->goes_to_address = true;
    }
}

/* NULL until the picture has been drawn, since there is nothing to act on before. */
static struct vms_map_state *drawn(const struct vms_context *context)
{
    struct vms_map_state *space = vms_map_state_of(context->tab);
    return space->picture.width ? space : NULL;
}

static void use_mouse(const struct vms_context *context)
{
    struct vms_map_state *space = vms_map_state_of(context->tab);
    const struct vms_event *event = &context->event;
    if (!vms_rect_holds(space->picture, event->x, event->y))
        return;
    space->x = event->x - space->picture.x;
    space->y = (event->y - space->picture.y) * 2;
    if (event->key == VMS_KEY_DRAG)
        pan(space, -event->moved_x, -2 * event->moved_y);
    else if (event->key != VMS_KEY_CLICK)
        zoom(space, event->key == VMS_KEY_WHEEL_UP);
}

static void move_cursor(const struct vms_context *context)
{
    struct vms_map_state *space = drawn(context);
    struct vms_direction direction = vms_direction_of(context);
    if (space)
        move(space, direction.across, direction.down);
}

static void stride(const struct vms_context *context)
{
    struct vms_map_state *space = drawn(context);
    struct vms_direction direction = vms_direction_of(context);
    if (space)
        (space->view.zoom ? pan : move)(space, STRIDE * direction.across, STRIDE * direction.down);
}

static void zoom_in(const struct vms_context *context)
{
    struct vms_map_state *space = drawn(context);
    if (space)
        zoom(space, true);
}

static void zoom_out(const struct vms_context *context)
{
    struct vms_map_state *space = drawn(context);
    if (space)
        zoom(space, false);
}

static void zoom_in_or_out(const struct vms_context *context)
{
    (context->choice ? zoom_out : zoom_in)(context);
}

static void show_all(const struct vms_context *context)
{
    struct vms_map_state *space = vms_map_state_of(context->tab);
    space->view.zoom = 0;
    refit(space);
}

static void next_colouring(const struct vms_context *context)
{
    struct vms_map_state *space = drawn(context);
    if (space)
        space->colouring = vms_map_next_colouring(space->map, space->colouring);
}

static void next_layout(const struct vms_context *context)
{
    struct vms_map_state *space = drawn(context);
    if (!space)
        return;
    space->view.layout = (space->view.layout + 1) % VMS_MAP_LAYOUTS;
    refit(space);
}

static void ask_address(const struct vms_context *context)
{
    if (drawn(context))
        vms_prompt_open(context->app, (struct vms_prompt){.label = "Go to address", .accept = go_to_address}, "");
}

const struct vms_binding vms_map_keys[] = {
    {VMS_ARROWS, "move the cursor", .handle = move_cursor},
    {{'H', 'J', 'K', 'L'}, "pan, or move in strides", .handle = stride},
    {{'+', '-'}, "zoom in or out", zoom_in_or_out, .hint = "zoom"},
    {{'0'}, "; %s shows all", .handle = show_all},
    {{VMS_KEY_ENTER}, "zoom in", .handle = zoom_in},
    {{VMS_KEY_BACKSPACE}, "; %s zooms out", .handle = zoom_out},
    {{'c'}, "colour by category, page, block or access", next_colouring, .hint = "colour"},
    {{'v'}, "lay out as a Hilbert curve, rows or blocks", next_layout, .hint = "layout"},
    {{'/'}, "go to an address", ask_address, .hint = "address"},
    {{VMS_KEY_CLICK, VMS_KEY_DRAG, VMS_KEY_WHEEL_UP, VMS_KEY_WHEEL_DOWN}, .handle = use_mouse},
    {.keys = {0}},
};

const struct vms_view vms_address_view = {
    .name = "Map",
    .state = {sizeof(struct vms_map_state), .release = release},
    .keys = vms_map_keys,
    .draw = draw,
    .is_ready = is_ready,
    .start = start,
    .load = load,
    .advance = replay,
    .shows_one_process = true,
};
