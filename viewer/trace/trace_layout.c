#include "viewer/trace/trace_layout.h"

#include <string.h>

#include "common/base/text.h"
#include "common/snapshot/decoder.h"
#include "viewer/remote/requests.h"

static bool put(struct vms_sink *sink, const Vms__Element *element, struct vms_error *err)
{
    struct vms_trace_layout *layout = (struct vms_trace_layout *)sink;
    if (element->kind_case == VMS__ELEMENT__KIND_IMAGE && vms_code_names_add(layout->names, element->image))
        layout->found_new_code = true;
    return layout->model.sink.put(&layout->model.sink, element, err);
}

static bool is_the_tool(const struct vms_model_region *region)
{
    return region->detail && vms_starts_with(vms_basename(region->detail), "lackey-");
}

bool vms_trace_layout_read(struct vms_trace_layout *layout, struct vms_remote *agent, pid_t pid,
                           struct vms_code_names *names, struct vms_error *err)
{
    *layout = (struct vms_trace_layout){.sink = {put}, .names = names};
    vms_model_init(&layout->model, NULL);
    Vms__ProcessSelector selector = VMS__PROCESS_SELECTOR__INIT;
    selector.kind_case = VMS__PROCESS_SELECTOR__KIND_BY_PID;
    selector.by_pid = (uint64_t)pid;
    Vms__TakeLiveSnapshot take = VMS__TAKE_LIVE_SNAPSHOT__INIT;
    take.selector = &selector;
    VMS_SET(&take, no_store, true);
    VMS_SET(&take, omit_heap, true);
    VMS_SCOPED(vms_decoder_deinit) struct vms_decoder decoder;
    struct vms_transfer transfer = {.parts = VMS_CORE_ONLY,
                                    .out = vms_decoder_init(&decoder, VMS_CORE_ONLY, &layout->sink)};
    if (!vms_remote_take(agent, take, &transfer, err) || !vms_decoder_finish(&decoder, err))
        return false;
    VMS_EACH(region, &layout->model.processes.items[0]->regions) {
        if (is_the_tool(region))
            return true;
    }
    return vms_fail(err, VMS_ERR_GONE, "trace the program that it starts", "Valgrind is not among its regions");
}

void vms_trace_layout_deinit(struct vms_trace_layout *layout)
{
    vms_model_deinit(&layout->model);
    *layout = (struct vms_trace_layout){0};
}

/* Valgrind has its tool, anonymous memory that is executable or a guard, and what the kernel gave the process. */
static bool may_be_valgrinds(const struct vms_model_region *region)
{
    bool is_file = region->detail && *region->detail == '/';
    return is_the_tool(region) || region->category == VMS__CATEGORY__SYSTEM ||
           vms_text_equal(region->type, "main stack") ||
           (!is_file && (vms_text_equal(region->protection, "rwx") || vms_text_equal(region->protection, "---")));
}

static bool holds(const struct vms_model_region *region, uint64_t address)
{
    return address && address - region->start < region->size;
}

static void relabel(struct vms_model_region *region, const char *type, Vms__Category category)
{
    region->type = type;
    region->category = category;
    region->detail = NULL;
}

void vms_trace_layout_apply(const struct vms_trace_layout *layout, struct vms_landmarks landmarks,
                            struct vms_access_state *state)
{
    VMS_AUTO_VEC VMS_VEC(const struct vms_model_region *) programs = {0};
    VMS_EACH(listed, &layout->model.processes.items[0]->regions) {
        struct vms_model_region region = *listed;
        if (holds(&region, landmarks.heap))
            relabel(&region, "heap", VMS__CATEGORY__HEAP);
        else if (holds(&region, landmarks.stack))
            relabel(&region, "main stack", VMS__CATEGORY__STACK);
        else if (may_be_valgrinds(&region) && !vms_access_state_at(state, region.start, region.size).operation)
            continue;
        vms_vec_push(&programs, vms_access_state_keep(state, &region));
    }
    vms_access_state_set_regions(state, programs.items, programs.count);
}
