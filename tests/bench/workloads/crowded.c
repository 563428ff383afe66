/* Holds blocks from 4096 stacks, and mappings that cannot merge. Then it prints "ready PID" and waits for its input to
 * close. Usage: crowded BLOCKS MAPPINGS */
#include <sys/mman.h>

#include "tests/bench/workloads/paths.h"

int main(int argc, char **argv)
{
    static void *volatile newest;
    REQUIRE(argc == 3);
    size_t blocks = strtoul(argv[1], NULL, 10), mappings = strtoul(argv[2], NULL, 10);
    for (size_t i = 0; i < blocks; i++) {
        unsigned path = (i * 2654435761U >> 8) % PATHS;
        newest = descend(path, 16 + path % 8 * 16);
    }
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < mappings; i++) {
        char *pages = mmap(NULL, (1 + i % 7) * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        REQUIRE(pages != MAP_FAILED);
        *pages = 1;
        REQUIRE(i % 2 == 0 || mprotect(pages, (1 + i % 7) * page, PROT_READ) == 0);
    }
    pause_at("ready");
    return newest ? EXIT_SUCCESS : EXIT_FAILURE;
}
