#include "agent/broker/children.h"

#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#include "agent/recorder/keeper/host.h"

/* The broker's handlers would act for it, and its signals are for it to answer. */
static void ignore_handled_signals(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
        if (!is_fault && sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
            signal(number, number == SIGCHLD ? SIG_DFL : SIG_IGN);
    }
    signal(SIGALRM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int vms_child_keep_only(int socket)
{
    ignore_handled_signals();
    dup2(socket, STDIN_FILENO);
    close(STDOUT_FILENO);
    vms_recorder_close_from(STDERR_FILENO + 1);
    return STDIN_FILENO;
}
