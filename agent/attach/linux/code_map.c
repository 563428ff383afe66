#include "agent/attach/linux/code_map.h"

#include <string.h>
#include <sys/auxv.h>

#include "agent/attach/linux/dynamic_symbols.h"
#include "agent/inspect/allocators/allocators.h"
#include "agent/recorder/abi/linux/executable.h"
#include "agent/recorder/keeper/obstacle_text.h"
#include "common/base/text.h"

#define RUN_HINT "start it with `vmagent run -- PROGRAM`"

/* The trampoline that finishes interrupted calls takes the very end of a page. */
enum { LEFT_FOR_TRAMPOLINE = 192, LONGEST_VECTOR = 4096 };

static uint64_t auxiliary_value(struct vms_target *target, uint64_t type)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer vector = {0};
    vms_proc_read(target->live->proc.memory_folder, "auxv", LONGEST_VECTOR, &vector);
    for (uint64_t entry[2], at = 0; at + sizeof entry <= vector.size; at += sizeof entry) {
        memcpy(entry, vector.data + at, sizeof entry);
        if (entry[0] == type)
            return entry[1];
    }
    return 0;
}

static uint64_t function_in(const struct vms_loaded_elf *elf, const char *name)
{
    Elf64_Sym symbol;
    bool is_plain = vms_loaded_elf_find(elf, name, &symbol) && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
    return is_plain ? elf->bias + symbol.st_value : 0;
}

/* The recorder needs _dl_find_object, which came with glibc 2.35. */
static bool find_entries(const struct vms_loaded_elf *libc, struct vms_loader_entries *entries)
{
    Elf64_Sym error_number, error_text;
    entries->errno_location = function_in(libc, "__errno_location");
    entries->dlopen = function_in(libc, "dlopen");
    entries->dlsym = function_in(libc, "dlsym");
    entries->dlerror = function_in(libc, "dlerror");
    if (!function_in(libc, "_dl_find_object") || !vms_loaded_elf_find(libc, "errno", &error_number) ||
        !vms_loaded_elf_find(libc, "__libc_dlerror_result", &error_text))
        return false;
    entries->dlerror_offset = (int64_t)(error_text.st_value - error_number.st_value);
    return entries->errno_location && entries->dlopen && entries->dlsym && entries->dlerror;
}

/* The rest of the code's last page is padding, unless the linker has packed the next segment into it. A stub starts
 * with `syscall`. The broker compares every byte. */
static uint64_t room_for_stub(const struct vms_loaded_elf *elf)
{
    uint64_t page = elf->target->page_size, room = (elf->code_end + 15) & ~UINT64_C(15);
    char bytes[VMS_STUB_SIZE], zeros[VMS_STUB_SIZE] = {0};
    if (room + sizeof bytes + LEFT_FOR_TRAMPOLINE > ((elf->code_end + page - 1) & -page) || !elf->code_has_own_pages ||
        vms_target_read(elf->target, room, bytes, sizeof bytes) != sizeof bytes)
        return 0;
    return memcmp(bytes, zeros, sizeof bytes) == 0 || memcmp(bytes, "\x0f\x05", 2) == 0 ? room : 0;
}

struct reading {
    struct vms_code_map *map;
    uint64_t program_headers;
    size_t c_libraries;
    bool has_entries;
};

static enum vms_code_kind classify(struct reading *reading, const struct vms_code_image *image,
                                   const struct vms_loaded_elf *elf)
{
    struct vms_code_map *map = reading->map;
    Elf64_Sym symbol;
    bool is_libc = vms_is_c_library(image->path), has_malloc = vms_loaded_elf_find(elf, "malloc", &symbol);
    bool is_loader = vms_loaded_elf_find(elf, "_rtld_global", &symbol);
    bool is_recorder = vms_text_equal(vms_basename(image->path), VMS_RECORDER_LIBRARY);
    bool is_executable = reading->program_headers >= image->load_address && reading->program_headers < image->end;
    map->has_recorder |= is_recorder;
    map->has_own_malloc |= is_executable && has_malloc;
    if (!map->entries.stub && (is_loader || is_libc || is_executable))
        map->entries.stub = room_for_stub(elf);
    if (is_libc && !is_loader) {
        reading->c_libraries++;
        reading->has_entries = find_entries(elf, &map->entries);
        return VMS_CODE_OF_C_LIBRARY;
    }
    bool is_allocator = !is_executable && (has_malloc || vms_allocator_of_library(image->path));
    return is_loader ? VMS_CODE_OF_LOADER : is_recorder || is_allocator ? VMS_CODE_OF_ALLOCATOR : VMS_CODE_OF_PROGRAM;
}

bool vms_code_map_read(struct vms_code_map *map, struct vms_target *target, struct vms_error *err)
{
    VMS_AUTO_VEC vms_code_images images = {0};
    vms_code_map_deinit(map);
    if (!vms_target_can_read(target, err) || !vms_target_images(target, &images, err))
        return false;
    struct reading reading = {map, .program_headers = auxiliary_value(target, AT_PHDR)};
    VMS_EACH(image, &images) {
        struct vms_loaded_elf elf;
        if (vms_names_sanitizer(vms_basename(image->path)))
            return vms_obstacle_explain(VMS_OBSTACLE_SANITIZER, "it", err);
        if (vms_loaded_elf_read(target, image->load_address, &elf))
            vms_vec_push(&map->images, (struct vms_classified_image){*image, classify(&reading, image, &elf)});
    }
    if (reading.c_libraries > 1)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, RUN_HINT, "it has more than one C library, as dlmopen gives it");
    if (!reading.has_entries)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, RUN_HINT, "it does not use glibc 2.35 or later");
    return map->entries.stub || vms_fail(err, VMS_ERR_UNSUPPORTED, RUN_HINT,
                                         "its code has no room for the instructions that load the recorder");
}

void vms_code_map_deinit(struct vms_code_map *map)
{
    vms_vec_deinit(&map->images);
    *map = (struct vms_code_map){0};
}

const struct vms_classified_image *vms_code_map_find(const struct vms_code_map *map, uint64_t address)
{
    VMS_EACH(image, &map->images)
        if (address >= image->code.start && address < image->code.end)
            return image;
    return NULL;
}
