#include "viewer/analysis/space/access_state.h"

#include <math.h>
#include <string.h>

#include "viewer/analysis/space/region_history.h"

enum { PIECE = 1024, CELLS = PIECE / VMS_ACCESS_GRAIN, PIECE_LIMIT = 1 << 20, PAGE = 4096 };

/* A cell holds time, function and operation, from the top down: of two cells the later is the larger. 0 is untouched.
 */
enum { OPERATION_BITS = 3, FUNCTION_BITS = 20, TIME_SHIFT = OPERATION_BITS + FUNCTION_BITS };
#define BELOW_TIME ((UINT64_C(1) << TIME_SHIFT) - 1)
/* So that the end of any piece or page is still an address. */
#define ADDRESS_LIMIT (UINT64_MAX - 4 * (uint64_t)PAGE)

struct vms_access_piece {
    uint64_t address, latest;
    uint64_t cells[CELLS];
};

typedef VMS_VEC(struct vms_released_range) ranges;

static uint64_t time_of(uint64_t cell)
{
    return cell >> TIME_SHIFT;
}

static uint8_t operation_of(uint64_t cell)
{
    return cell & ((1U << OPERATION_BITS) - 1);
}

static uint32_t function_of(uint64_t cell)
{
    return (uint32_t)((cell & BELOW_TIME) >> OPERATION_BITS);
}

static uint64_t end_of(const struct vms_model_region *region)
{
    return vms_add(region->start, region->size);
}

void vms_access_state_rewind(struct vms_access_state *state)
{
    VMS_EACH(piece, &state->pieces)
        free(*piece);
    vms_map_deinit(&state->piece_at);
    state->pieces.count = state->regions.count = state->released.count = 0;
    state->clock = state->left_out = 0;
    state->layout_version++;
}

void vms_access_state_deinit(struct vms_access_state *state)
{
    vms_access_state_rewind(state);
    vms_vec_deinit(&state->pieces);
    vms_vec_deinit(&state->regions);
    vms_vec_deinit(&state->released);
    vms_vec_deinit(&state->functions);
    vms_interner_deinit(&state->texts);
    vms_interner_deinit(&state->function_ids);
    vms_interner_deinit(&state->known_regions);
}

uint32_t vms_access_state_function(struct vms_access_state *state, const char *name, const char *image)
{
    struct vms_access_function function = {vms_intern_text(&state->texts, name), vms_intern_text(&state->texts, image)};
    if (!name && !image)
        return 0;
    bool added;
    uint32_t id = vms_intern(&state->function_ids, &function, sizeof function, &added);
    if (added)
        vms_vec_push(&state->functions, function);
    return id < 1U << FUNCTION_BITS ? id : 0;
}

struct vms_access_function vms_access_function_of(const struct vms_access_state *state, uint32_t function)
{
    return function ? state->functions.items[function - 1] : (struct vms_access_function){0};
}

const struct vms_model_region *vms_access_state_keep(struct vms_access_state *state,
                                                     const struct vms_model_region *region)
{
    struct vms_model_region copy;
    memset(&copy, 0, sizeof copy); /* its padding is compared too */
    copy.start = region->start;
    copy.size = region->size;
    copy.resident = copy.dirty = copy.swapped = VMS_UNKNOWN;
    copy.count = 1;
    copy.category = region->category;
    copy.type = vms_intern_text(&state->texts, region->type);
    copy.protection = vms_intern_text(&state->texts, region->protection);
    copy.sharing = vms_intern_text(&state->texts, region->sharing);
    copy.detail = vms_intern_text(&state->texts, region->detail);
    uint32_t id = vms_intern(&state->known_regions, &copy, sizeof copy, NULL);
    return state->known_regions.entries.items[id - 1].data;
}

/* Defines NAME(state, address): the index of the first item of a sorted list that ends after the address. */
#define DEFINE_SEARCH(name, list, end)                                         \
    static size_t name(const struct vms_access_state *state, uint64_t address) \
    {                                                                          \
        size_t low = 0, high = state->list.count;                              \
        while (low < high) {                                                   \
            size_t middle = low + (high - low) / 2;                            \
            __auto_type item = state->list.items[middle];                      \
            if ((end) <= address)                                              \
                low = middle + 1;                                              \
            else                                                               \
                high = middle;                                                 \
        }                                                                      \
        return low;                                                            \
    }
DEFINE_SEARCH(piece_from, pieces, item->address + PIECE)
DEFINE_SEARCH(region_from, regions, end_of(item))
DEFINE_SEARCH(released_from, released, item.end)

static bool is_mapped(const struct vms_access_state *state, uint64_t address)
{
    size_t i = region_from(state, address);
    return i < state->regions.count && state->regions.items[i]->start <= address;
}

static bool is_released(const struct vms_access_state *state, uint64_t address)
{
    size_t i = released_from(state, address);
    return i < state->released.count && state->released.items[i].start <= address;
}

/* New pieces go to the end of the list. NULL beyond the limit. */
static struct vms_access_piece *piece_for(struct vms_access_state *state, uint64_t address)
{
    uint64_t known = vms_map_get(&state->piece_at, address / PIECE);
    if (known || state->pieces.count == PIECE_LIMIT)
        return (struct vms_access_piece *)(uintptr_t)known; /* NOLINT(performance-no-int-to-ptr) */
    struct vms_access_piece *piece = vms_alloc(1, sizeof *piece);
    piece->address = address / PIECE * PIECE;
    *vms_map_at(&state->piece_at, address / PIECE) = (uintptr_t)piece;
    vms_vec_push(&state->pieces, piece);
    state->layout_version += !is_mapped(state, address) && !is_released(state, address);
    return piece;
}

static int by_piece_address(const void *left, const void *right)
{
    const struct vms_access_piece *const *a = left, *const *b = right;
    return VMS_COMPARE((*a)->address, (*b)->address);
}

static void merge_new_pieces(struct vms_access_state *state, size_t old)
{
    struct vms_access_piece **all = state->pieces.items;
    VMS_AUTO_VEC VMS_VEC(struct vms_access_piece *) added = {0};
    for (size_t i = old; i < state->pieces.count; i++)
        vms_vec_push(&added, all[i]);
    vms_vec_sort(&added, by_piece_address);
    for (size_t left = added.count; left;) {
        size_t place = old + left - 1;
        all[place] = old && all[old - 1]->address > added.items[left - 1]->address ? all[--old] : added.items[--left];
    }
}

void vms_access_state_add(struct vms_access_state *state, const struct vms_access *accesses, size_t count)
{
    size_t old = state->pieces.count;
    struct vms_access_piece *recent[2] = {0}; /* for data, and for code */
    for (const struct vms_access *access = accesses; count--; access++) {
        state->clock = VMS_MAX(state->clock, access->time);
        uint64_t cell = VMS_MIN(state->clock, time_of(UINT64_MAX)) << TIME_SHIFT |
                        (uint64_t)access->function << OPERATION_BITS | operation_of(access->operation);
        struct vms_access_piece **piece = &recent[access->operation == VMS_ACCESS_FETCH];
        uint64_t end = access->address < ADDRESS_LIMIT ? access->address + VMS_MIN(access->size, PAGE) : 0;
        for (uint64_t at = access->address / VMS_ACCESS_GRAIN * VMS_ACCESS_GRAIN; at < end; at += VMS_ACCESS_GRAIN) {
            if (!*piece || at - (*piece)->address >= PIECE)
                *piece = piece_for(state, at);
            if (!*piece) {
                state->left_out++;
                break;
            }
            (*piece)->latest = (*piece)->cells[at % PIECE / VMS_ACCESS_GRAIN] = cell;
        }
    }
    merge_new_pieces(state, old);
}

/* Forgets the accesses in a range up to a time. */
static void forget(struct vms_access_state *state, uint64_t start, uint64_t end, uint64_t time)
{
    for (size_t i = piece_from(state, start); i < state->pieces.count && state->pieces.items[i]->address < end; i++) {
        struct vms_access_piece *piece = state->pieces.items[i];
        piece->latest = 0;
        for (size_t cell = 0; cell < CELLS; cell++) {
            uint64_t address = piece->address + cell * VMS_ACCESS_GRAIN;
            if (address >= start && address < end && time_of(piece->cells[cell]) <= time)
                piece->cells[cell] = 0;
            piece->latest = VMS_MAX(piece->latest, piece->cells[cell]);
        }
    }
}

/* Appends the parts of the range that no region covers. With `reused`, the other parts lose their old accesses. */
static void add_unmapped(struct vms_access_state *state, struct vms_released_range range, bool reused, ranges *out)
{
    for (size_t i = region_from(state, range.start); range.start < range.end; i++) {
        const struct vms_model_region *next = i < state->regions.count ? state->regions.items[i] : NULL;
        uint64_t hole_end = next ? VMS_MIN(next->start, range.end) : range.end;
        if (range.start < hole_end)
            vms_vec_push(out, (struct vms_released_range){range.start, hole_end, range.time, range.region});
        if (!next || hole_end == range.end)
            return;
        if (reused)
            forget(state, VMS_MAX(range.start, next->start), VMS_MIN(range.end, end_of(next)), range.time);
        range.start = end_of(next);
    }
}

static int by_region_start(const void *left, const void *right)
{
    const struct vms_model_region *const *a = left, *const *b = right;
    return VMS_COMPARE((*a)->start, (*b)->start);
}

static int by_range_start(const void *left, const void *right)
{
    const struct vms_released_range *a = left, *b = right;
    return VMS_COMPARE(a->start, b->start);
}

/* Appends the pages that were touched but are neither mapped nor released. */
static void add_strays(const struct vms_access_state *state, ranges *out)
{
    size_t first = out->count;
    VMS_EACH(piece, &state->pieces) {
        uint64_t address = (*piece)->address, page = address / PAGE * PAGE;
        if (!(*piece)->latest || is_mapped(state, address) || is_released(state, address))
            continue;
        if (out->count > first && out->items[out->count - 1].end >= page)
            out->items[out->count - 1].end = page + PAGE;
        else
            vms_vec_push(out, (struct vms_released_range){page, page + PAGE, state->clock, NULL});
    }
}

static void set_released(struct vms_access_state *state, ranges *released)
{
    vms_vec_sort(released, by_range_start);
    state->released.count = 0;
    uint64_t done = 0;
    VMS_EACH(range, released) {
        range->start = VMS_MAX(range->start, done);
        if (range->start < range->end)
            vms_vec_push(&state->released, *range);
        done = VMS_MAX(done, range->end);
    }
}

void vms_access_state_set_regions(struct vms_access_state *state, const struct vms_model_region *const *regions,
                                  size_t count)
{
    VMS_AUTO_VEC VMS_VEC(const struct vms_model_region *) sorted = {0}, before = {0};
    for (size_t i = 0; i < count; i++) {
        if (vms_region_is_placed(regions[i]))
            vms_vec_push(&sorted, regions[i]);
    }
    vms_vec_sort(&sorted, by_region_start);
    VMS_EACH(region, &state->regions)
        vms_vec_push(&before, *region);
    state->regions.count = 0;
    bool changed = false;
    VMS_EACH(region, &sorted) {
        size_t place = state->regions.count;
        if (place && end_of(state->regions.items[place - 1]) > (*region)->start)
            continue;
        changed = changed || place >= before.count || before.items[place] != *region;
        vms_vec_push(&state->regions, *region);
    }

    VMS_AUTO_VEC ranges released = {0};
    /* What was never seen mapped may only have been listed late, so it keeps its accesses. */
    VMS_EACH(range, &state->released)
        add_unmapped(state, *range, range->region != NULL, &released);
    VMS_EACH(region, &before) {
        struct vms_released_range whole = {(*region)->start, end_of(*region), state->clock, *region};
        add_unmapped(state, whole, false, &released);
    }
    set_released(state, &released);
    size_t known = released.count;
    add_strays(state, &released);
    set_released(state, &released);
    state->layout_version += changed || before.count != state->regions.count || known != released.count;
}

static int by_time(const void *left, const void *right)
{
    const struct vms_access *a = left, *b = right;
    return a->time != b->time ? VMS_COMPARE(a->time, b->time) : VMS_COMPARE(a->address, b->address);
}

void vms_access_state_since(const struct vms_access_state *state, uint64_t time, vms_accesses *out)
{
    size_t first = out->count;
    VMS_EACH(item, &state->pieces) {
        const struct vms_access_piece *piece = *item;
        for (size_t i = 0; time_of(piece->latest) > time && i < CELLS; i++) {
            uint64_t cell = piece->cells[i], before = i ? piece->cells[i - 1] : 0;
            if (time_of(cell) <= time)
                continue;
            if (time_of(before) <= time || (before & BELOW_TIME) != (cell & BELOW_TIME))
                vms_vec_push(out, (struct vms_access){piece->address + i * VMS_ACCESS_GRAIN, 0, function_of(cell), 0,
                                                      operation_of(cell)});
            struct vms_access *run = &out->items[out->count - 1];
            run->size += VMS_ACCESS_GRAIN;
            run->time = VMS_MAX(run->time, time_of(cell));
        }
    }
    if (out->count > first)
        qsort(out->items + first, out->count - first, sizeof *out->items, by_time);
}

uint64_t vms_access_state_touched_bytes(const struct vms_access_state *state)
{
    uint64_t bytes = 0;
    VMS_EACH(piece, &state->pieces) {
        for (size_t i = 0; i < CELLS; i++)
            bytes += (*piece)->cells[i] ? VMS_ACCESS_GRAIN : 0;
    }
    return bytes;
}

void vms_access_state_map(const struct vms_access_state *state, struct vms_address_map *map)
{
    VMS_AUTO_VEC VMS_VEC(struct vms_map_span) spans = {0};
    VMS_EACH(region, &state->regions)
        vms_vec_push(&spans, (struct vms_map_span){(*region)->start, (*region)->size, 0, 0, *region, false});
    VMS_EACH(range, &state->released)
        vms_vec_push(&spans, (struct vms_map_span){range->start, range->end - range->start, 0, 0, range->region, true});
    VMS_AUTO_VEC ranges strays = {0};
    add_strays(state, &strays);
    VMS_EACH(range, &strays)
        vms_vec_push(&spans, (struct vms_map_span){.address = range->start, .size = range->end - range->start});
    map->spans.count = 0;
    vms_address_map_add(map, spans.items, spans.count);
    vms_address_map_finish(map);
}

struct vms_access_spot vms_access_state_at(const struct vms_access_state *state, uint64_t address, uint64_t size)
{
    uint64_t latest = 0, end = vms_add(address, VMS_MAX(size, 1));
    for (size_t i = piece_from(state, address); i < state->pieces.count && state->pieces.items[i]->address < end; i++) {
        const struct vms_access_piece *piece = state->pieces.items[i];
        uint64_t from = VMS_MAX(address, piece->address) - piece->address, to = VMS_MIN(end - piece->address, PIECE);
        if (to - from == PIECE) {
            latest = VMS_MAX(latest, piece->latest);
            continue;
        }
        for (uint64_t cell = from / VMS_ACCESS_GRAIN; cell * VMS_ACCESS_GRAIN < to; cell++)
            latest = VMS_MAX(latest, piece->cells[cell]);
    }
    return (struct vms_access_spot){operation_of(latest), latest ? state->clock - time_of(latest) : VMS_UNKNOWN,
                                    function_of(latest), is_mapped(state, address), is_released(state, address)};
}

static uint32_t blend(uint32_t from, uint32_t to, double share)
{
    uint32_t colour = 0;
    for (unsigned shift = 0; shift < 24; shift += 8)
        colour |= (uint32_t)lround((from >> shift & 0xff) * (1 - share) + (to >> shift & 0xff) * share) << shift;
    return colour;
}

uint32_t vms_access_colour(struct vms_access_spot spot, uint64_t clock)
{
    enum { GREY = 0x52525b, DIM = 0x18181b };
    uint32_t colour = GREY;
    if (spot.operation) {
        double age = log2(1 + 255 * (double)VMS_MIN(spot.age, clock) / (double)VMS_MAX(clock, 1)) / 8;
        colour = spot.operation & VMS_ACCESS_WRITE  ? blend(0xffee33, 0x8b1010, age)
                 : spot.operation & VMS_ACCESS_READ ? blend(0x33ff66, 0x14328c, age)
                                                    : blend(0xff8ad8, 0x581c87, age);
    }
    return spot.released || (!spot.mapped && !spot.operation) ? blend(colour, DIM, 0.7) : colour;
}

const char *vms_access_name(unsigned operation)
{
    if (operation & VMS_ACCESS_WRITE)
        return operation & VMS_ACCESS_READ ? "modify" : "write";
    return operation & VMS_ACCESS_READ ? "read" : operation ? "fetch" : "untouched";
}
