/* The local sockets of keepers and daemons, as the library, they and readers use them. Nothing here allocates. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Holds a vms_keeper_endpoint as hexadecimal numbers: "NAME:SECRET:USER:WAITER:TALLY:KEEPER:KEEPER_START". */
#define VMS_KEEPER_VARIABLE "VMSNAP_KEEPER"
/* How a table's memory is labelled: this, then its socket's name as 16 hexadecimal digits. */
#define VMS_TABLE_LABEL "vmsnap-recorder-"
/* Set in the name of every socket that is not a keeper's. */
#define VMS_SOCKET_NO_KEEPER (UINT64_C(1) << 63)

/* The waiter is the vmagent of `run -o`. Its socket is the keeper's name with VMS_SOCKET_NO_KEEPER. */
enum vms_waiter {
    VMS_WAITER_NONE,
    VMS_WAITER_COLLECTS, /* it is told of every table, and of every program that is started */
    VMS_WAITER_SEARCHES, /* it also searches each program for leaks as it ends */
};

struct vms_keeper_endpoint {
    uint64_t name;   /* anyone may see it */
    uint64_t secret; /* shows that a process descends from the recorded program */
    uid_t user;      /* the keeper's */
    enum vms_waiter waiter;
    uint32_t tally;        /* the waiter's, or 0 */
    uint32_t keeper;       /* its pid */
    uint64_t keeper_start; /* from vms_recorder_ptracer_start; with 0 the library names no tracer */
};

/* Memory that all of a waiter's processes share, for those that cannot connect to it. */
struct vms_tally {
    uint64_t secret;
    _Atomic uint64_t unreported;
};

/* A connection carries one request, and the keeper answers all but the first of these. */
enum vms_recorder_verb {
    VMS_VERB_KEEP = 1, /* with the sender's table and `pid`; `value` is the secret, and `text` the sender's name */
    VMS_VERB_FETCH,    /* of the table whose inode is `value`, or else of `pid` */
    VMS_VERB_TABLE,    /* with the table, and the `mark`, `user` and `text` that came with it */
    VMS_VERB_UNKNOWN,
    VMS_VERB_DENIED,
    VMS_VERB_SNAPSHOT,  /* of the sender, named `text`; a keeper wants the secret in `value` */
    VMS_VERB_LAST_HEAP, /* of `pid`, named `text`, from the keeper whose socket is `value` */
    VMS_VERB_ELSEWHERE, /* ask at the socket `value`, which must be `user`'s */
    VMS_VERB_RESULT,    /* `value` is an enum vmsnap_result, and `text` the reason for a failure */
    /* For a waiter, which never replies. `value` is the secret, and `pid` the sender's own idea of its pid. If the
     * waiter searches, the sender of the first two waits until the connection closes. */
    VMS_VERB_EXITING,
    VMS_VERB_EXECUTING,   /* the program `text`, whose enum vms_obstacle is `mark` */
    VMS_VERB_EXEC_FAILED, /* takes that back */
    VMS_VERB_SPAWNED,     /* as VMS_VERB_EXECUTING, but of the child whose pid is in `user`, or 0 if that is unknown */
    VMS_VERB_STARTED,     /* with a new program's table; `text` is its name, and `mark` its parent */
    VMS_VERB_FORKED,      /* the same from a child of fork */
    /* For a keeper again. With a program's file, and the secret in `value`; the result is an enum vms_load_verdict. */
    VMS_VERB_JUDGE,
    /* For a keeper, about `pid`, whose table's inode is `value`, with a socket: see agent/broker/inspection.h. The same
     * verb accepts it. */
    VMS_VERB_INSPECT,
    VMS_VERB_DETACHED, /* for the keeper of an attached process: `pid` is no longer recorded. The same verb answers */
};

/* Whether a program would survive being given the library. */
enum vms_load_verdict { VMS_VERDICT_UNKNOWN, VMS_VERDICT_LOADS, VMS_VERDICT_CANNOT_LOAD };

enum { VMS_MESSAGE_TEXT_SIZE = 256 };

struct vms_recorder_message {
    uint64_t verb, value;
    uint64_t mark; /* an address by which the system's readers recognise a recorded process, or 0 */
    uint32_t pid, user;
    char text[VMS_MESSAGE_TEXT_SIZE]; /* always ends with a NUL once it is received */
};

/* False where a sandbox would punish the system calls that reach a socket. The library sets it. */
extern bool (*vms_recorder_socket_may_call)(void);

/* Writes 16 digits and no NUL. */
static inline void vms_recorder_socket_spell(uint64_t name, char *digits)
{
    for (int i = 15; i >= 0; i--, name >>= 4)
        digits[i] = "0123456789abcdef"[name & 15];
}

bool vms_keeper_endpoint_from_environment(struct vms_keeper_endpoint *endpoint);
/* Cuts what does not fit. */
void vms_recorder_message_set_text(struct vms_recorder_message *message, const char *text);
/* `fd` is a descriptor that travels with the message, or -1. A receiver that wants none passes NULL. */
bool vms_recorder_socket_send(int connection, struct vms_recorder_message message, int fd);
bool vms_recorder_socket_receive(int connection, struct vms_recorder_message *message, int *fd);
/* Only these two wait: until the peer has replied or closed the connection, and for the reply to a request. */
bool vms_recorder_socket_await(int connection, int timeout_ms);
bool vms_recorder_socket_ask(int connection, struct vms_recorder_message request, int timeout_ms,
                             struct vms_recorder_message *reply, int *fd);
/* As vms_recorder_socket_connect, but only to a socket that this user opened: anyone can take a name that is free. */
int vms_recorder_socket_connect_to(uint64_t name, uid_t user);

/* linux/ and darwin/ implement the rest. */

/* These return a socket that is close-on-exec and never blocks, or -1 with errno. */
int vms_recorder_socket_listen(uint64_t name);
int vms_recorder_socket_accept(int listener);
int vms_recorder_socket_connect(uint64_t name);
/* Removes whatever a socket leaves behind when its listener is closed. */
void vms_recorder_socket_remove(uint64_t name);
/* *pid is 0 where the system cannot tell, as macOS cannot once the peer has closed its end. */
bool vms_recorder_socket_peer(int connection, pid_t *pid, uid_t *user);

/* Both return NULL on failure, and on macOS. A tally stays mapped, also in children of fork, and vanishes with the last
 * process that has it. The first sets endpoint->tally. */
struct vms_tally *vms_tally_create(struct vms_keeper_endpoint *endpoint);
struct vms_tally *vms_tally_attach(const struct vms_keeper_endpoint *endpoint);
