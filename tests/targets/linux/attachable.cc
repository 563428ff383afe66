/* A program to attach to. It checks its own results, and exits with status 1 and a message if one has changed.
 *
 *   attachable serve PLUGIN    does what each line of its input says, and answers "done N"
 *   attachable wait CALL MS    waits in that call, for that long or until SIGTERM, again and again
 *   attachable busy WORK [PLUGIN]    works until SIGTERM
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#if __has_attribute(noclone)
#define KEEP extern "C" __attribute__((noinline, noclone))
#else
#define KEEP extern "C" __attribute__((noinline))
#endif
#define CHECK(condition)                                            \
    do {                                                            \
        if (!(condition)) {                                         \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            _exit(1);                                               \
        }                                                           \
    } while (0)

enum { BLOCKS = 1000 };

static void *volatile before[BLOCKS], *volatile after[BLOCKS], *volatile others[8];
static void (*volatile early_free)(void *);
static volatile sig_atomic_t ends;
static const char *plugin_path;

struct link {
    struct link *next;
    char rest[64];
};
static struct link *volatile old_holder;

KEEP void before_attach(void)
{
    for (auto &block : before)
        block = malloc(200);
    old_holder = (struct link *)calloc(1, sizeof *old_holder);
    early_free = (void (*)(void *))dlsym(RTLD_DEFAULT, "free");
}

KEEP void after_attach(void)
{
    for (auto &block : after)
        block = malloc(48);
}

KEEP void with_new(void)
{
    others[0] = new char[333];
}

KEEP void with_strdup(void)
{
    others[1] = strdup(plugin_path);
}

KEEP void with_mmap(void)
{
    others[2] = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

KEEP void in_child(void)
{
    others[3] = malloc(32);
}

KEEP void held_by_old_block(void)
{
    old_holder->next = (struct link *)calloc(1, sizeof *old_holder);
}

KEEP void lose_blocks(void)
{
    for (int i = 0; i < 100; i++)
        others[4] = calloc(1, 1000);
    others[4] = NULL;
    for (int i = 0; i < 10; i++)
        before[i] = NULL;
}

KEEP void wipe_stack(void)
{
    volatile char area[16 << 10];
    for (auto &byte : area)
        byte = 0;
}

static void *use_plugin(void)
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    CHECK(plugin);
    others[5] = (*(void *(**)(void))dlsym(plugin, "plugin_entry"))();
    return plugin;
}

static void fork_child(void)
{
    if (fork())
        return;
    in_child();
    printf("child %d\n", getpid());
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        pause();
}

static void install_filter(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {1, &allow};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void obey(const std::string &command)
{
    if (command == "allocate")
        after_attach(), with_new(), with_strdup(), with_mmap();
    for (int i = 0; command == "free-old" && i < BLOCKS / 2; i++)
        free(before[i]);
    for (int i = 0; command == "free-past-hooks" && i < BLOCKS; i++)
        early_free(after[i]);
    if (command == "lose")
        held_by_old_block(), lose_blocks(), wipe_stack();
    if (command == "load")
        use_plugin();
    if (command == "fork")
        fork_child();
    if (command == "filter")
        install_filter();
}

static void serve(void)
{
    before_attach();
    puts("ready");
    char line[64];
    for (int count = 1; fgets(line, sizeof line, stdin); count++) {
        obey(std::string(line, strcspn(line, "\n")));
        printf("done %d.\n", count);
    }
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* 0 if the time has passed, and -1 with errno. */
static int wait_in(const std::string &call, int ms)
{
    static int poller = epoll_create1(0), pair[2], made = socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    struct timespec time = {ms / 1000, ms % 1000 * 1000000L};
    struct timeval coarse = {ms / 1000, ms % 1000 * 1000L};
    struct epoll_event event;
    char byte;
    CHECK(made == 0);
    if (call == "nanosleep")
        return nanosleep(&time, NULL);
    if (call == "poll")
        return poll(NULL, 0, ms);
    if (call == "select")
        return select(0, NULL, NULL, NULL, &coarse);
    if (call == "epoll")
        return epoll_wait(poller, &event, 1, ms);
    if (call == "pause")
        return pause();
    if (call == "read" || call == "restarted-read")
        return (int)read(pair[0], &byte, 1);
    CHECK(call == "recv");
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &coarse, sizeof coarse);
    int errno_before = errno;
    if (recv(pair[0], &byte, 1, 0) < 0 && errno != EAGAIN)
        return -1;
    errno = errno_before;
    return 0;
}

static void block_some_signal(sigset_t *mask)
{
    sigemptyset(mask);
    sigaddset(mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static void check_mask(const sigset_t *mask)
{
    sigset_t now;
    pthread_sigmask(SIG_SETMASK, NULL, &now);
    CHECK(memcmp(&now, mask, sizeof(uint64_t)) == 0);
}

static void wait_often(const char *call, int ms)
{
    enum { COARSE_CLOCK_MS = 10 };
    sigset_t mask;
    block_some_signal(&mask);
    puts("ready");
    while (!ends) {
        CHECK(!dlopen("/nowhere/left-for-dlerror.so", RTLD_NOW));
        int64_t start = now_ms();
        errno = EDOM;
        int result = wait_in(call, ms);
        CHECK(result == 0 ? errno == EDOM && now_ms() - start >= ms - COARSE_CLOCK_MS : errno == EINTR && ends);
        const char *message = dlerror();
        CHECK(message && strstr(message, "left-for-dlerror"));
        check_mask(&mask);
    }
}

static void allocate_some(unsigned *seed)
{
    static thread_local struct {
        unsigned char *bytes;
        size_t size;
    } slots[256];
    auto &slot = slots[rand_r(seed) % 256];
    for (size_t i = 0; i < slot.size; i += 61)
        CHECK(slot.bytes[i] == (unsigned char)slot.size);
    slot.size = 1 + rand_r(seed) % 2000;
    if (slot.size % 2)
        free(slot.bytes), slot.bytes = NULL;
    slot.bytes = (unsigned char *)memset(realloc(slot.bytes, slot.size), (int)slot.size, slot.size);
}

static void throw_some(unsigned *seed)
{
    std::string text(100 + rand_r(seed) % 100, 'x');
    try {
        throw std::runtime_error(text);
    } catch (const std::exception &caught) {
        CHECK(text == caught.what());
    }
}

static void fork_some(unsigned *seed)
{
    pid_t child = fork();
    for (int i = 0; i < 100; i++)
        allocate_some(seed);
    if (!child)
        _exit(7);
    int status;
    while (waitpid(child, &status, 0) < 0)
        CHECK(errno == EINTR && ends);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

/* Without work of its own it would almost never be outside the loader. */
static void load_some(unsigned *seed)
{
    for (int i = 0; i < 50; i++)
        allocate_some(seed);
    void *plugin = use_plugin();
    free(others[5]);
    CHECK(dlclose(plugin) == 0);
}

/* Every lane counts up in a register, while the red zone, errno and an x87 register hold values too. */
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
count_in_vectors(unsigned *seed)
{
    typedef uint32_t lanes __attribute__((vector_size(64)));
    enum { ROUNDS = 200000 };
    volatile uint32_t start = (uint32_t)rand_r(seed);
    volatile long double step = 1;
    long double total = 0, by = step;
    lanes a = start + lanes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, b = a * 2;
    errno = ERANGE;
    for (int i = 0; i < ROUNDS; i++)
        a += 1, b += a, total += by;
    for (uint32_t i = 0; i < 16; i++)
        CHECK(a[i] == start + i + ROUNDS &&
              b[i] == (start + i) * (ROUNDS + 2u) + (uint32_t)((uint64_t)ROUNDS * (ROUNDS + 1) / 2));
    CHECK(total == ROUNDS && *(volatile int *)&errno == ERANGE);
}

/* The C library calls this back, so the thread is never at a safe point. */
static int compare_for_ever(const void *, const void *)
{
    while (!ends)
        usleep(1000);
    return 0;
}

static void sort_some(unsigned *)
{
    int items[2] = {0, 1};
    qsort(items, 2, sizeof *items, compare_for_ever);
}

static void work(void (*step)(unsigned *), unsigned seed)
{
    sigset_t mask;
    block_some_signal(&mask);
    for (unsigned count = 0; !ends; count++) {
        step(&seed);
        if (count % 1024 == 0)
            check_mask(&mask);
    }
}

static void be_busy(const std::string &kind)
{
    std::vector<std::thread> threads;
    for (unsigned i = 0; kind == "threads" && i < 2; i++)
        threads.emplace_back(work, i ? throw_some : allocate_some, 2 + i);
    if (kind == "stalled")
        threads.emplace_back([] { CHECK(dlopen(plugin_path, RTLD_NOW)); });
    puts("ready");
    work(kind == "throw"     ? throw_some
         : kind == "fork"    ? fork_some
         : kind == "load"    ? load_some
         : kind == "vectors" ? count_in_vectors
         : kind == "sort"    ? sort_some
                             : allocate_some,
         1);
    for (auto &thread : threads)
        thread.join();
}

int main(int argc, char **argv)
{
    struct sigaction action = {};
    action.sa_handler = [](int) { ends = 1; };
    setvbuf(stdout, NULL, _IOLBF, 0);
    plugin_path = argv[argc - 1];
    CHECK(argc > 2);
    if (strcmp(argv[1], "serve") == 0) {
        serve();
        return 0;
    }
    sigaction(SIGTERM, &action, NULL);
    action.sa_handler = [](int) { CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8); };
    action.sa_flags = SA_RESTART;
    sigaction(SIGUSR1, &action, NULL);
    strcmp(argv[1], "wait") == 0 ? wait_often(argv[2], (int)strtol(argv[3], nullptr, 10)) : be_busy(argv[2]);
    puts("unharmed");
    return 0;
}
