/* Loses a block as the last thing that it does. Usage: last_leak malloc|calloc|realloc|aligned */
#include <stdlib.h>

void *volatile only_pointer;

int main(int argc, char **argv)
{
    enum { SIZE = 128 };
    (void)argc;
    only_pointer = *argv[1] == 'm'   ? malloc(SIZE)
                   : *argv[1] == 'c' ? calloc(1, SIZE)
                   : *argv[1] == 'r' ? realloc(only_pointer, SIZE)
                                     : aligned_alloc(SIZE, SIZE);
    only_pointer = NULL;
    return EXIT_SUCCESS;
}
