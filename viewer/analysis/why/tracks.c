#include "viewer/analysis/why/tracks.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/text.h"
#include "viewer/analysis/growth/clock.h"
#include "viewer/model/figures.h"

/* One process in the snapshot being read. */
struct reading {
    struct vms_tracks *tracks;
    const struct vms_model_process *process;
    size_t number;
};

uint64_t vms_explained_size(const Vms__Summary *summary)
{
    return summary->footprint != VMS_UNKNOWN ? summary->footprint : vms_summary_total(summary);
}

uint64_t vms_process_start(const Vms__Process *process)
{
    return process->has_start_id ? process->start_id : process->start_time_ns;
}

void vms_name_call_site(struct vms_wrappers *wrappers, const struct vms_model_process *process, uint32_t leaf,
                        struct vms_buffer *out)
{
    const struct vms_model_frame *site = vms_node_frame(process, vms_call_site(wrappers, process, leaf));
    out->size = 0;
    vms_frame_name(site, out);
    vms_buffer_puts(out, " ");
    vms_frame_place(site, out);
}

static size_t new_track(struct vms_tracks *tracks, enum vms_cause cause, enum vms_clue clue, const char *name)
{
    vms_vec_push(&tracks->all, (struct vms_track){cause, clue, .name = vms_intern_text(&tracks->texts, name)});
    vms_vec_push(&tracks->tally.entries, (struct vms_tally_entry){0});
    return tracks->all.count - 1;
}

static size_t track_of(const struct reading *reading, enum vms_cause cause, enum vms_clue clue, const char *name)
{
    struct vms_tracks *tracks = reading->tracks;
    const uint64_t key[] = {reading->number, cause, clue, (uintptr_t)vms_intern_text(&tracks->texts, name)};
    bool is_new;
    size_t track = vms_intern(&tracks->keys, key, sizeof key, &is_new) + VMS_PROCESSES_TRACK;
    if (is_new)
        vms_vec_push(&tracks->processes.items[reading->number].tracks, new_track(tracks, cause, clue, name));
    return track;
}

static void add(struct vms_tracks *tracks, size_t track, struct vms_total total)
{
    struct vms_usage *usage = &tracks->tally.entries.items[track].usage;
    usage->bytes = (uint64_t)vms_figure(usage->bytes + (uint64_t)vms_figure(total.bytes));
    usage->blocks = vms_add(usage->blocks, total.count);
    usage->age_ns += total.mean_age_ns ? (double)total.mean_age_ns * (double)total.count : NAN;
    usage->variance += total.variance;
}

static void add_figure(struct vms_tracks *tracks, size_t track, int64_t bytes, uint64_t count)
{
    add(tracks, track, (struct vms_total){.bytes = (uint64_t)VMS_MAX(bytes, 0), .count = count});
}

static void read_call_sites(const struct reading *reading)
{
    const struct vms_model_process *process = reading->process;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0};
    VMS_EACH(total, &process->totals) {
        uint32_t leaf = process->leaf_of_stack.items[total->stack];
        if (!leaf || total->kind == VMS__BLOCK_KIND__CPU_SAMPLE)
            continue;
        vms_name_call_site(reading->tracks->wrappers, process, leaf, &name);
        enum vms_cause cause = total->kind == VMS__BLOCK_KIND__MAPPING ? VMS_CAUSE_MAPPING : VMS_CAUSE_HEAP;
        size_t number = track_of(reading, cause, VMS_CLUE_CALL_SITE, vms_buffer_text(&name));
        add(reading->tracks, number, *total);
        struct vms_track *track = &reading->tracks->all.items[number];
        if (total->bytes > track->heaviest) {
            track->heaviest = total->bytes;
            track->heaviest_leaf = leaf;
        }
    }
}

static void read_classes_and_sizes(const struct reading *reading)
{
    const struct vms_model_process *process = reading->process;
    VMS_EACH(total, &process->totals) {
        const char *name = total->kind == VMS__BLOCK_KIND__MALLOC ? process->classes.items[total->block_class] : NULL;
        if (name)
            add(reading->tracks, track_of(reading, VMS_CAUSE_HEAP, VMS_CLUE_CLASS, name), *total);
    }
    VMS_EACH(total, &process->size_totals) {
        if (total->size == VMS_UNKNOWN)
            continue;
        size_t number = track_of(reading, VMS_CAUSE_HEAP, VMS_CLUE_SIZE, vms_count_label(total->size).text);
        reading->tracks->all.items[number].size = total->size;
        add_figure(reading->tracks, number, vms_figure(total->bytes), total->count);
    }
}

/* Stacks differ in their threads' names, and heap regions in their zones' addresses. */
static const char *label_of(const struct vms_model_region *region, enum vms_cause cause)
{
    if (cause == VMS_CAUSE_THREADS)
        return "";
    const char *type = region->type ? region->type : "";
    return cause != VMS_CAUSE_HEAP && region->detail && *region->detail ? region->detail : type;
}

static void read_regions(const struct reading *reading)
{
    VMS_EACH(region, &reading->process->regions) {
        uint64_t bytes = vms_region_footprint(reading->process, region);
        enum vms_cause cause = vms_region_cause(region);
        /* A mapping that is still untouched must not look new later. */
        if ((!bytes && cause != VMS_CAUSE_MAPPING) || cause == VMS_CAUSE_RECORDER)
            continue;
        size_t number = track_of(reading, cause, VMS_CLUE_REGION, label_of(region, cause));
        struct vms_track *track = &reading->tracks->all.items[number];
        track->virtual = (uint64_t)vms_figure(track->virtual + (uint64_t)vms_figure(region->size));
        add_figure(reading->tracks, number, vms_figure(bytes), region->count);
    }
    const Vms__Process *info = reading->process->info;
    for (size_t i = 0; i < info->n_outside; i++) {
        const Vms__OutsideMemory *memory = info->outside[i];
        add_figure(reading->tracks,
                   track_of(reading, VMS_CAUSE_OUTSIDE, VMS_CLUE_REGION, memory->name ? memory->name : ""),
                   vms_figure(memory->bytes), memory->count);
    }
}

static const char *why_heap_is_unknown(const struct vms_model_process *process)
{
    VMS_EACH(missing, &process->missing) {
        if (vms_text_equal((*missing)->what, "heap"))
            return (*missing)->why;
    }
    return NULL;
}

static struct vms_tracked_process *find_process(const struct vms_tracks *tracks, const Vms__Process *info)
{
    uint64_t number = vms_map_get(&tracks->process_of_run, info->pid);
    struct vms_tracked_process *known = number ? &tracks->processes.items[number - 1] : NULL;
    return known && known->start == vms_process_start(info) ? known : NULL;
}

static struct vms_tracked_process *new_process(struct vms_tracks *tracks, const struct vms_model_process *process)
{
    const Vms__Process *info = process->info;
    bool uses_heap = tracks->uses_heaps || info->footprint == VMS_UNKNOWN; /* a profile has nothing else */
    vms_vec_push(
        &tracks->processes,
        (struct vms_tracked_process){.pid = info->pid,
                                     .start = vms_process_start(info),
                                     .record_hint = vms_intern_text(&tracks->texts, vms_process_record_hint(process)),
                                     .unknown_heap = vms_intern_text(&tracks->texts, why_heap_is_unknown(process)),
                                     .is_recorded = info->recorded,
                                     .knowledge = uses_heap ? vms_heap_knowledge_of(process) : VMS_HEAP_UNKNOWN,
                                     .first_point = tracks->points});
    *vms_map_at(&tracks->process_of_run, info->pid) = tracks->processes.count;
    return &tracks->processes.items[tracks->processes.count - 1];
}

static void read_process(struct vms_tracks *tracks, const struct vms_model_process *process, bool processes_changed)
{
    struct vms_tracked_process *tracked = find_process(tracks, process->info);
    tracked = tracked ? tracked : new_process(tracks, process);
    struct reading reading = {tracks, process, (size_t)(tracked - tracks->processes.items)};
    bool is_first = tracked->first_point == tracks->points;
    struct vms_cause_sizes sizes = vms_divide_footprint(process, tracked->knowledge);
    if (is_first)
        tracked->first = sizes;
    else if (!processes_changed)
        vms_add_change(&tracked->copied, sizes.sharing - tracked->last.sharing);
    tracked->last = sizes;
    tracked->last_point = tracks->points;
    tracked->name = vms_intern_text(&tracks->texts, process->info->name);
    tracked->role = vms_intern_text(&tracks->texts, process->info->role);
    tracked->runtime = tracked->runtime ? tracked->runtime : vms_runtime_of(process);

    for (enum vms_cause cause = 0; cause < VMS_PROCESS_CAUSES; cause++) {
        tracked->whole[cause] = track_of(&reading, cause, VMS_CLUE_NONE, "");
        add_figure(tracks, tracked->whole[cause], sizes.of[cause], VMS_UNKNOWN);
    }
    read_regions(&reading);
    if (tracks->uses_heaps && process->heap) {
        read_call_sites(&reading);
        read_classes_and_sizes(&reading);
    }
    VMS_EACH(number, &tracked->tracks) {
        struct vms_track *track = &tracks->all.items[*number];
        if (track->heaviest_leaf)
            track->leaf = vms_keep_stack(&tracks->stacks, process, track->heaviest_leaf);
        tracked->has_had_stacks |= track->heaviest_leaf != 0;
        if (is_first) {
            track->first = tracks->tally.entries.items[*number].usage;
            track->first_virtual = track->virtual;
        }
    }
    add_figure(tracks, VMS_PROCESSES_TRACK, tracked->first_point ? vms_figure(vms_process_footprint_share(process)) : 0,
               1);
}

/* Most of massif's snapshots have no tree, which must not look as if every call site had freed its blocks. */
static bool lacks_stacks(const struct vms_model_process *process)
{
    VMS_EACH(total, &process->totals) {
        if (process->leaf_of_stack.items[total->stack])
            return false;
    }
    return process->info->footprint == VMS_UNKNOWN && process->heap && process->heap->bytes;
}

static bool knows_enough(const struct vms_tracks *tracks, const struct vms_model *model)
{
    VMS_EACH(process, &model->processes) {
        const struct vms_tracked_process *tracked = find_process(tracks, (*process)->info);
        if (tracked && (vms_heap_knowledge_of(*process) < tracked->knowledge ||
                        (tracked->has_had_stacks && lacks_stacks(*process))))
            return false;
    }
    return vms_explained_size(model->summary) != VMS_UNKNOWN;
}

/* A change in how shared pages count is as abrupt as a process that comes or goes. */
static bool have_processes_changed(const struct vms_tracks *tracks, const struct vms_model *model)
{
    if (!tracks->points)
        return false;
    VMS_EACH(process, &model->processes) {
        const struct vms_tracked_process *tracked = find_process(tracks, (*process)->info);
        if (!tracked || tracked->last_point + 1 != tracks->points)
            return true;
    }
    return model->summary->process_count != tracks->last->process_count ||
           model->summary->proportional != tracks->last->proportional;
}

static void begin_point(struct vms_tracks *tracks, size_t index, const Vms__Summary *summary)
{
    if (!tracks->points) {
        tracks->first = vms_message_copy(&tracks->arena, summary);
        tracks->first_index = index;
        tracks->history.counts_standstills = true;
        new_track(tracks, VMS_CAUSE_UNEXPLAINED, VMS_CLUE_NONE, "");
        new_track(tracks, VMS_CAUSE_COPY_ON_WRITE, VMS_CLUE_NONE, "");
        new_track(tracks, VMS_CAUSE_PROCESSES, VMS_CLUE_NONE, "");
    }
    vms_arena_reset(&tracks->latest);
    tracks->last = vms_message_copy(&tracks->latest, summary);
    tracks->last_index = index;
    for (size_t i = 0; i < tracks->all.count; i++) {
        struct vms_track *track = &tracks->all.items[i];
        tracks->tally.entries.items[i].usage = (struct vms_usage){0};
        track->virtual = track->heaviest = track->heaviest_leaf = 0;
    }
}

void vms_tracks_add(struct vms_tracks *tracks, size_t index, const struct vms_model *model)
{
    if (!knows_enough(tracks, model))
        return;
    bool processes_changed = have_processes_changed(tracks, model);
    tracks->processes_changed |= processes_changed;
    begin_point(tracks, index, model->summary);
    VMS_EACH(process, &model->processes)
        read_process(tracks, *process, processes_changed);
    int64_t copied = 0, total = vms_figure(vms_explained_size(model->summary));
    tracks->highest = VMS_MAX(tracks->highest, (uint64_t)total);
    VMS_EACH(tracked, &tracks->processes) {
        vms_add_change(&copied, tracked->copied);
        if (tracked->last_point == tracks->points)
            vms_add_change(&total, -tracked->last.of[VMS_CAUSE_RECORDER]);
    }
    add_figure(tracks, VMS_COPY_ON_WRITE_TRACK, copied, VMS_UNKNOWN);
    add_figure(tracks, VMS_TOTAL_TRACK, total, VMS_UNKNOWN);
    vms_history_add(
        &tracks->history, &tracks->tally,
        vms_time_since(tracks->first->header, model->summary->header, tracks->points, tracks->history.span));
    tracks->points++;
}

void vms_tracks_deinit(struct vms_tracks *tracks)
{
    VMS_EACH(tracked, &tracks->processes)
        vms_vec_deinit(&tracked->tracks);
    vms_vec_deinit(&tracks->processes);
    vms_vec_deinit(&tracks->all);
    vms_history_deinit(&tracks->history);
    vms_kept_stacks_deinit(&tracks->stacks);
    vms_vec_deinit(&tracks->tally.entries);
    vms_map_deinit(&tracks->process_of_run);
    vms_interner_deinit(&tracks->keys);
    vms_interner_deinit(&tracks->texts);
    vms_arena_deinit(&tracks->arena);
    vms_arena_deinit(&tracks->latest);
    *tracks = (struct vms_tracks){.wrappers = tracks->wrappers, .uses_heaps = tracks->uses_heaps};
}
