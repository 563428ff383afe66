#include "agent/inspect/allocators/glibc/internal.h"

#include <string.h>

#include "common/base/file.h"

enum { STEP = 64 << 10, OVERLAP = 32, LARGEST_LIBRARY = 64 << 20 };

/* The file is read, since reading the target's memory would add the pages to its resident size. */
static unsigned version_in(int fd)
{
    static const char banner[] = " release version 2.";
    VMS_AUTO_FREE char *text = vms_alloc(STEP + OVERLAP + 1, 1);
    ssize_t size;
    for (uint64_t at = 0; at < LARGEST_LIBRARY && (size = vms_read_at(fd, text, STEP + OVERLAP, at)) > 0; at += STEP) {
        text[size] = '\0';
        const char *found = memmem(text, (size_t)size, banner, strlen(banner));
        if (found && found < text + STEP)
            return (unsigned)strtoul(found + strlen(banner), NULL, 10);
    }
    return 0;
}

unsigned vms_glibc_version(struct vms_target *target)
{
    VMS_EACH(image, vms_target_known_images(target)) {
        bool is_glibc = image->path && vms_is_among_libraries(image->path, vms_glibc_libraries);
        VMS_AUTO_CLOSE int fd = is_glibc ? vms_target_open_image(target, image) : -1;
        if (fd >= 0)
            return version_in(fd);
    }
    return 0;
}
