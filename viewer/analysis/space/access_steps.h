/* A trace as a row of steps of equal length, which is how it is saved and played. A step holds only the last access
 * to each address in its time. When there are too many steps or rows, neighbours merge: so a trace covers the whole
 * run, ends in the true state, and is coarser in time the longer it ran.
 *
 * Saved, each step is a snapshot of a series: its header's `elapsed` is the clock at its end, in "accesses". */
#pragma once

#include "viewer/analysis/space/access_state.h"

/* Functions and regions belong to the state that the steps were made or read with. */
struct vms_access_step {
    uint64_t clock; /* at its end */
    uint64_t time_ns;
    vms_accesses accesses;
    bool has_regions;
    VMS_VEC(const struct vms_model_region *) regions; /* at its end */
};

/* Zeroed is empty. */
struct vms_access_steps {
    VMS_VEC(struct vms_access_step) steps;
    unsigned merges; /* each doubled the length of a step */
    size_t rows;     /* accesses and regions, in all steps */
};

void vms_access_steps_deinit(struct vms_access_steps *steps);

/* Whether a series is a trace, by any of its headers. */
bool vms_header_is_trace(const Vms__Header *header);

/* Takes the snapshots of a trace in order, one after another, read with VMS_PART_ACCESSES; each becomes a step. It
 * gives `state` only their functions and regions to keep. A step's accesses are spread evenly over its time. */
struct vms_access_reader {
    struct vms_sink sink;
    struct vms_access_steps *steps;
    struct vms_access_state *state;
    struct vms_model model;
    VMS_VEC(uint32_t) function_of_frame;
    vms_accesses accesses;
};

struct vms_sink *vms_access_reader_init(struct vms_access_reader *reader, struct vms_access_steps *steps,
                                        struct vms_access_state *state);
void vms_access_reader_deinit(struct vms_access_reader *reader);

/* Brings the state to the end of the first `count` steps, forwards or backwards. `*played` is how many it has had, and
 * starts as 0. For a picture that keeps still, play them all and take vms_access_state_map first. */
void vms_access_steps_play(const struct vms_access_steps *steps, struct vms_access_state *state, size_t *played,
                           size_t count);

/* Recording: feed the state up to this time, then close the step. The last step may be shorter. */
uint64_t vms_access_steps_next_end(const struct vms_access_steps *steps);
void vms_access_steps_close(struct vms_access_steps *steps, const struct vms_access_state *state, uint64_t time_ns);
/* Merges neighbouring steps in pairs. */
void vms_access_steps_halve(struct vms_access_steps *steps);

/* What each snapshot says besides its step. */
struct vms_trace_subject {
    const Vms__Header *header;
    const Vms__Process *process;
    const char *region_source;
    const Vms__Missing *const *missing;
    size_t missing_count;
};

bool vms_access_steps_write(const struct vms_access_steps *steps, const struct vms_access_state *state,
                            const struct vms_trace_subject *subject, struct vms_sink *out, struct vms_error *err);
