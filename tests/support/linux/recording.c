#include "tests/support/linux/recording.h"

#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"

/* The allocator is preloaded in a shell's child, since a sanitized vmagent could not start with it. */
struct vms_test_process *vms_test_record_with(const char *allocator, const char *program, const char *argument)
{
    return RECORD("sh", "-c", "LD_PRELOAD=\"$LD_PRELOAD:$0\" exec \"$@\"", allocator, program, argument);
}

bool vms_test_has_library(const char *name)
{
    return !*RUN("env", FORMAT("LD_PRELOAD=%s", name), "true").err;
}

uint64_t vms_test_endpoint(pid_t pid)
{
    struct vms_table_mapping table_mapping;
    ck_assert(vms_recorder_find_table_mapping(pid, &table_mapping));
    return table_mapping.socket_name;
}

struct vms_table_view vms_test_view(pid_t pid)
{
    struct vms_error err = {0};
    struct vms_table_view view;
    int fd;
    ASSERT_OK(vms_keeper_fetch(vms_test_endpoint(pid), pid, &fd, &err));
    ASSERT_OK(vms_table_view_init(&view, fd, &err) && vms_table_view_measure(&view, &err));
    return view;
}
