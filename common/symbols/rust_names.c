#include "common/symbols/rust_names.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

enum { HASH_DIGITS = 16 };
static const char hex_digits[] = "0123456789abcdef";

/* Returns the length of the escape that the text starts with, or 0. Only printable ASCII is decoded. */
static size_t decode_escape(const char *text, char *plain)
{
    static const struct {
        const char *escape;
        char plain;
    } named[] = {{"$SP$", '@'}, {"$BP$", '*'}, {"$RF$", '&'}, {"$LT$", '<'},
                 {"$GT$", '>'}, {"$LP$", '('}, {"$RP$", ')'}, {"$C$", ','}};
    for (size_t i = 0; i < VMS_COUNT(named); i++) {
        if (vms_starts_with(text, named[i].escape)) {
            *plain = named[i].plain;
            return strlen(named[i].escape);
        }
    }
    if (!vms_starts_with(text, "$u") || strspn(text + 2, hex_digits) != 2 || text[4] != '$')
        return 0;
    long code = strtol(text + 2, NULL, 16);
    if (code < ' ' || code > '~')
        return 0;
    *plain = (char)code;
    return strlen("$u20$");
}

const char *vms_rust_hash(const char *name)
{
    for (const char *at = name; (at = strstr(at, "::h")); at++) {
        const char *digits = at + strlen("::h");
        if (at == name || strspn(digits, hex_digits) != HASH_DIGITS)
            continue;
        const char *rest = digits + HASH_DIGITS;
        if (!*rest || *rest == '.' || vms_starts_with(rest, " (.") || vms_starts_with(rest, " [clone ."))
            return at;
    }
    return NULL;
}

char *vms_rust_name_finish(char *name)
{
    const char *hash = name ? vms_rust_hash(name) : NULL;
    if (!hash)
        return name;
    name[hash - name] = '\0';
    char *out = name;
    bool starts_part = true;
    for (const char *at = name; *at;) {
        if (starts_part && vms_starts_with(at, "_$")) /* the underscore only makes it an identifier */
            at++;
        starts_part = *at == ':' || *at == ' ';
        char plain = *at;
        size_t escape = plain == '$' ? decode_escape(at, &plain) : 0;
        if (vms_starts_with(at, "..")) {
            *out++ = plain = ':';
            escape = 2;
        }
        *out++ = plain;
        at += escape ? escape : 1;
    }
    *out = '\0';
    return name;
}
