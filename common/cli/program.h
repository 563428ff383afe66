/* A program as a table of commands, which drives dispatch, --help, the man page, completion and the exit status. */
#pragma once

#include <stdint.h>

#include "common/cli/args.h"

#define VMS_ANY_WORDS SIZE_MAX

struct vms_command {
    const char *name;
    const char *arguments;            /* for the usage line and completion, such as "SNAP -o FILE" */
    const char *summary;              /* one line; NULL hides an internal command */
    const char *details;              /* optional lines for its own --help */
    const char *examples;             /* lines */
    const struct vms_option *options; /* optional */
    size_t min_words, max_words;
    bool runs_program; /* options end at the first word: the rest is another program's command line */
    /* A failure with an empty message has been reported already. A usage error without a hint gets the usage line. */
    bool (*run)(const struct vms_args *args, struct vms_error *err);
};

struct vms_slot;
struct vms_completion;

struct vms_program {
    const char *name, *summary;
    const char *details, *examples;
    const struct vms_option *options;                 /* for every command */
    const struct vms_command *const *commands;        /* ends with NULL */
    const struct vms_command *default_command;        /* NULL: the bare program prints its help */
    void (*report_json)(const struct vms_error *err); /* optional; reports the failure when --json is given */
    /* Optional. Offers the values that the tables cannot list, such as the names of processes. */
    void (*complete)(const struct vms_slot *slot, struct vms_completion *completion);
};

/* Returns the exit status: 0 done, 1 failed, 2 wrong usage, 3 over budget. */
int vms_program_main(const struct vms_program *program, char **argv);
/* Prints "PROGRAM: [AGENT: ]message" and the hint to stderr. */
void vms_print_error(const char *program, const struct vms_error *err);
