/* Works under a seccomp filter, in a network namespace or on a small stack. Usage: confined SCENE [ARGUMENT...] */
#include <errno.h>
#include <gnu/libc-version.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "tests/targets/recorded.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { BLOCKS = 100000, MOST_CALLS = 32, AREA = 1 << 16, NO_CALL = -1 };

HOLDER(one_of_many, 8)

static void allocate_many(void)
{
    for (int i = 0; i < BLOCKS; i++)
        REQUIRE(one_of_many());
}

static void install(const int *calls, size_t count, unsigned listed, unsigned others, bool by_prctl)
{
    struct sock_filter rules[2 * MOST_CALLS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (size_t i = 0; i < count; i++) {
        rules[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)calls[i], 0, 1);
        rules[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    rules[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    struct sock_fprog program = {length, rules};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    REQUIRE(by_prctl ? prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0
                     : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
}

static unsigned action_named(const char *name)
{
    return strcmp(name, "trap") == 0     ? SECCOMP_RET_TRAP
           : strcmp(name, "fail") == 0   ? SECCOMP_RET_ERRNO | ENOMEM
           : strcmp(name, "ignore") == 0 ? SECCOMP_RET_ERRNO
                                         : SECCOMP_RET_KILL_PROCESS;
}

/* Usage: allowing all-of-malloc|least ACTION
 * The first has every call that glibc's malloc may make, and the second only those that it makes here. */
static void allow_with(int further_call, char **arguments)
{
    const int calls[] = {further_call, SYS_read,      SYS_write,  SYS_getpid,   SYS_exit_group,
                         SYS_brk,      SYS_getrandom, SYS_clone,  SYS_wait4,    SYS_set_robust_list,
                         SYS_mmap,     SYS_munmap,    SYS_mremap, SYS_mprotect, SYS_madvise,
                         SYS_futex};
    enum { LEAST = 10 };
    bool least = strcmp(arguments[0], "least") == 0;
    install(calls, least ? LEAST : COUNT(calls), SECCOMP_RET_ALLOW, action_named(arguments[1]), least);
    allocate_many();
}

static void allowing(char **arguments)
{
    allow_with(NO_CALL, arguments);
}

static void fork_child(void)
{
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        allocate_many();
        pause_at("child");
        _exit(EXIT_SUCCESS);
    }
    REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

/* Since version 2.41 glibc's fork blocks signals. */
static void forking(char **arguments)
{
    allow_with(strverscmp(gnu_get_libc_version(), "2.41") >= 0 ? SYS_rt_sigprocmask : NO_CALL, arguments);
    fork_child();
}

/* Usage: without NUMBER ACTION PROGRAM [ARGUMENT...] */
static void without(char **arguments)
{
    install((int[]){(int)strtol(arguments[0], NULL, 10)}, 1, action_named(arguments[1]), SECCOMP_RET_ALLOW, false);
    execv(arguments[2], arguments + 2);
    abort();
}

static void strict(char **arguments)
{
    (void)arguments;
    free(used(malloc(100000))); /* leaves malloc with room */
    REQUIRE(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_STRICT) == 0);
    for (int i = 0; i < 3000; i++)
        REQUIRE(one_of_many());
    syscall(SYS_exit, write(STDOUT_FILENO, "done\n", 5) != 5);
}

static void isolated(char **arguments)
{
    (void)arguments;
    REQUIRE(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0);
    fork_child();
}

static void many(char **arguments)
{
    (void)arguments;
    allocate_many();
}

/* Enough to make every part of the table grow. */
SEPARATE static void coroutine(void)
{
    allocate_many();
    free(used(realloc(used(calloc(1, 10)), 1000)));
    free(used(aligned_alloc(64, 64)));
    char *area = mmap(NULL, (size_t)3 * AREA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(area + AREA, AREA, PROT_READ) == 0 && munmap(area, (size_t)3 * AREA) == 0);
}

static pid_t launched;

SEPARATE static void launching_coroutine(void)
{
    static char *const argv[] = {"true", NULL};
    launched = fork();
    if (launched == 0)
        _exit(execv("/bin/true", argv));
}

/* Usage: small-stack BYTES [filtered|launching] */
static void small_stack(char **arguments)
{
    static ucontext_t caller, callee;
    char *guard = mmap(NULL, (size_t)2 * AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(guard, AREA, PROT_NONE) == 0 && getcontext(&callee) == 0);
    free(used(malloc(1))); /* glibc's first call takes more stack than the others */
    callee.uc_stack = (stack_t){.ss_sp = guard + AREA, .ss_size = strtoul(arguments[0], NULL, 10)};
    callee.uc_link = &caller;
    bool launches = arguments[1] && strcmp(arguments[1], "launching") == 0;
    makecontext(&callee, launches ? launching_coroutine : coroutine, 0);
    if (arguments[1] && !launches)
        install((int[]){SYS_gettid}, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, false);
    REQUIRE(swapcontext(&caller, &callee) == 0);
    int status;
    REQUIRE(!launches || (waitpid(launched, &status, 0) == launched && status == 0));
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        {"allowing", allowing}, {"forking", forking}, {"without", without},         {"strict", strict},
        {"isolated", isolated}, {"many", many},       {"small-stack", small_stack}, {0}};
    return play_scene(scenes, argv);
}
