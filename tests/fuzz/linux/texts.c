/* The small parsers. Each gets every input. */
#include <string.h>
#include <unistd.h>

#include "agent/daemon/config/clients.h"
#include "agent/daemon/config/settings.h"
#include "agent/platform/linux/smaps.h"
#include "common/base/file.h"
#include "tests/fuzz/fuzz.h"
#include "viewer/remote/known_agents.h"

static void check_mapping(void *context, const struct vms_mapping *mapping)
{
    (void)context;
    REQUIRE(mapping->start <= mapping->end && !strchr(mapping->name, '\n'));
}

static void read_state_files(void)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_settings_deinit) struct vms_settings settings = {0};
    REQUIRE(vms_settings_load(&settings, "input", true, &err) || strstr(err.message, "input"));

    VMS_AUTO_VEC vms_clients clients = {0};
    REQUIRE(vms_clients_load(".", &clients, &err) || strstr(err.message, "allowed-clients"));
    VMS_EACH(client, &clients)
        REQUIRE(client->role < VMS_ROLE_LOCAL);

    VMS_SCOPED(vms_known_agents_deinit) struct vms_known_agents agents = {.lock = -1};
    REQUIRE(vms_known_agents_load(&agents, ".", &err) || strstr(err.message, "known_agents.json"));
}

static void run(const uint8_t *data, size_t size)
{
    struct vms_error err = {0};
    VMS_AUTO_CLOSE int fd = vms_fuzz_write("input", data, size);
    REQUIRE(access("allowed-clients", F_OK) == 0 ||
            (symlink("input", "allowed-clients") == 0 && symlink("input", "known_agents.json") == 0));
    vms_smaps_parse(fd, "smaps", check_mapping, NULL, &err);
    read_state_files();
}

const struct vms_fuzz_target vms_fuzz_texts = {"texts", run, NULL};
