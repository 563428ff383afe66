/* Forks at awkward moments. Usage: forker SCENE [ARGUMENT...] */
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/targets/recorded.h"

enum { BLOCKS = 50000, AREA = 1 << 16 };

HOLDER(before_fork, 40)
HOLDER(after_fork, 50)
HOLDER(in_child, 32)

static void *blocks[BLOCKS];

SEPARATE static void *map_area(void)
{
    return used(mmap(NULL, AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void fill(void *(*allocate)(void))
{
    for (int i = 0; i < BLOCKS; i++) {
        free(blocks[i]);
        blocks[i] = allocate();
    }
}

static _Noreturn void be_child(void)
{
    in_child();
    pause_at("child");
    _exit(EXIT_SUCCESS);
}

static void await_success(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* The parent replaces every block while the child copies its table. */
static void racing(char **arguments)
{
    fill(before_fork);
    map_area();
    REQUIRE(madvise(map_area(), AREA, MADV_DONTFORK) == 0);
    pid_t pid = strcmp(arguments[0], "fork") == 0 ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        be_child();
    fill(after_fork);
    pause_at("parent");
    await_success(pid);
}

/* It loses 1,000 blocks, and then forks twice. */
static void daemonize(char **arguments)
{
    (void)arguments;
    fill(before_fork);
    memset(blocks, 0, 1000 * sizeof *blocks);
    pid_t pid = fork();
    if (pid == 0 && fork() == 0)
        be_child();
    if (pid == 0)
        _exit(EXIT_SUCCESS);
    await_success(pid);
}

static volatile sig_atomic_t forks, is_child;

static void arm_timer(void)
{
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100 + forks % 50}, NULL) == 0);
}

static void fork_on_alarm(int number)
{
    (void)number;
    pid_t pid = fork();
    is_child = pid == 0;
    if (is_child)
        return;
    await_success(pid);
    forks++;
    arm_timer();
}

static void use_memory(unsigned round)
{
    void **place = &blocks[round % 4000];
    *place = used(realloc(*place, 1 + round % 300));
    free(before_fork());
    if (round % 64 == 0)
        REQUIRE(munmap(map_area(), AREA) == 0);
}

/* Each child returns from the handler and goes on. The last one stays. */
static void in_handler(char **arguments)
{
    long wanted = strtol(arguments[0], NULL, 10);
    REQUIRE(sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_on_alarm}, NULL) == 0);
    arm_timer();
    for (unsigned round = 0; !is_child && forks < wanted; round++)
        use_memory(round);
    signal(SIGALRM, SIG_IGN);
    if (!is_child)
        return;
    for (unsigned round = 0; round < 100; round++)
        use_memory(round);
    if (forks == wanted - 1)
        be_child();
    _exit(EXIT_SUCCESS);
}

/* Usage: limited size|descriptors soft|hard */
static void limited(char **arguments)
{
    bool is_size = strcmp(arguments[0], "size") == 0;
    int resource = is_size ? RLIMIT_FSIZE : RLIMIT_NOFILE;
    struct rlimit limit, found;
    REQUIRE(getrlimit(resource, &limit) == 0);
    limit.rlim_cur = is_size ? 4096 : 3;
    if (strcmp(arguments[1], "hard") == 0)
        limit.rlim_max = limit.rlim_cur;
    before_fork();
    REQUIRE(setrlimit(resource, &limit) == 0);
    pid_t pid = fork();
    REQUIRE(getrlimit(resource, &found) == 0 && memcmp(&found, &limit, sizeof limit) == 0);
    if (pid == 0)
        be_child();
    await_success(pid);
}

static void *outlive(void *main_thread)
{
    REQUIRE(pthread_join((pthread_t)main_thread, NULL) == 0);
    after_fork();
    pause_at("ready");
    return NULL;
}

static void main_ends_first(char **arguments)
{
    (void)arguments;
    before_fork();
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"racing", racing},
                                          {"daemonize", daemonize},
                                          {"in-handler", in_handler},
                                          {"limited", limited},
                                          {"main-ends-first", main_ends_first},
                                          {0}};
    return play_scene(scenes, argv);
}
