#include "agent/platform/darwin/images.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/platform/darwin/vm_map.h"
#include "common/base/file.h"

enum { MOST_IMAGES = 1 << 16, LIST_ATTEMPTS = 20, FIRST_USABLE_VERSION = 15 };
#define IN_SHARED_CACHE (UINT32_C(1) << 31)
#define FULL_DISK_ACCESS                                                                                              \
    "give vmagent, or the terminal that runs it, Full Disk Access in System Settings, or give the build or its dSYM " \
    "with --symbols"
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

/* From dyld's dyld_cache_format.h. The offsets count from the cache's start, and the addresses are without its slide.
 */
struct cache_header {
    char magic[16];
    uint32_t mappings; /* each starts with its address, and the first is the header's */
    uint32_t unused[29];
    uint64_t images, image_count;
};
_Static_assert(offsetof(struct cache_header, images) == 136, "dyld's layout");

struct cached_image {
    uint8_t uuid[16];
    uint64_t address;
    uint32_t text_size, path;
};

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

/* arm64 and arm64e processes have one shared region. A process that was spawned with _POSIX_SPAWN_RESLIDE has another,
 * with a slide of its own. */
bool vms_shares_our_cache(vms_port task, struct vms_error *why)
{
    struct dyld_infos ours, theirs;
    if (!read_infos(vms_task_self(), &ours) || !read_infos(task, &theirs) || !ours.cache_address ||
        memcmp(ours.cache_uuid, theirs.cache_uuid, sizeof ours.cache_uuid) != 0)
        return vms_fail(why, VMS_ERR_UNSUPPORTED, "",
                        "it has other system libraries than the agent, as in a simulator");
    return ours.cache_address == theirs.cache_address ||
           vms_fail(why, VMS_ERR_UNSUPPORTED, "", "it has the system's libraries at another address than the agent");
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
    for (int attempt = 1; !copy_list(target->live->task, &list); attempt++) {
        if (attempt == LIST_ATTEMPTS || !vms_target_is_alive(target))
            return vms_fail(why, VMS_ERR_BUSY, "take the snapshot again once the program has started",
                            "dyld's list of its images cannot be read");
        vms_sleep_ns(RETRY_PAUSE);
    }
    struct vms_reader memory = memory_of(&target->live->task);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    VMS_SCOPED(vms_map_deinit) struct vms_map seen = {0};
    VMS_EACH(listed, &list) {
        struct vms_loaded_image image = {.address = vms_plain_address(listed->address)};
        if ((*vms_map_at(&seen, image.address))++ || !vms_macho_parse_loaded(&memory, image.address, &image.macho))
            continue; /* it has been unloaded since */
        image.path =
            vms_intern_text(&target->live->paths, vms_reader_text(&memory, vms_plain_address(listed->path), &storage));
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

/* Privacy controls guard folders such as Documents, from root too. Permissions would give EACCES. */
static bool is_barred(const char *path)
{
    VMS_AUTO_CLOSE int fd = path ? vms_open_regular_file(AT_FDCWD, path) : -1;
    return path && fd < 0 && errno == EPERM;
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

/* Returns the path of one that privacy controls keep from us, or NULL. */
static const char *list_mapped_files(struct vms_target *target, vms_code_images *out)
{
    const char *barred = NULL;
    VMS_SCOPED(vms_vm_map_deinit) struct vms_vm_map map = {0};
    struct vms_error ignored = {0};
    vms_vm_map_of_pid(target->pid, target->page_size, &map, &ignored);
    VMS_EACH(entry, &map.entries) {
        struct vms_loaded_image image = {.address = entry->start};
        if (!entry->path || !(entry->protection & VMS_EXECUTABLE))
            continue;
        if (!parse_mapped_file(entry, &image.macho)) {
            if (!barred && is_barred(entry->path))
                barred = vms_intern_text(&target->live->paths, entry->path);
            continue;
        }
        image.path = vms_intern_text(&target->live->paths, entry->path);
        vms_vec_push(out, vms_code_image_of(&image));
        vms_macho_deinit(&image.macho);
    }
    return barred;
}

bool vms_live_images(struct vms_target *target, vms_code_images *out, struct vms_error *err)
{
    VMS_SCOPED(vms_loaded_images_deinit) struct vms_loaded_images images = {0};
    if (!vms_target_can_read(target, err) || !vms_loaded_images_read(target, &images, err)) {
        const char *barred = list_mapped_files(target, out);
        if (barred)
            return vms_fail(
                err, VMS_ERR_DENIED, FULL_DISK_ACCESS,
                "the system's libraries are not listed, and macOS's privacy controls keep the agent from %s", barred);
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

/* The address of that image in our own mapping of the shared cache, whether or not we have loaded it; or 0. */
static uint64_t find_in_our_cache(vms_port *self, const struct vms_build_id *uuid)
{
    struct dyld_infos infos;
    struct cache_header header;
    uint64_t linked_at;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer list = {0};
    if (uuid->size != sizeof infos.cache_uuid || !read_infos(*self, &infos))
        return 0;
    struct vms_reader memory = memory_of(self), cache = vms_reader_slice(&memory, infos.cache_address, UINT64_MAX);
    if (!vms_reader_read(&cache, 0, &header, sizeof header) || header.image_count > MOST_IMAGES ||
        !vms_reader_read(&cache, header.mappings, &linked_at, sizeof linked_at) ||
        !vms_reader_load(&cache, header.images, header.image_count * sizeof(struct cached_image), &list))
        return 0;
    for (size_t i = 0; i < header.image_count; i++) {
        struct cached_image image;
        memcpy(&image, list.data + i * sizeof image, sizeof image);
        if (memcmp(image.uuid, uuid->bytes, sizeof image.uuid) == 0)
            return image.address - linked_at + infos.cache_address;
    }
    return 0;
}

/* The system's libraries have no files. But every native process maps the whole shared cache, if not always at the
 * same address, so we have them too, with or without a port. */
static struct vms_symbols *open_symbols(struct vms_target *target, const struct vms_code_image *image,
                                        const struct vms_build_id *uuid)
{
    struct vms_symbols *symbols = image->path ? vms_macho_find_symbols(image->path, uuid) : NULL;
    if (!symbols)
        symbols = symbols_in_memory(&target->live->own_task, find_in_our_cache(&target->live->own_task, uuid), uuid);
    return symbols ? symbols : symbols_in_memory(&target->live->task, image->load_address, uuid);
}

struct vms_symbols *vms_live_symbols(struct vms_target *target, const struct vms_code_image *image,
                                     struct vms_error *why)
{
    struct vms_cached_symbols added = {.uuid = vms_build_id_of(image->build_id, image->build_id_size)};
    if (!added.uuid.size) {
        vms_fail(why, VMS_ERR_NOT_FOUND, "link it without -no_uuid", "it has no UUID");
        return NULL;
    }
    VMS_EACH(cached, &target->live->symbols) {
        if (vms_build_id_equal(&cached->uuid, &added.uuid))
            added = *cached;
    }
    if (!added.symbols) {
        added.symbols = open_symbols(target, image, &added.uuid);
        added.file_is_barred = is_barred(image->path);
        if (added.symbols)
            vms_vec_push(&target->live->symbols, added);
    }
    if (added.file_is_barred)
        vms_fail(why, VMS_ERR_DENIED, FULL_DISK_ACCESS, "macOS's privacy controls keep the agent from its folder");
    else if (!added.symbols)
        vms_fail(why, VMS_ERR_NOT_FOUND, "run the agent as root, or give that build or its dSYM with --symbols",
                 "no file has its UUID, and its memory cannot be read");
    return added.symbols;
}
