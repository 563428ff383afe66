/* What the programs for the recorder's tests share. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Keeps a function's own name and frame: it is not inlined, cloned or merged with its twin. */
#if __has_attribute(noipa)
#define SEPARATE __attribute__((noipa))
#else
#define SEPARATE __attribute__((noinline))
#endif

#define REQUIRE(condition)                                                     \
    do {                                                                       \
        if (!(condition)) {                                                    \
            dprintf(STDERR_FILENO, "line %d: not %s\n", __LINE__, #condition); \
            abort();                                                           \
        }                                                                      \
    } while (0)

/* Stops the compiler from removing the allocation, or making it a tail call. */
static inline void *used(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

/* Defines a function that holds one block. */
#define HOLDER(name, size)           \
    SEPARATE static void *name(void) \
    {                                \
        return used(malloc(size));   \
    }

/* Says so, and waits for a byte or the end of its input. */
static inline void pause_at(const char *word)
{
    char line[64];
    int length = snprintf(line, sizeof line, "%s %d\n", word, (int)getpid());
    REQUIRE(write(STDOUT_FILENO, line, (size_t)length) == length);
    REQUIRE(read(STDIN_FILENO, line, 1) >= 0);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

struct scene {
    const char *name;
    void (*play)(char **arguments);
};

/* Plays the scene that the first argument names, then waits. The list ends with {0}. */
static inline int play_scene(const struct scene *scene, char **argv)
{
    while (scene->name && (!argv[1] || strcmp(scene->name, argv[1]) != 0))
        scene++;
    REQUIRE(scene->name);
    scene->play(argv + 2);
    pause_at("ready");
    return EXIT_SUCCESS;
}
