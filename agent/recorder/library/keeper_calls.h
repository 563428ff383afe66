/* What the library says to its keeper. None of it allocates. */
#pragma once

#include "agent/recorder/abi/socket.h"

/* NULL if the process has no keeper. The first call reads the environment, which the program may clear later. */
const struct vms_keeper_endpoint *vms_own_keeper(void);
/* In place of the one in the environment. */
void vms_own_keeper_set(const struct vms_keeper_endpoint *keeper);
bool vms_keeper_is_there(void);
/* `mark` is as in vms_recorder_message, and `name` is the program's. */
void vms_keeper_give(int table, const void *mark, const char *name);
/* Asks about the program in that file. It may change errno, and is a cancellation point. */
enum vms_load_verdict vms_keeper_judge(int program);
