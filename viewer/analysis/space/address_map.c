#include "viewer/analysis/space/address_map.h"

#include "common/base/text.h"
#include "viewer/analysis/space/region_history.h"

enum {
    PAGE = 4096,
    BLOCK_SPAN_GAP = 16 * PAGE, /* blocks nearer than this share a span */
    GAPS_SHARE = 32,            /* the gaps together take about this part of the line */
    LONGEST_SPAN_BITS = 44,
    BLOCK_ORDER = 3,
};

static int by_address(const void *left, const void *right)
{
    const struct vms_map_span *a = left, *b = right;
    int order = VMS_COMPARE(a->address, b->address);
    return order ? order : VMS_COMPARE(b->size, a->size);
}

static uint64_t end_of(const struct vms_map_span *span)
{
    return vms_add(span->address, span->size);
}

void vms_address_map_add(struct vms_address_map *map, const struct vms_map_span *spans, size_t count)
{
    VMS_AUTO_VEC VMS_VEC(struct vms_map_span) added = {0};
    for (size_t i = 0; i < count; i++)
        vms_vec_push(&added, spans[i]);
    vms_vec_sort(&added, by_address);

    size_t old_count = map->spans.count, next = 0;
    uint64_t done = 0;
    VMS_EACH(span, &added) {
        for (done = VMS_MAX(done, span->address); done < end_of(span);) {
            while (next < old_count && end_of(&map->spans.items[next]) <= done)
                next++;
            uint64_t taken_from = next < old_count ? map->spans.items[next].address : UINT64_MAX;
            if (taken_from <= done) {
                done = end_of(&map->spans.items[next]);
                continue;
            }
            struct vms_map_span piece = *span;
            piece.address = done;
            done = VMS_MIN(end_of(span), taken_from);
            piece.size = done - piece.address;
            vms_vec_push(&map->spans, piece);
        }
    }
    if (old_count && map->spans.count > old_count)
        vms_vec_sort(&map->spans, by_address);
}

void vms_address_map_add_regions(struct vms_address_map *map, const struct vms_model_process *process, bool released)
{
    VMS_AUTO_VEC VMS_VEC(struct vms_map_span) spans = {0};
    VMS_EACH(region, &process->regions) {
        if (vms_region_is_placed(region))
            vms_vec_push(&spans, (struct vms_map_span){region->start, region->size, 0, 0, region, released});
    }
    vms_address_map_add(map, spans.items, spans.count);
}

void vms_address_map_add_blocks(struct vms_address_map *map, const struct vms_block_index *blocks, bool released)
{
    VMS_AUTO_VEC VMS_VEC(struct vms_map_span) spans = {0};
    for (size_t i = 0; i < blocks->blocks.count; i++) {
        uint64_t address = blocks->blocks.items[i].address, start = address / PAGE * PAGE;
        uint64_t end = vms_add(vms_add(address, vms_block_index_size(blocks, i)), PAGE - 1) / PAGE * PAGE;
        struct vms_map_span *last = spans.count ? &spans.items[spans.count - 1] : NULL;
        if (last && start <= vms_add(end_of(last), BLOCK_SPAN_GAP))
            last->size = VMS_MAX(last->size, end - last->address);
        else
            vms_vec_push(&spans, (struct vms_map_span){.address = start, .size = end - start, .released = released});
    }
    vms_address_map_add(map, spans.items, spans.count);
}

static bool is_reservation(const struct vms_map_span *span)
{
    const struct vms_model_region *region = span->region;
    if (!region || !region->protection || !vms_starts_with(region->protection, "---"))
        return false;
    uint64_t used = vms_add_known(region->resident, region->swapped);
    return !used || used == VMS_UNKNOWN;
}

static bool follows_hole(const struct vms_address_map *map, const struct vms_map_span *span)
{
    return span != map->spans.items && end_of(span - 1) < span->address;
}

void vms_address_map_finish(struct vms_address_map *map)
{
    uint64_t used = 0, gaps = 0;
    VMS_EACH(span, &map->spans) {
        span->length = VMS_MIN(span->size, UINT64_C(1) << LONGEST_SPAN_BITS);
        used = vms_add(used, is_reservation(span) ? 0 : span->length);
        gaps += (uint64_t)is_reservation(span) + follows_hole(map, span);
    }
    uint64_t gap = PAGE;
    while (gap * 2 <= used / GAPS_SHARE / VMS_MAX(gaps, 8))
        gap *= 2;
    map->length = 0;
    VMS_EACH(span, &map->spans) {
        if (follows_hole(map, span))
            map->length += VMS_MIN(gap, span->address - end_of(span - 1));
        if (is_reservation(span))
            span->length = VMS_MIN(span->length, gap);
        span->offset = map->length;
        map->length += span->length;
    }
}

void vms_address_map_deinit(struct vms_address_map *map)
{
    vms_vec_deinit(&map->spans);
    map->length = 0;
}

/* The first span that ends after the offset or the address. */
static size_t first_after(const struct vms_address_map *map, uint64_t value, bool is_address)
{
    size_t low = 0, high = map->spans.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct vms_map_span *span = &map->spans.items[middle];
        if ((is_address ? end_of(span) : span->offset + span->length) <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t rescale(uint64_t value, uint64_t from, uint64_t to)
{
    return from == to ? value : (uint64_t)((__uint128_t)value * to / from);
}

uint64_t vms_address_map_offset(const struct vms_address_map *map, uint64_t address)
{
    size_t index = first_after(map, address, true);
    if (index == map->spans.count)
        return map->length ? map->length - 1 : 0;
    const struct vms_map_span *span = &map->spans.items[index];
    return span->offset + rescale(address - VMS_MIN(address, span->address), span->size, span->length);
}

struct vms_map_pixel vms_address_map_pixel(const struct vms_address_map *map, uint64_t offset, uint64_t length)
{
    struct vms_map_pixel pixel = {.address = VMS_UNKNOWN};
    uint64_t end = vms_add(offset, length), most = 0;
    for (size_t i = first_after(map, offset, false); i < map->spans.count && map->spans.items[i].offset < end; i++) {
        const struct vms_map_span *span = &map->spans.items[i];
        uint64_t from = VMS_MAX(offset, span->offset), part = VMS_MIN(end, span->offset + span->length) - from;
        if (part <= most)
            continue;
        most = part;
        pixel = (struct vms_map_pixel){span, span->address + rescale(from - span->offset, span->length, span->size),
                                       rescale(part, span->length, span->size)};
    }
    return pixel;
}

/* Mirrors a quadrant of the given side into the orientation of the whole curve, or back. */
static void turn(uint64_t side, uint64_t *x, uint64_t *y, uint64_t right, uint64_t lower)
{
    if (lower)
        return;
    uint64_t flip = right ? side - 1 : 0, old_x = *x;
    *x = *y ^ flip;
    *y = old_x ^ flip;
}

static uint64_t hilbert_index(unsigned order, uint64_t x, uint64_t y)
{
    uint64_t index = 0;
    for (unsigned bit = order; bit--;) {
        uint64_t right = x >> bit & 1, lower = y >> bit & 1;
        index = index << 2 | ((3 * right) ^ lower);
        turn(UINT64_C(1) << bit, &x, &y, right, lower);
    }
    return index;
}

static void hilbert_point(unsigned order, uint64_t index, uint64_t *x, uint64_t *y)
{
    *x = *y = 0;
    for (unsigned bit = 0; bit < order; bit++, index >>= 2) {
        uint64_t right = index >> 1 & 1, lower = (index ^ right) & 1;
        turn(UINT64_C(1) << bit, x, y, right, lower);
        *x |= right << bit;
        *y |= lower << bit;
    }
}

struct vms_map_view vms_map_view_fit(enum vms_map_layout layout, uint64_t length, unsigned width, unsigned height)
{
    struct vms_map_view view = {.layout = layout, .order = BLOCK_ORDER};
    while (UINT64_C(2) << view.order <= VMS_MIN(width, height))
        view.order++;
    /* The first half of a Hilbert curve fills the left half of its square, so the last square may be half a one. */
    unsigned strip_order = layout == VMS_MAP_HILBERT ? view.order - 1 : view.order;
    uint64_t most_strips = VMS_MAX(1, width >> strip_order), last = length ? length - 1 : 0;
    while (last >> view.shift >> view.order >> strip_order >= most_strips)
        view.shift++;
    uint64_t strips = (last >> view.shift >> view.order >> strip_order) + 1;
    view.squares = (last >> view.shift >> 2 * view.order) + 1;
    view.left = ((int64_t)(strips << strip_order) - width) / 2;
    view.top = ((INT64_C(1) << view.order) - height) / 2;
    return view;
}

/* Rows are blocks of one pixel. */
static unsigned block_order(const struct vms_map_view *view)
{
    return view->layout == VMS_MAP_BLOCKS ? BLOCK_ORDER : 0;
}

uint64_t vms_map_view_offset(const struct vms_map_view *view, int64_t x, int64_t y)
{
    uint64_t side = UINT64_C(1) << view->order, width = view->squares * side, index;
    uint64_t across = (uint64_t)(x + view->left), down = (uint64_t)(y + view->top);
    if (across >= width || down >= side)
        return VMS_UNKNOWN;
    if (view->layout == VMS_MAP_HILBERT) {
        index = (across >> view->order) * side * side + hilbert_index(view->order, across & (side - 1), down);
    } else {
        unsigned order = block_order(view);
        uint64_t mask = (UINT64_C(1) << order) - 1, block = (down >> order) * (width >> order) + (across >> order);
        index = (block << order | (down & mask)) << order | (across & mask);
    }
    return index << view->shift;
}

void vms_map_view_place(const struct vms_map_view *view, uint64_t offset, int64_t *x, int64_t *y)
{
    uint64_t index = offset >> view->shift, across, down;
    if (view->layout == VMS_MAP_HILBERT) {
        hilbert_point(view->order, index, &across, &down);
        across += index >> view->order >> view->order << view->order;
    } else {
        unsigned order = block_order(view);
        uint64_t mask = (UINT64_C(1) << order) - 1, block = index >> 2 * order;
        uint64_t per_row = view->squares << view->order >> order;
        across = block % per_row << order | (index & mask);
        down = block / per_row << order | (index >> order & mask);
    }
    *x = (int64_t)across - view->left;
    *y = (int64_t)down - view->top;
}

void vms_map_view_anchor(struct vms_map_view *view, uint64_t offset, int64_t x, int64_t y)
{
    int64_t now_x, now_y;
    vms_map_view_place(view, offset, &now_x, &now_y);
    view->left += now_x - x;
    view->top += now_y - y;
}

bool vms_map_view_zoom(struct vms_map_view *view, bool in, int64_t x, int64_t y)
{
    if (in ? view->shift < 2 : !view->zoom)
        return false;
    uint64_t offset = vms_map_view_offset(view, x, y);
    view->zoom = in ? view->zoom + 1 : view->zoom - 1;
    view->order = in ? view->order + 1 : view->order - 1;
    view->shift = in ? view->shift - 2 : view->shift + 2;
    view->left = (in ? (view->left + x) * 2 : (view->left + x) / 2) - x;
    view->top = (in ? (view->top + y) * 2 : (view->top + y) / 2) - y;
    if (offset != VMS_UNKNOWN)
        vms_map_view_anchor(view, offset, x, y);
    return true;
}
