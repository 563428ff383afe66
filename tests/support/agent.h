/* A real daemon on loopback, paired with the test's client. */
#pragma once

#include "common/net/connection.h"
#include "tests/support/process.h"

struct vms_test_agent {
    const char *name, *state, *address, *fingerprint;
    struct vms_test_process *process;
};

/* Starts a daemon, allows the client in $VMSNAP_HOME as "dev", and makes the daemon its default agent. `option` is one
 * further argument for the daemon, such as "--quota=1M", or NULL. */
struct vms_test_agent vms_test_agent_start(const char *name, const char *option);
/* Starts it again, once it has been stopped, and tells the client its new port. */
void vms_test_agent_restart(struct vms_test_agent *agent, const char *option);
/* Makes the client in this folder the current one, and introduces the agent to it. Returns its fingerprint. */
const char *vms_test_become_client(const struct vms_test_agent *agent, const char *folder);
/* `right` is "--contents", "--read-only" or NULL. */
void vms_test_agent_allow(const struct vms_test_agent *agent, const char *fingerprint, const char *name,
                          const char *right);
/* A greeted connection as the current client, for speaking the protocol directly. */
struct vms_connection *vms_test_agent_connect(const struct vms_test_agent *agent);
/* The same before the greeting. */
struct vms_connection *vms_test_agent_dial(const struct vms_test_agent *agent);
