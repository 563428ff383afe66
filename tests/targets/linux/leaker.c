/* Programs that lose known blocks, and keep others through every kind of root. Each ends without unwinding its stack,
 * so that a leak checker sees at its exit what a snapshot saw while it waited. */
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/targets/recorded.h"

struct node {
    struct node *next;
    uintptr_t payload[2];
};

static void *volatile in_data = (void *)&in_data;
static void *volatile in_bss[8];
static _Thread_local void *volatile in_thread_storage;
static sem_t started;

/* Cleared, since what a block held in an earlier life would still count. */
static inline __attribute__((always_inline)) void *cleared(size_t size)
{
    void *block = malloc(size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): one block is empty on purpose
    return used(memset(used(block), 0, size));
}

#define MAKER(name, size)            \
    SEPARATE static void *name(void) \
    {                                \
        return cleared(size);        \
    }

MAKER(lose_plain, 100)
MAKER(lose_large, 300000)
MAKER(lose_empty, 0)
MAKER(lose_before_free_chunk, 24)
MAKER(lose_behind_freed, 56)
MAKER(lose_in_ended_thread, 72)
MAKER(lose_below_stack_pointer, 88)
MAKER(lose_list_head, sizeof(struct node))
MAKER(lose_list_tail, sizeof(struct node))
MAKER(lose_cycle, sizeof(struct node))
MAKER(keep_between_free_chunks, 5000)
MAKER(keep_in_data, 1000)
MAKER(keep_in_bss, 1016)
MAKER(keep_by_its_middle, 1032)
MAKER(keep_on_stack, 1048)
MAKER(keep_in_thread_storage, 1064)
MAKER(keep_in_mapping, 1080)
MAKER(keep_in_large_block, 1096)
MAKER(keep_large, 200000)
MAKER(keep_in_register, 1112)

/* Overwrites the copies of pointers that calls have left below the stack pointer. */
SEPARATE static void scrub(void)
{
    char junk[16 << 10];
    used(memset(junk, 0, sizeof junk));
}

SEPARATE static void lose_deep(void)
{
    void *volatile far_down[4096];
    far_down[0] = lose_below_stack_pointer();
    used((void *)far_down);
}

SEPARATE static void lose_structures(void)
{
    struct node *node = lose_list_head();
    for (int i = 0; i < 9; i++)
        node = node->next = lose_list_tail();
    struct node *first = lose_cycle(), *second = lose_cycle(), *third = lose_cycle();
    first->next = second;
    second->next = third;
    third->next = first;
    used(first);
}

/* Only a free chunk still points to one block, and only the arena's links point into the end of another. */
SEPARATE static void lose_near_free_chunks(void)
{
    void **freed = cleared(3000);
    freed[20] = lose_behind_freed();
    lose_before_free_chunk();
    void *neighbour = cleared(5000);
    in_bss[1] = keep_between_free_chunks();
    free(used(neighbour));
    free(used(freed));
}

SEPARATE static void keep_blocks(void)
{
    in_data = keep_in_data();
    in_bss[2] = keep_in_bss();
    in_bss[3] = (char *)keep_by_its_middle() + 500;
    in_thread_storage = keep_in_thread_storage();
    void **mapping = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    mapping[70000] = keep_in_mapping();
    void **large = in_bss[4] = keep_large();
    large[20000] = keep_in_large_block();
}

static void *end_soon(void *unused)
{
    lose_in_ended_thread();
    return unused;
}

static void *wait_holding(void *unused)
{
    void *volatile on_stack = keep_on_stack();
    in_thread_storage = keep_in_thread_storage();
    sem_post(&started);
    while (on_stack)
        pause();
    return unused;
}

static void finish(void)
{
    pause_at("ready");
    _exit(0);
}

static void play_known(char **arguments)
{
    (void)arguments;
    void *volatile on_stack = keep_on_stack();
    keep_blocks();
    for (int i = 0; i < 5; i++)
        lose_plain();
    lose_large();
    lose_empty();
    lose_structures();
    sem_init(&started, 0, 0);
    start_thread(wait_holding, NULL);
    sem_wait(&started);
    pthread_join(start_thread(end_soon, NULL), NULL);
    lose_near_free_chunks();
    lose_deep();
    scrub();
    finish();
    used(on_stack);
}

/* A random graph, most of which hangs from one root. */
static void play_graph(char **arguments)
{
    size_t count = strtoul(arguments[0], NULL, 10), bytes = count * sizeof(void *);
    void ***nodes = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(nodes != MAP_FAILED);
    unsigned seed = 1;
    for (size_t i = 0; i < count; i++)
        nodes[i] = cleared(16 + (size_t)rand_r(&seed) % 100);
    /* Links lead only to later nodes: which block of a cycle is the lost one depends on the allocator. */
    for (size_t i = 0; i + 1 < count; i++)
        for (int link = 0; link < 2; link++)
            if (rand_r(&seed) % 8)
                nodes[i][link] = nodes[i + 1 + (size_t)rand_r(&seed) % (count - i - 1) % 50];
    for (size_t i = 0; i < 8; i++)
        in_bss[i] = nodes[count / 2 + i];
    munmap(nodes, bytes);
    scrub();
    finish();
}

SEPARATE static uintptr_t hidden_block(void)
{
    return ~(uintptr_t)keep_in_register();
}

static void play_register(char **arguments)
{
    (void)arguments;
    uintptr_t hidden = hidden_block();
    scrub();
    dprintf(STDOUT_FILENO, "ready %d\n", (int)getpid());
    for (uintptr_t block = ~hidden;;) {
        __asm__ volatile("" : "+r"(block));
    }
}

/* Never loses a block, though it is nearly always in the allocator. */
static void *churn(void *slots)
{
    void *volatile *held = slots;
    for (unsigned seed = (unsigned)(uintptr_t)slots;;) {
        seed = seed * 1103515245 + 12345; /* rand_r would be one more call into the C library */
        size_t slot = (seed >> 8) % 512, size = 1 + (seed >> 17) % (slot % 8 ? 100 : 3000);
        if (slot % 2) {
            held[slot] = realloc(held[slot], size);
        } else {
            free(held[slot]);
            held[slot] = malloc(size);
        }
    }
    return NULL;
}

static void play_busy(char **arguments)
{
    (void)arguments;
    static void *slots[2][512];
    lose_plain();
    scrub();
    start_thread(churn, slots[0]);
    start_thread(churn, slots[1]);
}

/* The child's new block hangs from one that it inherited. */
static void play_forked(char **arguments)
{
    (void)arguments;
    in_bss[0] = keep_in_bss();
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
    *(void **)in_bss[0] = keep_in_data();
    scrub();
}

/* Far more than could be read, nearly all of it never touched. */
static void play_sparse(char **arguments)
{
    (void)arguments;
    size_t size = (size_t)16 << 30;
    void **mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    mapping[size / sizeof *mapping / 2] = keep_in_mapping();
    REQUIRE(mprotect(mapping, size, PROT_NONE) == 0);
    scrub();
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"known", play_known},
                                          {"graph", play_graph},
                                          {"register", play_register},
                                          {"busy", play_busy},
                                          {"forked", play_forked},
                                          {"sparse", play_sparse},
                                          {0}};
    return play_scene(scenes, argv);
}
