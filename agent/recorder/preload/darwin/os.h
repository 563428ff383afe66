#pragma once

#include <stdbool.h>

/* False in a child of fork until vms_os_adopt_child: other libraries' fork handlers run first, and may allocate. */
bool vms_os_is_recording_process(void);
/* Lets a child of fork start its own recording. */
void vms_os_adopt_child(void);
