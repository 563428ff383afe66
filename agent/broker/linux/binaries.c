#include "agent/broker/linux/binaries.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/broker/children.h"
#include "agent/platform/privileges.h"
#include "common/base/file.h"

struct question {
    int flags;
    char path[PATH_MAX];
};

static bool is_binary(int fd)
{
    Elf32_Ehdr header; /* the type is in the same place in both classes */
    return vms_read_at(fd, &header, sizeof header, 0) == sizeof header && !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
           header.e_type != ET_CORE;
}

/* It looks before it opens for reading, so that no device is opened, whatever the path turns into. */
int vms_binary_open(int folder, const char *path, int flags)
{
    int found = openat(folder, path, O_PATH | O_CLOEXEC | (flags & O_NOFOLLOW));
    if (found < 0 || flags & O_PATH)
        return found;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", found);
    struct stat status;
    bool has_header = fstat(found, &status) == 0 && S_ISREG(status.st_mode) && status.st_size >= EI_NIDENT;
    int fd = has_header ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    int failure = has_header && fd < 0 ? errno : EACCES;
    close(found);
    if (fd >= 0 && !is_binary(fd))
        vms_close(&fd);
    errno = failure;
    return fd;
}

/* A file system of FUSE's lets in only a process that is wholly its user. */
static void serve(int socket, void *context)
{
    const struct vms_binary_opener *opener = context;
    socket = vms_child_keep_only(socket);
    if (setgroups(1, &opener->group) != 0 || setgid(opener->group) != 0 || setuid(opener->user) != 0 ||
        !vms_platform_forbid_inspection())
        return;
    for (struct question question;;) {
        VMS_AUTO_CLOSE int folder = -1;
        if (!vms_socket_receive(socket, &question, sizeof question, &folder, VMS_NO_DEADLINE))
            return;
        VMS_AUTO_CLOSE int fd = vms_binary_open(folder < 0 ? AT_FDCWD : folder, question.path, question.flags);
        vms_socket_send(socket, &(int){errno}, sizeof(int), fd);
    }
}

int vms_binary_open_as_user(struct vms_binary_opener *opener, int folder, const char *path, int flags)
{
    if (geteuid() != 0 || opener->user == 0)
        return vms_binary_open(folder, path, flags);
    struct question question = {.flags = flags};
    int fd = -1, failure = ENAMETOOLONG;
    if ((size_t)snprintf(question.path, sizeof question.path, "%s", path) < sizeof question.path &&
        !((opener->child.pid || vms_child_start(&opener->child, serve, opener, &(struct vms_error){0})) &&
          vms_socket_send(opener->child.socket, &question, sizeof question, folder) &&
          vms_socket_receive(opener->child.socket, &failure, sizeof failure, &fd, VMS_NO_DEADLINE)))
        failure = EACCES;
    errno = failure;
    return fd;
}
