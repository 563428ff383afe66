#include "agent/recorder/library/linux/seccomp.h"

#include <linux/filter.h>
#include <stdlib.h>
#include <string.h>

#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/os.h"

enum { LONGEST_WAIT_TICKS = 100 };

static char *tried_digits; /* in the environment, so that programs that this one executes learn of its filters */

/* The loader has just made the same calls. Without /proc the answer is 0. */
static unsigned long count_inherited(void)
{
    enum { LONGEST_ENTRY = 64 };
    static char text[4096];
    unsigned long count = 0;
    long fd = VMS_KERNEL(SYS_openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    for (long kept = 0, size; (size = VMS_KERNEL(SYS_read, fd, (long)text + kept, (long)sizeof text - 1 - kept)) > 0;) {
        size += kept;
        text[size] = '\0';
        count = vms_filters_in_status(text, count);
        kept = size < LONGEST_ENTRY ? size : LONGEST_ENTRY; /* a long list of groups takes several reads */
        memmove(text, text + size - kept, (size_t)kept);
    }
    VMS_KERNEL(SYS_close, fd);
    return count;
}

void vms_seccomp_prepare(void)
{
    char *digits = getenv(VMS_FILTERS_VARIABLE);
    tried_digits = digits && strlen(digits) == VMS_FILTERS_DIGITS ? digits : NULL;
    if (count_inherited() > (tried_digits ? strtoul(tried_digits, NULL, 10) : 0))
        vms_filters_add(NULL);
}

static bool can_read(const void *start, size_t size)
{
    enum { SMALLEST_PAGE = 4096 };
    for (size_t at = 0; at < size; at += SMALLEST_PAGE)
        if (!vms_kernel_can_read((uintptr_t)start + at))
            return false;
    return vms_kernel_can_read((uintptr_t)start + size - 1);
}

/* Programs test for seccomp with a bad address. */
static bool is_sound(const struct sock_fprog *program)
{
    return can_read(program, sizeof *program) && program->len && program->len <= BPF_MAXINSNS &&
           can_read(program->filter, program->len * sizeof *program->filter);
}

/* It counts from before the call, which can put it on other threads too, and those get time to finish theirs. */
struct vms_filter *vms_seccomp_expect(bool strict, const void *program)
{
    if (!strict && !program)
        return NULL;
    struct vms_filter *filter = vms_filters_add(!strict && is_sound(program) ? program : NULL);
    uint32_t start = vms_os_tick();
    for (unsigned attempt = 0; vms_filters_have_calls_under_way() && vms_os_tick() - start < LONGEST_WAIT_TICKS;
         attempt++)
        vms_os_yield(attempt);
    return filter;
}

static void count_as_tried(void)
{
    for (int i = VMS_FILTERS_DIGITS; i-- && tried_digits[i]++ == '9';)
        tried_digits[i] = '0';
}

void vms_seccomp_settle(struct vms_filter *filter, bool installed)
{
    if (filter && !installed)
        vms_filters_remove(filter);
    else if (filter && tried_digits && vms_filters_allow_everything())
        count_as_tried();
}
