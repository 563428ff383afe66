#include "common/snapshot/builder.h"

#include "common/base/map.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/footprint.h"
#include "common/snapshot/sizes.h"

enum { FRAMES_PER_ELEMENT = 32768, CONTENTS_PER_ELEMENT = 256 << 10 };

struct block_sum {
    struct vms_total total;
    double age_ns;
    uint64_t aged_blocks;
};

struct address_range {
    uint64_t start, end;
};

/* What starts again with each process. */
struct process_state {
    struct vms_interner images, frames, threads, classes;
    uint32_t stack_count, first_pending_stack;
    vms_keys frame_counts, caller_distances, stack_frames;
    VMS_VEC(struct vms_block) blocks;
    VMS_VEC(struct vms_total) totals;
    VMS_VEC(struct block_sum) sums;
    struct vms_map sum_of_keys;   /* from a block's keys to its row in `sums`, plus 1 */
    vms_keys latest_sum_of_stack; /* the same, or 0; it spares nearly every search */
    uint64_t heap_bytes, heap_blocks, paused_ns;
    struct vms_size_sums sizes;
    struct vms_footprint footprint;
    VMS_VEC(struct address_range) recorder_memory;
    bool omitted_blocks;
};

struct vms_builder {
    struct vms_sink *out;
    bool failed;
    struct vms_error error;
    Vms__End end;
    const char *why_no_blocks, *hint_for_blocks;
    struct vms_map *kept_sizes;
    struct process_state process;
    struct vms_arena columns;
    struct vms_buffer packed;
};

static void emit(struct vms_builder *builder, Vms__Element__KindCase kind, const void *message)
{
    Vms__Element element = VMS__ELEMENT__INIT;
    element.kind_case = kind;
    element.header = (Vms__Header *)message; /* every member of the union is a pointer to a message */
    builder->failed = builder->failed || !builder->out->put(builder->out, &element, &builder->error);
}

static void clear_process(struct process_state *process)
{
    vms_interner_deinit(&process->images);
    vms_interner_deinit(&process->frames);
    vms_interner_deinit(&process->threads);
    vms_interner_deinit(&process->classes);
    vms_vec_deinit(&process->frame_counts);
    vms_vec_deinit(&process->caller_distances);
    vms_vec_deinit(&process->stack_frames);
    vms_vec_deinit(&process->blocks);
    vms_vec_deinit(&process->totals);
    vms_vec_deinit(&process->sums);
    vms_map_deinit(&process->sum_of_keys);
    vms_vec_deinit(&process->latest_sum_of_stack);
    vms_size_sums_deinit(&process->sizes);
    vms_footprint_deinit(&process->footprint);
    vms_vec_deinit(&process->recorder_memory);
    *process = (struct process_state){0};
}

struct vms_builder *vms_builder_create(struct vms_sink *out)
{
    struct vms_builder *builder = vms_alloc(1, sizeof *builder);
    builder->out = out;
    return builder;
}

void vms_builder_destroy(struct vms_builder *builder)
{
    if (!builder)
        return;
    clear_process(&builder->process);
    vms_arena_deinit(&builder->columns);
    vms_buffer_deinit(&builder->packed);
    free(builder);
}

bool vms_builder_check(const struct vms_builder *builder, struct vms_error *err)
{
    if (builder->failed)
        *err = builder->error;
    return !builder->failed;
}

static void flush_stacks(struct vms_builder *builder)
{
    struct process_state *process = &builder->process;
    if (!process->frame_counts.count)
        return;
    Vms__Stacks stacks = VMS__STACKS__INIT;
    VMS_SET(&stacks, first_key, process->first_pending_stack);
    stacks.n_frame_count = stacks.n_caller_distance = process->frame_counts.count;
    stacks.frame_count = process->frame_counts.items;
    stacks.caller_distance = process->caller_distances.items;
    stacks.n_frames = process->stack_frames.count;
    stacks.frames = process->stack_frames.items;
    emit(builder, VMS__ELEMENT__KIND_STACKS, &stacks);
    process->frame_counts.count = process->caller_distances.count = process->stack_frames.count = 0;
}

static void flush_blocks(struct vms_builder *builder)
{
    struct process_state *process = &builder->process;
    if (!process->blocks.count)
        return;
    flush_stacks(builder);
    Vms__Blocks blocks;
    vms_blocks_encode(process->blocks.items, process->blocks.count, &builder->columns, &blocks);
    emit(builder, VMS__ELEMENT__KIND_BLOCKS, &blocks);
    vms_arena_reset(&builder->columns);
    builder->end.blocks += process->blocks.count;
    process->blocks.count = 0;
}

static bool totals_share_columns(const struct vms_total *a, const struct vms_total *b)
{
    return a->kind == b->kind && (a->count == VMS_UNKNOWN) == (b->count == VMS_UNKNOWN);
}

static int compare_sums(const void *left, const void *right)
{
    const struct block_sum *a = left, *b = right;
    if (a->total.kind != b->total.kind)
        return VMS_COMPARE(a->total.kind, b->total.kind);
    return VMS_COMPARE(a->total.stack, b->total.stack);
}

static void turn_sums_into_totals(struct process_state *process)
{
    vms_vec_sort(&process->sums, compare_sums);
    VMS_EACH(sum, &process->sums) {
        if (sum->aged_blocks)
            sum->total.mean_age_ns = (uint64_t)VMS_MIN(sum->age_ns / (double)sum->aged_blocks + 1, 0x1p63);
        vms_vec_push(&process->totals, sum->total);
    }
    process->sums.count = process->latest_sum_of_stack.count = 0;
    vms_map_deinit(&process->sum_of_keys);
}

static void flush_rows(struct vms_builder *builder)
{
    struct process_state *process = &builder->process;
    flush_stacks(builder);
    flush_blocks(builder);
    turn_sums_into_totals(process);
    for (size_t first = 0, count; first < process->totals.count; first += count) {
        const struct vms_total *rows = process->totals.items + first;
        size_t most = VMS_MIN(process->totals.count - first, VMS_COLUMN_ROWS);
        for (count = 1; count < most && totals_share_columns(rows, rows + count);)
            count++;
        Vms__Totals totals;
        vms_totals_encode(rows, count, &builder->columns, &totals);
        emit(builder, VMS__ELEMENT__KIND_TOTALS, &totals);
        vms_arena_reset(&builder->columns);
    }
    process->totals.count = 0;
}

void vms_builder_header(struct vms_builder *builder, const Vms__Header *header)
{
    vms__end__init(&builder->end);
    emit(builder, VMS__ELEMENT__KIND_HEADER, header);
}

void vms_builder_process(struct vms_builder *builder, const Vms__Process *process)
{
    flush_rows(builder);
    clear_process(&builder->process);
    builder->process.footprint.total = process->footprint;
    builder->process.footprint.proportional_total = process->proportional_footprint;
    builder->end.processes++;
    emit(builder, VMS__ELEMENT__KIND_PROCESS, process);
}

bool vms_builder_end(struct vms_builder *builder, struct vms_error *err)
{
    flush_rows(builder);
    Vms__End *end = &builder->end;
    end->has_processes = end->has_regions = end->has_stacks = end->has_blocks = end->has_content_bytes = true;
    emit(builder, VMS__ELEMENT__KIND_END, end);
    return vms_builder_check(builder, err);
}

void vms_builder_missing(struct vms_builder *builder, const char *what, const char *why, const char *hint)
{
    Vms__Missing missing = VMS__MISSING__INIT;
    missing.what = vms_borrow(what);
    missing.why = vms_borrow(why);
    missing.hint = vms_borrow(hint);
    emit(builder, VMS__ELEMENT__KIND_MISSING, &missing);
}

void vms_builder_region_source(struct vms_builder *builder, const char *source)
{
    Vms__RegionSource element = VMS__REGION_SOURCE__INIT;
    element.source = vms_borrow(source);
    emit(builder, VMS__ELEMENT__KIND_REGION_SOURCE, &element);
}

void vms_builder_recorder_memory(struct vms_builder *builder, uint64_t start, uint64_t end)
{
    vms_vec_push(&builder->process.recorder_memory, (struct address_range){start, end});
}

void vms_builder_region(struct vms_builder *builder, const Vms__Region *region)
{
    Vms__Region renamed;
    VMS_EACH(range, &builder->process.recorder_memory) {
        if (region->start >= range->start && region->start < range->end) {
            renamed = *region;
            renamed.type = vms_borrow("recorder");
            VMS_SET(&renamed, category, VMS__CATEGORY__SYSTEM);
            region = &renamed;
            break;
        }
    }
    builder->end.regions++;
    vms_footprint_add_region(&builder->process.footprint, region);
    emit(builder, VMS__ELEMENT__KIND_REGION, region);
}

void vms_builder_region_total(struct vms_builder *builder, const Vms__RegionTotal *total)
{
    emit(builder, VMS__ELEMENT__KIND_REGION_TOTAL, total);
}

/* `key` and `has_key` point into the message, which is identified by its encoding without them. */
static uint32_t define(struct vms_builder *builder, struct vms_interner *known, Vms__Element__KindCase kind,
                       const void *message, uint32_t *key, protobuf_c_boolean *has_key)
{
    bool added;
    *has_key = false;
    builder->packed.size = 0;
    vms_message_pack(message, &builder->packed);
    *key = vms_intern(known, builder->packed.data, builder->packed.size, &added);
    *has_key = true;
    if (added)
        emit(builder, kind, message);
    return *key;
}

uint32_t vms_builder_image(struct vms_builder *builder, const Vms__Image *image)
{
    Vms__Image copy = *image;
    return define(builder, &builder->process.images, VMS__ELEMENT__KIND_IMAGE, &copy, &copy.key, &copy.has_key);
}

uint32_t vms_builder_frame(struct vms_builder *builder, const Vms__Frame *frame)
{
    Vms__Frame copy = *frame;
    return define(builder, &builder->process.frames, VMS__ELEMENT__KIND_FRAME, &copy, &copy.key, &copy.has_key);
}

uint32_t vms_builder_thread(struct vms_builder *builder, uint64_t id, const char *name)
{
    Vms__Thread thread = VMS__THREAD__INIT;
    VMS_SET_KNOWN(&thread, id, id);
    thread.name = vms_borrow(name);
    return define(builder, &builder->process.threads, VMS__ELEMENT__KIND_THREAD, &thread, &thread.key, &thread.has_key);
}

uint32_t vms_builder_class(struct vms_builder *builder, const char *name)
{
    Vms__BlockClass type = VMS__BLOCK_CLASS__INIT;
    type.name = vms_borrow(name);
    return define(builder, &builder->process.classes, VMS__ELEMENT__KIND_BLOCK_CLASS, &type, &type.key, &type.has_key);
}

uint32_t vms_builder_stack(struct vms_builder *builder, const uint32_t *frames, size_t count, uint32_t caller)
{
    struct process_state *process = &builder->process;
    uint32_t key = ++process->stack_count;
    builder->end.stacks++;
    size_t done = 0;
    do {
        if (!process->frame_counts.count)
            process->first_pending_stack = key;
        size_t chunk = VMS_MIN(count - done, FRAMES_PER_ELEMENT - process->stack_frames.count);
        for (size_t i = 0; i < chunk; i++)
            vms_vec_push(&process->stack_frames, frames[done + i]);
        done += chunk;
        vms_vec_push(&process->frame_counts, (uint32_t)chunk);
        vms_vec_push(&process->caller_distances, caller && done == count ? key - caller : 0);
        if (process->stack_frames.count == FRAMES_PER_ELEMENT || process->frame_counts.count == VMS_COLUMN_ROWS)
            flush_stacks(builder);
    } while (done < count);
    return key;
}

static void count_in_heap(struct process_state *process, Vms__BlockKind kind, uint64_t bytes, uint64_t blocks)
{
    if (kind != VMS__BLOCK_KIND__MALLOC)
        return;
    process->heap_bytes = vms_add(process->heap_bytes, bytes);
    process->heap_blocks = vms_add(process->heap_blocks, blocks);
}

static struct block_sum *sum_for(struct process_state *process, const struct vms_block *block)
{
    while (process->latest_sum_of_stack.count <= block->stack)
        vms_vec_push(&process->latest_sum_of_stack, 0);
    uint32_t *latest = &process->latest_sum_of_stack.items[block->stack];
    struct block_sum *sum = *latest ? &process->sums.items[*latest - 1] : NULL;
    if (sum && sum->total.block_class == block->block_class && sum->total.leak == block->leak &&
        sum->total.kind == block->kind)
        return sum;
    /* Class keys stay far below 2^28: each takes memory of its own. */
    uint64_t keys =
        block->stack | (uint64_t)block->block_class << 32 | (uint64_t)block->leak << 60 | (uint64_t)block->kind << 62;
    uint64_t *row = vms_map_at(&process->sum_of_keys, keys);
    if (!*row) {
        struct vms_total empty = {
            .stack = block->stack, .block_class = block->block_class, .kind = block->kind, .leak = block->leak};
        vms_vec_push(&process->sums, (struct block_sum){.total = empty});
        *row = process->sums.count;
    }
    *latest = (uint32_t)*row;
    return &process->sums.items[*row - 1];
}

static void add_to_totals(struct vms_builder *builder, const struct vms_block *block)
{
    struct process_state *process = &builder->process;
    struct block_sum *sum = sum_for(process, block);
    struct vms_total share = vms_block_total(block);
    sum->total.bytes += share.bytes;
    sum->total.count += share.count;
    sum->total.variance += share.variance;
    if (block->age_ns != VMS_UNKNOWN) {
        sum->age_ns += (double)block->age_ns * (double)share.count;
        sum->aged_blocks += share.count;
    }
    count_in_heap(process, block->kind, share.bytes, share.count);
    if (builder->kept_sizes && block->kind == VMS__BLOCK_KIND__MALLOC)
        vms_size_sums_add(&process->sizes, block->size, &share);
    vms_footprint_add_block(&process->footprint, block);
}

void vms_builder_omit_blocks(struct vms_builder *builder, const char *why, const char *hint)
{
    builder->why_no_blocks = why;
    builder->hint_for_blocks = hint;
}

void vms_builder_keep_sizes(struct vms_builder *builder, struct vms_map *kept)
{
    builder->kept_sizes = kept;
}

void vms_builder_size(struct vms_builder *builder, uint64_t size, uint64_t count)
{
    if (builder->kept_sizes)
        vms_size_sums_add(&builder->process.sizes, size, &(struct vms_total){.bytes = size * count, .count = count});
}

/* An element must fit in a batch even if every value takes its longest varint. */
static size_t blocks_per_element(void)
{
    enum { FRAMING = 1024 };
    size_t longest_row = 0;
    VMS_EACH_BLOCK_COLUMN(column) {
        longest_row += (column->width * 8 + 6) / 7;
    }
    return VMS_MIN(VMS_COLUMN_ROWS, (VMS_BATCH_LIMIT - FRAMING) / longest_row);
}

static bool blocks_share_columns(const struct vms_block *a, const struct vms_block *b)
{
    VMS_EACH_BLOCK_COLUMN(column) {
        if (column->encoding == VMS_AS_DELTA && vms_block_has(a, column) != vms_block_has(b, column))
            return false;
    }
    return a->kind == b->kind;
}

void vms_builder_block(struct vms_builder *builder, const struct vms_block *block)
{
    struct process_state *process = &builder->process;
    add_to_totals(builder, block);
    if (builder->why_no_blocks) {
        if (!process->omitted_blocks)
            vms_builder_missing(builder, "blocks", builder->why_no_blocks, builder->hint_for_blocks);
        process->omitted_blocks = true;
        return;
    }
    if (process->blocks.count &&
        (process->blocks.count == blocks_per_element() || !blocks_share_columns(process->blocks.items, block)))
        flush_blocks(builder);
    vms_vec_push(&process->blocks, *block);
}

void vms_builder_total(struct vms_builder *builder, const struct vms_total *total)
{
    vms_vec_push(&builder->process.totals, *total);
    count_in_heap(&builder->process, total->kind, total->bytes, total->count);
}

void vms_builder_paused(struct vms_builder *builder, uint64_t ns)
{
    builder->process.paused_ns += ns;
}

static void flush_sizes(struct vms_builder *builder, const Vms__Heap *heap)
{
    if (!builder->process.sizes.rows.count)
        return;
    Vms__SizeTotals totals;
    vms_size_sums_encode(&builder->process.sizes, heap, builder->kept_sizes, &builder->columns, &totals);
    emit(builder, VMS__ELEMENT__KIND_SIZE_TOTALS, &totals);
    vms_arena_reset(&builder->columns);
}

void vms_builder_heap(struct vms_builder *builder, const Vms__Heap *heap)
{
    flush_rows(builder);
    Vms__Heap whole = *heap;
    if (!whole.has_bytes) {
        VMS_SET_KNOWN(&whole, bytes, builder->process.heap_bytes);
        if (!whole.has_blocks)
            VMS_SET_KNOWN(&whole, blocks, builder->process.heap_blocks);
    }
    flush_sizes(builder, &whole);
    Vms__FootprintParts parts, shares;
    if (vms_footprint_explain_share(&builder->process.footprint, &whole, &shares))
        whole.proportional_parts = &shares;
    if (vms_footprint_explain(&builder->process.footprint, &whole, &parts)) {
        whole.footprint_parts = &parts;
        /* An allocator's own count includes free pages that it has given back or never touched. */
        if (whole.has_extra_bytes)
            whole.extra_bytes = VMS_MIN(whole.extra_bytes, parts.slack);
    }
    if (builder->process.paused_ns)
        VMS_SET(&whole, paused_ns, builder->process.paused_ns);
    emit(builder, VMS__ELEMENT__KIND_HEAP, &whole);
}

void vms_builder_contents(struct vms_builder *builder, uint64_t address, uint64_t offset, const void *data, size_t size)
{
    flush_blocks(builder);
    builder->end.content_bytes += size;
    size_t done = 0;
    do {
        Vms__Contents contents = VMS__CONTENTS__INIT;
        size_t chunk = VMS_MIN(size - done, CONTENTS_PER_ELEMENT);
        VMS_SET(&contents, address, address);
        contents.offset = offset + done;
        contents.has_offset = contents.offset != 0;
        VMS_SET(&contents, data, ((ProtobufCBinaryData){chunk, (uint8_t *)data + done}));
        emit(builder, VMS__ELEMENT__KIND_CONTENTS, &contents);
        done += chunk;
    } while (done < size);
}

void vms_builder_pages(struct vms_builder *builder, uint64_t address, const uint8_t *states, size_t count)
{
    Vms__Pages pages = VMS__PAGES__INIT;
    VMS_SET(&pages, address, address);
    VMS_SET(&pages, states, ((ProtobufCBinaryData){count, (uint8_t *)states}));
    emit(builder, VMS__ELEMENT__KIND_PAGES, &pages);
}
