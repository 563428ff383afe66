#include "agent/platform/scripts.h"

#include <string.h>
#include <strings.h>

#include "common/base/memory.h"
#include "common/base/text.h"

enum { LONGEST_NAME = 255 };

struct interpreter {
    const char *name;          /* without its version */
    const char *code_options;  /* the letters of the options that give the program in place of a file */
    const char *value_options; /* of those that take a value other than the script */
    const char *command;       /* a word that may come before the script */
};

static const struct interpreter interpreters[] = {
    {"sh", "cs", "oO", NULL},    {"bash", "cs", "oO", NULL},    {"dash", "cs", "o", NULL},
    {"ash", "cs", "o", NULL},    {"ksh", "cs", "o", NULL},      {"zsh", "cs", "o", NULL},
    {"tcsh", "cs", "", NULL},    {"fish", "c", "C", NULL},      {"python", "cm", "WX", NULL},
    {"pypy", "cm", "WX", NULL},  {"perl", "eE", "IMm", NULL},   {"ruby", "e", "CEIr", NULL},
    {"node", "ep", "Cr", NULL},  {"nodejs", "ep", "Cr", NULL},  {"deno", "", "c", "run"},
    {"bun", "ep", "r", "run"},   {"php", "rS", "cd", NULL},     {"lua", "e", "l", NULL},
    {"luajit", "e", "jl", NULL}, {"tclsh", "", "", NULL},       {"wish", "", "", NULL},
    {"expect", "", "c", NULL},   {"julia", "eE", "ptJL", NULL}, {"guile", "c", "Lle", NULL},
    {"racket", "e", "l", NULL},
};

static const struct interpreter *find_interpreter(const char *program)
{
    size_t length = strcspn(program, "0123456789");
    if (program[length + strspn(program + length, "0123456789.")])
        return NULL;
    for (size_t i = 0; i < VMS_COUNT(interpreters); i++)
        if (!strncasecmp(program, interpreters[i].name, length) && !interpreters[i].name[length])
            return &interpreters[i];
    return NULL;
}

bool vms_is_interpreter(const char *program)
{
    return find_interpreter(program) != NULL;
}

/* How many arguments a group of options such as "-uX" takes up, itself included. 0 if no script can follow it. */
static size_t span_of_options(const struct interpreter *interpreter, const char *options)
{
    if (!options[1] || vms_text_equal(options, "--eval") || vms_text_equal(options, "--print"))
        return 0;
    for (const char *letter = options + 1; options[1] != '-' && *letter; letter++) {
        if (strchr(interpreter->code_options, *letter))
            return 0;
        if (strchr(interpreter->value_options, *letter))
            return letter[1] ? 1 : 2;
    }
    return 1;
}

const char *vms_script_name(const char *program, const char *const *argv, size_t count)
{
    const struct interpreter *interpreter = find_interpreter(program);
    for (size_t i = 1, span = 1; interpreter && span && i < count; i += span) {
        if (*argv[i] == '-') {
            span = span_of_options(interpreter, argv[i]);
        } else if (vms_text_equal(argv[i], interpreter->command)) {
            span = 1;
        } else {
            const char *name = vms_basename(argv[i]);
            bool is_descriptor = vms_starts_with(argv[i], "/dev/") && !vms_starts_with(argv[i], "/dev/shm/");
            return *name && strlen(name) <= LONGEST_NAME && !is_descriptor ? name : NULL;
        }
    }
    return NULL;
}
