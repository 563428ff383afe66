/* What the library and the agent agree on, on macOS. */
#pragma once

/* There are no abstract socket names. $TMPDIR will not do, since it differs between a user and a root agent. */
#ifndef VMS_SOCKET_FOLDER
#define VMS_SOCKET_FOLDER "/tmp"
#endif

#define VMS_RECORDER_LIBRARY "libvmsnap-recorder.dylib"
/* Unless it is set, the library hands itself on only to a program that takes its process's place. */
#define VMS_FOLLOW_VARIABLE "VMSNAP_FOLLOW_EXEC"
#define VMS_INSERT_VARIABLE "DYLD_INSERT_LIBRARIES"

/* Of the library's private memory, from the range that is left to applications. Chromium uses the top five. */
enum { VMS_RECORDER_TAG = 247 };
/* Shared memory can have no tag, so the table has this much tagged address space on each side. */
enum { VMS_TABLE_MARGIN = 64 << 10 };
