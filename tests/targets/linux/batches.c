/* Programs that are always busy, and never have more than one batch of blocks. Usage: batches SCENE COUNT */
#include "tests/targets/recorded.h"

enum { LARGEST_BATCH = 100000 };

static void *volatile batches[2][LARGEST_BATCH];
static size_t count, sizes[2];

static void allocate(int which)
{
    for (size_t i = 0; i < count; i++)
        batches[which][i] = malloc(sizes[which]);
}

static void release(int which)
{
    for (size_t i = 0; i < count; i++)
        free(batches[which][i]);
}

/* The batches get places of their own, and the first is left. */
static void prepare(char **arguments, size_t first_size, size_t second_size)
{
    static void *volatile dividers[2];
    count = strtoul(arguments[0], NULL, 10);
    REQUIRE(count <= LARGEST_BATCH);
    sizes[0] = first_size;
    sizes[1] = second_size;
    for (int which = 0; which < 2; which++) {
        allocate(which);
        dividers[which] = malloc(1);
    }
    used((void *)dividers);
    release(1);
    dprintf(STDOUT_FILENO, "ready %d\n", (int)getpid());
}

static void alternate(void)
{
    for (int which = 0;; which = !which) {
        release(which);
        allocate(!which);
    }
}

/* Freed blocks go to fast bins, and their headers do not change. */
static void play_small(char **arguments)
{
    prepare(arguments, 100, 40);
    alternate();
}

/* Freed blocks merge, and no list of them needs following. */
static void play_large(char **arguments)
{
    prepare(arguments, 2000, 3000);
    alternate();
}

static void play_computing(char **arguments)
{
    prepare(arguments, 100, 40);
    for (;;)
        used(NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        {"small", play_small}, {"large", play_large}, {"computing", play_computing}, {0}};
    return play_scene(scenes, argv);
}
