/* Finds an ELF image's separate debug file, on this machine only. */
#include "common/symbols/elf.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "common/base/file.h"
#include "common/base/little_endian.h"
#include "common/base/text.h"

static const char *debug_folder(void)
{
    const char *chosen = getenv("VMSNAP_DEBUG_DIR");
    return chosen && *chosen == '/' ? chosen : "/usr/lib/debug";
}

static bool has_build_id(int fd, const struct vms_build_id *id)
{
    struct vms_reader reader = vms_reader_of_file(fd);
    VMS_SCOPED(vms_elf_deinit) struct vms_elf elf = {0};
    return id->size && vms_elf_parse(&reader, &elf) && vms_build_id_equal(&elf.build_id, id);
}

static bool has_checksum(int fd, uint32_t wanted)
{
    uint8_t chunk[16384];
    uLong sum = 0;
    ssize_t got;
    for (uint64_t at = 0; (got = vms_read_at(fd, chunk, sizeof chunk, at)) > 0; at += (uint64_t)got)
        sum = crc32(sum, chunk, (uInt)got);
    return sum == wanted;
}

/* The checksum, if there is one, vouches for the file when there is no build id. */
static int open_checked(const struct vms_elf_origin *origin, const char *path, const uint32_t *checksum)
{
    for (int ours = origin->root < 0 || *path != '/'; ours <= 1; ours++) {
        int fd = ours ? vms_open_regular_file(AT_FDCWD, path) : vms_open_regular_file(origin->root, path + 1);
        if (fd >= 0 &&
            (origin->build_id.size ? has_build_id(fd, &origin->build_id) : checksum && has_checksum(fd, *checksum)))
            return fd;
        vms_close(&fd);
    }
    return -1;
}

int vms_elf_open_matching(const struct vms_elf_origin *origin, const char *path)
{
    return open_checked(origin, path, NULL);
}

int vms_elf_open_by_build_id(const struct vms_elf_origin *origin)
{
    const struct vms_build_id *id = &origin->build_id;
    if (id->size < 2)
        return -1;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer path = {0};
    vms_buffer_printf(&path, "%s/.build-id/%02x/", debug_folder(), id->bytes[0]);
    vms_buffer_hex(&path, id->bytes + 1, id->size - 1);
    vms_buffer_puts(&path, ".debug");
    return vms_elf_open_matching(origin, vms_buffer_text(&path));
}

int vms_elf_open_by_debug_link(const struct vms_elf *elf, const struct vms_elf_origin *origin)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    struct vms_reader link;
    uint8_t stored_checksum[4];
    const char *name = vms_elf_section(elf, ".gnu_debuglink", &link) ? vms_reader_text(&link, 0, &storage) : NULL;
    if (!name || strchr(name, '/') || !vms_reader_read(&link, (strlen(name) + 4) & ~(size_t)3, stored_checksum, 4))
        return -1;
    uint32_t checksum = (uint32_t)vms_load_le(stored_checksum, 4);

    const struct {
        const char *before, *after;
    } places[] = {{"", ".debug/"}, {debug_folder(), ""}, {"", ""}};
    int folder_length = (int)(vms_basename(origin->path) - origin->path), fd = -1;
    for (size_t i = 0; i < VMS_COUNT(places) && fd < 0; i++) {
        VMS_AUTO_FREE char *path =
            vms_format("%s%.*s%s%s", places[i].before, folder_length, origin->path, places[i].after, name);
        fd = open_checked(origin, path, &checksum);
    }
    return fd;
}
