#include "agent/platform/darwin/images.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/platform/darwin/vm_map.h"
#include "common/base/file.h"

enum { MOST_IMAGES = 1 << 16, LIST_ATTEMPTS = 20, FIRST_USABLE_VERSION = 15 };
#define IN_SHARED_CACHE (UINT32_C(1) << 31)
#define RETRY_PAUSE (5 * VMS_MILLISECOND)

/* The start of dyld_all_image_infos, from dyld's include/mach-o/dyld_images.h. */
struct dyld_infos {
    uint32_t version, count;
    uint64_t array; /* 0 while dyld changes it */
    uint64_t unused_1[2];
    uint64_t dyld_address;
    uint64_t unused_2[15];
    uint8_t cache_uuid[16];
    uint64_t cache_address, change_time, dyld_path;
};
_Static_assert(offsetof(struct dyld_infos, cache_uuid) == 160 && offsetof(struct dyld_infos, dyld_path) == 192,
               "dyld's layout");

struct dyld_image {
    uint64_t address, path, modification_time;
};
typedef VMS_VEC(struct dyld_image) dyld_images;

static size_t read_task(void *task, uint64_t address, void *data, size_t size)
{
    return vms_task_read(*(const vms_port *)task, address, data, size);
}

static struct vms_reader memory_of(vms_port *task)
{
    return (struct vms_reader){read_task, task, 0, UINT64_MAX};
}

static bool read_infos(vms_port task, struct dyld_infos *infos)
{
    uint64_t address = vms_task_dyld_info(task);
    return address && vms_task_read(task, address, infos, sizeof *infos) == sizeof *infos &&
           infos->version >= FIRST_USABLE_VERSION;
}

bool vms_shares_our_cache(vms_port task)
{
    struct dyld_infos ours, theirs;
    return read_infos(vms_task_self(), &ours) && read_infos(task, &theirs) && ours.cache_address &&
           ours.cache_address == theirs.cache_address &&
           memcmp(ours.cache_uuid, theirs.cache_uuid, sizeof ours.cache_uuid) == 0;
}

/* False if dyld was changing the list. */
static bool copy_list(vms_port task, dyld_images *list)
{
    struct dyld_infos infos, afterwards;
    if (!read_infos(task, &infos) || !infos.array || !infos.count || infos.count > MOST_IMAGES)
        return false;
    vms_vec_reserve(list, infos.count);
    size_t size = infos.count * sizeof *list->items;
    if (vms_task_read(task, vms_plain_address(infos.array), list->items, size) != size ||
        !read_infos(task, &afterwards) || afterwards.array != infos.array ||
        afterwards.change_time != infos.change_time)
        return false;
    list->count = infos.count;
    vms_vec_push(list, (struct dyld_image){.address = infos.dyld_address, .path = infos.dyld_path});
    return true;
}

bool vms_loaded_images_read(struct vms_target *target, struct vms_loaded_images *images, struct vms_error *why)
{
    VMS_AUTO_VEC dyld_images list = {0};
    for (int attempt = 1; !copy_list(target->task, &list); attempt++) {
        if (attempt == LIST_ATTEMPTS || !vms_target_is_alive(target))
            return vms_fail(why, VMS_ERR_BUSY, "take the snapshot again once the program has started",
                            "dyld's list of its images cannot be read");
        vms_sleep_ns(RETRY_PAUSE);
    }
    struct vms_reader memory = memory_of(&target->task);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    VMS_SCOPED(vms_map_deinit) struct vms_map seen = {0};
    VMS_EACH(listed, &list) {
        struct vms_loaded_image image = {.address = vms_plain_address(listed->address)};
        if ((*vms_map_at(&seen, image.address))++ || !vms_macho_parse_loaded(&memory, image.address, &image.macho))
            continue; /* it has been unloaded since */
        image.path =
            vms_intern_text(&target->paths, vms_reader_text(&memory, vms_plain_address(listed->path), &storage));
        vms_vec_push(&images->all, image);
    }
    return true;
}

void vms_loaded_images_deinit(struct vms_loaded_images *images)
{
    VMS_EACH(image, &images->all)
        vms_macho_deinit(&image->macho);
    vms_vec_deinit(&images->all);
}

struct vms_code_image vms_code_image_of(const struct vms_loaded_image *image)
{
    struct vms_code_image code = {.load_address = image->address,
                                  .start = image->address,
                                  .end = vms_add(image->address, image->macho.text_size),
                                  .path = image->path,
                                  .build_id_size = image->macho.uuid.size};
    /* In the shared cache an image's data lies far from its code, among that of others. */
    code.data_end = code.end;
    VMS_EACH(segment, &image->macho.segments) {
        if (!(image->macho.flags & IN_SHARED_CACHE) && segment->address >= image->macho.link_address)
            code.data_end = VMS_MAX(
                code.data_end, vms_add(image->address, segment->address - image->macho.link_address + segment->size));
    }
    memcpy(code.build_id, image->macho.uuid.bytes, code.build_id_size);
    return code;
}

/* An image starts where the start of a slice is mapped. The file must still be the one that was. */
static bool parse_mapped_file(const struct vms_map_entry *entry, struct vms_macho *macho)
{
    struct stat status;
    VMS_AUTO_CLOSE int fd = vms_open_regular_file(AT_FDCWD, entry->path);
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_ino != entry->inode)
        return false;
    struct vms_reader file = vms_reader_of_file(fd);
    struct vms_reader slice = vms_reader_slice(&file, entry->file_offset, UINT64_MAX);
    return vms_macho_parse(&slice, macho);
}

static void list_mapped_files(struct vms_target *target, vms_code_images *out)
{
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    struct vms_error ignored = {0};
    vms_vm_map_of_pid(target->facts.pid, target->facts.page_size, &map, &ignored);
    VMS_EACH(entry, &map.entries) {
        struct vms_loaded_image image = {.address = entry->start};
        if (!entry->path || !(entry->protection & VMS_EXECUTABLE) || !parse_mapped_file(entry, &image.macho))
            continue;
        image.path = vms_intern_text(&target->paths, entry->path);
        vms_vec_push(out, vms_code_image_of(&image));
        vms_macho_deinit(&image.macho);
    }
}

bool vms_target_images(struct vms_target *target, vms_code_images *out, struct vms_error *err)
{
    VMS_SCOPED(vms_loaded_images_deinit) struct vms_loaded_images images = {0};
    if (!vms_target_can_read(target, err) || !vms_loaded_images_read(target, &images, err)) {
        list_mapped_files(target, out);
        return vms_context(err, "the system's libraries are not listed");
    }
    VMS_EACH(image, &images.all)
        vms_vec_push(out, vms_code_image_of(image));
    return true;
}

static struct vms_symbols *symbols_in_memory(vms_port *task, uint64_t address, const struct vms_build_id *uuid)
{
    struct vms_reader memory = memory_of(task);
    VMS_SCOPED(vms_macho_deinit) struct vms_macho macho = {0};
    bool found = vms_macho_parse_loaded(&memory, address, &macho) && vms_build_id_equal(&macho.uuid, uuid);
    return found ? vms_macho_symbols(&macho) : NULL;
}

/* The system's libraries have no files. But every native process maps the whole shared cache, at one address, so we
 * have them too, with or without a port. */
static struct vms_symbols *open_symbols(struct vms_target *target, const struct vms_code_image *image,
                                        const struct vms_build_id *uuid)
{
    struct vms_symbols *symbols = image->path ? vms_macho_find_symbols(image->path, uuid) : NULL;
    if (!symbols)
        symbols = symbols_in_memory(&target->own_task, image->load_address, uuid);
    return symbols ? symbols : symbols_in_memory(&target->task, image->load_address, uuid);
}

struct vms_symbols *vms_target_symbols(struct vms_target *target, const struct vms_code_image *image,
                                       struct vms_error *why)
{
    struct vms_cached_symbols added = {.uuid = vms_build_id_of(image->build_id, image->build_id_size)};
    if (!added.uuid.size) {
        vms_fail(why, VMS_ERR_NOT_FOUND, "link it without -no_uuid", "it has no UUID");
        return NULL;
    }
    VMS_EACH(cached, &target->symbols) {
        if (vms_build_id_equal(&cached->uuid, &added.uuid))
            return cached->symbols;
    }
    added.symbols = open_symbols(target, image, &added.uuid);
    if (added.symbols)
        vms_vec_push(&target->symbols, added);
    else
        vms_fail(why, VMS_ERR_NOT_FOUND, "run the agent as root, or give that build or its dSYM with --symbols",
                 "no file has its UUID, and its memory cannot be read");
    return added.symbols;
}
