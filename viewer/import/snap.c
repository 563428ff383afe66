/* What a SNAP on the command line means: a file or something stored, and perhaps one point of it. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "viewer/import/formats.h"
#include "viewer/import/stored.h"
#include "viewer/model/measure.h"
#include "viewer/output/terminal.h"

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* Looking at a file should not create a local store, nor fail because the word names no agent. */
static bool could_be_stored(struct vms_remotes *remotes, const struct vms_stored_name *name)
{
    struct vms_error ignored = {0};
    const char *agent = name->agent;
    if (!agent && !vms_remotes_current_name(remotes, &agent, &ignored))
        return false;
    return strcmp(agent, VMS_LOCAL_AGENT) != 0 || access(remotes->folder, F_OK) == 0;
}

static bool check_not_also_stored(const char *word, struct vms_remotes *remotes, const struct vms_stored_name *name,
                                  struct vms_error *err)
{
    if (!could_be_stored(remotes, name))
        return true;
    VMS_SCOPED(vms_series_deinit) struct vms_series stored = {.word = word};
    struct vms_error lookup = {0};
    if (!vms_stored_open(&stored, remotes, name, &lookup) && lookup.code != VMS_ERR_AMBIGUOUS) {
        if (lookup.code == VMS_ERR_UNREACHABLE || lookup.code == VMS_ERR_TIMED_OUT ||
            lookup.code == VMS_ERR_KEY_MISMATCH)
            vms_print_note("reading the file %s, as agent %s cannot be asked for that name; ./%s would not ask", word,
                           lookup.agent, word);
        return true;
    }
    vms_fail(err, VMS_ERR_USAGE, "", "\"%s\" is both a file and a snapshot stored on %s", word, stored.remote->name);
    return vms_hint(err, "write ./%s for the file, or %s:%s for the stored one", word, stored.remote->name,
                    name->agent ? strchr(word, ':') + 1 : word);
}

static bool open_word(struct vms_series *series, struct vms_remotes *remotes, struct vms_error *err)
{
    const char *word = series->word;
    struct vms_stored_name name;
    if (!vms_stored_name_parse(word, &series->arena, &name))
        return vms_formats_open(series, err);
    if (is_file(word))
        return check_not_also_stored(word, remotes, &name, err) && vms_formats_open(series, err);
    if (vms_stored_open(series, remotes, &name, err))
        return true;
    if (err->code == VMS_ERR_SNAPSHOT_NOT_FOUND && !name.agent && name.name)
        vms_fail(err, err->code, err->hint, "%s, and no file has that name", err->message);
    return false;
}

/* The recorder knows how high the heap has been, but not what was in it then. */
static bool note_missed_peak(struct vms_series *series, size_t index, struct vms_error *err)
{
    uint64_t peak = 0, heap = VMS_UNKNOWN;
    for (size_t i = 0; i < series->points.count; i++) {
        const Vms__Summary *summary = vms_series_peek_summary(series, i, err);
        if (!summary)
            return false;
        heap = i == index ? summary->heap->bytes : heap;
        peak = summary->heap->peak_bytes == VMS_UNKNOWN ? peak : VMS_MAX(peak, summary->heap->peak_bytes);
    }
    if (heap != VMS_UNKNOWN && !vms_is_at_peak(heap, peak)) {
        vms_print_note("this is not the heap at its peak of %s, of which %s has no snapshot, but a heap of %s",
                       vms_size_label(peak).text, series->word, vms_size_label(heap).text);
        vms_print_note(VMS_PEAK_HINT);
    }
    return true;
}

static bool pick_peak(struct vms_series *series, size_t *index, struct vms_error *err)
{
    struct vms_series_peaks peaks;
    if (!vms_series_find_peaks(series, &peaks, err))
        return false;
    *index = peaks.recorded != SIZE_MAX ? peaks.recorded : vms_peaks_highest(&peaks);
    if (*index == SIZE_MAX)
        return vms_fail(err, VMS_ERR_NOT_FOUND, "pick a snapshot by its index, as in @0 or @-1",
                        "%s has no peak: neither its heap nor its footprint is known", series->word);
    return peaks.recorded != SIZE_MAX || note_missed_peak(series, *index, err);
}

static bool pick_by_index(const struct vms_series *series, const char *pick, size_t *index, struct vms_error *err)
{
    size_t count = series->points.count;
    bool from_end = *pick == '-';
    uint64_t number;
    if (!vms_parse_u64(pick + from_end, &number))
        return vms_fail(err, VMS_ERR_USAGE, "@0 is the first, @-1 the newest and @peak the largest",
                        "\"@%s\" does not pick a snapshot", pick);
    *index = (size_t)(from_end ? count - number : number);
    if (from_end ? number && number <= count : number < count)
        return true;
    vms_fail(err, VMS_ERR_SNAPSHOT_NOT_FOUND, "", "%s has no snapshot @%s", series->word, pick);
    return vms_hint(err, "it has %zu: @0 to @%zu, or @-1 for the newest", count, count - 1);
}

bool vms_series_open(struct vms_series *series, struct vms_remotes *remotes, const char *snap, struct vms_error *err)
{
    const char *at = is_file(snap) ? NULL : strrchr(vms_basename(snap), '@');
    if (!*snap || at == snap)
        return vms_fail(err, VMS_ERR_USAGE, "give a file, or the id or name of a stored snapshot",
                        "\"%s\" names no snapshot", snap);
    series->word = vms_arena_copy(&series->arena, snap, at ? (size_t)(at - snap) : strlen(snap));
    if (!open_word(series, remotes, err))
        return false;
    series->end = series->points.count;
    if (at) {
        if (!(strcmp(at, "@peak") == 0 ? pick_peak(series, &series->first, err)
                                       : pick_by_index(series, at + 1, &series->first, err)))
            return false;
        series->end = series->first + 1;
    }
    series->symbols = vms_symbol_files_given();
    if (series->symbols && series->end - series->first > 1)
        series->symbols->for_several = true;
    return true;
}
