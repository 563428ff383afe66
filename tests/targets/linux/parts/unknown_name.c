/* Allocates by a name that only bump.c has. */
#include "tests/targets/recorded.h"

void *bump_alloc(size_t size);

int main(void)
{
    used(bump_alloc(10));
    pause_at("ready");
    return EXIT_SUCCESS;
}
