/* How an agent starts and ends the recording of a process into which it has loaded the library. The library stays for
 * the life of the process, and so outlives upgrades of the agent: any change here needs a new version. */
#pragma once

#include "agent/recorder/abi/socket.h"

/* The library's function that takes a struct vms_attach_request. */
#define VMS_ATTACH_FUNCTION "vmsnap_recorder_attach"
/* Ends the label of such a process's table. */
#define VMS_ATTACHED_LABEL "-attached"
/* Labels a page without access that such a process keeps, so that it is not taken for one whose recorder has failed. */
#define VMS_LOADED_LATE_LABEL "vmsnap-loaded-late"

enum { VMS_ATTACH_VERSION = 1 };

enum vms_attach_verb { VMS_ATTACH_START = 1, VMS_ATTACH_END };

enum vms_attach_result {
    VMS_ATTACH_DONE = 1,
    VMS_ATTACH_OTHER_VERSION,
    VMS_ATTACH_PRELOADED, /* the process was started with the library */
    VMS_ATTACH_RECORDING, /* already */
    VMS_ATTACH_BUSY,      /* a thread is forking, or has not yet left an earlier recording */
    VMS_ATTACH_NO_KEEPER,
    VMS_ATTACH_NO_TABLE,
};

struct vms_attach_request {
    uint32_t version, result; /* every version has these two */
    uint32_t verb;
    uint32_t needs_keeper; /* 0 if the process cannot reach the keeper's socket, and readers do without */
    uint64_t sample_interval;
    struct vms_keeper_endpoint keeper;
};
