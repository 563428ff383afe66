#include "viewer/monitor/http.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <nng/nng.h>
#include <nng/supplemental/http/http.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/thread.h"
#include "common/base/units.h"

enum { MOST_AT_ONCE = 32 };

struct vms_http_server {
    nng_http_server *server;
    vms_http_responder *respond;
    const void *context;
    atomic_int answering;
    atomic_bool is_closing;
};

struct job {
    struct vms_http_server *server;
    nng_aio *aio;
    char *uri, *host, *authorization;
};

static void finish(nng_aio *aio, const struct vms_http_exchange *exchange)
{
    nng_http_res *response = NULL;
    int result = nng_http_res_alloc(&response);
    if (!result)
        result = nng_http_res_set_status(response, exchange->status);
    if (!result)
        result = nng_http_res_set_header(response, "Content-Type", exchange->type);
    /* Bodies quote targets, so a browser must not take one for a page. */
    if (!result)
        result = nng_http_res_set_header(response, "X-Content-Type-Options", "nosniff");
    if (!result && exchange->status == NNG_HTTP_STATUS_UNAUTHORIZED)
        result = nng_http_res_set_header(response, "WWW-Authenticate", "Basic realm=\"vmsnap\"");
    if (!result)
        result = nng_http_res_copy_data(response, exchange->body.data, exchange->body.size);
    if (!result)
        nng_aio_set_output(aio, 0, response);
    else if (response)
        nng_http_res_free(response);
    nng_aio_finish(aio, result);
}

static void end_job(struct job *job, struct vms_http_exchange *exchange)
{
    struct vms_http_server *server = job->server;
    finish(job->aio, exchange);
    vms_buffer_deinit(&exchange->body);
    free(job->uri);
    free(job->host);
    free(job->authorization);
    free(job);
    server->answering--;
}

static void *answer(void *argument)
{
    struct job *job = argument;
    char *mark = strchr(job->uri, '?');
    if (mark)
        *mark = '\0';
    struct vms_http_exchange exchange = {.path = job->uri,
                                         .query = mark ? mark + 1 : "",
                                         .host = job->host,
                                         .authorization = job->authorization,
                                         .status = NNG_HTTP_STATUS_OK,
                                         .type = "text/plain"};
    job->server->respond(job->server->context, &exchange);
    end_job(job, &exchange);
    return NULL;
}

/* This runs on one of nng's few threads, which the connections to agents need too. */
static void accept_request(nng_aio *aio)
{
    nng_http_req *request = nng_aio_get_input(aio, 0);
    struct vms_http_server *server = nng_http_handler_get_data(nng_aio_get_input(aio, 1));
    struct job *job = vms_alloc(1, sizeof *job);
    *job = (struct job){server, aio, vms_strdup(nng_http_req_get_uri(request)),
                        vms_strdup(nng_http_req_get_header(request, "Host")),
                        vms_strdup(nng_http_req_get_header(request, "Authorization"))};
    struct vms_error err = {0};
    if (++server->answering <= MOST_AT_ONCE && !server->is_closing && vms_thread_detach(answer, job, &err))
        return;
    struct vms_http_exchange refusal = {.status = NNG_HTTP_STATUS_SERVICE_UNAVAILABLE, .type = "text/plain"};
    vms_buffer_puts(&refusal.body, "too many requests at once\nhint: try again\n");
    end_job(job, &refusal);
}

static int add_handler(struct vms_http_server *server)
{
    nng_http_handler *handler;
    int result = nng_http_handler_alloc(&handler, "", accept_request);
    if (result)
        return result;
    result = nng_http_handler_set_tree(handler);
    if (!result)
        result = nng_http_handler_set_data(handler, server, NULL);
    if (!result)
        result = nng_http_handler_collect_body(handler, true, 0);
    if (!result)
        result = nng_http_server_add_handler(server->server, handler);
    if (result)
        nng_http_handler_free(handler);
    return result;
}

static int start(struct vms_http_server *server, const char *address, nng_sockaddr *bound)
{
    VMS_AUTO_FREE char *text = vms_format("http://%s", address);
    nng_url *url;
    int result = nng_url_parse(&url, text);
    if (result)
        return result;
    result = nng_http_server_hold(&server->server, url);
    nng_url_free(url);
    if (!result)
        result = add_handler(server);
    if (!result)
        result = nng_http_server_start(server->server);
    return result ? result : nng_http_server_get_addr(server->server, bound);
}

struct vms_http_server *vms_http_server_create(struct vms_address *address, vms_http_responder *respond,
                                               const void *context, struct vms_error *err)
{
    struct vms_http_server *server = vms_alloc(1, sizeof *server);
    server->respond = respond;
    server->context = context;
    VMS_AUTO_FREE char *text = vms_address_format(address);
    nng_sockaddr bound;
    int result = start(server, text, &bound);
    if (!result) {
        address->port = ntohs(bound.s_family == NNG_AF_INET6 ? bound.s_in6.sa_port : bound.s_in.sa_port);
        return server;
    }
    vms_http_server_destroy(server);
    vms_error_set(err, result == NNG_EADDRINUSE ? VMS_ERR_BUSY : VMS_ERR_FAILED,
                  "give --listen an address of this machine, and a free port above 1023", "cannot listen on %s: %s",
                  text, nng_strerror(result));
    return NULL;
}

void vms_http_server_destroy(struct vms_http_server *server)
{
    if (!server)
        return;
    server->is_closing = true;
    while (server->answering)
        vms_sleep_ns(10 * VMS_MILLISECOND);
    if (server->server) {
        nng_http_server_stop(server->server);
        nng_http_server_release(server->server);
    }
    free(server);
}

static char *decode(const char *text, size_t length)
{
    char *value = vms_alloc(length + 1, 1), *out = value;
    for (const char *end = text + length; text < end; text++) {
        /* %00 stays as it is, since it would cut the value short. */
        if (*text == '%' && end - text > 2 && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]) &&
            strncmp(text, "%00", 3) != 0) {
            *out++ = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        } else {
            *out++ = (char)(*text == '+' ? ' ' : *text);
        }
    }
    return value;
}

char *vms_http_parameter(const char *query, const char *name)
{
    size_t name_length = strlen(name);
    while (*query) {
        size_t length = strcspn(query, "&");
        if (length > name_length + 1 && !strncmp(query, name, name_length) && query[name_length] == '=')
            return decode(query + name_length + 1, length - name_length - 1);
        query += length + (query[length] == '&');
    }
    return NULL;
}
