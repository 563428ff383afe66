/* Allocates from stacks that are hard to walk. Usage: odd_stacks SCENE [ARGUMENT...] */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "tests/targets/recorded.h"

enum { SIDE_STACK = 64 << 10 };

HOLDER(at_the_bottom, 11)
HOLDER(in_handler, 12)
HOLDER(in_coroutine, 13)
HOLDER(after_jump, 14)
HOLDER(in_realigned, 15)
HOLDER(under_generated_code, 16)
HOLDER(beside_the_loader, 17)
HOLDER(under_framed_code, 18)
HOLDER(as_first, 21)
HOLDER(as_second, 22)
HOLDER(as_third, 23)

SEPARATE static void recurse(long depth) // NOLINT(misc-no-recursion): the depth is the point
{
    if (depth > 1)
        recurse(depth - 1);
    else
        at_the_bottom();
    used(NULL);
}

/* Walking a new stack makes system calls that fail. */
static void deep(char **arguments)
{
    errno = EDOM;
    recurse(strtol(arguments[0], NULL, 10));
    REQUIRE(errno == EDOM);
}

static void handler(int number)
{
    (void)number;
    used(in_handler());
}

SEPARATE static void interrupted(void)
{
    stack_t side = {.ss_sp = malloc(SIDE_STACK), .ss_size = SIDE_STACK};
    REQUIRE(sigaltstack(&side, NULL) == 0);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
    REQUIRE(raise(SIGUSR1) == 0);
}

static void coroutine(void)
{
    used(in_coroutine());
}

static void switch_stacks(void)
{
    static ucontext_t own, other;
    REQUIRE(getcontext(&other) == 0);
    other.uc_stack = (stack_t){.ss_sp = malloc(SIDE_STACK), .ss_size = SIDE_STACK};
    other.uc_link = &own;
    makecontext(&other, coroutine, 0);
    REQUIRE(swapcontext(&own, &other) == 0);
}

SEPARATE static void jump(jmp_buf back)
{
    free(used(malloc(1)));
    longjmp(back, 1);
}

SEPARATE static void realigned(size_t size)
{
    _Alignas(256) char fixed[256];
    used(fixed);
    used(__builtin_alloca(size));
    used(in_realigned());
}

static void call_through(const void *code, size_t size, void *(*function)(void))
{
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED && mprotect(memcpy(page, code, size), size, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(page, page + size);
    ((void (*)(void *(*)(void)))page)(function);
}

/* Calls through code that belongs to no image, and leaves a frame pointer that points nowhere. */
static void call_through_generated_code(void)
{
#if defined(__x86_64__)
    /* push %rbp; lea 0x1000000(%rsp), %rbp; call *%rdi; pop %rbp; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x8d, 0xac, 0x24, 0, 0, 0, 1, 0xff, 0xd7, 0x5d, 0xc3};
#else
    /* stp x29, x30, [sp, #-16]!; add x29, sp, #0xfff000; blr x0; ldp x29, x30, [sp], #16; ret */
    static const uint32_t code[] = {0xa9bf7bfd, 0x917ffffd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    call_through(code, sizeof code, under_generated_code);
}

/* This code keeps a frame pointer, in a frame that has more in it. */
SEPARATE static void call_through_framed_code(void)
{
#if defined(__x86_64__)
    /* push %rbp; mov %rsp, %rbp; sub $48, %rsp; call *%rdi; leave; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x30, 0xff, 0xd7, 0xc9, 0xc3};
#else
    /* stp x29, x30, [sp, #-64]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #64; ret */
    static const uint32_t code[] = {0xa9bc7bfd, 0x910003fd, 0xd63f0000, 0xa8c47bfd, 0xd65f03c0};
#endif
    call_through(code, sizeof code, under_framed_code);
    used(NULL);
}

SEPARATE static void unusual(char **arguments)
{
    (void)arguments;
    jmp_buf back;
    interrupted();
    switch_stacks();
    call_through_generated_code();
    call_through_framed_code();
    realigned(100);
    if (!setjmp(back))
        jump(back);
    used(after_jump());
}

static void *load(const char *path, const char *symbol, void **library)
{
    *library = dlopen(path, RTLD_NOW);
    REQUIRE(*library);
    return dlsym(*library, symbol);
}

SEPARATE static void plugins(char **arguments)
{
    for (void *library; *arguments; arguments++) {
        void *(*entry)(void) = *(void **)load(*arguments, "plugin_entry", &library);
        entry();
        dprintf(STDOUT_FILENO, "%s at %p\n", arguments[1] ? "earlier" : "last", (void *)entry);
        REQUIRE(dlclose(library) == 0);
    }
}

static void late_cxx(char **arguments)
{
    void *library;
    ((void (*)(_Bool))load(arguments[0], "use_operators", &library))(1);
}

static sem_t lock_held, allocated;

static int hold_loader_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    sem_post(&lock_held);
    sem_wait(&allocated);
    return 1;
}

static void *allocate_meanwhile(void *unused)
{
    sem_wait(&lock_held);
    beside_the_loader();
    sem_post(&allocated);
    return unused;
}

static void loader_lock(char **arguments)
{
    (void)arguments;
    sem_init(&lock_held, 0, 0);
    sem_init(&allocated, 0, 0);
    pthread_t thread = start_thread(allocate_meanwhile, NULL);
    dl_iterate_phdr(hold_loader_lock, NULL);
    pthread_join(thread, NULL);
}

static void *change_names(void *unused)
{
    pthread_setname_np(pthread_self(), "first");
    as_first();
    pthread_setname_np(pthread_self(), "second");
    as_second();
    prctl(PR_SET_NAME, "third");
    as_third();
    return unused;
}

static void *pass_by(void *unused)
{
    free(used(malloc(1)));
    return unused;
}

/* Later threads reuse what the recorder kept for this one, unless a block still needs it. */
static void renamed(char **arguments)
{
    (void)arguments;
    pthread_join(start_thread(change_names, NULL), NULL);
    for (int i = 0; i < 5; i++)
        pthread_join(start_thread(pass_by, NULL), NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"deep", deep},
                                          {"unusual", unusual},
                                          {"plugins", plugins},
                                          {"late-cxx", late_cxx},
                                          {"loader-lock", loader_lock},
                                          {"renamed", renamed},
                                          {0}};
    return play_scene(scenes, argv);
}
