/* vmmap: TYPE START-END [ sizes ] cur/max SM=xxx [PURGE=x] detail, then a legend and a summary. */
#include <ctype.h>
#include <string.h>

#include "common/apple/vmmap_summary.h"
#include "common/base/text.h"

struct vmmap {
    enum { REGIONS, LEGEND, SUMMARY } section;
    struct vms_vmmap_layout layout; /* from the column header, which old versions lack */
    struct vms_apple_amount listed;
    bool has_source;
    struct vms_vmmap_summary summary;
};

struct row {
    char *type, *range, *sizes, *protection, *rest;
};

static bool is_protection(const char *text)
{
    static const char letters[] = "rwx/rwx";
    for (size_t i = 0; letters[i]; i++)
        if (text[i] != letters[i] && (text[i] != '-' || letters[i] == '/'))
            return false;
    return true;
}

/* Anchors on "] cur/max", since types contain spaces and columns move. Leaves the line as it is. */
static bool find_row(const char *line, struct row *row)
{
    char *open = strchr((char *)line, '['), *close = open ? strchr(open, ']') : NULL;
    if (!close || !is_protection(vms_skip_blanks(close + 1)))
        return false;
    char *range = open;
    while (range > line && isblank((unsigned char)range[-1]))
        range--;
    while (range > line && !isblank((unsigned char)range[-1]))
        range--;
    char *protection = vms_skip_blanks(close + 1);
    *row = (struct row){(char *)line, range, open + 1, protection, protection + strlen("rwx/rwx")};
    return vms_scan(range, "%x-%x [", NULL) || vms_scan(range, "%w-%w [", NULL);
}

/* Whether enough of a row is left to tell that it was one. */
static bool resembles_row(const char *line)
{
    enum { SHORTEST_ADDRESS = 4 };
    for (const char *at = line; *at; at++) {
        if (is_protection(at) || vms_starts_with(at, "SM="))
            return true;
        if (at != line && !isblank((unsigned char)at[-1]))
            continue;
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits >= SHORTEST_ADDRESS && at[digits] == '-' && !vms_scan(at, "%u-%u-%u", NULL))
            return true;
    }
    return false;
}

static const char *section_heading(const char *line, uint64_t *pid)
{
    const char *rest = vms_scan(line, "==== ", NULL);
    return rest ? vms_scan_first(rest, "regions for process %u", pid) : NULL;
}

static bool begins(const char *line)
{
    struct row row;
    return section_heading(line, NULL) || vms_scan(line, "REGION TYPE START", NULL) || find_row(line, &row) ||
           (strstr(line, " SM=") && strpbrk(line, "[]")) || vms_vmmap_summary_begins(line);
}

static bool begins_again(const void *state, const char *line)
{
    const struct vmmap *vmmap = state;
    return vmmap->summary.has_total && (section_heading(line, NULL) || vms_scan(line, "ReadOnly portion of", NULL));
}

/* Under -pages nothing above the summary says so, but a row's range gives its size in bytes. */
static void notice_pages(struct vms_apple_report *report, const char *virtual_size, uint64_t bytes)
{
    uint64_t pages;
    if (report->page_of_rows || !isdigit((unsigned char)virtual_size[strlen(virtual_size) - 1]) ||
        !vms_scan(virtual_size, "%u", &pages))
        return;
    report->counts_pages |= bytes / 2 > pages;
    for (uint64_t page = 4096; page <= 16384 && pages; page *= 4)
        if (bytes / page == pages)
            report->page_of_rows = page;
}

static bool read_sizes(struct vms_apple_reader *reader, char *text, uint64_t extent, struct vms_vmmap_figures *figures)
{
    const struct vmmap *vmmap = reader->state;
    char *words[VMS_VMMAP_MOST_COLUMNS];
    struct vms_vmmap_layout layout = {0};
    for (; layout.count < VMS_COUNT(words) && (words[layout.count] = vms_cut_word(&text)); layout.count++)
        layout.columns[layout.count] =
            layout.count <= VMS_VMMAP_SWAPPED ? (enum vms_vmmap_column)layout.count : VMS_VMMAP_OTHER;
    if (!layout.count || (vmmap->layout.count && vmmap->layout.count != layout.count))
        return false;
    if (extent != VMS_UNKNOWN)
        notice_pages(reader->report, words[0], extent);
    if (!vms_vmmap_read_figures(reader->report, vmmap->layout.count ? &vmmap->layout : &layout, words, figures))
        return false;
    if (extent != VMS_UNKNOWN)
        figures->of[VMS_VMMAP_VIRTUAL] = extent;
    return true;
}

static void read_attributes(struct row *row, Vms__Region *region)
{
    char *rest = vms_skip_blanks(row->rest);
    if (vms_starts_with(rest, "SM="))
        region->sharing = vms_cut_word(&rest) + strlen("SM=");
    if (vms_starts_with(rest, "PURGE="))
        vms_cut_word(&rest);
    region->detail = *rest ? rest : NULL;
    region->protection = row->protection;
    region->max_protection = row->protection + strlen("rwx/");
}

static void name_source(struct vms_apple_reader *reader)
{
    struct vmmap *vmmap = reader->state;
    if (!vmmap->has_source)
        vms_builder_region_source(reader->builder, "vmmap");
    vmmap->has_source = true;
}

static bool read_row(struct vms_apple_reader *reader, struct row *row)
{
    struct vmmap *vmmap = reader->state;
    uint64_t range[2];
    bool has_address = vms_scan(row->range, "%x-%x [", range); /* or words, such as "kernel-kernel" */
    struct vms_vmmap_figures figures;
    if (row->range == row->type || (has_address && range[1] < range[0]) ||
        (*row->rest && !isblank((unsigned char)*row->rest)) ||
        !read_sizes(reader, vms_cut_at(row->sizes, strchr(row->sizes, ']')),
                    has_address ? range[1] - range[0] : VMS_UNKNOWN, &figures))
        return vms_apple_unreadable(reader, "region row");
    if (!strcmp(vms_cut_at(row->type, row->range), "Submap")) /* the regions inside it have rows of their own */
        return true;

    row->protection[strlen("rwx")] = '\0';
    Vms__Region region = vms_vmmap_region(row->type, row->protection, &figures);
    read_attributes(row, &region);
    *row->rest = '\0';
    if (has_address)
        VMS_SET(&region, start, range[0]);
    name_source(reader);
    vms_builder_region(reader->builder, &region);
    return vms_apple_add(reader, &vmmap->listed, (struct vms_apple_amount){1, region.size});
}

static bool read_line(struct vms_apple_reader *reader, char *line)
{
    struct vmmap *vmmap = reader->state;
    Vms__Process *process = &reader->report->facts.process;
    struct row row;
    uint64_t pid;
    if (find_row(line, &row))
        return read_row(reader, &row);
    if (section_heading(line, &pid)) {
        vmmap->section = REGIONS;
        VMS_SET(process, pid, pid);
        return true;
    }
    if (vms_scan(line, "==== Legend", NULL))
        vmmap->section = LEGEND;
    else if (vms_vmmap_summary_begins(line))
        vmmap->section = SUMMARY;

    if (vmmap->section != REGIONS)
        return vmmap->section == LEGEND || vms_vmmap_summary_read(reader, &vmmap->summary, line);
    char *headings = vms_scan(line, "REGION TYPE START - END [", NULL);
    if (!headings)
        return resembles_row(line) ? vms_apple_unreadable(reader, "region row") : vms_apple_skip(reader);
    vms_vmmap_read_layout(vms_cut_at(headings, strchr(headings, ']')), &vmmap->layout);
    return true;
}

static bool write_heap(struct vms_apple_reader *reader, const struct vms_vmmap_summary *summary)
{
    vms_builder_missing(reader->builder, summary->has_zones ? "blocks" : "heap",
                        summary->has_zones ? "vmmap gives only the number and rounded size of all malloc blocks"
                                           : "the report has no table of malloc zones",
                        "open the output of `heap PID` or `malloc_history PID -allBySize`, or use `vmclient take`");
    if (!summary->has_zones)
        return true;
    if (!vms_apple_write_rest(reader, summary->zones, VMS__LEAK_STATE__NOT_SCANNED))
        return false;
    vms_apple_write_heap(reader);
    return true;
}

static void say_what_is_inexact(struct vms_apple_reader *reader, uint64_t covered)
{
    const struct vmmap *vmmap = reader->state;
    const struct vms_apple_report *report = reader->report;
    /* A TOTAL such as "1.0G" is good to a twentieth. Its count is no guide, as it is taken before coalescing. */
    uint64_t stated = vmmap->summary.total.of[VMS_VMMAP_VIRTUAL];
    if (vmmap->summary.has_total && covered < stated - stated / 16)
        vms_apple_missing(reader, "regions", "save the whole output of `vmmap -wide PID`",
                          "the rows cover %s of the %s that vmmap's TOTAL states", vms_size_label(covered).text,
                          vms_size_label(stated).text);
    if (!report->counts_pages)
        vms_builder_missing(reader->builder, "exact sizes", "vmmap rounds sizes, as in \"10.7M\"",
                            "`vmmap -pages` counts pages instead");
    else if (!report->page_of_rows && !report->facts.process.has_page_size)
        vms_builder_missing(reader->builder, "page size",
                            "the report counts pages without giving their size: 16K is assumed for ARM64, else 4K",
                            "run vmmap without -summary, or without -pages");
}

static bool finish(struct vms_apple_reader *reader)
{
    struct vmmap *vmmap = reader->state;
    uint64_t covered = vmmap->listed.bytes;
    if (!vmmap->listed.count) {
        if (!vmmap->summary.types.count)
            return vms_fail(reader->err, VMS_ERR_INVALID, "save the whole output of `vmmap -wide PID`",
                            "vmmap's report has neither regions nor a summary");
        name_source(reader);
        if (!vms_vmmap_summary_write(reader, &vmmap->summary, &covered))
            return false;
        vms_builder_missing(reader->builder, "addresses", "a summary has only the totals of each region type",
                            "run vmmap without -summary");
    }
    reader->report->facts.cut_off |= !vmmap->summary.has_total;
    say_what_is_inexact(reader, covered);
    return !reader->whole || write_heap(reader, &vmmap->summary);
}

static void deinit(void *state)
{
    vms_vmmap_summary_deinit(&((struct vmmap *)state)->summary);
}

const struct vms_apple_parser vms_vmmap_parser = {
    VMS_APPLE_VMMAP, "vmmap", sizeof(struct vmmap), begins, begins_again, read_line, finish, deinit};
