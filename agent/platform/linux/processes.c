#include "agent/platform/platform.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/platform/linux/procfs.h"
#include "agent/platform/roles.h"
#include "agent/platform/scripts.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/user.h"

/* Together they keep a description within one message. */
enum { LONGEST_LIST = 256 << 10, MOST_STRINGS = 32768, MOST_THREADS = 8192 };

struct listing {
    struct vms_arena *arena;
    uint64_t boot_time_ns, boot_id;
    struct vms_map user_names; /* from a uid to its name in the arena */
};

static struct listing listing_init(struct vms_arena *arena)
{
    return (struct listing){.arena = arena, .boot_time_ns = vms_boot_time_ns(), .boot_id = vms_boot_id()};
}

static void listing_deinit(struct listing *listing)
{
    vms_map_deinit(&listing->user_names);
}

static char *user_name(struct listing *listing, uid_t user)
{
    uint64_t *known = vms_map_at(&listing->user_names, user);
    if (!*known)
        *known = (uintptr_t)vms_arena_strdup(listing->arena, vms_user_of(user).name);
    return (char *)(uintptr_t)*known;
}

typedef VMS_VEC(const char *) arguments;

/* They point into `text`. */
static arguments read_arguments(const struct vms_proc *proc, struct vms_buffer *text)
{
    arguments argv = {0};
    if (vms_proc_read(proc->memory_folder, "cmdline", LONGEST_LIST, text))
        for (const char *at = vms_buffer_text(text); at < text->data + text->size; at += strlen(at) + 1)
            vms_vec_push(&argv, at);
    return argv;
}

static void add_script_alias(const struct vms_proc *proc, Vms__Process *process, struct vms_arena *arena)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_is_interpreter(process->name))
        return;
    VMS_AUTO_VEC arguments argv = read_arguments(proc, &text);
    const char *script = vms_script_name(process->name, argv.items, argv.count);
    if (script)
        VMS_APPEND(arena, process, aliases, vms_arena_strdup(arena, script));
}

static void set_footprint(Vms__Process *process, const struct vms_proc *proc)
{
    VMS_SET_KNOWN(process, footprint, proc->footprint);
    if (process->has_footprint && proc->peak_resident != VMS_UNKNOWN) {
        VMS_SET(process, peak_footprint, VMS_MAX(proc->peak_resident, proc->footprint));
        VMS_SET(process, peak_includes_files, true);
    }
}

static Vms__Process *new_process(struct listing *listing, const struct vms_proc *proc)
{
    struct vms_arena *arena = listing->arena;
    Vms__Process *process = vms_message_new(arena, &vms__process__descriptor);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer link = {0};
    if (vms_proc_read_link(proc->memory_folder, "exe", &link)) {
        process->path = vms_arena_copy(arena, link.data, link.size);
        vms_cut_deleted_mark(process->path);
    }
    VMS_AUTO_FREE char *name = vms_proc_name(proc, process->path);
    process->name = vms_arena_strdup(arena, name);
    if (process->path && !vms_text_equal(vms_basename(process->path), name))
        VMS_APPEND(arena, process, aliases, vms_borrow(vms_basename(process->path)));
    add_script_alias(proc, process, arena);
    process->user = user_name(listing, proc->user);
    VMS_SET(process, pid, (uint64_t)proc->pid);
    VMS_SET(process, parent_pid, (uint64_t)proc->parent);
    VMS_SET(process, page_size, (uint64_t)sysconf(_SC_PAGESIZE));
    VMS_SET_KNOWN(process, start_time_ns, vms_proc_start_time_ns(proc, listing->boot_time_ns));
    VMS_SET_KNOWN(process, start_id, vms_proc_start_id(proc, listing->boot_id));
    set_footprint(process, proc);
    return process;
}

bool vms_platform_list_processes(struct vms_arena *arena, vms_processes *out, struct vms_error *err)
{
    VMS_AUTO_VEC vms_pids pids = {0};
    if (!vms_proc_list(AT_FDCWD, "/proc", &pids))
        return vms_fail_errno(err, "list", "/proc");
    if (!pids.count)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "mount it: mount -t proc proc /proc", "/proc lists no processes");
    VMS_SCOPED(listing_deinit) struct listing listing = listing_init(arena);
    VMS_EACH(pid, &pids) {
        VMS_SCOPED(vms_proc_deinit) struct vms_proc proc = VMS_PROC_INIT;
        struct vms_error why = {0};
        if (vms_proc_open(&proc, *pid, &why)) {
            vms_vec_push(out, new_process(&listing, &proc));
        } else if (why.code != VMS_ERR_GONE && why.code != VMS_ERR_DENIED) {
            *err = why;
            return false;
        }
    }
    return true;
}

void vms_platform_find_role(Vms__Process *process)
{
    VMS_SCOPED(vms_proc_deinit) struct vms_proc proc = VMS_PROC_INIT;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_proc_open(&proc, (pid_t)process->pid, &(struct vms_error){0}))
        return;
    VMS_AUTO_VEC arguments argv = read_arguments(&proc, &text);
    process->role = vms_borrow(vms_role_of(process->name, argv.items, argv.count));
}

/* The kernel divides each page among all that map it. */
bool vms_platform_measure_sharing(const vms_processes *group, struct vms_error *err)
{
    (void)group, (void)err;
    return true;
}

void vms_platform_update_footprint(Vms__Process *process)
{
    VMS_SCOPED(vms_proc_deinit) struct vms_proc proc = VMS_PROC_INIT;
    if (vms_proc_open(&proc, (pid_t)process->pid, &(struct vms_error){0}) && proc.footprint != VMS_UNKNOWN)
        set_footprint(process, &proc);
}

uint64_t vms_platform_proportional_footprint(pid_t pid)
{
    VMS_SCOPED(vms_proc_deinit) struct vms_proc proc = VMS_PROC_INIT;
    struct vms_error ignored = {0};
    return vms_proc_open(&proc, pid, &ignored) ? vms_proc_proportional_footprint(&proc) : VMS_UNKNOWN;
}

pid_t vms_platform_responsible_pid(pid_t pid)
{
    (void)pid;
    return 0; /* Linux knows only parents */
}

static void add_missing(struct vms_arena *arena, Vms__ProcessInfo *info, const char *what, const char *why,
                        const char *hint)
{
    Vms__Missing *missing = vms_message_new(arena, &vms__missing__descriptor);
    missing->what = vms_borrow(what);
    missing->why = vms_arena_strdup(arena, why);
    missing->hint = vms_arena_strdup(arena, hint);
    VMS_APPEND(arena, info, missing, missing);
}

struct strings {
    size_t n_items;
    char **items;
};

/* Splits a file of strings that each end in a NUL. */
static struct strings read_strings(const struct vms_proc *proc, const char *file, const char *what,
                                   struct vms_arena *arena, Vms__ProcessInfo *info)
{
    struct strings strings = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_proc_read(proc->memory_folder, file, LONGEST_LIST + 1, &text)) {
        struct vms_error why = {0};
        vms_proc_fail(proc, vms_text_equal(what, "argv") ? "the arguments" : "the environment", &why);
        add_missing(arena, info, what, why.message, why.hint);
        return strings;
    }
    size_t size = VMS_MIN(text.size, LONGEST_LIST), at = 0;
    char *copy = vms_arena_copy(arena, text.data, size);
    for (; at < size && strings.n_items < MOST_STRINGS; at += strlen(copy + at) + 1)
        VMS_APPEND(arena, &strings, items, copy + at);
    if (at < size || size < text.size)
        add_missing(arena, info, what,
                    vms_arena_format(arena, "it is cut after %s", vms_size_label(VMS_MIN(at, size)).text),
                    vms_arena_format(arena, "read /proc/%d/%s on that machine", proc->pid, file));
    return strings;
}

static void add_argv(const struct vms_proc *proc, struct vms_arena *arena, Vms__ProcessInfo *info)
{
    struct strings argv = read_strings(proc, "cmdline", "argv", arena, info);
    /* A program that has given itself a title pads it with NULs. One empty argument at the end is likely real. */
    size_t used = argv.n_items;
    while (used > 1 && !*argv.items[used - 1])
        used--;
    info->process->argv = argv.items;
    info->process->n_argv = used == 1 && argv.n_items > 2 ? 1 : argv.n_items;
    info->process->role = vms_borrow(vms_role_of(info->process->name, (const char *const *)argv.items, argv.n_items));
}

static void add_threads(const struct vms_proc *proc, struct vms_arena *arena, Vms__ProcessInfo *info)
{
    VMS_AUTO_VEC vms_pids ids = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    if (!vms_proc_list(proc->folder, "task", &ids)) {
        struct vms_error why = {0};
        vms_proc_fail(proc, "the threads", &why);
        add_missing(arena, info, "threads", why.message, why.hint);
    }
    for (size_t i = 0; i < VMS_MIN(ids.count, MOST_THREADS); i++) {
        const char *name = vms_proc_thread_name(proc, ids.items[i], &storage);
        if (!name)
            continue;
        Vms__Thread *thread = vms_message_new(arena, &vms__thread__descriptor);
        VMS_SET(thread, id, (uint64_t)ids.items[i]);
        thread->name = vms_arena_strdup(arena, name);
        VMS_APPEND(arena, info, threads, thread);
    }
    if (ids.count > MOST_THREADS)
        add_missing(arena, info, "threads",
                    vms_arena_format(arena, "only %d of %zu are listed", MOST_THREADS, ids.count),
                    vms_arena_format(arena, "list /proc/%d/task on that machine", proc->pid));
}

bool vms_platform_describe(pid_t pid, bool with_environment, struct vms_arena *arena, Vms__ProcessInfo **out,
                           struct vms_error *err)
{
    VMS_SCOPED(vms_proc_deinit) struct vms_proc proc = VMS_PROC_INIT;
    if (!vms_proc_open(&proc, pid, err))
        return false;
    VMS_SCOPED(listing_deinit) struct listing listing = listing_init(arena);
    Vms__ProcessInfo *info = vms_message_new(arena, &vms__process_info__descriptor);
    info->process = new_process(&listing, &proc);
    add_argv(&proc, arena, info);
    add_threads(&proc, arena, info);
    if (with_environment) {
        struct strings environment = read_strings(&proc, "environ", "environment", arena, info);
        for (size_t i = 0; i < environment.n_items; i++) {
            if (*environment.items[i]) /* a process title may have blanked some */
                VMS_APPEND(arena, info, environment, environment.items[i]);
        }
    }
    *out = info;
    return vms_proc_is_alive(&proc) || vms_proc_fail_gone(&proc, err);
}
