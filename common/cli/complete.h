/* Shell completion from the command table. The scripts in deploy/completions run `PROGRAM --complete WORD... PARTIAL`,
 * which prints a line "WORD<tab>DESCRIPTION" for each candidate, and "<tab>files" or "<tab>programs" where the shell
 * should add those. */
#pragma once

#include "common/base/map.h"
#include "common/cli/program.h"

/* What the word under the cursor stands for. */
struct vms_slot {
    const char *placeholder;     /* from the usage line or the option table, such as "SNAP" */
    const char *option;          /* the option whose value it is, or NULL */
    const char *command;         /* or NULL */
    const struct vms_args *args; /* what comes before it */
};

struct vms_completion {
    const char *typed; /* the start of the word, without `lead` */
    const char *lead;  /* "--option=", or "" */
    struct vms_interner offered;
};

/* Prints the word if it fits what was typed, is new, and is safe on a terminal. `description` may be NULL. */
void vms_offer(struct vms_completion *completion, const char *word, const char *description);

/* `words` ends with the partial word and then NULL. */
void vms_complete(const struct vms_program *program, char **words);
