#include "viewer/print/processes.h"

#include "common/base/buffer.h"
#include <string.h>

char *vms_process_command(const Vms__Process *process)
{
    struct vms_buffer text = {0};
    for (size_t i = 0; i < process->n_argv; i++) {
        const char *word = process->argv[i];
        /* A lone word with blanks is a title that the program gave itself. */
        const char *quote = process->n_argv > 1 && (!*word || strchr(word, ' ')) ? "'" : "";
        vms_buffer_printf(&text, "%s%s%s%s", i ? " " : "", quote, word, quote);
    }
    return vms_buffer_text(&text);
}

json_t *vms_process_json(const Vms__Process *process, const char *agent)
{
    json_t *row = json_object();
    vms_json_number(row, "pid", process->pid);
    vms_json_text(row, "name", process->name);
    vms_json_text(row, "role", process->role);
    vms_json_text(row, "user", process->user);
    vms_json_number(row, "footprint", process->footprint);
    json_object_set_new(row, "recorded", process->has_recorded ? json_boolean(process->recorded) : json_null());
    json_object_set_new(row, "attached", process->has_recorded ? json_boolean(process->attached) : json_null());
    vms_json_text(row, "agent", agent);
    vms_json_number(row, "parent_pid", process->parent_pid);
    vms_json_text(row, "path", process->path);
    vms_json_time(row, "start_time", process->start_time_ns);
    return row;
}
