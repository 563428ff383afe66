#include "common/base/vec.h"

#include "common/base/memory.h"

void *vms_vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = VMS_MAX(wanted, *capacity + *capacity / 2 + 8);
    return vms_realloc(items, *capacity, item_size);
}

void vms_vec_release(void *vec)
{
    vms_free_pointee(vec); /* `items` is the first member */
}
