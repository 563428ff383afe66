#pragma once

#include <stdio.h>

#include "common/cli/program.h"

void vms_print_program_help(const struct vms_program *program, FILE *stream);
void vms_print_command_help(const struct vms_program *program, const struct vms_command *command, FILE *stream);
