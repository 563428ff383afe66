/* libmalloc reports each call of every zone to the function in malloc_logger: a free before it happens, and the rest
 * afterwards. The pointer is exported but private; libmalloc's stack_logging.h has the bits. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "agent/recorder/darwin/layout.h"
#include "agent/recorder/door.h"
#include "agent/recorder/preload/darwin/code.h"
#include "agent/recorder/preload/darwin/os.h"
#include "agent/recorder/preload/record.h"

typedef void logger(uint32_t type, uintptr_t owner, uintptr_t first, uintptr_t second, uintptr_t result,
                    uint32_t frames_to_skip);
enum { EVENT_ALLOCATE = 2, EVENT_FREE = 4, EVENT_HAS_ZONE = 8 };

/* Weak, so that a program still starts on a system that has dropped it. */
extern logger *malloc_logger __attribute__((weak));
static logger *next_malloc_logger;

static void on_malloc_event(uint32_t type, uintptr_t zone, uintptr_t first, uintptr_t second, uintptr_t result,
                            uint32_t frames_to_skip)
{
    uint32_t event = vms_os_is_recording_process() ? type & (EVENT_ALLOCATE | EVENT_FREE | EVENT_HAS_ZONE) : 0;
    if (event == (EVENT_HAS_ZONE | EVENT_ALLOCATE))
        vms_record_allocation(vms_disguised(result), first, __builtin_frame_address(0));
    else if (event == (EVENT_HAS_ZONE | EVENT_FREE))
        vms_record_free(vms_disguised(first));
    else if (event == (EVENT_HAS_ZONE | EVENT_ALLOCATE | EVENT_FREE) && result)
        vms_record_moved(vms_disguised(first), vms_disguised(result), second, __builtin_frame_address(0));
    if (next_malloc_logger)
        next_malloc_logger(type, zone, first, second, result, frames_to_skip);
}

static void on_fork_in_child(void)
{
    vms_os_adopt_child();
    vms_code_forget_indices();
    vms_record_after_fork_in_child();
}

/* dyld ends a program into which it cannot insert a library, so ours is not handed on unasked. It is the first. */
static void hide_from_exec(void)
{
    const char *libraries = getenv(VMS_INSERT_VARIABLE), *others = libraries ? strchr(libraries, ':') : NULL;
    char *copy = others ? strdup(others + 1) : NULL;
    if (copy)
        setenv(VMS_INSERT_VARIABLE, copy, 1);
    else
        unsetenv(VMS_INSERT_VARIABLE);
    free(copy);
    unsetenv(VMS_DOOR_VARIABLE);
}

/* Blocks from before this, which are libSystem's own, are not recorded. */
__attribute__((constructor)) static void on_load(void)
{
    vms_record_note(VMS_TABLE_DISGUISED);
    bool recording = &malloc_logger && vms_record_start();
    if (getenv(VMS_DOOR_VARIABLE) && !getenv(VMS_FOLLOW_VARIABLE))
        hide_from_exec();
    if (!recording)
        return;
    vms_code_prepare(__builtin_return_address(0));
    pthread_atfork(vms_record_before_fork, vms_record_after_fork_in_parent, on_fork_in_child);
    next_malloc_logger = malloc_logger;
    malloc_logger = on_malloc_event;
}
