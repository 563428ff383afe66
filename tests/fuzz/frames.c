/* Bytes from a peer, given to an agent's session and then to a client's calls. The session has a store, but may only
 * read it, so that no input reaches a process. */
#include <string.h>

#include "agent/daemon/server/dispatch.h"
#include "agent/daemon/server/session.h"
#include "agent/daemon/watch/registry.h"
#include "common/net/stream.h"
#include "common/snapshot/decoder.h"
#include "tests/fuzz/fuzz.h"
#include "viewer/model/model.h"
#include "viewer/print/stored_rows.h"

struct peer {
    struct vms_stream stream;
    const uint8_t *data;
    size_t left;
};

static bool give(struct vms_stream *stream, void *data, size_t size, uint64_t deadline, size_t *moved,
                 struct vms_error *err)
{
    (void)deadline;
    struct peer *peer = (struct peer *)stream;
    if (!peer->left)
        return vms_fail_lost(err, "the input has ended");
    *moved = VMS_MIN(size, 1 + (peer->left - 1) % 509);
    memcpy(data, peer->data, *moved);
    peer->data += *moved;
    peer->left -= *moved;
    return true;
}

static bool swallow(struct vms_stream *stream, const void *data, size_t size, uint64_t deadline, size_t *moved,
                    struct vms_error *err)
{
    (void)stream, (void)data, (void)deadline, (void)err;
    *moved = size;
    return true;
}

static void forget(struct vms_stream *stream)
{
    (void)stream;
}

static void be_agent(struct peer peer)
{
    VMS_SCOPED(vms_connection_release) struct vms_connection *client = vms_connection_over_stream(&peer.stream, NULL);
    VMS_SCOPED(vms_registry_release) struct vms_registry *watches = vms_registry_create();
    vms_session_serve(&(struct vms_session){.connection = client,
                                            .state_folder = "agent",
                                            .client = {.name = "dev", .role = VMS_ROLE_READ_ONLY},
                                            .watches = watches,
                                            .store_recovered = true});
}

static bool show_reply(void *context, const Vms__Reply *reply, struct vms_error *err)
{
    (void)err;
    if (reply->kind_case == VMS__REPLY__KIND_SNAPSHOT && reply->snapshot->summary) {
        vms_summary_complete(reply->snapshot->summary, context);
        json_decref(vms_stored_json("lab", reply->snapshot->summary, reply->snapshot->size));
    }
    return true;
}

static void be_client(struct peer peer)
{
    VMS_SCOPED(vms_connection_release) struct vms_connection *agent = vms_connection_over_stream(&peer.stream, NULL);
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    struct vms_error err = {0};
    Vms__Hello *hello;
    vms_connection_greet(agent, &arena, &hello, &err);
    for (size_t before = SIZE_MAX; peer.left && peer.left < before;) {
        before = peer.left;
        VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
        VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
        struct vms_record_sink *batches = vms_decoder_init(&decoder, VMS_ALL_PARTS, vms_summarizer_init(&summarizer));
        Vms__Request request = VMS__REQUEST__INIT;
        REQUIRE(vms_connection_call(agent, &request, &(struct vms_reply_handler){show_reply, &arena, batches}, &err) ||
                *err.message);
    }
}

static void run(const uint8_t *data, size_t size)
{
    struct peer peer = {{give, swallow, forget}, data, size};
    be_agent(peer);
    be_client(peer);
}

const struct vms_fuzz_target vms_fuzz_frames = {"frames", run, vms_fuzz_mutate_exchange};
