/* The reader of the recorder's table, over a small sound one that the input damages. */
#include <string.h>
#include <unistd.h>

#include "agent/capture/state.h"
#include "agent/sources/recorder/stack_keys.h"
#include "common/base/file.h"
#include "common/snapshot/checker.h"
#include "tests/fuzz/fuzz.h"

enum { BLOCKS = 80, STACKS = 8, THREADS = 3, IMAGES = 2, AREA_STEP = 1 << 16 };
#define IMAGE_PATH "no-such-image"

/* All that the input can reach. It leaves out the lease and the shards, which make a reader wait by design. */
struct parts {
    uint8_t header[offsetof(struct vms_table, lease)];
    struct vms_table_block blocks[BLOCKS];
    struct vms_table_stack stacks[STACKS];
    struct vms_table_thread threads[THREADS];
    struct vms_table_image images[IMAGES];
    char text[16];
};

static void fill(struct parts *parts)
{
    static struct vms_table table = {.magic = VMS_TABLE_MAGIC, .version = VMS_TABLE_VERSION};
    const uint32_t counts[VMS_AREA_KINDS] = {BLOCKS, STACKS, THREADS, IMAGES, sizeof parts->text};
    for (size_t kind = 0; kind < VMS_AREA_KINDS; kind++) {
        table.areas[kind].offset = (kind + 1) * AREA_STEP;
        table.areas[kind].used = table.areas[kind].capacity = counts[kind];
    }
    memcpy(parts->header, &table, sizeof parts->header);
    for (uint32_t i = 1; i < BLOCKS; i++)
        parts->blocks[i] = (struct vms_table_block){.place = 0x100000 + i * 37 % BLOCKS * 64,
                                                    .size_low = 48,
                                                    .stack = i % STACKS,
                                                    .thread = i % THREADS,
                                                    .life = VMS_LIFE_LIVE | (i % 16 ? 0 : VMS_LIFE_MAPPING)};
    for (uint32_t i = 1; i < STACKS; i++)
        parts->stacks[i] =
            (struct vms_table_stack){UINT64_C(1) << VMS_TABLE_ADDRESS_BITS | (0x1000 + i), .caller = i / 2};
    parts->threads[1] = (struct vms_table_thread){.id = 7, .name = "worker"};
    parts->images[1] = (struct vms_table_image){.start = 0x1000, .end = 0x2000, .path_size = sizeof IMAGE_PATH - 1};
    memcpy(parts->text, IMAGE_PATH, sizeof IMAGE_PATH);
}

static int write_table(const struct parts *parts)
{
    int fd = vms_fuzz_write("table", parts->header, sizeof parts->header);
    const size_t starts[] = {offsetof(struct parts, blocks),  offsetof(struct parts, stacks),
                             offsetof(struct parts, threads), offsetof(struct parts, images),
                             offsetof(struct parts, text),    sizeof *parts};
    for (size_t kind = 0; kind < VMS_AREA_KINDS; kind++)
        REQUIRE(pwrite(fd, (const char *)parts + starts[kind], starts[kind + 1] - starts[kind],
                       (off_t)(kind + 1) * AREA_STEP) > 0);
    return fd;
}

static bool check_element(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)sink;
    static struct vms_checker checker;
    if (element->kind_case == VMS__ELEMENT__KIND_HEADER)
        checker = (struct vms_checker){.parts = VMS_ALL_PARTS};
    REQUIRE(vms_checker_check(&checker, element, err));
    return true;
}

/* The target is this process, which has none of the table's images. */
static void define_stacks(const struct vms_table_view *view, const struct vms_table_copy *table_copy)
{
    static struct vms_target *target;
    struct vms_error err = {0};
    Vms__Process process = VMS__PROCESS__INIT;
    VMS_SET(&process, pid, (uint64_t)getpid());
    REQUIRE(target || vms_target_open(&process, &target, &err));
    struct vms_sink sink = {check_element};
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&sink);
    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    VMS_SCOPED(vms_stack_keys_deinit) struct vms_stack_keys stacks = {0};
    vms_builder_header(builder, &(Vms__Header)VMS__HEADER__INIT);
    vms_builder_process(builder, &process);
    if (vms_stack_keys_init(&stacks, &(struct vms_capture){target, &process, builder, .state = &state}, view,
                            table_copy, &err))
        REQUIRE(vms_builder_end(builder, &err));
}

static void check_blocks(const vms_live_blocks *blocks, const struct vms_table_view *view, size_t threads)
{
    uint64_t last = 0;
    VMS_EACH(block, blocks) {
        REQUIRE(vms_live_address(block) >= last);
        REQUIRE(!block->stack || block->stack < view->areas[VMS_AREA_STACKS].count);
        REQUIRE(!block->thread || block->thread < threads);
        last = vms_live_address(block);
    }
}

static void run(const uint8_t *data, size_t size)
{
    struct parts parts = {0};
    fill(&parts);
    vms_fuzz_damage(&parts, sizeof parts, data, size);
    struct vms_error err = {0};
    VMS_AUTO_CLOSE int fd = write_table(&parts);
    VMS_SCOPED(vms_table_view_deinit) struct vms_table_view view = {0};
    VMS_SCOPED(vms_table_copy_deinit) struct vms_table_copy table_copy = {0};
    bool was_read = vms_table_view_init(&view, fd, &err) && vms_table_copy_read(&table_copy, &view, &err);
    REQUIRE(size || table_copy.blocks.count + table_copy.mappings.count == BLOCKS - 1);
    if (!was_read)
        return;
    check_blocks(&table_copy.blocks, &view, table_copy.threads.count);
    check_blocks(&table_copy.mappings, &view, table_copy.threads.count);
    /* Listing this process's images is slow. */
    if (size % 8 == 0)
        define_stacks(&view, &table_copy);
}

const struct vms_fuzz_target vms_fuzz_table = {"table", run, NULL};
