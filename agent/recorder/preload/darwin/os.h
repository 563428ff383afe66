#pragma once

#include <stdbool.h>

/* False in a child of fork until vms_os_adopt_child: other libraries' fork handlers run first, and may allocate. */
bool vms_os_is_recording_process(void);
/* Gives a child of fork zeroed private memory. False if it must stay unrecorded. */
bool vms_os_adopt_child(void);
