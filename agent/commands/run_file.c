#include "agent/commands/run_file.h"

#include <string.h>

#include "agent/broker/join.h"
#include "agent/worker/tasks.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/encoder.h"

struct vms_run_file vms_run_file_init(void)
{
    struct vms_run_file file = {.start = vms_spooling_init(NULL, NULL, VMS__ORIGIN__PROGRAM)};
    VMS_SET(&file.start.header, at_each_end, true);
    return file;
}

void vms_run_file_deinit(struct vms_run_file *file)
{
    vms_broker_stop(&file->broker);
    vms_spooling_deinit(&file->start);
}

void vms_run_part_deinit(struct vms_run_part *part)
{
    VMS_EACH(batch, &part->batches)
        free((void *)batch->data);
    vms_vec_deinit(&part->batches);
}

/* It must not move. */
struct filling {
    struct vms_record_sink sink;
    struct vms_run_part *part;
    struct vms_arena arena;
    Vms__CaptureSelected job;
    struct vms_task_setting setting;
};

static bool keep_batch(struct vms_record_sink *sink, const struct vms_record *batch, struct vms_error *err)
{
    (void)err;
    struct vms_record copy = *batch;
    copy.data = memcpy(vms_alloc(batch->size, 1), batch->data, batch->size);
    vms_vec_push(&((struct filling *)sink)->part->batches, copy);
    return true;
}

static void filling_init(struct filling *filling, struct vms_run_file *file, struct vms_run_part *part)
{
    vms_run_part_deinit(part);
    *filling = (struct filling){.sink = {keep_batch}, .part = part, .job = VMS__CAPTURE_SELECTED__INIT};
    filling->setting = (struct vms_task_setting){vms_worker_run_task, &filling->job, .arena = &filling->arena};
    VMS_SET(&file->start.header, time_ns, vms_wall_clock_ns());
    filling->job.header = &file->start.header;
}

static void filling_deinit(struct filling *filling)
{
    vms_arena_deinit(&filling->arena);
}

static Vms__Task task_with_gaps(struct filling *filling, Vms__Task__Kind kind, const struct vms_run_gap *gaps)
{
    Vms__Task task = vms_task_init(&filling->setting, kind);
    VMS_SET(&task, shares_symbols, true);
    for (; gaps->what; gaps++)
        vms_task_add_note(&task, &filling->arena, gaps->what, gaps->why->message, gaps->why->hint);
    return task;
}

static bool discard(struct vms_run_part *part)
{
    vms_run_part_deinit(part);
    return false;
}

bool vms_run_capture_live(struct vms_run_file *file, pid_t pid, bool find_leaks, const struct vms_run_gap *gaps,
                          struct vms_run_part *part, struct vms_error *err)
{
    VMS_SCOPED(filling_deinit) struct filling filling;
    filling_init(&filling, file, part);
    VMS_SET(&filling.job, find_leaks, find_leaks);
    Vms__ProcessInfo *info;
    return (vms_platform_describe(pid, false, &filling.arena, &info, err) &&
            vms_task_capture(&file->broker, &filling.setting, task_with_gaps(&filling, VMS__TASK__KIND__LIVE, gaps),
                             info->process, &filling.sink, NULL, err)) ||
           discard(part);
}

bool vms_run_capture_ended(struct vms_run_file *file, const Vms__Process *process, int table, uid_t user,
                           const struct vms_run_gap *gaps, struct vms_run_part *part, struct vms_error *err)
{
    VMS_SCOPED(filling_deinit) struct filling filling;
    filling_init(&filling, file, part);
    return vms_task_capture_ended(&file->broker, &filling.setting,
                                  task_with_gaps(&filling, VMS__TASK__KIND__ENDED, gaps), process, table, user,
                                  &filling.sink, NULL, err) ||
           discard(part);
}

void vms_run_capture_unknown(struct vms_run_file *file, const Vms__Process *process, const struct vms_error *why,
                             struct vms_run_part *part)
{
    VMS_SCOPED(filling_deinit) struct filling filling;
    filling_init(&filling, file, part);
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder = vms_builder_create(vms_encoder_init(&encoder, &filling.sink));
    vms_builder_header(builder, filling.job.header);
    vms_builder_process(builder, process);
    vms_builder_missing(builder, "heap", why->message, why->hint);
    if (!vms_builder_end(builder, &(struct vms_error){0}))
        discard(part);
}

bool vms_run_write_parts(const vms_run_parts *parts, struct vms_new_file *out, struct vms_error *err)
{
    struct vms_task_setting setting = {.work = vms_worker_run_task};
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_join_deinit) struct vms_join join;
    if (!vms_join_start(&join, &setting, vms_file_writer_init(&writer, out->fd, out->path), err))
        return false;
    VMS_EACH(part, parts) {
        if (!(*part)->batches.count)
            return vms_fail(err, VMS_ERR_FAILED, "free some memory and try again", "a process could not be encoded");
        VMS_EACH(batch, &(*part)->batches)
            if (!join.parts.put(&join.parts, batch, err))
                return false;
    }
    Vms__Task end = vms_task_init(&setting, VMS__TASK__KIND__JOIN_END);
    return vms_join_finish(&join, &end, NULL, err) && vms_file_writer_finish(&writer, err) &&
           vms_new_file_commit(out, err);
}
