#include "viewer/commands/explain/groups.h"

#include <string.h>

#include "viewer/output/labels.h"
#include "viewer/print/subjects.h"

enum { TABLE_ROWS = 20, TABLE_STACKS = 10, TERMINAL_DEPTH = 5 };

bool vms_parse_group_by(const struct vms_args *args, enum vms_group_by last, enum vms_group_by *by,
                        struct vms_error *err)
{
    const char *given = vms_or(vms_args_value(args, "by"), "stack");
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer hint = {0};
    vms_buffer_puts(&hint, "choose ");
    for (*by = VMS_BY_STACK; *by <= last; ++*by) {
        if (!strcmp(given, vms_subject_noun(*by)))
            return true;
        vms_buffer_printf(&hint, "%s%s", vms_choice_separator(*by, *by == last), vms_subject_noun(*by));
    }
    return vms_fail(err, VMS_ERR_USAGE, vms_buffer_text(&hint), "cannot group by \"%s\"", given);
}

bool vms_parse_group_limits(const struct vms_client *client, enum vms_group_by by, struct vms_group_limits *limits,
                            struct vms_error *err)
{
    *limits = (struct vms_group_limits){.depth = vms_terminal()->width == VMS_ANY_WIDTH ? VMS_NO_LIMIT : TERMINAL_DEPTH,
                                        .hint = "--limit 0 shows all"};
    return vms_client_bound(client, "depth", &limits->depth, err) &&
           vms_client_row_limit(client, by == VMS_BY_STACK ? TABLE_STACKS : TABLE_ROWS, &limits->rows, err);
}

bool vms_fail_unsuited(const struct vms_series *series, const struct vms_model *model, enum vms_group_by by,
                       struct vms_error *err)
{
    if (by == VMS_BY_REGION)
        return vms_fail_missing(series, model, "regions", "try --by stack or --by class", err);
    if (by == VMS_BY_FOOTPRINT)
        return vms_fail_missing(series, model, "footprint", "try --by process, which compares heaps", err);
    if (by == VMS_BY_PROCESS || model->summary->heap->bytes == VMS_UNKNOWN)
        return vms_fail_missing(series, model, "heap", NULL, err);
    if (by == VMS_BY_CLASS)
        return vms_fail_missing(series, model, "classes",
                                "its source does not know the types of blocks; try --by function or --by size", err);
    if (by == VMS_BY_SIZE)
        return vms_fail_missing(series, model, "blocks",
                                "it holds only totals; `take` and `watch --blocks` keep every block", err);
    return vms_fail_missing(series, model, by == VMS_BY_THREAD ? "threads" : "stacks", NULL, err);
}
