/* Waits that a stop must not change. Each scene aborts if one returns what it should not. */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>

#include "tests/targets/recorded.h"

enum { LARGE = 1 << 20, MILLISECOND = 1000000, LONGEST_TICK = 10, LONGEST_VTIME = 255 };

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
    struct epoll_event event;
    long set = epoll_create1(0), given = timeout_ms;
    register long result __asm__("x0") = set, events __asm__("x1") = (long)&event, count __asm__("x2") = 1;
    register long timeout __asm__("x3") = given, mask __asm__("x4") = 0, number __asm__("x8") = SYS_epoll_pwait;
    __asm__ volatile("svc #0"
                     : "+r"(result), "+r"(timeout), "+r"(number)
                     : "r"(events), "r"(count), "r"(mask)
                     : "memory");
    return result == 0 && timeout == given && number == SYS_epoll_pwait;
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

static void *trickle(void *fd)
{
    while (usleep((useconds_t)timeout_ms * 1000 / 8) == 0)
        REQUIRE(write(*(int *)fd, "a", 1) == 1);
    return NULL;
}

/* The timeout is for the whole call, however often something arrives. */
static bool in_trickling_recv(void)
{
    static int ends[2];
    char bytes[1000];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, TIMEVAL, sizeof(struct timeval)) == 0);
    start_thread(trickle, &ends[1]);
    ssize_t received = recv(ends[0], bytes, sizeof bytes, MSG_WAITALL);
    return received < 0 ? errno == EAGAIN : received < (ssize_t)sizeof bytes;
}

/* The program's end is the first. */
static void open_terminal(int ends[2], cc_t least, long tenths)
{
    struct termios modes;
    ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(ends[1] >= 0 && unlockpt(ends[1]) == 0);
    ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY);
    REQUIRE(tcgetattr(ends[0], &modes) == 0);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = least;
    modes.c_cc[VTIME] = (cc_t)(tenths < LONGEST_VTIME ? tenths : LONGEST_VTIME);
    REQUIRE(tcsetattr(ends[0], TCSANOW, &modes) == 0);
}

static bool in_terminal(void)
{
    int ends[2];
    open_terminal(ends, 0, timeout_ms / 100);
    return read(ends[0], data, 1) == 0;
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
    static bool (*waits[])(void) = {in_epoll, in_inline_epoll,   in_sigtimedwait,   in_select,
                                    in_ppoll, in_recv,           in_half_done_send, in_aio,
                                    in_ring,  in_trickling_recv, in_terminal};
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

static void *poll_until_signalled(void *mask)
{
    sigset_t own;
    sigfillset(&own);
    REQUIRE(!mask || pthread_sigmask(SIG_SETMASK, &own, NULL) == 0);
    REQUIRE(epoll_pwait(epoll_create1(0), &(struct epoll_event){0}, 1, -1, mask) < 0 && errno == EINTR);
    return NULL;
}

/* Each of its other threads waits for SIGUSR1, which one of them blocks outside its call. */
static void play_signalled(char **arguments)
{
    (void)arguments;
    ssize_t written;
    sigset_t none;
    sigemptyset(&none);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    pthread_t threads[] = {start_thread(write_too_much, &written), start_thread(poll_until_signalled, NULL),
                           start_thread(poll_until_signalled, &none)};
    pause_at("ready");
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(written > 0 && recv(pair[1], data, LARGE, MSG_DONTWAIT) == written);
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

static void *close_slowly(void *fd)
{
    REQUIRE(close(*(int *)fd) == 0);
    return NULL;
}

static void play_linger(char **arguments)
{
    (void)arguments;
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *place = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), sender = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, place, sizeof address) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, place, &(socklen_t){sizeof address}) == 0);
    REQUIRE(connect(sender, place, sizeof address) == 0);
    REQUIRE(setsockopt(sender, SOL_SOCKET, SO_LINGER, &(struct linger){1, 100}, sizeof(struct linger)) == 0);
    while (send(sender, data, LARGE, MSG_DONTWAIT) > 0) {
    }
    start_thread(close_slowly, &sender);
    pause_at("ready");
    exit(EXIT_SUCCESS);
}

static void *read_four(void *fd)
{
    char word[16];
    REQUIRE(read(*(int *)fd, word, sizeof word) == 4 && memcmp(word, "abcd", 4) == 0);
    return NULL;
}

static void *scatter_four(void *fd)
{
    char first, rest[16];
    struct iovec parts[] = {{&first, 1}, {rest, sizeof rest}, {data, 1}};
    REQUIRE(readv(*(int *)fd, parts, 3) == 4 && first == 'a' && memcmp(rest, "bcd", 3) == 0);
    return NULL;
}

/* Two sockets and two terminals whose reads wait for four bytes. */
static void play_least(char **arguments)
{
    (void)arguments;
    enum { COUNT = 4 };
    int ends[COUNT][2];
    pthread_t readers[COUNT];
    for (size_t i = 0; i < 2; i++) {
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends[i]) == 0);
        REQUIRE(setsockopt(ends[i][0], SOL_SOCKET, SO_RCVLOWAT, &(int){4}, sizeof(int)) == 0);
    }
    open_terminal(ends[2], 4, 0);
    open_terminal(ends[3], 4, LONGEST_VTIME);
    for (size_t i = 0; i < COUNT; i++) {
        REQUIRE(write(ends[i][1], "ab", 2) == 2);
        readers[i] = start_thread(i ? read_four : scatter_four, ends[i]);
    }
    pause_at("ready");
    for (size_t i = 0; i < COUNT; i++) {
        REQUIRE(write(ends[i][1], "cd", 2) == 2);
        pthread_join(readers[i], NULL);
    }
    exit(EXIT_SUCCESS);
}

static void type_four(int number)
{
    (void)number;
    if (write(pair[1], "abcd", 4) != 4)
        abort();
}

/* Unlike a socket's, a terminal's timed read is restarted after a handler. */
static void play_restarted(char **arguments)
{
    (void)arguments;
    open_terminal(pair, 0, LONGEST_VTIME);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = type_four, .sa_flags = SA_RESTART}, NULL);
    pthread_t reader = start_thread(read_four, pair);
    pause_at("ready");
    REQUIRE(pthread_kill(reader, SIGUSR1) == 0);
    pthread_join(reader, NULL);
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
    static const struct scene scenes[] = {
        {"timed", play_timed},         {"ended", play_ended},         {"control", play_control},
        {"least", play_least},         {"linger", play_linger},       {"restarted", play_restarted},
        {"datagrams", play_datagrams}, {"signalled", play_signalled}, {0}};
    return play_scene(scenes, argv);
}
