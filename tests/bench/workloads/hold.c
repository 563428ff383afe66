/* Holds blocks from 4096 stacks, of SIZE bytes each or else of 16 to 128. Then it prints "ready PID" and waits for its
 * input to close. Usage: hold BLOCKS [SIZE] */
#include "tests/bench/workloads/paths.h"

int main(int argc, char **argv)
{
    static void *volatile newest;
    REQUIRE(argc > 1);
    long count = strtol(argv[1], NULL, 10);
    size_t size = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    for (long i = 0; i < count; i++) {
        unsigned path = (i * 2654435761U >> 8) % PATHS;
        void **block = descend(path, size ? size : 16 + path % 8 * 16);
        REQUIRE(block);
        *block = newest;
        newest = block;
    }
    pause_at("ready");
    return EXIT_SUCCESS;
}
