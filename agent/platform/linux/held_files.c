/* Memfds and deleted files of a tmpfs. A stat can wait for ever on a network or FUSE file system, so a descriptor is
 * followed only once its link and its mount, which the kernel prints by itself, show that it is neither. */
#include "agent/platform/held_files.h"

#include <fcntl.h>
#include <linux/stat.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/platform/linux/procfs.h"
#include "agent/platform/linux/smaps.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { LONGEST_INFO = 256, LONGEST_MOUNTS = 16 << 20, BLOCK_SIZE_OF_STAT = 512 };
enum mount_kind { UNLISTED, IN_MEMORY, ELSEWHERE };

struct search {
    struct vms_proc proc;
    int descriptors;
    struct vms_map mounts; /* from an id to its kind */
    bool has_mounts;
    struct vms_buffer link, text;
};

static void search_deinit(struct search *search)
{
    vms_proc_deinit(&search->proc);
    vms_close(&search->descriptors);
    vms_map_deinit(&search->mounts);
    vms_buffer_deinit(&search->link);
    vms_buffer_deinit(&search->text);
}

/* "ID ... - TYPE ...". Spaces in paths are escaped. */
static void read_mounts(struct search *search, int folder, const char *name)
{
    if (!vms_proc_read(folder, name, LONGEST_MOUNTS, &search->text))
        return;
    for (char *rest = vms_buffer_text(&search->text), *line; (line = strsep(&rest, "\n"));) {
        const char *type = strstr(line, " - ");
        if (type)
            *vms_map_at(&search->mounts, strtoull(line, NULL, 10)) =
                vms_starts_with(type, " - tmpfs ") ? IN_MEMORY : ELSEWHERE;
    }
}

static bool is_in_memory(struct search *search, int descriptor, bool is_named_as_memfd)
{
    static const char key[] = "\nmnt_id:";
    if (!search->has_mounts) {
        read_mounts(search, search->proc.memory_folder, "mountinfo");
        read_mounts(search, AT_FDCWD, "/proc/self/mountinfo"); /* a process in a chroot sees few */
        search->has_mounts = true;
    }
    VMS_AUTO_FREE char *name = vms_format("fdinfo/%d", descriptor);
    bool was_read = vms_proc_read(search->proc.memory_folder, name, LONGEST_INFO, &search->text);
    const char *id = was_read ? strstr(vms_buffer_text(&search->text), key) : NULL;
    uint64_t kind = id ? vms_map_get(&search->mounts, strtoull(id + strlen(key), NULL, 10)) : ELSEWHERE;
    return kind == IN_MEMORY || (kind == UNLISTED && is_named_as_memfd); /* memfds lie on the kernel's own mounts */
}

static void examine(struct search *search, int descriptor, struct vms_arena *arena, vms_held_files *out)
{
    char number[16];
    snprintf(number, sizeof number, "%d", descriptor);
    if (!vms_proc_read_link(search->descriptors, number, &search->link))
        return;
    char *path = vms_buffer_text(&search->link);
    bool is_memfd = vms_starts_with(path, "/memfd:");
    if (!vms_cut_deleted_mark(path) || vms_starts_with(path, "/memfd:vmsnap") ||
        !is_in_memory(search, descriptor, is_memfd))
        return;
    /* The descriptor may be another file's by now, and the flag keeps that from asking its server. */
    struct statx status;
    if (syscall(SYS_statx, search->descriptors, number, AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) != 0 ||
        status.stx_nlink || !status.stx_blocks)
        return;
    vms_vec_push(out, (struct vms_held_file){(uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
                                             status.stx_ino, status.stx_blocks * BLOCK_SIZE_OF_STAT,
                                             vms_arena_strdup(arena, path + is_memfd)});
}

void vms_platform_list_held_files(const Vms__Process *process, struct vms_arena *arena, vms_held_files *out)
{
    VMS_SCOPED(search_deinit) struct search search = {.proc = VMS_PROC_INIT, .descriptors = -1};
    VMS_AUTO_VEC vms_pids numbers = {0};
    if (!vms_proc_open_run(&search.proc, process, &(struct vms_error){0}) ||
        !vms_proc_list(search.proc.memory_folder, "fd", &numbers))
        return;
    search.descriptors = openat(search.proc.memory_folder, "fd", O_PATH | O_DIRECTORY | O_CLOEXEC);
    VMS_EACH(number, &numbers)
        examine(&search, *number, arena, out);
}

struct measuring {
    struct vms_held_file *files;
    struct vms_interner identities; /* numbered as the files are, from 1 */
    size_t count;
    bool as_share, maps_any;
};

static void measuring_deinit(struct measuring *measuring)
{
    vms_interner_deinit(&measuring->identities);
}

static size_t index_of(struct measuring *measuring, uint64_t device, uint64_t inode)
{
    const uint64_t identity[] = {device, inode};
    return vms_intern(&measuring->identities, identity, sizeof identity, NULL) - 1;
}

/* The anonymous pages of a private mapping are copies, and no longer the file's. */
static void add_mapping(void *context, const struct vms_mapping *mapping)
{
    struct measuring *measuring = context;
    size_t index = mapping->inode ? index_of(measuring, mapping->device, mapping->inode) : SIZE_MAX;
    if (index >= measuring->count)
        return;
    measuring->maps_any = true;
    uint64_t resident = vms_add_known(0, measuring->as_share ? mapping->proportional_resident : mapping->resident);
    measuring->files[index].bytes += resident - VMS_MIN(resident, vms_add_known(0, mapping->anonymous));
}

static bool read_map(const struct vms_proc *proc, const char *name, struct measuring *measuring, struct vms_error *err)
{
    VMS_AUTO_CLOSE int fd = openat(proc->memory_folder, name, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? vms_smaps_parse(fd, name, add_mapping, measuring, err) : vms_proc_fail(proc, "the regions", err);
}

bool vms_platform_measure_mapped(const Vms__Process *process, bool as_share, struct vms_held_file *files, size_t count,
                                 struct vms_error *err)
{
    VMS_SCOPED(measuring_deinit) struct measuring measuring = {.files = files, .count = count, .as_share = as_share};
    for (size_t i = 0; i < count; i++) {
        index_of(&measuring, files[i].device, files[i].inode);
        files[i].bytes = 0;
    }
    /* Only smaps has sizes, but it walks the page tables. */
    VMS_SCOPED(vms_proc_deinit) struct vms_proc proc = VMS_PROC_INIT;
    return vms_proc_open_run(&proc, process, err) && read_map(&proc, "maps", &measuring, err) &&
           (!measuring.maps_any || read_map(&proc, "smaps", &measuring, err));
}
