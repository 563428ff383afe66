/* A .vmsnap file is a preamble, the batches of one or more snapshots, their index, and a trailer that locates it. */
#pragma once

#define VMS_FILE_MAGIC "\x89VMSNAP\n"
#define VMS_TRAILER_MAGIC "VMSNAPIX"

enum {
    VMS_FILE_VERSION = 1,
    VMS_MAGIC_SIZE = 8,
    VMS_PREAMBLE_SIZE = 12, /* the magic, then the version */
    VMS_TRAILER_SIZE = 16,  /* the offset of the index, then the magic */
};
