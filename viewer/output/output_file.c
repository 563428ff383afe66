#include "viewer/output/output_file.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU};

/* A copy, since a signal may come while the original is being freed. */
static char temporary_path[PATH_MAX];
static volatile sig_atomic_t has_temporary;

static void remove_and_die(int number)
{
    if (has_temporary)
        unlink(temporary_path);
    raise(number);
}

static volatile sig_atomic_t deferred_signal;

static void defer(int number)
{
    deferred_signal = number;
}

static void catch_fatal_signals(void (*handler)(int), sigset_t *caught)
{
    sigemptyset(caught);
    for (size_t i = 0; i < VMS_COUNT(fatal_signals); i++) {
        struct sigaction before, action = {.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
        if (sigaction(fatal_signals[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &action, NULL);
        sigaddset(caught, fatal_signals[i]);
    }
    /* So that a limit on file size is an error like any other. */
    signal(SIGXFSZ, SIG_IGN);
}

void vms_fatal_signals_defer(void)
{
    sigset_t caught;
    catch_fatal_signals(defer, &caught);
}

bool vms_fatal_signals_check(struct vms_error *err)
{
    return !deferred_signal || vms_fail(err, VMS_ERR_FAILED, "", "interrupted");
}

void vms_fatal_signals_resume(void)
{
    for (size_t i = 0; i < VMS_COUNT(fatal_signals); i++) {
        struct sigaction current;
        if (sigaction(fatal_signals[i], NULL, &current) == 0 && current.sa_handler == defer)
            signal(fatal_signals[i], SIG_DFL);
    }
    if (deferred_signal)
        raise(deferred_signal);
}

bool vms_output_file_open(struct vms_new_file *file, const char *path, struct vms_error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    /* A name that is too long, say, would otherwise show only when the whole file is renamed. */
    if (!exists && errno != ENOENT)
        return vms_fail_errno(err, "create", path);
    /* Opening a pipe waits for its reader, and must stay open to Ctrl-C. */
    if (exists && !S_ISREG(status.st_mode))
        return vms_new_file_open(file, path, err);

    sigset_t caught, before;
    catch_fatal_signals(remove_and_die, &caught);
    pthread_sigmask(SIG_BLOCK, &caught, &before);
    bool opened = vms_new_file_open(file, path, err);
    if (opened && file->temporary_path) {
        snprintf(temporary_path, sizeof temporary_path, "%s", file->temporary_path);
        has_temporary = true;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return opened;
}

bool vms_output_file_is_stdout(const struct vms_new_file *file)
{
    struct stat ours, standard;
    return file->fd >= 0 && fstat(file->fd, &ours) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           ours.st_dev == standard.st_dev && ours.st_ino == standard.st_ino;
}

void vms_output_file_deinit(struct vms_new_file *file)
{
    vms_new_file_deinit(file);
    has_temporary = false;
}
