/* The requests that concern snapshots. */
#pragma once

#include "viewer/remote/remote.h"

/* What the agent sends is untrusted: the batches of a transfer are for a decoder to check. */
struct vms_transfer {
    uint32_t parts;
    struct vms_record_sink *out;
    uint64_t done, total; /* bytes, for the progress bar; a total of 0 is filled in from the agent's word */
    uint64_t id;          /* set to the stored snapshot's as soon as it is known */
    uint64_t size;        /* and to that of its file */
};

/* If the connection is lost once a stored snapshot's id is known, these reconnect and go on from the last batch. */
bool vms_remote_take(struct vms_remote *remote, Vms__TakeLiveSnapshot take, struct vms_transfer *transfer,
                     struct vms_error *err);
bool vms_remote_sample(struct vms_remote *remote, Vms__SampleProcess sample, struct vms_transfer *transfer,
                       struct vms_error *err);
bool vms_remote_download(struct vms_remote *remote, uint64_t id, struct vms_transfer *transfer, struct vms_error *err);
bool vms_remote_delete(struct vms_remote *remote, uint64_t id, struct vms_error *err);

/* The snapshot has an id and a summary with all its sub-messages, and lasts for the call. */
typedef void vms_stored_visitor(void *context, const Vms__StoredSnapshot *snapshot);
/* Goes through every page. */
bool vms_remote_list(struct vms_remote *remote, Vms__ListStoredSnapshots query, vms_stored_visitor *visit,
                     void *context, struct vms_error *err);

/* "lab:42", which the caller frees. */
char *vms_remote_ref(const struct vms_remote *remote, uint64_t id);
