/* The viewer in tmux with a real agent and a real process, and the ways out of it. */
#include <signal.h>
#include <sys/stat.h>

#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"
#include "tests/support/tmux.h"

#define A_FILE VMS_SOURCE_DIR "/tests/fixtures/apple/vmmap.txt"

static struct vms_test_holder start_at_the_holder(void)
{
    struct vms_test_holder holder = vms_test_holder_start(true, 0);
    vms_test_tmux_start(120, 30, "$VMCLIENT tui");
    SHOWS("FOOTPRINT");
    PRESS(holder.pid);
    SHOWS(FORMAT("Filter  %s", holder.pid), FORMAT("%s %.19s", holder.pid, holder.name));
    return holder;
}

START_TEST(snapshots_are_taken_compared_downloaded_and_deleted)
{
    struct vms_test_holder holder = start_at_the_holder();
    PRESS("Enter", "not a name", "Enter");
    SHOWS("not a valid snapshot name");
    PRESS("Enter", "first", "Enter");
    SHOWS("Stored as local:first", FORMAT("(pid %s)", holder.pid), "hold_small");
    PRESS("t", "second", "Tab", "Enter");
    SHOWS("Stored as local:second", "hold_small");
    PRESS("B");
    SHOWS("The baseline is local:first", "+0 B");
    ck_assert(json_is_true(vms_test_at(CLIENT_JSON("show", "second"), "0.with_contents")));

    PRESS("s");
    SHOWS("2 second", "1 first", "HEAP");
    TMUX("resize-window", "-x", "80", "-y", "24");
    HIDES("HEAP");
    SHOWS("FOOTPRINT");
    PRESS("j", "d", "Enter");
    SHOWS("Wrote 1 snapshot to first.vmsnap");
    ck_assert_str_eq(vms_test_text(CLIENT_JSON("show", "./first.vmsnap"), "0.name"), "first");
    PRESS("d", "Enter");
    SHOWS("first.vmsnap is there already");
    PRESS("D", "n", "k", "D", "y");
    SHOWS("Deleted 1 snapshot");
    HIDES("2 second");
    ck_assert_uint_eq(json_array_size(CLIENT_JSON("list")), 1);
    PRESS("Enter");
    SHOWS("hold_small");
    PRESS("q");
    vms_test_tmux_finish(0);
}
END_TEST

START_TEST(a_watch_updates_the_views_and_outlives_a_lost_agent)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    start_at_the_holder();
    PRESS("C-e", "100ms", "Enter", "C-w", "live", "Enter");
    SHOWS("● watching every 100ms", "highest total", "hold_small");
    vms_test_finish(agent.process, SIGTERM);
    SHOWS("Lost lab; trying again");
    vms_test_agent_restart(&agent, NULL);
    PRESS("r");
    SHOWS("● watching every 100ms");
    HIDES("Lost lab");
    vms_test_finish(agent.process, SIGKILL);
    SHOWS("Lost lab; trying again");
    vms_test_agent_restart(&agent, NULL);
    size_t stored = json_array_size(CLIENT_JSON("list"));
    PRESS("r");
    HIDES("Lost lab");
    PRESS("i", "1h", "Enter");
    SHOWS("watching every 1h");
    while (!strstr(RUN_OK(VMCLIENT, "watches"), "1h") || json_array_size(CLIENT_JSON("list")) == stored)
        vms_sleep_ns(20 * VMS_MILLISECOND);
    PRESS("w");
    SHOWS("watch stopped");
    while (json_array_size(CLIENT_JSON("watches")))
        vms_sleep_ns(50 * VMS_MILLISECOND);
    PRESS("q");
    vms_test_tmux_finish(0);
}
END_TEST

START_TEST(keys_work_while_an_agent_or_a_file_hangs_and_escape_cancels)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    kill(agent.process->pid, SIGSTOP);
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    vms_test_tmux_start(80, 24, "$VMCLIENT tui");
    SHOWS("Asking lab", "Esc cancels");
    PRESS("abc");
    SHOWS("Filter  abc");
    PRESS("Escape");
    SHOWS("Cancelled");
    PRESS("C-o", "./pipe", "Enter");
    SHOWS("Opening pipe");
    PRESS("Escape");
    SHOWS("r tries again");
    PRESS("q");
    vms_test_tmux_finish(0);
}
END_TEST

START_TEST(a_trace_is_animated_paused_stopped_played_and_saved)
{
    SKIP_UNLESS(RUN("sh", "-c", "command -v valgrind").status == 0, "there is no valgrind");
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    vms_test_tmux_start(120, 30,
                        "$VMCLIENT trace -o saved.vmsnap -- sh -c 'echo its own words; : >ready; read -r line <pipe'");
    SHOWS("● tracing", "By access");
    PRESS("Space");
    SHOWS("○ paused");
    PRESS("Space");
    while (access("ready", F_OK) != 0)
        vms_sleep_ns(10 * VMS_MILLISECOND);
    ASSERT_LACKS(SHOWS("● tracing", " in ■ "), "its own words");
    PRESS("S");
    SHOWS("sh has ended");
    PRESS("<");
    SHOWS("@0/", "By access");
    PRESS("q");
    ASSERT_CONTAINS(vms_test_tmux_finish(0), "its own words");
    ck_assert_uint_gt(json_array_size(CLIENT_JSON("show", "./saved.vmsnap")), 1);
}
END_TEST

static pid_t start_on_a_file(void)
{
    vms_test_tmux_start(80, 24, "ulimit -c 0; sh -c 'echo $$ >pid; exec $VMCLIENT tui " A_FILE "'");
    SHOWS("Footprint");
    return (pid_t)strtol(vms_test_read_file("pid", NULL), NULL, 10);
}

START_TEST(every_way_out_restores_the_terminal)
{
    static const int signals[] = {SIGTERM, SIGHUP, SIGABRT};
    for (size_t i = 0; i < VMS_COUNT(signals); i++) {
        kill(start_on_a_file(), signals[i]);
        vms_test_tmux_finish(128 + signals[i]);
    }
    start_on_a_file();
    PRESS("C-c");
    vms_test_tmux_finish(0);
    vms_test_tmux_start(80, 24, "$VMCLIENT tui ./absent");
    ASSERT_CONTAINS(vms_test_tmux_finish(1), "cannot open ./absent");
    vms_test_tmux_start(80, 24, "TERM=dumb $VMCLIENT tui");
    ASSERT_CONTAINS(vms_test_tmux_finish(1), "set TERM");
    ASSERT_CONTAINS(RUN_FAILS(2, VMCLIENT, "tui"), "needs a terminal");
}
END_TEST

START_TEST(it_can_be_suspended_and_read_from_a_pipe)
{
    vms_test_tmux_start(80, 24, "set -m; cat " A_FILE " | $VMCLIENT tui /dev/stdin; echo stopped; read -r line; fg");
    SHOWS("Footprint");
    PRESS("C-z");
    ASSERT_LACKS(SHOWS("stopped"), "Footprint");
    PRESS("Enter");
    SHOWS("Footprint");
    PRESS("q");
    vms_test_tmux_finish(0);
}
END_TEST

VMS_SUITE(snapshots_are_taken_compared_downloaded_and_deleted, a_watch_updates_the_views_and_outlives_a_lost_agent,
          keys_work_while_an_agent_or_a_file_hangs_and_escape_cancels,
          a_trace_is_animated_paused_stopped_played_and_saved, every_way_out_restores_the_terminal,
          it_can_be_suspended_and_read_from_a_pipe)
