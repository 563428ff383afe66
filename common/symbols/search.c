#include "common/symbols/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/symbols/elf.h"
#include "common/symbols/macho.h"
#include "common/symbols/table.h"

/* Of several files of one build, one with debug information is worth most, and then the one with the most symbols. */
#define DEBUG_INFO UINT64_MAX

struct search {
    const struct vms_build_id *wanted;
    struct vms_symbols *best;
    uint64_t worth;
    size_t other_builds;
    struct vms_build_id other; /* the last of them */
};

static bool is_better(struct search *search, const struct vms_build_id *id, uint64_t worth)
{
    if (id->size && vms_build_id_equal(id, search->wanted))
        return worth > search->worth;
    search->other_builds++;
    search->other = *id;
    return false;
}

static void keep(struct search *search, struct vms_symbols *symbols, uint64_t worth)
{
    vms_symbols_destroy(search->best);
    search->best = symbols;
    search->worth = symbols ? worth : 0;
}

/* These two take the descriptor if they keep the file. */
static void try_elf(struct search *search, const char *path, int *fd)
{
    struct vms_reader file = vms_reader_of_file(*fd), dwarf;
    VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
    if (!vms_elf_parse(&file, &elf))
        return;
    uint64_t worth = 1U + vms_elf_has_full_symbol_table(&elf);
    if (vms_elf_section(&elf, ".debug_info", &dwarf))
        worth = DEBUG_INFO;
    if (is_better(search, &elf.build_id, worth)) {
        keep(search, vms_elf_symbols(*fd, &(struct vms_elf_origin){elf.build_id, path, -1}), worth);
        *fd = -1;
    }
}

static void try_macho(struct search *search, int *fd)
{
    struct vms_reader file = vms_reader_of_file(*fd);
    VMS_AUTO_VEC vms_macho_slices slices = {0};
    vms_macho_list_slices(&file, &slices);
    VMS_EACH(slice, &slices) {
        VMS_SCOPED(vms_macho_deinit) struct vms_macho macho = {0};
        if (!vms_macho_parse(slice, &macho))
            continue;
        uint64_t worth = vms_macho_segment(&macho, "__DWARF") ? DEBUG_INFO : 1 + macho.symbols.size;
        if (is_better(search, &macho.uuid, worth)) {
            struct vms_symbols *symbols = vms_macho_symbols(&macho);
            vms_vec_push(&symbols->files, *fd);
            keep(search, symbols, worth);
            *fd = -1;
            return;
        }
    }
}

/* False, with errno, if it cannot be opened. */
static bool try_file(struct search *search, const char *path)
{
    VMS_AUTO_CLOSE int fd = vms_open_regular_file(AT_FDCWD, path);
    if (fd < 0)
        return false;
    try_elf(search, path, &fd);
    if (fd >= 0)
        try_macho(search, &fd);
    return true;
}

typedef VMS_VEC(const char *) path_list;

/* Links to files are followed, but not links to folders, which could form a loop. */
static bool try_folder(struct search *search, const char *folder, path_list *pending, struct vms_arena *arena)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    for (const struct dirent *entry; search->worth < DEBUG_INFO && (entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        VMS_AUTO_FREE char *path = vms_format("%s/%s", folder, entry->d_name);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            vms_vec_push(pending, vms_arena_strdup(arena, path));
        else
            try_file(search, path);
    }
    closedir(entries);
    return true;
}

static bool try_path(struct search *search, const char *path, struct vms_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return vms_fail_errno(err, "open", path);
    if (!S_ISDIR(status.st_mode))
        return !S_ISREG(status.st_mode) || try_file(search, path) || vms_fail_errno(err, "open", path);

    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC path_list pending = {0};
    if (!try_folder(search, path, &pending, &arena))
        return vms_fail_errno(err, "list", path);
    for (size_t i = 0; i < pending.count && search->worth < DEBUG_INFO; i++)
        try_folder(search, pending.items[i], &pending, &arena);
    return true;
}

static const char *id_text(const struct vms_build_id *id, struct vms_buffer *storage)
{
    vms_buffer_hex(storage, id->bytes, id->size);
    return id->size ? vms_buffer_text(storage) : "(none)";
}

static bool fail_mismatch(const struct search *search, const char *path, struct vms_error *err)
{
    static const char hint[] = "give the symbols of the very build that ran: a rebuild has other addresses";
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer wanted = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer other = {0};
    if (search->other_builds == 1)
        return vms_fail(err, VMS_ERR_NO_MATCH, hint, "%s has build id %s, not %s", path,
                        id_text(&search->other, &other), id_text(search->wanted, &wanted));
    return vms_fail(err, VMS_ERR_NO_MATCH, hint, "none of the %zu builds in %s has build id %s", search->other_builds,
                    path, id_text(search->wanted, &wanted));
}

bool vms_symbols_search(const char *path, const struct vms_build_id *build_id, struct vms_symbols **out,
                        struct vms_error *err)
{
    struct search search = {.wanted = build_id};
    if (!try_path(&search, path, err))
        return false;
    *out = search.best;
    if (search.best)
        return true;
    if (search.other_builds)
        return fail_mismatch(&search, path, err);
    return vms_fail(err, VMS_ERR_INVALID, "give a program, a library, a debug file, a .dSYM, or a folder of them",
                    "%s holds no readable ELF or Mach-O file", path);
}

struct vms_symbols *vms_macho_find_symbols(const char *path, const struct vms_build_id *uuid)
{
    struct search search = {.wanted = uuid};
    /* Tool.app/Contents/MacOS/Tool has its dSYM at Tool.app.dSYM. */
    for (size_t length = strlen(path); length && search.worth < DEBUG_INFO; length--) {
        if (path[length] && path[length] != '/')
            continue;
        VMS_AUTO_FREE char *folder = vms_format("%.*s.dSYM/Contents/Resources/DWARF", (int)length, path);
        VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
        VMS_AUTO_VEC path_list subfolders = {0};
        try_folder(&search, folder, &subfolders, &arena);
    }
    if (search.worth < DEBUG_INFO)
        try_file(&search, path);
    return search.best;
}
