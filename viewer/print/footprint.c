#include "viewer/print/footprint.h"

#include "viewer/model/leaks.h"
#include "viewer/output/labels.h"
#include "viewer/output/table.h"

enum { HEAP, SLACK, MAPPINGS, STACKS, FILES, SHARED, RECORDER, UNEXPLAINED, PARTS };
enum { NOTABLE_BYTES = 1 << 20 };

static const struct {
    const char *key, *title;
    Vms__Category category;
} kinds[PARTS] = {
    [HEAP] = {"heap", "live heap", VMS__CATEGORY__HEAP},
    [SLACK] = {"slack", "allocator slack", VMS__CATEGORY__HEAP},
    [MAPPINGS] = {"mappings", "raw mappings", VMS__CATEGORY__MAPPED},
    [STACKS] = {"stacks", "thread stacks", VMS__CATEGORY__STACK},
    [FILES] = {"files", "files and globals", VMS__CATEGORY__DATA},
    [SHARED] = {"shared", "shared memory", VMS__CATEGORY__SHARED},
    [RECORDER] = {"recorder", "the recorder", VMS__CATEGORY__SYSTEM},
    [UNEXPLAINED] = {"unexplained", "unexplained", VMS__CATEGORY__OTHER},
};

/* Returns their sum, or 0 if they are unknown. The footprint and the regions are read a moment apart, so in a growing
 * process the sum may exceed the footprint. */
static uint64_t measure(const Vms__Summary *summary, uint64_t sizes[PARTS])
{
    const Vms__FootprintParts *parts = summary->heap->footprint_parts;
    if (!parts || summary->footprint == VMS_UNKNOWN)
        return 0;
    const uint64_t known[UNEXPLAINED] = {parts->heap,  parts->slack,  parts->mappings, parts->stacks,
                                         parts->files, parts->shared, parts->recorder};
    uint64_t sum = 0;
    for (size_t i = 0; i < UNEXPLAINED; i++)
        sum = vms_add(sum, sizes[i] = known[i]);
    sizes[UNEXPLAINED] = summary->footprint > sum ? summary->footprint - sum : 0;
    if (summary->heap->mapping_bytes == VMS_UNKNOWN)
        sizes[MAPPINGS] = VMS_UNKNOWN;
    if (!parts->has_recorder)
        sizes[RECORDER] = VMS_UNKNOWN;
    return VMS_MAX(sum, summary->footprint);
}

size_t vms_footprint_parts(const Vms__Summary *summary, struct vms_footprint_part parts[VMS_FOOTPRINT_PARTS])
{
    _Static_assert((int)PARTS == VMS_FOOTPRINT_PARTS, "room for every part");
    uint64_t sizes[PARTS], whole = measure(summary, sizes);
    size_t count = 0;
    for (size_t i = 0; whole && i < PARTS; i++)
        if (i == UNEXPLAINED || (sizes[i] && sizes[i] != VMS_UNKNOWN))
            parts[count++] = (struct vms_footprint_part){kinds[i].title, kinds[i].category, sizes[i], whole,
                                                         i <= SLACK ? summary->heap->variance : 0};
    return count;
}

static void comment_on_unexplained(const struct vms_model *model, const struct vms_footprint_part *unexplained)
{
    size_t without = 0;
    VMS_EACH(process, &model->processes)
        without += !(*process)->heap || !(*process)->heap->footprint_parts;
    if (without)
        vms_print_line(VMS_DIM, "Unexplained includes all of %s whose blocks are unknown.",
                       vms_quantity_label(without, "process").text);
    else if (unexplained->size > unexplained->whole / 4 && unexplained->size > NOTABLE_BYTES)
        vms_print_line(VMS_DIM, "Unexplained memory is outside malloc, as pools are; see `regions --largest`.");
}

void vms_print_footprint_parts(const struct vms_model *model)
{
    static const struct vms_column columns[] = {
        {"FOOTPRINT", VMS_LEFT, 0}, {"SIZE", VMS_RIGHT, 0}, {"SHARE", VMS_RIGHT, 1}, {"", VMS_LEFT, 2}, {0},
    };
    struct vms_footprint_part parts[PARTS];
    size_t count = vms_footprint_parts(model->summary, parts);
    if (!count)
        return;
    VMS_SCOPED(vms_table_deinit) struct vms_table table;
    vms_table_init(&table, columns);
    for (const struct vms_footprint_part *part = parts; part < parts + count; part++) {
        enum vms_style style = vms_category_style(part->category);
        vms_table_text(&table, style, part->title);
        vms_table_text(&table, VMS_PLAIN, vms_estimate_label(part->size, part->variance).text);
        vms_table_share(&table, part->size, part->whole);
        vms_table_bar(&table, style, part->size, part->whole);
    }
    putchar('\n');
    vms_table_finish(&table);
    comment_on_unexplained(model, &parts[count - 1]);
}

void vms_json_footprint_parts(json_t *row, const Vms__Summary *summary)
{
    uint64_t sizes[PARTS];
    if (!measure(summary, sizes)) {
        json_object_set_new(row, "footprint_parts", json_null());
        return;
    }
    json_t *parts = vms_json_child(row, "footprint_parts");
    for (size_t i = 0; i < PARTS; i++)
        vms_json_number(parts, kinds[i].key, sizes[i]);
}

struct vms_label vms_peak_label(const Vms__Process *process)
{
    struct vms_label label = {""};
    if (process->peak_footprint != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "peak %.16s%s", vms_size_label(process->peak_footprint).text,
                 process->peak_includes_files ? " with file pages" : "");
    return label;
}

void vms_json_peak_footprint(json_t *row, const Vms__Process *process)
{
    vms_json_number(row, "peak_footprint", process ? process->peak_footprint : VMS_UNKNOWN);
    vms_json_flag(row, "peak_includes_files", process && process->peak_includes_files);
}

char *vms_leak_coverage_note(const struct vms_model *model)
{
    struct vms_leak_figures figures = vms_model_leaks(model);
    if (!figures.searched || figures.covered_bytes >= figures.all_bytes / 2)
        return NULL;
    return vms_format("the search covers only %.1f%% of the %s: %s is outside the searched blocks",
                      100 * (double)figures.covered_bytes / (double)figures.all_bytes,
                      model->summary->footprint == VMS_UNKNOWN ? "recorded memory" : "footprint",
                      vms_size_label(figures.all_bytes - figures.covered_bytes).text);
}
