#include "agent/platform/darwin/target.h"

#include <unistd.h>

#include "agent/platform/darwin/images.h"
#include "agent/platform/darwin/vm_map.h"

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

static bool can_read(struct vms_target *target, struct vms_error *why)
{
    if (!target->live->task)
        *why = target->live->why_no_task;
    return target->live->task != 0;
}

static size_t read_memory(struct vms_target *target, uint64_t address, void *data, size_t size)
{
    return vms_task_read(target->live->task, vms_plain_address(address), data, size);
}

static bool page_states(struct vms_target *target, uint64_t address, size_t count, uint8_t *states,
                        struct vms_error *why)
{
    if (!vms_target_can_read(target, why))
        return false;
    if (!vms_vm_page_states(target->live->task, address, target->page_size, count, states))
        return vms_fail(why, VMS_ERR_FAILED, VMS_RUN_DOCTOR, "macOS did not tell the state of its pages");
    for (size_t i = 0; i < count; i++)
        states[i] = states[i] & VMS_VM_SWAPPED ? VMS_PAGE_SWAPPED : states[i] ? VMS_PAGE_RESIDENT : 0;
    return true;
}

static struct vms_mapping mapping_of(const struct vms_map_entry *entry)
{
    unsigned flags = (entry->protection & VMS_READABLE ? VMS_MAP_READ : 0U) |
                     (entry->protection & VMS_WRITABLE ? VMS_MAP_WRITE : 0U) |
                     (entry->protection & VMS_EXECUTABLE ? VMS_MAP_EXECUTE : 0U) |
                     (entry->sharing == VMS_SHARING_SHARED ? VMS_MAP_SHARED : 0U);
    const char *label = entry->tag == VMS_TAG_STACK ? "[stack]" : vms_is_in_shared_cache(entry) ? "[shared cache]" : "";
    struct vms_mapping mapping =
        vms_unmeasured_mapping(entry->start, entry->end, flags, entry->path ? entry->path : label);
    mapping.file_offset = entry->file_offset;
    mapping.inode = entry->inode;
    mapping.resident = entry->counts.resident;
    mapping.dirty = entry->counts.dirty;
    mapping.swapped = entry->counts.swapped;
    return mapping;
}

/* The kernel always measures what it lists. */
static bool memory_map(struct vms_target *target, enum vms_map_request request, struct vms_memory_map *map,
                       struct vms_error *err)
{
    (void)request;
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map listed = {0};
    if (!can_read(target, err) || !vms_vm_map_of_task(target->live->task, target->pid, target->page_size, &listed, err))
        return false;
    VMS_EACH(entry, &listed.entries) {
        struct vms_mapping mapping = mapping_of(entry);
        if (entry->tag != VMS_TAG_UNMAPPED)
            vms_memory_map_add(map, &mapping);
    }
    return true;
}

static void destroy(struct vms_target *target)
{
    struct vms_live_process *live = target->live;
    VMS_EACH(cached, &live->symbols)
        vms_symbols_destroy(cached->symbols);
    vms_vec_deinit(&live->symbols);
    vms_interner_deinit(&live->paths);
    vms_port_release(&live->task);
    free(live);
}

static const struct vms_target_ops live_ops = {.can_read = can_read,
                                               .read = read_memory,
                                               .page_states_with_guards = page_states,
                                               .memory_map = memory_map,
                                               .images = vms_live_images,
                                               .symbols = vms_live_symbols,
                                               .destroy = destroy};

bool vms_target_open(const Vms__Process *process, struct vms_target **out, struct vms_error *err)
{
    pid_t pid = process->pid > INT32_MAX ? 0 : (pid_t)process->pid;
    struct vms_process_facts facts;
    if (!vms_kernel_process(pid, &facts) ||
        (process->has_start_time_ns && process->start_time_ns != facts.start_time_ns))
        return vms_fail_gone(pid, err);
    struct vms_live_process *live = vms_alloc(1, sizeof *live);
    struct vms_target *target = &live->target;
    *target = (struct vms_target){&live_ops, pid, facts.page_size, .live = live};
    live->facts = facts;
    live->pid_version = vms_kernel_pid_version(pid);
    live->task = vms_task_open(pid);
    live->own_task = vms_task_self();
    if (!live->task) {
        live->protection = vms_kernel_protection(pid);
        explain_refusal(live->protection, &live->why_no_task);
    }
    if (!vms_target_is_alive(target)) { /* so the port may be another program's */
        vms_target_destroy(target);
        return vms_fail_gone(pid, err);
    }
    vms_vm_count_as_footprint(true);
    *out = target;
    return true;
}

/* The kernel gives a task port, even to Apple's tools, only to root or to a caller that is in all the target's groups.
 */
struct vms_owner vms_target_owner(const struct vms_target *target)
{
    const struct vms_process_facts *facts = &target->live->facts;
    return (struct vms_owner){facts->can_become_root ? 0 : facts->user, facts->groups, facts->group_count};
}

bool vms_target_is_protected(const struct vms_target *target)
{
    return target->live->protection != VMS_UNPROTECTED;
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
