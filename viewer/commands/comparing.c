#include "viewer/commands/comparing.h"

#include <string.h>

#include "viewer/output/subjects.h"

enum { TABLE_ROWS = 20, TABLE_STACKS = 10, TERMINAL_DEPTH = 5 };

bool vms_parse_comparison(const struct vms_args *args, enum vms_group_by *by, struct vms_error *err)
{
    const char *given = vms_args_value(args, "by");
    if (!given)
        return true;
    for (*by = VMS_BY_STACK; vms_subject_noun(*by); ++*by)
        if (!strcmp(given, vms_subject_noun(*by)))
            return true;
    return vms_fail(err, VMS_ERR_USAGE, "choose stack, function, image, thread, size, class, process or region",
                    "cannot group by \"%s\"", given);
}

bool vms_comparison_limits(const struct vms_client *client, enum vms_group_by by, struct vms_group_limits *limits,
                           struct vms_error *err)
{
    *limits = (struct vms_group_limits){.depth = vms_terminal()->width == VMS_ANY_WIDTH ? VMS_NO_LIMIT : TERMINAL_DEPTH,
                                        .remedy = "--limit 0 shows all"};
    return vms_client_bound(client, "depth", &limits->depth, err) &&
           vms_client_row_limit(client, by == VMS_BY_STACK ? TABLE_STACKS : TABLE_ROWS, &limits->rows, err);
}

bool vms_fail_unsuited(const struct vms_series *series, const struct vms_model *model, enum vms_group_by by,
                       struct vms_error *err)
{
    if (by == VMS_BY_REGION)
        return vms_fail_missing(series, model, "regions", "try --by stack or --by class", err);
    if (by == VMS_BY_PROCESS || model->summary->heap->bytes == VMS_UNKNOWN)
        return vms_fail_missing(series, model, "heap", VMS_RECORD_HINT, err);
    if (by == VMS_BY_CLASS)
        return vms_fail_missing(series, model, "classes",
                                "its source does not know the types of blocks; try --by function or --by size", err);
    if (by == VMS_BY_SIZE)
        return vms_fail_missing(series, model, "blocks",
                                "it holds only totals; `take` and `watch --blocks` keep every block", err);
    return vms_fail_missing(series, model, by == VMS_BY_THREAD ? "threads" : "stacks", VMS_RECORD_HINT, err);
}
