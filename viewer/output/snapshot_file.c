#include "viewer/output/snapshot_file.h"

static bool discard(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)sink;
    (void)element;
    (void)err;
    return true;
}

static bool put(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *err)
{
    struct vms_snapshot_file *out = (struct vms_snapshot_file *)sink;
    if (!out->decoder.sink.put(&out->decoder.sink, record, err))
        return false;
    out->write_failed = !out->writer.sink.put(&out->writer.sink, record, err);
    return !out->write_failed;
}

bool vms_snapshot_file_open(struct vms_snapshot_file *out, const char *path, struct vms_sink *elements,
                            struct vms_error *err)
{
    static struct vms_sink nowhere = {discard};
    *out = VMS_SNAPSHOT_FILE_INIT;
    out->sink.put = put;
    vms_decoder_init(&out->decoder, VMS_ALL_PARTS, elements ? elements : &nowhere);
    if (!vms_output_file_open(&out->file, path, err))
        return false;
    vms_file_writer_init(&out->writer, out->file.fd, path);
    return true;
}

bool vms_snapshot_file_commit(struct vms_snapshot_file *out, struct vms_error *err)
{
    if (!vms_decoder_finish(&out->decoder, err))
        return false;
    out->write_failed = !vms_file_writer_finish(&out->writer, err) || !vms_new_file_commit(&out->file, err);
    return !out->write_failed;
}

void vms_snapshot_file_deinit(struct vms_snapshot_file *out)
{
    vms_output_file_deinit(&out->file);
    vms_file_writer_deinit(&out->writer);
    vms_decoder_deinit(&out->decoder);
}
