/* A library whose constructor waits, under the loader's lock, until the program's input is closed. */
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void stall(void)
{
    char byte;
    puts("stalled");
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
}
