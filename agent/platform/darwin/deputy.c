#include "agent/platform/darwin/deputy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"

struct vms_deputy {
    pid_t child;
    int socket;
    FILE *spool;
};

struct answer {
    int executed, status;
    struct vms_error why;
};

static bool receive(int socket, void *data, size_t size)
{
    ssize_t got;
    while ((got = recv(socket, data, size, MSG_WAITALL)) < 0 && errno == EINTR) {
    }
    return got == (ssize_t)size;
}

static bool obey(struct vms_target *target, struct vms_tool_command command, int spool, struct answer *answer)
{
    if (!vms_target_is_alive(target)) /* so its pid may be another user's by now */
        return vms_fail_gone(target->facts.pid, &answer->why);
    if (ftruncate(spool, 0) != 0 || lseek(spool, 0, SEEK_SET) != 0)
        return vms_fail_errno(&answer->why, "empty", "a temporary file");
    return vms_tool_execute(command, target->facts.pid, spool, &answer->status, &answer->why);
}

static void serve(struct vms_target *target, int socket, int spool)
{
    struct vms_tool_command command;
    while (receive(socket, &command, sizeof command) && command.job < VMS_TOOL_JOBS) {
        struct answer answer = {0};
        answer.executed = obey(target, command, spool, &answer);
        if (send(socket, &answer, sizeof answer, MSG_NOSIGNAL) != (ssize_t)sizeof answer)
            break;
    }
}

struct vms_deputy *vms_deputy_start(struct vms_target *target)
{
    int ends[2];
    if (!vms_os_socket_pair(ends))
        return NULL;
    VMS_AUTO_CLOSE int ours = ends[0];
    VMS_AUTO_CLOSE int theirs = ends[1];
    FILE *spool = tmpfile();
    if (!spool)
        return NULL;
    pid_t child = fork();
    if (child == 0) {
        vms_close(&ours);
        serve(target, theirs, fileno(spool));
        _exit(EXIT_SUCCESS);
    }
    if (child < 0) {
        fclose(spool);
        return NULL;
    }
    struct vms_deputy *deputy = vms_alloc(1, sizeof *deputy);
    *deputy = (struct vms_deputy){child, ours, spool};
    ours = -1;
    return deputy;
}

void vms_deputy_destroy(struct vms_deputy *deputy)
{
    if (!deputy)
        return;
    shutdown(deputy->socket, SHUT_RDWR); /* closing would not do, if a later child has inherited our end */
    vms_close(&deputy->socket);
    vms_wait(deputy->child);
    fclose(deputy->spool);
    free(deputy);
}

bool vms_deputy_execute(struct vms_deputy *deputy, struct vms_tool_command command, int *spool, int *status,
                        struct vms_error *why)
{
    struct answer answer;
    if (send(deputy->socket, &command, sizeof command, MSG_NOSIGNAL) != (ssize_t)sizeof command ||
        !receive(deputy->socket, &answer, sizeof answer))
        return vms_fail(why, VMS_ERR_FAILED, "take the snapshot again", "the process that runs %s as root has ended",
                        vms_tool_name(command));
    if (!answer.executed) {
        *why = answer.why;
        return false;
    }
    *status = answer.status;
    *spool = fcntl(fileno(deputy->spool), F_DUPFD_CLOEXEC, 0);
    return *spool >= 0 || vms_fail_errno(why, "open", "a temporary file");
}
