/* A daemon with more callers than it can serve. */
#include <signal.h>
#include <sys/resource.h>

#include "common/base/little_endian.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "tests/support/agent.h"
#include "tests/support/children.h"
#include "tests/support/holder.h"
#include "tests/support/seeded.h"
#include "tests/support/suite.h"

enum { CROWD = 1000 };
static struct vms_error err;

static struct vms_stream *dial(const struct vms_test_agent *agent)
{
    struct vms_address address;
    struct vms_stream *stream;
    ASSERT_OK(vms_address_parse(agent->address, &address, &err) &&
              vms_tcp_dial(&address, VMS_PEER_TIMEOUT, &stream, &err));
    return stream;
}

/* The daemon may hang up at any point. */
static void say(struct vms_stream *stream, const void *data, size_t size)
{
    size_t moved;
    (void)stream->write(stream, data, size, vms_deadline_after(VMS_SECOND), &moved, &err);
}

static void say_noise(struct vms_stream *stream, uint64_t *seed)
{
    uint8_t noise[2000];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)vms_test_below(seed, 256);
    say(stream, noise, 1 + vms_test_below(seed, sizeof noise));
}

static size_t thread_count(const struct vms_test_agent *agent)
{
    return json_array_size(vms_test_at(CLIENT_JSON("info", FORMAT("%d", agent->process->pid)), "0.threads"));
}

START_TEST(a_thousand_strangers_keep_no_client_out)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = VMS_MAX(files.rlim_cur, CROWD + 200);
    SKIP_UNLESS(setrlimit(RLIMIT_NOFILE, &files) == 0, "too few descriptors are allowed");
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    size_t threads_before = thread_count(&agent);

    static const uint8_t start_of_a_handshake[] = {22, 3, 3, 0x3f, 0xff, 1};
    struct vms_stream *crowd[CROWD] = {0};
    uint64_t seed = 1;
    for (int i = 0; i < CROWD; i++) {
        crowd[i] = dial(&agent);
        if (i % 4 == 1)
            say_noise(crowd[i], &seed);
        if (i % 4 >= 2)
            say(crowd[i], start_of_a_handshake, sizeof start_of_a_handshake);
        if (i % 4 == 3)
            vms_tcp_interrupt(crowd[i]);
        /* What a stranger can make the daemon hold is its thread and that one's buffers. */
        if (i % 250 == 249)
            ck_assert_uint_le(thread_count(&agent), threads_before + 64 + 8);
    }
    RUN_OK(VMCLIENT, "take", vms_test_holder_start(false, 0).pid);
    for (int i = 0; i < CROWD; i++)
        crowd[i]->destroy(crowd[i]);
    WAIT_UNTIL(thread_count(&agent) <= threads_before);
    ck_assert_int_eq(vms_test_finish(agent.process, SIGTERM).status, 0);
}
END_TEST

START_TEST(an_oversized_frame_or_noise_ends_only_its_own_connection)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    VMS_SCOPED(vms_identity_release) struct vms_identity *identity = NULL;
    ASSERT_OK(vms_identity_load(getenv("VMSNAP_HOME"), VMS_CLIENT_KEY_FILE, &identity, &err));
    uint64_t seed = 2;
    for (int i = 0; i < 10; i++) {
        struct vms_stream *tcp = dial(&agent), *tls;
        struct vms_fingerprint key;
        ASSERT_OK(vms_tls_handshake(tcp, VMS_TLS_CLIENT, vms_identity_pem(identity), UINT64_MAX, &tls, &key, &err));
        VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_connection_over_stream(tls, tcp);
        uint8_t header[VMS_RECORD_HEADER_SIZE] = {0, 0, 0, 0, VMS_RECORD_MESSAGE};
        vms_store_le(header, 4, i == 0 ? VMS_RECORD_LIMIT + 1 : i == 1 ? UINT32_MAX : 1);
        say(tls, header, sizeof header);
        if (i > 1)
            say_noise(tls, &seed);
        struct vms_record record;
        bool done = false;
        /* Unread noise resets the connection, which may overtake the error. */
        if (vms_connection_receive(connection, VMS_NO_TIMEOUT, &record, &err) || i <= 1) {
            ck_assert(!vms_reply_dispatch(&record, &(struct vms_reply_handler){0}, &done, &err));
            ck_assert_int_eq(err.code, VMS_ERR_PROTOCOL);
        }
        ck_assert(!vms_connection_receive(connection, VMS_NO_TIMEOUT, &record, &err));
    }
    RUN_OK(VMCLIENT, "list");
    ck_assert_int_eq(vms_test_finish(agent.process, SIGTERM).status, 0);
}
END_TEST

static struct vms_test_process *start_sampling(const struct vms_test_agent *agent, const char *pid,
                                               const char *duration)
{
    struct vms_test_process *sampler = START(VMCLIENT, "sample", pid, "--duration", duration);
    WAIT_UNTIL(vms_test_child_of(agent->process->pid));
    return sampler;
}

/* The first reply must say that the request waits, and only then is the other ended. */
static bool make_way(void *context, const Vms__Reply *reply, struct vms_error *unused)
{
    (void)unused;
    struct vms_test_process *sampler = context;
    if (!sampler->reaped) {
        ck_assert_int_eq(reply->kind_case, VMS__REPLY__KIND_PROGRESS);
        ck_assert_str_eq(reply->progress->stage, "waiting");
        vms_test_finish(sampler, SIGKILL);
    }
    return true;
}

START_TEST(beyond_the_limit_on_captures_requests_queue_or_get_busy)
{
    static const char impatient[] = "max-captures = 1\nqueue-timeout = 100ms\n", patient[] = "max-captures = 1\n";
    vms_test_write_file("conf", impatient, strlen(impatient));
    struct vms_test_agent agent = vms_test_agent_start("lab", "--config=conf");
    const char *pid = vms_test_holder_start(false, 0).pid;
    struct vms_test_process *sampler = start_sampling(&agent, pid, "100s");
    ASSERT_CONTAINS(RUN_FAILS(1, VMCLIENT, "--json", "take", pid), "BUSY");

    vms_test_write_file("conf", patient, strlen(patient));
    kill(agent.process->pid, SIGHUP);
    vms_test_await(agent.process, "reloaded");
    VMS_SCOPED(vms_connection_release) struct vms_connection *queued = vms_test_agent_connect(&agent);
    Vms__ListProcesses everything = VMS__LIST_PROCESSES__INIT;
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = VMS__REQUEST__KIND_LIST_PROCESSES;
    request.list_processes = &everything;
    ASSERT_OK(vms_connection_call(queued, &request, &(struct vms_reply_handler){make_way, sampler, NULL}, &err));
}
END_TEST

START_TEST(sigterm_lets_a_request_finish)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    VMS_SCOPED(vms_connection_release) struct vms_connection *idle = vms_test_agent_connect(&agent);
    struct vms_test_process *sampler = start_sampling(&agent, vms_test_holder_start(false, 0).pid, "2s");
    struct vms_test_result daemon = vms_test_finish(agent.process, SIGTERM);
    ck_assert_int_eq(daemon.status, 0);
    ASSERT_CONTAINS(daemon.err, "stopped\n");
    ck_assert_int_eq(vms_test_finish(sampler, 0).status, 0);
}
END_TEST

VMS_SUITE(a_thousand_strangers_keep_no_client_out, an_oversized_frame_or_noise_ends_only_its_own_connection,
          beyond_the_limit_on_captures_requests_queue_or_get_busy, sigterm_lets_a_request_finish)
