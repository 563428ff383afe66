/* A program to inspect through containers and Yama. It has named threads, a lost block, and ways to start another. */
#include <semaphore.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/targets/recorded.h"

enum { WAITERS = 3 };

static void *volatile kept[WAITERS + 1];
static sem_t started;

HOLDER(waiters_block, 1000)
HOLDER(leavers_block, 2000)
HOLDER(lost_block, 3000)

SEPARATE static void *wait_forever(void *slot)
{
    pthread_setname_np(pthread_self(), "waiter");
    *(void **)slot = waiters_block();
    sem_post(&started);
    pause();
    return used(NULL);
}

static void *leave(void *unused)
{
    pthread_setname_np(pthread_self(), "leaver");
    kept[WAITERS] = leavers_block();
    return unused;
}

/* The first block may be pointed to from the dead stack or a register. */
SEPARATE static void lose(void)
{
    for (int i = 0; i < 10; i++)
        lost_block();
}

static void play_threads(char **arguments)
{
    (void)arguments;
    for (int i = 0; i < WAITERS; i++) {
        start_thread(wait_forever, (void *)&kept[i]);
        sem_wait(&started);
    }
    pthread_join(start_thread(leave, NULL), NULL);
    lose();
}

static void play_fork(char **arguments)
{
    play_threads(arguments);
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
}

/* The rest are followed by a command. */

static void play_exec(char **arguments)
{
    execv(arguments[0], arguments);
    abort();
}

static void play_spawn(char **arguments)
{
    REQUIRE(posix_spawn(NULL, arguments[0], NULL, NULL, arguments, environ) == 0);
    wait(NULL);
    _exit(0);
}

/* It names the tracer whose pid comes first, as a crash handler's client does. The command is optional. */
static void play_name(char **arguments)
{
    REQUIRE(prctl(PR_SET_PTRACER, strtol(arguments[0], NULL, 10), 0, 0, 0) == 0);
    if (arguments[1])
        execve(arguments[1], arguments + 1, environ);
    lose();
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"threads", play_threads}, {"fork", play_fork}, {"exec", play_exec},
                                          {"spawn", play_spawn},     {"name", play_name}, {0}};
    sem_init(&started, 0, 0);
    return play_scene(scenes, argv);
}
