#include "agent/recorder/library/linux/patching.h"

#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/code.h"
#include "agent/recorder/library/linux/entry_hooks.h"
#include "agent/recorder/library/linux/loader.h"
#include "agent/recorder/library/linux/next.h"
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
    atomic_thread_fence(memory_order_release); /* another thread may call the hook at once */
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
    if (vms_image_is_c_library(image) && prepared)
        vms_state_add_flag(VMS_TABLE_UNSEEN_MAPPINGS);
    else if (vms_image_is_c_library(image) && !vms_loaded_late)
        share_exported_hooks(&hooking);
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

static void hook_allocators_from(const struct link_map *first, const struct link_map *main_allocator)
{
    for (const struct link_map *image = first; image; image = image->l_next) {
        if ((image != main_allocator && !vms_image_is_allocator(image)) || hook_allocator(image))
            continue;
        if (vms_image_is_c_library(image))
            c_library_is_unhooked = true;
        else
            vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
    }
}

void vms_patching_prepare(const struct link_map *main_allocator)
{
    const struct link_map *recorder = vms_symbols_recorder();
    hook_allocators_from(recorder->l_next, main_allocator);
    /* These images were relocated before any hook could run. */
    for (const struct link_map *image = vms_symbols_executable(); image; image = image->l_next)
        if (image != recorder && !vms_image_is_c_library(image))
            vms_symbols_each_reference(
                image, image == main_allocator || (image->l_prev && vms_image_is_allocator(image)) ? bind_past_hook
                                                                                                   : bind_to_hook);
    prepared = true;
}

/* The exported hooks that a running program gets. Those on exec are left out, since they serve the environment of
 * `vmagent run`. The loader calls the first four too. */
#define NAME_OF(name, ...) #name,
static const char *const late_names[] = {"malloc",
                                         "calloc",
                                         "realloc",
                                         "free",
                                         "mmap",
                                         "mmap64",
                                         "munmap",
                                         "mprotect",
                                         "mremap",
                                         "prctl",
                                         "syscall",
                                         "clone",
                                         "_Fork",
                                         "pthread_setname_np",
                                         VMS_EACH_NEW(NAME_OF)};
enum { LATE_NAMES = sizeof late_names / sizeof *late_names, LOADER_NAMES = 4 };

static struct late_hook {
    const struct link_map *definer;
    uintptr_t function, hook; /* 0 if it is not hooked */
} late_hooks[LATE_NAMES];

/* The executable calls its own functions directly, and an allocator's operators have hooks of the other kind. */
static struct late_hook find_late_hook(const char *name, const struct link_map *main_allocator)
{
    const struct link_map *definer = NULL;
    uintptr_t function = (uintptr_t)vms_next_find(name, &definer);
    bool is_operator = name[0] == '_' && name[1] == 'Z';
    if (!function || !definer->l_prev ||
        (is_operator && (definer == main_allocator || vms_image_is_allocator(definer))))
        return (struct late_hook){0};
    return (struct late_hook){definer, function,
                              (uintptr_t)vms_dynamic_symbols_search(vms_symbols_recorder(), name, NULL)};
}

static void point_at_late_hook(const char *name, const struct late_hook *late)
{
    struct hooking hooking = {.symbols = vms_symbols_of(late->definer)};
    ElfW(Sym) *symbol = vms_symbols_find(&hooking.symbols, name);
    hooking.failed = ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !vms_loader_examine(late->definer, &hooking.loaded);
    if (!hooking.failed)
        point_symbol(&hooking, symbol, late->hook);
    vms_loader_close(&hooking.opening);
    if (hooking.failed)
        vms_state_add_flag(VMS_TABLE_UNSEEN_CALLS);
}

static bool bind_to_one_of(size_t count, const struct link_map *image, uintptr_t *word)
{
    for (size_t i = 0; i < count; i++) {
        if (late_hooks[i].hook && *word == late_hooks[i].function) {
            rebind(image, word, late_hooks[i].hook);
            return true;
        }
    }
    return false;
}

/* Only a word that holds the very function is changed. One that is not yet bound will find the changed symbol. */
static void bind_to_late_hook(const struct link_map *image, uintptr_t *word, const char *name)
{
    if (!bind_to_one_of(LATE_NAMES, image, word))
        bind_to_hook(image, word, name);
}

/* The loader keeps its pointers to the allocator among its relocated constants. Its calls tell when images come and
 * go. */
static void bind_loader(const struct link_map *image)
{
    struct vms_loaded loaded;
    struct vms_table_image code;
    if (!vms_loader_examine(image, &loaded))
        return;
    vms_loader_describe(&loaded, &code);
    for (size_t i = 0; vms_code_is_loader((const void *)code.start) && i < loaded.segment_count; i++) {
        const ElfW(Phdr) *segment = &loaded.segments[i];
        uintptr_t *words = (uintptr_t *)((loaded.bias + segment->p_vaddr) & -sizeof(uintptr_t));
        for (size_t j = 0; segment->p_type == PT_GNU_RELRO && j < segment->p_memsz / sizeof *words; j++)
            bind_to_one_of(LOADER_NAMES, image, &words[j]);
    }
}

void vms_patching_prepare_late(const struct link_map *main_allocator)
{
    const struct link_map *executable = vms_symbols_executable(), *recorder = vms_symbols_recorder();
    for (size_t i = 0; i < LATE_NAMES; i++)
        late_hooks[i] = find_late_hook(late_names[i], main_allocator);
    hook_allocators_from(executable->l_next, main_allocator);
    for (const struct link_map *image = executable->l_next; image; image = image->l_next)
        if (!vms_image_is_c_library(image) && (image == main_allocator || vms_image_is_allocator(image)))
            vms_symbols_each_reference(image, bind_past_hook);
    for (size_t i = 0; i < LATE_NAMES; i++)
        if (late_hooks[i].hook)
            point_at_late_hook(late_names[i], &late_hooks[i]);
    for (const struct link_map *image = executable; image; image = image->l_next) {
        bool is_allocator = image->l_prev && (image == main_allocator || vms_image_is_allocator(image));
        if (image != recorder && (!is_allocator || vms_image_is_c_library(image)))
            vms_symbols_each_reference(image, bind_to_late_hook);
        bind_loader(image);
    }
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
