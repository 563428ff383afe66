#include "common/apple/preamble.h"

#include <string.h>
#include <time.h>

#include "common/base/text.h"

void vms_apple_report_init(struct vms_apple_report *report)
{
    *report = (struct vms_apple_report){.facts = {.header = VMS__HEADER__INIT, .process = VMS__PROCESS__INIT}};
}

/* "NAME [PID]", where the name may have brackets of its own. */
static char *find_pid(char *text, uint64_t *pid)
{
    char *bracket = text ? strrchr(text, '[') : NULL;
    return vms_text_equal(vms_scan(bracket, "[%u]", pid), "") ? bracket : NULL;
}

bool vms_apple_opens_header(const char *line)
{
    return find_pid(vms_scan(line, "Process:", NULL), NULL) != NULL;
}

/* "2019-01-14 02:10:10.643 +0900" */
static uint64_t parse_time(const char *text)
{
    struct tm fields = {0};
    uint64_t milliseconds = 0, zone, ns;
    const char *rest = strptime(text, "%Y-%m-%d %H:%M:%S", &fields);
    if (rest && *rest == '.')
        rest = vms_scan(rest, ".%u", &milliseconds);
    bool east = vms_scan(rest, " +%u", &zone);
    if ((!east && !vms_scan(rest, " -%u", &zone)) || zone > 2400 || milliseconds > 999)
        return VMS_UNKNOWN;
    int64_t offset = (int64_t)(zone / 100 * 3600 + zone % 100 * 60);
    int64_t seconds = (int64_t)timegm(&fields) - (east ? offset : -offset);
    return __builtin_mul_overflow(seconds, VMS_SECOND, &ns) ? VMS_UNKNOWN : vms_add(ns, milliseconds * VMS_MILLISECOND);
}

static char *copy_known(struct vms_arena *arena, const char *value)
{
    return !*value || !strcmp(value, "???") || !strcmp(value, "(null)") ? NULL : vms_arena_strdup(arena, value);
}

static void read_process_line(Vms__Process *process, struct vms_arena *arena, char *line)
{
    uint64_t number;
    char *value;
    if (vms_apple_opens_header(line)) {
        value = vms_scan(line, "Process: ", NULL);
        process->name = copy_known(arena, vms_cut_at(value, find_pid(value, &process->pid)));
        process->has_pid = true;
    } else if ((value = vms_scan(line, "Path: ", NULL)) && process->has_pid) {
        process->path = copy_known(arena, value);
    } else if (find_pid(vms_scan(line, "Parent Process:", NULL), &number)) {
        VMS_SET(process, parent_pid, number);
    } else if ((value = vms_scan(line, "Launch Time: ", NULL))) {
        VMS_SET_KNOWN(process, start_time_ns, parse_time(value));
    } else if (vms_scan(line, "Physical footprint: %z", &number)) {
        VMS_SET(process, footprint, number);
    } else if (vms_scan(line, "Physical footprint (peak): %z", &number)) {
        VMS_SET(process, peak_footprint, number);
    } else if (vms_scan(line, "VM page size: %u", &number)) {
        VMS_SET(process, page_size, number);
    } else if (!process->has_pid && (value = vms_scan(line, "Virtual Memory Map of process %u (", &number))) {
        VMS_SET(process, pid, number);
        process->name = copy_known(arena, vms_cut_at(value, strrchr(value, ')')));
    }
}

void vms_apple_read_preamble(struct vms_apple_report *report, struct vms_arena *arena, char *line)
{
    Vms__Header *header = &report->facts.header;
    char *value;
    uint64_t figures[2];
    if ((value = vms_scan(line, "Date/Time: ", NULL)))
        VMS_SET_KNOWN(header, time_ns, parse_time(value));
    else if ((value = vms_scan(line, "OS Version: ", NULL)))
        header->os = copy_known(arena, value);
    else if ((value = vms_scan(line, "Code Type: ", NULL)))
        report->code_type = copy_known(arena, value);
    else if (vms_starts_with(line, "Analysis of sampling "))
        header->description = vms_arena_strdup(arena, line);
    else if (vms_scan(line, "Process %u is not debuggable", NULL))
        report->facts.restricted = true;
    else if (vms_starts_with(line, "Stack logging was dynamically enabled"))
        report->logging_began_late = true;
    else if (vms_scan(line, "Malloc blocks with no stack: %u total size: %z", figures))
        report->stackless_blocks = (struct vms_apple_amount){figures[0], figures[1]};
    else if (vms_scan(line, "VM regions with no stack: %u total size: %z", figures))
        report->stackless_mappings = (struct vms_apple_amount){figures[0], figures[1]};
    else
        read_process_line(&report->facts.process, arena, line);
}
