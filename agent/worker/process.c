#include "agent/worker/process.h"

#include <inttypes.h>

#include "agent/capture/state.h"
#include "agent/platform/privileges.h"
#include "agent/sources/recorder/source.h"
#include "agent/sources/sources.h"
#include "agent/worker/advice.h"
#include "common/base/text.h"

struct candidate {
    const struct vms_source *source;
    void *handles;
    bool opened, tried;
    struct vms_error why; /* it is unavailable */
};

struct source_list {
    VMS_VEC(struct candidate) candidates;
    const struct vms_source *used;
    struct vms_source_trial *trial; /* if this is the list that it replaces */
};

static void open_source(struct source_list *list, const struct vms_capture *capture, const struct vms_source *source)
{
    struct candidate candidate = {.source = source};
    candidate.opened = !source->open || source->open(capture, &candidate.handles, &candidate.why);
    vms_vec_push(&list->candidates, candidate);
}

static void open_sources(struct source_list *list, const struct vms_capture *capture,
                         const struct vms_source *const *sources, const struct vms_capture_options *options)
{
    if (options->trial && options->trial->replaced == sources) {
        list->trial = options->trial;
        open_source(list, capture, options->trial->source);
        return;
    }
    bool avoid_pauses = options->avoid_pauses && sources == vms_region_sources;
    for (int put_off = 0; put_off <= 1; put_off++)
        for (const struct vms_source *const *source = sources; *source; source++)
            if ((avoid_pauses && (*source)->pauses_target) == put_off)
                open_source(list, capture, *source);
}

static void close_source_list(struct source_list *list)
{
    if (list->trial) {
        list->trial->was_used = list->used != NULL;
        list->trial->why = list->candidates.items[0].why;
    }
    VMS_EACH(candidate, &list->candidates) {
        if (candidate->opened && candidate->source->close)
            candidate->source->close(candidate->handles);
    }
    vms_vec_deinit(&list->candidates);
}

/* Tries each source that has not been tried, until one captures. False if one fails the snapshot. */
static bool try_sources(struct source_list *list, struct vms_capture *capture, bool for_scan, struct vms_error *err)
{
    VMS_EACH(candidate, &list->candidates) {
        if (!candidate->opened || candidate->tried || (for_scan && !candidate->source->can_be_scanned))
            continue;
        candidate->tried = true;
        enum vms_outcome outcome = candidate->source->capture(capture, candidate->handles, &candidate->why);
        if (outcome == VMS_FAILED) {
            *err = candidate->why;
            return false;
        }
        if (outcome == VMS_CAPTURED) {
            list->used = candidate->source;
            break;
        }
    }
    return vms_builder_check(capture->builder, err);
}

/* Gives the reasons of the sources that were passed over, and the best one's hint. If the system bars the best, it is
 * the last one's. */
static void report_missing(struct vms_capture *capture, const struct source_list *list, const char *what,
                           const char *usual_reason, const char *usual_hint)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer why = {0};
    const char *hint = NULL, *previous = "";
    VMS_EACH(candidate, &list->candidates) {
        if (candidate->source == list->used)
            break;
        if (*candidate->why.message && !vms_text_equal(candidate->why.message, previous))
            vms_buffer_printf(&why, "%s%s", why.size ? "; " : "", candidate->why.message);
        bool names_both = vms_target_tracers(capture->target) && candidate->why.code == VMS_ERR_DENIED;
        if ((!hint || names_both || vms_target_is_protected(capture->target)) && *candidate->why.hint)
            hint = candidate->why.hint;
        previous = candidate->why.message;
    }
    vms_builder_missing(capture->builder, what, why.size ? vms_buffer_text(&why) : usual_reason,
                        hint ? hint : usual_hint);
}

static void report_gaps(struct vms_capture *capture, const struct source_list *regions, const struct source_list *heap,
                        bool is_light_watch)
{
    static const char not_recorded[] = "the process is not being recorded";
    if (!regions->used)
        report_missing(capture, regions, "regions", "the system does not list them", "run `vmagent doctor`");
    if (is_light_watch)
        vms_builder_missing(capture->builder, "heap", "a light watch reads it only now and then",
                            "choose a snapshot that has it, such as the first: NAME@0");
    else if (!heap->candidates.count)
        vms_builder_missing(capture->builder, "heap", "only the regions were asked for", "use `vmclient take`");
    else if (!heap->used)
        report_missing(capture, heap, "heap", not_recorded, VMS_RECORD_HINT);
    else if (!heap->used->has_stacks && !capture->state->saw_stacks &&
             !(capture->process->recorded && heap->used == heap->candidates.items[0].source))
        report_missing(capture, heap, "stacks", not_recorded, VMS_RECORD_HINT);
    vms_capture_report_classes(capture);
    vms_capture_report_symbols(capture);
}

/* The recorder comes first, and knows whether this process could be recorded at all. */
static const char *record_hint(const struct source_list *heap)
{
    return heap->candidates.count && *heap->candidates.items[0].why.hint ? heap->candidates.items[0].why.hint
                                                                         : VMS_RECORD_HINT;
}

static bool add_contents(struct vms_capture *capture, const struct source_list *heap, struct vms_error *err)
{
    if (!capture->state->with_contents)
        return true;
    if (heap->used)
        return vms_capture_contents(capture, err);
    vms_builder_missing(capture->builder, "contents", "the heap's blocks are unknown", record_hint(heap));
    return true;
}

/* The recorder has stacks that the system's tool lacks, so the tool only marks the recorder's blocks. */
static bool mark_with_tool(struct vms_capture *capture, struct source_list *heap, struct source_list *tools,
                           struct vms_error *err)
{
    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    VMS_SCOPED(vms_builder_release) struct vms_builder *listener = vms_leak_search_listen(capture);
    struct vms_capture aside = *capture;
    aside.builder = listener;
    aside.state = &state;
    if (!try_sources(tools, &aside, false, err))
        return false;
    if (!tools->used)
        return true;
    vms_leak_search_adopt_marks(capture->state->leaks);
    if (!try_sources(heap, capture, true, err))
        return false;
    if (heap->used)
        vms_leak_search_report_marks(capture->state->leaks);
    return true;
}

static bool ask_tools(struct vms_capture *capture, struct source_list *heap, struct source_list *tools,
                      struct vms_error *err)
{
    const struct candidate *recorder = &heap->candidates.items[0];
    if (tools->candidates.count && recorder->opened && !recorder->tried)
        return mark_with_tool(capture, heap, tools, err);
    bool going = try_sources(tools, capture, false, err);
    heap->used = tools->used;
    return going;
}

/* Our own scan, else the system's tool. If neither gives the heap, the rest of its source list is still to be tried. */
static bool find_leaks(struct vms_capture *capture, struct source_list *heap, struct source_list *tools,
                       struct vms_error *err)
{
    bool going = !vms_leak_search_pause(capture) || try_sources(heap, capture, true, err);
    vms_leak_search_resume(capture);
    if (!going || (!heap->used && !ask_tools(capture, heap, tools, err)))
        return false;
    const struct vms_error *failure = vms_leak_search_failure(capture->state->leaks);
    if (!heap->used && !tools->used && tools->candidates.count)
        report_missing(capture, tools, "leaks", "the system's tool is unavailable", VMS_RECORD_HINT);
    else if (failure && !tools->used)
        vms_builder_missing(capture->builder, "leaks", failure->message, failure->hint);
    else if (!heap->used)
        vms_builder_missing(capture->builder, "leaks", "the heap's blocks are unknown", record_hint(heap));
    return true;
}

static bool capture_parts(struct vms_capture *capture, struct source_list *regions, struct source_list *heap,
                          struct source_list *leak_tools, const struct vms_capture_options *options,
                          struct vms_error *err)
{
    if (!try_sources(regions, capture, false, err))
        return false;
    vms_capture_loaded_images(capture);
    uint64_t began = vms_monotonic_ns(), cpu_time = vms_cpu_time_ns();
    if ((capture->state->leaks && !find_leaks(capture, heap, leak_tools, err)) ||
        (!heap->used && !try_sources(heap, capture, false, err)))
        return false;
    /* A source that pauses the process costs it all that time, and may do its work in a tool. */
    if (options->cache)
        options->cache->heap_cost_ns = heap->used && heap->used->pauses_target
                                           ? vms_monotonic_ns() - began
                                           : vms_cpu_time_ns() - cpu_time - capture->state->loading_ns;
    if (!regions->used && !heap->used && regions->candidates.count) {
        *err = regions->candidates.items[regions->candidates.count - 1].why; /* the source that asks for least */
        return false;
    }
    report_gaps(capture, regions, heap, options->is_light_watch);
    return add_contents(capture, heap, err) && vms_builder_check(capture->builder, err);
}

enum vms_recording_kind vms_recording_kind_of(const Vms__Process *process)
{
    if (!vms_recorder_is_recording(process))
        return VMS_NOT_RECORDED;
    return vms_recorder_is_attached(process) ? VMS_RECORDED_SINCE_ATTACH : VMS_RECORDED_FROM_START;
}

/* The process as it is now, with its argv. */
static Vms__ProcessInfo *describe(const Vms__Process *process, const struct vms_capture_options *options,
                                  struct vms_arena *arena, struct vms_error *err)
{
    Vms__ProcessInfo *info = options->description;
    if (!info && !vms_platform_describe((pid_t)process->pid, false, arena, &info, err))
        return NULL;
    vms_process_set_recording(info->process, vms_recording_kind_of(info->process));
    return info;
}

static void write_process(struct vms_builder *builder, const Vms__ProcessInfo *info)
{
    vms_builder_process(builder, info->process);
    for (size_t i = 0; i < info->n_missing; i++) {
        const Vms__Missing *missing = info->missing[i];
        if (vms_text_equal(missing->what, "argv"))
            vms_builder_missing(builder, missing->what, missing->why, missing->hint);
    }
}

static bool note_capture(struct vms_capture_cache *cache, const struct source_list *regions,
                         const struct source_list *heap, struct vms_error *err)
{
    if (!cache)
        return true;
    bool sought_heap = heap->candidates.count;
    if ((cache->has_regions && cache->region_source != regions->used) ||
        (cache->has_heap && sought_heap && cache->heap_source != heap->used))
        return vms_fail(err, VMS_ERR_BUSY, "take the snapshot again", "the sources that the process allows changed");
    cache->region_source = regions->used;
    cache->has_regions = true;
    if (sought_heap)
        cache->heap_source = heap->used;
    cache->has_heap |= sought_heap;
    return true;
}

/* So that it is of the same moment as the regions. What it has gained since is its own, and shared with nobody. */
static void update_footprint(Vms__Process *process)
{
    uint64_t former = process->footprint;
    vms_platform_update_footprint(process);
    uint64_t with_new = vms_add(process->proportional_footprint, process->footprint);
    if (with_new != VMS_UNKNOWN && former != VMS_UNKNOWN)
        process->proportional_footprint = with_new - VMS_MIN(with_new, former);
}

static bool capture_target(struct vms_target *target, const Vms__Process *process,
                           const struct vms_capture_options *options, struct vms_builder *builder,
                           struct vms_error *err)
{
    VMS_SCOPED(vms_capture_state_deinit)
    struct vms_capture_state state = {.symbol_cache = options->symbol_cache, .with_contents = options->with_contents};
    Vms__ProcessInfo *info = describe(process, options, &state.arena, err);
    if (!info)
        return false;
    struct vms_capture capture = {.target = target,
                                  .process = info->process,
                                  .state = &state,
                                  .spares_swap = options->spares_swap,
                                  .deadline_ns = options->deadline_ns};

    VMS_SCOPED(close_source_list) struct source_list regions = {0};
    VMS_SCOPED(close_source_list) struct source_list heap = {0};
    open_sources(&regions, &capture, vms_region_sources, options);
    update_footprint(info->process);
    if (options->with_shares && !options->description)
        VMS_SET_KNOWN(info->process, proportional_footprint, vms_platform_proportional_footprint((pid_t)process->pid));
    if (!options->omit_heap)
        open_sources(&heap, &capture, vms_heap_sources, options);
    VMS_SCOPED(close_source_list) struct source_list leak_tools = {0};
    if (options->find_leaks && !options->omit_heap) {
        open_sources(&leak_tools, &capture, vms_leak_tools, options);
        vms_leak_search_begin(&capture);
    }
    if (options->drop_privileges && !vms_drop_privileges(vms_target_owner(target), err))
        return false;

    capture.builder = builder;
    write_process(builder, info);
    return capture_parts(&capture, &regions, &heap, &leak_tools, options, err) &&
           note_capture(options->cache, &regions, &heap, err);
}

static bool sample_target(struct vms_target *target, const Vms__Process *process,
                          const struct vms_capture_options *options, struct vms_builder *builder, struct vms_error *err)
{
    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    Vms__ProcessInfo *info = describe(process, options, &state.arena, err);
    if (!info)
        return false;
    struct vms_capture capture = {
        .target = target, .process = info->process, .state = &state, .sampling = options->sampling};
    VMS_SCOPED(close_source_list) struct source_list samplers = {0};
    open_sources(&samplers, &capture, vms_samplers, options);
    if (options->drop_privileges && !vms_drop_privileges(vms_target_owner(target), err))
        return false;

    capture.builder = builder;
    write_process(builder, info);
    vms_capture_loaded_images(&capture);
    if (!try_sources(&samplers, &capture, false, err))
        return false;
    if (!samplers.used) {
        *err = samplers.candidates.items[samplers.candidates.count - 1].why;
        return false;
    }
    vms_capture_report_symbols(&capture);
    vms_builder_missing(builder, "regions", "it holds only CPU samples", "use `vmclient take`");
    vms_builder_missing(builder, "heap", "it holds only CPU samples", "use `vmclient take`");
    return vms_builder_check(builder, err);
}

bool vms_capture_process(const Vms__Process *process, const struct vms_capture_options *options,
                         struct vms_builder *builder, struct vms_error *err)
{
    VMS_SCOPED(vms_capture_cache_deinit) struct vms_capture_cache once = {0};
    struct vms_capture_cache *cache = options->cache ? options->cache : &once;
    if (!cache->target && !vms_target_open(process, &cache->target, err))
        return false;
    struct vms_target *target = cache->target;
    vms_capture_advise(target, process, options);
    if (options->sampling)
        return sample_target(target, process, options, builder, err);
    bool captured = capture_target(target, process, options, builder, err);
    if (!vms_builder_check(builder, err))
        return false;
    /* A process that ends takes its memory map with it, which looks like a short map and not like an error. */
    if (!vms_target_is_alive(target))
        return vms_fail(err, VMS_ERR_GONE,
                        "to see the heap of a program that ends, start it with `vmagent run --snapshot-at-exit NAME`",
                        "%s (pid %" PRIu64 ") exited or became another program during the snapshot",
                        process->name ? process->name : "the process", process->pid);
    return captured;
}

void vms_capture_cache_deinit(struct vms_capture_cache *cache)
{
    vms_target_destroy(cache->target);
    *cache = (struct vms_capture_cache){0};
}
