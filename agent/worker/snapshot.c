#include "agent/worker/snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/worker/inspection.h"
#include "agent/worker/worker.h"
#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/spawn.h"
#include "common/base/text.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_reader.h"
#include "common/snapshot/file_writer.h"
#include "common/snapshot/joiner.h"

enum { MOST_HELPERS_NAMED = 3 };

static const char *name_of(const Vms__Process *process)
{
    return process->name ? process->name : "?";
}

/* Agents and clients hold private keys. */
static bool holds_our_secrets(const Vms__Process *process)
{
    VMS_AUTO_FREE char *own_path = vms_os_executable_path();
    const char *program = process->path ? vms_basename(process->path) : name_of(process);
    return vms_text_equal(program, "vmagent") || vms_text_equal(program, "vmclient") ||
           (own_path && vms_text_equal(process->path, own_path));
}

static int compare_footprints(const void *left, const void *right)
{
    const Vms__Process *a = *(Vms__Process *const *)left, *b = *(Vms__Process *const *)right;
    return VMS_COMPARE(b->footprint + 1, a->footprint + 1); /* unknown wraps to the end */
}

/* What the helpers would add to the footprint of the chosen, or VMS_UNKNOWN. */
static uint64_t footprint_added_by_helpers(const struct vms_selection *selection)
{
    uint64_t all = 0;
    VMS_EACH(process, &selection->chosen)
        all = vms_add(all, vms_platform_proportional_footprint((pid_t)(*process)->pid));
    uint64_t chosen = selection->chosen.count == 1 ? selection->chosen.items[0]->footprint : all;
    VMS_EACH(helper, &selection->helpers)
        all = vms_add(all, vms_platform_proportional_footprint((pid_t)(*helper)->pid));
    return vms_add(all, chosen) == VMS_UNKNOWN ? VMS_UNKNOWN : all - VMS_MIN(all, chosen);
}

static void mention_others(const struct vms_selection *selection, struct vms_builder *builder)
{
    if (selection->withheld) {
        VMS_AUTO_FREE char *why = vms_format("the agent's configuration keeps %zu more out", selection->withheld);
        vms_builder_missing(builder, "process", why, "ask whoever runs that machine to change its vmagent.conf");
    }
    const vms_processes *helpers = &selection->helpers;
    if (!helpers->count)
        return;
    VMS_AUTO_VEC vms_processes largest = {0};
    uint64_t footprint = VMS_UNKNOWN;
    VMS_EACH(helper, helpers) {
        footprint = vms_add_known(footprint, (*helper)->footprint);
        vms_vec_push(&largest, *helper);
    }
    vms_vec_sort(&largest, compare_footprints);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer why = {0};
    uint64_t added = footprint_added_by_helpers(selection);
    vms_buffer_printf(&why, "%zu helper %s a further %s%s. Their own footprints:", largest.count,
                      largest.count == 1 ? "process has" : "processes have",
                      vms_size_label(VMS_MIN(added, footprint)).text, added == VMS_UNKNOWN ? " at most" : "");
    for (size_t i = 0; i < VMS_MIN(largest.count, MOST_HELPERS_NAMED); i++)
        vms_buffer_printf(&why, "%s %s[%" PRIu64 "] %s", i ? "," : "", name_of(largest.items[i]), largest.items[i]->pid,
                          vms_size_label(largest.items[i]->footprint).text);
    if (largest.count > MOST_HELPERS_NAMED)
        vms_buffer_printf(&why, " and %zu more", largest.count - MOST_HELPERS_NAMED);
    vms_builder_missing(builder, "helpers", vms_buffer_text(&why), "add --tree to take them too");
}

static bool fail_capture(struct vms_error *err)
{
    if (err->code != VMS_ERR_DENIED)
        err->code = VMS_ERR_SNAPSHOT_FAILED;
    return false;
}

static enum vms_inspection_outcome ask_keeper(const Vms__Process *process, const struct vms_selection *selection,
                                              const Vms__CaptureSelected *job, struct vms_capture_cache *cache,
                                              struct vms_sink *out, struct vms_error *err)
{
    bool traces = job->sample || (job->find_leaks && !job->omit_heap && !job->header->with_contents);
    if (!traces || (!cache->target && !vms_target_open(process, &cache->target, &(struct vms_error){0})) ||
        vms_target_tracers(cache->target) != VMS_TRACERS_NAMED)
        return VMS_NOT_INSPECTED;
    Vms__Inspection request = VMS__INSPECTION__INIT;
    request.header = job->header;
    request.sample = job->sample;
    VMS_SET(&request, with_shares, !selection);
    VMS_SET(&request, timeout_ns, vms_worker_timeout_ns());
    struct vms_joiner joiner;
    enum vms_inspection_outcome outcome =
        vms_inspection_ask((pid_t)process->pid, &request, vms_joiner_init(&joiner, out), err);
    if (outcome != VMS_INSPECTED)
        return outcome;
    VMS_SCOPED(vms_builder_release) struct vms_builder *notes = vms_builder_create(out);
    if (selection && !job->sample)
        mention_others(selection, notes);
    return vms_builder_check(notes, err) && vms_joiner_finish(&joiner, err) ? VMS_INSPECTED : VMS_INSPECTION_FAILED;
}

/* A whole snapshot of one process. Without a `selection`, it is one of several that will be joined. */
static bool capture(const Vms__Process *process, const struct vms_selection *selection, const Vms__CaptureSelected *job,
                    struct vms_snapshot_memory *memory, struct vms_sink *out, struct vms_error *err)
{
    if (job->header->with_contents && holds_our_secrets(process))
        return vms_fail(err, VMS_ERR_DENIED, "take it without --with-contents",
                        "the memory of %s holds a private key, so its contents are never given out", name_of(process));
    enum vms_inspection_outcome outcome = ask_keeper(process, selection, job, &memory->cache, out, err);
    if (outcome != VMS_NOT_INSPECTED)
        return outcome == VMS_INSPECTED || fail_capture(err);
    VMS_SCOPED(vms_page_regions_deinit) struct vms_page_regions regions;
    struct vms_tee with_regions;
    vms_tee_init(&with_regions, out, vms_page_regions_init(&regions));
    VMS_SCOPED(vms_builder_release)
    struct vms_builder *builder = vms_builder_create(job->with_pages ? &with_regions.sink : out);
    if (job->omit_blocks)
        vms_builder_omit_blocks(builder, "a watch keeps only totals", "add --blocks to the watch");

    struct vms_capture_options options = {.with_contents = job->header->with_contents,
                                          .find_leaks = job->find_leaks,
                                          .omit_heap = job->omit_heap,
                                          .avoid_pauses = job->header->origin == VMS__ORIGIN__WATCH,
                                          .spares_swap = job->header->origin == VMS__ORIGIN__WATCH,
                                          .with_shares = !selection,
                                          .deadline_ns = vms_worker_tools_deadline_ns(),
                                          .drop_privileges = true,
                                          .cache = &memory->cache};
    struct vms_sampling plan = {0};
    if (job->sample) {
        plan = (struct vms_sampling){job->sample->duration_ns, job->sample->every_ns};
        options.sampling = &plan;
    }
    vms_builder_header(builder, job->header);
    if (!vms_capture_process(process, &options, builder, err))
        return fail_capture(err);
    if (job->with_pages)
        vms_page_regions_write(&regions, memory->cache.target, &memory->pages, builder);
    if (selection && memory->cache.count == 1) /* later, their figures would be stale */
        mention_others(selection, builder);
    return vms_builder_end(builder, err);
}

void vms_snapshot_memory_deinit(struct vms_snapshot_memory *memory)
{
    vms_capture_cache_deinit(&memory->cache);
    vms_page_history_deinit(&memory->pages);
    *memory = (struct vms_snapshot_memory){0};
}

static bool capture_to_file(const Vms__Process *process, const Vms__CaptureSelected *job, int fd, struct vms_error *err)
{
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    VMS_SCOPED(vms_snapshot_memory_deinit) struct vms_snapshot_memory memory = {0};
    struct vms_sink *out = vms_encoder_init(&encoder, vms_file_writer_init(&writer, fd, "a temporary file"));
    return capture(process, NULL, job, &memory, out, err) && vms_file_writer_finish(&writer, err);
}

/* Each process gets a child, since they may have different users, and a file, since it may fail halfway. */
static bool capture_in_child(const Vms__Process *process, const Vms__CaptureSelected *job, int fd,
                             struct vms_error *err)
{
    int report[2];
    if (!vms_os_socket_pair(report))
        return vms_fail_errno(err, "start", "a worker");
    VMS_AUTO_CLOSE int reading = report[0];
    VMS_AUTO_CLOSE int writing = report[1];
    pid_t child = fork();
    if (child < 0)
        return vms_fail_errno(err, "start", "a worker");
    if (child == 0) {
        vms_worker_limit_lifetime();
        bool captured = capture_to_file(process, job, fd, err);
        struct vms_error ignored = {0};
        if (!captured)
            vms_write_all(writing, err, sizeof *err, "the report", &ignored);
        _exit(captured ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    vms_close(&writing);
    int status = vms_wait(child);
    if (status && read(reading, err, sizeof *err) != (ssize_t)sizeof *err)
        vms_fail(err, VMS_ERR_SNAPSHOT_FAILED, "look in the agent's log", "its worker died with status %d", status);
    err->message[sizeof err->message - 1] = err->hint[sizeof err->hint - 1] = '\0';
    return !status;
}

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* *captured is false, with the reason in err, if the process failed but the snapshot can go on. */
static bool join_process(const Vms__Process *process, const Vms__CaptureSelected *job, struct vms_joiner *joiner,
                         bool *captured, struct vms_error *err)
{
    VMS_SCOPED(close_stream) FILE *scratch = tmpfile();
    if (!scratch)
        return vms_fail_errno(err, "create", "a temporary file");
    *captured = capture_in_child(process, job, fileno(scratch), err);
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    return !*captured || (vms_file_open_fd(&file, fileno(scratch), "a temporary file", err) &&
                          vms_file_read(&file, 0, VMS_ALL_PARTS, &joiner->sink, err));
}

static bool snapshot_several(const struct vms_selection *selection, const Vms__CaptureSelected *job,
                             struct vms_sink *out, struct vms_error *err)
{
    struct vms_joiner joiner;
    vms_joiner_init(&joiner, out);
    /* Without it, the footprints are marked as a plain sum. */
    vms_platform_measure_sharing(&selection->chosen, &(struct vms_error){0});
    VMS_AUTO_VEC VMS_VEC(struct vms_error) failures = {0};
    VMS_EACH(process, &selection->chosen) {
        bool captured = false;
        if (!join_process(*process, job, &joiner, &captured, err))
            return false;
        bool is_last_match = (size_t)(process - selection->chosen.items) + 1 == selection->match_count;
        if (is_last_match && !joiner.end.processes)
            return false;
        if (!captured) {
            vms_context(err, "%s[%" PRIu64 "] is left out", name_of(*process), (*process)->pid);
            vms_vec_push(&failures, *err);
        }
    }
    VMS_SCOPED(vms_builder_release) struct vms_builder *notes = vms_builder_create(out);
    VMS_EACH(failure, &failures) {
        vms_builder_missing(notes, "process", failure->message, failure->hint);
    }
    mention_others(selection, notes);
    return vms_builder_check(notes, err) && vms_joiner_finish(&joiner, err);
}

bool vms_snapshot_selection(const struct vms_selection *selection, const Vms__CaptureSelected *job,
                            struct vms_snapshot_memory *memory, struct vms_sink *out, struct vms_error *err)
{
    if (selection->chosen.count > 1)
        return snapshot_several(selection, job, out, err);
    return capture(selection->chosen.items[0], selection, job, memory, out, err);
}
