#include "viewer/monitor/pages.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/snapshot/decoder.h"
#include "viewer/export/pprof.h"
#include "viewer/model/figures.h"
#include "viewer/model/process_filter.h"
#include "viewer/monitor/metrics.h"
#include "viewer/monitor/password.h"
#include "viewer/remote/requests.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define TARGETS_HINT "/targets lists the profiles that there are"

enum { BAD_REQUEST = 400, UNAUTHORIZED = 401, FORBIDDEN = 403, NOT_FOUND = 404, SERVER_ERROR = 500, BAD_GATEWAY = 502 };

static const char index_text[] = "vmsnap exporter\n\n"
                                 "/metrics                                 Prometheus metrics\n"
                                 "/targets                                 service discovery for the heap profiles\n"
                                 "/debug/pprof/heap?agent=NAME&watch=NAME  a heap profile\n";

struct visit {
    struct vms_remotes remotes;
    struct vms_fleet fleet;
};

static void visit_deinit(struct visit *visit)
{
    vms_fleet_deinit(&visit->fleet);
    vms_remotes_deinit(&visit->remotes);
}

static bool visit_init(struct visit *visit, const struct vms_exporter *exporter, struct vms_error *err)
{
    vms_remotes_init(&visit->remotes, exporter->agents);
    visit->remotes.timeout = exporter->timeout;
    /* As a list, even one name is checked against the known agents. */
    VMS_AUTO_FREE char *list = vms_format("%s,", exporter->agents);
    return vms_fleet_init(&visit->fleet, &visit->remotes, list, err);
}

static bool serves(const struct visit *visit, const char *agent)
{
    VMS_EACH(name, &visit->fleet.names) {
        if (!strcmp(*name, agent))
            return true;
    }
    return false;
}

bool vms_exporter_check(const struct vms_exporter *exporter, struct vms_error *err)
{
    VMS_SCOPED(visit_deinit) struct visit visit = {0};
    return visit_init(&visit, exporter, err) &&
           (!serves(&visit, VMS_LOCAL_AGENT) ||
            vms_fail(err, VMS_ERR_USAGE, "run `vmagent` here, and add it with `vmclient agents add`",
                     "the embedded agent has no watches to export"));
}

/* Only a running watch's: the rest of a store is not for a scraper. */
static bool find_point(struct vms_remote *remote, const char *owner, const char *name, uint64_t *id,
                       struct vms_error *err)
{
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    VMS_AUTO_VEC vms_watches watches = {0};
    if (!vms_remote_copy_watches(remote, &arena, &watches, err))
        return false;
    struct vms_counted_watch found = {0};
    VMS_EACH(watch, &watches) {
        if (strcmp((*watch)->settings->name, name) != 0 || (owner && !vms_text_equal((*watch)->owner, owner)))
            continue;
        if (found.watch)
            return vms_fail(err, VMS_ERR_USAGE, "add &owner=NAME", "several owners have a watch named %s", name);
        found.watch = *watch;
    }
    if (!found.watch)
        return vms_fail(err, VMS_ERR_NOT_FOUND, TARGETS_HINT, "%s runs no watch named %s", remote->name, name);
    if (!vms_remote_newest(remote, found.watch->owner, name, &arena, &found.newest, err))
        return false;
    if (!vms_watch_is_up(&found))
        return vms_fail(err, VMS_ERR_NOT_FOUND, "`vmclient watches` says why", "%s has no current point", name);
    *id = found.newest->header->id;
    return true;
}

static bool write_profile(struct visit *visit, struct vms_http_exchange *exchange, struct vms_error *err)
{
    VMS_AUTO_FREE char *agent = vms_http_parameter(exchange->query, "agent");
    VMS_AUTO_FREE char *owner = vms_http_parameter(exchange->query, "owner");
    VMS_AUTO_FREE char *name = vms_http_parameter(exchange->query, "watch");
    VMS_AUTO_FREE char *process = vms_http_parameter(exchange->query, "process");
    if (!agent || !name)
        return vms_fail(err, VMS_ERR_USAGE, TARGETS_HINT, "a profile needs ?agent=NAME&watch=NAME");
    if (!serves(visit, agent))
        return vms_fail(err, VMS_ERR_NOT_FOUND, TARGETS_HINT, "this exporter serves no agent named %s", agent);

    VMS_SCOPED(vms_model_deinit) struct vms_model model;
    VMS_SCOPED(vms_process_filter_deinit) struct vms_process_filter filter;
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_sink *sink = vms_process_filter_init(&filter, process, vms_model_init(&model, NULL));
    struct vms_transfer transfer = {.parts = VMS_CORE_ONLY, .out = vms_decoder_init(&decoder, VMS_CORE_ONLY, sink)};
    struct vms_remote *remote;
    uint64_t id = 0;
    if (!vms_remotes_connect(&visit->remotes, agent, &remote, err) || !find_point(remote, owner, name, &id, err) ||
        !vms_remote_download(remote, id, &transfer, err) || !vms_decoder_finish(&decoder, err))
        return false;
    /* An empty profile would say that the heap is empty. */
    if (model.summary->heap->bytes == VMS_UNKNOWN)
        return vms_fail(err, VMS_ERR_NOT_FOUND, vms_model_record_hint(&model), "the heap of %s is unknown", name);
    exchange->type = "application/octet-stream";
    return vms_pprof_serve(&model, &exchange->body, err);
}

/* A web page can point its own name at loopback and then read from it, but its requests still carry that name. */
static bool check_host(const struct vms_exporter *exporter, const char *header, struct vms_error *err)
{
    struct vms_address address;
    struct in6_addr number;
    if (!exporter->checks_host || !header)
        return true;
    if (!vms_address_parse(header, &address, err))
        return false;
    if (!strcasecmp(address.host, "localhost") || inet_pton(AF_INET, address.host, &number) == 1 ||
        inet_pton(AF_INET6, address.host, &number) == 1)
        return true;
    VMS_EACH(allowed, &exporter->allowed_hosts) {
        if (!strcasecmp(*allowed, address.host))
            return true;
    }
    return vms_fail(err, VMS_ERR_DENIED, "ask by address, or start the exporter with --allow-host NAME",
                    "this exporter does not answer to the name %s", address.host);
}

static bool check_password(const struct vms_exporter *exporter, const char *header, struct vms_error *err)
{
    return !exporter->password || vms_password_matches(exporter->password, header) ||
           vms_fail(err, VMS_ERR_DENIED,
                    "send it by basic authentication, with any user name; the exporter's log names its file",
                    header ? "the password is wrong" : "this exporter needs a password");
}

static bool write_page(const struct vms_exporter *exporter, struct vms_http_exchange *exchange, struct vms_error *err)
{
    const char *path = exchange->path;
    bool is_metrics = !strcmp(path, "/metrics"), is_targets = !strcmp(path, "/targets");
    /* Scrapers ask for the second unless told otherwise. */
    bool is_profile = !strcmp(path, "/debug/pprof/heap") || !strcmp(path, "/debug/pprof/allocs");
    if (!strcmp(path, "/")) {
        vms_buffer_puts(&exchange->body, index_text);
        return true;
    }
    if (!is_metrics && !is_targets && !is_profile)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "/ lists the pages", "there is no such page");

    if (is_targets && !exchange->host)
        return vms_fail(err, VMS_ERR_USAGE, "send a Host header", "the targets' address is the one that you asked for");

    VMS_SCOPED(visit_deinit) struct visit visit = {0};
    if (!visit_init(&visit, exporter, err)) {
        err->code = VMS_ERR_FAILED;
        return false;
    }
    if (is_profile)
        return write_profile(&visit, exchange, err);
    VMS_SCOPED(vms_watch_status_deinit) struct vms_watch_status watch_status = {0};
    vms_watch_status_read(&watch_status, &visit.fleet);
    exchange->type = is_metrics ? VMS_METRICS_TYPE : "application/json";
    if (is_metrics)
        vms_metrics_write(&watch_status, &exchange->body);
    else
        vms_targets_write(&watch_status, exchange->host, &exchange->body);
    return true;
}

static uint16_t status_of(const struct vms_error *err)
{
    if (err->code == VMS_ERR_USAGE)
        return BAD_REQUEST;
    if (err->code == VMS_ERR_NOT_FOUND || err->code == VMS_ERR_NO_MATCH)
        return NOT_FOUND;
    if (*err->agent)
        return BAD_GATEWAY;
    return err->code == VMS_ERR_DENIED ? FORBIDDEN : SERVER_ERROR;
}

static void write_failure(struct vms_http_exchange *exchange, uint16_t status, const struct vms_error *err)
{
    exchange->status = status;
    exchange->type = PLAIN_TEXT;
    exchange->body.size = 0;
    vms_buffer_escaped(&exchange->body, err->message);
    vms_buffer_puts(&exchange->body, "\nhint: ");
    vms_buffer_escaped(&exchange->body, err->hint);
    vms_buffer_puts(&exchange->body, "\n");
}

void vms_exporter_respond(const void *context, struct vms_http_exchange *exchange)
{
    struct vms_error err = {0};
    exchange->type = PLAIN_TEXT;
    /* The name comes first, so that no web page gets a browser to ask for the password. */
    bool is_our_name = check_host(context, exchange->host, &err);
    if (is_our_name && !check_password(context, exchange->authorization, &err))
        write_failure(exchange, UNAUTHORIZED, &err);
    else if (!is_our_name || !write_page(context, exchange, &err))
        write_failure(exchange, status_of(&err), &err);
}
