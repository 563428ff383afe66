/* What comes before a report's body: the header that the tools share, and their notices. */
#pragma once

#include "common/apple/reader.h"

void vms_apple_report_init(struct vms_apple_report *report);
/* "Process:  NAME [PID]" */
bool vms_apple_opens_header(const char *line);
/* Takes what it knows from the line, with its strings in the arena, and ignores anything else. */
void vms_apple_read_preamble(struct vms_apple_report *report, struct vms_arena *arena, char *line);
