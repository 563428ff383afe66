#include "agent/recorder/library/linux/loader.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "agent/recorder/library/linux/kernel.h"
#include "agent/recorder/library/os.h"

/* An executable with gaps between its segments has no header where it is looked for, but the kernel tells its segments.
 */
static bool read_segments(const struct link_map *image, const ElfW(Ehdr) * header, struct vms_loaded *out)
{
    *out = (struct vms_loaded){.name = image->l_name, .bias = image->l_addr};
    if (header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
        header->e_phoff + header->e_phnum * sizeof *out->segments <= (size_t)getpagesize()) {
        out->segments = (const void *)((const char *)header + header->e_phoff);
        out->segment_count = header->e_phnum;
    } else if (!*out->name) {
        out->segments = (const void *)getauxval(AT_PHDR);
        out->segment_count = getauxval(AT_PHNUM);
    }
    return out->segment_count != 0;
}

bool vms_loader_examine(const struct link_map *image, struct vms_loaded *out)
{
    return read_segments(image, vms_kernel_can_read(image->l_addr) ? (const void *)image->l_addr : NULL, out);
}

static const ElfW(Phdr) * segment_at(const struct vms_loaded *loaded, ElfW(Word) type, uintptr_t address)
{
    for (size_t i = 0; i < loaded->segment_count; i++) {
        const ElfW(Phdr) *segment = &loaded->segments[i];
        if (segment->p_type == type && address - loaded->bias - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

#ifdef DLFO_EH_SEGMENT_TYPE

VMS_OWN_FRAME bool vms_loader_find(uintptr_t address, struct vms_loaded *out)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    read_segments(found.dlfo_link_map, found.dlfo_map_start, out);
    out->start = (uintptr_t)found.dlfo_map_start;
    out->end = (uintptr_t)found.dlfo_map_end;
    out->frame_index = found.dlfo_eh_frame;
    return true;
}

#else

struct search {
    uintptr_t address;
    struct vms_loaded *out;
};

static int check_image(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    struct vms_loaded *out = search->out;
    *out = (struct vms_loaded){.name = info->dlpi_name,
                               .bias = info->dlpi_addr,
                               .segments = info->dlpi_phdr,
                               .segment_count = info->dlpi_phnum};
    for (size_t i = 0; i < out->segment_count; i++)
        if (out->segments[i].p_type == PT_GNU_EH_FRAME)
            out->frame_index = (const uint8_t *)(out->bias + out->segments[i].p_vaddr);
    return segment_at(out, PT_LOAD, search->address) != NULL;
}

bool vms_loader_find(uintptr_t address, struct vms_loaded *out)
{
    return dl_iterate_phdr(check_image, &(struct search){address, out});
}

#endif

#ifdef __aarch64__

/* There a symbol table shares its pages with code, whose branches the loader may have had the CPU check. */
static int code_protection(const struct vms_loaded *loaded)
{
    const struct {
        ElfW(Nhdr) note;
        char owner[4];
        uint32_t type, size, features;
    } *first = NULL;
    for (size_t i = 0; i < loaded->segment_count; i++)
        if (loaded->segments[i].p_type == PT_GNU_PROPERTY && loaded->segments[i].p_memsz >= sizeof *first)
            first = (const void *)(loaded->bias + loaded->segments[i].p_vaddr);
    bool is_checked = first && first->type == GNU_PROPERTY_AARCH64_FEATURE_1_AND &&
                      first->features & GNU_PROPERTY_AARCH64_FEATURE_1_BTI && getauxval(AT_HWCAP2) & HWCAP2_BTI;
    return PROT_EXEC | (is_checked ? PROT_BTI : 0);
}

#else

static int code_protection(const struct vms_loaded *loaded)
{
    (void)loaded;
    return PROT_EXEC;
}

#endif

/* The loader protects only the whole pages of what is read-only after relocation. */
bool vms_loader_open(const struct vms_loaded *loaded, const void *address, struct vms_opening *out)
{
    const ElfW(Phdr) *relocated = segment_at(loaded, PT_GNU_RELRO, (uintptr_t)address);
    const ElfW(Phdr) *segment = relocated ? relocated : segment_at(loaded, PT_LOAD, (uintptr_t)address);
    *out = (struct vms_opening){0};
    if (!segment || (!relocated && segment->p_flags & PF_W))
        return segment != NULL;
    uintptr_t page = (uintptr_t)getpagesize(), start = loaded->bias + segment->p_vaddr;
    uintptr_t end = (start + segment->p_memsz + (relocated ? 0 : page - 1)) & -page;
    struct vms_opening opening = {start & -page, end - (start & -page),
                                  PROT_READ | (segment->p_flags & PF_X ? code_protection(loaded) : 0)};
    if (VMS_KERNEL(SYS_mprotect, (long)opening.start, (long)opening.size, opening.protection | PROT_WRITE) != 0)
        return false;
    *out = opening;
    return true;
}

void vms_loader_close(const struct vms_opening *opening)
{
    if (opening->size)
        VMS_KERNEL(SYS_mprotect, (long)opening->start, (long)opening->size, opening->protection);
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

VMS_OWN_FRAME void vms_loader_describe(const struct vms_loaded *loaded, struct vms_table_image *image)
{
    memset(image, 0, sizeof *image);
    if (!loaded->segment_count) {
        image->load_address = image->start = loaded->start;
        image->end = loaded->end;
    }
    uint64_t page = (uint64_t)getpagesize();
    for (size_t i = 0; i < loaded->segment_count; i++) {
        const ElfW(Phdr) *segment = &loaded->segments[i];
        uint64_t start = loaded->bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            read_build_id(loaded, segment, image);
        if (segment->p_type != PT_LOAD)
            continue;
        if (!image->load_address)
            image->load_address = start - segment->p_offset;
        if (segment->p_flags & PF_X && !image->start) {
            image->start = start & -page;
            image->file_offset = segment->p_offset & -page;
        }
        if (segment->p_flags & PF_X)
            image->end = (start + segment->p_memsz + page - 1) & -page;
    }
}

VMS_OWN_FRAME const char *vms_loader_path(const struct vms_loaded *loaded, char *buffer, size_t size)
{
    /* If the loader was run as the program, the kernel knows only the loader's file. */
    const char *name = *loaded->name || getauxval(AT_BASE) ? loaded->name : (const char *)getauxval(AT_EXECFN);
    if (!name || !*name) {
        long length = VMS_KERNEL(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)buffer, (long)size - 1);
        buffer[length > 0 ? length : 0] = '\0';
        return buffer;
    }
    if (*name == '/' || !strchr(name, '/'))
        return name;
    /* The C library's getcwd may allocate. The length counts the NUL. */
    long length = VMS_KERNEL(SYS_getcwd, (long)buffer, (long)size);
    size_t name_size = strlen(name) + 1;
    if (length <= 0 || (size_t)length + name_size > size)
        return name;
    buffer[length - 1] = '/';
    memcpy(buffer + length, name, name_size);
    return buffer;
}
