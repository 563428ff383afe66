#include "common/cli/help.h"

#include <string.h>

#include "common/base/buffer.h"
#include "common/base/memory.h"

static void print_options(const char *title, const struct vms_option *options, FILE *stream)
{
    if (!options)
        return;
    fprintf(stream, "\n%s:\n", title);
    for (const struct vms_option *option = options; option->name; option++) {
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer form = {0};
        if (option->letter)
            vms_buffer_printf(&form, "-%c, ", option->letter);
        vms_buffer_printf(&form, "--%s %s", option->name, option->value ? option->value : "");
        fprintf(stream, "  %-24s %s\n", vms_buffer_text(&form), option->help);
    }
}

static void print_lines(const char *heading, const char *indent, const char *text, FILE *stream)
{
    if (!text)
        return;
    fprintf(stream, "\n%s", heading);
    while (*text) {
        size_t length = strcspn(text, "\n");
        fprintf(stream, "%s%.*s\n", indent, (int)length, text);
        text += length + (text[length] == '\n');
    }
}

void vms_print_program_help(const struct vms_program *program, FILE *stream)
{
    fprintf(stream, "%s\n\nUsage: %s [OPTION]... %s\n\nCommands:\n", program->summary, program->name,
            program->default_command ? "[COMMAND ...]" : "COMMAND ...");
    for (const struct vms_command *const *command = program->commands; *command; command++)
        if ((*command)->summary)
            fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    if (program->default_command)
        print_options("Options without a command", program->default_command->options, stream);
    print_options("Options for every command", program->options, stream);
    print_lines("", "", program->details, stream);
    print_lines("Examples:\n", "  ", program->examples, stream);
    fprintf(stream, "\n`%s COMMAND --help` explains a command; `%s --version` prints the version.\n", program->name,
            program->name);
}

void vms_print_command_help(const struct vms_program *program, const struct vms_command *command, FILE *stream)
{
    fprintf(stream, "%s\n\nUsage: %s %s %s\n", command->summary ? command->summary : "For vmsnap's own use",
            program->name, command->name, command->arguments ? command->arguments : "");
    print_lines("", "", command->details, stream);
    print_options("Options", command->options, stream);
    print_options("Options for every command", program->options, stream);
    print_lines("Examples:\n", "  ", command->examples, stream);
}
