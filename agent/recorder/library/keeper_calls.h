/* What the library says to its keeper. None of it allocates. */
#pragma once

#include "agent/recorder/abi/socket.h"

/* NULL if the process has no keeper. The first call reads the environment, which the program may clear later. */
const struct vms_keeper_endpoint *vms_keeper_socket_name(void);
/* Also gives it to the waiter, if there is one. `mark` is as in vms_recorder_message, and `name` is the program's. */
void vms_keeper_give(int table, const void *mark, const char *name);
/* Asks about the program in that file. It may change errno, and is a cancellation point. */
enum vms_load_verdict vms_keeper_judge(int program);

/* Whether the program will be searched for leaks as it exits. */
extern bool vms_searched_at_exit;
/* Zeroes the stack just below the caller's frame, where a copy of a pointer could keep a lost block from being found.
 */
void vms_wipe_dead_stack(void);
