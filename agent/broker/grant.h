/* What a worker in a sandbox may have of its broker. linux/ and darwin/ implement it. */
#pragma once

#include "agent/platform/broker_calls.h"
#include "agent/platform/platform.h"
#include "common/base/buffer.h"
#include "common/base/file.h"

struct vms_borrowing;

/* One of the first three. */
struct vms_scope {
    const Vms__Process *process;     /* reading it, stopping its threads, and the binaries that its user can read */
    const uid_t *user;               /* only those binaries, for a process that has ended */
    bool all_maps;                   /* only the memory map, but of every process */
    struct vms_borrowing *borrowing; /* with a process: having one of its threads make this call, once */
};

struct vms_grant;

bool vms_grant_create(struct vms_scope scope, struct vms_grant **out, struct vms_error *err);
void vms_grant_destroy(struct vms_grant *grant);
/* Lets go of any threads that the worker has left stopped or traced. The grant may be NULL. */
void vms_grant_release_threads(struct vms_grant *grant);

struct vms_grant_answer {
    int64_t result;
    struct vms_buffer bytes;
    int fd; /* or -1 */
};

static inline void vms_grant_answer_deinit(struct vms_grant_answer *answer)
{
    vms_buffer_deinit(&answer->bytes);
    vms_close(&answer->fd);
}

/* A NUL follows the call's bytes. False for a call that no sound worker makes. */
bool vms_grant_answer(struct vms_grant *grant, const struct vms_broker_call *call, const char *bytes, int fd,
                      struct vms_grant_answer *answer);
