#include "agent/recorder/library/linux/allocators.h"

#include <string.h>

#include "agent/recorder/library/linux/entry_hooks.h"
#include "agent/recorder/library/linux/loader.h"
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/record.h"

enum { MOST_ALLOCATORS = 16 };

/* Changed only before the program has threads, or under the loader's lock. */
static struct allocator {
    const struct link_map *image; /* NULL if the place is free */
    _Atomic uintptr_t start, size;
    bool is_c_library, is_dedicated;
} allocators[MOST_ALLOCATORS];
static _Atomic size_t places_used;
static bool prepared, c_library_is_unhooked;

/* The image that the loader is mapping, and the thread that does so. */
static const struct link_map *_Atomic arriving;
static const void *_Atomic loading_thread;
static _Thread_local char this_thread __attribute__((tls_model("initial-exec")));

static const struct allocator *allocator_at(uintptr_t address)
{
    for (size_t i = 0, used = places_used; i < used; i++)
        if (address - allocators[i].start < allocators[i].size)
            return &allocators[i];
    return NULL;
}

bool vms_allocators_have(const void *address)
{
    const struct allocator *allocator = allocator_at((uintptr_t)address);
    return allocator && !allocator->is_c_library;
}

bool vms_allocators_own(const void *address)
{
    return vms_allocators_have(address) && allocator_at((uintptr_t)address)->is_dedicated;
}

static bool is_c_library(const struct link_map *image)
{
    return strncmp(vms_symbols_file_name(image), "libc.so", strlen("libc.so")) == 0;
}

static bool defines(const struct link_map *image, const char *name)
{
    struct vms_symbols symbols = vms_symbols_of(image);
    return vms_symbols_find(&symbols, name) != NULL;
}

static bool has_own_names(const struct link_map *image)
{
    static const char *const names[] = {"mi_malloc", "tc_malloc",  "je_malloc",
                                        "mallocx",   "je_mallocx", "scalable_malloc"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (defines(image, names[i]))
            return true;
    return false;
}

/* An allocator that is built into a larger library takes calls from inside it, which no hook could see. Its memory
 * shows as raw mappings. */
static bool is_allocator(const struct link_map *image)
{
    return is_c_library(image) ||
           (strstr(vms_symbols_file_name(image), "malloc") && (defines(image, "malloc") || has_own_names(image)));
}

bool vms_allocators_include(const struct link_map *image)
{
    return image && is_allocator(image);
}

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
    size_t place = 0;
    while (place < places_used && allocators[place].image)
        place++;
    if (place == MOST_ALLOCATORS)
        return false;
    struct vms_table_image code;
    vms_loader_describe(loaded, &code);
    allocators[place].image = image;
    allocators[place].is_c_library = is_c_library(image);
    allocators[place].is_dedicated = is_allocator(image);
    allocators[place].start = code.start;
    allocators[place].size = code.end - code.start;
    places_used += place == places_used;
    return true;
}

static bool hook_allocator(const struct link_map *image)
{
    struct hooking hooking = {.symbols = vms_symbols_of(image)};
    if (!vms_loader_examine(image, &hooking.loaded) || !remember(image, &hooking.loaded))
        return false;
    vms_entries_each(is_c_library(image), hook_entry, &hooking);
    if (is_c_library(image) && !prepared)
        share_exported_hooks(&hooking);
    else if (is_c_library(image))
        vms_record_note(VMS_TABLE_UNSEEN_MAPPINGS);
    vms_loader_close(&hooking.opening);
    /* The rest of a larger library may call its allocator directly. */
    return !hooking.failed && (is_allocator(image) || !has_own_names(image));
}

static void rebind(const struct link_map *image, uintptr_t *word, uintptr_t function)
{
    struct vms_loaded loaded;
    struct vms_opening opening;
    if (!vms_loader_examine(image, &loaded) || !vms_loader_open(&loaded, word, &opening)) {
        vms_record_note(VMS_TABLE_UNSEEN_CALLS);
        return;
    }
    *word = function;
    vms_loader_close(&opening);
}

static void bind_to_hook(const struct link_map *image, uintptr_t *word, const char *name)
{
    uintptr_t hook = allocator_at(*word) ? vms_entry_hook_of(*word) : 0;
    if (hook)
        rebind(image, word, hook);
    else if (places_used > 1 && vms_entries_may_include(name) &&
             vms_allocators_have(vms_dynamic_symbols_search(vms_symbols_executable(), name, NULL)))
        vms_record_note(VMS_TABLE_UNSEEN_CALLS);
}

/* An allocator's functions end by jumping to each other, which a hook would take for a second call of the program's. */
static void bind_past_hook(const struct link_map *image, uintptr_t *word, const char *name)
{
    uintptr_t function =
        vms_entry_hooked_by((uintptr_t)vms_dynamic_symbols_search(vms_symbols_executable(), name, NULL));
    if (function && *word != function)
        rebind(image, word, function);
}

void vms_allocators_prepare(const struct link_map *main_allocator)
{
    const struct link_map *recorder = vms_symbols_recorder();
    for (const struct link_map *image = recorder->l_next; image; image = image->l_next) {
        if ((image != main_allocator && !is_allocator(image)) || hook_allocator(image))
            continue;
        if (is_c_library(image))
            c_library_is_unhooked = true;
        else
            vms_record_note(VMS_TABLE_UNSEEN_CALLS);
    }
    /* These images were relocated before any hook could run. */
    for (const struct link_map *image = vms_symbols_executable(); image; image = image->l_next)
        if (image != recorder && !is_c_library(image))
            vms_symbols_each_reference(image, image == main_allocator || (image->l_prev && is_allocator(image))
                                                  ? bind_past_hook
                                                  : bind_to_hook);
    prepared = true;
}

/* The loader links its record into the list once the image is mapped, and allocates again before it relocates. */
void vms_allocators_notice_allocation(const struct link_map *record)
{
    const struct link_map *image = loading_thread == &this_thread ? arriving : NULL;
    if (image && image->l_prev) {
        arriving = NULL;
        if (c_library_is_unhooked || (is_allocator(image) && !hook_allocator(image)))
            vms_record_note(VMS_TABLE_UNSEEN_CALLS);
    }
    if (record && prepared) {
        loading_thread = &this_thread;
        arriving = record;
    }
}

void vms_allocators_notice_free(const void *block)
{
    if (block == arriving && block)
        arriving = NULL;
    for (size_t i = 0; block && i < places_used; i++) {
        if (allocators[i].image == block) {
            allocators[i].size = 0;
            allocators[i].image = NULL;
            vms_entry_hooks_remove(block);
        }
    }
}
