#include "common/base/text.h"

#include <ctype.h>
#include <string.h>

#include "common/base/memory.h"

#define DIGITS "0123456789"
enum { LONGEST_NAME = 128, LONGEST_COMPARED = 64 };

bool vms_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool vms_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

bool vms_text_equal(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

const char *vms_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool vms_parse_u64(const char *text, uint64_t *value)
{
    *value = 0;
    const char *at = text;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, *at - '0', value))
            return false;
    return at != text && !*at;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t vms_edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows > LONGEST_COMPARED || columns > LONGEST_COMPARED)
        return rows + columns;
    unsigned char cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = VMS_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = VMS_MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                best = VMS_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

void vms_buffer_hex(struct vms_buffer *buffer, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    char *out = vms_buffer_extend(buffer, size * 2);
    for (size_t i = 0; i < size; i++) {
        *out++ = (DIGITS "abcdef")[bytes[i] >> 4];
        *out++ = (DIGITS "abcdef")[bytes[i] & 15];
    }
}

size_t vms_utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    *code_point = value;
    return value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff) ? 0 : length;
}

static bool steers_terminal(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x200e || c == 0x200f || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

static void append_checked(struct vms_buffer *buffer, const char *text, bool escape_controls)
{
    const char *plain = text;
    while (*text) {
        uint32_t code_point;
        size_t length = vms_utf8_decode(text, &code_point);
        if (length && !(escape_controls && steers_terminal(code_point))) {
            text += length;
            continue;
        }
        vms_buffer_append(buffer, plain, (size_t)(text - plain));
        vms_buffer_puts(buffer, "\\x");
        vms_buffer_hex(buffer, text, 1);
        plain = ++text;
    }
    vms_buffer_puts(buffer, plain);
}

void vms_buffer_escaped(struct vms_buffer *buffer, const char *text)
{
    append_checked(buffer, text, true);
}

void vms_buffer_utf8(struct vms_buffer *buffer, const char *text)
{
    append_checked(buffer, text, false);
}

void vms_print_escaped(FILE *stream, const char *text)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer safe = {0};
    vms_buffer_escaped(&safe, text);
    fputs(vms_buffer_text(&safe), stream);
}

bool vms_check_name(const char *what, const char *name, struct vms_error *err)
{
    size_t length = strlen(name);
    if (length <= LONGEST_NAME && strspn(name, DIGITS) < length &&
        strspn(name, DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-") == length)
        return true;
    return vms_fail(err, VMS_ERR_USAGE, "use up to 128 letters, digits and _.- but not digits alone",
                    "\"%s\" is not a valid %s name", name, what);
}
