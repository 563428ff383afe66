/* Has one of each kind of mapping, prints where they are, and then obeys the lines on its input. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MIB = 1 << 20, PATTERN_SIZE = 3 * MIB };

char zeroed[4 * MIB];
int initialised = 7;
static pthread_barrier_t started;
static char *title;
static size_t title_size;

__attribute__((noinline)) static void show(const char *what, const void *address)
{
    printf("%s %p\n", what, address);
}

__attribute__((noinline)) static void show_return_address(void)
{
    show("return", __builtin_return_address(0));
}

__attribute__((always_inline)) static inline void inlined_caller(void)
{
    show_return_address();
}

static void *map(size_t size, int flags, int fd)
{
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        abort();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (memory == MAP_FAILED)
        abort();
    for (size_t i = 0; i < size; i++)
        memory[i] = (char)(i % 251);
    return memory;
}

static void *obey(void *unused)
{
    for (char line[64]; fgets(line, sizeof line, stdin); printf("done %s", line)) {
        if (strcmp(line, "exec\n") == 0)
            execlp("sh", "sh", "-c", "echo replaced; read line", NULL);
        if (strcmp(line, "title\n") == 0)
            strncpy(title, "a title /with/slashes", title_size - 1);
        if (strcmp(line, "rename\n") == 0)
            prctl(PR_SET_NAME, "odd) name (");
        if (strcmp(line, "hide\n") == 0)
            prctl(PR_SET_DUMPABLE, 0);
        if (strcmp(line, "leave\n") == 0) {
            pthread_t heir;
            pthread_create(&heir, NULL, obey, NULL);
            pthread_exit(unused);
        }
    }
    exit(0);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    show("thread-stack", __builtin_frame_address(0));
    show("arena", malloc(100));
    pthread_barrier_wait(&started);
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    title = argv[0];
    title_size = (size_t)(argv[argc - 1] - title) + strlen(argv[argc - 1]) + 1;

    char *pattern = map(PATTERN_SIZE + MIB, MAP_PRIVATE, -1);
    show("pattern", pattern);
    show("shared", map(MIB, MAP_SHARED, -1));
    show("recorder", map(MIB, MAP_SHARED, memfd_create("vmsnap-table", 0)));
    show("file", map(MIB, MAP_SHARED, fileno(tmpfile())));
    show("heap", malloc(100));
    show("bss", zeroed + MIB);
    show("data", &initialised);
    show("main-stack", __builtin_frame_address(0));
    inlined_caller();

    pthread_t thread;
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&thread, NULL, work, NULL);
    pthread_barrier_wait(&started);
    munmap(pattern + PATTERN_SIZE, MIB); /* last, so that the hole stays */
    puts("ready");
    obey(NULL);
}
