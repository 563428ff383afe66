#include "agent/worker/advice.h"

#include <inttypes.h>
#include <string.h>

#include "agent/sources/recorder/absence.h"
#include "agent/sources/recorder/source.h"

/* sudo has a PATH of its own. */
static char *client_command(const char *path)
{
    if (!path || strchr(path, '\''))
        return vms_strdup("vmclient");
    return vms_format(path[strcspn(path, " \"\\$&;()<>|*?[#~`")] ? "'%s'" : "%s", path);
}

void vms_capture_advise(struct vms_target *target, const Vms__Process *process,
                        const struct vms_capture_options *options)
{
    enum vms_tracers tracers = vms_target_tracers(target);
    if (tracers == VMS_TRACERS_UNLIMITED)
        return;
    VMS_AUTO_FREE char *client = client_command(options->client_path);
    VMS_AUTO_FREE char *command =
        vms_format("%s %s %" PRIu64 "%s%s", client, options->sampling ? "sample" : "take", process->pid,
                   options->find_leaks ? " --find-leaks" : "", options->with_contents ? " --with-contents" : "");
    bool traces = options->find_leaks || options->sampling;
    struct vms_error absence = {0};
    if (!options->with_contents && (!traces || tracers == VMS_TRACERS_NAMED) && !vms_recorder_is_recording(process))
        vms_recorder_explain_absence((pid_t)process->pid, &absence);
    vms_target_advise(target, command, *absence.hint ? absence.hint : NULL);
}
