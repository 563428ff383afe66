/* The table of "missing" entries, against the code that writes them. */
#include <ctype.h>

#include "common/base/text.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"
#include "viewer/model/gaps.h"

#define WHAT_PARAMETER "const char *what"

static size_t entries_seen;

static bool is_name_part(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* Checks the string literals in one argument of a call. */
static void check_argument(const char *path, const char *arguments, int wanted)
{
    for (int depth = 0, index = 0; depth >= 0 && index <= wanted && *arguments; arguments++) {
        depth += (*arguments == '(') - (*arguments == ')');
        index += !depth && *arguments == ',';
        if (*arguments != '"')
            continue;
        const char *what = FORMAT("%.*s", (int)strcspn(arguments + 1, "\""), arguments + 1);
        arguments += strlen(what) + 1;
        entries_seen += index == wanted;
        ck_assert_msg(index != wanted || vms_gap_is_listed(what), "%s writes \"%s\", which viewer/model/gaps.c lacks",
                      path, what);
    }
}

static void check_calls(const char *path, const char *text, const char *function, int argument)
{
    const char *call = FORMAT("%s(", function);
    for (const char *at = text; (at = strstr(at + 1, call));)
        if (!is_name_part(at[-1]))
            check_argument(path, at + strlen(call), argument);
}

/* A file may also pass its entries through helpers of its own, which have a parameter `what`. */
static void check_file(const char *path)
{
    const char *text = vms_test_read_file(path, NULL);
    check_calls(path, text, "vms_builder_missing", 1);
    check_calls(path, text, "vms_apple_missing", 1);
    for (const char *at = text; (at = strstr(at + 1, WHAT_PARAMETER));) {
        int argument = 0;
        const char *open = at;
        for (; open > text && *open != '('; open--)
            argument += *open == ',';
        const char *name = open, *end = strstr(at, "\n}\n");
        while (name > text && is_name_part(name[-1]))
            name--;
        const char *body = FORMAT("%.*s", end ? (int)(end - at) : 0, at);
        if (name < open && (strstr(body, "_missing(") || strstr(body, "VMS__MISSING__INIT")))
            check_calls(path, text, FORMAT("%.*s", (int)(open - name), name), argument);
    }
}

START_TEST(every_entry_that_a_source_writes_is_listed)
{
    char *paths = RUN_OK("grep", "-rlE", "--include=*.c", "vms_(builder|apple)_missing|VMS__MISSING__INIT",
                         VMS_SOURCE_DIR "/agent", VMS_SOURCE_DIR "/common", VMS_SOURCE_DIR "/viewer");
    for (char *path; (path = strsep(&paths, "\n")) && *path;)
        check_file(path);
    ck_assert_uint_gt(entries_seen, 60);
}
END_TEST

START_TEST(an_entry_that_is_not_listed_puts_every_figure_in_doubt)
{
    Vms__Missing missing = VMS__MISSING__INIT;
    for (enum vms_metric metric = 0; metric < VMS_METRIC_COUNT; metric++) {
        missing.what = NULL;
        ck_assert_int_eq(vms_gap_effect(&missing, NULL, metric), VMS_GAP_TOO_LOW);
        missing.what = "something from a later release";
        ck_assert_int_eq(vms_gap_effect(&missing, "recorder", metric), VMS_GAP_TOO_LOW);
    }
}
END_TEST

VMS_SUITE(every_entry_that_a_source_writes_is_listed, an_entry_that_is_not_listed_puts_every_figure_in_doubt)
