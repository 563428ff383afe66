#include "viewer/trace/lackey.h"

#include <string.h>

#include "viewer/analysis/space/access_state.h"

enum { MOST_HEX_DIGITS = 16 };

/* Returns the first character after the number, or NULL. The newline stops it at the latest. */
static const char *parse_hex(const char *text, uint64_t *value)
{
    const char *at = text;
    for (*value = 0;; at++) {
        unsigned digit = (unsigned)(*at - '0'), letter = (unsigned)(*at - 'a');
        if (digit > 9 && letter > 5)
            return at > text && at - text <= MOST_HEX_DIGITS ? at : NULL;
        *value = *value << 4 | (digit <= 9 ? digit : letter + 10);
    }
}

static uint8_t operation_of(const char *line)
{
    if (line[0] == 'I')
        return line[1] == ' ' ? VMS_ACCESS_FETCH : 0;
    if (line[0] != ' ')
        return 0;
    return (line[1] == 'L' || line[1] == 'M' ? VMS_ACCESS_READ : 0) |
           (line[1] == 'S' || line[1] == 'M' ? VMS_ACCESS_WRITE : 0);
}

/* "I  0401ab70,3", " L 1ffefffd48,8" */
static bool parse_access(const char *line, const char *newline, struct vms_lackey_line *out)
{
    if (newline - line < 3 || line[2] != ' ')
        return false;
    out->operation = operation_of(line);
    const char *at = parse_hex(line + 3, &out->address);
    if (!out->operation || !at || *at != ',')
        return false;
    unsigned size = 0;
    for (at++; *at >= '0' && *at <= '9' && size <= VMS_ACCESS_SIZE_LIMIT; at++)
        size = size * 10 + (unsigned)(*at - '0');
    out->size = (uint16_t)size;
    return at == newline && size && size <= VMS_ACCESS_SIZE_LIMIT;
}

/* What follows the word, or NULL. */
static const char *after(const char *from, const char *end, const char *word)
{
    const char *found = memmem(from, (size_t)(end - from), word, strlen(word));
    return found ? found + strlen(word) : NULL;
}

/* "SYSCALL[26731,1](12) sys_brk ( 0x0 ) --> [pre-success] Success(0x4035000)" */
static enum vms_lackey_kind parse_system_call(const char *line, const char *newline, uint64_t *address)
{
    const char *name = after(line, newline, ") "), *arguments = name ? after(name, newline, "(") : NULL;
    if (!arguments)
        return VMS_LACKEY_OTHER;
    if (after(name, arguments, "exec"))
        return VMS_LACKEY_EXEC;
    const char *result = after(name, arguments, "brk") ? after(arguments, newline, "Success(0x") : NULL;
    if (result && parse_hex(result, address))
        return VMS_LACKEY_BREAK;
    static const char *const words[] = {"map", "mprotect", "shmat", "shmdt", "vm_"};
    for (size_t i = 0; i < VMS_COUNT(words); i++)
        if (after(name, arguments, words[i]))
            return VMS_LACKEY_MAPPING;
    return VMS_LACKEY_OTHER;
}

struct vms_lackey_line vms_lackey_parse(const char *line, const char *newline)
{
    struct vms_lackey_line parsed = {.kind = VMS_LACKEY_ACCESS};
    if (parse_access(line, newline, &parsed))
        return parsed;
    parsed = (struct vms_lackey_line){.kind = VMS_LACKEY_OTHER};
    if (!strncmp(line, "SYSCALL[", strlen("SYSCALL["))) {
        parsed.kind = parse_system_call(line, newline, &parsed.address);
    } else if (!strncmp(line, "==", 2)) {
        parsed.message = after(line, newline, "== ");
        parsed.kind = parsed.message && parsed.message < newline ? VMS_LACKEY_MESSAGE : VMS_LACKEY_OTHER;
    }
    return parsed;
}
