/* The search for leaks: it holds the process still while a heap source lists its blocks and the memory is read. */
#include "agent/capture/state.h"

#include "agent/capture/call_chain.h"
#include "agent/capture/roots.h"
#include "agent/capture/tool_marks.h"
#include "agent/inspect/allocators/allocators.h"
#include "agent/inspect/graph/scan.h"

#define LONGEST_PAUSE (60 * VMS_SECOND)
#define LONGEST_SETTLING (250 * VMS_MILLISECOND)
#define SETTLING_STEP (VMS_MILLISECOND / 50)

struct vms_leak_search {
    struct vms_threads *threads; /* until the process runs again */
    struct vms_call_chains chains;
    uint64_t paused_at;
    bool unsettled; /* a thread was stopped where it may have been allocating */
    struct vms_leak_scan scan;
    vms_spans listed_roots;
    const char *why_pointers_are_hidden; /* or NULL */
    size_t last_marked;
    bool uses_tool;
    struct vms_tool_marks tool_marks;
    const char *why_partial; /* or NULL */
    struct vms_error why;    /* nothing is marked */
};

void vms_leak_search_begin(struct vms_capture *capture)
{
    struct vms_leak_search *search = capture->state->leaks = vms_alloc(1, sizeof *search);
    if (!vms_target_can_read(capture->target, &search->why))
        return;
    vms_threads_attach(capture->target, &search->threads, &search->why);
}

void vms_leak_search_destroy(struct vms_leak_search *search)
{
    if (!search)
        return;
    vms_threads_destroy(search->threads);
    vms_call_chains_deinit(&search->chains);
    vms_leak_scan_deinit(&search->scan);
    vms_vec_deinit(&search->listed_roots);
    vms_tool_marks_deinit(&search->tool_marks);
    free(search);
}

static bool may_be_allocating(const struct vms_capture_state *state, const struct vms_registers *registers)
{
    /* The recorder wraps an allocator's calls, and both call these two. */
    static const char *const involved[] = {"libvmsnap-recorder", "libc.so", "[vdso]", NULL};
    const struct vms_captured_image *image = registers->waits ? NULL : vms_loaded_image(state, registers->pc);
    const char *path = image ? image->code.path : NULL;
    return path && (vms_allocator_of_library(path) || vms_is_among_libraries(path, involved));
}

/* Halfway through a call of the allocator, a block can be neither free nor pointed to. Returns whether any thread
 * may be there, and lets those run on if asked to. */
static bool find_allocating_threads(struct vms_capture_state *state, bool release)
{
    struct vms_threads *threads = state->leaks->threads;
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    bool found = false;
    vms_threads_list(threads, &ids);
    VMS_EACH(id, &ids) {
        struct vms_registers registers = {0};
        if (vms_threads_registers(threads, *id, &registers) && may_be_allocating(state, &registers)) {
            if (release)
                vms_threads_resume(threads, *id);
            found = true;
        }
    }
    return found;
}

bool vms_leak_search_pause(struct vms_capture *capture)
{
    struct vms_leak_search *search = capture->state->leaks;
    if (search->threads)
        vms_call_chains_init(&search->chains, capture);
    search->paused_at = vms_monotonic_ns();
    while (search->threads && vms_threads_stop_all(search->threads, &search->why)) {
        uint64_t elapsed = vms_monotonic_ns() - search->paused_at;
        bool has_time = elapsed < LONGEST_SETTLING;
        search->unsettled = find_allocating_threads(capture->state, has_time);
        if (!search->unsettled || !has_time)
            return true;
        /* The steps grow, in case the threads have to wait for a CPU. */
        vms_threads_wait_until(search->threads, vms_monotonic_ns() + SETTLING_STEP + elapsed / 64);
    }
    return false;
}

void vms_leak_search_resume(struct vms_capture *capture)
{
    struct vms_leak_search *search = capture->state->leaks;
    if (!search->threads)
        return;
    vms_threads_destroy(search->threads);
    search->threads = NULL;
    vms_builder_paused(capture->builder, vms_monotonic_ns() - search->paused_at);
}

struct vms_builder *vms_leak_search_listen(struct vms_capture *capture)
{
    return vms_tool_marks_listen(&capture->state->leaks->tool_marks, capture->builder, capture->process);
}

void vms_leak_search_adopt_marks(struct vms_leak_search *search)
{
    search->uses_tool = true;
}

void vms_leak_search_report_marks(const struct vms_leak_search *search)
{
    if (search->uses_tool)
        vms_tool_marks_report(&search->tool_marks, search->why_partial);
}

const struct vms_error *vms_leak_search_failure(const struct vms_leak_search *search)
{
    return search->why.code ? &search->why : NULL;
}

Vms__LeakState vms_leak_search_state(struct vms_leak_search *search, uint64_t address)
{
    if (search->uses_tool)
        return vms_tool_marks_give(&search->tool_marks, address);
    return vms_leak_scan_state(&search->scan, address, &search->last_marked);
}

bool vms_capture_seeks_leaks(const struct vms_capture *capture)
{
    return capture->state->leaks && capture->state->leaks->threads;
}

void vms_capture_list_block(struct vms_capture *capture, uint64_t address, uint64_t size)
{
    if (vms_capture_seeks_leaks(capture))
        vms_leak_scan_add_block(&capture->state->leaks->scan, address, size);
}

void vms_capture_list_root(struct vms_capture *capture, uint64_t address, uint64_t size)
{
    if (vms_capture_seeks_leaks(capture))
        vms_spans_add(&capture->state->leaks->listed_roots, address, address + size);
}

typedef VMS_VEC(struct vms_stopped_thread) stopped_threads;

static bool examine_threads(struct vms_leak_search *search, stopped_threads *threads)
{
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    vms_threads_list(search->threads, &ids);
    VMS_EACH(id, &ids) {
        struct vms_registers registers = {0};
        if (!vms_threads_registers(search->threads, *id, &registers))
            return vms_fail(&search->why, VMS_ERR_UNSUPPORTED, "only 64-bit programs can be searched",
                            "the registers of a thread cannot be read");
        bool is_unbroken = vms_call_chain_is_unbroken(&search->chains, *id, &registers);
        vms_vec_push(threads, (struct vms_stopped_thread){*id, registers, is_unbroken});
    }
    return true;
}

static void roots_deinit(struct vms_roots *roots)
{
    vms_vec_deinit(&roots->roots);
    vms_vec_deinit(&roots->written);
    vms_buffer_deinit(&roots->values);
}

static void add_registers(struct vms_buffer *values, const struct vms_registers *registers)
{
    vms_buffer_append(values, registers->general, registers->general_count * sizeof *registers->general);
    vms_buffer_append(values, &registers->sp, sizeof registers->sp);
    vms_buffer_append(values, &registers->thread_pointer, sizeof registers->thread_pointer);
}

static bool read_pointers(struct vms_capture *capture, bool partial)
{
    struct vms_leak_search *search = capture->state->leaks;
    struct vms_target *target = capture->target;
    VMS_AUTO_VEC stopped_threads threads = {0};
    VMS_SCOPED(roots_deinit) struct vms_roots found = {0};
    vms_leak_scan_sort(&search->scan);
    if (!examine_threads(search, &threads))
        return false;
    struct vms_root_clues clues = {threads.items, threads.count, &search->scan.blocks, partial,
                                   capture->process->recorded};
    if (!vms_target_roots(target, &clues, &found, &search->why))
        return false;
    search->why_pointers_are_hidden = found.why_some_are_hidden;
    search->scan.blocks_may_adjoin = found.blocks_may_adjoin;
    VMS_EACH(thread, &threads)
        add_registers(&found.values, &thread->registers);
    vms_threads_kept_values(search->threads, &found.values);
    vms_spans_tidy(&found.written);
    vms_spans_tidy(&found.roots);
    vms_spans_remove(&found.roots, &search->scan.blocks);
    VMS_EACH(root, &search->listed_roots)
        vms_vec_push(&found.roots, *root);
    vms_spans_tidy(&found.roots);

    struct vms_scan_memory memory = {target, &found.written, search->paused_at + LONGEST_PAUSE};
    return vms_leak_scan_read(&search->scan, &memory, &found.roots, &found.values) ||
           vms_fail(&search->why, VMS_ERR_TIMED_OUT, "search a smaller instance, or one that is not swapped out",
                    "reading its memory would have paused it for more than %s", vms_duration_label(LONGEST_PAUSE).text);
}

static void report_unseen_pointers(struct vms_builder *builder, const char *cause)
{
    VMS_AUTO_FREE char *why = vms_format("%s, so blocks that are in use may count as lost", cause);
    vms_builder_missing(builder, "some pointers", why, "check the lost blocks against the code that holds them");
}

static void report_doubts(struct vms_builder *builder, const struct vms_leak_search *search, const char *why_partial)
{
    const struct vms_leak_scan *scan = &search->scan;
    if (search->unsettled)
        vms_builder_missing(builder, "some pointers",
                            "a thread would not leave the allocator or the C library, so blocks that it was handling "
                            "may count as lost",
                            "search again, and trust what is lost both times");
    if (why_partial) {
        VMS_AUTO_FREE char *why =
            vms_format("%s, so the rest of the allocator's memory counts as a root, which may hide leaks", why_partial);
        vms_builder_missing(builder, "some leaks", why, "search a process whose blocks are all known");
    }
    if (scan->unreadable_bytes) {
        VMS_AUTO_FREE char *cause = vms_format("%s could not be read", vms_size_label(scan->unreadable_bytes).text);
        report_unseen_pointers(builder, cause);
    }
}

void vms_capture_scan(struct vms_capture *capture, const char *why_partial)
{
    struct vms_leak_search *search = capture->state->leaks;
    if (search)
        search->why_partial = why_partial;
    if (!search || !search->threads)
        return;
    bool was_read = read_pointers(capture, why_partial != NULL);
    vms_leak_search_resume(capture);
    if (!was_read)
        return;
    if (vms_leak_scan_mark(&search->scan) && search->why_pointers_are_hidden)
        report_unseen_pointers(capture->builder, search->why_pointers_are_hidden);
    report_doubts(capture->builder, search, why_partial);
}
