/* What the tools say on stderr: their refusals, and the zones that they leave out. */
#pragma once

#include "common/base/error.h"

#define VMS_APPLE_LOGGING_HINT "start the program with MallocStackLogging=1 in its environment"
#define VMS_APPLE_ZONES_HINT "`vmclient regions` counts their memory, and so does a budget with --metric footprint"

/* Malloc zones that a tool could not examine. Both texts are empty if there is none. */
struct vms_apple_zones {
    char names[256];
    char reason[256]; /* of the first */
};

/* Zeroed, nothing was said. */
struct vms_apple_messages {
    /* The first. Its code is VMS_ERR_DENIED if root might succeed, VMS_ERR_UNSUPPORTED if no run on this process will,
     * VMS_ERR_INVALID if the command was wrong, VMS_ERR_GONE, or else VMS_ERR_FAILED. */
    struct vms_error refusal;
    bool is_fatal; /* the tool gave up, whatever it had printed */
    struct vms_apple_zones zones;
};

/* Whether the whole line belongs to a warning about a zone. */
bool vms_apple_is_zone_warning(const char *line);
void vms_apple_read_zone_warning(struct vms_apple_zones *zones, const char *line);
void vms_apple_add_zones(struct vms_apple_zones *zones, const struct vms_apple_zones *more);

/* Adds what the line says, if anything. */
void vms_apple_read_message(struct vms_apple_messages *messages, const char *line);
/* The same for each line of a file that can seek. */
bool vms_apple_read_messages(struct vms_apple_messages *messages, int fd, const char *name, struct vms_error *err);
