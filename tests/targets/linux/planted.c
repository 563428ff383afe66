/* Usage: planted CAUSE [SECONDS]
 * Grows by one planted cause, or only seems to. The warm-ups and cycles are sized for a look of that many seconds. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum { KIB = 1 << 10, MIB = 1 << 20, STEPS_IN_A_LOOK = 300, LOOKS = 4, MOST_STEPS = STEPS_IN_A_LOOK * LOOKS };
enum { STEP_BYTES = 64 * KIB, ALL_BYTES = MOST_STEPS * STEP_BYTES };

static void *volatile list;
static char globals[ALL_BYTES];
static char *volatile pool;

static void *filled(void *memory, size_t size)
{
    if (!memory || memory == MAP_FAILED)
        exit(EXIT_FAILURE);
    memset(memory, 1, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
    return memory;
}

static char *map(size_t size, int sharing)
{
    char *memory = filled(mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0), 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

APART static void keep_record(int step)
{
    (void)step;
    for (int i = 0; i < 64; i++) {
        void **record = filled(malloc(1000), 1000);
        *record = list;
        list = (void *)record;
    }
}

APART static void lose_record(int step)
{
    (void)step;
    for (int i = 0; i < 64; i++)
        filled(malloc(1000), 1000);
}

APART static void keep_slab(int step)
{
    if (step % 10)
        return;
    void **slab = filled(malloc(MIB), MIB);
    *slab = list;
    list = (void *)slab;
}

/* A small block that stays keeps each hole from joining the next, and each round's blocks are too large for the holes.
 */
APART static void leave_holes(int step)
{
    static void *pins[MOST_STEPS];
    size_t size = 60 * KIB + (size_t)step * 32;
    void *buffer = filled(malloc(size), size);
    if (!step)
        mallopt(M_MMAP_THRESHOLD, MIB);
    /* Too large for any hole, so it comes after the buffer, and then it shrinks in place. */
    pins[step] = realloc(filled(malloc(size + 16), 0), 16);
    pool = pins[step];
    free(buffer);
}

APART static void map_buffer(int step)
{
    (void)step;
    filled(map(STEP_BYTES, MAP_PRIVATE), STEP_BYTES);
}

static void touch(char *memory, int step)
{
    filled(memory + (size_t)step * STEP_BYTES, STEP_BYTES);
}

APART static void fill_pool(int step)
{
    if (!step)
        pool = map(ALL_BYTES, MAP_PRIVATE);
    touch(pool, step);
}

APART static void fill_table(int step)
{
    if (!step)
        pool = filled(calloc(1, ALL_BYTES), 0);
    touch(pool, step);
}

static void fill_shared(int step)
{
    if (!step)
        pool = map(ALL_BYTES, MAP_SHARED);
    touch(pool, step);
}

static void fill_globals(int step)
{
    touch(globals, step);
}

static void *use_stack(void *unused)
{
    char frame[8 * KIB];
    filled(frame, sizeof frame);
    return unused;
}

static void leave_thread(int step)
{
    (void)step;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)256 * KIB);
    for (int i = 0; i < 2; i++)
        pthread_create(&(pthread_t){0}, &attributes, use_stack, NULL);
    pthread_attr_destroy(&attributes);
}

static pid_t start_child(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return child;
}

static void copy_pages(int step)
{
    static int is_child;
    if (!step) {
        pool = filled(map(ALL_BYTES, MAP_PRIVATE), ALL_BYTES);
        for (int i = 0; i < 2 && !is_child; i++)
            is_child = start_child() == 0;
    }
    if (is_child)
        touch(pool, step);
}

static void add_helper(int step)
{
    if (step % 20 || start_child() != 0)
        return;
    filled(map(MIB, MAP_PRIVATE), MIB);
    for (;;)
        pause();
}

/* Only the second helper leaks, and short-lived ones come and go. */
static void leak_in_helper(int step)
{
    static int number;
    if (!step) {
        signal(SIGCHLD, SIG_IGN);
        number = start_child() == 0 ? 1 : start_child() == 0 ? 2 : 0;
    }
    if (number == 2)
        keep_record(step);
    if (!number && step % 50 == 25 && start_child() == 0) {
        usleep(100000);
        _exit(EXIT_SUCCESS);
    }
}

static void leave_memfd(int step)
{
    static char frame[4 * STEP_BYTES];
    if (step % 4 == 0 && write(memfd_create("frame", 0), frame, sizeof frame) < 0)
        exit(EXIT_FAILURE);
}

APART static void put_in_cache(size_t slot)
{
    static void *slots[4096];
    free(slots[slot % 4096]);
    slots[slot % 4096] = filled(malloc(2000), 2000);
}

static void turn_full_cache(int step)
{
    static size_t next;
    for (int i = 0; i < (step ? 64 : 4096); i++)
        put_in_cache(next++);
}

static void fill_cache_early(int step)
{
    for (int i = 0; i < 4096 * 3 / STEPS_IN_A_LOOK; i++)
        put_in_cache((size_t)step * 4096 * 3 / STEPS_IN_A_LOOK + (size_t)i);
}

/* Random keys find fewer and fewer empty slots. */
static void warm_up(int step)
{
    (void)step;
    static unsigned seed = 1;
    for (int i = 0; i < 4096 * 3 / STEPS_IN_A_LOOK; i++)
        put_in_cache((size_t)rand_r(&seed));
}

static void collect_garbage(int step)
{
    enum { CYCLE = 70 };
    if (!step)
        pool = map(ALL_BYTES, MAP_PRIVATE);
    if (step % CYCLE == 0)
        madvise(pool, ALL_BYTES, MADV_DONTNEED);
    for (int i = 0; i < 4; i++)
        touch(pool, step % CYCLE * 4 + i);
}

static void leak_under_cycles(int step)
{
    collect_garbage(step);
    keep_record(step);
    keep_record(step);
}

static void grow_when_large(int step)
{
    for (int i = 0; i < (step ? 1 : (1 << 20) / 64); i++)
        keep_record(step);
}

static void idle(int step)
{
    (void)step;
}

static const struct {
    const char *name;
    void (*step)(int step);
} causes[] = {
    {"held", keep_record},
    {"lost", lose_record},
    {"slabs", keep_slab},
    {"holes", leave_holes},
    {"mappings", map_buffer},
    {"pool", fill_pool},
    {"table", fill_table},
    {"shared", fill_shared},
    {"globals", fill_globals},
    {"threads", leave_thread},
    {"copies", copy_pages},
    {"helpers", add_helper},
    {"helper", leak_in_helper},
    {"memfds", leave_memfd},
    {"full-cache", turn_full_cache},
    {"early-cache", fill_cache_early},
    {"warm-up", warm_up},
    {"cycles", collect_garbage},
    {"hidden", leak_under_cycles},
    {"idle", idle},
    {"large", grow_when_large},
};

static void sleep_until(double seconds, const struct timespec *start)
{
    long long ns = start->tv_nsec + (long long)(seconds * 1e9);
    struct timespec end = {start->tv_sec + ns / 1000000000, ns % 1000000000};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) != 0) {
    }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof causes / sizeof *causes; i++) {
        if (strcmp(argv[1], causes[i].name) != 0)
            continue;
        double look = argc > 2 ? strtod(argv[2], NULL) : 30;
        pid_t self = getpid();
        causes[i].step(0);
        if (getpid() == self)
            dprintf(STDOUT_FILENO, "ready %d\n", self);
        struct timespec start;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int step = 1; step < MOST_STEPS; step++) {
            sleep_until(look * step / STEPS_IN_A_LOOK, &start);
            causes[i].step(step);
        }
        return EXIT_SUCCESS;
    }
    return EXIT_FAILURE;
}
