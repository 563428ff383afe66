/* Holds many blocks of sizes far below, near and far above SAMPLED_INTERVAL, and has freed as many again. */
#include "tests/targets/sampled.h"

#include <fenv.h>

#include "tests/targets/recorded.h"

HOLDER(tiny, SAMPLED_TINY)
HOLDER(near, SAMPLED_INTERVAL)
HOLDER(vast, SAMPLED_VAST)
HOLDER(empty, 0) // NOLINT(clang-analyzer-optin.portability.UnixAPI): empty blocks must be counted too
HOLDER(in_a_brief_thread, SAMPLED_BRIEF)

/* Each follows a tiny block, so a sampler with a fixed period would see only one of the two. */
HOLDER(freed, SAMPLED_INTERVAL - SAMPLED_TINY - 2)

SEPARATE static void *zeroed(void)
{
    return used(calloc(2, SAMPLED_MIDDLING / 2));
}

SEPARATE static void *aligned(void)
{
    void *block = NULL;
    REQUIRE(posix_memalign(&block, 64, SAMPLED_MIDDLING) == 0);
    return block;
}

SEPARATE static void *grown(void *old)
{
    return used(realloc(old, SAMPLED_MIDDLING));
}

static void *live_briefly(void *unused)
{
    (void)unused;
    return in_a_brief_thread();
}

int main(void)
{
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < SAMPLED_MANY; i++) {
        tiny();
        empty();
        free(freed());
    }
    for (int i = 0; i < SAMPLED_SOME; i++) {
        near();
        zeroed();
        aligned();
        grown(freed());
        pthread_join(start_thread(live_briefly, NULL), NULL);
    }
    vast();
    free(vast());
    REQUIRE(!fetestexcept(FE_ALL_EXCEPT));
    pause_at("ready");
    return EXIT_SUCCESS;
}
