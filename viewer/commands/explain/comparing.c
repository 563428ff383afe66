#include "viewer/commands/explain/comparing.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/print/subjects.h"

enum { TABLE_ROWS = 20, TABLE_STACKS = 10, TERMINAL_DEPTH = 5 };

bool vms_parse_comparison(const struct vms_args *args, enum vms_group_by *by, struct vms_error *err)
{
    const char *given = vms_args_value(args, "by");
    if (!given)
        return true;
    for (*by = VMS_BY_STACK; vms_subject_noun(*by); ++*by)
        if (!strcmp(given, vms_subject_noun(*by)))
            return true;
    return vms_fail(err, VMS_ERR_USAGE,
                    "choose stack, function, image, thread, size, class, process, footprint or region",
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

static bool matters(const Vms__Summary *summary, const Vms__Missing *missing, enum vms_group_by by)
{
    if (vms_text_equal(missing->what, "blocks"))
        return by == VMS_BY_SIZE || by == VMS_BY_THREAD;
    if (vms_text_equal(missing->what, "regions"))
        return by == VMS_BY_REGION;
    if (vms_text_equal(missing->what, "symbols"))
        return by == VMS_BY_STACK || by == VMS_BY_FUNCTION;
    /* A massif snapshot without a tree was empty, or was left out. */
    if (vms_text_equal(missing->what, "stacks") && summary->header->elapsed_unit)
        return by != VMS_BY_STACK && by != VMS_BY_FUNCTION && by != VMS_BY_IMAGE;
    return true;
}

void vms_print_gaps(const Vms__Summary *first, const Vms__Summary *last, enum vms_group_by by,
                    struct vms_nameless *nameless)
{
    for (size_t i = 0; i < last->n_missing; i++)
        if (matters(last, last->missing[i], by))
            vms_print_missing_briefly(last->missing[i], nameless);
    for (size_t i = 0; i < first->n_missing; i++) {
        bool is_said = false;
        for (size_t k = 0; k < last->n_missing; k++)
            is_said |= vms_text_equal(first->missing[i]->what, last->missing[k]->what);
        if (!is_said && matters(first, first->missing[i], by))
            vms_print_missing_briefly(first->missing[i], nameless);
    }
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
