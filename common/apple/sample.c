/* sample: a call graph for each thread, counted in samples. */
#include <string.h>

#include "common/apple/call_tree.h"

static bool begins(const char *line)
{
    /* A frame without its thread begins it too, and is reported. */
    bool is_frame = vms_scan(line, "+ %u ", NULL) && strstr(line, "  (in ");
    return is_frame || vms_scan(line, "%u Thread_%u", NULL) || vms_scan(line, "%u Thread_<multiple>", NULL);
}

static bool read_line(struct vms_apple_reader *reader, char *line)
{
    return vms_call_tree_read(reader, reader->state, line);
}

static bool finish(struct vms_apple_reader *reader)
{
    return vms_call_tree_finish(reader, reader->state);
}

static void deinit(void *state)
{
    vms_call_tree_deinit(state);
}

const struct vms_apple_parser vms_sample_parser = {
    VMS_APPLE_SAMPLE, "sample", sizeof(struct vms_call_tree), begins, NULL, read_line, finish, deinit};
