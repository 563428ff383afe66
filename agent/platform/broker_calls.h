/* What a worker asks of its broker (agent/broker/broker.h), over the only descriptor that it starts with. The broker
 * trusts nothing in a call. Nothing here allocates, so a signal's handler may use it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum vms_broker_verb {
    VMS_BROKER_BATCH,  /* the bytes are a record's, and the values its `part` and `last`; it has no reply */
    VMS_BROKER_FINISH, /* a task, with its answer if values[0] is set and else its error; the reply is the next task */
    /* The rest are for a worker in a sandbox. */
    VMS_BROKER_OPEN,         /* the path in the bytes, from the folder that comes along, with the flags in values[0] */
    VMS_BROKER_EVENT_QUEUES, /* as vms_proc_find_event_queues */
    VMS_BROKER_THREADS,      /* the bytes are a vms_threads_request */
    VMS_BROKER_TABLE,        /* the recorder's, whose vms_table_mapping is in the bytes */
    VMS_BROKER_BORROW,       /* the bytes are a vms_borrow_request, for the call that the broker has chosen */
};

/* Each is followed by `size` bytes, and may come with a descriptor. */
struct vms_broker_call {
    uint64_t verb, size, values[2];
};
struct vms_broker_reply {
    int64_t result; /* of a call about a file, as the kernel gives it */
    uint64_t size;
};

/* Makes this process a worker. The functions below end it if its broker has gone. */
void vms_broker_calls_begin(int socket);
void vms_broker_tell(struct vms_broker_call call, const void *bytes, int fd);
/* The caller then reads the reply's bytes. `received` is as in vms_socket_receive. */
struct vms_broker_reply vms_broker_ask(struct vms_broker_call call, const void *bytes, int fd, int *received);
void vms_broker_read(void *bytes, size_t size);
