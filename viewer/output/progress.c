#include "viewer/output/progress.h"

#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "viewer/output/terminal.h"

enum { BAR_WIDTH = 24 };
#define FIRST_DELAY (400 * VMS_MILLISECOND)
#define REDRAW_DELAY (100 * VMS_MILLISECOND)
#define WIPE_LINE "\r\033[K"

static uint64_t next_draw_ns;
static bool visible, disabled;
static _Thread_local struct {
    void (*listen)(void *context, uint64_t done, uint64_t total);
    void *context;
} diverted;

static void describe(struct vms_buffer *line, const char *stage, uint64_t done, uint64_t total)
{
    vms_buffer_escaped(line, stage);
    if (!total) {
        vms_buffer_printf(line, "%s %s", vms_glyph("…", "..."), done ? vms_size_label(done).text : "");
        return;
    }
    double share = done < total ? (double)done / (double)total : 1;
    vms_buffer_puts(line, " ");
    for (int i = 0; i < BAR_WIDTH; i++)
        vms_buffer_puts(line, i < (int)(share * (double)BAR_WIDTH) ? vms_glyph("█", "#") : vms_glyph("░", "-"));
    vms_buffer_printf(line, " %3d%%  %s of %s", (int)(share * 100), vms_size_label(done).text,
                      vms_size_label(total).text);
}

void vms_progress_show(const char *stage, uint64_t done, uint64_t total)
{
    if (diverted.listen) {
        diverted.listen(diverted.context, done, total);
        return;
    }
    if (disabled)
        return;
    uint64_t now = vms_monotonic_ns();
    if (!next_draw_ns)
        next_draw_ns = now + FIRST_DELAY;
    if (now < next_draw_ns)
        return;
    next_draw_ns = now + REDRAW_DELAY;
    size_t width = vms_terminal_width_of(STDERR_FILENO);
    if (width == VMS_ANY_WIDTH || vms_text_equal(getenv("TERM"), "dumb"))
        return;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer line = {0};
    describe(&line, stage, done, total);
    const char *text = vms_buffer_text(&line);
    fprintf(stderr, WIPE_LINE "%.*s", (int)vms_text_fit(text, width - 1), text);
    visible = true;
}

void vms_progress_divert(void (*listen)(void *context, uint64_t done, uint64_t total), void *context)
{
    diverted.listen = listen;
    diverted.context = context;
}

void vms_progress_clear(void)
{
    if (disabled || diverted.listen)
        return;
    if (visible)
        fputs(WIPE_LINE, stderr);
    visible = false;
    next_draw_ns = 0;
}

void vms_progress_disable(void)
{
    vms_progress_clear();
    disabled = true;
}
