#include "viewer/import/stored.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/snapshot/decoder.h"
#include "viewer/output/labels.h"
#include "viewer/remote/requests.h"

static bool is_name(const char *text)
{
    struct vms_error ignored = {0};
    return vms_check_name("", text, &ignored);
}

/* Cuts off and returns what comes before the separator, if there is one. */
static const char *take_prefix(char **text, char separator)
{
    char *start = *text, *end = strchr(start, separator);
    if (!end)
        return NULL;
    *end = '\0';
    *text = end + 1;
    return start;
}

bool vms_stored_name_parse(const char *word, struct vms_arena *arena, struct vms_stored_name *out)
{
    if (vms_starts_with(word, "./") || vms_starts_with(word, "../"))
        return false;
    char *rest = vms_arena_strdup(arena, word);
    char *program = strchr(rest, '=');
    if (program)
        *program++ = '\0';
    *out = (struct vms_stored_name){.agent = take_prefix(&rest, ':'), .program = program};
    out->owner = take_prefix(&rest, '/');
    if ((out->agent && !is_name(out->agent)) || (out->owner && !is_name(out->owner)))
        return false;
    if (!out->owner && vms_parse_u64(rest, &out->id))
        return !program;
    out->name = rest;
    return is_name(rest);
}

static bool read_point(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out,
                       struct vms_error *err)
{
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_transfer transfer = {.parts = parts, .out = vms_decoder_init(&decoder, parts, out)};
    return vms_remote_download(series->remote, series->points.items[index].id, &transfer, err) &&
           (vms_decoder_finish(&decoder, err) || vms_blame_agent(series->remote->name, err));
}

static bool copy_point(struct vms_series *series, size_t index, struct vms_record_sink *out, struct vms_error *err)
{
    struct vms_transfer transfer = {.parts = VMS_ALL_PARTS, .out = out};
    /* One bar covers the whole series. */
    for (size_t i = series->first; i < series->end; i++) {
        transfer.total += series->points.items[i].size;
        transfer.done += i < index ? series->points.items[i].size : 0;
    }
    return vms_remote_download(series->remote, series->points.items[index].id, &transfer, err);
}

static const struct vms_series_source source = {read_point, copy_point, NULL};

void vms_stored_open_known(struct vms_series *series, struct vms_remote *remote, uint64_t id)
{
    series->source = &source;
    series->remote = remote;
    vms_vec_push(&series->points, (struct vms_point){.id = id, .size = VMS_UNKNOWN});
    series->end = 1;
}

static void add_point(void *context, const Vms__StoredSnapshot *snapshot)
{
    struct vms_series *series = context;
    const Vms__Summary *summary = vms_message_copy(&series->arena, snapshot->summary);
    vms_vec_push(&series->points, (struct vms_point){summary->header->id, snapshot->size, summary});
}

static const char *owner_of(const struct vms_point *point)
{
    return vms_or(point->summary->header->owner, "?");
}

static const char *program_of(const struct vms_point *point)
{
    return vms_or(point->summary->process->name, "?");
}

static void prefer_own(struct vms_series *series)
{
    size_t own = 0;
    VMS_EACH(point, &series->points) {
        if (vms_text_equal(point->summary->header->owner, series->remote->hello->client_name))
            series->points.items[own++] = *point;
    }
    if (own)
        series->points.count = own;
}

static void keep_program(struct vms_series *series, const char *program)
{
    size_t kept = 0;
    VMS_EACH(point, &series->points) {
        if (!strcmp(program_of(point), program))
            series->points.items[kept++] = *point;
    }
    series->points.count = kept;
}

/* Lists each value of the property with the newest snapshot that has it, and returns how many values there are. */
static size_t list_distinct(const struct vms_series *series, const char *(*property)(const struct vms_point *),
                            struct vms_buffer *out)
{
    VMS_SCOPED(vms_interner_deinit) struct vms_interner seen = {0};
    out->size = 0;
    for (size_t i = series->points.count; i-- > 0;) {
        const struct vms_point *point = &series->points.items[i];
        bool added;
        vms_intern(&seen, property(point), strlen(property(point)), &added);
        if (added)
            vms_buffer_printf(out, "%s%s (%s:%" PRIu64 ")", out->size ? ", " : "", property(point),
                              series->remote->name, point->id);
    }
    return seen.entries.count;
}

static bool check_points(const struct vms_series *series, const struct vms_stored_name *name, struct vms_error *err)
{
    const char *hint = "`vmclient list` shows what is stored";
    if (!series->points.count && !name->name)
        return vms_fail(err, VMS_ERR_SNAPSHOT_NOT_FOUND, hint, "no stored snapshot has the id %" PRIu64, name->id);
    if (!series->points.count)
        return vms_fail(err, VMS_ERR_SNAPSHOT_NOT_FOUND, hint, "no stored snapshot%s%s is named \"%s%s%s\"",
                        name->program ? " of " : "", vms_or(name->program, ""), vms_or(name->owner, ""),
                        name->owner ? "/" : "", name->name);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer list = {0};
    if (list_distinct(series, owner_of, &list) > 1)
        return vms_fail(err, VMS_ERR_AMBIGUOUS, "say whose, as OWNER/NAME", "several owners use the name \"%s\": %s",
                        name->name, vms_buffer_text(&list));
    if (name->any_program || list_distinct(series, program_of, &list) == 1)
        return true;
    vms_fail(err, VMS_ERR_AMBIGUOUS, "", "the name \"%s\" covers different programs: %s", name->name,
             vms_buffer_text(&list));
    return vms_hint(err, "say which, as in '%s=%s', or give an id", name->name,
                    program_of(&series->points.items[series->points.count - 1]));
}

bool vms_stored_open(struct vms_series *series, struct vms_remotes *remotes, const struct vms_stored_name *name,
                     struct vms_error *err)
{
    series->source = &source;
    Vms__ListStoredSnapshots query = VMS__LIST_STORED_SNAPSHOTS__INIT;
    query.name = vms_borrow(name->name);
    query.owner = vms_borrow(name->owner);
    if (!name->name)
        VMS_SET(&query, id, name->id);
    if (!vms_remotes_connect(remotes, name->agent, &series->remote, err) ||
        !vms_remote_list(series->remote, query, add_point, series, err))
        return false;
    prefer_own(series);
    if (name->program)
        keep_program(series, name->program);
    return check_points(series, name, err) || vms_blame_agent(series->remote->name, err);
}
