/* Snapshots as an SQLite database. */
#include <sqlite3.h>

#include "common/base/text.h"
#include "viewer/export/amounts.h"
#include "viewer/export/exporter.h"
#include "viewer/model/leaks.h"

enum table { SNAPSHOTS, PROCESSES, MISSING, REGIONS, IMAGES, FRAMES, STACKS, THREADS, TOTALS, BLOCKS, TABLE_COUNT };

/* Commas only separate columns. The figures of a block follow those listed for it here. */
static const char *const tables[TABLE_COUNT][2] = {
    {"snapshots", "id INTEGER PRIMARY KEY, ref TEXT, name TEXT, host TEXT, os TEXT, time TEXT, elapsed NUMERIC, "
                  "elapsed_unit TEXT, recorded_peak INTEGER, description TEXT"},
    {"processes",
     "id INTEGER PRIMARY KEY, snapshot INTEGER REFERENCES snapshots, pid INTEGER, name TEXT, path TEXT, "
     "user TEXT, footprint INTEGER, peak_footprint INTEGER, heap_source TEXT, heap_bytes INTEGER, "
     "heap_blocks INTEGER, heap_peak INTEGER, heap_extra INTEGER, stack_bytes INTEGER, "
     "mapping_bytes INTEGER, sample_interval INTEGER, footprint_share INTEGER, peak_includes_files INTEGER"},
    {"missing", "process INTEGER REFERENCES processes, what TEXT, why TEXT, hint TEXT"},
    {"regions", "process INTEGER REFERENCES processes, start INTEGER, size INTEGER, type TEXT, category TEXT, "
                "resident INTEGER, dirty INTEGER, swapped INTEGER, protection TEXT, max_protection TEXT, sharing TEXT, "
                "detail TEXT, count INTEGER"},
    {"images", "id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, path TEXT, build_id TEXT, "
               "address INTEGER, size INTEGER, file_offset INTEGER"},
    {"frames", "id INTEGER PRIMARY KEY, image INTEGER REFERENCES images, function TEXT, file TEXT, line INTEGER, "
               "address INTEGER, offset INTEGER, inlined INTEGER"},
    {"stacks", "id INTEGER PRIMARY KEY, frame INTEGER REFERENCES frames, caller INTEGER REFERENCES stacks"},
    {"threads", "id INTEGER PRIMARY KEY, process INTEGER REFERENCES processes, tid INTEGER, name TEXT"},
    {"totals", "process INTEGER REFERENCES processes, kind TEXT, stack INTEGER REFERENCES stacks, "
               "thread INTEGER REFERENCES threads, class TEXT, leak TEXT, bytes INTEGER, count INTEGER, "
               "mean_age_ns INTEGER, variance REAL"},
    {"blocks", "process INTEGER REFERENCES processes, kind TEXT, stack INTEGER REFERENCES stacks, "
               "thread INTEGER REFERENCES threads, class TEXT, leak TEXT"},
};

/* The file gets its name only when it is whole, so it needs no journal. */
static const char opening[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA user_version = 1; BEGIN";
static const char closing[] =
    "CREATE VIEW stack_frames AS WITH RECURSIVE walk(stack, depth, node) AS ("
    "SELECT stack, 0, stack FROM (SELECT stack FROM totals UNION SELECT stack FROM blocks) UNION ALL "
    "SELECT stack, depth + 1, caller FROM walk JOIN stacks ON stacks.id = node) "
    "SELECT stack, depth, frame, function, file, line, images.path AS image FROM walk JOIN stacks ON stacks.id = node "
    "JOIN frames ON frames.id = frame LEFT JOIN images ON images.id = frames.image; COMMIT";

static const char *const kind_names[] = {"malloc", "mapping", "cpu"};

/* Keys start again with each process. An id is a key plus the rows that the table had before. */
struct ids_before {
    uint64_t rows[TABLE_COUNT];
};

struct database {
    struct vms_block_pass pass;
    sqlite3 *sqlite;
    const char *name;
    sqlite3_stmt *inserts[TABLE_COUNT];
    struct ids_before next;
    VMS_VEC(struct ids_before) before_process;
    enum table table; /* of the row being filled */
    int column;
    struct vms_buffer text;
    struct vms_error failure;
};

static void expect(struct database *database, int result, int wanted)
{
    if (result != wanted && !database->failure.code)
        vms_error_set(&database->failure, result == SQLITE_FULL ? VMS_ERR_DISK_FULL : VMS_ERR_FAILED,
                      "check that its disk has room", "cannot write %s: %s", database->name,
                      sqlite3_errmsg(database->sqlite));
}

static bool check(const struct database *database, struct vms_error *err)
{
    if (database->failure.code)
        *err = database->failure;
    return !database->failure.code;
}

static void begin_row(struct database *database, enum table table)
{
    database->table = table;
    database->column = 0;
}

static void end_row(struct database *database)
{
    sqlite3_stmt *insert = database->inserts[database->table];
    if (!database->failure.code)
        expect(database, sqlite3_step(insert), SQLITE_DONE);
    sqlite3_reset(insert);
    database->next.rows[database->table]++;
}

static void put_number(struct database *database, uint64_t number)
{
    sqlite3_stmt *insert = database->inserts[database->table];
    int column = ++database->column;
    expect(database,
           number == VMS_UNKNOWN ? sqlite3_bind_null(insert, column)
                                 : sqlite3_bind_int64(insert, column, (int64_t)number),
           SQLITE_OK);
}

static void put_real(struct database *database, double number)
{
    expect(database, sqlite3_bind_double(database->inserts[database->table], ++database->column, number), SQLITE_OK);
}

static void put_unless_zero(struct database *database, uint64_t number)
{
    put_number(database, number ? number : VMS_UNKNOWN);
}

static void put_text(struct database *database, const char *text)
{
    if (!text) {
        put_number(database, VMS_UNKNOWN);
        return;
    }
    database->text.size = 0;
    vms_buffer_utf8(&database->text, text);
    expect(database,
           sqlite3_bind_text(database->inserts[database->table], ++database->column, vms_buffer_text(&database->text),
                             -1, SQLITE_TRANSIENT),
           SQLITE_OK);
}

static void put_id(struct database *database, const struct vms_model_process *process, enum table table, uint64_t key)
{
    put_unless_zero(database, key ? database->before_process.items[process->index].rows[table] + key : 0);
}

static void put_process(struct database *database, const struct vms_model_process *process)
{
    put_id(database, process, PROCESSES, 1);
}

static void add_snapshot(struct database *database, const Vms__Header *header, size_t index, const char *ref)
{
    struct vms_label time = vms_time_label(header->time_ns);
    begin_row(database, SNAPSHOTS);
    put_number(database, index);
    put_text(database, ref);
    put_text(database, header->name);
    put_text(database, header->host);
    put_text(database, header->os);
    put_text(database, header->time_ns == VMS_UNKNOWN ? NULL : time.text);
    if (header->has_elapsed)
        put_real(database, header->elapsed);
    else
        put_number(database, VMS_UNKNOWN);
    put_text(database, header->elapsed_unit);
    put_number(database, header->recorded_peak != 0);
    put_text(database, header->description);
    end_row(database);
}

static void add_process(struct database *database, const struct vms_model_process *process, size_t snapshot)
{
    static const Vms__Heap unknown = VMS__HEAP__INIT;
    const Vms__Heap *heap = process->heap ? process->heap : &unknown;
    begin_row(database, PROCESSES);
    put_process(database, process);
    put_number(database, snapshot);
    put_number(database, process->info->pid);
    put_text(database, process->info->name);
    put_text(database, process->info->path);
    put_text(database, process->info->user);
    put_number(database, process->info->footprint);
    put_number(database, process->info->peak_footprint);
    put_text(database, heap->source);
    const uint64_t figures[] = {heap->bytes,       heap->blocks,      heap->peak_bytes,
                                heap->extra_bytes, heap->stack_bytes, heap->mapping_bytes};
    for (size_t i = 0; i < VMS_COUNT(figures); i++)
        put_number(database, figures[i]);
    put_unless_zero(database, heap->sample_interval);
    put_number(database, process->info->proportional_footprint);
    put_number(database, process->info->peak_includes_files != 0);
    end_row(database);
    VMS_EACH(missing, &process->missing) {
        begin_row(database, MISSING);
        put_process(database, process);
        put_text(database, (*missing)->what);
        put_text(database, (*missing)->why);
        put_text(database, (*missing)->hint);
        end_row(database);
    }
}

static void add_regions(struct database *database, const struct vms_model_process *process)
{
    VMS_EACH(region, &process->regions) {
        begin_row(database, REGIONS);
        put_process(database, process);
        put_number(database, region->start);
        put_number(database, region->size);
        put_text(database, region->type);
        put_text(database, vms_category_name(region->category));
        put_number(database, region->resident);
        put_number(database, region->dirty);
        put_number(database, region->swapped);
        put_text(database, region->protection);
        put_text(database, region->max_protection);
        put_text(database, region->sharing);
        put_text(database, region->detail);
        put_number(database, region->count);
        end_row(database);
    }
}

static void add_images_and_frames(struct database *database, const struct vms_model_process *process)
{
    VMS_SCOPED(vms_map_deinit) struct vms_map key_of_image = {0};
    for (size_t key = 1; key < process->images.count; key++) {
        const struct vms_model_image *image = process->images.items[key];
        *vms_map_at(&key_of_image, (uintptr_t)image) = key;
        begin_row(database, IMAGES);
        put_id(database, process, IMAGES, key);
        put_process(database, process);
        put_text(database, image->path);
        put_text(database, image->build_id);
        put_number(database, image->address);
        put_number(database, image->size);
        put_number(database, image->file_offset);
        end_row(database);
    }
    for (size_t key = 1; key < process->frames.count; key++) {
        const struct vms_model_frame *frame = &process->frames.items[key];
        begin_row(database, FRAMES);
        put_id(database, process, FRAMES, key);
        put_id(database, process, IMAGES, vms_map_get(&key_of_image, (uintptr_t)frame->image));
        put_text(database, frame->function);
        put_text(database, frame->file);
        put_unless_zero(database, frame->line);
        put_number(database, frame->address);
        put_number(database, frame->offset);
        put_number(database, frame->inlined);
        end_row(database);
    }
}

static void add_stacks_and_threads(struct database *database, const struct vms_model_process *process)
{
    for (size_t node = 1; node < process->nodes.count; node++) {
        begin_row(database, STACKS);
        put_id(database, process, STACKS, node);
        put_id(database, process, FRAMES, process->nodes.items[node].frame);
        put_id(database, process, STACKS, process->nodes.items[node].caller);
        end_row(database);
    }
    for (size_t key = 1; key < process->threads.count; key++) {
        begin_row(database, THREADS);
        put_id(database, process, THREADS, key);
        put_process(database, process);
        put_number(database, process->threads.items[key].id);
        put_text(database, process->threads.items[key].name);
        end_row(database);
    }
}

/* The columns with which totals and blocks both start. */
static void put_keys(struct database *database, const struct vms_model_process *process, const struct vms_total *keys)
{
    put_process(database, process);
    put_text(database, kind_names[keys->kind]);
    put_id(database, process, STACKS, process->leaf_of_stack.items[keys->stack]);
    put_id(database, process, THREADS, keys->thread);
    put_text(database, process->classes.items[keys->block_class]);
    put_text(database, vms_leak_state_name(keys->leak));
}

static void add_totals(struct database *database, const struct vms_model_process *process)
{
    VMS_AUTO_VEC vms_amounts amounts = {0};
    vms_amounts_of(process, &amounts);
    VMS_EACH(amount, &amounts) {
        begin_row(database, TOTALS);
        put_keys(database, process, amount);
        put_number(database, amount->kind == VMS__BLOCK_KIND__CPU_SAMPLE ? VMS_UNKNOWN : amount->bytes);
        put_number(database, amount->count);
        put_unless_zero(database, amount->mean_age_ns);
        put_real(database, amount->variance);
        end_row(database);
    }
}

static bool add_block(struct vms_block_pass *pass, const struct vms_model_process *process,
                      const struct vms_block *block, struct vms_error *err)
{
    struct database *database = (struct database *)pass;
    struct vms_total amount = vms_amount_of_block(block);
    begin_row(database, BLOCKS);
    put_keys(database, process, &amount);
    VMS_EACH_BLOCK_COLUMN(column) {
        /* A block that is no sample stands for itself, so that the column can be summed. */
        if (vms_column_is_figure(column))
            put_number(database, column->unit == VMS_UNIT_WEIGHT ? amount.bytes : vms_block_figure(block, column));
    }
    end_row(database);
    return check(database, err);
}

static void execute(struct database *database, const char *sql)
{
    expect(database, sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL), SQLITE_OK);
}

static void create_table(struct database *database, enum table table)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer columns = {0};
    vms_buffer_puts(&columns, tables[table][1]);
    VMS_EACH_BLOCK_COLUMN(column) {
        if (table == BLOCKS && vms_column_is_figure(column))
            vms_buffer_printf(&columns, ", %s INTEGER", column->name);
    }
    VMS_AUTO_FREE char *create = vms_format("CREATE TABLE %s (%s)", tables[table][0], vms_buffer_text(&columns));
    execute(database, create);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer insert = {0};
    vms_buffer_printf(&insert, "INSERT INTO %s VALUES (?", tables[table][0]);
    for (const char *at = vms_buffer_text(&columns); *at; at++)
        if (*at == ',')
            vms_buffer_puts(&insert, ", ?");
    vms_buffer_puts(&insert, ")");
    expect(database,
           sqlite3_prepare_v2(database->sqlite, vms_buffer_text(&insert), -1, &database->inserts[table], NULL),
           SQLITE_OK);
}

/* `path` is an empty file. */
static bool open_database(struct database *database, const char *path, struct vms_error *err)
{
    /* A path that starts with "file:" would be taken for a URI. */
    VMS_AUTO_FREE char *plain_path = vms_format("%s%s", *path == '/' ? "" : "./", path);
    /* Without locks: the caller holds one on the file, which on macOS would shut SQLite out. */
    expect(database,
           sqlite3_open_v2(plain_path, &database->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none"),
           SQLITE_OK);
    if (!check(database, err))
        return false;
    execute(database, opening);
    for (enum table table = 0; table < TABLE_COUNT; table++)
        create_table(database, table);
    return check(database, err);
}

/* Adds all but the blocks. */
static bool add_model(struct database *database, const struct vms_model *model, size_t index, const char *ref,
                      struct vms_error *err)
{
    database->pass.model = model;
    database->before_process.count = 0;
    add_snapshot(database, model->summary->header, index, ref);
    VMS_EACH(process, &model->processes) {
        vms_vec_push(&database->before_process, database->next);
        add_process(database, *process, index);
        add_regions(database, *process);
        add_images_and_frames(database, *process);
        add_stacks_and_threads(database, *process);
        add_totals(database, *process);
    }
    return check(database, err);
}

static void database_deinit(struct database *database)
{
    for (enum table table = 0; table < TABLE_COUNT; table++)
        sqlite3_finalize(database->inserts[table]);
    sqlite3_close(database->sqlite);
    vms_vec_deinit(&database->before_process);
    vms_buffer_deinit(&database->text);
}

static bool export_sqlite(struct vms_export_job *job, struct vms_error *err)
{
    struct vms_series *series = &job->series;
    VMS_SCOPED(database_deinit) struct database database = {.pass.block = add_block, .name = job->path};
    if (!job->file.temporary_path)
        return vms_fail(err, VMS_ERR_USAGE, "give -o the path of a file", "a database cannot be written to %s",
                        job->path);
    if (!open_database(&database, job->file.temporary_path, err))
        return false;
    for (size_t i = series->first; i < series->end; i++, job->snapshots++) {
        VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
        VMS_AUTO_FREE char *ref = vms_series_ref(series, i);
        if (!vms_read_model(series, i, NULL, &model, err) || !add_model(&database, &model, i, ref, err) ||
            !vms_series_read(series, i, VMS_PART_BIT(VMS_PART_BLOCKS), vms_block_pass_start(&database.pass), err))
            return false;
        if (i == vms_series_chosen(series))
            vms_export_note_caveats(&model);
    }
    execute(&database, closing);
    return check(&database, err);
}

const struct vms_exporter vms_sqlite_exporter = {
    .name = "sqlite",
    .help = "writes a whole series as a database",
    .example = "vmclient export app.vmsnap --format sqlite -o app.db",
    .write = export_sqlite,
};
