/* The keeper's socket, as the library, the keeper and readers use it. Nothing here allocates or waits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Holds a vms_door as three hexadecimal numbers: "NAME:SECRET:USER". */
#define VMS_DOOR_VARIABLE "VMSNAP_KEEPER"
/* How a table's memory is labelled: this, then its door's name as 16 hexadecimal digits. */
#define VMS_TABLE_LABEL "vmsnap-recorder-"

struct vms_door {
    uint64_t name;   /* anyone may see it */
    uint64_t secret; /* shows that a process descends from the recorded program */
    uid_t user;      /* the keeper's */
};

/* A connection carries one request. A fetch gets one reply. */
enum vms_door_verb {
    VMS_DOOR_KEEP = 1, /* with the sender's table; `value` is the secret */
    VMS_DOOR_FETCH,    /* `value` is a pid */
    VMS_DOOR_TABLE,    /* with the table */
    VMS_DOOR_UNKNOWN,
    VMS_DOOR_DENIED,
};

struct vms_door_message {
    uint64_t verb, value;
};

bool vms_door_from_environment(struct vms_door *door);
/* These return a socket that is close-on-exec and never blocks, or -1 with errno. */
int vms_door_listen(uint64_t name);
int vms_door_accept(int listener);
int vms_door_connect(uint64_t name);
bool vms_door_peer(int connection, pid_t *pid, uid_t *user);
/* `fd` is a descriptor that travels with the message, or -1. */
bool vms_door_send(int connection, struct vms_door_message message, int fd);
bool vms_door_receive(int connection, struct vms_door_message *message, int *fd);
/* Writes 16 digits and no NUL. */
void vms_door_spell(uint64_t name, char *digits);
