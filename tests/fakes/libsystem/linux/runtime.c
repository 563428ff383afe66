/* dyld and libmalloc, for a program that has the recorder linked in. Its 16-byte build id serves as its UUID, and one
 * section of it as libmalloc's image. */
#define FAKE_OWN_SOURCE
#include "tests/fakes/libsystem/linux/libsystem.h"

#include <limits.h>
#include <link.h>
#include <string.h>

#define IN_LIBMALLOC __attribute__((section("malloc_text"), noinline))

enum { ALLOCATE = 2, FREE = 4, HAS_ZONE = 8, CLEARED = 64 };

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's and dyld's
extern const char __start_malloc_text[], __stop_malloc_text[], __etext[];
extern const void *const __start_interpose[], *const __stop_interpose[];
extern const ElfW(Ehdr) __ehdr_start;

struct image {
    struct mach_header_64 header;
    struct segment_command_64 zero, text;
    struct uuid_command uuid;
};

static struct image libmalloc, program;
static char program_path[PATH_MAX];
static fake_image_callback *on_add, *on_remove;

static struct image image_of(const char *start, const char *end)
{
    uint64_t offset = (uint64_t)(start - (const char *)&__ehdr_start);
    return (struct image){{{MH_MAGIC_64, .ncmds = 3}, 0},
                          {LC_SEGMENT_64, sizeof(struct segment_command_64), "__PAGEZERO", 0, 1 << 20},
                          {LC_SEGMENT_64, sizeof(struct segment_command_64), "__TEXT", offset, (uint64_t)(end - start)},
                          {LC_UUID, sizeof(struct uuid_command), {0}}};
}

static void copy_build_id(uint8_t *uuid)
{
    const char *base = (const char *)&__ehdr_start;
    const ElfW(Phdr) *segments = (const void *)(base + __ehdr_start.e_phoff);
    for (const ElfW(Phdr) *segment = segments; segment < segments + __ehdr_start.e_phnum; segment++) {
        for (size_t at = 0; segment->p_type == PT_NOTE && at < segment->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(base + segment->p_vaddr + at);
            if (note->n_type == NT_GNU_BUILD_ID)
                memcpy(uuid, (const char *)(note + 1) + note->n_namesz, note->n_descsz);
            at += sizeof *note + note->n_namesz + note->n_descsz;
        }
    }
}

void _dyld_register_func_for_add_image(fake_image_callback *callback)
{
    libmalloc = image_of(__start_malloc_text, __stop_malloc_text);
    program = image_of((const char *)&__ehdr_start, __etext);
    copy_build_id(program.uuid.uuid);
    if (!realpath("/proc/self/exe", program_path))
        abort();
    on_add = callback;
    on_add(&libmalloc.header.start, (intptr_t)&__ehdr_start);
    on_add(&program.header.start, (intptr_t)&__ehdr_start);
}

void _dyld_register_func_for_remove_image(fake_image_callback *callback)
{
    on_remove = callback;
}

void fake_dyld_replace_program(const char *path)
{
    on_remove(&program.header.start, (intptr_t)&__ehdr_start);
    strncpy(program_path, path, sizeof program_path - 1);
    program.uuid.uuid[0]++;
    on_add(&program.header.start, (intptr_t)&__ehdr_start);
}

int fake_dladdr(const void *address, Dl_info *info)
{
    *info = (Dl_info){.dli_fname = address == __start_malloc_text ? "/usr/lib/libsystem_malloc.dylib" : program_path};
    return address == __start_malloc_text || address == &__ehdr_start;
}

const void *fake_dyld_interposed(const void *original)
{
    for (const void *const *pair = __start_interpose; pair < __stop_interpose; pair += 2)
        if (pair[1] == original)
            return pair[0];
    return original;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

_Atomic unsigned fake_malloc_earlier_logger_calls;
void (*fake_malloc_during_realloc)(void);
size_t fake_malloc_reuse_offset;
static void *_Atomic just_released;

static void earlier_logger(uint32_t type, uintptr_t zone, uintptr_t a, uintptr_t b, uintptr_t result, uint32_t skip)
{
    (void)type, (void)zone, (void)a, (void)b, (void)result, (void)skip;
    fake_malloc_earlier_logger_calls++;
}

__typeof__(earlier_logger) *malloc_logger = earlier_logger;

/* libmalloc's entry points are several frames deep. */
IN_LIBMALLOC static void report(uint32_t type, uintptr_t first, uintptr_t second, uintptr_t result)
{
    malloc_logger(type | HAS_ZONE, (uintptr_t)&libmalloc, first, second, result, 0);
}

IN_LIBMALLOC void *malloc_zone_malloc(void *zone, size_t size)
{
    (void)zone;
    void *block = just_released ? just_released : malloc(size ? size : 1);
    just_released = NULL;
    report(ALLOCATE, size, 0, (uintptr_t)block);
    return block;
}

IN_LIBMALLOC void *malloc_zone_calloc(void *zone, size_t count, size_t size)
{
    (void)zone;
    void *block = calloc(count, size);
    report(ALLOCATE | CLEARED, count * size, 0, (uintptr_t)block);
    return block;
}

IN_LIBMALLOC void *malloc_zone_realloc(void *zone, void *old_block, size_t size)
{
    (void)zone;
    volatile uintptr_t old_address = (uintptr_t)old_block;
    void *block = fake_malloc_during_realloc ? malloc(size) : realloc(old_block, size);
    if (fake_malloc_during_realloc) {
        just_released = (void *)(old_address + fake_malloc_reuse_offset);
        fake_malloc_during_realloc();
    }
    report(ALLOCATE | FREE, old_address, size, (uintptr_t)block);
    return block;
}

IN_LIBMALLOC void malloc_zone_free(void *zone, void *block)
{
    (void)zone;
    report(FREE, (uintptr_t)block, 0, 0);
    free(block);
}

IN_LIBMALLOC void *fake_realloc(void *old_block, size_t size)
{
    if (old_block && size)
        return malloc_zone_realloc(NULL, old_block, size);
    void *block = malloc_zone_malloc(NULL, size);
    if (old_block)
        malloc_zone_free(NULL, old_block);
    return block;
}

/* It calls through the external symbol if that is interposed and the typed ones are not. */
IN_LIBMALLOC void *malloc_type_realloc(void *old_block, size_t size, uint64_t type)
{
    (void)type;
    return INTERPOSED(fake_realloc)(old_block, size);
}

IN_LIBMALLOC void malloc_destroy_zone(malloc_zone_t *zone)
{
    zone->size = NULL;
}

static void allocate_in_child(void)
{
    malloc_zone_malloc(NULL, 123456);
}

/* The system's own fork handlers are registered first, and so run before the recorder's. */
__attribute__((constructor(101))) static void start_libsystem(void)
{
    pthread_atfork(NULL, NULL, allocate_in_child);
}
