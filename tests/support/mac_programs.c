#include "tests/support/mac_programs.h"

#include "common/base/little_endian.h"
#include "tests/support/suite.h"

static void put_little(struct vms_buffer *file, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vms_store_le(vms_buffer_extend(file, 4), 4, words[i]);
}

static void put_big(struct vms_buffer *file, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vms_store_le(vms_buffer_extend(file, 4), 4, __builtin_bswap32(words[i]));
}

#define PUT(order, file, ...) order(file, (const uint32_t[]){__VA_ARGS__}, VMS_COUNT(((uint32_t[]){__VA_ARGS__})))

static void put_padded(struct vms_buffer *file, const char *text, size_t size)
{
    memcpy(memset(vms_buffer_extend(file, size), 0, size), text, strlen(text) + 1);
}

static void put_image(struct vms_buffer *file, struct image image)
{
    enum { SEGMENT = 72, COMMANDS = 2 * SEGMENT + 16, INDEX = 28, TEAM_AT = 52, DIRECTORY = TEAM_AT + 16 };
    const char *plist = FORMAT("<plist><dict>%s</dict></plist>", image.entitlements ? image.entitlements : "");
    uint32_t entitlements = 8 + (uint32_t)strlen(plist), signature = INDEX + DIRECTORY + entitlements;
    PUT(put_little, file, 0xfeedfacf, image.cpu ? image.cpu : VMS_MACHO_ARM64, image.subtype, 2, 3, COMMANDS, 0, 0);
    for (int i = 0; i < 2; i++) {
        PUT(put_little, file, 0x19, SEGMENT);
        put_padded(file, i == 0 ? "__TEXT" : image.segment ? image.segment : "__DATA", SEGMENT - 8);
    }
    PUT(put_little, file, 0x1d, 16, 32 + COMMANDS, signature);
    PUT(put_big, file, 0xfade0cc0, signature, 2, 0, INDEX, 5, INDEX + DIRECTORY);
    PUT(put_big, file, 0xfade0c02, DIRECTORY, 0x20200, image.flags, 0, 0, 0, 0, 0, 0x2002000c | image.platform << 8, 0,
        0, image.team ? TEAM_AT : 0);
    put_padded(file, image.team ? image.team : "", DIRECTORY - TEAM_AT);
    PUT(put_big, file, 0xfade7171, entitlements);
    vms_buffer_puts(file, plist);
}

const char *vms_test_mac_program(const char *name, struct image first, const struct image *second)
{
    enum { ROOM = 1024 };
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer file = {0};
    PUT(put_big, &file, 0xcafebabe, second ? 2 : 1, 0, 0, ROOM, ROOM, 0, 0, 0, 2 * ROOM, ROOM, 0);
    for (int i = 0; i <= !!second; i++) {
        put_padded(&file, "", ROOM - file.size % ROOM);
        put_image(&file, i ? *second : first);
    }
    vms_test_write_file(name, file.data, file.size);
    return name;
}
