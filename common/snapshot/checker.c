#include "common/snapshot/checker.h"

#include "common/snapshot/block.h"

bool vms_fail_damaged(struct vms_error *err, const char *what)
{
    return vms_fail(err, VMS_ERR_INVALID, "download or take it again", "the snapshot is damaged: %s", what);
}

static bool is_next_key(uint32_t key, uint32_t *defined)
{
    return key && key == ++*defined;
}

/* An optional column of keys. */
static bool keys_are_defined(const uint32_t *keys, size_t count, size_t rows, uint32_t defined)
{
    uint32_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = VMS_MAX(highest, keys[i]);
    return (!count || count == rows) && highest <= defined;
}

static bool stacks_are_valid(struct vms_checker *checker, const Vms__Stacks *stacks)
{
    struct vms_process_keys *defined = &checker->defined;
    size_t rows = stacks->n_frame_count;
    bool continues = defined->stack_may_continue && stacks->first_key == defined->stacks;
    if (!rows || stacks->n_caller_distance != rows || rows > UINT32_MAX - defined->stacks ||
        (!continues && stacks->first_key != defined->stacks + 1))
        return false;
    uint64_t frames = 0;
    for (size_t row = 0; row < rows; row++) {
        frames += stacks->frame_count[row];
        if (stacks->caller_distance[row] >= stacks->first_key + row)
            return false;
    }
    for (size_t i = 0; i < stacks->n_frames; i++)
        if (!stacks->frames[i] || stacks->frames[i] > defined->frames)
            return false;
    checker->counts.stacks += rows - continues;
    defined->stacks += (uint32_t)(rows - continues);
    defined->stack_may_continue = !stacks->caller_distance[rows - 1];
    return frames == stacks->n_frames;
}

/* NULL if the unit is no key. */
static const uint32_t *highest_key(const struct vms_process_keys *defined, enum vms_block_unit unit)
{
    switch (unit) {
    case VMS_UNIT_STACK_KEY:
        return &defined->stacks;
    case VMS_UNIT_THREAD_KEY:
        return &defined->threads;
    case VMS_UNIT_CLASS_KEY:
        return &defined->classes;
    default:
        return NULL;
    }
}

static bool blocks_are_valid(struct vms_checker *checker, const Vms__Blocks *blocks)
{
    size_t rows = blocks->n_size;
    checker->counts.blocks += rows;
    VMS_EACH_BLOCK_COLUMN(column) {
        size_t length = vms_column_length(column, blocks);
        const uint32_t *highest = highest_key(&checker->defined, column->unit);
        if ((length != rows && (length || column->required)) ||
            (highest && !keys_are_defined(vms_column_values(column, blocks), length, rows, *highest)))
            return false;
    }
    return true;
}

static bool totals_are_valid(const struct vms_process_keys *defined, const Vms__Totals *totals)
{
    size_t rows = totals->n_bytes;
    uint64_t stack = 0;
    for (size_t i = 0; i < totals->n_stack_delta; i++) {
        stack += (uint64_t)totals->stack_delta[i];
        if (stack > defined->stacks)
            return false;
    }
    return (!totals->n_count || totals->n_count == rows) && (!totals->n_stack_delta || totals->n_stack_delta == rows) &&
           (!totals->n_mean_age || totals->n_mean_age == rows) && (!totals->n_leak || totals->n_leak == rows) &&
           (!totals->n_variance || totals->n_variance == rows) &&
           keys_are_defined(totals->thread, totals->n_thread, rows, defined->threads) &&
           keys_are_defined(totals->block_class, totals->n_block_class, rows, defined->classes);
}

static bool size_totals_are_valid(struct vms_process_keys *defined, const Vms__SizeTotals *totals)
{
    size_t rows = totals->n_size;
    for (size_t i = 1; i < rows; i++)
        if (totals->size[i] <= totals->size[i - 1])
            return false;
    return !defined->size_totals++ && totals->n_bytes == rows && totals->n_count == rows &&
           (!totals->n_variance || totals->n_variance == rows);
}

static bool contents_are_valid(struct vms_checker *checker, const Vms__Contents *contents)
{
    struct vms_process_keys *defined = &checker->defined;
    if (contents->offset &&
        (contents->address != defined->contents_address || contents->offset != defined->contents_end))
        return false;
    defined->contents_address = contents->address;
    defined->contents_end = contents->offset + contents->data.len;
    checker->counts.content_bytes += contents->data.len;
    return true;
}

static bool accesses_are_valid(const struct vms_process_keys *defined, const Vms__Accesses *accesses)
{
    size_t rows = accesses->n_address_delta;
    return accesses->n_size == rows && accesses->n_operation == rows &&
           keys_are_defined(accesses->frame, accesses->n_frame, rows, defined->frames);
}

static bool is_valid_in_process(struct vms_checker *checker, const Vms__Element *element)
{
    struct vms_process_keys *defined = &checker->defined;
    switch (element->kind_case) {
    case VMS__ELEMENT__KIND_REGION:
        checker->counts.regions++;
        return true;
    case VMS__ELEMENT__KIND_REGION_TOTAL:
        return element->region_total->sum != NULL;
    case VMS__ELEMENT__KIND_IMAGE:
        return is_next_key(element->image->key, &defined->images);
    case VMS__ELEMENT__KIND_FRAME:
        return is_next_key(element->frame->key, &defined->frames) && element->frame->image <= defined->images;
    case VMS__ELEMENT__KIND_THREAD:
        return is_next_key(element->thread->key, &defined->threads);
    case VMS__ELEMENT__KIND_BLOCK_CLASS:
        return is_next_key(element->block_class->key, &defined->classes);
    case VMS__ELEMENT__KIND_STACKS:
        return stacks_are_valid(checker, element->stacks);
    case VMS__ELEMENT__KIND_BLOCKS:
        defined->stack_may_continue = false;
        return blocks_are_valid(checker, element->blocks);
    case VMS__ELEMENT__KIND_TOTALS:
        defined->stack_may_continue = false;
        return totals_are_valid(defined, element->totals);
    case VMS__ELEMENT__KIND_SIZE_TOTALS:
        return size_totals_are_valid(defined, element->size_totals);
    case VMS__ELEMENT__KIND_CONTENTS:
        return contents_are_valid(checker, element->contents);
    case VMS__ELEMENT__KIND_ACCESSES:
        return accesses_are_valid(defined, element->accesses);
    default:
        return true;
    }
}

static bool check_header(struct vms_checker *checker, const Vms__Header *header, struct vms_error *err)
{
    if (checker->in_snapshot)
        return vms_fail_damaged(err, "it has no end mark");
    if (header->n_required_features)
        return vms_fail(err, VMS_ERR_UNSUPPORTED, "open it with a newer vmsnap",
                        "the snapshot needs the feature \"%s\", which this version lacks",
                        header->required_features[0]);
    *checker = (struct vms_checker){.parts = checker->parts, .in_snapshot = true};
    return true;
}

static bool check_end(struct vms_checker *checker, const Vms__End *end, struct vms_error *err)
{
    const struct vms_stream_counts *seen = &checker->counts;
    checker->in_snapshot = false;
    if (!seen->processes || end->processes != seen->processes || end->regions != seen->regions ||
        end->stacks != seen->stacks ||
        (vms_parts_include(checker->parts, VMS_PART_BLOCKS) && end->blocks != seen->blocks) ||
        (vms_parts_include(checker->parts, VMS_PART_CONTENTS) && end->content_bytes != seen->content_bytes))
        return vms_fail_damaged(err, "the counts in its end mark differ from what came");
    return true;
}

bool vms_checker_check(struct vms_checker *checker, const Vms__Element *element, struct vms_error *err)
{
    if (element->kind_case == VMS__ELEMENT__KIND_HEADER)
        return check_header(checker, element->header, err);
    if (!checker->in_snapshot)
        return vms_fail_damaged(err, "it does not start with a header");
    if (element->kind_case == VMS__ELEMENT__KIND_END)
        return check_end(checker, element->end, err);
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS) {
        checker->counts.processes++;
        checker->defined = (struct vms_process_keys){0};
    }
    if (!checker->counts.processes)
        return vms_fail_damaged(err, "an element comes before its process");
    if (is_valid_in_process(checker, element))
        return true;
    const char *kind = protobuf_c_message_descriptor_get_field(&vms__element__descriptor, element->kind_case)->name;
    VMS_AUTO_FREE char *what = vms_format("its \"%s\" element is inconsistent", kind);
    return vms_fail_damaged(err, what);
}
