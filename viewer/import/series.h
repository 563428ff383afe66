/* A SNAP, opened: a row of snapshots in order of time, each of which can be read into a sink. Views know no more than
 * this about where a snapshot comes from. */
#pragma once

#include "common/snapshot/sink.h"
#include "viewer/import/symbol_files.h"
#include "viewer/model/peaks.h"
#include "viewer/remote/remote.h"

#define VMS_PEAK_HINT                                                                                                \
    "to see the heap at its peak, run the program under `valgrind --tool=massif` and open the file that it writes, " \
    "or `vmclient watch` it if the peak lasts"

struct vms_series;

/* What a file format, or an agent's store, provides. */
struct vms_series_source {
    bool (*read)(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out, struct vms_error *err);
    /* Passes on all of a point's batches as they were stored. */
    bool (*copy)(struct vms_series *series, size_t index, struct vms_record_sink *out, struct vms_error *err);
    void (*close)(struct vms_series *series); /* optional */
};

struct vms_point {
    uint64_t id, size;           /* in an agent's store, else unknown */
    const Vms__Summary *summary; /* of all its processes; NULL until it is needed */
};

struct vms_series {
    const char *word;          /* the SNAP, without its "@..." */
    struct vms_remote *remote; /* NULL for a file */
    VMS_VEC(struct vms_point) points;
    size_t first, end;                /* the points that the SNAP means: one if it has an "@...", else all */
    size_t chosen_from_end;           /* how far before the newest lies the point that stands for the whole series */
    const char *only_process;         /* a name or pid to which reading is limited, or NULL */
    struct vms_symbol_files *symbols; /* for frames that lack names, or NULL */

    const struct vms_series_source *source;
    /* Optional: a quicker `source->read` of no more than a summary needs. */
    bool (*outline)(struct vms_series *series, size_t index, struct vms_sink *out, struct vms_error *err);
    const struct vms_series_peaks *known_peaks; /* if the source found them while opening */
    void *state;                                /* the source's */
    struct vms_arena arena, peeked;
};

/* `series` starts zeroed, and is released even if this fails. On success it has at least one point. */
bool vms_series_open(struct vms_series *series, struct vms_remotes *remotes, const char *snap, struct vms_error *err);
void vms_series_deinit(struct vms_series *series);

/* The point for a command that takes just one. */
size_t vms_series_chosen(const struct vms_series *series);
/* The sink gets checked elements. */
bool vms_series_read(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out,
                     struct vms_error *err);
/* A watch thins its points while they are read. If that is why a read failed, this clears the error and counts the
 * point, unless no other is left. */
bool vms_series_skip_lost(const struct vms_series *series, size_t *lost, struct vms_error *err);
/* Says on stderr that so many points were skipped, if any were. */
void vms_series_note_lost(const struct vms_series *series, size_t lost);
/* Lasts as long as the series. NULL on failure. */
const Vms__Summary *vms_series_summary(struct vms_series *series, size_t index, struct vms_error *err);
/* The same, but it lasts only until the next call, so that a pass over a long series takes no memory. */
const Vms__Summary *vms_series_peek_summary(struct vms_series *series, size_t index, struct vms_error *err);
/* A SNAP that means just this point. The caller frees it. */
char *vms_series_ref(const struct vms_series *series, size_t index);

bool vms_series_find_peaks(struct vms_series *series, struct vms_series_peaks *peaks, struct vms_error *err);
