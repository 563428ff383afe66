/* Any word can look like a class, so one counts only with a metaclass, a printable name and a size that fits. The
 * layouts are those of objc4's runtime/objc-runtime-new.h, and of Swift's stable ABI. */
#include "agent/capture/objects.h"

#include <string.h>

#include "agent/platform/darwin/images.h"
#include "agent/platform/darwin/vm_map.h"
#include "common/base/spans.h"
#include "common/base/text.h"
#include "common/symbols/demangle.h"
#include "common/symbols/ranges.h"

#define REALIZED (UINT32_C(1) << 31)

enum { PACKED_ISA = 1, SWIFT_CLASS = 3, EXTENDED_DATA = 1, METACLASS = 1 };
enum { LONGEST_NAME = 1024, VTABLE_START = 16, SWIFT_DESCRIPTOR = 64, DEEPEST_NESTING = 8 };
enum { SWIFT_KIND = 0x1f, SWIFT_MODULE = 0, SWIFT_FIRST_TYPE = 16, SWIFT_INDIRECT = 1 };

struct objc_class {
    uint64_t isa, superclass, cache[2], bits;
};

/* class_ro_t. A realized class has a class_rw_t instead, which starts with flags too and leads to this. */
struct objc_class_data {
    uint32_t flags, instance_start, instance_size, reserved;
    uint64_t ivar_layout, name;
};

/* Its pointers count from their own place. */
struct swift_context {
    uint32_t flags;
    int32_t parent, name;
};

struct class
{
    const char *name; /* or NULL */
    uint64_t instance_size;
};

struct vms_objects {
    struct vms_target *target;
    struct vms_vm_map map;
    struct vms_loaded_images images;
    vms_ranges data_segments; /* to indices in `images` */
    bool has_swift;
    vms_spans metadata_blocks;
    struct vms_map numbers; /* from an address to its index in `known`, plus 1 */
    VMS_VEC(struct class) known;
    struct vms_interner names;
};

struct vms_objects *vms_objects_create(struct vms_target *target)
{
    if (!target->live->task)
        return NULL;
    struct vms_objects *objects = vms_alloc(1, sizeof *objects);
    struct vms_error ignored = {0}; /* what is not found has no name */
    objects->target = target;
    vms_vm_map_of_task(target->live->task, target->pid, target->page_size, &objects->map, &ignored);
    vms_loaded_images_read(target, &objects->images, &ignored);
    VMS_EACH(image, &objects->images.all) {
        objects->has_swift |= image->path && vms_text_equal(vms_basename(image->path), "libswiftCore.dylib");
        VMS_EACH(segment, &image->macho.segments) {
            uint64_t start = segment->address + image->macho.slide;
            if (vms_starts_with(segment->name, "__DATA") || vms_starts_with(segment->name, "__AUTH"))
                vms_ranges_add(&objects->data_segments, start, vms_add(start, segment->size),
                               (uint64_t)(image - objects->images.all.items));
        }
    }
    vms_ranges_sort(&objects->data_segments);
    return objects;
}

void vms_objects_destroy(struct vms_objects *objects)
{
    if (!objects)
        return;
    vms_vm_map_deinit(&objects->map);
    vms_loaded_images_deinit(&objects->images);
    vms_vec_deinit(&objects->data_segments);
    vms_vec_deinit(&objects->metadata_blocks);
    vms_map_deinit(&objects->numbers);
    vms_vec_deinit(&objects->known);
    vms_interner_deinit(&objects->names);
    free(objects);
}

/* Without the flags, counts and signature that the runtime packs around it. */
static uint64_t pointer_in(uint64_t word)
{
    return vms_plain_address(word) & ~UINT64_C(7);
}

static bool fetch(struct vms_objects *objects, uint64_t address, void *data, size_t size)
{
    return address && vms_target_read(objects->target, address, data, size) == size;
}

static bool read_class(struct vms_objects *objects, uint64_t address, struct objc_class *class,
                       struct objc_class_data *data)
{
    struct {
        uint32_t flags, unused;
        uint64_t next;
    } start;
    if (!fetch(objects, address, class, sizeof *class) ||
        !fetch(objects, pointer_in(class->bits), &start, sizeof start))
        return false;
    uint64_t constant = start.flags & REALIZED ? start.next : class->bits;
    if ((start.flags & REALIZED) && (constant & EXTENDED_DATA) &&
        !fetch(objects, pointer_in(constant), &constant, sizeof constant))
        return false;
    return fetch(objects, pointer_in(constant), data, sizeof *data);
}

/* The caller frees these names. */
static char *read_name(struct vms_objects *objects, uint64_t address)
{
    char name[LONGEST_NAME + 1];
    size_t size = vms_target_read(objects->target, address, name, LONGEST_NAME), at = 0;
    name[size] = '\0';
    uint32_t letter;
    for (size_t length; name[at] && (length = vms_utf8_decode(name + at, &letter)) && letter >= ' ';)
        at += length;
    return at && at < size && !name[at] ? vms_strdup(name) : NULL;
}

/* A generic Swift class has no Objective-C name until something asks for it. This one lacks the type's arguments. */
static char *swift_name(struct vms_objects *objects, uint64_t class)
{
    uint64_t address;
    char *name = NULL;
    struct swift_context context;
    if (!fetch(objects, class + SWIFT_DESCRIPTOR, &address, sizeof address))
        return NULL;
    for (int depth = 0; depth < DEEPEST_NESTING; depth++) {
        if (!fetch(objects, address, &context, sizeof context))
            break;
        uint32_t kind = context.flags & SWIFT_KIND;
        if (kind == SWIFT_MODULE || kind >= SWIFT_FIRST_TYPE) { /* extensions and anonymous scopes have no name */
            VMS_AUTO_FREE char *part =
                read_name(objects, address + offsetof(struct swift_context, name) + (uint64_t)context.name);
            if (!part)
                break;
            VMS_AUTO_FREE char *inner = name;
            name = inner ? vms_format("%s.%s", part, inner) : vms_strdup(part);
        }
        address += offsetof(struct swift_context, parent) + (uint64_t)(context.parent & ~SWIFT_INDIRECT);
        if (!context.parent ||
            ((context.parent & SWIFT_INDIRECT) && !fetch(objects, address, &address, sizeof address)))
            break;
    }
    return name;
}

static struct class objc_class_at(struct vms_objects *objects, uint64_t address)
{
    struct objc_class class, metaclass;
    struct objc_class_data data, meta_data;
    if (!read_class(objects, address, &class, &data) || (data.flags & METACLASS) ||
        !read_class(objects, pointer_in(class.isa), &metaclass, &meta_data) || !(meta_data.flags & METACLASS))
        return (struct class){0};
    bool is_swift = class.bits & SWIFT_CLASS;
    VMS_AUTO_FREE char *name = !data.name && is_swift ? swift_name(objects, address) : read_name(objects, data.name);
    VMS_AUTO_FREE char *demangled = name && is_swift ? vms_demangle(name) : NULL;
    return (struct class){vms_intern_text(&objects->names, demangled ? demangled : name), data.instance_size};
}

/* By its vtable's symbol, which also works in the shared cache. */
static struct class cxx_class_at(struct vms_objects *objects, uint64_t address)
{
    static const char prefix[] = "vtable for ";
    const struct vms_range *segment = vms_ranges_find(&objects->data_segments, address);
    if (!segment)
        return (struct class){0};
    struct vms_code_image image = vms_code_image_of(&objects->images.all.items[segment->value]);
    struct vms_error ignored = {0};
    struct vms_symbols *symbols = vms_target_symbols(objects->target, &image, &ignored);
    uint64_t within = 0;
    const char *name = symbols ? vms_symbols_lookup_data(symbols, address - image.load_address, &within) : NULL;
    /* Symbols have no sizes, so a pointer further in may be into the next, stripped, table. */
    if (!name || within != VTABLE_START || !vms_starts_with(name, prefix))
        return (struct class){0};
    return (struct class){vms_intern_text(&objects->names, name + strlen(prefix)), sizeof address};
}

void vms_objects_expect(struct vms_objects *objects, uint64_t address, uint64_t size)
{
    if (objects->has_swift)
        vms_spans_add(&objects->metadata_blocks, address, vms_add(address, size));
}

static bool may_be_swift_metadata(const struct vms_objects *objects, uint64_t address)
{
    size_t next = vms_spans_seek(&objects->metadata_blocks, address);
    return next < objects->metadata_blocks.count && objects->metadata_blocks.items[next].start <= address;
}

/* Spares a read for most words that are numbers, text or links between blocks. The heap has the classes that
 * Objective-C makes at run time, whose isa is packed, and Swift's generic ones, whose isa is a plain pointer. */
static bool may_point_to_class(const struct vms_objects *objects, uint64_t word)
{
    const struct vms_map_entry *entry = vms_vm_map_find(&objects->map, pointer_in(word));
    return entry && (entry->protection & VMS_READABLE) && entry->tag != VMS_TAG_STACK &&
           ((word & PACKED_ISA) || !vms_is_malloc_tag(entry->tag) || may_be_swift_metadata(objects, pointer_in(word)));
}

const char *vms_objects_class(struct vms_objects *objects, uint64_t first_word, uint64_t block_size)
{
    uint64_t address = pointer_in(first_word), number = vms_map_get(&objects->numbers, address);
    if (!number) {
        if (!may_point_to_class(objects, first_word))
            return NULL;
        struct class found = objc_class_at(objects, address);
        vms_vec_push(&objects->known, found.name ? found : cxx_class_at(objects, address));
        number = *vms_map_at(&objects->numbers, address) = objects->known.count;
    }
    const struct class *class = &objects->known.items[number - 1];
    return class->instance_size <= block_size ? class->name : NULL;
}
