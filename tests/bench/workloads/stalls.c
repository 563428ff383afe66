/* Holds blocks as `hold` does, and goes on replacing a few and mapping memory until it gets a byte. Then it prints the
 * longest that one round took, in milliseconds, less any wait for a processor that the system reports.
 * Usage: stalls BLOCKS */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/bench/workloads/paths.h"

enum { REPLACED = 100, MAPPED = 1 << 20 };

static double queued_ms(int statistics)
{
    char text[100] = "", *rest;
    if (pread(statistics, text, sizeof text - 1, 0) <= 0)
        return 0;
    strtod(text, &rest);
    return strtod(rest, NULL) / 1e6;
}

/* A clock that stands still while the thread waits for a processor. */
static double own_ms(int statistics)
{
    for (;;) {
        double queued = queued_ms(statistics);
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (queued_ms(statistics) <= queued)
            return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6 - queued;
    }
}

static void *allocate(long number)
{
    unsigned path = (number * 2654435761U >> 8) % PATHS;
    return descend(path, 16 + path % 8 * 16);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long count = strtol(argv[1], NULL, 10), next = 0;
    REQUIRE(count > 0);
    void **blocks = calloc((size_t)count, sizeof *blocks);
    for (long i = 0; i < count; i++)
        blocks[i] = allocate(i);
    int statistics = open("/proc/self/schedstat", O_RDONLY);
    dprintf(STDOUT_FILENO, "ready %d\n", (int)getpid());
    double longest = 0;
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 1) == 0) {
        double start = own_ms(statistics);
        for (int i = 0; i < REPLACED; i++, next = (next + 1) % count) {
            free(blocks[next]);
            blocks[next] = allocate(next);
        }
        munmap(mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0), MAPPED);
        double took = own_ms(statistics) - start;
        longest = took > longest ? took : longest;
    }
    dprintf(STDOUT_FILENO, "longest %.3f\n", longest);
    return EXIT_SUCCESS;
}
