#include "agent/recorder/inject/plist.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

/* The next tag that is not in a comment, or NULL. */
static const char *next_tag(const char *text)
{
    while (text && (text = strchr(text, '<')) && vms_starts_with(text, "<!--"))
        text = strstr(text, "-->");
    return text;
}

/* The tag that opens the key's value, or NULL. */
static const char *xml_value(const char *xml, const char *key)
{
    VMS_AUTO_FREE char *wanted = vms_format("<key>%s</key>", key);
    int depth = 0;
    for (const char *tag = next_tag(xml); tag; tag = next_tag(tag + 1)) {
        depth += vms_starts_with(tag, "<dict>") - vms_starts_with(tag, "</dict>");
        if (depth == 1 && vms_starts_with(tag, wanted))
            return next_tag(tag + strlen(wanted));
    }
    return NULL;
}

static char *xml_text(const char *value)
{
    static const char *const entities[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};
    if (!value || !vms_starts_with(value, "<string>"))
        return NULL;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    for (const char *at = value + strlen("<string>"); *at && *at != '<';) {
        size_t i = 0;
        while (i < VMS_COUNT(entities) && !vms_starts_with(at, entities[i] + 1))
            i++;
        vms_buffer_append(&text, i < VMS_COUNT(entities) ? entities[i] : at, 1);
        at += i < VMS_COUNT(entities) ? strlen(entities[i] + 1) : 1;
    }
    return vms_strdup(vms_buffer_text(&text));
}

enum { TRAILER_SIZE = 32, KIND_ASCII = 5, KIND_UTF16 = 6, KIND_DICTIONARY = 13, LONG_COUNT = 15 };

struct binary {
    const struct vms_buffer *bytes;
    uint64_t offset_size, reference_size, offsets;
};

struct object {
    uint64_t kind, count, start;
};

/* Big-endian; 0 beyond the end. */
static uint64_t number_at(const struct vms_buffer *bytes, uint64_t at, uint64_t size)
{
    uint64_t value = 0;
    for (uint64_t i = 0; at < bytes->size && size <= bytes->size - at && i < size; i++)
        value = value << 8 | (uint8_t)bytes->data[at + i];
    return value;
}

static struct object object_of(const struct binary *plist, uint64_t reference)
{
    uint64_t at = number_at(plist->bytes, plist->offsets + reference * plist->offset_size, plist->offset_size);
    uint64_t marker = number_at(plist->bytes, at, 1);
    struct object object = {marker >> 4, marker & LONG_COUNT, at + 1};
    if (object.count == LONG_COUNT) {
        uint64_t size = UINT64_C(1) << (number_at(plist->bytes, at + 1, 1) & 3);
        object.count = number_at(plist->bytes, at + 2, size);
        object.start = at + 2 + size;
    }
    return object.count <= plist->bytes->size ? object : (struct object){0};
}

static void append_utf8(struct vms_buffer *text, uint64_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    vms_buffer_append(text, &(uint8_t){(uint8_t)(leads[more] | code >> 6 * more)}, 1);
    while (more--)
        vms_buffer_append(text, &(uint8_t){(uint8_t)(0x80 | (code >> 6 * more & 0x3f))}, 1);
}

static char *text_of(const struct binary *plist, uint64_t reference_at)
{
    enum { LONGEST = 1024, HIGH_HALF = 0xd800, HALF_BITS = 10, HALF_MASK = (1 << HALF_BITS) - 1 };
    struct object object = object_of(plist, number_at(plist->bytes, reference_at, plist->reference_size));
    if ((object.kind != KIND_ASCII && object.kind != KIND_UTF16) || object.count > LONGEST)
        return NULL;
    uint64_t width = object.kind == KIND_ASCII ? 1 : 2;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    for (uint64_t i = 0; i < object.count; i++) {
        uint64_t code = number_at(plist->bytes, object.start + i * width, width);
        if (code >> HALF_BITS == HIGH_HALF >> HALF_BITS)
            code = 0x10000 + ((code & HALF_MASK) << HALF_BITS) +
                   (number_at(plist->bytes, object.start + ++i * width, width) & HALF_MASK);
        append_utf8(&text, code);
    }
    return vms_strdup(vms_buffer_text(&text));
}

static char *binary_text(const struct vms_buffer *bytes, const char *key)
{
    uint64_t trailer = bytes->size - TRAILER_SIZE;
    struct binary plist = {bytes, number_at(bytes, trailer + 6, 1), number_at(bytes, trailer + 7, 1),
                           number_at(bytes, trailer + 24, 8)};
    struct object top = object_of(&plist, number_at(bytes, trailer + 16, 8));
    for (uint64_t i = 0; top.kind == KIND_DICTIONARY && i < top.count; i++) {
        VMS_AUTO_FREE char *name = text_of(&plist, top.start + i * plist.reference_size);
        if (vms_text_equal(name, key))
            return text_of(&plist, top.start + (top.count + i) * plist.reference_size);
    }
    return NULL;
}

char *vms_plist_text(struct vms_buffer *plist, const char *key)
{
    const char *text = vms_buffer_text(plist);
    return vms_starts_with(text, "bplist00") ? binary_text(plist, key) : xml_text(xml_value(text, key));
}

bool vms_plist_is_true(struct vms_buffer *plist, const char *key)
{
    const char *value = xml_value(vms_buffer_text(plist), key);
    return value && vms_starts_with(value, "<true");
}
