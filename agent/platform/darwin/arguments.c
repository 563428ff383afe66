/* The layout is: argc as an int; the executed path; argv; the environment; the kernel's own strings for dyld and libc.
 * The path and the environment are each padded with NULs to a multiple of 8 bytes, which may take none. */
#include "agent/platform/darwin/arguments.h"

#include <string.h>

#include "agent/platform/darwin/kernel.h"
#include "common/base/memory.h"
#include "common/base/text.h"

enum { ALIGNMENT = 8 };

/* Those that can come first, or first after the ones that libc blanks. */
static bool is_kernels_own(const char *string)
{
    static const char *const keys[] = {"pfz=0x",       "stack_guard=0x", "malloc_entropy=0x",
                                       "ptr_munge=0x", "main_stack=0x",  "executable_file=0x"};
    for (size_t i = 0; i < VMS_COUNT(keys); i++)
        if (vms_starts_with(string, keys[i]))
            return true;
    return false;
}

bool vms_arguments_read(pid_t pid, struct vms_arguments *arguments)
{
    int count;
    arguments->argv.count = arguments->environment.count = 0;
    if (!vms_kernel_arguments(pid, &arguments->storage) || arguments->storage.size <= sizeof count)
        return false;
    const char *strings = vms_buffer_text(&arguments->storage) + sizeof count;
    size_t size = arguments->storage.size - sizeof count, at = strlen(strings) + 1;
    memcpy(&count, arguments->storage.data, sizeof count);
    arguments->executed = strings;

    while (at < size && at % ALIGNMENT && !strings[at]) /* no further, since argv[0] may be empty */
        at++;
    for (; count > 0 && at < size; count--, at += strlen(strings + at) + 1)
        vms_vec_push(&arguments->argv, strings + at);
    /* Even an empty environment has the kernel's strings after it. */
    arguments->environment_withheld = at >= size;
    for (; at < size && strings[at] && !is_kernels_own(strings + at); at += strlen(strings + at) + 1)
        vms_vec_push(&arguments->environment, strings + at);
    return true;
}

void vms_arguments_deinit(struct vms_arguments *arguments)
{
    vms_vec_deinit(&arguments->argv);
    vms_vec_deinit(&arguments->environment);
    vms_buffer_deinit(&arguments->storage);
}
