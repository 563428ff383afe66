/* Which files `vmagent run -o` may replace. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/commands/run.h"
#include "common/base/file.h"
#include "common/snapshot/file_layout.h"
#include "common/snapshot/file_reader.h"

#define OTHER_NAME "give -o another name, such as run.vmsnap"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool names_file(const char *path, const struct stat *file)
{
    struct stat status;
    return stat(path, &status) == 0 && is_same_file(&status, file);
}

static bool is_input(const struct vms_launch *launch, const struct stat *file)
{
    for (const char *const *word = launch->argv.items + 1; *word; word++) {
        const char *value = strchr(*word, '=');
        if (names_file(*word, file) || (value && names_file(value + 1, file)))
            return true;
    }
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && is_same_file(&input, file);
}

static bool is_snapshot(const char *path)
{
    char start[VMS_MAGIC_SIZE];
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return vms_read_at(fd, start, sizeof start, 0) == sizeof start && vms_file_has_magic(start, sizeof start);
}

bool vms_run_check_output(const struct vms_run *run, struct vms_error *err)
{
    const char *path = run->output;
    struct stat file;
    if (stat(path, &file) != 0 || !(S_ISREG(file.st_mode) || S_ISBLK(file.st_mode)))
        return true;
    if (names_file(run->launch->path, &file))
        return vms_fail(err, VMS_ERR_INVALID, OTHER_NAME, "-o %s would overwrite the program itself", path);
    if (is_input(run->launch, &file))
        return vms_fail(err, VMS_ERR_INVALID, OTHER_NAME, "-o %s would overwrite a file that the program is given",
                        path);
    /* mktemp makes an empty one. */
    return (S_ISREG(file.st_mode) && (!file.st_size || is_snapshot(path))) ||
           vms_fail(err, VMS_ERR_INVALID, OTHER_NAME, "-o %s would overwrite a file that is not a snapshot", path);
}
