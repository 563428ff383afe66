#include "viewer/tui/app/app.h"

#include <stdarg.h>
#include <string.h>

#include "common/base/text.h"
#include "common/net/stream.h"
#include "viewer/output/labels.h"

#define FRAME_TIME (120 * VMS_MILLISECOND)
/* Playback skips points to get through a series in about this many frames. */
enum { MOST_FRAMES = 250 };

const struct vms_view *const vms_views[VMS_VIEWS] = {&vms_overview_view, &vms_timeline_view, &vms_regions_view,
                                                     &vms_atlas_view,    &vms_frames_view,   &vms_address_view};

struct vms_app *vms_app_create(const struct vms_tui_settings *settings, struct vms_error *err)
{
    struct vms_app *app = vms_alloc(1, sizeof *app);
    vms_links_init(&app->links, settings);
    app->every_ns = VMS_SECOND;
    if (vms_jobs_init(&app->jobs, err) && vms_home_init(&app->home, settings->agent, err))
        return app;
    vms_app_destroy(app);
    return NULL;
}

bool vms_app_destroy(struct vms_app *app)
{
    while (app->tabs.count)
        vms_app_close(app, app->tabs.items[0]);
    if (!vms_jobs_deinit(&app->jobs))
        return false;
    vms_links_deinit(&app->links);
    vms_home_deinit(&app->home);
    vms_vec_deinit(&app->tabs);
    vms_vec_deinit(&app->subject_ids);
    vms_buffer_deinit(&app->prompt.text);
    free(app->prompt.question);
    free(app->message);
    free(app);
    return true;
}

struct vms_tab *vms_app_open(struct vms_app *app, const char *snap)
{
    app->tab = vms_tab_create(snap);
    vms_vec_push(&app->tabs, app->tab);
    return app->tab;
}

/* 0 for home, then the tabs. */
static size_t number_of(const struct vms_app *app, const struct vms_tab *tab)
{
    for (size_t i = 0; i < app->tabs.count; i++)
        if (app->tabs.items[i] == tab)
            return i + 1;
    return 0;
}

static void show_tab(struct vms_app *app, size_t number)
{
    if (number > app->tabs.count)
        number -= app->tabs.count + 1;
    app->tab = number ? app->tabs.items[number - 1] : NULL;
}

void vms_app_close(struct vms_app *app, struct vms_tab *tab)
{
    size_t number = number_of(app, tab);
    memmove(&app->tabs.items[number - 1], &app->tabs.items[number], (app->tabs.count - number) * sizeof tab);
    app->tabs.count--;
    if (app->tab == tab)
        show_tab(app, VMS_MIN(number, app->tabs.count));
    vms_tab_destroy(tab);
}

const struct vms_view *vms_app_view(const struct vms_app *app)
{
    const struct vms_tab *tab = app->tab;
    if (!tab)
        return app->home.shows_stored ? &vms_stored_view : &vms_processes_view;
    if (tab->space.map && !tab->space.map->now)
        return &vms_live_view;
    if (tab->view == VMS_FRAMES && tab->calls.wants_blocks)
        return tab->calls.wants_dump ? &vms_dump_view : &vms_blocks_view;
    return vms_views[tab->view];
}

bool vms_app_view_is_ready(const struct vms_app *app)
{
    const struct vms_tab *tab = app->tab;
    enum vms_need need = vms_app_view(app)->need;
    return !tab || vms_app_view(app) == &vms_live_view ||
           (tab->snapshot && (need != VMS_NEEDS_TREE || tab->calls.tree) && (need != VMS_NEEDS_MAP || tab->space.map));
}

const struct vms_job *vms_app_slow_job(const struct vms_app *app)
{
    const struct vms_tab *tab = app->tab;
    /* A long series is read in many quick slices. */
    if (tab && tab->series_loader && tab->points.count > MOST_FRAMES && !tab->watch.wanted)
        return tab->series_loader;
    VMS_EACH(job, &app->jobs.running) {
        if (*(*job)->title && !(*job)->cancelled && vms_monotonic_ns() - (*job)->started_ns > FRAME_TIME)
            return *job;
    }
    return NULL;
}

bool vms_app_is_due(struct vms_app *app, uint64_t time_ns)
{
    if (vms_monotonic_ns() >= time_ns)
        return true;
    app->wake_at_ns = VMS_MIN(app->wake_at_ns, time_ns);
    return false;
}

void vms_app_say(struct vms_app *app, uint32_t ink, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    free(app->message);
    app->message = vms_strdup(text);
    app->message_ink = ink;
}

char *vms_error_line(const struct vms_error *err)
{
    return vms_format("%s%s%s%s%s%s", err->agent, *err->agent ? ": " : "", err->message, *err->hint ? " (" : "",
                      err->hint, *err->hint ? ")" : "");
}

void vms_app_complain(struct vms_app *app, const struct vms_error *err)
{
    VMS_AUTO_FREE char *line = vms_error_line(err);
    vms_app_say(app, VMS_GROWN, "%s", line);
}

/* VMS_NO_POINT if there is none that way. */
static size_t next_with_stacks(const struct vms_tab *tab, size_t from, bool forwards)
{
    for (size_t at = from; (at = forwards ? at + 1 : at - 1) < tab->points.count;)
        if (tab->points.items[at].has_stacks)
            return at;
    return VMS_NO_POINT;
}

static void play(struct vms_app *app, struct vms_tab *tab)
{
    if (!tab->next_frame_ns || tab->job || *tab->trouble.message || !vms_app_is_due(app, tab->next_frame_ns))
        return;
    size_t last = tab->points.count - 1, next = VMS_MIN(last, tab->point + 1 + last / MOST_FRAMES);
    if (vms_app_view(app)->need == VMS_NEEDS_TREE && next_with_stacks(tab, VMS_NO_POINT, true) != VMS_NO_POINT)
        next = next_with_stacks(tab, next - 1, true);
    vms_tab_go_to(tab, next);
    tab->next_frame_ns = next >= last ? 0 : vms_monotonic_ns() + FRAME_TIME;
    vms_tab_load(app, tab);
}

int vms_app_advance(struct vms_app *app)
{
    app->wake_at_ns = UINT64_MAX;
    vms_jobs_collect(&app->jobs, app);
    if (!app->tab)
        vms_home_load(app);
    VMS_EACH(item, &app->tabs) {
        struct vms_tab *tab = *item;
        if (tab->retry_at_ns && vms_app_is_due(app, tab->retry_at_ns))
            vms_tab_resume(tab);
        vms_tab_keep_watch(app, tab);
        vms_tab_load(app, tab);
    }
    if (app->tab) {
        play(app, app->tab);
        vms_tab_load_series(app, app->tab);
    }
    if (vms_jobs_visible(&app->jobs))
        vms_app_is_due(app, vms_monotonic_ns() + FRAME_TIME);
    return vms_milliseconds_until(app->wake_at_ns);
}

/* False if there was nothing to cancel. */
static bool cancel(struct vms_app *app)
{
    struct vms_error cancelled = {.message = "Cancelled", .hint = "r tries again"};
    struct vms_listing *listings[] = {&app->home.processes, &app->home.stored};
    if (!vms_app_slow_job(app))
        return false;
    VMS_EACH(tab, &app->tabs) {
        if ((*tab)->job || (*tab)->series_loader)
            vms_tab_fail(*tab, &cancelled);
    }
    for (size_t i = 0; i < VMS_COUNT(listings); i++) {
        if (listings[i]->job && *listings[i]->job->title) {
            listings[i]->trouble = (struct vms_error){.message = "Cancelled", .hint = "Ctrl-R tries again"};
            listings[i]->due_ns = UINT64_MAX;
        }
    }
    for (struct vms_job *job; (job = vms_jobs_visible(&app->jobs));)
        vms_job_cancel(job);
    vms_app_say(app, VMS_WARNING, "Cancelled");
    return true;
}

static void toggle_baseline(struct vms_tab *tab)
{
    if (tab->base_point == tab->point)
        vms_tab_set_base(tab, VMS_NO_POINT, NULL);
    else
        vms_tab_set_base(tab, tab->point,
                         tab->snapshot->point == tab->point ? vms_loaded_snapshot_hold(tab->snapshot) : NULL);
}

/* Goes through the other tabs, leftwards, and then to no baseline. */
static void borrow_baseline(struct vms_app *app, struct vms_tab *tab)
{
    size_t count = app->tabs.count, own = number_of(app, tab) - 1, step = 1;
    for (size_t i = 1; tab->base && tab->base->source != tab->source && i < count; i++)
        if (app->tabs.items[(own + count - i) % count]->snapshot == tab->base)
            step = i + 1;
    const struct vms_tab *other = step < count ? app->tabs.items[(own + count - step) % count] : NULL;
    if (count == 1 && !tab->base)
        vms_app_say(app, VMS_WARNING, "There is no other tab to compare with; o opens one");
    else if (other && other->snapshot)
        vms_app_say(app, VMS_INK, "The baseline is %s", other->snap);
    vms_tab_set_base(tab, VMS_NO_POINT, other ? vms_loaded_snapshot_hold(other->snapshot) : NULL);
}

static void go_to_peak(struct vms_tab *tab)
{
    const struct vms_timeline *timeline = &tab->timeline;
    if (!timeline->points.count)
        return;
    size_t highest = timeline->highest[VMS_CURVE_TOTAL];
    highest = highest == SIZE_MAX ? timeline->highest[VMS_CURVE_FOOTPRINT] : highest;
    bool recorded = timeline->recorded_peak != SIZE_MAX && timeline->recorded_peak != tab->point;
    vms_tab_go_to(tab, recorded ? timeline->recorded_peak : highest);
}

static bool move_in_time(struct vms_tab *tab, const struct vms_event *event)
{
    size_t last = tab->points.count - 1;
    switch (event->key) {
    case ',':
    case '.':
        vms_tab_go_to(tab, event->key == '.' ? tab->point + 1 : tab->point - 1);
        break;
    case '<':
    case '>':
        vms_tab_go_to(tab, event->key == '>' ? last : 0);
        break;
    case '[':
    case ']':
        vms_tab_go_to(tab, next_with_stacks(tab, tab->point, event->key == ']'));
        break;
    case 'p':
        go_to_peak(tab);
        break;
    case VMS_KEY_PICK_POINT:
        vms_tab_go_to(tab, event->value);
        break;
    case ' ':
        if (!tab->next_frame_ns && tab->point == last)
            vms_tab_go_to(tab, 0);
        tab->next_frame_ns = tab->next_frame_ns || !last ? 0 : vms_monotonic_ns() + FRAME_TIME;
        return true;
    default:
        return false;
    }
    tab->next_frame_ns = 0;
    return true;
}

static void next_process(struct vms_app *app, struct vms_tab *tab)
{
    const struct vms_model *model = &tab->snapshot->model;
    const struct vms_model_process *process = vms_model_pick_process(model, tab->pid);
    if (model->processes.count < (process ? 2 : 1))
        return;
    size_t index = process ? (process->index + 1) % model->processes.count : 0;
    const Vms__Process *next = model->processes.items[index]->info;
    /* The first is followed through a restart. */
    tab->pid = index ? next->pid : VMS_UNKNOWN;
    tab->regions.rows_are_fresh = false;
    vms_app_say(app, VMS_INK, "Regions and the map show %s (pid %s)", vms_or(next->name, "?"),
                vms_id_label(next->pid).text);
}

static void capture_again(struct vms_app *app, struct vms_tab *tab, bool watch)
{
    const Vms__Summary *summary = tab->snapshot->model.summary;
    if (!tab->source->agent || summary->process->pid == VMS_UNKNOWN) {
        vms_app_say(app, VMS_WARNING, "This tab is a file; a lists the processes that can be taken and watched");
        return;
    }
    struct vms_subject_process process = {.pid = summary->process->pid};
    snprintf(process.agent, sizeof process.agent, "%s", tab->source->agent);
    snprintf(process.name, sizeof process.name, "%s", vms_or(summary->process->name, "?"));
    if (watch)
        vms_ask_watch(app, &process);
    else
        vms_ask_take(app, &process, summary->header->origin == VMS__ORIGIN__PERSON ? summary->header->name : NULL);
}

static void handle_in_tab(struct vms_app *app, struct vms_tab *tab, const struct vms_event *event)
{
    int key = event->key;
    if (key >= '1' && key < '1' + VMS_VIEWS) {
        tab->view = (size_t)(key - '1');
        vms_tab_resume(tab);
    } else if (key == 'x') {
        vms_app_close(app, tab);
    } else if (key == 'r') {
        vms_tab_resume(tab);
        tab->watch.start_at_ns = 0;
    } else if (key == 'w' && *tab->watch.name) {
        tab->watch.wanted = !tab->watch.wanted;
    } else if (!tab->points.count || move_in_time(tab, event) || !tab->snapshot) {
        return;
    } else if (key == 'b') {
        toggle_baseline(tab);
    } else if (key == 'B') {
        borrow_baseline(app, tab);
    } else if (key == 'P') {
        next_process(app, tab);
    } else if (key == 't' || key == 'w') {
        capture_again(app, tab, key == 'w');
    }
}

static void open_typed(struct vms_app *app, const char *text)
{
    VMS_AUTO_FREE char *snap = vms_expand_home(text);
    if (*snap)
        vms_app_open(app, snap);
}

static bool handle_anywhere(struct vms_app *app, const struct vms_event *event)
{
    switch (event->key) {
    case 'q':
        app->quits = true;
        break;
    case '?':
        app->shows_help = true;
        app->help_scroll = 0;
        break;
    case VMS_KEY_TAB:
    case VMS_KEY_BACK_TAB:
        show_tab(app, number_of(app, app->tab) + (event->key == VMS_KEY_TAB ? 1 : app->tabs.count));
        break;
    case VMS_KEY_PICK_TAB:
        show_tab(app, event->value);
        break;
    case 'a':
    case 's':
    case VMS_CONTROL('s'):
        for (size_t i = 0; app->tab && app->tab->source && i < app->home.agents.count; i++)
            if (vms_text_equal(app->home.agents.items[i], app->tab->source->agent))
                vms_home_choose_agent(&app->home, i);
        app->tab = NULL;
        app->home.shows_stored = event->key != 'a';
        app->home.stored.due_ns = app->home.processes.due_ns = 0;
        break;
    case 'o':
    case VMS_CONTROL('o'):
        vms_prompt_open(app, (struct vms_prompt){"Open file or snapshot", open_typed, .completes_paths = true}, "");
        break;
    case 'i':
    case VMS_CONTROL('e'):
        vms_ask_interval(app);
        break;
    default:
        return false;
    }
    return true;
}

static int without_vi(int key)
{
    static const int keys[][2] = {
        {'h', VMS_KEY_LEFT},
        {'j', VMS_KEY_DOWN},
        {'k', VMS_KEY_UP},
        {'l', VMS_KEY_RIGHT},
        {'g', VMS_KEY_HOME},
        {'G', VMS_KEY_END},
        {VMS_CONTROL('b'), VMS_KEY_PAGE_UP},
        {VMS_CONTROL('f'), VMS_KEY_PAGE_DOWN},
        {VMS_CONTROL('u'), VMS_KEY_PAGE_UP},
        {VMS_CONTROL('d'), VMS_KEY_PAGE_DOWN},
        {'=', '+'},
    };
    for (size_t i = 0; i < VMS_COUNT(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key;
}

static void handle_in_help(struct vms_app *app, int key)
{
    int down = key == VMS_KEY_DOWN || key == VMS_KEY_WHEEL_DOWN ? 1 : key == VMS_KEY_PAGE_DOWN ? 10 : 0;
    int up = key == VMS_KEY_UP || key == VMS_KEY_WHEEL_UP ? 1 : key == VMS_KEY_PAGE_UP ? 10 : 0;
    app->help_scroll += down - up;
    app->shows_help = down || up;
}

void vms_app_handle(struct vms_app *app, struct vms_event event, const struct vms_canvas *canvas)
{
    const struct vms_button *button = vms_canvas_button_at(canvas, event.x, event.y);
    if (button && (event.key == VMS_KEY_CLICK || (event.key == VMS_KEY_DRAG && button->key == VMS_KEY_PICK_POINT)))
        event = (struct vms_event){.key = button->key, .value = button->value};
    free(app->message);
    app->message = NULL;
    const struct vms_view *view = vms_app_view(app);
    if (event.key == VMS_CONTROL('c') || event.key == VMS_CONTROL('q')) {
        app->quits = true;
    } else if (app->prompt.question) {
        vms_prompt_handle(app, event.key);
    } else if (app->shows_help) {
        handle_in_help(app, without_vi(event.key));
    } else if (event.key != VMS_KEY_ESCAPE || !cancel(app)) {
        event.key = view == &vms_processes_view ? event.key : without_vi(event.key);
        if (!(vms_app_view_is_ready(app) && view->handle(app, app->tab, &event)) && !handle_anywhere(app, &event) &&
            app->tab)
            handle_in_tab(app, app->tab, &event);
    }
}
