#include "common/base/spans.h"

#include "common/base/memory.h"

void vms_spans_add(vms_spans *spans, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    if (spans->count && spans->items[spans->count - 1].end == start)
        spans->items[spans->count - 1].end = end;
    else
        vms_vec_push(spans, (struct vms_address_span){start, end});
}

int vms_span_compare(const void *first, const void *second)
{
    const struct vms_address_span *a = first, *b = second;
    return VMS_COMPARE(a->start, b->start);
}

void vms_spans_tidy(vms_spans *spans)
{
    vms_vec_sort(spans, vms_span_compare);
    size_t kept = 0;
    VMS_EACH(span, spans) {
        if (kept && span->start <= spans->items[kept - 1].end)
            spans->items[kept - 1].end = VMS_MAX(spans->items[kept - 1].end, span->end);
        else if (span->start < span->end)
            spans->items[kept++] = *span;
    }
    spans->count = kept;
}

void vms_spans_remove(vms_spans *spans, const vms_spans *removed)
{
    vms_spans rest = {0};
    VMS_EACH(span, spans) {
        uint64_t start = span->start;
        for (size_t i = vms_spans_seek(removed, start); i < removed->count && removed->items[i].start < span->end;
             i++) {
            vms_spans_add(&rest, start, removed->items[i].start);
            start = VMS_MAX(start, removed->items[i].end);
        }
        vms_spans_add(&rest, start, span->end);
    }
    vms_vec_deinit(spans);
    *spans = rest;
}

size_t vms_spans_seek(const vms_spans *spans, uint64_t address)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
