#include "agent/recorder/library/linux/next.h"

#include "agent/recorder/library/linux/allocators.h"
#include "agent/recorder/library/linux/symbols.h"

struct vms_next vms_next;

static void *find(const char *name, const struct link_map **definer)
{
    return vms_dynamic_symbols_search(vms_symbols_recorder()->l_next, name, definer);
}

static struct vms_next_operator find_operator(const char *name, const struct link_map *allocator)
{
    const struct link_map *definer = NULL;
    void *function = find(name, &definer);
    return (struct vms_next_operator){function, definer == allocator || (definer && vms_image_is_allocator(definer))};
}

/* A name must become a string at once, since the build defines `syscall` as a macro. */
#define FIND_FUNCTION(name, ...) vms_next.name = (__typeof__(vms_next.name))find(#name, NULL);
#define FIND_OPERATOR(name, ...) vms_next.name = find_operator(#name, allocator);

const struct link_map *vms_next_find_all(void)
{
    const struct link_map *allocator = NULL;
    find("malloc", &allocator);
    VMS_EACH_FUNCTION(FIND_FUNCTION)
    VMS_EACH_NEW(FIND_OPERATOR)
    VMS_EACH_DELETE(FIND_OPERATOR)
    return allocator;
}
