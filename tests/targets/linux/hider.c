/* Programs that keep blocks through pointers which are hard to see. Each also loses HIDER_LOST_BLOCKS, and nothing
 * else. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#include "tests/targets/linux/hider.h"
#include "tests/targets/recorded.h"

#if __has_attribute(zero_call_used_regs)
#define SCRUBS_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define SCRUBS_REGISTERS
#endif

enum { COPIES = 20, PAGE = 4096, SMALL_STACK = 64 << 10 };

SEPARATE static char *kept(size_t size)
{
    char *block = malloc(size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): one is empty on purpose
    return used(memset(used(block), 0, size));
}

/* Overwrites the copies of pointers that calls have left below the stack pointer and in scratch registers. The malloc
 * of glibc 2.43 leaves its chunk's address in one, and that is also the end of the block before. */
SCRUBS_REGISTERS SEPARATE static void scrub(void)
{
    char junk[16 << 10];
    used(memset(junk, 0, sizeof junk));
}

/* Their sizes make each end where the next chunk's header starts. */
SEPARATE static void lose(void)
{
    for (size_t i = 1; i <= HIDER_LOST_BLOCKS; i++)
        used(memset(kept(i * 48), 1, i * 48));
}

SEPARATE static void lose_far_down(void)
{
    void *volatile far_down[4096];
    far_down[0] = kept(100);
    used((void *)far_down);
}

static void wait_here(void)
{
    scrub();
    pause_at("ready");
    _exit(0);
}

static void play_tags(char **arguments)
{
    (void)arguments;
    static volatile uintptr_t words[COPIES][5];
    static volatile struct __attribute__((packed)) {
        char kind;
        void *block;
    } fields[COPIES];
    static char *volatile tails[COPIES];
    for (size_t i = 0; i < COPIES; i++) {
        words[i][0] = (uintptr_t)kept(100) | UINT64_C(0xfffc) << 48;
        words[i][1] = (uintptr_t)kept(100) | UINT64_C(0x5a) << 56 | 3;
        words[i][2] = (uintptr_t)kept(100) << 16 | i;
        words[i][3] = (uintptr_t)kept(1) | 7;
        fields[i].block = kept(100);
        /* Six bytes of an address end a block of an odd size. */
        tails[i] = kept(i + 6);
        memcpy(tails[i] + i, &(void *){kept(100)}, 6);
    }
    used((void *)words), used((void *)fields);
}

static void play_ends(char **arguments)
{
    static char *volatile ends[COPIES][4];
    size_t header = strtoul(arguments[0], NULL, 10);
    for (size_t i = 0; i < COPIES; i++) {
        ends[i][0] = kept(0) + 1;
        ends[i][1] = kept(sizeof(size_t)) + sizeof(size_t); /* new T[0] */
        ends[i][2] = kept(24) + 24;
        ends[i][3] = kept(header) + header;
    }
    used((void *)ends);
    /* Each of these has the end of the block just before it, which only glibc's headers tell from its own start. */
    static char *volatile chain;
    for (size_t i = 0; i < COPIES && header > 16; i++) {
        char **link = (char **)kept(header);
        *link = chain;
        chain = (char *)link + header;
    }
}

static void play_sealed(char **arguments)
{
    (void)arguments;
    int file = open("/proc/self/exe", O_RDONLY);
    void *volatile *table = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    REQUIRE(table != MAP_FAILED);
    for (size_t i = 0; i < COPIES; i++)
        table[i] = kept(100);
    REQUIRE(mprotect((void *)table, PAGE, PROT_READ) == 0);
}

static void play_epoll(char **arguments)
{
    (void)arguments;
    for (int queue = 0; queue < 2; queue++) {
        int epoll = epoll_create1(0);
        for (int i = 0; i < 100; i++) {
            struct epoll_event event = {EPOLLIN, {.ptr = kept(100)}};
            REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
        }
    }
}

static void play_undumpable(char **arguments)
{
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    play_epoll(arguments);
}

SEPARATE static void queue_blocks(const sigset_t *signals)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value.sival_ptr = kept(100)};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && sigprocmask(SIG_BLOCK, signals, NULL) == 0);
    REQUIRE(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_ptr = kept(100)}) == 0);
    REQUIRE(pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){.sival_ptr = kept(100)}) == 0);
}

/* Once it may go on, it takes back all that it has queued. */
static void play_queues(char **arguments)
{
    (void)arguments;
    sigset_t signals;
    REQUIRE(sigemptyset(&signals) == 0 && sigaddset(&signals, SIGRTMIN) == 0);
    queue_blocks(&signals);
    scrub();
    pause_at("ready");
    for (int i = 0; i < 2; i++)
        REQUIRE(sigtimedwait(&signals, NULL, &(struct timespec){0}) == SIGRTMIN);
    _exit(0);
}

/* One more counts as lost. */
static void play_pipe(char **arguments)
{
    (void)arguments;
    int ends[2];
    void *block = kept(100);
    REQUIRE(pipe(ends) == 0 && write(ends[1], &block, sizeof block) == sizeof block);
    used(memset(&block, 0, sizeof block));
    wait_here();
}

static void play_io_uring(char **arguments)
{
    (void)arguments;
    struct io_uring_params ring = {0};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &ring), access = PROT_READ | PROT_WRITE;
    if (fd < 0)
        return;
    char *queue = mmap(NULL, PAGE, access, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = mmap(NULL, PAGE, access, MAP_SHARED, fd, IORING_OFF_SQES);
    REQUIRE(queue != MAP_FAILED && request != MAP_FAILED);
    /* The first is complete at once, and the second never. */
    const uint8_t operations[] = {IORING_OP_NOP, IORING_OP_POLL_ADD};
    for (size_t i = 0; i < sizeof operations; i++) {
        *request = (struct io_uring_sqe){.opcode = operations[i],
                                         .fd = eventfd(0, 0),
                                         .poll_events = i ? EPOLLIN : 0,
                                         .user_data = (uintptr_t)kept(100)};
        ++*(volatile uint32_t *)(queue + ring.sq_off.tail);
        REQUIRE(syscall(SYS_io_uring_enter, fd, 1, 0, 0, NULL, 0) == 1);
    }
}

/* It takes memory before the arena's, between its parts and after them. */
static void play_sbrk(char **arguments)
{
    (void)arguments;
    static void *volatile fillers[4][3];
    for (size_t i = 0; i < 4; i++) {
        size_t count = 1000 * i * i + 3;
        void *volatile *table = sbrk((intptr_t)(count * sizeof *table));
        table[0] = kept(100);
        table[count - 1] = kept(100);
        for (size_t j = 0; i < 3 && j < 3; j++)
            fillers[i][j] = kept(100000);
    }
    used((void *)fillers);
}

static ucontext_t scheduler, task;

SEPARATE static void hold_during(void (*call)(void))
{
    void *volatile block = kept(100);
    scrub();
    call();
    free(block);
}

static void run_task(void)
{
    swapcontext(&scheduler, &task);
}

/* With a frame pointer, through which the task's stack seems to lead on to this function's callers. */
static void play_coroutine(char **arguments)
{
    (void)arguments;
    char stack[SMALL_STACK];
    used(__builtin_frame_address(0));
    getcontext(&task);
    task.uc_stack = (stack_t){.ss_sp = memset(stack, 0, sizeof stack), .ss_size = sizeof stack};
    makecontext(&task, wait_here, 0);
    hold_during(run_task);
    used(stack);
}

static void *play_coroutine_for_thread(void *arguments)
{
    play_coroutine(arguments);
    return NULL;
}

static void play_threads_coroutine(char **arguments)
{
    pthread_join(start_thread(play_coroutine_for_thread, arguments), NULL);
}

static void handle(int signal_number)
{
    (void)signal_number;
    wait_here();
}

static void run_handler(void)
{
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL) == 0);
    raise(SIGUSR1);
}

static void play_signal_stack(char **arguments)
{
    (void)arguments;
    char stack[SMALL_STACK];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = memset(stack, 0, sizeof stack), .ss_size = sizeof stack}, NULL) == 0);
    hold_during(run_handler);
    used(stack);
}

/* One more is lost, whose address is still below the handler's frame on the usual stack. */
static void play_handler(char **arguments)
{
    (void)arguments;
    lose_far_down();
    hold_during(run_handler);
}

static sem_t has_lost;

static void *lose_and_wait(void *waits)
{
    lose_far_down();
    scrub();
    sem_post(&has_lost);
    while (waits)
        pause();
    return NULL;
}

/* Each thread loses one more. Their guard pages lie within one mapping, as glibc makes them since version 2.42. */
static void play_merged_stacks(char **arguments)
{
    (void)arguments;
    enum { STACK = 256 << 10, GUARD_INSTALL = 102 };
    size_t page = (size_t)getpagesize();
    char *stacks = mmap(NULL, HIDER_THREADS * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(stacks != MAP_FAILED && sem_init(&has_lost, 0, 0) == 0);
    for (char *stack = stacks; stack < stacks + HIDER_THREADS * STACK; stack += STACK) {
        pthread_attr_t attributes;
        pthread_t thread;
        REQUIRE(madvise(stack, page, GUARD_INSTALL) == 0 || mprotect(stack, page, PROT_NONE) == 0);
        REQUIRE(pthread_attr_init(&attributes) == 0 &&
                pthread_attr_setstack(&attributes, stack + page, STACK - page) == 0);
        REQUIRE(pthread_create(&thread, &attributes, lose_and_wait, stack) == 0 && sem_wait(&has_lost) == 0);
    }
}

SEPARATE static uintptr_t inverted_block(void)
{
    return ~(uintptr_t)kept(100);
}

/* A hundred bytes or so down, and so below any frame of `read`. */
SCRUBS_REGISTERS SEPARATE static void leave_just_below(uintptr_t inverted)
{
    volatile uintptr_t words[12];
    words[0] = ~inverted;
    __asm__ volatile("" : : "r"(words) : "memory");
}

/* One more is lost, whose address stays in the red zone of the C library's function in which the program waits. */
static void play_red_zone(char **arguments)
{
    (void)arguments;
    char byte;
    REQUIRE(read(STDIN_FILENO, &byte, 0) == 0); /* binding it later would overwrite the stack */
    volatile uintptr_t inverted = inverted_block();
    dprintf(STDOUT_FILENO, "ready %d\n", (int)getpid());
    scrub();
    leave_just_below(inverted);
    _exit(read(STDIN_FILENO, &byte, 1) < 0);
}

static void play_vector_register(char **arguments)
{
    (void)arguments;
    uintptr_t __attribute__((vector_size(16))) pair = {inverted_block()};
    scrub();
    dprintf(STDOUT_FILENO, "ready %d\n", (int)getpid());
#ifdef __x86_64__
#define IN_VECTOR_REGISTER "+x"
#else
#define IN_VECTOR_REGISTER "+w"
#endif
    __asm__ volatile("" : IN_VECTOR_REGISTER(pair));
    for (pair = ~pair;;)
        __asm__ volatile("" : IN_VECTOR_REGISTER(pair));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {{"tags", play_tags},
                                          {"ends", play_ends},
                                          {"sealed", play_sealed},
                                          {"epoll", play_epoll},
                                          {"undumpable", play_undumpable},
                                          {"queues", play_queues},
                                          {"pipe", play_pipe},
                                          {"io_uring", play_io_uring},
                                          {"sbrk", play_sbrk},
                                          {"coroutine", play_coroutine},
                                          {"threads_coroutine", play_threads_coroutine},
                                          {"signal_stack", play_signal_stack},
                                          {"handler", play_handler},
                                          {"merged_stacks", play_merged_stacks},
                                          {"red_zone", play_red_zone},
                                          {"vector_register", play_vector_register},
                                          {0}};
    if (strcmp(argv[argc - 1], "sbrk") == 0) {
        void *volatile *before_arena = sbrk(sizeof *before_arena);
        *before_arena = kept(100);
    }
    lose();
    scrub();
    return play_scene(scenes, argv);
}
