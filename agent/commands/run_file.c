#include "agent/commands/run_file.h"

#include <string.h>

#include "agent/sources/recorder/ended.h"
#include "agent/worker/process.h"
#include "common/snapshot/decoder.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/joiner.h"

/* The stand-in keeps the symbols of every program that it has seen, so it is replaced now and then. */
enum { USES_OF_A_STAND_IN = 256 };

struct vms_run_file vms_run_file_init(void)
{
    struct vms_run_file file = {.start = vms_spooling_init(NULL, NULL, VMS__ORIGIN__PROGRAM)};
    VMS_SET(&file.start.header, at_each_end, true);
    return file;
}

void vms_run_file_deinit(struct vms_run_file *file)
{
    vms_target_destroy(file->stand_in);
    vms_spooling_deinit(&file->start);
}

void vms_run_part_deinit(struct vms_run_part *part)
{
    VMS_EACH(batch, &part->batches)
        free((void *)batch->data);
    vms_vec_deinit(&part->batches);
}

struct filling {
    struct vms_record_sink sink;
    struct vms_run_part *part; /* NULL once it is whole */
    struct vms_encoder encoder;
    struct vms_builder *builder;
    struct vms_arena arena;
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
    *filling = (struct filling){.sink = {keep_batch}, .part = part};
    filling->builder = vms_builder_create(vms_encoder_init(&filling->encoder, &filling->sink));
    VMS_SET(&file->start.header, time_ns, vms_wall_clock_ns());
    vms_builder_header(filling->builder, &file->start.header);
}

static bool filling_finish(struct filling *filling, const struct vms_run_gap *gaps, struct vms_error *err)
{
    for (; gaps->what; gaps++)
        vms_builder_missing(filling->builder, gaps->what, gaps->why->message, gaps->why->hint);
    if (!vms_builder_end(filling->builder, err))
        return false;
    filling->part = NULL;
    return true;
}

static void filling_deinit(struct filling *filling)
{
    if (filling->part)
        vms_run_part_deinit(filling->part);
    vms_builder_destroy(filling->builder);
    vms_encoder_deinit(&filling->encoder);
    vms_arena_deinit(&filling->arena);
}

static bool prepare_stand_in(struct vms_run_file *file, struct vms_arena *arena, struct vms_error *err)
{
    if (file->uses_of_stand_in++ % USES_OF_A_STAND_IN == 0) {
        vms_target_destroy(file->stand_in);
        file->stand_in = NULL;
    }
    return file->stand_in || vms_open_stand_in(arena, &file->stand_in, err);
}

bool vms_run_capture_live(struct vms_run_file *file, pid_t pid, bool find_leaks, const struct vms_run_gap *gaps,
                          struct vms_run_part *part, struct vms_error *err)
{
    VMS_SCOPED(filling_deinit) struct filling filling;
    filling_init(&filling, file, part);
    Vms__ProcessInfo *info;
    if (!prepare_stand_in(file, &filling.arena, err) || !vms_platform_describe(pid, false, &filling.arena, &info, err))
        return false;
    struct vms_capture_options options = {.find_leaks = find_leaks, .symbol_cache = file->stand_in};
    return vms_capture_process(info->process, &options, filling.builder, err) && filling_finish(&filling, gaps, err);
}

bool vms_run_capture_ended(struct vms_run_file *file, const Vms__Process *process, int table,
                           const struct vms_run_gap *gaps, struct vms_run_part *part, struct vms_error *err)
{
    VMS_SCOPED(filling_deinit) struct filling filling;
    filling_init(&filling, file, part);
    return prepare_stand_in(file, &filling.arena, err) &&
           vms_capture_last_heap(process, table, file->stand_in, filling.builder, err) &&
           filling_finish(&filling, gaps, err);
}

void vms_run_capture_unknown(struct vms_run_file *file, const Vms__Process *process, const struct vms_error *why,
                             struct vms_run_part *part)
{
    VMS_SCOPED(filling_deinit) struct filling filling;
    filling_init(&filling, file, part);
    vms_builder_process(filling.builder, process);
    filling_finish(&filling, (const struct vms_run_gap[]){{"heap", why}, {0}}, &(struct vms_error){0});
}

bool vms_run_write_parts(const vms_run_parts *parts, struct vms_new_file *out, struct vms_error *err)
{
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_joiner joiner;
    vms_joiner_init(&joiner, vms_encoder_init(&encoder, vms_file_writer_init(&writer, out->fd, out->path)));
    struct vms_record_sink *batches = vms_decoder_init(&decoder, VMS_ALL_PARTS, &joiner.sink);
    VMS_EACH(part, parts) {
        if (!(*part)->batches.count)
            return vms_fail(err, VMS_ERR_FAILED, "free some memory and try again", "a process could not be encoded");
        VMS_EACH(batch, &(*part)->batches)
            if (!batches->put(batches, batch, err))
                return false;
    }
    return vms_joiner_finish(&joiner, err) && vms_file_writer_finish(&writer, err) && vms_new_file_commit(out, err);
}
