#include "viewer/print/why.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/model/figures.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/print/stacks.h"

#define SAY(...) vms_arena_format(words->arena, __VA_ARGS__)

enum {
    WIDTH = 80,
    HEIGHT = 22, /* of 24 lines, the command and the next prompt take two */
};

typedef VMS_VEC(const struct vms_finding *) finding_list;

/* Lines that are wrapped between words, and counted. */
struct page {
    const struct vms_why_words *words;
    VMS_VEC(struct line {
        enum vms_style style;
        const char *text;
    }) lines;
};

static void page_deinit(struct page *page)
{
    vms_vec_deinit(&page->lines);
}

/* A figure stays on one line with its unit. */
static size_t line_size(const char *text, size_t width)
{
    size_t size = vms_first_line_size(text, width), start = size;
    while (start && text[start - 1] != ' ')
        start--;
    const char *next = text + size + strspn(text + size, " ");
    bool is_unit = *next && ((*next == 'B' && !isalpha((unsigned char)next[1])) || vms_starts_with(next + 1, "iB"));
    return is_unit && start > 1 ? start - 1 : size;
}

/* Further lines start below the text, past the label. */
static void add_paragraph(struct page *page, enum vms_style style, const char *label, const char *unescaped)
{
    const struct vms_why_words *words = page->words;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer escaped = {0};
    vms_buffer_escaped(&escaped, unescaped);
    size_t indent = strlen(label), width = VMS_MAX(VMS_MIN(vms_terminal()->width, WIDTH), 2 * indent + 10) - indent;
    for (const char *text = vms_buffer_text(&escaped); *text; label = "") {
        size_t size = line_size(text, width);
        while (size > 1 && text[size - 1] == ' ')
            size--;
        vms_vec_push(&page->lines, (struct line){style, SAY("%-*s%.*s", (int)indent, label, (int)size, text)});
        text += size + strspn(text + size, " ");
    }
}

static void print_page(const struct page *page)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer out = {0};
    VMS_EACH(line, &page->lines) {
        vms_buffer_styled(&out, line->style, line->text, strlen(line->text));
        vms_buffer_puts(&out, "\n");
    }
    vms_progress_clear();
    fputs(vms_buffer_text(&out), stdout);
}

static void add_gap(struct page *page)
{
    vms_vec_push(&page->lines, (struct line){VMS_PLAIN, ""});
}

static const char *frame_text(const struct vms_why_words *words, const struct vms_model_frame *frame)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer name = {0}, place = {0};
    vms_frame_name(frame, &name);
    vms_frame_place(frame, &place);
    return SAY("%s%s%s", vms_why_shorten(words, vms_buffer_text(&name)), place.size ? "  " : "",
               vms_why_shorten(words, vms_buffer_text(&place)));
}

static void add_call_site(struct page *page, uint32_t leaf)
{
    static const char label[] = "   Allocated at  ";
    const struct vms_why_words *words = page->words;
    const struct vms_model_process *tree = &words->why->tracks->stacks.tree;
    uint32_t node = vms_call_site(words->why->tracks->wrappers, tree, leaf);
    const struct vms_model_frame *site = vms_node_frame(tree, node);
    const struct vms_model_frame *caller = vms_node_frame(tree, vms_node_caller(tree, node));
    bool has_caller = caller->function && !vms_text_equal(site->function, "main");
    const char *both =
        has_caller ? SAY("%s, called from %s", frame_text(words, site), frame_text(words, caller)) : NULL;
    bool fits = both && strlen(label) + strlen(both) <= WIDTH;
    add_paragraph(page, VMS_PLAIN, label, fits ? both : frame_text(words, site));
    if (both && !fits)
        add_paragraph(page, VMS_PLAIN, "   Called from   ", frame_text(words, caller));
}

static const char *share_of(const struct vms_why_words *words, int64_t delta)
{
    double share = 100 * (double)delta / (double)words->why->delta;
    return share > 0 && share < 1 ? "under 1%" : SAY("%.0f%%", fabs(share));
}

static bool has_shares(const struct vms_why *why)
{
    return why->outlook <= VMS_OUTLOOK_STOPPED;
}

static void add_finding(struct page *page, const struct vms_finding *finding, size_t number, const char **last_hint)
{
    const struct vms_why_words *words = page->words;
    const struct vms_why *why = words->why;
    bool is_over = finding->trend == VMS_TREND_LEVELLED ||
                   (why->outlook == VMS_OUTLOOK_STOPPED && finding->trend != VMS_TREND_STEADY);
    const char *amount =
        is_over ? SAY("%s", vms_size_label((uint64_t)finding->delta).text) : vms_why_rate(words, finding->delta);
    const char *share =
        has_shares(why) && finding->cause != VMS_CAUSE_OUTSIDE ? SAY("%s, ", share_of(words, finding->delta)) : "";
    add_paragraph(
        page, VMS_BOLD, SAY("%zu. ", number),
        SAY("%s%s%s: %s.", share, finding->variance > 0 ? "~" : "", amount, vms_finding_summary(words, finding)));
    const struct vms_tracked_process *process = finding->process;
    if (process && why->tracks->processes.count > 1)
        add_paragraph(page, VMS_PLAIN, "   Process       ",
                      finding->process_count > 1
                          ? SAY("%s and %zu more", vms_why_process(words, process), finding->process_count - 1)
                          : vms_why_process(words, process));
    if (finding->leaf)
        add_call_site(page, finding->leaf);
    else if (finding->cause == VMS_CAUSE_MAPPING && process && process->unknown_heap)
        add_paragraph(page, VMS_PLAIN, "   Heap unknown  ", process->unknown_heap);
    const char *hint = vms_or(vms_finding_hint(words, finding), "");
    add_paragraph(page, VMS_DIM, "   Next step     ", vms_text_equal(hint, *last_hint) ? "the same" : hint);
    *last_hint = hint;
}

/* What the findings on the page leave, so that the shares add up. */
static void add_rest(struct page *page, const finding_list *shown)
{
    const struct vms_why_words *words = page->words;
    int64_t smaller = 0, fallen = 0, unexplained = 0;
    VMS_EACH(finding, &words->why->findings) {
        if (finding->cause != VMS_CAUSE_OUTSIDE)
            vms_add_change(finding->cause == VMS_CAUSE_UNEXPLAINED ? &unexplained
                           : finding->delta > 0                    ? &smaller
                                                                   : &fallen,
                           finding->delta);
    }
    VMS_EACH(finding, shown)
        vms_add_change(&smaller, (*finding)->cause == VMS_CAUSE_OUTSIDE ? 0 : -(*finding)->delta);
    int64_t least = words->why->delta / 100;
    add_paragraph(page, VMS_PLAIN, "",
                  SAY("%s%s%s", smaller > least ? SAY("Other causes make up %s. ", share_of(words, smaller)) : "",
                      fallen < -least ? SAY("What shrank takes off %s. ", share_of(words, fallen)) : "",
                      llabs(unexplained) > least ? SAY("%s%s is unexplained.", unexplained < 0 ? "A fall of " : "",
                                                       share_of(words, llabs(unexplained)))
                                                 : "Nothing notable is unexplained."));
}

/* Largest first, but what has stopped or is slowing down comes after all that goes on. */
static void list_findings(const struct vms_why *why, finding_list *out)
{
    for (int wants_settling = 0; wants_settling <= 1; wants_settling++) {
        VMS_EACH(finding, &why->findings) {
            bool is_settling =
                why->steady && finding->trend >= VMS_TREND_RECYCLED && finding->trend <= VMS_TREND_LEVELLED;
            if (is_settling == wants_settling && vms_finding_matters(why, finding) && out->count < HEIGHT)
                vms_vec_push(out, finding);
        }
    }
}

static void add_makeup(struct page *page)
{
    static const char *const titles[] = {"live heap",     "allocator slack",   "raw mappings", "thread stacks",
                                         "shared memory", "files and globals", "the recorder", "unexplained"};
    const struct vms_why_words *words = page->words;
    struct vms_cause_part parts[VMS_PROCESS_CAUSES];
    size_t count = vms_why_makeup(words->why, parts);
    add_paragraph(page, VMS_PLAIN, "", "It is made of:");
    for (size_t i = 0; i < count; i++)
        add_paragraph(page, VMS_PLAIN, "  ",
                      SAY("%-18s %10s %4.0f%%", parts[i].is_unwalked ? "heap regions" : titles[parts[i].cause],
                          vms_size_label(parts[i].bytes).text,
                          100 * (double)parts[i].bytes / (double)words->why->bytes));
}

static void lay_out(struct page *page, const finding_list *shown)
{
    const struct vms_why_words *words = page->words;
    const struct vms_why *why = words->why;
    page->lines.count = 0;
    add_paragraph(page, VMS_BOLD, "", vms_why_headline(words));
    add_gap(page);
    if (shown->count && !has_shares(why))
        add_paragraph(page, VMS_PLAIN, "", "But this grows steadily:");
    const char *last_hint = NULL;
    for (size_t i = 0; i < shown->count; i++)
        add_finding(page, shown->items[i], i + 1, &last_hint);
    if (shown->count)
        add_gap(page);
    if (has_shares(why)) {
        add_rest(page, shown);
    } else if (why->bytes) {
        add_makeup(page);
        add_gap(page);
    }
    if (vms_summary_is_plain_sum(why->tracks->last))
        add_paragraph(page, VMS_YELLOW, "", "Memory that the processes share counts once for each of them.");
    const char *hint = vms_why_hint(words);
    if (hint)
        add_paragraph(page, VMS_PLAIN, "",
                      SAY("%s: %s", vms_why_is_past_peak(why) ? "For its peak" : "To be sure", hint));
    add_paragraph(page, VMS_DIM, "", SAY("To explore the snapshots: vmclient tui %s", words->series));
}

void vms_print_why(const struct vms_why_words *words)
{
    VMS_SCOPED(page_deinit) struct page page = {.words = words};
    VMS_AUTO_VEC finding_list shown = {0};
    list_findings(words->why, &shown);
    for (lay_out(&page, &shown); page.lines.count > HEIGHT && shown.count > 1; lay_out(&page, &shown))
        shown.count--;
    print_page(&page);
}

static json_t *begin_json(const struct vms_why_words *words, const char *cause, int64_t delta, uint64_t bytes,
                          bool steady)
{
    const struct vms_why *why = words->why;
    json_t *row = json_object();
    vms_json_text(row, "cause", cause);
    json_object_set_new(row, "delta_bytes", json_integer(delta));
    bool has_rate = vms_text_equal(why->unit, "s") && why->span > 0 && isfinite((double)delta / why->span);
    json_object_set_new(row, "bytes_per_second", has_rate ? json_real((double)delta / why->span) : json_null());
    vms_json_flag(row, "steady", steady);
    vms_json_number(row, "bytes", bytes);
    vms_json_text(row, "agent", words->agent);
    vms_json_text(row, "ref", words->series);
    return row;
}

static void print_json(json_t *row, const struct vms_finding *finding, const struct vms_why *why)
{
    VMS_SCOPED(vms_json_frames_deinit) struct vms_json_frames frames = {0};
    vms_json_text(row, "class", finding->class_name);
    vms_json_number(row, "size", finding->size);
    vms_json_text(row, "region", finding->clue == VMS_CLUE_REGION && *finding->name ? finding->name : NULL);
    json_object_set_new(row, "delta_count", finding->more ? json_integer(finding->more) : json_null());
    json_object_set_new(row, "path", json_null());
    vms_json_estimate(row, finding->variance);
    vms_json_begin_row(row);
    vms_json_print_frames(&frames, &why->tracks->stacks.tree, finding->leaf);
    vms_json_end_row();
}

void vms_print_why_json(const struct vms_why_words *words)
{
    const struct vms_why *why = words->why;
    const Vms__Process *first = why->tracks->last->process;
    json_t *total = begin_json(words, "total", why->delta, why->bytes, why->outlook == VMS_OUTLOOK_STEADY);
    vms_json_text(total, "trend", vms_outlook_name(why->outlook));
    vms_json_number(total, "pid", first->pid);
    vms_json_text(total, "process", first->name);
    vms_json_text(total, "role", first->role);
    vms_json_text(total, "summary", vms_why_headline(words));
    vms_json_text(total, "hint", vms_why_hint(words));
    print_json(total, &(struct vms_finding){.size = VMS_UNKNOWN}, why);
    VMS_EACH(finding, &why->findings) {
        const struct vms_tracked_process *process = finding->process;
        json_t *row = begin_json(words, vms_cause_name(finding->cause), finding->delta, finding->bytes,
                                 finding->trend == VMS_TREND_STEADY);
        vms_json_text(row, "trend", finding->delta < 0 ? "fell" : vms_trend_name(finding->trend));
        vms_json_number(row, "pid", process ? process->pid : VMS_UNKNOWN);
        vms_json_text(row, "process", process ? process->name : NULL);
        vms_json_text(row, "role", process ? process->role : NULL);
        vms_json_text(row, "summary", vms_finding_summary(words, finding));
        vms_json_text(row, "hint", vms_finding_hint(words, finding));
        print_json(row, finding, why);
    }
}
