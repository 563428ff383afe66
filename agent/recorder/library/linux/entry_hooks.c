#include "agent/recorder/library/linux/entry_hooks.h"

#include <string.h>

#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/hooks.h"
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/record.h"
#include "agent/recorder/library/state.h"

/* Every entry takes at most six integers or pointers, which all travel in registers. */
enum { ARGUMENTS = 6, HOOKS = 0400 };
typedef uintptr_t entry_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static struct hooked {
    entry_function *function; /* NULL if the hook is free */
    const struct link_map *image;
    struct vms_entry entry;
} hooked[HOOKS];
static size_t hooks_used;

/* values[0] is 0, for an argument that the entry lacks. */
static uintptr_t forward(const struct hooked *target, const uintptr_t *values)
{
    return target->function(values[1], values[2], values[3], values[4], values[5], values[6]);
}

static size_t size_asked(struct vms_entry entry, const uintptr_t *values)
{
    size_t size;
    return __builtin_mul_overflow(values[entry.size], entry.count ? values[entry.count] : 1, &size) ? SIZE_MAX : size;
}

static uintptr_t resize(const struct hooked *target, const uintptr_t *values, const void *frame)
{
    struct vms_entry entry = target->entry;
    void *old = (void *)values[entry.block], **place = entry.kind == VMS_ENTRY_RESIZES_INTO ? old : NULL;
    uint32_t move = vms_record_move_begin(place ? *place : old);
    uintptr_t result = forward(target, values);
    size_t size = size_asked(entry, values);
    void *block = (void *)result;
    if (entry.kind == VMS_ENTRY_RESIZES_INTO) {
        block = place && (int)result == 0 ? *place : NULL;
    } else if (entry.kind == VMS_ENTRY_RESIZES_IN_PLACE) {
        size_t least = values[entry.size], extra = values[entry.count];
        block = result >= least ? old : NULL;
        size = result - least < extra ? result : least + extra;
    }
    if (block || !size || entry.kind == VMS_ENTRY_RESIZES_OR_FREES)
        vms_record_move_end(move, block, size, frame);
    else
        vms_record_move_cancel(move);
    return result;
}

/* An aligned block starts at some boundary within the room that mimalloc gave it. */
static bool end_visited_block(const void *heap, const void *area, char *room, size_t size, void *context)
{
    (void)heap, (void)area, (void)context;
    for (char *at = room; room && at < room + size; at += (uintptr_t)at & -(uintptr_t)at)
        vms_record_free(at);
    return true;
}

/* mi_heap_destroy frees every block of a heap at once. */
static void end_heap(const struct link_map *image, uintptr_t heap)
{
    bool (*visit)(uintptr_t, bool, __typeof__(end_visited_block) *, void *) =
        vms_dynamic_symbols_search(image, "mi_heap_visit_blocks", NULL);
    if (!visit)
        vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
    else if (heap)
        visit(heap, true, end_visited_block, NULL);
}

static uintptr_t record_call(const struct hooked *target, const uintptr_t *values, const void *frame)
{
    struct vms_entry entry = target->entry;
    void *block = (void *)values[entry.block];
    uintptr_t result;
    switch (entry.kind) {
    case VMS_ENTRY_ALLOCATES:
        result = forward(target, values);
        vms_record_allocation((void *)result, size_asked(entry, values), frame);
        return result;
    case VMS_ENTRY_ALLOCATES_INTO:
        result = forward(target, values);
        vms_record_allocation((int)result == 0 ? *(void **)block : NULL, size_asked(entry, values), frame);
        return result;
    case VMS_ENTRY_COPIES_STRING:
        result = forward(target, values);
        if (result && !block)
            vms_record_allocation((void *)result, strlen((const char *)result) + 1, frame);
        return result;
    case VMS_ENTRY_FREES:
        vms_record_free(block);
        return forward(target, values);
    case VMS_ENTRY_DESTROYS_HEAP:
        end_heap(target->image, values[entry.block]);
        return forward(target, values);
    case VMS_ENTRY_NAMES_CONTROL:
        if (vms_entries_control_hides_blocks((const char *)values[1]))
            vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
        return forward(target, values);
    case VMS_ENTRY_UNKNOWN:
        vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
        return forward(target, values);
    default:
        return resize(target, values, frame);
    }
}

/* A call from an allocator, or from a hook by way of one, is part of a call that is recorded already. */
__attribute__((noinline)) static uintptr_t on_call(const struct hooked *target, const uintptr_t *values,
                                                   const void *frame, const void *caller)
{
    if (!vms_hooks_called_by_program(caller))
        return forward(target, values);
    return (uintptr_t)vms_hooks_without_traces((void *)record_call(target, values, frame));
}

/* The hooks are numbered in octal. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n) \
    EIGHT(X, n##0)       \
    EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define EACH_HOOK(X) SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03)

#define DEFINE_HOOK(n)                                                                                      \
    static uintptr_t hook_##n(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) \
    {                                                                                                       \
        const uintptr_t values[1 + ARGUMENTS] = {0, a, b, c, d, e, f};                                      \
        return on_call(&hooked[n], values, VMS_HOOK_FRAME, __builtin_return_address(0));                    \
    }
#define NAME_HOOK(n) hook_##n,

EACH_HOOK(DEFINE_HOOK)
static entry_function *const hooks[HOOKS] = {EACH_HOOK(NAME_HOOK)};

uintptr_t vms_entry_hook_add(const struct link_map *image, uintptr_t function, struct vms_entry entry)
{
    size_t place = hooks_used;
    for (size_t i = 0; i < hooks_used; i++) {
        if ((uintptr_t)hooked[i].function == function && memcmp(&hooked[i].entry, &entry, sizeof entry) == 0)
            return (uintptr_t)hooks[i];
        if (!hooked[i].function)
            place = i;
    }
    if (place == HOOKS)
        return 0;
    hooked[place] = (struct hooked){(entry_function *)function, image, entry};
    hooks_used += place == hooks_used;
    return (uintptr_t)hooks[place];
}

void vms_entry_hooks_remove(const struct link_map *image)
{
    for (size_t i = 0; i < hooks_used; i++)
        if (hooked[i].image == image)
            hooked[i] = (struct hooked){0};
}

uintptr_t vms_entry_hook_of(uintptr_t function)
{
    for (size_t i = 0; function && i < hooks_used; i++)
        if ((uintptr_t)hooked[i].function == function)
            return (uintptr_t)hooks[i];
    return 0;
}

uintptr_t vms_entry_hooked_by(uintptr_t hook)
{
    for (size_t i = 0; i < hooks_used; i++)
        if ((uintptr_t)hooks[i] == hook)
            return (uintptr_t)hooked[i].function;
    return 0;
}
