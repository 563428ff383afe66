/* Holds known blocks until its input closes. Usage: holder [CHILDREN] */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/targets/holder.h"

#define SEPARATE __attribute__((noinline))

static void *volatile held[HOLDER_SMALL_BLOCKS + 2];
static volatile int held_count;

SEPARATE static void hold_small(void)
{
    held[held_count] = malloc(HOLDER_SMALL_SIZE);
    held_count++;
}

SEPARATE static void hold_large(void)
{
    unsigned char *block = malloc(HOLDER_LARGE_SIZE);
    for (size_t i = 0; block && i < HOLDER_LARGE_SIZE; i++)
        block[i] = holder_byte(i);
    held[held_count++] = block;
}

SEPARATE static void hold_deep(int depth) // NOLINT(misc-no-recursion): the depth is the point
{
    if (depth > 1)
        hold_deep(depth - 1);
    else
        held[held_count++] = malloc(HOLDER_DEEP_SIZE);
    __asm__ volatile("" ::: "memory"); /* not a tail call */
}

int main(int argc, char **argv)
{
    int started[2];
    char byte;
    if (pipe(started) != 0)
        return EXIT_FAILURE;
    long children = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    while (children > 0 && fork() != 0)
        children--;
    for (int i = 0; i < HOLDER_SMALL_BLOCKS; i++)
        hold_small();
    hold_large();
    hold_deep(HOLDER_DEPTH);
    close(started[1]);
    if (!children && read(started[0], &byte, 1) == 0)
        dprintf(STDOUT_FILENO, "ready %d\n", (int)getpid());
    while (read(STDIN_FILENO, &byte, 1) > 0) {
    }
    while (wait(NULL) > 0) {
    }
    return EXIT_SUCCESS;
}
