#pragma once

#include "common/cli/program.h"

extern const struct vms_command vms_command_run;
