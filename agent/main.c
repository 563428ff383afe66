#include "agent/commands/commands.h"
#include "agent/commands/run.h"

static const struct vms_option options[] = {
    {"state", "DIR", "keep keys and the store here, not in $VMSNAP_HOME or the default folder", 0},
    {0},
};

static const struct vms_command *const commands[] = {
    &vms_command_serve,  &vms_command_run,       &vms_command_allow,         &vms_command_allowed,
    &vms_command_revoke, &vms_command_agent_key, &vms_command_doctor,        &vms_command_embedded,
    &vms_command_worker, &vms_command_keeper,    &vms_command_attach_keeper, NULL,
};

static const struct vms_program program = {
    .name = "vmagent",
    .summary = "Serves snapshots of this machine's processes to vmclient.",
    .examples = "vmagent allow SHA256:... --name dev && vmagent\n"
                "vmagent run -- redis-server",
    .options = options,
    .commands = commands,
    .default_command = &vms_command_serve,
    .complete = vms_agent_complete,
};

int main(int argc, char **argv)
{
    (void)argc;
    return vms_program_main(&program, argv);
}
