#include "common/apple/scan.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/units.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

char *vms_skip_blanks(const char *text)
{
    return (char *)text + strspn(text, BLANKS);
}

static const char *scan_integer(const char *text, unsigned base, uint64_t *value)
{
    const char *start = text;
    for (*value = 0; base == 16 ? isxdigit((unsigned char)*text) : isdigit((unsigned char)*text); text++) {
        int digit = *text <= '9' ? *text - '0' : (*text | 0x20) - 'a' + 10;
        if (__builtin_mul_overflow(*value, base, value) || __builtin_add_overflow(*value, digit, value))
            return NULL;
    }
    return text == start || *value == VMS_UNKNOWN ? NULL : text;
}

static const char *scan_unit(const char *text, unsigned *shift)
{
    static const char prefixes[] = "KMGT";
    const char *unit = text + (*text == ' '), *end = unit;
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
    if (prefix)
        end += unit[1] == 'B' ? 2 : 1;
    else if (vms_starts_with(unit, "byte"))
        end += unit[4] == 's' ? 5 : 4;
    bool found = end != unit && !isalnum((unsigned char)*end);
    *shift = found && prefix ? 10 * (unsigned)(prefix - prefixes + 1) : 0;
    return found ? end : text;
}

static const char *scan_size(const char *text, uint64_t *bytes)
{
    enum { MOST_DECIMALS = 9 };
    uint64_t whole, fraction = 0, scale = 1;
    if (!(text = scan_integer(text, 10, &whole)))
        return NULL;
    size_t decimals = *text == '.' || *text == ',' ? strspn(text + 1, DIGITS) : 0;
    if (decimals > (*text == ',' ? 2 : MOST_DECIMALS)) /* "1,234" may be a thousand or one */
        return NULL;
    for (size_t i = 1; i <= decimals; i++, scale *= 10)
        fraction = fraction * 10 + (uint64_t)(text[i] - '0');
    unsigned shift;
    text = scan_unit(decimals ? text + 1 + decimals : text, &shift);
    __uint128_t size = ((((__uint128_t)whole * scale + fraction) << shift) + scale / 2) / scale;
    *bytes = (uint64_t)size;
    return size < VMS_UNKNOWN ? text : NULL;
}

char *vms_scan(const char *text, const char *pattern, uint64_t *values)
{
    for (; text && *pattern; pattern++) {
        if (*pattern == ' ') {
            text = vms_skip_blanks(text);
        } else if (*pattern != '%') {
            text = *text == *pattern ? text + 1 : NULL;
        } else if (*++pattern == 'w') {
            while (isalpha((unsigned char)*text))
                text++;
        } else {
            uint64_t value = 0;
            text = *pattern == 'z' ? scan_size(text, &value) : scan_integer(text, *pattern == 'x' ? 16 : 10, &value);
            if (values)
                *values++ = value;
        }
    }
    return (char *)text;
}

char *vms_scan_first(const char *text, const char *pattern, uint64_t *values)
{
    for (; (text = strchr(text, *pattern)); text++)
        if (vms_scan(text, pattern, values))
            return (char *)text;
    return NULL;
}

char *vms_scan_last(const char *text, const char *pattern, uint64_t *values)
{
    for (size_t i = strlen(text); i-- > 0;)
        if (text[i] == *pattern && vms_scan(text + i, pattern, values))
            return (char *)text + i;
    return NULL;
}

char *vms_cut_at(char *text, char *end)
{
    if (!end)
        return text;
    while (end > text && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return text;
}

char *vms_cut_column(char *text)
{
    char *gap = text;
    while (*gap && *gap != '\t' && !(*gap == ' ' && (gap[1] == ' ' || gap[1] == '\t')))
        gap++;
    char *rest = vms_skip_blanks(gap);
    *gap = '\0';
    return rest;
}

char *vms_cut_word(char **text)
{
    char *word = vms_skip_blanks(*text), *end = word + strcspn(word, BLANKS);
    *text = vms_skip_blanks(end);
    *end = '\0';
    return *word ? word : NULL;
}

static size_t address_length(const char *text)
{
    static const char *const marks[] = {" in $", " at $", "_0x"};
    enum { FEWEST_DIGITS = 6 }; /* fewer are a constant in the name */
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++) {
        size_t mark = strlen(marks[i]);
        if (strncmp(text, marks[i], mark) != 0)
            continue;
        size_t digits = strspn(text + mark, "0123456789abcdef");
        return digits >= FEWEST_DIGITS && !isalnum((unsigned char)text[mark + digits]) ? mark + digits : 0;
    }
    return 0;
}

char *vms_drop_addresses(char *name)
{
    char *out = name;
    for (const char *in = name; *in;) {
        size_t length = *in == ' ' || *in == '_' ? address_length(in) : 0;
        if (length)
            in += length;
        else
            *out++ = *in++;
    }
    *out = '\0';
    return name;
}
