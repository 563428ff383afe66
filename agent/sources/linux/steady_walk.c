/* A walk is of one instant if no thread ran during it. If one did, a second walk must give the same blocks, and the
 * allocator's records must stay the same in between. Agreement alone is not enough: a program that repeats itself can
 * mislead two walks in the same way. */
#include "agent/sources/linux/steady_walk.h"

#include <string.h>
#include <time.h>

#include "agent/inspect/allocators/allocators.h"
#include "agent/platform/linux/target.h"

#define LONGEST_RETRYING (100 * VMS_MILLISECOND)
#define SHORTEST_OBSERVATION (2 * VMS_MILLISECOND)
#define LONGEST_WAIT_FOR_A_CPU (250 * VMS_MILLISECOND)

enum { MOST_WALKS = 12, LOOKS_AT_RECORDS = 32, LONGEST_STAT = 256 };

/* Of all its threads, or VMS_UNKNOWN. A thread's time is added when it leaves its CPU, and at each tick. */
static uint64_t cpu_time_ns(const struct vms_proc *proc)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(proc->pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return VMS_UNKNOWN;
    return (uint64_t)time.tv_sec * VMS_SECOND + (uint64_t)time.tv_nsec;
}

static bool may_be_running(const struct vms_proc *proc)
{
    VMS_AUTO_VEC vms_pids threads = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer stat = {0};
    if (!vms_proc_list(proc->folder, "task", &threads))
        return true;
    VMS_EACH(thread, &threads) {
        VMS_AUTO_FREE char *path = vms_format("task/%d/stat", *thread);
        const char *after_name =
            vms_proc_read(proc->folder, path, LONGEST_STAT, &stat) ? strrchr(vms_buffer_text(&stat), ')') : NULL;
        if (!after_name || strncmp(after_name, ") R", 3) == 0)
            return true;
    }
    return false;
}

static bool has_slept_since(const struct vms_proc *proc, uint64_t cpu_time)
{
    return cpu_time != VMS_UNKNOWN && !may_be_running(proc) && cpu_time_ns(proc) == cpu_time;
}

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ^ digest >> 32;
}

static uint64_t digest_of_blocks(const struct vms_heap_walk *walk)
{
    uint64_t digest = 0;
    VMS_EACH(part, &walk->parts) {
        digest = mix(mix(digest, part->heap.system_bytes), part->heap.unsound_lists);
        VMS_EACH(block, &part->heap.blocks)
            digest = mix(mix(digest, block->address), block->size);
    }
    return digest;
}

static uint64_t digest_of_records(struct vms_target *target, const struct vms_heap_walk *walk)
{
    uint64_t digest = 0, words[512];
    VMS_EACH(part, &walk->parts) {
        VMS_EACH(record, &part->heap.records) {
            size_t size = (size_t)VMS_MIN(record->end - record->start, sizeof words);
            size = vms_target_read(target, record->start, words, size);
            for (size_t i = 0; i < size / sizeof *words; i++)
                digest = mix(digest, words[i]);
        }
    }
    return digest;
}

/* Also waits until the process has run or sleeps: a thread that waits for a CPU may be halfway through a call. */
static bool records_stay_the_same(struct vms_target *target, const struct vms_heap_walk *walk, uint64_t duration)
{
    uint64_t digest = digest_of_records(target, walk);
    uint64_t began = vms_monotonic_ns(), cpu_time = cpu_time_ns(&target->live->proc);
    for (;;) {
        uint64_t elapsed = vms_monotonic_ns() - began;
        bool is_enough = elapsed >= duration &&
                         (cpu_time_ns(&target->live->proc) != cpu_time || !may_be_running(&target->live->proc));
        if (digest_of_records(target, walk) != digest)
            return false;
        if (is_enough || elapsed >= duration + LONGEST_WAIT_FOR_A_CPU)
            return is_enough;
        vms_sleep_ns(duration / LOOKS_AT_RECORDS);
    }
}

struct damage {
    uint64_t unsound_lists, unwalked_bytes;
};

static struct damage damage_in(const struct vms_heap_walk *walk)
{
    struct damage sum = {0};
    VMS_EACH(part, &walk->parts) {
        sum.unsound_lists += part->heap.unsound_lists;
        sum.unwalked_bytes += part->heap.unwalked_bytes;
    }
    return sum;
}

static bool is_sounder(const struct vms_heap_walk *walk, const struct vms_heap_walk *other)
{
    struct damage a = damage_in(walk), b = damage_in(other);
    return a.unsound_lists != b.unsound_lists ? a.unsound_lists < b.unsound_lists
                                              : a.unwalked_bytes <= b.unwalked_bytes;
}

static void swap_walks(struct vms_heap_walk *first, struct vms_heap_walk *second)
{
    struct vms_heap_walk kept = *first;
    *first = *second;
    *second = kept;
}

bool vms_steady_walk(struct vms_heap_walk *best, struct vms_target *target, bool is_stopped, bool *is_of_one_instant,
                     struct vms_error *err)
{
    *is_of_one_instant = is_stopped;
    if (is_stopped)
        return vms_heap_walk_run(best, vms_allocators, target, VMS_CURRENT_MAP, err);
    uint64_t deadline = vms_monotonic_ns() + LONGEST_RETRYING, former_digest = 0;
    bool records_stayed = false;
    for (int count = 1;; count++) {
        VMS_SCOPED(vms_heap_walk_deinit) struct vms_heap_walk walk = {0};
        uint64_t began = vms_monotonic_ns(), cpu_time = cpu_time_ns(&target->live->proc);
        if (!vms_heap_walk_run(&walk, vms_allocators, target, count > 1 ? VMS_CURRENT_MAP : VMS_RECENT_MAP, err))
            return false;
        if (!vms_heap_walk_found_any(&walk)) {
            swap_walks(&walk, best);
            return true;
        }
        *is_of_one_instant = has_slept_since(&target->live->proc, cpu_time) ||
                             (records_stayed && digest_of_blocks(&walk) == former_digest);
        uint64_t now = vms_monotonic_ns();
        bool is_last = *is_of_one_instant || count == MOST_WALKS || (count > 2 && now > deadline);
        if (!is_last) {
            former_digest = digest_of_blocks(&walk);
            records_stayed = records_stay_the_same(target, &walk, VMS_MAX(now - began, SHORTEST_OBSERVATION));
            is_last = !records_stayed && count > 1 && now > deadline;
        }
        if (count == 1 || *is_of_one_instant || is_sounder(&walk, best))
            swap_walks(&walk, best);
        if (is_last)
            return true;
    }
}
