#include "tests/support/made_snapshot.h"

#include "common/base/file.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_writer.h"
#include "tests/support/suite.h"

static struct {
    struct vms_new_file file;
    struct vms_file_writer writer;
    struct vms_encoder encoder;
    struct vms_builder *builder;
} making;

struct vms_builder *vms_test_file_begin(const char *path)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_new_file_open(&making.file, path, &err));
    struct vms_record_sink *batches = vms_file_writer_init(&making.writer, making.file.fd, path);
    making.builder = vms_builder_create(vms_encoder_init(&making.encoder, batches));
    return making.builder;
}

void vms_test_file_finish(void)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_file_writer_finish(&making.writer, &err) && vms_new_file_commit(&making.file, &err));
    vms_builder_destroy(making.builder);
    vms_encoder_deinit(&making.encoder);
    vms_file_writer_deinit(&making.writer);
    vms_new_file_deinit(&making.file);
}

void vms_test_snapshot_begin(struct vms_builder *builder, bool with_contents)
{
    Vms__Header header = VMS__HEADER__INIT;
    header.host = vms_borrow("bench");
    VMS_SET(&header, time_ns, 1700000000 * VMS_SECOND);
    VMS_SET(&header, with_contents, with_contents);
    vms_builder_header(builder, &header);
}

void vms_test_snapshot_end(struct vms_builder *builder)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_builder_end(builder, &err));
}

void vms_test_add_process(struct vms_builder *builder, uint64_t pid, const char *name, uint64_t footprint)
{
    Vms__Process process = VMS__PROCESS__INIT;
    process.name = vms_borrow(name);
    VMS_SET_KNOWN(&process, pid, pid);
    VMS_SET_KNOWN(&process, footprint, footprint);
    vms_builder_process(builder, &process);
}

void vms_test_add_heap(struct vms_builder *builder, uint64_t peak)
{
    Vms__Heap heap = VMS__HEAP__INIT;
    heap.source = vms_borrow("recorder");
    VMS_SET_KNOWN(&heap, peak_bytes, peak);
    vms_builder_heap(builder, &heap);
}

uint32_t vms_test_add_stack(struct vms_builder *builder, const char *functions)
{
    Vms__Image image = VMS__IMAGE__INIT;
    image.path = vms_borrow("/opt/app/server");
    VMS_SET(&image, build_id, ((ProtobufCBinaryData){2, (uint8_t[]){0xbe, 0xef}}));
    VMS_AUTO_VEC vms_keys frames = {0};
    for (char *rest = FORMAT("%s", functions), *name; (name = strsep(&rest, ";"));) {
        Vms__Frame frame = VMS__FRAME__INIT;
        VMS_SET(&frame, image, vms_builder_image(builder, &image));
        if (*name == '+') {
            VMS_SET(&frame, offset, strtoull(name + 1, NULL, 16));
        } else {
            frame.function = name;
            frame.file = vms_borrow("src/app.c");
            VMS_SET(&frame, line, 7);
        }
        vms_vec_push(&frames, vms_builder_frame(builder, &frame));
    }
    return vms_builder_stack(builder, frames.items, frames.count, 0);
}

void vms_test_add_blocks(struct vms_builder *builder, struct vms_block first, size_t count)
{
    for (struct vms_block block = first; count--; block.address += block.size)
        vms_builder_block(builder, &block);
}
