#include "common/base/file.h"
#include "common/snapshot/file_reader.h"
#include "viewer/import/formats.h"

static bool read_point(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out,
                       struct vms_error *err)
{
    return vms_file_read(series->state, index, parts, out, err);
}

static bool copy_point(struct vms_series *series, size_t index, struct vms_record_sink *out, struct vms_error *err)
{
    return vms_file_copy(series->state, (struct vms_batch_choice){index, VMS_ALL_PARTS, 0}, out, err);
}

static void close_file(struct vms_series *series)
{
    vms_file_deinit(series->state);
}

static bool open_file(struct vms_series *series, int fd, struct vms_error *err)
{
    static const struct vms_series_source source = {read_point, copy_point, close_file};
    struct vms_file *file = vms_arena_alloc(&series->arena, 1, sizeof *file);
    series->source = &source;
    series->state = file;
    /* A view reads only some batches, and must not pass a damaged file for a sound one. */
    if (!vms_file_open_fd(file, fd, series->word, err) || !vms_file_verify(file, err))
        return false;
    for (size_t i = 0; i < file->snapshots.count; i++)
        vms_vec_push(&series->points, (struct vms_point){VMS_UNKNOWN, VMS_UNKNOWN, NULL});
    return true;
}

static bool recognises(int fd)
{
    char start[64];
    ssize_t size = vms_read_at(fd, start, sizeof start, 0);
    return size > 0 && vms_file_has_magic(start, (size_t)size);
}

const struct vms_format vms_vmsnap_format = {"a .vmsnap file", false, recognises, open_file};
