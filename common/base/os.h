/* What both programs need from the operating system beyond POSIX. linux/ and darwin/ each implement it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

extern const char vms_os_name[];
extern const char vms_os_system_state_folder[];
/* Added to posix_spawn's flags, so that a child inherits no descriptor by accident. */
extern const short vms_os_spawn_flags;

/* The caller frees these. */
char *vms_os_user_state_folder(const char *home);
/* With links resolved; NULL if it cannot be found. */
char *vms_os_executable_path(void);
/* A path that starts this same program again, even after an upgrade where the system can. NULL as above. */
char *vms_os_restart_path(void);

/* Flushes a file to the drive itself; false with errno. */
bool vms_os_sync(int fd);
/* A connected pair of close-on-exec stream sockets; false with errno. */
bool vms_os_socket_pair(int fds[2]);

/* A condition whose timed waits a step of the clock does not lengthen, and the clock for their deadlines. */
void vms_os_condition_init(pthread_cond_t *condition);
uint64_t vms_os_condition_clock_ns(void);
