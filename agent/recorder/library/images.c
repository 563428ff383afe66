#include <string.h>

#include "agent/recorder/library/writer.h"

/* A frame has 16 bits for its image. */
enum { LAST_IMAGE = UINT16_MAX };

static bool same_image(const struct vms_table_image *a, const struct vms_table_image *b)
{
    return a->load_address == b->load_address && a->end == b->end && a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, sizeof a->build_id) == 0;
}

uint32_t vms_images_add(struct vms_writer *writer, const struct vms_table_image *image, const char *path)
{
    struct vms_table_image *images = vms_area_start(writer, VMS_AREA_IMAGES);
    char *text = vms_area_start(writer, VMS_AREA_TEXT);
    uint32_t count = atomic_load(&writer->table->areas[VMS_AREA_IMAGES].used), path_size = (uint32_t)strlen(path);
    for (uint32_t i = 1; i < count; i++)
        if (same_image(&images[i], image) && images[i].path_size == path_size &&
            memcmp(text + images[i].path, path, path_size) == 0)
            return i;

    uint32_t path_at = count <= LAST_IMAGE ? vms_area_take(writer, VMS_AREA_TEXT, path_size + 1) : 0;
    uint32_t index = path_at ? vms_area_take(writer, VMS_AREA_IMAGES, 1) : 0;
    if (index) {
        memcpy(text + path_at, path, path_size + 1);
        images[index] = *image;
        images[index].path = path_at;
        images[index].path_size = path_size;
    }
    return index;
}
