#include "common/base/text.h"
#include "common/base/units.h"
#include "tests/support/suite.h"

START_TEST(sizes_are_binary_in_every_spelling)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"512", 512},          {"64K", 65536}, {"1.5MiB", 1572864}, {"2gb", 2ULL << 30},
                 {"3 TiB", 3ULL << 40}, {"0", 0},       {".5k", 512},        {"7B", 7}};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_error err = {0};
        uint64_t bytes;
        ASSERT_OK(vms_parse_size(cases[i].text, &bytes, &err));
        ck_assert_uint_eq(bytes, cases[i].bytes);
    }
}
END_TEST

START_TEST(bad_sizes_and_times_are_usage_errors)
{
    static const char *const cases[] = {"", "K", "-1", "1.2.3", "1,5M", "12q", "99999999999999999999", "99999999P"};
    for (size_t i = 0; i < VMS_COUNT(cases); i++) {
        struct vms_error err = {0};
        uint64_t value;
        ck_assert_msg(!vms_parse_size(cases[i], &value, &err), "%s", cases[i]);
        ck_assert_msg(!vms_parse_duration(cases[i], &value, &err), "%s", cases[i]);
        ck_assert_int_eq(err.code, VMS_ERR_USAGE);
    }
}
END_TEST

START_TEST(times_need_a_unit)
{
    struct vms_error err = {0};
    uint64_t ns;
    ASSERT_OK(vms_parse_duration("500ms", &ns, &err));
    ck_assert_uint_eq(ns, 500000000);
    ASSERT_OK(vms_parse_duration("1.5d", &ns, &err));
    ck_assert_uint_eq(ns, VMS_SECOND * 36 * 3600);
    ck_assert(!vms_parse_duration("30", &ns, &err));
}
END_TEST

#define ASSERT_LABEL(label, expected) ck_assert_str_eq(FORMAT("%s", (label).text), expected)

START_TEST(labels_round_into_the_next_unit)
{
    ASSERT_LABEL(vms_size_label(1023), "1023 B");
    ASSERT_LABEL(vms_size_label(1536), "1.5 KiB");
    ASSERT_LABEL(vms_size_label((1 << 20) - 1), "1.0 MiB");
    ASSERT_LABEL(vms_size_label(VMS_UNKNOWN - 1), "16.0 EiB");
    ASSERT_LABEL(vms_size_label(VMS_UNKNOWN), "?");
    ASSERT_LABEL(vms_count_label(1234567), "1,234,567");
    ASSERT_LABEL(vms_duration_label(2500 * VMS_MILLISECOND), "2.5s");
    ASSERT_LABEL(vms_time_label(86400 * VMS_SECOND + 7 * VMS_MILLISECOND), "1970-01-02T00:00:00.007Z");
}
END_TEST

START_TEST(escaping_leaves_only_printable_text)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_escaped(&text, "caf\xc3\xa9 \x1b[2J\n\xc2\x9b\xff\xc0\xaf\xe2\x80\x8f");
    ck_assert_str_eq(vms_buffer_text(&text), "caf\xc3\xa9 \\x1b[2J\\x0a\\xc2\\x9b\\xff\\xc0\\xaf\\xe2\\x80\\x8f");
}
END_TEST

START_TEST(names_are_never_all_digits_or_paths)
{
    struct vms_error err = {0};
    ASSERT_OK(vms_check_name("snapshot", "v1.2_before-load", &err));
    ck_assert(!vms_check_name("snapshot", "42", &err));
    ck_assert(!vms_check_name("snapshot", "", &err));
    ck_assert(!vms_check_name("snapshot", "a/b", &err));
}
END_TEST

VMS_SUITE(sizes_are_binary_in_every_spelling, bad_sizes_and_times_are_usage_errors, times_need_a_unit,
          labels_round_into_the_next_unit, escaping_leaves_only_printable_text, names_are_never_all_digits_or_paths)
