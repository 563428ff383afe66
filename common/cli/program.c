#include "common/cli/program.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/cli/complete.h"
#include "common/cli/help.h"
#include "common/cli/manual.h"

enum { STATUS_USAGE = 2, STATUS_OVER_BUDGET = 3 };

static const struct vms_option builtin_options[] = {{"help", NULL, "", 'h'}, {"version", NULL, "", 'V'}, {0}};

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1];
}

static const struct vms_command *find_command(const struct vms_program *program, const char *name,
                                              struct vms_error *err)
{
    const char *nearest = NULL;
    size_t nearest_distance = 3;
    for (const struct vms_command *const *command = program->commands; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
        size_t distance = vms_edit_distance(name, (*command)->name);
        if ((*command)->summary && distance < nearest_distance) {
            nearest = (*command)->name;
            nearest_distance = distance;
        }
    }
    vms_fail(err, VMS_ERR_USAGE, "", "unknown command \"%s\"", name);
    if (nearest)
        vms_hint(err, "did you mean `%s %s`?", program->name, nearest);
    return NULL;
}

/* Sets *named to the command that the line names, if any. */
static bool parse(const struct vms_program *program, char **argv, const struct vms_command **named,
                  struct vms_args *args, struct vms_error *err)
{
    bool options_ended = false;
    for (int i = 1; argv[i]; i++) {
        const struct vms_command *command = *named ? *named : program->default_command;
        const struct vms_option *tables[] = {builtin_options, program->options, command ? command->options : NULL,
                                             NULL};
        if (!options_ended && !strcmp(argv[i], "--")) {
            options_ended = true;
        } else if (!options_ended && is_option(argv[i])) {
            if (!vms_args_take_option(args, tables, argv, &i, err))
                return false;
        } else if (*named) {
            vms_vec_push(&args->words, argv[i]);
            options_ended |= (*named)->runs_program;
        } else if (!strcmp(argv[i], "help")) {
            vms_vec_push(&args->options, (struct vms_given_option){"help", ""});
        } else {
            *named = find_command(program, argv[i], err);
            if (!*named)
                return false;
        }
    }
    return true;
}

static bool dispatch(const struct vms_program *program, const struct vms_command *named, const struct vms_args *args,
                     struct vms_error *err)
{
    if (vms_args_has(args, "version")) {
        printf("%s %s\n", program->name, VMS_VERSION);
        return true;
    }
    if (vms_args_has(args, "help") && named) {
        vms_print_command_help(program, named, stdout);
        return true;
    }
    const struct vms_command *command = named ? named : program->default_command;
    if (vms_args_has(args, "help") || (!command && !args->options.count)) {
        vms_print_program_help(program, stdout);
        return true;
    }
    if (!command)
        return vms_fail(err, VMS_ERR_USAGE, "", "no command given");
    if (args->words.count < command->min_words)
        return vms_fail(err, VMS_ERR_USAGE, "", "%s needs more arguments", command->name);
    if (args->words.count > command->max_words)
        return vms_fail(err, VMS_ERR_USAGE, "", "unexpected argument \"%s\"", args->words.items[command->max_words]);
    return command->run(args, err);
}

void vms_print_error(const char *program, const struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    vms_buffer_printf(&text, "%s: ", program);
    if (*err->agent) {
        vms_buffer_escaped(&text, err->agent);
        vms_buffer_puts(&text, ": ");
    }
    vms_buffer_escaped(&text, err->message);
    if (*err->hint) {
        vms_buffer_puts(&text, "\nhint: ");
        vms_buffer_escaped(&text, err->hint);
    }
    fprintf(stderr, "%s\n", vms_buffer_text(&text));
}

/* Looks at the raw line, since parsing may have failed before it reached the option. */
static bool wants_json(char **argv)
{
    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++)
        if (!strcmp(*argv, "--json"))
            return true;
    return false;
}

static void add_usage_hint(const struct vms_program *program, const struct vms_command *command, struct vms_error *err)
{
    if (command)
        vms_hint(err, "usage: %s %s %s (--help says more)", program->name, command->name,
                 command->arguments ? command->arguments : "");
    else
        vms_hint(err, "`%s --help` lists the commands and options", program->name);
}

/* The two forms that shells and `make install` use. */
static bool describe_itself(const struct vms_program *program, char **argv)
{
    if (vms_text_equal(argv[1], "--complete"))
        vms_complete(program, argv + 2);
    else if (vms_text_equal(argv[1], "--manual"))
        vms_print_manual(program, stdout);
    else
        return false;
    return true;
}

int vms_program_main(const struct vms_program *program, char **argv)
{
    VMS_SCOPED(vms_args_deinit) struct vms_args args = {0};
    struct vms_error err = {0};
    const struct vms_command *command = NULL;
    bool done = describe_itself(program, argv) ||
                (parse(program, argv, &command, &args, &err) && dispatch(program, command, &args, &err));
    if ((fflush(stdout) != 0 || ferror(stdout)) && done)
        done = vms_fail_errno(&err, "write", "the output");
    if (done)
        return EXIT_SUCCESS;

    if (err.code == VMS_ERR_USAGE && !*err.hint)
        add_usage_hint(program, command, &err);
    if (*err.message && program->report_json && wants_json(argv))
        program->report_json(&err);
    else if (*err.message)
        vms_print_error(program->name, &err);
    if (err.code == VMS_ERR_OVER_BUDGET)
        return STATUS_OVER_BUDGET;
    return err.code == VMS_ERR_USAGE ? STATUS_USAGE : EXIT_FAILURE;
}
