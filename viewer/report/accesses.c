#include "viewer/report/accesses.h"

#include "common/base/text.h"
#include "viewer/trace/saved.h"

enum { FEWEST_STEPS = 8 };

/* Without an operation, it is a range that was released at `time` and is mapped afresh `delay` later. */
struct row {
    uint64_t address, size, time, delay;
    uint32_t function;
    uint8_t operation;
};

typedef VMS_VEC(struct row) rows;

static int by_address(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->address != b->address ? VMS_COMPARE(a->address, b->address) : VMS_COMPARE(a->time, b->time);
}

/* Call it before the step is played. */
static void add_reuses(const struct vms_access_state *state, const struct vms_access_step *step, rows *out)
{
    VMS_EACH(range, &state->released) {
        VMS_EACH(region, &step->regions) {
            uint64_t from = VMS_MAX(range->start, (*region)->start);
            uint64_t to = VMS_MIN(range->end, vms_add((*region)->start, (*region)->size));
            if (from < to)
                vms_vec_push(out, (struct row){from, to - from, range->time, step->clock - range->time, 0, 0});
        }
    }
}

static void add_touched(struct vms_report_space *space, const struct vms_access_state *state)
{
    VMS_SCOPED(vms_address_map_deinit) struct vms_address_map touched = {0};
    vms_access_state_map(state, &touched);
    VMS_EACH(span, &touched.spans)
        span->region = NULL; /* it would not outlive the state */
    vms_address_map_add(&space->occupied, touched.spans.items, touched.spans.count);
}

bool vms_report_add_accesses(struct vms_report_space *space, struct vms_series *series, size_t most_rows,
                             struct vms_pack *pack, json_t *manifest, size_t *merged_to, struct vms_error *err)
{
    VMS_SCOPED(vms_access_steps_deinit) struct vms_access_steps steps = {0};
    VMS_SCOPED(vms_access_state_deinit) struct vms_access_state state = {0};
    if (!vms_trace_load(series, &steps, &state, err))
        return false;
    for (*merged_to = 0; steps.rows > most_rows && steps.steps.count > FEWEST_STEPS; *merged_to = steps.steps.count)
        vms_access_steps_halve(&steps);

    VMS_AUTO_VEC rows all = {0};
    for (size_t played = 0; played < steps.steps.count;) {
        const struct vms_access_step *step = &steps.steps.items[played];
        add_reuses(&state, step, &all);
        VMS_EACH(access, &step->accesses)
            vms_vec_push(&all, (struct row){access->address, access->size, access->time, 0, access->function,
                                            access->operation});
        vms_access_steps_play(&steps, &state, &played, played + 1);
    }
    add_touched(space, &state);
    vms_vec_sort(&all, by_address);

    struct vms_pack_table table = {.names = {"+start", "size", "+time", "delay", "operation", "function"}};
    VMS_EACH(row, &all)
        VMS_PACK_ROW(&table, row->address, row->size, row->time, row->delay, row->operation, row->function);
    vms_pack_add(pack, &table, manifest, "accesses");
    struct vms_pack_table functions = {.names = {"name", "image"}};
    for (uint32_t i = 0; i <= state.functions.count; i++) {
        struct vms_access_function function = vms_access_function_of(&state, i);
        VMS_PACK_ROW(&functions, vms_pack_text(pack, function.name),
                     vms_pack_text(pack, function.image ? vms_basename(function.image) : NULL));
    }
    vms_pack_add(pack, &functions, manifest, "functions");
    return true;
}
