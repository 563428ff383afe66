/* A program that asks for snapshots of itself, and ends in various ways. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "agent/recorder/abi/vmsnap.h"
#include "tests/targets/recorded.h"

HOLDER(first_block, 1000)
HOLDER(second_block, 20000)
HOLDER(passing_block, 3000000)
HOLDER(childs_block, 400)
HOLDER(lost_block, 777)
HOLDER(block_freed_at_exit, 5555)

void *kept[3];

static void report(const char *name)
{
    errno = EDOM;
    enum vmsnap_result result = vmsnap_take_named_snapshot(name);
    REQUIRE(errno == EDOM && !dlerror());
    dprintf(STDOUT_FILENO, "%d ", result);
}

static void take_between(char **arguments)
{
    kept[0] = first_block();
    report(arguments[0]);
    kept[1] = second_block();
    exit(EXIT_SUCCESS);
}

static void take_in_child(char **arguments)
{
    pid_t child = fork();
    if (child == 0) {
        kept[0] = childs_block();
        report(arguments[0]);
        _exit(EXIT_SUCCESS);
    }
    REQUIRE(waitpid(child, NULL, 0) == child);
    dprintf(STDOUT_FILENO, "%d", (int)child);
    kept[0] = first_block();
    exit(EXIT_SUCCESS);
}

static void take_as_nobody(char **arguments)
{
    REQUIRE(setgid(65534) == 0 && setuid(65534) == 0);
    take_between(arguments);
}

static void take_bad_names(char **arguments)
{
    (void)arguments;
    char long_name[1000] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    const char *names[] = {NULL, "", "12", "a/b", "\033[2J", long_name};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        report(names[i]);
    exit(EXIT_SUCCESS);
}

static void *take_once(void *unused)
{
    report("crowd");
    return unused;
}

static void take_in_a_crowd(char **arguments)
{
    (void)arguments;
    pthread_t threads[40];
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        threads[i] = start_thread(take_once, NULL);
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++)
        pthread_join(threads[i], NULL);
    exit(EXIT_SUCCESS);
}

__attribute__((destructor)) static void tidy_up(void)
{
    free(kept[2]);
}

SEPARATE static void wipe_stack(void)
{
    char zeros[32 << 10] = "";
    used(zeros);
}

/* The argument is an exit status, "_exit", "abort", "kill" or "wait". */
static void end(char **arguments)
{
    const char *way = arguments[0];
    free(passing_block());
    lost_block();
    wipe_stack();
    kept[0] = first_block();
    kept[2] = block_freed_at_exit();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (!strcmp(way, "abort"))
        abort();
    if (!strcmp(way, "kill"))
        raise(SIGKILL);
    if (!strcmp(way, "_exit"))
        _exit(EXIT_SUCCESS);
    if (strcmp(way, "wait") != 0)
        exit((int)strtol(way, NULL, 10));
    pause_at("ready");
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"between", take_between},
                                          {"child", take_in_child},
                                          {"nobody", take_as_nobody},
                                          {"bad-names", take_bad_names},
                                          {"crowd", take_in_a_crowd},
                                          {"end", end},
                                          {0}};
    return play_scene(scenes, argv);
}
