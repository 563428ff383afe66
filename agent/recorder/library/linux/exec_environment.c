#include "agent/recorder/library/linux/exec_environment.h"

#include <string.h>

#include "agent/recorder/abi/linux/executable.h"

#define PRELOAD "LD_PRELOAD="
#define SEPARATORS ": "
#define MARK VMS_OBSTACLE_VARIABLE "="

static const char *value_of(const char *setting, const char *name)
{
    return strncmp(setting, name, strlen(name)) == 0 ? setting + strlen(name) : NULL;
}

const char *vms_environment_value(char *const *environment, const char *name)
{
    const char *value = NULL;
    for (; environment && *environment; environment++)
        if (value_of(*environment, name))
            value = value_of(*environment, name);
    return value;
}

static bool is_library(const char *entry, size_t length)
{
    const char *slash = memrchr(entry, '/', length), *name = slash ? slash + 1 : entry;
    return (size_t)(entry + length - name) == strlen(VMS_RECORDER_LIBRARY) && value_of(name, VMS_RECORDER_LIBRARY);
}

/* Moves *list to its next entry, and returns the length of that. */
static size_t next_entry(const char **list)
{
    *list += strspn(*list, SEPARATORS);
    return strcspn(*list, SEPARATORS);
}

const char *vms_environment_library(char *const *environment, size_t *length)
{
    const char *list = vms_environment_value(environment, PRELOAD);
    for (; list && (*length = next_entry(&list)); list += *length)
        if (is_library(list, *length))
            return list;
    return NULL;
}

size_t vms_environment_entries(char *const *environment)
{
    size_t count = 1;
    while (*environment++)
        count++;
    return count;
}

size_t vms_environment_text_size(char *const *environment)
{
    return sizeof PRELOAD + strlen(vms_environment_value(environment, PRELOAD)) + sizeof MARK;
}

static void write_without_library(const char *list, enum vms_obstacle obstacle, char *text)
{
    char *start = stpcpy(text, PRELOAD), *end = start;
    for (size_t length; (length = next_entry(&list)); list += length)
        if (!is_library(list, length))
            end = mempcpy(end == start ? end : stpcpy(end, ":"), list, length);
    if (end == start) {
        end = stpcpy(text, MARK);
        *end++ = vms_obstacle_letter(obstacle);
    }
    *end = '\0';
}

void vms_environment_drop_library(char *const *environment, enum vms_obstacle obstacle, char **copy, char *text)
{
    write_without_library(vms_environment_value(environment, PRELOAD), obstacle, text);
    for (; *environment; environment++)
        *copy++ = value_of(*environment, PRELOAD) ? text : *environment;
    *copy = NULL;
}
