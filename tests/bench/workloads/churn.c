/* Allocates and frees flat out, from 4096 stacks chosen at random. Usage: churn PAIRS_PER_THREAD THREADS */
#include <stdint.h>

#include "tests/bench/workloads/paths.h"

enum { RING = 1024, MOST_THREADS = 64 };
static long pairs;

static void *work(void *seed)
{
    void *ring[RING] = {0};
    uint64_t random = UINT64_C(88172645463325252) + (uintptr_t)seed;
    for (long i = 0; i < pairs; i++) {
        random ^= random << 13;
        random ^= random >> 7;
        random ^= random << 17;
        unsigned path = random % PATHS;
        free(ring[i % RING]);
        char *block = descend(path, 16 + path % 16 * 16);
        block[0] = 1;
        ring[i % RING] = block;
    }
    for (int i = 0; i < RING; i++)
        free(ring[i]);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    pairs = strtol(argv[1], NULL, 10);
    long count = strtol(argv[2], NULL, 10);
    REQUIRE(count >= 1 && count <= MOST_THREADS);
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(work, (void *)i);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return EXIT_SUCCESS;
}
