#include "viewer/print/why_sentences.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"

#define SAY(...) vms_arena_format(words->arena, __VA_ARGS__)

enum { LONGER_LOOK = 10, SHORTEST_LONGER_LOOK_SECONDS = 30, LONGEST_NAME = 48, NOTICEABLE_SHARE = 4 };

static bool counts_seconds(const struct vms_why *why)
{
    return vms_text_equal(why->unit, "s") && why->span > 0;
}

static struct vms_label size_of(int64_t delta)
{
    return vms_size_label((uint64_t)(delta < 0 ? -delta : delta));
}

const char *vms_why_rate(const struct vms_why_words *words, int64_t delta)
{
    if (!counts_seconds(words->why))
        return SAY("%s", size_of(delta).text);
    return SAY("%s/s", size_of((int64_t)fmin((double)delta / words->why->span, 1e18)).text);
}

static struct vms_label seconds_label(double seconds)
{
    return vms_duration_label(
        (uint64_t)(fmin(seconds < 10 ? round(seconds * 10) / 10 : round(seconds), 1e9) * (double)VMS_SECOND));
}

static const char *span_of(const struct vms_why_words *words)
{
    const struct vms_why *why = words->why;
    return SAY("%s", counts_seconds(why) ? seconds_label(why->span).text
                                         : vms_quantity_label(why->tracks->points, "snapshot").text);
}

const char *vms_why_process(const struct vms_why_words *words, const struct vms_tracked_process *process)
{
    const char *name = vms_why_shorten(words, vms_or(process->role, vms_or(process->name, "a process")));
    return process->pid == VMS_UNKNOWN ? name : SAY("%s (pid %" PRIu64 ")", name, process->pid);
}

const char *vms_why_shorten(const struct vms_why_words *words, const char *name)
{
    size_t size = LONGEST_NAME;
    if (strlen(name) <= size)
        return SAY("%s", name);
    while (size && (name[size] & 0xc0) == 0x80) /* within a character */
        size--;
    return SAY("%.*s…", (int)size, name);
}

static const char *subject_of(const struct vms_why_words *words)
{
    const Vms__Summary *last = words->why->tracks->last;
    const char *name = vms_why_shorten(words, vms_or(last->process->name, "The program"));
    const char *helpers =
        last->process_count > 1 ? SAY(", with %s,", vms_quantity_label(last->process_count - 1, "helper").text) : "";
    const char *pid = last->process->pid == VMS_UNKNOWN ? "" : SAY(" (pid %" PRIu64 ")", last->process->pid);
    return SAY("%s%s%s%s%s %s %s", name, pid, *words->agent_option ? " on " : "",
               *words->agent_option ? words->agent : "", helpers, last->footprint == VMS_UNKNOWN ? "holds" : "uses",
               vms_size_label(words->why->bytes).text);
}

static const char *verdict_of(const struct vms_why_words *words)
{
    const struct vms_why *why = words->why;
    const char *subject = subject_of(words), *span = span_of(words);
    const char *grew = SAY("%s and grew by %s in %s", subject, size_of(why->delta).text, span);
    switch (why->outlook) {
    case VMS_OUTLOOK_STEADY:
        return counts_seconds(why) ? SAY("%s, steadily (%s).", grew, vms_why_rate(words, why->delta))
                                   : SAY("%s, steadily.", grew);
    case VMS_OUTLOOK_UNSURE:
        return SAY("%s. That is too short a time to tell whether it keeps growing.", grew);
    case VMS_OUTLOOK_SLOWING:
        return SAY("%s, but less and less, as in a warm-up or while a cache fills.", grew);
    case VMS_OUTLOOK_STOPPED:
        return SAY("%s, but has stopped growing.", grew);
    case VMS_OUTLOOK_VARYING:
        return SAY("%s. In %s it rose and fell, up to %s, and ended %s %s than it began.", subject, span,
                   vms_size_label(why->highest).text, size_of(why->delta).text, why->delta < 0 ? "lower" : "higher");
    case VMS_OUTLOOK_SHRANK:
        return SAY("%s and is not growing: it shrank by %s in %s.", subject, size_of(why->delta).text, span);
    default:
        return why->delta > vms_figure(why->bytes) / NOTICEABLE_SHARE
                   ? SAY("%s and grew by only %s in %s.", subject, size_of(why->delta).text, span)
                   : SAY("%s and did not grow in %s.", subject, span);
    }
}

const char *vms_why_headline(const struct vms_why_words *words)
{
    const struct vms_why *why = words->why;
    if (!why->steady || (why->outlook != VMS_OUTLOOK_SLOWING && why->outlook != VMS_OUTLOOK_STOPPED))
        return verdict_of(words);
    return SAY("%s and grew by %s in %s. Most of that %s, but a part grows steadily (%s).", subject_of(words),
               size_of(why->delta).text, span_of(words),
               why->outlook == VMS_OUTLOOK_SLOWING ? "is levelling off" : "has stopped",
               vms_why_rate(words, why->steady));
}

bool vms_why_is_past_peak(const struct vms_why *why)
{
    return why->tracks->last->footprint == VMS_UNKNOWN &&
           (why->outlook == VMS_OUTLOOK_VARYING || why->outlook == VMS_OUTLOOK_SHRANK);
}

const char *vms_why_hint(const struct vms_why_words *words)
{
    const struct vms_why *why = words->why;
    uint64_t pid = why->tracks->last->process->pid;
    if (vms_why_is_past_peak(why))
        return SAY("vmclient top %s@peak", words->series);
    if (why->outlook != VMS_OUTLOOK_UNSURE && why->outlook != VMS_OUTLOOK_SLOWING &&
        why->outlook != VMS_OUTLOOK_VARYING)
        return NULL;
    if (!words->agent || words->has_ended || pid == VMS_UNKNOWN || !counts_seconds(why))
        return "run it again, and look for longer";
    uint64_t seconds = (uint64_t)fmin(fmax(round(why->span) * LONGER_LOOK, SHORTEST_LONGER_LOOK_SECONDS), 1e7);
    return SAY("vmclient %swhy %" PRIu64 " --for %" PRIu64 "%s", words->agent_option, pid,
               seconds < 60 ? seconds : (seconds + 30) / 60, seconds < 60 ? "s" : "m");
}

/* "1,024 more blocks", or without a count "blocks". */
static const char *more(const struct vms_why_words *words, const struct vms_finding *finding, const char *noun)
{
    if (finding->more <= 0)
        return SAY("%s%s", noun, vms_plural(2, noun));
    uint64_t count = (uint64_t)finding->more;
    return SAY("%s%s more %s%s", finding->variance > 0 ? "about " : "", vms_count_label(count).text, noun,
               vms_plural(count, noun));
}

static const char *describe_blocks(const struct vms_why_words *words, const struct vms_finding *finding)
{
    if (finding->clue == VMS_CLUE_REGION)
        return SAY("the heap's regions of type %s, whose blocks are unknown", vms_why_shorten(words, finding->name));
    if (finding->is_newly_touched)
        return "pages newly touched in blocks that it already had";
    const char *noun = finding->cause == VMS_CAUSE_LOST ? "lost block" : "live block";
    const char *kind = finding->class_name            ? SAY(" of class %s", vms_why_shorten(words, finding->class_name))
                       : finding->size != VMS_UNKNOWN ? SAY(" of %s", vms_size_label(finding->size).text)
                                                      : "";
    return SAY("%s%s%s", more(words, finding, noun), kind,
               finding->cause == VMS_CAUSE_LOST   ? ", which nothing points to"
               : finding->cause == VMS_CAUSE_HELD ? " that the program still refers to"
                                                  : "");
}

static const char *region_name(const struct vms_why_words *words, const struct vms_finding *finding)
{
    bool says_something =
        finding->clue == VMS_CLUE_REGION && *finding->name && !vms_text_equal(finding->name, "anonymous");
    return says_something ? SAY(", in %s", vms_why_shorten(words, strlen(finding->name) > LONGEST_NAME
                                                                      ? vms_basename(finding->name)
                                                                      : finding->name))
                          : "";
}

static const char *describe(const struct vms_why_words *words, const struct vms_finding *finding)
{
    const char *region = region_name(words, finding);
    switch (finding->cause) {
    case VMS_CAUSE_FRAGMENTATION:
        return "free memory that the allocator keeps resident";
    case VMS_CAUSE_MAPPING:
        return SAY("%s%s",
                   finding->is_newly_touched             ? "pages newly touched in mappings that it already had"
                   : finding->clue == VMS_CLUE_CALL_SITE ? more(words, finding, "raw mapping")
                   : finding->clue                       ? "new raw mappings"
                                                         : "raw mappings",
                   region);
    case VMS_CAUSE_THREADS:
        return finding->is_newly_touched ? "pages newly touched in thread stacks"
                                         : more(words, finding, "thread stack");
    case VMS_CAUSE_RUNTIME:
        return SAY("the own heap of %s%s", finding->process ? finding->process->runtime->name : "a runtime", region);
    case VMS_CAUSE_COPY_ON_WRITE:
        return "pages that were shared after a fork, and have since been written to";
    case VMS_CAUSE_SHARED:
        return SAY("shared memory%s", region);
    case VMS_CAUSE_FILES:
        return SAY("written pages of files and globals%s", region);
    case VMS_CAUSE_RECORDER:
        return "the recorder's own table";
    case VMS_CAUSE_PROCESSES:
        return finding->more > 0 ? more(words, finding, "helper process") : "helper processes that came or went";
    case VMS_CAUSE_OUTSIDE:
        return SAY("%s that it keeps open outside its footprint%s", more(words, finding, "file"), region);
    case VMS_CAUSE_UNEXPLAINED:
        return "unexplained";
    default:
        return describe_blocks(words, finding);
    }
}

const char *vms_finding_summary(const struct vms_why_words *words, const struct vms_finding *finding)
{
    const char *trend = !finding->process || finding->delta < 0 ? ""
                        : finding->trend == VMS_TREND_LEVELLED  ? "; this has stopped growing"
                        : finding->trend == VMS_TREND_SLOWING   ? "; this is slowing down"
                        : finding->trend == VMS_TREND_RECYCLED  ? "; old ones are being freed"
                                                                : "";
    return SAY("%s%s", describe(words, finding), trend);
}

static const char *runtime_hint(const struct vms_why_words *words, const struct vms_tracked_process *process)
{
    const char *hint = process->runtime->hint, *pid = strstr(hint, "PID");
    return pid ? SAY("%.*s%s%s", (int)(pid - hint), hint, vms_id_label(process->pid).text, pid + strlen("PID")) : hint;
}

static const char *allocation_hint(const struct vms_why_words *words, const struct vms_finding *finding)
{
    if (finding->cause == VMS_CAUSE_LOST && finding->leaf && words->search)
        return SAY("`vmclient leaks %s` lists them with their stacks", words->search);
    /* `top` may rank a leak too low to show it, and `growth` leaves out what was not newly allocated. */
    if (finding->leaf && finding->is_newly_touched)
        return SAY("`vmclient top %s@%zu --depth 0` shows the whole stack", words->series,
                   words->why->tracks->last_index);
    if (finding->leaf)
        return SAY("`vmclient growth %s --depth 0` shows the whole stack", words->series);
    if (finding->process->is_recorded)
        return SAY("`vmclient regions %s --largest` lists the regions", words->series);
    bool is_for_stacks = vms_starts_with(finding->process->record_hint, "start ");
    return SAY("%s%s", is_for_stacks ? "for stacks, " : "", finding->process->record_hint);
}

const char *vms_finding_hint(const struct vms_why_words *words, const struct vms_finding *finding)
{
    const struct vms_tracked_process *process = finding->process;
    if (finding->cause == VMS_CAUSE_PROCESSES || finding->cause == VMS_CAUSE_COPY_ON_WRITE)
        return SAY("`vmclient top %s --by process` lists the processes", words->series);
    if (!process || finding->delta < 0)
        return NULL;
    switch (finding->cause) {
    case VMS_CAUSE_FRAGMENTATION:
        return "have the allocator give free pages back, as glibc's malloc_trim(0) does";
    case VMS_CAUSE_THREADS:
        return finding->is_newly_touched ? "look for deep recursion, or large local arrays"
                                         : "end threads that are done, and join or detach each one";
    case VMS_CAUSE_RUNTIME:
        return runtime_hint(words, process);
    case VMS_CAUSE_SHARED:
    case VMS_CAUSE_FILES:
        return SAY("`vmclient regions %s --largest` lists the regions", words->series);
    case VMS_CAUSE_RECORDER:
        return "record with `vmagent run --sample 512K`, which takes less";
    case VMS_CAUSE_OUTSIDE:
        if (words->has_ended || *words->agent_option || !words->agent)
            return "close them when they are done with";
        return SAY("close them when they are done with; `ls -l /proc/%" PRIu64 "/fd` lists them", process->pid);
    default:
        return allocation_hint(words, finding);
    }
}
