#include "common/apple/messages.h"

#include <string.h>
#include <unistd.h>

#include "common/apple/scan.h"
#include "common/base/lines.h"
#include "common/base/memory.h"
#include "common/base/text.h"

#define ZONE_WARNING "Can't examine target process's malloc zone "
#define ZONE_REASON "Reason: "
#define PRIVILEGES_HINT "run the tool as root, or as the owner of the process"
#define GONE_HINT "check that the process still runs"

struct refusal {
    const char *words, *hint;
    enum vms_code code;
};

static const struct refusal refusals[] = {
    {"no longer appears to be running", GONE_HINT, VMS_ERR_GONE},
    {"cannot find any existing process", GONE_HINT, VMS_ERR_GONE},
    {"cannot examine process", PRIVILEGES_HINT, VMS_ERR_DENIED},
    {"has no stack logs", VMS_APPLE_LOGGING_HINT, VMS_ERR_UNSUPPORTED},
    {"tack logging not enabled", VMS_APPLE_LOGGING_HINT, VMS_ERR_UNSUPPORTED},
    {"tack logging was not enabled", VMS_APPLE_LOGGING_HINT, VMS_ERR_UNSUPPORTED},
    {"no stack logs found for", "give the address of a block, or use -allBySize", VMS_ERR_INVALID},
    {0},
};

/* The last fits any reason. */
static const struct refusal fatal_reasons[] = {
    {"unable to inspect heap ranges", "use a build with the system's malloc, and without a sanitizer",
     VMS_ERR_UNSUPPORTED},
    {"privileges", PRIVILEGES_HINT, VMS_ERR_DENIED},
    {"permission to examine", PRIVILEGES_HINT, VMS_ERR_DENIED},
    {"sudo", PRIVILEGES_HINT, VMS_ERR_DENIED},
    {"mach port for process", PRIVILEGES_HINT, VMS_ERR_DENIED},
    {" option", "check the command against the tool's manual", VMS_ERR_INVALID},
    {"", "remove the cause that the tool names, and run it again", VMS_ERR_FAILED},
    {0},
};

bool vms_apple_is_zone_warning(const char *line)
{
    return vms_starts_with(line, ZONE_WARNING) || vms_starts_with(line, ZONE_REASON);
}

static void add_names(struct vms_apple_zones *zones, const char *names)
{
    size_t used = strlen(zones->names);
    if (!strstr(zones->names, names))
        snprintf(zones->names + used, sizeof zones->names - used, "%s%s", used ? ", " : "", names);
}

static void add_reason(struct vms_apple_zones *zones, const char *reason)
{
    if (*zones->names && !*zones->reason)
        snprintf(zones->reason, sizeof zones->reason, "%s", reason);
}

/* The warning need not start the line: it lands wherever the program's own output, or the report, had got to. */
void vms_apple_read_zone_warning(struct vms_apple_zones *zones, const char *line)
{
    const char *warning = strstr(line, ZONE_WARNING);
    if (warning) {
        VMS_AUTO_FREE char *name = vms_strdup(warning + strlen(ZONE_WARNING));
        vms_drop_addresses(vms_cut_at(name, strchr(name, ',')));
        add_names(zones, *name ? name : "one without a name");
    } else if (vms_starts_with(line, ZONE_REASON)) {
        add_reason(zones, line + strlen(ZONE_REASON));
    }
}

void vms_apple_add_zones(struct vms_apple_zones *zones, const struct vms_apple_zones *more)
{
    add_names(zones, more->names);
    add_reason(zones, more->reason);
}

static const struct refusal *find_refusal(const struct refusal *known, const char *line)
{
    while (known->words && !strstr(line, known->words))
        known++;
    return known->words ? known : NULL;
}

/* "leaks[12]: [fatal] REASON". The program whose output shares the file may log in the same form. */
static bool is_fatal(const char *line)
{
    static const char *const tools[] = {"vmmap", "heap", "malloc_history", "leaks", "sample", "footprint"};
    for (size_t i = 0; i < VMS_COUNT(tools); i++)
        if (vms_scan(vms_scan(line, tools[i], NULL), "[%u]: [fatal]", NULL))
            return true;
    return false;
}

void vms_apple_read_message(struct vms_apple_messages *messages, const char *line)
{
    vms_apple_read_zone_warning(&messages->zones, line);
    const struct refusal *refusal = find_refusal(refusals, line);
    if (is_fatal(line)) {
        messages->is_fatal = true;
        refusal = refusal ? refusal : find_refusal(fatal_reasons, line);
    }
    if (!refusal || messages->refusal.code)
        return;
    const char *zones = messages->zones.names;
    vms_error_set(&messages->refusal, refusal->code, refusal->hint, "the tool made no report: %s%s%s", line,
                  *zones ? "; it could not examine the malloc zone " : "", zones);
}

bool vms_apple_read_messages(struct vms_apple_messages *messages, int fd, const char *name, struct vms_error *err)
{
    if (lseek(fd, 0, SEEK_SET) != 0)
        return vms_fail_errno(err, "rewind", name);
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, fd, name);
    for (char *line; vms_lines_next(&lines, &line, err);) {
        if (!line)
            return true;
        vms_apple_read_message(messages, vms_skip_blanks(line));
    }
    return false;
}
