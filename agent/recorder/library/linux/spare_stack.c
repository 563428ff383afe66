#include "agent/recorder/library/linux/spare_stack.h"

#include <errno.h>

#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/os.h"

enum { STACK_SIZE = 1 << 15, SMALLEST_PAGE = 1 << 12 };

#ifdef __x86_64__

#define IN_REGISTER __attribute__((unused))

__attribute__((naked, noinline)) static void call_below(IN_REGISTER void *argument,
                                                        IN_REGISTER void (*function)(void *), IN_REGISTER char *top)
{
    __asm__("push %rbp; mov %rsp, %rbp; mov %rdx, %rsp; call *%rsi; leave; ret");
}

#elif defined(__aarch64__)

/* GCC has no naked functions here, so this names all that a call may change. */
static void call_below(void *argument, void (*function)(void *), const char *top)
{
    register void *x0 __asm__("x0") = argument;
    register void (*x1)(void *) __asm__("x1") = function;
    register const char *x2 __asm__("x2") = top;
    __asm__ volatile("mov x19, sp; mov sp, x2; blr x1; mov sp, x19"
                     : "+r"(x0), "+r"(x1), "+r"(x2)
                     :
                     : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
                       "x18", "x19", "x30", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "v19",
                       "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "cc",
                       "memory");
}

#else

static void call_below(void *argument, void (*function)(void *), const char *top)
{
    (void)top;
    function(argument);
}

#endif

/* A handler would not fit, and the kernel would take a signal's stack that we have left for free. */
static void call_on(char *stack, void (*function)(void *), void *argument)
{
    uint64_t signals = vms_os_block_signals();
    if (stack && signals != UINT64_MAX)
        call_below(argument, function, stack + STACK_SIZE);
    else
        function(argument);
    vms_os_restore_signals(signals);
}

void vms_spare_stack_call(void (*function)(void *), void *argument)
{
    int saved_errno = errno;
    long stack = VMS_KERNEL(SYS_mmap, 0, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    call_on(stack == -1 ? NULL : (char *)stack, function, argument);
    if (stack != -1)
        VMS_KERNEL(SYS_munmap, stack, STACK_SIZE);
    errno = saved_errno;
}

/* It is discarded, since a search for leaks would take the addresses on it for pointers. */
void vms_spare_stack_call_alone(void (*function)(void *), void *argument)
{
    static _Alignas(SMALLEST_PAGE) char stack[STACK_SIZE];
    int saved_errno = errno;
    call_on(stack, function, argument);
    vms_os_discard(stack, sizeof stack);
    errno = saved_errno;
}
