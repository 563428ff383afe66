/* What only shows when the whole machine is changed: a step of the clock, and hugetlb pages. These tests run only as
 * root in the emulated machine of `make test-yama`. */
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/text.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/recording.h"

#define SHARER TARGET("linux/sharer")
#define NEED_OWN_MACHINE() \
    SKIP_UNLESS(getenv("VMSNAP_DISPOSABLE_MACHINE") && geteuid() == 0, "it changes the machine: run `make test-yama`")

enum { DAY = 24 * 60 * 60, MIB = 1 << 20 };

static void step_clock(time_t seconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += seconds;
    ck_assert_int_eq(clock_settime(CLOCK_REALTIME, &now), 0);
}

/* It fails once the watch has ended. */
static void await_more_points(void)
{
    uint64_t before = vms_test_number(CLIENT_JSON("watches"), "0.points");
    WAIT_UNTIL(vms_test_number(CLIENT_JSON("watches"), "0.points") >= before + 2);
}

START_TEST(a_step_of_the_clock_ends_no_watch_and_changes_no_rate)
{
    NEED_OWN_MACHINE();
    vms_test_forgo_system_debug_files();
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(true, 1);
    RUN_OK(VMCLIENT, "watch", holder.pid, "--tree", "--name", "w", "--every", "200ms", "--for", "1h", "--detach");
    step_clock(DAY);
    await_more_points();
    vms_test_finish(agent.process, SIGKILL);
    vms_test_agent_restart(&agent, NULL);
    await_more_points();
    const char *heading = strtok(RUN_OK(VMCLIENT, "growth", "w"), "\n");
    ASSERT_CONTAINS(heading, "@0 to ");
    ck_assert_msg(!strpbrk(strstr(heading, " snapshots over ") + strlen(" snapshots over "), "hd"), "%s", heading);
    step_clock(-DAY);
    await_more_points();
    vms_test_finish(holder.process, 0);
    vms_test_await(agent.process, "has exited");
}
END_TEST

START_TEST(a_step_back_does_not_hold_up_a_sample)
{
    NEED_OWN_MACHINE();
    vms_test_forgo_system_debug_files();
    struct vms_test_holder holder = vms_test_holder_start(true, 1);
    struct vms_test_process *client = START(VMCLIENT, "sample", holder.pid, "--duration", "5s", "--every", "500ms");
    WAIT_UNTIL(!strstr(vms_test_read_file(FORMAT("/proc/%s/status", holder.pid), NULL), "TracerPid:\t0\n"));
    for (int i = 0; i < 3; i++) { /* so that one comes between two samples */
        step_clock(-DAY);
        vms_sleep_ns(300 * VMS_MILLISECOND);
    }
    ck_assert_int_eq(vms_test_finish(client, 0).status, 0);
    step_clock((time_t)3 * DAY);
}
END_TEST

static void assert_pool_is(const char *part, struct vms_test_process *program)
{
    vms_test_await(program, "ready");
    json_t *taken = vms_test_at(CLIENT_JSON("take", FORMAT("%d", program->pid), "--no-store"), "0");
    VMS_AUTO_FREE char *parts = json_dumps(vms_test_at(taken, "footprint_parts"), 0);
    ck_assert_uint_gt(vms_test_number(taken, "footprint"), 32 * MIB);
    ck_assert_msg(vms_test_number(taken, FORMAT("footprint_parts.%s", part)) >= 32 * MIB, "not %s: %s", part, parts);
    ck_assert_msg(vms_text_equal(part, "unexplained") || vms_test_number(taken, "footprint_parts.unexplained") < MIB,
                  "%s", parts);
    vms_test_finish(program, 0);
}

START_TEST(hugetlb_pages_have_their_place_in_the_footprint)
{
    NEED_OWN_MACHINE();
    vms_test_forgo_system_debug_files();
    vms_test_write_file("/proc/sys/vm/nr_hugepages", "128", 3);
    assert_pool_is("mappings", START(VMAGENT, "run", SHARER, "huge", "anonymous", "private"));
    assert_pool_is("shared", START(SHARER, "huge", "anonymous", "shared"));
    assert_pool_is("shared", START(SHARER, "huge", "sysv", "shared"));
    assert_pool_is("shared", START(SHARER, "huge", "memfd", "shared"));
    assert_pool_is("heap", START("env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=2", VMAGENT, "run", SHARER, "heap"));
    assert_pool_is("heap", START("env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=2", SHARER, "heap"));
    ck_assert(mkdir("huge", 0700) == 0 && mount("none", "huge", "hugetlbfs", 0, NULL) == 0);
    assert_pool_is("files", START(SHARER, "huge", "huge/private", "private"));
    assert_pool_is("shared", START(SHARER, "huge", "huge/shared", "shared"));
    ck_assert_int_eq(umount("huge"), 0);
}
END_TEST

VMS_SUITE(a_step_of_the_clock_ends_no_watch_and_changes_no_rate, a_step_back_does_not_hold_up_a_sample,
          hugetlb_pages_have_their_place_in_the_footprint)
