#include "viewer/analysis/space/block_index.h"

/* Until the index is finished, `bytes_through` holds the block's own size. */
static bool add_block(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                      const struct vms_block *block, struct vms_error *err)
{
    (void)err;
    struct vms_block_index *index = (struct vms_block_index *)visitor;
    if (process->index != index->process_index)
        return true;
    if (block->kind == VMS__BLOCK_KIND__MAPPING)
        vms_vec_push(&index->mappings, (struct vms_indexed_mapping){block->address, block->size, block->stack});
    else
        vms_vec_push(&index->blocks, (struct vms_indexed_block){block->address, block->size, block->stack});
    return true;
}

struct vms_block_visitor *vms_block_index_init(struct vms_block_index *index, size_t process_index)
{
    *index = (struct vms_block_index){.visitor = {.block = add_block, .with_mappings = true},
                                      .process_index = process_index};
    return &index->visitor;
}

static int by_address(const void *left, const void *right)
{
    return VMS_COMPARE(((const struct vms_indexed_block *)left)->address,
                       ((const struct vms_indexed_block *)right)->address);
}

static int mappings_by_address(const void *left, const void *right)
{
    return VMS_COMPARE(((const struct vms_indexed_mapping *)left)->address,
                       ((const struct vms_indexed_mapping *)right)->address);
}

void vms_block_index_finish(struct vms_block_index *index)
{
    vms_vec_sort(&index->mappings, mappings_by_address);
    size_t sorted = 1;
    while (sorted < index->blocks.count &&
           index->blocks.items[sorted - 1].address <= index->blocks.items[sorted].address)
        sorted++;
    if (sorted < index->blocks.count)
        vms_vec_sort(&index->blocks, by_address);
    for (size_t i = 1; i < index->blocks.count; i++)
        index->blocks.items[i].bytes_through += index->blocks.items[i - 1].bytes_through;
}

void vms_block_index_deinit(struct vms_block_index *index)
{
    vms_vec_deinit(&index->blocks);
    vms_vec_deinit(&index->mappings);
}

static uint64_t bytes_before(const struct vms_block_index *index, size_t block)
{
    return block ? index->blocks.items[block - 1].bytes_through : 0;
}

uint64_t vms_block_index_size(const struct vms_block_index *index, size_t block)
{
    return index->blocks.items[block].bytes_through - bytes_before(index, block);
}

void vms_block_index_subtract(const struct vms_block_index *index, const struct vms_block_index *other,
                              struct vms_block_index *out)
{
    vms_block_index_init(out, index->process_index);
    for (size_t i = 0, next = 0; i < index->blocks.count; i++) {
        struct vms_indexed_block block = index->blocks.items[i];
        block.bytes_through = vms_block_index_size(index, i);
        while (next < other->blocks.count && other->blocks.items[next].address < block.address)
            next++;
        if (next == other->blocks.count || other->blocks.items[next].address != block.address ||
            vms_block_index_size(other, next) != block.bytes_through)
            vms_vec_push(&out->blocks, block);
    }
    vms_block_index_finish(out);
}

/* How many blocks start at or before the address. */
static size_t count_through(const struct vms_block_index *index, uint64_t address)
{
    size_t low = 0, high = index->blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->blocks.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t bytes_below(const struct vms_block_index *index, uint64_t address)
{
    size_t count = count_through(index, address);
    if (!count)
        return 0;
    uint64_t into = address - index->blocks.items[count - 1].address, size = vms_block_index_size(index, count - 1);
    return bytes_before(index, count - 1) + VMS_MIN(into, size);
}

uint64_t vms_block_index_covered(const struct vms_block_index *index, uint64_t address, uint64_t size)
{
    uint64_t covered = bytes_below(index, vms_add(address, size)) - bytes_below(index, address);
    return VMS_MIN(covered, size);
}

size_t vms_block_index_nearest(const struct vms_block_index *index, uint64_t address)
{
    size_t next = count_through(index, address);
    if (!next)
        return index->blocks.count ? 0 : SIZE_MAX;
    uint64_t end = vms_add(index->blocks.items[next - 1].address, vms_block_index_size(index, next - 1));
    if (address < end || next == index->blocks.count)
        return next - 1;
    return address - end < index->blocks.items[next].address - address ? next - 1 : next;
}

static struct vms_allocation relate(const struct vms_block_index *index, size_t block, uint64_t address)
{
    const struct vms_indexed_block *item = &index->blocks.items[block];
    uint64_t size = vms_block_index_size(index, block);
    return (struct vms_allocation){address - item->address < size ? VMS_IN_BLOCK : VMS_NEAR_BLOCK, item->address, size,
                                   item->stack};
}

struct vms_allocation vms_block_index_explain(const struct vms_block_index *index, uint64_t address,
                                              const struct vms_model_region *region)
{
    size_t nearest = vms_block_index_nearest(index, address), next = count_through(index, address);
    if (nearest != SIZE_MAX && relate(index, nearest, address).relation == VMS_IN_BLOCK)
        return relate(index, nearest, address);
    VMS_EACH(mapping, &index->mappings) {
        if (address - mapping->address < mapping->size)
            return (struct vms_allocation){VMS_IN_MAPPING, mapping->address, mapping->size, mapping->stack};
    }
    /* The nearest of all may lie across the region's edge, and the neighbour on the other side within it. */
    const size_t neighbours[] = {nearest, nearest == next ? next - 1 : next};
    for (const size_t *block = neighbours; block < neighbours + VMS_COUNT(neighbours); block++)
        if (*block < index->blocks.count &&
            (!region || index->blocks.items[*block].address - region->start < region->size))
            return relate(index, *block, address);
    return (struct vms_allocation){VMS_NO_ALLOCATION, 0, 0, 0};
}
