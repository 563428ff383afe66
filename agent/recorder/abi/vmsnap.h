/* Lets a program store snapshots of itself while it runs under `vmagent run`. For C99, C++ and Objective-C.
 *
 *     vmsnap_take_named_snapshot("after-load");
 *
 * There is no library to link, and without the recorder the call does nothing. */
#ifndef VMSNAP_H
#define VMSNAP_H

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

enum vmsnap_result {
    VMSNAP_STORED = 0,
    VMSNAP_NOT_RECORDED = 1, /* the program does not run under `vmagent run` */
    VMSNAP_BAD_NAME = 2,     /* a name has 1 to 128 letters, digits and "_.-", and is not all digits */
    VMSNAP_TOO_OFTEN = 3,    /* the limit is 10 in a row, and then one a second */
    VMSNAP_FAILED = 4        /* the daemon's log has the reason, or else programs.log in the state folder */
};

/* Stores a snapshot of the calling process, which `vmclient list` then shows. The calling thread waits for that, for
 * at most two minutes, while the others run on. Any thread may call it, but no signal handler. It keeps errno. */
static inline enum vmsnap_result vmsnap_take_named_snapshot(const char *name)
{
    enum vmsnap_result (*take)(const char *);
    int saved_errno = errno;
#ifdef RTLD_DEFAULT
    void *found = dlsym(RTLD_DEFAULT, "vmsnap_recorder_take_named_snapshot");
#else
    void *found = dlsym(dlopen(NULL, RTLD_LAZY), "vmsnap_recorder_take_named_snapshot");
#endif
    if (!found)
        (void)dlerror();
    memcpy(&take, &found, sizeof take);
    errno = saved_errno;
    return found ? take(name) : VMSNAP_NOT_RECORDED;
}

#endif
