#include "viewer/tui/views/map_colours.h"

#include <math.h>

#include "viewer/model/figures.h"
#include "viewer/tui/views/model_widgets.h"

/* Without colour, an access in the last hundredth of the run is a capital. */
enum { RECENT_SHARE = 100 };

static const struct vms_pixel released = {0x2a1f24, ','}, absent = {0x1f2630, '.'}, unknown = {0x484f58, '?'};
static const struct vms_pixel resident = {0x2f81f7, '#'}, swapped = {0xa371f7, 's'}, changed = {0xffe066, '*'},
                              cooled = {0xd9480f, '+'};
static const struct vms_pixel allocated = {VMS_WARM, '#'}, fresh = {0xffe066, '+'}, freed = {0x2f81f7, 'x'},
                              spare = {0x35261b, '-'};

const char *vms_map_colouring_name(enum vms_map_colouring colouring)
{
    static const char *const names[] = {"category", "page state", "block", "access"};
    return names[colouring];
}

/* Even a little stands out from nothing. */
static struct vms_pixel shade(struct vms_pixel empty, struct vms_pixel full, double share)
{
    if (share <= 0)
        return empty;
    return (struct vms_pixel){vms_blend(empty.colour, full.colour, 0.3 + 0.7 * share), full.letter};
}

static struct vms_pixel by_category(const struct vms_view_map *map, struct vms_map_pixel pixel)
{
    const struct vms_model_region *region = pixel.span->region;
    /* An allocator's own mappings are anonymous, and only their blocks tell what they are. */
    bool is_heap = !region || (region->category == VMS__CATEGORY__OTHER &&
                               vms_block_index_covered(&map->blocks, pixel.span->address, pixel.span->size));
    struct vms_pixel colour = vms_category_pixel(is_heap ? VMS__CATEGORY__HEAP : region->category);
    double fade = 0.1 * (double)((size_t)(pixel.span - map->line.spans.items) % 3);
    if (map->pages.runs.count) {
        struct vms_page_counts counts = vms_page_states_count(&map->pages, pixel.address, pixel.size);
        fade += 0.5 * (1 - vms_share(counts.resident + counts.swapped, counts.pages));
    } else if (region && region->resident != VMS_UNKNOWN) {
        fade += 0.5 * (1 - sqrt(VMS_MIN(1, vms_share(vms_region_weight(region), region->size))));
    }
    colour.colour = vms_blend(colour.colour, VMS_PAPER, fade);
    return colour;
}

static struct vms_pixel by_page(const struct vms_view_map *map, struct vms_map_pixel pixel)
{
    const struct vms_model_region *region = pixel.span->region;
    struct vms_page_counts counts = vms_page_states_count(&map->pages, pixel.address, pixel.size);
    if (!map->pages.runs.count && (!region || region->resident == VMS_UNKNOWN))
        return unknown;
    if (!map->pages.runs.count)
        counts = (struct vms_page_counts){region->size, region->resident,
                                          region->swapped == VMS_UNKNOWN ? 0 : region->swapped, 0, VMS_NEVER_CHANGED};
    struct vms_pixel colour = shade(absent, counts.swapped > counts.resident ? swapped : resident,
                                    vms_share(counts.resident + counts.swapped, counts.pages));
    if (counts.age >= VMS_FADING_POINTS)
        return colour;
    double age = (double)counts.age / VMS_FADING_POINTS;
    uint32_t glow = vms_blend(changed.colour, cooled.colour, 2 * age);
    return (struct vms_pixel){vms_blend(glow, colour.colour, 2 * age - 1), (counts.age ? cooled : changed).letter};
}

static struct vms_pixel by_block(const struct vms_view_map *map, struct vms_map_pixel pixel)
{
    const struct vms_model_region *region = pixel.span->region;
    uint64_t used = vms_block_index_covered(&map->blocks, pixel.address, pixel.size);
    uint64_t added = vms_block_index_covered(&map->fresh, pixel.address, pixel.size);
    uint64_t gone = vms_block_index_covered(&map->freed, pixel.address, pixel.size);
    struct vms_pixel empty = pixel.span->released                                 ? released
                             : !region || region->category == VMS__CATEGORY__HEAP ? spare
                                                                                  : absent;
    if (gone > added && gone * 4 > used)
        return shade(absent, freed, vms_share(gone, pixel.size));
    struct vms_pixel full = {vms_blend(allocated.colour, fresh.colour, vms_share(added, used)),
                             (added * 2 > used ? fresh : allocated).letter};
    /* Up close, neighbours differ a little so that their edges show. */
    size_t block = used == pixel.size ? vms_block_index_nearest(&map->blocks, pixel.address) : 0;
    if (block % 2 && vms_block_index_size(&map->blocks, block) >= pixel.size)
        full.colour = vms_blend(full.colour, VMS_PAPER, 0.22);
    return shade(empty, full, vms_share(used, pixel.size));
}

static struct vms_pixel by_access(struct vms_access_spot spot, uint64_t clock)
{
    const char *letters = spot.operation & VMS_ACCESS_WRITE  ? "wW"
                          : spot.operation & VMS_ACCESS_READ ? "rR"
                          : spot.operation                   ? "xX"
                                                             : "..";
    if (!spot.operation && !spot.mapped && !spot.released)
        return (struct vms_pixel){0};
    uint32_t colour = vms_access_colour(spot, clock);
    return (struct vms_pixel){spot.operation || spot.released ? colour : vms_blend(colour, VMS_PAPER, 0.3),
                              (char)(spot.released ? ',' : letters[spot.age < clock / RECENT_SHARE])};
}

static size_t list_accesses(struct vms_legend_entry *entries)
{
    enum { CLOCK = 1000000 };
    static const struct {
        struct vms_access_spot spot;
        const char *name;
    } kinds[] = {
        {{VMS_ACCESS_READ, .age = 0}, "read"},   {{VMS_ACCESS_READ, .age = CLOCK}, "long ago"},
        {{VMS_ACCESS_WRITE, .age = 0}, "write"}, {{VMS_ACCESS_WRITE, .age = CLOCK}, "long ago"},
        {{VMS_ACCESS_FETCH, .age = 0}, "fetch"}, {{VMS_ACCESS_FETCH, .age = CLOCK}, "long ago"},
        {{.mapped = true}, "untouched"},         {{.released = true}, "released"},
    };
    for (size_t i = 0; i < VMS_COUNT(kinds); i++)
        entries[i] = (struct vms_legend_entry){by_access(kinds[i].spot, CLOCK), kinds[i].name};
    return VMS_COUNT(kinds);
}

enum vms_map_colouring vms_map_next_colouring(const struct vms_view_map *map, enum vms_map_colouring colouring)
{
    if (map->accesses)
        return colouring == VMS_MAP_BY_ACCESS ? VMS_MAP_BY_CATEGORY : VMS_MAP_BY_ACCESS;
    return (colouring + 1) % VMS_MAP_BY_ACCESS;
}

struct vms_pixel vms_map_colour(const struct vms_view_map *map, enum vms_map_colouring colouring,
                                struct vms_map_pixel pixel)
{
    if (!pixel.span)
        return (struct vms_pixel){0};
    if (colouring == VMS_MAP_BY_ACCESS && map->accesses)
        return by_access(vms_access_state_at(map->accesses, pixel.address, pixel.size), map->accesses->clock);
    if (colouring == VMS_MAP_BY_BLOCK)
        return by_block(map, pixel);
    if (pixel.span->released)
        return released;
    return colouring == VMS_MAP_BY_PAGE ? by_page(map, pixel) : by_category(map, pixel);
}

size_t vms_map_legend(const struct vms_view_map *map, enum vms_map_colouring colouring,
                      struct vms_legend_entry *entries)
{
    size_t count = 0;
    if (colouring == VMS_MAP_BY_ACCESS)
        return list_accesses(entries);
    if (colouring == VMS_MAP_BY_CATEGORY) {
        for (unsigned i = 1; i <= VMS_CATEGORY_COUNT; i++)
            entries[count++] = (struct vms_legend_entry){vms_category_pixel(i % VMS_CATEGORY_COUNT),
                                                         vms_category_name(i % VMS_CATEGORY_COUNT)};
    } else if (colouring == VMS_MAP_BY_PAGE) {
        entries[count++] = (struct vms_legend_entry){resident, "resident"};
        entries[count++] = (struct vms_legend_entry){swapped, "swapped"};
        entries[count++] = (struct vms_legend_entry){changed, "just changed"};
        entries[count++] = (struct vms_legend_entry){cooled, "earlier"};
        entries[count++] = (struct vms_legend_entry){absent, "untouched"};
    } else {
        entries[count++] = (struct vms_legend_entry){allocated, "allocated"};
        if (map->compares_blocks) {
            entries[count++] = (struct vms_legend_entry){fresh, "new"};
            entries[count++] = (struct vms_legend_entry){freed, "freed"};
        }
        entries[count++] = (struct vms_legend_entry){spare, "spare"};
        entries[count++] = (struct vms_legend_entry){absent, "not heap"};
    }
    if (map->base_process || map->accesses)
        entries[count++] = (struct vms_legend_entry){released, "released"};
    return count;
}

const char *vms_map_caveat(const struct vms_view_map *map, enum vms_map_colouring colouring)
{
    if (map->accesses && map->accesses->left_out)
        return "Addresses after the first GiB that was touched are left out.";
    if (colouring == VMS_MAP_BY_PAGE && !map->pages.runs.count)
        return "Each region shows its average; a watch with pages has every page.";
    if (colouring == VMS_MAP_BY_PAGE && vms_model_find_missing(&map->now->model, "pages"))
        return "Some pages are unknown, not untouched; the overview says why.";
    if (colouring == VMS_MAP_BY_PAGE && vms_model_find_missing(&map->now->model, "changed pages") && map->now->point)
        return "Changed pages are unknown here; the overview says why.";
    if (colouring != VMS_MAP_BY_BLOCK)
        return NULL;
    if (!map->blocks.blocks.count)
        return "This snapshot lists no blocks; a take or a watch with blocks does.";
    if (map->now->model.summary->heap->sample_interval)
        return "Only the sampled blocks show.";
    if (vms_process_omits_blocks(map->process, map->blocks.blocks.count))
        return "This source lists only some of the blocks; the overview says why.";
    return map->base && !map->compares_blocks ? "The baseline lists no blocks of this process." : NULL;
}
