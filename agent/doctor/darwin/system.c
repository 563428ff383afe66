#include "agent/doctor/doctor.h"

#include <sys/sysctl.h>
#include <unistd.h>

const char *const vms_doctor_stack_logging = "MallocStackLogging=1";
const char *const vms_doctor_protected_program = "/bin/cat";

static struct vms_finding check_privileges(void)
{
    if (geteuid() != 0)
        return vms_finding(VMS_LIMITED, "install the daemon with deploy/install-daemon.sh, or use sudo",
                           "not root, so other users' processes are closed and task ports may be refused");
    return vms_finding(VMS_WORKS, "", "root; Apple's and hardened programs still give no task port while SIP is on");
}

static struct vms_finding check_tools(void)
{
    static const char *const tools[] = {"/usr/bin/vmmap", "/usr/bin/heap", "/usr/bin/leaks", "/usr/bin/malloc_history"};
    for (size_t i = 0; i < VMS_COUNT(tools); i++)
        if (access(tools[i], X_OK) != 0)
            return vms_finding(VMS_LIMITED, "run `xcode-select --install`",
                               "there is no %s, which protected programs such as Safari need", tools[i]);
    return vms_finding(VMS_WORKS, "", "vmmap, heap, leaks and malloc_history are installed");
}

static bool runs_under_rosetta(void)
{
    int translated = 0;
    size_t size = sizeof translated;
    return sysctlbyname("sysctl.proc_translated", &translated, &size, NULL, 0) == 0 && translated;
}

static struct vms_finding check_release(void)
{
    char version[32] = "", build[32] = "";
    size_t version_size = sizeof version - 1, build_size = sizeof build - 1;
    if (sysctlbyname("kern.osproductversion", version, &version_size, NULL, 0) != 0 ||
        sysctlbyname("kern.osversion", build, &build_size, NULL, 0) != 0)
        return vms_finding(VMS_LIMITED, "add the output of `sw_vers` to a bug report", "its release is unknown");
    return vms_finding(VMS_WORKS, "", "%s (%s)", version, build);
}

void vms_doctor_check_system(struct vms_report *report)
{
    vms_report_add(report, "macOS", check_release());
    vms_report_add(report, "privileges", check_privileges());
    vms_report_add(report, "Apple's tools", check_tools());
    if (runs_under_rosetta())
        vms_report_add(report, "processor",
                       vms_finding(VMS_LIMITED, "build vmsnap for arm64",
                                   "vmagent runs under Rosetta, so these checks say nothing of native programs"));
}
