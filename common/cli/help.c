#include "common/cli/help.h"

#include <string.h>

#include "common/base/buffer.h"
#include "common/base/memory.h"

enum { WIDTH = 80, OPTION_WIDTH = 23, COMMAND_WIDTH = 10 };

/* Ends a line of which `column` characters are printed, and goes on under that column if the text is too long. */
static void print_wrapped(int column, const char *text, size_t length, FILE *stream)
{
    size_t room = column < WIDTH ? (size_t)(WIDTH - column) : 0;
    while (length > room) {
        size_t cut = room;
        while (cut && text[cut] != ' ')
            cut--;
        if (!cut)
            break;
        fprintf(stream, "%.*s\n%*s", (int)cut, text, column, "");
        text += cut + 1;
        length -= cut + 1;
    }
    fprintf(stream, "%.*s\n", (int)length, text);
}

static void print_entry(int width, const char *term, const char *text, FILE *stream)
{
    print_wrapped(fprintf(stream, "  %-*s ", width, term), text, strlen(text), stream);
}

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
        print_entry(OPTION_WIDTH, vms_buffer_text(&form), option->help, stream);
    }
}

static void print_lines(const char *heading, const char *indent, const char *text, FILE *stream)
{
    if (!text)
        return;
    fprintf(stream, "\n%s", heading);
    while (*text) {
        size_t length = strcspn(text, "\n");
        print_wrapped(fprintf(stream, "%s", indent), text, length, stream);
        text += length + (text[length] == '\n');
    }
}

void vms_print_program_help(const struct vms_program *program, FILE *stream)
{
    fprintf(stream, "%s\n\nUsage: %s [OPTION]... %s\n\nCommands:\n", program->summary, program->name,
            program->default_command ? "[COMMAND ...]" : "COMMAND ...");
    for (const struct vms_command *const *command = program->commands; *command; command++)
        if ((*command)->summary)
            print_entry(COMMAND_WIDTH, (*command)->name, (*command)->summary, stream);
    if (program->default_command)
        print_options("Options without a command", program->default_command->options, stream);
    print_options("Options for every command", program->options, stream);
    print_lines("", "", program->details, stream);
    print_lines("Examples:\n", "  ", program->examples, stream);
    fprintf(stream, "\n`%s COMMAND --help` explains a command, and --version prints the version.\n", program->name);
}

void vms_print_command_help(const struct vms_program *program, const struct vms_command *command, FILE *stream)
{
    const char *summary = command->summary ? command->summary : "For vmsnap's own use";
    const char *arguments = command->arguments ? command->arguments : "";
    print_wrapped(0, summary, strlen(summary), stream);
    fputc('\n', stream);
    print_wrapped(fprintf(stream, "Usage: %s %s ", program->name, command->name), arguments, strlen(arguments), stream);
    print_lines("", "", command->details, stream);
    print_options("Options", command->options, stream);
    print_options("Options for every command", program->options, stream);
    print_lines("Examples:\n", "  ", command->examples, stream);
}
