#include "tests/support/tmux.h"

#include "common/base/units.h"
#include "tests/support/suite.h"

void vms_test_tmux_start(int columns, int rows, const char *line)
{
    static bool has_server;
    if (has_server) {
        TMUX("kill-session");
    } else {
        const char *settings =
            "set -g status off\nset -g default-terminal screen-256color\nset -g default-shell /bin/sh\n";
        vms_test_write_file("tmux.conf", settings, strlen(settings));
        setenv("VMCLIENT", VMCLIENT, 1);
        setenv("LC_ALL", access("/usr/lib/locale/C.utf8", F_OK) == 0 ? "C.UTF-8" : "en_US.UTF-8", 1);
        setenv("TZ", "UTC", 1);
        unsetenv("COLORTERM");
        unsetenv("TMUX");
        START("tmux", "-D", "-u", "-S", "tmux.sock", "-f", "tmux.conf");
        while (RUN("tmux", "-N", "-S", "tmux.sock", "list-buffers").status)
            vms_sleep_ns(2 * VMS_MILLISECOND);
        has_server = true;
    }
    TMUX("new-session", "-d", "-x", FORMAT("%d", columns), "-y", FORMAT("%d", rows),
         FORMAT("modes=$(stty -g); %s; echo status $?; [ \"$modes\" = \"$(stty -g)\" ] && echo restored; echo ended; "
                "exec cat",
                line));
}

void vms_test_tmux_click(int button, const char *text)
{
    const char *screen = SHOWS(text);
    int column = 1, row = 1;
    for (const char *at = screen, *end = strstr(screen, text); at < end; at++) {
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
        row += *at == '\n';
    }
    TMUX("send-keys", "-l", FORMAT("\033[<%d;%d;%dM\033[<%d;%d;%dm", button, column, row, button, column, row));
}

char *vms_test_tmux_await(const char *const *texts, bool wanted, int line)
{
    uint64_t deadline = vms_monotonic_ns() + 40 * VMS_SECOND;
    for (uint64_t pause = VMS_MILLISECOND;; pause = VMS_MIN(2 * pause, 100 * VMS_MILLISECOND)) {
        vms_sleep_ns(pause);
        char *screen = TMUX("capture-pane", "-p");
        const char *const *text = texts;
        while (*text && (strstr(screen, *text) != NULL) == wanted)
            text++;
        if (!*text)
            return screen;
        if (vms_monotonic_ns() > deadline || (strstr(screen, "\nended\n") && wanted)) {
            fputs(screen, stderr);
            ck_abort_msg("line %d: \"%s\" never %s", line, *text, wanted ? "came" : "went");
        }
    }
}

char *vms_test_tmux_finish(int status)
{
    char *screen = SHOWS(FORMAT("status %d\n", status), "restored", "ended");
    ck_assert_str_eq(TMUX("display-message", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"), "0 0 1\n");
    return screen;
}
