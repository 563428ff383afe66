#include "common/symbols/ranges.h"

void vms_ranges_add(vms_ranges *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    if (start && start < end)
        vms_vec_push(ranges, (struct vms_range){.start = start, .end = end, .value = value});
}

static int outer_first(const void *first, const void *second)
{
    const struct vms_range *a = first, *b = second;
    if (a->start != b->start)
        return VMS_COMPARE(a->start, b->start);
    return a->end != b->end ? VMS_COMPARE(b->end, a->end) : VMS_COMPARE(a->value, b->value);
}

/* From the range numbered `number` (its index plus 1) outwards, the first that ends after the address; or 0. */
static size_t first_beyond(const vms_ranges *ranges, size_t number, uint64_t address)
{
    while (number && ranges->items[number - 1].end <= address)
        number = ranges->items[number - 1].enclosing;
    return number;
}

void vms_ranges_sort(vms_ranges *ranges)
{
    vms_vec_sort(ranges, outer_first);
    for (size_t i = 0; i < ranges->count; i++)
        ranges->items[i].enclosing = first_beyond(ranges, i, ranges->items[i].end);
}

static size_t count_starting_by(const vms_ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct vms_range *vms_ranges_find_before(const vms_ranges *ranges, uint64_t address)
{
    size_t number = address ? count_starting_by(ranges, address - 1) : 0;
    return number ? &ranges->items[number - 1] : NULL;
}

const struct vms_range *vms_ranges_find(const vms_ranges *ranges, uint64_t address)
{
    size_t number = first_beyond(ranges, count_starting_by(ranges, address), address);
    return number ? &ranges->items[number - 1] : NULL;
}
