#include "viewer/analysis/growth/builds.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"

/* True if an image is new as a build, and yet has the name of one from before this snapshot. */
static bool add_images(struct vms_builds *builds, const struct vms_model *model)
{
    size_t earlier_names = builds->names.entries.count;
    bool has_changed = false;
    VMS_EACH(process, &model->processes) {
        for (size_t key = 1; key < (*process)->images.count; key++) {
            const struct vms_model_image *image = (*process)->images.items[key];
            const char *name = vms_basename(image->path ? image->path : "");
            VMS_AUTO_FREE char *build = image->build_id ? vms_format("%s/%s", name, image->build_id)
                                                        : vms_format("%s/pid %" PRIu64, name, (*process)->info->pid);
            bool is_new;
            vms_intern(&builds->builds, build, strlen(build), &is_new);
            has_changed |= vms_intern(&builds->names, name, strlen(name), NULL) <= earlier_names && is_new;
        }
    }
    return has_changed;
}

void vms_builds_add(struct vms_builds *builds, const struct vms_model *model)
{
    if (!add_images(builds, model))
        return;
    vms_builds_deinit(builds);
    *builds = (struct vms_builds){.changes = builds->changes + 1};
    add_images(builds, model);
}

void vms_builds_deinit(struct vms_builds *builds)
{
    vms_interner_deinit(&builds->names);
    vms_interner_deinit(&builds->builds);
}
