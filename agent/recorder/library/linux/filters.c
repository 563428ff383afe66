#include "agent/recorder/library/linux/filters.h"

#include <linux/audit.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/recorder/library/linux/bpf.h"
#include "agent/recorder/library/linux/next.h"
#include "agent/recorder/library/os.h"

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE 0 /* which filters take for a foreign one, and forbid */
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The kernel allows a thread no more instructions in all. */
enum { MOST_INSTRUCTIONS = 1 << 15, MOST_FILTERS = 256 };

/* Threads that each install the same filter share one. */
struct vms_filter {
    _Atomic uint32_t users; /* 0 if it is not in force; raised last */
    uint32_t first, length; /* with no instructions, it forbids everything */
};

static struct sock_filter instructions[MOST_INSTRUCTIONS];
static struct vms_filter filters[MOST_FILTERS], unreadable;
static _Atomic uint32_t instructions_used, filters_used, calls_under_way;

/* A filter may fail a call with any errno, even 0, so its result would tell nothing. */
enum demand { CARRIED_OUT, SURVIVED };

VMS_OWN_FRAME static bool allows(const struct vms_filter *filter, const struct vms_call *call, enum demand demand)
{
    if (!atomic_load(&filter->users))
        return true;
    struct seccomp_data data = {
        .nr = (int)call->number, .arch = ARCHITECTURE, .instruction_pointer = (uintptr_t)vms_next.syscall};
    memcpy(data.args, call->arguments, sizeof data.args);
    uint32_t action = vms_bpf_run(instructions + filter->first, filter->length, &data) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
           (action == SECCOMP_RET_ERRNO && demand == SURVIVED);
}

static bool all_allow(const struct vms_call *calls, size_t count, enum demand demand)
{
    for (uint32_t i = 0; i < atomic_load(&filters_used) && i < MOST_FILTERS; i++)
        for (size_t j = 0; j < count; j++)
            if (!allows(&filters[i], &calls[j], demand))
                return false;
    return !atomic_load(&unreadable.users);
}

bool vms_filters_begin_call(const struct vms_call *call)
{
    atomic_fetch_add(&calls_under_way, 1);
    bool allowed = all_allow(call, 1, CARRIED_OUT);
    if (!allowed)
        vms_filters_end_call();
    return allowed;
}

void vms_filters_end_call(void)
{
    uint32_t count = atomic_load(&calls_under_way);
    while (count && !atomic_compare_exchange_weak(&calls_under_way, &count, count - 1))
        continue;
}

bool vms_filters_have_calls_under_way(void)
{
    return atomic_load(&calls_under_way);
}

void vms_filters_forked(void)
{
    atomic_store(&calls_under_way, 0);
}

bool vms_filters_allow_keeper_calls(void)
{
    return all_allow(vms_keeper_calls, COUNT(vms_keeper_calls), SURVIVED);
}

bool vms_filters_allow_everything(void)
{
    return vms_filters_allow_keeper_calls() && all_allow(vms_other_calls, COUNT(vms_other_calls), SURVIVED);
}

static struct vms_filter *copy_filter(const struct sock_fprog *program)
{
    size_t size = program->len * sizeof *instructions;
    for (uint32_t i = 0; i < atomic_load(&filters_used) && i < MOST_FILTERS; i++)
        if (filters[i].length == program->len && memcmp(instructions + filters[i].first, program->filter, size) == 0)
            return &filters[i];
    uint32_t index = atomic_fetch_add(&filters_used, 1), first = atomic_fetch_add(&instructions_used, program->len);
    if (index >= MOST_FILTERS || first > (uint32_t)(MOST_INSTRUCTIONS - program->len))
        return &unreadable;
    memcpy(instructions + first, program->filter, size);
    filters[index].first = first;
    filters[index].length = program->len;
    return &filters[index];
}

struct vms_filter *vms_filters_add(const struct sock_fprog *program)
{
    struct vms_filter *filter = program ? copy_filter(program) : &unreadable;
    atomic_fetch_add(&filter->users, 1);
    return filter;
}

void vms_filters_remove(struct vms_filter *filter)
{
    atomic_fetch_sub(&filter->users, 1);
}
