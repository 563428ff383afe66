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

static bool is_that_run(const struct vms_proc *proc, const Vms__Process *process)
{
    if (process->has_start_id)
        return process->start_id == vms_proc_start_id(proc, vms_boot_id());
    return !process->has_start_time_ns || process->start_time_ns == vms_proc_start_time_ns(proc, vms_boot_time_ns());
}

static bool open_target(struct vms_target *target, const Vms__Process *process, struct vms_error *err)
{
    struct vms_proc *proc = &target->proc;
    if (!vms_proc_open(proc, process->pid > INT32_MAX ? 0 : (pid_t)process->pid, err))
        return false;
    if (!is_that_run(proc, process))
        return vms_proc_fail_gone(proc, err);
    target->maps = open_handle(proc, "maps", "the memory map", &target->why_no_maps);
    target->smaps = target->maps < 0 ? -1 : open_handle(proc, "smaps", "the memory map", &target->why_no_maps);
    target->pagemap = open_handle(proc, "pagemap", "the page map", &target->why_no_pagemap);
    target->memory = open_handle(proc, "mem", "the memory", &target->why_no_memory);
    vms_target_explain_yama(target);
    target->root = openat(proc->memory_folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    target->executable = openat(proc->memory_folder, "exe", O_RDONLY | O_CLOEXEC);
    return true;
}

bool vms_target_open(const Vms__Process *process, struct vms_target **out, struct vms_error *err)
{
    struct vms_target *target = vms_alloc(1, sizeof *target);
    target->maps = target->smaps = target->pagemap = target->memory = target->root = target->executable = -1;
    if (!open_target(target, process, err)) {
        vms_target_destroy(target);
        return false;
    }
    *out = target;
    return true;
}

void vms_target_destroy(struct vms_target *target)
{
    if (!target)
        return;
    VMS_EACH(cached, &target->symbols)
        vms_symbols_destroy(cached->symbols);
    vms_vec_deinit(&target->symbols);
    vms_target_close_modules(target);
    vms_close(&target->maps);
    vms_close(&target->smaps);
    vms_close(&target->pagemap);
    vms_close(&target->memory);
    vms_close(&target->root);
    vms_close(&target->executable);
    vms_proc_deinit(&target->proc);
    vms_arena_deinit(&target->arena);
    free(target);
}

/* The size of the address space, or VMS_UNKNOWN. */
static uint64_t pages_mapped(const struct vms_target *target)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    return vms_proc_read(target->proc.memory_folder, "statm", 32, &text) ? strtoull(vms_buffer_text(&text), NULL, 10)
                                                                         : VMS_UNKNOWN;
}

bool vms_target_read_map(struct vms_target *target, struct vms_memory_map *map, struct vms_error *err)
{
    VMS_AUTO_FREE char *name = vms_format("/proc/%d/smaps", target->proc.pid);
    target->pages_in_known_map = pages_mapped(target);
    lseek(target->smaps, 0, SEEK_SET);
    if (!vms_memory_map_read(map, target->smaps, name, err))
        return false;
    vms_target_scan_modules_in(target, map);
    target->known_map = map;
    return true;
}

const struct vms_memory_map *vms_target_recent_map(const struct vms_target *target)
{
    uint64_t pages = target->known_map ? pages_mapped(target) : VMS_UNKNOWN;
    return pages != VMS_UNKNOWN && pages == target->pages_in_known_map ? target->known_map : NULL;
}

struct vms_owner vms_target_owner(const struct vms_target *target)
{
    return (struct vms_owner){target->proc.user, &target->proc.group, 1};
}

bool vms_target_is_alive(struct vms_target *target)
{
    /* The map reads as empty once its address space is gone, by exit or by exec. */
    char byte;
    return target->maps >= 0 ? vms_read_at(target->maps, &byte, 1, 0) == 1 : vms_proc_is_alive(&target->proc);
}

bool vms_target_is_protected(const struct vms_target *target)
{
    (void)target;
    return false;
}

bool vms_target_can_read(struct vms_target *target, struct vms_error *why)
{
    if (target->memory < 0)
        *why = target->why_no_memory;
    return target->memory >= 0;
}

size_t vms_target_read(struct vms_target *target, uint64_t address, void *data, size_t size)
{
    size_t done = 0;
    while (done < size && address <= INT64_MAX - size) {
        ssize_t got = pread(target->memory, (char *)data + done, size - done, (off_t)(address + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}
