#include "agent/recorder/library/linux/symbols.h"

#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>

enum { HIDDEN_VERSION = 0x8000 };

static uintptr_t dynamic_value(const struct link_map *image, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = image->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has added the bias only where the dynamic section is writable. */
static void *dynamic_table(const struct link_map *image, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_value(image, tag);
    return (void *)(address && address < image->l_addr ? address + image->l_addr : address);
}

struct vms_symbols vms_symbols_of(const struct link_map *image)
{
    return (struct vms_symbols){.image = image,
                                .items = dynamic_table(image, DT_SYMTAB),
                                .names = dynamic_table(image, DT_STRTAB),
                                .gnu_hash = dynamic_table(image, DT_GNU_HASH),
                                .hash = dynamic_table(image, DT_HASH),
                                .versions = dynamic_table(image, DT_VERSYM)};
}

/* An executable that only takes a function's address has a symbol for it too, but an undefined one. */
static void consider(const struct vms_symbols *symbols, uint32_t index, const char *name, ElfW(Sym) * *best)
{
    ElfW(Sym) *symbol = &symbols->items[index];
    bool hidden = symbols->versions && symbols->versions[index] & HIDDEN_VERSION;
    if (symbol->st_shndx != SHN_UNDEF && !(hidden && *best) && strcmp(symbols->names + symbol->st_name, name) == 0)
        *best = symbol;
}

/* The table is a header, a Bloom filter, the buckets, and a hash for each symbol whose last bit ends a chain. */
static ElfW(Sym) * find_by_gnu_hash(const struct vms_symbols *symbols, const char *name)
{
    const uint32_t *table = symbols->gnu_hash, bucket_count = table[0], first_symbol = table[1];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(table + 4) + table[2]);
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    ElfW(Sym) *best = NULL;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t held = buckets[bucket_count + index - first_symbol];
        if ((held | 1) == (hash | 1))
            consider(symbols, index, name, &best);
        if (held & 1)
            break;
    }
    return best;
}

static ElfW(Sym) * find_by_hash(const struct vms_symbols *symbols, const char *name)
{
    const uint32_t bucket_count = symbols->hash[0], *buckets = symbols->hash + 2;
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    ElfW(Sym) *best = NULL;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index = buckets[bucket_count + index])
        consider(symbols, index, name, &best);
    return best;
}

ElfW(Sym) * vms_symbols_find(const struct vms_symbols *symbols, const char *name)
{
    if (!symbols->items)
        return NULL;
    if (symbols->gnu_hash)
        return find_by_gnu_hash(symbols, name);
    return symbols->hash ? find_by_hash(symbols, name) : NULL;
}

void *vms_dynamic_symbols_search(const struct link_map *first, const char *name, const struct link_map **definer)
{
    for (const struct link_map *image = first; image; image = image->l_next) {
        struct vms_symbols symbols = vms_symbols_of(image);
        const ElfW(Sym) *symbol = vms_symbols_find(&symbols, name);
        if (!symbol)
            continue;
        if (definer)
            *definer = image;
        void *address = (void *)(image->l_addr + symbol->st_value);
        bool is_resolver = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
        return is_resolver ? ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP)) : address;
    }
    return NULL;
}

const struct link_map *vms_symbols_executable(void)
{
    return _r_debug.r_map;
}

const struct link_map *vms_symbols_recorder(void)
{
    const struct link_map *image = vms_symbols_executable();
    while (image->l_next && image->l_ld != _DYNAMIC)
        image = image->l_next;
    return image;
}

const char *vms_symbols_file_name(const struct link_map *image)
{
    const char *slash = strrchr(image->l_name, '/');
    return slash ? slash + 1 : image->l_name;
}

static void visit_relocations(const struct vms_symbols *symbols, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag,
                              size_t first, vms_reference_visitor *visit)
{
    const struct link_map *image = symbols->image;
    const ElfW(Rela) *relocations = dynamic_table(image, table_tag);
    size_t count = relocations ? dynamic_value(image, size_tag) / sizeof *relocations : 0;
    for (size_t i = first; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols->items[ELF64_R_SYM(relocations[i].r_info)];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        bool may_be_function = type == STT_FUNC || (type == STT_NOTYPE && symbol->st_name);
        if (may_be_function && relocations[i].r_offset % sizeof(uintptr_t) == 0)
            visit(image, (uintptr_t *)(image->l_addr + relocations[i].r_offset), symbols->names + symbol->st_name);
    }
}

/* Relative relocations come first, have no symbol, and are nearly all. */
void vms_symbols_each_reference(const struct link_map *image, vms_reference_visitor *visit)
{
    struct vms_symbols symbols = vms_symbols_of(image);
    visit_relocations(&symbols, DT_RELA, DT_RELASZ, dynamic_value(image, DT_RELACOUNT), visit);
    if (dynamic_value(image, DT_PLTREL) == DT_RELA)
        visit_relocations(&symbols, DT_JMPREL, DT_PLTRELSZ, 0, visit);
}
