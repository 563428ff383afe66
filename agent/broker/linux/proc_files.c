#include "agent/broker/linux/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/broker/linux/binaries.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { LONGEST_COPY = 4096 };

enum audience { ANY_PROCESS, LISTED_PROCESSES, GRANTED_PROCESS };
enum use {
    READ,
    COPY,   /* the kernel checks the rights of whoever reads it, so the worker gets its text */
    STATUS, /* only as O_PATH */
    BINARY,
};

/* In a process's folder. No pattern matches "..", and only its last part can be a link. The first row that fits counts.
 */
static const struct rule {
    const char *pattern;
    enum audience audience;
    enum use use;
} rules[] = {
    {"stat", LISTED_PROCESSES, COPY},
    {"maps", LISTED_PROCESSES, READ},
    {".", ANY_PROCESS, READ},
    {"stat", ANY_PROCESS, READ},
    {"status", ANY_PROCESS, READ},
    {"task", ANY_PROCESS, READ},
    {"task/[0-9]*/status", ANY_PROCESS, READ},
    {"timens_offsets", ANY_PROCESS, READ},
    {"ns/[a-z]*", ANY_PROCESS, STATUS},
    {"smaps", GRANTED_PROCESS, READ},
    {"smaps_rollup", GRANTED_PROCESS, READ},
    {"statm", GRANTED_PROCESS, READ},
    {"pagemap", GRANTED_PROCESS, READ},
    {"mem", GRANTED_PROCESS, READ},
    {"auxv", GRANTED_PROCESS, READ},
    {"cmdline", GRANTED_PROCESS, READ},
    {"environ", GRANTED_PROCESS, READ},
    {"limits", GRANTED_PROCESS, READ},
    {"timers", GRANTED_PROCESS, READ},
    {"fd", GRANTED_PROCESS, READ},
    {"fdinfo/[0-9]*", GRANTED_PROCESS, READ},
    {"task/[0-9]*/comm", GRANTED_PROCESS, READ},
    {"task/[0-9]*/stat", GRANTED_PROCESS, READ},
    {"task/[0-9]*/syscall", GRANTED_PROCESS, COPY},
    {"root", GRANTED_PROCESS, STATUS},
    {"exe", GRANTED_PROCESS, BINARY},
    {"map_files/[0-9a-f]*", GRANTED_PROCESS, BINARY},
};

static const char *const machine_files[] = {"stat", "sys/kernel/random/boot_id", "sys/kernel/yama/ptrace_scope"};

static int refuse(int number)
{
    errno = number;
    return -1;
}

bool vms_granted_process_open(struct vms_granted_process *granted, const Vms__Process *process, struct vms_error *err)
{
    if (!vms_proc_open_run(&granted->proc, process, err))
        return false;
    granted->maps = openat(granted->proc.memory_folder, "maps", O_RDONLY | O_CLOEXEC);
    fstatat(granted->proc.memory_folder, "exe", &granted->executable, 0);
    return true;
}

void vms_granted_process_deinit(struct vms_granted_process *granted)
{
    vms_proc_deinit(&granted->proc);
    vms_close(&granted->maps);
}

/* Another process can keep the old address space alive, so the executable is compared too. */
bool vms_granted_process_is_same(const struct vms_granted_process *granted)
{
    struct stat now;
    char byte;
    if (granted->proc.folder < 0 || (granted->maps >= 0 && vms_read_at(granted->maps, &byte, 1, 0) != 1))
        return false;
    return fstatat(granted->proc.memory_folder, "exe", &now, 0) != 0 ||
           (now.st_dev == granted->executable.st_dev && now.st_ino == granted->executable.st_ino);
}

struct place {
    int folder;
    const char *name;
    const struct rule *rule;
};

static void place_deinit(struct place *place)
{
    vms_close(&place->folder);
}

/* A thread's id opens a folder too. It is checked after it is opened, since the id may be reused. */
static bool find_place(const struct vms_granted_process *granted, bool all_maps, const char *name, struct place *place)
{
    size_t digits = strspn(name, "0123456789");
    if (!digits || (name[digits] && name[digits] != '/'))
        return refuse(digits ? ESRCH : EACCES) == 0; /* the kernel marks the folder of one that has ended */
    VMS_AUTO_FREE char *folder = vms_format("/proc/%.*s", (int)digits, name);
    VMS_AUTO_FREE char *thread = vms_format("task/%.*s", (int)digits, name);
    place->name = name[digits] ? name + digits + 1 : ".";
    place->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place->folder < 0)
        return false;
    bool is_granted = granted->proc.folder >= 0 && faccessat(granted->proc.folder, thread, F_OK, 0) == 0;
    enum audience audience = is_granted ? GRANTED_PROCESS : all_maps ? LISTED_PROCESSES : ANY_PROCESS;
    for (place->rule = rules; place->rule < rules + VMS_COUNT(rules); place->rule++)
        if (place->rule->audience <= audience && fnmatch(place->rule->pattern, place->name, FNM_PATHNAME) == 0)
            return true;
    return refuse(EACCES) == 0;
}

static int copy_text(const struct place *place)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_proc_read(place->folder, place->name, LONGEST_COPY, &text))
        return -1;
    int copy = memfd_create("copy", MFD_CLOEXEC);
    if (copy >= 0 && pwrite(copy, text.data, text.size, 0) < 0)
        vms_close(&copy);
    return copy;
}

static int open_place(const struct place *place, int flags)
{
    enum use use = place->rule->use;
    if (flags & O_PATH)
        return openat(place->folder, place->name, O_PATH | O_CLOEXEC | (flags & O_NOFOLLOW));
    if (use == COPY)
        return copy_text(place);
    if (use == BINARY)
        return vms_binary_open(place->folder, place->name, flags);
    return use == READ ? openat(place->folder, place->name, O_RDONLY | O_CLOEXEC) : refuse(EACCES);
}

int vms_proc_file_open(const struct vms_granted_process *granted, bool all_maps, const char *name, int flags)
{
    for (size_t i = 0; i < VMS_COUNT(machine_files); i++) {
        VMS_AUTO_FREE char *path = vms_text_equal(name, machine_files[i]) ? vms_format("/proc/%s", name) : NULL;
        if (path)
            return open(path, O_RDONLY | O_CLOEXEC);
    }
    VMS_SCOPED(place_deinit) struct place place = {.folder = -1};
    int fd = find_place(granted, all_maps, name, &place) ? open_place(&place, flags) : -1;
    if (fd < 0 || all_maps || place.rule->audience == ANY_PROCESS || vms_granted_process_is_same(granted))
        return fd;
    close(fd);
    return refuse(ESRCH);
}
