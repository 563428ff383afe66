#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/recorder/keeper/orphans.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/vec.h"

/* Runs in a child, and returns its exit status. The keeper gets a session of its own, which a terminal's signals do not
 * reach, and holds no descriptor, folder or command line of the program's. */
static int spawn_keeper(const struct vms_spawn *spawn, int report, bool stay)
{
    pid_t keeper;
    if (setsid() < 0 || chdir("/") != 0 || !vms_spawn(spawn, &keeper, &(struct vms_error){0}))
        return errno;
    (void)!write(report, &keeper, sizeof keeper);
    vms_recorder_close_from(0);
    return stay ? vms_wait(keeper) : 0;
}

/* The program inherits our signal state, so it must not find a SIGCHLD of ours pending. */
static int spawn_as_orphan(const struct vms_spawn *spawn, int report)
{
    sigset_t child_signal, old_mask;
    struct sigaction old_action;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &old_action);
    sigprocmask(SIG_UNBLOCK, &child_signal, &old_mask);
    pid_t child = fork();
    if (child == 0)
        _exit(spawn_keeper(spawn, report, false));
    int failure = child < 0 ? errno : vms_wait(child);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(SIGCHLD, &old_action, NULL);
    return failure;
}

/* For a process to which an orphan would come back. The child stays as the keeper's parent, since executing the keeper
 * itself would make it an ordinary child. */
static int spawn_below_hidden_child(const struct vms_spawn *spawn, int report)
{
    pid_t child = vms_fork_hidden();
    if (child == 0) {
        signal(SIGCHLD, SIG_DFL);
        _exit(spawn_keeper(spawn, report, true));
    }
    return child < 0 ? errno : 0;
}

/* Sets the socket's keeper. False with errno. */
static bool spawn_detached(const struct vms_spawn *spawn, struct vms_keeper_endpoint *endpoint)
{
    int pair[2];
    if (!vms_os_socket_pair(pair))
        return false;
    int failure = vms_orphans_come_here() ? spawn_below_hidden_child(spawn, pair[1]) : spawn_as_orphan(spawn, pair[1]);
    close(pair[1]);
    pid_t keeper;
    if (!failure && read(pair[0], &keeper, sizeof keeper) == sizeof keeper) {
        endpoint->keeper = (uint32_t)keeper;
        endpoint->keeper_start = vms_recorder_ptracer_start(keeper);
    }
    close(pair[0]);
    errno = failure;
    return !failure;
}

static char *pass_on(const char *name)
{
    return getenv(name) ? vms_format("%s=%s", name, getenv(name)) : NULL;
}

static char *spell_endpoint(const struct vms_keeper_endpoint *endpoint)
{
    return vms_format("%" PRIx64 ":%" PRIx64 ":%x:%x:%" PRIx32 ":%" PRIx32 ":%" PRIx64, endpoint->name,
                      endpoint->secret, (unsigned)endpoint->user, (unsigned)endpoint->waiter, endpoint->tally,
                      endpoint->keeper, endpoint->keeper_start);
}

bool vms_keeper_new_endpoint(struct vms_keeper_endpoint *endpoint, struct vms_error *err)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) != 0)
        return vms_fail_errno(err, "get", "random numbers");
    *endpoint =
        (struct vms_keeper_endpoint){.name = random[0] & ~VMS_SOCKET_NO_KEEPER, .secret = random[1], .user = geteuid()};
    return true;
}

bool vms_keeper_publish_endpoint(const struct vms_keeper_endpoint *endpoint, struct vms_error *err)
{
    VMS_AUTO_FREE char *text = spell_endpoint(endpoint);
    return setenv(VMS_KEEPER_VARIABLE, text, 1) == 0 || vms_fail_errno(err, "set", VMS_KEEPER_VARIABLE);
}

bool vms_keeper_start(struct vms_keeper_endpoint *endpoint, pid_t program, const char *const *arguments,
                      struct vms_error *err)
{
    /* It listens before the keeper runs, so the program need not wait for that. */
    VMS_AUTO_CLOSE int listener = vms_recorder_socket_listen(endpoint->name);
    if (listener < 0)
        return vms_fail_errno(err, "open", "the keeper's socket");
    VMS_AUTO_FREE char *self = vms_os_executable_path();
    if (!self)
        return vms_fail_errno(err, "find", "vmagent's own executable");

    VMS_AUTO_FREE char *text = spell_endpoint(endpoint);
    VMS_AUTO_FREE char *setting = vms_format(VMS_KEEPER_VARIABLE "=%s", text);
    VMS_AUTO_FREE char *pid = vms_format("%d", program);
    VMS_AUTO_VEC VMS_VEC(const char *) argv = {0};
    vms_vec_push(&argv, VMS_KEEPER_NAME);
    while (*arguments)
        vms_vec_push(&argv, *arguments++);
    vms_vec_push(&argv, pid);
    vms_vec_push(&argv, NULL);
    /* vmagent itself may need the loader's search path. */
    VMS_AUTO_FREE char *search = pass_on("LD_LIBRARY_PATH");
    VMS_AUTO_FREE char *debug_files = pass_on("VMSNAP_DEBUG_DIR");
    struct vms_spawn spawn = {
        .path = self,
        .argv = argv.items,
        .environment = (const char *const[]){setting, search ? search : debug_files, search ? debug_files : NULL, NULL},
        .fds = {VMS_SPAWN_NULL, VMS_SPAWN_NULL, VMS_SPAWN_NULL, listener}};
    return spawn_detached(&spawn, endpoint) || vms_fail_errno(err, "start", "the recorder's keeper");
}
