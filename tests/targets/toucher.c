/* Makes known accesses for `vmclient trace`, and prints where. With an argument it then forks, and both wait. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PART = 16384 };
#define KEPT_APART __attribute__((noinline))

static volatile int counter;

KEPT_APART static void fill(volatile int *part)
{
    for (size_t i = 0; i < PART / sizeof *part; i++)
        part[i] = 1;
}

KEPT_APART static int add_up(const volatile int *part)
{
    int sum = 0;
    for (size_t i = 0; i < PART / sizeof *part; i++)
        sum += part[i];
    return sum;
}

/* For long enough that the tracer looks at the regions. */
KEPT_APART static void linger(void)
{
    for (int i = 0; i < 16000; i++)
        counter++;
}

static char *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
}

/* Four parts: written, written and then read, untouched, and written and then released. */
int main(int argc, char **argv)
{
    (void)argv;
    char *parts = map(4 * PART);
    fill((int *)parts);
    fill((int *)(parts + PART));
    int sum = add_up((int *)(parts + PART));
    fill((int *)(parts + 3 * PART));
    printf("parts %p code %p sum %d\n", (void *)parts, (void *)add_up, sum);
    fputs(" L 00001000,4\n", stderr);
    munmap(parts + 3 * PART, PART);
    linger();
    if (argc == 1)
        return 7;
    signal(SIGPIPE, SIG_IGN);
    pid_t child = fork();
    if (child)
        printf("waiting %ld %ld\n", (long)getpid(), (long)child);
    fflush(stdout);
    for (;;)
        pause();
}
