#include "agent/platform/tool_log.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

static int log_folder = -1;

bool vms_tool_log_begin(const char *folder, struct vms_error *err)
{
    vms_close(&log_folder);
    log_folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return log_folder >= 0 || vms_fail_errno(err, "open", folder);
}

static bool create(const char *stem, const char *ending, int *fd, struct vms_error *err)
{
    VMS_AUTO_FREE char *name = vms_format("%s.%s", stem, ending);
    *fd = openat(log_folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *fd >= 0 || vms_fail_errno(err, "create", name);
}

static bool save_line(const char *stem, const char *ending, const char *text, struct vms_error *err)
{
    VMS_AUTO_CLOSE int fd = -1;
    VMS_AUTO_FREE char *line = vms_format("%s\n", text);
    return create(stem, ending, &fd, err) && vms_write_all(fd, line, strlen(line), stem, err);
}

static bool save_file(const char *stem, const char *ending, int from, struct vms_error *err)
{
    VMS_AUTO_CLOSE int fd = -1;
    return create(stem, ending, &fd, err) && vms_copy_file(from, fd, stem, err);
}

/* Counted afresh, since other processes add to the folder. */
static size_t count_runs(void)
{
    size_t count = 0;
    DIR *entries = fdopendir(openat(log_folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        count += vms_ends_with(entry->d_name, ".command");
    if (entries)
        closedir(entries);
    return count;
}

bool vms_tool_log_add(const struct vms_logged_run *run, struct vms_error *err)
{
    if (log_folder < 0)
        return true;
    VMS_AUTO_FREE char *stem = NULL;
    size_t number = count_runs();
    for (bool is_taken = true; is_taken;) {
        free(stem);
        stem = vms_format("%02zu-%s", ++number, run->tool);
        VMS_AUTO_FREE char *name = vms_format("%s.command", stem);
        is_taken = faccessat(log_folder, name, F_OK, 0) == 0;
    }
    VMS_AUTO_CLOSE int json = run->json_path ? open(run->json_path, O_RDONLY | O_CLOEXEC) : -1;
    return save_line(stem, "command", run->command_line, err) && save_file(stem, "stdout", run->output, err) &&
           save_file(stem, "stderr", run->errors, err) && save_line(stem, "status", run->status, err) &&
           (json < 0 || save_file(stem, "json", json, err));
}
