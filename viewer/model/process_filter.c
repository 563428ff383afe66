#include "viewer/model/process_filter.h"

#include <inttypes.h>
#include <strings.h>

#include "common/base/text.h"

static bool answers_to(const Vms__Process *process, const char *wanted)
{
    uint64_t pid;
    if (vms_parse_u64(wanted, &pid) && process->has_pid && pid == process->pid)
        return true;
    for (size_t i = 0; i < process->n_aliases; i++)
        if (!strcasecmp(process->aliases[i], wanted))
            return true;
    return process->name && !strcasecmp(process->name, wanted);
}

static void remember(struct vms_buffer *others, const Vms__Process *process)
{
    if (others->size > sizeof(struct vms_error))
        return;
    vms_buffer_printf(others, "%s%s", others->size ? ", " : "", process->name ? process->name : "?");
    if (process->has_pid)
        vms_buffer_printf(others, " (%" PRIu64 ")", process->pid);
}

/* The entries for processes that were left out follow the last process, and any of them may have the wanted name. */
static bool concerns_wanted(const struct vms_process_filter *filter)
{
    uint64_t pid;
    return filter->matched && !vms_parse_u64(filter->wanted, &pid);
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_process_filter *filter = (struct vms_process_filter *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_MISSING && vms_text_equal(element->missing->what, "process"))
        return !concerns_wanted(filter) || filter->out->put(filter->out, element, err);
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS) {
        filter->passing = answers_to(element->process, filter->wanted);
        filter->matched |= filter->passing;
        remember(&filter->others, element->process);
    } else if (element->kind_case == VMS__ELEMENT__KIND_END) {
        filter->passing = true;
        if (!filter->matched) {
            vms_fail(err, VMS_ERR_NO_MATCH, "", "the snapshot has no process \"%s\"", filter->wanted);
            return vms_hint(err, "it has %s", vms_buffer_text(&filter->others));
        }
    }
    return !filter->passing || filter->out->put(filter->out, element, err);
}

struct vms_sink *vms_process_filter_init(struct vms_process_filter *filter, const char *wanted, struct vms_sink *out)
{
    *filter = (struct vms_process_filter){.sink = {put}, .out = out, .wanted = wanted, .passing = true};
    return wanted ? &filter->sink : out;
}

void vms_process_filter_deinit(struct vms_process_filter *filter)
{
    vms_buffer_deinit(&filter->others);
}
