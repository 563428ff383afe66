#include "common/base/text.h"
#include "common/base/vec.h"
#include "tests/support/process.h"
#include "tests/support/suite.h"

/* Held to the end of the test, so that no test has to release them. */
static VMS_VEC(json_t *) parsed;

json_t *vms_test_json_lines(const char *text)
{
    json_t *rows = json_array();
    vms_vec_push(&parsed, rows);
    while (*text) {
        size_t length = strcspn(text, "\n");
        json_error_t error;
        json_t *row = json_loadb(text, length, 0, &error);
        if (!json_is_object(row))
            ck_abort_msg("not a JSON object (%s): %.500s", error.text, text);
        json_array_append_new(rows, row);
        text += length + (text[length] == '\n');
    }
    return rows;
}

static json_t *follow(json_t *value, const char *path)
{
    while (value && *path) {
        size_t length = strcspn(path, ".");
        if (json_is_array(value)) {
            long index = strtol(path, NULL, 10);
            value = json_array_get(value, (size_t)index + (index < 0 ? json_array_size(value) : 0));
        } else {
            value = json_object_getn(value, path, length);
        }
        path += length + (path[length] == '.');
    }
    return value;
}

json_t *vms_test_at(json_t *value, const char *path)
{
    json_t *found = follow(value, path);
    if (!found)
        ck_abort_msg("no \"%s\" in %.2000s", path, value ? json_dumps(value, JSON_ENCODE_ANY) : "nothing");
    return found;
}

uint64_t vms_test_number(json_t *value, const char *path)
{
    json_t *found = vms_test_at(value, path);
    if (!json_is_integer(found))
        ck_abort_msg("\"%s\" is not an integer in %.2000s", path, json_dumps(value, JSON_ENCODE_ANY));
    return (uint64_t)json_integer_value(found);
}

const char *vms_test_text(json_t *value, const char *path)
{
    json_t *found = vms_test_at(value, path);
    if (!json_is_string(found) && !json_is_null(found))
        ck_abort_msg("\"%s\" is not text in %.2000s", path, json_dumps(value, JSON_ENCODE_ANY));
    return json_string_value(found);
}

json_t *vms_test_find(json_t *rows, const char *path, const char *text)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (vms_text_equal(json_string_value(follow(json_array_get(rows, i), path)), text))
            return json_array_get(rows, i);
    return NULL;
}
