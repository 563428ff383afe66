#include "agent/platform/darwin/task.h"

#include "agent/platform/darwin/mach.h"
#include "common/base/memory.h"

enum { SMALLEST_PAGE = 4096 };

vms_port vms_task_open(pid_t pid)
{
    /* Either can succeed and give no port. */
    mach_port_name_t task = MACH_PORT_NULL;
    if (task_read_for_pid(mach_task_self(), pid, &task) == 0 && MACH_PORT_VALID(task))
        return task;
    return task_for_pid(mach_task_self(), pid, &task) == KERN_SUCCESS && MACH_PORT_VALID(task) ? task : 0;
}

vms_port vms_task_self(void)
{
    return mach_task_self();
}

void vms_port_release(vms_port *port)
{
    if (MACH_PORT_VALID(*port))
        mach_port_deallocate(mach_task_self(), *port);
    *port = 0;
}

static bool read_whole(vms_port task, uint64_t address, void *data, size_t size)
{
    mach_vm_size_t read = 0;
    return mach_vm_read_overwrite(task, address, size, (uintptr_t)data, &read) == KERN_SUCCESS && read == size;
}

size_t vms_task_read(vms_port task, uint64_t address, void *data, size_t size)
{
    if (!task || !size || size > UINT64_MAX - address)
        return 0;
    if (read_whole(task, address, data, size))
        return size;
    size_t done = 0; /* one bad page fails the whole call */
    while (done < size) {
        size_t piece = VMS_MIN(size - done, SMALLEST_PAGE - (address + done) % SMALLEST_PAGE);
        if (piece == size || !read_whole(task, address + done, (char *)data + done, piece))
            break;
        done += piece;
    }
    return done;
}

uint64_t vms_task_dyld_info(vms_port task)
{
    struct task_dyld_info info = {0};
    mach_msg_type_number_t count = TASK_DYLD_INFO_COUNT;
    bool known = task_info(task, TASK_DYLD_INFO, (task_info_t)&info, &count) == KERN_SUCCESS &&
                 info.all_image_info_format == TASK_DYLD_ALL_IMAGE_INFO_64;
    return known ? info.all_image_info_addr : 0;
}

vms_port vms_task_suspend(vms_port task)
{
    task_suspension_token_t token = MACH_PORT_NULL;
    return task_suspend2(task, &token) == KERN_SUCCESS ? token : 0;
}

void vms_task_resume(vms_port *token)
{
    /* Sending the token uses it up. If the task has died it cannot be sent, and is still ours. */
    if (*token && task_resume2(*token) == MACH_SEND_INVALID_DEST)
        vms_port_release(token);
    *token = 0;
}

vms_port vms_task_copy(vms_port task)
{
    mach_port_t corpse = MACH_PORT_NULL;
    return task_generate_corpse(task, &corpse) == KERN_SUCCESS && MACH_PORT_VALID(corpse) ? corpse : 0;
}
