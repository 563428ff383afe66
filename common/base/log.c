#include "common/base/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* systemd names the stream, so that a program can tell whether its stderr is still that one. */
static bool goes_to_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!journal || fstat(STDERR_FILENO, &status) != 0)
        return false;
    VMS_AUTO_FREE char *ours = vms_format("%" PRIu64 ":%" PRIu64, (uint64_t)status.st_dev, (uint64_t)status.st_ino);
    return vms_text_equal(journal, ours);
}

void vms_log(const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer line = {0};
    if (!goes_to_journal())
        vms_buffer_printf(&line, "%s ", vms_time_label(vms_wall_clock_ns()).text);
    vms_buffer_escaped(&line, text);
    vms_buffer_puts(&line, length >= (int)sizeof text ? "...\n" : "\n");
    fputs(vms_buffer_text(&line), stderr);
}

bool vms_log_to_file(const char *path, struct vms_error *err)
{
    VMS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return (fd >= 0 && dup2(fd, STDERR_FILENO) >= 0) || vms_fail_errno(err, "write", path);
}
