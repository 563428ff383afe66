#include "agent/attach/linux/safe_point.h"

#include <string.h>

#include "agent/capture/roots.h"
#include "agent/capture/unwind.h"
#include "agent/platform/broker_calls.h"
#include "agent/platform/linux/stops/control.h"
#include "common/base/text.h"

#define LONGEST_SEARCH (3 * VMS_SECOND)
#define STEP (VMS_MILLISECOND / 50)
#define REFRESH_EVERY (200 * VMS_MILLISECOND)

enum {
    STARTING_FRAMES = 2,           /* of the C library, outside main or a thread's function */
    LARGEST_DESCRIPTOR = 16 << 10, /* of a thread, which lies at the top of its stack */
    SMALLEST_PAGE = 4096,
    LONGEST_LIMITS = 4096,
};

struct search {
    struct vms_target *target;
    struct vms_code_map *code;
    struct vms_memory_map memory;
    struct vms_unwinder *unwinder;
    struct vms_threads *threads;
    vms_addresses stack;
    uint64_t stack_limit; /* of the first thread */
};

static void search_deinit(struct search *search)
{
    vms_threads_destroy(search->threads);
    vms_unwinder_destroy(search->unwinder);
    vms_memory_map_deinit(&search->memory);
    vms_vec_deinit(&search->stack);
}

static uint64_t read_stack_limit(const struct vms_proc *proc)
{
    static const char name[] = "Max stack size";
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    const char *line =
        vms_proc_read(proc->folder, "limits", LONGEST_LIMITS, &text) ? strstr(vms_buffer_text(&text), name) : NULL;
    uint64_t limit = line ? strtoull(line + strlen(name), NULL, 10) : 0;
    return limit ? limit : UINT64_MAX;
}

static enum vms_code_kind kind_at(const struct search *search, uint64_t address)
{
    const struct vms_classified_image *image = vms_code_map_find(search->code, address);
    return image ? image->kind : VMS_CODE_OF_PROGRAM;
}

static bool has_guard_page(struct vms_target *target, uint64_t start, size_t count)
{
    uint8_t states[VMS_BORROWED_STACK / SMALLEST_PAGE];
    return vms_target_page_states_with_guards(target, start & -target->page_size, count, states,
                                              &(struct vms_error){0}) &&
           memchr(states, VMS_PAGE_GUARD, count);
}

/* Only the first thread's stack, and one that the C library made with a guard, have a known end. */
static bool has_spare_stack(const struct search *search, const struct vms_registers *registers)
{
    uint64_t lowest = registers->sp - VMS_BORROWED_STACK;
    VMS_EACH(mapping, &search->memory.mappings) {
        if (registers->sp < mapping->start || registers->sp >= mapping->end)
            continue;
        if (vms_text_equal(mapping->name, "[stack]"))
            return mapping->end - lowest < search->stack_limit;
        const struct vms_mapping *below = mapping == search->memory.mappings.items ? NULL : mapping - 1;
        bool is_guarded = (below && below->end == mapping->start && !(below->flags & VMS_MAP_ACCESS)) ||
                          has_guard_page(search->target, mapping->start, 1);
        return is_guarded && lowest >= mapping->start &&
               mapping->end - registers->thread_pointer < LARGEST_DESCRIPTOR &&
               !has_guard_page(search->target, lowest, VMS_BORROWED_STACK / search->target->page_size);
    }
    return false;
}

/* The C library may only have started the thread, or be where it waits. A frame of it in between is a signal's, or has
 * called the program back, perhaps under a lock. */
static bool has_only_safe_frames(const struct search *search, uint64_t thread, bool waits)
{
    const vms_addresses *stack = &search->stack;
    size_t first = 0, end = stack->count;
    const struct vms_classified_image *outermost = vms_code_map_find(search->code, stack->items[end - 1] - 1);
    if (!outermost || !vms_target_starts_thread(search->target, thread, &outermost->code, stack->items[end - 1]))
        return false;
    end -= outermost->kind != VMS_CODE_OF_C_LIBRARY;
    for (size_t i = 0;
         i < STARTING_FRAMES && end && kind_at(search, stack->items[end - 1] - 1) == VMS_CODE_OF_C_LIBRARY; i++)
        end--;
    while (waits && first < end && kind_at(search, stack->items[first] - 1) == VMS_CODE_OF_C_LIBRARY)
        first++;
    for (size_t i = first; i < end; i++)
        if (kind_at(search, stack->items[i] - 1) != VMS_CODE_OF_PROGRAM)
            return false;
    return first < end;
}

static bool is_at_safe_point(struct search *search, uint64_t thread)
{
    struct vms_registers registers = {0};
    if (!vms_threads_registers(search->threads, thread, &registers))
        return false;
    /* An allocator in the executable may run anywhere, and may wait in threads of its own. */
    if (search->code->has_own_malloc && (!registers.waits || thread != (uint64_t)search->target->pid))
        return false;
    return (registers.waits || kind_at(search, registers.pc) == VMS_CODE_OF_PROGRAM) &&
           has_spare_stack(search, &registers) && vms_unwinder_walk(search->unwinder, &registers, &search->stack) &&
           has_only_safe_frames(search, thread, registers.waits);
}

/* A constructor runs under the loader's lock, and may be waiting for the very thread that we would send for that lock.
 */
static bool any_sleeps_in_loader(struct search *search, const vms_thread_ids *ids)
{
    VMS_EACH(id, ids) {
        struct vms_registers registers = {0};
        if (ids->count == 1 || !vms_threads_sleeping_registers(search->threads, *id, &registers))
            continue;
        vms_unwinder_walk(search->unwinder, &registers, &search->stack);
        VMS_EACH(address, &search->stack)
            if (kind_at(search, *address - 1) == VMS_CODE_OF_LOADER)
                return true;
    }
    return false;
}

static bool try_thread(struct search *search, uint64_t thread)
{
    struct vms_borrow_request request = {thread, search->code->entries};
    if (!vms_threads_stop(search->threads, thread))
        return false;
    if (is_at_safe_point(search, thread) &&
        vms_broker_ask((struct vms_broker_call){.verb = VMS_BROKER_BORROW, .size = sizeof request}, &request, -1, NULL)
            .result)
        return true;
    vms_threads_resume(search->threads, thread);
    return false;
}

static bool read_memory_map(struct search *search, struct vms_error *err)
{
    vms_memory_map_deinit(&search->memory);
    search->memory = (struct vms_memory_map){0};
    return vms_target_memory_map(search->target, VMS_CURRENT_MAP, &search->memory, err);
}

bool vms_borrow_at_safe_point(struct vms_target *target, struct vms_code_map *code, struct vms_error *err)
{
    VMS_SCOPED(search_deinit)
    struct search search = {target, code, .stack_limit = read_stack_limit(&target->live->proc)};
    VMS_AUTO_VEC vms_thread_ids ids = {0};
    if (!vms_threads_attach(target, &search.threads, err) || !vms_code_map_read(code, target, err) ||
        !read_memory_map(&search, err) || !vms_unwinder_create(target, &search.unwinder, err))
        return false;
    uint64_t start = vms_monotonic_ns(), refreshed = start;
    for (uint64_t now = start; now - start < LONGEST_SEARCH; now = vms_monotonic_ns()) {
        if (now - refreshed > REFRESH_EVERY) {
            refreshed = now;
            if (!vms_code_map_read(code, target, err) || !read_memory_map(&search, err))
                return false;
        }
        vms_threads_list(search.threads, &ids);
        if (!ids.count)
            return vms_proc_fail_gone(&target->live->proc, err);
        bool may_try = !any_sleeps_in_loader(&search, &ids);
        for (size_t i = 0; may_try && i < ids.count; i++)
            if (try_thread(&search, ids.items[i]))
                return true;
        /* The steps grow, in case the threads have to wait for a CPU. */
        vms_threads_wait_until(search.threads, vms_monotonic_ns() + STEP + (now - start) / 1024);
    }
    return vms_fail(err, VMS_ERR_TIMED_OUT, "try again, or start it with `vmagent run -- PROGRAM`",
                    "in %s, no thread came to a point where it could safely load the recorder",
                    vms_duration_label(LONGEST_SEARCH).text);
}
