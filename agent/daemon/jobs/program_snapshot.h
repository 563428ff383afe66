/* A snapshot that a program asks for, on its way into a store: through the daemon, or else through its keeper. */
#pragma once

#include "agent/daemon/jobs/broker_process.h"
#include "agent/recorder/abi/socket.h"
#include "agent/recorder/abi/vmsnap.h"

struct vms_program_request {
    char name[VMS_MESSAGE_TEXT_SIZE];
    pid_t pid;
    uid_t user;      /* who asks, as the kernel tells it */
    uint64_t keeper; /* if the process has ended, the socket that has its table; otherwise 0 */
};

/* It has the origin "program" and the owner "program-USER", whatever the request says. `heartbeat` may be NULL. */
bool vms_program_snapshot_store(const char *state_folder, const struct vms_program_request *request,
                                vms_heartbeat *heartbeat, void *context, uint64_t *id, struct vms_error *err);

enum { VMS_REQUESTS_IN_A_ROW = 10 };

/* Lets that many through at once, and then one a second. Zeroed is full. */
struct vms_rate_limit {
    uint64_t full_at_ns;
};

/* VMSNAP_STORED if the request may go ahead, which uses up some of the rate limit. */
enum vmsnap_result vms_program_request_check(const char *name, struct vms_rate_limit *rate_limit, uint64_t now_ns);
/* `reason` may be NULL. */
void vms_program_request_answer(int connection, enum vmsnap_result result, const char *reason);
