#include "agent/doctor/evidence.h"

#include <string.h>

#include "common/snapshot/columns.h"

#define FREED UINT64_MAX
#define WRONG(...) vms_finding(VMS_BROKEN, VMS_HINT_OUR_FAULT, __VA_ARGS__)
#define COUNT(count) vms_count_label(count).text
#define SIZE(size) vms_size_label(size).text

static bool holds(const Vms__Region *region, uint64_t address, char right)
{
    return address >= region->start && address - region->start < region->size &&
           (!region->protection || strchr(region->protection, right));
}

static uint64_t in_memory(const Vms__Region *region)
{
    return region->resident == VMS_UNKNOWN ? VMS_UNKNOWN : vms_add_known(region->resident, region->swapped);
}

static void note_region(struct vms_evidence *evidence, const Vms__Region *region)
{
    evidence->regions.listed++;
    evidence->regions.has_code |= holds(region, evidence->expected->code, 'x');
    evidence->regions.has_stack |= holds(region, evidence->expected->stack, 'w');
    /* A kernel may split a mapping, and the pieces add up. */
    if (region->start - evidence->expected->mapping < VMS_EXPECTED_MAPPING_SIZE && holds(region, region->start, 'w')) {
        evidence->regions.mapping_size = vms_add(evidence->regions.mapping_size, region->size);
        evidence->regions.mapping_in_memory = vms_add(evidence->regions.mapping_in_memory, in_memory(region));
    }
}

static void note_region_total(struct vms_evidence *evidence, const Vms__RegionTotal *total)
{
    evidence->regions.totalled++;
    if (total->sum)
        evidence->regions.in_memory = vms_add_known(evidence->regions.in_memory, in_memory(total->sum));
}

static void note_stacks(struct vms_evidence *evidence, const Vms__Stacks *stacks)
{
    const uint32_t *frame = stacks->frames;
    for (size_t row = 0; row < stacks->n_frame_count; row++) {
        uint64_t key = stacks->first_key + row;
        uint32_t distance = row < stacks->n_caller_distance ? stacks->caller_distance[row] : 0;
        uint64_t found = vms_map_get(&evidence->stacks_in_function, key - distance);
        for (uint32_t i = 0; i < stacks->frame_count[row]; i++)
            found |= vms_map_get(&evidence->frames_in_function, *frame++);
        *vms_map_at(&evidence->stacks_in_function, key) |= found;
    }
}

static void note_lost_block(struct vms_evidence *evidence, const struct vms_block *block, bool is_held)
{
    if (block->address == ~evidence->expected->lost_inverted) {
        evidence->leaks.found_planted = true;
        evidence->leaks.planted_in_function = vms_map_get(&evidence->stacks_in_function, block->stack);
    } else if (is_held) {
        evidence->leaks.held++;
    } else {
        evidence->leaks.others++;
    }
}

static void note_block(struct vms_evidence *evidence, const struct vms_block *block)
{
    evidence->heap.listed++;
    uint64_t size = vms_map_get(&evidence->sizes, block->address);
    evidence->heap.freed += size == FREED;
    if (block->leak == VMS__LEAK_STATE__LOST || block->leak == VMS__LEAK_STATE__INDIRECTLY_LOST)
        note_lost_block(evidence, block, size && size != FREED);
    if (!size || size == FREED)
        return;
    *vms_map_at(&evidence->sizes, block->address) = 0;
    evidence->heap.found++;
    evidence->heap.too_small += block->size < size;
    evidence->heap.rounded += block->size > size;
    evidence->heap.too_large += block->size > size + size / 2 + 32;
    evidence->heap.with_stack += block->stack != 0;
    evidence->heap.in_function += vms_map_get(&evidence->stacks_in_function, block->stack);
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_evidence *evidence = (struct vms_evidence *)sink;
    if (!vms_checker_check(&evidence->checker, element, err))
        return false;
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_REGION:
        note_region(evidence, element->region);
        break;
    case VMS__ELEMENT__KIND_REGION_TOTAL:
        note_region_total(evidence, element->region_total);
        break;
    case VMS__ELEMENT__KIND_FRAME:
        if (element->frame->function && strstr(element->frame->function, VMS_EXPECTED_FUNCTION))
            *vms_map_at(&evidence->frames_in_function, element->frame->key) = 1;
        break;
    case VMS__ELEMENT__KIND_STACKS:
        note_stacks(evidence, element->stacks);
        break;
    case VMS__ELEMENT__KIND_BLOCKS:
        if (element->blocks->kind == VMS__BLOCK_KIND__MALLOC)
            for (struct vms_block_cursor at = {.blocks = element->blocks}; vms_blocks_next(&at);)
                note_block(evidence, &at.row);
        break;
    case VMS__ELEMENT__KIND_TOTALS:
        if (element->totals->kind == VMS__BLOCK_KIND__CPU_SAMPLE)
            for (struct vms_total_cursor at = {.totals = element->totals}; vms_totals_next(&at);)
                evidence->cpu_samples += at.row.stack ? at.row.count : 0;
        break;
    case VMS__ELEMENT__KIND_HEAP:
        evidence->heap.blocks = element->heap->blocks;
        evidence->heap.bytes = element->heap->bytes;
        break;
    default:
        break;
    }
    return true;
}

struct vms_sink *vms_evidence_init(struct vms_evidence *evidence, const struct vms_expected *expected)
{
    *evidence = (struct vms_evidence){.sink = {put},
                                      .expected = expected,
                                      .checker.parts = VMS_ALL_PARTS,
                                      .regions.in_memory = VMS_UNKNOWN,
                                      .heap = {.blocks = VMS_UNKNOWN, .bytes = VMS_UNKNOWN}};
    for (size_t i = 0; i < VMS_EXPECTED_BLOCKS; i++)
        *vms_map_at(&evidence->sizes, expected->blocks[i].address) = expected->blocks[i].size;
    for (size_t i = 0; i < VMS_EXPECTED_FREED_BLOCKS; i++)
        *vms_map_at(&evidence->sizes, expected->freed[i]) = FREED;
    return &evidence->sink;
}

void vms_evidence_deinit(struct vms_evidence *evidence)
{
    vms_map_deinit(&evidence->sizes);
    vms_map_deinit(&evidence->frames_in_function);
    vms_map_deinit(&evidence->stacks_in_function);
}

static struct vms_finding judge_region_totals(const struct vms_evidence *evidence)
{
    if (!evidence->regions.totalled)
        return WRONG("gives no region");
    if (evidence->regions.in_memory < VMS_EXPECTED_WRITTEN_SIZE)
        return WRONG("has %s in memory, though %s was written to one mapping alone", SIZE(evidence->regions.in_memory),
                     SIZE(VMS_EXPECTED_WRITTEN_SIZE));
    return vms_finding(VMS_WORKS, "", "totals only, with %s in memory", SIZE(evidence->regions.in_memory));
}

struct vms_finding vms_judge_regions(const struct vms_evidence *evidence)
{
    if (!evidence->regions.listed)
        return judge_region_totals(evidence);
    if (!evidence->regions.has_code || !evidence->regions.has_stack)
        return WRONG("has no region for the program's %s", evidence->regions.has_code ? "stack" : "code");
    if (evidence->regions.mapping_size != VMS_EXPECTED_MAPPING_SIZE)
        return WRONG("gives %s for a mapping of %s", SIZE(evidence->regions.mapping_size),
                     SIZE(VMS_EXPECTED_MAPPING_SIZE));
    /* Tools round their figures, and huge pages bring in more than was written. */
    uint64_t used = evidence->regions.mapping_in_memory, written = VMS_EXPECTED_WRITTEN_SIZE;
    if (used != VMS_UNKNOWN && (used < written - written / 16 || used > 2 * written))
        return WRONG("has %s of a mapping in memory, where %s was written", SIZE(used), SIZE(written));
    struct vms_finding finding = vms_finding(VMS_WORKS, "", "%s regions, with the code, the stack and a known mapping",
                                             COUNT(evidence->regions.listed));
    finding.figure = used;
    return finding;
}

static struct vms_finding judge_blocks(const struct vms_evidence *evidence, bool exact)
{
    const __typeof__(evidence->heap) *heap = &evidence->heap;
    if (heap->found != VMS_EXPECTED_BLOCKS)
        return WRONG("finds %s of %s known blocks", COUNT(heap->found), COUNT(VMS_EXPECTED_BLOCKS));
    uint64_t wrong_sizes = heap->too_small + (exact ? heap->rounded : heap->too_large);
    if (wrong_sizes)
        return WRONG("gives the wrong size for %s known blocks", COUNT(wrong_sizes));
    /* From outside, the few blocks in an allocator's caches can look live. */
    if (heap->freed > (exact ? 0 : VMS_EXPECTED_FREED_BLOCKS / 10))
        return WRONG("lists %s blocks that were freed", COUNT(heap->freed));
    if ((exact || heap->with_stack) && heap->in_function != VMS_EXPECTED_BLOCKS)
        return WRONG("names the function that allocated them for only %s of %s known blocks", COUNT(heap->in_function),
                     COUNT(VMS_EXPECTED_BLOCKS));
    return vms_finding(VMS_WORKS, "", "all %s known blocks, with %s sizes and %s stacks", COUNT(heap->found),
                       heap->rounded ? "rounded" : "exact", heap->with_stack ? "their" : "no");
}

struct vms_finding vms_judge_heap(const struct vms_evidence *evidence, bool exact)
{
    uint64_t bytes = evidence->heap.bytes, held = evidence->expected->bytes;
    struct vms_finding finding =
        exact || evidence->heap.listed
            ? judge_blocks(evidence, exact)
            : vms_finding(VMS_WORKS, "", "totals only: %s, of which %s is known", SIZE(bytes), SIZE(held));
    if (finding.verdict != VMS_WORKS)
        return finding;
    /* Rounding and the system's own blocks come on top. */
    if (bytes < held || bytes > held + held / 2)
        return WRONG("gives %s for a heap of %s", SIZE(bytes), SIZE(held));
    if (evidence->heap.blocks < VMS_EXPECTED_BLOCKS)
        return WRONG("counts %s blocks in a heap of %s", COUNT(evidence->heap.blocks), COUNT(VMS_EXPECTED_BLOCKS));
    finding.figure = evidence->heap.blocks;
    return finding;
}

struct vms_finding vms_judge_leaks(const struct vms_evidence *evidence, bool is_recorded)
{
    if (!evidence->leaks.found_planted)
        return WRONG("misses the block that the test program lost");
    if (is_recorded && !evidence->leaks.planted_in_function)
        return WRONG("finds the lost block, but not the function that allocated it");
    if (evidence->leaks.held)
        return WRONG("calls %s blocks lost that the test program holds", COUNT(evidence->leaks.held));
    const char *planted = is_recorded ? "the planted leak with its stack" : "the planted leak";
    if (evidence->leaks.others)
        return vms_finding(VMS_WORKS, "", "%s, and %s blocks of the system's libraries", planted,
                           COUNT(evidence->leaks.others));
    return vms_finding(VMS_WORKS, "", "%s, and no other", planted);
}

struct vms_finding vms_judge_samples(const struct vms_evidence *evidence)
{
    if (!evidence->cpu_samples)
        return WRONG("gives no sample with a stack");
    return vms_finding(VMS_WORKS, "", "%s samples with stacks", COUNT(evidence->cpu_samples));
}
