#include "common/apple/reader.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/symbols/rust_names.h"

bool vms_apple_unreadable(struct vms_apple_reader *reader, const char *what)
{
    if (!reader->lines->unterminated)
        return vms_fail(reader->err, VMS_ERR_INVALID,
                        "mend or delete the line, or save the tool's output again by redirecting it to a file",
                        "cannot read this %s of %s's output", what, reader->report->parser->name);
    reader->report->facts.cut_off = true;
    return vms_apple_skip(reader);
}

bool vms_apple_skip(struct vms_apple_reader *reader)
{
    if (!reader->skipped_lines++)
        reader->skipped_line = reader->lines->number;
    return true;
}

bool vms_apple_fail_overflow(struct vms_apple_reader *reader)
{
    return vms_fail(reader->err, VMS_ERR_INVALID, "the file is damaged: save the tool's output again",
                    "the figures add up to more than 64 bits can hold");
}

bool vms_apple_add(struct vms_apple_reader *reader, struct vms_apple_amount *sum, struct vms_apple_amount more)
{
    sum->count = vms_add(sum->count, more.count);
    sum->bytes = vms_add(sum->bytes, more.bytes);
    return (sum->count != VMS_UNKNOWN && sum->bytes != VMS_UNKNOWN) || vms_apple_fail_overflow(reader);
}

struct vms_apple_amount vms_apple_minus(struct vms_apple_amount whole, struct vms_apple_amount part)
{
    return (struct vms_apple_amount){whole.count - VMS_MIN(whole.count, part.count),
                                     whole.bytes - VMS_MIN(whole.bytes, part.bytes)};
}

void vms_apple_missing(struct vms_apple_reader *reader, const char *what, const char *hint, const char *why_format, ...)
{
    char why[sizeof reader->err->message];
    va_list arguments;
    va_start(arguments, why_format);
    vsnprintf(why, sizeof why, why_format, arguments);
    va_end(arguments);
    vms_builder_missing(reader->builder, what, why, hint);
}

uint32_t vms_apple_class(struct vms_apple_reader *reader, char *name)
{
    return vms_builder_class(reader->builder, vms_rust_name_finish(vms_drop_addresses(name)));
}

static bool count_in(struct vms_apple_reader *reader, Vms__BlockKind kind, uint64_t count, uint64_t bytes)
{
    return vms_apple_add(reader, kind == VMS__BLOCK_KIND__MAPPING ? &reader->mappings : &reader->heap,
                         (struct vms_apple_amount){count, bytes});
}

static bool is_collecting_marks(const struct vms_apple_reader *reader)
{
    return reader->marks && reader->report->parser->tool == VMS_APPLE_LEAKS;
}

static void collect_mark(struct vms_apple_marks *marks, const struct vms_block *leak)
{
    vms_vec_push(&marks->leaks, *leak);
    *vms_map_at(&marks->index_by_address, leak->address) = marks->leaks.count;
}

static void apply_mark(struct vms_apple_marks *marks, struct vms_block *block)
{
    uint64_t index = vms_map_get(&marks->index_by_address, block->address);
    block->leak = VMS__LEAK_STATE__REACHABLE;
    if (!index)
        return;
    const struct vms_block *leak = &marks->leaks.items[index - 1];
    block->leak = leak->leak;
    block->stack = leak->stack;
    block->thread = leak->thread;
    marks->used++;
}

bool vms_apple_write_block(struct vms_apple_reader *reader, const struct vms_block *block)
{
    if (vms_add(block->address, block->size) == VMS_UNKNOWN)
        return vms_apple_fail_overflow(reader);
    if (is_collecting_marks(reader)) {
        collect_mark(reader->marks, block);
    } else {
        struct vms_block marked = *block;
        if (reader->marks)
            apply_mark(reader->marks, &marked);
        vms_builder_block(reader->builder, &marked);
    }
    return count_in(reader, block->kind, 1, block->size);
}

bool vms_apple_write_total(struct vms_apple_reader *reader, const struct vms_total *total)
{
    if (reader->marks)
        reader->marks->has_unlisted |= total->count && total->leak != VMS__LEAK_STATE__REACHABLE;
    else if (total->count || total->bytes)
        vms_builder_total(reader->builder, total);
    return count_in(reader, total->kind, total->count, total->bytes);
}

bool vms_apple_write_rest(struct vms_apple_reader *reader, struct vms_apple_amount stated, Vms__LeakState leak)
{
    struct vms_apple_amount rest = vms_apple_minus(stated, reader->heap);
    /* Bytes without blocks are the rounding of the stated size. */
    return !rest.count ||
           vms_apple_write_total(reader, &(struct vms_total){.bytes = rest.bytes, .count = rest.count, .leak = leak});
}

bool vms_apple_reconcile(struct vms_apple_reader *reader, struct vms_apple_amount stated, Vms__LeakState leak)
{
    struct vms_apple_amount rows = reader->heap;
    bool fewer = rows.count < stated.count && rows.bytes <= stated.bytes;
    if (rows.count != stated.count || rows.bytes != stated.bytes)
        vms_apple_missing(reader, fewer ? "rows" : "exact sizes", "save the tool's whole output, unedited",
                          "the rows add up to %s blocks and %s bytes, but %s states %s and %s%s",
                          vms_count_label(rows.count).text, vms_count_label(rows.bytes).text,
                          reader->report->parser->name, vms_count_label(stated.count).text,
                          vms_count_label(stated.bytes).text, fewer ? "; the rest has no class or stack" : "");
    return vms_apple_write_rest(reader, stated, leak);
}

void vms_apple_write_heap(struct vms_apple_reader *reader)
{
    const struct vms_apple_zones *zones = &reader->report->unexamined;
    if (*zones->names)
        vms_apple_missing(reader, "zones", VMS_APPLE_ZONES_HINT,
                          "the blocks of zones that Apple's tools cannot examine are left out: %s (%s)", zones->names,
                          *zones->reason ? zones->reason : "they give no reason");
    Vms__Heap heap = VMS__HEAP__INIT;
    heap.source = vms_borrow(reader->marks ? "leaks" : reader->report->parser->name);
    VMS_SET(&heap, blocks, reader->heap.count);
    VMS_SET(&heap, bytes, reader->heap.bytes);
    if (reader->mappings.count)
        VMS_SET(&heap, mapping_bytes, reader->mappings.bytes);
    vms_builder_heap(reader->builder, &heap);
}
