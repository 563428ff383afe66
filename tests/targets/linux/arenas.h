/* What the scenes of `arenas` hold. */
#pragma once

enum {
    ARENAS_THREADS = 4, /* that wait; as many others have ended */
    ARENAS_LOST_SIZE = 5000,
    ARENAS_LARGE_BLOCKS = 4,
    ARENAS_LARGE_SIZE = 1 << 20,
    ARENAS_STACK_USE = 256 << 10, /* by the first thread that waits, twice that by the second, and so on */
    ARENAS_NEIGHBOUR_SIZE = 64 << 10,
};
