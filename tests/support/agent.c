#include "tests/support/agent.h"

#include "tests/support/dial.h"
#include "tests/support/suite.h"

static const char *first_line(char *text)
{
    text[strcspn(text, "\n")] = '\0';
    return text;
}

static void launch(struct vms_test_agent *agent, const char *option)
{
    agent->process = START(VMAGENT, "--state", agent->state, "--listen", "127.0.0.1:0", option);
    agent->address = vms_test_await(agent->process, "listening on ");
}

static void introduce(const struct vms_test_agent *agent)
{
    RUN_OK(VMCLIENT, "agents", "add", agent->name, agent->address, "--fingerprint", agent->fingerprint, "--default");
}

struct vms_test_agent vms_test_agent_start(const char *name, const char *option)
{
    struct vms_test_agent agent = {.name = name, .state = vms_test_path(FORMAT("%s-state", name))};
    agent.fingerprint = first_line(RUN_OK(VMAGENT, "key", "--state", agent.state));
    launch(&agent, option);
    vms_test_agent_allow(&agent, first_line(RUN_OK(VMCLIENT, "key")), "dev", NULL);
    introduce(&agent);
    return agent;
}

void vms_test_agent_restart(struct vms_test_agent *agent, const char *option)
{
    launch(agent, option);
    RUN_OK(VMCLIENT, "agents", "remove", agent->name);
    introduce(agent);
}

const char *vms_test_become_client(const struct vms_test_agent *agent, const char *folder)
{
    char *home = vms_test_path(folder);
    bool is_new = access(home, F_OK) != 0;
    setenv("VMSNAP_HOME", home, 1);
    if (is_new)
        introduce(agent);
    return first_line(RUN_OK(VMCLIENT, "key"));
}

void vms_test_agent_allow(const struct vms_test_agent *agent, const char *fingerprint, const char *name,
                          const char *right)
{
    RUN_OK(VMAGENT, "allow", fingerprint, "--state", agent->state, "--name", name, right);
}

struct vms_connection *vms_test_agent_dial(const struct vms_test_agent *agent)
{
    struct vms_error err = {0};
    struct vms_address address;
    struct vms_fingerprint expected;
    struct vms_connection *connection;
    VMS_SCOPED(vms_identity_release) struct vms_identity *identity = NULL;
    ASSERT_OK(vms_address_parse(agent->address, &address, &err));
    ASSERT_OK(vms_fingerprint_parse(agent->fingerprint, &expected, &err));
    ASSERT_OK(vms_identity_load(getenv("VMSNAP_HOME"), VMS_CLIENT_KEY_FILE, &identity, &err));
    ASSERT_OK(vms_connection_dial(&address, identity, &expected, &connection, &err));
    return connection;
}

struct vms_connection *vms_test_agent_connect(const struct vms_test_agent *agent)
{
    struct vms_error err = {0};
    struct vms_connection *connection = vms_test_agent_dial(agent);
    Vms__Hello *hello;
    ASSERT_OK(vms_connection_greet(connection, &vms_test_arena, &hello, &err));
    return connection;
}
