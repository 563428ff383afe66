/* Makes one-page mappings that cannot merge, prints "ready PID" and waits for its input to close. Usage: maps COUNT */
#include <sys/mman.h>

#include "tests/targets/recorded.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    size_t count = strtoul(argv[1], NULL, 10), page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    for (size_t i = 0; i < count; i++) {
        pages[i * page] = 1;
        REQUIRE(i % 2 == 0 || mprotect(pages + i * page, page, PROT_READ) == 0);
    }
    pause_at("ready");
    return EXIT_SUCCESS;
}
