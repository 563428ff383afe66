/* A loopback server with a bounded cache, which is a decoy, and three planted growths: lost sessions, a reachable
 * audit list and raw mappings. It prints "ready PID PORT" and serves one connection, echoing each byte: 'b' runs 100
 * requests first, and 'q' quits. */
#include <arpa/inet.h>
#include <sys/mman.h>

#include "tests/targets/recorded.h"

enum { SLOTS = 16384, SESSION_SIZE = 200, AUDIT_SIZE = 96, SCRATCH_SIZE = 64 << 10 };

static char *cache[SLOTS];
static void *volatile audit;

SEPARATE static void cache_put(unsigned long n)
{
    char **slot = &cache[n * 7919 % SLOTS];
    size_t size = 512 + (n * 2654435761U >> 12) % 16 * 128;
    free(*slot);
    *slot = memset(malloc(size), 'c', size);
}

/* Loses one session in 100. */
SEPARATE static void session_open(unsigned long n)
{
    char *session = malloc(SESSION_SIZE);
    snprintf(session, SESSION_SIZE, "session user=%lu state=%s", n, n % 100 ? "ok" : "expired");
    used(session);
    if (n % 100)
        free(session);
}

SEPARATE static void audit_append(void)
{
    void **node = malloc(AUDIT_SIZE);
    *node = audit;
    audit = node;
}

SEPARATE static void scratch_map(void)
{
    void *scratch = mmap(NULL, SCRATCH_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    REQUIRE(scratch != MAP_FAILED);
    memset(scratch, 1, SCRATCH_SIZE);
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, (void *)&address, length) == 0 && listen(listener, 8) == 0 &&
            getsockname(listener, (void *)&address, &length) == 0);
    dprintf(STDOUT_FILENO, "ready %d %d\n", (int)getpid(), ntohs(address.sin_port));
    unsigned long n = 0;
    int client = accept(listener, NULL, NULL);
    for (char order; read(client, &order, 1) == 1 && order != 'q';) {
        for (int i = 0; order == 'b' && i < 100; i++) {
            cache_put(++n);
            session_open(n);
            if (n % 100 == 50)
                audit_append();
            if (n % 10000 == 0)
                scratch_map();
        }
        if (write(client, &order, 1) != 1)
            break;
    }
    return EXIT_SUCCESS;
}
