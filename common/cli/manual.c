#include "common/cli/manual.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/text.h"
#include "common/base/version.h"

/* What both programs share. */
static const char closing_sections[] = ".SH ENVIRONMENT\n"
                                       ".TP\n"
                                       ".B VMSNAP_HOME\n"
                                       "The folder for keys, known agents and stored snapshots.\n"
                                       "For root the default is /var/lib/vmsnap, or /var/db/vmsnap on macOS.\n"
                                       "For others it is \\(ti/.local/share/vmsnap,\n"
                                       "or \\(ti/Library/Application Support/vmsnap on macOS.\n"
                                       ".SH SEE ALSO\n"
                                       ".BR vmagent (1),\n"
                                       ".BR vmclient (1),\n"
                                       "and the manual in share/doc/vmsnap.\n";

/* Prints up to the end of the line, in such a way that what is copied from the page works in a shell. */
static const char *print_text(const char *text, FILE *stream)
{
    static const char special[] = "\\-'`~^";
    static const char *const glyphs[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti", "\\(ha"};
    if (*text == '.')
        fputs("\\&", stream);
    for (; *text && *text != '\n'; text++) {
        const char *found = strchr(special, *text);
        if (found)
            fputs(glyphs[found - special], stream);
        else
            fputc(*text, stream);
    }
    return text + (*text == '\n');
}

static void print_lines(const char *text, FILE *stream)
{
    while (*text) {
        text = print_text(text, stream);
        fputc('\n', stream);
    }
}

/* Text with an indented line is a list, and keeps its layout. */
static void print_paragraph(const char *text, FILE *stream)
{
    bool is_laid_out = strstr(text, "  ") != NULL;
    fputs(is_laid_out ? ".PP\n.nf\n" : ".PP\n", stream);
    print_lines(text, stream);
    fputs(is_laid_out ? ".fi\n" : "", stream);
}

static void print_examples(const char *examples, FILE *stream)
{
    fputs(".RS 4\n.nf\n", stream);
    print_lines(examples, stream);
    fputs(".fi\n.RE\n", stream);
}

static void print_options(const struct vms_option *options, FILE *stream)
{
    for (const struct vms_option *option = options; option && option->name; option++) {
        fputs(".TP\n\\fB", stream);
        if (option->letter)
            fprintf(stream, "\\-%c, ", option->letter);
        fputs("\\-\\-", stream);
        print_text(option->name, stream);
        if (option->value) {
            fputs(" \\fI", stream);
            print_text(option->value, stream);
        }
        fputs("\\fR\n", stream);
        print_lines(option->help, stream);
    }
}

static void print_command(const struct vms_program *program, const struct vms_command *command, FILE *stream)
{
    fprintf(stream, ".SS %s ", program->name);
    print_text(command->name, stream);
    fputs(command->arguments ? " " : "", stream);
    print_text(command->arguments ? command->arguments : "", stream);
    fputc('\n', stream);
    print_text(command->summary, stream);
    fputs(".\n", stream);
    if (command->details)
        print_paragraph(command->details, stream);
    print_options(command->options, stream);
    if (command->examples) {
        fputs(".PP\nExamples:\n", stream);
        print_examples(command->examples, stream);
    }
}

/* Dated today, unless a reproducible build gives the date. */
static void print_title(const char *name, FILE *stream)
{
    const char *given = getenv("SOURCE_DATE_EPOCH");
    uint64_t seconds;
    time_t when = given && vms_parse_u64(given, &seconds) ? (time_t)seconds : time(NULL);
    struct tm day = {0};
    gmtime_r(&when, &day);
    fputs(".TH ", stream);
    for (; *name; name++)
        fputc(toupper((unsigned char)*name), stream);
    fprintf(stream, " 1 %d-%02d-%02d \"vmsnap %s\"\n", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday, VMS_VERSION);
}

void vms_print_manual(const struct vms_program *program, FILE *stream)
{
    print_title(program->name, stream);
    fprintf(stream, ".nh\n.ad l\n.SH NAME\n%s \\- ", program->name);
    print_lines(program->summary, stream);
    fprintf(stream, ".SH SYNOPSIS\n.B %s\n[OPTION]... %s\n", program->name,
            program->default_command ? "[COMMAND ...]" : "COMMAND ...");
    fputs(".SH DESCRIPTION\nOptions may stand before or after the command.\n", stream);
    if (program->details)
        print_paragraph(program->details, stream);
    fputs(".SH OPTIONS\n", stream);
    print_options(program->options, stream);
    print_options((const struct vms_option[]){{"help", NULL, "explain the program, or a command", 'h'},
                                              {"version", NULL, "print the version", 'V'},
                                              {0}},
                  stream);
    fputs(".SH COMMANDS\n", stream);
    for (const struct vms_command *const *command = program->commands; *command; command++)
        if ((*command)->summary)
            print_command(program, *command, stream);
    if (program->examples) {
        fputs(".SH EXAMPLES\n", stream);
        print_examples(program->examples, stream);
    }
    fputs(closing_sections, stream);
}
