/* Searches for leaks in a program that streams through pipes and sockets, which aborts if a call comes back short or a
 * byte is lost or repeated. */
#include <signal.h>

#include "tests/support/agent.h"
#include "tests/support/children.h"
#include "tests/support/linux/stopping.h"
#include "tests/support/seeded.h"

enum victim { AGENT, CLIENT, BROKER, WORKER, VICTIMS };

static unsigned long searches(void)
{
    return vms_test_rounds("VMSNAP_SEARCHES", 60);
}

static struct vms_test_process *start_streams(void)
{
    vms_test_forgo_system_debug_files();
    return vms_test_ready(START(TARGET("linux/streams"), "flowing"));
}

static struct vms_test_process *start_search(const struct vms_test_process *program)
{
    WAIT_UNTIL(*vms_test_status_of((uint64_t)program->pid, "TracerPid") == '0');
    ck_assert_msg(*vms_test_status_of((uint64_t)program->pid, "State") != 'Z', "%s",
                  vms_test_read_file(program->err_path, NULL));
    return START(VMCLIENT, "take", FORMAT("%d", program->pid), "--find-leaks", "--no-store");
}

static void search(const struct vms_test_process *program)
{
    ASSERT_CONTAINS(vms_test_finish(start_search(program), 0).out, "none found");
}

START_TEST(searches_change_no_transfer)
{
    struct vms_test_process *program = start_streams();
    for (unsigned long i = 0; i < searches(); i++)
        search(program);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

/* The agent, the client and the worker get SIGKILL. A broker gets SIGTERM, as from its agent or a service manager. */
START_TEST(nor_do_searches_that_are_killed)
{
    struct vms_test_process *program = start_streams();
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    uint64_t seed = 3, began = vms_monotonic_ns();
    search(program);
    double duration = (double)(vms_monotonic_ns() - began);
    for (unsigned long i = 0; i < searches(); i++) {
        enum victim victim = vms_test_below(&seed, VICTIMS);
        struct vms_test_process *client = start_search(program);
        vms_sleep_ns((uint64_t)(vms_test_random(&seed) * duration));
        pid_t broker = victim >= BROKER ? vms_test_child_of(agent.process->pid) : 0;
        pid_t worker = broker && victim == WORKER ? vms_test_child_of(broker) : 0;
        if (worker)
            kill(worker, SIGKILL);
        if (broker && victim == BROKER)
            kill(broker, SIGTERM);
        if (victim == AGENT)
            vms_test_finish(agent.process, SIGKILL);
        vms_test_finish(client, victim >= BROKER ? 0 : SIGKILL);
        if (victim == AGENT)
            vms_test_agent_restart(&agent, NULL);
    }
    search(program);
    ck_assert_int_eq(vms_test_finish(program, 0).status, 0);
}
END_TEST

VMS_SUITE(searches_change_no_transfer, nor_do_searches_that_are_killed)
