#include "tests/support/linux/layout.h"

#include <signal.h>
#include <sys/wait.h>

#include "tests/support/suite.h"

struct vms_test_process *vms_test_layout_start(const char *const *argv)
{
    struct vms_test_process *layout = vms_test_start(argv);
    vms_test_await(layout, "ready");
    return layout;
}

struct vms_test_process *vms_test_layout_start_as_ordinary_user(const char *path)
{
    if (getuid() != 0)
        return START_LAYOUT(path);
    const char *id = FORMAT("%d", VMS_TEST_NOBODY);
    return START_LAYOUT("setpriv", "--reuid", id, "--regid", id, "--clear-groups", path);
}

uint64_t vms_test_layout_address(struct vms_test_process *layout, const char *what)
{
    return strtoull(vms_test_await(layout, FORMAT("%s 0x", what)), NULL, 16);
}

void vms_test_layout_order(struct vms_test_process *layout, const char *order)
{
    vms_test_send(layout, FORMAT("%s\n", order));
    vms_test_await(layout, FORMAT("done %s", order));
}

Vms__Process *vms_test_listed(pid_t pid)
{
    VMS_AUTO_VEC vms_processes processes = {0};
    struct vms_error err = {0};
    ASSERT_OK(vms_platform_list_processes(&vms_test_arena, &processes, &err));
    VMS_EACH(process, &processes) {
        if ((*process)->pid == (uint64_t)pid)
            return *process;
    }
    return NULL;
}

void vms_test_make_zombie(pid_t pid)
{
    siginfo_t info;
    ck_assert_int_eq(kill(pid, SIGKILL), 0);
    ck_assert_int_eq(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT), 0);
}

void vms_test_as_ordinary_user(bool ordinary)
{
    if (getuid() != 0)
        return;
    if (ordinary)
        ck_assert(setegid(VMS_TEST_NOBODY) == 0 && seteuid(VMS_TEST_NOBODY) == 0);
    else
        ck_assert(seteuid(0) == 0 && setegid(0) == 0);
}
