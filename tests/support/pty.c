#include "tests/support/pty.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "common/base/file.h"
#include "common/base/spawn.h"
#include "tests/support/suite.h"

struct vms_test_result vms_test_run_on_terminal(unsigned short columns, const char *input, const char *const *argv)
{
    struct vms_error err = {0};
    VMS_AUTO_CLOSE int ours = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(ours >= 0 && fcntl(ours, F_SETFD, FD_CLOEXEC) == 0 && grantpt(ours) == 0 && unlockpt(ours) == 0);
    int theirs = open(ptsname(ours), O_RDWR | O_NOCTTY | O_CLOEXEC);
    ck_assert_int_eq(ioctl(theirs, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = columns}), 0);
    ASSERT_OK(vms_write_all(ours, input, strlen(input), "the terminal", &err));
    pid_t pid = 0;
    struct vms_spawn spawn = {.path = argv[0], .argv = argv, .fds = {theirs, theirs, theirs, VMS_SPAWN_NULL}};
    ASSERT_OK(vms_spawn(&spawn, &pid, &err));
    vms_close(&theirs);

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer shown = {0};
    char chunk[4096];
    for (ssize_t got; (got = read(ours, chunk, sizeof chunk)) > 0;)
        for (ssize_t i = 0; i < got; i++)
            vms_buffer_append(&shown, &chunk[i], chunk[i] != '\r');
    return (struct vms_test_result){vms_wait(pid), FORMAT("%s", vms_buffer_text(&shown)), FORMAT("%s", "")};
}
