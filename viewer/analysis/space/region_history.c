#include "viewer/analysis/space/region_history.h"

#include <math.h>
#include <string.h>

#include "common/base/text.h"

static const double hole_room = 0.75, smallest_page = 4096;

bool vms_region_is_placed(const struct vms_model_region *region)
{
    return region->size && vms_add(region->start, region->size) != VMS_UNKNOWN;
}

static int compare_types(const struct vms_model_region *a, const struct vms_model_region *b)
{
    return strcmp(a->type ? a->type : "", b->type ? b->type : "");
}

static int compare_identity(const struct vms_model_region *a, const struct vms_model_region *b)
{
    int order = VMS_COMPARE(a->start, b->start);
    order = order ? order : VMS_COMPARE(a->size, b->size);
    return order ? order : compare_types(a, b);
}

struct ranked_region {
    uint64_t rank;
    const char *type;
    const struct vms_model_region *region;
};

static int by_rank(const void *left, const void *right)
{
    const struct ranked_region *a = left, *b = right;
    int order = a->type == b->type ? VMS_COMPARE(a->rank, b->rank) : strcmp(a->type, b->type);
    order = order ? order : compare_identity(a->region, b->region);
    return order ? order : VMS_COMPARE(a->region, b->region);
}

void vms_regions_sort(const struct vms_model_region **regions, size_t count, enum vms_region_order order)
{
    VMS_AUTO_FREE struct ranked_region *ranked = vms_alloc(count + 1, sizeof *ranked);
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        const struct vms_model_region *region = regions[i];
        const uint64_t figures[VMS_REGION_ORDERS] = {0, region->size, region->resident, region->dirty, region->swapped};
        /* Unknown wraps around to the least. */
        ranked[i] = (struct ranked_region){UINT64_MAX - (figures[order] + 1),
                                           order == VMS_REGIONS_BY_TYPE && region->type ? region->type : "", region};
        sorted = sorted && (!i || by_rank(&ranked[i - 1], &ranked[i]) <= 0);
    }
    if (sorted)
        return;
    qsort(ranked, count, sizeof *ranked, by_rank);
    for (size_t i = 0; i < count; i++)
        regions[i] = ranked[i].region;
}

static const char *keep(struct vms_region_history *history, const char *kept, const char *text)
{
    return vms_text_equal(kept, text) ? kept : vms_intern_text(&history->texts, text);
}

static void update(struct vms_region_history *history, struct vms_band *band, const struct vms_model_region *region)
{
    struct vms_model_region old = band->region;
    band->region = *region;
    band->region.type = keep(history, old.type, region->type);
    band->region.protection = keep(history, old.protection, region->protection);
    band->region.max_protection = keep(history, old.max_protection, region->max_protection);
    band->region.sharing = keep(history, old.sharing, region->sharing);
    band->region.detail = keep(history, old.detail, region->detail);
}

void vms_region_history_add(struct vms_region_history *history, size_t point, const struct vms_model_process *process)
{
    VMS_AUTO_VEC VMS_VEC(const struct vms_model_region *) regions = {0};
    for (size_t i = 0; process && i < process->regions.count; i++)
        if (vms_region_is_placed(&process->regions.items[i]))
            vms_vec_push(&regions, &process->regions.items[i]);
    history->unplaced = process ? process->regions.count - regions.count : 0;
    vms_regions_sort(regions.items, regions.count, VMS_REGIONS_BY_ADDRESS);

    VMS_AUTO_FREE size_t *before = history->alive.items;
    size_t before_count = history->alive.count, next = 0;
    memset(&history->alive, 0, sizeof history->alive);
    for (size_t i = 0; i < before_count; i++)
        history->bands.items[before[i]].last = point - 1;
    VMS_EACH(region, &regions) {
        int order = 1;
        while (next < before_count &&
               (order = compare_identity(&history->bands.items[before[next]].region, *region)) < 0)
            next++;
        size_t index = order ? history->bands.count : before[next++];
        if (order)
            vms_vec_push(&history->bands, (struct vms_band){.first = point});
        history->bands.items[index].last = point;
        update(history, &history->bands.items[index], *region);
        vms_vec_push(&history->alive, index);
    }
    history->points = point + 1;
}

void vms_region_history_deinit(struct vms_region_history *history)
{
    vms_vec_deinit(&history->bands);
    vms_vec_deinit(&history->alive);
    vms_interner_deinit(&history->texts);
    *history = (struct vms_region_history){0};
}

const struct vms_band *vms_region_history_find(const struct vms_region_history *history,
                                               const struct vms_model_region *region, size_t point)
{
    VMS_EACH(band, &history->bands) {
        if (band->first <= point && point <= band->last && !compare_identity(&band->region, region))
            return band;
    }
    return NULL;
}

uint32_t vms_category_colour(Vms__Category category)
{
    static const uint32_t colours[VMS_CATEGORY_COUNT] = {
        [VMS__CATEGORY__OTHER] = 0xa8a29e,  [VMS__CATEGORY__CODE] = 0x3b82f6,   [VMS__CATEGORY__DATA] = 0x22c55e,
        [VMS__CATEGORY__HEAP] = 0xf97316,   [VMS__CATEGORY__STACK] = 0xef4444,  [VMS__CATEGORY__MAPPED] = 0xa855f7,
        [VMS__CATEGORY__SHARED] = 0x06b6d4, [VMS__CATEGORY__SYSTEM] = 0x6b7280,
    };
    return colours[category];
}

struct band_edge {
    uint64_t address;
    uint32_t band;
    bool opens;
};

static int by_address(const void *left, const void *right)
{
    return VMS_COMPARE(((const struct band_edge *)left)->address, ((const struct band_edge *)right)->address);
}

void vms_address_scale_build(struct vms_address_scale *scale, const struct vms_region_history *history, uint32_t hidden)
{
    VMS_AUTO_VEC VMS_VEC(struct band_edge) edges = {0};
    scale->edges.count = scale->places.count = 0;
    for (uint32_t i = 0; i < history->bands.count; i++) {
        const struct vms_model_region *region = &history->bands.items[i].region;
        vms_vec_push(&scale->places, (struct vms_band_place){0, 0});
        if (hidden >> region->category & 1)
            continue;
        vms_vec_push(&edges, (struct band_edge){region->start, i, true});
        vms_vec_push(&edges, (struct band_edge){region->start + region->size, i, false});
    }
    vms_vec_sort(&edges, by_address);

    double position = 0;
    ptrdiff_t open = 0;
    VMS_EACH(edge, &edges) {
        uint64_t step = edge == edges.items ? 0 : edge->address - edge[-1].address;
        if (step)
            position += open ? pow(log2(1 + (double)step / smallest_page), 1.5) : hole_room;
        if (step || edge == edges.items)
            vms_vec_push(&scale->edges, (struct vms_scale_edge){edge->address, position});
        struct vms_band_place *place = &scale->places.items[edge->band];
        *(edge->opens ? &place->top : &place->bottom) = position;
        open += edge->opens ? 1 : -1;
    }
    if (position <= 0)
        return;
    VMS_EACH(edge, &scale->edges)
        edge->position /= position;
    VMS_EACH(place, &scale->places)
        *place = (struct vms_band_place){place->top / position, place->bottom / position};
}

void vms_address_scale_deinit(struct vms_address_scale *scale)
{
    vms_vec_deinit(&scale->edges);
    vms_vec_deinit(&scale->places);
}

/* The last edge but one that is at or before both; the first if none is. */
static const struct vms_scale_edge *edge_before(const struct vms_address_scale *scale, uint64_t address,
                                                double position)
{
    size_t low = 0, high = scale->edges.count - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        const struct vms_scale_edge *edge = &scale->edges.items[middle];
        *(edge->address <= address && edge->position <= position ? &low : &high) = middle;
    }
    return &scale->edges.items[low];
}

double vms_address_scale_position(const struct vms_address_scale *scale, uint64_t address)
{
    if (!scale->edges.count || address <= scale->edges.items[0].address)
        return 0;
    const struct vms_scale_edge *edge = edge_before(scale, address, 1);
    double share = (double)(address - edge->address) / (double)(edge[1].address - edge->address);
    return edge->position + VMS_MIN(share, 1) * (edge[1].position - edge->position);
}

uint64_t vms_address_scale_address(const struct vms_address_scale *scale, double position)
{
    if (!scale->edges.count)
        return 0;
    const struct vms_scale_edge *edge = edge_before(scale, UINT64_MAX, position);
    double share = (position - edge->position) / (edge[1].position - edge->position);
    if (share >= 1)
        return edge[1].address;
    return edge->address + (share > 0 ? (uint64_t)(share * (double)(edge[1].address - edge->address)) : 0);
}

/* The first of `count` pixels from `from` to `to` whose middle is at or after `at`. */
static size_t first_pixel(double at, double from, double to, size_t count)
{
    double pixel = ceil((at - from) / (to - from) * (double)count - 0.5);
    return pixel > 0 ? (size_t)VMS_MIN(pixel, (double)count) : 0;
}

void vms_bands_paint(const struct vms_region_history *history, const struct vms_address_scale *scale,
                     const struct vms_band_window *window, uint32_t *pixels)
{
    memset(pixels, 0, window->width * window->height * sizeof *pixels);
    for (uint32_t i = 0; i < scale->places.count; i++) {
        const struct vms_band_place *place = &scale->places.items[i];
        size_t top = first_pixel(place->top, window->top, window->bottom, window->height);
        size_t bottom = first_pixel(place->bottom, window->top, window->bottom, window->height);
        if (top == bottom)
            continue;
        const struct vms_band *band = &history->bands.items[i];
        size_t left = first_pixel((double)band->first, window->from, window->to, window->width);
        size_t right = first_pixel((double)band->last + 1, window->from, window->to, window->width);
        for (size_t y = top; y < bottom; y++)
            for (size_t x = left; x < right; x++)
                pixels[y * window->width + x] = i + 1;
    }
}
