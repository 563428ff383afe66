#include "agent/recorder/library/linux/patching.h"

#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/entry_hooks.h"
#include "agent/recorder/library/linux/loader.h"
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/state.h"

static bool prepared, c_library_is_unhooked;

/* The image that the loader is mapping, and the thread that does so. */
static const struct link_map *_Atomic arriving;
static const void *_Atomic loading_thread;
static _Thread_local char this_thread __attribute__((tls_model("initial-exec")));

struct hooking {
    struct vms_symbols symbols;
    struct vms_loaded loaded;
    struct vms_opening opening;
    bool failed;
};

static void point_symbol(struct hooking *hooking, ElfW(Sym) * symbol, uintptr_t hook)
{
    hooking->failed |=
        !hook || (!hooking->opening.size && !vms_loader_open(&hooking->loaded, symbol, &hooking->opening));
    if (!hooking->failed)
        symbol->st_value = hook - hooking->loaded.bias;
}

static void hook_entry(void *context, const char *name, struct vms_entry entry)
{
    struct hooking *hooking = context;
    ElfW(Sym) *symbol = vms_symbols_find(&hooking->symbols, name);
    if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
        point_symbol(hooking, symbol,
                     vms_entry_hook_add(hooking->symbols.image, hooking->loaded.bias + symbol->st_value, entry));
}

/* Where an exported hook calls the C library's function directly, it can take that function's place as well. */
static void share_exported_hooks(struct hooking *hooking)
{
    static const char *const names[] = {"mmap", "mmap64", "munmap", "mprotect", "mremap", "prctl", "syscall"};
    const struct link_map *recorder = vms_symbols_recorder(), *definer;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (vms_dynamic_symbols_search(recorder->l_next, names[i], &definer) && definer == hooking->symbols.image)
            point_symbol(hooking, vms_symbols_find(&hooking->symbols, names[i]),
                         (uintptr_t)vms_dynamic_symbols_search(recorder, names[i], NULL));
}

static bool remember(const struct link_map *image, const struct vms_loaded *loaded)
{
    struct vms_table_image code;
    vms_loader_describe(loaded, &code);
    return vms_allocators_add(image, code.start, code.end);
}

static bool hook_allocator(const struct link_map *image)
{
    struct hooking hooking = {.symbols = vms_symbols_of(image)};
    if (!vms_loader_examine(image, &hooking.loaded) || !remember(image, &hooking.loaded))
        return false;
    vms_entries_each(vms_image_is_c_library(image), hook_entry, &hooking);
    if (vms_image_is_c_library(image) && !prepared)
        share_exported_hooks(&hooking);
    else if (vms_image_is_c_library(image))
        vms_state_add_flag(VMS_TABLE_UNSEEN_MAPPINGS);
    vms_loader_close(&hooking.opening);
    /* The rest of a larger library may call its allocator directly. */
    return !hooking.failed && (vms_image_is_allocator(image) || !vms_image_has_allocator_names(image));
}

static void rebind(const struct link_map *image, uintptr_t *word, uintptr_t function)
{
    struct vms_loaded loaded;
    struct vms_opening opening;
    if (!vms_loader_examine(image, &loaded) || !vms_loader_open(&loaded, word, &opening)) {
        vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
        return;
    }
    *word = function;
    vms_loader_close(&opening);
}

static void bind_to_hook(const struct link_map *image, uintptr_t *word, const char *name)
{
    uintptr_t hook = vms_allocators_or_c_library_have(*word) ? vms_entry_hook_of(*word) : 0;
    if (hook)
        rebind(image, word, hook);
    else if (vms_allocators_are_several() && vms_entries_may_include(name) &&
             vms_allocators_have(vms_dynamic_symbols_search(vms_symbols_executable(), name, NULL)))
        vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
}

/* An allocator's functions end by jumping to each other, which a hook would take for a second call of the program's. */
static void bind_past_hook(const struct link_map *image, uintptr_t *word, const char *name)
{
    uintptr_t function =
        vms_entry_hooked_by((uintptr_t)vms_dynamic_symbols_search(vms_symbols_executable(), name, NULL));
    if (function && *word != function)
        rebind(image, word, function);
}

void vms_patching_prepare(const struct link_map *main_allocator)
{
    const struct link_map *recorder = vms_symbols_recorder();
    for (const struct link_map *image = recorder->l_next; image; image = image->l_next) {
        if ((image != main_allocator && !vms_image_is_allocator(image)) || hook_allocator(image))
            continue;
        if (vms_image_is_c_library(image))
            c_library_is_unhooked = true;
        else
            vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
    }
    /* These images were relocated before any hook could run. */
    for (const struct link_map *image = vms_symbols_executable(); image; image = image->l_next)
        if (image != recorder && !vms_image_is_c_library(image))
            vms_symbols_each_reference(
                image, image == main_allocator || (image->l_prev && vms_image_is_allocator(image)) ? bind_past_hook
                                                                                                   : bind_to_hook);
    prepared = true;
}

/* The loader links its record into the list once the image is mapped, and allocates again before it relocates. */
void vms_patching_notice_allocation(const struct link_map *record)
{
    const struct link_map *image = loading_thread == &this_thread ? arriving : NULL;
    if (image && image->l_prev) {
        arriving = NULL;
        if (c_library_is_unhooked || (vms_image_is_allocator(image) && !hook_allocator(image)))
            vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
    }
    if (record && prepared) {
        loading_thread = &this_thread;
        arriving = record;
    }
}

void vms_patching_notice_free(const void *block)
{
    if (block == arriving && block)
        arriving = NULL;
    if (block && vms_allocators_remove(block))
        vms_entry_hooks_remove(block);
}
