#include "tests/support/apple_text.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/base/file.h"
#include "common/base/text.h"

/* Keeps every reading reachable, for the leak checker. */
static VMS_VEC(struct vms_test_reading *) readings;

static const char *text_or_unknown(const char *text)
{
    return text ? FORMAT("%s", text) : "?";
}

static const char *decimal(uint64_t value)
{
    return value == VMS_UNKNOWN ? "?" : FORMAT("%" PRIu64, value);
}

static const char *hex(uint64_t value)
{
    return value == VMS_UNKNOWN ? "?" : FORMAT("0x%" PRIx64, value);
}

static void add(struct vms_test_sum *sum, uint64_t count, uint64_t bytes)
{
    sum->count += count;
    sum->bytes += bytes;
}

static void describe_region(struct vms_test_reading *reading, const Vms__Region *region)
{
    add(region->has_start ? &reading->placed : &reading->unplaced, 1, region->size);
    vms_buffer_printf(&reading->description, "region %s %s %s %s %s %s %s %s/%s %s %s\n", region->type,
                      vms_category_name(region->category), hex(region->start), decimal(region->size),
                      decimal(region->resident), decimal(region->dirty), decimal(region->swapped), region->protection,
                      region->max_protection, text_or_unknown(region->sharing), text_or_unknown(region->detail));
}

static void describe_image(struct vms_test_reading *reading, const Vms__Image *image)
{
    vms_vec_push(&reading->images, text_or_unknown(vms_basename(image->path)));
    vms_buffer_printf(&reading->description, "image %s %s %s ", image->path, hex(image->address), decimal(image->size));
    vms_buffer_hex(&reading->description, image->build_id.data, image->build_id.len);
    vms_buffer_puts(&reading->description, "\n");
}

static void describe_frame(struct vms_test_reading *reading, const Vms__Frame *frame)
{
    vms_vec_push(&reading->frames, text_or_unknown(frame->function));
    vms_buffer_printf(&reading->description, "frame %s %s %s %s:%u\n", text_or_unknown(frame->function),
                      frame->image ? reading->images.items[frame->image - 1] : "?", hex(frame->offset),
                      text_or_unknown(frame->file), frame->line);
}

static void name_stacks(struct vms_test_reading *reading, const Vms__Stacks *stacks)
{
    for (size_t row = 0; row < stacks->n_frame_count; row++) {
        ck_assert_uint_eq(stacks->frame_count[row], 1); /* so that every prefix is shared */
        const char *name = reading->frames.items[stacks->frames[row] - 1];
        if (stacks->caller_distance[row])
            name =
                FORMAT("%.200s;%s", reading->stacks.items[reading->stacks.count - stacks->caller_distance[row]], name);
        vms_vec_push(&reading->stacks, name);
    }
}

static void describe_keys(struct vms_test_reading *reading, const struct vms_total *row)
{
    static const char *const kinds[] = {"", " mapping", " cpu"}, *const leaks[] = {"", " reachable", " lost",
                                                                                   " indirect"};
    struct vms_buffer *out = &reading->description;
    vms_buffer_printf(out, "%s%s", kinds[row->kind], leaks[row->leak]);
    if (row->block_class)
        vms_buffer_printf(out, " class=%s", reading->classes.items[row->block_class - 1]);
    if (row->thread)
        vms_buffer_printf(out, " thread=%s", reading->threads.items[row->thread - 1]);
    if (row->stack)
        vms_buffer_printf(out, " stack=%s", reading->stacks.items[row->stack - 1]);
    vms_buffer_puts(out, "\n");
}

static void describe_blocks(struct vms_test_reading *reading, const Vms__Blocks *blocks)
{
    for (struct vms_block_cursor at = {.blocks = blocks}; vms_blocks_next(&at);) {
        const struct vms_block *row = &at.row;
        vms_buffer_printf(&reading->description, "block %s %s", hex(row->address), decimal(row->size));
        struct vms_total keys = {.stack = row->stack,
                                 .thread = row->thread,
                                 .block_class = row->block_class,
                                 .kind = row->kind,
                                 .leak = row->leak};
        describe_keys(reading, &keys);
    }
}

static void describe_totals(struct vms_test_reading *reading, const Vms__Totals *totals)
{
    for (struct vms_total_cursor at = {.totals = totals}; vms_totals_next(&at);) {
        add(&reading->totals[at.row.kind][at.row.leak], at.row.count, at.row.bytes);
        vms_buffer_printf(&reading->description, "total %s %s", decimal(at.row.count), decimal(at.row.bytes));
        describe_keys(reading, &at.row);
    }
}

static void describe(struct vms_test_reading *reading, const Vms__Element *element)
{
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_PROCESS:
        reading->images.count = reading->frames.count = reading->stacks.count = 0;
        reading->threads.count = reading->classes.count = 0;
        break;
    case VMS__ELEMENT__KIND_END:
        reading->snapshots++;
        break;
    case VMS__ELEMENT__KIND_MISSING:
        ck_assert(element->missing->hint && *element->missing->hint);
        vms_buffer_printf(&reading->description, "missing %s: %s\n", element->missing->what, element->missing->why);
        break;
    case VMS__ELEMENT__KIND_REGION:
        describe_region(reading, element->region);
        break;
    case VMS__ELEMENT__KIND_REGION_TOTAL:
        vms_buffer_printf(&reading->description, "type %s %s %s\n", element->region_total->sum->type,
                          decimal(element->region_total->count), decimal(element->region_total->sum->size));
        break;
    case VMS__ELEMENT__KIND_IMAGE:
        describe_image(reading, element->image);
        break;
    case VMS__ELEMENT__KIND_FRAME:
        describe_frame(reading, element->frame);
        break;
    case VMS__ELEMENT__KIND_STACKS:
        name_stacks(reading, element->stacks);
        break;
    case VMS__ELEMENT__KIND_THREAD:
        vms_vec_push(&reading->threads,
                     FORMAT("%s/%s", decimal(element->thread->id), text_or_unknown(element->thread->name)));
        break;
    case VMS__ELEMENT__KIND_BLOCK_CLASS:
        vms_vec_push(&reading->classes, text_or_unknown(element->block_class->name));
        break;
    case VMS__ELEMENT__KIND_BLOCKS:
        describe_blocks(reading, element->blocks);
        break;
    case VMS__ELEMENT__KIND_TOTALS:
        describe_totals(reading, element->totals);
        break;
    default:
        ck_assert_int_ne(element->kind_case, VMS__ELEMENT__KIND_CONTENTS);
    }
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_test_reading *reading = (struct vms_test_reading *)sink;
    if (!vms_checker_check(&reading->checker, element, err) ||
        !reading->summarizer.sink.put(&reading->summarizer.sink, element, err))
        return false;
    describe(reading, element);
    reading->summary = reading->summarizer.summary;
    reading->lines = vms_buffer_text(&reading->description);
    return true;
}

struct vms_test_reading *vms_test_new_reading(void)
{
    struct vms_test_reading *reading = vms_alloc(1, sizeof *reading);
    vms_vec_push(&readings, reading);
    reading->sink.put = put;
    reading->checker.parts = VMS_ALL_PARTS;
    vms_summarizer_init(&reading->summarizer);
    return reading;
}

struct vms_test_reading *vms_test_read_apple_file(const char *path)
{
    struct vms_test_reading *reading = vms_test_new_reading();
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY);
    ck_assert_msg(vms_apple_recognise(fd), "%s is not recognised", path);
    struct vms_error err = {0};
    VMS_SCOPED(vms_apple_text_release) struct vms_apple_text *text = NULL;
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(&reading->sink);
    ASSERT_OK(vms_apple_text_open(fd, path, (struct vms_apple_needs){0}, &text, &err));
    ASSERT_OK(vms_apple_write_snapshots(text, builder, &err));
    return reading;
}

int vms_test_apple_file(const char *text)
{
    vms_test_write_file("report.txt", text, strlen(text));
    return open("report.txt", O_RDONLY);
}

struct vms_test_reading *vms_test_read_apple(const char *text)
{
    close(vms_test_apple_file(text));
    return vms_test_read_apple_file("report.txt");
}

struct vms_error vms_test_apple_error(const char *text, struct vms_apple_needs needs)
{
    VMS_AUTO_CLOSE int fd = vms_test_apple_file(text);
    struct vms_error err = {0};
    struct vms_apple_text *opened;
    ck_assert_msg(!vms_apple_text_open(fd, "report.txt", needs, &opened, &err), "accepted: %.300s", text);
    ck_assert_ptr_null(opened);
    ck_assert_str_ne(err.hint, "");
    return err;
}

char *vms_test_replace(const char *text, const char *from, const char *to)
{
    ASSERT_CONTAINS(text, from);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer result = {0};
    for (const char *found; (found = strstr(text, from)); text = found + strlen(from))
        vms_buffer_printf(&result, "%.*s%s", (int)(found - text), text, to);
    return FORMAT("%s%s", vms_buffer_text(&result), text);
}

char *vms_test_before(const char *text, const char *end)
{
    ASSERT_CONTAINS(text, end);
    return FORMAT("%.*s", (int)(strstr(text, end) - text), text);
}
