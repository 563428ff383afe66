/* Uses what differs between versions of glibc: arenas, caches, separately mapped blocks and the guards of stacks. */
#include <gnu/libc-version.h>
#include <malloc.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/targets/linux/arenas.h"
#include "tests/targets/recorded.h"

enum { SIZES = 64, EACH_SIZE = 20, KEPT_EACH = 1000, THREAD_HEAP = 64 << 20 };

static void *volatile kept[(2 * ARENAS_THREADS + 1) * KEPT_EACH + ARENAS_LARGE_BLOCKS];
static size_t kept_count, kept_bytes;
static sem_t is_done;

/* Without stdio's buffers, which are blocks. */
static void say(const char *word, size_t first, size_t second)
{
    char line[80];
    int length = snprintf(line, sizeof line, "%s %zu %zu\n", word, first, second);
    REQUIRE(write(STDOUT_FILENO, line, (size_t)length) == length);
}

static void keep(size_t size)
{
    void *block = memset(used(malloc(size)), 0, size);
    kept[kept_count++] = block;
    kept_bytes += malloc_usable_size(block);
}

/* The only copy of its address stays in the unused part of the stack. */
SEPARATE static void lose(void)
{
    void *volatile far_down[8192];
    far_down[0] = calloc(1, ARENAS_LOST_SIZE);
    used((void *)far_down);
}

/* Leaves every bin of the thread's cache full. */
SEPARATE static void fill(void)
{
    void *doomed[SIZES * EACH_SIZE];
    for (size_t i = 0; i < KEPT_EACH; i++)
        keep(100);
    lose();
    for (size_t i = 0; i < SIZES * EACH_SIZE; i++)
        doomed[i] = used(malloc(24 + i % SIZES * 16));
    for (size_t i = 0; i < SIZES * EACH_SIZE; i++)
        free(doomed[i]);
}

SEPARATE static void use_stack(size_t size)
{
    used(memset(__builtin_alloca(size), 0, size));
}

static void *work(void *stack_use)
{
    use_stack((size_t)stack_use + 1);
    fill();
    use_stack(32 << 10);
    if (stack_use)
        say("thread", (size_t)__builtin_frame_address(0), (size_t)kept[kept_count - 1]);
    sem_post(&is_done);
    while (stack_use)
        pause();
    return NULL;
}

static void play_large(char **arguments)
{
    (void)arguments;
    for (size_t i = 0; i < ARENAS_LARGE_BLOCKS; i++)
        keep(ARENAS_LARGE_SIZE);
    say("kept", kept_count, kept_bytes);
}

/* Each thread loses one block. They run one at a time, and are joined last so that each has a stack of its own. */
static void play_threads(char **arguments)
{
    pthread_t threads[2 * ARENAS_THREADS];
    REQUIRE(sem_init(&is_done, 0, 0) == 0);
    fill();
    for (size_t i = 0; i < 2 * ARENAS_THREADS; i++) {
        threads[i] = start_thread(work, (void *)(i < ARENAS_THREADS ? (i + 1) * ARENAS_STACK_USE : 0));
        REQUIRE(sem_wait(&is_done) == 0);
    }
    for (size_t i = ARENAS_THREADS; i < 2 * ARENAS_THREADS; i++)
        pthread_join(threads[i], NULL);
    play_large(arguments);
    use_stack(32 << 10);
}

/* Before version 2.42 its cache is all zeros, and so is its block, which has the same size. */
static void *keep_zeros(void *unused)
{
    static __thread void *volatile own;
    keep(640);
    own = kept[kept_count - 1];
    sem_post(&is_done);
    while (own)
        pause();
    return unused;
}

static void play_one_arena(char **arguments)
{
    (void)arguments;
    REQUIRE(mallopt(M_ARENA_MAX, 1) && sem_init(&is_done, 0, 0) == 0);
    for (size_t i = 0; i < ARENAS_THREADS; i++) {
        start_thread(keep_zeros, NULL);
        REQUIRE(sem_wait(&is_done) == 0);
        say("block", (size_t)kept[i], 0);
    }
}

/* Stacks as glibc maps them since version 2.42, where the kernel allows it. */
static void play_merged_stacks(char **arguments)
{
    (void)arguments;
    enum { STACK = (ARENAS_THREADS + 1) * ARENAS_STACK_USE, GUARD_INSTALL = 102 };
    size_t page = (size_t)getpagesize();
    char *all = mmap(NULL, ARENAS_THREADS * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(all != MAP_FAILED && madvise(all, ARENAS_THREADS * STACK, MADV_NOHUGEPAGE) == 0);
    for (size_t i = 0; i < ARENAS_THREADS; i++) {
        char *stack = all + i * STACK;
        REQUIRE(madvise(stack, page, GUARD_INSTALL) == 0 || mprotect(stack, page, PROT_NONE) == 0);
        memset(stack + page, 1, (i + 1) * ARENAS_STACK_USE);
        say("stack", (size_t)stack + page, STACK - page);
    }
}

static void *allocate(void *unused)
{
    return unused ? NULL : used(malloc(1));
}

/* Maps memory just below a thread's heap, with the flags that make the kernel merge the two. */
static void play_neighbour(char **arguments)
{
    (void)arguments;
    char *block;
    pthread_join(start_thread(allocate, NULL), (void **)&block);
    char *heap = block - (uintptr_t)block % THREAD_HEAP, *below = heap - ARENAS_NEIGHBOUR_SIZE;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    flags |= strverscmp(gnu_get_libc_version(), "2.37") < 0 ? MAP_NORESERVE : 0;
    REQUIRE(mmap(below, ARENAS_NEIGHBOUR_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0) == below);
    memset(below, 1, ARENAS_NEIGHBOUR_SIZE / 2);
    say("heap", (size_t)heap, 0);
}

/* Each of the scenes below rewrites one of the allocator's records, as a later version might keep it. */
static void replace_word(uintptr_t *at, const void *end, uintptr_t old, uintptr_t new)
{
    while (at < (const uintptr_t *)end && *at != old)
        at++;
    REQUIRE(at < (const uintptr_t *)end);
    *at = new;
}

static char *heap_start;

/* The head of a list is encoded, in a way that leaves it unaligned. */
static void play_other_cache(char **arguments)
{
    (void)arguments;
    void *block = used(malloc(200));
    uintptr_t address = (uintptr_t)used(block);
    free(block);
    replace_word((uintptr_t *)heap_start, sbrk(0), address, address ^ UINT64_C(0x5a5a5a5a5a5a5a5a));
}

/* Links are encoded in another way. */
static void play_other_links(char **arguments)
{
    (void)arguments;
    void *first = used(malloc(200)), *second = used(malloc(200));
    volatile uintptr_t *link = used(second);
    free(first);
    free(second);
    *link = ~*link;
}

/* The header of a mapped chunk has another flag. */
static void play_other_mappings(char **arguments)
{
    play_large(arguments);
    ((volatile size_t *)kept[0])[-1] |= 8;
}

/* A free chunk links to the first bin, and the arena's link to itself, after the last, has moved. */
static void play_other_arena(char **arguments)
{
    (void)arguments;
    void *block = used(malloc(5000));
    uintptr_t *volatile *link = used(block);
    keep(5000);
    free(block);
    uintptr_t *next = *link + 2 + 2 * 127 + 2;
    REQUIRE((uintptr_t)*link - *next <= 96);
    next[1] = next[0];
    next[0] = 0;
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"threads", play_threads},         {"large", play_large},
                                          {"one_arena", play_one_arena},     {"merged_stacks", play_merged_stacks},
                                          {"neighbour", play_neighbour},     {"other_cache", play_other_cache},
                                          {"other_links", play_other_links}, {"other_mappings", play_other_mappings},
                                          {"other_arena", play_other_arena}, {0}};
    heap_start = sbrk(0);
    if (argc > 1 && strncmp(argv[1], "other", strlen("other")) == 0)
        free(used(malloc(1)));
    return play_scene(scenes, argv);
}
