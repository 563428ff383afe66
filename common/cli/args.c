#include "common/cli/args.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"

static const struct vms_option *find_option(const struct vms_option *const *tables, const char *word,
                                            struct vms_error *err)
{
    const struct vms_option *nearest = NULL;
    size_t nearest_distance = 3;
    for (; *tables; tables++) {
        for (const struct vms_option *option = *tables; option->name; option++) {
            if (word[1] == '-' ? !strcmp(word + 2, option->name) : word[1] == option->letter && !word[2])
                return option;
            size_t distance = vms_edit_distance(word + strspn(word, "-"), option->name);
            if (distance < nearest_distance) {
                nearest = option;
                nearest_distance = distance;
            }
        }
    }
    vms_fail(err, VMS_ERR_USAGE, "", "unknown option %s", word);
    if (nearest)
        vms_hint(err, "did you mean --%s?", nearest->name);
    return NULL;
}

bool vms_args_take_option(struct vms_args *args, const struct vms_option *const *tables, char **argv, int *index,
                          struct vms_error *err)
{
    const char *given = argv[*index];
    const char *equals = strchr(given, '=');
    VMS_AUTO_FREE char *word = vms_format("%.*s", (int)strcspn(given, "="), given);
    const struct vms_option *option = find_option(tables, word, err);
    if (!option)
        return false;
    const char *value = equals ? equals + 1 : NULL;
    if (!option->value && value)
        return vms_fail(err, VMS_ERR_USAGE, "", "%s takes no value", word);
    if (option->value && !value && argv[*index + 1] && !vms_starts_with(argv[*index + 1], "--"))
        value = argv[++*index];
    if (option->value && (!value || !*value))
        return vms_fail(err, VMS_ERR_USAGE, "", "%s needs a value: %s %s", word, word, option->value);
    vms_vec_push(&args->options, (struct vms_given_option){option->name, value ? value : ""});
    return true;
}

void vms_args_deinit(struct vms_args *args)
{
    vms_vec_deinit(&args->words);
    vms_vec_deinit(&args->options);
}

const char *vms_args_value(const struct vms_args *args, const char *name)
{
    const char *value = NULL;
    VMS_EACH(option, &args->options) {
        if (!strcmp(option->name, name))
            value = option->value;
    }
    return value;
}

bool vms_args_has(const struct vms_args *args, const char *name)
{
    return vms_args_value(args, name) != NULL;
}

bool vms_args_number(const struct vms_args *args, const char *name, uint64_t *value, struct vms_error *err)
{
    const char *text = vms_args_value(args, name);
    return !text || vms_parse_u64(text, value) ||
           vms_fail(err, VMS_ERR_USAGE, "", "--%s: \"%s\" is not a whole number", name, text);
}

bool vms_args_size(const struct vms_args *args, const char *name, uint64_t *value, struct vms_error *err)
{
    const char *text = vms_args_value(args, name);
    return !text || vms_parse_size(text, value, err) || vms_context(err, "--%s", name);
}

bool vms_args_duration(const struct vms_args *args, const char *name, uint64_t *value, struct vms_error *err)
{
    const char *text = vms_args_value(args, name);
    return !text || vms_parse_duration(text, value, err) || vms_context(err, "--%s", name);
}

bool vms_args_exclusive(const struct vms_args *args, const char *first, const char *second, struct vms_error *err)
{
    return !vms_args_has(args, first) || !vms_args_has(args, second) ||
           vms_fail(err, VMS_ERR_USAGE, "give one or the other", "--%s and --%s do not go together", first, second);
}
