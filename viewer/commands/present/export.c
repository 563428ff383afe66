#include <string.h>
#include <sys/stat.h>

#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/export/formats.h"
#include "viewer/output/json.h"
#include "viewer/output/labels.h"
#include "viewer/output/output_file.h"

/* The parts of the command's description that come from the formats. They last as long as the program. */
static struct {
    struct vms_buffer choices, usage, details, examples;
    VMS_VEC(struct vms_option) options;
    struct vms_arena arena;
} help;

static void job_deinit(struct vms_export_job *job)
{
    vms_series_deinit(&job->series);
    vms_output_file_deinit(&job->file);
    vms_buffer_deinit(&job->pending);
}

static bool refuse_options_of(const struct vms_exporter *other, const struct vms_args *args, struct vms_error *err)
{
    for (const struct vms_option *option = other->options; option && option->name; option++)
        if (vms_args_has(args, option->name))
            return vms_fail(err, VMS_ERR_USAGE, "", "--%s goes only with --format %s", option->name, other->name);
    return true;
}

static bool parse_format(const struct vms_args *args, const struct vms_exporter **chosen, struct vms_error *err)
{
    const char *name = vms_args_value(args, "format");
    VMS_AUTO_FREE char *hint = vms_format("give --format %s", vms_buffer_text(&help.choices));
    if (!name)
        return vms_fail(err, VMS_ERR_USAGE, hint, "export needs a format");
    for (const struct vms_exporter *const *format = vms_exporters; *format; format++) {
        if (!strcmp((*format)->name, name))
            *chosen = *format;
        else if (!refuse_options_of(*format, args, err))
            return false;
    }
    if (!*chosen)
        return vms_fail(err, VMS_ERR_USAGE, hint, "\"%s\" is not a format", name);
    return !(*chosen)->check_options || (*chosen)->check_options(args, err);
}

static bool is_the_input(const struct vms_export_job *job)
{
    struct stat input, output;
    return !job->series.remote && stat(job->series.word, &input) == 0 && stat(job->path, &output) == 0 &&
           S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino;
}

static bool write_file(struct vms_export_job *job, const struct vms_exporter *format, struct vms_error *err)
{
    struct stat status;
    if (is_the_input(job))
        return vms_fail(err, VMS_ERR_USAGE, "give -o another path", "the export would replace %s, which it reads",
                        job->path);
    if (!vms_output_file_open(&job->file, job->path, err))
        return false;
    job->out = (struct vms_export_output){&job->pending, job->file.fd, job->path};
    if (!format->write(job, err) || !vms_new_file_commit(&job->file, err))
        return false;
    job->size = fstat(job->file.fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : VMS_UNKNOWN;
    return true;
}

static void report(const struct vms_export_job *job, const struct vms_exporter *format, bool json)
{
    if (!json) {
        vms_print_line(VMS_PLAIN, "Wrote %s (%s): %s as %s", job->path, vms_size_label(job->size).text,
                       vms_quantity_label(job->snapshots, "snapshot").text, format->name);
        return;
    }
    json_t *row = json_object();
    vms_json_text(row, "file", job->path);
    vms_json_text(row, "format", format->name);
    vms_json_number(row, "size", job->size);
    vms_json_number(row, "snapshots", job->snapshots);
    vms_json_text(row, "agent", job->series.remote ? job->series.remote->name : NULL);
    vms_json_print(row);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(job_deinit)
    struct vms_export_job job = {.args = args, .path = vms_args_value(args, "output"), .file = VMS_NEW_FILE_INIT};
    const struct vms_exporter *format = NULL;
    if (!parse_format(args, &format, err))
        return false;
    if (!job.path || !*job.path)
        return vms_fail(err, VMS_ERR_USAGE, "", "export needs -o PATH");
    if (!vms_client_open_snap(&client, &job.series, err) ||
        !(format->is_folder ? format->write(&job, err) : write_file(&job, format, err)))
        return false;
    if (!vms_output_file_is_stdout(&job.file))
        report(&job, format, client.json);
    return true;
}

static void describe_format(const struct vms_exporter *format, size_t index, bool is_last)
{
    vms_buffer_printf(&help.choices, "%s%s", vms_choice_separator(index, is_last), format->name);
    /* Completion offers the choices of a usage line. */
    vms_buffer_printf(&help.usage, "%s%s", index ? "|" : "", format->name);
    vms_buffer_printf(&help.details, "%s%s %s.", index ? "\n" : "", format->name, format->help);
    if (format->example)
        vms_buffer_printf(&help.examples, "%s%s", help.examples.size ? "\n" : "", format->example);
}

static void list_options(void)
{
    vms_vec_push(&help.options, (struct vms_option){"format", "FORMAT", vms_buffer_text(&help.choices), 0});
    vms_vec_push(&help.options, (struct vms_option){"output", "PATH", "the file or folder to write", 'o'});
    for (const struct vms_exporter *const *format = vms_exporters; *format; format++) {
        for (const struct vms_option *own = (*format)->options; own && own->name; own++) {
            const char *text = vms_arena_format(&help.arena, "%s: %s", (*format)->name, own->help);
            vms_vec_push(&help.options, (struct vms_option){own->name, own->value, text, own->letter});
        }
    }
    vms_vec_push(&help.options, (struct vms_option)VMS_PROCESS_OPTION);
    vms_vec_push(&help.options, (struct vms_option){0});
}

struct vms_command vms_client_export_command(void)
{
    for (size_t i = 0; vms_exporters[i]; i++)
        describe_format(vms_exporters[i], i, !vms_exporters[i + 1]);
    list_options();
    return (struct vms_command){
        .name = "export",
        .arguments = vms_arena_format(&help.arena, "SNAP --format %s -o PATH", vms_buffer_text(&help.usage)),
        .summary = "Write a snapshot for pprof, ms_print, flame graphs or SQLite",
        .details = vms_buffer_text(&help.details),
        .examples = vms_buffer_text(&help.examples),
        .options = help.options.items,
        .min_words = 1,
        .max_words = 1,
        .run = run,
    };
}
