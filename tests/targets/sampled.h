#pragma once

enum {
    SAMPLED_INTERVAL = 1024,
    SAMPLED_MANY = 200000, /* of tiny and of empty blocks */
    SAMPLED_SOME = 2000,   /* of the others, but for one vast block */
    SAMPLED_TINY = 24,
    SAMPLED_BRIEF = 200,
    SAMPLED_MIDDLING = 400,
    SAMPLED_VAST = 1 << 20,
};
