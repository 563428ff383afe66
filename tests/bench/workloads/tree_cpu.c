/* Runs a command with no input or output, and prints its wall seconds and the CPU seconds of all that it started.
 * Where the system allows, that includes processes which outlive it, such as the recorder's keeper. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#if __has_include(<sys/prctl.h>)
#include <sys/prctl.h>
#endif

#include "tests/targets/recorded.h"

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
#ifdef PR_SET_CHILD_SUBREAPER
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
#endif
    double start = now();
    pid_t command = fork();
    if (command == 0) {
        int nothing = open("/dev/null", O_RDWR);
        REQUIRE(dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0);
        execvp(argv[1], argv + 1);
        perror(argv[1]);
        _exit(EXIT_FAILURE);
    }
    int status;
    REQUIRE(waitpid(command, &status, 0) == command && status == 0);
    double wall = now() - start;
    while (wait(NULL) > 0)
        continue;
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    printf("%.4f %.4f\n", wall, seconds(usage.ru_utime) + seconds(usage.ru_stime));
    return EXIT_SUCCESS;
}
