/* A program of its own, because vmagent may be signed so that nothing can inspect it or be loaded into it. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/doctor/expected.h"

/* Allocators give each thread an arena and a cache of its own. */
enum { THREADS = 4 };

static struct vms_expected expected;

/* Exported, so that its name survives stripping. */
void *allocate_known_block(size_t size);
__attribute__((noinline)) void *allocate_known_block(size_t size)
{
    void *block = malloc(size);
    if (!block)
        _exit(EXIT_FAILURE);
    memset(block, VMS_EXPECTED_BYTE, size);
    __asm__ volatile("" : : "r"(block) : "memory"); /* keeps the block, and this frame */
    return block;
}

/* Allocators keep each of these sizes in another way. */
static size_t size_of_block(size_t index)
{
    if (index < 2)
        return (3 << 20) + 1;
    return index < 40 ? 20000 : index < 1000 ? 1000 : 40;
}

/* macOS has no barriers. */
static void await_all_threads(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t arrival = PTHREAD_COND_INITIALIZER;
    static size_t arrivals;
    pthread_mutex_lock(&lock);
    size_t awaited = (arrivals++ / THREADS + 1) * THREADS;
    pthread_cond_broadcast(&arrival);
    while (arrivals < awaited) // NOLINT(bugprone-infinite-loop): the other threads change it
        pthread_cond_wait(&arrival, &lock);
    pthread_mutex_unlock(&lock);
}

/* Nothing is freed until all is allocated, so that no address is given out twice. */
static void fill_share_of_heap(size_t first)
{
    static void *doomed[VMS_EXPECTED_FREED_BLOCKS];
    for (size_t i = first; i < VMS_EXPECTED_BLOCKS; i += THREADS) {
        size_t size = size_of_block(i);
        expected.blocks[i] = (struct vms_known_block){(uintptr_t)allocate_known_block(size), size};
        if (i < VMS_EXPECTED_FREED_BLOCKS)
            doomed[i] = allocate_known_block(600);
    }
    await_all_threads();
    for (size_t i = first; i < VMS_EXPECTED_FREED_BLOCKS; i += THREADS) {
        expected.freed[i] = (uintptr_t)doomed[i];
        free(doomed[i]);
    }
    await_all_threads();
}

static void *run_thread(void *first_block)
{
    fill_share_of_heap((size_t)((struct vms_known_block *)first_block - expected.blocks));
    for (;;)
        pause();
    return NULL;
}

static void fill_heap(void)
{
    pthread_t thread;
    for (size_t i = 1; i < THREADS; i++)
        if (pthread_create(&thread, NULL, run_thread, &expected.blocks[i]) != 0)
            _exit(EXIT_FAILURE);
    fill_share_of_heap(0);
    for (size_t i = 0; i < VMS_EXPECTED_BLOCKS; i++)
        expected.bytes += expected.blocks[i].size;
}

__attribute__((noinline)) static void lose_block(void)
{
    expected.lost_inverted = ~(uint64_t)(uintptr_t)allocate_known_block(777); // NOLINT(clang-analyzer-unix.Malloc)
}

/* Later frames would take over the copies of the lost block's address that the calls left behind. */
__attribute__((noinline)) static void wipe_stack(void)
{
    char below[64 << 10];
    memset(below, 0, sizeof below);
    __asm__ volatile("" : : "r"(below) : "memory");
}

/* Between guards, so that the kernel joins it to no neighbour. */
static void fill_mapping(void)
{
    enum { GUARD = 64 << 10 };
    char *all = mmap(NULL, VMS_EXPECTED_MAPPING_SIZE + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (all == MAP_FAILED || mprotect(all + GUARD, VMS_EXPECTED_MAPPING_SIZE, PROT_READ | PROT_WRITE) != 0)
        _exit(EXIT_FAILURE);
    memset(all + GUARD, VMS_EXPECTED_BYTE, VMS_EXPECTED_WRITTEN_SIZE);
    expected.mapping = (uintptr_t)(all + GUARD);
}

static int tell_expected_and_wait(void)
{
    for (size_t done = 0; done < sizeof expected;) {
        ssize_t written = write(STDOUT_FILENO, (const char *)&expected + done, sizeof expected - done);
        if (written < 0)
            return EXIT_FAILURE;
        done += (size_t)written;
    }
    char byte;
    while (read(STDIN_FILENO, &byte, 1) > 0) {
    }
    return EXIT_SUCCESS;
}

/* Each writes to the memory, since a process is charged only for the pages that it has touched. */
static int share_with_child(void)
{
    char *shared = mmap(NULL, VMS_EXPECTED_SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    if (shared == MAP_FAILED)
        return EXIT_FAILURE;
    memset(shared, VMS_EXPECTED_BYTE, VMS_EXPECTED_SHARED_SIZE);
    pid_t child = fork();
    if (child != 0)
        return child > 0 && waitpid(child, NULL, 0) == child ? EXIT_SUCCESS : EXIT_FAILURE;
    memset(shared, ~VMS_EXPECTED_BYTE, VMS_EXPECTED_SHARED_SIZE);
    expected.sharer = (uint64_t)getpid();
    return tell_expected_and_wait();
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], VMS_EXPECTED_SHARE) == 0)
        return share_with_child();
    expected.code = (uintptr_t)allocate_known_block;
    expected.stack = (uintptr_t)__builtin_frame_address(0);
    lose_block();
    wipe_stack();
    fill_mapping();
    fill_heap();
    return tell_expected_and_wait();
}
