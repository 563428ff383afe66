#include "agent/platform/darwin/target.h"

#include <unistd.h>

#include "agent/broker/darwin/root_helper.h"
#include "agent/capture/darwin/zones_child.h"
#include "agent/platform/darwin/vm_map.h"

bool vms_fail_gone(pid_t pid, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_GONE, "`vmclient ps` lists what runs", "process %d has exited", pid);
}

/* The kernel gives no reason, so it is inferred. */
static void explain_refusal(enum vms_protection protection, struct vms_error *why)
{
    if (protection == VMS_APPLES_OWN)
        vms_fail(why, VMS_ERR_DENIED, "nothing opens Apple's own programs while System Integrity Protection is on",
                 "macOS lets nobody read this program of Apple's, or load a library into it");
    else if (protection == VMS_HARDENED)
        vms_fail(why, VMS_ERR_DENIED, "sign a build of it with the entitlement com.apple.security.get-task-allow",
                 "its hardened runtime lets nobody read it");
    else
        vms_fail(why, VMS_ERR_DENIED, geteuid() == 0 ? VMS_RUN_DOCTOR : "run the agent as root",
                 "macOS refused the agent its task port");
}

bool vms_target_open(const Vms__Process *process, struct vms_target **out, struct vms_error *err)
{
    pid_t pid = process->pid > INT32_MAX ? 0 : (pid_t)process->pid;
    struct vms_process_facts facts;
    if (!vms_kernel_process(pid, &facts) ||
        (process->has_start_time_ns && process->start_time_ns != facts.start_time_ns))
        return vms_fail_gone(pid, err);
    struct vms_target *target = vms_alloc(1, sizeof *target);
    target->facts = facts;
    target->pid_version = vms_kernel_pid_version(pid);
    target->task = vms_task_open(pid);
    target->own_task = vms_task_self();
    if (!target->task) {
        target->protection = vms_kernel_protection(pid);
        explain_refusal(target->protection, &target->why_no_task);
    }
    if (!vms_target_is_alive(target)) { /* so the port may be another program's */
        vms_target_destroy(target);
        return vms_fail_gone(pid, err);
    }
    vms_vm_count_as_footprint(true);
    *out = target;
    return true;
}

void vms_target_destroy(struct vms_target *target)
{
    if (!target)
        return;
    vms_zones_child_destroy(target->zones_child);
    vms_root_helper_destroy(target->root_helper);
    VMS_EACH(cached, &target->symbols)
        vms_symbols_destroy(cached->symbols);
    vms_vec_deinit(&target->symbols);
    vms_interner_deinit(&target->paths);
    vms_port_release(&target->task);
    free(target);
}

/* The kernel gives a task port, even to Apple's tools, only to root or to a caller that is in all the target's groups.
 */
struct vms_owner vms_target_owner(const struct vms_target *target)
{
    const struct vms_process_facts *facts = &target->facts;
    return (struct vms_owner){facts->can_become_root ? 0 : facts->user, facts->groups, facts->group_count};
}

bool vms_target_is_alive(struct vms_target *target)
{
    struct vms_process_facts now;
    return vms_kernel_process(target->facts.pid, &now) && now.start_time_ns == target->facts.start_time_ns &&
           vms_kernel_pid_version(now.pid) == target->pid_version;
}

bool vms_target_is_protected(const struct vms_target *target)
{
    return target->protection != VMS_UNPROTECTED;
}

/* A task port is granted or refused by other rules, whose hints task.c gives. */
enum vms_tracers vms_target_tracers(const struct vms_target *target)
{
    (void)target;
    return VMS_TRACERS_UNLIMITED;
}

void vms_target_advise(struct vms_target *target, const char *command, const char *alternative)
{
    (void)target;
    (void)command;
    (void)alternative;
}

bool vms_target_can_read(struct vms_target *target, struct vms_error *why)
{
    if (!target->task)
        *why = target->why_no_task;
    return target->task != 0;
}

size_t vms_target_read(struct vms_target *target, uint64_t address, void *data, size_t size)
{
    return vms_task_read(target->task, vms_plain_address(address), data, size);
}

bool vms_target_page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                            struct vms_error *why)
{
    if (!vms_target_can_read(target, why))
        return false;
    if (!vms_vm_page_states(target->task, address, target->facts.page_size, count, states))
        return vms_fail(why, VMS_ERR_FAILED, VMS_RUN_DOCTOR, "macOS did not tell the state of its pages");
    for (size_t i = 0; i < count; i++)
        states[i] = states[i] & VMS_VM_SWAPPED ? VMS_PAGE_SWAPPED : states[i] ? VMS_PAGE_RESIDENT : 0;
    return true;
}
