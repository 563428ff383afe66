#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/recorder/host.h"
#include "agent/recorder/keeper.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/vec.h"

/* Runs in a child that exits at once. So the keeper is an orphan in a session of its own, which neither wait() nor a
 * terminal's signals reach, and it holds no descriptor, folder or command line of the program's. */
static bool spawn_orphan(const struct vms_spawn *spawn)
{
    struct vms_error ignored = {0};
    pid_t pid;
    return setsid() >= 0 && chdir("/") == 0 && vms_spawn(spawn, &pid, &ignored);
}

/* The program inherits our signal state, so it must not find a SIGCHLD of ours pending. */
static bool run_detached(const struct vms_spawn *spawn, struct vms_error *err)
{
    sigset_t child_signal, old_mask;
    struct sigaction old_action;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &old_action);
    sigprocmask(SIG_UNBLOCK, &child_signal, &old_mask);
    pid_t child = fork();
    if (child == 0)
        _exit(spawn_orphan(spawn) ? 0 : errno);
    int failure = child < 0 ? errno : vms_wait(child);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(SIGCHLD, &old_action, NULL);
    errno = failure;
    return !failure || vms_fail_errno(err, "start", "the recorder's keeper");
}

bool vms_keeper_new_door(struct vms_door *door, struct vms_error *err)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return vms_fail_errno(err, "get", "random numbers");
    *door = (struct vms_door){.name = random[0] & ~VMS_DOOR_NO_KEEPER, .secret = random[1], .user = geteuid()};
    return true;
}

bool vms_keeper_start(const struct vms_door *door, const char *const *arguments, struct vms_error *err)
{
    /* It listens before the keeper runs, so the program need not wait for that. */
    VMS_AUTO_CLOSE int listener = vms_door_listen(door->name);
    if (listener < 0)
        return vms_fail_errno(err, "open", "the keeper's socket");
    VMS_AUTO_FREE char *self = vms_os_executable_path();
    if (!self)
        return vms_fail_errno(err, "find", "vmagent's own executable");

    VMS_AUTO_FREE char *text = vms_format("%" PRIx64 ":%" PRIx64 ":%x:%x", door->name, door->secret,
                                          (unsigned)door->user, (unsigned)door->held);
    VMS_AUTO_FREE char *setting = vms_format(VMS_DOOR_VARIABLE "=%s", text);
    VMS_AUTO_FREE char *pid = vms_format("%d", getpid());
    VMS_AUTO_VEC VMS_VEC(const char *) argv = {0};
    vms_vec_push(&argv, "vmsnap-keeper");
    while (*arguments)
        vms_vec_push(&argv, *arguments++);
    vms_vec_push(&argv, pid);
    vms_vec_push(&argv, NULL);
    /* vmagent itself may need the loader's search path. */
    VMS_AUTO_FREE char *search =
        getenv("LD_LIBRARY_PATH") ? vms_format("LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) : NULL;
    struct vms_spawn spawn = {.path = self,
                              .argv = argv.items,
                              .environment = (const char *const[]){setting, search, NULL},
                              .fds = {VMS_SPAWN_NULL, VMS_SPAWN_NULL, VMS_SPAWN_NULL, listener}};
    return run_detached(&spawn, err) &&
           (setenv(VMS_DOOR_VARIABLE, text, 1) == 0 || vms_fail_errno(err, "set", VMS_DOOR_VARIABLE));
}
