#include "common/symbols/rust_v0.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/base/text.h"

/* References to earlier parts can make a short symbol loop, or grow without bound. */
enum { DEEPEST = 256, LONGEST_NAME = 256 << 10, MOST_LIFETIMES = 1024, LONGEST_UNICODE = 256 };

struct parser {
    const char *start, *at;
    struct vms_buffer out;
    bool failed, muted;
    unsigned depth;
    uint64_t lifetimes; /* bound by the enclosing types */
};

struct identifier {
    const char *text;
    size_t size;
    bool is_punycode;
};

enum part { TYPE_PATH, VALUE_PATH, OPEN_PATH, TYPE, CONSTANT };

/* True if it was an open path with arguments, whose list the caller must close. */
static bool parse(struct parser *parser, enum part part);

static void put_bytes(struct parser *parser, const char *text, size_t size)
{
    parser->failed |= parser->out.size > LONGEST_NAME;
    if (!parser->muted && !parser->failed)
        vms_buffer_append(&parser->out, text, size);
}

static void put(struct parser *parser, const char *text)
{
    put_bytes(parser, text, strlen(text));
}

static void put_number(struct parser *parser, uint64_t number)
{
    char text[sizeof "18446744073709551615"];
    snprintf(text, sizeof text, "%" PRIu64, number);
    put(parser, text);
}

static char next(struct parser *parser)
{
    parser->failed |= !*parser->at;
    return (char)(parser->failed ? '\0' : *parser->at++);
}

static bool take(struct parser *parser, char tag)
{
    return *parser->at == tag && next(parser);
}

/* For the items of a list that ends with an E. */
static bool has_item(struct parser *parser, size_t index, const char *separator)
{
    if (parser->failed || take(parser, 'E'))
        return false;
    put(parser, index ? separator : "");
    return true;
}

static uint64_t base_62(struct parser *parser)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (take(parser, '_'))
        return 0;
    uint64_t number = 0;
    while (!parser->failed && !take(parser, '_')) {
        const char *digit = strchr(digits, next(parser));
        parser->failed |= !digit;
        number = number * 62 + (digit ? (uint64_t)(digit - digits) : 0);
    }
    return number + 1;
}

static uint64_t tagged_number(struct parser *parser, char tag)
{
    return take(parser, tag) ? base_62(parser) + 1 : 0;
}

static struct identifier identifier(struct parser *parser)
{
    struct identifier name = {.is_punycode = take(parser, 'u')};
    parser->failed |= *parser->at < '0' || *parser->at > '9';
    if (!take(parser, '0'))
        while (!parser->failed && *parser->at >= '0' && *parser->at <= '9' && name.size < LONGEST_NAME)
            name.size = name.size * 10 + (size_t)(next(parser) - '0');
    take(parser, '_');
    parser->failed |= strnlen(parser->at, name.size) != name.size;
    name.text = parser->at;
    name.size = parser->failed ? 0 : name.size;
    parser->at += name.size;
    return name;
}

static void put_letter(struct parser *parser, uint64_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    put_bytes(parser, &(char){(char)(leads[more] | code >> 6 * more)}, 1);
    while (more--)
        put_bytes(parser, &(char){(char)(0x80 | (code >> 6 * more & 0x3f))}, 1);
}

/* RFC 3492, with an underscore for its hyphen. Returns the number of letters, or 0. */
static size_t decode_punycode(struct identifier name, uint32_t *letters)
{
    enum { BASE = 36, LEAST = 1, MOST = 26, SKEW = 38, FIRST_DAMP = 700, FIRST_BIAS = 72, LAST_CODE = 0x10ffff };
    static const char digits[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    size_t at = name.size, count = 0;
    while (at && name.text[at - 1] != '_')
        at--;
    for (; count + 1 < at; count++)
        letters[count] = (uint8_t)name.text[count];
    for (uint64_t code = 0x80, place = 0, bias = FIRST_BIAS, damp = FIRST_DAMP; at < name.size; damp = 2) {
        uint64_t delta = 0;
        for (uint64_t k = BASE, weight = 1;; k += BASE) {
            const char *digit = at < name.size && weight <= UINT32_MAX ? strchr(digits, name.text[at++]) : NULL;
            if (!digit)
                return 0;
            uint64_t threshold = k <= bias ? LEAST : VMS_MIN(k - bias, MOST);
            delta += (uint64_t)(digit - digits) * weight;
            if ((uint64_t)(digit - digits) < threshold)
                break;
            weight *= BASE - threshold;
        }
        code += (place + delta) / ++count;
        place = (place + delta) % count;
        if (code < 0xa0 || code > LAST_CODE || (code >= 0xd800 && code < 0xe000))
            return 0;
        memmove(letters + place + 1, letters + place, (count - 1 - place) * sizeof *letters);
        letters[place++] = (uint32_t)code;
        delta = delta / damp + delta / damp / count;
        for (bias = 0; delta > (BASE - LEAST) * MOST / 2; bias += BASE)
            delta /= BASE - LEAST;
        bias += BASE * delta / (delta + SKEW);
    }
    return count;
}

static void put_identifier(struct parser *parser, struct identifier name)
{
    if (!name.is_punycode) {
        put_bytes(parser, name.text, name.size);
        return;
    }
    uint32_t letters[LONGEST_UNICODE];
    size_t count = name.size <= LONGEST_UNICODE ? decode_punycode(name, letters) : 0;
    parser->failed |= !count;
    for (size_t i = 0; i < count; i++)
        put_letter(parser, letters[i]);
}

static void put_lifetime(struct parser *parser, uint64_t index)
{
    uint64_t depth = parser->lifetimes - index;
    parser->failed |= index > parser->lifetimes;
    put(parser, "'");
    put_bytes(parser, &(char){(char)(index && depth < 26 ? 'a' + depth : '_')}, 1);
    if (index && depth >= 26)
        put_number(parser, depth);
}

static void parse_binder(struct parser *parser)
{
    uint64_t count = tagged_number(parser, 'G');
    parser->failed |= count > MOST_LIFETIMES;
    for (uint64_t i = 0; i < count && !parser->failed; i++) {
        put(parser, i ? ", " : "for<");
        parser->lifetimes++;
        put_lifetime(parser, 1);
    }
    put(parser, count ? "> " : "");
}

// NOLINTBEGIN(misc-no-recursion): the grammar is recursive, and `parse` bounds the depth
static void skip_path(struct parser *parser)
{
    bool muted = parser->muted;
    parser->muted = true;
    parse(parser, TYPE_PATH);
    parser->muted = muted;
}

static void parse_nested(struct parser *parser, enum part part)
{
    char space = next(parser);
    parse(parser, part);
    uint64_t number = tagged_number(parser, 's');
    struct identifier name = identifier(parser);
    if (space >= 'a' && space <= 'z') {
        put(parser, name.size ? "::" : "");
        put_identifier(parser, name);
        return;
    }
    parser->failed |= space < 'A' || space > 'Z';
    put(parser, "::{");
    put(parser, space == 'C' ? "closure" : space == 'S' ? "shim" : (char[]){space, '\0'});
    put(parser, name.size ? ":" : "");
    put_identifier(parser, name);
    put(parser, "#");
    put_number(parser, number);
    put(parser, "}");
}

static void parse_impl(struct parser *parser, char tag)
{
    if (tag != 'Y') {
        tagged_number(parser, 's');
        skip_path(parser);
    }
    put(parser, "<");
    parse(parser, TYPE);
    if (tag != 'M') {
        put(parser, " as ");
        parse(parser, TYPE_PATH);
    }
    put(parser, ">");
}

static bool parse_path(struct parser *parser, char tag, enum part part)
{
    enum part inner = part == VALUE_PATH ? VALUE_PATH : TYPE_PATH;
    if (tag == 'C') {
        tagged_number(parser, 's');
        put_identifier(parser, identifier(parser));
    } else if (tag == 'N') {
        parse_nested(parser, inner);
    } else if (tag == 'M' || tag == 'X' || tag == 'Y') {
        parse_impl(parser, tag);
    } else if (tag == 'I') {
        parse(parser, inner);
        put(parser, part == VALUE_PATH ? "::<" : "<");
        for (size_t i = 0; has_item(parser, i, ", "); i++) {
            if (take(parser, 'L'))
                put_lifetime(parser, base_62(parser));
            else
                parse(parser, take(parser, 'K') ? CONSTANT : TYPE);
        }
        put(parser, part == OPEN_PATH ? "" : ">");
    } else {
        parser->failed = true;
    }
    return tag == 'I' && part == OPEN_PATH;
}

static void parse_function_type(struct parser *parser)
{
    uint64_t lifetimes = parser->lifetimes;
    parse_binder(parser);
    put(parser, take(parser, 'U') ? "unsafe " : "");
    if (take(parser, 'K')) {
        struct identifier abi = take(parser, 'C') ? (struct identifier){"C", 1, false} : identifier(parser);
        put(parser, "extern \"");
        for (size_t i = 0; i < abi.size; i++)
            put_bytes(parser, abi.text[i] == '_' ? "-" : abi.text + i, 1);
        put(parser, "\" ");
    }
    put(parser, "fn(");
    for (size_t i = 0; has_item(parser, i, ", "); i++)
        parse(parser, TYPE);
    put(parser, ")");
    if (!take(parser, 'u')) {
        put(parser, " -> ");
        parse(parser, TYPE);
    }
    parser->lifetimes = lifetimes;
}

static void parse_trait_object(struct parser *parser)
{
    uint64_t lifetimes = parser->lifetimes;
    put(parser, "dyn ");
    parse_binder(parser);
    for (size_t i = 0; has_item(parser, i, " + "); i++) {
        bool is_open = parse(parser, OPEN_PATH);
        for (; take(parser, 'p'); is_open = true) {
            put(parser, is_open ? ", " : "<");
            put_identifier(parser, identifier(parser));
            put(parser, " = ");
            parse(parser, TYPE);
        }
        put(parser, is_open ? ">" : "");
    }
    parser->lifetimes = lifetimes;
    parser->failed |= !take(parser, 'L');
    uint64_t lifetime = base_62(parser);
    if (lifetime) {
        put(parser, " + ");
        put_lifetime(parser, lifetime);
    }
}

static void parse_type(struct parser *parser, char tag)
{
    static const char *const basic[26] = {"i8",    "bool", "char", "f64", "str",  "f32",  NULL,  "u8", "isize",
                                          "usize", NULL,   "i32",  "u32", "i128", "u128", "_",   NULL, NULL,
                                          "i16",   "u16",  "()",   "...", NULL,   "i64",  "u64", "!"};
    if (tag >= 'a' && tag <= 'z' && basic[tag - 'a']) {
        put(parser, basic[tag - 'a']);
    } else if (tag == 'R' || tag == 'Q') {
        put(parser, "&");
        uint64_t lifetime = take(parser, 'L') ? base_62(parser) : 0;
        if (lifetime) {
            put_lifetime(parser, lifetime);
            put(parser, " ");
        }
        put(parser, tag == 'Q' ? "mut " : "");
        parse(parser, TYPE);
    } else if (tag == 'P' || tag == 'O') {
        put(parser, tag == 'P' ? "*const " : "*mut ");
        parse(parser, TYPE);
    } else if (tag == 'A' || tag == 'S') {
        put(parser, "[");
        parse(parser, TYPE);
        if (tag == 'A') {
            put(parser, "; ");
            parse(parser, CONSTANT);
        }
        put(parser, "]");
    } else if (tag == 'T') {
        size_t count = 0;
        put(parser, "(");
        for (; has_item(parser, count, ", "); count++)
            parse(parser, TYPE);
        put(parser, count == 1 ? ",)" : ")");
    } else if (tag == 'F') {
        parse_function_type(parser);
    } else if (tag == 'D') {
        parse_trait_object(parser);
    } else {
        parse_path(parser, tag, TYPE_PATH);
    }
}

static void put_char_constant(struct parser *parser, uint64_t code)
{
    char text[sizeof "'\\u{ffffffffffffffff}'"];
    if (code == '\t' || code == '\r' || code == '\n')
        snprintf(text, sizeof text, "'\\%c'", code == '\t' ? 't' : code == '\r' ? 'r' : 'n');
    else if (code > ' ' && code < '~')
        snprintf(text, sizeof text, "'%c'", (int)code);
    else
        snprintf(text, sizeof text, "'\\u{%" PRIx64 "}'", code);
    put(parser, text);
}

static void parse_constant(struct parser *parser, char tag)
{
    enum { MOST_DIGITS = 16 };
    if (tag == 'p') {
        put(parser, "_");
        return;
    }
    put(parser, tag && strchr("aslxni", tag) && take(parser, 'n') ? "-" : "");
    const char *digits = parser->at;
    size_t count = strspn(digits, "0123456789abcdef");
    parser->at += count;
    parser->failed |= !take(parser, '_') || !strchr("aslxnihtmyojbc", tag);
    uint64_t value = count && count <= MOST_DIGITS ? strtoull(digits, NULL, 16) : 0;
    if (count > MOST_DIGITS) {
        put(parser, "0x");
        put_bytes(parser, digits, count);
    } else if (tag == 'b') {
        put(parser, value ? "true" : "false");
    } else if (tag == 'c') {
        put_char_constant(parser, value);
    } else {
        put_number(parser, value);
    }
}

static bool parse_earlier(struct parser *parser, enum part part)
{
    uint64_t here = (uint64_t)(parser->at - parser->start) - 1, place = base_62(parser);
    parser->failed |= place >= here;
    if (parser->failed || parser->muted)
        return false;
    const char *after = parser->at;
    parser->at = parser->start + place;
    bool is_open = parse(parser, part);
    parser->at = after;
    return is_open;
}

static bool parse(struct parser *parser, enum part part)
{
    char tag = next(parser);
    parser->failed |= parser->depth == DEEPEST;
    if (parser->failed)
        return false;
    bool is_open = false;
    parser->depth++;
    if (tag == 'B')
        is_open = parse_earlier(parser, part);
    else if (part == TYPE)
        parse_type(parser, tag);
    else if (part == CONSTANT)
        parse_constant(parser, tag);
    else
        is_open = parse_path(parser, tag, part);
    parser->depth--;
    return is_open;
}
// NOLINTEND(misc-no-recursion)

char *vms_rust_v0_demangle(const char *symbol)
{
    if (!vms_starts_with(symbol, "_R"))
        return NULL;
    struct parser parser = {.start = symbol + 2, .at = symbol + 2};
    parse(&parser, VALUE_PATH);
    if (*parser.at && *parser.at != '.')
        skip_path(&parser); /* the crate that made this copy of a generic function */
    bool is_whole = !parser.failed && parser.out.size && (!*parser.at || *parser.at == '.');
    char *name = is_whole ? vms_strdup(vms_buffer_text(&parser.out)) : NULL;
    vms_buffer_deinit(&parser.out);
    return name;
}
