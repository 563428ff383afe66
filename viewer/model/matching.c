#include "viewer/model/matching.h"

#include <string.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/symbols/rust_names.h"

/* How much a snapshot says about the frames of one build. */
enum detail { ABSENT, OFFSETS, NAMES, LINES };

/* A start time is derived from the boot time, which moves when the clock is set. */
#define START_TIME_SLACK (2 * VMS_SECOND)

size_t vms_stable_name_length(const char *function)
{
    static const char *const suffixes[] = {" [clone .", ".part.",     ".isra.", ".constprop.",
                                           ".cold",     ".lto_priv.", ".llvm.", ".__uniq."};
    size_t length = strlen(function);
    for (size_t i = 0; strchr(function, '.') && i < VMS_COUNT(suffixes); i++) {
        const char *suffix = strstr(function, suffixes[i]);
        const char *rest = suffix ? suffix + strlen(suffixes[i]) : "";
        /* In Go or Swift, "cache.coldStart" is a name. */
        if (suffix && (i == 0 || strchr(".0123456789", *rest)))
            length = VMS_MIN(length, (size_t)(suffix - function));
    }
    if (function[length] && length > 2 && vms_starts_with(function + length - 2, " (")) /* Apple's "f (.cold.1)" */
        length -= 2;
    const char *hash = vms_rust_hash(function);
    return hash ? VMS_MIN(length, (size_t)(hash - function)) : length;
}

static bool same_start(const Vms__Process *first, const Vms__Process *second)
{
    if (first->has_start_id && second->has_start_id)
        return first->start_id == second->start_id;
    uint64_t a = first->start_time_ns, b = second->start_time_ns;
    return a == VMS_UNKNOWN || b == VMS_UNKNOWN || VMS_MAX(a, b) - VMS_MIN(a, b) <= START_TIME_SLACK;
}

bool vms_same_run(const Vms__Summary *first, const Vms__Summary *second)
{
    return first->process->pid == second->process->pid && vms_text_equal(first->header->host, second->header->host) &&
           same_start(first->process, second->process);
}

/* 0 if it is unknown. */
static uint32_t build_of(struct vms_matching *matching, const struct vms_model_frame *frame)
{
    const char *id = frame->image ? frame->image->build_id : NULL;
    return id ? vms_intern(&matching->builds, id, strlen(id), NULL) : 0;
}

static void find_best_detail(struct vms_matching *matching, const struct vms_model *model, struct vms_map *details)
{
    VMS_EACH(process, &model->processes) {
        VMS_EACH(frame, &(*process)->frames) {
            uint64_t *best = vms_map_at(details, build_of(matching, frame));
            uint64_t detail = frame->line ? LINES : frame->function ? NAMES : OFFSETS;
            *best = VMS_MAX(*best, detail);
        }
    }
}

void vms_matching_compare_builds(struct vms_matching *matching, const struct vms_model *first,
                                 const struct vms_model *second)
{
    matching->across_builds = true;
    find_best_detail(matching, first, &matching->detail_of_build[0]);
    find_best_detail(matching, second, &matching->detail_of_build[1]);
}

static void put_name(struct vms_buffer *text, const struct vms_model_frame *frame)
{
    if (frame->function) {
        vms_buffer_append(text, frame->function, vms_stable_name_length(frame->function));
    } else if (frame->image && frame->image->path) {
        /* Without the version of "libz.so.1.3". */
        const char *name = vms_basename(frame->image->path), *version = strstr(name, ".so.");
        vms_buffer_append(text, name, version ? (size_t)(version - name) + strlen(".so") : strlen(name));
    }
    vms_buffer_append(text, "", 1);
}

static void put_position(struct vms_buffer *text, const struct vms_model_frame *frame)
{
    uint64_t position = frame->line ? frame->line : frame->offset != VMS_UNKNOWN ? frame->offset : frame->address;
    vms_buffer_append(text, &position, sizeof position);
    if (frame->file)
        vms_buffer_puts(text, vms_basename(frame->file));
}

struct identity {
    uint32_t number; /* 0 for a frame that is left out */
    bool merges;     /* with a caller of the same number */
};

static struct identity identify(struct vms_matching *matching, const struct vms_model_frame *frame,
                                struct vms_buffer *text)
{
    uint32_t build = matching->across_builds ? build_of(matching, frame) : 0;
    uint64_t first = vms_map_get(&matching->detail_of_build[0], build);
    uint64_t second = vms_map_get(&matching->detail_of_build[1], build);
    bool is_shared = build && first != ABSENT && second != ABSENT;
    bool by_name = matching->across_builds && !is_shared && (frame->function || build);
    text->size = 0;
    if (is_shared && first != second && frame->offset != VMS_UNKNOWN) {
        /* One side lacks the symbols, and with them the inlined frames. */
        if (frame->inlined)
            return (struct identity){0};
        vms_buffer_append(text, (uint64_t[]){0, build, frame->offset}, 3 * sizeof(uint64_t));
    } else {
        put_name(text, frame);
        if (!by_name)
            put_position(text, frame);
    }
    matching->lost_detail |= by_name;
    /* How many nameless frames a library has in a row differs between its builds. */
    return (struct identity){vms_intern(&matching->frames, text->data, text->size, NULL), by_name && !frame->function};
}

static uint32_t extend(struct vms_matching *matching, uint32_t caller, struct identity frame)
{
    if (!frame.number || (frame.merges && caller && matching->last_frames.items[caller - 1] == frame.number))
        return caller;
    uint64_t *path = vms_map_at(&matching->path_of_call, (uint64_t)caller << 32 | frame.number);
    if (!*path) {
        vms_vec_push(&matching->last_frames, frame.number);
        *path = matching->last_frames.count;
    }
    return (uint32_t)*path;
}

uint32_t *vms_matching_paths(struct vms_matching *matching, const struct vms_model_process *process)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer text = {0};
    VMS_AUTO_FREE struct identity *identities = vms_alloc(process->frames.count, sizeof *identities);
    for (size_t key = 1; key < process->frames.count; key++)
        identities[key] = identify(matching, &process->frames.items[key], &text);
    uint32_t *paths = vms_alloc(process->nodes.count, sizeof *paths);
    for (size_t i = 1; i < process->nodes.count; i++)
        paths[i] = extend(matching, paths[process->nodes.items[i].caller], identities[process->nodes.items[i].frame]);
    return paths;
}

void vms_matching_deinit(struct vms_matching *matching)
{
    vms_interner_deinit(&matching->builds);
    vms_interner_deinit(&matching->frames);
    vms_map_deinit(&matching->detail_of_build[0]);
    vms_map_deinit(&matching->detail_of_build[1]);
    vms_map_deinit(&matching->path_of_call);
    vms_vec_deinit(&matching->last_frames);
}
