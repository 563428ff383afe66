#include "common/apple/apple.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/apple/frames.h"
#include "common/apple/preamble.h"
#include "common/base/text.h"

#define SAVE_AGAIN "save the tool's whole output, by adding `> FILE 2>&1` to its command"

struct vms_apple_text {
    int fd;
    const char *name;
    VMS_VEC(struct vms_apple_report) reports;
    struct vms_arena arena;
};

static const struct vms_apple_parser *const parsers[] = {
    &vms_vmmap_parser, &vms_heap_parser, &vms_malloc_history_parser, &vms_leaks_parser, &vms_sample_parser};

static const struct vms_apple_parser *parser_that_begins(const char *line)
{
    for (size_t i = 0; i < VMS_COUNT(parsers); i++)
        if (parsers[i]->begins(line))
            return parsers[i];
    return NULL;
}

/* Takes out what a terminal or a web page adds to copied text: colour codes and non-breaking spaces. */
static void remove_styling(char *line)
{
    char *out = strpbrk(line, "\033\xc2");
    if (!out)
        return;
    for (const char *in = out; *in;) {
        const char *code = vms_starts_with(in, "\033[") ? in + 2 + strspn(in + 2, "0123456789;") : "";
        if (*code == 'm' || *code == 'K') {
            in = code + 1;
        } else if (vms_starts_with(in, "\xc2\xa0")) {
            *out++ = ' ';
            in += 2;
        } else {
            *out++ = *in++;
        }
    }
    vms_cut_at(line, out);
}

static bool next_line(struct vms_lines *lines, char **line, struct vms_error *err)
{
    if (!vms_lines_next(lines, line, err))
        return false;
    if (*line)
        remove_styling(*line);
    return true;
}

/* What people put in place of rows: "...", "[..]", "…", "<snip>". */
static bool is_elision(const char *line)
{
    const char *rest = line + strspn(line, ".[]()<>-+!:| ");
    if (vms_starts_with(rest, "snip") || vms_starts_with(rest, "…"))
        return strlen(rest) < 16;
    return (!*rest && strstr(line, "..")) || vms_starts_with(line, "... ") || vms_starts_with(line, "[... ");
}

static void start_body(struct vms_apple_reader *reader)
{
    reader->state = vms_alloc(1, reader->report->parser->state_size);
}

static void reader_deinit(struct vms_apple_reader *reader)
{
    if (reader->state)
        reader->report->parser->deinit(reader->state);
    free(reader->state);
    vms_map_deinit(&reader->stacks);
    *reader = (struct vms_apple_reader){
        .report = reader->report, .builder = reader->builder, .lines = reader->lines, .err = reader->err};
}

static bool read_body_line(struct vms_apple_reader *reader, char *indented)
{
    char *line = vms_skip_blanks(indented);
    reader->indent = (size_t)(line - indented);
    if (!*line || vms_starts_with(line, "```") || vms_apple_is_zone_warning(line))
        return true;
    /* leaks itself ends a long hex dump with dots, and its total line shows whether rows are gone. */
    if (!is_elision(line))
        return reader->report->parser->read(reader, line) || vms_lines_locate(reader->lines, reader->err);
    if (!reader->elision_line && reader->report->parser != &vms_leaks_parser)
        reader->elision_line = reader->lines->number;
    return true;
}

static bool finish_body(struct vms_apple_reader *reader)
{
    const char *name = reader->lines->name;
    if (!reader->report->parser->finish(reader))
        return vms_context(reader->err, "%s", name);
    name = vms_basename(name);
    if (reader->elision_line)
        vms_apple_missing(reader, "rows", SAVE_AGAIN, "%s:%" PRIu64 ": rows were left out here", name,
                          reader->elision_line);
    if (reader->skipped_lines)
        vms_apple_missing(reader, "lines", SAVE_AGAIN,
                          "%s:%" PRIu64 ": this line was not understood and was skipped (%" PRIu64 " in all)", name,
                          reader->skipped_line, reader->skipped_lines);
    if (reader->report->facts.cut_off)
        vms_apple_missing(reader, "end", SAVE_AGAIN, "the report is cut off");
    return true;
}

static bool rewind_text(int fd, const char *name, struct vms_error *err)
{
    if (lseek(fd, 0, SEEK_SET) == 0)
        return true;
    vms_fail_errno(err, "rewind", name);
    return vms_hint(err, "save the tool's output in a file, and open that");
}

bool vms_apple_recognise(int fd)
{
    struct vms_error ignored = {0};
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, fd, "");
    if (!rewind_text(fd, "", &ignored))
        return false;
    struct vms_apple_messages said = {0};
    for (char *line; next_line(&lines, &line, &ignored) && line;) {
        line = vms_skip_blanks(line);
        vms_apple_read_message(&said, line);
        if (vms_starts_with(line, "Analysis Tool:") || parser_that_begins(line) || said.refusal.code)
            return true;
    }
    return false;
}

struct dry_run {
    struct vms_apple_text *text;
    struct vms_apple_report report; /* in its preamble until it has a parser */
    struct vms_apple_reader reader;
    struct vms_apple_messages said; /* its zones are those that no report has been given yet */
};

static bool discard(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    (void)sink, (void)element, (void)err;
    return true;
}

static void dry_run_deinit(struct dry_run *run)
{
    reader_deinit(&run->reader);
    vms_vec_deinit(&run->report.images);
}

static bool close_report(struct dry_run *run)
{
    if (!finish_body(&run->reader))
        return false;
    reader_deinit(&run->reader);
    vms_apple_sort_images(&run->report);
    vms_vec_push(&run->text->reports, run->report);
    vms_apple_report_init(&run->report);
    return true;
}

static bool begins_next_report(const struct dry_run *run, const char *line)
{
    const struct vms_apple_parser *parser = run->report.parser;
    return vms_apple_opens_header(line) || vms_starts_with(line, "Analysis of sampling ") ||
           vms_starts_with(line, "malloc_history Report Version:") ||
           vms_starts_with(line, "Virtual Memory Map of process ") ||
           (parser->begins_again && parser->begins_again(run->reader.state, line));
}

static void give_zones(struct dry_run *run, struct vms_apple_report *report)
{
    if (*run->said.zones.names) {
        vms_apple_add_zones(&report->unexamined, &run->said.zones);
        run->said.zones = (struct vms_apple_zones){0};
    }
}

/* A warning between two reports is usually the second's, but may be the first's. Of one process, it holds for both. */
static void share_zones(struct vms_apple_text *text)
{
    for (size_t i = text->reports.count; i > 1; i--) {
        struct vms_apple_report *later = &text->reports.items[i - 1], *earlier = later - 1;
        if (later->facts.process.pid == earlier->facts.process.pid)
            vms_apple_add_zones(&earlier->unexamined, &later->unexamined);
    }
}

static bool prescan_line(struct dry_run *run, char *indented)
{
    struct vms_apple_report *report = &run->report;
    char *line = vms_skip_blanks(indented);
    if (report->parser && begins_next_report(run, line) && !close_report(run))
        return false;
    if (!report->parser) {
        if (!(report->parser = parser_that_begins(line))) {
            vms_apple_read_message(&run->said, line);
            vms_apple_read_preamble(report, &run->text->arena, line);
            return true;
        }
        report->facts.tool = report->parser->tool;
        report->facts.header.producer = vms_borrow(report->parser->name);
        report->first_line = run->reader.lines->number;
        start_body(&run->reader);
    }
    vms_apple_read_zone_warning(&run->said.zones, line);
    if (*line && !vms_apple_is_zone_warning(line) && !vms_scan(line, "Process %u is not debuggable", NULL))
        give_zones(run, report);
    report->has_image_list |= vms_starts_with(line, "Binary Images");
    if (report->has_image_list) {
        vms_apple_read_image(report, &run->text->arena, line);
        return true;
    }
    report->last_line = run->reader.lines->number;
    return read_body_line(&run->reader, indented);
}

static bool prescan(struct vms_apple_text *text, const struct vms_apple_messages *said, struct vms_error *err)
{
    struct vms_sink nowhere = {discard};
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&nowhere);
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, text->fd, text->name);
    VMS_SCOPED(dry_run_deinit) struct dry_run run = {.text = text};
    if (said)
        run.said = *said;
    vms_apple_report_init(&run.report);
    run.reader = (struct vms_apple_reader){.report = &run.report, .builder = builder, .lines = &lines, .err = err};

    for (char *line;;) {
        if (!next_line(&lines, &line, err) || (line && !prescan_line(&run, line)))
            return false;
        if (!line)
            break;
    }
    if (run.report.parser && !close_report(&run))
        return false;
    if (text->reports.count) {
        struct vms_apple_report *last = &text->reports.items[text->reports.count - 1];
        last->facts.cut_off |= run.report.facts.process.has_pid; /* the header of a further report, without its body */
        give_zones(&run, last);
        share_zones(text);
        return true;
    }
    const struct vms_error *refusal = &run.said.refusal;
    if (refusal->code)
        return vms_fail(err, refusal->code, refusal->hint, "%s: %s", text->name, refusal->message);
    return vms_fail(err, VMS_ERR_INVALID, SAVE_AGAIN, "%s has %s", text->name,
                    run.report.facts.process.has_pid
                        ? "the header of a report, but none of its rows"
                        : "no report of vmmap, heap, malloc_history, leaks or sample in it");
}

static bool meets(const struct vms_apple_text *text, struct vms_apple_needs needs, struct vms_error *err)
{
    const struct vms_apple_report *report = text->reports.items;
    if (needs.tool && needs.tool != report->facts.tool)
        return vms_fail(err, VMS_ERR_INVALID, "check which tool was run", "%s is the output of %s, not of %s",
                        text->name, report->parser->name, parsers[needs.tool - VMS_APPLE_VMMAP]->name);
    if (needs.blocks && !report->facts.lists_blocks)
        return vms_fail(err, VMS_ERR_INVALID, "run `heap -addresses all -noContent PID`", "%s has no list of blocks",
                        text->name);
    if (needs.uncut && report->facts.cut_off)
        return vms_fail(err, VMS_ERR_INVALID, "let the tool run to its end", "%s is cut off", text->name);
    return true;
}

bool vms_apple_text_open(int fd, const char *name, struct vms_apple_needs needs, struct vms_apple_text **out,
                         struct vms_error *err)
{
    *out = vms_alloc(1, sizeof **out);
    **out = (struct vms_apple_text){.fd = fd, .name = name};
    if (rewind_text(fd, name, err) && prescan(*out, needs.said, err) && meets(*out, needs, err))
        return true;
    vms_apple_text_destroy(*out);
    *out = NULL;
    return false;
}

void vms_apple_text_destroy(struct vms_apple_text *text)
{
    if (!text)
        return;
    VMS_EACH(report, &text->reports)
        vms_vec_deinit(&report->images);
    vms_vec_deinit(&text->reports);
    vms_arena_deinit(&text->arena);
    free(text);
}

const struct vms_apple_facts *vms_apple_text_facts(const struct vms_apple_text *text)
{
    return &text->reports.items->facts;
}

static bool write_body(struct vms_apple_report *report, struct vms_lines *lines, bool whole,
                       struct vms_apple_marks *marks, struct vms_builder *builder, struct vms_error *err)
{
    VMS_SCOPED(reader_deinit)
    struct vms_apple_reader reader = {
        .report = report, .builder = builder, .lines = lines, .err = err, .whole = whole, .marks = marks};
    start_body(&reader);
    VMS_EACH(image, &report->images)
        image->key = vms_builder_image(builder, image);
    while (lines->number < report->last_line) {
        char *line;
        if (!next_line(lines, &line, err) || !vms_builder_check(builder, err))
            return false;
        if (!line)
            return vms_fail(err, VMS_ERR_INVALID, "try again once the tool has ended", "%s shrank while it was read",
                            lines->name);
        if (lines->number >= report->first_line && !read_body_line(&reader, line))
            return false;
    }
    return finish_body(&reader) && vms_builder_check(builder, err);
}

static bool write_part(struct vms_apple_text *text, struct vms_apple_marks *marks, struct vms_builder *builder,
                       struct vms_error *err)
{
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, text->fd, text->name);
    return rewind_text(text->fd, text->name, err) &&
           write_body(text->reports.items, &lines, false, marks, builder, err);
}

bool vms_apple_write_part(struct vms_apple_text *text, struct vms_builder *builder, struct vms_error *err)
{
    return write_part(text, NULL, builder, err);
}

static void marks_deinit(struct vms_apple_marks *marks)
{
    vms_vec_deinit(&marks->leaks);
    vms_map_deinit(&marks->index_by_address);
}

bool vms_apple_can_mark(struct vms_apple_text *heap, struct vms_apple_text *leaks)
{
    struct vms_error ignored = {0};
    struct vms_sink nowhere = {discard};
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&nowhere);
    VMS_SCOPED(marks_deinit) struct vms_apple_marks marks = {0};
    return write_part(leaks, &marks, builder, &ignored) && write_part(heap, &marks, builder, &ignored) &&
           !marks.has_unlisted && marks.used == marks.leaks.count;
}

bool vms_apple_write_marked(struct vms_apple_text *heap, struct vms_apple_text *leaks, struct vms_builder *builder,
                            struct vms_error *err)
{
    VMS_SCOPED(marks_deinit) struct vms_apple_marks marks = {0};
    vms_apple_add_zones(&heap->reports.items->unexamined, &leaks->reports.items->unexamined);
    return write_part(leaks, &marks, builder, err) && write_part(heap, &marks, builder, err);
}

void vms_apple_note_footprint(const struct vms_apple_facts *facts, struct vms_builder *builder)
{
    if (facts->process.has_footprint)
        vms_builder_missing(builder, "exact footprint", "Apple's tools round it", "use `vmclient take`");
    else
        vms_builder_missing(builder, "footprint", "the report has no \"Physical footprint\" line",
                            "keep the report's header, or use `vmclient take`");
}

static void say_what_the_tool_lacks(const struct vms_apple_facts *facts, struct vms_builder *builder)
{
    if (facts->tool != VMS_APPLE_VMMAP)
        vms_builder_missing(builder, "regions", "this tool does not list them",
                            "open the output of `vmmap -wide PID`, or use `vmclient take`");
    if (facts->tool == VMS_APPLE_SAMPLE)
        vms_builder_missing(builder, "heap", "sample counts where threads are, not what they allocate",
                            "open the output of `heap PID`, or use `vmclient take`");
    vms_apple_note_footprint(facts, builder);
}

bool vms_apple_write_snapshots(struct vms_apple_text *text, struct vms_builder *builder, struct vms_error *err)
{
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, text->fd, text->name);
    if (!rewind_text(text->fd, text->name, err))
        return false;
    VMS_EACH(report, &text->reports) {
        vms_builder_header(builder, &report->facts.header);
        vms_builder_process(builder, &report->facts.process);
        if (!write_body(report, &lines, true, NULL, builder, err))
            return false;
        say_what_the_tool_lacks(&report->facts, builder);
        if (!vms_builder_end(builder, err))
            return false;
    }
    return true;
}
