#include "agent/capture/darwin/compact_unwind.h"

enum { VERSION = 1, REGULAR_PAGE = 2, COMPRESSED_PAGE = 3, OFFSET_BITS = 24 };

struct header {
    uint32_t version, encodings, encoding_count, personalities, personality_count, index, index_count;
};

struct index_row {
    uint32_t function, page, exception_tables;
};

struct page {
    uint32_t kind;
    uint16_t rows, row_count;
    uint16_t encodings, encoding_count; /* only if compressed */
};

/* Ascending rows, each of which starts with a function's offset in the bits of `mask`. */
struct rows {
    uint64_t start;
    uint32_t count, size, mask;
};

/* The place of the last row that starts at or before the offset, or 0. */
static uint64_t find_row(const struct vms_reader *table, struct rows rows, uint32_t offset)
{
    uint32_t low = 0, high = rows.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2, word;
        if (!vms_reader_read(table, rows.start + (uint64_t)middle * rows.size, &word, sizeof word))
            return 0;
        if ((word & rows.mask) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rows.start + (uint64_t)(low - 1) * rows.size : 0;
}

static bool find_in_page(const struct vms_reader *table, const struct header *header, const struct index_row *index,
                         uint32_t offset, uint32_t *encoding)
{
    struct page page;
    uint32_t word;
    if (!vms_reader_read(table, index->page, &page, sizeof page))
        return false;
    uint64_t start = (uint64_t)index->page + page.rows;
    if (page.kind == REGULAR_PAGE) {
        uint64_t row = find_row(table, (struct rows){start, page.row_count, 2 * sizeof word, UINT32_MAX}, offset);
        return row && vms_reader_read(table, row + sizeof word, encoding, sizeof *encoding);
    }
    struct rows rows = {start, page.row_count, sizeof word, (1U << OFFSET_BITS) - 1};
    uint64_t row = page.kind == COMPRESSED_PAGE ? find_row(table, rows, offset - index->function) : 0;
    if (!row || !vms_reader_read(table, row, &word, sizeof word))
        return false;
    uint32_t number = word >> OFFSET_BITS; /* among the table's encodings, and then the page's own */
    uint64_t place = number < header->encoding_count
                         ? header->encodings + number * sizeof word
                         : (uint64_t)index->page + page.encodings + (number - header->encoding_count) * sizeof word;
    return vms_reader_read(table, place, encoding, sizeof *encoding);
}

bool vms_compact_unwind_find(const struct vms_reader *table, uint32_t offset, uint32_t *encoding)
{
    struct header header;
    struct index_row index = {0};
    if (!vms_reader_read(table, 0, &header, sizeof header) || header.version != VERSION)
        return false;
    uint64_t row = find_row(table, (struct rows){header.index, header.index_count, sizeof index, UINT32_MAX}, offset);
    if (row && !vms_reader_read(table, row, &index, sizeof index))
        return false;
    *encoding = 0;
    return !index.page || find_in_page(table, &header, &index, offset, encoding); /* the last row has no page */
}
