/* What `ps` and `info` both say of a process. */
#pragma once

#include "viewer/output/json.h"

/* Its arguments, with quotes round any that is empty or has a blank. The caller frees it. */
char *vms_process_command(const Vms__Process *process);
json_t *vms_process_json(const Vms__Process *process, const char *agent);
