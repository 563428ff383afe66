/* Every private mapping that can hold a pointer is a root, less the parts that are known not to be. The kernel merges
 * anonymous neighbours, so those parts are told by their contents, and an error is on the side of "reachable". */
#include "agent/platform/roots.h"

#include <string.h>

#include "agent/capture/source.h"
#include "agent/platform/linux/allocator.h"
#include "agent/platform/linux/target.h"
#include "common/base/text.h"

/* A function that calls no other may keep its variables this far below the stack pointer. */
enum { RED_ZONE = 128, LARGEST_GUARD = 64 << 10, THREAD_RECORD_REACH = 4096, USUAL_THREAD_STORAGE = 64 << 10 };

struct survey {
    const struct vms_root_clues *clues;
    struct vms_allocator_view view;
    vms_spans excluded;
    vms_spans certain; /* roots even within what is excluded */
};

static void survey_deinit(struct survey *survey)
{
    vms_allocator_view_deinit(&survey->view);
    vms_vec_deinit(&survey->excluded);
    vms_vec_deinit(&survey->certain);
}

static bool holds(const struct vms_mapping *mapping, uint64_t address)
{
    return address >= mapping->start && address < mapping->end;
}

static bool may_hold_pointers(const struct vms_mapping *mapping)
{
    if ((mapping->flags & VMS_MAP_DEVICE) || vms_mapping_is_recorders(mapping) ||
        vms_starts_with(mapping->name, "/memfd:vmsnap") || (!mapping->resident && !mapping->swapped))
        return false;
    if (vms_mapping_is_private_anonymous(mapping)) /* the program may have protected it since */
        return true;
    bool is_memory = vms_starts_with(mapping->name, "/dev/zero") || vms_starts_with(mapping->name, "/memfd:") ||
                     vms_starts_with(mapping->name, "[anon_shmem:") || vms_starts_with(mapping->name, "/SYSV") ||
                     vms_starts_with(mapping->name, "/dev/shm/");
    return (mapping->flags & VMS_MAP_WRITE) && (is_memory || !(mapping->flags & VMS_MAP_SHARED));
}

static void add_touched_pages(struct survey *survey, const struct vms_mapping *mapping, vms_spans *written)
{
    if (mapping->resident == mapping->end - mapping->start) {
        vms_spans_add(written, mapping->start, mapping->end);
        return;
    }
    uint64_t page = survey->view.glibc.page_size;
    for (uint64_t at = mapping->start; at < mapping->end; at += page)
        if (vms_allocator_view_is_touched(&survey->view, at, mapping->end))
            vms_spans_add(written, at, at + page);
}

static bool holds_other_allocators_block(struct survey *survey, const struct vms_mapping *mapping)
{
    const vms_spans *blocks = survey->clues->blocks;
    size_t index = vms_spans_seek(blocks, mapping->start);
    if (index == blocks->count || blocks->items[index].start >= mapping->end)
        return false;
    uint64_t address = blocks->items[index].start, heap = address - address % VMS_THREAD_HEAP_SIZE;
    return !vms_glibc_is_mapped_block(&survey->view.glibc, address) &&
           !(vms_allocator_view_is_touched(&survey->view, heap, heap + 1) &&
             vms_glibc_starts_thread_heap(&survey->view.glibc, heap));
}

/* These have known bounds, so a raw mapping that has merged with one stays a root. */
static void exclude_thread_heaps(struct survey *survey, const struct vms_mapping *mapping)
{
    for (uint64_t at = mapping->start + -mapping->start % VMS_THREAD_HEAP_SIZE; at < mapping->end;
         at += VMS_THREAD_HEAP_SIZE) {
        if (vms_allocator_view_is_touched(&survey->view, at, at + 1) &&
            vms_glibc_starts_thread_heap(&survey->view.glibc, at))
            vms_spans_add(&survey->excluded, at, at + VMS_THREAD_HEAP_SIZE);
    }
}

static void exclude_heap(struct survey *survey, const struct vms_mapping *mapping)
{
    bool is_brk = vms_text_equal(mapping->name, "[heap]");
    if (!is_brk && !holds_other_allocators_block(survey, mapping)) {
        exclude_thread_heaps(survey, mapping);
        return;
    }
    vms_spans_add(&survey->excluded, mapping->start, mapping->end);
    /* The first thread's storage may have merged with it, and in a static program it starts the brk heap. */
    for (size_t i = 0; i < survey->clues->thread_count; i++) {
        uint64_t anchor = survey->clues->threads[i].thread_pointer;
        if (holds(mapping, anchor))
            vms_spans_add(&survey->certain, is_brk ? mapping->start : anchor - USUAL_THREAD_STORAGE,
                          anchor + THREAD_RECORD_REACH);
    }
}

/* glibc keeps the stacks of ended threads for reuse. Only the thread's record at the top, which starts with its own
 * address, is still of use: it holds blocks. */
static uint64_t find_thread_record(const struct survey *survey, const struct vms_mapping *mapping)
{
    uint64_t words[THREAD_RECORD_REACH / sizeof(uint64_t)], start = mapping->end - sizeof words;
    if (vms_target_read(survey->view.map.target, start, words, sizeof words) != sizeof words)
        return 0;
    for (size_t i = 0; i + 2 < VMS_COUNT(words); i++)
        if (words[i] == start + i * sizeof *words && words[i + 2] == words[i])
            return words[i];
    return 0;
}

static void exclude_dead_stack(struct survey *survey, const struct vms_mapping *mapping)
{
    const struct vms_mapping *below = mapping > survey->view.map.mappings.items ? mapping - 1 : NULL;
    bool guarded = below && below->end == mapping->start && !(below->flags & VMS_MAP_ACCESS) &&
                   below->end - below->start <= LARGEST_GUARD;
    bool is_main = vms_text_equal(mapping->name, "[stack]"), has_thread = false, is_threads_own = is_main;
    if (!guarded && !is_main)
        return;
    uint64_t lowest_in_use = mapping->end;
    for (size_t i = 0; i < survey->clues->thread_count; i++) {
        const struct vms_registers *thread = &survey->clues->threads[i];
        has_thread |= holds(mapping, thread->thread_pointer);
        if (holds(mapping, thread->sp)) {
            is_threads_own |= holds(mapping, thread->thread_pointer);
            lowest_in_use = VMS_MIN(lowest_in_use, thread->sp - RED_ZONE);
        }
    }
    /* A thread that is on another stack, as in a coroutine, may come back to any part of this one. */
    if (is_threads_own && lowest_in_use != mapping->end)
        vms_spans_add(&survey->excluded, mapping->start, lowest_in_use);
    else if (!has_thread && !is_main)
        vms_spans_add(&survey->excluded, mapping->start, find_thread_record(survey, mapping));
}

bool vms_target_roots(struct vms_target *target, const struct vms_root_clues *clues, struct vms_roots *out,
                      struct vms_error *err)
{
    VMS_SCOPED(survey_deinit) struct survey survey = {.clues = clues};
    if (!vms_allocator_view_read(&survey.view, target, target->smaps, err))
        return false;
    VMS_EACH(mapping, &survey.view.map.mappings) {
        if (!may_hold_pointers(mapping))
            continue;
        add_touched_pages(&survey, mapping, &out->written);
        vms_spans_add(&out->roots, mapping->start, mapping->end);
        if (!vms_mapping_is_private_anonymous(mapping))
            continue;
        if (!clues->blocks_are_partial)
            exclude_heap(&survey, mapping);
        exclude_dead_stack(&survey, mapping);
    }
    vms_spans_tidy(&survey.excluded);
    vms_spans_remove(&out->roots, &survey.excluded);

    /* A .bss may have merged with a heap. */
    VMS_EACH(module, &target->modules)
        vms_spans_add(&survey.certain, module->load_address, module->image_end);
    VMS_EACH(span, &survey.certain)
        vms_vec_push(&out->roots, *span);
    vms_spans_tidy(&out->roots);
    struct vms_address_span arena = vms_glibc_main_arena(&survey.view.glibc);
    vms_spans_remove(&out->roots, &(vms_spans){&arena, 1, 1});
    return true;
}

const struct vms_source *const vms_platform_leak_tools[] = {NULL};
