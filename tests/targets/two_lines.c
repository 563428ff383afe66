/* One function allocates on two lines: a large block once, and then small ones that pile up. Both are reached from one
 * caller too. It prints a line after each step, and takes the next after a line of input. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;
static volatile int calls;

__attribute__((noinline)) static void store(int is_large)
{
    if (is_large)
        kept = malloc(4 << 20);
    else
        kept = calloc(1, 1000);
    calls++;
}

__attribute__((noinline)) static void request(void)
{
    store(0);
    calls++;
}

int main(void)
{
    char line;
    store(!calls);
    do {
        for (int i = 0; i < 100; i++)
            request();
        store(!calls);
    } while (write(STDOUT_FILENO, "\n", 1) == 1 && read(STDIN_FILENO, &line, 1) == 1);
    return 0;
}
