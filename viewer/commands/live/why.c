#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "viewer/analysis/why/search.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/live/why_look.h"
#include "viewer/import/stored.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"
#include "viewer/print/why.h"

#define USUAL_DURATION (30 * VMS_SECOND)
#define SHORTEST_DURATION (500 * VMS_MILLISECOND)

struct question {
    const char *snap;
    bool may_search, has_ended;
};

static bool fail_too_few(const struct vms_series *series, const struct vms_why *why, struct vms_error *err)
{
    if (why->earlier_runs)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient diff` compares snapshots across a restart",
                        "the newest run of the program in %s has only one snapshot", series->word);
    if (series->end - series->first > 1)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient show` says what they lack",
                        "the snapshots of %s have neither a footprint nor a heap", series->word);
    return vms_fail(err, VMS_ERR_NOT_FOUND,
                    series->points.count > 1 ? "give the whole series, without an @"
                                             : "run `vmclient why PROCESS`, or `vmclient show` for this one snapshot",
                    "why needs a series, and this is one snapshot of %s", series->word);
}

/* The search is stored beside the series, so that the answer is the same later. Returns its SNAP, or NULL. */
static const char *add_search(struct vms_client *client, const struct vms_series *series, struct vms_why *why,
                              bool may_search, struct vms_arena *arena)
{
    const char *name = series->remote ? why->tracks->last->header->name : NULL;
    if (!name)
        return NULL;
    name = vms_arena_format(arena, "%s" VMS_SEARCH_SUFFIX, name);
    if (may_search)
        vms_look_search(series->remote, why, name);
    const char *snap = vms_arena_format(arena, "%s:%s", series->remote->name, name);
    struct vms_error absent = {0};
    VMS_SCOPED(vms_series_deinit) struct vms_series searches = {0};
    VMS_SCOPED(vms_why_search_deinit) struct vms_why_search search;
    struct vms_model_consumer *consumer = vms_why_search_init(&search, why);
    if (!vms_series_open(&searches, &client->remotes, snap, &absent) ||
        !vms_read_each_model(&searches, consumer, &absent))
        return NULL;
    return strchr(series->word, ':') ? snap : name;
}

static bool check_budget(const struct vms_why *why, uint64_t limit, struct vms_error *err)
{
    if (limit == VMS_NO_LIMIT)
        return true;
    /* The findings may end at the last snapshot that has a heap, but a budget is for the whole series. */
    const Vms__Summary *first = why->without_heaps.first, *last = why->without_heaps.last;
    if (first->footprint == VMS_UNKNOWN || last->footprint == VMS_UNKNOWN)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient diff --fail-over` can check its heap",
                        "the budget cannot be checked, as the series has no footprint");
    /* A plain sum can rise when the processes only begin to share a page, and stay when they copy one. */
    if (vms_summary_is_plain_sum(first) || vms_summary_is_plain_sum(last) || vms_summary_lacks(first, "process") ||
        vms_summary_lacks(last, "process"))
        return vms_fail(err, VMS_ERR_NOT_FOUND, "add --no-tree, or run the agent as root",
                        "the budget cannot be checked, as the footprint of all the processes together is unknown");
    uint64_t growth = last->footprint - VMS_MIN(first->footprint, last->footprint);
    return growth <= limit || vms_fail(err, VMS_ERR_OVER_BUDGET, "the findings say where it grew",
                                       "the footprint grew by %s, which is over the budget of %s",
                                       vms_size_label(growth).text, vms_size_label(limit).text);
}

static const char *agent_option(struct vms_client *client, const char *agent, struct vms_arena *arena)
{
    bool is_usual = !agent || (!client->remotes.chosen && vms_text_equal(agent, VMS_LOCAL_AGENT) &&
                               !client->remotes.known.list.count);
    return is_usual ? "" : vms_arena_format(arena, "--agent %s ", agent);
}

static bool answer(struct vms_client *client, struct question question, uint64_t budget, struct vms_error *err)
{
    VMS_SCOPED(vms_series_deinit) struct vms_series series = {.only_process = vms_args_value(client->args, "process")};
    VMS_SCOPED(vms_why_deinit) struct vms_why why;
    struct vms_model_consumer *points = vms_why_init(&why, &client->wrappers);
    if (!vms_series_open(&series, &client->remotes, question.snap, err) || !vms_read_each_model(&series, points, err))
        return false;
    if (!vms_why_finish(&why))
        return fail_too_few(&series, &why, err);
    if (why.earlier_runs)
        vms_print_note("the program was restarted, and this is about its newest run");
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    const char *agent = series.remote ? series.remote->name : NULL;
    struct vms_why_words words = {&why,
                                  series.word,
                                  add_search(client, &series, &why, question.may_search, &arena),
                                  agent,
                                  agent_option(client, agent, &arena),
                                  question.has_ended,
                                  &arena};
    client->json ? vms_print_why_json(&words) : vms_print_why(&words);
    fflush(stdout);
    return check_budget(&why, budget, err);
}

static bool read_look(struct vms_client *client, struct vms_look *look, struct vms_error *err)
{
    const struct vms_args *args = client->args;
    look->name = vms_args_value(args, "name");
    look->duration_ns = USUAL_DURATION;
    VMS_AUTO_FREE char *search = look->name ? vms_format("%s" VMS_SEARCH_SUFFIX, look->name) : NULL;
    if (!vms_client_selector(client, look->selector, err) || !vms_args_duration(args, "for", &look->duration_ns, err) ||
        (look->name && (!vms_check_name("series", look->name, err) || !vms_check_name("series", search, err))))
        return false;
    VMS_SET(look->selector, tree, !vms_args_has(args, "no-tree"));
    return look->duration_ns >= SHORTEST_DURATION || vms_fail(err, VMS_ERR_USAGE, "use --for 500ms or more",
                                                              "--for %s is too short", vms_args_value(args, "for"));
}

/* With several agents, one that is over the budget decides the exit status. */
static bool look_and_answer(struct vms_client *client, uint64_t budget, struct vms_error *err)
{
    struct vms_look look = {.selector = &(Vms__ProcessSelector)VMS__PROCESS_SELECTOR__INIT};
    VMS_SCOPED(vms_fleet_deinit) struct vms_fleet fleet = {0};
    VMS_SCOPED(vms_looks_deinit) vms_looks looks = {0};
    if (!read_look(client, &look, err) || !vms_fleet_init(&fleet, &client->remotes, NULL, err) ||
        !vms_look_run(&fleet, &look, &looks, err))
        return false;
    bool is_over_budget = false;
    VMS_EACH(looked, &looks) {
        bool is_also_file = access(looked->name, F_OK) == 0;
        VMS_AUTO_FREE char *snap = client->remotes.chosen || fleet.is_many || is_also_file
                                       ? vms_format("%s:%s", looked->agent, looked->name)
                                       : vms_strdup(looked->name);
        if (looked->has_ended)
            vms_print_note("the process has ended, so this is the answer up to then");
        if (looked > looks.items && !client->json)
            putchar('\n');
        bool may_search = !vms_args_has(client->args, "passive") && !looked->has_ended && !vms_look_was_interrupted();
        if (answer(client, (struct question){snap, may_search, looked->has_ended}, budget, err))
            continue;
        if (!fleet.is_many)
            return false;
        is_over_budget |= err->code == VMS_ERR_OVER_BUDGET;
        vms_blame_agent(looked->agent, err);
        vms_vec_push(&fleet.failures, *err);
    }
    bool succeeded = vms_client_finish_fleet(client, &fleet, err);
    err->code = is_over_budget ? VMS_ERR_OVER_BUDGET : err->code;
    return succeeded;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    static const char *const live_options[] = {"for", "name", "passive", "no-tree"};
    VMS_CLIENT(client, args);
    uint64_t budget = VMS_NO_LIMIT;
    if (!vms_args_size(args, "fail-over", &budget, err))
        return false;
    if (!vms_args_has(args, "from"))
        return look_and_answer(&client, budget, err);
    for (size_t i = 0; i < VMS_COUNT(live_options); i++)
        if (!vms_args_exclusive(args, "from", live_options[i], err))
            return false;
    if (vms_client_names_process(&client))
        return vms_fail(err, VMS_ERR_USAGE, "give either a process or --from SNAP; --process picks one out of a series",
                        "--from reads stored snapshots, and looks at no process");
    return answer(&client, (struct question){.snap = vms_args_value(args, "from")}, budget, err);
}

static const struct vms_option options[] = {
    VMS_BY_NAME_OPTION,
    VMS_BY_PID_OPTION,
    {"for", "TIME", "look for this long (default 30s)", 0},
    {"name", "NAME", "store the snapshots under this name (default why-PROCESS)", 0},
    {"passive", NULL, "only watch: never search the process for leaks", 0},
    {"no-tree", NULL, "leave out its helper processes", 0},
    {"from", "SNAP", "explain a stored series or a file instead of looking", 0},
    {"fail-over", "SIZE", "exit with status 3 if the footprint grew by more than SIZE", 0},
    VMS_PROCESS_OPTION,
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_why = {
    .name = "why",
    .arguments = "PROCESS [--for TIME] [OPTION]... | --from SNAP",
    .summary = "Say whether a process is growing, and why",
    .details = "It watches the process and its helpers, and divides the change of their\n"
               "footprint among its causes. If heap blocks keep growing, it then pauses the\n"
               "process once to see whether they are lost. Ctrl-C gives the answer so far.",
    .examples = "vmclient why redis-server\n"
                "vmclient --agent lab why Safari --for 5m\n"
                "vmclient why --from why-redis-server\n"
                "vmclient why 4242 --for 2m --fail-over 10M",
    .options = options,
    .max_words = 1,
    .run = run,
};
