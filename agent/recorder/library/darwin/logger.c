/* libmalloc reports each call of every zone to the function in malloc_logger: a free before it happens, and the rest
 * afterwards. The pointer is exported but private; libmalloc's stack_logging.h has the bits. */
#include <errno.h>
#include <malloc/malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "agent/recorder/library/darwin/code.h"
#include "agent/recorder/library/darwin/exec_environment.h"
#include "agent/recorder/library/darwin/os.h"
#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/record.h"
#include "agent/recorder/library/state.h"

typedef void logger(uint32_t type, uintptr_t owner, uintptr_t first, uintptr_t second, uintptr_t result,
                    uint32_t frames_to_skip);
enum { EVENT_ALLOCATE = 2, EVENT_FREE = 4, EVENT_HAS_ZONE = 8 };

/* Weak, so that a program still starts on a system that has dropped it. */
extern logger *malloc_logger __attribute__((weak));
static logger *next_malloc_logger;

/* Holds the frame of the hook on realloc that the thread is in. */
static pthread_key_t hook_key;
static bool has_hook_key;

static void record_event(uint32_t event, uintptr_t first, uintptr_t second, uintptr_t result, const void *own_frame)
{
    if (event == (EVENT_HAS_ZONE | EVENT_FREE)) {
        vms_record_free(vms_disguised(first));
        return;
    }
    const void *hook_frame = has_hook_key ? pthread_getspecific(hook_key) : NULL;
    if (event == (EVENT_HAS_ZONE | EVENT_ALLOCATE))
        vms_record_allocation(vms_disguised(result), first, hook_frame ? hook_frame : own_frame);
    /* Only where dyld was not allowed to interpose. */
    else if (event == (EVENT_HAS_ZONE | EVENT_ALLOCATE | EVENT_FREE) && result && !hook_frame)
        vms_record_moved(vms_disguised(first), vms_disguised(result), second, own_frame);
}

static void on_malloc_event(uint32_t type, uintptr_t zone, uintptr_t first, uintptr_t second, uintptr_t result,
                            uint32_t frames_to_skip)
{
    if (vms_os_is_recording_process())
        record_event(type & (EVENT_ALLOCATE | EVENT_FREE | EVENT_HAS_ZONE), first, second, result,
                     __builtin_frame_address(0));
    if (next_malloc_logger)
        next_malloc_logger(type, zone, first, second, result, frames_to_skip);
}

/* The logger hears of a realloc only when another thread may have the old block already. libmalloc's other forms,
 * typed ones included, call the two below once they are interposed. */
static void *reallocate(malloc_zone_t *zone, void *old_block, size_t size, const void *hook_frame)
{
    if (!has_hook_key || !vms_os_is_recording_process())
        return zone ? malloc_zone_realloc(zone, old_block, size) : realloc(old_block, size);
    /* Otherwise it is a malloc and a free, which the logger hears of in time. */
    bool moves = zone || (old_block && size);
    uint32_t move = moves ? vms_record_move_begin(vms_disguised((uintptr_t)old_block)) : 0;
    const void *outer_frame = pthread_getspecific(hook_key);
    pthread_setspecific(hook_key, hook_frame);
    // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): a size of 0 is the program's
    void *block = zone ? malloc_zone_realloc(zone, old_block, size) : realloc(old_block, size);
    pthread_setspecific(hook_key, outer_frame);
    if (moves && block)
        vms_record_move_end(move, vms_disguised((uintptr_t)block), size, hook_frame);
    else
        vms_record_move_cancel(move);
    return block;
}

static void *on_realloc(void *old_block, size_t size)
{
    return reallocate(NULL, old_block, size, __builtin_frame_address(0));
}

static void *on_malloc_zone_realloc(malloc_zone_t *zone, void *old_block, size_t size)
{
    return reallocate(zone, old_block, size, __builtin_frame_address(0));
}

__attribute__((used, section("__DATA,__interpose"))) static const void *const pairs[][2] = {
    {on_realloc, realloc},
    {on_malloc_zone_realloc, malloc_zone_realloc},
};

static void on_fork_in_child(void)
{
    vms_os_adopt_child();
    vms_code_forget_indices();
    vms_record_after_fork_in_child();
}

/* The system clears the word before each of its rounds of destructors, and the thread may allocate in any of them. */
static void on_thread_exit(void *word)
{
    vms_os_set_thread_word((uintptr_t)word);
    if (vms_os_is_recording_process())
        vms_record_thread_exit();
}

static bool start_recording(void)
{
    int saved_errno = errno;
    bool prepared = vms_own_keeper() && vms_os_prepare(on_thread_exit) && vms_record_prepare();
    errno = saved_errno;
    return prepared && vms_record_start();
}

/* Blocks from before this, which are libSystem's own, are not recorded. */
__attribute__((constructor)) static void on_load(void)
{
    vms_state_add_flag(VMS_TABLE_DISGUISED);
    bool recording = &malloc_logger && start_recording();
    vms_exec_hide_library();
    if (!recording)
        return;
    vms_code_prepare(__builtin_return_address(0));
    pthread_atfork(vms_record_before_fork, vms_record_after_fork_in_parent, on_fork_in_child);
    has_hook_key = pthread_key_create(&hook_key, NULL) == 0;
    next_malloc_logger = malloc_logger;
    malloc_logger = on_malloc_event;
}
