/* A parsed command line. Options may stand anywhere, as "--name VALUE" or "--name=VALUE"; "--" ends them. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/vec.h"

/* Tables of these end with {0}. */
struct vms_option {
    const char *name;  /* without the dashes */
    const char *value; /* its placeholder in the help, such as "FILE"; NULL for a flag */
    const char *help;
    char letter; /* a short form, or 0 */
};

struct vms_given_option {
    const char *name, *value;
};

struct vms_args {
    VMS_VEC(const char *) words; /* what follows the command's name and is not an option */
    VMS_VEC(struct vms_given_option) options;
};

/* Consumes the option at argv[*index] and its value. `tables` ends with NULL. */
bool vms_args_take_option(struct vms_args *args, const struct vms_option *const *tables, char **argv, int *index,
                          struct vms_error *err);
void vms_args_deinit(struct vms_args *args);

bool vms_args_has(const struct vms_args *args, const char *name);
/* The last one given, or NULL. */
const char *vms_args_value(const struct vms_args *args, const char *name);
/* These leave *value alone if the option is absent. */
bool vms_args_number(const struct vms_args *args, const char *name, uint64_t *value, struct vms_error *err);
bool vms_args_size(const struct vms_args *args, const char *name, uint64_t *value, struct vms_error *err);
bool vms_args_duration(const struct vms_args *args, const char *name, uint64_t *value, struct vms_error *err);
/* Fails if both options are given. */
bool vms_args_exclusive(const struct vms_args *args, const char *first, const char *second, struct vms_error *err);
