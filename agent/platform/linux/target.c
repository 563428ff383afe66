#include "agent/platform/linux/target.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/file.h"

/* The kernel checks our rights when such a file is opened, and ties it to the address space of that moment. */
static int open_handle(const struct vms_proc *proc, const char *name, const char *what, struct vms_error *why)
{
    int fd = openat(proc->memory_folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        vms_proc_fail(proc, what, why);
    return fd;
}

static bool open_handles(struct vms_live_process *live, const Vms__Process *process, struct vms_error *err)
{
    struct vms_proc *proc = &live->proc;
    if (!vms_proc_open_run(proc, process, err))
        return false;
    live->maps = open_handle(proc, "maps", "the memory map", &live->why_no_maps);
    live->smaps = live->maps < 0 ? -1 : open_handle(proc, "smaps", "the memory map", &live->why_no_maps);
    live->pagemap = open_handle(proc, "pagemap", "the page map", &live->why_no_pagemap);
    live->memory = open_handle(proc, "mem", "the memory", &live->why_no_memory);
    vms_target_explain_yama(&live->target);
    live->root = openat(proc->memory_folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    live->executable = openat(proc->memory_folder, "exe", O_RDONLY | O_CLOEXEC);
    return true;
}

static bool can_read(struct vms_target *target, struct vms_error *why)
{
    if (target->live->memory < 0)
        *why = target->live->why_no_memory;
    return target->live->memory >= 0;
}

static size_t read_memory(struct vms_target *target, uint64_t address, void *data, size_t size)
{
    size_t done = 0;
    while (done < size && address <= INT64_MAX - size) {
        ssize_t got = pread(target->live->memory, (char *)data + done, size - done, (off_t)(address + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

static void destroy(struct vms_target *target)
{
    struct vms_live_process *live = target->live;
    VMS_EACH(cached, &live->symbols)
        vms_symbols_destroy(cached->symbols);
    vms_vec_deinit(&live->symbols);
    vms_target_close_modules(target);
    vms_close(&live->maps);
    vms_close(&live->smaps);
    vms_close(&live->pagemap);
    vms_close(&live->memory);
    vms_close(&live->root);
    vms_close(&live->executable);
    vms_proc_deinit(&live->proc);
    vms_arena_deinit(&live->arena);
    free(live);
}

static const struct vms_target_ops live_ops = {.can_read = can_read,
                                               .read = read_memory,
                                               .page_states_with_guards = vms_live_page_states,
                                               .memory_map = vms_live_memory_map,
                                               .images = vms_live_images,
                                               .open_image = vms_live_open_image,
                                               .symbols = vms_live_symbols,
                                               .destroy = destroy};

bool vms_target_open(const Vms__Process *process, struct vms_target **out, struct vms_error *err)
{
    struct vms_live_process *live = vms_alloc(1, sizeof *live);
    pid_t pid = process->pid > INT32_MAX ? 0 : (pid_t)process->pid;
    live->target = (struct vms_target){&live_ops, pid, (uint64_t)getpagesize(), .live = live};
    live->maps = live->smaps = live->pagemap = live->memory = live->root = live->executable = -1;
    if (!open_handles(live, process, err)) {
        vms_target_destroy(&live->target);
        return false;
    }
    *out = &live->target;
    return true;
}

struct vms_owner vms_target_owner(const struct vms_target *target)
{
    return (struct vms_owner){target->live->proc.user, &target->live->proc.group, 1};
}

bool vms_target_is_alive(struct vms_target *target)
{
    /* The map reads as empty once its address space is gone, by exit or by exec. */
    char byte;
    return target->live->maps >= 0 ? vms_read_at(target->live->maps, &byte, 1, 0) == 1
                                   : vms_proc_is_alive(&target->live->proc);
}

bool vms_target_is_protected(const struct vms_target *target)
{
    (void)target;
    return false;
}
