#include "agent/recorder/library/darwin/os.h"

#include <errno.h>
#include <fcntl.h>
#include <mach/mach.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "agent/recorder/abi/darwin/layout.h"
#include "agent/recorder/library/keeper_calls.h"
#include "agent/recorder/library/os.h"
#include "agent/recorder/library/waiter_calls.h"

/* A thread-local variable would allocate on each thread's first use. */
static pthread_key_t word_key;
static pid_t recording_process;
static void *private_memory;
static _Atomic uint32_t wiped_word;

bool vms_os_prepare(void (*on_thread_exit)(void *value))
{
    if (pthread_key_create(&word_key, on_thread_exit) != 0)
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

/* Shared memory must have a name, of at most 31 bytes, which it keeps only briefly. */
static int create_shared_memory(void)
{
    char name[sizeof "/vmsnap-" + 16] = "/vmsnap-";
    uint64_t random;
    arc4random_buf(&random, sizeof random);
    vms_recorder_socket_spell(random, name + sizeof "/vmsnap-" - 1);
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
    minherit(start, VMS_TABLE_MARGIN, VM_INHERIT_NONE);
    minherit(start + VMS_TABLE_MARGIN + size, VMS_TABLE_MARGIN, VM_INHERIT_NONE);
    return start + VMS_TABLE_MARGIN;
}

void *vms_os_reserve_table(uint64_t size)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = create_shared_memory();
    void *table = fd >= 0 && ftruncate(fd, (off_t)size) == 0 ? map_between_margins(fd, size) : NULL;
    if (table) {
        vms_waiter_give(fd, getprogname());
        vms_keeper_give(fd, private_memory, getprogname());
    }
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    return table;
}

void *vms_os_reserve_private(uint64_t size)
{
    private_memory = map_private(NULL, size, PROT_NONE);
    return private_memory;
}

_Atomic uint32_t *vms_os_word_wiped_by_fork(void)
{
    return &wiped_word;
}

void vms_os_adopt_child(void)
{
    atomic_store(&wiped_word, 0);
    recording_process = getpid();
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

void vms_os_release(void *start, size_t committed, size_t reserved)
{
    munmap(start, reserved > committed ? reserved : committed);
}

bool vms_os_replace_with_zeros(void *start, size_t size)
{
    return map_private(start, size, PROT_READ | PROT_WRITE) != NULL;
}

bool vms_os_is_mapped(uint64_t start, uint64_t size)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool mapped = msync(vms_undisguised(start), size, MS_ASYNC) == 0 || errno != ENOMEM;
    pthread_setcancelstate(cancel_state, NULL);
    return mapped;
}

static size_t mask_size(void)
{
    return sizeof(sigset_t) < sizeof(uint64_t) ? sizeof(sigset_t) : sizeof(uint64_t);
}

uint64_t vms_os_block_signals(void)
{
    sigset_t all, old;
    uint64_t mask = 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    memcpy(&mask, &old, mask_size());
    return mask;
}

void vms_os_restore_signals(uint64_t mask)
{
    sigset_t old;
    sigemptyset(&old);
    memcpy(&old, &mask, mask_size());
    pthread_sigmask(SIG_SETMASK, &old, NULL);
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
bool vms_os_watch_thread_exit(void)
{
    return true;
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

int64_t vms_os_measure_clock_offset(void)
{
    return 0;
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
