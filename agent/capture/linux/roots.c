/* Every private mapping that can hold a pointer is a root, less the parts that are known not to be. The kernel merges
 * anonymous neighbours, so those parts are told by their contents, and an error is on the side of "reachable". */
#include "agent/capture/roots.h"

#include <elf.h>
#include <string.h>

#include "agent/capture/linux/heap_layout.h"
#include "agent/capture/linux/kernel_pointers.h"
#include "agent/platform/linux/target.h"
#include "common/base/text.h"

/* A function that calls no other may keep its variables this far below the stack pointer. */
enum { RED_ZONE = 128, LARGEST_GUARD = 64 << 10, THREAD_RECORD_REACH = 4096, USUAL_THREAD_STORAGE = 64 << 10 };
enum { LONGEST_ENTRY_CODE = 128 };

struct survey {
    const struct vms_root_clues *clues;
    struct vms_allocator_view view;
    vms_spans arenas_brk_parts;
    vms_spans excluded;
    vms_spans certain; /* roots even within what is excluded */
    bool has_other_allocator;
};

static void survey_deinit(struct survey *survey)
{
    vms_allocator_view_deinit(&survey->view);
    vms_vec_deinit(&survey->arenas_brk_parts);
    vms_vec_deinit(&survey->excluded);
    vms_vec_deinit(&survey->certain);
}

static bool holds(struct vms_address_span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

/* It is shared with the kernel, and has the latest requests and completions of asynchronous I/O. */
static bool is_io_ring(const struct vms_mapping *mapping)
{
    return vms_text_equal(mapping->name, "anon_inode:[io_uring]") || vms_starts_with(mapping->name, "/[aio]");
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
    if (mapping->flags & VMS_MAP_SHARED)
        return is_memory && (mapping->flags & VMS_MAP_WRITE);
    /* So may a file's private copy have been, as the variables are that only the start of a program sets. */
    bool was_written = (mapping->anonymous || mapping->swapped) && !(mapping->flags & VMS_MAP_EXECUTE);
    return was_written || (mapping->flags & VMS_MAP_WRITE);
}

/* Before Linux 6.15 a guard page within a mapping is listed as swapped. */
static bool is_guard_page(struct survey *survey, uint64_t address, uint8_t state)
{
    char byte;
    return state == VMS_PAGE_GUARD ||
           (state == VMS_PAGE_SWAPPED && !vms_target_read(survey->view.target, address, &byte, 1));
}

static void sort_pages(struct survey *survey, const struct vms_mapping *mapping, vms_spans *written, vms_spans *guards)
{
    if (mapping->resident == mapping->end - mapping->start) {
        vms_spans_add(written, mapping->start, mapping->end);
        return;
    }
    uint64_t page = survey->view.glibc.page_size;
    for (uint64_t at = mapping->start; at < mapping->end; at += page) {
        uint8_t state = vms_allocator_view_page_state(&survey->view, at, mapping->end);
        if (state)
            vms_spans_add(is_guard_page(survey, at, state) ? guards : written, at, at + page);
    }
}

static bool holds_other_allocators_block(struct survey *survey, struct vms_address_span span)
{
    const vms_spans *blocks = survey->clues->blocks;
    size_t index = vms_spans_seek(blocks, span.start);
    if (index == blocks->count || blocks->items[index].start >= span.end)
        return false;
    uint64_t address = blocks->items[index].start, heap = address - address % VMS_THREAD_HEAP_SIZE;
    return !vms_glibc_is_mapped_block(&survey->view.glibc, address) &&
           !(vms_allocator_view_is_touched(&survey->view, heap, heap + 1) &&
             vms_glibc_starts_thread_heap(&survey->view.glibc, heap));
}

/* These have known bounds, so a raw mapping that has merged with one stays a root. */
static void exclude_thread_heaps(struct survey *survey, struct vms_address_span span)
{
    for (uint64_t at = span.start + -span.start % VMS_THREAD_HEAP_SIZE; at < span.end; at += VMS_THREAD_HEAP_SIZE) {
        if (vms_allocator_view_is_touched(&survey->view, at, at + 1) &&
            vms_glibc_starts_thread_heap(&survey->view.glibc, at))
            vms_spans_add(&survey->excluded, at, at + VMS_THREAD_HEAP_SIZE);
    }
}

static void exclude_other_heap(struct survey *survey, struct vms_address_span span, bool is_brk)
{
    vms_spans_add(&survey->excluded, span.start, span.end);
    /* The first thread's storage may have merged with it, and in a static program it starts the brk heap. */
    for (size_t i = 0; i < survey->clues->thread_count; i++) {
        uint64_t anchor = survey->clues->threads[i].registers.thread_pointer;
        if (holds(span, anchor))
            vms_spans_add(&survey->certain, is_brk ? span.start : anchor - USUAL_THREAD_STORAGE,
                          anchor + THREAD_RECORD_REACH);
    }
}

/* What the main arena does not have of the brk heap is treated like any other anonymous memory. */
static void exclude_heaps(struct survey *survey, const struct vms_mapping *mapping)
{
    VMS_AUTO_VEC vms_spans parts = {0};
    vms_spans_add(&parts, mapping->start, mapping->end);
    vms_spans_remove(&parts, &survey->arenas_brk_parts);
    VMS_EACH(part, &parts) {
        bool is_others = holds_other_allocators_block(survey, *part);
        survey->has_other_allocator |= is_others;
        if (survey->clues->blocks_are_partial)
            continue;
        if (is_others)
            exclude_other_heap(survey, *part, vms_text_equal(mapping->name, "[heap]"));
        else
            exclude_thread_heaps(survey, *part);
    }
}

/* glibc keeps the stacks of ended threads for reuse. Only the thread's record at the top, which starts with its own
 * address, is still of use: it holds blocks. */
static uint64_t find_thread_record(const struct survey *survey, struct vms_address_span stack)
{
    uint64_t words[THREAD_RECORD_REACH / sizeof(uint64_t)], start = stack.end - sizeof words;
    if (vms_target_read(survey->view.target, start, words, sizeof words) != sizeof words)
        return 0;
    for (size_t i = 0; i + 2 < VMS_COUNT(words); i++)
        if (words[i] == start + i * sizeof *words && words[i + 2] == words[i])
            return words[i];
    return 0;
}

/* The C library's wrapper of a system call keeps at most copies of its arguments in the red zone. The rest is what
 * earlier calls have left there, such as the latest block that the recorder has seen. */
static uint64_t lowest_live_address(const struct survey *survey, const struct vms_registers *registers)
{
    VMS_EACH(module, &survey->view.target->live->modules) {
        if (holds((struct vms_address_span){module->start, module->end}, registers->pc))
            return registers->sp - (registers->waits && vms_is_c_library(vms_basename(module->path)) ? 0 : RED_ZONE);
    }
    return registers->sp - RED_ZONE;
}

static void exclude_dead_stack(struct survey *survey, struct vms_address_span stack, bool is_main)
{
    bool has_thread = false, is_threads_own = is_main;
    uint64_t lowest_in_use = stack.end;
    for (size_t i = 0; i < survey->clues->thread_count; i++) {
        const struct vms_stopped_thread *thread = &survey->clues->threads[i];
        const struct vms_registers *registers = &thread->registers;
        has_thread |= holds(stack, registers->thread_pointer);
        if (holds(stack, registers->sp)) {
            is_threads_own |= holds(stack, registers->thread_pointer);
            lowest_in_use = VMS_MIN(lowest_in_use,
                                    thread->has_no_frames_below ? lowest_live_address(survey, registers) : stack.start);
        }
    }
    /* A thread that is on another stack, as in a coroutine, may come back to any part of this one. */
    if (is_threads_own && lowest_in_use != stack.end)
        vms_spans_add(&survey->excluded, stack.start, lowest_in_use);
    else if (!has_thread && !is_main)
        vms_spans_add(&survey->excluded, stack.start, find_thread_record(survey, stack));
}

/* A thread's stack lies above a guard. Since glibc 2.42 that can be within the mapping, and then stacks merge. */
static void exclude_dead_stacks(struct survey *survey, const struct vms_mapping *mapping, const vms_spans *guards)
{
    const struct vms_mapping *below = mapping > survey->view.map.mappings.items ? mapping - 1 : NULL;
    bool is_above_guard = below && below->end == mapping->start && !(below->flags & VMS_MAP_ACCESS) &&
                          below->end - below->start <= LARGEST_GUARD;
    bool is_main = vms_text_equal(mapping->name, "[stack]");
    VMS_AUTO_VEC vms_spans parts = {0};
    vms_spans_add(&parts, mapping->start, mapping->end);
    vms_spans_remove(&parts, guards);
    VMS_EACH(part, &parts) {
        if (is_main || is_above_guard || part->start > mapping->start)
            exclude_dead_stack(survey, *part, is_main);
    }
}

static void add_ring(const struct survey *survey, const struct vms_mapping *mapping, struct vms_roots *out)
{
    char byte;
    out->why_some_are_hidden = "the kernel does not show all the asynchronous I/O that is under way";
    if (vms_target_read(survey->view.target, mapping->start, &byte, 1)) {
        vms_spans_add(&out->written, mapping->start, mapping->end);
        vms_spans_add(&out->roots, mapping->start, mapping->end);
    }
}

static void survey_mapping(struct survey *survey, const struct vms_mapping *mapping, struct vms_roots *out)
{
    if (is_io_ring(mapping)) {
        add_ring(survey, mapping, out);
        return;
    }
    if (!may_hold_pointers(mapping))
        return;
    VMS_AUTO_VEC vms_spans guards = {0};
    sort_pages(survey, mapping, &out->written, &guards);
    vms_spans_add(&out->roots, mapping->start, mapping->end);
    if (vms_mapping_is_private_anonymous(mapping)) {
        exclude_heaps(survey, mapping);
        exclude_dead_stacks(survey, mapping, &guards);
    }
}

bool vms_target_roots(struct vms_target *target, const struct vms_root_clues *clues, struct vms_roots *out,
                      struct vms_error *err)
{
    VMS_SCOPED(survey_deinit) struct survey survey = {.clues = clues};
    struct vms_address_span arena;
    if (!vms_allocator_view_read(&survey.view, target, VMS_MEASURED_MAP, err))
        return false;
    vms_glibc_main_arena_memory(&survey.view.glibc, clues->blocks, &arena, &survey.arenas_brk_parts);
    VMS_EACH(mapping, &survey.view.map.mappings)
        survey_mapping(&survey, mapping, out);
    vms_spans_tidy(&survey.excluded);
    vms_spans_remove(&out->roots, &survey.excluded);
    if (!clues->blocks_are_partial)
        vms_spans_remove(&out->roots, &survey.arenas_brk_parts);

    /* A .bss may have merged with a heap. */
    VMS_EACH(module, &target->live->modules)
        vms_spans_add(&survey.certain, module->load_address, module->image_end);
    VMS_EACH(span, &survey.certain)
        vms_vec_push(&out->roots, *span);
    vms_spans_tidy(&out->roots);
    vms_spans_remove(&out->roots, &(vms_spans){&arena, 1, 1});
    out->blocks_may_adjoin = survey.has_other_allocator;
    vms_read_kernel_pointers(target, clues, out);
    return true;
}

static bool is_linked_statically(const struct vms_target *target)
{
    VMS_EACH(module, &target->live->modules) {
        if (vms_is_c_library(vms_basename(module->path)))
            return false;
    }
    return true;
}

/* The first thread starts at the program's entry point, and the others in the C library. */
bool vms_target_starts_thread(struct vms_target *target, uint64_t thread, const struct vms_code_image *image,
                              uint64_t address)
{
    Elf64_Ehdr header;
    if (vms_is_c_library(vms_basename(image->path)) ||
        (thread != (uint64_t)target->pid && is_linked_statically(target)))
        return true;
    return vms_target_read(target, image->load_address, &header, sizeof header) == sizeof header &&
           address - (header.e_type == ET_DYN ? image->load_address : 0) - header.e_entry < LONGEST_ENTRY_CODE;
}
