#pragma once

#include <stdio.h>

#include "common/cli/program.h"

/* The program's man page, as `PROGRAM --manual` prints it for `make install`. */
void vms_print_manual(const struct vms_program *program, FILE *stream);
