#include <glob.h>
#include <string.h>

#include "viewer/tui/app/app.h"

enum { LONGEST_INPUT = 2048 };

void vms_prompt_open(struct vms_app *app, struct vms_prompt prompt, const char *suggestion)
{
    prompt.question = vms_strdup(prompt.label);
    vms_buffer_puts(&prompt.text, suggestion);
    prompt.is_untouched = true;
    vms_buffer_deinit(&app->prompt.text);
    free(app->prompt.question);
    app->prompt = prompt;
}

bool vms_edit_text(struct vms_buffer *text, int key)
{
    if (key == VMS_KEY_BACKSPACE) {
        while (text->size && (text->data[--text->size] & 0xc0) == 0x80)
            continue;
    } else if (key == VMS_CONTROL('u')) {
        text->size = 0;
    } else if (key < ' ' || key > UINT8_MAX) {
        return false;
    } else if (text->size < LONGEST_INPUT) {
        vms_buffer_append(text, &(char){(char)key}, 1);
    }
    return true;
}

char *vms_expand_home(const char *path)
{
    const char *home = getenv("HOME");
    return home && !strncmp(path, "~/", 2) ? vms_format("%s%s", home, path + 1) : vms_strdup(path);
}

/* As far as all the files that start so agree. */
static void complete_path(struct vms_buffer *text)
{
    VMS_AUTO_FREE char *pattern = vms_format("%s*", vms_buffer_text(text));
    glob_t found = {0};
    if (glob(pattern, GLOB_MARK | GLOB_TILDE, NULL, &found) == 0) {
        size_t common = strlen(found.gl_pathv[0]);
        for (size_t i = 1; i < found.gl_pathc; i++)
            while (strncmp(found.gl_pathv[0], found.gl_pathv[i], common) != 0)
                common--;
        text->size = 0;
        vms_buffer_append(text, found.gl_pathv[0], common);
    }
    globfree(&found);
}

/* `accept` may open another prompt. */
static void close_prompt(struct vms_app *app, bool accepted)
{
    struct vms_prompt *prompt = &app->prompt;
    VMS_AUTO_FREE char *text = vms_strdup(vms_buffer_text(&prompt->text));
    free(prompt->question);
    prompt->question = NULL;
    if (!accepted && prompt->change)
        prompt->change(app, "");
    if (accepted && prompt->accept)
        prompt->accept(app, text);
}

void vms_prompt_handle(struct vms_app *app, int key)
{
    struct vms_prompt *prompt = &app->prompt;
    if (key == VMS_KEY_ESCAPE || key == VMS_KEY_ENTER) {
        close_prompt(app, key == VMS_KEY_ENTER);
        return;
    }
    if (prompt->is_untouched && key >= ' ' && key <= UINT8_MAX && key != VMS_KEY_BACKSPACE)
        prompt->text.size = 0;
    if (key == VMS_KEY_TAB && prompt->completes_paths)
        complete_path(&prompt->text);
    else if (key == VMS_KEY_TAB)
        prompt->option_is_on = !prompt->option_is_on;
    else if (vms_edit_text(&prompt->text, key) || key == VMS_KEY_RIGHT || key == VMS_KEY_END)
        prompt->is_untouched = false;
    if (prompt->change)
        prompt->change(app, vms_buffer_text(&prompt->text));
    if (prompt->takes_one_key)
        close_prompt(app, true);
}

void vms_prompt_draw(const struct vms_prompt *prompt, struct vms_pen pen)
{
    VMS_AUTO_FREE char *text = vms_format("%.*s", (int)prompt->text.size, prompt->text.size ? prompt->text.data : "");
    vms_pen_write(&pen, VMS_ACCENT | VMS_STRONG, " %s%s ", prompt->question, prompt->takes_one_key ? "" : ":");
    if (prompt->option)
        vms_pen_write_last(&pen, prompt->option_is_on ? VMS_GOOD : VMS_FAINT, " Tab [%c] %s ",
                           prompt->option_is_on ? 'x' : ' ', prompt->option);
    const char *shown = text;
    while (*shown && (pen.x + vms_cells_of(shown) >= pen.end || (*shown & 0xc0) == 0x80))
        shown++;
    pen.paper = prompt->is_untouched ? VMS_CHOSEN : VMS_CLEAR;
    vms_pen_write(&pen, VMS_BRIGHT, "%s", shown);
    pen.paper = VMS_ACCENT | VMS_MARKED;
    vms_pen_write(&pen, VMS_INK, " ");
}
