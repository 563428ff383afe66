#include "agent/daemon/config/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "agent/daemon/store/store.h"
#include "common/base/file.h"
#include "common/base/lines.h"
#include "common/base/text.h"

#define DEFAULT_LIMITS                                                                    \
    {                                                                                     \
        .clients = 64, .captures = 8, .watches = 32, .queue_timeout_ns = 60 * VMS_SECOND, \
        .capture_timeout_ns = 600 * VMS_SECOND                                            \
    }
#define BLANKS " \t"
#define LONGEST_TIMEOUT (24 * 3600 * VMS_SECOND)
enum { LARGEST_LIMIT = 1024 };

typedef bool value_parser(struct vms_settings *settings, void *field, const char *value, struct vms_error *err);

static bool parse_address(struct vms_settings *settings, void *field, const char *value, struct vms_error *err)
{
    (void)settings;
    return vms_listen_address_parse(value, field, err);
}

static bool parse_size(struct vms_settings *settings, void *field, const char *value, struct vms_error *err)
{
    (void)settings;
    return vms_parse_size(value, field, err);
}

static bool parse_limit(struct vms_settings *settings, void *field, const char *value, struct vms_error *err)
{
    (void)settings;
    uint64_t *limit = field;
    return (vms_parse_u64(value, limit) && *limit && *limit <= LARGEST_LIMIT) ||
           vms_fail(err, VMS_ERR_INVALID, "give a whole number", "\"%s\" is not between 1 and %d", value,
                    LARGEST_LIMIT);
}

static bool parse_timeout(struct vms_settings *settings, void *field, const char *value, struct vms_error *err)
{
    (void)settings;
    uint64_t *ns = field;
    return vms_parse_duration(value, ns, err) &&
           ((*ns && *ns <= LONGEST_TIMEOUT) ||
            vms_fail(err, VMS_ERR_INVALID, "give a time such as 90s", "\"%s\" is 0 or over a day", value));
}

static bool parse_path(struct vms_settings *settings, void *field, const char *value, struct vms_error *err)
{
    *(const char **)field = vms_arena_strdup(&settings->arena, value);
    return *value == '/' || vms_fail(err, VMS_ERR_INVALID, "start it with /", "\"%s\" is not a full path", value);
}

static bool parse_pattern(struct vms_settings *settings, void *field, const char *value, struct vms_error *err)
{
    (void)err;
    Vms__Patterns **list = field;
    if (!*list)
        *list = vms_message_new(&settings->arena, &vms__patterns__descriptor);
    VMS_APPEND(&settings->arena, *list, globs, vms_arena_strdup(&settings->arena, value));
    return true;
}

#define AT(member) offsetof(struct vms_settings, member)
static const struct key {
    const char *name;
    value_parser *parse;
    size_t offset;
} keys[] = {
    {"listen", parse_address, AT(listen)},
    {"quota", parse_size, AT(quota)},
    {"log-file", parse_path, AT(log_file)},
    {"max-clients", parse_limit, AT(limits.clients)},
    {"max-captures", parse_limit, AT(limits.captures)},
    {"max-watches", parse_limit, AT(limits.watches)},
    {"queue-timeout", parse_timeout, AT(limits.queue_timeout_ns)},
    {"capture-timeout", parse_timeout, AT(limits.capture_timeout_ns)},
    {"allow-process", parse_pattern, AT(policy.allowed_processes)},
    {"deny-process", parse_pattern, AT(policy.denied_processes)},
    {"allow-user", parse_pattern, AT(policy.allowed_users)},
    {"deny-user", parse_pattern, AT(policy.denied_users)},
};

static const struct key *find_key(const char *name, struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer names = {0};
    for (const struct key *key = keys; key < keys + VMS_COUNT(keys); key++) {
        if (!strcmp(key->name, name))
            return key;
        vms_buffer_printf(&names, "%s %s", names.size ? "," : "the settings are", key->name);
    }
    vms_error_set(err, VMS_ERR_INVALID, vms_buffer_text(&names), "there is no setting \"%s\"", name);
    return NULL;
}

/* A rule that matched nothing because of quotes or a comment would leave a process open without a word. */
static bool check_value(const char *value, struct vms_error *err)
{
    if (!*value)
        return vms_fail(err, VMS_ERR_INVALID, "give one, or remove the line", "the value is missing");
    if (strchr("\"'", *value) || strstr(value, " #") || strstr(value, "\t#") || strchr(value, ','))
        return vms_fail(err, VMS_ERR_INVALID, "give one bare value a line, and put comments on lines of their own",
                        "the value has quotes, a comma or a comment");
    return true;
}

static bool parse_line(struct vms_settings *settings, char *line, uint64_t number, uint64_t *line_of_key,
                       struct vms_error *err)
{
    char *name = line + strspn(line, BLANKS), *name_end = name + strcspn(name, BLANKS "=");
    if (!*name || *name == '#')
        return true;
    char *value = name_end + strspn(name_end, BLANKS);
    if (*value++ != '=')
        return vms_fail(err, VMS_ERR_INVALID, "write NAME = VALUE, or start a comment with #",
                        "the line has no \"=\" after its first word");
    value += strspn(value, BLANKS);
    *name_end = '\0';
    const struct key *key = find_key(name, err);
    if (!key || !check_value(value, err))
        return false;
    uint64_t *earlier = &line_of_key[key - keys];
    if (*earlier && key->parse != parse_pattern)
        return vms_fail(err, VMS_ERR_INVALID, "remove one of the two", "%s is set on line %" PRIu64 " already", name,
                        *earlier);
    *earlier = number;
    return key->parse(settings, (char *)settings + key->offset, value, err);
}

char *vms_settings_path(const char *state_folder)
{
    return vms_format("%s/vmagent.conf", state_folder);
}

bool vms_settings_load(struct vms_settings *settings, const char *path, bool must_exist, struct vms_error *err)
{
    *settings = (struct vms_settings){.listen.port = VMS_DEFAULT_PORT,
                                      .quota = VMS_DEFAULT_QUOTA,
                                      .limits = DEFAULT_LIMITS,
                                      .policy = VMS__POLICY__INIT};
    VMS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (errno == ENOENT && !must_exist) || vms_fail_errno(err, "read", path);
    VMS_SCOPED(vms_lines_deinit) struct vms_lines lines;
    vms_lines_init(&lines, fd, path);
    uint64_t line_of_key[VMS_COUNT(keys)] = {0};
    for (char *line; vms_lines_next(&lines, &line, err);) {
        if (!line)
            return true;
        if (!parse_line(settings, line, lines.number, line_of_key, err)) {
            err->code = VMS_ERR_INVALID;
            return vms_lines_locate(&lines, err);
        }
    }
    return false;
}

void vms_settings_deinit(struct vms_settings *settings)
{
    vms_arena_deinit(&settings->arena);
}

static struct {
    pthread_mutex_t lock;
    struct vms_limits limits;
    Vms__Policy *policy;
    struct vms_arena arena;
} in_force = {.lock = PTHREAD_MUTEX_INITIALIZER, .limits = DEFAULT_LIMITS};

void vms_settings_enforce(const struct vms_settings *settings)
{
    pthread_mutex_lock(&in_force.lock);
    in_force.limits = settings->limits;
    vms_arena_deinit(&in_force.arena);
    bool has_rules = vms__policy__get_packed_size(&settings->policy) != 0;
    in_force.policy = has_rules ? vms_message_copy(&in_force.arena, &settings->policy) : NULL;
    pthread_mutex_unlock(&in_force.lock);
}

struct vms_limits vms_limits_in_force(void)
{
    pthread_mutex_lock(&in_force.lock);
    struct vms_limits limits = in_force.limits;
    pthread_mutex_unlock(&in_force.lock);
    return limits;
}

Vms__Policy *vms_policy_in_force(struct vms_arena *arena)
{
    pthread_mutex_lock(&in_force.lock);
    Vms__Policy *policy = vms_message_copy(arena, in_force.policy);
    pthread_mutex_unlock(&in_force.lock);
    return policy;
}
