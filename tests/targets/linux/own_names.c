/* Reaches its allocator by other ways than malloc and free. Usage: own_names SCENE [ARGUMENT...]
 * The allocator is preloaded, and so its names are weak here. */
#include <dlfcn.h>

#include "tests/targets/recorded.h"

#define WEAK __attribute__((weak))

WEAK void *mi_malloc(size_t size);
WEAK void *mi_realloc(void *block, size_t size);
WEAK void mi_free(void *block);
WEAK void *mi_heap_new(void);
WEAK void *mi_heap_calloc(void *heap, size_t count, size_t size);
WEAK void *mi_heap_malloc_aligned(void *heap, size_t size, size_t alignment);
WEAK void mi_heap_destroy(void *heap);
WEAK int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
WEAK void *tc_malloc(size_t size);
WEAK void *tc_realloc(void *block, size_t size);
WEAK void tc_free(void *block);
WEAK void *scalable_malloc(size_t size);
WEAK void *scalable_realloc(void *block, size_t size);
WEAK void scalable_free(void *block);
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's
void *__libc_malloc(size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

struct names {
    void *(*allocate)(size_t);
    void *(*resize)(void *, size_t);
    void (*release)(void *);
};

HOLDER(then_released, 71)

SEPARATE static void *by_own_name(struct names names)
{
    return used(names.allocate(72));
}

SEPARATE static void *resized_by_own_name(struct names names, void *block)
{
    return used(names.resize(block, 70000));
}

SEPARATE static void *copied(void)
{
    return used(strdup(used("eleven long")));
}

static void use_names(struct names names)
{
    names.release(by_own_name(names));
    resized_by_own_name(names, by_own_name(names));
    by_own_name(names);
}

static void linked(char **arguments)
{
    (void)arguments;
    struct names names = mi_malloc         ? (struct names){mi_malloc, mi_realloc, mi_free}
                         : tc_malloc       ? (struct names){tc_malloc, tc_realloc, tc_free}
                         : scalable_malloc ? (struct names){scalable_malloc, scalable_realloc, scalable_free}
                                           : (struct names){__libc_malloc, __libc_realloc, __libc_free};
    use_names(names);
    names.release(then_released());
    free(by_own_name(names));
    free(copied());
    copied();
}

static void opened(char **arguments)
{
    void *library = dlopen(arguments[0], RTLD_NOW);
    REQUIRE(library);
    use_names((struct names){dlsym(library, "mi_malloc"), dlsym(library, "mi_realloc"), dlsym(library, "mi_free")});
}

SEPARATE static void *in_own_heap(void *heap)
{
    used(mi_heap_malloc_aligned(heap, 100, 256));
    return used(mi_heap_calloc(heap, 3, 10));
}

static void heaps(char **arguments)
{
    (void)arguments;
    void *destroyed = mi_heap_new();
    for (int i = 0; i < 100; i++)
        in_own_heap(destroyed);
    in_own_heap(mi_heap_new());
    mi_heap_destroy(destroyed);
}

static void make_arena(char **arguments)
{
    (void)arguments;
    unsigned arena;
    REQUIRE(mallctl("arenas.create", &arena, &(size_t){sizeof arena}, NULL, 0) == 0);
    pause_at("made");
    char name[64];
    snprintf(name, sizeof name, "arena.%u.destroy", arena);
    REQUIRE(mallctl(name, NULL, NULL, NULL, 0) == 0);
}

SEPARATE static void *by_operator(void)
{
    void *(*operator_new)(size_t) = dlsym(RTLD_DEFAULT, "_Znam");
    return used(operator_new(74));
}

static void operators(char **arguments)
{
    (void)arguments;
    void (*operator_delete)(void *) = dlsym(RTLD_DEFAULT, "_ZdaPv");
    by_operator();
    operator_delete(by_operator());
}

static void strings(char **arguments)
{
    (void)arguments;
    free(copied());
    copied();
}

static void call_plugin(void *plugin, void *block)
{
    REQUIRE(plugin);
    (*(void (**)(void *))dlsym(plugin, "plugin_entry"))(block);
}

static void deep(char **arguments)
{
    int binding = strcmp(arguments[1], "lazy") == 0 ? RTLD_LAZY : RTLD_NOW;
    call_plugin(dlopen(arguments[0], binding | RTLD_DEEPBIND), then_released());
}

static void namespace(char **arguments)
{
    call_plugin(dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW), NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {{"linked", linked},    {"opened", opened},       {"heaps", heaps},
                                          {"arena", make_arena}, {"operators", operators}, {"strings", strings},
                                          {"deep", deep},        {"namespace", namespace}, {0}};
    return play_scene(scenes, argv);
}
