/* The classes of C++ objects. One with virtual functions starts with a pointer into its class's vtable, just after two
 * words: the distance to the start of the whole object, and a pointer to the type's information. */
#include "agent/capture/state.h"

#include <string.h>

#include "agent/capture/objects.h"
#include "common/base/text.h"
#include "common/symbols/demangle.h"

enum { LONGEST_NAME = 4096, FIRST_READ = 256, WINDOW_SIZE = 16 << 10, LARGE_BLOCK = 4096, SMALLEST_PAGE = 4096 };

struct vtable_start {
    uint64_t distance_to_top, type_info, first_function;
};

struct type_info {
    uint64_t vtable, name;
};

static bool read_exactly(struct vms_capture *capture, uint64_t address, void *data, size_t size)
{
    return vms_target_read(capture->target, address, data, size) == size;
}

static bool read_vtable(struct vms_capture *capture, uint64_t pointer, struct vtable_start *vtable)
{
    return read_exactly(capture, pointer - offsetof(struct vtable_start, first_function), vtable, sizeof *vtable) &&
           !vtable->distance_to_top;
}

static bool read_type(struct vms_capture *capture, uint64_t address, struct type_info *type, char *name, size_t room)
{
    if (!read_exactly(capture, address, type, sizeof *type))
        return false;
    size_t size = vms_target_read(capture->target, type->name, name, VMS_MIN(room, FIRST_READ));
    if (size == FIRST_READ && !memchr(name, 0, size))
        size = vms_target_read(capture->target, type->name, name, room);
    return memchr(name, 0, size) != NULL;
}

/* A type's information is itself an object, of a class from the C++ runtime. That tells it from chance. */
static char *name_from_type_info(struct vms_capture *capture, uint64_t address)
{
    static const char runtime[] = "N10__cxxabiv1", prefix[] = "typeinfo name for ";
    char mangled[LONGEST_NAME], kind[FIRST_READ];
    struct type_info type, type_of_type;
    struct vtable_start vtable;
    if (!read_type(capture, address, &type, mangled, sizeof mangled) || !read_vtable(capture, type.vtable, &vtable) ||
        !read_type(capture, vtable.type_info, &type_of_type, kind, sizeof kind) || !vms_starts_with(kind, runtime))
        return NULL;
    const char *bare = mangled + (*mangled == '*'); /* which marks a name that is private to its file */
    VMS_AUTO_FREE char *symbol = vms_format("_ZTS%s", bare);
    VMS_AUTO_FREE char *plain = vms_demangle(symbol);
    return vms_strdup(plain && vms_starts_with(plain, prefix) ? plain + strlen(prefix) : bare);
}

/* For code that was compiled without type information. */
static char *name_from_symbols(struct vms_capture *capture, const struct vms_captured_image *image, uint64_t pointer)
{
    static const char prefix[] = "vtable for ";
    struct vms_error ignored = {0};
    uint64_t within = 0;
    struct vms_symbols *symbols = vms_target_symbols(capture->target, &image->code, &ignored);
    const char *name = symbols ? vms_symbols_lookup_data(symbols, pointer - image->code.load_address, &within) : NULL;
    return name && within && vms_starts_with(name, prefix) ? vms_strdup(name + strlen(prefix)) : NULL;
}

static uint32_t define_class(struct vms_capture *capture, const struct vms_captured_image *image, uint64_t pointer)
{
    struct vtable_start vtable;
    if (!read_vtable(capture, pointer, &vtable) || !vms_capture_image_at(capture, vtable.first_function))
        return 0;
    VMS_AUTO_FREE char *name =
        vtable.type_info ? name_from_type_info(capture, vtable.type_info) : name_from_symbols(capture, image, pointer);
    return name ? vms_builder_class(capture->builder, name) : 0;
}

void vms_capture_report_classes(struct vms_capture *capture)
{
    if (capture->state->classes.left_swapped_pages)
        vms_builder_missing(capture->builder, "some classes", "a watch does not read objects that are swapped out",
                            "use `vmclient take`, which reads them back in");
    struct vms_error why = {0};
    if (capture->state->has_cpp_runtime && capture->process->recorded && vms_target_tracers(capture->target) &&
        !vms_target_can_read(capture->target, &why))
        vms_builder_missing(capture->builder, "some classes", why.message, why.hint);
}

void vms_classes_deinit(struct vms_classes *classes)
{
    vms_map_deinit(&classes->keys);
    vms_objects_destroy(classes->objects);
    vms_map_deinit(&classes->object_keys);
    free(classes->window);
}

uint32_t vms_capture_class(struct vms_capture *capture, uint64_t first_word)
{
    const struct vms_captured_image *image =
        !first_word || first_word % sizeof first_word ? NULL : vms_loaded_image(capture->state, first_word);
    if (!image)
        return 0;
    uint64_t *known = vms_map_at(&capture->state->classes.keys, first_word);
    if (!*known)
        *known = (uint64_t)define_class(capture, image, first_word) + 1;
    return (uint32_t)(*known - 1);
}

static struct vms_objects *objects_of(struct vms_capture *capture)
{
    struct vms_classes *classes = &capture->state->classes;
    if (!classes->objects_sought)
        classes->objects = vms_objects_create(capture->target);
    classes->objects_sought = true;
    return classes->objects;
}

void vms_capture_expect_classes(struct vms_capture *capture, uint64_t address, uint64_t size)
{
    if (objects_of(capture))
        vms_objects_expect(objects_of(capture), address, size);
}

uint32_t vms_capture_object_class(struct vms_capture *capture, uint64_t first_word, uint64_t size)
{
    struct vms_objects *objects = objects_of(capture);
    const char *name = objects ? vms_objects_class(objects, first_word, size) : NULL;
    if (!name)
        return vms_capture_class(capture, first_word);
    uint64_t *key = vms_map_at(&capture->state->classes.object_keys, (uintptr_t)name);
    if (!*key)
        *key = vms_builder_class(capture->builder, name);
    return (uint32_t)*key;
}

/* Reads up to the first swapped page that is to be spared. If it starts on one, that reads as zeros. */
static size_t read_window(struct vms_capture *capture, uint64_t address, size_t size)
{
    struct vms_classes *classes = &capture->state->classes;
    struct vms_error ignored = {0};
    uint8_t states[WINDOW_SIZE / SMALLEST_PAGE + 1];
    uint64_t page = capture->process->page_size;
    if (!capture->spares_swap || page < SMALLEST_PAGE || page == VMS_UNKNOWN)
        return vms_target_read(capture->target, address, classes->window, size);
    size_t lead = address % page, count = (lead + size - 1) / page + 1, readable = 0;
    bool knows_states = vms_target_page_states(capture->target, address - lead, count, states, &ignored);
    while (readable < count && !(knows_states && states[readable] == VMS_PAGE_SWAPPED))
        readable++;
    size = VMS_MIN(size, VMS_MAX(readable, 1) * page - lead);
    if (readable)
        return vms_target_read(capture->target, address, classes->window, size);
    classes->left_swapped_pages = true;
    memset(classes->window, 0, size);
    return size;
}

uint32_t vms_capture_class_of_block(struct vms_capture *capture, uint64_t address, uint64_t size)
{
    struct vms_classes *classes = &capture->state->classes;
    uint64_t word, skipped = address - classes->window_start;
    if ((!capture->state->has_cpp_runtime && !objects_of(capture)) || size < sizeof word)
        return 0;
    if (skipped >= classes->window_size || classes->window_size - skipped < sizeof word) {
        if (!classes->window)
            classes->window = vms_alloc(1, WINDOW_SIZE);
        classes->window_start = address;
        classes->window_size = read_window(capture, address, size < LARGE_BLOCK ? WINDOW_SIZE : sizeof word);
        skipped = 0;
        if (classes->window_size < sizeof word)
            return 0;
    }
    memcpy(&word, classes->window + skipped, sizeof word);
    return vms_capture_object_class(capture, word, size);
}
