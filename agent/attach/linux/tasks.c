#include "agent/attach/tasks.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/attach/linux/safe_point.h"
#include "agent/broker/table.h"
#include "agent/recorder/abi/linux/executable.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/recorder/keeper/obstacle_text.h"
#include "agent/sources/recorder/view.h"

/* For a process that allocates to notice that it has been detached. */
#define LONGEST_NOTICE (20 * VMS_MILLISECOND)

static bool find_recording(pid_t pid, struct vms_attach_survey *survey, struct vms_table_mapping *mapping)
{
    bool has_table = vms_recorder_await_table_mapping(pid, mapping);
    survey->kind = !has_table             ? VMS_NOT_RECORDED
                   : mapping->is_attached ? VMS_RECORDED_SINCE_ATTACH
                                          : VMS_RECORDED_FROM_START;
    survey->keeper = survey->kind == VMS_RECORDED_SINCE_ATTACH ? mapping->socket_name : 0;
    return has_table;
}

/* An idle process keeps the table of a recording that has ended, and its keeper has let go of that. */
static bool may_have_ended(pid_t pid, const struct vms_table_mapping *mapping)
{
    VMS_AUTO_CLOSE int table = -1;
    VMS_SCOPED(vms_table_view_deinit) struct vms_table_view view = {0};
    struct vms_error ignored = {0};
    return mapping->is_attached &&
           (!vms_table_open(pid, mapping, &table, &ignored) ||
            (vms_table_view_init(&view, table, &ignored) && view.table->flags & VMS_TABLE_DETACHED));
}

static bool check_executable(pid_t pid, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_format("/proc/%d/exe", pid);
    enum vms_obstacle obstacle = vms_executable_examine(AT_FDCWD, path).obstacle;
    bool is_in_the_way = obstacle == VMS_OBSTACLE_STATIC || obstacle == VMS_OBSTACLE_FOREIGN ||
                         obstacle == VMS_OBSTACLE_MUSL || obstacle == VMS_OBSTACLE_SANITIZER;
    return !is_in_the_way || vms_obstacle_explain(obstacle, "its program", err);
}

static bool examine(const Vms__Task *task, struct vms_attach_survey *survey, struct vms_error *err)
{
    VMS_SCOPED(vms_target_release) struct vms_target *target = NULL;
    VMS_SCOPED(vms_code_map_deinit) struct vms_code_map code = {0};
    struct vms_table_mapping mapping;
    pid_t pid = (pid_t)task->selected->pid;
    bool borrows = task->kind == VMS__TASK__KIND__BORROW;
    if (!borrows && find_recording(pid, survey, &mapping) && !may_have_ended(pid, &mapping))
        return true;
    *survey = (struct vms_attach_survey){0};
    if (!vms_target_open(task->selected, &target, err) ||
        !(borrows ? vms_borrow_at_safe_point(target, &code, err)
                  : check_executable(pid, err) && vms_code_map_read(&code, target, err)))
        return false;
    survey->has_own_malloc = code.has_own_malloc;
    survey->has_library = code.has_recorder || borrows;
    if (borrows)
        find_recording(pid, survey, &mapping);
    return true;
}

/* The answer has the keeper of the recording that was ended, and the kind that the process has afterwards. Without its
 * table, only a borrowed thread can end it. */
static bool end_recording(const Vms__Task *task, struct vms_attach_survey *survey, struct vms_error *err)
{
    pid_t pid = (pid_t)task->selected->pid;
    struct vms_table_mapping mapping, later;
    VMS_AUTO_CLOSE int table = -1;
    if (!find_recording(pid, survey, &mapping))
        return errno == ENOENT || errno == EINPROGRESS || vms_fail_errno(err, "look for", "its recorder");
    if (!mapping.is_attached || (task->keeper && task->keeper != mapping.socket_name)) {
        survey->keeper = 0;
        return true;
    }
    survey->is_marked =
        vms_table_open(pid, &mapping, &table, &(struct vms_error){0}) && vms_keeper_mark_detached(table);
    for (uint64_t deadline = vms_monotonic_ns() + LONGEST_NOTICE; vms_monotonic_ns() < deadline;) {
        vms_sleep_ns(VMS_MILLISECOND);
        if (!vms_recorder_find_table_mapping(pid, &later) && errno == ENOENT) {
            survey->kind = VMS_NOT_RECORDED;
            break;
        }
    }
    return true;
}

bool vms_attach_run_task(const Vms__Task *task, struct vms_attach_survey *survey, struct vms_error *err)
{
    return (task->kind == VMS__TASK__KIND__END_RECORDING ? end_recording : examine)(task, survey, err);
}
