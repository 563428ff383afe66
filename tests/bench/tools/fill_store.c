/* Writes small snapshots straight into a store's folder, for the agent to index. Usage: fill_store FOLDER COUNT */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_writer.h"

static bool write_snapshot(const char *folder, uint64_t id, struct vms_error *err)
{
    VMS_AUTO_FREE char *path = vms_format("%s/%" PRIu64 ".vmsnap", folder, id);
    VMS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return vms_fail_errno(err, "create", path);
    Vms__Header header = VMS__HEADER__INIT;
    header.owner = vms_borrow("bench");
    VMS_SET(&header, id, id);
    VMS_SET(&header, time_ns, vms_wall_clock_ns());
    Vms__Process process = VMS__PROCESS__INIT;
    process.name = vms_borrow("server");
    VMS_SET(&process, pid, id);
    VMS_SET(&process, footprint, id << 12);

    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder =
        vms_builder_create(vms_encoder_init(&encoder, vms_file_writer_init(&writer, fd, path)));
    vms_builder_header(builder, &header);
    vms_builder_process(builder, &process);
    return vms_builder_end(builder, err) && vms_file_writer_finish(&writer, err);
}

int main(int argc, char **argv)
{
    struct vms_error err = {.message = "usage: fill_store FOLDER COUNT"};
    uint64_t count = 0;
    bool written = argc == 3 && vms_parse_u64(argv[2], &count) && vms_make_folders(argv[1], &err);
    for (uint64_t id = 1; written && id <= count; id++)
        written = write_snapshot(argv[1], id, &err);
    if (!written)
        fprintf(stderr, "%s\n", err.message);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
