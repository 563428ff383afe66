#include "agent/recorder/library/linux/next.h"

#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/symbols.h"
#include "agent/recorder/library/state.h"

struct vms_next vms_next;

void *vms_next_find(const char *name, const struct link_map **definer)
{
    const struct link_map *recorder = vms_symbols_recorder(), *found = NULL;
    void *function =
        vms_dynamic_symbols_search(vms_loaded_late ? vms_symbols_executable() : recorder->l_next, name, &found);
    if (!function || found == recorder)
        return NULL;
    if (definer)
        *definer = found;
    return function;
}

static struct vms_next_operator find_operator(const char *name, const struct link_map *allocator)
{
    const struct link_map *definer = NULL;
    void *function = vms_next_find(name, &definer);
    return (struct vms_next_operator){function, definer == allocator || (definer && vms_image_is_allocator(definer))};
}

/* A name must become a string at once, since the build defines `syscall` as a macro. */
#define FIND_FUNCTION(name, ...) vms_next.name = (__typeof__(vms_next.name))vms_next_find(#name, NULL);
#define FIND_OPERATOR(name, ...) vms_next.name = find_operator(#name, allocator);

const struct link_map *vms_next_find_all(void)
{
    const struct link_map *allocator = NULL;
    vms_next_find("malloc", &allocator);
    VMS_EACH_FUNCTION(FIND_FUNCTION)
    VMS_EACH_NEW(FIND_OPERATOR)
    VMS_EACH_DELETE(FIND_OPERATOR)
    return allocator;
}
