#include "agent/capture/linux/glibc_version.h"

#include <string.h>

#include "agent/capture/linux/heap_layout.h"
#include "common/base/file.h"
#include "common/base/text.h"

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

unsigned vms_target_glibc_version(const struct vms_target *target)
{
    VMS_EACH(module, &target->live->modules) {
        if (module->fd >= 0 && vms_is_c_library(vms_basename(module->path)))
            return version_in(module->fd);
    }
    return 0;
}
