#include "common/cli/program.h"

static const struct vms_option options[] = {
    {"state", "DIR", "keep keys and the store here, not in $VMSNAP_HOME or the default folder", 0},
    {0},
};

static const struct vms_command *const commands[] = {
    NULL,
};

static const struct vms_program program = {
    .name = "vmagent",
    .summary = "Serves snapshots of this machine's processes to vmclient.",
    .options = options,
    .commands = commands,
};

int main(int argc, char **argv)
{
    (void)argc;
    return vms_program_main(&program, argv);
}
