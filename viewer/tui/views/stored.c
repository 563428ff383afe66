#include "viewer/tui/views/stored.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/output/snapshot_file.h"
#include "viewer/print/sharing.h"
#include "viewer/remote/requests.h"
#include "viewer/tui/app/actions.h"

struct stored {
    struct vms_listing listing;
    bool splits_series;
    VMS_VEC(uint64_t) subject_ids; /* what the prompt is about */
    struct vms_job *download;
};

static struct stored *state_of(struct vms_app *app)
{
    return vms_view_context(app, NULL, &vms_stored_view).state;
}

static void release(void *state)
{
    vms_vec_deinit(&((struct stored *)state)->subject_ids);
}

static void advance(const struct vms_context *context)
{
    vms_home_load(context->app, context->state, VMS_LISTS_STORED);
}

/* A series, or one snapshot. */
struct row {
    const Vms__Summary *newest;
    uint64_t count, size;
};

typedef VMS_VEC(struct row) stored_rows;

static bool is_in_row(const struct stored *state, const struct row *row, const Vms__Summary *summary)
{
    const Vms__Header *header = summary->header, *newest = row->newest->header;
    return header == newest || (!state->splits_series && header->name && vms_text_equal(header->name, newest->name) &&
                                vms_text_equal(header->owner, newest->owner) &&
                                vms_text_equal(summary->process->name, row->newest->process->name));
}

/* Newest first. */
static stored_rows list_rows(struct stored *state)
{
    stored_rows rows = {0};
    VMS_SCOPED(vms_interner_deinit) struct vms_interner seen = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer key = {0};
    for (size_t i = state->listing.items.count; i--;) {
        const Vms__StoredSnapshot *stored = state->listing.items.items[i];
        const Vms__Header *header = stored->summary->header;
        key.size = 0;
        vms_buffer_printf(&key, "%s\n%s\n%s", vms_or(header->name, ""), vms_or(header->owner, ""),
                          vms_or(stored->summary->process->name, ""));
        if (!strcasestr(vms_buffer_text(&key), vms_buffer_text(&state->listing.filter)))
            continue;
        if (state->splits_series || !header->name)
            vms_buffer_printf(&key, "\n%zu", i);
        size_t index = vms_intern(&seen, key.data, key.size, NULL) - 1;
        if (index >= rows.count)
            vms_vec_push(&rows, (struct row){.newest = stored->summary});
        rows.items[index].count++;
        rows.items[index].size = vms_add(rows.items[index].size, stored->size);
    }
    state->listing.list.row = VMS_MIN(state->listing.list.row, rows.count ? rows.count - 1 : 0);
    return rows;
}

static void draw_cells(struct vms_pen pen, const char *const cells[9], bool is_heading)
{
    static const struct {
        int width, needs; /* it shows on a screen of that many columns */
        uint32_t ink;
    } columns[] = {{6, 0, VMS_FAINT}, {-20, 0, VMS_BRIGHT}, {6, 0, VMS_INK},
                   {-14, 0, VMS_INK}, {-16, 0, VMS_FAINT},  {10, 0, VMS_INK},
                   {10, 91, VMS_INK}, {10, 102, VMS_FAINT}, {-12, 115, VMS_FAINT}};
    int width = pen.end - pen.x;
    for (size_t i = 0; i < VMS_COUNT(columns) && columns[i].needs <= width; i++)
        vms_pen_column(&pen, columns[i].width, is_heading ? VMS_FAINT : columns[i].ink, cells[i]);
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_listing *listing = context->state;
    if (!vms_home_draw_top(context->app, listing, "/ filters", canvas, &area))
        return;
    VMS_AUTO_VEC stored_rows rows = list_rows(context->state);
    draw_cells(vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0),
               (const char *[]){"ID", "NAME", "POINTS", "PROCESS", "TAKEN", "FOOTPRINT", "HEAP", "FILE SIZE", "OWNER"},
               true);
    if (!rows.count)
        vms_draw_notice(canvas, area, listing->items.count ? "No snapshot matches." : "Nothing is stored here.",
                        "a lists the processes, and Enter there takes a snapshot");
    for (int i = 0, shown = vms_list_draw(&listing->list, canvas, area, rows.count); i < shown; i++) {
        const struct row *row = &rows.items[listing->list.top + (size_t)i];
        const Vms__Header *header = row->newest->header;
        struct vms_label taken = vms_local_time_label(header->time_ns, false);
        taken.text[strlen("2000-01-01 00:00")] = '\0';
        draw_cells(vms_pen_at(canvas, area, i),
                   (const char *[]){vms_id_label(header->id).text, vms_or(header->name, "-"),
                                    vms_count_label(row->count).text, vms_or(row->newest->process->name, "?"),
                                    taken.text, vms_footprint_label(row->newest).text,
                                    vms_size_label(row->newest->heap->bytes).text, vms_size_label(row->size).text,
                                    vms_or(header->owner, "?")},
                   false);
    }
}

/* Downloads the snapshots if it has a path, and else deletes them. */
struct task {
    struct vms_job job;
    struct vms_links *links;
    char *agent, *path;
    VMS_VEC(uint64_t) ids;
    char *temporary_path; /* under the job's lock */
};

static bool download_all(struct task *task, struct vms_remote *remote, struct vms_error *err)
{
    struct vms_job_sink guard;
    VMS_SCOPED(vms_snapshot_file_deinit) struct vms_snapshot_file file = VMS_SNAPSHOT_FILE_INIT;
    if (!vms_snapshot_file_open(&file, task->path, vms_job_sink_init(&guard, &task->job, NULL), err))
        return false;
    pthread_mutex_lock(&task->job.lock);
    task->temporary_path = vms_strdup(file.file.temporary_path);
    pthread_mutex_unlock(&task->job.lock);
    VMS_EACH(id, &task->ids) {
        if (!vms_remote_download(remote, *id, &(struct vms_transfer){.parts = VMS_ALL_PARTS, .out = &file.sink}, err))
            return false;
    }
    return vms_snapshot_file_commit(&file, err);
}

static bool run_task(struct vms_job *job, struct vms_error *err)
{
    struct task *task = (struct task *)job;
    struct vms_link *link = vms_links_borrow(task->links);
    struct vms_remote *remote;
    bool done = vms_remotes_connect(&link->remotes, task->agent, &remote, err);
    if (task->path)
        done = done && download_all(task, remote, err);
    for (size_t i = 0; done && !task->path && i < task->ids.count; i++)
        done = vms_job_goes_on(job, err) && vms_remote_delete(remote, task->ids.items[i], err);
    return vms_links_return(task->links, link, done);
}

static void finish_task(struct vms_job *job, struct vms_app *app)
{
    struct task *task = (struct task *)job;
    struct vms_label count = vms_quantity_label(task->ids.count, "snapshot");
    vms_job_cancel(state_of(app)->listing.job);
    state_of(app)->listing.due_ns = 0;
    if (!job->succeeded)
        vms_app_complain(app, &job->err);
    else if (task->path)
        vms_app_say(app, VMS_GOOD, "Wrote %s to %s", count.text, task->path);
    else
        vms_app_say(app, VMS_GOOD, "Deleted %s", count.text);
}

static void release_task(struct vms_job *job)
{
    struct task *task = (struct task *)job;
    vms_vec_deinit(&task->ids);
    free(task->agent);
    free(task->path);
    free(task->temporary_path);
}

static void abandon_task(struct vms_job *job)
{
    pthread_mutex_lock(&job->lock);
    if (((struct task *)job)->temporary_path)
        unlink(((struct task *)job)->temporary_path);
    pthread_mutex_unlock(&job->lock);
}

static void start_task(struct vms_app *app, const char *path)
{
    static const struct vms_job_kind kind = {run_task, NULL, finish_task, release_task, abandon_task};
    struct task *task = vms_alloc(1, sizeof *task);
    *task = (struct task){.links = &app->links, .agent = vms_strdup(app->subject.agent), .path = vms_strdup(path)};
    VMS_EACH(id, &state_of(app)->subject_ids)
        vms_vec_push(&task->ids, *id);
    snprintf(task->job.title, sizeof task->job.title, "%s %s", path ? "Downloading" : "Deleting",
             vms_quantity_label(task->ids.count, "snapshot").text);
    vms_jobs_start(&app->jobs, &task->job, &kind, path ? &state_of(app)->download : NULL);
}

static void download(struct vms_app *app, const char *text)
{
    VMS_AUTO_FREE char *path = vms_expand_home(text);
    if (state_of(app)->download)
        vms_app_say(app, VMS_WARNING, "Another download is under way; Esc cancels it");
    else if (access(path, F_OK) == 0)
        vms_app_say(app, VMS_GROWN, "%s is there already, and was left alone (give another name)", path);
    else if (*path)
        start_task(app, path);
}

static void delete_if_confirmed(struct vms_app *app, const char *answer)
{
    if (!strcmp(answer, "y"))
        start_task(app, NULL);
}

/* Makes the chosen row the subject of the next task. Returns its SNAP, which the caller frees, or NULL if there is
 * none. */
static char *choose_subject(const struct vms_context *context)
{
    struct vms_app *app = context->app;
    struct stored *state = context->state;
    VMS_AUTO_VEC stored_rows rows = list_rows(state);
    if (!rows.count)
        return NULL;
    const struct row *row = &rows.items[state->listing.list.row];
    const Vms__Header *header = row->newest->header;
    snprintf(app->subject.agent, sizeof app->subject.agent, "%s", app->home.agents.items[app->home.agent]);
    state->subject_ids.count = 0;
    VMS_EACH(item, &state->listing.items) {
        const Vms__Summary *summary = ((const Vms__StoredSnapshot *)*item)->summary;
        if (is_in_row(state, row, summary))
            vms_vec_push(&state->subject_ids, summary->header->id);
    }
    if (!header->name || state->splits_series)
        return vms_format("%s:%" PRIu64, app->subject.agent, header->id);
    return vms_format("%s:%s%s%s", app->subject.agent, vms_or(header->owner, ""), header->owner ? "/" : "",
                      header->name);
}

static void open_chosen(const struct vms_context *context)
{
    VMS_AUTO_FREE char *snap = choose_subject(context);
    if (snap)
        vms_app_open(context->app, snap);
}

static void ask_download(const struct vms_context *context)
{
    VMS_AUTO_FREE char *snap = choose_subject(context);
    if (!snap)
        return;
    VMS_AUTO_FREE char *path = vms_format("%s.vmsnap", vms_basename(strchr(snap, ':') + 1));
    vms_prompt_open(context->app, (struct vms_prompt){"Download to", download, .completes_paths = true}, path);
}

static void ask_delete(const struct vms_context *context)
{
    const struct stored *state = context->state;
    VMS_AUTO_FREE char *snap = choose_subject(context);
    if (!snap)
        return;
    VMS_AUTO_FREE char *label =
        vms_format("Delete %s of %s? y/n", vms_quantity_label(state->subject_ids.count, "snapshot").text, snap);
    vms_prompt_open(context->app, (struct vms_prompt){label, delete_if_confirmed, .takes_one_key = true}, "");
}

static void choose_row(const struct vms_context *context)
{
    struct stored *state = context->state;
    VMS_AUTO_VEC stored_rows rows = list_rows(state);
    if (vms_list_is_activated(&state->listing.list, &context->event))
        open_chosen(context);
    else
        vms_list_handle(&state->listing.list, &context->event, rows.count);
}

static void toggle_series(const struct vms_context *context)
{
    struct stored *state = context->state;
    state->splits_series = !state->splits_series;
}

static void set_filter(struct vms_app *app, const char *text)
{
    state_of(app)->listing.filter.size = 0;
    vms_buffer_puts(&state_of(app)->listing.filter, text);
}

static void ask_filter(const struct vms_context *context)
{
    struct vms_listing *listing = context->state;
    vms_prompt_open(context->app, (struct vms_prompt){"Filter", .change = set_filter},
                    vms_buffer_text(&listing->filter));
}

static void go_back(const struct vms_context *context)
{
    struct vms_listing *listing = context->state;
    if (!listing->filter.size)
        context->app->home.view = context->app->views->at_home[0];
    listing->filter.size = 0;
}

static const struct vms_binding keys[] = {
    {{VMS_KEY_ENTER}, "open it in a tab", open_chosen, .hint = "open"},
    {{'d'}, "download it to a file", ask_download, .hint = "download"},
    {{'D'}, "delete it", ask_delete, .hint = "delete"},
    {{'e'}, "list each snapshot, or each series", toggle_series, .hint = "each"},
    {{'/'}, "filter", ask_filter, .hint = "filter"},
    {.include = vms_agent_keys},
    {{VMS_KEY_UP, VMS_KEY_DOWN}, "choose a snapshot or a series", .handle = choose_row},
    VMS_LIST_BINDINGS(choose_row),
    {{VMS_CONTROL('r')}, "ask the agent again", .handle = vms_refresh_lists},
    {{VMS_KEY_ESCAPE}, "clear the filter, or else go back", .handle = go_back},
    {.keys = {0}},
};

const struct vms_view vms_stored_view = {
    .name = "Stored",
    .state = {sizeof(struct stored), .release = release},
    .keys = keys,
    .draw = draw,
    .advance = advance,
};
