#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/tui/loop.h"

static bool run(const struct vms_args *args, struct vms_error *err)
{
    if (vms_args_has(args, "json"))
        return vms_fail(err, VMS_ERR_USAGE, "`show`, `top`, `diff` and `regions` print JSON", "tui has no --json");
    VMS_CLIENT(client, args);
    struct vms_tui_settings settings = {.agent = client.remotes.chosen,
                                        .timeout = client.remotes.timeout,
                                        .only_process = vms_args_value(args, "process"),
                                        .wrappers = {client.wrappers.added.items, client.wrappers.added.count, 0}};
    struct vms_app *app = vms_app_create(&settings, err);
    if (!app)
        return false;
    VMS_EACH(snap, &args->words)
        vms_app_open(app, *snap)->from_command_line = true;
    return vms_tui_end(app, vms_tui_show(app, err), err);
}

const struct vms_command vms_client_tui = {
    .name = "tui",
    .arguments = "[SNAP...]",
    .summary = "Explore snapshots and live processes in the terminal",
    .details = "Each SNAP opens in a tab. Without a SNAP, the viewer starts at a list of\n"
               "processes, where you can take snapshots or start a watch. Press ? for the keys.",
    .examples = "vmclient tui\n"
                "vmclient tui before after\n"
                "vmclient tui massif.out.4242 lab:nightly",
    .options = (const struct vms_option[]){VMS_PROCESS_OPTION, VMS_ALLOC_FN_OPTION, {0}},
    .max_words = VMS_ANY_WORDS,
    .run = run,
};
