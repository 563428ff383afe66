#include "common/net/tls.h"

#include <mbedtls/net_sockets.h>
#include <string.h>

#include "common/base/units.h"
#include "common/net/crypto.h"

struct tls_stream {
    struct vms_stream stream;
    struct vms_stream *transport;
    mbedtls_ssl_context session;
    mbedtls_ssl_config config;
    mbedtls_x509_crt certificate;
    mbedtls_pk_context key;
    /* Of the call in progress, for the callbacks. */
    uint64_t deadline;
    struct vms_error *err;
    bool transport_failed;
};

/* Forward secrecy and authenticated encryption only. ChaCha20 is mbedTLS's fastest. */
static const int cipher_suites[] = {
#ifdef MBEDTLS_SSL_PROTO_TLS1_3
    MBEDTLS_TLS1_3_CHACHA20_POLY1305_SHA256,
    MBEDTLS_TLS1_3_AES_128_GCM_SHA256,
#endif
    MBEDTLS_TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
    MBEDTLS_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
    0,
};

static int send_bytes(void *context, const unsigned char *data, size_t size)
{
    struct tls_stream *tls = context;
    size_t moved = 0;
    vms_crypto_leave();
    tls->transport_failed = !tls->transport->write(tls->transport, data, size, tls->deadline, &moved, tls->err);
    vms_crypto_enter();
    return tls->transport_failed ? MBEDTLS_ERR_NET_SEND_FAILED : (int)moved;
}

static int receive_bytes(void *context, unsigned char *data, size_t size)
{
    struct tls_stream *tls = context;
    size_t moved = 0;
    vms_crypto_leave();
    tls->transport_failed = !tls->transport->read(tls->transport, data, size, tls->deadline, &moved, tls->err);
    vms_crypto_enter();
    if (!tls->transport_failed)
        return (int)moved;
    /* After a timeout the session can carry on. */
    return tls->err->code == VMS_ERR_TIMED_OUT ? MBEDTLS_ERR_SSL_WANT_READ : MBEDTLS_ERR_NET_RECV_FAILED;
}

static struct tls_stream *begin_call(struct vms_stream *stream, uint64_t deadline, struct vms_error *err)
{
    struct tls_stream *tls = (struct tls_stream *)stream;
    tls->deadline = deadline;
    tls->err = err;
    tls->transport_failed = false;
    vms_crypto_enter();
    return tls;
}

static bool should_repeat(const struct tls_stream *tls, int result)
{
    return !tls->transport_failed && (result == MBEDTLS_ERR_SSL_WANT_READ || result == MBEDTLS_ERR_SSL_WANT_WRITE);
}

static bool end_transfer(const struct tls_stream *tls, int result, size_t *moved)
{
    vms_crypto_leave();
    if (result > 0) {
        *moved = (size_t)result;
        return true;
    }
    if (tls->transport_failed)
        return false;
    if (result == 0 || result == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY)
        return vms_fail_lost(tls->err, "the other side closed it");
    return vms_fail_crypto(tls->err, VMS_ERR_PROTOCOL, "something on the way alters the traffic; try again",
                           "the encrypted connection broke", result);
}

static bool tls_read(struct vms_stream *stream, void *data, size_t size, uint64_t deadline, size_t *moved,
                     struct vms_error *err)
{
    struct tls_stream *tls = begin_call(stream, deadline, err);
    int result;
    do
        result = mbedtls_ssl_read(&tls->session, data, size);
    while (should_repeat(tls, result));
    return end_transfer(tls, result, moved);
}

static bool tls_write(struct vms_stream *stream, const void *data, size_t size, uint64_t deadline, size_t *moved,
                      struct vms_error *err)
{
    struct tls_stream *tls = begin_call(stream, deadline, err);
    int result;
    do
        result = mbedtls_ssl_write(&tls->session, data, size);
    while (should_repeat(tls, result));
    return end_transfer(tls, result, moved);
}

/* No close_notify is sent: every reply ends with its own mark, so a cut is noticed without one. */
static void tls_destroy(struct vms_stream *stream)
{
    struct tls_stream *tls = (struct tls_stream *)stream;
    vms_crypto_enter();
    mbedtls_ssl_free(&tls->session);
    mbedtls_ssl_config_free(&tls->config);
    mbedtls_x509_crt_free(&tls->certificate);
    mbedtls_pk_free(&tls->key);
    vms_crypto_leave();
    free(tls);
}

static int present_identity(struct tls_stream *tls, const char *pem)
{
    int result = vms_crypto_parse_key(&tls->key, pem);
    if (!result)
        result = mbedtls_x509_crt_parse(&tls->certificate, (const unsigned char *)pem, strlen(pem) + 1);
    return result ? result : mbedtls_ssl_conf_own_cert(&tls->config, &tls->certificate, &tls->key);
}

static int set_up(struct tls_stream *tls, enum vms_tls_role role, const char *pem)
{
    mbedtls_ssl_init(&tls->session);
    mbedtls_ssl_config_init(&tls->config);
    mbedtls_x509_crt_init(&tls->certificate);
    mbedtls_pk_init(&tls->key);
    int result = mbedtls_ssl_config_defaults(&tls->config,
                                             role == VMS_TLS_CLIENT ? MBEDTLS_SSL_IS_CLIENT : MBEDTLS_SSL_IS_SERVER,
                                             MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT);
    if (result)
        return result;
    vms_crypto_configure(&tls->config);
    mbedtls_ssl_conf_ciphersuites(&tls->config, cipher_suites);
    /* There is no authority to verify against. The handshake still proves that the peer holds its key. */
    mbedtls_ssl_conf_authmode(&tls->config, MBEDTLS_SSL_VERIFY_OPTIONAL);
    if (pem)
        result = present_identity(tls, pem);
    if (!result)
        result = mbedtls_ssl_setup(&tls->session, &tls->config);
    if (!result && role == VMS_TLS_CLIENT)
        result = mbedtls_ssl_set_hostname(&tls->session, NULL);
    mbedtls_ssl_set_bio(&tls->session, tls, send_bytes, receive_bytes, NULL);
    return result;
}

static int shake_hands(struct tls_stream *tls, struct vms_fingerprint *peer)
{
    int result;
    do
        result = mbedtls_ssl_handshake(&tls->session);
    while (should_repeat(tls, result));
    const mbedtls_x509_crt *certificate = result ? NULL : mbedtls_ssl_get_peer_cert(&tls->session);
    return certificate ? vms_crypto_fingerprint(certificate, peer) : result;
}

bool vms_tls_handshake(struct vms_stream *transport, enum vms_tls_role role, const char *pem, uint64_t deadline,
                       struct vms_stream **out, struct vms_fingerprint *peer, struct vms_error *err)
{
    struct tls_stream *tls = vms_alloc(1, sizeof *tls);
    tls->stream = (struct vms_stream){tls_read, tls_write, tls_destroy};
    tls->transport = transport;
    *peer = (struct vms_fingerprint){{0}};
    begin_call(&tls->stream, deadline, err);
    int result = set_up(tls, role, pem);
    if (!result)
        result = shake_hands(tls, peer);
    vms_crypto_leave();
    if (!result) {
        *out = &tls->stream;
        return true;
    }
    if (!tls->transport_failed)
        vms_fail_crypto(err, VMS_ERR_PROTOCOL, "check that it is vmagent that listens on that port",
                        "the TLS handshake failed", result);
    tls_destroy(&tls->stream);
    return false;
}
