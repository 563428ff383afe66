/* Lays out memory whose footprint is easy to misread, prints "ready", and waits for the end of its input. */
#include <fcntl.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

enum { MIB = 1 << 20, BLOCK = 32 << 10, BLOCKS = 1024, CHILDREN = 3, SHARED = 16 * MIB, POOL = 32 * MIB };

static char *volatile blocks[16 * BLOCKS];

static char *filled(void *memory, size_t size)
{
    if (!memory || memory == MAP_FAILED)
        abort();
    return memset(memory, 1, size);
}

static char *mapped(size_t size, int sharing)
{
    return filled(mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0), size);
}

static void say(const char *text)
{
    puts(text);
    fflush(stdout);
}

/* Each byte that it gets makes it copy an eighth of the inherited heap. It answers with a byte, and once at first. */
static void serve(char *shared, int orders, int answers)
{
    filled(shared, SHARED);
    char byte = 0;
    for (int done = 0; write(answers, &byte, 1) == 1 && read(orders, &byte, 1) == 1;)
        for (int end = done + BLOCKS / 8; done < end && done < BLOCKS; done++)
            memset(blocks[done], 2, BLOCK);
    _exit(0);
}

/* 32 MiB of heap and 16 MiB of shared memory, in four processes. Each line of input has the children copy 4 MiB each.
 */
static void prefork(void)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = filled(malloc(BLOCK), BLOCK);
    char *shared = mapped(SHARED, MAP_SHARED), byte = 0;
    int orders[CHILDREN][2], answers[2];
    if (pipe(answers))
        abort();
    for (int i = 0; i < CHILDREN; i++) {
        if (pipe(orders[i]))
            abort();
        if (!fork()) {
            close(orders[i][1]);
            serve(shared, orders[i][0], answers[1]);
        }
    }
    for (int round = 0;; round++) {
        for (int i = 0; i < CHILDREN; i++)
            if ((round && write(orders[i][1], &byte, 1) != 1) || read(answers[0], &byte, 1) != 1)
                abort();
        printf("ready %d\n", round);
        fflush(stdout);
        if (getchar() == EOF)
            exit(0);
    }
}

/* The kernel merges the pool with the blocks on either side. */
static void pool(void)
{
    blocks[0] = filled(malloc(MIB), MIB);
    blocks[1] = mapped(POOL, MAP_PRIVATE);
    blocks[2] = filled(malloc(MIB), MIB);
}

/* 32 MiB in small blocks, of which one in 128 survives. */
static void fragment(void)
{
    for (int i = 0; i < 16 * BLOCKS; i++)
        blocks[i] = filled(malloc(BLOCK / 16), BLOCK / 16);
    for (int i = 0; i < 16 * BLOCKS; i++) {
        if (i % 128 != 127) {
            free(blocks[i]);
            blocks[i] = NULL;
        }
    }
}

/* The pool in hugetlb pages. `kind` is one of those below, or the path of a file on hugetlbfs. */
static void map_huge_pages(const char *kind, int sharing)
{
    bool is_anonymous = !strcmp(kind, "anonymous");
    if (!strcmp(kind, "sysv")) {
        int id = shmget(IPC_PRIVATE, POOL, SHM_HUGETLB | 0600);
        filled(shmat(id, NULL, 0), POOL);
        shmctl(id, IPC_RMID, NULL);
        return;
    }
    int fd = is_anonymous             ? -1
             : !strcmp(kind, "memfd") ? memfd_create("pool", MFD_HUGETLB)
                                      : open(kind, O_RDWR | O_CREAT, 0600);
    if (!is_anonymous && ftruncate(fd, POOL))
        abort();
    int flags = sharing | (is_anonymous ? MAP_ANONYMOUS | MAP_HUGETLB : 0);
    filled(mmap(NULL, POOL, PROT_READ | PROT_WRITE, flags, fd, 0), POOL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    say("started");
    if (!strcmp(mode, "prefork"))
        prefork();
    if (!strcmp(mode, "pool"))
        pool();
    if (!strcmp(mode, "sbrk"))
        blocks[0] = filled(sbrk(POOL), POOL);
    if (!strcmp(mode, "lazy"))
        madvise(mapped(POOL, MAP_PRIVATE), POOL, MADV_FREE);
    if (!strcmp(mode, "huge") && argc > 3)
        map_huge_pages(argv[2], strcmp(argv[3], "shared") ? MAP_PRIVATE : MAP_SHARED);
    if (!strcmp(mode, "peak"))
        munmap(mapped(POOL, MAP_PRIVATE), POOL);
    if (!strcmp(mode, "heap"))
        blocks[0] = filled(malloc(POOL), POOL);
    if (!strcmp(mode, "fragment") || !strcmp(mode, "trim"))
        fragment();
    if (!strcmp(mode, "trim"))
        malloc_trim(0);
    say("ready");
    while (getchar() != EOF)
        continue;
}
