#include "viewer/tui/views/model_widgets.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/analysis/space/region_history.h"
#include "viewer/model/call_site.h"
#include "viewer/output/labels.h"

enum { TIME_LABEL_ROOM = 18, MOST_CALLERS = 6 };

void vms_draw_lack(struct vms_canvas *canvas, struct vms_rect area, const struct vms_model *model, const char *what,
                   const char *fallback_hint)
{
    const Vms__Missing *missing = vms_model_find_missing(model, what);
    const char *why = missing ? vms_or(missing->why, "") : "";
    VMS_AUTO_FREE char *message = vms_format("This snapshot has no %s%s%s.", what, *why ? ": " : "", why);
    vms_draw_notice(canvas, area, message, vms_or(missing ? missing->hint : NULL, fallback_hint));
}

void vms_draw_frame(struct vms_pen *pen, uint32_t ink, const struct vms_model_frame *frame)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_frame_name(frame, &text);
    vms_pen_write(pen, ink, "%s", vms_buffer_text(&text));
    text.size = 0;
    vms_frame_place(frame, &text);
    if (text.size && pen->x + 1 + vms_cells_of(vms_buffer_text(&text)) <= pen->end)
        vms_pen_write(pen, VMS_FAINT, " %s", vms_buffer_text(&text));
}

void vms_draw_stack(struct vms_canvas *canvas, struct vms_rect area, const struct vms_model_process *process,
                    uint32_t stack)
{
    uint32_t node = stack < process->leaf_of_stack.count ? process->leaf_of_stack.items[stack] : 0;
    struct vms_pen pen = vms_pen_at(canvas, area, 0);
    if (!node)
        vms_pen_write(&pen, VMS_FAINT, "unknown");
    for (int row = 0; node && row < area.height; node = vms_node_caller(process, node), row++) {
        pen = vms_pen_at(canvas, area, row);
        if (row + 1 == area.height && vms_node_caller(process, node))
            vms_pen_write_last(&pen, VMS_FAINT, " …");
        vms_draw_frame(&pen, row ? VMS_INK : VMS_BRIGHT, vms_node_frame(process, node));
    }
}

void vms_draw_region(struct vms_pen *pen, const struct vms_model_region *region)
{
    vms_draw_swatch(pen, vms_category_pixel(region->category), VMS_BRIGHT,
                    vms_or(region->type, vms_category_name(region->category)));
    if (vms_region_is_placed(region))
        vms_pen_write(pen, VMS_INK, " %s-%s", vms_address_label(region->start).text,
                      vms_address_label(region->start + region->size).text);
    vms_pen_write(pen, VMS_FAINT, " %s%s%s ", vms_or(region->protection, ""), region->max_protection ? "/" : "",
                  vms_or(region->max_protection, ""));
    const char *detail = vms_or(region->detail, "");
    vms_pen_write(pen, VMS_INK, "%s", vms_cells_of(detail) <= pen->end - pen->x ? detail : vms_basename(detail));
}

void vms_draw_time_axis(struct vms_canvas *canvas, struct vms_rect row, const struct vms_timeline *timeline,
                        double from, double to, bool by_point)
{
    int steps = VMS_MAX(1, row.width / TIME_LABEL_ROOM);
    struct vms_label before = {""};
    for (int i = 0; i <= steps; i++) {
        double position = from + (to - from) * i / steps;
        size_t point = (size_t)VMS_MAX(0, VMS_MIN(position, to - 0.5));
        if (by_point && point >= timeline->points.count)
            return;
        struct vms_label label =
            vms_timeline_position_label(timeline, by_point ? vms_timeline_position(timeline, point) : position);
        struct vms_pen pen = vms_pen_at(canvas, row, 0);
        pen.x += vms_clamp((row.width - 1) * i / steps - vms_cells_of(label.text) / 2, 0,
                           row.width - vms_cells_of(label.text));
        if (strcmp(label.text, before.text) != 0)
            vms_pen_write(&pen, VMS_FAINT, "%s", label.text);
        before = label;
    }
}

const char *vms_region_name(const struct vms_model_region *region)
{
    return region->detail && *region->detail == '/' ? vms_basename(region->detail) : vms_or(region->type, "?");
}

struct vms_pixel vms_category_pixel(Vms__Category category)
{
    return (struct vms_pixel){vms_category_colour(category), "ocdhsmSy"[category]};
}

static void draw_group_name(struct vms_pen *pen, struct vms_loaded_snapshot *snapshot, const struct vms_group *group)
{
    if (group->mapping)
        vms_pen_write(pen, vms_category_colour(VMS__CATEGORY__MAPPED), VMS_MAPPING_MARK);
    vms_pen_write(pen, group->known ? VMS_BRIGHT : VMS_FAINT, "%s",
                  group->known ? vms_or(group->name, "?") : "(unknown)");
    if (snapshot->largest.by != VMS_BY_FUNCTION || !group->known)
        return;
    uint32_t node = vms_call_site(&snapshot->wrappers, group->process, group->leaf);
    for (int shown = 0; shown < MOST_CALLERS && pen->x < pen->end && (node = vms_node_caller(group->process, node));) {
        const char *function = vms_node_frame(group->process, node)->function;
        if (function)
            vms_pen_write(pen, VMS_FAINT, " ← %s", function);
        shown += function != NULL;
    }
}

int vms_draw_largest(struct vms_loaded_snapshot *snapshot, struct vms_canvas *canvas, struct vms_rect area)
{
    const struct vms_grouping *largest = &snapshot->largest;
    if (area.height < 3 || !vms_grouping_knows_any(largest))
        return 0;
    vms_draw_heading(vms_pen_at(canvas, area, 0),
                     largest->by == VMS_BY_FUNCTION ? "Largest by function" : "Largest by class");
    size_t room = (size_t)area.height - 1, count = largest->groups.count <= room ? largest->groups.count : room - 1;
    uint64_t whole = vms_add(largest->bytes, largest->mapped_bytes), rest = whole;
    for (size_t i = 0; i < count; i++) {
        const struct vms_group *group = &largest->groups.items[i];
        struct vms_pen pen = vms_pen_at(canvas, area, (int)i + 1);
        vms_pen_column(&pen, snapshot->model.summary->heap->sample_interval ? VMS_ESTIMATE_WIDTH : 10, VMS_INK,
                       vms_estimate_label(group->bytes, group->variance).text);
        vms_pen_column(&pen, 6, VMS_FAINT, vms_percent_label(group->bytes, whole).text);
        vms_draw_bar(&pen, 10, group->mapping ? vms_category_colour(VMS__CATEGORY__MAPPED) : VMS_WARM,
                     vms_share(group->bytes, largest->groups.items[0].bytes));
        draw_group_name(&pen, snapshot, group);
        rest -= VMS_MIN(rest, group->bytes);
    }
    if (count == largest->groups.count)
        return (int)count + 2;
    struct vms_pen pen = vms_pen_at(canvas, area, (int)count + 1);
    vms_pen_write(&pen, VMS_FAINT, "%10s in %s more; 5 lists every frame", vms_size_label(rest).text,
                  vms_count_label(largest->groups.count - count).text);
    return (int)count + 3;
}
