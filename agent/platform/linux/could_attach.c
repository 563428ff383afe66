#include <fcntl.h>
#include <string.h>

#include "agent/platform/linux/stops/borrow.h"
#include "common/base/file.h"

enum { LONGEST_MAP = 256 << 20 };

static const char *read_text(pid_t pid, const char *name, struct vms_buffer *text)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/%s", pid, name);
    return vms_read_file(path, LONGEST_MAP, text, &(struct vms_error){0}) ? vms_buffer_text(text) : "";
}

/* glibc's file has had this name since 2.34. Under Yama, the kernel would log
 * a refusal of the memory. */
bool vms_platform_could_attach(pid_t pid)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer status_text = {0}, maps_text = {0};
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/mem", pid);
    VMS_AUTO_CLOSE int memory = vms_yama_scope() ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    const char *status = read_text(pid, "status", &status_text);
    return vms_borrow_check_cpu(&(struct vms_error){0}) && memory >= 0 && strstr(status, "\nSeccomp:\t0\n") &&
           strstr(status, "\nTracerPid:\t0\n") && !strstr(status, "\nState:\tT") &&
           !strstr(status, "\nx86_Thread_features:\tshstk") && strstr(read_text(pid, "maps", &maps_text), "/libc.so.6");
}
