#include <fcntl.h>
#include <zstd.h>

#include "common/base/file.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/decoder.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_reader.h"
#include "common/snapshot/file_writer.h"
#include "common/snapshot/summary.h"
#include "tests/support/seeded.h"
#include "tests/support/suite.h"

static struct vms_error err;

static bool open_file(struct vms_file *file, const char *path)
{
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ck_assert_int_ge(fd, 0);
    return vms_file_open_fd(file, fd, path, &err);
}

/* Keeps what arrives, with chunks joined. */
struct collector {
    struct vms_sink sink;
    VMS_VEC(struct vms_block) blocks;
    VMS_VEC(struct vms_total) totals;
    vms_keys stack_frames, stack_lengths;
    struct vms_buffer contents;
    size_t stack_elements, content_elements;
};

static void collect_stacks(struct collector *collector, const Vms__Stacks *stacks)
{
    collector->stack_elements++;
    for (size_t row = 0; row < stacks->n_frame_count; row++) {
        if (stacks->first_key + row > collector->stack_lengths.count)
            vms_vec_push(&collector->stack_lengths, 0);
        collector->stack_lengths.items[stacks->first_key + row - 1] += stacks->frame_count[row];
    }
    for (size_t i = 0; i < stacks->n_frames; i++)
        vms_vec_push(&collector->stack_frames, stacks->frames[i]);
}

static bool collect(struct vms_sink *sink, const Vms__Element *element, struct vms_error *unused)
{
    (void)unused;
    struct collector *collector = (struct collector *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_BLOCKS)
        for (struct vms_block_cursor at = {.blocks = element->blocks}; vms_blocks_next(&at);)
            vms_vec_push(&collector->blocks, at.row);
    if (element->kind_case == VMS__ELEMENT__KIND_TOTALS)
        for (struct vms_total_cursor at = {.totals = element->totals}; vms_totals_next(&at);)
            vms_vec_push(&collector->totals, at.row);
    if (element->kind_case == VMS__ELEMENT__KIND_STACKS)
        collect_stacks(collector, element->stacks);
    if (element->kind_case == VMS__ELEMENT__KIND_CONTENTS) {
        collector->content_elements++;
        vms_buffer_append(&collector->contents, element->contents->data.data, element->contents->data.len);
    }
    return true;
}

static struct collector collected = {.sink = {collect}};
static struct vms_encoder encoder;
static struct vms_decoder decoder;
static struct vms_builder *builder;

static void begin_snapshot(void)
{
    vms_builder_header(builder, &(Vms__Header)VMS__HEADER__INIT);
    vms_builder_process(builder, &(Vms__Process)VMS__PROCESS__INIT);
}

static void begin_round_trip(void)
{
    builder =
        vms_builder_create(vms_encoder_init(&encoder, vms_decoder_init(&decoder, VMS_ALL_PARTS, &collected.sink)));
    begin_snapshot();
}

static uint32_t define_frame(uint64_t address)
{
    Vms__Frame frame = VMS__FRAME__INIT;
    VMS_SET(&frame, address, address);
    return vms_builder_frame(builder, &frame);
}

static uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    return *state ^= *state << 17;
}

static struct vms_block random_block(uint64_t *state, size_t index)
{
    uint32_t frame = define_frame(next_random(state) % 50);
    return (struct vms_block){
        .address = next_random(state),
        .size = next_random(state) >> (24 + next_random(state) % 40),
        .age_ns = index / 18000 % 2 ? VMS_UNKNOWN : next_random(state) >> 1,
        .stack = index % 3 ? vms_builder_stack(builder, &frame, 1, 0) : 0,
        .thread = vms_builder_thread(builder, next_random(state) % 4, "worker"),
        .block_class = index % 5 ? 0 : vms_builder_class(builder, "Widget"),
        .kind = index / 19000 ? VMS__BLOCK_KIND__MAPPING : VMS__BLOCK_KIND__MALLOC,
        .leak = (Vms__LeakState)(index % 4),
    };
}

START_TEST(blocks_survive_any_batch_split)
{
    enum { BLOCKS = 20000 };
    static const size_t batch_targets[] = {1, 100, 5000, VMS_BATCH_LIMIT};
    static struct vms_block written[BLOCKS];
    begin_round_trip();
    for (size_t round = 0; round < VMS_COUNT(batch_targets); round++) {
        uint64_t state = round + 1, bytes = 0;
        encoder.batch_target = batch_targets[round];
        collected.blocks.count = collected.totals.count = 0;
        for (size_t i = 0; i < BLOCKS; i++) {
            written[i] = random_block(&state, i);
            vms_builder_block(builder, &written[i]);
            bytes += written[i].size;
        }
        ASSERT_OK(vms_builder_end(builder, &err) && vms_decoder_finish(&decoder, &err));
        ck_assert_uint_eq(collected.blocks.count, BLOCKS);
        size_t equal = 0;
        for (const struct vms_block *a = written, *b = collected.blocks.items; a < written + BLOCKS; a++, b++)
            equal += a->address == b->address && a->size == b->size && a->age_ns == b->age_ns && a->stack == b->stack &&
                     a->thread == b->thread && a->block_class == b->block_class && a->kind == b->kind &&
                     a->leak == b->leak;
        ck_assert_uint_eq(equal, BLOCKS);
        VMS_EACH(total, &collected.totals) {
            bytes -= total->bytes;
        }
        ck_assert_uint_eq(bytes, 0);
        begin_snapshot();
    }
}
END_TEST

/* Keeps the encoding of what passes. With an encoder after it, it moves the end of the batch before each element. */
struct transcript {
    struct vms_sink sink;
    struct vms_buffer bytes;
    struct vms_encoder *next;
    uint64_t seed;
};

static bool transcribe(struct vms_sink *sink, const Vms__Element *element, struct vms_error *failure)
{
    struct transcript *transcript = (struct transcript *)sink;
    vms_message_pack(element, &transcript->bytes);
    if (!transcript->next)
        return true;
    transcript->next->batch_target = vms_test_below(&transcript->seed, 1U << vms_test_below(&transcript->seed, 14));
    return transcript->next->sink.put(&transcript->next->sink, element, failure);
}

START_TEST(a_real_snapshot_survives_seeded_batch_splits)
{
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    ASSERT_OK(open_file(&file, VMS_SOURCE_DIR "/tests/fixtures/compat/v1/single.vmsnap"));
    for (uint64_t seed = 0; seed < 100; seed++) {
        VMS_SCOPED(vms_encoder_deinit) struct vms_encoder splitter;
        VMS_SCOPED(vms_decoder_deinit) struct vms_decoder joiner;
        struct transcript sent = {{transcribe}, .next = &splitter, .seed = seed}, received = {.sink = {transcribe}};
        vms_encoder_init(&splitter, vms_decoder_init(&joiner, VMS_ALL_PARTS, &received.sink));
        ASSERT_OK(vms_file_read(&file, 0, VMS_ALL_PARTS, &sent.sink, &err) && vms_decoder_finish(&joiner, &err));
        ck_assert_uint_eq(received.bytes.size, sent.bytes.size);
        ck_assert_msg(!memcmp(received.bytes.data, sent.bytes.data, sent.bytes.size), "seed %d", (int)seed);
        vms_buffer_deinit(&sent.bytes);
        vms_buffer_deinit(&received.bytes);
    }
}
END_TEST

START_TEST(long_stacks_and_contents_are_split_and_joined)
{
    enum { DEPTH = 100000, SIZE = 3 << 20 };
    static uint32_t frames[DEPTH];
    static uint64_t contents[SIZE / sizeof(uint64_t)];
    uint64_t state = 7;
    begin_round_trip();
    for (size_t i = 0; i < DEPTH; i++)
        frames[i] = define_frame(next_random(&state) % 1000);
    for (size_t i = 0; i < VMS_COUNT(contents); i++)
        contents[i] = next_random(&state);
    uint32_t caller = vms_builder_stack(builder, frames, 3, 0);
    vms_builder_stack(builder, frames, DEPTH, caller);
    vms_builder_contents(builder, 4096, 0, contents, SIZE);
    ASSERT_OK(vms_builder_end(builder, &err));

    ck_assert_uint_gt(collected.stack_elements, 1);
    ck_assert_uint_eq(collected.stack_lengths.count, 2);
    ck_assert_uint_eq(collected.stack_lengths.items[1], DEPTH);
    ck_assert(!memcmp(collected.stack_frames.items + 3, frames, sizeof frames));
    ck_assert_uint_gt(collected.content_elements, 3);
    ck_assert_uint_eq(collected.contents.size, SIZE);
    ck_assert(!memcmp(collected.contents.data, contents, SIZE));
}
END_TEST

START_TEST(totals_keep_the_mean_age_of_their_blocks)
{
    begin_round_trip();
    vms_builder_block(builder, &(struct vms_block){.address = 16, .size = 8, .age_ns = VMS_SECOND});
    vms_builder_block(builder, &(struct vms_block){.address = 32, .size = 8, .age_ns = 9 * VMS_SECOND});
    vms_builder_block(builder, &(struct vms_block){.age_ns = VMS_UNKNOWN, .kind = VMS__BLOCK_KIND__MAPPING});
    ASSERT_OK(vms_builder_end(builder, &err));
    ck_assert_uint_eq(collected.totals.count, 2);
    ck_assert_double_eq_tol((double)collected.totals.items[0].mean_age_ns, 5e9, 5e9 / 8);
    ck_assert_uint_eq(collected.totals.items[1].mean_age_ns, 0);
}
END_TEST

START_TEST(a_renamed_thread_gets_a_new_key)
{
    begin_round_trip();
    ck_assert_uint_eq(vms_builder_thread(builder, 7, "before"), 1);
    ck_assert_uint_eq(vms_builder_thread(builder, 7, "after"), 2);
    ck_assert_uint_eq(vms_builder_thread(builder, 7, "before"), 1);
}
END_TEST

static bool feed_batch(const void *batch, size_t size, uint8_t part)
{
    static char compressed[VMS_RECORD_LIMIT];
    struct vms_record record = {VMS_RECORD_BATCH, part, false, compressed,
                                ZSTD_compress(compressed, sizeof compressed, batch, size, 1)};
    return decoder.sink.put(&decoder.sink, &record, &err);
}

START_TEST(elements_from_a_newer_version_are_skipped)
{
    static const unsigned char element_of_kind_99[] = {0x0a, 0x05, 0x9a, 0x06, 0x02, 0x08, 0x01};
    begin_round_trip();
    vms_builder_block(builder, &(struct vms_block){.address = 16, .size = 8});
    ASSERT_OK(feed_batch(element_of_kind_99, sizeof element_of_kind_99, VMS_PART_CORE));
    ASSERT_OK(feed_batch(element_of_kind_99, sizeof element_of_kind_99, 200));
    ASSERT_OK(vms_builder_end(builder, &err));
    ck_assert_uint_eq(collected.blocks.count, 1);
}
END_TEST

START_TEST(a_required_feature_that_we_lack_is_refused)
{
    builder =
        vms_builder_create(vms_encoder_init(&encoder, vms_decoder_init(&decoder, VMS_ALL_PARTS, &collected.sink)));
    Vms__Header header = VMS__HEADER__INIT;
    VMS_APPEND(&vms_test_arena, &header, required_features, vms_borrow("holograms"));
    vms_builder_header(builder, &header);
    ck_assert(!vms_builder_end(builder, &err));
    ck_assert_int_eq(err.code, VMS_ERR_UNSUPPORTED);
    ASSERT_CONTAINS(err.message, "holograms");
}
END_TEST

START_TEST(an_undefined_key_is_damage)
{
    begin_round_trip();
    vms_builder_block(builder, &(struct vms_block){.address = 16, .size = 8, .stack = 1});
    ck_assert(!vms_builder_end(builder, &err));
    ASSERT_CONTAINS(err.message, "damaged");
    ck_assert_uint_eq(collected.blocks.count, 0);
}
END_TEST

START_TEST(a_stream_without_its_end_mark_fails)
{
    begin_round_trip();
    encoder.batch_target = 1;
    define_frame(1);
    ASSERT_OK(vms_builder_check(builder, &err));
    ck_assert(!vms_decoder_finish(&decoder, &err));
    ASSERT_CONTAINS(err.message, "end mark");
}
END_TEST

START_TEST(batches_that_would_swell_are_refused)
{
    static unsigned char empty_elements[8 << 20];
    for (size_t i = 0; i < sizeof empty_elements; i += 2)
        empty_elements[i] = 0x0a;
    vms_decoder_init(&decoder, VMS_ALL_PARTS, &collected.sink);
    ck_assert(!feed_batch(empty_elements, sizeof empty_elements, VMS_PART_CORE));
    ck_assert(!feed_batch(empty_elements, VMS_RECORD_LIMIT, VMS_PART_CORE));
    ck_assert_uint_le(decoder.arena.used, 40 << 20);
}
END_TEST

static void write_series(const char *path, size_t snapshots)
{
    VMS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    builder = vms_builder_create(vms_encoder_init(&encoder, vms_file_writer_init(&writer, fd, path)));
    for (size_t i = 1; i <= snapshots; i++) {
        begin_snapshot();
        vms_builder_block(builder, &(struct vms_block){.address = 16, .size = i});
        ASSERT_OK(vms_builder_end(builder, &err));
    }
    ASSERT_OK(vms_file_writer_finish(&writer, &err));
}

START_TEST(one_snapshot_of_a_series_is_read_without_its_blocks)
{
    write_series("series", 3);
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    ASSERT_OK(open_file(&file, "series") && vms_file_read(&file, 1, VMS_CORE_ONLY, &collected.sink, &err));
    ck_assert_uint_eq(file.snapshots.count, 3);
    ck_assert_uint_eq(collected.blocks.count, 0);
    ck_assert_uint_eq(collected.totals.count, 1);
    ck_assert_uint_eq(collected.totals.items[0].bytes, 2);
}
END_TEST

static bool verifies(const char *bytes, size_t size)
{
    vms_test_write_file("changed", bytes, size);
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    return open_file(&file, "changed") && vms_file_verify(&file, &err);
}

START_TEST(every_changed_byte_and_every_cut_is_noticed)
{
    size_t size;
    write_series("whole", 2);
    char *bytes = vms_test_read_file("whole", &size);
    ASSERT_OK(verifies(bytes, size));
    for (size_t i = 0; i < size; i++) {
        ck_assert_msg(!verifies(bytes, i), "a cut at %zu passed", i);
        bytes[i] ^= 0x10;
        ck_assert_msg(!verifies(bytes, size), "a change at %zu passed", i);
        ASSERT_CONTAINS(err.message, "changed");
        bytes[i] ^= 0x10;
    }
}
END_TEST

START_TEST(a_summary_keeps_unknown_apart_from_zero)
{
    static struct vms_summarizer summarizer;
    builder = vms_builder_create(vms_summarizer_init(&summarizer));
    begin_snapshot();
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, size, 4096);
    vms_builder_region_source(builder, "maps");
    vms_builder_region(builder, &region);
    VMS_SET(&region, resident, 4096);
    vms_builder_region(builder, &region);
    ASSERT_OK(vms_builder_end(builder, &err));

    const Vms__Summary *summary = summarizer.summary;
    ck_assert_uint_eq(summary->regions->count, 2);
    ck_assert_uint_eq(summary->regions->sum->size, 8192);
    ck_assert_uint_eq(summary->regions->sum->resident, VMS_UNKNOWN);
    ck_assert_uint_eq(summary->heap->bytes, VMS_UNKNOWN);
    ck_assert_uint_eq(summary->footprint, VMS_UNKNOWN);
}
END_TEST

START_TEST(each_column_of_the_format_has_one_row_in_the_table)
{
    const ProtobufCMessageDescriptor *message = &vms__blocks__descriptor;
    for (const ProtobufCFieldDescriptor *field = message->fields; field < message->fields + message->n_fields;
         field++) {
        int rows = 0;
        VMS_EACH_BLOCK_COLUMN(column) {
            if (column->values_offset != field->offset)
                continue;
            rows++;
            ck_assert_msg((column->encoding != VMS_AS_VALUE) == (field->type == PROTOBUF_C_TYPE_SINT64), "%s",
                          field->name);
            ck_assert_msg(column->width == sizeof(uint64_t) || column->unknown <= UINT32_MAX, "%s", field->name);
        }
        ck_assert_msg(rows == (field->label == PROTOBUF_C_LABEL_REPEATED), "%s has %d rows", field->name, rows);
    }
}
END_TEST

START_TEST(a_column_is_stored_only_if_a_block_has_it_and_must_be_whole)
{
    VMS_EACH_BLOCK_COLUMN(column) {
        struct vms_block rows[] = {vms_new_block(16, 8), vms_new_block(32, 8), vms_new_block(48, 8)};
        Vms__Blocks blocks;
        vms_blocks_encode(rows, 3, &vms_test_arena, &blocks);
        ck_assert_uint_eq(vms_column_length(column, &blocks), column->required ? 3 : 0);

        for (size_t i = column->encoding == VMS_AS_DELTA ? 0 : 2; i < 3; i++)
            vms_block_set(&rows[i], column, 3 - i);
        vms_blocks_encode(rows, 3, &vms_test_arena, &blocks);
        ck_assert_uint_eq(vms_column_length(column, &blocks), 3);
        for (struct vms_block_cursor at = {.blocks = &blocks}; vms_blocks_next(&at);)
            ck_assert_uint_eq(vms_block_get(&at.row, column), vms_block_get(&rows[at.next - 1], column));

        struct vms_error err = {0};
        struct vms_checker checker = {
            .in_snapshot = true, .counts.processes = 1, .defined = {.stacks = 1, .threads = 1, .classes = 1}};
        Vms__Element element = {.kind_case = VMS__ELEMENT__KIND_BLOCKS, .blocks = &blocks};
        ASSERT_OK(vms_checker_check(&checker, &element, &err));
        *(size_t *)((char *)&blocks + column->length_offset) = 2;
        ck_assert_msg(!vms_checker_check(&checker, &element, &err), "a short %s passed", column->name);
    }
}
END_TEST

VMS_SUITE(each_column_of_the_format_has_one_row_in_the_table,
          a_column_is_stored_only_if_a_block_has_it_and_must_be_whole, totals_keep_the_mean_age_of_their_blocks,
          blocks_survive_any_batch_split, a_real_snapshot_survives_seeded_batch_splits,
          long_stacks_and_contents_are_split_and_joined, a_renamed_thread_gets_a_new_key,
          elements_from_a_newer_version_are_skipped, a_required_feature_that_we_lack_is_refused,
          an_undefined_key_is_damage, a_stream_without_its_end_mark_fails, batches_that_would_swell_are_refused,
          one_snapshot_of_a_series_is_read_without_its_blocks, every_changed_byte_and_every_cut_is_noticed,
          a_summary_keeps_unknown_apart_from_zero)
