/* Allocates flat out until its input closes, in ways that leave rules which hold at every instant. */
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

#include "tests/targets/recorded.h"
#include "tests/targets/restless.h"

static _Atomic(void *) mailbox;
static atomic_int filled;
static atomic_ulong laps;

HOLDER(ring_block, 40)
HOLDER(ballast_block, 24)

SEPARATE static void *resized_block(void *old, size_t size)
{
    return used(realloc(old, size));
}

/* Each is a byte larger than the one before, so a snapshot shows which of them were live together. */
SEPARATE static void *handed_block(unsigned long number)
{
    return used(malloc(RESTLESS_SMALLEST_HANDED + number % RESTLESS_HANDED_SIZES));
}

static void *turn_ring(void *unused)
{
    void *ring[RESTLESS_RING];
    for (int i = 0; i < RESTLESS_RING; i++)
        ring[i] = ring_block();
    filled++;
    for (unsigned i = 0;; i += 7) {
        void *fresh = ring_block();
        free(ring[i % RESTLESS_RING]);
        ring[i % RESTLESS_RING] = fresh;
        laps += i % RESTLESS_RING == 0;
    }
    return unused;
}

static void *resize(void *unused)
{
    void *blocks[RESTLESS_RING];
    for (int i = 0; i < RESTLESS_RING; i++)
        blocks[i] = resized_block(NULL, 16);
    filled++;
    for (uint32_t random = 1;;) {
        random = random * 1664525 + 1013904223;
        void **block = &blocks[(random >> 8) % RESTLESS_RING];
        *block = resized_block(*block, 16 + (random >> 21));
    }
    return unused;
}

static void *produce(void *unused)
{
    for (unsigned long number = 0;; number++) {
        void *block = handed_block(number);
        while (mailbox)
            sched_yield();
        mailbox = block;
        filled += number == 0;
    }
    return unused;
}

/* It holds one block until it has the next, so one to four consecutive blocks are live. */
static void *consume(void *unused)
{
    for (void *held = NULL;;) {
        while (!mailbox)
            sched_yield();
        void *next = atomic_exchange(&mailbox, NULL);
        free(held);
        held = next;
    }
    return unused;
}

int main(void)
{
    for (int i = 0; i < RESTLESS_BALLAST; i++)
        ballast_block();
    void *(*const roles[])(void *) = {turn_ring, turn_ring, resize, produce, consume};
    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++)
        start_thread(roles[i], NULL);
    while (filled < 4)
        sched_yield();
    pause_at("ready");
    for (unsigned long before = laps; laps < before + 100;)
        sched_yield();
    pause_at("still running");
    _exit(EXIT_SUCCESS);
}
