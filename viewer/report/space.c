#include "viewer/report/space.h"

#include "common/base/text.h"
#include "viewer/output/json.h"

/* Positions on the scale travel as whole numbers. */
#define SCALE_UNITS 0x1p32

enum { AGE_SHIFT = 2, OLDEST_CHANGE = 16 };

void vms_report_space_add_regions(struct vms_report_space *space, size_t point, const struct vms_model_process *process,
                                  struct vms_pack *pack, json_t *detail)
{
    vms_region_history_add(&space->history, point, process);
    VMS_AUTO_VEC VMS_VEC(const struct vms_model_region *) sorted = {0};
    VMS_EACH(region, &process->regions)
        vms_vec_push(&sorted, region);
    vms_regions_sort(sorted.items, sorted.count, VMS_REGIONS_BY_ADDRESS);
    struct vms_pack_table table = {.names = {"+start", "size", "resident", "dirty", "swapped", "count", "category",
                                             "type", "protection", "sharing", "detail"}};
    VMS_EACH(item, &sorted) {
        const struct vms_model_region *region = *item;
        VMS_PACK_ROW(&table, region->start, region->size, region->resident, region->dirty, region->swapped,
                     region->count, region->category, vms_pack_text(pack, region->type),
                     vms_pack_text(pack, region->protection), vms_pack_text(pack, region->sharing),
                     vms_pack_text(pack, region->detail));
    }
    vms_pack_add(pack, &table, detail, "region_list");
}

/* Resident and swapped in the low bits; above them 1 + the points since it changed, or 0. */
static uint64_t page_code(struct vms_page page)
{
    uint64_t age = page.age < OLDEST_CHANGE ? page.age + 1U : 0;
    return age << AGE_SHIFT | (page.state & (VMS_PAGE_RESIDENT | VMS_PAGE_SWAPPED));
}

void vms_report_pack_pages(const struct vms_page_states *states, struct vms_pack *pack, json_t *detail)
{
    if (!states->runs.count)
        return;
    struct vms_pack_table table = {.names = {"+start", "size", "state"}};
    VMS_EACH(run, &states->runs) {
        const struct vms_page *pages = &states->pages.items[run->first];
        for (size_t from = 0, to = 0; from < run->count; from = to) {
            uint64_t code = page_code(pages[from]);
            while (to < run->count && page_code(pages[to]) == code)
                to++;
            if (code)
                VMS_PACK_ROW(&table, run->address + from * states->page_size, (to - from) * states->page_size, code);
        }
    }
    vms_pack_add(pack, &table, detail, "pages");
}

static size_t count_groups(const struct vms_block_index *index, unsigned shift)
{
    size_t groups = 1;
    for (size_t i = 1; i < index->blocks.count; i++)
        groups += index->blocks.items[i].address >> shift != index->blocks.items[i - 1].address >> shift;
    return groups;
}

static uint64_t stack_number(const struct vms_report_stacks *stacks, const struct vms_block_index *index, uint32_t key)
{
    struct vms_block like = {.stack = key};
    if (!key || !stacks->of_node)
        return VMS_UNKNOWN;
    /* 0 wraps around to unknown. */
    return (uint64_t)stacks->of_node[vms_tree_node_of_block(&stacks->tree, index->process_index, &like)] - 1;
}

void vms_report_pack_mappings(const struct vms_block_index *index, const struct vms_report_stacks *stacks,
                              struct vms_pack *pack, json_t *detail)
{
    if (!index->mappings.count)
        return;
    struct vms_pack_table table = {.names = {"+start", "size", "stack"}};
    VMS_EACH(mapping, &index->mappings)
        VMS_PACK_ROW(&table, mapping->address, mapping->size, stack_number(stacks, index, mapping->stack));
    vms_pack_add(pack, &table, detail, "mapping_list");
}

bool vms_report_space_add_blocks(struct vms_report_space *space, const struct vms_block_index *index,
                                 const struct vms_report_stacks *stacks, size_t most, struct vms_pack *pack,
                                 json_t *detail)
{
    const struct vms_indexed_block *items = index->blocks.items;
    if (!index->blocks.count)
        return false;
    vms_address_map_add_blocks(&space->occupied, index, false);
    /* Groups are aligned, so that those of two snapshots can be compared. */
    unsigned shift = 0;
    while (index->blocks.count > most && count_groups(index, shift) > most)
        shift++;
    struct vms_pack_table table = {.names = {"+start", "size", "unused", "count", "stack"}};
    for (size_t from = 0, to = 0; from < index->blocks.count; from = to) {
        size_t largest = from;
        uint64_t used = 0, end = 0;
        for (; to < index->blocks.count && items[to].address >> shift == items[from].address >> shift; to++) {
            uint64_t size = vms_block_index_size(index, to);
            used += size;
            end = VMS_MAX(end, items[to].address + size);
            largest = size > vms_block_index_size(index, largest) ? to : largest;
        }
        uint64_t size = end - items[from].address;
        VMS_PACK_ROW(&table, items[from].address, size, size - VMS_MIN(used, size), to - from,
                     stack_number(stacks, index, items[largest].stack));
    }
    vms_pack_add(pack, &table, detail, "blocks");
    return shift != 0;
}

static void pack_bands(const struct vms_region_history *history, struct vms_pack *pack, json_t *manifest)
{
    struct vms_pack_table bands = {
        .names = {"+start", "size", "first", "last", "category", "type", "protection", "detail"}};
    VMS_EACH(band, &history->bands) {
        const struct vms_model_region *region = &band->region;
        VMS_PACK_ROW(&bands, region->start, region->size, band->first, band->last, region->category,
                     vms_pack_text(pack, region->type), vms_pack_text(pack, region->protection),
                     vms_pack_text(pack, region->detail));
    }
    vms_pack_add(pack, &bands, manifest, "bands");

    VMS_SCOPED(vms_address_scale_deinit) struct vms_address_scale scale = {0};
    vms_address_scale_build(&scale, history, 0);
    struct vms_pack_table edges = {.names = {"+address", "+position"}};
    VMS_EACH(edge, &scale.edges)
        VMS_PACK_ROW(&edges, edge->address, (uint64_t)(edge->position * SCALE_UNITS));
    vms_pack_add(pack, &edges, manifest, "edges");
}

static void add_bands(struct vms_address_map *line, const struct vms_region_history *history, bool reservations)
{
    VMS_AUTO_VEC VMS_VEC(struct vms_map_span) spans = {0};
    VMS_EACH(band, &history->bands) {
        const struct vms_model_region *region = &band->region;
        if ((region->protection && vms_starts_with(region->protection, "---")) == reservations)
            vms_vec_push(&spans,
                         (struct vms_map_span){.address = region->start, .size = region->size, .region = region});
    }
    vms_address_map_add(line, spans.items, spans.count);
}

static void pack_line(const struct vms_report_space *space, bool with_regions, struct vms_pack *pack, json_t *manifest)
{
    VMS_SCOPED(vms_address_map_deinit) struct vms_address_map line = {0};
    if (with_regions) {
        /* A reservation is folded, so it gets only the addresses that were never used. */
        add_bands(&line, &space->history, false);
        add_bands(&line, &space->history, true);
    }
    vms_address_map_add(&line, space->occupied.spans.items, space->occupied.spans.count);
    vms_address_map_finish(&line);
    struct vms_pack_table spans = {.names = {"+start", "size", "+offset", "length"}};
    VMS_EACH(span, &line.spans)
        VMS_PACK_ROW(&spans, span->address, span->size, span->offset, span->length);
    vms_pack_add(pack, &spans, manifest, with_regions ? "line" : "heap_line");
}

void vms_report_space_pack(const struct vms_report_space *space, struct vms_pack *pack, json_t *manifest)
{
    pack_bands(&space->history, pack, manifest);
    pack_line(space, true, pack, manifest);
    pack_line(space, false, pack, manifest);
}

void vms_report_space_deinit(struct vms_report_space *space)
{
    vms_region_history_deinit(&space->history);
    vms_address_map_deinit(&space->occupied);
}
