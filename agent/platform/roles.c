#include "agent/platform/roles.h"

#include <fnmatch.h>
#include <string.h>

#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/base/text.h"

enum { LONGEST_COMMAND = 16 << 10 };

/* In each table, the first row that matches counts. */
struct rule {
    const char *glob, *role;
};

static const struct rule webkit_programs[] = {
    {"com.apple.WebKit.WebContent*", "renderer"},
    {"com.apple.WebKit.Networking*", "network"},
    {"com.apple.WebKit.GPU*", "gpu"},
    {"WebKitWebProcess", "renderer"},
    {"WebKitNetworkProcess", "network"},
    {"WebKitGPUProcess", "gpu"},
    {"WPEWebProcess", "renderer"},
    {"WPENetworkProcess", "network"},
    {"WPEGPUProcess", "gpu"},
    {0},
};

/* From the first long option on. */
static const struct rule chromium_options[] = {
    {"--type=renderer* --extension-process *", "extension"},
    {"--type=renderer *", "renderer"},
    {"--type=gpu-process *", "gpu"},
    {"--type=zygote *", "zygote"},
    {"--type=broker *", "broker"},
    {"--type=crashpad-handler *", "crash handler"},
    {"--type=utility* --utility-sub-type=network.*", "utility: network"},
    {"--type=utility* --utility-sub-type=storage.*", "utility: storage"},
    {"--type=utility* --utility-sub-type=audio.*", "utility: audio"},
    {"--type=utility* --utility-sub-type=video_capture.*", "utility: video capture"},
    {"--type=utility* --utility-sub-type=data_decoder.*", "utility: data decoder"},
    {"--type=utility* --utility-sub-type=node.*", "utility: node"},
    {"--type=utility *", "utility"},
    {0},
};

/* The last argument. */
static const struct rule firefox_types[] = {
    {"* tab ", "renderer"},           {"* gpu ", "gpu"},
    {"* socket ", "network"},         {"* rdd ", "media decoder"},
    {"* gmplugin ", "media plugin"},  {"* utility ", "utility"},
    {"* forkserver ", "fork server"}, {0},
};

/* PostgreSQL may put the name of its cluster before the role. */
static const struct rule titles[] = {
    {"nginx: master process *", "master"},
    {"nginx: worker process *", "worker"},
    {"nginx: cache manager process *", "cache manager"},
    {"nginx: cache loader process *", "cache loader"},
    {"php-fpm: master process *", "master"},
    {"php-fpm: pool *", "worker"},
    {"gunicorn: master *", "master"},
    {"gunicorn: worker *", "worker"},
    {"postgres:* walsender *", "WAL sender"},
    {"postgres:* \\[local] *", "backend"},
    {"postgres:*([0-9]*) *", "backend"},
    {"postgres:* checkpointer *", "checkpointer"},
    {"postgres:* background writer *", "background writer"},
    {"postgres:* walwriter *", "WAL writer"},
    {"postgres:* walreceiver *", "WAL receiver"},
    {"postgres:* walsummarizer *", "WAL summarizer"},
    {"postgres:* autovacuum launcher *", "autovacuum launcher"},
    {"postgres:* autovacuum worker *", "autovacuum worker"},
    {"postgres:* logical replication launcher *", "replication launcher"},
    {"postgres:* logical replication *", "replication worker"},
    {"postgres:* parallel worker *", "parallel worker"},
    {"postgres:* io worker *", "I/O worker"},
    {"postgres:* stats collector *", "stats collector"},
    {"postgres:* archiver *", "archiver"},
    {"postgres:* startup *", "startup"},
    {"postgres:* logger *", "logger"},
    {"postgres: *", "background worker"},
    {0},
};

static const char *look_up(const struct rule *rule, const char *text)
{
    while (rule->glob && fnmatch(rule->glob, text, 0) != 0)
        rule++;
    return rule->role;
}

/* A title has its words in one argument, so both forms become one text with a space after each word. Spaces in later
 * arguments separate nothing, or a shell's `-c` would take on the role of the command that it runs. */
static const char *join_words(const char *const *argv, size_t count, struct vms_buffer *out)
{
    for (size_t i = 0; i < count && out->size < LONGEST_COMMAND; i++) {
        size_t from = out->size;
        if (*argv[i])
            vms_buffer_printf(out, "%.*s ", LONGEST_COMMAND, argv[i]);
        for (size_t at = from; i && at + 1 < out->size; at++)
            if (out->data[at] == ' ')
                out->data[at] = '_';
    }
    return vms_buffer_text(out);
}

const char *vms_role_of(const char *program, const char *const *argv, size_t count)
{
    const char *role = program ? look_up(webkit_programs, program) : NULL;
    if (role)
        return role;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer storage = {0};
    const char *command = join_words(argv, count, &storage), *option = strstr(command, " --");
    if (strstr(command, " -contentproc "))
        return look_up(firefox_types, command);
    role = option ? look_up(chromium_options, option + 1) : NULL;
    return role ? role : look_up(titles, command);
}
