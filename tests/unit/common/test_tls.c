#include <pthread.h>
#include <sys/stat.h>

#include "common/net/connection.h"
#include "common/net/tcp.h"
#include "common/net/tls.h"
#include "tests/support/dial.h"
#include "tests/support/suite.h"

static struct vms_error err;

/* A server for one connection, which admits one key and echoes one record. */
static struct {
    struct vms_identity *identity, *client, *stranger;
    struct vms_address address;
    struct vms_listener *listener;
    pthread_t thread;
    bool asked, admitted;
} server = {.address = {"127.0.0.1", 0}};

static bool admit_client(void *context, const struct vms_fingerprint *key, struct vms_error *refusal)
{
    (void)context;
    server.asked = true;
    return !strcmp(key->text, vms_identity_fingerprint(server.client)->text) ||
           vms_fail(refusal, VMS_ERR_DENIED, "ask nicely", "refused <%s>", key->text);
}

static void *serve_once(void *argument)
{
    struct vms_error ignored = {0};
    struct vms_stream *transport = vms_listener_accept(server.listener);
    struct vms_connection *connection = NULL;
    struct vms_record record;
    server.admitted = vms_connection_accept(transport, server.identity, admit_client, NULL, &connection, &ignored);
    if (server.admitted && vms_connection_receive(connection, VMS_PEER_TIMEOUT, &record, &ignored))
        vms_connection_send_record(connection, &record, &ignored);
    vms_connection_destroy(connection);
    transport->destroy(transport);
    return argument;
}

static void start_server(void)
{
    ASSERT_OK(vms_identity_load("keys", "server", &server.identity, &err));
    ASSERT_OK(vms_identity_load("keys", "client", &server.client, &err));
    ASSERT_OK(vms_identity_load("keys", "stranger", &server.stranger, &err));
    ASSERT_OK(vms_listener_open(&server.address, &server.listener, &err));
    ck_assert_int_eq(pthread_create(&server.thread, NULL, serve_once, NULL), 0);
}

static void stop_server(struct vms_connection *connection)
{
    vms_connection_destroy(connection);
    pthread_join(server.thread, NULL);
    vms_listener_destroy(server.listener);
}

static struct vms_connection *dial_as(const struct vms_identity *identity)
{
    struct vms_connection *connection;
    ASSERT_OK(
        vms_connection_dial(&server.address, identity, vms_identity_fingerprint(server.identity), &connection, &err));
    return connection;
}

/* NULL if the handshake fails. */
static struct vms_connection *dial_with_pem(const char *pem)
{
    struct vms_stream *tcp, *tls;
    struct vms_fingerprint peer;
    ASSERT_OK(vms_tcp_dial(&server.address, VMS_PEER_TIMEOUT, &tcp, &err));
    if (vms_tls_handshake(tcp, VMS_TLS_CLIENT, pem, vms_deadline_after(VMS_PEER_TIMEOUT), &tls, &peer, &err))
        return vms_connection_over_stream(tls, tcp);
    tcp->destroy(tcp);
    return NULL;
}

static bool is_greeted(struct vms_connection *connection)
{
    Vms__Hello *hello;
    return connection && vms_connection_greet(connection, &vms_test_arena, &hello, &err);
}

START_TEST(a_full_frame_crosses_and_a_timeout_loses_nothing)
{
    static unsigned char payload[VMS_RECORD_LIMIT];
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (unsigned char)(i % 251);
    start_server();
    struct vms_connection *connection = dial_as(server.client);
    struct vms_record record = {VMS_RECORD_BATCH, 1, true, payload, sizeof payload}, echo;
    ck_assert(!vms_connection_receive(connection, VMS_MILLISECOND, &echo, &err));
    ck_assert_int_eq(err.code, VMS_ERR_TIMED_OUT);
    ASSERT_OK(vms_connection_send_record(connection, &record, &err));
    ASSERT_OK(vms_connection_receive(connection, VMS_PEER_TIMEOUT, &echo, &err));
    ck_assert(echo.size == sizeof payload && echo.last && !memcmp(echo.data, payload, sizeof payload));
    stop_server(connection);
}
END_TEST

START_TEST(an_unlisted_key_is_told_why)
{
    start_server();
    struct vms_connection *connection = dial_as(server.stranger);
    ck_assert(!is_greeted(connection));
    ck_assert_int_eq(err.code, VMS_ERR_DENIED);
    ASSERT_CONTAINS(err.message, vms_identity_fingerprint(server.stranger)->text);
    stop_server(connection);
    ck_assert(!server.admitted);
}
END_TEST

START_TEST(a_client_without_a_certificate_has_no_key)
{
    start_server();
    struct vms_connection *connection = dial_with_pem(NULL);
    ck_assert(!is_greeted(connection));
    ck_assert_str_eq(err.message, "refused <>");
    stop_server(connection);
}
END_TEST

START_TEST(a_listed_certificate_with_another_private_key_is_refused)
{
    start_server();
    const char *stranger = vms_identity_pem(server.stranger), *certificate = "-----BEGIN CERTIFICATE";
    struct vms_connection *connection =
        dial_with_pem(FORMAT("%.*s%s", (int)(strstr(stranger, certificate) - stranger), stranger,
                             strstr(vms_identity_pem(server.client), certificate)));
    ck_assert(!is_greeted(connection));
    stop_server(connection);
    ck_assert(!server.asked);
}
END_TEST

START_TEST(a_wrong_server_key_gives_no_connection)
{
    start_server();
    struct vms_connection *connection = NULL;
    ck_assert(!vms_connection_dial(&server.address, server.client, vms_identity_fingerprint(server.stranger),
                                   &connection, &err));
    ck_assert_int_eq(err.code, VMS_ERR_KEY_MISMATCH);
    ASSERT_CONTAINS(err.message, vms_identity_fingerprint(server.identity)->text);
    stop_server(connection);
}
END_TEST

START_TEST(a_key_is_made_once_and_kept_private)
{
    VMS_SCOPED(vms_identity_release) struct vms_identity *first = NULL;
    VMS_SCOPED(vms_identity_release) struct vms_identity *again = NULL;
    struct vms_fingerprint parsed;
    struct stat status;
    ASSERT_OK(vms_identity_load("new/folder", "key", &first, &err) &&
              vms_identity_load("new/folder", "key", &again, &err));
    ASSERT_OK(vms_fingerprint_parse(vms_identity_fingerprint(first)->text, &parsed, &err));
    ck_assert_str_eq(parsed.text, vms_identity_fingerprint(again)->text);
    ck_assert_int_eq(stat("new/folder/key", &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0600);

    vms_test_write_file("new/folder/key", "junk", 4);
    struct vms_identity *damaged = NULL;
    ck_assert(!vms_identity_load("new/folder", "key", &damaged, &err));
    ck_assert_str_eq(vms_test_read_file("new/folder/key", NULL), "junk");
}
END_TEST

START_TEST(addresses_take_every_usual_form)
{
    static const char *const good[][2] = {{"lab", "lab:7464"},   {"lab.example:1", "lab.example:1"}, {":0", ":0"},
                                          {"::1", "[::1]:7464"}, {"[::1]:80", "[::1]:80"},           {"*:5", ":5"}};
    static const char *const bad[] = {"", "lab:", "lab:65536", "lab:x", "[::1", "[::1]x", "tcp://lab", "a b"};
    struct vms_address address;
    for (size_t i = 0; i < VMS_COUNT(good); i++) {
        ASSERT_OK(vms_address_parse(good[i][0], &address, &err));
        VMS_AUTO_FREE char *text = vms_address_format(&address);
        ck_assert_str_eq(text, good[i][1]);
    }
    for (size_t i = 0; i < VMS_COUNT(bad); i++)
        ck_assert_msg(!vms_address_parse(bad[i], &address, &err), "%s", bad[i]);
}
END_TEST

VMS_SUITE(a_full_frame_crosses_and_a_timeout_loses_nothing, an_unlisted_key_is_told_why,
          a_client_without_a_certificate_has_no_key, a_listed_certificate_with_another_private_key_is_refused,
          a_wrong_server_key_gives_no_connection, a_key_is_made_once_and_kept_private, addresses_take_every_usual_form)
