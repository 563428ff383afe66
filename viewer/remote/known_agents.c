#include "viewer/remote/known_agents.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "viewer/remote/ssh.h"

enum { LARGEST_FILE = 16 << 20 };

static bool fail_unreadable(const struct vms_known_agents *agents, const char *why, struct vms_error *err)
{
    return vms_fail(err, VMS_ERR_INVALID, "mend the file, or delete it and add the agents again", "%s is damaged: %s",
                    agents->path, why);
}

static bool add_entry(struct vms_known_agents *agents, json_t *entry, struct vms_error *err)
{
    const char *name, *address, *fingerprint;
    if (json_unpack(entry, "{s:s, s:s, s:s}", "name", &name, "address", &address, "fingerprint", &fingerprint) != 0)
        return fail_unreadable(agents, "an agent lacks its name, address or fingerprint", err);
    struct vms_known_agent agent = {.name = vms_arena_strdup(&agents->arena, name)};
    agent.via = vms_arena_strdup(&agents->arena, json_string_value(json_object_get(entry, "via")));
    if (!vms_check_name("agent", name, err) || (agent.via && !vms_ssh_check_destination(agent.via, err)) ||
        !vms_address_parse(address, &agent.address, err) ||
        !vms_fingerprint_parse(fingerprint, &agent.fingerprint, err))
        return fail_unreadable(agents, err->message, err);
    vms_vec_push(&agents->list, agent);
    return true;
}

bool vms_known_agents_load(struct vms_known_agents *agents, const char *folder, struct vms_error *err)
{
    agents->path = vms_arena_format(&agents->arena, "%s/known_agents.json", folder);
    if (access(agents->path, F_OK) != 0 && errno == ENOENT)
        return true;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    if (!vms_read_file(agents->path, LARGEST_FILE, &text, err))
        return false;
    json_error_t problem;
    json_auto_t *root = json_loads(vms_buffer_text(&text), 0, &problem);
    if (!root) {
        VMS_AUTO_FREE char *why = vms_format("line %d: %s", problem.line, problem.text);
        return fail_unreadable(agents, why, err);
    }
    json_t *list = json_object_get(root, "agents");
    if (!json_is_array(list))
        return fail_unreadable(agents, "it has no list of agents", err);
    agents->default_name = vms_arena_strdup(&agents->arena, json_string_value(json_object_get(root, "default")));
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!add_entry(agents, json_array_get(list, i), err))
            return false;
    return true;
}

bool vms_known_agents_edit(struct vms_known_agents *agents, const char *folder, struct vms_error *err)
{
    VMS_AUTO_FREE char *lock_path = vms_format("%s/known_agents.lock", folder);
    return vms_make_folders(folder, err) && vms_lock_file(lock_path, &agents->lock, err) &&
           vms_known_agents_load(agents, folder, err);
}

bool vms_known_agents_save(const struct vms_known_agents *agents, struct vms_error *err)
{
    json_t *list = json_array();
    json_auto_t *root = json_pack("{s:s?, s:o}", "default", agents->default_name, "agents", list);
    VMS_EACH(agent, &agents->list) {
        VMS_AUTO_FREE char *address = vms_address_format(&agent->address);
        json_t *entry = json_pack("{s:s, s:s, s:s, s:s*}", "name", agent->name, "address", address, "fingerprint",
                                  agent->fingerprint.text, "via", agent->via);
        if (json_array_append_new(list, entry) != 0)
            return vms_fail(err, VMS_ERR_USAGE, "give a host name or an IP address", "\"%s\" is not an address",
                            address);
    }
    VMS_AUTO_FREE char *encoded = json_dumps(root, JSON_INDENT(2));
    if (!encoded)
        return vms_fail_errno(err, "encode", agents->path);
    VMS_AUTO_FREE char *text = vms_format("%s\n", encoded);
    return vms_replace_file(agents->path, text, strlen(text), err);
}

void vms_known_agents_deinit(struct vms_known_agents *agents)
{
    vms_close(&agents->lock);
    vms_vec_deinit(&agents->list);
    vms_arena_deinit(&agents->arena);
}

struct vms_known_agent *vms_known_agents_find(const struct vms_known_agents *agents, const char *name,
                                              struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer names = {0};
    VMS_EACH(agent, &agents->list) {
        if (!strcmp(agent->name, name))
            return agent;
        vms_buffer_printf(&names, ", %s", agent->name);
    }
    if (err) {
        vms_fail(err, VMS_ERR_NOT_FOUND, "", "no agent is called \"%s\"", name);
        vms_hint(err, "add it with `vmclient agents add NAME HOST`, or choose from: " VMS_LOCAL_AGENT "%s",
                 vms_buffer_text(&names));
    }
    return NULL;
}

bool vms_means_many_agents(const char *choice)
{
    return !strcmp(choice, "all") || strpbrk(choice, ",*?[");
}
