/* Makes the index agree with the snapshot files, each of which carries its own id, name and owner. */
#include <dirent.h>
#include <string.h>

#include "agent/daemon/store/internal.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/snapshot/summary.h"

#define EXTENSION ".vmsnap"

static int compare_ids(const void *a, const void *b)
{
    return VMS_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool holds(const vms_ids *sorted, uint64_t id)
{
    return sorted->count && bsearch(&id, sorted->items, sorted->count, sizeof id, compare_ids);
}

static bool list_files(const struct vms_store *store, vms_ids *ids, struct vms_error *err)
{
    DIR *folder = opendir(store->snapshots_folder);
    if (!folder)
        return vms_fail_errno(err, "read", store->snapshots_folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!vms_ends_with(entry->d_name, EXTENSION) || *entry->d_name == '0')
            continue;
        VMS_AUTO_FREE char *stem = vms_format("%.*s", (int)(strlen(entry->d_name) - strlen(EXTENSION)), entry->d_name);
        uint64_t id;
        if (vms_parse_u64(stem, &id) && id < INT64_MAX)
            vms_vec_push(ids, id);
    }
    closedir(folder);
    vms_vec_sort(ids, compare_ids);
    return true;
}

struct entry_reader {
    struct vms_sink sink;
    struct vms_summarizer summarizer;
    struct vms_store_entry entry;
};

static bool add_to_entry(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct entry_reader *reader = (struct entry_reader *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_PROCESS)
        vms_vec_push(&reader->entry.processes, vms_message_copy(&reader->summarizer.arena, element->process));
    return reader->summarizer.sink.put(&reader->summarizer.sink, element, err);
}

static void entry_reader_deinit(struct entry_reader *reader)
{
    vms_vec_deinit(&reader->entry.processes);
    vms_summarizer_deinit(&reader->summarizer);
}

static bool index_file(struct vms_store *store, uint64_t id, bool log_damage, struct vms_error *err)
{
    VMS_SCOPED(entry_reader_deinit) struct entry_reader reader = {.sink = {add_to_entry}};
    vms_summarizer_init(&reader.summarizer);
    VMS_SCOPED(vms_file_deinit) struct vms_file file = VMS_FILE_INIT;
    struct vms_error damage = {0};
    if (!vms_store_open_file(store, id, &file, &damage) ||
        !vms_file_read(&file, 0, VMS_CORE_ONLY, &reader.sink, &damage)) {
        if (log_damage)
            vms_log("not listed, but left in %s: %s", store->snapshots_folder, damage.message);
        return true;
    }
    reader.entry.summary = reader.summarizer.summary;
    VMS_SET(reader.entry.summary->header, id, id);
    return vms_index_insert(&store->index, &reader.entry, file.size, err);
}

bool vms_store_reconcile(struct vms_store *store, bool log_damage, struct vms_error *err)
{
    VMS_AUTO_VEC vms_ids files = {0};
    VMS_AUTO_VEC vms_ids listed = {0};
    if (!list_files(store, &files, err) || !vms_index_all_ids(&store->index, &listed, err) ||
        (files.count && !vms_store_reserve_ids(store, files.items[files.count - 1], err)))
        return false;
    bool agreed = vms_index_begin(&store->index, err);
    VMS_EACH(id, &listed) {
        agreed = agreed && (holds(&files, *id) || vms_index_remove(&store->index, *id, err));
    }
    VMS_EACH(id, &files) {
        agreed = agreed && (holds(&listed, *id) || index_file(store, *id, log_damage, err));
    }
    return vms_index_end(&store->index, agreed, err);
}
