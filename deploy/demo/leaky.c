/* A toy server with a healthy cache and one leak. Each line of input is a number of requests to serve. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_SLOTS = 512, PAGE_BYTES = 4096, SESSION_BYTES = 1500 };

static char *volatile cache[CACHE_SLOTS];
static char *volatile current_session;

static char *filled(char *block, size_t size)
{
    if (!block)
        exit(EXIT_FAILURE);
    return memset(block, 'x', size);
}

__attribute__((noinline)) static void cache_page(long request)
{
    free(cache[request % CACHE_SLOTS]);
    cache[request % CACHE_SLOTS] = filled(malloc(PAGE_BYTES), PAGE_BYTES);
}

__attribute__((noinline)) static void open_session(void)
{
    current_session = filled(malloc(SESSION_BYTES), SESSION_BYTES);
}

static void handle_request(long request)
{
    open_session();
    if (request % 4 == 0)
        return; /* the leak: a rejected request forgets its session */
    cache_page(request);
    free(current_session);
}

int main(void)
{
    long served = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (long left = strtol(line, NULL, 10); left > 0; left--)
            handle_request(++served);
        printf("served %ld requests\n", served);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
