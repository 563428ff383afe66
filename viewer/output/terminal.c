#include "viewer/output/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { USUAL_WIDTH = 80, LEAST_WIDTH = 20, LABEL_WIDTH = 12, BAR_WIDTH = 24 };
#define FIRST_DELAY (400 * VMS_MILLISECOND)
#define REDRAW_DELAY (100 * VMS_MILLISECOND)
#define WIPE_LINE "\r\033[K"

/* The progress line. */
static uint64_t next_draw_ns;
static bool visible, disabled;
static _Thread_local struct {
    void (*listen)(void *context, uint64_t done, uint64_t total);
    void *context;
} diverted;

size_t vms_terminal_width_of(int fd)
{
    struct winsize size;
    if (!isatty(fd))
        return VMS_ANY_WIDTH;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? VMS_MAX((size_t)size.ws_col, LEAST_WIDTH) : USUAL_WIDTH;
}

const struct vms_terminal *vms_terminal(void)
{
    static struct vms_terminal terminal;
    if (terminal.width)
        return &terminal;
    const char *no_colour = getenv("NO_COLOR");
    terminal.width = vms_terminal_width_of(STDOUT_FILENO);
    struct winsize size;
    terminal.height = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row ? size.ws_row : SIZE_MAX;
    terminal.colour =
        terminal.width != VMS_ANY_WIDTH && !(no_colour && *no_colour) && !vms_text_equal(getenv("TERM"), "dumb");
    terminal.unicode = setlocale(LC_CTYPE, "") && !strcmp(nl_langinfo(CODESET), "UTF-8");
    /* Names from a target are UTF-8 whatever our locale is, and wcwidth has to measure them. */
    if (!terminal.unicode && !setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8");
    return &terminal;
}

const char *vms_glyph(const char *unicode, const char *ascii)
{
    return vms_terminal()->unicode ? unicode : ascii;
}

/* Moves past one character, and returns its width. */
static size_t step(const char **text)
{
    uint32_t code_point;
    size_t size = vms_utf8_decode(*text, &code_point);
    *text += VMS_MAX(size, 1);
    if (size <= 1)
        return 1;
    (void)vms_terminal();
    int width = wcwidth((wchar_t)code_point);
    return width < 0 ? 1 : (size_t)width;
}

size_t vms_text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += step(&text);
    return width;
}

size_t vms_text_fit(const char *text, size_t width)
{
    const char *end = text;
    for (size_t used = 0; *end;) {
        const char *next = end;
        used += step(&next);
        if (used > width)
            break;
        end = next;
    }
    return (size_t)(end - text);
}

void vms_buffer_styled(struct vms_buffer *out, enum vms_style style, const char *text, size_t size)
{
    static const char *const codes[] = {"", "1", "2", "31", "32", "33", "34", "35", "36", "38;5;208"};
    bool styled = size && style != VMS_PLAIN && vms_terminal()->colour;
    if (styled)
        vms_buffer_printf(out, "\033[%sm", codes[style]);
    vms_buffer_append(out, text, size);
    if (styled)
        vms_buffer_puts(out, "\033[0m");
}

__attribute__((format(printf, 2, 0))) static void format_escaped(struct vms_buffer *out, const char *format,
                                                                 va_list args)
{
    char *text = NULL;
    if (vasprintf(&text, format, args) < 0)
        return;
    vms_buffer_escaped(out, text);
    free(text);
}

/* A word that is wider than the line stays whole, since it may be a path or a key that someone copies. */
size_t vms_first_line_size(const char *text, size_t width)
{
    size_t fits = vms_text_fit(text, width), size = fits;
    while (size && text[size] && text[size] != ' ')
        size--;
    return size ? size : fits + strcspn(text + fits, " ");
}

/* `out` holds the start of the first line, which is `indent` wide. */
static void print_wrapped(struct vms_buffer *out, size_t indent, enum vms_style style, const char *text)
{
    size_t width = vms_terminal()->width > indent ? vms_terminal()->width - indent : VMS_ANY_WIDTH;
    do {
        size_t size = vms_first_line_size(text, width);
        vms_buffer_styled(out, style, text, size);
        text += size + strspn(text + size, " ");
        vms_buffer_printf(out, "\n%*s", *text ? (int)indent : 0, "");
    } while (*text);
    vms_progress_clear();
    fputs(vms_buffer_text(out), stdout);
}

void vms_print_line(enum vms_style style, const char *format, ...)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer out = {0};
    va_list args;
    va_start(args, format);
    format_escaped(&text, format, args);
    va_end(args);
    print_wrapped(&out, 0, style, vms_buffer_text(&text));
}

void vms_print_field(enum vms_style label_style, const char *label, const char *format, ...)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer out = {0};
    va_list args;
    va_start(args, format);
    format_escaped(&text, format, args);
    va_end(args);
    size_t indent = VMS_MAX(strlen(label) + 1, LABEL_WIDTH);
    vms_buffer_styled(&out, label_style, label, strlen(label));
    vms_buffer_printf(&out, "%*s", (int)(indent - strlen(label)), "");
    print_wrapped(&out, indent, VMS_PLAIN, vms_buffer_text(&text));
}

void vms_print_note(const char *format, ...)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    va_list args;
    va_start(args, format);
    format_escaped(&text, format, args);
    va_end(args);
    vms_progress_clear();
    fflush(stdout);
    fprintf(stderr, "note: %s\n", vms_buffer_text(&text));
}

static void describe_progress(struct vms_buffer *line, const char *stage, uint64_t done, uint64_t total)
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
    describe_progress(&line, stage, done, total);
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
