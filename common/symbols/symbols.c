#include "common/symbols/table.h"

#include <string.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/symbols/demangle.h"

struct vms_build_id vms_build_id_of(const void *bytes, size_t size)
{
    struct vms_build_id id = {0};
    if (size && size <= sizeof id.bytes) {
        memcpy(id.bytes, bytes, size);
        id.size = size;
    }
    return id;
}

bool vms_build_id_equal(const struct vms_build_id *a, const struct vms_build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

struct vms_symbols *vms_symbols_create(uint64_t link_address)
{
    struct vms_symbols *symbols = vms_alloc(1, sizeof *symbols);
    symbols->link_address = link_address;
    return symbols;
}

void vms_symbols_destroy(struct vms_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->debug_info)
        symbols->debug_info->destroy(symbols->debug_info);
    VMS_EACH(fd, &symbols->files)
        vms_close(fd);
    VMS_EACH(name, &symbols->readable_names)
        free(*name);
    vms_vec_deinit(&symbols->files);
    vms_vec_deinit(&symbols->readable_names);
    vms_vec_deinit(&symbols->code);
    vms_vec_deinit(&symbols->data);
    vms_interner_deinit(&symbols->raw_names);
    vms_buffer_deinit(&symbols->scratch);
    free(symbols);
}

void vms_symbols_add(vms_ranges *list, uint64_t address, uint64_t size, uint32_t name, uint32_t rank)
{
    vms_ranges_add(list, address, address + size, (uint64_t)rank << 32 | name);
}

bool vms_is_mangled(const char *name)
{
    return name && (vms_starts_with(name, "_Z") || vms_starts_with(name, "_R") || vms_starts_with(name, "$s"));
}

/* The pieces and copies that an optimiser makes of a function count as that function, and a version is no name. */
static void cut_suffixes(char *name)
{
    static const char *const suffixes[] = {".cold",  ".constprop.", ".isra.",   ".part.", ".lto_priv.",
                                           ".llvm.", ".localalias", ".__uniq.", "@"};
    for (size_t i = 0; i < VMS_COUNT(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (!suffix || suffix == name)
            continue;
        char next = suffix[strlen(suffixes[i])];
        if (vms_ends_with(suffixes[i], ".") || *suffix == '@' || !next || next == '.')
            *suffix = '\0';
    }
}

static const char *readable_name(struct vms_symbols *symbols, const char *raw)
{
    if (!raw || !*raw || strcmp(raw, "<redacted>") == 0) /* as Apple's shared cache names its local functions */
        return NULL;
    bool added;
    uint32_t id = vms_intern(&symbols->raw_names, raw, strlen(raw), &added);
    if (added) {
        VMS_AUTO_FREE char *bare = vms_strdup(raw);
        cut_suffixes(bare);
        char *demangled = vms_demangle(bare);
        vms_vec_push(&symbols->readable_names, demangled ? demangled : vms_strdup(bare));
    }
    return symbols->readable_names.items[id - 1];
}

/* Lasts until the next call. */
static const char *raw_name(struct vms_symbols *symbols, const struct vms_range *symbol)
{
    const char *name = symbol ? vms_reader_text(&symbols->names, (uint32_t)symbol->value, &symbols->scratch) : NULL;
    return name && symbols->names_have_underscore && *name == '_' ? name + 1 : name;
}

void vms_symbols_lookup(struct vms_symbols *symbols, uint64_t offset, vms_locations *out)
{
    uint64_t address = symbols->link_address + offset;
    out->count = 0;
    if (symbols->debug_info)
        symbols->debug_info->lookup(symbols->debug_info, address, out);

    const char *name = raw_name(symbols, vms_ranges_find(&symbols->code, address));
    if (name && !out->count)
        vms_vec_push(out, (struct vms_location){0});
    if (name) {
        /* Debug information gives a C++ function that is not exported only its bare name. */
        const char **outermost = &out->items[out->count - 1].function;
        if (!*outermost || (vms_is_mangled(name) && !vms_is_mangled(*outermost)))
            *outermost = name;
    }
    VMS_EACH(location, out)
        location->function = readable_name(symbols, location->function);
}

const char *vms_symbols_lookup_data(struct vms_symbols *symbols, uint64_t offset, uint64_t *within)
{
    uint64_t address = symbols->link_address + offset;
    const struct vms_range *symbol = vms_ranges_find(&symbols->data, address);
    *within = symbol ? address - symbol->start : 0;
    return readable_name(symbols, raw_name(symbols, symbol));
}
