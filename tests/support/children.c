#include "tests/support/children.h"

#include "agent/platform/platform.h"
#include "tests/support/suite.h"

pid_t vms_test_child_of(pid_t parent)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_processes all = {0};
    ASSERT_OK(vms_platform_list_processes(&arena, &all, &err));
    VMS_EACH(process, &all) {
        if ((*process)->parent_pid == (uint64_t)parent)
            return (pid_t)(*process)->pid;
    }
    return 0;
}
