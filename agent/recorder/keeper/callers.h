/* The connections at a socket that serves many processes from one thread. */
#pragma once

#include <poll.h>

#include "common/base/vec.h"

struct vms_callers {
    int listener;        /* borrowed */
    VMS_VEC(int) silent; /* oldest first */
};

typedef VMS_VEC(struct pollfd) vms_polls;

/* Appends what becomes readable when there is someone to serve. */
void vms_callers_watch(const struct vms_callers *callers, vms_polls *polls);
/* Serves everyone who has sent a request, in order of arrival, and then closes each one's connection. */
void vms_callers_serve(struct vms_callers *callers, void (*serve)(void *context, int connection), void *context);
void vms_callers_deinit(struct vms_callers *callers);

/* Raises our limit on open files, since each process that is kept track of takes some. */
void vms_allow_many_descriptors(void);
