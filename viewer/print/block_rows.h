/* The rows of `blocks`, as a table or as JSON. Contents are printed as they come, so a block may be of any size. */
#pragma once

#include "viewer/output/json.h"
#include "viewer/print/stacks.h"

enum { VMS_DUMP_WIDTH = 16 };

struct vms_block_rows {
    bool json;
    bool with_pid;
    uint64_t depth;      /* the frames to list under each row of a table; 0 names the call site in the row alone */
    uint64_t dump_limit; /* the bytes of each block that a hex dump shows */
    struct vms_wrappers *wrappers;

    struct vms_column columns[VMS_BLOCK_COLUMNS + 4]; /* with the pid, the kind, the call site and the end */
    struct vms_table table;
    struct vms_json_frames frames;
    /* Of the block whose contents are being printed. */
    uint64_t address, size, received;
    unsigned char line[VMS_DUMP_WIDTH];
};

/* Set the first members, then call this. Release `frames` before rows come from another model. */
void vms_block_rows_init(struct vms_block_rows *rows);
void vms_block_rows_deinit(struct vms_block_rows *rows);

/* A block without its contents. */
void vms_block_rows_add(struct vms_block_rows *rows, const struct vms_model_process *process,
                        const struct vms_block *block);
/* A block with them: open, any number of pieces, close. */
void vms_block_rows_open(struct vms_block_rows *rows, const struct vms_model_process *process,
                         const struct vms_block *block);
void vms_block_rows_piece(struct vms_block_rows *rows, const unsigned char *data, size_t size);
void vms_block_rows_close(struct vms_block_rows *rows);

void vms_block_rows_finish(struct vms_block_rows *rows);
