#include "common/cli/program.h"

static const struct vms_command *const commands[] = {
    NULL,
};

static const struct vms_program program = {
    .name = "vmclient",
    .summary = "Shows where the memory of a process went, on this machine or another.",
    .commands = commands,
};

int main(int argc, char **argv)
{
    (void)argc;
    return vms_program_main(&program, argv);
}
