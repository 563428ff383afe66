/* A program with an allocator built in. */
#include "tests/targets/recorded.h"

void *__libc_malloc(size_t size); // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's

void *malloc(size_t size) // NOLINT(readability-inconsistent-declaration-parameter-name): glibc's is reserved
{
    return __libc_malloc(size);
}

int main(void)
{
    used(malloc(1));
    pause_at("ready");
    return EXIT_SUCCESS;
}
