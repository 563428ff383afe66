/* A walk is of one instant if no thread ran during it. If one did, a second walk must give the same blocks, and the
 * allocator's records must stay the same in between. Agreement alone is not enough: a program that repeats itself can
 * mislead two walks in the same way. */
#include "agent/sources/linux/steady_walk.h"

#include <string.h>
#include <time.h>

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

static uint64_t digest_of_blocks(const struct vms_glibc_heap *heap)
{
    uint64_t digest = mix(heap->system_bytes, heap->unsound_lists);
    VMS_EACH(block, &heap->blocks)
        digest = mix(mix(digest, block->address), block->size);
    return digest;
}

static uint64_t digest_of_records(struct vms_target *target, const vms_spans *records)
{
    uint64_t digest = 0, words[512];
    VMS_EACH(record, records) {
        size_t size = (size_t)VMS_MIN(record->end - record->start, sizeof words);
        size = vms_target_read(target, record->start, words, size);
        for (size_t i = 0; i < size / sizeof *words; i++)
            digest = mix(digest, words[i]);
    }
    return digest;
}

/* Also waits until the process has run or sleeps: a thread that waits for a CPU may be halfway through a call. */
static bool records_stay_the_same(struct vms_target *target, const vms_spans *records, uint64_t duration)
{
    uint64_t digest = digest_of_records(target, records);
    uint64_t began = vms_monotonic_ns(), cpu_time = cpu_time_ns(&target->live->proc);
    for (;;) {
        uint64_t elapsed = vms_monotonic_ns() - began;
        bool is_enough = elapsed >= duration &&
                         (cpu_time_ns(&target->live->proc) != cpu_time || !may_be_running(&target->live->proc));
        if (digest_of_records(target, records) != digest)
            return false;
        if (is_enough || elapsed >= duration + LONGEST_WAIT_FOR_A_CPU)
            return is_enough;
        vms_sleep_ns(duration / LOOKS_AT_RECORDS);
    }
}

static bool read_view(struct vms_allocator_view *view, struct vms_target *target, bool must_be_fresh,
                      struct vms_error *err)
{
    vms_allocator_view_deinit(view);
    *view = (struct vms_allocator_view){0};
    return vms_allocator_view_read(view, target, must_be_fresh ? VMS_CURRENT_MAP : VMS_RECENT_MAP, err);
}

static bool is_sounder(const struct vms_glibc_heap *heap, const struct vms_glibc_heap *other)
{
    return heap->unsound_lists != other->unsound_lists ? heap->unsound_lists < other->unsound_lists
                                                       : heap->unwalked_bytes <= other->unwalked_bytes;
}

static void swap_heaps(struct vms_glibc_heap *first, struct vms_glibc_heap *second)
{
    struct vms_glibc_heap kept = *first;
    *first = *second;
    *second = kept;
}

bool vms_steady_walk(struct vms_steady_walk *walk, struct vms_target *target, bool is_stopped, struct vms_error *err)
{
    uint64_t deadline = vms_monotonic_ns() + LONGEST_RETRYING, former_digest = 0;
    bool records_stayed = false;
    for (int count = 1;; count++) {
        VMS_SCOPED(vms_glibc_heap_deinit) struct vms_glibc_heap heap = {0};
        uint64_t began = vms_monotonic_ns(), cpu_time = cpu_time_ns(&target->live->proc);
        if (!read_view(&walk->view, target, is_stopped || count > 1, err))
            return false;
        walk->outcome = vms_glibc_walk(&walk->view.glibc, &heap);
        if (walk->outcome != VMS_GLIBC_WALKED)
            return true;
        walk->is_of_one_instant = is_stopped || has_slept_since(&target->live->proc, cpu_time) ||
                                  (records_stayed && digest_of_blocks(&heap) == former_digest);
        uint64_t now = vms_monotonic_ns();
        bool is_last = walk->is_of_one_instant || count == MOST_WALKS || (count > 2 && now > deadline);
        if (!is_last) {
            former_digest = digest_of_blocks(&heap);
            records_stayed = records_stay_the_same(target, &heap.records, VMS_MAX(now - began, SHORTEST_OBSERVATION));
            is_last = !records_stayed && count > 1 && now > deadline;
        }
        if (count == 1 || walk->is_of_one_instant || is_sounder(&heap, &walk->heap))
            swap_heaps(&heap, &walk->heap);
        if (is_last)
            return true;
    }
}

void vms_steady_walk_deinit(struct vms_steady_walk *walk)
{
    vms_allocator_view_deinit(&walk->view);
    vms_glibc_heap_deinit(&walk->heap);
}
