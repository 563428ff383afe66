#include "agent/daemon/store/index.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/snapshot/summary.h"

/* An index of another version is rebuilt, so changing the schema needs only a new number. */
#define SCHEMA_VERSION 1
#define QUOTE(text) #text
#define SET_VERSION(version) "PRAGMA user_version = " QUOTE(version)

enum { BUSY_TIMEOUT_MS = 20000, DEFAULT_PAGE_SIZE = 256, LARGEST_PAGE_SIZE = 1024 };

/* A watch's point has a thin_rank, and counts as expirable although a series always keeps a few. */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE snapshot(id INTEGER PRIMARY KEY, name TEXT, owner TEXT, time INTEGER, size INTEGER, summary BLOB,"
    "                      expirable INTEGER, from_program INTEGER, sequence INTEGER, thin_rank INTEGER,"
    "                      heap INTEGER, footprint INTEGER);"
    "CREATE INDEX snapshot_by_name ON snapshot(name, id);"
    "CREATE INDEX snapshot_to_expire ON snapshot(id) WHERE expirable AND thin_rank IS NULL;"
    "CREATE INDEX snapshot_from_program ON snapshot(owner, id) WHERE from_program;"
    "CREATE INDEX point_by_sequence ON snapshot(owner, name, sequence) WHERE thin_rank IS NOT NULL;"
    "CREATE INDEX point_by_rank ON snapshot(owner, name, thin_rank) WHERE thin_rank IS NOT NULL;"
    "CREATE INDEX point_by_heap ON snapshot(owner, name, heap DESC) WHERE thin_rank IS NOT NULL;"
    "CREATE INDEX point_by_footprint ON snapshot(owner, name, footprint DESC) WHERE thin_rank IS NOT NULL;"
    "CREATE TABLE process(snapshot INTEGER, pid INTEGER, name TEXT COLLATE NOCASE);"
    "CREATE INDEX process_by_snapshot ON process(snapshot);"
    "CREATE TABLE watched(owner TEXT, name TEXT, bytes INTEGER, PRIMARY KEY(owner, name));"
    "CREATE TABLE usage(snapshots INTEGER, bytes INTEGER, expirable_bytes INTEGER);"
    "INSERT INTO usage VALUES(0, 0, 0);"
    "CREATE TRIGGER added AFTER INSERT ON snapshot BEGIN"
    "  UPDATE usage SET snapshots = snapshots + 1, bytes = bytes + new.size,"
    "                   expirable_bytes = expirable_bytes + new.size * new.expirable;"
    "  INSERT INTO watched SELECT new.owner, new.name, new.size WHERE new.thin_rank IS NOT NULL"
    "    ON CONFLICT(owner, name) DO UPDATE SET bytes = bytes + new.size;"
    "END;"
    "CREATE TRIGGER removed AFTER DELETE ON snapshot BEGIN"
    "  UPDATE usage SET snapshots = snapshots - 1, bytes = bytes - old.size,"
    "                   expirable_bytes = expirable_bytes - old.size * old.expirable;"
    "  UPDATE watched SET bytes = bytes - old.size WHERE old.thin_rank IS NOT NULL AND owner = old.owner AND name = "
    "old.name;"
    "  DELETE FROM watched WHERE bytes = 0 AND owner = old.owner AND name = old.name;"
    "  DELETE FROM process WHERE snapshot = old.id;"
    "END;"
    "COMMIT;";

static bool is_damage(int result)
{
    return result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
}

static bool check(struct vms_index *index, int result, struct vms_error *err)
{
    if (result == SQLITE_OK || result == SQLITE_DONE || result == SQLITE_ROW)
        return true;
    const char *hint = "check the permissions and free space of its folder";
    if (is_damage(result)) {
        unlink(index->path);
        hint = "try again: it is then rebuilt from the snapshot files";
    }
    return vms_fail(err, result == SQLITE_FULL ? VMS_ERR_DISK_FULL : VMS_ERR_FAILED, hint,
                    "cannot use the index %s: %s", index->path, sqlite3_errstr(result));
}

static bool execute(struct vms_index *index, const char *sql, struct vms_error *err)
{
    return check(index, sqlite3_exec(index->database, sql, NULL, NULL, NULL), err);
}

static void finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define STATEMENT VMS_SCOPED(finalize) sqlite3_stmt

static bool prepare(struct vms_index *index, const char *sql, sqlite3_stmt **statement, struct vms_error *err)
{
    return check(index, sqlite3_prepare_v2(index->database, sql, -1, statement, NULL), err);
}

static void bind_number(sqlite3_stmt *statement, int place, uint64_t number)
{
    sqlite3_bind_int64(statement, place, (sqlite3_int64)VMS_MIN(number, INT64_MAX));
}

static void bind_text(sqlite3_stmt *statement, int place, const char *text)
{
    sqlite3_bind_text(statement, place, text, -1, SQLITE_STATIC);
}

static uint64_t number_at(sqlite3_stmt *statement, int column)
{
    return (uint64_t)sqlite3_column_int64(statement, column);
}

static bool connect_to_file(struct vms_index *index, struct vms_error *err)
{
    /* SQLite would let others read a file that it creates. Its journal takes the same mode. */
    if (access(index->path, F_OK) != 0) {
        VMS_AUTO_CLOSE int created = open(index->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (created < 0)
            return vms_fail_errno(err, "create", index->path);
    }
    if (!check(index, sqlite3_open_v2(index->path, &index->database, SQLITE_OPEN_READWRITE, NULL), err))
        return false;
    sqlite3_busy_timeout(index->database, BUSY_TIMEOUT_MS);
    return true;
}

bool vms_index_open(struct vms_index *index, const char *folder, bool *ready, struct vms_error *err)
{
    *index = (struct vms_index){.path = vms_format("%s/index.sqlite", folder)};
    if (!connect_to_file(index, err))
        return false;
    STATEMENT *version = NULL;
    int result = sqlite3_prepare_v2(index->database, "PRAGMA user_version", -1, &version, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_step(version);
    *ready = result == SQLITE_ROW && number_at(version, 0) == SCHEMA_VERSION;
    return is_damage(result) || check(index, result, err);
}

void vms_index_close(struct vms_index *index)
{
    sqlite3_close(index->database);
    free(index->path);
    *index = (struct vms_index){0};
}

bool vms_index_is_sound(struct vms_index *index)
{
    STATEMENT *verdict = NULL;
    return sqlite3_prepare_v2(index->database, "PRAGMA quick_check(1)", -1, &verdict, NULL) == SQLITE_OK &&
           sqlite3_step(verdict) == SQLITE_ROW && vms_text_equal((const char *)sqlite3_column_text(verdict, 0), "ok");
}

bool vms_index_recreate(struct vms_index *index, struct vms_error *err)
{
    sqlite3_close(index->database);
    index->database = NULL;
    VMS_AUTO_FREE char *journal = vms_format("%s-journal", index->path);
    unlink(journal);
    unlink(index->path);
    return connect_to_file(index, err) && execute(index, schema, err);
}

bool vms_index_mark_ready(struct vms_index *index, struct vms_error *err)
{
    return execute(index, SET_VERSION(SCHEMA_VERSION), err);
}

bool vms_index_begin(struct vms_index *index, struct vms_error *err)
{
    return execute(index, "BEGIN IMMEDIATE", err);
}

bool vms_index_end(struct vms_index *index, bool succeeded, struct vms_error *err)
{
    if (succeeded && execute(index, "COMMIT", err))
        return true;
    sqlite3_exec(index->database, "ROLLBACK", NULL, NULL, NULL);
    return false;
}

static bool insert_processes(struct vms_index *index, const struct vms_store_entry *entry, struct vms_error *err)
{
    STATEMENT *insert = NULL;
    if (!prepare(index, "INSERT INTO process VALUES(?, ?, ?)", &insert, err))
        return false;
    VMS_EACH(each, &entry->processes) {
        const Vms__Process *process = *each;
        for (size_t i = 0; i <= process->n_aliases; i++) {
            sqlite3_reset(insert);
            bind_number(insert, 1, entry->summary->header->id);
            bind_number(insert, 2, process->pid);
            bind_text(insert, 3, i ? process->aliases[i - 1] : process->name);
            if (!check(index, sqlite3_step(insert), err))
                return false;
        }
    }
    return true;
}

/* Points go in order of this. Every other one outlasts its neighbours, every fourth those, and so on, so that what is
 * left is dense for the recent past and ever sparser, but never empty, further back. */
static uint64_t thin_rank(uint64_t sequence)
{
    enum { SPREAD = 256, HIGHEST_LEVEL = 40 };
    return sequence + ((uint64_t)SPREAD << (sequence ? VMS_MIN(__builtin_ctzll(sequence), HIGHEST_LEVEL) : 0));
}

static void bind_retention(sqlite3_stmt *insert, const Vms__Summary *summary)
{
    const Vms__Header *header = summary->header;
    bind_number(insert, 7, !header->name || header->origin != VMS__ORIGIN__PERSON);
    bind_number(insert, 8, header->origin == VMS__ORIGIN__PROGRAM);
    if (header->origin != VMS__ORIGIN__WATCH)
        return;
    bind_number(insert, 9, header->sequence);
    bind_number(insert, 10, thin_rank(header->sequence));
    bind_number(insert, 11, vms_add_known(0, summary->heap->bytes));
    bind_number(insert, 12, vms_add_known(0, summary->footprint));
}

bool vms_index_insert(struct vms_index *index, const struct vms_store_entry *entry, uint64_t size,
                      struct vms_error *err)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer summary = {0};
    STATEMENT *insert = NULL;
    if (!prepare(index, "INSERT INTO snapshot VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", &insert, err))
        return false;
    const Vms__Header *header = entry->summary->header;
    vms_message_pack(entry->summary, &summary);
    bind_number(insert, 1, header->id);
    bind_text(insert, 2, header->name);
    bind_text(insert, 3, header->owner);
    bind_number(insert, 4, header->time_ns);
    bind_number(insert, 5, size);
    sqlite3_bind_blob64(insert, 6, summary.data, summary.size, SQLITE_STATIC);
    bind_retention(insert, entry->summary);
    return check(index, sqlite3_step(insert), err) && insert_processes(index, entry, err);
}

bool vms_index_remove(struct vms_index *index, uint64_t id, struct vms_error *err)
{
    STATEMENT *removal = NULL;
    if (!prepare(index, "DELETE FROM snapshot WHERE id = ?", &removal, err))
        return false;
    bind_number(removal, 1, id);
    return check(index, sqlite3_step(removal), err);
}

bool vms_index_usage(struct vms_index *index, struct vms_index_usage *usage, struct vms_error *err)
{
    STATEMENT *row = NULL;
    if (!prepare(index, "SELECT *, (SELECT sum(bytes) FROM watched) FROM usage", &row, err) ||
        !check(index, sqlite3_step(row), err))
        return false;
    *usage = (struct vms_index_usage){number_at(row, 0), number_at(row, 1), number_at(row, 2), number_at(row, 3)};
    return true;
}

bool vms_index_all_ids(struct vms_index *index, vms_ids *ids, struct vms_error *err)
{
    STATEMENT *rows = NULL;
    if (!prepare(index, "SELECT id FROM snapshot ORDER BY id", &rows, err))
        return false;
    int result;
    while ((result = sqlite3_step(rows)) == SQLITE_ROW)
        vms_vec_push(ids, number_at(rows, 0));
    return check(index, result, err);
}

/* The first column of the first row, or 0. The query may use ?1 for the owner and ?2 for the name. */
static bool ask(struct vms_index *index, const char *sql, const char *owner, const char *name, uint64_t *answer,
                struct vms_error *err)
{
    STATEMENT *row = NULL;
    if (!prepare(index, sql, &row, err))
        return false;
    bind_text(row, 1, owner);
    bind_text(row, 2, name);
    int result = sqlite3_step(row);
    *answer = result == SQLITE_ROW ? number_at(row, 0) : 0;
    return check(index, result, err);
}

bool vms_index_oldest_to_expire(struct vms_index *index, uint64_t *id, struct vms_error *err)
{
    return ask(index, "SELECT min(id) FROM snapshot WHERE expirable AND thin_rank IS NULL", NULL, NULL, id, err);
}

bool vms_index_oldest_from_programs(struct vms_index *index, const char *owner, uint64_t *id, struct vms_error *err)
{
    return ask(index, "SELECT min(id) FROM snapshot WHERE from_program AND owner = ?1", owner, NULL, id, err);
}

bool vms_index_bytes_from_programs(struct vms_index *index, const char *owner, uint64_t *bytes, struct vms_error *err)
{
    return ask(index, "SELECT sum(size) FROM snapshot WHERE from_program AND owner = ?1", owner, NULL, bytes, err);
}

#define FROM_POINTS " FROM snapshot WHERE thin_rank IS NOT NULL AND owner = ?1 AND name = ?2 "
#define BUT_THE_FIRST_BY(order) "AND id != (SELECT id" FROM_POINTS "ORDER BY " order " LIMIT 1) "

bool vms_index_last_sequence(struct vms_index *index, const char *owner, const char *name, uint64_t *sequence,
                             struct vms_error *err)
{
    return ask(index, "SELECT max(sequence)" FROM_POINTS, owner, name, sequence, err);
}

bool vms_index_next_to_thin(struct vms_index *index, uint64_t *id, struct vms_error *err)
{
    // clang-format off
    static const char least_needed[] =
        "SELECT id" FROM_POINTS
        BUT_THE_FIRST_BY("sequence") BUT_THE_FIRST_BY("sequence DESC")
        BUT_THE_FIRST_BY("heap DESC, id") BUT_THE_FIRST_BY("footprint DESC, id")
        "ORDER BY thin_rank LIMIT 1";
    // clang-format on
    STATEMENT *series = NULL;
    if (!prepare(index, "SELECT owner, name FROM watched ORDER BY bytes DESC", &series, err))
        return false;
    int result = SQLITE_OK;
    for (*id = 0; !*id && (result = sqlite3_step(series)) == SQLITE_ROW;) {
        const char *owner = (const char *)sqlite3_column_text(series, 0);
        if (!ask(index, least_needed, owner, (const char *)sqlite3_column_text(series, 1), id, err))
            return false;
    }
    return check(index, result, err);
}

static bool prepare_listing(struct vms_index *index, const Vms__ListStoredSnapshots *query, sqlite3_stmt **rows,
                            struct vms_error *err)
{
#define HAS_PROCESS " AND EXISTS (SELECT 1 FROM process p WHERE p.snapshot = id AND "
    const Vms__ProcessSelector *selector = query->selector;
    bool by_name = selector && selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_NAME;
    bool by_pid = selector && selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_PID;
    VMS_AUTO_FREE char *sql = vms_format(
        "SELECT summary, size FROM snapshot WHERE id > ?1%s%s%s%s%s%s ORDER BY id%s",
        query->has_id ? " AND id = ?2" : "", query->name ? " AND name = ?3" : "", query->owner ? " AND owner = ?4" : "",
        query->has_older_than_ns ? " AND time < ?5" : "", by_name ? HAS_PROCESS "p.name = ?6)" : "",
        by_pid ? HAS_PROCESS "p.pid = ?7)" : "", query->only_newest ? " DESC LIMIT 1" : "");
    if (!prepare(index, sql, rows, err))
        return false;
    uint64_t now = vms_wall_clock_ns();
    bind_number(*rows, 1, query->after_id);
    bind_number(*rows, 2, query->id);
    bind_text(*rows, 3, query->name);
    bind_text(*rows, 4, query->owner);
    bind_number(*rows, 5, now - VMS_MIN(now, query->older_than_ns));
    bind_text(*rows, 6, by_name ? selector->by_name : NULL);
    bind_number(*rows, 7, by_pid ? selector->by_pid : 0);
    return true;
}

bool vms_index_list(struct vms_index *index, const Vms__ListStoredSnapshots *query, struct vms_store_page *page,
                    struct vms_error *err)
{
    STATEMENT *rows = NULL;
    if (!prepare_listing(index, query, &rows, err))
        return false;
    size_t page_size = query->page_size ? VMS_MIN(query->page_size, LARGEST_PAGE_SIZE) : DEFAULT_PAGE_SIZE;
    int result;
    while ((result = sqlite3_step(rows)) == SQLITE_ROW && page->snapshots.count < page_size) {
        Vms__StoredSnapshot *stored = vms_message_new(&page->arena, &vms__stored_snapshot__descriptor);
        const void *summary = sqlite3_column_blob(rows, 0);
        stored->summary =
            vms_message_unpack(&page->arena, &vms__summary__descriptor, summary, (size_t)sqlite3_column_bytes(rows, 0));
        if (!stored->summary)
            return check(index, SQLITE_CORRUPT, err);
        vms_summary_complete(stored->summary, &page->arena);
        VMS_SET(stored, size, number_at(rows, 1));
        vms_vec_push(&page->snapshots, stored);
    }
    page->more = result == SQLITE_ROW;
    return check(index, result, err);
}
