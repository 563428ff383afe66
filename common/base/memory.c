#include "common/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("vmsnap: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *vms_alloc(size_t count, size_t size)
{
    return checked(calloc(VMS_MAX(count, 1), VMS_MAX(size, 1)));
}

void *vms_realloc(void *memory, size_t count, size_t size)
{
    size_t bytes;
    return checked(__builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(memory, VMS_MAX(bytes, 1)));
}

char *vms_strdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *vms_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void vms_free_pointee(void *pointer)
{
    void *memory;
    memcpy(&memory, pointer, sizeof memory);
    free(memory);
}
