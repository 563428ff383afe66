#include "common/net/tcp.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <nng/nng.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common/base/units.h"

#if NNG_MAJOR_VERSION > 1
#error "vmsnap needs nng 1.x: version 2 has other calls for addresses and for HTTP"
#endif

struct tcp_stream {
    struct vms_stream stream;
    nng_stream *socket;
    nng_aio *aio;
    atomic_bool interrupted;
};

struct vms_listener {
    nng_stream_listener *listener;
    nng_aio *aio;
    atomic_bool closed;
};

static bool transfer(struct vms_stream *stream, void (*start)(nng_stream *, nng_aio *), nng_iov bytes,
                     uint64_t deadline, size_t *moved, struct vms_error *err)
{
    struct tcp_stream *tcp = (struct tcp_stream *)stream;
    nng_aio_set_iov(tcp->aio, 1, &bytes);
    nng_aio_set_timeout(tcp->aio, vms_milliseconds_until(deadline));
    start(tcp->socket, tcp->aio);
    /* Closing fails only the transfers in progress. nng would let a later one wait out its time. */
    if (tcp->interrupted)
        nng_aio_abort(tcp->aio, NNG_ECLOSED);
    nng_aio_wait(tcp->aio);
    int result = nng_aio_result(tcp->aio);
    *moved = nng_aio_count(tcp->aio);
    if (result == NNG_ETIMEDOUT)
        return vms_fail_timed_out(err);
    if (result == NNG_ECONNSHUT || (!result && !*moved))
        return vms_fail_lost(err, "the other side closed it");
    return !result || vms_fail_lost(err, nng_strerror(result));
}

static bool tcp_read(struct vms_stream *stream, void *data, size_t size, uint64_t deadline, size_t *moved,
                     struct vms_error *err)
{
    return transfer(stream, nng_stream_recv, (nng_iov){data, size}, deadline, moved, err);
}

static bool tcp_write(struct vms_stream *stream, const void *data, size_t size, uint64_t deadline, size_t *moved,
                      struct vms_error *err)
{
    return transfer(stream, nng_stream_send, (nng_iov){(void *)data, size}, deadline, moved, err);
}

static void tcp_destroy(struct vms_stream *stream)
{
    struct tcp_stream *tcp = (struct tcp_stream *)stream;
    nng_stream_close(tcp->socket);
    nng_aio_free(tcp->aio);
    nng_stream_free(tcp->socket);
    free(tcp);
}

/* Waits for a dial or an accept, and returns nng's result. */
static int await_stream(nng_aio *connecting, struct vms_stream **out)
{
    nng_aio_wait(connecting);
    int result = nng_aio_result(connecting);
    if (result)
        return result;
    struct tcp_stream tcp = {{tcp_read, tcp_write, tcp_destroy}, .socket = nng_aio_get_output(connecting, 0)};
    result = nng_aio_alloc(&tcp.aio, NULL, NULL);
    if (result) {
        nng_stream_free(tcp.socket);
        return result;
    }
    *out = memcpy(vms_alloc(1, sizeof tcp), &tcp, sizeof tcp);
    return 0;
}

static char *url_of(const struct vms_address *address)
{
    VMS_AUTO_FREE char *text = vms_address_format(address);
    return vms_format("tcp://%s", text);
}

static int dial_one(const struct vms_address *address, uint64_t timeout_ns, struct vms_stream **out)
{
    VMS_AUTO_FREE char *url = url_of(address);
    nng_stream_dialer *dialer;
    int result = nng_stream_dialer_alloc(&dialer, url);
    if (result)
        return result;
    nng_stream_dialer_set_bool(dialer, NNG_OPT_TCP_NODELAY, true);
    nng_stream_dialer_set_bool(dialer, NNG_OPT_TCP_KEEPALIVE, true);
    nng_aio *aio;
    result = nng_aio_alloc(&aio, NULL, NULL);
    if (!result) {
        nng_aio_set_timeout(aio, (nng_duration)(timeout_ns / VMS_MILLISECOND));
        nng_stream_dialer_dial(dialer, aio);
        result = await_stream(aio, out);
        nng_aio_free(aio);
    }
    nng_stream_dialer_free(dialer);
    return result;
}

bool vms_tcp_dial(const struct vms_address *address, uint64_t timeout_ns, struct vms_stream **out,
                  struct vms_error *err)
{
    /* nng would try only the first address, and "localhost" has two. */
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM}, *found;
    int result = getaddrinfo(address->host, NULL, &wanted, &found);
    if (result)
        return vms_fail(err, VMS_ERR_UNREACHABLE, "check its spelling, or use its IP address",
                        "cannot find the host \"%s\": %s", address->host, gai_strerror(result));
    uint64_t count = 0;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        count++;
    result = NNG_EADDRINVAL;
    for (const struct addrinfo *each = found; each && result; each = each->ai_next) {
        struct vms_address numeric = {.port = address->port};
        if (!getnameinfo(each->ai_addr, each->ai_addrlen, numeric.host, sizeof numeric.host, NULL, 0, NI_NUMERICHOST))
            result = dial_one(&numeric, timeout_ns / count, out);
    }
    freeaddrinfo(found);
    VMS_AUTO_FREE char *text = vms_address_format(address);
    return !result || vms_fail(err, VMS_ERR_UNREACHABLE,
                               "check that vmagent runs there on that port, and that no firewall is in the way",
                               "cannot reach %s: %s", text, nng_strerror(result));
}

void vms_tcp_interrupt(struct vms_stream *stream)
{
    struct tcp_stream *tcp = (struct tcp_stream *)stream;
    tcp->interrupted = true;
    nng_stream_close(tcp->socket);
}

char *vms_tcp_peer(struct vms_stream *stream)
{
    nng_sockaddr peer;
    char text[INET6_ADDRSTRLEN] = "an unknown address";
    if (!nng_stream_get_addr(((struct tcp_stream *)stream)->socket, NNG_OPT_REMADDR, &peer)) {
        if (peer.s_family == NNG_AF_INET)
            inet_ntop(AF_INET, &peer.s_in.sa_addr, text, sizeof text);
        else if (peer.s_family == NNG_AF_INET6)
            inet_ntop(AF_INET6, peer.s_in6.sa_addr, text, sizeof text);
    }
    return vms_strdup(text);
}

static int listen_on(struct vms_listener *listener, struct vms_address *address)
{
    VMS_AUTO_FREE char *url = url_of(address);
    int result = nng_stream_listener_alloc(&listener->listener, url), port = 0;
    if (result)
        return result;
    nng_stream_listener_set_bool(listener->listener, NNG_OPT_TCP_NODELAY, true);
    nng_stream_listener_set_bool(listener->listener, NNG_OPT_TCP_KEEPALIVE, true);
    result = nng_stream_listener_listen(listener->listener);
    if (!result)
        result = nng_stream_listener_get_int(listener->listener, NNG_OPT_TCP_BOUND_PORT, &port);
    if (result) {
        nng_stream_listener_free(listener->listener);
        listener->listener = NULL;
        return result;
    }
    address->port = (uint16_t)port;
    return 0;
}

static int listen_everywhere(struct vms_listener *listener, struct vms_address *address)
{
    /* The IPv6 wildcard serves both families, on a machine that has IPv6. */
    snprintf(address->host, sizeof address->host, "::");
    int result = listen_on(listener, address);
    if (!result || result == NNG_EADDRINUSE)
        return result;
    snprintf(address->host, sizeof address->host, "0.0.0.0");
    return listen_on(listener, address);
}

bool vms_listener_open(struct vms_address *address, struct vms_listener **out, struct vms_error *err)
{
    struct vms_listener *listener = vms_alloc(1, sizeof *listener);
    int result = nng_aio_alloc(&listener->aio, NULL, NULL);
    if (!result)
        result = *address->host ? listen_on(listener, address) : listen_everywhere(listener, address);
    if (!result) {
        *out = listener;
        return true;
    }
    vms_listener_destroy(listener);
    VMS_AUTO_FREE char *text = vms_address_format(address);
    return vms_fail(err, result == NNG_EADDRINUSE ? VMS_ERR_BUSY : VMS_ERR_FAILED,
                    result == NNG_EADDRINUSE ? "another vmagent may be running; stop it, or choose a port with --listen"
                                             : "give --listen an address of this machine, and a port above 1023",
                    "cannot listen on %s: %s", text, nng_strerror(result));
}

void vms_listener_destroy(struct vms_listener *listener)
{
    if (!listener)
        return;
    if (listener->aio)
        nng_aio_free(listener->aio);
    if (listener->listener)
        nng_stream_listener_free(listener->listener);
    free(listener);
}

struct vms_stream *vms_listener_accept(struct vms_listener *listener)
{
    while (!listener->closed) {
        struct vms_stream *stream = NULL;
        nng_stream_listener_accept(listener->listener, listener->aio);
        if (!await_stream(listener->aio, &stream))
            return stream;
        /* An aborted connection or a shortage of descriptors passes; do not spin meanwhile. */
        vms_sleep_ns(5 * VMS_MILLISECOND);
    }
    return NULL;
}

void vms_listener_close(struct vms_listener *listener)
{
    listener->closed = true;
    nng_stream_listener_close(listener->listener);
}
