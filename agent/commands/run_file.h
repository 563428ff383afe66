/* The file of `vmagent run -o`. Each process is captured when it ends, as a snapshot of its own, and these are joined.
 */
#pragma once

#include "agent/broker/broker.h"
#include "agent/daemon/jobs/snapshot_job.h"
#include "common/base/file.h"

/* One process's snapshot, compressed. Zeroed is empty. */
struct vms_run_part {
    VMS_VEC(struct vms_record) batches;
};
typedef VMS_VEC(const struct vms_run_part *) vms_run_parts;

struct vms_run_file {
    struct vms_spooling start; /* for its header */
    struct vms_broker broker;  /* its worker keeps the symbols that the processes share */
};

struct vms_run_file vms_run_file_init(void);
void vms_run_file_deinit(struct vms_run_file *file);
void vms_run_part_deinit(struct vms_run_part *part);

/* The parts of a snapshot that a process lacks, with the reasons. A list ends with a NULL `what`. */
struct vms_run_gap {
    const char *what;
    const struct vms_error *why;
};

/* Each replaces the part. The first two leave it empty if they fail. */
bool vms_run_capture_live(struct vms_run_file *file, pid_t pid, bool find_leaks, const struct vms_run_gap *gaps,
                          struct vms_run_part *part, struct vms_error *err);
bool vms_run_capture_ended(struct vms_run_file *file, const Vms__Process *process, int table, uid_t user,
                           const struct vms_run_gap *gaps, struct vms_run_part *part, struct vms_error *err);
void vms_run_capture_unknown(struct vms_run_file *file, const Vms__Process *process, const struct vms_error *why,
                             struct vms_run_part *part);

bool vms_run_write_parts(const vms_run_parts *parts, struct vms_new_file *out, struct vms_error *err);
