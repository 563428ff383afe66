#include "viewer/tui/app/keys.h"

#include <string.h>

struct vms_direction vms_direction_of(const struct vms_context *context)
{
    static const struct vms_direction directions[] = {{-1, 0}, {0, 1}, {0, -1}, {1, 0}};
    return directions[context->choice];
}

vms_bindings vms_keys_list(const struct vms_binding *table)
{
    vms_bindings rows = {0};
    for (; table->keys[0] || table->include; table++) {
        if (!table->include)
            vms_vec_push(&rows, table);
        for (const struct vms_binding *row = table->include; row && row->keys[0]; row++)
            vms_vec_push(&rows, row);
    }
    return rows;
}

static const struct vms_binding *find_exactly(const struct vms_binding *table, int key, size_t *choice)
{
    VMS_AUTO_VEC vms_bindings rows = vms_keys_list(table);
    VMS_EACH(row, &rows) {
        for (*choice = 0; *choice < VMS_MOST_KEYS && (*row)->keys[*choice]; ++*choice)
            if ((*row)->keys[*choice] == key)
                return *row;
    }
    return NULL;
}

const struct vms_binding *vms_keys_find(const struct vms_binding *table, int key, size_t *choice)
{
    const struct vms_binding *binding = find_exactly(table, key, choice);
    if (!binding && key >= '1' && key <= '9') {
        binding = find_exactly(table, VMS_KEY_VIEW_NUMBER, choice);
        *choice = (size_t)(key - '1');
    }
    if (!binding && key >= ' ' && key <= UINT8_MAX)
        binding = find_exactly(table, VMS_KEY_TEXT, choice);
    return binding;
}

bool vms_keys_take_text(const struct vms_binding *table)
{
    size_t choice;
    return find_exactly(table, VMS_KEY_TEXT, &choice) != NULL;
}

static void name_key(int key, size_t view_count, struct vms_buffer *out)
{
    static const struct {
        int key;
        const char *name;
    } names[] = {
        {' ', "Space"},           {VMS_KEY_TAB, "Tab"},      {VMS_KEY_BACK_TAB, "Shift-Tab"},
        {VMS_KEY_ENTER, "Enter"}, {VMS_KEY_ESCAPE, "Esc"},   {VMS_KEY_BACKSPACE, "Backspace"},
        {VMS_KEY_UP, "↑"},        {VMS_KEY_DOWN, "↓"},       {VMS_KEY_LEFT, "←"},
        {VMS_KEY_RIGHT, "→"},     {VMS_KEY_PAGE_UP, "PgUp"}, {VMS_KEY_PAGE_DOWN, "PgDn"},
        {VMS_KEY_HOME, "Home"},   {VMS_KEY_END, "End"},      {VMS_KEY_TEXT, "letters"},
    };
    for (size_t i = 0; i < VMS_COUNT(names); i++) {
        if (names[i].key == key) {
            vms_buffer_puts(out, names[i].name);
            return;
        }
    }
    if (key == VMS_KEY_VIEW_NUMBER)
        vms_buffer_printf(out, "1 to %zu", view_count);
    else if (key < ' ')
        vms_buffer_printf(out, "^%c", key - VMS_CONTROL('a') + 'A');
    else
        vms_buffer_printf(out, "%c", key);
}

void vms_binding_name(const struct vms_binding *binding, const char *separator, size_t view_count,
                      struct vms_buffer *out)
{
    static const int arrows[VMS_MOST_KEYS] = VMS_ARROWS;
    if (!memcmp(binding->keys, arrows, sizeof arrows)) {
        vms_buffer_puts(out, "arrows");
        return;
    }
    for (size_t i = 0; i < VMS_MOST_KEYS && binding->keys[i]; i++) {
        vms_buffer_puts(out, i ? separator : "");
        name_key(binding->keys[i], view_count, out);
    }
}
