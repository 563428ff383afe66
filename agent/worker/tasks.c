#include "agent/worker/tasks.h"

#include <string.h>

#include "agent/attach/tasks.h"
#include "agent/broker/policy.h"
#include "agent/platform/held_files.h"
#include "agent/platform/privileges.h"
#include "agent/sources/core.h"
#include "agent/sources/recorder/ended.h"
#include "agent/sources/recorder/source.h"
#include "agent/worker/output.h"
#include "agent/worker/pages.h"
#include "agent/worker/process.h"
#include "common/base/user.h"
#include "common/snapshot/decoder.h"
#include "common/snapshot/joiner.h"

/* The cache keeps the symbols of every program that it has seen, so it is replaced now and then. */
enum { USES_OF_A_SYMBOL_CACHE = 256 };

/* What lasts from one task to the next. */
static struct {
    struct vms_capture_cache cache;
    struct vms_page_history pages;
    struct vms_map sizes;
    struct vms_target *symbol_cache;
    size_t uses_of_symbol_cache;

    struct vms_worker_output joined;
    struct vms_joiner joiner;
    struct vms_decoder parts;
} kept;

static bool become(uid_t user, struct vms_error *err)
{
    return vms_is_sandboxed() ||
           vms_drop_privileges((struct vms_owner){user, &(gid_t){vms_user_of(user).group}, 1}, err);
}

static bool prepare_symbol_cache(struct vms_error *err)
{
    if (kept.uses_of_symbol_cache++ % USES_OF_A_SYMBOL_CACHE == 0) {
        vms_target_destroy(kept.symbol_cache);
        kept.symbol_cache = NULL;
    }
    return kept.symbol_cache || vms_open_symbol_cache(&kept.symbol_cache, err);
}

static struct vms_capture_options options_of(const Vms__Task *task)
{
    const Vms__CaptureSelected *job = task->job;
    return (struct vms_capture_options){.with_contents = job->header->with_contents,
                                        .find_leaks = job->find_leaks,
                                        .omit_heap = job->omit_heap,
                                        .is_light_watch = job->omit_heap && job->header->origin == VMS__ORIGIN__WATCH,
                                        .avoid_pauses = job->header->origin == VMS__ORIGIN__WATCH,
                                        .spares_swap = job->header->origin == VMS__ORIGIN__WATCH,
                                        .with_shares = task->with_shares,
                                        .deadline_ns = task->tools_deadline_ns,
                                        .description = task->description,
                                        .client_path = task->client_path,
                                        .drop_privileges = true,
                                        .cache = &kept.cache,
                                        .symbol_cache = kept.symbol_cache};
}

static bool capture_live(const Vms__Task *task, struct vms_worker_output *output, struct vms_error *err)
{
    const Vms__CaptureSelected *job = task->job;
    if (task->shares_symbols) {
        vms_capture_cache_deinit(&kept.cache);
        if (!prepare_symbol_cache(err))
            return false;
    }
    VMS_SCOPED(vms_page_regions_deinit) struct vms_page_regions regions;
    struct vms_tee with_regions;
    vms_tee_init(&with_regions, &output->both.sink, vms_page_regions_init(&regions));
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder = vms_builder_create(job->with_pages ? &with_regions.sink : &output->both.sink);
    if (job->omit_blocks)
        vms_builder_omit_blocks(builder, "a watch keeps only totals", "add --blocks to the watch");
    if (job->header->origin == VMS__ORIGIN__WATCH)
        vms_builder_keep_sizes(builder, &kept.sizes);

    struct vms_capture_options options = options_of(task);
    struct vms_sampling plan;
    if (job->sample) {
        plan = (struct vms_sampling){job->sample->duration_ns, job->sample->every_ns};
        options.sampling = &plan;
    }
    vms_builder_header(builder, job->header);
    if (!vms_capture_process(task->selected, &options, builder, err))
        return false;
    if (job->with_pages)
        vms_page_regions_write(&regions, kept.cache.target, &kept.pages, builder);
    const struct vms_source *of_regions = kept.cache.region_source,
                            *of_heap = job->omit_heap ? NULL : kept.cache.heap_source;
    output->paused_target = (of_regions && of_regions->pauses_target) || (of_heap && of_heap->pauses_target);
    output->walked_heap = of_heap && (of_heap->walks_heap || task->description->process->attached);
    output->heap_cost_ns = kept.cache.heap_cost_ns;
    vms_write_notes(task, builder);
    return vms_builder_end(builder, err);
}

static bool capture_ended(const Vms__Task *task, int table, struct vms_sink *out, struct vms_error *err)
{
    struct vms_policy_guard guard;
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder = vms_builder_create(vms_policy_guard_init(&guard, task->policy, out));
    vms_builder_header(builder, task->job->header);
    if (!become(task->user, err) || !prepare_symbol_cache(err) ||
        !vms_capture_last_heap(task->description->process, table, kept.symbol_cache, builder, err))
        return false;
    vms_write_notes(task, builder);
    return vms_builder_end(builder, err);
}

static bool capture_core(const Vms__Task *task, int fd, struct vms_sink *out, struct vms_error *err)
{
    const Vms__CaptureSelected *job = task->job;
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(out);
    return become(task->user, err) &&
           vms_capture_core(&(struct vms_core){job->core_path, job->header, job->find_leaks, fd}, builder, err);
}

static bool capture(const Vms__Task *task, int fd, struct vms_record_sink *batches, struct vms_buffer *answer,
                    struct vms_error *err)
{
    VMS_SCOPED(vms_worker_output_deinit) struct vms_worker_output output;
    struct vms_sink *out = vms_worker_output_init(&output, batches);
    bool captured = task->kind == VMS__TASK__KIND__LIVE    ? capture_live(task, &output, err)
                    : task->kind == VMS__TASK__KIND__ENDED ? capture_ended(task, fd, out, err)
                                                           : capture_core(task, fd, out, err);
    if (captured)
        vms_worker_output_answer(&output, answer);
    return captured;
}

static bool end_join(const Vms__Task *task, struct vms_buffer *answer, struct vms_error *err)
{
    VMS_SCOPED(vms_builder_release) struct vms_builder *notes = vms_builder_create(&kept.joined.both.sink);
    if (!vms_decoder_finish(&kept.parts, err))
        return false;
    vms_write_notes(task, notes);
    if (!vms_builder_check(notes, err) || !vms_joiner_finish(&kept.joiner, err))
        return false;
    vms_worker_output_answer(&kept.joined, answer);
    return true;
}

static bool list_recordings(const Vms__Task *task, struct vms_buffer *answer)
{
    for (size_t i = 0; i < task->n_pids; i++)
        vms_buffer_append(answer, &(uint8_t){(uint8_t)vms_recording_kind_of(&(Vms__Process){.pid = task->pids[i]})}, 1);
    return true;
}

static bool measure_mapped(const Vms__Task *task, struct vms_buffer *answer, struct vms_error *err)
{
    VMS_AUTO_VEC vms_held_files files = {0};
    for (size_t i = 0; i < VMS_MIN(task->n_devices, task->n_inodes); i++)
        vms_vec_push(&files, (struct vms_held_file){.device = task->devices[i], .inode = task->inodes[i]});
    if (!vms_platform_measure_mapped(task->selected, task->with_shares, files.items, files.count, err))
        return false;
    VMS_EACH(file, &files)
        vms_buffer_append(answer, &file->bytes, sizeof file->bytes);
    return true;
}

static bool help_attach(const Vms__Task *task, struct vms_buffer *answer, struct vms_error *err)
{
    struct vms_attach_survey survey;
    memset(&survey, 0, sizeof survey);
    if (!vms_attach_run_task(task, &survey, err))
        return false;
    vms_buffer_append(answer, &survey, sizeof survey);
    return true;
}

bool vms_worker_run_task(void *context, const struct vms_task *packed, struct vms_record_sink *batches,
                         struct vms_buffer *answer, struct vms_error *err)
{
    (void)context;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    const Vms__Task *task = vms_message_unpack(&arena, &vms__task__descriptor, packed->bytes, packed->size);
    if (!task)
        return vms_fail(err, VMS_ERR_PROTOCOL, "restart vmagent", "the agent's worker cannot read its task");
    struct vms_record batch = {VMS_RECORD_BATCH, (uint8_t)task->batch_part, task->batch_is_last, task->batch.data,
                               task->batch.len};
    switch (task->kind) {
    case VMS__TASK__KIND__JOIN_START:
        vms_decoder_init(&kept.parts, VMS_ALL_PARTS,
                         vms_joiner_init(&kept.joiner, vms_worker_output_init(&kept.joined, batches)));
        return become(0, err);
    case VMS__TASK__KIND__JOIN_BATCH:
        return kept.parts.sink.put(&kept.parts.sink, &batch, err);
    case VMS__TASK__KIND__JOIN_END:
        return end_join(task, answer, err);
    case VMS__TASK__KIND__RECORDINGS:
        return list_recordings(task, answer);
    case VMS__TASK__KIND__MAPPED:
        return measure_mapped(task, answer, err);
    case VMS__TASK__KIND__SURVEY:
    case VMS__TASK__KIND__BORROW:
    case VMS__TASK__KIND__END_RECORDING:
        return help_attach(task, answer, err);
    default:
        return capture(task, packed->fd, batches, answer, err);
    }
}
