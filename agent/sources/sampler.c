#include "agent/sources/sources.h"

#include "agent/capture/unwind.h"
#include "common/base/map.h"

#define FIRST_RELISTING_DELAY (20 * VMS_MILLISECOND)

enum { MOST_STACK_BYTES = 128 << 20 };

struct sampled_thread {
    uint64_t id;
    const char *name;
    size_t last_tally;      /* its index plus 1, or 0 if the thread has no stack to repeat */
    uint64_t waiting_round; /* the latest in which it still waited with that stack, plus 1 */
};

/* The samples of one stack in one thread. */
struct tally {
    size_t thread;
    uint64_t count;
    bool whole;
};

struct sampler {
    struct vms_capture *capture;
    struct vms_threads *threads;
    struct vms_unwinder *unwinder;
    VMS_VEC(struct sampled_thread) seen;
    struct vms_map number_of_thread; /* its index plus 1 */
    struct vms_interner stacks;      /* return addresses, then the thread's index; an entry for each tally */
    VMS_VEC(struct tally) tallies;
    vms_addresses stack;
    struct vms_interner names;
    bool saw_unknown_code;
    uint64_t relisting_due, relisting_delay;
    uint64_t rounds, elapsed_ns;
};

static bool attach(const struct vms_capture *capture, void **handles, struct vms_error *why)
{
    struct vms_threads *threads;
    if (!vms_target_can_read(capture->target, why) || !vms_threads_attach(capture->target, &threads, why))
        return false;
    struct sampler *sampler = *handles = vms_alloc(1, sizeof *sampler);
    sampler->threads = threads;
    sampler->relisting_delay = FIRST_RELISTING_DELAY;
    return true;
}

static void detach(struct sampler *sampler)
{
    vms_threads_destroy(sampler->threads);
    sampler->threads = NULL;
}

static void close_sampler(void *handles)
{
    struct sampler *sampler = handles;
    detach(sampler);
    vms_unwinder_destroy(sampler->unwinder);
    vms_vec_deinit(&sampler->seen);
    vms_map_deinit(&sampler->number_of_thread);
    vms_interner_deinit(&sampler->stacks);
    vms_vec_deinit(&sampler->tallies);
    vms_vec_deinit(&sampler->stack);
    vms_interner_deinit(&sampler->names);
    free(sampler);
}

static size_t index_of_thread(struct sampler *sampler, uint64_t id)
{
    uint64_t *number = vms_map_at(&sampler->number_of_thread, id);
    if (!*number) {
        vms_vec_push(&sampler->seen, (struct sampled_thread){.id = id});
        *number = sampler->seen.count;
    }
    return (size_t)*number - 1;
}

static void count_stack(struct sampler *sampler, size_t index, bool whole)
{
    struct sampled_thread *thread = &sampler->seen.items[index];
    size_t depth = sampler->stack.count;
    bool added;
    vms_vec_push(&sampler->stack, index);
    uint32_t id = vms_intern(&sampler->stacks, sampler->stack.items, (depth + 1) * sizeof(uint64_t), &added);
    if (added) {
        vms_vec_push(&sampler->tallies, (struct tally){.thread = index, .whole = whole});
        /* Threads name themselves some time after they start. */
        const char *name = vms_threads_name(sampler->threads, thread->id);
        if (name)
            thread->name = vms_intern_text(&sampler->names, name);
        for (size_t i = 0; i < depth; i++)
            sampler->saw_unknown_code |= !vms_capture_image_at(sampler->capture, sampler->stack.items[i] - 1);
    }
    sampler->tallies.items[id - 1].count++;
    thread->last_tally = depth ? id : 0;
}

/* Returns whether the stack is whole. It is empty unless the thread slept all the while. */
static bool walk_sleeper(struct sampler *sampler, uint64_t id)
{
    struct vms_registers registers;
    if (vms_threads_sleeping_registers(sampler->threads, id, &registers)) {
        bool whole = vms_unwinder_walk(sampler->unwinder, &registers, &sampler->stack);
        if (vms_threads_still_waits(sampler->threads, id))
            return whole;
    }
    sampler->stack.count = 0;
    return false;
}

static void sample_thread(struct sampler *sampler, uint64_t id)
{
    size_t index = index_of_thread(sampler, id), last = sampler->seen.items[index].last_tally;
    if (last && sampler->seen.items[index].waiting_round == sampler->rounds + 1) {
        sampler->tallies.items[last - 1].count++;
        return;
    }
    /* A thread that sleeps is stopped only if its stack cannot be unwound without the rest of its registers. */
    bool whole = walk_sleeper(sampler, id);
    if (!whole && vms_threads_stop(sampler->threads, id)) {
        struct vms_registers registers = {0};
        sampler->stack.count = 0;
        whole = vms_threads_registers(sampler->threads, id, &registers) &&
                vms_unwinder_walk(sampler->unwinder, &registers, &sampler->stack);
        vms_threads_resume(sampler->threads, id);
    }
    if (sampler->stack.count || vms_threads_name(sampler->threads, id)) /* else it has ended */
        count_stack(sampler, index, whole);
}

static void mark_waiting_threads(struct sampler *sampler)
{
    VMS_AUTO_VEC vms_thread_ids waiting = {0};
    vms_threads_list_waiting(sampler->threads, &waiting);
    VMS_EACH(id, &waiting) {
        size_t index = index_of_thread(sampler, *id);
        sampler->seen.items[index].waiting_round = sampler->rounds + 1;
    }
}

/* Unknown code may be a library that was just loaded. A JIT's stays unknown, so we look ever less often. */
static void notice_new_images(struct sampler *sampler, uint64_t now)
{
    if (!sampler->saw_unknown_code || now < sampler->relisting_due || !vms_target_is_alive(sampler->capture->target))
        return;
    size_t added = vms_capture_loaded_images(sampler->capture);
    sampler->saw_unknown_code = false;
    sampler->relisting_delay = added ? FIRST_RELISTING_DELAY : 2 * sampler->relisting_delay;
    sampler->relisting_due = now + sampler->relisting_delay;
    if (added) {
        VMS_EACH(thread, &sampler->seen)
            thread->last_tally = 0;
    }
}

/* Returns why it stopped early, or NULL. */
static const char *run_rounds(struct sampler *sampler, const struct vms_sampling *plan)
{
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    uint64_t start = vms_monotonic_ns();
    for (uint64_t due = 0; due < plan->duration_ns; sampler->rounds++) {
        vms_threads_wait_until(sampler->threads, start + due);
        vms_threads_list(sampler->threads, &ids);
        sampler->elapsed_ns = vms_monotonic_ns() - start;
        if (!ids.count)
            return "the process exited or became another program";
        if (sampler->stacks.arena.used > MOST_STACK_BYTES)
            return "there was no room for more distinct stacks";
        mark_waiting_threads(sampler);
        VMS_EACH(id, &ids)
            sample_thread(sampler, *id);
        uint64_t now = vms_monotonic_ns();
        notice_new_images(sampler, now);
        /* Rounds that were missed are not made up for, which would count one moment several times. */
        due = ((now - start) / plan->every_ns + 1) * plan->every_ns;
    }
    return NULL;
}

static void report_samples(struct vms_builder *builder, const char *what, uint64_t count, const char *fate,
                           const char *hint)
{
    VMS_AUTO_FREE char *why = vms_format("%s of the samples %s", vms_count_label(count).text, fate);
    if (count)
        vms_builder_missing(builder, what, why, hint);
}

static void write_tallies(struct sampler *sampler)
{
    struct vms_builder *builder = sampler->capture->builder;
    VMS_AUTO_VEC vms_keys frames = {0};
    uint64_t stackless = 0, cut = 0;
    for (size_t i = 0; i < sampler->tallies.count; i++) {
        const struct tally *tally = &sampler->tallies.items[i];
        const struct sampled_thread *thread = &sampler->seen.items[tally->thread];
        const uint64_t *addresses = sampler->stacks.entries.items[i].data;
        size_t depth = sampler->stacks.entries.items[i].size / sizeof *addresses - 1;
        frames.count = 0;
        for (size_t level = 0; level < depth; level++)
            vms_capture_frames(sampler->capture, vms_capture_image_at(sampler->capture, addresses[level] - 1),
                               addresses[level], &frames);
        struct vms_total total = {.count = tally->count,
                                  .stack = depth ? vms_builder_stack(builder, frames.items, frames.count, 0) : 0,
                                  .thread = vms_builder_thread(builder, thread->id, thread->name),
                                  .kind = VMS__BLOCK_KIND__CPU_SAMPLE};
        vms_builder_total(builder, &total);
        stackless += depth ? 0 : tally->count;
        cut += depth && !tally->whole ? tally->count : 0;
    }
    report_samples(builder, "stacks", stackless, "have none: the thread would not stop",
                   "a thread cannot be stopped while it waits for a disk, or for a child of vfork");
    report_samples(builder, "callers", cut, "lack their outer frames: the stack is very deep, or has no unwind rules",
                   "build with -fasynchronous-unwind-tables, or with -fno-omit-frame-pointer");
}

static void report_shortfall(const struct sampler *sampler, const struct vms_sampling *plan, const char *why_early)
{
    uint64_t planned = (plan->duration_ns - 1) / plan->every_ns + 1;
    VMS_AUTO_FREE char *why = NULL;
    if (why_early)
        why = vms_format("%s after %s", why_early, vms_duration_label(sampler->elapsed_ns).text);
    else if (sampler->rounds < planned - planned / 4)
        why = vms_format("there was time for only %s of %s rounds", vms_count_label(sampler->rounds).text,
                         vms_count_label(planned).text);
    if (why)
        vms_builder_missing(sampler->capture->builder, "samples", why,
                            why_early ? "those up to then are shown" : "choose a longer --every");
}

static enum vms_outcome capture_samples(struct vms_capture *capture, void *handles, struct vms_error *why)
{
    struct sampler *sampler = handles;
    sampler->capture = capture;
    bool can_unwind = vms_unwinder_create(capture->target, &sampler->unwinder, why);
    const char *why_early = can_unwind ? run_rounds(sampler, capture->sampling) : NULL;
    detach(sampler);
    if (!can_unwind)
        return VMS_UNAVAILABLE;
    if (!sampler->tallies.count) {
        vms_fail(why, VMS_ERR_GONE, "sample a process that runs for longer", "it ended before the first sample");
        return VMS_FAILED;
    }
    sampler->relisting_due = 0;
    notice_new_images(sampler, 0);
    write_tallies(sampler);
    report_shortfall(sampler, capture->sampling, why_early);
    return VMS_CAPTURED;
}

const struct vms_source vms_sampler_source = {
    .name = "sampler", .open = attach, .capture = capture_samples, .close = close_sampler, .pauses_target = true};
