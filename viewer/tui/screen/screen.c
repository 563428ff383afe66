#include "viewer/tui/screen/screen.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <termios.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/os.h"
#include "common/base/text.h"
#include "viewer/output/terminal.h"
#include "viewer/tui/screen/painter.h"

/* Clicks and drags, in the encoding without a limit on columns. The curses of macOS knows neither it nor the wheel. */
#define MOUSE_ON "\033[?1002h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1002l"
#define MOUSE_REPORT "\033[<"

enum { KEY_MOUSE_REPORT = KEY_MAX + 1000, ESCAPE_DELAY_MS = 40, MOUSE_MOVED = 32, MOUSE_WHEEL = 64, MOUSE_SHIFTS = 28 };

static struct {
    SCREEN *curses;
    FILE *input;
    int input_fd, real_stderr, remarks, signals[2];
    bool has_mouse;
    struct termios original;
    struct sigaction handlers_before[NSIG];
    struct vms_buffer farewell; /* undoes our modes */
    struct vms_painter painter;
    int mouse_x, mouse_y;
} screen;

static volatile sig_atomic_t is_taken, ending_signal, was_resized, should_stop;

static void send_bytes(const char *data, size_t size)
{
    for (ssize_t sent; size; data += sent, size -= (size_t)sent) {
        sent = write(STDOUT_FILENO, data, size);
        if (sent < 0 && errno != EINTR && errno != EAGAIN)
            return;
        sent = VMS_MAX(sent, 0);
    }
}

/* Safe in a signal handler. What was written to standard error at the very end may say why it is the end. */
static void restore_in_haste(void)
{
    if (!is_taken)
        return;
    is_taken = false;
    send_bytes(screen.farewell.data, screen.farewell.size);
    tcsetattr(screen.input_fd, TCSANOW, &screen.original);
    dup2(screen.real_stderr, STDERR_FILENO);
    char text[4096];
    for (ssize_t size; (size = read(screen.remarks, text, sizeof text)) > 0;)
        if (write(STDERR_FILENO, text, (size_t)size) < 0)
            break;
}

static void on_crash(int number)
{
    restore_in_haste();
    sigaction(number, &screen.handlers_before[number], NULL);
    raise(number);
}

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGWINCH || number == SIGCONT)
        was_resized = true;
    else if (number == SIGTSTP)
        should_stop = true;
    else
        ending_signal = number;
    (void)!write(screen.signals[1], "", 1);
    errno = saved;
}

/* A signal that is ignored, or that a sanitizer handles, is left so. */
static void catch_signal(int number, void (*handler)(int))
{
    struct sigaction *before = &screen.handlers_before[number],
                     action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    if (sigaction(number, NULL, before) == 0 && !(before->sa_flags & SA_SIGINFO) && before->sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

static void catch_signals(void)
{
    static const int gentle[] = {SIGHUP, SIGINT, SIGTERM, SIGWINCH, SIGTSTP, SIGCONT};
    static const int fatal[] = {SIGQUIT, SIGSEGV, SIGBUS,  SIGABRT, SIGFPE, SIGILL,
                                SIGTRAP, SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < VMS_COUNT(gentle); i++)
        catch_signal(gentle[i], on_signal);
    for (size_t i = 0; i < VMS_COUNT(fatal); i++)
        catch_signal(fatal[i], on_crash);
    signal(SIGPIPE, SIG_IGN);
}

static bool open_quiet_pair(int ends[2], struct vms_error *err)
{
    if (!vms_os_socket_pair(ends))
        return vms_fail_errno(err, "create", "a socket pair");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    return true;
}

static enum vms_palette find_palette(void)
{
    const char *claim = getenv("COLORTERM");
    int colours = tigetnum("colors");
    if (!vms_terminal()->colour || colours < 8)
        return VMS_NO_COLOUR;
    if (vms_text_equal(claim, "truecolor") || vms_text_equal(claim, "24bit") || colours > 256)
        return VMS_TRUE_COLOUR;
    return colours == 256 ? VMS_256_COLOURS : VMS_8_COLOURS;
}

/* Lets curses enter its modes and clear the screen, which it would otherwise do at the next key. */
static void take_terminal(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, TRUE);
    refresh();
    curs_set(0);
    fflush(stdout);
    if (screen.has_mouse)
        send_bytes(MOUSE_ON, strlen(MOUSE_ON));
    vms_canvas_deinit(&screen.painter.shown);
    is_taken = true;
}

static void give_terminal_back(void)
{
    is_taken = false;
    if (screen.has_mouse)
        send_bytes(MOUSE_OFF, strlen(MOUSE_OFF));
    endwin();
}

static bool start_curses(struct vms_error *err)
{
    const char *term = getenv("TERM");
    screen.curses = newterm(NULL, stdout, screen.input);
    if (screen.curses && tigetstr("cup"))
        return true;
    if (screen.curses)
        endwin();
    return vms_fail(err, VMS_ERR_UNSUPPORTED, "set TERM to what the terminal is, such as xterm-256color",
                    "the terminal type \"%s\" is unknown, or cannot move its cursor", term ? term : "");
}

bool vms_screen_open(struct vms_error *err)
{
    if (!isatty(STDOUT_FILENO))
        return vms_fail(err, VMS_ERR_USAGE, "over SSH add -t; `vmclient show` and `top` print to a pipe",
                        "tui needs a terminal, and standard output is not one");
    screen.input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!screen.input)
        return vms_fail_errno(err, "open", "/dev/tty");
    screen.input_fd = fileno(screen.input);
    tcgetattr(screen.input_fd, &screen.original);
    screen.painter.unicode = vms_terminal()->unicode;
    int remarks[2];
    if (!open_quiet_pair(screen.signals, err) || !open_quiet_pair(remarks, err))
        return false;
    catch_signals();
    if (!start_curses(err))
        return false;
    screen.remarks = remarks[0];
    screen.real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(remarks[1], STDERR_FILENO);
    close(remarks[1]);

    screen.painter.palette = find_palette();
    screen.has_mouse = tigetstr("kmous") != NULL;
    vms_buffer_puts(&screen.farewell, screen.has_mouse ? MOUSE_OFF : "");
    static const char *const undo[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    for (size_t i = 0; i < VMS_COUNT(undo); i++)
        vms_put_capability(&screen.farewell, undo[i], 0, 0);
    raw();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    define_key(NULL, KEY_MOUSE);
    define_key(MOUSE_REPORT, KEY_MOUSE_REPORT);
    take_terminal();
    atexit(restore_in_haste);
    return true;
}

void vms_screen_close(void)
{
    give_terminal_back();
    dup2(screen.real_stderr, STDERR_FILENO);
    vms_canvas_deinit(&screen.painter.shown);
}

void vms_screen_obey_signal(void)
{
    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
}

void vms_screen_begin(struct vms_canvas *canvas)
{
    if (should_stop) {
        should_stop = false;
        give_terminal_back();
        signal(SIGTSTP, SIG_DFL);
        kill(0, SIGTSTP);
        catch_signal(SIGTSTP, on_signal);
        was_resized = true;
    }
    if (was_resized) {
        was_resized = false;
        take_terminal();
    }
    vms_canvas_reset(canvas, COLS, LINES, screen.painter.unicode && screen.painter.palette >= VMS_256_COLOURS);
    canvas->smooth = screen.painter.palette == VMS_TRUE_COLOUR;
}

void vms_screen_show(const struct vms_canvas *canvas)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer bytes = {0};
    vms_paint(&screen.painter, canvas, &bytes);
    send_bytes(bytes.data, bytes.size);
}

/* With select, since poll does not work on the terminals of macOS. */
bool vms_screen_wait(int wake_fd, int milliseconds)
{
    const int fds[] = {screen.input_fd, wake_fd, screen.signals[0], screen.remarks};
    fd_set ready;
    FD_ZERO(&ready);
    int highest = 0, waiting = 0;
    for (size_t i = 0; i < VMS_COUNT(fds); i++) {
        FD_SET(fds[i], &ready);
        highest = VMS_MAX(highest, fds[i]);
    }
    struct timeval limit = {milliseconds / 1000, milliseconds % 1000 * 1000};
    bool has_input = select(highest + 1, &ready, NULL, NULL, milliseconds < 0 ? NULL : &limit) > 0 &&
                     FD_ISSET(screen.input_fd, &ready);
    char drained[64];
    while (read(screen.signals[0], drained, sizeof drained) > 0)
        continue;
    bool is_gone = has_input && (ioctl(screen.input_fd, FIONREAD, &waiting) != 0 || !waiting);
    return !ending_signal && !is_gone;
}

/* The rest of a report: "BUTTON;X;Y", then M for a press or m for a release. */
static bool read_mouse(struct vms_event *event)
{
    int numbers[3] = {0}, byte;
    timeout(ESCAPE_DELAY_MS);
    for (size_t at = 0; (byte = getch()) == ';' || (byte >= '0' && byte <= '9');) {
        if (byte == ';')
            at = VMS_MIN(at + 1, 2);
        else
            numbers[at] = VMS_MIN(numbers[at] * 10 + byte - '0', SHRT_MAX);
    }
    nodelay(stdscr, TRUE);
    int button = numbers[0] & ~MOUSE_SHIFTS, x = numbers[1] - 1, y = numbers[2] - 1;
    int key = button == 0                 ? VMS_KEY_CLICK
              : button == MOUSE_MOVED     ? VMS_KEY_DRAG
              : button == MOUSE_WHEEL     ? VMS_KEY_WHEEL_UP
              : button == MOUSE_WHEEL + 1 ? VMS_KEY_WHEEL_DOWN
                                          : 0;
    *event = (struct vms_event){key, x, y, x - screen.mouse_x, y - screen.mouse_y, 0};
    screen.mouse_x = x;
    screen.mouse_y = y;
    return key && byte == 'M';
}

static int translate(int key)
{
    static const int keys[][2] = {
        {KEY_UP, VMS_KEY_UP},         {KEY_DOWN, VMS_KEY_DOWN},
        {KEY_LEFT, VMS_KEY_LEFT},     {KEY_RIGHT, VMS_KEY_RIGHT},
        {KEY_PPAGE, VMS_KEY_PAGE_UP}, {KEY_NPAGE, VMS_KEY_PAGE_DOWN},
        {KEY_HOME, VMS_KEY_HOME},     {KEY_END, VMS_KEY_END},
        {KEY_BTAB, VMS_KEY_BACK_TAB}, {KEY_BACKSPACE, VMS_KEY_BACKSPACE},
        {'\b', VMS_KEY_BACKSPACE},    {KEY_ENTER, VMS_KEY_ENTER},
        {'\n', VMS_KEY_ENTER},
    };
    for (size_t i = 0; i < VMS_COUNT(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key < KEY_MIN ? key : 0;
}

bool vms_screen_next_event(struct vms_event *event)
{
    for (int key; (key = getch()) != ERR;) {
        *event = (struct vms_event){.key = translate(key)};
        if (key == VMS_CONTROL('z') || key == VMS_CONTROL('l'))
            on_signal(key == VMS_CONTROL('z') ? SIGTSTP : SIGWINCH);
        else if (key == KEY_MOUSE_REPORT ? read_mouse(event) : event->key)
            return true;
    }
    return false;
}

bool vms_screen_take_remark(struct vms_buffer *line)
{
    char text[4096];
    ssize_t size = read(screen.remarks, text, sizeof text - 1);
    while (size > 0 && text[size - 1] == '\n')
        size--;
    if (size <= 0)
        return false;
    text[size] = '\0';
    line->size = 0;
    vms_buffer_puts(line, strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text);
    return true;
}
