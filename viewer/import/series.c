#include "viewer/import/series.h"

#include "common/snapshot/summary.h"
#include "viewer/import/namer.h"
#include "viewer/model/process_filter.h"
#include "viewer/output/terminal.h"
#include "viewer/remote/requests.h"

void vms_series_deinit(struct vms_series *series)
{
    if (series->source && series->source->close)
        series->source->close(series);
    vms_vec_deinit(&series->points);
    vms_arena_deinit(&series->arena);
    vms_arena_deinit(&series->peeked);
    *series = (struct vms_series){0};
}

size_t vms_series_chosen(const struct vms_series *series)
{
    return series->end - series->first > 1 ? series->end - 1 - series->chosen_from_end : series->first;
}

static bool read_point(struct vms_series *series, size_t index, uint32_t parts, struct vms_symbol_files *symbols,
                       struct vms_sink *out, struct vms_error *err)
{
    VMS_SCOPED(vms_namer_deinit) struct vms_namer namer;
    VMS_SCOPED(vms_process_filter_deinit) struct vms_process_filter filter;
    out = vms_process_filter_init(&filter, series->only_process, vms_namer_init(&namer, symbols, out));
    bool done = series->source->read(series, index, parts, out, err);
    vms_progress_clear();
    return done && vms_namer_finish(&namer, err);
}

bool vms_series_read(struct vms_series *series, size_t index, uint32_t parts, struct vms_sink *out,
                     struct vms_error *err)
{
    return read_point(series, index, parts, series->symbols, out, err);
}

bool vms_series_skip_lost(const struct vms_series *series, size_t *lost, struct vms_error *err)
{
    if (err->code != VMS_ERR_SNAPSHOT_NOT_FOUND || *lost + 1 >= series->end - series->first)
        return false;
    *err = (struct vms_error){0};
    ++*lost;
    return true;
}

void vms_series_note_lost(const struct vms_series *series, size_t lost)
{
    if (lost)
        vms_print_note("skipped %zu of the %zu snapshots of %s: thinned away or deleted while it was being read", lost,
                       series->end - series->first, series->word);
}

static const Vms__Summary *summarise(struct vms_series *series, size_t index, struct vms_arena *arena,
                                     struct vms_error *err)
{
    /* Symbols change what is missing. The other points of a series may be of other builds. */
    struct vms_symbol_files *symbols = index == vms_series_chosen(series) ? series->symbols : NULL;
    bool as_stored = !series->only_process && !symbols;
    struct vms_point *point = &series->points.items[index];
    if (point->summary && as_stored)
        return point->summary;
    VMS_SCOPED(vms_summarizer_deinit) struct vms_summarizer summarizer;
    struct vms_sink *sink = vms_summarizer_init(&summarizer);
    if (!(series->outline && as_stored ? series->outline(series, index, sink, err)
                                       : read_point(series, index, VMS_CORE_ONLY, symbols, sink, err)))
        return NULL;
    const Vms__Summary *summary = vms_message_copy(arena, summarizer.summary);
    if (as_stored && arena == &series->arena)
        point->summary = summary;
    return summary;
}

const Vms__Summary *vms_series_summary(struct vms_series *series, size_t index, struct vms_error *err)
{
    return summarise(series, index, &series->arena, err);
}

const Vms__Summary *vms_series_peek_summary(struct vms_series *series, size_t index, struct vms_error *err)
{
    vms_arena_reset(&series->peeked);
    /* Without an outline it is too dear to make twice. */
    return summarise(series, index, series->outline ? &series->peeked : &series->arena, err);
}

char *vms_series_ref(const struct vms_series *series, size_t index)
{
    if (series->remote)
        return vms_remote_ref(series->remote, series->points.items[index].id);
    return series->points.count == 1 ? vms_strdup(series->word) : vms_format("%s@%zu", series->word, index);
}

bool vms_series_find_peaks(struct vms_series *series, struct vms_series_peaks *peaks, struct vms_error *err)
{
    if (series->known_peaks && !series->only_process && !series->symbols) {
        *peaks = *series->known_peaks;
        return true;
    }
    *peaks = VMS_PEAKS_INIT;
    for (size_t i = 0; i < series->points.count; i++) {
        const Vms__Summary *summary = vms_series_summary(series, i, err);
        if (!summary)
            return false;
        vms_peaks_add(peaks, i, summary);
    }
    return true;
}
