/* Starts other programs, or ends, in every way that there is.
 *
 *   launcher start WAY PROGRAM [ROOT]  runs PROGRAM without arguments, in a chroot if ROOT is given, with its status
 *   launcher lose ENDING               loses 20 MB, and ends by exit, _exit, exec, signal, failed-exec, or late
 *   launcher reap                      waits for all its children, and prints their number and its pid
 *   launcher subreaper PROGRAM ARG...  executes PROGRAM as a subreaper
 */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *way;
void *volatile only_pointer;

static bool is(const char *name)
{
    return strcmp(way, name) == 0;
}

static int status_of(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int await(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child ? status_of(status) : 99;
}

static int execute(char *path)
{
    char *argv[] = {path, NULL};
    if (is("execve"))
        execve(path, argv, environ);
    else if (is("execv"))
        execv(path, argv);
    else if (is("execvp"))
        execvp(path, argv);
    else if (is("execvpe"))
        execvpe(path, argv, environ);
    else if (is("execl"))
        execl(path, path, NULL);
    else if (is("execlp"))
        execlp(path, path, NULL);
    else if (is("execle"))
        execle(path, path, NULL, environ);
    else if (is("fexecve"))
        fexecve(open(path, O_RDONLY), argv, environ);
    else if (is("execveat"))
        execveat(open(".", O_PATH), path, argv, environ, 0);
    else if (is("directly"))
        syscall(SYS_execve, path, argv, environ);
    return 99;
}

static int start(char *path)
{
    char *argv[] = {path, NULL};
    pid_t child = 0;
    if (is("system"))
        return status_of(system(path)); // NOLINT(cert-env33-c)
    if (is("popen"))
        return status_of(pclose(popen(path, "w"))); // NOLINT(cert-env33-c)
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (is("posix_spawn-elsewhere")) {
        posix_spawn_file_actions_adddup2(&actions, 1, 1);
        posix_spawn_file_actions_addfchdir_np(&actions, open(".", O_PATH));
        posix_spawn_file_actions_addchdir_np(&actions, ".");
        if (chdir("..") != 0)
            return 99;
    }
    if (strstr(way, "posix_spawn"))
        return (is("posix_spawnp") ? posix_spawnp : posix_spawn)(&child, path, &actions, NULL, argv, environ)
                   ? 99
                   : await(child);
    if (!is("vfork"))
        return execute(path);
    child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child) {
        execv(path, argv);
        _exit(99);
    }
    return await(child);
}

__attribute__((noinline)) static void lose_blocks(void)
{
    for (int i = 0; i < 200; i++)
        only_pointer = malloc(100000);
    only_pointer = NULL;
}

static int lose(void)
{
    if (is("late")) {
        pid_t parent = getpid();
        if (fork())
            return 0;
        while (getppid() == parent)
            usleep(1000);
        usleep(100000);
        execl("/proc/self/exe", "launcher", "lose", "exit", NULL);
    }
    if (is("failed-exec"))
        execl("./unrunnable", "unrunnable", NULL);
    lose_blocks();
    if (is("_exit"))
        _exit(0);
    if (is("exec"))
        execlp("true", "true", NULL);
    if (is("signal") || is("failed-exec"))
        raise(SIGKILL);
    return 0;
}

static int reap(void)
{
    int count = 0;
    for (int i = 0; i < 3; i++)
        if (!fork())
            _exit(0);
    while (wait(NULL) > 0)
        count++;
    printf("reaped %d as %d\n", count, getpid());
    return 0;
}

int main(int argc, char **argv)
{
    way = argv[1];
    if (is("reap"))
        return reap();
    if (is("subreaper"))
        return prctl(PR_SET_CHILD_SUBREAPER, 1L) || execv(argv[2], argv + 2);
    bool loses = is("lose");
    way = argv[2];
    if (loses)
        return lose();
    return argc > 4 && (chroot(argv[4]) != 0 || chdir("/") != 0) ? 99 : start(argv[3]);
}
