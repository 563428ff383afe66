/* The client talks to a go-between that holds the agent's key, and garbles the real agent's replies field by field. */
#include <pthread.h>
#include <signal.h>
#include <zstd.h>

#include "common/net/tcp.h"
#include "tests/support/agent.h"
#include "tests/support/dial.h"
#include "tests/support/garble.h"
#include "tests/support/holder.h"
#include "tests/support/seeded.h"
#include "tests/support/suite.h"

static struct {
    struct vms_address real;
    struct vms_fingerprint key;
    struct vms_identity *as_agent, *as_client;
    struct vms_listener *listener;
    uint64_t seed;
    double rate;
} liar = {.seed = 3};

/* Returns whether more replies follow. */
static bool relay_reply(struct vms_connection *agent, struct vms_connection *client)
{
    static char plain[VMS_RECORD_LIMIT], squeezed[2 * VMS_RECORD_LIMIT];
    struct vms_error err = {0};
    struct vms_record record;
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    if (!vms_connection_receive(agent, VMS_PEER_TIMEOUT, &record, &err))
        return false;
    if (record.kind == VMS_RECORD_MESSAGE) {
        Vms__Reply *reply = vms_message_unpack(&arena, &vms__reply__descriptor, record.data, record.size);
        bool is_last = reply->kind_case == VMS__REPLY__KIND_DONE || reply->kind_case == VMS__REPLY__KIND_ERROR;
        for (int i = 0; i < 8; i++)
            vms_test_garble(&reply->base, liar.rate, &liar.seed);
        return vms_connection_send(client, reply, &err) && !is_last;
    }
    size_t size = ZSTD_decompress(plain, sizeof plain, record.data, record.size);
    Vms__Batch *batch = vms_message_unpack(&arena, &vms__batch__descriptor, plain, size);
    vms_test_garble(&batch->base, liar.rate, &liar.seed);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer packed = {0};
    vms_message_pack(batch, &packed);
    record.size = ZSTD_compress(squeezed, sizeof squeezed, packed.data, packed.size, 1);
    record.data = squeezed;
    return vms_connection_send_record(client, &record, &err);
}

static bool admit_anyone(void *context, const struct vms_fingerprint *key, struct vms_error *refusal)
{
    (void)context, (void)key, (void)refusal;
    return true;
}

static void serve(struct vms_stream *transport)
{
    struct vms_error err = {0};
    VMS_SCOPED(vms_connection_release) struct vms_connection *client = NULL;
    VMS_SCOPED(vms_connection_release) struct vms_connection *agent = NULL;
    if (!vms_connection_accept(transport, liar.as_agent, admit_anyone, NULL, &client, &err) ||
        !vms_connection_dial(&liar.real, liar.as_client, &liar.key, &agent, &err))
        return;
    liar.rate = 0.02 / (1 << vms_test_below(&liar.seed, 7));
    for (struct vms_record request; vms_connection_receive(client, VMS_PEER_TIMEOUT, &request, &err) &&
                                    vms_connection_send_record(agent, &request, &err);)
        while (relay_reply(agent, client)) {
        }
}

static void *lie(void *unused)
{
    for (struct vms_stream *transport; (transport = vms_listener_accept(liar.listener)); transport->destroy(transport))
        serve(transport);
    return unused;
}

static pthread_t start_liar(const struct vms_test_agent *agent)
{
    struct vms_error err = {0};
    struct vms_address address = {"127.0.0.1", 0};
    ASSERT_OK(vms_address_parse(agent->address, &liar.real, &err) &&
              vms_fingerprint_parse(agent->fingerprint, &liar.key, &err));
    ASSERT_OK(vms_identity_load(agent->state, VMS_AGENT_KEY_FILE, &liar.as_agent, &err));
    ASSERT_OK(vms_identity_load(getenv("VMSNAP_HOME"), VMS_CLIENT_KEY_FILE, &liar.as_client, &err));
    ASSERT_OK(vms_listener_open(&address, &liar.listener, &err));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, lie, NULL), 0);
    RUN_OK(VMCLIENT, "agents", "add", "lab", FORMAT("127.0.0.1:%d", address.port), "--fingerprint", agent->fingerprint);
    return thread;
}

START_TEST(no_lie_crashes_the_client_or_leads_it_out_of_its_path)
{
    const char *pid = vms_test_await(START(VMAGENT, "run", "--", TARGET("grower")), "ready ");
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    vms_test_agent_allow(&agent, strtok(RUN_OK(VMCLIENT, "key"), "\n"), "dev", "--contents");
    RUN_OK(VMCLIENT, "watch", pid, "--name", "w", "--every", "100ms", "--count", "6", "--blocks");
    RUN_OK(VMCLIENT, "take", pid, "--name", "t", "--with-contents", "--find-leaks");
    RUN_OK(VMCLIENT, "watch", pid, "--name", "left", "--every", "1h", "--detach");
    pthread_t thread = start_liar(&agent);

    const char *const commands[][9] = {
        {"ps"},
        {"info", pid, "--env"},
        {"list"},
        {"watches"},
        {"agents"},
        {"take", pid, "--no-store"},
        {"show", "w"},
        {"top", "t"},
        {"regions", "t"},
        {"blocks", "t", "--contents"},
        {"diff", "w@0", "t"},
        {"growth", "w"},
        {"leaks", "t"},
        {"watch", pid, "--name", "again", "--count", "1"},
        {"prune", "--older-than", "0s", "--dry-run"},
        {"download", "w", "-o", "a/b/out"},
        {"export", "t", "--format", "contents", "-o", "a/b/out"},
        {"export", "t", "--format", "pprof", "-o", "a/b/out"},
    };
    RUN_OK("mkdir", "-p", "a/b");
    unsigned long rounds = vms_test_rounds("VMSNAP_LIES", 24), statuses[2] = {0};
    for (size_t i = 0; i < rounds * VMS_COUNT(commands); i++) {
        const char *argv[12] = {VMCLIENT, i / VMS_COUNT(commands) % 2 ? "--json" : "--agent=lab"};
        memcpy(argv + 2, commands[i % VMS_COUNT(commands)], sizeof *commands);
        struct vms_test_result result = vms_test_finish(vms_test_start(argv), 0);
        ck_assert_msg(result.status <= 1, "%s ended with %d: %.2000s", argv[2], result.status, result.err);
        ck_assert_msg(!strchr(result.out, '\033') && !strchr(result.err, '\033'), "%s passed on an escape", argv[2]);
        statuses[result.status]++;
        if (access("a/b/out", F_OK) == 0)
            RUN_OK("rm", "-r", "a/b/out");
    }
    ck_assert_str_eq(RUN_OK("find", "a"), "a\na/b\n");
    ck_assert_str_eq(RUN_OK("find", ".", "-name", "escaped*"), "");
    ck_assert_uint_gt(statuses[0], rounds);
    ck_assert_uint_gt(statuses[1], rounds);

    vms_listener_close(liar.listener);
    pthread_join(thread, NULL);
}
END_TEST

VMS_SUITE(no_lie_crashes_the_client_or_leads_it_out_of_its_path)
