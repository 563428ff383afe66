/* What a client other than vmclient would see. */
#include "common/net/tcp.h"
#include "tests/support/agent.h"
#include "tests/support/holder.h"
#include "tests/support/suite.h"

static struct vms_error err;

static struct {
    struct vms_record_sink sink;
    struct vms_buffer ids, batch_sizes;
    Vms__Done done;
} seen;

static bool note_reply(void *context, const Vms__Reply *reply, struct vms_error *unused)
{
    (void)context, (void)unused;
    if (reply->kind_case == VMS__REPLY__KIND_SNAPSHOT)
        vms_buffer_printf(&seen.ids, "%d ", (int)reply->snapshot->summary->header->id);
    if (reply->kind_case == VMS__REPLY__KIND_DONE)
        seen.done = *reply->done;
    return true;
}

static bool note_batch(struct vms_record_sink *sink, const struct vms_record *record, struct vms_error *unused)
{
    (void)sink, (void)unused;
    vms_buffer_printf(&seen.batch_sizes, "%zu ", record->size);
    return true;
}

static bool call(struct vms_connection *connection, Vms__Request__KindCase kind, void *message)
{
    Vms__Request request = VMS__REQUEST__INIT;
    request.kind_case = kind;
    request.hello = message;
    seen.sink.put = note_batch;
    seen.ids.size = seen.batch_sizes.size = 0;
    return vms_connection_call(connection, &request, &(struct vms_reply_handler){note_reply, NULL, &seen.sink}, &err);
}

START_TEST(requests_and_selectors_from_a_newer_client_are_refused_cleanly)
{
    static const unsigned char request_of_kind_99[] = {0x9a, 0x06, 0x00};
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_test_agent_connect(&agent);
    struct vms_record record = {
        .kind = VMS_RECORD_MESSAGE, .data = request_of_kind_99, .size = sizeof request_of_kind_99};
    bool done = false;
    ASSERT_OK(vms_connection_send_record(connection, &record, &err));
    ASSERT_OK(vms_connection_receive(connection, VMS_PEER_TIMEOUT, &record, &err));
    ck_assert(!vms_reply_dispatch(&record, &(struct vms_reply_handler){0}, &done, &err));
    ck_assert_str_eq(vms_code_name(err.code), "UNSUPPORTED");

    Vms__TakeLiveSnapshot take = VMS__TAKE_LIVE_SNAPSHOT__INIT;
    take.selector = &(Vms__ProcessSelector)VMS__PROCESS_SELECTOR__INIT;
    ck_assert(!call(connection, VMS__REQUEST__KIND_TAKE, &take));
    ck_assert_str_eq(vms_code_name(err.code), "PROCESS_SELECTOR_UNSUPPORTED");
    ASSERT_OK(call(connection, VMS__REQUEST__KIND_STATUS, &(Vms__GetStatus)VMS__GET_STATUS__INIT));
}
END_TEST

START_TEST(an_agent_reads_no_file_for_a_client_on_the_network)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_test_agent_connect(&agent);
    vms_test_write_file("app.memgraph", "MEMGRAPH", 8);
    Vms__TakeLiveSnapshot take = VMS__TAKE_LIVE_SNAPSHOT__INIT;
    take.core_path = vms_borrow(vms_test_path("app.memgraph"));
    ck_assert(!call(connection, VMS__REQUEST__KIND_TAKE, &take));
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
    ASSERT_CONTAINS(err.message, "reads no file");
}
END_TEST

START_TEST(a_listing_comes_in_pages_and_follows_its_selector)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_test_holder holder = vms_test_holder_start(false, 0);
    for (int i = 1; i <= 4; i++)
        RUN_OK(VMCLIENT, "take", i == 2 ? FORMAT("%d", agent.process->pid) : holder.pid);
    VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_test_agent_connect(&agent);
    Vms__ProcessSelector selector = VMS__PROCESS_SELECTOR__INIT;
    selector.kind_case = VMS__PROCESS_SELECTOR__KIND_BY_NAME;
    selector.by_name = vms_borrow(holder.name);
    Vms__ListStoredSnapshots list = VMS__LIST_STORED_SNAPSHOTS__INIT;
    list.selector = &selector;
    VMS_SET(&list, page_size, 2);

    ASSERT_OK(call(connection, VMS__REQUEST__KIND_LIST, &list));
    ck_assert_str_eq(vms_buffer_text(&seen.ids), "1 3 ");
    VMS_SET(&list, after_id, seen.done.next_after_id);
    ASSERT_OK(call(connection, VMS__REQUEST__KIND_LIST, &list));
    ck_assert_str_eq(vms_buffer_text(&seen.ids), "4 ");
    ck_assert(!seen.done.has_next_after_id);
}
END_TEST

START_TEST(a_download_resumes_after_any_batch)
{
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    RUN_OK(VMCLIENT, "take", vms_test_holder_start(true, 0).pid);
    VMS_SCOPED(vms_connection_release) struct vms_connection *connection = vms_test_agent_connect(&agent);
    Vms__DownloadStoredSnapshot download = VMS__DOWNLOAD_STORED_SNAPSHOT__INIT;
    VMS_SET(&download, id, 1);
    ASSERT_OK(call(connection, VMS__REQUEST__KIND_DOWNLOAD, &download));
    const char *rest = FORMAT("%s", vms_buffer_text(&seen.batch_sizes));
    uint64_t batches = seen.done.batches;
    ck_assert_uint_gt(batches, 1);
    for (uint64_t skip = 1; skip <= batches; skip++) {
        rest = strchr(rest, ' ') + 1;
        VMS_SET(&download, skip_batches, skip);
        ASSERT_OK(call(connection, VMS__REQUEST__KIND_DOWNLOAD, &download));
        ck_assert_str_eq(vms_buffer_text(&seen.batch_sizes), rest);
    }
}
END_TEST

START_TEST(plain_text_gets_no_service_and_stalled_handshakes_block_nobody)
{
    enum { STALLED = 100 };
    struct vms_test_agent agent = vms_test_agent_start("lab", NULL);
    struct vms_address address;
    struct vms_stream *stalled[STALLED], *tcp;
    ASSERT_OK(vms_address_parse(agent.address, &address, &err));
    for (size_t i = 0; i < STALLED; i++)
        ASSERT_OK(vms_tcp_dial(&address, VMS_PEER_TIMEOUT, &stalled[i], &err));
    RUN_OK(VMCLIENT, "list");
    for (size_t i = 0; i < STALLED; i++)
        stalled[i]->destroy(stalled[i]);

    ASSERT_OK(vms_tcp_dial(&address, VMS_PEER_TIMEOUT, &tcp, &err));
    VMS_SCOPED(vms_connection_release) struct vms_connection *plain = vms_connection_over_stream(tcp, NULL);
    Vms__Hello *hello;
    ck_assert(!vms_connection_greet(plain, &vms_test_arena, &hello, &err));
}
END_TEST

START_TEST(error_codes_have_their_protocol_names)
{
    ck_assert_str_eq(vms_code_name(VMS_ERR_SNAPSHOT_FAILED), "LIVE_SNAPSHOT_FAILED");
    ck_assert_str_eq(vms_code_name(VMS_ERR_DENIED), "PERMISSION_DENIED");
    ck_assert_str_eq(vms_code_name(VMS_ERR_INVALID), "INVALID_INPUT");
    ck_assert_str_eq(vms_code_name(VMS_ERR_GONE), "PROCESS_GONE");
    ck_assert_str_eq(vms_code_name(VMS_ERR_OVER_BUDGET), "OVER_BUDGET");
}
END_TEST

VMS_SUITE(an_agent_reads_no_file_for_a_client_on_the_network,
          requests_and_selectors_from_a_newer_client_are_refused_cleanly,
          a_listing_comes_in_pages_and_follows_its_selector, a_download_resumes_after_any_batch,
          plain_text_gets_no_service_and_stalled_handshakes_block_nobody, error_codes_have_their_protocol_names)
