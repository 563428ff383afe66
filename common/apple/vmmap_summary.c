#include "common/apple/vmmap_summary.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/apple/category.h"
#include "common/base/text.h"

enum { MOST_WORDS = 64 };

void vms_vmmap_read_layout(char *headings, struct vms_vmmap_layout *layout)
{
    static const struct {
        const char *word;
        enum vms_vmmap_column column;
    } known[] = {
        {"VIRTUAL", VMS_VMMAP_VIRTUAL}, {"VSIZE", VMS_VMMAP_VIRTUAL},  {"RESIDENT", VMS_VMMAP_RESIDENT},
        {"RSDNT", VMS_VMMAP_RESIDENT},  {"DIRTY", VMS_VMMAP_DIRTY},    {"SWAPPED", VMS_VMMAP_SWAPPED},
        {"SWAP", VMS_VMMAP_SWAPPED},    {"REGION", VMS_VMMAP_REGIONS}, {"ALLOCATION", VMS_VMMAP_BLOCKS},
        {"BYTES", VMS_VMMAP_BYTES},
    };
    layout->count = 0;
    for (char *word; layout->count < VMS_VMMAP_MOST_COLUMNS && (word = vms_cut_word(&headings));) {
        enum vms_vmmap_column column = VMS_VMMAP_OTHER;
        for (size_t i = 0; i < VMS_COUNT(known); i++)
            if (!strcmp(word, known[i].word))
                column = known[i].column;
        layout->columns[layout->count++] = column;
        if (column == VMS_VMMAP_BYTES) /* rows may lack the columns after it */
            break;
    }
}

static bool is_figure(const char *word)
{
    return vms_text_equal(vms_scan(word, "%z", NULL), "");
}

/* A summary under -pages names no page size. */
static uint64_t page_size(const struct vms_apple_report *report)
{
    if (report->page_of_rows)
        return report->page_of_rows;
    if (report->facts.process.has_page_size)
        return report->facts.process.page_size;
    return report->code_type && vms_starts_with(report->code_type, "ARM64") ? 16384 : 4096;
}

static bool read_pages(const struct vms_apple_report *report, const char *word, uint64_t *bytes)
{
    /* Read as mebibytes, a fraction of a page keeps 20 binary places. */
    char scaled[40];
    uint64_t pages;
    if (snprintf(scaled, sizeof scaled, "%sM", word) >= (int)sizeof scaled || !vms_scan(scaled, "%z", &pages))
        return false;
    __uint128_t size = ((__uint128_t)pages * page_size(report) + (1 << 19)) >> 20;
    *bytes = (uint64_t)size;
    return size < VMS_UNKNOWN;
}

bool vms_vmmap_read_figures(const struct vms_apple_report *report, const struct vms_vmmap_layout *layout,
                            char *const *words, struct vms_vmmap_figures *figures)
{
    for (size_t i = 0; i < VMS_COUNT(figures->of); i++)
        figures->of[i] = VMS_UNKNOWN;
    for (size_t i = 0; i < layout->count; i++) {
        enum vms_vmmap_column column = layout->columns[i];
        uint64_t value;
        if (!vms_text_equal(vms_scan(words[i], "%z", &value), ""))
            return false;
        bool is_bare = isdigit((unsigned char)words[i][strlen(words[i]) - 1]);
        if (report->counts_pages && is_bare && column <= VMS_VMMAP_SWAPPED && !read_pages(report, words[i], &value))
            return false;
        if (column != VMS_VMMAP_OTHER)
            figures->of[column] = value;
    }
    return figures->of[VMS_VMMAP_VIRTUAL] != VMS_UNKNOWN;
}

/* Rounding can lift a part above the whole. */
static uint64_t part_of(const struct vms_vmmap_figures *figures, enum vms_vmmap_column column)
{
    uint64_t part = figures->of[column];
    return part == VMS_UNKNOWN ? part : VMS_MIN(part, figures->of[VMS_VMMAP_VIRTUAL]);
}

Vms__Region vms_vmmap_region(char *type, const char *protection, const struct vms_vmmap_figures *figures)
{
    Vms__Region region = VMS__REGION__INIT;
    region.type = type;
    VMS_SET(&region, category, vms_apple_category(type, protection));
    VMS_SET(&region, size, figures->of[VMS_VMMAP_VIRTUAL]);
    VMS_SET_KNOWN(&region, resident, part_of(figures, VMS_VMMAP_RESIDENT));
    VMS_SET_KNOWN(&region, dirty, part_of(figures, VMS_VMMAP_DIRTY));
    VMS_SET_KNOWN(&region, swapped, part_of(figures, VMS_VMMAP_SWAPPED));
    return region;
}

bool vms_vmmap_summary_begins(const char *line)
{
    return vms_scan(line, "==== Summary for", NULL) || vms_scan(line, "ReadOnly portion of Libraries:", NULL) ||
           vms_scan(line, "REGION TYPE VIRTUAL", NULL) || vms_scan(line, "REGION TYPE [ VIRTUAL", NULL) ||
           vms_scan(line, "VIRTUAL RESIDENT DIRTY", NULL) || vms_text_equal(vms_scan(line, "VIRTUAL REGION", NULL), "");
}

/* The figures are the end of the last run of enough of them: a name can end in a number ("Memory Tag 240"), and a
 * remark can follow. A zone's figures start their run, since more columns follow. Returns 0 if there are none. */
static size_t find_figures(const struct vms_vmmap_summary *summary, char *const *words, size_t count)
{
    size_t first = 0, run = 0, wanted = summary->layout.count;
    for (size_t i = 1; i < count && wanted; i++) {
        run = is_figure(words[i]) ? run + 1 : 0;
        if (run < wanted)
            continue;
        first = i + 1 - wanted;
        if (summary->table == VMS_VMMAP_ZONES)
            break;
    }
    return first;
}

static bool add_zone(struct vms_apple_reader *reader, struct vms_vmmap_summary *summary, const char *name,
                     const struct vms_vmmap_figures *figures)
{
    struct vms_apple_amount zone = {figures->of[VMS_VMMAP_BLOCKS], figures->of[VMS_VMMAP_BYTES]};
    if (zone.count == VMS_UNKNOWN || zone.bytes == VMS_UNKNOWN)
        return vms_apple_skip(reader);
    summary->has_zones = true;
    if (strcmp(name, "TOTAL") != 0)
        return vms_apple_add(reader, &summary->zones, zone);
    summary->zones = zone;
    summary->table = VMS_VMMAP_NO_TABLE;
    return true;
}

static void add_type(struct vms_vmmap_summary *summary, const char *name, const struct vms_vmmap_figures *figures)
{
    if (!strcmp(name, "TOTAL")) {
        summary->has_total = true;
        summary->total = *figures;
        summary->table = VMS_VMMAP_NO_TABLE;
        return;
    }
    Vms__RegionTotal total = VMS__REGION_TOTAL__INIT;
    total.sum = vms_arena_alloc(&summary->arena, 1, sizeof *total.sum);
    *total.sum = vms_vmmap_region(vms_arena_strdup(&summary->arena, name), NULL, figures);
    VMS_SET_KNOWN(&total, count, figures->of[VMS_VMMAP_REGIONS]);
    vms_vec_push(&summary->types, total);
}

static bool read_row(struct vms_apple_reader *reader, struct vms_vmmap_summary *summary, char *line)
{
    VMS_AUTO_FREE char *copy = vms_strdup(line);
    char *words[MOST_WORDS], *rest = copy;
    size_t count = 0, numbers = 0;
    while (count < MOST_WORDS && (words[count] = vms_cut_word(&rest)))
        numbers += isdigit((unsigned char)*words[count++]) != 0;
    size_t first = find_figures(summary, words, count);
    struct vms_vmmap_figures figures;
    if (!first || !vms_vmmap_read_figures(reader->report, &summary->layout, words + first, &figures)) {
        /* One zone has no TOTAL to end its table, so anything may follow it. */
        if (summary->table == VMS_VMMAP_ZONES)
            return !strstr(line, "_0x") || vms_apple_unreadable(reader, "zone row");
        return numbers ? vms_apple_unreadable(reader, "summary row") : vms_apple_skip(reader);
    }
    const char *name = vms_cut_at(line, line + (words[first] - copy));
    if (summary->table == VMS_VMMAP_ZONES)
        return add_zone(reader, summary, name, &figures);
    add_type(summary, name, &figures);
    return true;
}

bool vms_vmmap_summary_read(struct vms_apple_reader *reader, struct vms_vmmap_summary *summary, char *line)
{
    /* Report format 2.0 has brackets around its figures. */
    for (char *bracket = line; (bracket = strpbrk(bracket, "[]"));)
        *bracket = ' ';
    char *headings = vms_scan(line, "REGION TYPE ", NULL);
    if (headings) {
        summary->table = VMS_VMMAP_TYPES;
        reader->report->counts_pages |= strstr(headings, "PAGES") != NULL;
        if (vms_starts_with(headings, "VIRTUAL"))
            vms_vmmap_read_layout(headings, &summary->layout);
    } else if (vms_scan(line, "MALLOC ZONE", NULL)) {
        summary->table = VMS_VMMAP_ZONES;
    } else if (vms_starts_with(line, "VIRTUAL")) {
        summary->table = VMS_VMMAP_NO_TABLE;
        vms_vmmap_read_layout(line, &summary->layout);
    } else if (summary->table != VMS_VMMAP_NO_TABLE && *line != '=') {
        return read_row(reader, summary, line);
    }
    return true;
}

/* From 10.12 to early 10.14 every type's count is one too high, while the TOTAL is right. */
static bool counts_are_one_too_high(const struct vms_vmmap_summary *summary)
{
    uint64_t corrected = 0;
    VMS_EACH(type, &summary->types)
        corrected = vms_add(corrected, type->has_count ? type->count - 1 : VMS_UNKNOWN);
    return summary->has_total && corrected != VMS_UNKNOWN && corrected == summary->total.of[VMS_VMMAP_REGIONS];
}

bool vms_vmmap_summary_write(struct vms_apple_reader *reader, struct vms_vmmap_summary *summary, uint64_t *bytes)
{
    bool too_high = counts_are_one_too_high(summary);
    struct vms_apple_amount sum = {0};
    VMS_EACH(type, &summary->types) {
        type->count -= too_high;
        vms_builder_region_total(reader->builder, type);
        if (!vms_apple_add(reader, &sum, (struct vms_apple_amount){type->has_count ? type->count : 0, type->sum->size}))
            return false;
    }
    *bytes = sum.bytes;
    return true;
}

void vms_vmmap_summary_deinit(struct vms_vmmap_summary *summary)
{
    vms_vec_deinit(&summary->types);
    vms_arena_deinit(&summary->arena);
}
