/* Threads that move a known pattern with each kind of blocking call, and abort unless every call moves all that it was
 * asked to and every byte arrives once. Usage: streams stalled|flowing [filtered|undumpable]
 * When stalled, each call is half done until a byte of input comes. When flowing, they repeat until the input ends. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>

#include "tests/targets/recorded.h"

enum { SIZE = 256 << 10, FIRST_PIECE = 1000, PIECE = 50000, BUFFER_SIZE = 32 << 10, DATAGRAMS = 8, NOBODY = 65534 };

static char pattern[SIZE];
static int pattern_file;
static bool flows;
static atomic_bool ends;
static sem_t released;

struct stream {
    void (*connect)(int ends[2]); /* to read, and to write */
    ssize_t (*send)(int fd);      /* one of these is the call that is tested */
    ssize_t (*receive)(int fd, char *data);
    int ends[2];
    pthread_t sender, receiver;
};

static void over_pipe(int fds[2])
{
    REQUIRE(pipe(fds) == 0);
}

static void limit_buffers(const int fds[2])
{
    REQUIRE(setsockopt(fds[0], SOL_SOCKET, SO_RCVBUF, &(int){BUFFER_SIZE}, sizeof(int)) == 0);
    REQUIRE(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){BUFFER_SIZE}, sizeof(int)) == 0);
}

static void over_unix(int fds[2])
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    limit_buffers(fds);
}

static void over_timed_unix(int fds[2])
{
    over_unix(fds);
    REQUIRE(setsockopt(fds[1], SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 100}, sizeof(struct timeval)) == 0);
}

static void over_datagrams(int fds[2])
{
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds) == 0);
    limit_buffers(fds);
}

static void over_tcp(int fds[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = fds[0] = socket(AF_INET, SOCK_STREAM, 0);
    fds[1] = socket(AF_INET, SOCK_STREAM, 0);
    limit_buffers(fds);
    REQUIRE(bind(listener, &address, sizeof address) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, &address, &(socklen_t){sizeof address}) == 0);
    REQUIRE(connect(fds[1], &address, sizeof address) == 0);
    fds[0] = accept(listener, NULL, NULL);
    close(listener);
}

static void over_terminal(int fds[2])
{
    struct termios modes;
    fds[1] = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(fds[1] >= 0 && unlockpt(fds[1]) == 0);
    fds[0] = open(ptsname(fds[1]), O_RDWR | O_NOCTTY);
    REQUIRE(tcgetattr(fds[0], &modes) == 0);
    cfmakeraw(&modes);
    REQUIRE(tcsetattr(fds[0], TCSANOW, &modes) == 0);
}

#define PARTS(data)                                                                              \
    (struct iovec[])                                                                             \
    {                                                                                            \
        {data, 10}, {(data) + 10, SIZE / 2}, {NULL, 0}, {(data) + 10 + SIZE / 2, SIZE / 2 - 10}, \
    }

static ssize_t by_write(int fd)
{
    return write(fd, pattern, SIZE);
}

static ssize_t by_writev(int fd)
{
    return writev(fd, PARTS(pattern), 4);
}

static ssize_t by_send(int fd)
{
    return send(fd, pattern, SIZE, 0);
}

static ssize_t by_sendmsg(int fd)
{
    return sendmsg(fd, &(struct msghdr){.msg_iov = PARTS(pattern), .msg_iovlen = 4}, 0);
}

static ssize_t by_sendfile(int fd)
{
    off_t offset = 0;
    ssize_t sent = sendfile(fd, pattern_file, &offset, SIZE);
    REQUIRE(offset == SIZE);
    return sent;
}

static ssize_t by_splice(int fd)
{
    int between[2];
    REQUIRE(pipe(between) == 0 && fcntl(between[1], F_SETPIPE_SZ, SIZE) == SIZE && by_write(between[1]) == SIZE);
    ssize_t sent = splice(between[0], NULL, fd, NULL, SIZE, 0);
    close(between[0]);
    close(between[1]);
    return sent;
}

/* Code that makes its own calls may count on the kernel to keep the arguments. */
static ssize_t by_inline_write(int fd)
{
#ifdef __x86_64__
    long result = SYS_write, kept_fd = fd, size = SIZE;
    const char *data = pattern;
    __asm__ volatile("syscall" : "+a"(result), "+D"(kept_fd), "+S"(data), "+d"(size) : : "rcx", "r11", "memory");
    REQUIRE(kept_fd == fd && data == pattern && size == SIZE);
    return result;
#else
    register long result __asm__("x0") = fd, size __asm__("x2") = SIZE, number __asm__("x8") = SYS_write;
    register const char *data __asm__("x1") = pattern;
    __asm__ volatile("svc #0" : "+r"(result), "+r"(data), "+r"(size), "+r"(number) : : "memory");
    long written = result;
    REQUIRE(data == pattern && size == SIZE && number == SYS_write);
    return written;
#endif
}

static void describe_datagrams(char *data, struct iovec *parts, struct mmsghdr *messages)
{
    for (size_t i = 0; i < DATAGRAMS; i++) {
        parts[i] = (struct iovec){data + i * (SIZE / DATAGRAMS), SIZE / DATAGRAMS};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = parts + i, .msg_iovlen = 1}};
    }
}

static ssize_t by_sendmmsg(int fd)
{
    struct iovec parts[DATAGRAMS];
    struct mmsghdr messages[DATAGRAMS];
    describe_datagrams(pattern, parts, messages);
    return sendmmsg(fd, messages, DATAGRAMS, 0) * (SIZE / DATAGRAMS);
}

static ssize_t by_recvmmsg(int fd, char *data)
{
    struct iovec parts[DATAGRAMS];
    struct mmsghdr messages[DATAGRAMS];
    describe_datagrams(data, parts, messages);
    int count = recvmmsg(fd, messages, DATAGRAMS, 0, NULL);
    return count == DATAGRAMS && !messages[0].msg_len ? 0 : count * (SIZE / DATAGRAMS);
}

static ssize_t by_recv(int fd, char *data)
{
    return recv(fd, data, SIZE, MSG_WAITALL);
}

static ssize_t by_recvmsg(int fd, char *data)
{
    return recvmsg(fd, &(struct msghdr){.msg_iov = PARTS(data), .msg_iovlen = 4}, MSG_WAITALL);
}

static void await_release(void)
{
    REQUIRE(flows || sem_wait(&released) == 0);
}

static ssize_t send_in_pieces(const struct stream *stream)
{
    size_t first = stream->connect == over_datagrams ? SIZE / DATAGRAMS : FIRST_PIECE;
    size_t later = stream->connect == over_datagrams ? first : PIECE;
    for (size_t done = 0, piece = first; done < SIZE;
         done += piece, piece = SIZE - done < later ? SIZE - done : later) {
        REQUIRE(write(stream->ends[1], pattern + done, piece) == (ssize_t)piece);
        if (!done)
            await_release();
    }
    return SIZE;
}

static ssize_t receive_in_pieces(int fd, char *data)
{
    ssize_t done = 0;
    for (ssize_t got = 1; done < SIZE && got > 0; done += got > 0 ? got : 0)
        got = read(fd, data + done, (size_t)(SIZE - done < PIECE ? SIZE - done : PIECE));
    return done;
}

static void *send_all(void *argument)
{
    struct stream *stream = argument;
    do
        REQUIRE((stream->send ? stream->send(stream->ends[1]) : send_in_pieces(stream)) == SIZE);
    while (flows && !ends);
    if (stream->connect != over_terminal) /* that would throw away what is not yet read */
        close(stream->ends[1]);
    return NULL;
}

static void *receive_all(void *argument)
{
    struct stream *stream = argument;
    char *data = malloc(SIZE);
    if (!stream->receive)
        await_release();
    for (ssize_t got; (got = (stream->receive ? stream->receive : receive_in_pieces)(stream->ends[0], data));) {
        REQUIRE(got == SIZE && memcmp(data, pattern, SIZE) == 0);
        if (flows)
            usleep(2000);
        else if (stream->connect == over_terminal)
            break;
    }
    free(data);
    return NULL;
}

/* These never sleep, but look for a signal after each page. */
static void *generate(void *unused)
{
    static char data[SIZE];
    for (int zeros = open("/dev/zero", O_RDONLY); flows && !ends; usleep(2000))
        REQUIRE(getrandom(data, SIZE, 0) == SIZE && read(zeros, data, SIZE) == SIZE);
    return unused;
}

/* As a sandbox would that allows only the program's own calls. */
static void forbid_poll(void)
{
#ifdef SYS_poll
    enum { POLL = SYS_poll };
#else
    enum { POLL = SYS_ppoll };
#endif
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, POLL, 0, 1),
                                  BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

int main(int argc, char **argv)
{
    static struct stream streams[] = {
        {over_pipe, .send = by_write},         {over_pipe, .send = by_writev},
        {over_pipe, .send = by_inline_write},  {over_unix, .send = by_send},
        {over_timed_unix, .send = by_write},   {over_unix, .send = by_sendmsg},
        {over_tcp, .send = by_write},          {over_tcp, .send = by_sendmsg},
        {over_tcp, .send = by_sendfile},       {over_unix, .send = by_splice},
        {over_datagrams, .send = by_sendmmsg}, {over_datagrams, .receive = by_recvmmsg},
        {over_unix, .receive = by_recv},       {over_tcp, .receive = by_recv},
        {over_unix, .receive = by_recvmsg},    {over_terminal, .send = by_write},
    };
    struct stream *end = streams + sizeof streams / sizeof *streams;
    flows = strcmp(argv[1], "flowing") == 0;
    for (uint32_t i = 0; i < SIZE; i++)
        pattern[i] = (char)(i * 2654435761U >> 24);
    pattern_file = memfd_create("pattern", 0);
    REQUIRE(by_write(pattern_file) == SIZE && sem_init(&released, 0, 0) == 0);
    if (argc > 2 && strcmp(argv[2], "filtered") == 0)
        forbid_poll();
    else if (argc > 2)
        REQUIRE(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);

    for (struct stream *stream = streams; stream < end; stream++) {
        stream->connect(stream->ends);
        stream->sender = start_thread(send_all, stream);
        stream->receiver = start_thread(receive_all, stream);
    }
    pthread_t generator = start_thread(generate, NULL);
    pause_at("ready");
    ends = true;
    for (struct stream *stream = streams; stream < end; stream++)
        sem_post(&released);
    for (struct stream *stream = streams; stream < end; stream++) {
        pthread_join(stream->sender, NULL);
        if (stream->connect != over_terminal || !flows) /* a terminal's reader sees no end */
            pthread_join(stream->receiver, NULL);
    }
    pthread_join(generator, NULL);
    return EXIT_SUCCESS;
}
