/* For each byte of input: 'g' keeps a further 8 MiB, 'm' a million small blocks, and 't' starts rewriting the second of
 * four mapped pages, of which the first is written once and the last two never. It answers "done N". */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STEP = 8 << 20 };
static void *volatile kept;

int main(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (pages == MAP_FAILED)
        return EXIT_FAILURE;
    pages[0] = 1;
    volatile unsigned long *counter = NULL;
    dprintf(STDOUT_FILENO, "pages %p\nready %d\n", (void *)pages, (int)getpid());
    for (int done = 0;;) {
        if (counter)
            ++*counter;
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, counter ? 1 : -1) <= 0)
            continue;
        char order;
        if (read(STDIN_FILENO, &order, 1) != 1)
            return EXIT_SUCCESS;
        if (order == 'g' && (kept = malloc(STEP)))
            memset(kept, 1, STEP);
        for (int i = 0; order == 'm' && i < 1000000; i++)
            kept = malloc(24);
        if (order == 't')
            *(counter = (unsigned long *)(pages + page)) = 1;
        dprintf(STDOUT_FILENO, "done %d\n", ++done);
    }
}
