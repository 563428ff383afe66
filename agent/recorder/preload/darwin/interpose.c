/* dyld puts the first of each pair in the second's place, for every image but this one. */
#include <pthread.h>

#include "agent/recorder/preload/darwin/os.h"
#include "agent/recorder/preload/record.h"

static int set_thread_name(const char *name)
{
    int error = pthread_setname_np(name);
    if (vms_os_is_recording_process())
        vms_record_thread_rename();
    return error;
}

__attribute__((used, section("__DATA,__interpose"))) static const struct {
    int (*replacement)(const char *), (*original)(const char *);
} pairs[] = {{set_thread_name, pthread_setname_np}};
