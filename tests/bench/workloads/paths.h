/* descend(path, size) calls malloc through one of 4096 distinct chains of 13 frames. */
#pragma once

#include "tests/targets/recorded.h"

enum { PATHS = 4096 };
typedef void *step_function(unsigned path, size_t size);

#define STEP(name, call)                                   \
    SEPARATE static void *name(unsigned path, size_t size) \
    {                                                      \
        (void)path;                                        \
        return used(call);                                 \
    }
#define TWINS(n, call) \
    STEP(a##n, call)   \
    STEP(b##n, call)   \
    static step_function *const level##n[2] = {a##n, b##n};
#define LEVEL(n, next) TWINS(n, level##next[path & 1](path >> 1, size))

TWINS(0, malloc(size))
LEVEL(1, 0)
LEVEL(2, 1)
LEVEL(3, 2)
LEVEL(4, 3)
LEVEL(5, 4)
LEVEL(6, 5)
LEVEL(7, 6)
LEVEL(8, 7)
LEVEL(9, 8)
LEVEL(10, 9)
LEVEL(11, 10)
STEP(descend, level11[path & 1](path >> 1, size))
