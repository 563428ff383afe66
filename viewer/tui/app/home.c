/* What the lists of processes and of stored snapshots share: the choice of agent, and fetching from it. */
#include <string.h>

#include "common/base/text.h"
#include "viewer/remote/requests.h"
#include "viewer/tui/app/app.h"

#define REFRESH_DELAY (3 * VMS_SECOND)

bool vms_home_init(struct vms_home *home, const char *agent, struct vms_error *err)
{
    VMS_SCOPED(vms_remotes_deinit) struct vms_remotes remotes;
    VMS_SCOPED(vms_known_agents_deinit) struct vms_known_agents known = VMS_KNOWN_AGENTS_INIT;
    vms_remotes_init(&remotes, agent);
    const char *current;
    if (!vms_remotes_current_name(&remotes, &current, err) || !vms_known_agents_load(&known, remotes.folder, err) ||
        (strcmp(current, VMS_LOCAL_AGENT) != 0 && !vms_known_agents_find(&known, current, err)))
        return false;
    vms_vec_push(&home->agents, vms_strdup(VMS_LOCAL_AGENT));
    VMS_EACH(entry, &known.list) {
        if (!strcmp(entry->name, current))
            home->agent = home->agents.count;
        vms_vec_push(&home->agents, vms_strdup(entry->name));
    }
    return true;
}

static void clear_listing(struct vms_listing *listing)
{
    vms_job_cancel(listing->job);
    vms_arena_deinit(&listing->arena);
    vms_vec_deinit(&listing->items);
    *listing = (struct vms_listing){.filter = listing->filter};
}

void vms_home_deinit(struct vms_home *home)
{
    VMS_EACH(entry, &home->states) {
        struct vms_listing *listing = entry->state;
        clear_listing(listing);
        vms_buffer_deinit(&listing->filter);
    }
    vms_view_states_deinit(&home->states);
    VMS_EACH(name, &home->agents)
        free(*name);
    vms_vec_deinit(&home->agents);
}

void vms_home_choose_agent(struct vms_home *home, size_t agent)
{
    if (agent % home->agents.count == home->agent)
        return;
    home->agent = agent % home->agents.count;
    VMS_EACH(entry, &home->states)
        clear_listing(entry->state);
}

void vms_home_refresh(struct vms_home *home)
{
    VMS_EACH(entry, &home->states)
        ((struct vms_listing *)entry->state)->due_ns = 0;
}

void vms_home_show(struct vms_app *app, const struct vms_view *view)
{
    for (size_t i = 0; app->tab && app->tab->source && i < app->home.agents.count; i++)
        if (vms_text_equal(app->home.agents.items[i], app->tab->source->agent))
            vms_home_choose_agent(&app->home, i);
    app->tab = NULL;
    app->home.view = view;
    vms_home_refresh(&app->home);
}

struct fetch {
    struct vms_job job;
    struct vms_links *links;
    struct vms_listing *listing;
    char *agent;
    bool of_stored;
    struct vms_arena arena;
    VMS_VEC(const void *) items;
};

static bool keep_process(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    struct fetch *fetch = context;
    if (reply->kind_case == VMS__REPLY__KIND_PROCESS)
        vms_vec_push(&fetch->items, vms_message_copy(&fetch->arena, reply->process));
    return vms_job_goes_on(&fetch->job, err);
}

static void keep_stored(void *context, const Vms__StoredSnapshot *snapshot)
{
    struct fetch *fetch = context;
    vms_vec_push(&fetch->items, vms_message_copy(&fetch->arena, snapshot));
}

static bool run(struct vms_job *job, struct vms_error *err)
{
    struct fetch *fetch = (struct fetch *)job;
    Vms__ListProcesses query = VMS__LIST_PROCESSES__INIT;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_LIST_PROCESSES;
    request.list_processes = &query;
    struct vms_link *link = vms_links_borrow(fetch->links);
    struct vms_remote *remote;
    bool done = vms_remotes_connect(&link->remotes, fetch->agent, &remote, err);
    if (done && fetch->of_stored)
        done = vms_remote_list(remote, (Vms__ListStoredSnapshots)VMS__LIST_STORED_SNAPSHOTS__INIT, keep_stored, fetch,
                               err);
    else if (done)
        done = vms_remote_call(remote, &request, &(struct vms_reply_handler){keep_process, fetch, NULL}, err);
    return vms_links_return(fetch->links, link, done);
}

static void finish(struct vms_job *job, struct vms_app *app)
{
    (void)app;
    struct fetch *fetch = (struct fetch *)job;
    struct vms_listing *listing = fetch->listing;
    listing->trouble = job->succeeded ? (struct vms_error){0} : job->err;
    /* A long list comes less often. A refusal would only fill the agent's log. */
    uint64_t now = vms_monotonic_ns(), delay = VMS_MAX(REFRESH_DELAY, 10 * (now - job->started_ns));
    listing->due_ns = job->succeeded ? now + delay : vms_is_lost_agent(&job->err) ? now + VMS_RETRY_DELAY : UINT64_MAX;
    if (!job->succeeded)
        return;
    listing->items.count = 0;
    VMS_EACH(item, &fetch->items)
        vms_vec_push(&listing->items, *item);
    struct vms_arena old = listing->arena;
    listing->arena = fetch->arena;
    fetch->arena = old;
    listing->has_arrived = true;
}

static void release(struct vms_job *job)
{
    struct fetch *fetch = (struct fetch *)job;
    vms_arena_deinit(&fetch->arena);
    vms_vec_deinit(&fetch->items);
    free(fetch->agent);
}

void vms_home_load(struct vms_app *app, struct vms_listing *listing, enum vms_listed what)
{
    static const struct vms_job_kind kind = {.run = run, .finish = finish, .release = release};
    struct vms_home *home = &app->home;
    if (listing->job || !vms_app_is_due(app, listing->due_ns))
        return;
    struct fetch *fetch = vms_alloc(1, sizeof *fetch);
    *fetch = (struct fetch){.links = &app->links,
                            .listing = listing,
                            .agent = vms_strdup(home->agents.items[home->agent]),
                            .of_stored = what == VMS_LISTS_STORED};
    if (!listing->has_arrived)
        snprintf(fetch->job.title, sizeof fetch->job.title, "Asking %s", fetch->agent);
    vms_jobs_start(&app->jobs, &fetch->job, &kind, &listing->job);
}

static void draw_agents(const struct vms_home *home, struct vms_pen pen)
{
    vms_pen_write(&pen, VMS_FAINT, "Agent  ");
    size_t first = home->agent + 1;
    for (int room = pen.end - pen.x - 4; first && (room -= vms_cells_of(home->agents.items[first - 1]) + 3) > 0;)
        first--;
    first = VMS_MIN(first, home->agent);
    if (first)
        vms_pen_write(&pen, VMS_FAINT, "… ");
    for (size_t i = first; i < home->agents.count; i++) {
        int from = pen.x;
        pen.paper = i == home->agent ? VMS_CHOSEN : VMS_PANEL;
        vms_pen_write(&pen, i == home->agent ? VMS_BRIGHT : VMS_INK, " %s ", home->agents.items[i]);
        vms_pen_button(&pen, from, VMS_KEY_PICK_OPTION, i);
        pen.x++;
    }
    pen.paper = VMS_CLEAR;
    if (home->agents.count == 1)
        vms_pen_write(&pen, VMS_FAINT, " `vmclient agents add` pairs with other machines");
}

bool vms_home_draw_top(struct vms_app *app, struct vms_listing *listing, const char *filter_hint,
                       struct vms_canvas *canvas, struct vms_rect *area)
{
    struct vms_rect top = vms_rect_cut_top(area, 3);
    draw_agents(&app->home, vms_pen_at(canvas, top, 0));
    struct vms_pen pen = vms_pen_at(canvas, top, 1);
    vms_pen_write(&pen, VMS_FAINT, "Filter  ");
    if (listing->filter.size)
        vms_pen_write(&pen, VMS_WARNING | VMS_STRONG, "%s", vms_buffer_text(&listing->filter));
    else
        vms_pen_write(&pen, VMS_FAINT, "%s", filter_hint);
    if (!listing->has_arrived && *listing->trouble.message)
        vms_draw_notice(canvas, *area, listing->trouble.message, listing->trouble.hint);
    return listing->has_arrived;
}
