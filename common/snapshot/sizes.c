#include "common/snapshot/sizes.h"

void vms_size_sums_add(struct vms_size_sums *sums, uint64_t size, const struct vms_total *blocks)
{
    if (!sums->latest || sums->rows.items[sums->latest - 1].size != size) {
        uint64_t *place = vms_map_at(&sums->row_of_size, size);
        if (!*place) {
            vms_vec_push(&sums->rows, (struct vms_size_total){.size = size});
            *place = sums->rows.count;
        }
        sums->latest = (size_t)*place;
    }
    struct vms_size_total *row = &sums->rows.items[sums->latest - 1];
    row->bytes += blocks->bytes;
    row->count += blocks->count;
    row->variance += blocks->variance;
}

static int by_size(const void *left, const void *right)
{
    const struct vms_size_total *a = left, *b = right;
    return VMS_COMPARE(a->size, b->size);
}

static int most_bytes_first(const void *left, const void *right)
{
    const struct vms_size_total *a = left, *b = right;
    return a->bytes != b->bytes ? VMS_COMPARE(b->bytes, a->bytes) : by_size(left, right);
}

static void choose_rows(struct vms_size_sums *sums, const Vms__Heap *heap, struct vms_map *kept)
{
    struct vms_size_total rest = {VMS_UNKNOWN, heap->bytes, heap->blocks, 0};
    struct vms_map before = *kept;
    *kept = (struct vms_map){0};
    vms_vec_sort(&sums->rows, most_bytes_first);
    size_t count = 0;
    VMS_EACH(row, &sums->rows) {
        uint64_t bytes_before = vms_map_get(&before, row->size);
        bool stays = bytes_before && row->bytes >= bytes_before;
        if (row->size == VMS_UNKNOWN || count >= (stays ? VMS_MOST_SIZES : VMS_LARGEST_SIZES)) {
            rest.variance += row->variance;
            continue;
        }
        *vms_map_at(kept, row->size) = row->bytes;
        rest.bytes -= VMS_MIN(rest.bytes, row->bytes);
        if (rest.count != VMS_UNKNOWN)
            rest.count -= VMS_MIN(rest.count, row->count);
        sums->rows.items[count++] = *row;
    }
    vms_map_deinit(&before);
    sums->rows.count = count;
    vms_vec_sort(&sums->rows, by_size);
    if (rest.bytes && heap->bytes != VMS_UNKNOWN)
        vms_vec_push(&sums->rows, rest);
}

void vms_size_sums_encode(struct vms_size_sums *sums, const Vms__Heap *heap, struct vms_map *kept,
                          struct vms_arena *arena, Vms__SizeTotals *out)
{
    choose_rows(sums, heap, kept);
    size_t rows = sums->rows.count;
    vms__size_totals__init(out);
    out->n_size = out->n_bytes = out->n_count = rows;
    out->size = vms_arena_alloc(arena, rows, sizeof *out->size);
    out->bytes = vms_arena_alloc(arena, rows, sizeof *out->bytes);
    out->count = vms_arena_alloc(arena, rows, sizeof *out->count);
    out->variance = vms_arena_alloc(arena, rows, sizeof *out->variance);
    for (size_t i = 0; i < rows; i++) {
        const struct vms_size_total *row = &sums->rows.items[i];
        out->size[i] = row->size;
        out->bytes[i] = row->bytes;
        out->count[i] = row->count;
        out->variance[i] = row->variance;
        if (row->variance > 0)
            out->n_variance = rows;
    }
    vms_size_sums_deinit(sums);
}

void vms_size_sums_deinit(struct vms_size_sums *sums)
{
    vms_vec_deinit(&sums->rows);
    vms_map_deinit(&sums->row_of_size);
    *sums = (struct vms_size_sums){0};
}

struct vms_size_total vms_size_total_at(const Vms__SizeTotals *totals, size_t row)
{
    double variance = totals->n_variance && totals->variance[row] > 0 ? totals->variance[row] : 0;
    return (struct vms_size_total){totals->size[row], totals->bytes[row], totals->count[row], variance};
}
