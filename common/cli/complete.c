#include "common/cli/complete.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"

/* An agent that does not answer must not hold up the shell. */
enum { PATIENCE_SECONDS = 5 };

typedef VMS_VEC(char *) tokens;

struct line {
    const struct vms_program *program;
    const struct vms_command *command;
    struct vms_args args;
    const struct vms_option *awaiting_value;
    bool options_ended;
    struct vms_completion completion;
    struct vms_arena arena;
};

static void line_deinit(struct line *line)
{
    vms_args_deinit(&line->args);
    vms_interner_deinit(&line->completion.offered);
    vms_arena_deinit(&line->arena);
}

void vms_offer(struct vms_completion *completion, const char *word, const char *description)
{
    if (!word || !*word || !vms_starts_with(word, completion->typed))
        return;
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer escaped = {0};
    vms_buffer_escaped(&escaped, word);
    bool is_new;
    vms_intern(&completion->offered, word, strlen(word), &is_new);
    if (!is_new || strpbrk(word, "\t\n") || strcmp(vms_buffer_text(&escaped), word) != 0)
        return;
    printf("%s%s\t", completion->lead, word);
    vms_print_escaped(stdout, description ? description : "");
    putchar('\n');
}

static const struct vms_option *options_of_command(const struct line *line)
{
    const struct vms_command *command = line->command ? line->command : line->program->default_command;
    return command ? command->options : NULL;
}

/* `word` is "-x", "--name" or "--name=VALUE". */
static const struct vms_option *find_option(const struct line *line, const char *word)
{
    const struct vms_option *tables[] = {line->program->options, options_of_command(line)};
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < VMS_COUNT(tables); i++)
        for (const struct vms_option *option = tables[i]; option && option->name; option++)
            if (word[1] == '-' ? length == 2 + strlen(option->name) && vms_starts_with(word + 2, option->name)
                               : length == 2 && word[1] == option->letter)
                return option;
    return NULL;
}

static void read_option(struct line *line, const char *word)
{
    const struct vms_option *option = find_option(line, word);
    const char *equals = strchr(word, '=');
    if (option && option->value && equals)
        vms_vec_push(&line->args.options, (struct vms_given_option){option->name, equals + 1});
    else if (option && option->value)
        line->awaiting_value = option;
}

/* Unlike the real parser it passes over mistakes. False if the line names an unknown command. */
static bool read_word(struct line *line, const char *word)
{
    if (line->awaiting_value) {
        vms_vec_push(&line->args.options, (struct vms_given_option){line->awaiting_value->name, word});
        line->awaiting_value = NULL;
    } else if (!line->options_ended && word[0] == '-' && word[1]) {
        line->options_ended = !strcmp(word, "--");
        read_option(line, word);
    } else if (line->command) {
        vms_vec_push(&line->args.words, word);
        line->options_ended |= line->command->runs_program;
    } else if (strcmp(word, "help") != 0) {
        const struct vms_command *const *command = line->program->commands;
        while (*command && strcmp((*command)->name, word) != 0)
            command++;
        line->command = *command;
        return *command != NULL;
    }
    return true;
}

static tokens split(struct line *line, const char *text, const char *separators)
{
    tokens all = {0};
    char *rest = NULL, *copy = vms_arena_format(&line->arena, "%s", text ? text : "");
    for (char *token = strtok_r(copy, separators, &rest); token; token = strtok_r(NULL, separators, &rest))
        vms_vec_push(&all, token);
    return all;
}

static tokens split_usage(struct line *line)
{
    return split(line, line->command ? line->command->arguments : NULL, " []");
}

static bool is_literal(const char *token)
{
    return islower((unsigned char)*token);
}

/* `form` is a placeholder, a literal word, or several with "|" between them. */
static void offer_form(struct line *line, const char *form, const char *option)
{
    VMS_AUTO_VEC tokens choices = split(line, form, "|.");
    VMS_EACH(choice, &choices) {
        if (is_literal(*choice)) {
            vms_offer(&line->completion, *choice, NULL);
            continue;
        }
        if (!strcmp(*choice, "PROGRAM"))
            puts("\tprograms");
        static const char *const paths[] = {"FILE", "PATH", "DIR", "SNAP", "APP", "ARG"};
        for (size_t i = 0; i < VMS_COUNT(paths); i++)
            if (!strcmp(*choice, paths[i]))
                puts("\tfiles");
        fflush(stdout);
        struct vms_slot slot = {*choice, option, line->command ? line->command->name : NULL, &line->args};
        if (line->program->complete)
            line->program->complete(&slot, &line->completion);
    }
}

/* The usage line may list the choices for which the option table has only a placeholder. */
static void offer_value(struct line *line, const struct vms_option *option)
{
    const char *form = option->value;
    VMS_AUTO_VEC tokens usage = split_usage(line);
    for (size_t i = 0; i + 1 < usage.count; i++)
        if (*usage.items[i] == '-' && find_option(line, usage.items[i]) == option && is_literal(usage.items[i + 1]))
            form = usage.items[i + 1];
    offer_form(line, form, option->name);
}

/* Follows each alternative of the usage line for as long as the words that were given fit it. */
static void offer_argument(struct line *line)
{
    VMS_AUTO_VEC tokens usage = split_usage(line);
    size_t matched = 0;
    bool fits = true;
    for (size_t i = 0; i < usage.count; i++) {
        const char *token = usage.items[i];
        if (!strcmp(token, "|")) {
            matched = 0;
            fits = true;
        } else if (*token == '-') {
            const struct vms_option *option = find_option(line, token);
            i += option && option->value;
        } else if (fits && (matched == line->args.words.count || vms_ends_with(token, "..."))) {
            offer_form(line, token, NULL);
            fits = false;
        } else if (fits) {
            fits = !is_literal(token) || !strcmp(token, line->args.words.items[matched]);
            matched++;
        }
    }
}

static void offer_options(struct line *line, const struct vms_option *options)
{
    for (const struct vms_option *option = options; option && option->name; option++)
        vms_offer(&line->completion, vms_arena_format(&line->arena, "--%s", option->name), option->help);
}

static void offer_for_dash(struct line *line, const char *partial)
{
    const char *equals = strchr(partial, '=');
    if (!equals) {
        offer_options(line, options_of_command(line));
        offer_options(line, line->program->options);
        vms_offer(&line->completion, "--help", "explain it");
        if (!line->command)
            vms_offer(&line->completion, "--version", "print the version");
        return;
    }
    const struct vms_option *option = find_option(line, partial);
    line->completion.typed = equals + 1;
    line->completion.lead = vms_arena_format(&line->arena, "%.*s", (int)(equals + 1 - partial), partial);
    if (option && option->value)
        offer_value(line, option);
}

void vms_complete(const struct vms_program *program, char **words)
{
    VMS_SCOPED(line_deinit) struct line line = {.program = program};
    for (; words[0] && words[1]; words++)
        if (!read_word(&line, *words))
            return;
    const char *partial = *words ? *words : "";
    line.completion = (struct vms_completion){.typed = partial, .lead = ""};
    alarm(PATIENCE_SECONDS);
    if (line.awaiting_value) {
        offer_value(&line, line.awaiting_value);
    } else if (!line.options_ended && *partial == '-') {
        offer_for_dash(&line, partial);
    } else if (line.command) {
        offer_argument(&line);
    } else {
        for (const struct vms_command *const *command = program->commands; *command; command++)
            if ((*command)->summary)
                vms_offer(&line.completion, (*command)->name, (*command)->summary);
    }
    alarm(0);
}
