/* The programs and libraries in a process, and the files that may name their addresses. */
#include "agent/platform/linux/target.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/platform/linux/smaps.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/symbols/elf.h"

/* Files held open, well within the usual limit on descriptors. Further ones are opened by path when they are needed. */
enum { MOST_HELD_FILES = 400 };
static const char vdso[] = "[vdso]";

struct scan {
    struct vms_target *target;
    struct vms_mapping header; /* the latest mapping of a file's first bytes */
    vms_modules before;
};

static int duplicate(int fd)
{
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

/* Devices are not compared, since overlayfs and btrfs give stat another one than they give the map. */
static bool has_inode(int fd, uint64_t inode)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == inode;
}

static int open_mapped_file(int folder, const char *path, const uint64_t *inode)
{
    int fd = vms_open_regular_file(folder, path);
    if (inode && !has_inode(fd, *inode))
        vms_close(&fd);
    return fd;
}

static int open_by_path(const struct vms_target *target, const struct vms_module *module)
{
    if (module->deleted || *module->path != '/')
        return -1;
    int fd = open_mapped_file(target->live->root, module->path + 1, &module->inode);
    return fd >= 0 ? fd : open_mapped_file(AT_FDCWD, module->path, &module->inode);
}

/* map_files reaches any file, deleted or in another mount namespace, but only for root. */
static int open_module(const struct vms_target *target, const struct vms_module *module)
{
    VMS_AUTO_FREE char *link = vms_format("map_files/%" PRIx64 "-%" PRIx64, module->start, module->end);
    int fd = open_mapped_file(target->live->proc.memory_folder, link, NULL);
    if (fd < 0)
        fd = open_by_path(target, module);
    return fd < 0 && has_inode(target->live->executable, module->inode) ? duplicate(target->live->executable) : fd;
}

/* The module of the scan before that is at the same place, with the same file still open; or NULL. */
static struct vms_module *find_unchanged(const struct scan *scan, const struct vms_mapping *mapping)
{
    VMS_EACH(old, &scan->before) {
        if (old->start == mapping->start && old->fd >= 0 && old->inode == mapping->inode &&
            old->device == mapping->device && vms_text_equal(old->path, mapping->name))
            return old;
    }
    return NULL;
}

static void visit_mapping(void *context, const struct vms_mapping *mapping)
{
    struct scan *scan = context;
    struct vms_target *target = scan->target;
    if (!mapping->inode && !vms_text_equal(mapping->name, vdso))
        return;
    if (!mapping->file_offset)
        scan->header = *mapping;
    if (!(mapping->flags & VMS_MAP_EXECUTE) || (mapping->flags & VMS_MAP_SHARED)) /* shared code is a JIT's */
        return;

    /* Opening a file takes a worker several calls to its broker, which is most of a watch's cost for a large program.
     */
    const struct vms_module *unchanged = find_unchanged(scan, mapping);
    char *path = unchanged ? vms_borrow(unchanged->path) : vms_arena_strdup(&target->live->arena, mapping->name);
    struct vms_module module = {mapping->start,
                                mapping->end,
                                mapping->file_offset,
                                mapping->device,
                                mapping->inode,
                                .path = path,
                                .deleted = vms_cut_deleted_mark(path)};
    if (scan->header.inode == mapping->inode && scan->header.device == mapping->device) {
        module.header_start = scan->header.start;
        module.header_end = scan->header.end;
    }
    module.fd = -1;
    if (module.inode && target->live->modules.count < MOST_HELD_FILES)
        module.fd = unchanged ? duplicate(unchanged->fd) : open_module(target, &module);
    vms_vec_push(&target->live->modules, module);
}

static struct scan begin_scan(struct vms_target *target)
{
    struct scan scan = {.target = target, .before = target->live->modules};
    target->live->modules = (vms_modules){0};
    return scan;
}

static void end_scan(struct scan *scan)
{
    VMS_EACH(old, &scan->before) {
        /* We may have lost the right to open it again. */
        VMS_EACH(module, &scan->target->live->modules) {
            if (module->fd < 0 && module->inode == old->inode && module->device == old->device)
                module->fd = duplicate(old->fd);
        }
        vms_close(&old->fd);
    }
    vms_vec_deinit(&scan->before);
    scan->target->live->modules_are_fresh = true;
}

bool vms_target_scan_modules(struct vms_target *target, struct vms_error *err)
{
    VMS_SCOPED(end_scan) struct scan scan = begin_scan(target);
    VMS_AUTO_FREE char *name = vms_format("/proc/%d/maps", target->pid);
    lseek(target->live->maps, 0, SEEK_SET);
    return vms_smaps_parse(target->live->maps, name, visit_mapping, &scan, err);
}

void vms_target_scan_modules_in(struct vms_target *target, const struct vms_memory_map *map)
{
    VMS_SCOPED(end_scan) struct scan scan = begin_scan(target);
    VMS_EACH(mapping, &map->mappings)
        visit_mapping(&scan, mapping);
}

void vms_target_close_modules(struct vms_target *target)
{
    VMS_EACH(module, &target->live->modules)
        vms_close(&module->fd);
    vms_vec_deinit(&target->live->modules);
}

int vms_target_open_module(const struct vms_target *target, const struct vms_module *module)
{
    return module->fd >= 0 ? duplicate(module->fd) : open_by_path(target, module);
}

static struct vms_reader loaded_header(struct vms_target *target, const struct vms_module *module)
{
    return vms_target_reader(target, module->header_start, module->header_end - module->header_start);
}

static void examine(struct vms_target *target, struct vms_module *module)
{
    VMS_AUTO_CLOSE int fd = vms_target_open_module(target, module);
    struct vms_reader reader = fd >= 0 ? vms_reader_of_file(fd) : loaded_header(target, module);
    VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
    module->examined = true;
    module->load_address = module->start - module->file_offset;
    if (!vms_elf_parse(&reader, &elf))
        return;
    module->build_id = elf.build_id;
    uint64_t file_end = module->file_offset + (module->end - module->start);
    VMS_EACH(segment, &elf.segments) {
        if (segment->executable && segment->file_offset < file_end &&
            module->file_offset < segment->file_offset + segment->file_size) {
            /* Linkers may put a segment further from the start in memory than it is in the file. */
            module->load_address -= segment->address - elf.link_address - segment->file_offset;
            module->image_end = module->load_address + elf.size;
            return;
        }
    }
}

void vms_target_examine_modules(struct vms_target *target)
{
    VMS_EACH(module, &target->live->modules) {
        if (!module->examined)
            examine(target, module);
    }
}

bool vms_live_images(struct vms_target *target, vms_code_images *out, struct vms_error *err)
{
    if (target->live->maps < 0) {
        *err = target->live->why_no_maps;
        return false;
    }
    if (!target->live->modules_are_fresh && !vms_target_scan_modules(target, err))
        return false;
    target->live->modules_are_fresh = false;
    vms_target_examine_modules(target);
    const struct vms_module *previous = NULL;
    VMS_EACH(module, &target->live->modules) {
        if (previous && previous->load_address == module->load_address && previous->inode == module->inode) {
            out->items[out->count - 1].end = module->end;
            continue;
        }
        struct vms_code_image image = {module->load_address, module->start, module->end,
                                       module->file_offset,  module->path,  .build_id_size = module->build_id.size};
        image.data_end = module->image_end;
        memcpy(image.build_id, module->build_id.bytes, module->build_id.size);
        vms_vec_push(out, image);
        previous = module;
    }
    return true;
}

int vms_live_open_image(struct vms_target *target, const struct vms_code_image *image)
{
    vms_target_examine_modules(target);
    VMS_EACH(module, &target->live->modules) {
        if (module->load_address == image->load_address && vms_text_equal(module->path, image->path))
            return vms_target_open_module(target, module);
    }
    return -1;
}

static bool leads_to(const struct vms_target *target, const char *path, const struct vms_module *module)
{
    if (vms_text_equal(path, module->path))
        return true;
    VMS_AUTO_CLOSE int fd = *path == '/' ? open_mapped_file(target->live->root, path + 1, &module->inode) : -1;
    return fd >= 0;
}

/* Without a build id, an image is known only by being loaded still, at that address and from that path. */
static const struct vms_module *find_module(struct vms_target *target, uint64_t load_address,
                                            const struct vms_elf_origin *origin)
{
    struct vms_error ignored = {0};
    if (!target->live->modules.count && target->live->maps >= 0)
        vms_target_scan_modules(target, &ignored);
    vms_target_examine_modules(target);
    VMS_EACH(module, &target->live->modules) {
        if (origin->build_id.size ? vms_build_id_equal(&module->build_id, &origin->build_id)
                                  : module->load_address == load_address && leads_to(target, origin->path, module))
            return module;
    }
    return NULL;
}

static struct vms_symbols *open_symbols(struct vms_target *target, const struct vms_code_image *image)
{
    struct vms_elf_origin origin = {vms_build_id_of(image->build_id, image->build_id_size),
                                    image->path ? image->path : "", target->live->root};
    const struct vms_module *module = find_module(target, image->load_address, &origin);
    if (module && vms_text_equal(module->path, vdso)) {
        struct vms_reader reader = loaded_header(target, module);
        VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
        return vms_elf_parse(&reader, &elf) ? vms_elf_symbol_table(&elf) : NULL;
    }
    int fd = module ? vms_target_open_module(target, module) : -1;
    if (fd < 0)
        fd = vms_elf_open_matching(&origin, origin.path);
    if (module)
        origin.path = module->path; /* links resolved, as the search for a debug file needs */
    return vms_elf_symbols(fd, &origin);
}

static bool is_same_build(const struct vms_code_image *a, const struct vms_code_image *b)
{
    struct vms_build_id first = vms_build_id_of(a->build_id, a->build_id_size);
    struct vms_build_id second = vms_build_id_of(b->build_id, b->build_id_size);
    return vms_build_id_equal(&first, &second) &&
           (first.size || (a->load_address == b->load_address && vms_text_equal(a->path, b->path)));
}

struct vms_symbols *vms_live_symbols(struct vms_target *target, const struct vms_code_image *image,
                                     struct vms_error *why)
{
    VMS_EACH(cached, &target->live->symbols) {
        if (is_same_build(&cached->image, image))
            return cached->symbols;
    }
    struct vms_cached_symbols added = {*image, open_symbols(target, image)};
    if (added.symbols) {
        added.image.path = vms_arena_strdup(&target->live->arena, image->path);
        vms_vec_push(&target->live->symbols, added);
    } else if (image->build_id_size) {
        vms_fail(why, VMS_ERR_NOT_FOUND, "restart the program, or run the agent as root, which can read deleted files",
                 "its file was replaced, removed or is unreadable");
    } else {
        vms_fail(why, VMS_ERR_NOT_FOUND, "link it with -Wl,--build-id, or run the agent as root",
                 "it has no build id, and the file that was loaded is out of reach");
    }
    return added.symbols;
}
