#include "agent/recorder/preload/darwin/os.h"

#include <fcntl.h>
#include <mach/mach.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "agent/recorder/darwin/layout.h"
#include "agent/recorder/preload/keeper_calls.h"
#include "agent/recorder/preload/os.h"
#include "agent/recorder/preload/record.h"

/* A thread-local variable would allocate on each thread's first use. */
static pthread_key_t word_key;
static pid_t recording_process;
static void *private_memory;
static size_t private_size;

/* The system clears the word before each of its rounds of destructors, and the thread may allocate in any of them. */
static void on_thread_exit(void *word)
{
    pthread_setspecific(word_key, word);
    if (vms_os_is_recording_process())
        vms_record_thread_exit();
}

bool vms_os_prepare(void)
{
    if (!vms_keeper_door() || pthread_key_create(&word_key, on_thread_exit) != 0)
        return false;
    recording_process = getpid();
    return true;
}

/* libSystem caches the pid. */
bool vms_os_is_recording_process(void)
{
    return getpid() == recording_process;
}

/* macOS limits neither address space nor shared memory. But to list regions, the kernel visits every page of the table,
 * used or not, while the program's own calls of mmap wait. */
uint64_t vms_os_largest_table(void)
{
    return getenv("VMSNAP_TABLE_MIB") ? UINT64_MAX : UINT64_C(4) << 30;
}

/* Shared memory must have a name, of at most 31 bytes, which it keeps for an instant. */
static int create_shared_memory(void)
{
    char name[sizeof "/vmsnap-" + 16] = "/vmsnap-";
    uint64_t random;
    arc4random_buf(&random, sizeof random);
    vms_door_spell(random, name + sizeof "/vmsnap-" - 1);
    int fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (fd >= 0)
        shm_unlink(name);
    return fd;
}

/* For anonymous memory, the descriptor's place holds a tag. */
static void *map_private(void *place, size_t size, int protection)
{
    int tag = (int)((unsigned)VMS_RECORDER_TAG << 24);
    void *memory = mmap(place, size, protection, MAP_PRIVATE | MAP_ANON | (place ? MAP_FIXED : 0), tag, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void *map_between_margins(int fd, size_t size)
{
    size_t whole = size + 2 * (size_t)VMS_TABLE_MARGIN;
    char *start = map_private(NULL, whole, PROT_NONE);
    if (!start)
        return NULL;
    if (mmap(start + VMS_TABLE_MARGIN, size, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(start, whole);
        return NULL;
    }
    minherit(start, whole, VM_INHERIT_NONE);
    return start + VMS_TABLE_MARGIN;
}

void *vms_os_reserve_table(uint64_t size)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = create_shared_memory();
    void *table = fd >= 0 && ftruncate(fd, (off_t)size) == 0 ? map_between_margins(fd, size) : NULL;
    if (table)
        vms_keeper_give(fd, private_memory, getprogname());
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    return table;
}

void *vms_os_reserve_private(uint64_t size)
{
    private_size = size;
    private_memory = map_private(NULL, size, PROT_NONE);
    return private_memory;
}

bool vms_os_adopt_child(void)
{
    if (!private_memory || !map_private(private_memory, private_size, PROT_NONE) ||
        !vms_os_commit(private_memory, VMS_COMMIT_UNIT, false))
        return false;
    recording_process = getpid();
    return true;
}

/* A page fault on macOS waits for memory rather than fail, so there is no need to populate. */
bool vms_os_commit(void *start, size_t size, bool populate)
{
    (void)populate;
    return mprotect(start, size, PROT_READ | PROT_WRITE) == 0;
}

size_t vms_os_discard(void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t first = ((uintptr_t)start + page - 1) & -page, end = ((uintptr_t)start + size) & -page;
    return first < end && madvise((void *)first, end - first, MADV_FREE_REUSABLE) == 0 ? end - first : 0;
}

uint64_t vms_os_thread_word(void)
{
    return (uintptr_t)pthread_getspecific(word_key);
}

void vms_os_set_thread_word(uint64_t word)
{
    pthread_setspecific(word_key, (void *)(uintptr_t)word);
}

/* The word's own destructor does it. */
void vms_os_watch_thread_exit(void)
{
}

uint64_t vms_os_thread_id(void)
{
    uint64_t id = 0;
    pthread_threadid_np(NULL, &id);
    return id;
}

void vms_os_thread_name(char *name)
{
    pthread_getname_np(pthread_self(), name, VMS_TABLE_NAME_SIZE);
}

uint32_t vms_os_tick(void)
{
    return (uint32_t)(clock_gettime_nsec_np(CLOCK_MONOTONIC) / VMS_TABLE_TICK_NS);
}

/* Lowering our priority for a millisecond lets a holder of any priority run, and is no cancellation point. */
void vms_os_yield(unsigned attempt)
{
    (void)attempt;
    thread_switch(MACH_PORT_NULL, SWITCH_OPTION_DEPRESS, 1);
}
