#include "viewer/trace/code_names.h"

#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/symbols/macho.h"
#include "common/symbols/search.h"
#include "viewer/import/symbol_files.h"

void vms_code_names_deinit(struct vms_code_names *names)
{
    VMS_EACH(image, &names->images)
        vms_symbols_destroy(image->symbols);
    vms_vec_deinit(&names->images);
    vms_vec_deinit(&names->locations);
    vms_arena_deinit(&names->arena);
}

static struct vms_traced_image *image_at(const struct vms_code_names *names, uint64_t address)
{
    for (size_t i = names->images.count; i--;)
        if (address - names->images.items[i].address < names->images.items[i].size)
            return &names->images.items[i];
    return NULL;
}

bool vms_code_names_add(struct vms_code_names *names, const Vms__Image *image)
{
    const struct vms_traced_image *known = image_at(names, image->address);
    if (!image->path || image->address == VMS_UNKNOWN || image->size == VMS_UNKNOWN ||
        (known && known->address == image->address && known->size == image->size &&
         vms_text_equal(known->path, image->path)))
        return false;
    struct vms_traced_image added = {.path = vms_arena_strdup(&names->arena, image->path),
                                     .address = image->address,
                                     .size = image->size,
                                     .file_offset = vms_add_known(0, image->file_offset),
                                     .build_id = vms_build_id_of(image->build_id.data, image->build_id.len)};
    vms_vec_push(&names->images, added);
    return true;
}

/* False if the file is not the ELF image that was loaded. */
static bool open_elf(struct vms_traced_image *image)
{
    VMS_AUTO_CLOSE int fd = open(image->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct vms_reader reader = vms_reader_of_file(fd);
    VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
    if (!vms_elf_parse(&reader, &elf) || (image->build_id.size && !vms_build_id_equal(&elf.build_id, &image->build_id)))
        return false;
    VMS_EACH(segment, &elf.segments) {
        if (segment->executable && image->file_offset < segment->file_offset + segment->file_size) {
            image->load_address -= segment->address - elf.link_address - segment->file_offset;
            break;
        }
    }
    image->symbols = vms_elf_symbols(fd, &(struct vms_elf_origin){image->build_id, image->path, -1});
    fd = -1;
    return true;
}

static void open_image(struct vms_traced_image *image)
{
    image->is_opened = true;
    image->load_address = image->address - image->file_offset;
    if (!open_elf(image))
        image->symbols = vms_macho_find_symbols(image->path, &image->build_id);
    const struct vms_symbol_files *given = vms_symbol_files_given();
    for (size_t i = 0; given && i < given->paths.count; i++) {
        struct vms_error other_build = {0};
        struct vms_symbols *better;
        if (vms_symbols_search(given->paths.items[i].path, &image->build_id, &better, &other_build)) {
            vms_symbols_destroy(image->symbols);
            image->symbols = better;
            return;
        }
    }
}

struct vms_access_function vms_code_names_find(struct vms_code_names *names, uint64_t address)
{
    struct vms_traced_image *image = image_at(names, address);
    if (!image)
        return (struct vms_access_function){0};
    if (!image->is_opened)
        open_image(image);
    vms_locations *found = &names->locations;
    found->count = 0;
    if (image->symbols)
        vms_symbols_lookup(image->symbols, address - image->load_address, found);
    /* The outermost: what is inlined into it is often just an accessor. */
    return (struct vms_access_function){found->count ? found->items[found->count - 1].function : NULL, image->path};
}
