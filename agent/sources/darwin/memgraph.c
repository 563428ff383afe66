/* A .memgraph file, through the tools that read the graph of a protected process. */
#include "agent/sources/core.h"
#include "agent/sources/darwin/tools.h"

struct part {
    struct vms_tool_report report;
    struct vms_error why; /* it has none */
};

static void part_deinit(struct part *part)
{
    vms_tool_report_deinit(&part->report);
}

static bool read_part(struct vms_tools *tools, enum vms_tool_job job, struct part *part)
{
    return vms_tool_run(tools, (struct vms_tool_command){.job = job}, &part->report, &part->why);
}

static void write_opening(const struct vms_core *core, const struct vms_apple_facts *facts, struct vms_builder *builder)
{
    Vms__Header header = *core->header;
    header.host = NULL;
    header.os = facts->header.os;
    header.description = vms_borrow(core->path);
    header.has_monotonic_ns = header.has_with_contents = header.with_contents = false;
    if (facts->header.has_time_ns)
        VMS_SET(&header, time_ns, facts->header.time_ns);
    vms_builder_header(builder, &header);
    vms_builder_process(builder, &facts->process);
    vms_apple_note_footprint(facts, builder);
    if (core->header->with_contents)
        vms_builder_missing(builder, "contents", "a memory graph does not hold the bytes of its blocks",
                            "take the running process with --with-contents");
}

static bool write_part(const struct part *part, const char *what, struct vms_builder *builder, struct vms_error *err)
{
    if (part->report.text)
        return vms_tool_report_write(&part->report, builder, err);
    vms_builder_missing(builder, what, part->why.message, part->why.hint);
    return true;
}

bool vms_platform_capture_memgraph(const struct vms_core *core, struct vms_builder *builder, struct vms_error *err)
{
    VMS_SCOPED(vms_tools_deinit) struct vms_tools tools = {0};
    if (!vms_tools_use_graph(&tools, core->path, err))
        return false;
    VMS_SCOPED(part_deinit) struct part regions = {0};
    VMS_SCOPED(part_deinit) struct part heap = {0};
    read_part(&tools, VMS_TOOL_REGIONS, &regions);
    bool searched = core->find_leaks && read_part(&tools, VMS_TOOL_LEAKS, &heap);
    struct vms_error why_no_leaks = heap.why;
    bool lacks_stacks = !searched && !read_part(&tools, VMS_TOOL_HISTORY, &heap);
    struct vms_error why_no_stacks = heap.why;
    if (lacks_stacks && !read_part(&tools, VMS_TOOL_BLOCKS, &heap) && !regions.report.text) {
        *err = regions.why;
        vms_context(err, "cannot read %s", core->path);
        return vms_hint(err,
                        "check that the file is whole, and that this Mac's tools are as new as those that made it");
    }

    write_opening(core, vms_apple_text_facts(regions.report.text ? regions.report.text : heap.report.text), builder);
    if (!write_part(&regions, "regions", builder, err) || !write_part(&heap, "heap", builder, err))
        return false;
    if (core->find_leaks && !searched)
        vms_builder_missing(builder, "leaks", why_no_leaks.message, why_no_leaks.hint);
    if (lacks_stacks && heap.report.text)
        vms_builder_missing(builder, "stacks", why_no_stacks.message, VMS_APPLE_LOGGING_HINT);
    return vms_builder_end(builder, err);
}
