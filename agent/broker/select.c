#include "agent/broker/select.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "agent/recorder/keeper/keeper.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/net/selector.h"

enum { MOST_SUGGESTIONS = 4, LONGEST_LISTING = 800 };

/* Index 0 is its own name, and the rest are its aliases. */
static const char *name_at(const Vms__Process *process, size_t index)
{
    const char *name = index ? process->aliases[index - 1] : process->name;
    return name ? name : "";
}

static bool answers_to(const Vms__Process *process, const char *name, int (*compare)(const char *, const char *))
{
    for (size_t i = 0; i <= process->n_aliases; i++)
        if (!compare(name_at(process, i), name))
            return true;
    return false;
}

static int compare_with_pattern(const char *name, const char *pattern)
{
    return strcasestr(name, pattern) ? 0 : fnmatch(pattern, name, FNM_CASEFOLD);
}

bool vms_process_matches(const Vms__Process *process, const char *pattern)
{
    uint64_t pid;
    return !pattern || (vms_parse_u64(pattern, &pid) && pid == process->pid) ||
           answers_to(process, pattern, compare_with_pattern);
}

struct near_name {
    const char *name;
    size_t distance;
};

static int compare_near_names(const void *left, const void *right)
{
    const struct near_name *a = left, *b = right;
    return a->distance != b->distance ? VMS_COMPARE(a->distance, b->distance) : strcmp(a->name, b->name);
}

static void suggest_names(const vms_processes *running, const char *typed, struct vms_error *err)
{
    VMS_AUTO_VEC VMS_VEC(struct near_name) near = {0};
    size_t length = strlen(typed);
    VMS_EACH(process, running) {
        for (size_t i = 0; i <= (*process)->n_aliases; i++) {
            const char *name = name_at(*process, i);
            size_t distance = vms_edit_distance(typed, name);
            if (distance <= 1 + length / 4 || (length > 2 && strcasestr(name, typed)))
                vms_vec_push(&near, (struct near_name){name, distance});
        }
    }
    vms_vec_sort(&near, compare_near_names);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer names = {0};
    for (size_t i = 0, shown = 0; i < near.count && shown < MOST_SUGGESTIONS; i++)
        if (!i || compare_near_names(&near.items[i - 1], &near.items[i]))
            vms_buffer_printf(&names, "%s%s", shown++ ? " or " : "", near.items[i].name);
    if (names.size)
        vms_hint(err, "did you mean %s? `vmclient ps` lists what runs", vms_buffer_text(&names));
}

static bool fail_no_match(const vms_processes *running, const Vms__ProcessSelector *selector, struct vms_error *err)
{
    bool by_name = selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_NAME;
    VMS_AUTO_FREE char *wanted = vms_selector_describe(selector);
    vms_fail(err, VMS_ERR_NO_MATCH, "`vmclient ps` lists what runs", "no running process %s %s",
             by_name ? "is named" : "has", wanted);
    if (by_name)
        suggest_names(running, selector->by_name, err);
    return false;
}

static bool fail_ambiguous(const vms_processes *matches, const char *name, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer list = {0};
    size_t shown = 0;
    for (; shown < matches->count && list.size < LONGEST_LISTING; shown++) {
        const Vms__Process *process = matches->items[shown];
        vms_buffer_printf(&list, "%spid %" PRIu64 " (%s, %s)", shown ? ", " : "", process->pid,
                          process->user ? process->user : "?", vms_size_label(process->footprint).text);
    }
    if (shown < matches->count)
        vms_buffer_printf(&list, " and %zu more", matches->count - shown);
    return vms_fail(err, VMS_ERR_AMBIGUOUS, "choose one with --by-pid PID, or take them all with --all",
                    "%zu processes are named \"%s\": %s", matches->count, name, vms_buffer_text(&list));
}

static bool has_selected_start(const Vms__Process *process, const Vms__ProcessSelector *selector)
{
    if (selector->has_start_id && process->has_start_id)
        return process->start_id == selector->start_id;
    return !selector->has_start_time_ns || process->start_time_ns == selector->start_time_ns;
}

static void find_matches(const vms_processes *running, const Vms__ProcessSelector *selector,
                         int (*compare)(const char *, const char *), vms_processes *matches)
{
    bool by_name = selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_NAME;
    VMS_EACH(process, running) {
        if (!has_selected_start(*process, selector))
            continue;
        if (by_name ? answers_to(*process, selector->by_name, compare) : (*process)->pid == selector->by_pid)
            vms_vec_push(matches, *process);
    }
}

static bool is_agent(const Vms__Process *process)
{
    return answers_to(process, "vmagent", strcmp);
}

static bool is_keeper(const Vms__Process *process)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    Vms__ProcessInfo *info;
    return is_agent(process) &&
           vms_platform_describe((pid_t)process->pid, false, &arena, &info, &(struct vms_error){0}) &&
           info->process->n_argv && vms_text_equal(info->process->argv[0], VMS_KEEPER_NAME);
}

/* Below a container's first process or a subreaper, a keeper is a descendant. It may have a parent of its own. */
static bool is_keeper_or_its_parent(const vms_processes *running, const Vms__Process *process)
{
    if (!is_agent(process))
        return false;
    const Vms__Process *child = NULL;
    size_t children = 0;
    VMS_EACH(each, running) {
        if ((*each)->parent_pid == process->pid) {
            child = *each;
            children++;
        }
    }
    return is_keeper(process) || (children == 1 && is_keeper(child));
}

/* Descendants and those it is responsible for, and theirs in turn. */
static void find_helpers(const vms_processes *running, const vms_processes *matches, vms_processes *helpers)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map family = {0};
    VMS_EACH(match, matches) {
        *vms_map_at(&family, (*match)->pid) = true;
    }
    for (bool grew = true; grew;) {
        grew = false;
        VMS_EACH(each, running) {
            Vms__Process *process = *each;
            if (vms_map_get(&family, process->pid) ||
                (!vms_map_get(&family, process->parent_pid) &&
                 !vms_map_get(&family, (uint64_t)vms_platform_responsible_pid((pid_t)process->pid))) ||
                is_keeper_or_its_parent(running, process))
                continue;
            *vms_map_at(&family, process->pid) = grew = true;
            vms_vec_push(helpers, process);
        }
    }
}

/* The forks of a server and the helpers of a browser have its name, and belong to its tree. */
static void drop_descendants(const vms_processes *running, vms_processes *matches)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map parents = {0}, matched = {0};
    VMS_EACH(process, running)
        *vms_map_at(&parents, (*process)->pid) = (*process)->parent_pid;
    VMS_EACH(match, matches)
        *vms_map_at(&matched, (*match)->pid) = true;
    size_t roots = 0;
    VMS_EACH(match, matches) {
        uint64_t ancestor = (*match)->parent_pid;
        /* A pid that was reused while the list was made could close a circle. */
        for (size_t steps = 0; ancestor && !vms_map_get(&matched, ancestor) && steps < running->count; steps++)
            ancestor = vms_map_get(&parents, ancestor);
        if (!ancestor || !vms_map_get(&matched, ancestor))
            matches->items[roots++] = *match;
    }
    if (roots)
        matches->count = roots;
}

bool vms_select(const vms_processes *running, const Vms__ProcessSelector *selector, struct vms_selection *selection,
                struct vms_error *err)
{
    if (!vms_selector_check(selector, err))
        return false;
    find_matches(running, selector, strcmp, &selection->chosen);
    if (!selection->chosen.count)
        find_matches(running, selector, strcasecmp, &selection->chosen);
    if (selector->tree && !selector->all && selection->chosen.count > 1)
        drop_descendants(running, &selection->chosen);
    selection->match_count = selection->chosen.count;
    if (!selection->match_count)
        return fail_no_match(running, selector, err);
    if (selection->match_count > 1 && !selector->all)
        return fail_ambiguous(&selection->chosen, selector->by_name, err);

    find_helpers(running, &selection->chosen, &selection->helpers);
    if (selector->tree) {
        VMS_EACH(helper, &selection->helpers) {
            vms_vec_push(&selection->chosen, *helper);
        }
        selection->helpers.count = 0;
    }
    return true;
}

void vms_selection_deinit(struct vms_selection *selection)
{
    vms_vec_deinit(&selection->chosen);
    vms_vec_deinit(&selection->helpers);
}
