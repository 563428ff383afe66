#include "tests/support/holder.h"

#include <signal.h>

#include "agent/platform/platform.h"
#include "tests/support/suite.h"

struct vms_test_holder vms_test_holder_start(bool recorded, int children)
{
    struct vms_test_holder holder = {.name = FORMAT("Holder-with-a-long-name-%d", (int)getpid())};
    const char *link = vms_test_path(holder.name), *count = FORMAT("%d", children);
    if (access(link, F_OK) != 0)
        ck_assert_int_eq(symlink(TARGET("holder"), link), 0);
    holder.process = recorded ? START(VMAGENT, "run", "--", link, count) : START(link, count);
    holder.pid = vms_test_await(holder.process, "ready ");
    return holder;
}

bool vms_test_can_read_others(void)
{
    struct vms_test_process *other = START(TARGET("holder"));
    vms_test_await(other, "ready ");
    struct vms_error err = {0};
    Vms__ProcessInfo *info;
    VMS_SCOPED(vms_target_release) struct vms_target *target = NULL;
    ASSERT_OK(vms_platform_describe(other->pid, false, &vms_test_arena, &info, &err));
    ASSERT_OK(vms_target_open(info->process, &target, &err));
    bool can_read = vms_target_can_read(target, &err);
    vms_test_finish(other, SIGKILL);
    return can_read;
}
