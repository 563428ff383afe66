#include "agent/attach/linux/dynamic_symbols.h"

#include <string.h>

enum { MOST_SEGMENTS = 64, MOST_DYNAMIC_ENTRIES = 1024, LONGEST_CHAIN = 4096, LONGEST_NAME = 64 };

static bool read_item(const struct vms_loaded_elf *elf, uint64_t table, uint64_t index, void *item, size_t size)
{
    return vms_target_read(elf->target, table + index * size, item, size) == size;
}

static uint32_t word_at(const struct vms_loaded_elf *elf, uint64_t table, uint64_t index)
{
    uint32_t word;
    return read_item(elf, table, index, &word, sizeof word) ? word : 0;
}

/* The loader has added the bias only where the dynamic section is writable. */
static void read_dynamic(struct vms_loaded_elf *elf, uint64_t address)
{
    Elf64_Dyn entry;
    for (size_t i = 0; i < MOST_DYNAMIC_ENTRIES && read_item(elf, address, i, &entry, sizeof entry) && entry.d_tag;
         i++) {
        uint64_t table = entry.d_un.d_ptr + (entry.d_un.d_ptr < elf->bias ? elf->bias : 0);
        if (entry.d_tag == DT_SYMTAB)
            elf->symbols = table;
        else if (entry.d_tag == DT_STRTAB)
            elf->names = table;
        else if (entry.d_tag == DT_GNU_HASH)
            elf->gnu_hash = table;
        else if (entry.d_tag == DT_HASH)
            elf->hash = table;
    }
}

bool vms_loaded_elf_read(struct vms_target *target, uint64_t load_address, struct vms_loaded_elf *elf)
{
    *elf = (struct vms_loaded_elf){.target = target};
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!read_item(elf, load_address, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MOST_SEGMENTS ||
        !read_item(elf, load_address + header.e_phoff, 0, segments, header.e_phnum * sizeof *segments))
        return false;
    for (size_t i = header.e_phnum; i--;)
        if (segments[i].p_type == PT_LOAD)
            elf->bias = load_address - (segments[i].p_vaddr - segments[i].p_offset);
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (segments[i].p_type == PT_DYNAMIC)
            read_dynamic(elf, elf->bias + segments[i].p_vaddr);
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
            elf->code_end = elf->bias + segments[i].p_vaddr + segments[i].p_memsz;
    }
    elf->code_has_own_pages = true;
    for (size_t i = 0; i < header.e_phnum; i++) {
        uint64_t start = elf->bias + segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD && start >= elf->code_end &&
            start / target->page_size == elf->code_end / target->page_size)
            elf->code_has_own_pages = false;
    }
    return true;
}

static bool defines(const struct vms_loaded_elf *elf, uint32_t index, const char *name, Elf64_Sym *symbol)
{
    char found[LONGEST_NAME];
    size_t size = strlen(name) + 1;
    return size <= sizeof found && read_item(elf, elf->symbols, index, symbol, sizeof *symbol) &&
           symbol->st_shndx != SHN_UNDEF && read_item(elf, elf->names + symbol->st_name, 0, found, size) &&
           memcmp(found, name, size) == 0;
}

/* The table is a header, a Bloom filter, the buckets, and a hash for each symbol whose last bit ends a chain. */
static bool find_by_gnu_hash(const struct vms_loaded_elf *elf, const char *name, Elf64_Sym *symbol)
{
    uint32_t count = word_at(elf, elf->gnu_hash, 0), first = word_at(elf, elf->gnu_hash, 1), hash = 5381;
    uint64_t buckets = elf->gnu_hash + 4 * sizeof(uint32_t) + word_at(elf, elf->gnu_hash, 2) * sizeof(uint64_t);
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint32_t index = count ? word_at(elf, buckets, hash % count) : 0;
    for (size_t i = 0; index && i < LONGEST_CHAIN; i++, index++) {
        uint32_t held = word_at(elf, buckets, (uint64_t)count + index - first);
        if ((held | 1) == (hash | 1) && defines(elf, index, name, symbol))
            return true;
        if (held & 1)
            break;
    }
    return false;
}

static bool find_by_hash(const struct vms_loaded_elf *elf, const char *name, Elf64_Sym *symbol)
{
    uint32_t count = word_at(elf, elf->hash, 0), hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = count ? word_at(elf, elf->hash, 2 + (uint64_t)(hash % count)) : 0;
    for (size_t i = 0; index && i < LONGEST_CHAIN; i++, index = word_at(elf, elf->hash, 2 + (uint64_t)count + index))
        if (defines(elf, index, name, symbol))
            return true;
    return false;
}

bool vms_loaded_elf_find(const struct vms_loaded_elf *elf, const char *name, Elf64_Sym *symbol)
{
    return elf->gnu_hash ? find_by_gnu_hash(elf, name, symbol) : elf->hash && find_by_hash(elf, name, symbol);
}
