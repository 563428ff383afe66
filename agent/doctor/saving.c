#include "agent/doctor/doctor.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "agent/platform/tool_log.h"
#include "common/base/text.h"
#include "common/base/version.h"

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    bool is_empty = folder != NULL;
    for (const struct dirent *entry; is_empty && (entry = readdir(folder));)
        is_empty = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..");
    if (folder)
        closedir(folder);
    return is_empty;
}

bool vms_doctor_save_to(struct vms_report *report, const char *folder, struct vms_error *err)
{
    /* Readable by others, so that whoever ran sudo can attach it. It holds nothing of the user's own programs. */
    if (mkdir(folder, 0755) != 0 && errno != EEXIST)
        return vms_fail_errno(err, "create", folder);
    if (!is_empty_folder(folder))
        return vms_fail(err, VMS_ERR_USAGE, "name a new folder, so that the files of two runs do not mix",
                        "%s is not an empty folder", folder);
    VMS_AUTO_FREE char *path = vms_format("%s/results.txt", folder);
    if (!(report->copy = fopen(path, "wxe")))
        return vms_fail_errno(err, "create", path);
    struct utsname system = {0};
    uname(&system);
    fprintf(report->copy, "vmsnap %s on %s %s, %s\n\n", VMS_VERSION, system.sysname, system.release, system.machine);
    fflush(report->copy); /* before any fork */
    return vms_tool_log_begin(folder, err);
}

bool vms_doctor_finish_saving(struct vms_report *report, const char *folder, struct vms_error *err)
{
    bool is_written = !ferror(report->copy);
    is_written &= fclose(report->copy) == 0;
    report->copy = NULL;
    return is_written || vms_fail(err, VMS_ERR_FAILED, "check that its disk has room", "cannot write to %s", folder);
}
