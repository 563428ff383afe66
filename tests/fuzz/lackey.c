/* Lackey's log, as far as a saved trace. That stays in the folder as trace.vmsnap, to seed the target for files. */
#include <string.h>

#include "common/base/file.h"
#include "common/snapshot/encoder.h"
#include "common/snapshot/file_writer.h"
#include "tests/fuzz/fuzz.h"
#include "viewer/analysis/space/access_steps.h"
#include "viewer/trace/lackey.h"

static void save(const struct vms_access_steps *steps, const struct vms_access_state *state)
{
    struct vms_error err = {0};
    VMS_AUTO_CLOSE int fd = vms_fuzz_write("trace.vmsnap", "", 0);
    VMS_SCOPED(vms_file_writer_deinit) struct vms_file_writer writer;
    VMS_SCOPED(vms_encoder_deinit) struct vms_encoder encoder;
    struct vms_sink *sink = vms_encoder_init(&encoder, vms_file_writer_init(&writer, fd, "the trace"));
    struct vms_trace_subject subject = {&(Vms__Header)VMS__HEADER__INIT, &(Vms__Process)VMS__PROCESS__INIT,
                                        .region_source = "smaps"};
    REQUIRE(vms_access_steps_write(steps, state, &subject, sink, &err) && vms_file_writer_finish(&writer, &err));
}

/* No process can be surveyed, so at each system call the page of the last access becomes the only region. */
static void follow(const struct vms_lackey_line *line, uint64_t *last_address, struct vms_access_state *state)
{
    if (line->kind == VMS_LACKEY_ACCESS) {
        uint32_t function = vms_access_state_function(state, line->address % 2 ? "odd" : NULL, "/opt/app");
        *last_address = line->address;
        vms_access_state_add(
            state, &(struct vms_access){line->address, state->clock + 1, function, line->size, line->operation}, 1);
    } else if (line->kind == VMS_LACKEY_MAPPING) {
        struct vms_model_region page = {*last_address / 8192 * 8192, 4096, .count = 1, .type = "anonymous"};
        const struct vms_model_region *kept = vms_access_state_keep(state, &page);
        vms_access_state_set_regions(state, &kept, 1);
    }
}

static void run(const uint8_t *data, size_t size)
{
    VMS_SCOPED(vms_access_state_deinit) struct vms_access_state state = {0};
    VMS_SCOPED(vms_access_steps_deinit) struct vms_access_steps steps = {0};
    const char *text = (const char *)data, *end = text + size;
    uint64_t last_address = 0, closed_at = 0;
    for (const char *newline; (newline = memchr(text, '\n', (size_t)(end - text))); text = newline + 1) {
        struct vms_lackey_line line = vms_lackey_parse(text, newline);
        REQUIRE(line.kind != VMS_LACKEY_MESSAGE || (line.message > text && line.message < newline));
        follow(&line, &last_address, &state);
        if (line.kind != VMS_LACKEY_ACCESS && state.clock > closed_at) {
            vms_access_steps_close(&steps, &state, 0);
            closed_at = state.clock;
        }
    }
    if (steps.steps.count)
        save(&steps, &state);
}

const struct vms_fuzz_target vms_fuzz_lackey = {"lackey", run, NULL};
