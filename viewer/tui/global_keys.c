#include "viewer/tui/global_keys.h"

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/tui/app/actions.h"
#include "viewer/tui/view_list.h"

/* Moving by hand ends playback. */
static void go_to(struct vms_tab *tab, size_t point)
{
    vms_tab_go_to(tab, point);
    tab->next_frame_ns = 0;
}

static void step(const struct vms_context *context)
{
    go_to(context->tab, context->choice ? context->tab->point + 1 : context->tab->point - 1);
}

static void go_to_end(const struct vms_context *context)
{
    go_to(context->tab, context->choice ? context->tab->points.count - 1 : 0);
}

static void go_to_stacks(const struct vms_context *context)
{
    go_to(context->tab, vms_tab_next_with_stacks(context->tab, context->tab->point, context->choice));
}

static void pick_point(const struct vms_context *context)
{
    go_to(context->tab, context->event.value);
}

static void go_to_peak(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    const struct vms_series_peaks *peaks = &tab->timeline.peaks;
    bool recorded = peaks->recorded != SIZE_MAX && peaks->recorded != tab->point;
    go_to(tab, !tab->timeline.points.count ? VMS_NO_POINT : recorded ? peaks->recorded : vms_peaks_highest(peaks));
}

static bool is_series(const struct vms_tab *tab)
{
    return tab->points.count > 1;
}

static void toggle_playback(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    if (!tab->next_frame_ns && tab->point + 1 == tab->points.count)
        vms_tab_go_to(tab, 0);
    tab->next_frame_ns = tab->next_frame_ns || !is_series(tab) ? 0 : vms_monotonic_ns() + VMS_FRAME_TIME;
}

static void toggle_baseline(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    if (!tab->snapshot)
        return;
    if (tab->base_point == tab->point)
        vms_tab_set_base(tab, VMS_NO_POINT, NULL);
    else
        vms_tab_set_base(tab, tab->point,
                         tab->snapshot->point == tab->point ? vms_loaded_snapshot_hold(tab->snapshot) : NULL);
}

/* Goes through the other tabs, leftwards, and then to no baseline. */
static void borrow_baseline(const struct vms_context *context)
{
    struct vms_app *app = context->app;
    struct vms_tab *tab = context->tab;
    if (!tab->snapshot)
        return;
    size_t count = app->tabs.count, own = vms_app_tab_number(app, tab) - 1, step = 1;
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

static void next_process(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    if (!tab->snapshot)
        return;
    const struct vms_model *model = &tab->snapshot->model;
    const struct vms_model_process *process = vms_model_pick_process(model, tab->pid);
    if (model->processes.count < (process ? 2 : 1))
        return;
    size_t index = process ? (process->index + 1) % model->processes.count : 0;
    const Vms__Process *next = model->processes.items[index]->info;
    /* The first is followed through a restart. */
    tab->pid = index ? next->pid : VMS_UNKNOWN;
    vms_app_say(context->app, VMS_INK, "Regions and the map show %s (pid %s)", vms_or(next->name, "?"),
                vms_id_label(next->pid).text);
}

static bool is_on_agent(const struct vms_tab *tab)
{
    return tab->source && tab->source->agent;
}

static void capture_again(struct vms_app *app, struct vms_tab *tab, bool watch)
{
    if (!tab->snapshot)
        return;
    const Vms__Summary *summary = tab->snapshot->model.summary;
    if (!is_on_agent(tab) || summary->process->pid == VMS_UNKNOWN) {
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

static void take(const struct vms_context *context)
{
    capture_again(context->app, context->tab, false);
}

static void toggle_watch(const struct vms_context *context)
{
    struct vms_tab_watch *watch = &context->tab->watch;
    if (*watch->name)
        watch->wanted = !watch->wanted;
    else
        capture_again(context->app, context->tab, true);
}

static void choose_view(const struct vms_context *context)
{
    if (context->choice >= context->app->views->count)
        return;
    context->tab->view = context->app->views->numbered[context->choice];
    vms_tab_resume(context->tab);
}

static void close_tab(const struct vms_context *context)
{
    vms_app_close(context->app, context->tab);
}

const struct vms_binding vms_tab_keys[] = {
    {{',', '.'}, "the snapshot before, or after", .handle = step},
    {{'<', '>'}, "the first, or the last", .handle = go_to_end},
    {{'[', ']'}, "the nearest with stacks before, or after", .handle = go_to_stacks},
    {{'p'}, "the recorded peak, then the highest total", .handle = go_to_peak},
    {{VMS_KEY_PICK_POINT}, .handle = pick_point},
    {{' '}, "play or pause", toggle_playback, .hint = "play", .is_hinted = is_series},
    {{'b'},
     "make this snapshot the baseline, or drop it",
     toggle_baseline,
     .hint = "baseline",
     .hint_comes_first = true,
     .is_hinted = is_series},
    {{'B'}, "make another tab's snapshot the baseline", .handle = borrow_baseline},
    {{'P'}, "the next process, for regions and the map", .handle = next_process},
    {{'t'}, "take another snapshot of the process", take, .hint = "take", .is_hinted = is_on_agent},
    {{'w'}, "start or stop watching it", toggle_watch, .hint = "watch", .is_hinted = is_on_agent},
    {{VMS_KEY_VIEW_NUMBER}, "choose the view", .handle = choose_view},
    {{'x'}, "close the tab", .handle = close_tab},
    {.keys = {0}},
};

void vms_cancel_loading(const struct vms_context *context)
{
    struct vms_app *app = context->app;
    struct vms_error cancelled = {.message = "Cancelled", .hint = "r tries again"};
    if (!vms_app_slow_job(app))
        return;
    VMS_EACH(tab, &app->tabs) {
        if ((*tab)->job || (*tab)->series_loader)
            vms_tab_fail(*tab, &cancelled);
    }
    VMS_EACH(entry, &app->home.states) {
        struct vms_listing *listing = entry->state;
        if (listing->job && *listing->job->title) {
            listing->trouble = (struct vms_error){.message = "Cancelled", .hint = "Ctrl-R tries again"};
            listing->due_ns = UINT64_MAX;
        }
    }
    for (struct vms_job *job; (job = vms_jobs_visible(&app->jobs));)
        vms_job_cancel(job);
    vms_app_say(app, VMS_WARNING, "Cancelled");
}

static void try_again(const struct vms_context *context)
{
    if (!context->tab) {
        vms_refresh_lists(context);
        return;
    }
    vms_tab_resume(context->tab);
    context->tab->watch.start_at_ns = 0;
}

const struct vms_binding vms_global_keys[] = {
    {{'h', 'j', 'k', 'l', 'g', 'G'},
     "as the arrows, Home and End",
     .stand_for = (const int[]){VMS_KEY_LEFT, VMS_KEY_DOWN, VMS_KEY_UP, VMS_KEY_RIGHT, VMS_KEY_HOME, VMS_KEY_END}},
    {{VMS_CONTROL('b'), VMS_CONTROL('u'), VMS_CONTROL('f'), VMS_CONTROL('d')},
     "as PgUp, PgUp, PgDn and PgDn",
     .stand_for = (const int[]){VMS_KEY_PAGE_UP, VMS_KEY_PAGE_UP, VMS_KEY_PAGE_DOWN, VMS_KEY_PAGE_DOWN}},
    {{'='}, "; %s as +", .stand_for = (const int[]){'+'}},
    {.include = vms_tab_switching_keys},
    {.include = vms_home_view_keys},
    {{'o'}, "open a file or a stored snapshot", vms_ask_open, .hint = "open"},
    {{VMS_CONTROL('o')}, ", as %s does", .handle = vms_ask_open},
    {{'i', VMS_CONTROL('e')}, "set the interval of watches", .handle = vms_ask_interval},
    {{VMS_KEY_ESCAPE}, "cancel what is loading, or go back", .handle = vms_cancel_loading},
    {{'r'}, "try again", .handle = try_again},
    {{'?'}, "show this help", .handle = vms_show_help},
    {{'q'}, "quit", vms_quit, .hint = "quit"},
    {{VMS_CONTROL('c'), VMS_CONTROL('q')}, ", as %s do", vms_quit, .is_urgent = true},
    {.keys = {0}},
};

int vms_without_alias(int key)
{
    size_t choice;
    const struct vms_binding *binding = vms_keys_find(vms_global_keys, key, &choice);
    return binding && binding->stand_for ? binding->stand_for[choice] : key;
}
