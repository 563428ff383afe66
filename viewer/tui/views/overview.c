#include <string.h>

#include "viewer/output/labels.h"
#include "viewer/print/footprint.h"
#include "viewer/print/sharing.h"
#include "viewer/tui/app/actions.h"
#include "viewer/tui/views/model_widgets.h"

enum { TWO_COLUMNS = 130, MOST_LARGEST = 12, ENDLESS = 10000 };

struct overview {
    int scroll, scroll_limit;
};

static int draw_title(const struct vms_loaded_snapshot *snapshot, struct vms_canvas *canvas, struct vms_rect area)
{
    const Vms__Summary *summary = snapshot->model.summary;
    const Vms__Header *header = summary->header;
    struct vms_pen pen = vms_pen_at(canvas, area, 0);
    vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_or(summary->process->name, "A process"));
    if (summary->process->pid != VMS_UNKNOWN)
        vms_pen_write(&pen, VMS_FAINT, " (pid %s)", vms_id_label(summary->process->pid).text);
    if (summary->process_count > 1)
        vms_pen_write(&pen, VMS_INK, " and %s more", vms_count_label(summary->process_count - 1).text);
    if (header->host)
        vms_pen_write(&pen, VMS_FAINT, " on %s", header->host);
    if (header->time_ns != VMS_UNKNOWN)
        vms_pen_write(&pen, VMS_FAINT, ", %s", vms_local_time_label(header->time_ns, true).text);
    if (header->description && strcmp(header->description, "(none)") != 0)
        vms_pen_write(&pen, VMS_FAINT, " (%s)", header->description);
    if (summary->heap->source)
        vms_pen_write_last(&pen, VMS_FAINT, "  heap from %s", summary->heap->source);
    return 2;
}

struct card {
    const char *title;
    uint32_t colour;
    uint64_t value;
    double variance;
    struct vms_label remark;
};

static struct vms_label size_remark(const char *before, uint64_t bytes, const char *after)
{
    struct vms_label label = {""};
    if (bytes != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "%.10s%.14s%.14s", before, vms_size_label(bytes).text, after);
    return label;
}

/* A card is too narrow for the words of `show`. */
static struct vms_label footprint_remark(const Vms__Summary *summary)
{
    const Vms__Process *process = summary->process;
    if (summary->process_count > 1 && summary->header->at_each_end)
        return (struct vms_label){"each at its end"};
    if (summary->process_count > 1)
        return summary->proportional ? (struct vms_label){"each page once"} : (struct vms_label){"at most"};
    return size_remark(process->peak_includes_files ? "max RSS " : "peak ", process->peak_footprint, "");
}

enum { CARDS = 4 };

static void fill_cards(const Vms__Summary *summary, struct card cards[CARDS])
{
    const Vms__Heap *heap = summary->heap;
    const Vms__Region *sum = summary->regions->sum;
    struct vms_label none = {""};
    cards[0] = (struct card){"Footprint", VMS_ACCENT, summary->footprint, 0, footprint_remark(summary)};
    cards[1] = (struct card){"Heap", VMS_WARM, heap->bytes, heap->variance, size_remark("peak ", heap->peak_bytes, "")};
    if (heap->blocks != VMS_UNKNOWN)
        snprintf(cards[1].remark.text, sizeof none.text, "%s%.36s", heap->sample_interval ? "~" : "",
                 vms_quantity_label(heap->blocks, "block").text);
    if (!summary->region_source && heap->stack_bytes != VMS_UNKNOWN) {
        cards[0] = (struct card){"Total", VMS_ACCENT, vms_summary_total(summary), 0, none};
        cards[2] = (struct card){"Extra", VMS_WARNING, heap->extra_bytes, 0, {"allocator's own"}};
        cards[3] = (struct card){"Stacks", VMS_GROWN, heap->stack_bytes, 0, none};
        return;
    }
    cards[2] = (struct card){"Resident", VMS_GOOD, sum->resident, 0, size_remark("", sum->swapped, " swapped")};
    cards[3] = (struct card){
        "Virtual", vms_category_colour(VMS__CATEGORY__MAPPED), sum->size, 0,
        summary->regions->count == VMS_UNKNOWN ? none : vms_quantity_label(summary->regions->count, "region")};
}

static int draw_cards(const struct vms_tab *tab, struct vms_canvas *canvas, struct vms_rect area)
{
    struct card cards[CARDS], before[CARDS];
    fill_cards(tab->snapshot->model.summary, cards);
    fill_cards((tab->base ? tab->base : tab->snapshot)->model.summary, before);
    int width = (area.width + 1) / CARDS;
    for (int i = 0; i < CARDS; i++) {
        const struct card *card = &cards[i];
        struct vms_rect box = {area.x + i * width, area.y, i + 1 < CARDS ? width - 1 : area.width - i * width, 3};
        vms_canvas_fill(canvas, box, VMS_PANEL);
        for (int y = 0; y < box.height; y++)
            vms_canvas_put(canvas, box.x, box.y + y, (struct vms_cell){L'▎', card->colour, VMS_CLEAR});
        vms_rect_cut_left(&box, width > 24 ? 2 : 1);
        struct vms_pen pen = vms_pen_at(canvas, box, 0);
        vms_pen_write(&pen, card->colour, "%s", card->title);
        pen = vms_pen_at(canvas, box, 1);
        vms_pen_write(&pen, card->value == VMS_UNKNOWN ? VMS_FAINT : VMS_BRIGHT, "%s",
                      card->value == VMS_UNKNOWN ? "unknown" : vms_estimate_label(card->value, card->variance).text);
        uint64_t earlier = strcmp(before[i].title, card->title) ? VMS_UNKNOWN : before[i].value;
        bool changes = tab->base && card->value != VMS_UNKNOWN;
        struct vms_label change = vms_signed_label(earlier, card->value, vms_size_label);
        bool fits = pen.x + vms_cells_of(change.text) + 2 <= pen.end;
        if (changes && fits)
            vms_pen_write(&pen, vms_change_ink(earlier, card->value), "  %s", change.text);
        pen = vms_pen_at(canvas, box, 2);
        if (changes && !fits)
            vms_pen_write(&pen, vms_change_ink(earlier, card->value), "%s", change.text);
        else
            vms_pen_write(&pen, VMS_FAINT, "%s", card->remark.text);
    }
    return 4;
}

static int draw_sharing(const struct vms_model *model, struct vms_canvas *canvas, struct vms_rect area)
{
    VMS_AUTO_FREE char *note = vms_sharing_note(model);
    return note ? vms_draw_wrapped(canvas, area, VMS_WARNING, note) + 1 : 0;
}

static int draw_footprint(const Vms__Summary *summary, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS];
    int count = (int)vms_footprint_parts(summary, parts);
    if (!count)
        return 0;
    vms_draw_heading(vms_pen_at(canvas, area, 0), "Where the footprint went");
    double done = 0;
    for (int i = 0; i < count; i++) {
        struct vms_pixel pixel = vms_category_pixel(parts[i].category);
        if (i && parts[i].category == parts[i - 1].category)
            pixel = (struct vms_pixel){vms_blend(pixel.colour, VMS_PAPER, 0.5), '.'};
        int from = (int)(done * area.width + 0.5);
        done += vms_share(parts[i].size, parts[i].whole);
        for (int x = from; x < VMS_MIN(area.width, (int)(done * area.width + 0.5)); x++)
            vms_canvas_put(canvas, area.x + x, area.y + 1,
                           (struct vms_cell){canvas->blocks ? L'▀' : (uint32_t)pixel.letter, pixel.colour, VMS_CLEAR});
        struct vms_pen pen = vms_pen_at(canvas, area, i + 2);
        vms_draw_swatch(&pen, pixel, VMS_INK, parts[i].title);
        pen.x = area.x + 20;
        vms_pen_column(&pen, summary->heap->variance > 0 ? VMS_ESTIMATE_WIDTH : 10, VMS_BRIGHT,
                       vms_estimate_label(parts[i].size, parts[i].variance).text);
        vms_pen_column(&pen, 6, VMS_FAINT, vms_percent_label(parts[i].size, parts[i].whole).text);
        vms_draw_bar(&pen, pen.end - pen.x, pixel.colour, vms_share(parts[i].size, parts[i].whole));
    }
    return count + 3;
}

static int draw_categories(const struct vms_model *model, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_model_region sums[VMS_CATEGORY_COUNT], all = {0};
    int count = (int)vms_model_categories(model, sums);
    if (!count)
        return 0;
    vms_draw_heading(vms_pen_at(canvas, area, 0), "Regions");
    struct vms_pen pen = vms_pen_at(canvas, area, 1);
    vms_pen_write(&pen, VMS_FAINT, "%-8s %10s %10s %10s %10s %6s", "", "RESIDENT", "DIRTY", "SWAPPED", "VIRTUAL",
                  "COUNT");
    for (int i = 0; i < count; i++)
        vms_region_accumulate(&all, &sums[i]);
    for (int i = 0; i < count; i++) {
        const struct vms_model_region *sum = &sums[i];
        pen = vms_pen_at(canvas, area, i + 2);
        vms_draw_swatch(&pen, vms_category_pixel(sum->category), VMS_INK, vms_category_name(sum->category));
        pen.x = area.x + 9;
        vms_pen_column(&pen, 10, VMS_BRIGHT, vms_size_label(sum->resident).text);
        vms_pen_column(&pen, 10, VMS_INK, vms_size_label(sum->dirty).text);
        vms_pen_column(&pen, 10, sum->swapped ? VMS_INK : VMS_FAINT, vms_size_label(sum->swapped).text);
        vms_pen_column(&pen, 10, VMS_FAINT, vms_size_label(sum->size).text);
        vms_pen_column(&pen, 6, VMS_FAINT, vms_count_label(sum->count).text);
        vms_draw_bar(&pen, pen.end - pen.x, vms_category_colour(sum->category),
                     vms_share(vms_add_known(sum->resident, sum->swapped), vms_region_weight(&all)));
    }
    return count + 3;
}

static int draw_processes(const struct vms_model *model, struct vms_canvas *canvas, struct vms_rect area)
{
    if (model->processes.count < 2)
        return 0;
    vms_draw_heading(vms_pen_at(canvas, area, 0), "Footprint by process");
    VMS_EACH(process, &model->processes) {
        const Vms__Process *info = (*process)->info;
        struct vms_pen pen = vms_pen_at(canvas, area, (int)(*process)->index + 1);
        uint64_t share = vms_process_footprint_share(*process);
        vms_pen_column(&pen, 10, VMS_INK, vms_size_label(share).text);
        vms_draw_bar(&pen, 17, VMS_ACCENT, vms_share(share, model->summary->footprint));
        vms_pen_write(&pen, VMS_BRIGHT, "%s", vms_or(info->name, "?"));
        vms_pen_write(&pen, VMS_FAINT, " %s", vms_pid_label(info->pid, info->role).text);
    }
    return (int)model->processes.count + 2;
}

static int draw_missing(const Vms__Summary *summary, struct vms_canvas *canvas, struct vms_rect area)
{
    if (!summary->n_missing)
        return 0;
    int top = area.y;
    vms_draw_heading(vms_pen_at(canvas, vms_rect_cut_top(&area, 1), 0), "Missing");
    for (size_t i = 0; i < summary->n_missing; i++) {
        const Vms__Missing *missing = summary->missing[i];
        VMS_AUTO_FREE char *text =
            vms_format("%s: %s", vms_or(missing->what, "?"), vms_or(missing->why, "no reason given"));
        vms_rect_cut_top(&area, vms_draw_wrapped(canvas, area, VMS_WARNING, text));
        struct vms_rect indented = {area.x + 2, area.y, area.width - 2, area.height};
        if (vms_or(missing->hint, NULL))
            vms_rect_cut_top(&area, vms_draw_wrapped(canvas, indented, VMS_FAINT, missing->hint));
    }
    return area.y - top + 1;
}

static void draw(const struct vms_context *context, struct vms_canvas *canvas, struct vms_rect area)
{
    struct vms_tab *tab = context->tab;
    struct overview *state = context->state;
    const struct vms_model *model = &tab->snapshot->model;
    struct vms_rect left = {area.x, area.y - state->scroll, area.width, ENDLESS}, right = {0};
    vms_rect_cut_top(&left, draw_title(tab->snapshot, canvas, left));
    vms_rect_cut_top(&left, draw_cards(tab, canvas, left));
    vms_rect_cut_top(&left, draw_sharing(model, canvas, left));
    struct vms_rect *second = &left;
    if (area.width >= TWO_COLUMNS && model->summary->region_source && vms_grouping_knows_any(&tab->snapshot->largest)) {
        right = vms_rect_cut_right(&left, area.width / 2);
        vms_rect_cut_right(&left, 3);
        second = &right;
    }
    vms_rect_cut_top(&left, draw_footprint(model->summary, canvas, left));
    struct vms_rect largest = *second;
    largest.height =
        VMS_MAX(MOST_LARGEST / 2, second == &right ? area.height - 7 : VMS_MIN(MOST_LARGEST, area.height / 3));
    if (!model->summary->region_source && !model->summary->n_missing)
        largest.height = VMS_MAX(largest.height, area.height - 7);
    vms_rect_cut_top(second, vms_draw_largest(tab->snapshot, canvas, largest));
    vms_rect_cut_top(&left, draw_categories(model, canvas, left));
    vms_rect_cut_top(&left, draw_processes(model, canvas, left));
    vms_rect_cut_top(&left, draw_missing(model->summary, canvas, left));

    int below = VMS_MAX(left.y, right.y) - 1 - (area.y + area.height);
    state->scroll_limit = VMS_MAX(0, state->scroll + below);
    state->scroll = VMS_MIN(state->scroll, state->scroll_limit);
    struct vms_pen pen = vms_pen_at(canvas, area, area.height - 1);
    pen.paper = VMS_CHOSEN;
    if (below > 0)
        vms_pen_write_last(&pen, VMS_INK, model->summary->n_missing ? " ↓ more, and what is missing " : " ↓ more ");
}

static void scroll(const struct vms_context *context)
{
    struct overview *state = context->state;
    struct vms_list list = {.row = (size_t)state->scroll, .height = 16};
    vms_list_handle(&list, &context->event, (size_t)state->scroll_limit + 1);
    state->scroll = (int)list.row;
}

static const struct vms_binding keys[] = {
    {{VMS_KEY_UP, VMS_KEY_DOWN}, "scroll", scroll, .hint = "scroll", .hint_key = VMS_KEY_DOWN},
    VMS_LIST_BINDINGS(scroll),
    {{VMS_KEY_LEFT, VMS_KEY_RIGHT}, "the snapshot before, or after", .handle = vms_step_in_time},
    {.keys = {0}},
};

const struct vms_view vms_overview_view = {
    .name = "Overview",
    .state = {.size = sizeof(struct overview)},
    .keys = keys,
    .draw = draw,
};
