#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/base/text.h"
#include "viewer/commands/agents/agent_list.h"
#include "viewer/commands/commands.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/remote/ssh.h"

static void print_json(const struct vms_known_agent *agent, const char *default_name)
{
    vms_json_print(vms_known_agent_json(agent, default_name));
}

static bool list(struct vms_client *client, struct vms_known_agents *known, struct vms_error *err)
{
    (void)known;
    return vms_print_agent_list(client, !vms_args_has(client->args, "offline"), err);
}

static bool ask_to_trust(struct vms_client *client, struct vms_known_agent *agent, struct vms_error *err)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return vms_fail(err, VMS_ERR_FAILED, "run `vmagent key` on that machine, and pass the result as --fingerprint",
                        "the agent's key is not given, and there is no terminal to confirm it on");
    if (!vms_remotes_probe(&client->remotes, agent, err))
        return false;
    fprintf(stderr, "The agent's key is %s\nDoes `vmagent key` print the same on that machine? [y/N] ",
            agent->fingerprint.text);
    char answer[16];
    if (fgets(answer, sizeof answer, stdin) && (!strcasecmp(answer, "y\n") || !strcasecmp(answer, "yes\n")))
        return true;
    return vms_fail(err, VMS_ERR_FAILED, "compare the key with what `vmagent key` prints on that machine",
                    "the agent was not added");
}

static bool parse_agent(struct vms_client *client, struct vms_known_agent *agent, struct vms_error *err)
{
    const char *address = client->args->words.items[2], *fingerprint = vms_args_value(client->args, "fingerprint");
    agent->name = client->args->words.items[1];
    agent->via = vms_args_value(client->args, "via");
    if (!vms_check_name("agent", agent->name, err) || (agent->via && !vms_ssh_check_destination(agent->via, err)) ||
        !vms_address_parse(address, &agent->address, err))
        return false;
    if (!strcmp(agent->name, VMS_LOCAL_AGENT) || !strcmp(agent->name, "all"))
        return vms_fail(err, VMS_ERR_USAGE, "choose another name", "the name \"%s\" is reserved", agent->name);
    if (!*agent->address.host || !agent->address.port)
        return vms_fail(err, VMS_ERR_USAGE, "write HOST or HOST:PORT", "\"%s\" is not an agent's address", address);
    if (fingerprint)
        return vms_fingerprint_parse(fingerprint, &agent->fingerprint, err);
    return ask_to_trust(client, agent, err) || vms_blame_agent(agent->name, err);
}

static bool add(struct vms_client *client, struct vms_known_agents *known, struct vms_error *err)
{
    struct vms_known_agent agent = {0};
    if (!parse_agent(client, &agent, err) || !vms_known_agents_edit(known, client->remotes.folder, err))
        return false;
    struct vms_known_agent *old = vms_known_agents_find(known, agent.name, NULL);
    if (old && strcmp(old->fingerprint.text, agent.fingerprint.text) != 0 && !vms_args_has(client->args, "replace"))
        return vms_fail(err, VMS_ERR_KEY_MISMATCH,
                        "choose another name, or add --replace if its key has really changed",
                        "\"%s\" is known already, with the key %s", agent.name, old->fingerprint.text);
    if (old)
        *old = agent;
    else
        vms_vec_push(&known->list, agent);
    if (vms_args_has(client->args, "default"))
        known->default_name = agent.name;
    const struct vms_identity *identity = vms_remotes_identity(&client->remotes, err);
    if (!identity || !vms_known_agents_save(known, err))
        return false;
    if (client->json) {
        print_json(&agent, known->default_name);
        return true;
    }
    printf("%s %s%s. To admit this client, run on that machine:\n  vmagent allow %s --name WHO\n",
           old ? "Updated" : "Added", agent.name,
           vms_text_equal(known->default_name, agent.name) ? ", the default" : "",
           vms_identity_fingerprint(identity)->text);
    return true;
}

static bool remove_agent(struct vms_client *client, struct vms_known_agents *known, struct vms_error *err)
{
    const char *name = client->args->words.items[1];
    if (!strcmp(name, VMS_LOCAL_AGENT))
        return vms_fail(err, VMS_ERR_USAGE, "`vmclient agents default NAME` makes another the default",
                        "the local agent is built in");
    if (!vms_known_agents_edit(known, client->remotes.folder, err))
        return false;
    struct vms_known_agent *agent = vms_known_agents_find(known, name, err);
    if (!agent)
        return false;
    struct vms_known_agent removed = *agent;
    memmove(agent, agent + 1, (size_t)(known->list.items + --known->list.count - agent) * sizeof *agent);
    bool was_default = vms_text_equal(known->default_name, name);
    if (was_default)
        known->default_name = NULL;
    if (!vms_known_agents_save(known, err))
        return false;
    if (client->json)
        print_json(&removed, known->default_name);
    else
        vms_print_line(VMS_PLAIN, "Removed %s.%s", name, was_default ? " The default is now " VMS_LOCAL_AGENT "." : "");
    return true;
}

static bool set_default(struct vms_client *client, struct vms_known_agents *known, struct vms_error *err)
{
    const char *name = client->args->words.items[1];
    bool is_local = !strcmp(name, VMS_LOCAL_AGENT);
    if (!vms_known_agents_edit(known, client->remotes.folder, err))
        return false;
    const struct vms_known_agent *agent = is_local ? NULL : vms_known_agents_find(known, name, err);
    known->default_name = is_local ? NULL : name;
    if ((!is_local && !agent) || !vms_known_agents_save(known, err))
        return false;
    if (client->json)
        print_json(agent, known->default_name);
    else
        vms_print_line(VMS_PLAIN, "The default is now %s.", name);
    return true;
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    static const struct {
        const char *verb, *arguments;
        size_t words;
        bool (*run)(struct vms_client *client, struct vms_known_agents *known, struct vms_error *err);
    } actions[] = {
        {"list", "nothing more", 1, list},
        {"add", "NAME HOST[:PORT]", 3, add},
        {"remove", "NAME", 2, remove_agent},
        {"default", "NAME", 2, set_default},
    };
    VMS_CLIENT(client, args);
    VMS_SCOPED(vms_known_agents_deinit) struct vms_known_agents known = VMS_KNOWN_AGENTS_INIT;
    const char *verb = args->words.count ? args->words.items[0] : "list";
    if (strcmp(verb, "add") != 0 && (vms_args_has(args, "fingerprint") || vms_args_has(args, "default") ||
                                     vms_args_has(args, "replace") || vms_args_has(args, "via")))
        return vms_fail(err, VMS_ERR_USAGE, "", "only `agents add` takes that option");
    for (size_t i = 0; i < VMS_COUNT(actions); i++) {
        if (strcmp(verb, actions[i].verb) != 0)
            continue;
        if (args->words.count && args->words.count != actions[i].words)
            return vms_fail(err, VMS_ERR_USAGE, "", "`agents %s` takes %s", verb, actions[i].arguments);
        return actions[i].run(&client, &known, err);
    }
    return vms_fail(err, VMS_ERR_USAGE, "", "agents has no action \"%s\"", verb);
}

static const struct vms_option options[] = {
    {"fingerprint", "FP", "the agent's key, as `vmagent key` prints it", 0},
    {"default", NULL, "use this agent unless a command names another", 0},
    {"via", "SSHHOST", "reach the agent through this SSH jump host", 0},
    {"offline", NULL, "list the agents and their keys without connecting", 0},
    {"replace", NULL, "accept a new key for a name that is known", 0},
    {0},
};

const struct vms_command vms_client_agents = {
    .name = "agents",
    .arguments = "[add NAME HOST[:PORT] | remove NAME | default NAME]",
    .summary = "List, add and remove the agents that this client trusts",
    .details = "Without --fingerprint, add fetches the key and asks you to confirm it.\n"
               "The agent `local` is built in: it inspects this machine with your own rights.",
    .examples = "vmclient agents add lab lab.example.com --fingerprint SHA256:... --default\n"
                "vmclient agents add mini 127.0.0.1 --via ann@mini.example.com\n"
                "vmclient agents default local",
    .options = options,
    .max_words = 3,
    .run = run,
};
