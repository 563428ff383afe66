/* The seccomp filters that a recorded program inherits from `vmagent run`. */
#pragma once

#include <stdbool.h>

/* Tries whether they let the library work, and sets the environment so that the library knows. */
bool vms_recorder_vet_filters(void);
