/* Maps memory in every way. Usage: mapper SCENE */
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/targets/recorded.h"

enum { RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, MIB = 1 << 20 };
static size_t page;

static char *checked(void *start)
{
    REQUIRE(used(start) != MAP_FAILED);
    return start;
}

#define MAPPER(name, protection, flags)                                                            \
    SEPARATE static char *name(void *at, size_t pages)                                             \
    {                                                                                              \
        return checked(mmap(at, pages * page, protection, (flags) | (at ? MAP_FIXED : 0), -1, 0)); \
    }

MAPPER(whole, RW, ANONYMOUS)
MAPPER(holed, RW, ANONYMOUS)
MAPPER(unmapped, RW, ANONYMOUS)
MAPPER(covered, RW, ANONYMOUS)
MAPPER(outgrown, RW, ANONYMOUS)
MAPPER(shared, RW, MAP_SHARED | MAP_ANONYMOUS)
MAPPER(reserved, PROT_NONE, ANONYMOUS)

SEPARATE static char *one_byte(void)
{
    return checked(mmap64(NULL, 1, PROT_READ, ANONYMOUS, -1, 0));
}

SEPARATE static char *of_a_file(void *at)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    return checked(mmap(at, page, PROT_READ, MAP_PRIVATE | (at ? MAP_FIXED : 0), fd, 0));
}

SEPARATE static char *remapped(void *old, size_t old_pages, size_t pages)
{
    return checked(mremap(old, old_pages * page, pages * page, MREMAP_MAYMOVE));
}

SEPARATE static void committed(char *start, size_t pages)
{
    REQUIRE(mprotect(start, pages * page, RW) == 0);
}

HOLDER(large_block, 32 * MIB)
HOLDER(small_block, 1000)

static void kinds(char **arguments)
{
    (void)arguments;
    char *start = whole(NULL, 3);
    REQUIRE(munmap(start + 1, page) != 0);
    REQUIRE(mremap(start, 3 * page, (size_t)1 << 60, MREMAP_MAYMOVE) == MAP_FAILED);
    REQUIRE(mprotect(start, page, PROT_READ) == 0);
    start = holed(NULL, 10);
    REQUIRE(munmap(start + 2 * page, page + 1) == 0 && munmap(start + 9 * page, page) == 0);
    REQUIRE(munmap(unmapped(NULL, 4), 4 * page) == 0);
    of_a_file(covered(NULL, 5));
    remapped(of_a_file(NULL), 1, 2);
    remapped(outgrown(NULL, 2), 2, 300);
    shared(NULL, 6);
    one_byte();
    start = reserved(NULL, 1000);
    committed(start + 10 * page, 20);
    REQUIRE(mprotect(start + 10 * page, 5 * page, PROT_NONE) == 0);
    large_block();
}

/* Prints a letter for each page of a window: whose it should be, or '.' if it should not count. */
static void at_random(char **arguments)
{
    (void)arguments;
    enum { PAGES = 400, CHANGES = 3000, LONGEST = 12 };
    static char owners[PAGES + 1];
    char *window = reserved(NULL, PAGES);
    memset(owners, '.', PAGES);
    uint32_t random = 1;
    for (int i = 0; i < CHANGES; i++) {
        random = random * 1664525 + 1013904223;
        size_t count = 1 + (random >> 8) % LONGEST, first = (random >> 14) % (PAGES - count);
        char *start = window + first * page, owner = "wh.c"[random >> 30];
        if (owner == 'c')
            committed(start, count);
        else if (owner != '.')
            (owner == 'w' ? whole : holed)(start, count);
        else if (i % 2)
            REQUIRE(mprotect(start, count * page, PROT_NONE) == 0);
        else
            REQUIRE(munmap(start, count * page) == 0 && reserved(start, count));
        for (size_t at = first; at < first + count; at++)
            if (owner != 'c' || owners[at] == '.')
                owners[at] = owner;
    }
    dprintf(STDOUT_FILENO, "window %jx\nowners %s\n", (uintmax_t)(uintptr_t)window, owners);
}

static atomic_int started;

/* It has 64 pages at every instant, in pieces that keep changing. */
static void *patch(void *unused)
{
    char *start = covered(NULL, 64);
    started++;
    for (size_t i = 0;; i += 7)
        covered(start + i % 60 * page, 1 + i % 4);
    return unused;
}

/* It has one mapping at every instant, often at an address that another thread has just given up. */
static void *move(void *unused)
{
    char *start = remapped(outgrown(NULL, 1), 1, 1);
    started++;
    for (;;)
        start = remapped(remapped(start, 1, 9), 9, 1);
    return unused;
}

static void *map_and_unmap(void *unused)
{
    for (;;)
        REQUIRE(munmap(unmapped(NULL, 8), 8 * page) == 0);
    return unused;
}

static void restless(char **arguments)
{
    (void)arguments;
    start_thread(patch, NULL);
    start_thread(move, NULL);
    start_thread(map_and_unmap, NULL);
    while (started < 2)
        sched_yield();
}

/* The hooks miss the end of a mapping, and the allocator is likely to get its address. */
static void reused(char **arguments)
{
    (void)arguments;
    char *start = unmapped(NULL, 32 * MIB / page + 1);
    REQUIRE(syscall(SYS_munmap, start, 32 * MIB + page) == 0);
    dprintf(STDOUT_FILENO, "reused %d\n", (uintptr_t)large_block() - (uintptr_t)start < 32 * MIB);
}

static void later(char **arguments)
{
    (void)arguments;
    pause_at("waiting");
    whole(NULL, 1);
    whole(NULL, 1);
}

static void *fill_stack(void *unused)
{
    char room[2 * MIB];
    used(memset(room, 1, sizeof room));
    started++;
    pause();
    return unused;
}

/* 32 MiB of blocks, 8 that are free between others, 16 of mappings, 2 of stack, and 4 that it gets unseen. */
static void footprint(char **arguments)
{
    (void)arguments;
    enum { FREED = 8 * MIB / 1000 };
    static void *freed[FREED];
    used(memset(large_block(), 1, 32 * MIB));
    for (size_t i = 0; i < FREED; i++)
        freed[i] = used(memset(small_block(), 1, 1000));
    small_block();
    for (size_t i = 0; i < FREED; i++)
        free(freed[i]);
    /* Gaps keep the kernel from merging neighbours. */
    size_t pages = MIB / page;
    char *room = reserved(NULL, 200 * pages);
    used(memset(whole(room + MIB, 100 * pages), 1, 16 * MIB));
    REQUIRE(syscall(SYS_mprotect, room + 150 * MIB, (size_t)4 * MIB, (long)RW) == 0);
    used(memset(room + 150 * MIB, 1, 4 * MIB));
    start_thread(fill_stack, NULL);
    while (!started)
        sched_yield();
}

/* Reads 8 MiB of a file that has not reached the disk, and changes 2 MiB of its own copy. */
static void new_file(char **arguments)
{
    (void)arguments;
    static const char block[4096];
    FILE *file = fopen("new-file", "w+");
    REQUIRE(file);
    for (size_t written = 0; written < 8 * MIB; written += sizeof block)
        REQUIRE(write(fileno(file), block, sizeof block) == sizeof block);
    char *memory = mmap(NULL, 8 * MIB, RW, MAP_PRIVATE, fileno(file), 0);
    REQUIRE(memory != MAP_FAILED && !memchr(memory, 1, 8 * MIB));
    used(memset(memory, 1, 2 * MIB));
    fclose(file);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        {"kinds", kinds}, {"new-file", new_file}, {"at-random", at_random}, {"restless", restless},
        {"later", later}, {"reused", reused},     {"footprint", footprint}, {0}};
    page = (size_t)getpagesize();
    return play_scene(scenes, argv);
}
