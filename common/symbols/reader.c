#include "common/symbols/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/file.h"

enum { LOAD_STEP = 1 << 20, TEXT_STEP = 256, LONGEST_TEXT = 64 << 10 };

static bool is_regular(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status->st_mode);
}

int vms_open_regular_file(int folder, const char *path)
{
    /* Before, since merely opening a device can set it going; after, since the path can change. */
    struct stat status;
    if (fstatat(folder, path, &status, 0) != 0 || !is_regular(&status))
        return -1;
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && (fstat(fd, &status) != 0 || !is_regular(&status)))
        vms_close(&fd);
    return fd;
}

static size_t read_file(void *context, uint64_t position, void *data, size_t size)
{
    ssize_t got = vms_read_at((int)(intptr_t)context, data, size, position);
    return got < 0 ? 0 : (size_t)got;
}

struct vms_reader vms_reader_of_file(int fd)
{
    struct stat status;
    return (struct vms_reader){read_file, (void *)(intptr_t)fd, 0, fstat(fd, &status) ? 0 : (uint64_t)status.st_size};
}

struct vms_reader vms_reader_slice(const struct vms_reader *reader, uint64_t offset, uint64_t size)
{
    offset = VMS_MIN(offset, reader->size);
    return (struct vms_reader){reader->read, reader->context, reader->start + offset,
                               VMS_MIN(size, reader->size - offset)};
}

static bool holds(const struct vms_reader *reader, uint64_t offset, uint64_t size)
{
    return offset <= reader->size && size <= reader->size - offset;
}

bool vms_reader_read(const struct vms_reader *reader, uint64_t offset, void *data, size_t size)
{
    return holds(reader, offset, size) && reader->read(reader->context, reader->start + offset, data, size) == size;
}

bool vms_reader_load(const struct vms_reader *reader, uint64_t offset, uint64_t size, struct vms_buffer *out)
{
    out->size = 0;
    bool whole = holds(reader, offset, size);
    while (whole && out->size < size) {
        size_t done = out->size, step = (size_t)VMS_MIN(size - done, LOAD_STEP);
        whole = vms_reader_read(reader, offset + done, vms_buffer_extend(out, step), step);
    }
    if (!whole)
        out->size = 0;
    return whole;
}

char *vms_reader_text(const struct vms_reader *reader, uint64_t offset, struct vms_buffer *storage)
{
    struct vms_reader rest = vms_reader_slice(reader, offset, LONGEST_TEXT);
    for (storage->size = 0; storage->size < rest.size;) {
        size_t done = storage->size, step = (size_t)VMS_MIN(rest.size - done, TEXT_STEP);
        char *piece = vms_buffer_extend(storage, step);
        size_t got = rest.read(rest.context, rest.start + done, piece, step);
        if (memchr(piece, '\0', got))
            return storage->data;
        if (got < step)
            break;
    }
    return NULL;
}
