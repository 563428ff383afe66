#include "viewer/import/symbol_files.h"

#include <string.h>

#include "common/symbols/search.h"
#include "viewer/output/terminal.h"

static struct vms_symbol_files given;

void vms_symbol_files_give(const struct vms_args *args)
{
    VMS_EACH(option, &args->options) {
        if (!strcmp(option->name, "symbols")) {
            vms_vec_push(&given.paths, (struct vms_symbol_path){.path = option->value});
            given.for_several = args->words.count > 1;
        }
    }
}

struct vms_symbol_files *vms_symbol_files_given(void)
{
    return given.paths.count ? &given : NULL;
}

void vms_symbol_files_release(void)
{
    if (!given.paths.count)
        return;
    VMS_EACH(item, &given.paths) {
        if (given.was_accepted && !item->has_matched)
            vms_print_note("--symbols %s was not used: it matches none of the builds that needed names", item->path);
    }
    VMS_EACH(symbols, &given.found)
        vms_symbols_destroy(*symbols);
    vms_vec_deinit(&given.found);
    vms_vec_deinit(&given.paths);
    vms_vec_deinit(&given.locations);
    vms_interner_deinit(&given.builds);
    given = (struct vms_symbol_files){0};
}

static struct vms_symbols **row_of(const struct vms_symbol_files *files, uint32_t build)
{
    return files->found.items + (build - 1) * files->paths.count;
}

bool vms_symbol_files_find(struct vms_symbol_files *files, const struct vms_build_id *id, uint32_t *build,
                           struct vms_error *err)
{
    bool is_new;
    uint32_t number = vms_intern(&files->builds, id->bytes, id->size, &is_new);
    while (files->found.count < files->builds.entries.count * files->paths.count)
        vms_vec_push(&files->found, NULL);
    struct vms_symbols **row = row_of(files, number);
    *build = 0;
    for (size_t i = 0; i < files->paths.count; i++) {
        struct vms_error why = {0};
        if (is_new && !vms_symbols_search(files->paths.items[i].path, id, &row[i], &why) &&
            why.code != VMS_ERR_NO_MATCH)
            return vms_fail(err, why.code, why.hint, "--symbols: %s", why.message);
        if (row[i]) {
            files->paths.items[i].has_matched = true;
            *build = number;
        }
    }
    return true;
}

const vms_locations *vms_symbol_files_lookup(struct vms_symbol_files *files, uint32_t build, uint64_t offset)
{
    struct vms_symbols **row = row_of(files, build), *with_a_name = NULL;
    vms_locations *locations = &files->locations;
    for (size_t i = 0; i < files->paths.count; i++) {
        if (!row[i])
            continue;
        vms_symbols_lookup(row[i], offset - 1, locations);
        if (locations->count && locations->items[0].file)
            return locations;
        if (locations->count && !with_a_name)
            with_a_name = row[i];
    }
    if (with_a_name)
        vms_symbols_lookup(with_a_name, offset - 1, locations);
    return locations;
}

const char *vms_symbol_files_unmatched(const struct vms_symbol_files *files)
{
    VMS_EACH(item, &files->paths) {
        if (!item->has_matched)
            return item->path;
    }
    return NULL;
}
