#include <fcntl.h>

#include "common/base/file.h"
#include "common/base/lines.h"
#include "tests/support/suite.h"

#define LINES_OF(literal) lines_of(literal, sizeof(literal) - 1)

/* Each line followed by "|", or by "$" if the file ends within it; then any error. */
static char *lines_of(const void *data, size_t size)
{
    vms_test_write_file("text", data, size);
    VMS_AUTO_CLOSE int fd = open("text", O_RDONLY);
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, fd, "text");
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer all = {0};
    struct vms_error err = {0};
    for (char *line; vms_lines_next(&lines, &line, &err) && line;)
        vms_buffer_printf(&all, "%s%c", line, lines.unterminated ? '$' : '|');
    return FORMAT("%s%s", vms_buffer_text(&all), err.message);
}

START_TEST(marks_line_ends_and_trailing_blanks_are_removed)
{
    ck_assert_str_eq(LINES_OF("\xef\xbb\xbf one \t\r\n\r\ntwo\nthree"), " one||two|three$");
    ck_assert_str_eq(LINES_OF(""), "");
    ck_assert_str_eq(LINES_OF("\xff"), "\xff$");
}
END_TEST

START_TEST(a_lone_cr_ends_lines_only_in_a_file_without_lf)
{
    ck_assert_str_eq(LINES_OF("one\r\rtwo\r"), "one||two|");
    ck_assert_str_eq(LINES_OF("/tmp/a\rforged\nb\rc"), "/tmp/a\rforged|b\rc$");
}
END_TEST

START_TEST(a_long_file_with_lone_crs_is_streamed)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    while (text.size < 2 * VMS_LONGEST_LINE)
        vms_buffer_puts(&text, "a line of some length\r");
    vms_buffer_puts(&text, "x\r\ny\n");
    const char *lines = lines_of(text.data, text.size);
    ck_assert_str_eq(lines + text.size - 12, "length|x|y|");
}
END_TEST

START_TEST(utf16_is_refused_by_name)
{
    static const char refusal[] = "text:1: the file is in UTF-16, and must be in UTF-8";
    ck_assert_str_eq(LINES_OF("\xff\xfe#\0\r\0\n\0"), refusal);
    ck_assert_str_eq(LINES_OF("\xff\xfe\n\0#\0"), refusal);
    ck_assert_str_eq(LINES_OF("\xfe\xff\0#\0\n"), refusal);
}
END_TEST

START_TEST(a_nul_or_an_endless_line_is_an_error_with_its_place)
{
    ck_assert_str_eq(LINES_OF("one\nt\0wo\n"),
                     "one|text:2: the line has a NUL byte, so the file is in UTF-16 or is not text");
    char *endless = memset(vms_arena_alloc(&vms_test_arena, 2, VMS_LONGEST_LINE), 'x', 2 * VMS_LONGEST_LINE);
    ck_assert_str_eq(lines_of(endless, 2 * VMS_LONGEST_LINE), "text:1: the line is longer than 1 MiB");
}
END_TEST

VMS_SUITE(marks_line_ends_and_trailing_blanks_are_removed, a_lone_cr_ends_lines_only_in_a_file_without_lf,
          a_long_file_with_lone_crs_is_streamed, utf16_is_refused_by_name,
          a_nul_or_an_endless_line_is_an_error_with_its_place)
