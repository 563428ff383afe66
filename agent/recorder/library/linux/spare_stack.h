/* Room for the work at a fork or an exec, which takes more than a coroutine's or a signal's stack may have. */
#pragma once

/* Both block signals meanwhile, and keep errno. Where they have no other stack, they use the caller's. */
void vms_spare_stack_call(void (*function)(void *), void *argument);
/* For a process with one thread. It maps nothing, since a child of fork is about to see which mappings it has. */
void vms_spare_stack_call_alone(void (*function)(void *), void *argument);
