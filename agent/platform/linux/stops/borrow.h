/* Has one stopped thread load a library and call a function in it, and then go on as if nothing had happened. The
 * thread finds its own way back, so the agent may be killed at any step. Only x86-64 has this. */
#pragma once

#include "agent/platform/linux/stops/tracer.h"

enum {
    VMS_STUB_SIZE = 384,
    VMS_BORROWED_STACK = 64 << 10, /* what the thread must have to spare */
};

/* What the call needs of the process's code. It comes from the binaries, so a worker finds it. */
struct vms_loader_entries {
    uint64_t stub; /* unused bytes, in code that is never unloaded */
    uint64_t errno_location, dlopen, dlsym, dlerror;
    int64_t dlerror_offset; /* from errno to the thread's pointer to what dlerror would say */
};

/* The broker alone chooses this. */
struct vms_library_call {
    char function[40];
    uint64_t argument[16]; /* the function gets its address, and may change it */
    char failure[256];     /* what dlerror said, or empty */
    char library[1088];
};

struct vms_borrowing {
    struct vms_library_call call;
    int flags; /* of dlopen */
    int copy;  /* a descriptor of the library, for a process that cannot open it by its path; or -1 */
    /* The outcome. */
    bool has_begun;
    bool has_returned; /* and was seen to, so `call` is as the thread left it */
};

/* Fails where no thread can be borrowed. */
bool vms_borrow_check_cpu(struct vms_error *err);
/* A job for the tracer. False, with the thread still held and unchanged, if this is no moment to borrow it. */
bool vms_borrow_thread(struct vms_tracer *tracer, pid_t id, const struct vms_loader_entries *entries,
                       struct vms_borrowing *borrowing);
