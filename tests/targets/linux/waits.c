/* Waits that a stop must not change. Each scene aborts if one returns what it should not. */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
#include <time.h>

#include "tests/targets/recorded.h"

enum { LARGE = 1 << 20, MILLISECOND = 1000000, LONGEST_TICK = 10 };

static long timeout_ms;
static char data[LARGE];
static int pair[2];

#define TIMESPEC (&(struct timespec){timeout_ms / 1000, timeout_ms % 1000 * MILLISECOND})
#define TIMEVAL (&(struct timeval){timeout_ms / 1000, timeout_ms % 1000 * 1000})

static bool in_epoll(void)
{
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, (int)timeout_ms) == 0;
}

/* Code that makes its own calls may count on the kernel to keep the arguments. */
static bool in_inline_epoll(void)
{
#ifdef __x86_64__
    struct epoll_event event;
    long result = SYS_epoll_wait, set = epoll_create1(0);
    register long timeout __asm__("r10") = timeout_ms;
    __asm__ volatile("syscall" : "+a"(result), "+r"(timeout) : "D"(set), "S"(&event), "d"(1) : "rcx", "r11", "memory");
    return result == 0 && timeout == timeout_ms;
#else
    return in_epoll();
#endif
}

static bool in_sigtimedwait(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR2);
    struct timespec *timeout = TIMESPEC;
    return sigtimedwait(&wanted, NULL, timeout) < 0 && errno == EAGAIN &&
           memcmp(timeout, TIMESPEC, sizeof *timeout) == 0;
}

static bool in_select(void)
{
    return select(0, NULL, NULL, NULL, TIMEVAL) == 0;
}

static bool in_ppoll(void)
{
    return ppoll(NULL, 0, TIMESPEC, NULL) == 0;
}

static bool in_recv(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, TIMEVAL, sizeof(struct timeval)) == 0);
    return recv(ends[0], data, 1, 0) < 0 && errno == EAGAIN;
}

static bool in_half_done_send(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, TIMEVAL, sizeof(struct timeval)) == 0);
    ssize_t sent = send(ends[0], data, LARGE, 0);
    return sent > 0 && recv(ends[1], data, LARGE, MSG_DONTWAIT) == sent;
}

/* A kernel may lack these two. */
static bool in_aio(void)
{
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, 1, &context) != 0)
        return in_epoll();
    return syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, TIMESPEC) == 0;
}

static bool in_ring(void)
{
    struct io_uring_params parameters = {0};
    long ring = syscall(SYS_io_uring_setup, 1, &parameters);
    if (ring < 0 || !(parameters.features & IORING_FEAT_EXT_ARG))
        return in_epoll();
    struct io_uring_getevents_arg extended = {.ts = (uintptr_t)TIMESPEC};
    return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &extended,
                   sizeof extended) < 0 &&
           errno == ETIME;
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / MILLISECOND;
}

static void *wait_once(void *wait)
{
    long began = now_ms();
    REQUIRE((*(bool (**)(void))wait)());
    REQUIRE(now_ms() - began >= timeout_ms - LONGEST_TICK);
    return NULL;
}

/* With "filtered", a filter applies that allows everything, which cannot be told from outside. */
static void play_timed(char **arguments)
{
    static bool (*waits[])(void) = {in_epoll, in_inline_epoll,   in_sigtimedwait, in_select, in_ppoll,
                                    in_recv,  in_half_done_send, in_aio,          in_ring};
    pthread_t threads[sizeof waits / sizeof *waits];
    struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    REQUIRE(!arguments[1] || (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0));
    timeout_ms = strtol(arguments[0], NULL, 10);
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        threads[i] = start_thread(wait_once, &waits[i]);
    dprintf(STDOUT_FILENO, "ready %d\n", (int)getpid());
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        pthread_join(threads[i], NULL);
    exit(EXIT_SUCCESS);
}

static void *write_too_much(void *result)
{
    *(ssize_t *)result = write(pair[0], data, LARGE);
    return NULL;
}

static void do_nothing(int number)
{
    (void)number;
}

/* A write that is half done ends with its count for a handled signal, even one that restarts calls. When the peer
 * closes it does so too, and raises no SIGPIPE. */
static void play_ended(char **arguments)
{
    ssize_t written;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    pthread_t writer = start_thread(write_too_much, &written);
    pause_at("ready");
    bool signals = strcmp(arguments[0], "signal") == 0;
    REQUIRE((signals ? pthread_kill(writer, SIGUSR1) : close(pair[1])) == 0);
    pthread_join(writer, NULL);
    REQUIRE(written > 0 && written < LARGE && (!signals || recv(pair[1], data, LARGE, MSG_DONTWAIT) == written));
    exit(EXIT_SUCCESS);
}

static void *receive_with_control(void *unused)
{
    char control[64];
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, 2}, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    REQUIRE(recvmsg(pair[0], &message, MSG_WAITALL) == 2);
    return unused;
}

/* No other call can do the rest of this one. */
static void play_control(char **arguments)
{
    (void)arguments;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && write(pair[1], "a", 1) == 1);
    pthread_t receiver = start_thread(receive_with_control, NULL);
    pause_at("ready");
    REQUIRE(write(pair[1], "b", 1) == 1);
    pthread_join(receiver, NULL);
    exit(EXIT_SUCCESS);
}

static void *read_four(void *fd)
{
    char word[16];
    REQUIRE(read(*(int *)fd, word, sizeof word) == 4 && memcmp(word, "abcd", 4) == 0);
    return NULL;
}

/* A socket and a terminal whose reads wait for four bytes. */
static void play_least(char **arguments)
{
    (void)arguments;
    struct termios modes;
    int terminal[2] = {-1, posix_openpt(O_RDWR | O_NOCTTY)};
    REQUIRE(terminal[1] >= 0 && unlockpt(terminal[1]) == 0);
    terminal[0] = open(ptsname(terminal[1]), O_RDWR | O_NOCTTY);
    REQUIRE(tcgetattr(terminal[0], &modes) == 0);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 4;
    REQUIRE(tcsetattr(terminal[0], TCSANOW, &modes) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    REQUIRE(setsockopt(pair[0], SOL_SOCKET, SO_RCVLOWAT, &(int){4}, sizeof(int)) == 0);
    REQUIRE(write(pair[1], "ab", 2) == 2 && write(terminal[1], "ab", 2) == 2);
    pthread_t readers[] = {start_thread(read_four, pair), start_thread(read_four, terminal)};
    pause_at("ready");
    REQUIRE(write(pair[1], "cd", 2) == 2 && write(terminal[1], "cd", 2) == 2);
    pthread_join(readers[0], NULL);
    pthread_join(readers[1], NULL);
    exit(EXIT_SUCCESS);
}

static void *receive_datagrams(void *unused)
{
    for (;;)
        REQUIRE(recv(pair[0], data, LARGE, MSG_WAITALL) == 1);
    return unused;
}

static void *send_datagrams(void *unused)
{
    for (;;)
        REQUIRE(write(pair[1], "a", 1) == 1);
    return unused;
}

/* These are short by themselves, and must not be joined. */
static void play_datagrams(char **arguments)
{
    (void)arguments;
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    start_thread(receive_datagrams, NULL);
    start_thread(send_datagrams, NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"timed", play_timed},         {"ended", play_ended},
                                          {"control", play_control},     {"least", play_least},
                                          {"datagrams", play_datagrams}, {0}};
    return play_scene(scenes, argv);
}
