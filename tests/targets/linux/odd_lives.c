/* Does to its process what programs do, and recorders do not expect. Usage: odd_lives SCENE [ARGUMENT...] */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "tests/targets/recorded.h"

enum { NOBODY = 65534 };

HOLDER(in_parent, 31)
HOLDER(in_child, 32)
HOLDER(afterwards, 30)
HOLDER(before_constructors, 34)
HOLDER(while_exiting, 35)
HOLDER(one_of_many, 8)
HOLDER(enormous, (size_t)5 << 30)

static void *before_main;

static void allocate_before_constructors(void)
{
    before_main = before_constructors();
}

__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = allocate_before_constructors;

static void await_success(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void child(char **arguments)
{
    (void)arguments;
    in_child();
    pause_at("child");
    _exit(EXIT_SUCCESS);
}

static pid_t start_again(const char *how)
{
    char *argv[] = {"/proc/self/exe", "child", NULL};
    pid_t pid = -1;
    if (strcmp(how, "posix_spawn") == 0) {
        posix_spawn(&pid, argv[0], NULL, NULL, argv, environ);
    } else if ((pid = vfork()) == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested
        execv(argv[0], argv);
        _exit(EXIT_FAILURE);
    }
    return pid;
}

static void parent(char **arguments)
{
    void *inherited = in_parent();
    pid_t pid;
    if (strcmp(arguments[0], "fork") == 0)
        pid = fork();
    else if (strcmp(arguments[0], "clone") == 0) /* which runs no fork handlers */
        pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    else
        pid = start_again(arguments[0]);
    if (pid == 0) {
        free(inherited);
        child(NULL);
    }
    await_success(pid);
}

static void replaced(char **arguments)
{
    (void)arguments;
    in_parent();
    execl("/proc/self/exe", "odd_lives", "child", NULL);
}

static atomic_bool stop;

static void *churn(void *unused)
{
    while (!stop)
        free(used(malloc(64)));
    return unused;
}

static void busy_forks(char **arguments)
{
    (void)arguments;
    pthread_t thread = start_thread(churn, NULL);
    in_parent();
    for (int i = 0; i < 30; i++) {
        pid_t pid = fork();
        if (pid == 0)
            _exit(!in_child());
        await_success(pid);
    }
    stop = 1;
    pthread_join(thread, NULL);
}

static void daemonize(char **arguments)
{
    (void)arguments;
    in_parent();
    closefrom(STDERR_FILENO + 1);
    REQUIRE(chdir("/") == 0 && clearenv() == 0);
    REQUIRE(getuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0));
    afterwards();
}

static pthread_key_t key;

/* It asks to be called again, so it also runs after the recorder's own destructor. */
static void on_thread_exit(void *block)
{
    free(block);
    pthread_setspecific(key, while_exiting());
}

static void *exit_slowly(void *unused)
{
    pthread_setspecific(key, used(malloc(1)));
    return unused;
}

static void edges(char **arguments)
{
    (void)arguments;
    void *(*unseen_malloc)(size_t) = dlsym(RTLD_DEFAULT, "__libc_malloc");
    void (*unseen_free)(void *) = dlsym(RTLD_DEFAULT, "__libc_free");
    free(unseen_malloc(10));
    free(used(realloc(unseen_malloc(10), 1000)));
    void *first = in_parent();
    unseen_free(first);
    REQUIRE(afterwards() == first);
    REQUIRE(pthread_key_create(&key, on_thread_exit) == 0);
    pthread_join(start_thread(exit_slowly, NULL), NULL);
}

static void alone(char **arguments)
{
    (void)arguments;
    sigset_t pending;
    REQUIRE(wait(NULL) < 0 && errno == ECHILD);
    REQUIRE(sigpending(&pending) == 0 && !sigismember(&pending, SIGCHLD));
    REQUIRE(!dlerror());
}

static void many(char **arguments)
{
    for (long i = strtol(arguments[0], NULL, 10); i > 0; i--)
        REQUIRE(one_of_many());
}

static void huge(char **arguments)
{
    (void)arguments;
    dprintf(STDOUT_FILENO, "granted %d\n", enormous() != NULL);
}

static void peak(char **arguments)
{
    (void)arguments;
    void *large = used(malloc(10000000)), *small = used(malloc(123));
    free(large);
    free(small);
}

enum { PEAK_THREADS = 8, PEAK_BLOCKS = 1000 };
static pthread_barrier_t all_hold;

static void *hold_with_the_others(void *unused)
{
    void *blocks[PEAK_BLOCKS];
    for (int i = 0; i < PEAK_BLOCKS; i++)
        blocks[i] = in_child();
    pthread_barrier_wait(&all_hold);
    for (int i = 0; i < PEAK_BLOCKS; i++)
        free(blocks[i]);
    return unused;
}

static void shared_peak(char **arguments)
{
    (void)arguments;
    pthread_t threads[PEAK_THREADS];
    pthread_barrier_init(&all_hold, NULL, PEAK_THREADS);
    for (int i = 0; i < PEAK_THREADS; i++)
        threads[i] = start_thread(hold_with_the_others, NULL);
    for (int i = 0; i < PEAK_THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* It limits itself, and then uses most of the room. */
static void confined(char **arguments)
{
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){100 << 20, 100 << 20}) == 0);
    REQUIRE(used(malloc(80 << 20)));
    many(arguments);
}

/* A child starts a table of its own after its parent's has grown. */
static void grown_parent(char **arguments)
{
    many(arguments);
    pid_t pid = fork();
    if (pid == 0) {
        many(arguments);
        child(NULL);
    }
    await_success(pid);
}

static volatile sig_atomic_t interruptions;

static void map_in_handler(int number)
{
    (void)number;
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED && munmap(page, 1) == 0);
    interruptions++;
}

static void interrupted(char **arguments)
{
    (void)arguments;
    REQUIRE(sigaction(SIGALRM, &(struct sigaction){.sa_handler = map_in_handler}, NULL) == 0);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
    while (interruptions < 200)
        free(in_parent());
    signal(SIGALRM, SIG_IGN);
    afterwards();
}

enum { PASSED_BLOCKS = 2000 };

static void *free_all(void *blocks)
{
    for (int i = 0; i < PASSED_BLOCKS; i++)
        free(((void **)blocks)[i]);
    return in_child();
}

static void come_and_go(char **arguments)
{
    static void *blocks[PASSED_BLOCKS];
    for (long round = strtol(arguments[0], NULL, 10); round > 0; round--) {
        for (int i = 0; i < PASSED_BLOCKS; i++)
            blocks[i] = one_of_many();
        void *result;
        pthread_join(start_thread(free_all, blocks), &result);
        free(result);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"parent", parent},
                                          {"child", child},
                                          {"replaced", replaced},
                                          {"busy-forks", busy_forks},
                                          {"daemonize", daemonize},
                                          {"edges", edges},
                                          {"come-and-go", come_and_go},
                                          {"alone", alone},
                                          {"many", many},
                                          {"huge", huge},
                                          {"peak", peak},
                                          {"shared-peak", shared_peak},
                                          {"confined", confined},
                                          {"grown-parent", grown_parent},
                                          {"interrupted", interrupted},
                                          {0}};
    return play_scene(scenes, argv);
}
