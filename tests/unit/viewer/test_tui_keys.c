/* The tables of keys, and the help that is drawn from them, for every view in the list. */
#include <locale.h>
#include <wchar.h>

#include "tests/support/suite.h"
#include "viewer/tui/dispatch.h"
#include "viewer/tui/global_keys.h"
#include "viewer/tui/help.h"
#include "viewer/tui/view_list.h"

enum { KEY_COUNT = VMS_KEY_PICK_OPTION + 1 };

static void for_each_view(void (*check)(const struct vms_view *view, bool at_home))
{
    for (size_t i = 0; i < vms_views.count; i++)
        for (const struct vms_view *view = vms_views.numbered[i]; view; view = view->child)
            check(view, false);
    for (const struct vms_view *const *view = vms_views.at_home; *view; view++)
        check(*view, true);
    check(vms_views.for_traces, false);
}

/* Counts the bindings of each key. */
static void count_keys(const char *name, const struct vms_binding *table, int counts[KEY_COUNT])
{
    for (const struct vms_binding *row = table; row->keys[0] || row->include; row++)
        for (const struct vms_binding *inner = row->include; inner && (inner->keys[0] || inner->include); inner++)
            ck_assert_msg(!inner->include, "%s includes a table that includes another", name);
    VMS_AUTO_VEC vms_bindings rows = vms_keys_list(table);
    VMS_EACH(row, &rows) {
        ck_assert_msg(!(*row)->handle != !(*row)->stand_for, "%s: key %d has no handler", name, (*row)->keys[0]);
        for (size_t i = 0; i < VMS_MOST_KEYS; i++) {
            int key = (*row)->keys[i];
            for (int digit = '1'; key == VMS_KEY_VIEW_NUMBER && digit <= '9'; digit++)
                counts[digit]++;
            if (key > 0)
                counts[key]++;
        }
    }
}

static void check_bound_once(const struct vms_view *view, bool at_home)
{
    (void)at_home;
    int counts[KEY_COUNT] = {0};
    count_keys(view->name, view->keys, counts);
    for (int key = 1; key < KEY_COUNT; key++) {
        ck_assert_msg(counts[key] <= 1, "%s binds key %d %d times", view->name, key, counts[key]);
        ck_assert_msg(!counts[key] || vms_keys_take_text(view->keys) || vms_without_alias(key) == key,
                      "%s binds key %d, which stands for another and so never arrives", view->name, key);
    }
}

START_TEST(no_key_is_bound_twice_within_a_view)
{
    for_each_view(check_bound_once);
}
END_TEST

START_TEST(no_key_is_bound_twice_among_those_of_all_views)
{
    int counts[KEY_COUNT] = {0};
    count_keys("global", vms_global_keys, counts);
    count_keys("tab", vms_tab_keys, counts);
    for (int key = 1; key < KEY_COUNT; key++)
        ck_assert_msg(counts[key] <= 1, "key %d is bound %d times", key, counts[key]);
}
END_TEST

/* As narrow as a column of it is on a wide screen. Each line has a space at both ends, so every word has. */
static char *draw_help(const struct vms_view *view, bool at_home)
{
    struct vms_error err = {0};
    struct vms_app *app = vms_app_create(&(struct vms_tui_settings){0}, &err);
    ASSERT_OK(app);
    if (at_home)
        app->home.view = view;
    else
        vms_app_open(app, "unread")->view = view;
    VMS_SCOPED(vms_canvas_deinit) struct vms_canvas canvas = {0};
    vms_canvas_reset(&canvas, 58, 100, true);
    vms_help_draw(app, &canvas, canvas.clip);
    vms_app_destroy(app);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    for (int i = 0; i < canvas.width * (canvas.height - 1); i++)
        vms_buffer_printf(&text, "%s%lc", i % canvas.width ? "" : " \n ", (wint_t)canvas.cells[i].glyph);
    return FORMAT("%s", vms_buffer_text(&text));
}

static const char *name_of(int key)
{
    static const char *const names[KEY_COUNT] = {
        [' '] = "Space",           [VMS_KEY_TAB] = "Tab",      [VMS_KEY_BACK_TAB] = "Shift-Tab",
        [VMS_KEY_ENTER] = "Enter", [VMS_KEY_ESCAPE] = "Esc",   [VMS_KEY_BACKSPACE] = "Backspace",
        [VMS_KEY_UP] = "↑",        [VMS_KEY_DOWN] = "↓",       [VMS_KEY_LEFT] = "←",
        [VMS_KEY_RIGHT] = "→",     [VMS_KEY_PAGE_UP] = "PgUp", [VMS_KEY_PAGE_DOWN] = "PgDn",
        [VMS_KEY_HOME] = "Home",   [VMS_KEY_END] = "End",
    };
    return names[key] ? names[key] : key < ' ' ? FORMAT("^%c", '@' + key) : FORMAT("%c", key);
}

static void check_section(const char *help, const char *title, const struct vms_binding *table)
{
    char *start = strstr(help, FORMAT("\n %s ─", title));
    ck_assert_msg(start, "no section %s in%s", title, help);
    char *section = FORMAT("%.*s", (int)(strstr(start, "\n  ") - start), start);
    ASSERT_LACKS(section, "…");
    for (int key = 1; key < VMS_KEY_CLICK; key++) {
        size_t choice;
        const struct vms_binding *binding = vms_keys_find(table, key, &choice);
        if (!binding)
            continue;
        const char *name = binding->keys[0] == VMS_KEY_TEXT          ? "letters"
                           : binding->keys[0] == VMS_KEY_VIEW_NUMBER ? FORMAT("1 to %zu", vms_views.count)
                                                                     : name_of(key);
        bool is_arrow = key >= VMS_KEY_UP && key <= VMS_KEY_RIGHT;
        ck_assert_msg(binding->description, "%s does not describe %s", title, name);
        ck_assert_msg(strstr(section, FORMAT(" %s ", name)) || (is_arrow && strstr(section, "\n arrows ")),
                      "%s is not in%s", name, section);
    }
}

static void check_help(const struct vms_view *view, bool at_home)
{
    const char *help = draw_help(view, at_home);
    check_section(help, view->name, view->keys);
    if (!at_home)
        check_section(help, "In a tab", vms_tab_keys);
    if (!vms_keys_take_text(view->keys))
        check_section(help, "Everywhere", vms_global_keys);
}

START_TEST(every_bound_key_is_in_the_help_and_no_line_is_cut)
{
    ck_assert(setlocale(LC_CTYPE, "C.UTF-8") || setlocale(LC_CTYPE, "en_US.UTF-8"));
    for_each_view(check_help);
}
END_TEST

VMS_SUITE(no_key_is_bound_twice_within_a_view, no_key_is_bound_twice_among_those_of_all_views,
          every_bound_key_is_in_the_help_and_no_line_is_cut)
