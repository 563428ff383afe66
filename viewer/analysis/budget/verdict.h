/* Whether a figure, or its growth, is within a budget. It passes only if it is known to be. One that is over fails,
 * whatever else is in doubt. */
#pragma once

#include "viewer/model/measure.h"

struct vms_budget {
    uint64_t limit; /* UINT64_MAX if there is none */
    enum vms_metric metric;
};

enum vms_outcome {
    VMS_WITHIN_BUDGET,
    VMS_FIGURE_IN_DOUBT, /* something that the snapshot lacks may hide an excess */
    VMS_MARGIN_TOO_WIDE, /* sampling or rounding may hide one */
    VMS_NO_PROCESS,      /* a sum over nothing is no figure */
    VMS_OVER_BUDGET,
};

/* It points into the models that were judged. Zeroed, it is within the budget. */
struct vms_verdict {
    enum vms_outcome outcome;
    struct vms_budget budget;
    /* Views of the processes that it is about: all, or one where each is shown at its own end. */
    struct vms_model scope, baseline;
    bool is_growth;         /* otherwise there is no baseline */
    bool is_about_baseline; /* the doubt or the lack of processes is there */

    struct vms_measure measure; /* of `scope` */
    uint64_t heap;              /* of `scope`; 0 for growth */
    uint64_t bytes;             /* the figure or its growth, if it is over */
    uint64_t most;              /* that it may be, if the margin is too wide */
    double variance;            /* of those */
    struct vms_doubt doubt;
    bool may_be_smaller; /* the figure in doubt, which otherwise may be larger */
};

/* Each gives the worst verdict over the snapshot's scopes. */
struct vms_verdict vms_judge_figure(struct vms_budget budget, const struct vms_model *model);
struct vms_verdict vms_judge_growth(struct vms_budget budget, const struct vms_model *before,
                                    const struct vms_model *after);
/* It reads no model, so a verdict can be compared after its model is gone. */
bool vms_verdict_is_worse(const struct vms_verdict *verdict, const struct vms_verdict *other);
