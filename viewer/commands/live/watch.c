#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/live/naming.h"
#include "viewer/model/figures.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/print/missing.h"
#include "viewer/print/sharing.h"
#include "viewer/print/stored_rows.h"
#include "viewer/remote/watches.h"

#define SHORTEST_INTERVAL (100 * VMS_MILLISECOND)
#define ROW_FORMAT "%-19s %7s %10s %11s %*s %11s"

struct watching {
    bool json;
    const Vms__StartWatch *settings;
    struct vms_remote *remote;
    struct vms_naming *naming;
    uint64_t points, pid, first_footprint, first_heap;
    bool was_slowed;
};

static struct vms_label change_label(uint64_t before, uint64_t now)
{
    struct vms_label label = {"?"};
    if (before != VMS_UNKNOWN && now != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "%c%.30s", now < before ? '-' : '+',
                 vms_size_label(now < before ? before - now : now - before).text);
    return label;
}

static int heap_width(const Vms__Summary *summary)
{
    enum { PLAIN = 10, WITH_MARGIN = 23 };
    return summary->heap->variance > 0 ? WITH_MARGIN : PLAIN;
}

static void print_opening(const struct watching *watching, const Vms__Summary *summary)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer program = {0};
    vms_summary_program(summary, &program);
    const Vms__StartWatch *settings = watching->settings;
    vms_print_line(VMS_BOLD, "%s %s (pid %s) on %s every %s, as %s", watching->points ? "Now watching" : "Watching",
                   vms_buffer_text(&program), vms_id_label(summary->process->pid).text, watching->remote->name,
                   vms_duration_label(settings->every_ns).text, settings->name);
    if (watching->points)
        return;
    for (size_t i = 0; i < summary->n_missing; i++)
        if (!vms_text_equal(summary->missing[i]->what, "blocks") &&
            !vms_text_equal(summary->missing[i]->what, "symbols") &&
            !vms_text_equal(summary->missing[i]->what, "changed pages"))
            vms_print_missing(&summary->missing[i], 1);
    if (vms_summary_is_plain_sum(summary))
        vms_print_line(VMS_YELLOW, "The footprint is a sum%s.", vms_sum_remark(summary));
    if (!settings->count && !settings->duration_ns)
        vms_print_line(VMS_DIM, "Ctrl-C stops it, and `vmclient growth %s` says what grew.", settings->name);
    vms_print_line(VMS_DIM, ROW_FORMAT, "TAKEN", "ID", "FOOTPRINT", "GROWTH", heap_width(summary), "HEAP", "GROWTH");
}

static void print_point(struct watching *watching, const Vms__Summary *summary)
{
    if (!watching->points || summary->process->pid != watching->pid) {
        print_opening(watching, summary);
        watching->pid = summary->process->pid;
        watching->first_footprint = summary->footprint;
        watching->first_heap = summary->heap->bytes;
    }
    watching->points++;
    struct vms_label heap = vms_estimate_label(summary->heap->bytes, summary->heap->variance);
    int width = heap_width(summary) + (strstr(heap.text, "±") != NULL); /* printf counts its two bytes */
    printf(
        ROW_FORMAT "\n", vms_local_time_label(summary->header->time_ns, false).text,
        vms_id_label(summary->header->id).text, vms_size_label(summary->footprint).text,
        change_label(watching->first_footprint, summary->footprint).text, width, heap.text,
        vms_marked_label(change_label(watching->first_heap, summary->heap->bytes), summary->heap->variance > 0).text);
}

static bool show_point(void *context, const Vms__StoredSnapshot *point, struct vms_error *err)
{
    struct watching *watching = context;
    const Vms__Summary *summary = point->summary;
    vms_naming_check(watching->naming, summary);
    if (watching->json)
        vms_json_print(vms_stored_json(watching->remote->name, summary, point->size));
    else if (vms_text_equal(summary->header->name, watching->settings->name))
        print_point(watching, summary);
    else
        vms_print_line(VMS_YELLOW, "It has grown by %s: stored every block as %s, id %s",
                       vms_size_label(watching->settings->when_grown).text, vms_or(summary->header->name, "?"),
                       vms_id_label(summary->header->id).text);
    return fflush(stdout) == 0 || vms_fail_errno(err, "write", "the output");
}

static bool show_status(void *context, const Vms__Watch *watch, struct vms_error *err)
{
    (void)err;
    struct watching *watching = context;
    const Vms__Error *error = watch->last_error;
    if (error && error->code == VMS__ERROR_CODE__PROCESS_GONE)
        vms_print_note("%s; %s", vms_or(error->message, "?"), vms_or(error->hint, ""));
    else if (error)
        vms_print_note("a point failed, and the watch goes on: %s", vms_or(error->message, "?"));
    if (watch->has_slowed_to_ns && !watching->was_slowed)
        vms_print_note("each point pauses this process or walks its heap, so to spare it they come about every %s",
                       vms_duration_label(watch->slowed_to_ns).text);
    watching->was_slowed |= watch->has_slowed_to_ns;
    return true;
}

static bool check_positive(const struct vms_args *args, const char *option, uint64_t value, struct vms_error *err)
{
    return value || !vms_args_has(args, option) ||
           vms_fail(err, VMS_ERR_USAGE, "leave it out, or give more than 0", "--%s is 0", option);
}

static bool read_settings(const struct vms_args *args, Vms__StartWatch *settings, struct vms_error *err)
{
    settings->name = vms_borrow(vms_args_value(args, "name"));
    if (!settings->name)
        return vms_fail(err, VMS_ERR_USAGE, "add --name NAME; the series is stored under it", "the watch has no name");
    VMS_SET(settings, every_ns, VMS_SECOND);
    VMS_SET(settings, blocks, vms_args_has(args, "blocks"));
    VMS_SET(settings, pages, vms_args_has(args, "pages"));
    VMS_SET(settings, light, vms_args_has(args, "light"));
    VMS_SET(settings, detach, vms_args_has(args, "detach"));
    if (!vms_check_name("watch", settings->name, err) || !vms_args_exclusive(args, "count", "for", err) ||
        !vms_args_duration(args, "every", &settings->every_ns, err) ||
        !vms_args_number(args, "count", &settings->count, err) ||
        !vms_args_duration(args, "for", &settings->duration_ns, err) ||
        !vms_args_size(args, "when-grown", &settings->when_grown, err))
        return false;
    settings->has_count = settings->count != 0;
    settings->has_duration_ns = settings->duration_ns != 0;
    settings->has_when_grown = settings->when_grown != 0;
    if (settings->every_ns < SHORTEST_INTERVAL)
        return vms_fail(err, VMS_ERR_USAGE, "use --every 100ms or more", "--every %s is too often",
                        vms_args_value(args, "every"));
    return check_positive(args, "count", settings->count, err) &&
           check_positive(args, "for", settings->duration_ns, err) &&
           check_positive(args, "when-grown", settings->when_grown, err);
}

/* Every point is stored and printed already, and the agent ends the watch when the connection closes. */
static void leave(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

struct detaching {
    struct vms_answers *answers;
    struct vms_naming *naming;
};

static bool pass_on(void *context, const Vms__StoredSnapshot *point, struct vms_error *err)
{
    (void)err;
    struct detaching *detaching = context;
    vms_naming_check(detaching->naming, point->summary);
    vms_answer(detaching->answers, point);
    return true;
}

static bool start_detached(const void *question, struct vms_remote *remote, struct vms_answers *answers,
                           struct vms_error *err)
{
    const Vms__StartWatch *settings = question;
    VMS_SCOPED(vms_naming_deinit) struct vms_naming naming = {0};
    struct vms_watch_listener listener = {.point = pass_on, .context = &(struct detaching){answers, &naming}};
    return vms_naming_init(&naming, remote, settings->name, err) && vms_remote_watch(remote, *settings, listener, err);
}

/* The commands must reach the same agents as this one did. */
static void print_next_steps(const struct vms_fleet *fleet, const Vms__StartWatch *settings)
{
    const char *chosen = fleet->remotes->chosen;
    VMS_AUTO_FREE char *where = vms_fleet_label(fleet);
    VMS_AUTO_FREE char *prefix = chosen ? vms_format("%s:", fleet->is_many ? "AGENT" : chosen) : NULL;
    VMS_AUTO_FREE char *option = chosen ? vms_format("--agent '%s' ", chosen) : NULL;
    vms_print_line(
        VMS_DIM,
        "It goes on every %s on %s. `vmclient growth %s%s` says what grew, and `vmclient %swatches stop %s` stops it.",
        vms_duration_label(settings->every_ns).text, where, vms_or(prefix, ""), settings->name, vms_or(option, ""),
        settings->name);
}

static bool run_detached(struct vms_client *client, const Vms__StartWatch *settings, struct vms_error *err)
{
    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    if (!vms_fleet_init(&fleet, &client->remotes, NULL, err))
        return false;
    VMS_SCOPED(vms_stored_rows_deinit) struct vms_stored_rows rows;
    vms_stored_rows_init(&rows, client->json, fleet.is_many);
    if (!vms_fleet_run(
            &fleet, &(struct vms_fleet_task){start_detached, settings, vms_stored_rows_add, &rows, client->json}, err))
        return false;
    vms_stored_rows_finish(&rows);
    if (!client->json && rows.count)
        print_next_steps(&fleet, settings);
    return vms_client_finish_fleet(client, &fleet, err);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ProcessSelector selector;
    Vms__StartWatch settings = VMS__START_WATCH__INIT;
    settings.selector = &selector;
    VMS_SCOPED(vms_naming_deinit) struct vms_naming naming = {0};
    struct watching watching = {.json = client.json, .settings = &settings, .naming = &naming};
    if (!vms_client_selector(&client, &selector, err) || !read_settings(args, &settings, err))
        return false;
    if (settings.detach)
        return run_detached(&client, &settings, err);
    if (!vms_remotes_connect(&client.remotes, NULL, &watching.remote, err))
        return err->code == VMS_ERR_USAGE && vms_hint(err, "%s, or add --detach", err->hint);
    if (!settings.count && !settings.duration_ns)
        signal(SIGINT, leave);
    struct vms_watch_listener listener = {.point = show_point, .status = show_status, .context = &watching};
    if (!vms_naming_init(&naming, watching.remote, settings.name, err) ||
        !vms_remote_watch(watching.remote, settings, listener, err))
        return false;
    if (!client.json)
        vms_print_line(VMS_DIM, "Stored %s; `vmclient growth %s` says what grew.",
                       vms_quantity_label(watching.points, "point").text, settings.name);
    return true;
}

static const struct vms_option options[] = {
    VMS_BY_NAME_OPTION,
    VMS_BY_PID_OPTION,
    VMS_ALL_OPTION,
    VMS_TREE_OPTION,
    {"name", "NAME", "the name of the series", 0},
    {"every", "TIME", "the interval, at least 100ms (default 1s)", 0},
    {"count", "N", "stop after N snapshots", 0},
    {"for", "TIME", "stop after this long", 0},
    {"blocks", NULL, "keep every block, and not only totals", 0},
    {"pages", NULL, "keep which pages are resident, swapped and changed", 0},
    {"light", NULL, "keep the interval and a low cost, by reading a large heap only now and then", 0},
    {"when-grown", "SIZE",
     "each time the footprint grows by SIZE, also store a snapshot with every block, as NAME.grown", 0},
    {"detach", NULL, "leave it running on the agent", 0},
    {0},
};

const struct vms_command vms_client_watch = {
    .name = "watch",
    .arguments = "PROCESS --name NAME [OPTION]...",
    .summary = "Take a series of snapshots at an interval",
    .details = "The snapshots are stored under one name, for `vmclient growth` to read. Each\n"
               "keeps the regions and the heap's totals for each stack. If PROCESS is a name,\n"
               "the watch follows the program across restarts. When the store needs room, some\n"
               "of the older snapshots are deleted.",
    .examples = "vmclient watch redis-server --name load --for 1m\n"
                "vmclient watch Safari --tree --name week --every 5m --detach\n"
                "vmclient watch app --name app --when-grown 100M --detach",
    .options = options,
    .max_words = 1,
    .run = run,
};
