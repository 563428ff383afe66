/* Holds a block, and after a line of input a smaller one in its place. It prints a line once it has each. */
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    static const size_t sizes[] = {100000, 70000};
    static void *volatile block;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char line;
        free(block);
        block = malloc(sizes[i]);
        if (write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &line, 1) != 1)
            return 1;
    }
    return 0;
}
