/* What an export format provides, and what it is given. formats.c lists the formats. */
#pragma once

#include "common/base/file.h"
#include "common/cli/args.h"
#include "viewer/export/output.h"
#include "viewer/import/load.h"

struct vms_export_job {
    const struct vms_args *args;
    struct vms_series series;
    const char *path;
    struct vms_new_file file;     /* at `path`; open unless the format is a folder */
    struct vms_export_output out; /* leads to `file` */
    struct vms_buffer pending;    /* of `out` */
    uint64_t snapshots;           /* written so far */
    uint64_t size;                /* only a folder's format sets it */
};

struct vms_exporter {
    const char *name;
    const char *help;                 /* continues a sentence that starts with the name */
    const char *example;              /* optional: a command line */
    const struct vms_option *options; /* optional: those that only this format takes */
    bool is_folder;                   /* it creates `path` itself */
    /* Optional. Rejects wrong values of its options before anything is opened. */
    bool (*check_options)(const struct vms_args *args, struct vms_error *err);
    bool (*write)(struct vms_export_job *job, struct vms_error *err);
};

/* For a format that holds one snapshot. The caller releases the model either way. */
bool vms_export_read_chosen(struct vms_export_job *job, struct vms_model *model, struct vms_error *err);
/* Says on stderr that figures are estimates or stacks are missing, which the file's reader may never show. */
void vms_export_note_caveats(const struct vms_model *model);
/* Says on stderr that so many bytes of raw mappings are not counted, unless there are none. */
void vms_export_note_mappings(uint64_t bytes, const char *hint);
