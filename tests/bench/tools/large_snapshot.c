/* large_snapshot blocks|tree|regions|series FILE: writes a snapshot file that is very large in that one respect. */
#include <stdio.h>
#include <string.h>

#include "common/base/file.h"
#include "common/cli/program.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_writer.h"

#define HEAP_START UINT64_C(0x550000000000)
#define MAPPINGS_START UINT64_C(0x7f0000000000)
enum { PAGE = 4096, FUNCTIONS = 5000, BRANCHES = 4 };

static const struct shape {
    const char *name;
    uint32_t blocks, nodes, regions, points;
} shapes[] = {
    {"blocks", 5000000, 2000, 100, 1},
    {"tree", 0, 1000000, 100, 1},
    {"regions", 0, 2000, 60000, 1},
    {"series", 0, 200, 100, 10000},
};

static uint32_t scatter(uint32_t number)
{
    return (uint32_t)((number + UINT64_C(1)) * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}

static void add_region(struct vms_builder *builder, uint64_t start, uint64_t size, Vms__Category category)
{
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, start, start);
    VMS_SET(&region, size, size);
    VMS_SET(&region, resident, size / 2);
    VMS_SET(&region, category, category);
    region.type = vms_borrow(vms_category_name(category));
    vms_builder_region(builder, &region);
}

/* Stack N is called by stack N / BRANCHES, so each is one node of a bushy tree. */
static void add_stacks(struct vms_builder *builder, const struct shape *shape, uint32_t point)
{
    uint32_t frames[FUNCTIONS], functions = VMS_MIN(FUNCTIONS, shape->nodes);
    for (uint32_t i = 0; i < functions; i++) {
        VMS_AUTO_FREE char *name = vms_format("function_%u", i);
        Vms__Frame frame = VMS__FRAME__INIT;
        frame.function = name;
        frames[i] = vms_builder_frame(builder, &frame);
    }
    for (uint32_t i = 1; i <= shape->nodes; i++)
        vms_builder_stack(builder, &frames[i % functions], 1, i / BRANCHES);
    for (uint32_t i = shape->nodes / BRANCHES; !shape->blocks && i <= shape->nodes; i++)
        vms_builder_total(builder,
                          &(struct vms_total){.bytes = 16 + scatter(i) % 4096 + point, .count = 1, .stack = i});
}

static bool add_point(struct vms_builder *builder, const struct shape *shape, uint32_t point, struct vms_error *err)
{
    Vms__Header header = VMS__HEADER__INIT;
    VMS_SET(&header, time_ns, (1700000000 + point) * VMS_SECOND);
    vms_builder_header(builder, &header);
    Vms__Process process = VMS__PROCESS__INIT;
    process.name = vms_borrow(shape->name);
    VMS_SET(&process, pid, 1);
    VMS_SET(&process, footprint, (1 << 30) + scatter(point) * UINT64_C(16));
    vms_builder_process(builder, &process);

    vms_builder_region_source(builder, "made");
    add_region(builder, HEAP_START, PAGE * (UINT64_C(1) + point / 2 + shape->blocks / 50), VMS__CATEGORY__HEAP);
    for (uint32_t i = 1; i < shape->regions; i++)
        add_region(builder, MAPPINGS_START + i * UINT64_C(64) * PAGE, PAGE * (1 + scatter(i) % 64),
                   1 + i % VMS__CATEGORY__SYSTEM);
    add_stacks(builder, shape, point);
    struct vms_block block = {.address = HEAP_START};
    for (uint32_t i = 0; i < shape->blocks; i++, block.address += block.size + 16) {
        block.size = 16 + scatter(i) % 5 * 16;
        block.stack = 1 + scatter(i / 8) % shape->nodes;
        vms_builder_block(builder, &block);
    }
    vms_builder_heap(builder, &(Vms__Heap)VMS__HEAP__INIT);
    return vms_builder_end(builder, err);
}

static bool write_file(const struct shape *shape, const char *path, struct vms_error *err)
{
    VMS_SCOPED(vms_new_file_deinit) struct vms_new_file file = VMS_NEW_FILE_INIT;
    if (!vms_new_file_open(&file, path, err))
        return false;
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder =
        vms_builder_create(vms_encoder_init(&encoder, vms_file_writer_init(&writer, file.fd, path)));
    for (uint32_t point = 0; point < shape->points; point++)
        if (!add_point(builder, shape, point, err))
            return false;
    return vms_file_writer_finish(&writer, err) && vms_new_file_commit(&file, err);
}

int main(int argc, char **argv)
{
    struct vms_error err = {.message = "usage: large_snapshot blocks|tree|regions|series FILE"};
    for (size_t i = 0; argc == 3 && i < VMS_COUNT(shapes); i++)
        if (!strcmp(argv[1], shapes[i].name) && write_file(&shapes[i], argv[2], &err))
            return EXIT_SUCCESS;
    vms_print_error("large_snapshot", &err);
    return EXIT_FAILURE;
}
