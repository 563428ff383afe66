#include "common/base/text.h"
#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/output/labels.h"
#include "viewer/output/terminal.h"
#include "viewer/print/processes.h"

#define LONGEST_INTERVAL (UINT64_C(1) << 30)

struct exchange {
    const struct vms_client *client;
    const Vms__AttachProcess *attach; /* NULL for a detach */
    struct vms_remote *remote;
};

static void print_text(const struct exchange *exchange, const Vms__Attachment *outcome)
{
    const Vms__AttachProcess *attach = exchange->attach;
    VMS_AUTO_FREE char *who =
        vms_format("%s (pid %s)", vms_or(outcome->process->name, "?"), vms_id_label(outcome->process->pid).text);
    if (!attach) {
        vms_print_line(VMS_PLAIN, outcome->changed ? "Detached from %s." : "%s is not attached, so nothing changed.",
                       who);
    } else if (!outcome->changed) {
        vms_print_line(VMS_PLAIN, "%s is already recorded, so nothing changed.", who);
    } else {
        vms_print_line(VMS_PLAIN, "Attached to %s. %s from now on %s call stacks, %s%s.", who,
                       attach->sample_interval ? "A sample of the blocks that it allocates"
                                               : "Blocks that it allocates",
                       attach->sample_interval ? "has" : "have", attach->duration_ns ? "for " : "until you detach",
                       attach->duration_ns ? vms_duration_label(attach->duration_ns).text : "");
    }
    if (outcome->note)
        vms_print_line(VMS_PLAIN, "%s", outcome->note);
}

static bool print(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    const struct exchange *exchange = context;
    if (reply->kind_case != VMS__REPLY__KIND_ATTACHMENT)
        return true;
    const Vms__Attachment *outcome = reply->attachment;
    if (!outcome->process)
        return vms_fail(err, VMS_ERR_PROTOCOL, "check that both sides run the same version of vmsnap",
                        "the agent's answer names no process");
    vms_progress_clear();
    if (!exchange->client->json) {
        print_text(exchange, outcome);
        return true;
    }
    json_t *row = vms_process_json(outcome->process, exchange->remote->name);
    json_object_set_new(row, "changed", json_boolean(outcome->changed));
    vms_json_text(row, "note", outcome->note);
    vms_json_print(row);
    return true;
}

static bool ask(struct vms_client *client, const Vms__Request *request, struct vms_error *err)
{
    struct exchange exchange = {client, request->kind_case == VMS__REQUEST__KIND_ATTACH ? request->attach : NULL, NULL};
    return vms_remotes_connect(&client->remotes, NULL, &exchange.remote, err) &&
           vms_remote_call(exchange.remote, request, &(struct vms_reply_handler){print, &exchange, NULL}, err);
}

static bool parse_plan(const struct vms_args *args, Vms__AttachProcess *attach, struct vms_error *err)
{
    attach->has_sample_interval = vms_args_has(args, "sample");
    attach->has_duration_ns = vms_args_has(args, "for");
    if (!vms_args_size(args, "sample", &attach->sample_interval, err) ||
        !vms_args_duration(args, "for", &attach->duration_ns, err))
        return false;
    if (attach->has_sample_interval && (!attach->sample_interval || attach->sample_interval > LONGEST_INTERVAL))
        return vms_fail(err, VMS_ERR_USAGE, "512K suits most programs", "--sample takes a size from 1 byte to 1G");
    return !attach->has_duration_ns || attach->duration_ns ||
           vms_fail(err, VMS_ERR_USAGE, "leave it out to record until you detach", "--for takes a time above 0");
}

static bool run_attach(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ProcessSelector selector;
    Vms__AttachProcess attach = VMS__ATTACH_PROCESS__INIT;
    attach.selector = &selector;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_ATTACH;
    request.attach = &attach;
    return vms_client_selector(&client, &selector, err) && parse_plan(args, &attach, err) &&
           ask(&client, &request, err);
}

static bool run_detach(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    Vms__ProcessSelector selector;
    Vms__DetachProcess detach = VMS__DETACH_PROCESS__INIT;
    detach.selector = &selector;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_DETACH;
    request.detach = &detach;
    return vms_client_selector(&client, &selector, err) && ask(&client, &request, err);
}

const struct vms_command vms_client_attach = {
    .name = "attach",
    .arguments = "PROCESS [--sample SIZE] [--for TIME]",
    .summary = "Start recording a process that is already running (experimental)",
    .details = "Its new blocks then have call stacks in every snapshot, as do those of the\n"
               "children that it forks. Over the network this needs the attach permission.",
    .examples = "vmclient attach redis-server\n"
                "vmclient attach 4242 --sample 512K --for 10m",
    .options =
        (const struct vms_option[]){
            VMS_BY_NAME_OPTION,
            VMS_BY_PID_OPTION,
            {"sample", "SIZE", "record about one block for each SIZE that it allocates", 0},
            {"for", "TIME", "detach after TIME", 0},
            {0},
        },
    .max_words = 1,
    .run = run_attach,
};

const struct vms_command vms_client_detach = {
    .name = "detach",
    .arguments = "PROCESS",
    .summary = "End a recording that attach started",
    .details = "The process gets the recording's memory back. Stored snapshots stay.",
    .examples = "vmclient detach redis-server",
    .options = (const struct vms_option[]){VMS_BY_NAME_OPTION, VMS_BY_PID_OPTION, {0}},
    .max_words = 1,
    .run = run_detach,
};
