#include "common/base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_CHUNK = 4096, LARGEST_STEP = 4 << 20 };

struct vms_arena_chunk {
    struct vms_arena_chunk *older;
    size_t size, used;
    uint64_t data[];
};

static void *take(struct vms_arena *arena, size_t size)
{
    size = (VMS_MIN(size, SIZE_MAX / 2) + 7) & ~(size_t)7;
    struct vms_arena_chunk *chunk = arena->chunk;
    if (!chunk || chunk->size - chunk->used < size) {
        size_t step = chunk ? VMS_MIN(chunk->size * 2, LARGEST_STEP) : FIRST_CHUNK;
        size_t room = VMS_MAX(size, step);
        chunk = vms_realloc(NULL, 1, sizeof *chunk + room);
        *chunk = (struct vms_arena_chunk){.older = arena->chunk, .size = room};
        arena->chunk = chunk;
    }
    void *memory = (char *)chunk->data + chunk->used;
    chunk->used += size;
    arena->used += size;
    return memory;
}

void *vms_arena_alloc(struct vms_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX / 2; /* reported as out of memory */
    return memset(take(arena, bytes), 0, bytes);
}

void *vms_arena_copy(struct vms_arena *arena, const void *data, size_t size)
{
    char *copy = take(arena, size + 1);
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *vms_arena_strdup(struct vms_arena *arena, const char *text)
{
    return text ? vms_arena_copy(arena, text, strlen(text)) : NULL;
}

char *vms_arena_format(struct vms_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t size = (size_t)VMS_MAX(length, 0) + 1;
    char *text = vms_arena_alloc(arena, size, 1);
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

static void free_chunks(struct vms_arena_chunk *chunk)
{
    while (chunk) {
        struct vms_arena_chunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}

void vms_arena_reset(struct vms_arena *arena)
{
    if (arena->chunk) {
        free_chunks(arena->chunk->older);
        arena->chunk->older = NULL;
        arena->chunk->used = 0;
    }
    arena->used = 0;
}

void vms_arena_deinit(struct vms_arena *arena)
{
    free_chunks(arena->chunk);
    *arena = (struct vms_arena){0};
}
