#include "agent/broker/policy.h"

#include <fnmatch.h>

static bool matches_text(const Vms__Patterns *patterns, const char *text)
{
    for (size_t i = 0; text && i < patterns->n_globs; i++)
        if (fnmatch(patterns->globs[i], text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool matches_process(const Vms__Patterns *patterns, const Vms__Process *process)
{
    for (size_t i = 0; i < process->n_aliases; i++)
        if (matches_text(patterns, process->aliases[i]))
            return true;
    return matches_text(patterns, process->name) || matches_text(patterns, process->path);
}

bool vms_policy_allows(const Vms__Policy *policy, const Vms__Process *process)
{
    if (!policy)
        return true;
    if ((policy->denied_processes && matches_process(policy->denied_processes, process)) ||
        (policy->denied_users && (!process->user || matches_text(policy->denied_users, process->user))))
        return false;
    return (!policy->allowed_processes || matches_process(policy->allowed_processes, process)) &&
           (!policy->allowed_users || matches_text(policy->allowed_users, process->user));
}

static bool fail_forbidden(struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_DENIED, "ask whoever runs that machine to change its vmagent.conf",
                    "the agent's configuration does not let it inspect that process");
}

bool vms_policy_check(const Vms__Policy *policy, const vms_processes *processes, struct vms_error *err)
{
    VMS_EACH(process, processes) {
        if (!vms_policy_allows(policy, *process))
            return fail_forbidden(err);
    }
    return true;
}

bool vms_policy_select(const Vms__Policy *policy, const vms_processes *running, const Vms__ProcessSelector *selector,
                       struct vms_selection *selection, struct vms_error *err)
{
    VMS_AUTO_VEC vms_processes allowed = {0};
    VMS_EACH(process, running) {
        if (vms_policy_allows(policy, *process))
            vms_vec_push(&allowed, *process);
    }
    bool selected = vms_select(&allowed, selector, selection, err);
    if (allowed.count == running->count)
        return selected;

    /* This error is never shown, since it could name what is hidden. */
    struct vms_error unused = {0};
    VMS_SCOPED(vms_selection_deinit) struct vms_selection unruled = {0};
    vms_select(running, selector, &unruled, &unused);
    if (!selected)
        return err->code == VMS_ERR_NO_MATCH && unruled.match_count && fail_forbidden(err);
    if ((selector->all || selector->tree) && unruled.chosen.count > selection->chosen.count)
        selection->withheld = unruled.chosen.count - selection->chosen.count;
    return true;
}

static bool guard_allows(const struct vms_policy_guard *guard, const Vms__Element *element)
{
    return element->kind_case != VMS__ELEMENT__KIND_IMAGE || !guard->policy->denied_processes ||
           !matches_text(guard->policy->denied_processes, element->image->path);
}

static bool guard_put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    const struct vms_policy_guard *guard = (struct vms_policy_guard *)sink;
    return guard_allows(guard, element) ? guard->out->put(guard->out, element, err) : fail_forbidden(err);
}

struct vms_sink *vms_policy_guard_init(struct vms_policy_guard *guard, const Vms__Policy *policy, struct vms_sink *out)
{
    *guard = (struct vms_policy_guard){{guard_put}, policy, out};
    return policy ? &guard->sink : out;
}
