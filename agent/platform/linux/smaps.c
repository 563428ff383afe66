#include "agent/platform/linux/smaps.h"

#include <string.h>

#include "common/base/lines.h"
#include "common/base/memory.h"
#include "common/base/units.h"

/* Reads a number of at most 64 bits and the character that must follow it; the end of the line may stand for a space.
 */
static inline bool take_number(const char **text, unsigned base, char separator, uint64_t *value)
{
    const char *at = *text;
    for (*value = 0;; at++) {
        bool is_letter = base == 16 && *at >= 'a' && *at <= 'f';
        if (!is_letter && (*at < '0' || *at > '9'))
            break;
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, is_letter ? *at - 'a' + 10 : *at - '0', value))
            return false;
    }
    if (at == *text || (*at != separator && (*at || separator != ' ')))
        return false;
    *text = *at ? at + 1 : at;
    return true;
}

/* What follows "START-": "END PERMISSIONS OFFSET MAJOR:MINOR INODE [NAME]". */
static bool parse_heading(const char *at, struct vms_mapping *mapping)
{
    if (!take_number(&at, 16, ' ', &mapping->end) || mapping->end < mapping->start || strnlen(at, 5) < 5 ||
        at[4] != ' ')
        return false;
    mapping->flags = (at[0] == 'r' ? VMS_MAP_READ : 0U) | (at[1] == 'w' ? VMS_MAP_WRITE : 0U) |
                     (at[2] == 'x' ? VMS_MAP_EXECUTE : 0U) | (at[3] == 's' ? VMS_MAP_SHARED : 0U);
    at += 5;
    uint64_t major, minor;
    if (!take_number(&at, 16, ' ', &mapping->file_offset) || !take_number(&at, 16, ':', &major) ||
        !take_number(&at, 16, ' ', &minor) || !take_number(&at, 10, ' ', &mapping->inode))
        return false;
    mapping->device = major << 32 | minor;
    mapping->name = at + strspn(at, " ");
    return true;
}

static unsigned parse_vm_flags(const char *at)
{
    static const struct {
        char letters[3];
        unsigned flag;
    } known[] = {{"mr", VMS_MAP_MAY_READ},        {"mw", VMS_MAP_MAY_WRITE},     {"me", VMS_MAP_MAY_EXECUTE},
                 {"gu", VMS_MAP_MAY_HAVE_GUARDS}, {"nh", VMS_MAP_NO_HUGE_PAGES}, {"io", VMS_MAP_DEVICE},
                 {"pf", VMS_MAP_DEVICE},          {"dd", VMS_MAP_NOT_DUMPED},    {"rr", VMS_MAP_READ_AT_RANDOM},
                 {"ht", VMS_MAP_HUGETLB}};
    unsigned flags = VMS_MAP_HAS_VM_FLAGS;
    for (; at[0] == ' ' && at[1] && at[2]; at += 3) {
        for (size_t i = 0; i < VMS_COUNT(known); i++)
            flags |= at[1] == known[i].letters[0] && at[2] == known[i].letters[1] ? known[i].flag : 0;
    }
    return flags;
}

static void add_size(uint64_t *sum, const char *at)
{
    uint64_t kibibytes;
    while (*at == ' ' || *at == '\t')
        at++;
    if (take_number(&at, 10, ' ', &kibibytes) && kibibytes < VMS_UNKNOWN / 1024)
        *sum = vms_add_known(*sum, kibibytes * 1024);
}

/* What follows the key, or NULL. Inlined, its first letter and its colon dismiss nearly every line. */
static inline const char *value_of(const char *line, size_t size, const char *key)
{
    size_t length = strlen(key);
    bool matches = size >= length && line[length - 1] == ':' && *line == *key && memcmp(line, key, length) == 0;
    return matches ? line + length : NULL;
}

static inline void parse_field(const char *line, size_t size, struct vms_mapping *mapping)
{
    const char *value;
    if ((value = value_of(line, size, "Rss:"))) {
        add_size(&mapping->resident, value);
    } else if ((value = value_of(line, size, "Shared_Dirty:")) || (value = value_of(line, size, "Private_Dirty:"))) {
        add_size(&mapping->dirty, value);
    } else if ((value = value_of(line, size, "Shared_Hugetlb:")) ||
               (value = value_of(line, size, "Private_Hugetlb:"))) {
        add_size(&mapping->resident, value); /* the other lines leave these pages out */
        add_size(&mapping->dirty, value);
        add_size(&mapping->proportional_resident, value);
    } else if ((value = value_of(line, size, "Swap:"))) {
        add_size(&mapping->swapped, value);
    } else if ((value = value_of(line, size, "Pss:"))) {
        add_size(&mapping->proportional_resident, value);
    } else if ((value = value_of(line, size, "Pss_Dirty:"))) {
        add_size(&mapping->proportional_dirty, value);
    } else if ((value = value_of(line, size, "SwapPss:"))) {
        add_size(&mapping->proportional_swapped, value);
    } else if ((value = value_of(line, size, "LazyFree:"))) {
        add_size(&mapping->lazy_free, value);
    } else if ((value = value_of(line, size, "Anonymous:"))) {
        add_size(&mapping->anonymous, value);
    } else if ((value = value_of(line, size, "VmFlags:"))) {
        mapping->flags |= parse_vm_flags(value);
    }
}

static bool is_field(const char *line)
{
    return *line >= 'A' && *line <= 'Z';
}

/* Nearly every line is "KEY: SIZE kB", and these are parsed where they lie. */
static void parse_sizes(struct vms_lines *lines, struct vms_mapping *mapping)
{
    const char *line;
    for (size_t size;
         (size = vms_lines_peek(lines, &line)) && is_field(line) && *line != 'V' && line[size - 2] == 'B';) {
        parse_field(line, size, mapping);
        vms_lines_pass(lines, size);
    }
}

bool vms_smaps_parse(int fd, const char *name, vms_mapping_visitor *visit, void *context, struct vms_error *err)
{
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, fd, name);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer mapping_name = {0};
    struct vms_mapping mapping = {0};
    for (char *line; vms_lines_next(&lines, &line, err); parse_sizes(&lines, &mapping)) {
        const char *rest = line;
        uint64_t start = 0;
        if (line && (is_field(line) || !take_number(&rest, 16, '-', &start))) {
            parse_field(line, strlen(line), &mapping);
            continue;
        }
        if (mapping.name)
            visit(context, &mapping);
        if (!line)
            return true;
        mapping = vms_unmeasured_mapping(start, start, 0, NULL);
        if (!parse_heading(rest, &mapping)) {
            vms_fail(err, VMS_ERR_INVALID, "report this line, with the kernel's version", "not a mapping: %s", line);
            return vms_lines_locate(&lines, err);
        }
        mapping_name.size = 0;
        vms_buffer_puts(&mapping_name, mapping.name);
        mapping.name = vms_buffer_text(&mapping_name);
    }
    return false;
}

static void keep_mapping(void *map, const struct vms_mapping *mapping)
{
    vms_memory_map_add(map, mapping);
}

bool vms_memory_map_read(struct vms_memory_map *map, int fd, const char *name, struct vms_error *err)
{
    return vms_smaps_parse(fd, name, keep_mapping, map, err);
}
