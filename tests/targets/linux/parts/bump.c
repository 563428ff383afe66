/* An allocator that takes a lock, gets its memory from mmap, and defines strdup and a name of its own. It is built as a
 * library, and with PROGRAM into an executable, as Chromium's is. */
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/targets/recorded.h"

enum { HEADER = 16, CHUNK = 1 << 20 };

static atomic_flag lock = ATOMIC_FLAG_INIT;
static char *next, *end;

SEPARATE static void *take(size_t size)
{
    size_t room = (size + 2 * HEADER - 1) / HEADER * HEADER;
    while (atomic_flag_test_and_set(&lock))
        continue;
    if (room > (size_t)(end - next)) {
        next = mmap(NULL, room + CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(next != MAP_FAILED);
        end = next + room + CHUNK;
    }
    char *block = next + HEADER;
    next += room;
    atomic_flag_clear(&lock);
    ((size_t *)block)[-1] = size;
    return block;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's own names are reserved ones

void *malloc(size_t size)
{
    return take(size);
}

void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

void *realloc(void *old, size_t size)
{
    size_t old_size = old ? ((size_t *)old)[-1] : 0;
    return old ? memcpy(take(size), old, old_size < size ? old_size : size) : take(size);
}

void free(void *block)
{
    (void)block;
}

char *strdup(const char *text)
{
    return memcpy(take(strlen(text) + 1), text, strlen(text) + 1);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void *bump_alloc(size_t size);

void *bump_alloc(size_t size)
{
    return take(size);
}

#ifdef PROGRAM
HOLDER(large_block, (size_t)5 * CHUNK)

int main(void)
{
    large_block();
    pause_at("ready");
    return EXIT_SUCCESS;
}
#endif
