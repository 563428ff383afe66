#include "viewer/output/json.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/output/terminal.h"

static json_t *make_text(const char *text)
{
    if (!text)
        return json_null();
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer valid = {0};
    vms_buffer_utf8(&valid, text);
    return json_string(vms_buffer_text(&valid));
}

void vms_json_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, make_text(text));
}

void vms_json_number(json_t *object, const char *key, uint64_t number)
{
    if (number == VMS_UNKNOWN)
        json_object_set_new(object, key, json_null());
    else
        json_object_set_new(object, key,
                            number > INT64_MAX ? json_real((double)number) : json_integer((json_int_t)number));
}

void vms_json_estimate(json_t *object, double variance)
{
    vms_json_flag(object, "estimated", vms_margin(variance) != 0);
    vms_json_number(object, "margin", vms_margin(variance));
}

void vms_json_address(json_t *object, const char *key, uint64_t address)
{
    struct vms_label label = vms_address_label(address);
    vms_json_text(object, key, address == VMS_UNKNOWN ? NULL : label.text);
}

void vms_json_time(json_t *object, const char *key, uint64_t ns)
{
    struct vms_label label = vms_time_label(ns);
    vms_json_text(object, key, ns == VMS_UNKNOWN ? NULL : label.text);
}

void vms_json_flag(json_t *object, const char *key, bool flag)
{
    json_object_set_new(object, key, json_boolean(flag));
}

void vms_json_texts(json_t *object, const char *key, char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, make_text(texts[i]));
    json_object_set_new(object, key, list);
}

void vms_json_missing(json_t *object, Vms__Missing *const *missing, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_object();
        vms_json_text(entry, "what", missing[i]->what);
        vms_json_text(entry, "why", missing[i]->why);
        vms_json_text(entry, "hint", missing[i]->hint);
        json_array_append_new(list, entry);
    }
    json_object_set_new(object, "missing", list);
}

json_t *vms_json_child(json_t *object, const char *key)
{
    json_t *child = json_object();
    json_object_set_new(object, key, child);
    return child;
}

static int append_piece(const char *piece, size_t size, void *buffer)
{
    /* DEL is the one control character that Jansson passes through. It can occur only inside a string. */
    for (const char *del; (del = memchr(piece, 0x7f, size)); piece = del + 1) {
        vms_buffer_append(buffer, piece, (size_t)(del - piece));
        vms_buffer_puts(buffer, "\\u007f");
        size -= (size_t)(del + 1 - piece);
    }
    vms_buffer_append(buffer, piece, size);
    return 0;
}

char *vms_json_encode(json_t *value)
{
    struct vms_buffer text = {0};
    json_dump_callback(value, append_piece, &text, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(value);
    return vms_buffer_text(&text);
}

void vms_json_begin_row(json_t *row)
{
    VMS_AUTO_FREE char *text = vms_json_encode(row);
    vms_progress_clear();
    if (*text)
        fwrite(text, 1, strlen(text) - 1, stdout);
}

void vms_json_end_row(void)
{
    puts("}");
}

void vms_json_print(json_t *row)
{
    vms_json_begin_row(row);
    vms_json_end_row();
}

json_t *vms_json_error(const struct vms_error *err)
{
    json_t *error = json_object();
    vms_json_text(error, "code", vms_code_name(err->code));
    vms_json_text(error, "message", err->message);
    vms_json_text(error, "hint", vms_or(err->hint, NULL));
    vms_json_text(error, "agent", vms_or(err->agent, NULL));
    return error;
}

void vms_json_report_error(const struct vms_error *err)
{
    json_t *report = json_pack("{s:o}", "error", vms_json_error(err));
    VMS_AUTO_FREE char *text = vms_json_encode(report);
    fprintf(stderr, "%s\n", text);
}
