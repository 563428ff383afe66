#include "viewer/export/pprof.h"

#include "common/base/text.h"
#include "viewer/export/amounts.h"
#include "viewer/export/exporter.h"
#include "viewer/export/pprof_stream.h"
#include "viewer/model/call_site.h"
#include "viewer/model/leaks.h"
#include "viewer/output/labels.h"

/* Field numbers of pprof's profile.proto. */
enum {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    TIME_NANOS = 9,
    PERIOD_TYPE = 11,
    PERIOD,
    COMMENT,
    DEFAULT_TYPE
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum column { OBJECTS, SPACE, MAPPED, CPU_SAMPLES, COLUMN_COUNT };

struct value_type {
    const char *name, *unit;
};

/* Profiling servers know a live heap by the first two, and by its period type. */
static const struct value_type column_types[COLUMN_COUNT] = {
    {"inuse_objects", "count"}, {"inuse_space", "bytes"}, {"mapped", "bytes"}, {"samples", "count"}};
static const struct value_type heap_period = {"space", "bytes"};

struct process_state {
    uint32_t *location_of_node;                 /* 0 until it is needed */
    struct vms_map tagged_bytes, tagged_counts; /* by key_of */
};

struct pprof {
    struct vms_block_pass pass;
    struct vms_pprof_stream stream;
    bool has_column[COLUMN_COUNT], is_unknown[COLUMN_COUNT];
    struct process_state *processes;
    struct vms_map mapping_of_image;
    struct vms_interner functions, locations; /* by their encoding without an id */
    uint64_t mapping_count, tagged_blocks;
    struct vms_buffer sample, definition, inner, text;
};

static uint64_t text_index(struct pprof *pprof, const char *text)
{
    return vms_pprof_text(&pprof->stream, text);
}

static uint64_t take_text(struct pprof *pprof)
{
    uint64_t index = text_index(pprof, vms_buffer_text(&pprof->text));
    pprof->text.size = 0;
    return index;
}

static void write_type(struct pprof *pprof, unsigned field, struct value_type type)
{
    vms_pb_number(&pprof->inner, TYPE_NAME, text_index(pprof, type.name));
    vms_pb_number(&pprof->inner, TYPE_UNIT, text_index(pprof, type.unit));
    vms_pprof_put(&pprof->stream, field, &pprof->inner);
}

static void write_number(struct pprof *pprof, unsigned field, uint64_t value)
{
    vms_pb_number(&pprof->stream.plain, field, value);
}

/* A value cannot be unknown in pprof, but it prints comments above each report. */
static void mark_unknown(struct pprof *pprof, enum column column, const char *why)
{
    pprof->is_unknown[column] = true;
    vms_buffer_printf(&pprof->text, "%s is unknown, not 0: %s", column_types[column].name, why);
    write_number(pprof, COMMENT, take_text(pprof));
}

static void describe_heap(struct pprof *pprof, struct vms_amount_sums sums)
{
    const struct vms_model *model = pprof->pass.model;
    write_number(pprof, DEFAULT_TYPE, text_index(pprof, column_types[SPACE].name));
    write_type(pprof, PERIOD_TYPE, heap_period);
    bool is_sampled = vms_describe_sampling(model, &pprof->text);
    if (is_sampled)
        write_number(pprof, COMMENT, take_text(pprof));
    write_number(pprof, PERIOD, is_sampled ? model->summary->heap->sample_interval : 1);
    if (sums.heap_blocks == VMS_UNKNOWN)
        mark_unknown(pprof, OBJECTS, "the snapshot's source does not count every block");
    if (!sums.mapping_bytes && model->summary->heap->mapping_bytes != 0)
        mark_unknown(pprof, MAPPED, "only the recorder sees who makes raw mappings");
}

/* pprof compares only profiles with the same types, so every heap has the same columns. */
static void write_header(struct pprof *pprof, uint64_t served_ns)
{
    const struct vms_model *model = pprof->pass.model;
    struct vms_amount_sums sums = vms_amount_sums(model);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        pprof->has_column[column] = column == CPU_SAMPLES ? sums.cpu_samples != 0 : sums.has_heap;
        if (pprof->has_column[column])
            write_type(pprof, SAMPLE_TYPE, column_types[column]);
    }
    uint64_t taken_ns = model->summary->header->time_ns;
    write_number(pprof, TIME_NANOS, served_ns ? served_ns : taken_ns);
    if (served_ns) {
        vms_buffer_printf(&pprof->text, "taken at %s", vms_time_label(taken_ns).text);
        write_number(pprof, COMMENT, take_text(pprof));
    }
    if (sums.has_heap)
        describe_heap(pprof, sums);
    for (size_t i = 0; i < model->summary->n_missing; i++) {
        const Vms__Missing *missing = model->summary->missing[i];
        vms_buffer_printf(&pprof->text, "missing %s: %s", vms_or(missing->what, "?"), vms_or(missing->why, "?"));
        write_number(pprof, COMMENT, take_text(pprof));
    }
}

/* Each claims to have its functions, or pprof would name frames from whatever is at that path now. */
static void write_mapping(struct pprof *pprof, const struct vms_model_image *image)
{
    struct vms_buffer *mapping = &pprof->definition;
    *vms_map_at(&pprof->mapping_of_image, (uintptr_t)image) = ++pprof->mapping_count;
    vms_pb_number(mapping, MAPPING_ID, pprof->mapping_count);
    vms_pb_number(mapping, MAPPING_START, image->address);
    vms_pb_number(mapping, MAPPING_LIMIT, vms_add(image->address, image->size));
    vms_pb_number(mapping, MAPPING_OFFSET, image->file_offset);
    vms_pb_number(mapping, MAPPING_FILE, text_index(pprof, image->path));
    vms_pb_number(mapping, MAPPING_BUILD_ID, text_index(pprof, image->build_id));
    vms_pb_number(mapping, MAPPING_HAS_FUNCTIONS, true);
    vms_pprof_put(&pprof->stream, MAPPING, mapping);
}

/* pprof takes the first for the program. */
static void write_mappings(struct pprof *pprof, const struct vms_model_process *process)
{
    for (int is_library = 0; is_library < 2; is_library++)
        for (size_t key = 1; key < process->images.count; key++)
            if (vms_text_equal(process->images.items[key]->path, process->info->path) != is_library)
                write_mapping(pprof, process->images.items[key]);
}

/* Writes the message unless an equal one has been, and empties it. Functions and locations both have the id first. */
static uint32_t define(struct pprof *pprof, struct vms_interner *known, unsigned field, struct vms_buffer *message)
{
    bool added;
    uint32_t id = vms_intern(known, vms_buffer_text(message), message->size, &added);
    if (added) {
        vms_pb_number(message, field == FUNCTION ? FUNCTION_ID : LOCATION_ID, id);
        vms_pprof_put(&pprof->stream, field, message);
    }
    message->size = 0;
    return id;
}

/* Adds a line to the location being defined. The function's name is in `text`. */
static void add_line(struct pprof *pprof, const char *file, uint32_t line)
{
    vms_pb_number(&pprof->inner, FUNCTION_NAME, take_text(pprof));
    vms_pb_number(&pprof->inner, FUNCTION_FILE, text_index(pprof, file));
    uint32_t function = define(pprof, &pprof->functions, FUNCTION, &pprof->inner);
    vms_pb_number(&pprof->inner, LINE_FUNCTION, function);
    vms_pb_number(&pprof->inner, LINE_NUMBER, line);
    vms_pb_nest(&pprof->definition, LOCATION_LINE, &pprof->inner);
}

/* A location is a frame with those that it was inlined into. */
static uint32_t node_after_location(const struct vms_model_process *process, uint32_t node)
{
    while (vms_node_frame(process, node)->inlined)
        node = vms_node_caller(process, node);
    return vms_node_caller(process, node);
}

static uint32_t location_at(struct pprof *pprof, const struct vms_model_process *process, uint32_t first)
{
    uint32_t *location = &pprof->processes[process->index].location_of_node[first];
    if (*location)
        return *location;
    const struct vms_model_frame *frame = vms_node_frame(process, first);
    vms_pb_number(&pprof->definition, LOCATION_MAPPING, vms_map_get(&pprof->mapping_of_image, (uintptr_t)frame->image));
    vms_pb_number(&pprof->definition, LOCATION_ADDRESS, frame->address);
    for (uint32_t node = first, end = node_after_location(process, first); node != end;
         node = vms_node_caller(process, node)) {
        frame = vms_node_frame(process, node);
        vms_frame_name(frame, &pprof->text);
        add_line(pprof, frame->file, frame->line);
    }
    return *location = define(pprof, &pprof->locations, LOCATION, &pprof->definition);
}

static void add_locations(struct pprof *pprof, const struct vms_model_process *process, const struct vms_total *amount)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer ids = {0};
    uint32_t leaf = process->leaf_of_stack.items[amount->stack];
    for (uint32_t node = leaf; node; node = node_after_location(process, node))
        vms_pb_varint(&ids, location_at(pprof, process, node));
    if (!leaf) {
        vms_stackless_name(process, amount->block_class, &pprof->text);
        add_line(pprof, NULL, 0);
        vms_pb_varint(&ids, define(pprof, &pprof->locations, LOCATION, &pprof->definition));
    }
    vms_pb_nest(&pprof->sample, SAMPLE_LOCATIONS, &ids);
}

static void add_text_label(struct pprof *pprof, const char *key, uint64_t text)
{
    if (!text)
        return;
    vms_pb_number(&pprof->inner, LABEL_KEY, text_index(pprof, key));
    vms_pb_number(&pprof->inner, LABEL_TEXT, text);
    vms_pb_nest(&pprof->sample, SAMPLE_LABEL, &pprof->inner);
}

static void add_number_label(struct pprof *pprof, const char *key, uint64_t number, const char *unit)
{
    vms_pb_number(&pprof->inner, LABEL_KEY, text_index(pprof, key));
    vms_pb_number(&pprof->inner, LABEL_NUMBER, number);
    vms_pb_number(&pprof->inner, LABEL_UNIT, text_index(pprof, unit));
    vms_pb_nest(&pprof->sample, SAMPLE_LABEL, &pprof->inner);
}

/* Completes the sample, which may have labels already. */
static void write_sample(struct pprof *pprof, const struct vms_model_process *process, const struct vms_total *amount)
{
    uint64_t values[COLUMN_COUNT] = {0};
    if (amount->kind == VMS__BLOCK_KIND__MALLOC) {
        values[OBJECTS] = amount->count;
        values[SPACE] = amount->bytes;
    } else if (amount->kind == VMS__BLOCK_KIND__MAPPING) {
        values[MAPPED] = amount->bytes;
    } else if (amount->count != VMS_UNKNOWN) {
        values[CPU_SAMPLES] = amount->count;
    }
    add_locations(pprof, process, amount);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (pprof->has_column[column])
            vms_pb_varint(&pprof->inner, pprof->is_unknown[column] ? 0 : values[column]);
    vms_pb_nest(&pprof->sample, SAMPLE_VALUES, &pprof->inner);

    add_text_label(pprof, "class", text_index(pprof, process->classes.items[amount->block_class]));
    add_text_label(pprof, "leak", text_index(pprof, vms_leak_state_name(amount->leak)));
    if (amount->thread) {
        const struct vms_model_thread *thread = &process->threads.items[amount->thread];
        vms_name_with_id(thread->name, thread->id, &pprof->text);
        add_text_label(pprof, "thread", take_text(pprof));
    }
    if (pprof->pass.model->processes.count > 1) {
        vms_name_with_id(process->info->name, process->info->pid, &pprof->text);
        add_text_label(pprof, "process", take_text(pprof));
    }
    vms_pprof_put(&pprof->stream, SAMPLE, &pprof->sample);
}

static uint64_t key_of(const struct vms_total *amount)
{
    return amount->stack | (uint64_t)amount->block_class << 32 | (uint64_t)(amount->leak & 3) << 60 |
           (uint64_t)amount->kind << 62;
}

static bool write_block(struct vms_block_pass *pass, const struct vms_model_process *process,
                        const struct vms_block *block, struct vms_error *err)
{
    struct pprof *pprof = (struct pprof *)pass;
    struct vms_total amount = vms_amount_of_block(block);
    uint64_t taken_ns = pass->model->summary->header->time_ns;
    add_text_label(pprof, "address", vms_pprof_unique_text(&pprof->stream, vms_address_label(block->address).text));
    add_number_label(pprof, "bytes", block->size, "bytes");
    if (taken_ns != VMS_UNKNOWN && block->age_ns < taken_ns)
        add_number_label(pprof, "timestamp", taken_ns - block->age_ns, "nanoseconds");
    write_sample(pprof, process, &amount);

    struct process_state *state = &pprof->processes[process->index];
    *vms_map_at(&state->tagged_bytes, key_of(&amount)) += amount.bytes;
    *vms_map_at(&state->tagged_counts, key_of(&amount)) += amount.count;
    pprof->tagged_blocks++;
    return vms_pprof_stream_check(&pprof->stream, err);
}

static void take_off(uint64_t *figure, struct vms_map *tagged, uint64_t key)
{
    if (*figure == VMS_UNKNOWN || !vms_map_get(tagged, key))
        return;
    uint64_t *written = vms_map_at(tagged, key), shared = VMS_MIN(*written, *figure);
    *written -= shared;
    *figure -= shared;
}

static void pprof_init(struct pprof *pprof, const struct vms_model *model, uint64_t served_ns,
                       struct vms_export_output *out)
{
    *pprof = (struct pprof){.pass = {.model = model, .block = write_block}};
    pprof->processes = vms_alloc(model->processes.count + 1, sizeof *pprof->processes);
    vms_pprof_stream_init(&pprof->stream, out);
    write_header(pprof, served_ns);
    VMS_EACH(process, &model->processes) {
        pprof->processes[(*process)->index].location_of_node = vms_alloc((*process)->nodes.count, sizeof(uint32_t));
        write_mappings(pprof, *process);
    }
}

/* Adds whatever no block has accounted for. */
static bool finish_profile(struct pprof *pprof, struct vms_error *err)
{
    VMS_AUTO_VEC vms_amounts amounts = {0};
    VMS_EACH(process, &pprof->pass.model->processes) {
        struct process_state *state = &pprof->processes[(*process)->index];
        vms_amounts_of(*process, &amounts);
        VMS_EACH(amount, &amounts) {
            take_off(&amount->bytes, &state->tagged_bytes, key_of(amount));
            take_off(&amount->count, &state->tagged_counts, key_of(amount));
            if (amount->bytes || (amount->count && amount->count != VMS_UNKNOWN))
                write_sample(pprof, *process, amount);
        }
    }
    return vms_pprof_stream_finish(&pprof->stream, err);
}

static void pprof_deinit(struct pprof *pprof)
{
    for (size_t i = 0; i < pprof->pass.model->processes.count; i++) {
        free(pprof->processes[i].location_of_node);
        vms_map_deinit(&pprof->processes[i].tagged_bytes);
        vms_map_deinit(&pprof->processes[i].tagged_counts);
    }
    free(pprof->processes);
    vms_pprof_stream_deinit(&pprof->stream);
    vms_map_deinit(&pprof->mapping_of_image);
    vms_interner_deinit(&pprof->functions);
    vms_interner_deinit(&pprof->locations);
    vms_buffer_deinit(&pprof->sample);
    vms_buffer_deinit(&pprof->definition);
    vms_buffer_deinit(&pprof->inner);
    vms_buffer_deinit(&pprof->text);
}

bool vms_pprof_serve(const struct vms_model *model, struct vms_buffer *out, struct vms_error *err)
{
    struct vms_export_output output = {.pending = out, .fd = -1};
    VMS_SCOPED(pprof_deinit) struct pprof pprof;
    pprof_init(&pprof, model, vms_wall_clock_ns(), &output);
    return finish_profile(&pprof, err);
}

static bool export_pprof(struct vms_export_job *job, struct vms_error *err)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_export_read_chosen(job, &model, err))
        return false;
    struct vms_amount_sums sums = vms_amount_sums(&model);
    if (!sums.cpu_samples && !vms_require_heap_or_mappings(&job->series, &model, err))
        return false;
    VMS_SCOPED(pprof_deinit) struct pprof pprof;
    pprof_init(&pprof, &model, 0, &job->out);
    if (vms_args_has(job->args, "with-tags")) {
        if (!vms_series_read(&job->series, vms_series_chosen(&job->series), VMS_PART_BIT(VMS_PART_BLOCKS),
                             vms_block_pass_start(&pprof.pass), err))
            return false;
        if (!pprof.tagged_blocks && (sums.heap_bytes || sums.cpu_samples))
            return vms_fail_missing(&job->series, &model, "blocks", "it holds only totals; leave out --with-tags", err);
    }
    vms_export_note_caveats(&model);
    vms_export_note_mappings(sums.mapping_bytes, "pprof shows it with -sample_index=mapped");
    return finish_profile(&pprof, err);
}

const struct vms_exporter vms_pprof_exporter = {
    .name = "pprof",
    .help = "writes one snapshot as a gzipped profile",
    .example = "vmclient export before --format pprof --with-tags -o heap.pb.gz",
    .options = (const struct vms_option[]){{"with-tags", NULL, "a sample for each block, with labels", 0}, {0}},
    .write = export_pprof,
};
