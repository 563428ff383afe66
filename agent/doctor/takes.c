/* Checks that leave the choice among sources to the capture, as a user's take does. */
#include "agent/doctor/examine.h"

#include <unistd.h>

#include "agent/doctor/evidence.h"
#include "agent/doctor/isolate.h"
#include "common/base/text.h"
#include "common/snapshot/summary.h"

/* Several of Apple's tools may run in turn. */
#define TIMEOUT (300 * VMS_SECOND)

static const Vms__Missing *find_missing(const Vms__Summary *summary, const char *what)
{
    for (size_t i = 0; i < summary->n_missing; i++)
        if (vms_text_equal(summary->missing[i]->what, what))
            return summary->missing[i];
    return NULL;
}

static struct vms_finding finding_from_missing(enum vms_verdict verdict, const Vms__Missing *missing)
{
    return vms_finding(verdict, missing->hint ? missing->hint : "", "no %s: %s", missing->what, missing->why);
}

static struct vms_finding search_test_process(const void *context, Vms__ProcessInfo *description)
{
    const struct vms_selftest_process *test_process = context;
    struct vms_error err = {0};
    struct vms_tee tee;
    VMS_SCOPED(vms_evidence_deinit) struct vms_evidence evidence;
    VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
    struct vms_sink *sink =
        vms_tee_init(&tee, vms_evidence_init(&evidence, &test_process->expected), vms_summarizer_init(&summarizer));
    if (!vms_doctor_take(description, (struct vms_capture_options){.find_leaks = true}, sink, &err))
        return vms_finding_from(VMS_BROKEN, &err);
    const Vms__Missing *refusal = find_missing(summarizer.summary, "leaks");
    return refusal ? finding_from_missing(VMS_LIMITED, refusal) : vms_judge_leaks(&evidence, true);
}

struct vms_finding vms_examine_leaks(const struct vms_selftest_process *test_process)
{
    return vms_isolate_capture(search_test_process, test_process, test_process->pid, TIMEOUT);
}

static struct vms_finding take_protected(const void *context, Vms__ProcessInfo *description)
{
    (void)context;
    struct vms_error err = {0};
    VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
    if (!vms_doctor_take(description, (struct vms_capture_options){0}, vms_summarizer_init(&summarizer), &err))
        return vms_finding_from(VMS_BROKEN, &err);
    const Vms__Summary *summary = summarizer.summary;
    const Vms__Missing *missing = find_missing(summary, "regions");
    missing = missing ? missing : find_missing(summary, "heap");
    if (missing)
        return finding_from_missing(geteuid() == 0 ? VMS_BROKEN : VMS_LIMITED, missing);
    /* The system's libraries allocate before any program's main. */
    if (!summary->region_source || !summary->heap->source || !summary->heap->bytes ||
        summary->heap->bytes == VMS_UNKNOWN)
        return vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, "its snapshot is empty, and does not say why");
    return vms_finding(VMS_WORKS, "", "regions from %s, and a heap of %s from %s", summary->region_source,
                       vms_size_label(summary->heap->bytes).text, summary->heap->source);
}

struct vms_finding vms_examine_protected(const struct vms_selftest_process *test_process)
{
    return vms_isolate_capture(take_protected, NULL, test_process->pid, TIMEOUT);
}
