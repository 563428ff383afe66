#include "viewer/monitor/metrics.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/snapshot/summary.h"
#include "viewer/model/figures.h"
#include "viewer/output/json.h"

struct figure {
    const char *name, *help;
    uint64_t value; /* in nanoseconds if the name ends in "_seconds" */
};

enum { FIGURES = 22 };

struct figures {
    struct figure all[FIGURES];
};

static struct figures figures_of(const struct vms_counted_watch *counted, const Vms__Summary *unknown)
{
    const Vms__Watch *watch = counted->watch;
    const Vms__Summary *newest = counted->newest ? counted->newest : unknown;
    /* The last figures of a process that has gone must not pass for present ones. */
    const Vms__Summary *now = vms_watch_is_up(counted) ? newest : unknown;
    const Vms__Region *regions = now->regions->sum;
    const Vms__Heap *heap = now->heap;
    uint64_t every = watch->settings->has_every_ns ? watch->settings->every_ns : VMS_UNKNOWN;
    uint64_t peak = now->process_count == 1 ? now->process->peak_footprint : VMS_UNKNOWN;
    return (struct figures){{
        {"watch_up", "Whether the watch's latest attempt stored a point.", vms_watch_is_up(counted)},
        {"watch_points_total", "Points that the watch has stored.", watch->has_points ? watch->points : VMS_UNKNOWN},
        {"watch_interval_seconds", "Time between points.", watch->has_slowed_to_ns ? watch->slowed_to_ns : every},
        {"watch_last_point_timestamp_seconds", "Time of the newest point, by the agent's clock.",
         newest->header->time_ns},
        {"watch_processes", "Processes that the figures add up.",
         now->has_process_count ? now->process_count : VMS_UNKNOWN},
        {"process_id", "Pid of the first process.", now->process->pid},
        {"process_start_time_seconds", "When the first process started.", now->process->start_time_ns},
        {"footprint_bytes", "Memory that the system charges to the process, or to several with each page once.",
         now->footprint},
        {"footprint_is_plain_sum", "Whether a page that the processes share counts once for each.",
         now->process_count > 1 ? vms_summary_is_plain_sum(now) : VMS_UNKNOWN},
        {"footprint_peak_bytes", "Highest footprint so far.", now->process->peak_includes_files ? VMS_UNKNOWN : peak},
        {"resident_peak_bytes", "Highest resident memory so far, with pages of files.",
         now->process->peak_includes_files ? peak : VMS_UNKNOWN},
        {"regions", "Regions of the address space.", now->regions->count},
        {"virtual_bytes", "Size of all regions.", regions->size},
        {"resident_bytes", "Resident memory of all regions.", regions->resident},
        {"dirty_bytes", "Dirty memory of all regions.", regions->dirty},
        {"swapped_bytes", "Swapped or compressed memory of all regions.", regions->swapped},
        {"heap_bytes", "Size of the live heap blocks.", heap->bytes},
        {"heap_blocks", "Live heap blocks.", heap->blocks},
        {"heap_overlap_bytes", "Of the live heap blocks, what repeats another process's after a fork.",
         now->heap_overlap},
        {"heap_overhead_bytes", "Memory that the allocator keeps outside live blocks.", heap->extra_bytes},
        {"heap_sample_interval_bytes", "Mean bytes between samples, if the heap's figures are estimates.",
         heap->sample_interval ? heap->sample_interval : VMS_UNKNOWN},
        {"mapping_bytes", "Anonymous mappings outside the allocator.", heap->mapping_bytes},
    }};
}

/* Prometheus takes an empty label for an absent one, and refuses a whole scrape for one byte that is not UTF-8. */
static void put_label(struct vms_buffer *out, const char *before, const char *name, const char *value)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer printable = {0};
    vms_buffer_escaped(&printable, value ? value : "");
    vms_buffer_printf(out, "%s%s=\"", before, name);
    for (const char *at = vms_buffer_text(&printable); *at; at++) {
        if (*at == '\\' || *at == '"')
            vms_buffer_puts(out, "\\");
        vms_buffer_append(out, at, 1);
    }
    vms_buffer_puts(out, "\"");
}

static void put_heading(struct vms_buffer *out, const char *name, const char *help)
{
    vms_buffer_printf(out, "# HELP vmsnap_%s %s\n# TYPE vmsnap_%s %s\n", name, help, name,
                      vms_ends_with(name, "_total") ? "counter" : "gauge");
}

static void put_agents(const struct vms_watch_status *watch_status, struct vms_buffer *out)
{
    put_heading(out, "agent_up", "Whether the agent answered.");
    VMS_EACH(agent, &watch_status->agents) {
        put_label(out, "vmsnap_agent_up{", "agent", agent->name);
        vms_buffer_printf(out, "} %d\n", agent->hello != NULL);
    }
    put_heading(out, "agent_info", "What the agent says of itself, or why it did not answer.");
    VMS_EACH(agent, &watch_status->agents) {
        put_label(out, "vmsnap_agent_info{", "agent", agent->name);
        if (agent->hello) {
            put_label(out, ",", "host", agent->hello->host);
            put_label(out, ",", "os", agent->hello->os);
            put_label(out, ",", "version", agent->hello->software_version);
        } else {
            put_label(out, ",", "error", agent->failure);
        }
        vms_buffer_puts(out, "} 1\n");
    }
}

static void put_sample(struct vms_buffer *out, const struct vms_counted_watch *counted, const struct figure *figure)
{
    vms_buffer_printf(out, "vmsnap_%s", figure->name);
    put_label(out, "{", "agent", counted->agent);
    put_label(out, ",", "owner", counted->watch->owner);
    put_label(out, ",", "watch", counted->watch->settings->name);
    put_label(out, ",", "process", vms_watch_process_name(counted));
    if (vms_ends_with(figure->name, "_seconds"))
        vms_buffer_printf(out, "} %" PRIu64 ".%03" PRIu64 "\n", figure->value / VMS_SECOND,
                          figure->value % VMS_SECOND / VMS_MILLISECOND);
    else
        vms_buffer_printf(out, "} %" PRIu64 "\n", figure->value);
}

void vms_metrics_write(const struct vms_watch_status *watch_status, struct vms_buffer *out)
{
    put_agents(watch_status, out);
    VMS_SCOPED(vms_arena_deinit) struct vms_arena arena = {0};
    Vms__Summary unknown = VMS__SUMMARY__INIT;
    vms_summary_complete(&unknown, &arena);
    struct figures *figures = vms_arena_alloc(&arena, watch_status->watches.count, sizeof *figures);
    for (size_t i = 0; i < watch_status->watches.count; i++)
        figures[i] = figures_of(&watch_status->watches.items[i], &unknown);
    for (size_t column = 0; column < FIGURES; column++) {
        for (size_t i = 0, written = 0; i < watch_status->watches.count; i++) {
            const struct figure *figure = &figures[i].all[column];
            if (figure->value == VMS_UNKNOWN)
                continue;
            if (!written++)
                put_heading(out, figure->name, figure->help);
            put_sample(out, &watch_status->watches.items[i], figure);
        }
    }
}

static json_t *target_of(const struct vms_counted_watch *counted, const char *host)
{
    const char *owner = counted->watch->owner ? counted->watch->owner : "", *name = counted->watch->settings->name;
    const char *process = vms_watch_process_name(counted);
    VMS_AUTO_FREE char *instance = vms_format("%s:%s/%s", counted->agent, owner, name);
    const char *const pairs[][2] = {
        {"__param_agent", counted->agent},
        {"__param_owner", owner},
        {"__param_watch", name},
        {"agent", counted->agent},
        {"owner", owner},
        {"watch", name},
        {"process", process},
        {"service_name", process},
        {"instance", instance},
    };
    json_t *group = json_pack("{s:[s]}", "targets", host), *labels = vms_json_child(group, "labels");
    for (size_t i = 0; i < VMS_COUNT(pairs); i++) {
        if (!pairs[i][1])
            continue;
        VMS_SCOPED(vms_buffer_deinit) struct vms_buffer printable = {0};
        vms_buffer_escaped(&printable, pairs[i][1]);
        vms_json_text(labels, pairs[i][0], vms_buffer_text(&printable));
    }
    return group;
}

void vms_targets_write(const struct vms_watch_status *watch_status, const char *host, struct vms_buffer *out)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer valid_host = {0};
    vms_buffer_escaped(&valid_host, host);
    json_t *groups = json_array();
    VMS_EACH(counted, &watch_status->watches) {
        if (vms_watch_is_up(counted) && counted->newest->heap->bytes != VMS_UNKNOWN)
            json_array_append_new(groups, target_of(counted, vms_buffer_text(&valid_host)));
    }
    VMS_AUTO_FREE char *text = json_dumps(groups, JSON_COMPACT);
    vms_buffer_printf(out, "%s\n", text ? text : "");
    json_decref(groups);
}
