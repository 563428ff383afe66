/* The kernel names a process after the file that was executed, link or script, but cuts the name and lets the program
 * change it. The program can rewrite argv too. So each is checked against the others. */
#include "agent/platform/linux/procfs.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "agent/platform/privileges.h"
#include "common/base/arena.h"
#include "common/base/file.h"
#include "common/base/text.h"

/* A script's name follows its interpreter's, and perhaps an option. */
enum { ARGUMENTS_TRIED = 3 };

/* The path given to exec, which stays at the top of the stack, beyond what a process title overwrites. Reading it takes
 * the right to read the process's memory. */
static const char *executed_path(const struct vms_proc *proc, struct vms_arena *arena)
{
    if (vms_agent_user() != 0 && vms_yama_scope()) /* every listing would put its refusals in the kernel's log */
        return NULL;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer vector = {0};
    VMS_AUTO_CLOSE int memory = openat(proc->memory_folder, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0 || !vms_proc_read(proc->memory_folder, "auxv", PATH_MAX, &vector))
        return NULL;
    unsigned long entry[2];
    for (size_t at = 0; at + sizeof entry <= vector.size; at += sizeof entry) {
        memcpy(entry, vector.data + at, sizeof entry);
        if (entry[0] != AT_EXECFN)
            continue;
        char *path = vms_arena_alloc(arena, PATH_MAX + 1, 1);
        vms_read_at(memory, path, PATH_MAX, entry[1]); /* fails at the end of the stack, having read the path */
        return *path ? path : NULL;
    }
    return NULL;
}

/* Such a path runs a file by its descriptor, or a program again, and says nothing of its name. */
static bool is_anonymous(const char *path)
{
    return vms_starts_with(path, "/proc/") || vms_starts_with(path, "/dev/fd/");
}

static bool agrees(const struct vms_proc *proc, const char *path)
{
    return path && !is_anonymous(path) && strncmp(vms_basename(path), proc->command, VMS_LONGEST_COMMAND) == 0;
}

/* "redis-server" from "redis-server *:6379", "sshd" from "sshd: root", and "bash" from a login shell's "-bash". */
static const char *first_word(const char *title, struct vms_arena *arena)
{
    title += *title == '-';
    return vms_arena_copy(arena, title, strcspn(title, " :"));
}

static const char *path_in_arguments(const struct vms_proc *proc, struct vms_buffer *argv, struct vms_arena *arena)
{
    const char *argument = vms_buffer_text(argv), *word = first_word(argument, arena);
    if (agrees(proc, word))
        return word;
    for (int i = 0; i < ARGUMENTS_TRIED && argument < argv->data + argv->size; i++) {
        if (agrees(proc, argument))
            return argument;
        argument += strlen(argument) + 1;
    }
    return NULL;
}

char *vms_proc_name(const struct vms_proc *proc, const char *executable)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer argv = {0};
    bool may_be_cut = strlen(proc->command) >= VMS_LONGEST_COMMAND;
    if (!may_be_cut && agrees(proc, executable))
        return vms_strdup(proc->command);

    vms_proc_read(proc->memory_folder, "cmdline", ARGUMENTS_TRIED * PATH_MAX, &argv);
    const char *path = path_in_arguments(proc, &argv, &arena);
    if (path && !may_be_cut)
        return vms_strdup(proc->command);

    const char *executed = executed_path(proc, &arena);
    if (executed && is_anonymous(executed))
        executed = executable;
    if (executed && (!path || agrees(proc, executed)))
        path = executed;
    if (!path && executable &&
        (agrees(proc, executable) || vms_text_equal(vms_basename(argv.data), vms_basename(executable))))
        path = executable;
    return vms_strdup(path ? vms_basename(path) : proc->command);
}
