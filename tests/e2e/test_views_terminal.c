/* How views look on a terminal, and what awkward text does to them. */
#include "tests/support/holder.h"
#include "tests/support/made_snapshot.h"
#include "tests/support/pty.h"
#include "tests/support/suite.h"
#include "viewer/output/terminal.h"

#define APP "./app.vmsnap"
#define WIDE "漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字_end"

static const char *const views[][3] = {
    {"show", "--", APP},           {"regions", "--", APP},     {"blocks", "--", APP},       {"top", "--by=stack", APP},
    {"top", "--by=function", APP}, {"top", "--by=image", APP}, {"top", "--by=thread", APP}, {"top", "--by=class", APP},
    {"top", "--by=process", APP},  {"top", "--by=size", APP},
};

/* Every text of the snapshot is `text`, which may be NULL. */
static void make_app(const char *process_name, const char *text)
{
    struct vms_builder *builder = vms_test_file_begin(APP);
    vms_test_snapshot_begin(builder, false);
    vms_test_add_process(builder, VMS_UNKNOWN, process_name, VMS_UNKNOWN);
    vms_builder_missing(builder, process_name, process_name, process_name);
    vms_builder_region_source(builder, text);
    Vms__Region region = VMS__REGION__INIT;
    region.type = region.detail = region.sharing = vms_borrow(text);
    vms_builder_region(builder, &region);
    Vms__Image image = VMS__IMAGE__INIT;
    image.path = vms_borrow(text ? text : "/");
    Vms__Frame frame = VMS__FRAME__INIT;
    frame.function = frame.file = vms_borrow(text);
    VMS_SET(&frame, image, vms_builder_image(builder, &image));
    uint32_t key = vms_builder_frame(builder, &frame);
    struct vms_block block = {.size = 8, .stack = vms_builder_stack(builder, (uint32_t[]){key, key}, 2, 0)};
    block.thread = vms_builder_thread(builder, VMS_UNKNOWN, text);
    block.block_class = vms_builder_class(builder, text ? text : "Class");
    vms_builder_block(builder, &block);
    vms_test_add_heap(builder, VMS_UNKNOWN);
    vms_test_snapshot_end(builder);
    vms_test_file_finish();
}

START_TEST(tables_fit_the_terminal_and_are_whole_elsewhere)
{
    static const unsigned short widths[] = {50, 81};
    make_app("server", WIDE);
    setenv("NO_COLOR", "1", 1);
    ck_assert_uint_eq(vms_text_width("漢a"), 3);
    for (size_t i = 0; i < VMS_COUNT(views) * VMS_COUNT(widths); i++) {
        const char *const *view = views[i / VMS_COUNT(widths)];
        unsigned short width = widths[i % VMS_COUNT(widths)];
        struct vms_test_result result = RUN_ON_TERMINAL(width, "", VMCLIENT, view[0], view[1], view[2]);
        ck_assert_int_eq(result.status, 0);
        ASSERT_LACKS(result.out, "\033");
        for (char *rest = result.out, *line; (line = strsep(&rest, "\n"));)
            ck_assert_msg(vms_text_width(line) <= width, "wider than %d: %s", width, line);
    }
    ASSERT_CONTAINS(RUN_ON_TERMINAL(50, "", VMCLIENT, "regions", APP).out, "No room for");
    ASSERT_CONTAINS(RUN_OK(VMCLIENT, "regions", APP), WIDE "  " WIDE);
}
END_TEST

START_TEST(colour_is_for_terminals_only)
{
    make_app("server", "name");
    unsetenv("NO_COLOR");
    setenv("TERM", "xterm", 1);
    ASSERT_CONTAINS(RUN_ON_TERMINAL(80, "", VMCLIENT, "show", APP).out, "\033[1m");
    ASSERT_LACKS(RUN_OK(VMCLIENT, "show", APP), "\033");
}
END_TEST

START_TEST(control_characters_and_absent_texts_are_harmless)
{
    static const char *const texts[] = {"a\033[2J\a\177\xc2\x9b\xff%s", NULL};
    for (size_t t = 0; t < VMS_COUNT(texts); t++) {
        make_app(texts[t], texts[t]);
        for (size_t i = 0; i < VMS_COUNT(views); i++) {
            const char *text = RUN_OK(VMCLIENT, views[i][0], views[i][1], views[i][2]);
            const char *json = RUN_OK(VMCLIENT, "--json", views[i][0], views[i][1], views[i][2]);
            ck_assert_uint_eq(json_array_size(vms_test_json_lines(json)), 1);
            ck_assert_ptr_null(strpbrk(FORMAT("%s%s", text, json), "\033\a\177\x9b\xff"));
            ASSERT_LACKS(text, "(null)");
        }
    }
}
END_TEST

START_TEST(a_summary_fits_24_lines)
{
    setenv("NO_COLOR", "1", 1);
    const char *text = RUN_ON_TERMINAL(80, "", VMCLIENT, "take", vms_test_holder_start(true, 0).pid).out;
    text = strstr(text, "Holder-");
    ASSERT_CONTAINS(text, "live heap");
    ASSERT_CONTAINS(text, "hold_large");
    size_t lines = 0;
    for (; (text = strchr(text, '\n')); text++)
        lines++;
    ck_assert_uint_lt(lines, 24);
}
END_TEST

VMS_SUITE(a_summary_fits_24_lines, tables_fit_the_terminal_and_are_whole_elsewhere, colour_is_for_terminals_only,
          control_characters_and_absent_texts_are_harmless)
