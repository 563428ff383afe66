/* Linux has no runtime with classes of its own. Those of C++ are found in agent/capture/classes.c. */
#include "agent/capture/objects.h"

struct vms_objects *vms_objects_create(struct vms_target *target)
{
    (void)target;
    return NULL;
}

void vms_objects_destroy(struct vms_objects *objects)
{
    (void)objects;
}

void vms_objects_expect(struct vms_objects *objects, uint64_t address, uint64_t size)
{
    (void)objects, (void)address, (void)size;
}

const char *vms_objects_class(struct vms_objects *objects, uint64_t first_word, uint64_t block_size)
{
    (void)objects, (void)first_word, (void)block_size;
    return NULL;
}
