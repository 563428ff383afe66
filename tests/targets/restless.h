/* What restless.c allocates. */
#pragma once

enum {
    RESTLESS_RING = 500,
    RESTLESS_BALLAST = 20000, /* so that reading takes long enough for much to change */
    RESTLESS_SMALLEST_HANDED = 100,
    RESTLESS_HANDED_SIZES = 1000,
};
