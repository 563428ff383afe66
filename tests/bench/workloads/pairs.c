/* Allocates batches of blocks and has them freed by itself ("same"), by one other thread ("other"), or allocates and
 * frees each in new threads ("brief"). It waits for a byte after a hundredth of the work, and at its end.
 * Usage: pairs COUNT same|other|brief */
#include "tests/targets/recorded.h"

enum { BATCH = 20000 };
static void *blocks[BATCH];
static int orders[2], replies[2];

static void *allocate_all(void *unused)
{
    for (size_t i = 0; i < BATCH; i++)
        blocks[i] = used(malloc(16 + i % 7 * 16));
    return unused;
}

static void *free_all(void *unused)
{
    for (size_t i = 0; i < BATCH; i++)
        free(blocks[i]);
    return unused;
}

static void *free_on_order(void *unused)
{
    for (char byte; read(orders[0], &byte, 1) == 1;) {
        free_all(NULL);
        REQUIRE(write(replies[1], &byte, 1) == 1);
    }
    return unused;
}

static void run_batch(const char *mode)
{
    char byte = 0;
    if (strcmp(mode, "brief") == 0) {
        pthread_join(start_thread(allocate_all, NULL), NULL);
        pthread_join(start_thread(free_all, NULL), NULL);
        return;
    }
    allocate_all(NULL);
    if (strcmp(mode, "same") == 0)
        free_all(NULL);
    else
        REQUIRE(write(orders[1], &byte, 1) == 1 && read(replies[0], &byte, 1) == 1);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 && pipe(orders) == 0 && pipe(replies) == 0);
    start_thread(free_on_order, NULL);
    long batches = strtol(argv[1], NULL, 10) / BATCH;
    for (long i = 0; i < batches; i++) {
        if (i == batches / 100)
            pause_at("ready");
        run_batch(argv[2]);
    }
    pause_at("done");
    return EXIT_SUCCESS;
}
