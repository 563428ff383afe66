/* CPU samples travel as a snapshot, which is spooled like any other but never stored. */
#include "agent/daemon/jobs/snapshot_job.h"
#include "agent/daemon/server/handlers.h"
#include "common/net/selector.h"
#include "common/snapshot/sampling.h"

static bool complete_request(Vms__SampleProcess *sample, struct vms_error *err)
{
    if (!sample->has_duration_ns)
        VMS_SET(sample, duration_ns, VMS_USUAL_SAMPLING.duration_ns);
    if (!sample->has_every_ns)
        VMS_SET(sample, every_ns, VMS_USUAL_SAMPLING.every_ns);
    if (!vms_selector_check(sample->selector, err))
        return false;
    if (sample->selector->all || sample->selector->tree)
        return vms_fail(err, VMS_ERR_SELECTOR_UNSUPPORTED, "sample each by its pid",
                        "only one process can be sampled at a time");
    return vms_sampling_check(&(struct vms_sampling){sample->duration_ns, sample->every_ns}, VMS_ERR_INVALID, err);
}

static bool spool_samples(struct vms_session *session, Vms__SampleProcess *sample, struct vms_spooling *spooling,
                          struct vms_error *err)
{
    VMS_SCOPED(vms_broker_process_stop) struct vms_broker_process broker = {0};
    Vms__CaptureSelected job = VMS__CAPTURE_SELECTED__INIT;
    job.sample = sample;
    spooling->header.description =
        vms_arena_format(&spooling->arena, "sampled every %s for %s", vms_duration_label(sample->every_ns).text,
                         vms_duration_label(sample->duration_ns).text);
    return vms_session_start_broker(session, &broker, err) &&
           vms_spooling_select(spooling, &broker, sample->selector, err) &&
           vms_session_open_store(session, &spooling->store, err) &&
           vms_spooling_capture(spooling, &broker, job, false, err);
}

bool vms_handle_sample(struct vms_session *session, const Vms__Request *request, struct vms_error *err)
{
    Vms__SampleProcess sample = *request->sample;
    VMS_SCOPED(vms_spooling_deinit)
    struct vms_spooling spooling = vms_spooling_init(NULL, session->client.name, VMS__ORIGIN__PERSON);
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    if (!complete_request(&sample, err) || !spool_samples(session, &sample, &spooling, err) ||
        !vms_file_open_fd(&file, spooling.spool.fd, "the samples", err))
        return false;
    Vms__StoredSnapshot snapshot = vms_spooling_result(&spooling);
    vms_session_log(session, "took CPU samples as", &snapshot);
    return vms_session_send_snapshot(session, &snapshot, &file, (struct vms_batch_choice){.parts = VMS_ALL_PARTS}, err);
}
