/* Every private mapping that can hold a pointer is a root, less the parts that are known not to be. The kernel merges
 * anonymous neighbours, so those parts are told by their contents, and an error is on the side of "reachable". */
#include "agent/capture/roots.h"

#include <elf.h>
#include <string.h>

#include "agent/capture/linux/kernel_pointers.h"
#include "agent/inspect/allocators/allocators.h"
#include "agent/target/page_cursor.h"
#include "common/base/text.h"

/* A function that calls no other may keep its variables this far below the stack pointer. */
enum { RED_ZONE = 128, LARGEST_GUARD = 64 << 10, THREAD_RECORD_REACH = 4096, USUAL_THREAD_STORAGE = 64 << 10 };
enum { LONGEST_ENTRY_CODE = 128 };
/* A thread's record lies on one side of its thread pointer, and its local storage on the other. */
#ifdef __aarch64__
enum { BELOW_THREAD_POINTER = THREAD_RECORD_REACH, ABOVE_THREAD_POINTER = USUAL_THREAD_STORAGE };
#else
enum { BELOW_THREAD_POINTER = USUAL_THREAD_STORAGE, ABOVE_THREAD_POINTER = THREAD_RECORD_REACH };
#endif

struct root_finder {
    const struct vms_root_clues *clues;
    struct vms_target *target;
    struct vms_memory_map map;
    struct vms_page_cursor pages;
    struct vms_allocator_memory allocators;
    vms_spans excluded;
    vms_spans certain; /* roots even within what is excluded */
};

static void finder_deinit(struct root_finder *finder)
{
    vms_memory_map_deinit(&finder->map);
    vms_vec_deinit(&finder->allocators.heaps);
    vms_vec_deinit(&finder->allocators.metadata);
    vms_vec_deinit(&finder->excluded);
    vms_vec_deinit(&finder->certain);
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
static bool is_guard_page(struct root_finder *finder, uint64_t address, uint8_t state)
{
    char byte;
    return state == VMS_PAGE_GUARD ||
           (state == VMS_PAGE_SWAPPED && !vms_target_read(finder->target, address, &byte, 1));
}

static void sort_pages(struct root_finder *finder, const struct vms_mapping *mapping, vms_spans *written,
                       vms_spans *guards)
{
    if (mapping->resident == mapping->end - mapping->start) {
        vms_spans_add(written, mapping->start, mapping->end);
        return;
    }
    uint64_t page = finder->target->page_size;
    for (uint64_t at = mapping->start; at < mapping->end; at += page) {
        uint8_t state = vms_page_state(&finder->pages, at, mapping->end);
        if (state)
            vms_spans_add(is_guard_page(finder, at, state) ? guards : written, at, at + page);
    }
}

static bool holds_other_allocators_block(const struct root_finder *finder, struct vms_address_span span)
{
    const vms_spans *blocks = finder->clues->blocks;
    size_t index = vms_spans_seek(blocks, span.start);
    if (index == blocks->count || blocks->items[index].start >= span.end)
        return false;
    for (const struct vms_allocator *const *allocator = vms_allocators; *allocator; allocator++)
        if ((*allocator)->owns_mapped_block &&
            (*allocator)->owns_mapped_block(finder->target, blocks->items[index].start))
            return false;
    return true;
}

static void exclude_other_heap(struct root_finder *finder, struct vms_address_span span, bool is_brk)
{
    vms_spans_add(&finder->excluded, span.start, span.end);
    /* The first thread's storage may have merged with it, and in a static program it starts the brk heap. */
    for (size_t i = 0; i < finder->clues->thread_count; i++) {
        uint64_t anchor = finder->clues->threads[i].registers.thread_pointer;
        if (holds(span, anchor))
            vms_spans_add(&finder->certain, is_brk ? span.start : anchor - BELOW_THREAD_POINTER,
                          anchor + ABOVE_THREAD_POINTER);
    }
}

/* A walker's heaps have known bounds, so a raw mapping that has merged with one stays a root. The heap of an allocator
 * without a walker is known only by having a block in it. */
static void exclude_other_heaps(struct root_finder *finder, const struct vms_mapping *mapping)
{
    VMS_AUTO_VEC vms_spans parts = {0};
    vms_spans_add(&parts, mapping->start, mapping->end);
    vms_spans_remove(&parts, &finder->allocators.heaps);
    VMS_EACH(part, &parts) {
        if (!holds_other_allocators_block(finder, *part))
            continue;
        finder->allocators.blocks_may_adjoin = true;
        if (!finder->clues->blocks_are_partial)
            exclude_other_heap(finder, *part, vms_text_equal(mapping->name, "[heap]"));
    }
}

#ifdef __aarch64__

/* A thread's record has no pointer to itself here. But before any block it has the head of a list of robust mutexes,
 * which when empty is two links to the second of them. Returns 0 if there is none just below `end`. */
static uint64_t find_robust_list(const struct root_finder *finder, uint64_t end)
{
    enum { OFFSET_OF_FUTEX = -32 };
    uint64_t words[THREAD_RECORD_REACH / sizeof(uint64_t)], start = end - sizeof words;
    if (vms_target_read(finder->target, start, words, sizeof words) != sizeof words)
        return 0;
    for (size_t i = 1; i + 1 < VMS_COUNT(words); i++)
        if (words[i] == start + i * sizeof *words && words[i - 1] == words[i] &&
            (int64_t)words[i + 1] == OFFSET_OF_FUTEX)
            return words[i];
    return 0;
}

/* From that list to the end of the two words at the thread pointer, as a living thread shows it; or 0. */
static uint64_t measure_thread_record(const struct root_finder *finder)
{
    for (size_t i = 0; i < finder->clues->thread_count; i++) {
        uint64_t end = finder->clues->threads[i].registers.thread_pointer + 2 * sizeof end;
        uint64_t list = find_robust_list(finder, end);
        if (list)
            return end - list;
    }
    return 0;
}

/* glibc keeps the stacks of ended threads for reuse. Only the thread's record, which lies between the stack and its
 * local storage, is still of use: it holds blocks. */
static void exclude_ended_threads_stack(struct root_finder *finder, struct vms_address_span stack)
{
    enum { STEP = THREAD_RECORD_REACH - 2 * sizeof(uint64_t) };
    uint64_t list = 0, reach = VMS_MIN(stack.end - stack.start, (uint64_t)USUAL_THREAD_STORAGE);
    for (uint64_t depth = 0; !list && depth + THREAD_RECORD_REACH <= reach; depth += STEP)
        list = find_robust_list(finder, stack.end - depth);
    if (!list)
        return;
    vms_spans_add(&finder->excluded, stack.start, list);
    uint64_t size = measure_thread_record(finder);
    if (size)
        vms_spans_add(&finder->excluded, list + size, stack.end);
}

#else

/* glibc keeps the stacks of ended threads for reuse. Only the thread's record at the top, which starts with its own
 * address, is still of use: it holds blocks. */
static void exclude_ended_threads_stack(struct root_finder *finder, struct vms_address_span stack)
{
    uint64_t words[THREAD_RECORD_REACH / sizeof(uint64_t)], start = stack.end - sizeof words;
    if (vms_target_read(finder->target, start, words, sizeof words) != sizeof words)
        return;
    for (size_t i = 0; i + 2 < VMS_COUNT(words); i++) {
        if (words[i] == start + i * sizeof *words && words[i + 2] == words[i]) {
            vms_spans_add(&finder->excluded, stack.start, words[i]);
            return;
        }
    }
}

#endif

/* The C library's wrapper of a system call keeps at most copies of its arguments in the red zone. The rest is what
 * earlier calls have left there, such as the latest block that the recorder has seen. */
static uint64_t lowest_live_address(const struct root_finder *finder, const struct vms_registers *registers)
{
    VMS_EACH(image, vms_target_known_images(finder->target)) {
        if (holds((struct vms_address_span){image->start, image->end}, registers->pc))
            return registers->sp - (registers->waits && vms_is_c_library(image->path) ? 0 : RED_ZONE);
    }
    return registers->sp - RED_ZONE;
}

static void exclude_dead_stack(struct root_finder *finder, struct vms_address_span stack, bool is_main)
{
    bool has_thread = false, is_threads_own = is_main;
    uint64_t lowest_in_use = stack.end;
    for (size_t i = 0; i < finder->clues->thread_count; i++) {
        const struct vms_stopped_thread *thread = &finder->clues->threads[i];
        const struct vms_registers *registers = &thread->registers;
        has_thread |= holds(stack, registers->thread_pointer);
        if (holds(stack, registers->sp)) {
            is_threads_own |= holds(stack, registers->thread_pointer);
            lowest_in_use = VMS_MIN(lowest_in_use,
                                    thread->has_no_frames_below ? lowest_live_address(finder, registers) : stack.start);
        }
    }
    /* A thread that is on another stack, as in a coroutine, may come back to any part of this one. */
    if (is_threads_own && lowest_in_use != stack.end)
        vms_spans_add(&finder->excluded, stack.start, lowest_in_use);
    else if (!has_thread && !is_main)
        exclude_ended_threads_stack(finder, stack);
}

/* A thread's stack lies above a guard. Since glibc 2.42 that can be within the mapping, and then stacks merge. */
static void exclude_dead_stacks(struct root_finder *finder, const struct vms_mapping *mapping, const vms_spans *guards)
{
    const struct vms_mapping *below = mapping > finder->map.mappings.items ? mapping - 1 : NULL;
    bool is_above_guard = below && below->end == mapping->start && !(below->flags & VMS_MAP_ACCESS) &&
                          below->end - below->start <= LARGEST_GUARD;
    bool is_main = vms_text_equal(mapping->name, "[stack]");
    VMS_AUTO_VEC vms_spans parts = {0};
    vms_spans_add(&parts, mapping->start, mapping->end);
    vms_spans_remove(&parts, guards);
    VMS_EACH(part, &parts) {
        if (is_main || is_above_guard || part->start > mapping->start)
            exclude_dead_stack(finder, *part, is_main);
    }
}

static void add_ring(const struct root_finder *finder, const struct vms_mapping *mapping, struct vms_roots *out)
{
    char byte;
    out->why_some_are_hidden = "the kernel does not show all the asynchronous I/O that is under way";
    if (vms_target_read(finder->target, mapping->start, &byte, 1)) {
        vms_spans_add(&out->written, mapping->start, mapping->end);
        vms_spans_add(&out->roots, mapping->start, mapping->end);
    }
}

static void add_mapping(struct root_finder *finder, const struct vms_mapping *mapping, struct vms_roots *out)
{
    if (is_io_ring(mapping)) {
        add_ring(finder, mapping, out);
        return;
    }
    if (!may_hold_pointers(mapping))
        return;
    VMS_AUTO_VEC vms_spans guards = {0};
    sort_pages(finder, mapping, &out->written, &guards);
    vms_spans_add(&out->roots, mapping->start, mapping->end);
    if (vms_mapping_is_private_anonymous(mapping)) {
        exclude_other_heaps(finder, mapping);
        exclude_dead_stacks(finder, mapping, &guards);
    }
}

static void list_allocators_memory(struct root_finder *finder)
{
    for (const struct vms_allocator *const *allocator = vms_allocators; *allocator; allocator++)
        if ((*allocator)->list_memory && vms_allocator_may_be_in(*allocator, finder->target, &finder->map))
            (*allocator)->list_memory(finder->target, &finder->map, finder->clues->blocks, &finder->allocators);
    vms_spans_tidy(&finder->allocators.heaps);
    vms_spans_tidy(&finder->allocators.metadata);
}

bool vms_target_roots(struct vms_target *target, const struct vms_root_clues *clues, struct vms_roots *out,
                      struct vms_error *err)
{
    VMS_SCOPED(finder_deinit) struct root_finder finder = {clues, target, .pages = {.target = target}};
    if (!vms_target_memory_map(target, VMS_MEASURED_MAP, &finder.map, err))
        return false;
    list_allocators_memory(&finder);
    VMS_EACH(mapping, &finder.map.mappings)
        add_mapping(&finder, mapping, out);
    vms_spans_tidy(&finder.excluded);
    vms_spans_remove(&out->roots, &finder.excluded);
    if (!clues->blocks_are_partial)
        vms_spans_remove(&out->roots, &finder.allocators.heaps);

    /* A .bss may have merged with a heap. */
    VMS_EACH(image, vms_target_known_images(target))
        vms_spans_add(&finder.certain, image->load_address, image->data_end);
    VMS_EACH(span, &finder.certain)
        vms_vec_push(&out->roots, *span);
    vms_spans_tidy(&out->roots);
    vms_spans_remove(&out->roots, &finder.allocators.metadata);
    out->blocks_may_adjoin = finder.allocators.blocks_may_adjoin;
    if (target->live)
        vms_read_kernel_pointers(target, out);
    return true;
}

static bool is_linked_statically(struct vms_target *target)
{
    VMS_EACH(image, vms_target_known_images(target)) {
        if (vms_is_c_library(image->path))
            return false;
    }
    return true;
}

/* On arm64 the stack of a context from makecontext also ends in the C library, but only a thread exits there. */
static bool may_end_thread(struct vms_target *target, uint64_t address)
{
#ifdef __aarch64__
    const uint32_t choose_exit = 0xd2800ba8; /* mov x8, #SYS_exit */
    uint32_t instruction;
    return vms_target_read(target, address, &instruction, sizeof instruction) == sizeof instruction &&
           instruction == choose_exit;
#else
    (void)target, (void)address;
    return true;
#endif
}

/* The first thread starts at the program's entry point, and the others in the C library. */
bool vms_target_starts_thread(struct vms_target *target, uint64_t thread, const struct vms_code_image *image,
                              uint64_t address)
{
    Elf64_Ehdr header;
    if (vms_is_c_library(image->path) || (thread != (uint64_t)target->pid && is_linked_statically(target)))
        return may_end_thread(target, address);
    return vms_target_read(target, image->load_address, &header, sizeof header) == sizeof header &&
           address - (header.e_type == ET_DYN ? image->load_address : 0) - header.e_entry < LONGEST_ENTRY_CODE;
}
