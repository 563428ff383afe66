/* The paths given with --symbols, and what they hold for each build. The option is global, and so are they: every
 * series that is opened uses them. One thread at a time. */
#pragma once

#include "common/base/map.h"
#include "common/cli/args.h"
#include "common/symbols/symbols.h"

struct vms_symbol_path {
    const char *path; /* borrowed */
    bool has_matched;
};

struct vms_symbol_files {
    VMS_VEC(struct vms_symbol_path) paths;
    /* The command reads several snapshots, so a path may be meant for another than the one at hand. */
    bool for_several;
    bool was_accepted; /* for the last snapshot that had frames */

    struct vms_interner builds;
    VMS_VEC(struct vms_symbols *) found; /* for each build, a row with one for each path; NULL where it has none */
    vms_locations locations;
};

void vms_symbol_files_give(const struct vms_args *args);
/* NULL if there is no --symbols. */
struct vms_symbol_files *vms_symbol_files_given(void);
/* Remarks on any path that was of no use. */
void vms_symbol_files_release(void);

/* Searches the paths for a build, once. *build is then its number, or 0 if none of them holds it. It fails only if a
 * path cannot be read, or holds no symbols of any build. */
bool vms_symbol_files_find(struct vms_symbol_files *files, const struct vms_build_id *id, uint32_t *build,
                           struct vms_error *err);
/* The best that any path says about a return address. It lasts until the next call, and may be empty. */
const vms_locations *vms_symbol_files_lookup(struct vms_symbol_files *files, uint32_t build, uint64_t offset);
/* The first path that has matched no build so far, or NULL. */
const char *vms_symbol_files_unmatched(const struct vms_symbol_files *files);
