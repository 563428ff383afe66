#include "viewer/import/formats.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/file.h"

enum { SNIFFED_BYTES = 16384 };
#define WHERE_FILES_COME_FROM "`vmclient take -o FILE` and `vmclient download` write snapshot files"

static const struct vms_format *const formats[] = {&vms_vmsnap_format};

bool vms_formats_open(struct vms_series *series, struct vms_error *err)
{
    const char *path = series->word;
    struct stat status;
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        return vms_fail_errno(err, "open", path);
    if (!S_ISREG(status.st_mode))
        return vms_fail(err, VMS_ERR_INVALID, "give the path of a snapshot that is saved in a file", "%s is %s", path,
                        S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    char start[SNIFFED_BYTES];
    ssize_t size = vms_read_at(fd, start, sizeof start, 0);
    if (size < 0)
        return vms_fail_errno(err, "read", path);
    if (!size)
        return vms_fail(err, VMS_ERR_INVALID, WHERE_FILES_COME_FROM, "%s is empty", path);

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer tried = {0};
    for (size_t i = 0; i < VMS_COUNT(formats); i++) {
        if (formats[i]->recognises(start, (size_t)size))
            return formats[i]->open(series, fd, err);
        vms_buffer_printf(&tried, "%s%s", i ? ", nor " : "", formats[i]->description);
    }
    return vms_fail(err, VMS_ERR_INVALID, WHERE_FILES_COME_FROM, "%s is not %s", path, vms_buffer_text(&tried));
}
