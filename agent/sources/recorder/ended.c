#include "agent/sources/recorder/ended.h"

#include <unistd.h>

#include "agent/capture/state.h"
#include "agent/platform/privileges.h"
#include "agent/recorder/keeper/host.h"
#include "agent/recorder/keeper/keeper.h"
#include "agent/sources/recorder/source.h"
#include "agent/sources/sources.h"
#include "common/base/file.h"
#include "common/base/user.h"

static bool become(uid_t user, struct vms_error *err)
{
    return vms_become_user(user, vms_user_of(user).group, err);
}

bool vms_open_stand_in(struct vms_arena *arena, struct vms_target **target, struct vms_error *err)
{
    Vms__ProcessInfo *self;
    return vms_platform_describe(getpid(), false, arena, &self, err) && vms_target_open(self->process, target, err);
}

static bool fetch_table(const struct vms_ended *ended, int *table, struct vms_recorder_message *reply,
                        struct vms_error *err)
{
    if (ended->drop_privileges && !become(ended->asker, err))
        return false;
    if (!vms_keeper_fetch_described(ended->keeper, ended->pid, table, reply, err)) {
        vms_context(err, "the program has left no heap");
        return vms_hint(err, "%s",
                        reply->verb == VMS_VERB_UNKNOWN
                            ? "it ended before the recorder had started, or the system did not load the recorder"
                            : "leave the process vmsnap-keeper running for as long as the program");
    }
    if (!vms_recorder_is_table(*table, NULL))
        return vms_fail(err, VMS_ERR_INVALID, VMS_RECORD_HINT, "its keeper holds no table");
    return !ended->drop_privileges || become(reply->user, err);
}

bool vms_capture_ended(const struct vms_ended *ended, struct vms_builder *builder, struct vms_arena *arena,
                       Vms__Process *process, struct vms_error *err)
{
    VMS_SCOPED(vms_target_release) struct vms_target *stand_in = NULL;
    VMS_AUTO_CLOSE int table = -1;
    struct vms_recorder_message reply = {0};
    if (!vms_open_stand_in(arena, &stand_in, err) || !fetch_table(ended, &table, &reply, err))
        return false;

    VMS_SET(process, pid, (uint64_t)ended->pid);
    VMS_SET(process, recorded, true);
    process->name = vms_arena_strdup(arena, reply.text);
    process->user = vms_arena_strdup(arena, vms_user_of(ended->asker ? ended->asker : reply.user).name);
    return vms_capture_last_heap(process, table, stand_in, builder, err);
}

bool vms_capture_last_heap(const Vms__Process *process, int table, struct vms_target *stand_in,
                           struct vms_builder *builder, struct vms_error *err)
{
    vms_builder_process(builder, process);
    vms_builder_missing(builder, "regions", "the process had ended, and only its recorded heap was left",
                        "take a snapshot while it runs, or let it call vmsnap_take_named_snapshot");

    VMS_SCOPED(vms_capture_state_deinit) struct vms_capture_state state = {0};
    struct vms_capture capture = {.target = stand_in, .process = process, .builder = builder, .state = &state};
    if (vms_recorder_source.capture(&capture, &(struct vms_recording){.table = table}, err) != VMS_CAPTURED)
        return false;
    vms_capture_report_symbols(&capture);
    return vms_builder_check(builder, err);
}
