#include "viewer/commands/live/naming.h"

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/output/terminal.h"
#include "viewer/remote/requests.h"

static void remember(struct vms_naming *naming, const Vms__Summary *summary)
{
    free(naming->program);
    naming->program = vms_strdup(vms_or(summary->process->name, "?"));
}

static void remember_listed(void *naming, const Vms__StoredSnapshot *snapshot)
{
    remember(naming, snapshot->summary);
}

bool vms_naming_init(struct vms_naming *naming, struct vms_remote *remote, const char *name, struct vms_error *err)
{
    *naming = (struct vms_naming){.agent = remote->name, .name = name};
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.name = vms_borrow(name);
    query.owner = remote->hello->client_name;
    VMS_SET(&query, only_newest, true);
    return !name || vms_remote_list(remote, query, remember_listed, naming, err) || err->code == VMS_ERR_UNSUPPORTED;
}

void vms_naming_deinit(struct vms_naming *naming)
{
    free(naming->program);
}

void vms_naming_check(struct vms_naming *naming, const Vms__Summary *stored)
{
    if (!naming->name || !vms_text_equal(stored->header->name, naming->name))
        return;
    const char *program = vms_or(stored->process->name, "?");
    if (naming->program && !vms_text_equal(naming->program, program))
        vms_print_note("on %s the name %s also covers %s, so write '%s=%s' for the snapshots of this program",
                       naming->agent, naming->name, naming->program, naming->name, program);
    remember(naming, stored);
}
