#include "viewer/commands/commands.h"
#include "viewer/commands/completion.h"
#include "viewer/output/json.h"

static struct vms_command export_command;

static const struct vms_command *const commands[] = {
    &vms_client_why,      &vms_client_ps,       &vms_client_info,   &vms_client_take,
    &vms_client_watch,    &vms_client_watches,  &vms_client_attach, &vms_client_detach,
    &vms_client_show,     &vms_client_top,      &vms_client_diff,   &vms_client_growth,
    &vms_client_leaks,    &vms_client_sample,   &vms_client_trace,  &vms_client_regions,
    &vms_client_blocks,   &vms_client_tui,      &vms_client_report, &export_command,
    &vms_client_list,     &vms_client_download, &vms_client_delete, &vms_client_prune,
    &vms_client_exporter, &vms_client_agents,   &vms_client_key,    NULL,
};

static const struct vms_option options[] = {
    {"agent", "NAME", "the agent to ask, or several: a,b or 'mac-*' or all", 0},
    {"timeout", "TIME", "give up on a silent agent after TIME (default 30s)", 0},
    {"json", NULL, "print one JSON object per line, with exact figures", 0},
    {"symbols", "PATH", "name frames from a dSYM, debug file or folder", 0},
    {0},
};

static const struct vms_program program = {
    .name = "vmclient",
    .summary = "Shows where the memory of a process went, on this machine or another.",
    .details = "PROCESS is a name or a pid. SNAP is a snapshot: a file, or one that an agent\n"
               "stores, written as [AGENT:]ID or [AGENT:][OWNER/]NAME. Snapshots that share a\n"
               "name or a file are a series, and SNAP@0, SNAP@-1 and SNAP@peak pick its first,\n"
               "its newest and its largest.\n"
               "Without --agent, a command goes to $VMSNAP_AGENT, then to your default agent,\n"
               "and otherwise inspects this machine.\n"
               "The exit status is 0 on success, 1 on failure, 2 for wrong usage, and 3 if a\n"
               "figure is over the budget that --fail-over sets.",
    .examples = "vmclient ps redis\n"
                "vmclient take redis-server --name before\n"
                "vmclient top before\n"
                "vmclient agents add lab lab.example.com --default",
    .options = options,
    .commands = commands,
    .report_json = vms_json_report_error,
    .complete = vms_client_complete,
};

int main(int argc, char **argv)
{
    (void)argc;
    export_command = vms_client_export_command();
    return vms_program_main(&program, argv);
}
