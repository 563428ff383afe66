#include "agent/recorder/preload/linux/loader.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

struct search {
    uintptr_t address;
    struct vms_loaded *out;
};

static int check_image(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && search->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            *search->out = (struct vms_loaded){info->dlpi_name, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
            return 1;
        }
    }
    return 0;
}

bool vms_loader_find(uintptr_t address, struct vms_loaded *out)
{
#ifdef DLFO_EH_SEGMENT_TYPE
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    const ElfW(Ehdr) *header = found.dlfo_map_start;
    *out = (struct vms_loaded){.name = found.dlfo_link_map->l_name, .bias = found.dlfo_link_map->l_addr};
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
        out->segments = (const void *)((const char *)header + header->e_phoff);
        out->segment_count = header->e_phnum;
        if (header->e_phoff + header->e_phnum * sizeof *out->segments <= (size_t)getpagesize())
            return true;
    }
    if (!*out->name) { /* an executable with gaps between its segments is found a segment at a time */
        out->segments = (const void *)getauxval(AT_PHDR);
        out->segment_count = getauxval(AT_PHNUM);
        return true;
    }
#endif
    return dl_iterate_phdr(check_image, &(struct search){address, out});
}

const uint8_t *vms_loader_frame_index(const struct vms_loaded *loaded)
{
    for (size_t i = 0; i < loaded->segment_count; i++)
        if (loaded->segments[i].p_type == PT_GNU_EH_FRAME)
            return (const uint8_t *)(loaded->bias + loaded->segments[i].p_vaddr);
    return NULL;
}

static void read_build_id(const struct vms_loaded *loaded, const ElfW(Phdr) * segment, struct vms_table_image *image)
{
    const char *notes = (const char *)(loaded->bias + segment->p_vaddr);
    size_t padding = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t value = (at + sizeof *note + note->n_namesz + padding) & ~padding;
        if (value + note->n_descsz > segment->p_filesz)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && memcmp(note + 1, "GNU", 4) == 0 &&
            note->n_descsz <= sizeof image->build_id) {
            memcpy(image->build_id, notes + value, note->n_descsz);
            image->build_id_size = note->n_descsz;
        }
        at = (value + note->n_descsz + padding) & ~padding;
    }
}

struct vms_table_image vms_loader_describe(const struct vms_loaded *loaded)
{
    struct vms_table_image image = {0};
    uint64_t page = (uint64_t)getpagesize();
    for (size_t i = 0; i < loaded->segment_count; i++) {
        const ElfW(Phdr) *segment = &loaded->segments[i];
        uint64_t start = loaded->bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            read_build_id(loaded, segment, &image);
        if (segment->p_type != PT_LOAD)
            continue;
        if (!image.load_address)
            image.load_address = start - segment->p_offset;
        if (segment->p_flags & PF_X && !image.start) {
            image.start = start & -page;
            image.file_offset = segment->p_offset & -page;
        }
        if (segment->p_flags & PF_X)
            image.end = (start + segment->p_memsz + page - 1) & -page;
    }
    return image;
}

const char *vms_loader_path(const struct vms_loaded *loaded, char *buffer, size_t size)
{
    if (!*loaded->name) {
        ssize_t length = readlink("/proc/self/exe", buffer, size - 1);
        buffer[length > 0 ? length : 0] = '\0';
        return buffer;
    }
    if (*loaded->name == '/' || !strchr(loaded->name, '/'))
        return loaded->name;
    /* The C library's getcwd may allocate. The length counts the NUL. */
    long length = syscall(SYS_getcwd, buffer, size);
    size_t name_size = strlen(loaded->name) + 1;
    if (length <= 0 || (size_t)length + name_size > size)
        return loaded->name;
    buffer[length - 1] = '/';
    memcpy(buffer + length, loaded->name, name_size);
    return buffer;
}
