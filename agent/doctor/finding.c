#include "agent/doctor/finding.h"

#include <stdarg.h>

#include "common/base/text.h"

struct vms_finding vms_finding(enum vms_verdict verdict, const char *hint, const char *format, ...)
{
    struct vms_finding finding = {.verdict = verdict, .figure = VMS_UNKNOWN};
    char message[2 * sizeof finding.text.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    vms_error_set(&finding.text, VMS_ERR_FAILED, hint, "%s", message);
    return finding;
}

struct vms_finding vms_finding_from(enum vms_verdict verdict, const struct vms_error *why)
{
    return (struct vms_finding){verdict, *why, VMS_UNKNOWN};
}

static void print_finding(FILE *out, const char *subject, const struct vms_finding *finding)
{
    static const char *const marks[] = {[VMS_WORKS] = "ok", [VMS_LIMITED] = "note", [VMS_BROKEN] = "FAIL"};
    fprintf(out, "%-4s  %-22s  ", marks[finding->verdict], subject);
    vms_print_escaped(out, finding->text.message);
    if (*finding->text.hint) {
        fprintf(out, "\n%30shint: ", "");
        vms_print_escaped(out, finding->text.hint);
    }
    fputc('\n', out);
    fflush(out);
}

void vms_report_add(struct vms_report *report, const char *subject, struct vms_finding finding)
{
    report->checks++;
    report->broken += finding.verdict == VMS_BROKEN;
    print_finding(report->out, subject, &finding);
    if (report->copy)
        print_finding(report->copy, subject, &finding);
}
