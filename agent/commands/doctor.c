#include "agent/doctor/doctor.h"

#include <signal.h>

#include "agent/commands/commands.h"

static bool run_doctor(const struct vms_args *args, struct vms_error *err)
{
    VMS_SCOPED(vms_settings_deinit) struct vms_settings settings = {0};
    if (!vms_read_settings(args, &settings, err))
        return false;
    VMS_AUTO_FREE char *state_folder = vms_state_folder(args);
    signal(SIGCHLD, SIG_DFL);

    struct vms_report report = {.out = stdout};
    const char *folder = vms_args_value(args, "save");
    if (folder && !vms_doctor_save_to(&report, folder, err))
        return false;
    vms_doctor_check_system(&report);
    vms_doctor_check_sources(&report);
    vms_doctor_check_setup(&report, state_folder, settings.listen);
    if (folder && !vms_doctor_finish_saving(&report, folder, err))
        return false;
    if (report.broken)
        return vms_fail(err, VMS_ERR_FAILED, "follow the hint under each line marked FAIL", "%zu of %zu checks failed",
                        report.broken, report.checks);
    printf("All that should work here does.\n");
    return true;
}

const struct vms_command vms_command_doctor = {
    .name = "doctor",
    .arguments = "[--save DIR] [--listen HOST:PORT] [--config FILE]",
    .summary = "Check that snapshots are right on this machine, and that the daemon can serve",
    .details = "It starts a test process whose memory is known, and checks that each way of\n"
               "reading a process gives the right answer. It also checks the privileges, the\n"
               "key, the store and the port.\n"
               "A line marked note is a limit of this machine or user. The exit status is 1 if a\n"
               "line is marked FAIL.",
    .examples = "sudo vmagent doctor\n"
                "vmagent doctor --save report",
    .options =
        (const struct vms_option[]){
            {"save", "DIR", "keep the results, and the raw output of the system's tools, in this new folder", 0},
            {"listen", "HOST:PORT", "the daemon's address to check (default: every interface, port 7464)", 0},
            VMS_CONFIG_OPTION,
            {0},
        },
    .run = run_doctor,
};
