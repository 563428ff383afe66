/* Threads to stop and to sample. Each scene runs until its input closes. */
#include <dlfcn.h>
#include <linux/io_uring.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/targets/recorded.h"

static sem_t started;

static void begin(const char *name)
{
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the one signal is raised, so it interrupts nothing
    pthread_setname_np(pthread_self(), name);
    sem_post(&started);
}

static void start_and_await(void *(*function)(void *))
{
    start_thread(function, NULL);
    sem_wait(&started);
}

SEPARATE static void spin_inside(const char *name)
{
    begin(name);
    for (;;)
        used(NULL);
}

SEPARATE static void spin_outside(const char *name)
{
    spin_inside(name);
    used(NULL);
}

static void *spinner(void *unused)
{
    spin_outside("spinner");
    return unused;
}

/* epoll_wait is one of the calls that a mere stop makes fail. */
SEPARATE static void *poller(void *unused)
{
    struct epoll_event event;
    int set = epoll_create1(0);
    begin("poller");
    REQUIRE(epoll_wait(set, &event, 1, -1) >= 0);
    return used(unused);
}

static void play_mixed(char **arguments)
{
    (void)arguments;
    start_and_await(poller);
    start_and_await(spinner);
}

static int ring;

SEPARATE static void *await_completion(void *unused)
{
    begin("ring");
    REQUIRE(syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0) >= 0);
    return used(unused);
}

SEPARATE static void *await_signal(void *unused)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR2);
    begin("signals");
    REQUIRE(sigwaitinfo(&wanted, NULL) > 0);
    return used(unused);
}

/* Each ends the program if it sees EINTR. A kernel may have io_uring turned off. */
static void play_waits(char **arguments)
{
    (void)arguments;
    start_and_await(poller);
    start_and_await(await_signal);
    ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (ring >= 0)
        start_and_await(await_completion);
}

static void play_idle(char **arguments)
{
    (void)arguments;
    start_and_await(poller);
}

SEPARATE static void spin_in_handler(int number)
{
    (void)number;
    spin_outside("handler");
    used(NULL);
}

SEPARATE static void *be_interrupted(void *unused)
{
    signal(SIGUSR1, spin_in_handler);
    raise(SIGUSR1);
    return used(unused);
}

SEPARATE static void descend(int depth) // NOLINT(misc-no-recursion): the depth is the point
{
    if (depth) {
        descend(depth - 1);
    } else {
        begin("deep");
        pause();
    }
    used(NULL);
}

static void *go_deep(void *unused)
{
    descend(3000);
    return unused;
}

SEPARATE static void *read_clock(void *unused)
{
    begin("clock");
    for (struct timespec now; clock_gettime(CLOCK_MONOTONIC, &now) == 0;) {
    }
    return unused;
}

static void play_odd(char **arguments)
{
    (void)arguments;
    start_and_await(be_interrupted);
    start_and_await(go_deep);
    start_and_await(read_clock);
}

static void *end_at_once(void *unused)
{
    return unused;
}

static atomic_ulong handled;

static void count_signal(int number)
{
    (void)number;
    handled++;
}

static void *breed(void *unused)
{
    begin("breeder");
    for (unsigned long sent = 1;; sent++) {
        pthread_join(start_thread(end_at_once, NULL), NULL);
        raise(SIGUSR1);
        REQUIRE(handled == sent);
    }
    return unused;
}

static void play_lively(char **arguments)
{
    (void)arguments;
    signal(SIGUSR1, count_signal);
    start_and_await(breed);
}

static void await_tracer(void)
{
    for (char status[4096] = "TracerPid:\t0"; strstr(status, "TracerPid:\t0"); usleep(1000)) {
        FILE *file = fopen("/proc/self/status", "r");
        REQUIRE(file);
        status[fread(status, 1, sizeof status - 1, file)] = '\0';
        fclose(file);
    }
}

/* Loads a library only once it is being sampled, and works in it until it is no longer. */
static void *load_late(void *unused)
{
    begin("loader");
    await_tracer();
    void *library = dlopen("libm.so.6", RTLD_NOW);
    double (*function)(double) = library ? (double (*)(double))dlsym(library, "tgamma") : NULL;
    REQUIRE(function);
    for (volatile double value = 7.5; function(value) > 0;) {
    }
    return unused;
}

static void play_loading(char **arguments)
{
    (void)arguments;
    start_and_await(load_late);
}

static void play_exec(char **arguments)
{
    pause_at("ready");
    execvp(arguments[0], arguments);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        {"mixed", play_mixed},   {"idle", play_idle}, {"waits", play_waits},     {"odd", play_odd},
        {"lively", play_lively}, {"exec", play_exec}, {"loading", play_loading}, {0}};
    sem_init(&started, 0, 0);
    return play_scene(scenes, argv);
}
