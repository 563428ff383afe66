#include "viewer/analysis/space/access_steps.h"

#include "common/base/text.h"
#include "common/snapshot/builder.h"
#include "common/snapshot/checker.h"

enum { FIRST_STEP_LENGTH = 1024, STEP_LIMIT = 512, ROW_LIMIT = 4 << 20 };

static const char clock_unit[] = "accesses";

static void step_deinit(struct vms_access_step *step)
{
    vms_vec_deinit(&step->accesses);
    vms_vec_deinit(&step->regions);
}

void vms_access_steps_deinit(struct vms_access_steps *steps)
{
    VMS_EACH(step, &steps->steps)
        step_deinit(step);
    vms_vec_deinit(&steps->steps);
    *steps = (struct vms_access_steps){0};
}

static uint64_t clock_of(const struct vms_access_steps *steps)
{
    return steps->steps.count ? steps->steps.items[steps->steps.count - 1].clock : 0;
}

static void push_step(struct vms_access_steps *steps, struct vms_access_step step)
{
    steps->rows += step.accesses.count + step.regions.count;
    vms_vec_push(&steps->steps, step);
}

bool vms_header_is_trace(const Vms__Header *header)
{
    return header && vms_text_equal(header->elapsed_unit, clock_unit);
}

static bool read_accesses(struct vms_access_reader *reader, const Vms__Accesses *columns, struct vms_error *err)
{
    const struct vms_model_process *process = reader->model.processes.items[0];
    while (reader->function_of_frame.count < process->frames.count) {
        const struct vms_model_frame *frame = &process->frames.items[reader->function_of_frame.count];
        uint32_t function =
            vms_access_state_function(reader->state, frame->function, frame->image ? frame->image->path : NULL);
        vms_vec_push(&reader->function_of_frame, function);
    }
    uint64_t address = 0;
    for (size_t i = 0; i < columns->n_address_delta; i++) {
        uint32_t size = columns->size[i], operation = columns->operation[i];
        if (!size || size > VMS_ACCESS_SIZE_LIMIT || !operation || operation >= 2 * VMS_ACCESS_FETCH)
            return vms_fail_damaged(err, "an access has an impossible size or operation");
        address += (uint64_t)columns->address_delta[i];
        uint32_t function = columns->n_frame ? reader->function_of_frame.items[columns->frame[i]] : 0;
        vms_vec_push(&reader->accesses, (struct vms_access){address, 0, function, (uint16_t)size, (uint8_t)operation});
    }
    return true;
}

static void finish_step(struct vms_access_reader *reader)
{
    const struct vms_model_process *process = reader->model.processes.items[0];
    const Vms__Header *header = reader->model.summary->header;
    uint64_t start = clock_of(reader->steps), rows = reader->accesses.count;
    bool has_clock = vms_header_is_trace(header) && header->elapsed > (double)start && header->elapsed < 0x1p53;
    struct vms_access_step step = {.clock = has_clock ? (uint64_t)header->elapsed : start + rows,
                                   .time_ns = header->time_ns,
                                   .accesses = reader->accesses,
                                   .has_regions = process->has_regions};
    for (uint64_t i = 0; i < rows; i++)
        step.accesses.items[i].time =
            step.clock - (uint64_t)((double)(step.clock - start) * (double)(rows - 1 - i) / (double)rows);
    VMS_EACH(region, &process->regions)
        vms_vec_push(&step.regions, vms_access_state_keep(reader->state, region));
    push_step(reader->steps, step);
    reader->accesses = (vms_accesses){0};
}

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_access_reader *reader = (struct vms_access_reader *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_HEADER) {
        vms_model_deinit(&reader->model);
        vms_model_init(&reader->model, NULL);
        reader->function_of_frame.count = reader->accesses.count = 0;
    }
    if (!reader->model.sink.put(&reader->model.sink, element, err))
        return false;
    if (element->kind_case == VMS__ELEMENT__KIND_ACCESSES && reader->model.processes.count == 1)
        return read_accesses(reader, element->accesses, err);
    if (element->kind_case == VMS__ELEMENT__KIND_END)
        finish_step(reader);
    return true;
}

struct vms_sink *vms_access_reader_init(struct vms_access_reader *reader, struct vms_access_steps *steps,
                                        struct vms_access_state *state)
{
    *reader = (struct vms_access_reader){.sink = {put}, .steps = steps, .state = state};
    vms_model_init(&reader->model, NULL);
    return &reader->sink;
}

void vms_access_reader_deinit(struct vms_access_reader *reader)
{
    vms_model_deinit(&reader->model);
    vms_vec_deinit(&reader->function_of_frame);
    vms_vec_deinit(&reader->accesses);
}

/* Such a list may be older than the step's accesses, and so is no sign that what it lacks was released. */
static bool repeats_regions(const struct vms_access_step *step, const struct vms_access_state *state)
{
    for (size_t i = 0; i < VMS_MIN(step->regions.count, state->regions.count); i++)
        if (step->regions.items[i] != state->regions.items[i])
            return false;
    return step->regions.count == state->regions.count;
}

void vms_access_steps_play(const struct vms_access_steps *steps, struct vms_access_state *state, size_t *played,
                           size_t count)
{
    if (count < *played) {
        vms_access_state_rewind(state);
        *played = 0;
    }
    for (; *played < VMS_MIN(count, steps->steps.count); ++*played) {
        const struct vms_access_step *step = &steps->steps.items[*played];
        vms_access_state_add(state, step->accesses.items, step->accesses.count);
        state->clock = step->clock;
        if (step->has_regions && (*played + 1 == steps->steps.count || !repeats_regions(step, state)))
            vms_access_state_set_regions(state, step->regions.items, step->regions.count);
    }
}

uint64_t vms_access_steps_next_end(const struct vms_access_steps *steps)
{
    uint64_t length = (uint64_t)FIRST_STEP_LENGTH << steps->merges;
    return (clock_of(steps) / length + 1) * length;
}

void vms_access_steps_halve(struct vms_access_steps *steps)
{
    struct vms_access_steps merged = {.merges = steps->merges + 1};
    VMS_SCOPED(vms_access_state_deinit) struct vms_access_state both = {0};
    for (size_t i = 0; i < steps->steps.count; i += 2) {
        struct vms_access_step step = steps->steps.items[i];
        if (i + 1 < steps->steps.count) {
            vms_access_state_rewind(&both);
            vms_access_state_add(&both, step.accesses.items, step.accesses.count);
            step_deinit(&step);
            step = steps->steps.items[i + 1];
            vms_access_state_add(&both, step.accesses.items, step.accesses.count);
            vms_vec_deinit(&step.accesses);
            vms_access_state_since(&both, 0, &step.accesses);
        }
        push_step(&merged, step);
    }
    vms_vec_deinit(&steps->steps);
    *steps = merged;
}

void vms_access_steps_close(struct vms_access_steps *steps, const struct vms_access_state *state, uint64_t time_ns)
{
    struct vms_access_step step = {.clock = state->clock, .time_ns = time_ns, .has_regions = state->regions.count > 0};
    vms_access_state_since(state, clock_of(steps), &step.accesses);
    VMS_EACH(region, &state->regions)
        vms_vec_push(&step.regions, *region);
    push_step(steps, step);
    /* Only an even number, so that all stay the same length. */
    if (steps->steps.count % 2 == 0 && (steps->steps.count >= STEP_LIMIT || steps->rows > ROW_LIMIT))
        vms_access_steps_halve(steps);
}

static void write_region(struct vms_builder *builder, const struct vms_model_region *from)
{
    Vms__Region region = VMS__REGION__INIT;
    VMS_SET(&region, start, from->start);
    VMS_SET(&region, size, from->size);
    VMS_SET(&region, category, from->category);
    region.type = vms_borrow(from->type);
    region.protection = vms_borrow(from->protection);
    region.sharing = vms_borrow(from->sharing);
    region.detail = vms_borrow(from->detail);
    vms_builder_region(builder, &region);
}

static uint32_t write_frame(struct vms_builder *builder, struct vms_access_function function)
{
    Vms__Image image = VMS__IMAGE__INIT;
    Vms__Frame frame = VMS__FRAME__INIT;
    image.path = vms_borrow(function.image);
    frame.function = vms_borrow(function.name);
    if (function.image)
        VMS_SET(&frame, image, vms_builder_image(builder, &image));
    return vms_builder_frame(builder, &frame);
}

static bool write_accesses(struct vms_builder *builder, const vms_accesses *accesses,
                           const struct vms_access_state *state, struct vms_sink *out, struct vms_error *err)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map frame_of_function = {0};
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    for (size_t next = 0; next < accesses->count; vms_arena_reset(&arena)) {
        Vms__Accesses columns = VMS__ACCESSES__INIT;
        for (uint64_t address = 0; next < accesses->count && columns.n_size < VMS_COLUMN_ROWS; next++) {
            const struct vms_access *access = &accesses->items[next];
            uint64_t *frame = vms_map_at(&frame_of_function, access->function);
            if (!*frame && access->function)
                *frame = write_frame(builder, vms_access_function_of(state, access->function));
            VMS_APPEND(&arena, &columns, address_delta, (int64_t)(access->address - address));
            VMS_APPEND(&arena, &columns, size, access->size);
            VMS_APPEND(&arena, &columns, operation, access->operation);
            VMS_APPEND(&arena, &columns, frame, (uint32_t)*frame);
            address = access->address;
        }
        Vms__Element element = VMS__ELEMENT__INIT;
        element.kind_case = VMS__ELEMENT__KIND_ACCESSES;
        element.accesses = &columns;
        if (!vms_builder_check(builder, err) || !out->put(out, &element, err))
            return false;
    }
    return true;
}

bool vms_access_steps_write(const struct vms_access_steps *steps, const struct vms_access_state *state,
                            const struct vms_trace_subject *subject, struct vms_sink *out, struct vms_error *err)
{
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(out);
    VMS_AUTO_FREE char *why = vms_format("each step of %s accesses keeps only the last one to each address",
                                         vms_count_label((uint64_t)FIRST_STEP_LENGTH << steps->merges).text);
    VMS_EACH(step, &steps->steps) {
        Vms__Header header = *subject->header;
        VMS_SET_KNOWN(&header, time_ns, step->time_ns);
        VMS_SET(&header, elapsed, (double)step->clock);
        header.elapsed_unit = vms_borrow(clock_unit);
        vms_builder_header(builder, &header);
        vms_builder_process(builder, subject->process);
        vms_builder_missing(builder, "earlier accesses", why, "trace a shorter run for finer steps");
        for (size_t i = 0; i < subject->missing_count; i++)
            vms_builder_missing(builder, subject->missing[i]->what, subject->missing[i]->why,
                                subject->missing[i]->hint);
        if (step->has_regions)
            vms_builder_region_source(builder, subject->region_source);
        VMS_EACH(region, &step->regions)
            write_region(builder, *region);
        if (!write_accesses(builder, &step->accesses, state, out, err) || !vms_builder_end(builder, err))
            return false;
    }
    return true;
}
