#include "agent/platform/platform.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/platform/darwin/arguments.h"
#include "agent/platform/darwin/target.h"
#include "agent/platform/roles.h"
#include "agent/platform/scripts.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/user.h"

/* Together they keep a description within one message. */
enum { LONGEST_LIST = 256 << 10, MOST_STRINGS = 32768, MOST_THREADS = 8192, LONGEST_NAME = 255 };

struct listing {
    struct vms_arena *arena;
    struct vms_map user_names; /* from a uid to its name in the arena */
    struct vms_arguments arguments;
    bool has_arguments; /* of the process last made */
};

static void listing_deinit(struct listing *listing)
{
    vms_map_deinit(&listing->user_names);
    vms_arguments_deinit(&listing->arguments);
}

static char *user_name(struct listing *listing, uid_t user)
{
    uint64_t *known = vms_map_at(&listing->user_names, user);
    if (!*known)
        *known = (uintptr_t)vms_arena_strdup(listing->arena, vms_user_of(user).name);
    return (char *)(uintptr_t)*known;
}

/* "Visual Studio Code" from ".../Visual Studio Code.app/Contents/MacOS/Electron". An app's XPC services have none. */
static char *app_name(const char *path, struct vms_arena *arena)
{
    static const char inside[] = ".app/Contents/MacOS/";
    char *folder = vms_arena_copy(arena, path, (size_t)(vms_basename(path) - path));
    if (!vms_ends_with(folder, inside))
        return NULL;
    folder[strlen(folder) - strlen(inside)] = '\0';
    return vms_borrow(vms_basename(folder));
}

static void add_name(Vms__Process *process, const char *name, struct vms_arena *arena)
{
    if (!name || !*name || strlen(name) > LONGEST_NAME || vms_text_equal(name, process->name) ||
        (process->n_aliases && vms_text_equal(name, process->aliases[0])))
        return;
    if (process->name)
        VMS_APPEND(arena, process, aliases, vms_arena_strdup(arena, name));
    else
        process->name = vms_arena_strdup(arena, name);
}

static Vms__Process *new_process(struct listing *listing, const struct vms_process_facts *facts)
{
    struct vms_arena *arena = listing->arena;
    Vms__Process *process = vms_message_new(arena, &vms__process__descriptor);
    VMS_AUTO_FREE char *path = vms_kernel_path(facts->pid);
    process->path = vms_arena_strdup(arena, path);
    listing->has_arguments = vms_arguments_read(facts->pid, &listing->arguments);
    if (listing->has_arguments)
        add_name(process, vms_basename(listing->arguments.executed), arena);
    if (path) {
        add_name(process, vms_basename(path), arena);
        add_name(process, app_name(path, arena), arena);
    }
    if (!process->name)
        process->name = vms_arena_strdup(arena, facts->command);
    if (listing->has_arguments)
        add_name(process, vms_script_name(process->name, listing->arguments.argv.items, listing->arguments.argv.count),
                 arena);

    uint64_t footprint, peak;
    vms_kernel_footprint(facts->pid, &footprint, &peak);
    process->user = user_name(listing, facts->user);
    VMS_SET(process, pid, (uint64_t)facts->pid);
    VMS_SET(process, parent_pid, (uint64_t)facts->parent);
    VMS_SET(process, page_size, facts->page_size);
    VMS_SET(process, start_time_ns, facts->start_time_ns);
    VMS_SET_KNOWN(process, footprint, footprint);
    VMS_SET_KNOWN(process, peak_footprint, peak);
    return process;
}

bool vms_platform_list_processes(struct vms_arena *arena, vms_processes *out, struct vms_error *err)
{
    VMS_AUTO_VEC vms_process_list all = {0};
    if (!vms_kernel_processes(&all))
        return vms_fail_errno(err, "list", "the processes");
    VMS_SCOPED(listing_deinit) struct listing listing = {.arena = arena};
    VMS_EACH(facts, &all)
        vms_vec_push(out, new_process(&listing, facts));
    return true;
}

void vms_platform_find_role(Vms__Process *process)
{
    VMS_SCOPED(vms_arguments_deinit) struct vms_arguments arguments = {0};
    vms_arguments_read((pid_t)process->pid, &arguments);
    process->role = vms_borrow(vms_role_of(process->name, arguments.argv.items, arguments.argv.count));
}

pid_t vms_platform_responsible_pid(pid_t pid)
{
    /* It is private, so a later macOS may lack it. */
    static pid_t (*responsible_for)(pid_t);
    if (!responsible_for)
        responsible_for = (pid_t(*)(pid_t))dlsym(RTLD_DEFAULT, "responsibility_get_pid_responsible_for_pid");
    pid_t responsible = responsible_for ? responsible_for(pid) : 0;
    return responsible > 0 && responsible != pid ? responsible : 0;
}

static void add_missing(struct vms_arena *arena, Vms__ProcessInfo *info, const char *what, const char *why,
                        const char *hint)
{
    Vms__Missing *missing = vms_message_new(arena, &vms__missing__descriptor);
    missing->what = vms_borrow(what);
    missing->why = vms_borrow(why);
    missing->hint = vms_borrow(hint);
    VMS_APPEND(arena, info, missing, missing);
}

static void add_refused(struct vms_arena *arena, Vms__ProcessInfo *info, const char *what)
{
    add_missing(arena, info, what, "macOS refused them, as it does for another user's process", VMS_RUN_AS_OWNER);
}

static char **copy_strings(const vms_strings *strings, size_t *count, const char *what, struct vms_arena *arena,
                           Vms__ProcessInfo *info)
{
    char **copies = vms_arena_alloc(arena, strings->count + 1, sizeof *copies);
    size_t size = 0;
    for (*count = 0; *count < VMS_MIN(strings->count, MOST_STRINGS) && size < LONGEST_LIST; ++*count) {
        size_t length = strlen(strings->items[*count]);
        copies[*count] = vms_arena_copy(arena, strings->items[*count], VMS_MIN(length, LONGEST_LIST - size));
        size += length + 1;
    }
    if (*count < strings->count || size > LONGEST_LIST + 1)
        add_missing(arena, info, what,
                    vms_arena_format(arena, "it is cut after %s", vms_size_label(VMS_MIN(size, LONGEST_LIST)).text),
                    vms_arena_format(arena, "run `ps -Eww -p %d` on that machine", (int)info->process->pid));
    return copies;
}

static void add_environment(const struct listing *listing, Vms__ProcessInfo *info)
{
    if (!listing->has_arguments)
        add_refused(listing->arena, info, "environment");
    else if (listing->arguments.environment_withheld)
        add_missing(listing->arena, info, "environment", "macOS withholds it, since the program is restricted",
                    "not even root gets it while System Integrity Protection is on");
    else
        info->environment =
            copy_strings(&listing->arguments.environment, &info->n_environment, "environment", listing->arena, info);
}

static void add_threads(pid_t pid, struct vms_arena *arena, Vms__ProcessInfo *info)
{
    VMS_AUTO_VEC vms_thread_list threads = {0};
    if (!vms_kernel_threads(pid, &threads))
        add_refused(arena, info, "threads");
    for (size_t i = 0; i < VMS_MIN(threads.count, MOST_THREADS); i++) {
        Vms__Thread *thread = vms_message_new(arena, &vms__thread__descriptor);
        VMS_SET_KNOWN(thread, id, threads.items[i].id);
        thread->name = *threads.items[i].name ? vms_arena_strdup(arena, threads.items[i].name) : NULL;
        VMS_APPEND(arena, info, threads, thread);
    }
    if (threads.count > MOST_THREADS)
        add_missing(arena, info, "threads",
                    vms_arena_format(arena, "only %d of %zu are listed", MOST_THREADS, threads.count),
                    vms_arena_format(arena, "run `ps -M -p %d` on that machine", pid));
}

bool vms_platform_describe(pid_t pid, bool with_environment, struct vms_arena *arena, Vms__ProcessInfo **out,
                           struct vms_error *err)
{
    struct vms_process_facts facts, afterwards;
    if (!vms_kernel_process(pid, &facts))
        return vms_fail_gone(pid, err);
    VMS_SCOPED(listing_deinit) struct listing listing = {.arena = arena};
    Vms__ProcessInfo *info = vms_message_new(arena, &vms__process_info__descriptor);
    Vms__Process *process = info->process = new_process(&listing, &facts);
    if (listing.has_arguments)
        process->argv = copy_strings(&listing.arguments.argv, &process->n_argv, "argv", arena, info);
    else
        add_refused(arena, info, "argv");
    process->role = vms_borrow(vms_role_of(process->name, listing.arguments.argv.items, listing.arguments.argv.count));
    add_threads(pid, arena, info);
    if (with_environment)
        add_environment(&listing, info);
    *out = info;
    return (vms_kernel_process(pid, &afterwards) && afterwards.start_time_ns == facts.start_time_ns) ||
           vms_fail_gone(pid, err);
}

void vms_platform_update_footprint(Vms__Process *process)
{
    uint64_t footprint, peak;
    vms_kernel_footprint((pid_t)process->pid, &footprint, &peak);
    if (footprint == VMS_UNKNOWN)
        return;
    VMS_SET(process, footprint, footprint);
    VMS_SET_KNOWN(process, peak_footprint, peak);
}
