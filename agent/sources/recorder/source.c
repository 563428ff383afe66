#include "agent/sources/recorder/source.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "agent/broker/table.h"
#include "agent/capture/objects.h"
#include "agent/capture/state.h"
#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/recorder/keeper/namespaces.h"
#include "agent/sources/recorder/absence.h"
#include "agent/sources/recorder/earlier_blocks.h"
#include "agent/sources/recorder/stack_keys.h"
#include "common/base/file.h"
#include "common/base/units.h"

#define LARGER_TABLE "start it with a larger VMSNAP_TABLE_MIB, and without limits on its address space or file size"

#define OWN_MALLOC "the executable has its own malloc built in, which the recorder cannot see"
#define OWN_MALLOC_HINT "link its allocator as a shared library, or use the system's"
#define LONGEST_START_NS (10 * VMS_SECOND)
#define NAP_NS (2 * VMS_MILLISECOND)

enum { AGE_BITS = 5, CHECK_EVERY = 1 << 16 };

bool vms_recorder_is_recording(const Vms__Process *process)
{
    struct vms_table_mapping table_mapping;
    return vms_recorder_find_table_mapping((pid_t)process->pid, &table_mapping) || errno == EINPROGRESS;
}

bool vms_recorder_is_attached(const Vms__Process *process)
{
    struct vms_table_mapping table_mapping = {0};
    vms_recorder_find_table_mapping((pid_t)process->pid, &table_mapping);
    return table_mapping.is_attached;
}

static bool is_starting(int fd)
{
    VMS_SCOPED(vms_table_view_deinit) struct vms_table_view view = {0};
    struct vms_error why = {0};
    return !vms_table_view_init(&view, fd, &why) && why.code == VMS_ERR_BUSY;
}

/* It waits here, since a search for leaks stops the process before the capture. */
static void await_start(pid_t pid, int fd)
{
    struct vms_table_mapping table_mapping;
    uint64_t deadline = vms_monotonic_ns() + LONGEST_START_NS;
    while (is_starting(fd) && vms_monotonic_ns() < deadline && vms_recorder_find_table_mapping(pid, &table_mapping))
        vms_sleep_ns(NAP_NS);
}

static bool open_table(const struct vms_capture *capture, void **handles, struct vms_error *why)
{
    pid_t pid = (pid_t)capture->process->pid;
    struct vms_table_mapping table_mapping;
    if (!vms_recorder_await_table_mapping(pid, &table_mapping)) {
        if (errno != ENOENT && errno != EINPROGRESS)
            return vms_fail_errno(why, "look for", "its recorder");
        return !vms_recorder_has_failed(pid, why) && vms_recorder_explain_absence(pid, why);
    }
    int fd;
    if (!vms_table_open(pid, &table_mapping, &fd, why))
        return false;
    await_start(pid, fd);
    struct vms_recording *recording = *handles = vms_alloc(1, sizeof *recording);
    *recording = (struct vms_recording){.table = fd, .pid = pid};
    recording->has_clock_offset = vms_namespaces_clock_offset(pid, &recording->clock_offset_ns);
    return true;
}

static void close_table(void *handles)
{
    vms_close(&((struct vms_recording *)handles)->table);
    free(handles);
}

/* Only the leading bits are kept, so that the ages of neighbouring blocks are mostly equal and cost no space. */
static uint64_t coarse_age_ns(uint32_t now, uint32_t birth)
{
    uint32_t ticks = now - birth;
    if (ticks >> AGE_BITS) {
        int dropped = 32 - __builtin_clz(ticks) - AGE_BITS;
        ticks = ticks >> dropped << dropped;
    }
    return ticks * VMS_TABLE_TICK_NS;
}

/* How the instant's records become a snapshot's blocks. */
struct listing {
    struct vms_capture *capture;
    const struct vms_table_copy *table_copy;
    const uint32_t *stack_keys;
    uint32_t *thread_keys;
    uint64_t sample_interval;
    uint64_t stackless_blocks, earlier_blocks, inherited_bytes;
};

static void define_threads(struct listing *listing, const vms_live_blocks *blocks)
{
    VMS_EACH(block, blocks) {
        if (block->thread && !listing->thread_keys[block->thread]) {
            const struct vms_live_thread *thread = &listing->table_copy->threads.items[block->thread];
            listing->thread_keys[block->thread] =
                vms_builder_thread(listing->capture->builder, thread->id, thread->name);
        }
    }
}

static uint64_t sample_weight(uint64_t size, uint64_t interval)
{
    double chance = -expm1(-(double)vms_table_sample_cost(size) / (double)interval);
    return (uint64_t)llround((double)VMS_MAX(size, 1) / chance);
}

static bool write_blocks(struct listing *listing, Vms__BlockKind kind, struct vms_total *sum, struct vms_error *err)
{
    bool is_heap = kind == VMS__BLOCK_KIND__MALLOC;
    const vms_live_blocks *blocks = is_heap ? &listing->table_copy->blocks : &listing->table_copy->mappings;
    define_threads(listing, blocks);
    for (size_t i = 0; i < blocks->count; i++) {
        const struct vms_live_block *live = &blocks->items[i];
        struct vms_block block = vms_new_block(vms_live_address(live), vms_live_size(live));
        block.age_ns = live->is_earlier ? VMS_UNKNOWN : coarse_age_ns(listing->table_copy->tick, live->tick);
        block.stack = listing->stack_keys[live->stack];
        block.thread = listing->thread_keys[live->thread];
        block.kind = kind;
        if (is_heap && listing->sample_interval)
            block.weight = sample_weight(block.size, listing->sample_interval);
        struct vms_total share = vms_block_total(&block);
        if (__builtin_add_overflow(sum->bytes, share.bytes, &sum->bytes))
            return vms_table_corrupt(err, "its blocks are larger than any memory");
        if (is_heap)
            block.block_class = vms_capture_class_of_block(listing->capture, block.address, block.size);
        sum->count += share.count;
        sum->variance += share.variance;
        if (is_heap && live->thread && listing->table_copy->threads.items[live->thread].inherited)
            listing->inherited_bytes += share.bytes;
        listing->stackless_blocks += !block.stack && !live->is_earlier;
        listing->earlier_blocks += live->is_earlier;
        vms_capture_block(listing->capture, &block);
        if (i % CHECK_EVERY == 0 && !vms_builder_check(listing->capture->builder, err))
            return false;
    }
    return true;
}

static void report_count(struct vms_builder *builder, const char *what, uint64_t count, const char *fate,
                         const char *hint)
{
    if (!count)
        return;
    VMS_AUTO_FREE char *why = vms_format("%s %s", vms_count_label(count).text, fate);
    vms_builder_missing(builder, what, why, hint);
}

static void report_earlier_blocks(struct vms_builder *builder, const struct vms_earlier_blocks *earlier, uint64_t count)
{
    static const char from_start[] = "start it with `vmagent run -- PROGRAM` to record every block";
    report_count(builder, "earlier stacks", count, "blocks are from before the attach, and have no stack or age",
                 "growth shows in the blocks that have them; compare two snapshots with `vmclient diff`");
    vms_builder_missing(builder, "peak", "the recording began after the process did", from_start);
    if (earlier->why_lacking.code) {
        VMS_AUTO_FREE char *why =
            vms_format("blocks from before the attach are left out: %s", earlier->why_lacking.message);
        vms_builder_missing(builder, "blocks", why, from_start);
    } else if (earlier->is_unsteady) {
        vms_builder_missing(builder, "blocks of one instant",
                            "the heap kept changing while it was walked, so the figures of the blocks from before the "
                            "attach may be too high or too low",
                            "use `vmclient take --find-leaks`, which pauses it");
    } else if (earlier->may_have_freed_ones) {
        vms_builder_missing(
            builder, "freed blocks",
            "some of the allocator's free blocks were not found, and count as blocks from before the attach",
            from_start);
    }
}

static void report_gaps(struct vms_builder *builder, struct vms_table *table, const struct listing *listing,
                        bool any_cut)
{
    if (listing->sample_interval) {
        VMS_AUTO_FREE char *why = vms_format("the heap is sampled once in %s, so its figures are estimates",
                                             vms_size_label(listing->sample_interval).text);
        vms_builder_missing(builder, "exact figures", why,
                            atomic_load(&table->flags) & VMS_TABLE_ATTACHED
                                ? "detach, and attach without --sample to record every block"
                                : "run the program without --sample to record every block");
    }
    uint32_t flags = atomic_load(&table->flags);
    if (flags & VMS_TABLE_FORKED && !(flags & VMS_TABLE_ATTACHED))
        vms_builder_missing(builder, "inherited blocks",
                            "the blocks from before the process was forked could not be copied, and are left out",
                            "take a snapshot of its parent, which allocated them");
    if (flags & VMS_TABLE_BYPASSED && listing->table_copy->blocks.count)
        vms_builder_missing(builder, "blocks", OWN_MALLOC ", so only the blocks of shared allocators are listed",
                            OWN_MALLOC_HINT);
    else if (flags & VMS_TABLE_UNSEEN_CALLS)
        vms_builder_missing(
            builder, "blocks",
            "the program can reach its allocator past the recorder, so live blocks may be left out "
            "and freed ones listed",
            "allocate and free through malloc, free and the other functions that docs/recorder.md lists");
    report_count(builder, "blocks", atomic_load(&table->dropped_blocks),
                 "allocations were not recorded, because the recorder's table was full", LARGER_TABLE);
    report_count(builder, "blocks", atomic_load(&table->nested_calls),
                 "calls to allocate, free or map were not recorded, because they interrupted the recorder",
                 "do not allocate or free in signal handlers");
    report_count(builder, "mappings", atomic_load(&table->lost_mapping_calls),
                 "changes of mappings were not recorded, because a thread was suspended inside the recorder",
                 "compare them with `vmclient regions`");
    if (flags & VMS_TABLE_UNSEEN_MAPPINGS)
        vms_builder_missing(builder, "mappings", "those of libraries that were opened with dlmopen are not recorded",
                            "compare them with `vmclient regions`");
    report_count(builder, "stacks", listing->stackless_blocks,
                 "blocks have no stack, because the recorder's table was full", LARGER_TABLE);
    report_count(builder, "stacks", any_cut ? VMS_TABLE_DEEPEST_STACK : 0,
                 "frames is the most that a stack keeps, and some were cut", "those end in [deeper frames cut]");
}

static const char *why_partial(struct vms_table *table, const struct vms_earlier_blocks *earlier)
{
    if (table->sample_interval)
        return "only a sample of the blocks is recorded";
    if (earlier) /* the walk finds whatever the table lacks */
        return earlier->why_lacking.code ? "the blocks from before the attach are not all known" : NULL;
    if (atomic_load(&table->flags) & VMS_TABLE_FORKED)
        return "the blocks from before its fork are not recorded";
    bool unseen = atomic_load(&table->flags) & VMS_TABLE_UNSEEN_CALLS;
    return unseen || atomic_load(&table->dropped_blocks) || atomic_load(&table->nested_calls)
               ? "some blocks are not recorded"
               : NULL;
}

static void scan_for_leaks(struct vms_capture *capture, struct vms_table *table,
                           const struct vms_table_copy *table_copy, const struct vms_earlier_blocks *earlier)
{
    if (vms_capture_seeks_leaks(capture)) {
        VMS_EACH(block, &table_copy->blocks)
            vms_capture_list_block(capture, vms_live_address(block), vms_live_size(block));
        VMS_EACH(mapping, &table_copy->mappings)
            vms_capture_list_root(capture, vms_live_address(mapping), vms_live_size(mapping));
    }
    vms_capture_scan(capture, why_partial(table, earlier));
}

/* A sample lacks most of those blocks, but has few enough to follow every pointer. */
static void expect_classes(struct vms_capture *capture, const struct vms_table_copy *table_copy, bool is_sample)
{
    if (is_sample) {
        vms_capture_expect_classes(capture, 0, UINT64_MAX);
        return;
    }
    VMS_EACH(block, &table_copy->blocks)
        if (vms_block_may_hold_classes(vms_live_size(block)))
            vms_capture_expect_classes(capture, vms_live_address(block), vms_live_size(block));
}

static void report_unknown_heap(struct vms_capture *capture, Vms__Heap *heap)
{
    vms_builder_missing(capture->builder, "heap", OWN_MALLOC "; its memory shows as raw mappings", OWN_MALLOC_HINT);
    heap->blocks = heap->bytes = heap->peak_bytes = VMS_UNKNOWN;
}

static void forgo_leaks(struct vms_capture *capture)
{
    if (!vms_capture_seeks_leaks(capture))
        return;
    vms_leak_search_resume(capture);
    vms_builder_missing(capture->builder, "leaks", OWN_MALLOC, OWN_MALLOC_HINT);
}

/* `earlier` is NULL unless the process was attached to. */
static bool write_heap(struct vms_capture *capture, struct vms_table_view *view,
                       const struct vms_table_copy *table_copy, const struct vms_earlier_blocks *earlier,
                       struct vms_error *err)
{
    VMS_SCOPED(vms_stack_keys_deinit) struct vms_stack_keys stacks = {0};
    uint64_t interval = *(volatile uint64_t *)&view->table->sample_interval;
    if (interval > VMS_TABLE_LONGEST_INTERVAL)
        return vms_table_corrupt(err, "its header is overwritten");
    bool is_bypassed = atomic_load(&view->table->flags) & VMS_TABLE_BYPASSED;
    is_bypassed ? forgo_leaks(capture) : scan_for_leaks(capture, view->table, table_copy, earlier);
    if (!vms_stack_keys_init(&stacks, capture, view, table_copy, err))
        return false;
    VMS_AUTO_FREE uint32_t *thread_keys = vms_alloc(table_copy->threads.count + 1, sizeof *thread_keys);
    struct listing listing = {capture, table_copy, stacks.keys, thread_keys, interval, 0, 0, 0};
    struct vms_total blocks = {0}, mappings = {0};
    expect_classes(capture, table_copy, interval != 0);
    if (!write_blocks(&listing, VMS__BLOCK_KIND__MALLOC, &blocks, err) ||
        !write_blocks(&listing, VMS__BLOCK_KIND__MAPPING, &mappings, err))
        return false;
    report_gaps(capture->builder, view->table, &listing, stacks.any_cut);
    if (earlier)
        report_earlier_blocks(capture->builder, earlier, listing.earlier_blocks);

    Vms__Heap heap = VMS__HEAP__INIT;
    heap.source = (char *)vms_recorder_source.name;
    VMS_SET(&heap, blocks, blocks.count);
    VMS_SET(&heap, bytes, blocks.bytes);
    if (!earlier)
        VMS_SET(&heap, peak_bytes, VMS_MAX(table_copy->peak_bytes, blocks.bytes));
    VMS_SET(&heap, mapping_bytes, mappings.bytes);
    if (listing.inherited_bytes)
        VMS_SET(&heap, inherited_bytes, listing.inherited_bytes);
    if (is_bypassed && !blocks.count) {
        report_unknown_heap(capture, &heap);
    } else if (interval) {
        VMS_SET(&heap, sample_interval, interval);
        /* One sample more, so that a heap without any does not pass for exactly empty. */
        VMS_SET(&heap, variance, blocks.variance + (double)interval * (double)interval);
    }
    VMS_SET(&heap, recorder_bytes, vms_add(view->resident_bytes, atomic_load(&view->table->private_bytes)));
    VMS_SET(&heap, classes_sought, capture->target && vms_target_can_read(capture->target, &(struct vms_error){0}));
    vms_builder_heap(capture->builder, &heap);
    return true;
}

static struct vms_table_clock clock_of(const struct vms_recording *recording, const struct vms_table *table)
{
    int64_t at_start = *(const volatile int64_t *)&table->clock_offset_ns, ours = 0;
    int64_t theirs = recording->has_clock_offset ? recording->clock_offset_ns : at_start;
    vms_namespaces_clock_offset(getpid(), &ours);
    return (struct vms_table_clock){(uint64_t)theirs - (uint64_t)ours, vms_table_clock_shift(at_start)};
}

/* The library knows only the ids of its own pid namespace, and nobody remembers ours for a thread that has ended. */
static void translate_thread_ids(pid_t pid, struct vms_table_copy *table_copy)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map ours = {0};
    bool any_inherited = false;
    VMS_EACH(thread, &table_copy->threads)
        any_inherited |= thread->inherited;
    if (!pid || !vms_namespaces_thread_ids(pid, any_inherited, &ours))
        return;
    VMS_EACH(thread, &table_copy->threads) {
        uint64_t id = vms_map_get(&ours, thread->id);
        thread->id = id ? id : VMS_UNKNOWN;
    }
}

/* In a sample, a block from before cannot be told from one that was passed over. */
static bool copy_attached(struct vms_table_copy *table_copy, struct vms_table_view *view, struct vms_capture *capture,
                          struct vms_earlier_blocks *earlier, struct vms_error *err)
{
    const char *why = atomic_load(&view->table->flags) & VMS_TABLE_BYPASSED ? OWN_MALLOC
                      : view->table->sample_interval                        ? "they cannot be joined to a sample"
                                                                            : NULL;
    if (!why)
        return vms_table_copy_read_joined(table_copy, view, capture, earlier, err);
    vms_fail(&earlier->why_lacking, VMS_ERR_UNSUPPORTED, "", "%s", why);
    return vms_table_copy_read(table_copy, view, err);
}

static enum vms_outcome capture_heap(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    const struct vms_recording *recording = handles;
    VMS_SCOPED(vms_table_view_deinit) struct vms_table_view view = {0};
    if (!vms_table_view_init(&view, recording->table, why))
        return why->code == VMS_ERR_SNAPSHOT_FAILED ? VMS_FAILED : VMS_UNAVAILABLE;
    view.clock = clock_of(recording, view.table);
    uint32_t flags = atomic_load(&view.table->flags);
    if (flags & VMS_TABLE_STOPPED) {
        vms_error_set(
            why, VMS_ERR_UNSUPPORTED, VMS_FILTER_HINT,
            "its recording has stopped, since a seccomp filter forbids a system call that the recorder needs");
        return VMS_UNAVAILABLE;
    }
    VMS_SCOPED(vms_table_copy_deinit) struct vms_table_copy table_copy = {0};
    struct vms_earlier_blocks earlier = {0};
    bool is_attached = flags & VMS_TABLE_ATTACHED && recording->pid;
    if (!(flags & VMS_TABLE_DETACHED) && !(is_attached ? copy_attached(&table_copy, &view, capture, &earlier, why)
                                                       : vms_table_copy_read(&table_copy, &view, why)))
        return VMS_FAILED;
    /* The records went out of date at that moment, which may have been during the copy. */
    if (atomic_load(&view.table->flags) & VMS_TABLE_DETACHED) {
        vms_error_set(why, VMS_ERR_UNSUPPORTED, "record it again with `vmclient attach PROCESS`",
                      "it has been detached");
        return VMS_UNAVAILABLE;
    }
    translate_thread_ids(recording->pid, &table_copy);
    /* Such a malloc may only wrap the system's, whose heap the next source can walk. */
    if (flags & VMS_TABLE_BYPASSED && !table_copy.mappings.count) {
        vms_error_set(why, VMS_ERR_UNSUPPORTED, OWN_MALLOC_HINT, OWN_MALLOC);
        return VMS_UNAVAILABLE;
    }
    return write_heap(capture, &view, &table_copy, is_attached ? &earlier : NULL, why) ? VMS_CAPTURED : VMS_FAILED;
}

const struct vms_source vms_recorder_source = {
    .name = "recorder",
    .has_stacks = true,
    .can_be_scanned = true,
    .open = open_table,
    .capture = capture_heap,
    .close = close_table,
};
